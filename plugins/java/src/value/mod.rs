//! One value of any type.

mod words;

use std::cmp::Ordering;

use rowmill_sdk::{
    Date, Decimal, Handle, Result, Type, Value,
    language::{LanguageObject, LanguageObjectRef},
};
use rowmill_sdk_text as text;
pub use words::{Kind, SHORT_TEXT, Val, Variant};

use crate::{
    heap::share_all,
    native::View,
    objects::{Array, Collection, Instance, Override, Timestamp, big_integer},
    run::{JavaDate, Zone, job_zone},
    spell,
    types::Ty,
};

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
pub trait Class: Send + Sync + 'static {
    /// Its type. That of a compiled pattern is `String`.
    const TYPE: Ty;
    /// Whether a method can change it, so that each `new` must make another.
    const MUTABLE: bool = false;
    /// For a compiled pattern, how to make it from the string that stands for it. That is done once,
    /// by `check`, if the string is a constant, and otherwise once for each string.
    const PREPARE: Option<Prepare> = None;
    /// Whether it has a [`Class::view`].
    const HAS_VIEW: bool = false;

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

    /// Whether it is sure to hold no object, so that dropping it can't go deep.
    #[inline]
    fn is_leaf(&self) -> bool {
        false
    }

    /// What machine code may index.
    fn view(&self) -> View {
        View::default()
    }
}

/// A [`Class`], with its type erased.
pub trait Object: Send + Sync {
    fn ty(&self) -> Ty;
    fn is_a(&self, class: &str) -> bool;
    fn write_to(&self, out: &mut String, zone: &Zone) -> Result<()>;
    fn is_equal_to(&self, other: &Val) -> bool;
    fn hash(&self) -> i32;
    fn compare_to(&self, other: &Val) -> Option<Ordering>;
}

impl<T: Class> Object for T {
    fn ty(&self) -> Ty {
        self.own_type()
    }

    fn is_a(&self, class: &str) -> bool {
        self.own_type().is_a(class)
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
}

/// Another pack's object, which Java can only pass on.
struct Foreign(Handle);

impl Class for Foreign {
    const TYPE: Ty = Ty::Object;
}

/// Defines how each type that is all in one word goes into a value, and comes out.
macro_rules! plain_values {
    ($($kind:ident($rust:ty): $make:ident, $get:ident, |$value:ident| $word:expr, |$bits:ident| $back:expr;)*) => {
        impl Val {
            $(
                #[inline(always)]
                pub fn $make($value: $rust) -> Self {
                    Self::plain(Kind::$kind, $word)
                }

                #[inline(always)]
                pub fn $get(&self) -> Option<$rust> {
                    let [_, $bits] = self.words();
                    self.is(Kind::$kind).then_some($back)
                }
            )*

            #[inline(always)]
            pub fn variant(&self) -> Variant<'_> {
                match self.words() {
                    $([tag, $bits] if tag == Kind::$kind as u64 => Variant::$kind($back),)*
                    _ if let Some(text) = self.as_str() => Variant::String(text),
                    _ if let Some(number) = self.as_big_decimal() => Variant::Decimal(number),
                    _ if let Some(bytes) = self.as_bytes() => Variant::Bytes(bytes),
                    _ if self.is(Kind::Object) => Variant::Object,
                    _ => Variant::Null,
                }
            }
        }
    };
}

plain_values! {
    Boolean(bool): boolean, if_boolean, |holds| holds.into(), |word| word != 0;
    Byte(i8): byte, if_byte, |number| number as u64, |word| word as i8;
    Short(i16): short, if_short, |number| number as u64, |word| word as i16;
    Char(Char): char, if_char, |letter| letter.0.into(), |word| Char(word as u32);
    Int(i32): int, if_int, |number| number as u64, |word| word as i32;
    Long(i64): long, if_long, |number| number as u64, |word| word as i64;
    Float(f32): float, if_float, |number| number.to_bits().into(), |word| f32::from_bits(word as u32);
    Double(f64): double, if_double, |number| number.to_bits(), |word| f64::from_bits(word);
    Day(Date): day, if_day, |day| day.0 as u64, |word| Date(word as i32);
    Date(JavaDate): date, if_date, |date| date.0 as u64, |word| JavaDate(word as i64);
}

impl Val {
    /// A null that can be borrowed for good.
    pub const NULL_REF: &'static Self = &Self::NULL;

