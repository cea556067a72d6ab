//! A value as two words, which go from call to call in the processor's registers. Rust's own enums of these variants
//! go through memory, where a value is written in narrow pieces and copied in wide ones, which stalls the processor.
//!
//! | Value | First word | Second word |
//! |---|---|---|
//! | null, a primitive or a date | its [`Kind`] | its bits, with an integer's sign extended |
//! | a text of up to 15 bytes | [`SHORT_TEXT`] plus its length, and then its first seven bytes | its other bytes |
//! | a longer text | its kind, and then its length | the address of a [`Header`], which its bytes follow |
//! | any other | its kind | the address of a [`Boxed`] |
#![allow(unsafe_code, reason = "a value is two words, of which one may be an address")]

use std::{
    alloc::{self, Layout},
    any::TypeId,
    mem::offset_of,
    ptr,
    sync::atomic::{
        AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
};

use rowmill_sdk::{Date, Decimal};

use super::{Char, Class, Object};
use crate::{
    heap::{Contents, Stamp},
    limits::with_stack,
    native::View,
    run::JavaDate,
};

const _: () = assert!(cfg!(target_endian = "little"), "a short text follows the low byte of its first word");

/// The first byte of the empty text. Those up to [`Kind::String`] are of the other short texts.
pub const SHORT_TEXT: u8 = 16;
const MOST_SHORT_BYTES: usize = 15;
/// A shared text of up to this many bytes is quicker to copy than to count.
const MOST_COPIED_BYTES: usize = 128;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u64)]
pub enum Kind {
    #[default]
    Null,
    Boolean,
    Byte,
    Short,
    Char,
    Int,
    Long,
    Float,
    Double,
    Day,
    Date,
    /// No value has this kind or the next. Machine code gives them for an exception, and for a jump.
    Thrown,
    Jump,
    /// From here on, the second word is an address.
    String = SHORT_TEXT as u64 + MOST_SHORT_BYTES as u64 + 1,
    Decimal,
    Bytes,
    Object,
}

/// A value. Cloning one copies no long text, and shares an object.
#[derive(Default)]
#[repr(C)]
pub struct Val {
    tag: u64,
    word: u64,
}

/// A value, for matching.
#[derive(Clone, Copy)]
pub enum Variant<'v> {
    Null,
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Char(Char),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// That of a [`Ty::Fixed`](crate::types::Ty::Fixed) has the scale of its type.
    Decimal(&'v Decimal),
    String(&'v str),
    Day(Date),
    Date(JavaDate),
    Bytes(&'v Contents<Vec<u8>>),
    /// See [`Val::object`].
    Object,
}

#[repr(C)]
struct Header {
    /// How many values have its address.
    count: AtomicUsize,
    stamp: Stamp,
    /// Only an object has one.
    class: Option<&'static ClassTable>,
}

#[repr(C)]
struct Boxed<T> {
    header: Header,
    contents: T,
}

/// The functions of one [`Class`]. Each takes the address of a [`Boxed`] of that class.
struct ClassTable {
    id: TypeId,
    erase: unsafe fn(*const Header) -> *const dyn Object,
    free: unsafe fn(*mut Header),
    write_view: Option<unsafe fn(*const Header, &mut View)>,
}

impl ClassTable {
    const fn of<T: Class>() -> Self {
        unsafe fn erase<T: Class>(header: *const Header) -> *const dyn Object {
            // SAFETY: the caller passes a `Boxed<T>`.
            unsafe { &raw const (*header.cast::<Boxed<T>>()).contents }
        }
        unsafe fn write_view<T: Class>(header: *const Header, view: &mut View) {
            // SAFETY: the caller passes a `Boxed<T>`.
            *view = unsafe { &(*header.cast::<Boxed<T>>()).contents }.view();
        }
        unsafe fn free_object<T: Class>(header: *mut Header) {
            // SAFETY: the caller passes a `Boxed<T>` that no value has any more.
            unsafe {
                match (*header.cast::<Boxed<T>>()).contents.is_leaf() {
                    true => free::<T>(header),
                    // Objects may hold each other to any depth.
                    false => with_stack(1, || free::<T>(header)),
                }
            }
        }
        let write_view = if T::HAS_VIEW { Some(write_view::<T> as _) } else { None };
        Self { id: TypeId::of::<T>(), erase: erase::<T>, free: free_object::<T>, write_view }
    }
}

/// # Safety
/// `header` must be that of a `Boxed<T>` which no value has any more.
unsafe fn free<T>(header: *mut Header) {
    // SAFETY: `Val::boxed` made it with a `Box`.
    drop(unsafe { Box::from_raw(header.cast::<Boxed<T>>()) });
}

fn layout_of_text(length: usize) -> Layout {
    Layout::from_size_align(size_of::<Header>() + length, align_of::<Header>()).expect("a `str` is smaller")
}

/// Up to 15 bytes as a number. Loads that overlap need no call and no loop.
#[inline(always)]
fn number_of(bytes: &[u8]) -> u128 {
    let length = bytes.len();
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let rest = u64::from_le_bytes(*last) >> 8 >> (8 * (15 - length));
        return u128::from(u64::from_le_bytes(*first)) | u128::from(rest) << 64;
    }
    u128::from(match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(first), Some(last)) => {
            u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (length - 4))
        }
        _ if length == 0 => 0,
        _ => [0, length / 2, length - 1]
            .iter()
            .fold(0, |number, &at| number | u64::from(bytes[at]) << (8 * at)),
    })
}

