//! Rows as the XML of a sheet.

use rowmill_sdk::{
    Date, DateTime, Instant, JobInfo, Occurs,
    arrow_array::{cast::AsArray, types::*},
    jiff::tz::TimeZone,
    prelude::*,
};
use rowmill_sdk_lines::{SpellColumn, Spelled};
use rowmill_sdk_text::{Formatter, WriteOptions, write_double, write_integer};

use super::SheetPlan;
use crate::address::letters;

/// In UTF-16 units.
const LONGEST_TEXT: usize = 32_767;
const SIGNIFICANT_DIGITS: usize = 15;

/// Adds to `bad` each of `rows` with a value that no cell can hold.
pub fn find_unwritable(fields: &Schema, rows: &Batch, bad: &mut Vec<BadRow>) {
    for (field, column) in fields.iter().zip(rows.columns()) {
        let mut check = |row, text: Option<&str>| {
            let cause = match text {
                None => error!("its bytes are not UTF-8 text"),
                Some(text) if text.len() <= LONGEST_TEXT || text.encode_utf16().count() <= LONGEST_TEXT => {
                    return;
                }
                Some(_) => error!("it is longer than the {LONGEST_TEXT} characters that a cell holds"),
            };
            bad.push(BadRow::new(row, cause.in_column(&field.name)));
        };
        match field.kind {
            Type::String => (0..).zip(column.texts()).for_each(|(row, text)| check(row, text.or(Some("")))),
            Type::Bytes => (0..).zip(column.array().as_binary_view()).for_each(|(row, bytes)| {
                check(row, str::from_utf8(bytes.unwrap_or_default()).ok());
            }),
            _ => {}
        }
    }
}

/// The job's clocks. A sheet has no time zones, so it shows each moment on those.
#[derive(Clone)]
pub struct Clocks {
    zone: TimeZone,
    moments: Formatter,
}

impl Clocks {
    pub fn new(fields: &Schema, job: &JobInfo) -> Result<Self> {
        if fields.iter().all(|field| field.kind != Type::Instant) {
            return Ok(Self { zone: TimeZone::UTC, moments: Formatter::default() });
        }
        let moments = Formatter::new(&Field::new("", Type::Instant), &WriteOptions::default(), job)?;
        Ok(Self { zone: job.zone()?, moments })
    }

    /// The plain spelling of each column.
    pub fn spell(&self, rows: &Batch) -> Result<Vec<Spelled>> {
        let plain = Formatter::default();
        let formatter = |column: &Column| if column.kind() == Type::Instant { &self.moments } else { &plain };
        rows.columns().iter().map(|column| formatter(column).spell(column)).collect()
    }

    /// What they show at `moment`, unless they show that twice. Only text with an offset then keeps the moment.
    fn show(&self, moment: Instant) -> Option<DateTime> {
        moment.clock_in(&self.zone).ok().filter(|time| time.occurs_in(&self.zone) == Occurs::Once(moment))
    }
}

/// Writes the rows of one sheet.
pub struct RowWriter {
    /// For each column, a cell's start tag up to its row's number, and what its style adds after that.
    columns: Vec<(String, String)>,
    /// What a row's start tag needs, in a sheet whose own elements have a prefix.
    pub namespace: String,
    epoch: Epoch,
    clocks: Clocks,
    /// The number of the last row so far.
    pub last_row: u32,
}

impl RowWriter {
    pub(super) fn new(styles: &[usize], epoch: Epoch, plan: &SheetPlan) -> Self {
        let style = |style: usize| if style == 0 { String::new() } else { format!(" s=\"{style}\"") };
        let columns = (plan.first_column..)
            .zip(styles)
            .map(|(column, &own)| (format!("<c r=\"{}", letters(column)), style(own)));
        Self {
            columns: columns.collect(),
            namespace: String::new(),
            epoch,
            clocks: plan.clocks.clone(),
            last_row: plan.first_row,
        }
    }

    pub fn write(&mut self, rows: &Batch, xml: &mut Vec<u8>) -> Result<()> {
        let texts = self.clocks.spell(rows)?;
        let nulls: Vec<_> = rows.columns().iter().map(Column::validity).collect();
        let mut number = Vec::new();
        for row in 0..rows.len() {
            self.last_row += 1;
            number.clear();
            write_integer(self.last_row.into(), &mut number);
            push(xml, &[b"<row r=\"", &number, b"\"", self.namespace.as_bytes(), b">"]);
            for (position, (column, (start, style))) in rows.columns().iter().zip(&self.columns).enumerate() {
                if nulls[position].is_none_or(|valid| valid.is_valid(row)) {
                    push(xml, &[start.as_bytes(), &number, b"\""]);
                    self.write_cell(column, row, texts[position].row(row), style, xml);
                }
            }
            xml.extend_from_slice(b"</row>");
        }
        Ok(())
    }

