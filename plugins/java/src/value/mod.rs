//! One value of any type.

use std::{any::Any, cmp::Ordering, sync::Arc};

use rowmill_sdk::{
    Date, Decimal, Handle, Result, Type, Value,
    language::{LanguageObject, LanguageObjectRef},
};
use rowmill_sdk_text as text;
use smol_str::SmolStr;

use crate::{
    native::View,
    objects::{Array, Collection, Contents, Timestamp, big_integer},
    run::{JavaDate, Zone, job_zone},
    spell,
    types::Ty,
};

/// A value. Cloning one copies no text, and shares an object.
#[derive(Clone, Default)]
pub enum Val {
    #[default]
    Null,
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Char(Char),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// That of a [`Ty::Fixed`] has the scale of its type.
    Decimal(Decimal),
    String(SmolStr),
    Day(Date),
    Date(JavaDate),
    Bytes(Arc<Contents<Vec<u8>>>),
    Object(Arc<dyn Object>),
}

/// A UTF-16 unit, which may be half of a pair, or any character that came from a `char` column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Char(pub u32);

impl Char {
    /// Half of a pair is `?`, as Java prints it.
    pub fn to_char(self) -> char {
        char::from_u32(self.0).unwrap_or('?')
    }
}

/// Compiles the text of a pattern.
pub type Prepare = fn(&str, &Zone) -> Result<Val>;

/// A Rust type that is a Java class. Functions take it as `&T`, and give it as `T`.
pub trait Class: Any + Send + Sync {
    /// Its type. That of a compiled pattern is `String`.
    const TYPE: Ty;
    /// Whether a method can change it, so that each `new` must make another.
    const MUTABLE: bool = false;
    /// For a compiled pattern, how to make it from the string that stands for it. That is done once,
    /// by `check`, if the string is a constant, and otherwise once for each string.
    const PREPARE: Option<Prepare> = None;

    /// Its type at run time, if that says more.
    fn own_type(&self) -> Ty {
        Self::TYPE
    }

    /// Appends its `toString()`.
    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        out.push_str(Self::TYPE.class());
        Ok(())
    }

    fn equals(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    fn hash_code(&self) -> i32 {
        0
    }

    /// Its natural order, if it has one.
    fn compare(&self, _other: &Self) -> Option<Ordering> {
        None
    }

    /// What machine code may index.
    fn view(&self) -> View {
        View::default()
    }
}

/// A [`Class`], with its type erased.
pub trait Object: Any + Send + Sync {
    fn ty(&self) -> Ty;
    fn write_to(&self, out: &mut String, zone: &Zone) -> Result<()>;
    fn is_equal_to(&self, other: &Val) -> bool;
    fn hash(&self) -> i32;
    fn compare_to(&self, other: &Val) -> Option<Ordering>;
    fn view_items(&self) -> View;
}

impl<T: Class> Object for T {
    fn ty(&self) -> Ty {
        self.own_type()
    }

    fn write_to(&self, out: &mut String, zone: &Zone) -> Result<()> {
        self.write(out, zone)
    }

    fn is_equal_to(&self, other: &Val) -> bool {
        other.object().is_some_and(|other| std::ptr::eq(self, other) || self.equals(other))
    }

    fn hash(&self) -> i32 {
        self.hash_code()
    }

    fn compare_to(&self, other: &Val) -> Option<Ordering> {
        self.compare(other.object()?)
    }

    fn view_items(&self) -> View {
        self.view()
    }
}

/// Another pack's object, which Java can only pass on.
struct Foreign(Handle);

impl Class for Foreign {
    const TYPE: Ty = Ty::Object;
}

impl Val {
    pub fn new_object(object: impl Class) -> Self {
        Self::Object(Arc::new(object))
    }

    pub fn new_bytes(bytes: Vec<u8>) -> Self {
        Self::Bytes(Contents::new(bytes).into())
    }

