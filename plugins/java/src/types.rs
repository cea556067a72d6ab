//! The types of expressions. A boxed number and its primitive are one type here.

use std::{
    collections::HashSet,
    fmt,
    hash::Hash,
    sync::{LazyLock, Mutex, PoisonError},
};

use rowmill_sdk::Type;

use crate::exception;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// That of an expression with a mistake. It fits anywhere, so that a mistake is told only once.
    Unknown,
    Void,
    Null,
    Boolean,
    Byte,
    Short,
    Char,
    Int,
    Long,
    Float,
    Double,
    /// A `BigDecimal` whose precision and scale are known, so that it is computed as an integer.
    Fixed(u8, u8),
    BigDecimal,
    String,
    /// A `Date` that is known to be a midnight, from a `date` column.
    Day,
    Date,
    Bytes,
    /// Anything.
    Object,
    Array(&'static Ty),
    /// Any other class, with its type arguments.
    Class(&'static str, &'static [Ty]),
    /// A routine's class, with its type arguments. After its own name come those of its ancestors among
    /// the routines, and last one of the JDK's.
    Own(&'static [&'static str], &'static [Ty]),
}

/// Each primitive, with its keyword and its class. Numbers come in the order in which they widen.
const PRIMITIVES: [(Ty, &str, &str); 8] = [
    (Ty::Boolean, "boolean", "Boolean"),
    (Ty::Byte, "byte", "Byte"),
    (Ty::Short, "short", "Short"),
    (Ty::Char, "char", "Character"),
    (Ty::Int, "int", "Integer"),
    (Ty::Long, "long", "Long"),
    (Ty::Float, "float", "Float"),
    (Ty::Double, "double", "Double"),
];

/// What a class of the JDK extends, if that is more than `Object`.
fn parent_of(class: &str) -> Option<&'static str> {
    match class {
        "Byte" | "Short" | "Integer" | "Long" | "Float" | "Double" | "BigDecimal" | "BigInteger" => {
            Some("Number")
        }
        "LocalDate" | "LocalTime" | "LocalDateTime" | "ZonedDateTime" | "Instant" => Some("Temporal"),
        "Timestamp" => Some("Date"),
        "List" | "Set" => Some("Collection"),
        _ => exception::parent_class(class),
    }
}

impl Ty {
    pub const TIMESTAMP: Self = Self::Class("Timestamp", &[]);

    pub fn primitive(keyword: &str) -> Option<Self> {
        PRIMITIVES.iter().find(|(_, own, _)| *own == keyword).map(|(ty, ..)| *ty)
    }

    /// The type of a class that has a variant of its own.
    pub fn of_class(name: &str) -> Option<Self> {
        let others = [Self::BigDecimal, Self::String, Self::Date, Self::Object];
        PRIMITIVES.iter().map(|(ty, ..)| *ty).chain(others).find(|ty| ty.class() == name)
    }

    pub fn array_of(element: Self) -> Self {
        Self::Array(&TYPES.intern(&[element])[0])
    }

    /// The same class, with these type arguments.
    pub fn with_arguments(self, arguments: &[Self]) -> Self {
        match self {
            Self::Class(class, _) => Self::Class(class, TYPES.intern(arguments)),
            Self::Own(lineage, _) => Self::Own(lineage, TYPES.intern(arguments)),
            _ => self,
        }
    }

    pub fn own(lineage: &[String]) -> Self {
        Self::Own(LINEAGES.intern(&lineage.iter().map(|name| lasting(name)).collect::<Vec<_>>()), &[])
    }

    /// Its class, as `getName` spells it.
    pub fn full_name(self) -> String {
        let package = match self.class() {
            class if let Some(name) = exception::full_name(class) => return name.into(),
            _ if matches!(self, Self::Own(..) | Self::Array(_) | Self::Bytes) => return self.to_string(),
            "BigDecimal" | "BigInteger" => "math",
            "File" => "io",
            "Timestamp" => "sql",
            "StringBuilder" => "lang",
            _ if self.is_a("Temporal") => "time",
            _ if self.is_date() || matches!(self, Self::Class(..)) => "util",
            _ => "lang",
        };
        format!("java.{package}.{}", self.class())
    }

