//! Numbers, dates and booleans, put straight into the slots of a tile.

use std::{hint::select_unpredictable, ops::Range};

use arrow_array::{ArrowPrimitiveType, types::*};
use arrow_buffer::NullBuffer;

use super::tile::{ROWS, Tail, Tile, valid_bits, window};
use crate::{
    Column, Date, DateTime, Type,
    text::{
        Formatter,
        pattern::{Layout, TimeDigits},
        write::{
            Window,
            digits::{self, spread_all},
            formatter::Style,
            scalar,
        },
    },
};

/// How to spell a column whose values never need quotes.
pub(super) enum Kernel {
    Plain { point: u8 },
    Layout(Layout),
}

impl Kernel {
    /// The most bytes that any of them spells: a sign, a zero, a point and 38 digits.
    pub const WIDEST: usize = 41;

    pub fn of(kind: Type, formatter: &Formatter, is_special: impl Fn(u8) -> bool) -> Option<Self> {
        let kernel = match &formatter.0 {
            Style::Plain => Self::Plain { point: b'.' },
            Style::Expanded => return None,
            Style::Pattern(pattern) => Self::Layout(pattern.layout()?.clone()),
            Style::Separated(marks) => match (marks.thousands.as_str(), marks.point.as_bytes()) {
                ("", &[point]) => Self::Plain { point },
                _ => return None,
            },
        };
        let others: &[u8] = match (&kernel, kind) {
            (_, Type::String | Type::Char | Type::BigDecimal | Type::Bytes) => return None,
            (Self::Layout(layout), _) => &layout.alphabet(),
            (_, Type::Boolean) => b"truefalse",
            (_, Type::DateTime) => b" :.",
            (Self::Plain { point }, Type::Decimal { .. }) => &[*point],
            (Self::Plain { point }, Type::Float | Type::Double) => &[&[*point], &b"ENaInfity"[..]].concat(),
            _ => b"",
        };
        let is_safe = !b"-0123456789".iter().chain(others).any(|&byte| is_special(byte));
        is_safe.then_some(kernel)
    }
}

/// A column that has a [`Kernel`].
pub(super) struct Values<'a> {
    kernel: &'a Kernel,
    column: &'a Column,
    nulls: Option<&'a NullBuffer>,
}

impl<'a> Values<'a> {
    pub fn new(kernel: &'a Kernel, column: &'a Column) -> Self {
        Self { kernel, column, nulls: column.validity() }
    }

    /// Adds some `rows` to the tile, each with `tail` after it.
    #[inline(always)]
    pub fn add(&self, rows: Range<usize>, tail: Tail, tile: &mut Tile) {
        let cells = Adding { column: self.column, valid: valid_bits(self.nulls, &rows), rows, tail, tile };
        match (self.kernel, self.column.kind()) {
            (Kernel::Layout(layout), Type::Date) => cells.days(layout),
            (Kernel::Layout(layout), _) => cells.times(
                #[inline(always)]
                |to, time| layout.put(to, time),
            ),
            (_, Type::Date) => cells.days(&Layout::DATE),
            (_, Type::DateTime) => cells.times(
                #[inline(always)]
                |to, time| scalar::date_time(to, time),
            ),
            (_, Type::Byte) => cells.integers::<Int8Type>(),
            (_, Type::Short) => cells.integers::<Int16Type>(),
            (_, Type::Int) => cells.integers::<Int32Type>(),
            (_, Type::Long) => cells.integers::<Int64Type>(),
            (&Kernel::Plain { point }, Type::Float) => cells.floats::<Float32Type>(point),
            (&Kernel::Plain { point }, Type::Double) => cells.floats::<Float64Type>(point),
            (&Kernel::Plain { point }, Type::Decimal { precision, scale }) => match precision {
                ..=Type::NARROW_PRECISION => cells.decimals::<Decimal64Type>(scale, point),
                _ => cells.decimals::<Decimal128Type>(scale, point),
            },
            _ => cells.booleans(),
        }
    }
}

/// One column of one tile. The digits of all its rows are worked out first, in vector code.
///
/// Everything here is inlined, so that it is compiled for the processor that its caller is.
struct Adding<'a, 't> {
    column: &'a Column,
    rows: Range<usize>,
    valid: u64,
    tail: Tail,
    tile: &'a mut Tile<'t>,
}

