//! A whole column at a time: one typed loop, which asks the plain parser about any unusual cell.

use arrow_array::{Array, ArrowPrimitiveType, BooleanArray, PrimitiveArray, StringViewArray, types::*};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};

use super::{
    Parser, SharedText, Span,
    kernels::{self, POWERS_OF_TEN, Scaled},
    number, parser,
    shared::Window,
};
use crate::{BadRow, Column, ColumnBuilder, Result, Type, Value, bail};

/// The longest text that an Arrow view holds in itself.
const INLINE: usize = 12;

impl Parser {
    /// Reads the `cells` of `text` as [`Parser::parse`] would. A bad cell is null, and joins `bad`.
    ///
    /// Strings are not copied: they keep `text` alive.
    pub fn parse_column(
        &self,
        text: &SharedText,
        cells: impl IntoIterator<Item = Span, IntoIter: ExactSizeIterator>,
        bad: &mut Vec<BadRow>,
    ) -> Result<Column> {
        let cells = cells.into_iter();
        let mut reading = Reading { parser: self, text, rows: cells.len(), valid: None, bad };
        let kind = self.field.kind;
        // A mark outside ASCII is no single byte, and 0xFF is in no text.
        let byte = |mark: char| if mark.is_ascii() { mark as u8 } else { 0xff };
        let (point, thousands) = (byte(self.marks.point), self.marks.thousands.map(byte));
        match kind {
            Type::String => reading.strings(cells),
            Type::Boolean => reading.booleans(cells),
            Type::Byte => reading.integers::<Int8Type>(cells),
            Type::Short => reading.integers::<Int16Type>(cells),
            Type::Int => reading.integers::<Int32Type>(cells),
            Type::Long => reading.integers::<Int64Type>(cells),
            Type::Float => reading.numbers::<Float32Type>(
                cells,
                |window, length| match kernels::scaled(window, length, point, thousands) {
                    // Both sides are exact, so the division rounds once.
                    Some(Scaled { negative, unscaled: unscaled @ ..=0xff_ffff, places: places @ ..=10 }) => {
                        Some(signed(negative, unscaled as f32 / POWERS_OF_TEN[places] as f32))
                    }
                    _ => long_float(window, length, point),
                },
                |value| if let Value::Float(number) = value { Some(number) } else { None },
            ),
            Type::Double => reading.numbers::<Float64Type>(
                cells,
                |window, length| match kernels::scaled(window, length, point, thousands) {
                    Some(Scaled { negative, unscaled, places: places @ ..=18 }) if unscaled < 1 << 53 => {
                        Some(signed(negative, unscaled as i64 as f64 / POWERS_OF_TEN[places] as i64 as f64))
                    }
                    _ => long_float(window, length, point),
                },
                |value| if let Value::Double(number) = value { Some(number) } else { None },
            ),
            Type::Decimal { precision: precision @ ..=Type::NARROW_PRECISION, scale } => {
                let limit = POWERS_OF_TEN[usize::from(precision)];
                reading.numbers::<Decimal64Type>(
                    cells,
                    |window, length| {
                        let number = kernels::scaled(window, length, point, thousands)?;
                        let factor = POWERS_OF_TEN.get(usize::from(scale).wrapping_sub(number.places))?;
                        let size = number.unscaled.checked_mul(*factor).filter(|&size| size < limit)?;
                        Some(signed(number.negative, size as i64))
                    },
                    |value| unscaled(value, scale)?.try_into().ok(),
                )
            }
            Type::Decimal { precision, scale } => {
                let limit = 10u128.pow(precision.into());
                reading.numbers::<Decimal128Type>(
                    cells,
                    |window, length| {
                        let number = kernels::scaled(window, length, point, thousands)?;
                        let factor = POWERS_OF_TEN.get(usize::from(scale).wrapping_sub(number.places))?;
                        let size = u128::from(number.unscaled) * u128::from(*factor);
                        (size < limit).then(|| signed(number.negative, size as i128))
                    },
                    |value| unscaled(value, scale),
                )
            }
            Type::Date => reading.numbers::<Date32Type>(
                cells,
                |window, length| match &self.pattern {
                    None => Some(kernels::date(window, length)?.0),
                    Some(pattern) => {
                        let time = pattern.try_parse(unpadded(window, length)?)?;
                        (time.time_of_day() == 0).then(|| time.date().0)
                    }
                },
                |value| if let Value::Date(date) = value { Some(date.0) } else { None },
            ),
            Type::DateTime => reading.numbers::<TimestampMicrosecondType>(
                cells,
                |window, length| match &self.pattern {
                    None => Some(kernels::date_time(window, length)?.0),
                    Some(pattern) => Some(pattern.try_parse(unpadded(window, length)?)?.0),
                },
                |value| if let Value::DateTime(time) = value { Some(time.0) } else { None },
            ),
            Type::BigDecimal | Type::Char | Type::Bytes => {
                let mut builder = ColumnBuilder::new(kind);
                cells.enumerate().try_for_each(|(row, span)| builder.push(&reading.plainly(row, span)))?;
                Ok(builder.finish())
            }
        }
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
    // The two marks change places, so that a `.` that is not the point is refused.
    let plain = window.map(|byte| {
        if byte == point {
            b'.'
        } else if byte == b'.' {
            point
        } else {
            byte
        }
    });
    number::finite(str::from_utf8(plain.get(..length)?).ok()?)
}

/// One column, while it is read.
struct Reading<'a> {
    parser: &'a Parser,
    text: &'a SharedText,
    rows: usize,
    /// Made when the first null is met.
    valid: Option<BooleanBufferBuilder>,
    bad: &'a mut Vec<BadRow>,
}