    /// The class that its methods are listed under.
    pub fn class(self) -> &'static str {
        match self {
            Self::Fixed(..) | Self::BigDecimal => "BigDecimal",
            Self::String => "String",
            Self::Day | Self::Date => "Date",
            Self::Array(_) => "[]",
            Self::Bytes => "byte[]",
            Self::Class(name, _) => name,
            Self::Own(lineage, _) => lineage[0],
            _ => PRIMITIVES.iter().find(|(ty, ..)| *ty == self).map_or("Object", |(.., class)| class),
        }
    }

    /// Its class, then each class above that.
    pub fn lineage(self) -> impl Iterator<Item = &'static str> {
        let (own, first) = match self {
            Self::Own([own @ .., base], _) => (own, *base),
            _ => (&[][..], self.class()),
        };
        own.iter().copied().chain(std::iter::successors(Some(first), |&class| {
            (class != "Object").then(|| parent_of(class).unwrap_or("Object"))
        }))
    }

    #[inline]
    pub fn is_a(self, class: &str) -> bool {
        match self {
            // Machine code asks this of each item that it takes from a collection, and mostly names its very class.
            Self::Class(name, _) | Self::Own(&[name, ..], _)
                if std::ptr::eq(name, class) || name == class =>
            {
                true
            }
            _ => self.descends_from(class),
        }
    }

    fn descends_from(self, class: &str) -> bool {
        match self {
            Self::Own(lineage @ [.., "Object"], _) => lineage.contains(&class),
            _ => self.lineage().any(|ancestor| ancestor == class),
        }
    }

    /// A type argument, which is `Object` in a raw type.
    pub fn argument(self, position: usize) -> Self {
        match self {
            Self::Array(element) => *element,
            Self::Bytes => Self::Byte,
            Self::Class(_, arguments) | Self::Own(_, arguments) => {
                arguments.get(position).copied().unwrap_or(Self::Object)
            }
            _ => Self::Object,
        }
    }

    /// Where a primitive number stands among those that it widens to.
    pub fn rank(self) -> Option<usize> {
        PRIMITIVES[1..].iter().position(|(ty, ..)| *ty == self)
    }

    /// The type as Java has it, with no precision and no promise of a midnight.
    pub fn general(self) -> Self {
        match self {
            Self::Fixed(..) => Self::BigDecimal,
            Self::Day => Self::Date,
            Self::Null => Self::Object,
            ty => ty,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Byte | Self::Short | Self::Char | Self::Int | Self::Long)
    }

    pub fn is_decimal(self) -> bool {
        matches!(self, Self::Fixed(..) | Self::BigDecimal)
    }

    pub fn is_number(self) -> bool {
        self.rank().is_some() || self.is_decimal()
    }

    pub fn is_date(self) -> bool {
        matches!(self, Self::Day | Self::Date) || self == Self::TIMESTAMP
    }

    pub fn has_primitive(self) -> bool {
        self == Self::Boolean || self.rank().is_some()
    }

    /// The type of a column that holds it.
    pub fn column(self) -> Option<Type> {
        match self {
            Self::Fixed(precision, scale) => Some(Type::Decimal { precision, scale }),
            _ => COLUMNS.iter().find(|(ty, _)| *ty == self).map(|(_, kind)| *kind),
        }
    }
}

const COLUMNS: [(Ty, Type); 13] = [
    (Ty::Boolean, Type::Boolean),
    (Ty::Byte, Type::Byte),
    (Ty::Short, Type::Short),
    (Ty::Char, Type::Char),
    (Ty::Int, Type::Int),
    (Ty::Long, Type::Long),
    (Ty::Float, Type::Float),
    (Ty::Double, Type::Double),
    (Ty::BigDecimal, Type::BigDecimal),
    (Ty::String, Type::String),
    (Ty::Day, Type::Date),
    (Ty::Date, Type::DateTime),
    (Ty::Bytes, Type::Bytes),
];

impl From<Type> for Ty {
    fn from(kind: Type) -> Self {
        match kind {
            Type::Decimal { precision, scale } => Self::Fixed(precision, scale),
            Type::Instant => Self::Date,
            _ => COLUMNS.iter().find(|(_, own)| *own == kind).map_or(Self::Object, |(ty, _)| *ty),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Void => formatter.write_str("void"),
            Self::Null => formatter.write_str("null"),
            Self::Fixed(precision, scale) => write!(formatter, "decimal({precision},{scale})"),
            Self::Day => formatter.write_str("date"),
            Self::Array(element) => write!(formatter, "{element}[]"),
            Self::Class(name, arguments @ [_, ..]) => write!(formatter, "{name}<{}>", list(arguments)),
            ty => {
                let keyword = PRIMITIVES.iter().find(|(own, ..)| *own == ty).map(|(_, keyword, _)| *keyword);
                formatter.write_str(keyword.unwrap_or(ty.class()))
            }
        }
    }
}

/// Types with commas between them.
pub fn list(types: &[Ty]) -> String {
    types.iter().map(Ty::to_string).collect::<Vec<_>>().join(", ")
}

static TYPES: Interned<Ty> = Interned::new();
static LINEAGES: Interned<&str> = Interned::new();

/// A class's name, kept for good.
pub fn lasting(name: &str) -> &'static str {
    static NAMES: Interned<String> = Interned::new();
    &NAMES.intern(&[name.into()])[0]
}

/// Some types, kept for good.
pub fn lasting_list(types: &[Ty]) -> &'static [Ty] {
    TYPES.intern(types)
}

/// Keeps one copy of each list for good, which lets [`Ty`] be `Copy`.
struct Interned<T: 'static>(LazyLock<Mutex<HashSet<&'static [T]>>>);

impl<T: Clone + Eq + Hash> Interned<T> {
    const fn new() -> Self {
        Self(LazyLock::new(Mutex::default))
    }

    fn intern(&self, items: &[T]) -> &'static [T] {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.get(items).copied().unwrap_or_else(|| {
            let kept = &*items.to_vec().leak();
            known.insert(kept);
            kept
        })
    }
}