impl<'a> Adding<'a, '_> {
    #[inline(always)]
    fn values<T: ArrowPrimitiveType>(&self) -> &'a [T::Native] {
        &self.column.numbers::<T>()[self.rows.clone()]
    }

    /// Whatever lies under a null is spelled too and then left out, since nulls are hard to predict.
    #[inline(always)]
    fn put<V>(self, values: impl IntoIterator<Item = V>, spell: impl Fn(&mut Window, V) -> usize) {
        let ((slots, ends), mut valid) = (self.tile.parts(), self.valid);
        for (end, value) in ends.iter_mut().zip(values) {
            let length = spell(window(slots, *end), value);
            *end = self.tail.put(slots, *end + select_unpredictable(valid & 1 != 0, length, 0));
            valid >>= 1;
        }
    }

    #[inline(always)]
    fn integers<T: ArrowPrimitiveType<Native: Into<i64>>>(self) {
        let numbers = self.values::<T>();
        let short = spread_all(&map(numbers, |number| number.into().unsigned_abs() as u32));
        self.put(
            numbers.iter().zip(&short),
            #[inline(always)]
            |to, (&number, &short)| digits::integer(to, number.into(), short),
        );
    }

    #[inline(always)]
    fn decimals<T: ArrowPrimitiveType<Native: Into<i128>>>(self, scale: u8, point: u8) {
        let numbers = self.values::<T>();
        let short = spread_all(&map(numbers, |number| (number.into() as i64).unsigned_abs() as u32));
        self.put(
            numbers.iter().zip(&short),
            #[inline(always)]
            |to, (&number, &short)| match i64::try_from(number.into()) {
                Ok(narrow) => digits::decimal(to, narrow, short, scale, point),
                Err(_) => digits::wide_decimal(to, number.into(), scale, point),
            },
        );
    }

    #[inline(always)]
    fn floats<T: ArrowPrimitiveType<Native: digits::Float>>(self, point: u8) {
        let numbers = self.values::<T>();
        self.put(numbers, |to, &number| float(to, number, point));
    }

    #[inline(always)]
    fn days(self, layout: &Layout) {
        let dates = self.values::<Date32Type>();
        let days = spread_all(&map(dates, |date| TimeDigits::day_number(Date(date))));
        self.put(
            dates.iter().zip(&days),
            #[inline(always)]
            |to, (&date, &day)| layout.put(to, TimeDigits { date: Date(date), day, clock: 0, micros: 0 }),
        );
    }

    #[inline(always)]
    fn times(self, spell: impl Fn(&mut Window, TimeDigits) -> usize) {
        let (mut dates, mut seconds, mut micros) = ([Date(0); ROWS], [0; ROWS], [0; ROWS]);
        for (row, &time) in self.values::<TimestampMicrosecondType>().iter().enumerate().take(ROWS) {
            (dates[row], seconds[row], micros[row]) = TimeDigits::split(DateTime(time));
        }
        let days = spread_all(&map(&dates, TimeDigits::day_number));
        let clocks = spread_all(&map(&seconds, TimeDigits::clock_number));
        self.put(
            0..ROWS,
            #[inline(always)]
            |to, row| {
                spell(
                    to,
                    TimeDigits { date: dates[row], day: days[row], clock: clocks[row], micros: micros[row] },
                )
            },
        );
    }

    fn booleans(self) {
        let (truths, rows) = (self.column.booleans(), self.rows.clone());
        self.put(
            rows,
            #[inline(always)]
            |to, row| {
                let truth = usize::from(truths.value(row));
                to[..5].copy_from_slice([b"false", b"true "][truth]);
                5 - truth
            },
        );
    }
}

/// A number for each of `values`, and zeros to fill the tile.
#[inline(always)]
fn map<V: Copy>(values: &[V], number_of: impl Fn(V) -> u32) -> [u32; ROWS] {
    let mut numbers = [0; ROWS];
    for (number, &value) in numbers.iter_mut().zip(values) {
        *number = number_of(value);
    }
    numbers
}

#[inline(always)]
fn float(window: &mut Window, number: impl digits::Float, point: u8) -> usize {
    let length = digits::float(window, number);
    if point != b'.' {
        window[..length].iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = point);
    }
    length
}
