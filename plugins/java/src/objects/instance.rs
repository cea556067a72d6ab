//! The objects of classes that are written in Java.

use std::{
    cmp::Ordering,
    sync::{
        Arc, LazyLock, Mutex, PoisonError, Weak,
        atomic::{self, AtomicU64},
    },
};

use rowmill_sdk::Result;

use super::{
    Array, ReadMostly, Throwable, inside,
    items::{read_word, word_for},
};
use crate::{
    exception::{Thrown, exception, throw},
    heap::share_all,
    native::View,
    run::{Env, Zone, call_back},
    table::{Fresh, access::ChangesInstance, plain_functions},
    tree::Method,
    types::{Ty, lasting_list},
    value::{Class, Val},
};

/// The methods that collections and `+` call, in the order of [`Blueprint::OVERRIDES`].
#[derive(Clone, Copy)]
pub enum Override {
    ToString,
    Equals,
    HashCode,
    CompareTo,
}

/// A class's own method for each [`Override`], if it has any at all.
type Overrides = Option<Arc<[Option<Arc<Method>>; 4]>>;

/// What a class's objects are made from.
pub struct Blueprint {
    ty: &'static Ty,
    is_throwable: bool,
    /// The type of each field that is a primitive, and `Null` for the others.
    primitives: &'static [Ty],
    /// How many positions the primitives take up, and the other fields.
    counts: [usize; 2],
    overrides: Overrides,
}

impl Blueprint {
    /// `fields` has what each field holds at first.
    pub fn new(ty: Ty, fields: &[Val], overrides: [Option<Arc<Method>>; 4]) -> Self {
        let primitives = lasting_list(&fields.iter().map(Val::ty).collect::<Vec<_>>());
        let mut callbacks = CALLBACKS.lock().unwrap_or_else(PoisonError::into_inner);
        for method in overrides.iter().flatten().map(Arc::downgrade) {
            callbacks.retain(|known| known.strong_count() > 0 && !known.ptr_eq(&method));
            callbacks.push(method);
        }
        let counts = [true, false].map(|is_primitive| {
            primitives.iter().rposition(|ty| (*ty != Ty::Null) == is_primitive).map_or(0, |last| last + 1)
        });
        let overrides = overrides.iter().any(Option::is_some).then(|| overrides.into());
        Self {
            ty: &lasting_list(&[ty])[0],
            is_throwable: ty.is_a("Throwable"),
            primitives,
            counts,
            overrides,
        }
    }

    /// Each class's [`Blueprint::OVERRIDES`]. Any code that is handed an object may run them.
    #[cfg(feature = "machine-code")]
    pub fn callbacks() -> Vec<Arc<Method>> {
        CALLBACKS.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade).collect()
    }

    /// The name of each [`Override`], and its number of parameters.
    pub const OVERRIDES: [(&str, usize); 4] =
        [("toString", 0), ("equals", 1), ("hashCode", 0), ("compareTo", 1)];
}

impl Class for Blueprint {
    const TYPE: Ty = Ty::Object;
}

pub struct Instance {
    ty: &'static Ty,
    primitives: &'static [Ty],
    /// A field is at its position in `words` if it is a primitive, and otherwise in `objects`.
    words: Box<[AtomicU64]>,
    objects: ReadMostly<Vec<Val>>,
    overrides: Overrides,
}

/// The methods of all classes that a function of the table may call.
static CALLBACKS: Mutex<Vec<Weak<Method>>> = Mutex::new(Vec::new());

/// An object of each class that has been taken apart, and each such constant of an enum.
static MODELS: Mutex<Vec<Val>> = Mutex::new(Vec::new());

/// Tells the parts that this process has made from those of another, which has other models.
static PROCESS: LazyLock<i64> = LazyLock::new(|| fastrand::i64(..));

