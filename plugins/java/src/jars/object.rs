//! Objects that live in the JVM.

use std::{
    cell::RefCell,
    cmp::Ordering,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use rowmill_sdk::{Error, Result, error};

use super::{
    Classes,
    call::{Basic, call_basic},
};
use crate::{
    objects::copies,
    run::Zone,
    types::Ty,
    value::{Class, Val},
};

/// The numbers of the objects that nothing here holds any more. The next call tells the JVM.
pub(super) static RELEASED: Mutex<Vec<i32>> = Mutex::new(Vec::new());

/// What the JVM knows an object by, for as long as this lasts.
pub(super) struct Held(pub i32);

impl Drop for Held {
    fn drop(&mut self) {
        RELEASED.lock().unwrap_or_else(PoisonError::into_inner).push(self.0);
    }
}

/// An array or a builder of ours, and its copy in the JVM.
pub(super) struct Buffer {
    pub ours: Val,
    pub copy: Held,
}

pub struct JvmObject {
    pub(super) held: Held,
    pub(super) classes: Arc<Classes>,
    pub ty: Ty,
    /// Those that it has been given and may have kept, as a `ByteBuffer` keeps its array.
    pub(super) buffers: Mutex<Vec<Arc<Buffer>>>,
    key: OnceLock<u128>,
}

impl JvmObject {
    pub(super) fn new(held: Held, classes: Arc<Classes>, ty: Ty) -> Self {
        Self { held, classes, ty, buffers: Mutex::default(), key: OnceLock::new() }
    }

    /// What a column holds in its place, which text from elsewhere can't guess.
    pub(super) fn key(&self) -> Result<u128> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|cause| error!("the system gave no random bytes: {cause}"))?;
        Ok(*self.key.get_or_init(|| u128::from_le_bytes(random)))
    }

    pub fn is_identical(&self, other: &Self) -> bool {
        call_basic(Basic::Identical, &[self, other]).is_ok_and(|answer| answer.if_boolean() == Some(true))
    }
}

impl Class for JvmObject {
    const TYPE: Ty = Ty::Object;
    const MUTABLE: bool = true;

    fn own_type(&self) -> Ty {
        self.ty
    }

    fn write(&self, out: &mut String, zone: &Zone) -> Result<()> {
        call_basic(Basic::Text, &[self])?.write(out, zone)
    }

    fn equals(&self, other: &Self) -> bool {
        call_basic(Basic::Equals, &[self, other]).is_ok_and(|answer| answer.if_boolean() == Some(true))
    }

    fn hash_code(&self) -> i32 {
        call_basic(Basic::Hash, &[self]).map_or(0, |hash| hash.hash_code())
    }

    fn compare(&self, other: &Self) -> Option<Ordering> {
        Some(call_basic(Basic::Compare, &[self, other]).ok()?.as_long()?.cmp(&0))
    }
}

/// The JDK's types whose objects are copied where code needs one of our classes.
const COPIED: [(&str, &str); 10] = [
    ("java.util.List", "List"),
    ("java.util.Set", "Set"),
    ("java.lang.Iterable", "Collection"),
    ("java.util.Map", "Map"),
    ("java.util.Map$Entry", "Entry"),
    ("java.util.Iterator", "Iterator"),
    ("java.lang.CharSequence", "String"),
    ("java.lang.Number", "Number"),
    ("java.io.InputStream", "InputStream"),
    ("java.io.Reader", "Reader"),
];

/// Whether an object of the type `from` can be copied into one of our class `to`.
pub fn becomes(from: Ty, to: &str) -> bool {
    matches!(from, Ty::Own(..)) && COPIED.iter().any(|(theirs, ours)| *ours == to && from.is_a(theirs))
}

/// That copy, if `value` is such an object.
pub fn copied(value: &Val, to: Ty) -> Option<Result<Val>> {
    let object = value.object::<JvmObject>().filter(|object| becomes(object.ty, to.class()))?;
    let text = || call_basic(Basic::Text, &[object]);
    Some(match to.class() {
        "String" => text(),
        "Number" => text().and_then(|digits| Ok(Val::decimal(digits.as_str().unwrap_or_default().parse()?))),
        class => call_basic(Basic::Contents, &[object]).and_then(|contents| copies::make(class, &contents)),
    })
}

thread_local! {
    /// An error has no room for an object, so the exception waits here for a `catch`.
    pub(super) static THROWN: RefCell<Option<(Error, Val)>> = const { RefCell::new(None) };
}

/// The exception that `error` stands for, if the JVM threw it.
pub fn last_thrown(error: &Error) -> Option<Val> {
    THROWN.with_borrow(|last| {
        let (thrown, exception) = last.as_ref()?;
        (thrown.code == error.code && thrown.message == error.message).then(|| exception.clone())
    })
}