impl Reading<'_> {
    fn integers<T: ArrowPrimitiveType<Native: TryFrom<i64>>>(
        self,
        cells: impl Iterator<Item = Span>,
    ) -> Result<Column> {
        self.numbers::<T>(
            cells,
            |window, length| kernels::integer(window, length)?.try_into().ok(),
            |value| value.as_long()?.try_into().ok(),
        )
    }

    fn booleans(mut self, cells: impl Iterator<Item = Span>) -> Result<Column> {
        let values = self.values(
            cells,
            |window, length| parser::boolean(window.get(..length)?),
            |value| if let Value::Boolean(value) = value { Some(value) } else { None },
        );
        let array = BooleanArray::new(BooleanBuffer::from(values), self.nulls());
        self.finish(array)
    }

    #[inline(never)]
    fn numbers<T: ArrowPrimitiveType>(
        mut self,
        cells: impl Iterator<Item = Span>,
        kernel: impl Fn(&Window, usize) -> Option<T::Native>,
        native: impl Fn(Value) -> Option<T::Native>,
    ) -> Result<Column> {
        let values = self.values(cells, kernel, native);
        let array = PrimitiveArray::<T>::try_new(values.into(), self.nulls())?;
        let layout = self.parser.field.kind.arrow();
        self.finish(array.with_data_type(layout))
    }

    #[inline(always)]
    fn values<N: Copy + Default>(
        &mut self,
        cells: impl Iterator<Item = Span>,
        kernel: impl Fn(&Window, usize) -> Option<N>,
        native: impl Fn(Value) -> Option<N>,
    ) -> Vec<N> {
        let (parser, bytes) = (self.parser, self.text.padded().as_slice());
        let empty_is_null = parser.field.nullable && parser.field.default.is_none();
        let has_null_texts = !parser.nulls.is_empty();
        let mut values = vec![N::default(); self.rows];
        for (row, (slot, span)) in values.iter_mut().zip(cells).enumerate() {
            if span.is_empty() && empty_is_null {
                self.set_null(row);
            } else if let Some(window) = window(bytes, span)
                && !(has_null_texts && self.is_null_text(span))
                && let Some(value) = kernel(window, span.len())
            {
                *slot = value;
            } else if let Some(value) = native(self.plainly(row, span)) {
                *slot = value;
            } else {
                self.set_null(row);
            }
        }
        values
    }

    #[inline(never)]
    #[allow(unsafe_code, reason = "Arrow's own check would read every string again")]
    fn strings(mut self, cells: impl Iterator<Item = Span>) -> Result<Column> {
        let (parser, text) = (self.parser, self.text);
        let bytes = text.padded().as_slice();
        let is_verbatim = !parser.trim && parser.nulls.is_empty();
        let mut buffers = vec![text.padded().clone()];
        let mut views = vec![0; self.rows];
        for (row, (slot, span)) in views.iter_mut().zip(cells).enumerate() {
            let kept = if is_verbatim {
                Some(span)
            } else {
                self.trimmed(span).filter(|&span| !self.is_null_text(span))
            };
            match kept {
                Some(span) if let Some(window) = window(bytes, span) => {
                    if !is_whole(bytes, window, span) {
                        bail!("a cell starts or ends inside a character");
                    }
                    *slot = view(window, span);
                }
                _ => match self.plainly(row, span) {
                    // Only the column's default is not in the text.
                    Value::String(default) => {
                        buffers.resize_with(2, || default.as_bytes().into());
                        *slot = arrow_array::builder::make_view(default.as_bytes(), 1, 0);
                    }
                    _ => self.set_null(row),
                },
            }
        }
        // SAFETY: each view is empty, or of the default in the second buffer, or of whole characters
        // within the first, which is UTF-8 and under 2 GiB. There are as many null bits as views.
        let array = unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), self.nulls()) };
        self.finish(array)
    }

    #[inline]
    fn trimmed(&self, span: Span) -> Option<Span> {
        let cell = self.text.cell(span)?;
        if !self.parser.trim {
            return Some(span);
        }
        let rest = cell.trim_start();
        let start = span.range().end - rest.len();
        Some(Span::new(start, start + rest.trim_end().len()))
    }

    #[inline]
    fn is_null_text(&self, span: Span) -> bool {
        self.text.cell(span).is_some_and(|cell| self.parser.is_null_text(cell))
    }

    #[inline(never)]
    fn plainly(&mut self, row: usize, span: Span) -> Value {
        let value = self.text.cell(span).map_or_else(|| self.parser.absent(), |cell| self.parser.parse(cell));
        value.unwrap_or_else(|error| {
            self.bad.push(BadRow::new(row, error));
            Value::Null
        })
    }

    #[inline(always)]
    fn set_null(&mut self, row: usize) {
        let all_valid = || {
            let mut valid = BooleanBufferBuilder::new(self.rows);
            valid.append_n(self.rows, true);
            valid
        };
        self.valid.get_or_insert_with(all_valid).set_bit(row, false);
    }

    fn nulls(&mut self) -> Option<NullBuffer> {
        self.valid.take().map(|mut valid| valid.finish().into())
    }

    fn finish(self, array: impl Array + 'static) -> Result<Column> {
        Column::new(self.parser.field.kind, array)
    }
}