    /// All of a cell after its address.
    fn write_cell(&self, column: &Column, row: usize, text: &[u8], style: &str, xml: &mut Vec<u8>) {
        match Cell::of(column, row, text, self.epoch, &self.clocks) {
            Cell::Time(days) => {
                push(xml, &[style.as_bytes(), b"><v>"]);
                write_double(days, xml);
                xml.extend_from_slice(b"</v></c>");
            }
            Cell::Number => push(xml, &[style.as_bytes(), b"><v>", text, b"</v></c>"]),
            Cell::Boolean(flag) => push(xml, &[b" t=\"b\"><v>", if flag { b"1" } else { b"0" }, b"</v></c>"]),
            Cell::Text => {
                let is_padded = text.trim_ascii().len() < text.len();
                push(
                    xml,
                    &[b" t=\"inlineStr\"><is><t", if is_padded { b" xml:space=\"preserve\">" } else { b">" }],
                );
                write_escaped(text, xml);
                xml.extend_from_slice(b"</t></is></c>");
            }
        }
    }
}

/// The day that a workbook counts from, and the first that it has right.
#[derive(Clone, Copy)]
pub struct Epoch(Date, Date);

impl Epoch {
    pub fn of(counts_from_1904: bool) -> Self {
        let day = |year, month, day| Date::new(year, month, day).unwrap_or_default();
        // Excel takes 1900 for a leap year, so its days before March of that year are one off.
        if counts_from_1904 {
            Self(day(1904, 1, 1), day(1904, 1, 2))
        } else {
            Self(day(1899, 12, 30), day(1900, 3, 1))
        }
    }
}

/// What a value is in a sheet.
pub enum Cell {
    /// So many days after the epoch.
    Time(f64),
    Number,
    Boolean(bool),
    Text,
}

impl Cell {
    /// `text` is the value's plain spelling.
    #[inline]
    pub fn of(column: &Column, row: usize, text: &[u8], epoch: Epoch, clocks: &Clocks) -> Self {
        let time = match column.kind() {
            Type::Date => Some(Date(column.numbers::<Date32Type>()[row]).midnight()),
            Type::DateTime => Some(DateTime(column.numbers::<TimestampMicrosecondType>()[row])),
            Type::Instant => clocks.show(Instant(column.numbers::<TimestampMicrosecondType>()[row])),
            _ => None,
        };
        let is_number = match column.kind() {
            Type::Float | Type::Double => text.last().is_some_and(u8::is_ascii_digit),
            kind => kind.is_number() && fits_a_double(text),
        };
        match time.filter(|time| time.date() >= epoch.1) {
            Some(time) => Self::Time((time.0 - epoch.0.midnight().0) as f64 / DateTime::DAY as f64),
            None if is_number => Self::Number,
            None if column.kind() == Type::Boolean => Self::Boolean(text == b"true"),
            None => Self::Text,
        }
    }
}

#[inline(always)]
fn push(xml: &mut Vec<u8>, parts: &[&[u8]]) {
    for part in parts {
        xml.extend_from_slice(part);
    }
}

/// Whether Excel keeps all the digits of a number.
fn fits_a_double(text: &[u8]) -> bool {
    let is_significant = |byte: &u8| (b'1'..=b'9').contains(byte);
    let span = || text.iter().position(is_significant).zip(text.iter().rposition(is_significant));
    let digits = |(first, last): (usize, usize)| {
        text[first..=last].iter().filter(|byte| byte.is_ascii_digit()).count()
    };
    text.len() <= SIGNIFICANT_DIGITS || (text.len() < 300 && span().map_or(0, digits) <= SIGNIFICANT_DIGITS)
}

/// What XML can't hold is spelled `_x0007_`, and so an underscore that would start such a code is too.
fn write_escaped(text: &[u8], xml: &mut Vec<u8>) {
    let mut rest = text;
    while let Some(at) =
        rest.iter().position(|byte| matches!(byte, ..0x20 | b'<' | b'>' | b'&' | b'_' | 0xEF))
    {
        xml.extend_from_slice(&rest[..at]);
        let code = |letter: u32| format!("_x{letter:04X}_").into_bytes();
        let (spelled, length) = match rest[at..] {
            [b'<', ..] => (b"&lt;".into(), 1),
            [b'>', ..] => (b"&gt;".into(), 1),
            [b'&', ..] => (b"&amp;".into(), 1),
            [b'_', b'x', _, _, _, _, b'_', ..] => (code('_'.into()), 1),
            [0xEF, 0xBF, last @ (0xBE | 0xBF), ..] => (code(0xFF40 + u32::from(last)), 3),
            [byte @ ..0x20, ..] if !matches!(byte, b'\n' | b'\t') => (code(byte.into()), 1),
            _ => (rest[at..=at].into(), 1),
        };
        xml.extend(spelled);
        rest = &rest[at + length..];
    }
    xml.extend_from_slice(rest);
}