    #[inline]
    pub fn object<T: Class>(&self) -> Option<&T> {
        match self {
            Self::Object(object) => (&**object as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// Its number, if it is an integer of any width or a `char`.
    #[inline]
    pub fn as_long(&self) -> Option<i64> {
        match *self {
            Self::Byte(number) => Some(number.into()),
            Self::Short(number) => Some(number.into()),
            Self::Char(letter) => Some(letter.0.into()),
            Self::Int(number) => Some(number.into()),
            Self::Long(number) => Some(number),
            _ => None,
        }
    }

    /// Its `doubleValue()`, if it is a number.
    pub fn as_double(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some((*number).into()),
            Self::Double(number) => Some(*number),
            Self::Decimal(number) => Some(number.to_f64()),
            Self::Object(_) => self.as_decimal().map(|number| number.to_f64()),
            _ => self.as_long().map(|number| number as f64),
        }
    }

    /// Its exact number. That of a float is the digits that it prints as.
    pub fn as_decimal(&self) -> Option<Decimal> {
        let mut digits = String::new();
        match *self {
            Self::Decimal(ref number) => return Some(number.clone()),
            Self::Object(_) => return big_integer::to_decimal(self.object()?).ok(),
            Self::Float(number) => spell::append(&mut digits, |bytes| text::write_float(number, bytes)),
            Self::Double(number) => spell::append(&mut digits, |bytes| text::write_double(number, bytes)),
            _ => return self.as_long().map(|number| Decimal::new(number.into(), 0)),
        }
        digits.parse().ok()
    }

    pub fn as_time(&self) -> Option<JavaDate> {
        match *self {
            Self::Day(day) => Some(day.midnight().into()),
            Self::Date(time) => Some(time),
            _ => self.object::<Timestamp>().map(|own| own.time),
        }
    }

    pub fn ty(&self) -> Ty {
        match self {
            Self::Null => Ty::Null,
            Self::Boolean(_) => Ty::Boolean,
            Self::Byte(_) => Ty::Byte,
            Self::Short(_) => Ty::Short,
            Self::Char(_) => Ty::Char,
            Self::Int(_) => Ty::Int,
            Self::Long(_) => Ty::Long,
            Self::Float(_) => Ty::Float,
            Self::Double(_) => Ty::Double,
            Self::Decimal(_) => Ty::BigDecimal,
            Self::String(_) => Ty::String,
            Self::Day(_) => Ty::Day,
            Self::Date(_) => Ty::Date,
            Self::Bytes(_) => Ty::Bytes,
            Self::Object(object) => object.ty(),
        }
    }

    /// Its value for a column or a parameter of the type `kind`.
    pub fn to_value(&self, kind: Type) -> Result<Value> {
        match self {
            Self::Date(date) if kind == Type::Instant || date.is_exact() => date.to_value(kind, &job_zone()),
            _ => Ok(self.clone().into()),
        }
    }

    /// What a primitive holds before anything is assigned to it.
    pub fn zero(ty: Ty) -> Self {
        let zeros = [
            Self::Boolean(false),
            Self::Byte(0),
            Self::Short(0),
            Self::Char(Char(0)),
            Self::Int(0),
            Self::Long(0),
            Self::Float(0.0),
            Self::Double(0.0),
        ];
        zeros.into_iter().find(|zero| zero.ty() == ty).unwrap_or_default()
    }

    /// Java's `equals`: the same class and the same value, and for a decimal the same scale.
    #[inline]
    pub fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::String(left), Self::String(right)) => left == right,
            (Self::Int(left), Self::Int(right)) => left == right,
            (Self::Char(left), Self::Char(right)) => left == right,
            _ => self.equals_otherwise(other),
        }
    }

    /// For the types that are seldom a key.
    fn equals_otherwise(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Boolean(left), Self::Boolean(right)) => left == right,
            (Self::Float(_), Self::Float(_)) => self.hash_code() == other.hash_code(),
            (Self::Double(left), Self::Double(right)) => double_bits(*left) == double_bits(*right),
            (Self::Decimal(left), Self::Decimal(right)) => left.scale() == right.scale() && left == right,
            (Self::Day(_) | Self::Date(_), _) => self.as_time() == other.as_time(),
            (Self::Bytes(left), Self::Bytes(right)) => {
                Arc::ptr_eq(left, right) || *left.read() == *right.read()
            }
            (Self::Object(object), _) => object.is_equal_to(other),
            _ => self.ty() == other.ty() && self.as_long() == other.as_long(),
        }
    }

    /// Java's `hashCode`, which also decides the order of a `HashMap`.
    pub fn hash_code(&self) -> i32 {
        let fold = |bits: u64| (bits ^ (bits >> 32)) as i32;
        let step = |hash: i32, part: i32| hash.wrapping_mul(31).wrapping_add(part);
        match self {
            Self::Null => 0,
            Self::Boolean(value) => [1237, 1231][usize::from(*value)],
            Self::Long(number) => fold(*number as u64),
            Self::Float(number) => (if number.is_nan() { f32::NAN } else { *number }).to_bits() as i32,
            Self::Double(number) => fold(double_bits(*number)),
            Self::Decimal(number) => {
                let magnitude = number.parts().map_or(0, |(unscaled, _)| unscaled.unsigned_abs());
                let words = [96, 64, 32, 0].map(|shift| (magnitude >> shift) as i32);
                step(words.into_iter().fold(0, step).wrapping_mul(number.signum()), number.scale())
            }
            Self::String(text) if text.is_ascii() => text.bytes().map(i32::from).fold(0, step),
            Self::String(text) => text.encode_utf16().map(i32::from).fold(0, step),
            Self::Day(_) | Self::Date(_) => {
                fold(self.as_time().unwrap_or_default().clock().0.div_euclid(1000) as u64)
            }
            Self::Bytes(bytes) => bytes.read().iter().map(|byte| i32::from(*byte as i8)).fold(1, step),
            Self::Object(object) => object.hash(),
            _ => self.as_long().unwrap_or_default() as i32,
        }
    }
}

