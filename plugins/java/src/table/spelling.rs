//! Texts that are written straight into their column.
//!
//! Reading bytes that were written a moment ago stalls the processor. So these are appended to one buffer,
//! and are checked and given their views only when all rows are there.

use rowmill_sdk_text as text;
use rowmill_sdk_text::DatePattern;

use super::{
    Fault, Output, TextSink,
    sink::{Plain, Sink},
    text_sink::check_batch_text,
};
use crate::{
    functions::units::change_latin_case,
    limits::check_text,
    run::{JavaDate, Vector},
    types::Ty,
    value::Val,
};

/// A result that has yet to be written.
pub enum Spelling<'a> {
    Time(&'a DatePattern, JavaDate),
    /// A whole number, with zeros that bring it up to a width.
    Whole(i64, usize),
    Upper(&'a str),
    Lower(&'a str),
    Text(String),
}

impl Spelling<'_> {
    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Time(pattern, time) => time.write(pattern, out),
            // A leading 1 keeps the zeros. It is written over the byte before, which is then put back.
            Self::Whole(number @ 0.., width @ 2..=18) if number < 10_i64.pow(width as u32) => {
                let (last, start) = (out.pop(), out.len());
                text::write_integer(number + 10_i64.pow(width as u32), out);
                match last {
                    Some(last) => out[start] = last,
                    None => drop(out.remove(start)),
                }
            }
            Self::Whole(number, ..=1) => text::write_integer(number, out),
            Self::Whole(number, width) => out.extend(format!("{number:0width$}").bytes()),
            Self::Upper(text) if text.is_ascii() => {
                out.extend(text.bytes().map(|byte| byte.to_ascii_uppercase()))
            }
            Self::Lower(text) if text.is_ascii() => {
                out.extend(text.bytes().map(|byte| byte.to_ascii_lowercase()))
            }
            Self::Upper(text) if change_latin_case(text, true, out) => {}
            Self::Lower(text) if change_latin_case(text, false, out) => {}
            Self::Upper(text) => out.extend(text.to_uppercase().bytes()),
            Self::Lower(text) => out.extend(text.to_lowercase().bytes()),
            Self::Text(text) => out.extend(text.bytes()),
        }
    }
}

impl Output for Spelling<'_> {
    const TYPE: Ty = Ty::String;
    type Sink = Appender;

    fn into_val(self, ty: Ty) -> Result<Val, Fault> {
        let mut text = String::with_capacity(64);
        crate::spell::append(&mut text, |bytes| self.write(bytes));
        text.into_val(ty)
    }

    #[inline(always)]
    fn add_to(self, sink: &mut Appender) -> Result<(), Fault> {
        sink.push(|out| {
            self.write(out);
            Ok(())
        })
    }
}

/// Texts, one after another.
pub struct Appender {
    bytes: Vec<u8>,
    lengths: Plain<u32>,
}

impl Appender {
    /// Adds the UTF-8 that `write` appends.
    #[inline(always)]
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>) -> rowmill_sdk::Result<()>) -> Result<(), Fault> {
        let start = self.bytes.len();
        write(&mut self.bytes)
            .and_then(|()| check_text(self.bytes.len() - start))
            .and_then(|()| check_batch_text(self.bytes.len()))
            .inspect_err(|_| self.bytes.truncate(start))?;
        self.lengths.values.push((self.bytes.len() - start) as u32);
        Ok(())
    }
}

impl Sink for Appender {
    fn new(rows: usize) -> Self {
        Self { bytes: Vec::with_capacity(16 * rows), lengths: Plain::with_capacity(rows) }
    }

    fn push_null(&mut self) {
        self.lengths.add_null();
    }

    fn finish(self, ty: Ty) -> Vector {
        let all = String::from_utf8(self.bytes).expect("only UTF-8 is appended");
        TextSink::of_parts(all, self.lengths).finish(ty)
    }
}