impl Instance {
    /// Plain values from which [`Instance::put_together`] makes a copy of `this`, which holds this object. A constant
    /// of an enum stays itself.
    pub fn take_apart(&self, this: &Val) -> Vec<Val> {
        let is_constant = self.is_constant();
        let methods = |object: &Self| {
            object.overrides.as_ref().map(|all| all.each_ref().map(|method| method.as_ref().map(Arc::as_ptr)))
        };
        let is_model = |model: &Self| match is_constant {
            true => std::ptr::eq(model, self),
            false => model.ty == self.ty && methods(model) == methods(self),
        };
        let mut models = MODELS.lock().unwrap_or_else(PoisonError::into_inner);
        let position =
            models.iter().position(|model| model.object().is_some_and(is_model)).unwrap_or_else(|| {
                models.push(if is_constant { this.clone() } else { self.with_fields(&[]) });
                share_all();
                models.len() - 1
            });
        let fields = if is_constant {
            Vec::new()
        } else {
            (0..self.primitives.len()).map(|position| self.field(position)).collect()
        };
        [vec![Val::long(*PROCESS), Val::long(position as i64)], fields].concat()
    }

    pub fn put_together(parts: &[Val]) -> Option<Val> {
        let [process, position] = parts.first_chunk()?.each_ref().map(Val::as_long);
        let models = MODELS.lock().unwrap_or_else(PoisonError::into_inner);
        let held = models.get(usize::try_from(position?).ok()?).filter(|_| process == Some(*PROCESS))?;
        let model = held.object::<Self>()?;
        Some(if model.is_constant() { held.clone() } else { model.with_fields(&parts[2..]) })
    }

    /// One whose fields are zero or null.
    #[inline(always)]
    fn new(
        ty: &'static Ty,
        primitives: &'static [Ty],
        [words, objects]: [usize; 2],
        overrides: &Overrides,
    ) -> Self {
        Self {
            ty,
            primitives,
            words: (0..words).map(|_| 0.into()).collect(),
            objects: ReadMostly::new(if objects == 0 {
                Vec::new()
            } else {
                (0..objects).map(|_| Val::NULL).collect()
            }),
            overrides: overrides.clone(),
        }
    }

    fn with_fields(&self, fields: &[Val]) -> Val {
        let counts = [self.words.len(), self.objects.read().len()];
        let copy = Self::new(self.ty, self.primitives, counts, &self.overrides);
        // They were taken from an object of this class, so each fits.
        fields.iter().enumerate().for_each(|(position, value)| drop(copy.set_field(position, value)));
        Val::new_object(copy)
    }

    #[inline(always)]
    fn field(&self, position: usize) -> Val {
        match self.primitives.get(position) {
            Some(Ty::Null) | None => {
                self.objects.read().get(position).map(Val::clone_locally).unwrap_or_default()
            }
            Some(ty) => read_word(&self.words[position], ty),
        }
    }