fn double_bits(number: f64) -> u64 {
    if number.is_nan() { f64::NAN } else { number }.to_bits()
}

impl From<&str> for Val {
    #[inline]
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Val {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

/// The variants that a [`Val`] and a [`Value`] share, around the arms that differ.
macro_rules! translate {
    ($value:expr, $from:ident => $to:ident, { $($others:tt)* }) => {
        translate!($value, $from, $to, [Boolean Byte Short Int Long Float Double Decimal], $($others)*)
    };
    ($value:expr, $from:ident, $to:ident, [$($same:ident)*], $($others:tt)*) => {
        match $value {
            $from::Null => $to::Null,
            $($from::$same(inner) => $to::$same(inner),)*
            $($others)*
        }
    };
}

impl From<Value> for Val {
    fn from(value: Value) -> Self {
        translate!(value, Value => Val, {
            Value::String(text) => text.into(),
            Value::Date(day) => Val::Day(day),
            Value::DateTime(time) => Val::Date(time.into()),
            Value::Instant(moment) => Val::Date(JavaDate::of_instant(moment, &job_zone())),
            Value::Char(letter) => Val::Char(Char(letter.into())),
            Value::Bytes(bytes) => Val::new_bytes(bytes),
            Value::Handle(handle) => match handle.open::<Val>() {
                Some(own) => Val::clone(&own),
                None => Val::new_object(Foreign(handle)),
            },
        })
    }
}

impl LanguageObject for Val {
    fn items(&self) -> Result<Option<Vec<Value>>> {
        let of_collection = || self.object::<Collection>().map(Collection::to_vec);
        let items = self.object::<Array>().map(Array::to_vec).or_else(of_collection);
        Ok(items.map(|items| items.into_iter().map(Value::from).collect()))
    }
}

impl From<Val> for Value {
    fn from(value: Val) -> Self {
        translate!(value, Val => Value, {
            Val::String(text) => text.as_str().into(),
            Val::Day(day) => day.into(),
            Val::Date(time) => time.into(),
            Val::Char(letter) => letter.to_char().into(),
            Val::Bytes(bytes) => bytes.read().clone().into(),
            Val::Object(_) if let Some(time) = value.as_time() => time.into(),
            Val::Object(_) => match value.object::<Foreign>() {
                Some(foreign) => foreign.0.clone().into(),
                None => LanguageObjectRef::new(value).0.into(),
            },
        })
    }
}