impl From<&str> for Val {
    #[inline]
    fn from(text: &str) -> Self {
        if text.len() > MOST_SHORT_BYTES {
            return Self::long_text(text);
        }
        let both = number_of(text.as_bytes()) << 8 | u128::from(SHORT_TEXT + text.len() as u8);
        Self { tag: both as u64, word: (both >> 64) as u64 }
    }
}

impl Val {
    pub const NULL: Self = Self { tag: Kind::Null as u64, word: 0 };
    /// Where machine code finds the two words.
    pub const OFFSETS: [usize; 2] = [offset_of!(Self, tag), offset_of!(Self, word)];

    /// A value that is all in its word. Any other kind gives null.
    #[inline(always)]
    pub const fn plain(kind: Kind, word: u64) -> Self {
        if kind as u64 <= Kind::Date as u64 { Self { tag: kind as u64, word } } else { Self::NULL }
    }

    #[inline]
    pub fn decimal(number: Decimal) -> Self {
        Self::boxed(Kind::Decimal, None, number)
    }

    pub fn new_bytes(bytes: Vec<u8>) -> Self {
        Self::boxed(Kind::Bytes, None, Contents::new(bytes))
    }

    #[inline(always)]
    pub fn new_object<T: Class>(object: T) -> Self {
        Self::boxed(Kind::Object, Some(const { &ClassTable::of::<T>() }), object)
    }

    #[inline(always)]
    fn boxed<T>(kind: Kind, class: Option<&'static ClassTable>, contents: T) -> Self {
        let header = Header { count: AtomicUsize::new(1), stamp: Stamp::current(), class };
        let boxed = Box::into_raw(Box::new(Boxed { header, contents }));
        Self { tag: kind as u64, word: boxed.expose_provenance() as u64 }
    }

    #[inline(never)]
    fn long_text(text: &str) -> Self {
        let layout = layout_of_text(text.len());
        // SAFETY: the layout is not empty, and has room for the header and then for the text.
        let header = unsafe {
            let header = alloc::alloc(layout).cast::<Header>();
            if header.is_null() {
                alloc::handle_alloc_error(layout);
            }
            header.write(Header { count: AtomicUsize::new(1), stamp: Stamp::current(), class: None });
            header.add(1).cast::<u8>().copy_from_nonoverlapping(text.as_ptr(), text.len());
            header
        };
        Self { tag: Kind::String as u64 | (text.len() as u64) << 8, word: header.expose_provenance() as u64 }
    }

    /// Whether it has this kind, which must not be [`Kind::String`].
    #[inline(always)]
    pub fn is(&self, kind: Kind) -> bool {
        self.tag == kind as u64
    }

    /// Its two words. Values that are all in their words and have the same ones are equal.
    #[inline(always)]
    pub fn words(&self) -> [u64; 2] {
        [self.tag, self.word]
    }

    /// Its kind and its word, if it is null or a primitive.
    #[inline(always)]
    pub fn as_primitive(&self) -> Option<(Kind, u64)> {
        // SAFETY: each number up to that of `Double` is a kind.
        (self.tag <= Kind::Double as u64)
            .then(|| (unsafe { std::mem::transmute::<u64, Kind>(self.tag) }, self.word))
    }

    #[inline(always)]
    pub fn is_short_text(&self) -> bool {
        (SHORT_TEXT..Kind::String as u8).contains(&(self.tag as u8))
    }

    #[inline(always)]
    fn address(&self) -> *mut Header {
        ptr::with_exposed_provenance_mut(self.word as usize)
    }

    #[inline(always)]
    fn header(&self) -> Option<&Header> {
        // SAFETY: these kinds have the address of a header, which lives as long as any value has it.
        (self.tag as u8 >= Kind::String as u8).then(|| unsafe { &*self.address() })
    }

