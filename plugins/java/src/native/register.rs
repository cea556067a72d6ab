//! Values as machine code sees them. It reads the two words of a [`Val`], and leaves all counting to the runtime.

use super::Kind;
use crate::{functions::units, types::Ty, value::Val};

impl Kind {
    /// That of a primitive type.
    #[inline(always)]
    pub const fn of(ty: &Ty) -> Option<Self> {
        Some(match ty {
            Ty::Boolean => Self::Boolean,
            Ty::Byte => Self::Byte,
            Ty::Short => Self::Short,
            Ty::Char => Self::Char,
            Ty::Int => Self::Int,
            Ty::Long => Self::Long,
            Ty::Float => Self::Float,
            Ty::Double => Self::Double,
            _ => return None,
        })
    }
}

/// What a call gives to machine code. Its word is an integer with its sign extended, or the bits of a float.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Operand {
    pub word: u64,
    pub kind: Kind,
}

impl Operand {
    pub const NULL: Self = Self { word: 0, kind: Kind::Null };
    pub const THROWN: Self = Self { word: 0, kind: Kind::Thrown };

    /// That of null or of a primitive.
    #[inline(always)]
    pub fn of(value: &Val) -> Option<Self> {
        value.as_primitive().map(|(kind, word)| Self { word, kind })
    }
}

/// The part of a value that machine code may index. Each count is zero unless the items are of its sort,
/// so one comparison with the index checks for null, for the type and for the bounds.
///
/// The items must neither move nor be freed while the value lives.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct View {
    /// The address of the items.
    pub(super) address: u64,
    /// How many `AtomicU64` there are, each with the word of a primitive.
    pub(super) words: u32,
    /// How many registers there are, each with an array.
    pub(super) rows: u32,
    /// How many UTF-16 units there are.
    pub(super) units: u32,
    /// The length of an array, whatever its items are.
    pub(super) length: u32,
}

impl View {
    #[inline]
    pub fn with_length(self, length: usize) -> Self {
        Self { length: length as u32, ..self }
    }
    #[inline]
    pub fn of_words(words: &[std::sync::atomic::AtomicU64]) -> Self {
        Self { address: address_of(words), words: words.len() as u32, ..Self::default() }
    }

    #[inline]
    pub fn of_rows(rows: &[Register]) -> Self {
        Self { address: address_of(rows), rows: rows.len() as u32, ..Self::default() }
    }
}

pub(super) fn address_of<T: ?Sized>(item: *const T) -> u64 {
    item.cast::<u8>().expose_provenance() as u64
}

/// A value, and what machine code may know of it.
#[derive(Default)]
pub struct Register {
    pub(super) value: Val,
    pub(super) view: View,
    /// Whether it is the row of an array that has since been given another row.
    pub is_replaced: std::sync::atomic::AtomicBool,
    /// Whether it is for a variable that has yet to be read.
    pub(super) is_missing: bool,
    is_decoded: bool,
    /// How often its string has been indexed with no view.
    misses: u16,
    /// Its string as UTF-16. The room is kept for the next string.
    units: Vec<u16>,
}

impl Register {
    /// Decoding this many bytes costs about as much as indexing a string once without a view.
    const BYTES_FOR_A_MISS: usize = 64;

    #[inline]
    pub fn new(value: Val) -> Self {
        let mut register = Self::default();
        register.set(value);
        register
    }

    /// One that threads can share, since nothing is left to decode.
    pub(super) fn constant(value: Val) -> Self {
        let mut register = Self::new(value);
        register.decode();
        register
    }

    #[inline(always)]
    pub fn value(&self) -> &Val {
        &self.value
    }

    #[inline(never)]
    pub(super) fn set(&mut self, value: Val) {
        self.view = View::default();
        (self.is_missing, self.is_decoded, self.misses) = (false, false, 0);
        value.write_view(&mut self.view);
        drop(std::mem::replace(&mut self.value, value));
    }

    #[inline]
    pub(super) fn take(&mut self) -> Val {
        self.view = View::default();
        std::mem::take(&mut self.value)
    }

    /// Whether it holds a string that has no view yet.
    pub(super) fn can_decode(&self) -> bool {
        !self.is_decoded && self.value.as_str().is_some()
    }

    /// Notes that its string was indexed with no view. It is decoded only when that has paid off,
    /// so that a method which looks at one character doesn't take the time of the whole string.
    pub(super) fn miss(&mut self) {
        self.misses += 1;
        let bytes = self.value.as_str().map_or(0, str::len);
        let has_paid = self.misses > 1 && usize::from(self.misses) * Self::BYTES_FOR_A_MISS >= bytes;
        if has_paid || self.misses == u16::MAX {
            self.decode();
        }
    }

    fn decode(&mut self) {
        let Some(text) = self.value.as_str() else { return };
        units::decode(text, &mut self.units, |unit| unit);
        let units = self.units.len() as u32;
        self.view = View { address: address_of(&self.units[..]), units, ..View::default() };
        self.is_decoded = true;
    }
}