#[inline(always)]
fn window(bytes: &[u8], span: Span) -> Option<&Window> {
    bytes.get(span.start as usize..)?.first_chunk()
}

/// Whether a span is in order, within the bytes, and between characters.
#[inline(always)]
fn is_whole(bytes: &[u8], window: &Window, span: Span) -> bool {
    let starts_character = |byte: u8| byte as i8 >= -0x40;
    let after = bytes.get(span.start as usize + span.len());
    starts_character(window[0]) && after.is_some_and(|&byte| starts_character(byte))
}

/// Arrow's view of a cell of the first buffer. It has no branch, since lengths are hard to predict.
#[inline(always)]
fn view(window: &Window, span: Span) -> u128 {
    /// For each length, the bits of the view's two halves that hold text.
    const KEPT: [[u64; 2]; INLINE + 2] = {
        let mut kept = [[u64::MAX << 32, 0]; INLINE + 2];
        let mut length = 0;
        while length <= INLINE {
            let bits = ((1u128 << (8 * length)) - 1) << 32;
            kept[length] = [bits as u64, (bits >> 64) as u64];
            length += 1;
        }
        kept
    };
    let length = span.len();
    let [low, high] = KEPT[length.min(INLINE + 1)];
    let offset = std::hint::select_unpredictable(length > INLINE, u64::from(span.start) << 32, 0);
    let low = kernels::word(window, 0) << 32 & low | length as u64;
    u128::from(kernels::word(window, 4) & high | offset) << 64 | u128::from(low)
}