    /// # Safety
    /// It must have the address of a `Boxed<T>`.
    #[inline(always)]
    unsafe fn contents<T>(&self) -> &T {
        // SAFETY: the box lives as long as any value has it.
        unsafe { &(*self.address().cast::<Boxed<T>>()).contents }
    }

    #[inline(always)]
    pub fn as_str(&self) -> Option<&str> {
        let (start, length) = match (self.tag as u8).wrapping_sub(SHORT_TEXT) {
            short @ ..16 => (ptr::from_ref(self).cast::<u8>().wrapping_add(1), usize::from(short)),
            16 => (self.address().wrapping_add(1).cast::<u8>().cast_const(), (self.tag >> 8) as usize),
            _ => return None,
        };
        // SAFETY: these are the bytes that were copied from a `str`, and they never change.
        Some(unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(start, length)) })
    }

    #[inline(always)]
    pub fn as_big_decimal(&self) -> Option<&Decimal> {
        // SAFETY: `Val::decimal` made it.
        self.is(Kind::Decimal).then(|| unsafe { self.contents() })
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> Option<&Contents<Vec<u8>>> {
        // SAFETY: `Val::new_bytes` made it.
        self.is(Kind::Bytes).then(|| unsafe { self.contents() })
    }

    #[inline(always)]
    fn class(&self) -> Option<&'static ClassTable> {
        if self.is(Kind::Object) { self.header()?.class } else { None }
    }

    #[inline(always)]
    pub fn object<T: Class>(&self) -> Option<&T> {
        // SAFETY: `Val::new_object` made it from a `T`.
        (self.class()?.id == TypeId::of::<T>()).then(|| unsafe { self.contents() })
    }

    #[inline(always)]
    pub fn any_object(&self) -> Option<&dyn Object> {
        // SAFETY: the table is that of the box, which lives as long as any value has it.
        self.class().map(|class| unsafe { &*(class.erase)(self.address()) })
    }

    /// Writes what machine code may index, if there is any such thing.
    #[inline(always)]
    pub fn write_view(&self, view: &mut View) {
        if let Some(write_view) = self.class().and_then(|class| class.write_view) {
            // SAFETY: the table is that of the box.
            unsafe { write_view(self.address(), view) }
        }
    }

    /// What tells an object or a `byte[]` from all others.
    pub fn identity(&self) -> Option<usize> {
        (self.is(Kind::Object) || self.is(Kind::Bytes)).then_some(self.word as usize)
    }

    pub fn has_other_holders(&self) -> bool {
        self.header().is_some_and(|header| header.count.load(Relaxed) > 1)
    }

    /// As `clone`, but a shared text or decimal is copied. Cores would otherwise pass its count back and forth.
    #[inline(always)]
    pub fn clone_locally(&self) -> Self {
        match self.header() {
            Some(header) if !header.stamp.is_confined() => self.copy_shared(),
            _ => self.clone(),
        }
    }

    #[inline(never)]
    fn copy_shared(&self) -> Self {
        match self.variant() {
            Variant::String(text) if text.len() <= MOST_COPIED_BYTES => Self::long_text(text),
            Variant::Decimal(number) => Self::decimal(number.clone()),
            _ => self.clone(),
        }
    }

    /// Gives up the count that a value with these words had.
    ///
    /// # Safety
    /// They must have an address, and must not be used again.
    #[inline(never)]
    unsafe fn release(tag: u64, header: *mut Header) {
        // SAFETY: the header lives until its count is zero. The kind tells what it is the start of.
        unsafe {
            let Header { count, stamp, class } = &*header;
            if stamp.is_confined() {
                let left = count.load(Relaxed) - 1;
                if left > 0 {
                    return count.store(left, Relaxed);
                }
            } else if count.fetch_sub(1, Release) > 1 {
                return;
            }
            fence(Acquire);
            match *class {
                Some(class) => (class.free)(header),
                None if tag == Kind::Decimal as u64 => free::<Decimal>(header),
                None if tag == Kind::Bytes as u64 => free::<Contents<Vec<u8>>>(header),
                None => alloc::dealloc(header.cast(), layout_of_text((tag >> 8) as usize)),
            }
        }
    }
}

impl Clone for Val {
    #[inline(always)]
    fn clone(&self) -> Self {
        if let Some(Header { count, stamp, .. }) = self.header() {
            if stamp.is_confined() {
                count.store(count.load(Relaxed) + 1, Relaxed);
            } else {
                count.fetch_add(1, Relaxed);
            }
        }
        Self { tag: self.tag, word: self.word }
    }
}

impl Drop for Val {
    #[inline(always)]
    fn drop(&mut self) {
        if self.tag as u8 >= Kind::String as u8 {
            // SAFETY: it has an address, and this is its end.
            unsafe { Self::release(self.tag, self.address()) }
        }
    }
}