    #[inline(always)]
    pub fn is_null(&self) -> bool {
        self.is(Kind::Null)
    }

    /// Its number, if it is an integer of any width or a `char`.
    #[inline(always)]
    pub fn as_long(&self) -> Option<i64> {
        let [tag, word] = self.words();
        (Kind::Byte as u64..=Kind::Long as u64).contains(&tag).then_some(word as i64)
    }

    /// Its `doubleValue()`, if it is a number.
    pub fn as_double(&self) -> Option<f64> {
        match self.variant() {
            Variant::Float(number) => Some(number.into()),
            Variant::Double(number) => Some(number),
            Variant::Decimal(number) => Some(number.to_f64()),
            Variant::Object => self.as_decimal().map(|number| number.to_f64()),
            _ => self.as_long().map(|number| number as f64),
        }
    }

    /// Its exact number. That of a float is the digits that it prints as.
    pub fn as_decimal(&self) -> Option<Decimal> {
        let mut digits = String::new();
        match self.variant() {
            Variant::Decimal(number) => return Some(number.clone()),
            Variant::Object => return big_integer::to_decimal(self.object()?).ok(),
            Variant::Float(number) => spell::append(&mut digits, |bytes| text::write_float(number, bytes)),
            Variant::Double(number) => spell::append(&mut digits, |bytes| text::write_double(number, bytes)),
            _ => return self.as_long().map(|number| Decimal::new(number.into(), 0)),
        }
        digits.parse().ok()
    }

    pub fn as_time(&self) -> Option<JavaDate> {
        let of_day = || self.if_day().map(|day| day.midnight().into());
        self.if_date().or_else(of_day).or_else(|| self.object::<Timestamp>().map(|stamp| stamp.time))
    }

    #[inline]
    pub fn ty(&self) -> Ty {
        match self.variant() {
            Variant::Null => Ty::Null,
            Variant::Boolean(_) => Ty::Boolean,
            Variant::Byte(_) => Ty::Byte,
            Variant::Short(_) => Ty::Short,
            Variant::Char(_) => Ty::Char,
            Variant::Int(_) => Ty::Int,
            Variant::Long(_) => Ty::Long,
            Variant::Float(_) => Ty::Float,
            Variant::Double(_) => Ty::Double,
            Variant::Decimal(_) => Ty::BigDecimal,
            Variant::String(_) => Ty::String,
            Variant::Day(_) => Ty::Day,
            Variant::Date(_) => Ty::Date,
            Variant::Bytes(_) => Ty::Bytes,
            Variant::Object => self.any_object().map_or(Ty::Object, Object::ty),
        }
    }

    /// Its value for a column or a parameter of the type `kind`.
    pub fn to_value(&self, kind: Type) -> Result<Value> {
        match self.if_date() {
            Some(date) if kind == Type::Instant || date.is_exact() => date.to_value(kind, &job_zone()),
            _ => Ok(self.clone().into()),
        }
    }

    /// What a primitive holds before anything is assigned to it.
    pub fn zero(ty: Ty) -> Self {
        Self::plain(Kind::of(&ty).unwrap_or_default(), 0)
    }

    /// Java's `equals`: the same class and the same value, and for a decimal the same scale.
    #[inline(always)]
    pub fn equals(&self, other: &Self) -> bool {
        if self.is_short_text() || self.as_long().is_some() {
            return self.words() == other.words();
        }
        self.equals_otherwise(other)
    }

    fn equals_otherwise(&self, other: &Self) -> bool {
        match (self.variant(), other.variant()) {
            (Variant::String(left), Variant::String(right)) => left == right,
            (Variant::Null, Variant::Null) => true,
            (Variant::Boolean(left), Variant::Boolean(right)) => left == right,
            (Variant::Float(_), Variant::Float(_)) => self.hash_code() == other.hash_code(),
            (Variant::Double(left), Variant::Double(right)) => double_bits(left) == double_bits(right),
            (Variant::Decimal(left), Variant::Decimal(right)) => {
                left.scale() == right.scale() && left == right
            }
            (Variant::Day(_) | Variant::Date(_), _) => self.as_time() == other.as_time(),
            (Variant::Bytes(left), Variant::Bytes(right)) => {
                std::ptr::eq(left, right) || *left.read() == *right.read()
            }
            (Variant::Object, _) if self.identity() == other.identity() => true,
            (Variant::Object, _) => match Instance::call(self, Override::Equals, Some(other)) {
                Some(answer) => answer.is_ok_and(|answer| answer.if_boolean() == Some(true)),
                None => self.any_object().is_some_and(|object| object.is_equal_to(other)),
            },
            _ => false,
        }
    }