    #[inline(always)]
    fn set_field(&self, position: usize, value: &Val) -> Result<()> {
        match self.primitives.get(position) {
            Some(Ty::Null) => self.objects.write()[position].clone_from(value),
            Some(ty) => self.words[position].store(word_for(value, ty)?, atomic::Ordering::Relaxed),
            None => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn of(value: &Val) -> Result<&Self> {
        value.object().map_or_else(|| Self::of_exception(value), Ok)
    }

    fn of_exception(value: &Val) -> Result<&Self> {
        let Some(instance) = value.object::<Throwable>().and_then(|thrown| thrown.own.as_ref()) else {
            throw!(ClassCastException, "{} is not of the class that its variable has", value.shown())
        };
        Ok(instance)
    }

    /// Calls a method of `this`, if that is an object of a class which has it, and `other` is an object too.
    ///
    /// The callers of all but `toString` can't pass an error on, so it also fails the table's function that is running.
    pub fn call(this: &Val, wanted: Override, other: Option<&Val>) -> Option<Result<Val>> {
        let method = this.object::<Self>()?.overrides.as_ref()?[wanted as usize].as_deref()?;
        let body = method.checked()?;
        if let Some(other) = other {
            other.object::<Self>()?;
        }
        let env = Env::current();
        if env.callbacks.has_failed() {
            return Some(Ok(Val::NULL));
        }
        let outcome = inside(|| call_back(&env, (method, body), this, other)).unwrap_or_else(|| {
            let message =
                format!("overflow: `{}` calls itself too deep", Blueprint::OVERRIDES[wanted as usize].0);
            Err(Thrown::at(exception("StackOverflowError", message), &body.node.span))
        });
        Some(outcome.map_err(|thrown| {
            if !matches!(wanted, Override::ToString) {
                env.callbacks.fail(thrown.clone());
            }
            thrown.into_error()
        }))
    }

    /// The name and the ordinal of an enum's constant.
    fn constant(&self) -> Option<(Val, Val)> {
        self.is_constant().then(|| (self.field(0), self.field(1)))
    }

    fn is_constant(&self) -> bool {
        self.ty.is_a("Enum")
    }
}

/// What an object does where its class has no [`Override`].
impl Class for Instance {
    const TYPE: Ty = Ty::Class("Enum", &[]);
    const MUTABLE: bool = true;
    const HAS_VIEW: bool = true;

    #[inline]
    fn is_leaf(&self) -> bool {
        self.primitives.iter().all(|ty| !matches!(ty, Ty::Null))
    }

    #[inline]
    fn own_type(&self) -> Ty {
        *self.ty
    }

    #[inline]
    fn view(&self) -> View {
        View::of_words(&self.words)
    }

    fn write(&self, out: &mut String, zone: &Zone) -> Result<()> {
        self.constant().map_or(self.ty.class().into(), |(name, _)| name).write(out, zone)
    }

    fn hash_code(&self) -> i32 {
        // One that is equal to others by `equals` alone must be found among them.
        let has_equals = self.overrides.as_ref().is_some_and(|all| all[Override::Equals as usize].is_some());
        let address = if has_equals { 0 } else { std::ptr::from_ref(self).addr() >> 4 };
        self.constant().and_then(|(_, ordinal)| ordinal.if_int()).unwrap_or(address as i32)
    }

    fn compare(&self, other: &Self) -> Option<Ordering> {
        Some(self.constant()?.1.as_long().cmp(&other.constant()?.1.as_long()))
    }
}

plain_functions!(
    #[java("operator new")]
    fn allocate(class: &Blueprint) -> Fresh {
        let made = || Instance::new(class.ty, class.primitives, class.counts, &class.overrides);
        Fresh(match class.is_throwable {
            true => Val::new_object(Throwable::extending(made())),
            false => Val::new_object(made()),
        })
    }

    #[java("operator field")]
    fn get(object: &Val, position: i32) -> Result<Val> {
        Ok(Instance::of(object)?.field(position as usize))
    }

    #[java("operator field=")]
    fn set(object: &Val, position: i32, value: &Val, _changes: ChangesInstance) -> Result<Val> {
        Instance::of(object)?.set_field(position as usize, value).map(|()| value.clone())
    }

    #[java("Enum.name -> String")]
    fn name(constant: &Instance) -> Option<Val> {
        constant.is_constant().then(|| constant.field(0))
    }

    #[java("Enum.ordinal -> int")]
    fn ordinal(constant: &Instance) -> Option<Val> {
        constant.is_constant().then(|| constant.field(1))
    }

    #[java("operator valueOf")]
    fn named(constants: &Array, wanted: &str) -> Result<Val> {
        let is_wanted =
            |own: &&Val| own.object().and_then(name).is_some_and(|own| own.as_str() == Some(wanted));
        let Some(found) = constants.to_vec().iter().find(is_wanted).cloned() else {
            throw!(IllegalArgumentException, "the enum has no constant named {wanted:?}")
        };
        Ok(found)
    }
);
