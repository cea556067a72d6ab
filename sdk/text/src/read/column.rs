//! A whole column at a time: which kernel reads each type, and how its values are laid out.

use std::cell::Cell;

use arrow_array::{ArrowPrimitiveType, BooleanArray, PrimitiveArray, types::*};
use arrow_buffer::NullBuffer;
use rowmill_sdk::{BadRow, Column, ColumnBuilder, Result, Type, Value};

use super::{
    Parser, SharedText, Span,
    doubles::Doubles,
    kernels::{self, POWERS_OF_TEN, Scaled},
    number, parser,
    reading::Reading,
    shared::Window,
    usual::Usual,
};
use crate::lanes::Width;

impl Parser {
    /// Reads the `cells` of `text` as [`Parser::parse`] would. A bad cell is null, and joins `bad`.
    ///
    /// Strings are not copied: they keep `text` alive.
    pub fn parse_column(
        &self,
        text: &SharedText,
        cells: impl IntoIterator<Item = Span>,
        bad: &mut Vec<BadRow>,
    ) -> Result<Column> {
        self.read_column(text, cells, bad, &Cell::new(false))
    }

    /// As [`Parser::parse_column`]. It also gives true if it has seen that each cell is just what a
    /// [plain formatter](crate::Formatter::is_plain) would write for its value, so that a writer may copy it.
    pub fn parse_verbatim(
        &self,
        text: &SharedText,
        cells: impl IntoIterator<Item = Span>,
        bad: &mut Vec<BadRow>,
    ) -> Result<(Column, bool)> {
        let can_tell = match self.field.kind {
            Type::Boolean | Type::Float => false,
            Type::Double | Type::Decimal { .. } => self.marks.point == '.' && self.marks.thousands.is_none(),
            _ => self.pattern.is_none(),
        };
        let is_verbatim = Cell::new(can_tell);
        Ok((self.read_column(text, cells, bad, &is_verbatim)?, is_verbatim.get()))
    }

    fn read_column(
        &self,
        text: &SharedText,
        cells: impl IntoIterator<Item = Span>,
        bad: &mut Vec<BadRow>,
        is_verbatim: &Cell<bool>,
    ) -> Result<Column> {
        if !self.is_wanted && self.field.kind == Type::String && self.field.nullable {
            is_verbatim.set(false);
            return Ok(Column::nulls(Type::String, cells.into_iter().count()));
        }
        Reading::new(self, text, cells.into_iter().collect(), bad, is_verbatim).column()
    }
}