    /// Java's `hashCode`, which also decides the order of a `HashMap`.
    pub fn hash_code(&self) -> i32 {
        let fold = |bits: u64| (bits ^ (bits >> 32)) as i32;
        let step = |hash: i32, part: i32| hash.wrapping_mul(31).wrapping_add(part);
        match self.variant() {
            Variant::Null => 0,
            Variant::Boolean(value) => [1237, 1231][usize::from(value)],
            Variant::Long(number) => fold(number as u64),
            Variant::Float(number) => (if number.is_nan() { f32::NAN } else { number }).to_bits() as i32,
            Variant::Double(number) => fold(double_bits(number)),
            Variant::Decimal(number) => {
                let magnitude = number.parts().map_or(0, |(unscaled, _)| unscaled.unsigned_abs());
                let words = [96, 64, 32, 0].map(|shift| (magnitude >> shift) as i32);
                step(words.into_iter().fold(0, step).wrapping_mul(number.signum()), number.scale())
            }
            Variant::String(text) if text.is_ascii() => text.bytes().map(i32::from).fold(0, step),
            Variant::String(text) => text.encode_utf16().map(i32::from).fold(0, step),
            Variant::Day(_) | Variant::Date(_) => {
                fold(self.as_time().unwrap_or_default().clock().0.div_euclid(1000) as u64)
            }
            Variant::Bytes(bytes) => bytes.read().iter().map(|byte| i32::from(*byte as i8)).fold(1, step),
            Variant::Object => {
                let given =
                    Instance::call(self, Override::HashCode, None).and_then(|hash| hash.ok()?.if_int());
                given.unwrap_or_else(|| self.any_object().map_or(0, Object::hash))
            }
            _ => self.as_long().unwrap_or_default() as i32,
        }
    }

    /// The natural order of two objects, if they have one.
    pub fn compare_objects(&self, other: &Self) -> Option<Ordering> {
        match Instance::call(self, Override::CompareTo, Some(other)) {
            Some(order) => Some(order.ok()?.as_long()?.cmp(&0)),
            None => self.any_object()?.compare_to(other),
        }
    }
}

fn double_bits(number: f64) -> u64 {
    if number.is_nan() { f64::NAN } else { number }.to_bits()
}

impl From<String> for Val {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Value> for Val {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Boolean(holds) => Self::boolean(holds),
            Value::Byte(number) => Self::byte(number),
            Value::Short(number) => Self::short(number),
            Value::Int(number) => Self::int(number),
            Value::Long(number) => Self::long(number),
            Value::Float(number) => Self::float(number),
            Value::Double(number) => Self::double(number),
            Value::Decimal(number) => Self::decimal(number),
            Value::String(text) => text.into(),
            Value::Date(day) => Self::day(day),
            Value::DateTime(time) => Self::date(time.into()),
            Value::Instant(moment) => Self::date(JavaDate::of_instant(moment, &job_zone())),
            Value::Char(letter) => Self::char(Char(letter.into())),
            Value::Bytes(bytes) => Self::new_bytes(bytes),
            Value::Handle(handle) => match handle.open::<Self>() {
                Some(value) => Self::clone(&value),
                None => Self::new_object(Foreign(handle)),
            },
        }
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
        match value.variant() {
            Variant::Null => Self::Null,
            Variant::Boolean(holds) => Self::Boolean(holds),
            Variant::Byte(number) => Self::Byte(number),
            Variant::Short(number) => Self::Short(number),
            Variant::Int(number) => Self::Int(number),
            Variant::Long(number) => Self::Long(number),
            Variant::Float(number) => Self::Float(number),
            Variant::Double(number) => Self::Double(number),
            Variant::Decimal(number) => Self::Decimal(number.clone()),
            Variant::String(text) => text.into(),
            Variant::Day(day) => day.into(),
            Variant::Date(time) => time.into(),
            Variant::Char(letter) => letter.to_char().into(),
            Variant::Bytes(bytes) => bytes.read().clone().into(),
            Variant::Object if let Some(time) = value.as_time() => time.into(),
            Variant::Object if let Some(Foreign(handle)) = value.object() => handle.clone().into(),
            Variant::Object => {
                share_all();
                LanguageObjectRef::new(value).0.into()
            }
        }
    }
}
