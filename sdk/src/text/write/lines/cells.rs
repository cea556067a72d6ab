//! Numbers, dates and booleans, put straight into the slots of a tile.

use std::ops::Range;

use arrow_array::types::*;

use super::tile::{Tail, Tile, valid_bits};
use crate::{
    Column, Date, DateTime, Type,
    text::{
        Formatter,
        pattern::Layout,
        write::{Window, digits, formatter::Style, scalar},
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
            Style::Pattern(pattern) => Self::Layout(pattern.layout()?.clone()),
            Style::Separated(marks) => match (marks.thousands.as_str(), marks.point.as_bytes()) {
                ("", &[point]) => Self::Plain { point },
                _ => return None,
            },
        };
        let others: &[u8] = match (&kernel, kind) {
            (_, Type::String | Type::Char | Type::BigDecimal | Type::Bytes) => return None,
            (Self::Layout(layout), _) => layout.template(),
            (_, Type::Boolean) => b"truefalse",
            (_, Type::DateTime) => b" :.",
            (Self::Plain { point }, Type::Decimal { .. }) => &[*point],
            (Self::Plain { point }, Type::Float | Type::Double) => &[&[*point], &b"ENaInfity"[..]].concat(),
            _ => b"",
        };
        let is_safe = !b"-0123456789".iter().chain(others).any(|&byte| is_special(byte));
        is_safe.then_some(kernel)
    }

    /// Adds some `rows` of `column` to the tile, each with `tail` after it.
    #[inline(always)]
    pub fn add(&self, column: &Column, rows: Range<usize>, tail: Tail, tile: &mut Tile) {
        let valid = valid_bits(column.validity(), &rows);
        // A macro and not a closure, so that each loop is compiled for the processor that the caller is.
        macro_rules! each {
            ($value:ident in $values:expr, $window:ident => $kernel:expr) => {{
                let (bytes, ends) = tile.slots();
                for (row, (end, &$value)) in ends.iter_mut().zip($values).enumerate() {
                    let $window = window_at(bytes, *end);
                    let length = if valid >> row & 1 != 0 { $kernel } else { 0 };
                    *end += tail.put($window, length);
                }
            }};
            ($value:ident: $arrow:ty, $window:ident => $kernel:expr) => {
                each!($value in &column.numbers::<$arrow>()[rows], $window => $kernel)
            };
        }
        match (self, column.kind()) {
            (Self::Layout(layout), Type::Date) => each!(day: Date32Type, to => layout.put(to, Date(day), 0)),
            (Self::Layout(layout), _) => each!(time: TimestampMicrosecondType, to => {
                layout.put(to, DateTime(time).date(), DateTime(time).time_of_day())
            }),
            (_, Type::Date) => each!(day: Date32Type, to => scalar::date(to, Date(day))),
            (_, Type::DateTime) => {
                each!(time: TimestampMicrosecondType, to => scalar::date_time(to, DateTime(time)))
            }
            (_, Type::Byte) => each!(number: Int8Type, to => digits::integer(to, number.into())),
            (_, Type::Short) => each!(number: Int16Type, to => digits::integer(to, number.into())),
            (_, Type::Int) => each!(number: Int32Type, to => digits::integer(to, number.into())),
            (_, Type::Long) => each!(number: Int64Type, to => digits::integer(to, number)),
            (&Self::Plain { point }, Type::Float) => {
                each!(number: Float32Type, to => float(to, number, point))
            }
            (&Self::Plain { point }, Type::Double) => {
                each!(number: Float64Type, to => float(to, number, point))
            }
            (&Self::Plain { point }, Type::Decimal { precision: ..=Type::NARROW_PRECISION, scale }) => {
                each!(number: Decimal64Type, to => digits::decimal(to, number, scale, point));
            }
            (&Self::Plain { point }, Type::Decimal { scale, .. }) => each!(number: Decimal128Type, to => {
                match i64::try_from(number) {
                    Ok(narrow) => digits::decimal(to, narrow, scale, point),
                    Err(_) => digits::wide_decimal(to, number, scale, point),
                }
            }),
            _ => {
                let truths: Vec<_> = rows.map(|row| usize::from(column.booleans().value(row))).collect();
                each!(truth in &truths, to => {
                    to[..5].copy_from_slice([b"false", b"true "][truth]);
                    5 - truth
                });
            }
        }
    }
}

#[inline(always)]
fn window_at(bytes: &mut [u8], at: usize) -> &mut Window {
    bytes[at..].first_chunk_mut().expect("a slot has room for a window after its longest line")
}

#[inline(always)]
fn float(window: &mut Window, number: impl digits::Float, point: u8) -> usize {
    let length = digits::float(window, number);
    if point != b'.' {
        window[..length].iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = point);
    }
    length
}
