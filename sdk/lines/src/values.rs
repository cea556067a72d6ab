//! Numbers, dates and booleans, put straight into the slots of a tile.

use std::{hint::select_unpredictable, ops::Range};

use arrow_array::{ArrowPrimitiveType, types::*};
use arrow_buffer::NullBuffer;
use rowmill_sdk::{
    Column, Date, DateTime, Type,
    spelling::{
        digits,
        digits::{EIGHT_DIGITS, FEW_PLACES, SIXTEEN_DIGITS, TimeDigits, Window, spread_all},
    },
};
use rowmill_sdk_text::{Formatter, Layout, Style};

use super::tile::{ROWS, Tail, Tile, valid_bits, window};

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
            Style::Expanded | Style::Zoned(_) => return None,
            Style::Pattern(pattern) => Self::Layout(pattern.layout()?.clone()),
            Style::Separated(marks) => match (marks.thousands.as_str(), marks.point.as_bytes()) {
                ("", &[point]) => Self::Plain { point },
                _ => return None,
            },
        };
        let others: &[u8] = match (&kernel, kind) {
            (_, Type::String | Type::Char | Type::BigDecimal | Type::Instant | Type::Bytes) => return None,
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
            (Kernel::Layout(layout), Type::Date) => cells.days(
                #[inline(always)]
                |to, time| layout.put(to, time),
            ),
            (Kernel::Layout(layout), _) => cells.times(
                #[inline(always)]
                |to, time| layout.put(to, time),
            ),
            (_, Type::Date) => cells.days(
                #[inline(always)]
                #[allow(clippy::redundant_closure, reason = "only a closure can be forced inline")]
                |to, time| digits::date(to, time),
            ),
            (_, Type::DateTime) => cells.times(
                #[inline(always)]
                #[expect(
                    clippy::redundant_closure,
                    reason = "only a closure can be marked for inlining here"
                )]
                |to, time| digits::date_time(to, time),
            ),
            (_, Type::Byte | Type::Short | Type::Int | Type::Long) => cells.integers(),
            (&Kernel::Plain { point }, Type::Float) => cells.floats::<Float32Type>(point),
            (&Kernel::Plain { point }, Type::Double) => cells.doubles(point),
            (&Kernel::Plain { point }, Type::Decimal { precision, scale }) => {
                cells.decimals(precision, scale, point)
            }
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
    fn widened<T: ArrowPrimitiveType<Native: Into<N>>, N: Copy + Default>(&self) -> [N; ROWS] {
        map(self.values::<T>(), Into::into)
    }

    #[inline(always)]
    fn integers(self) {
        let numbers = &match self.column.kind() {
            Type::Byte => self.widened::<Int8Type, i64>(),
            Type::Short => self.widened::<Int16Type, i64>(),
            Type::Int => self.widened::<Int32Type, i64>(),
            _ => self.widened::<Int64Type, i64>(),
        };
        match are_long(numbers) {
            true => self.put(
                numbers.iter().zip(sixteens(numbers).as_chunks::<2>().0),
                #[inline(always)]
                |to, (&number, &digits)| digits::integer(to, number, digits),
            ),
            false => self.put(
                numbers.iter().zip(&shorts(numbers)),
                #[inline(always)]
                |to, (&number, &digits)| digits::integer(to, number, digits),
            ),
        }
    }

    #[inline(always)]
    fn decimals(self, precision: u8, scale: u8, point: u8) {
        let numbers = &match precision {
            ..=Type::NARROW_PRECISION if scale <= FEW_PLACES => self.widened::<Decimal64Type, i64>(),
            _ => {
                let wide = match precision {
                    ..=Type::NARROW_PRECISION => self.widened::<Decimal64Type, i128>(),
                    _ => self.widened::<Decimal128Type, i128>(),
                };
                if scale > FEW_PLACES || wide.iter().any(|&number| i64::try_from(number).is_err()) {
                    return self.wide_decimals(&wide, scale, point);
                }
                map(&wide, |number| number as i64)
            }
        };
        match are_long(numbers) {
            true => self.put(
                numbers.iter().zip(sixteens(numbers).as_chunks::<2>().0),
                #[inline(always)]
                |to, (&number, &digits)| digits::decimal(to, number, digits, scale, point),
            ),
            false => self.put(
                numbers.iter().zip(&shorts(numbers)),
                #[inline(always)]
                |to, (&number, &digits)| digits::decimal(to, number, digits, scale, point),
            ),
        }
    }

    #[inline(always)]
    fn wide_decimals(self, numbers: &[i128; ROWS], scale: u8, point: u8) {
        let (mut eights, mut text) = ([0; 5 * ROWS], [[0; 8]; 5 * (ROWS + 1)]);
        for (eights, &number) in eights.as_chunks_mut().0.iter_mut().zip(numbers) {
            *eights = digits::eights(number);
        }
        for (word, &spread) in text.iter_mut().zip(&spread_all(&eights)) {
            *word = digits::ascii(spread);
        }
        self.put(
            numbers.iter().enumerate(),
            #[inline(always)]
            |to, (row, &number)| digits::wide_decimal(to, number < 0, &text[5 * row..], scale, point),
        );
    }

    /// Most columns of doubles hold prices or measures, whose few places need no search for the fewest.
    #[inline(always)]
    fn doubles(self, point: u8) {
        let mut numbers = [0; ROWS];
        for (number, &double) in numbers.iter_mut().zip(self.values::<Float64Type>()) {
            let Some(unscaled) = digits::as_decimal(double) else { return self.floats::<Float64Type>(point) };
            *number = unscaled;
        }
        self.put(
            numbers.iter().zip(sixteens(&numbers).as_chunks::<2>().0),
            #[inline(always)]
            |to, (&number, &digits)| digits::short_double(to, number, digits, point),
        );
    }

    #[inline(always)]
    fn floats<T: ArrowPrimitiveType<Native: digits::Float>>(self, point: u8) {
        let numbers = self.values::<T>();
        // Digits that are copied right after they were stored would stall the processor.
        let (mut buffers, mut texts) = ([(); ROWS].map(|()| zmij::Buffer::new()), [""; ROWS]);
        for ((text, buffer), &number) in texts.iter_mut().zip(&mut buffers).zip(numbers) {
            *text = buffer.format(number);
        }
        self.put(numbers.iter().zip(texts), |to, (&number, text)| float(to, number, text, point));
    }

    #[inline(always)]
    fn days(self, spell: impl Fn(&mut Window, TimeDigits) -> usize) {
        let dates = self.values::<Date32Type>();
        let days = spread_all(&map(dates, |date| TimeDigits::day_number(Date(date))));
        self.put(
            dates.iter().zip(&days),
            #[inline(always)]
            |to, (&date, &day)| spell(to, TimeDigits { date: Date(date), day, clock: 0, micros: 0 }),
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
fn map<V: Copy, N: Copy + Default>(values: &[V], number_of: impl Fn(V) -> N) -> [N; ROWS] {
    let mut numbers = [N::default(); ROWS];
    for (number, &value) in numbers.iter_mut().zip(values) {
        *number = number_of(value);
    }
    numbers
}

/// Whether the largest of `numbers` has from 9 to 16 digits.
#[inline(always)]
fn are_long(numbers: &[i64; ROWS]) -> bool {
    let mut largest = 0;
    for number in numbers {
        largest = number.unsigned_abs().max(largest);
    }
    (EIGHT_DIGITS..SIXTEEN_DIGITS).contains(&largest)
}

/// The spread digits of each number that has up to eight.
#[inline(always)]
fn shorts(numbers: &[i64; ROWS]) -> [u64; ROWS] {
    spread_all(&map(numbers, |number| number.unsigned_abs() as u32))
}

/// The spread digits of each number that has up to 16, in two words.
#[inline(always)]
fn sixteens(numbers: &[i64; ROWS]) -> [u64; 2 * ROWS] {
    let mut halves = [0; 2 * ROWS];
    for (halves, number) in halves.as_chunks_mut().0.iter_mut().zip(numbers) {
        let size = number.unsigned_abs();
        *halves = [(size / EIGHT_DIGITS) as u32, (size % EIGHT_DIGITS) as u32];
    }
    spread_all(&halves)
}

#[inline(always)]
fn float(window: &mut Window, number: impl digits::Float, shortest: &str, point: u8) -> usize {
    let length = digits::float(window, number, shortest);
    if point != b'.' {
        window[..length].iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = point);
    }
    length
}