impl Reading<'_> {
    fn column(mut self) -> Result<Column> {
        let Parser { field, marks, pattern, .. } = self.parser;
        let is_verbatim = self.is_verbatim;
        // A mark outside ASCII is no single byte, and 0xFF is in no text.
        let byte = |mark: char| if mark.is_ascii() { mark as u8 } else { 0xff };
        let (point, thousands) = (byte(marks.point), marks.thousands.map(byte));
        let date = |value| if let Value::Date(date) = value { Some(date.0) } else { None };
        let time = |value| if let Value::DateTime(time) = value { Some(time.0) } else { None };
        match (field.kind, pattern) {
            (Type::String, _) if self.parser.defaults_empty_text() => self.texts(|_, length| length > 0),
            (Type::String, _) => self.texts(|_, _| true),
            (Type::Char, _) => self.texts(|_, length| length == 1),
            (Type::BigDecimal, _) => {
                self.texts(move |window, length| point == b'.' && kernels::is_exact(window, length))
            }
            (Type::Boolean, _) => {
                let as_talend = self.parser.as_talend;
                let (values, nulls) = self.values(
                    |window, cell| {
                        parser::boolean(window.get(..cell.len())?).filter(|&truth| !truth || !as_talend)
                    },
                    |value| if let Value::Boolean(value) = value { Some(value) } else { None },
                );
                Column::new(Type::Boolean, BooleanArray::new(values.into(), nulls))
            }
            (Type::Byte, _) => self.integers::<Int8Type>(i8::MAX.into()),
            (Type::Short, _) => self.integers::<Int16Type>(i16::MAX.into()),
            (Type::Int, _) => self.integers::<Int32Type>(i32::MAX.into()),
            (Type::Long, _) => self.integers::<Int64Type>(i64::MAX),
            (Type::Float, _) => self.numbers::<Float32Type>(
                move |window, length| match kernels::scaled(window, length, point, thousands) {
                    // Both sides are exact, so the division rounds once.
                    Some(Scaled { negative, unscaled: unscaled @ ..=0xff_ffff, places: places @ ..=10 }) => {
                        Some(signed(negative, unscaled as f32 / POWERS_OF_TEN[places] as f32))
                    }
                    _ => long_float(window, length, point),
                },
                |value| if let Value::Float(number) = value { Some(number) } else { None },
            ),
            (Type::Double, _) => self.doubles(point, thousands),
            (Type::Decimal { precision: precision @ ..=Type::NARROW_PRECISION, scale }, _) => {
                let limit = POWERS_OF_TEN[usize::from(precision)];
                self.mostly::<Decimal64Type>(
                    (scale <= Usual::MOST_PLACES).then_some(Usual::Number {
                        scale,
                        point,
                        largest: limit - 1,
                    }),
                    move |window, length| {
                        let number = kernels::scaled(window, length, point, thousands)?;
                        let size = number
                            .unscaled
                            .checked_mul(number.factor(scale)?)
                            .filter(|&size| size < limit)?;
                        Some(signed(number.negative, size as i64))
                    },
                    |value| unscaled(value, scale)?.try_into().ok(),
                )
            }
            (Type::Decimal { precision, scale }, _) => {
                let limit = 10u128.pow(precision.into());
                self.numbers::<Decimal128Type>(
                    move |window, length| {
                        let number = kernels::wide(window, length, point, thousands)?;
                        let size = number.rescaled(scale).filter(|&size| size < limit)?;
                        let is_plain = (number.places == usize::from(scale)) & number.is_tidy(window, length);
                        is_verbatim.set(is_verbatim.get() & is_plain);
                        Some(signed(number.negative, size as i128))
                    },
                    |value| unscaled(value, scale),
                )
            }
            (Type::Date, Some(pattern)) if self.parser.reads_by_places() => self.numbers::<Date32Type>(
                |window, length| {
                    let time = pattern.read_by_layout(window.get(..length)?)?;
                    (time.time_of_day() == 0).then(|| time.date().0)
                },
                date,
            ),
            (Type::DateTime, Some(pattern)) if self.parser.reads_by_places() => self
                .numbers::<TimestampMicrosecondType>(
                    |window, length| Some(pattern.read_by_layout(window.get(..length)?)?.0),
                    time,
                ),
            (Type::Date, None) => self.mostly::<Date32Type>(
                Some(Usual::Date),
                |window, length| Some(kernels::date(window, length)?.0),
                date,
            ),
            (Type::Date, Some(pattern)) => self.numbers::<Date32Type>(
                |window, length| {
                    let time = pattern.try_parse(unpadded(window, length)?)?;
                    (time.time_of_day() == 0).then(|| time.date().0)
                },
                date,
            ),
            (Type::DateTime, None) => self.mostly::<TimestampMicrosecondType>(
                Some(Usual::DateTime),
                |window, length| Some(kernels::date_time(window, length)?.0),
                time,
            ),
            (Type::DateTime, Some(pattern)) => self.numbers::<TimestampMicrosecondType>(
                |window, length| Some(pattern.try_parse(unpadded(window, length)?)?.0),
                time,
            ),
            (kind @ (Type::Instant | Type::Bytes), _) => {
                let mut builder = ColumnBuilder::new(kind);
                (0..self.rows()).try_for_each(|row| builder.push(&self.plainly(row)))?;
                Ok(builder.finish())
            }
        }
    }

    fn integers<T: ArrowPrimitiveType<Native: TryFrom<i64>>>(self, largest: i64) -> Result<Column> {
        self.mostly::<T>(
            Some(Usual::Number { scale: 0, point: 0, largest: largest as u64 }),
            |window, length| kernels::integer(window, length)?.try_into().ok(),
            |value| value.as_long()?.try_into().ok(),
        )
    }

    fn doubles(mut self, point: u8, thousands: Option<u8>) -> Result<Column> {
        let width = Width::widest();
        let is_verbatim = self.is_verbatim;
        let read = self.values_after(
            |bytes, cells, chosen, values| {
                let checks_spelling = is_verbatim.get();
                let swept = width.run(Doubles { bytes, cells, chosen, point, checks_spelling, values });
                is_verbatim.set(checks_spelling & (swept.verbatim == chosen));
                chosen & !swept.read
            },
            move |window, cell| {
                let grouped = thousands.and_then(|_| kernels::scaled(window, cell.len(), point, thousands));
                grouped
                    .and_then(|number| Some(signed(number.negative, number.nearest_double()?)))
                    .or_else(|| long_float(window, cell.len(), point))
            },
            |value| if let Value::Double(number) = value { Some(number) } else { None },
        );
        self.finish::<Float64Type>(read)
    }

    fn numbers<T: ArrowPrimitiveType>(
        mut self,
        kernel: impl Fn(&Window, usize) -> Option<T::Native> + Copy,
        native: impl Fn(Value) -> Option<T::Native>,
    ) -> Result<Column> {
        let read = self.values(move |window, cell| kernel(window, cell.len()), native);
        self.finish::<T>(read)
    }

    /// As [`Reading::numbers`], for a type whose cells mostly have one `usual` spelling.
    fn mostly<T: ArrowPrimitiveType<Native: TryFrom<i64>>>(
        mut self,
        usual: Option<Usual>,
        kernel: impl Fn(&Window, usize) -> Option<T::Native> + Copy,
        native: impl Fn(Value) -> Option<T::Native>,
    ) -> Result<Column> {
        // In plain registers, the work that spares branches costs more than they do.
        let width = Width::widest();
        let usual = usual.filter(|_| !width.is_portable());
        let is_verbatim = self.is_verbatim;
        let read = self.values_after(
            |bytes, cells, chosen, values| {
                let swept =
                    usual.map(|usual| usual.sweep(width, bytes, cells, chosen, values)).unwrap_or_default();
                is_verbatim.set(is_verbatim.get() & (swept.verbatim == chosen));
                chosen & !swept.read
            },
            move |window, cell| kernel(window, cell.len()),
            native,
        );
        self.finish::<T>(read)
    }

    fn finish<T: ArrowPrimitiveType>(
        self,
        (values, nulls): (Vec<T::Native>, Option<NullBuffer>),
    ) -> Result<Column> {
        let kind = self.parser.field.kind;
        Column::new(kind, PrimitiveArray::<T>::try_new(values.into(), nulls)?.with_data_type(kind.arrow()))
    }
}

#[inline(always)]
fn signed<N: std::ops::Neg<Output = N>>(negative: bool, size: N) -> N {
    if negative { -size } else { size }
}

/// A cell that has no spaces around it to take off.
#[inline(always)]
fn unpadded(window: &Window, length: usize) -> Option<&[u8]> {
    let cell = window.get(..length)?;
    (cell.first()?.is_ascii_graphic() && cell.last()?.is_ascii_graphic()).then_some(cell)
}

fn unscaled(value: Value, scale: u8) -> Option<i128> {
    if let Value::Decimal(number) = value { number.unscaled_at(scale.into()) } else { None }
}

/// A float with an exponent or many digits, which the standard library rounds correctly.
fn long_float<F: std::str::FromStr + Into<f64> + Copy>(
    window: &Window,
    length: usize,
    point: u8,
) -> Option<F> {
    let parse = |window: &Window| number::finite(str::from_utf8(window.get(..length)?).ok()?);
    if point == b'.' {
        return parse(window);
    }
    // The two marks change places, so that a `.` that is not the point is refused.
    let mut swapped = *window;
    for byte in &mut swapped {
        *byte ^= u8::from(*byte == point || *byte == b'.') * (point ^ b'.');
    }
    parse(&swapped)
}
