//! `String.format`.

mod number;
mod parse;

use rowmill_sdk::Result;
use rowmill_sdk_text::DatePattern;

use super::{
    locale::{Locale, english},
    string,
};
use crate::{
    exception::throw,
    limits::check_text,
    objects::Array,
    run::Zone,
    table::{Spelling, functions},
    types::Ty,
    value::{Class, Prepare, Val, Variant},
};

const SPACES: &str = "                                ";
const ZEROS: &str = "00000000000000000000000000000000";

/// A compiled format: each specifier with the text before it, and the text after the last.
pub struct Format(Vec<(String, Specifier)>, String);

#[derive(Default)]
struct Specifier {
    /// Which of the values it spells.
    argument: usize,
    flags: Flags,
    width: usize,
    precision: Option<usize>,
    /// In lower case.
    conversion: char,
    upper: bool,
    /// What a `t` stands for.
    date: Option<DatePattern>,
}

#[derive(Default)]
struct Flags {
    left: bool,
    zeros: bool,
    groups: bool,
    radix_prefix: bool,
    brackets: bool,
    /// What stands ahead of a number that is not negative.
    plus: Option<char>,
}

impl Class for Format {
    const TYPE: Ty = Ty::String;
    const PREPARE: Option<Prepare> = Some(|format, zone| Self::parse(format, zone).map(Val::new_object));
}

impl Specifier {
    fn write(&self, value: &Val, locale: &Locale, zone: &Zone, out: &mut String) -> Result<()> {
        let start = out.len();
        let mut is_text = true;
        match (self.conversion, value.variant()) {
            ('b', _) => Val::boolean(value.if_boolean().unwrap_or(!value.is_null())).write(out, zone)?,
            ('s', _) | (_, Variant::Null) | ('c', Variant::Char(_)) => value.write(out, zone)?,
            ('c', Variant::Int(code)) if let Some(letter) = char::from_u32(code as u32) => out.push(letter),
            ('t', _) if let (Some(pattern), Some(time)) = (&self.date, value.as_time()) => {
                crate::spell::append(out, |bytes| {
                    time.write(&pattern.clone().in_locale(locale.dates), bytes)
                });
            }
            _ if self.write_number(value, locale, out)? => is_text = false,
            _ => throw!(IllegalArgumentException, "`%{}` can't format {}", self.conversion, value.shown()),
        }
        if let Some(precision) = self.precision.filter(|_| is_text) {
            out.truncate(start + string::nearest_byte(&out[start..], precision as i32));
        }
        if self.upper {
            let text = out.split_off(start);
            out.push_str(&text.to_uppercase());
        }
        self.pad(start, if self.flags.left { out.len() } else { start }, SPACES, out);
        Ok(())
    }

    /// Brings the text from `start` up to the width, by putting some of `fill` in at `at`.
    fn pad(&self, start: usize, at: usize, fill: &str, out: &mut String) {
        let mut lacking = if self.width > 0 {
            self.width.saturating_sub(string::length(&out[start..]) as usize)
        } else {
            0
        };
        while lacking > 0 {
            let some = &fill[..lacking.min(fill.len())];
            out.insert_str(at, some);
            lacking -= some.len();
        }
    }
}

functions!(
    /// `%09d`.
    #[java("operator %0d")]
    fn zero_padded(number: Option<i64>, width: i32) -> Spelling<'static> {
        let width = width as usize;
        number.map_or_else(
            || Spelling::Text(format!("{:>width$}", "null")),
            |number| Spelling::Whole(number, width),
        )
    }

    /// String.format("%05d|%-4s|%,.2f", 42, "é", 1234.565) => 00042|é   |1,234.57
    /// String.format("%d", 1.5) => error can't format 1.5
    #[java("static String.format", "String.formatted")]
    pub fn format<'a>(format: &Format, zone: &Zone, out: &'a mut String, values: &[Val]) -> Result<&'a str> {
        format_in(&english(), format, zone, out, values)
    }

    /// String.format(Locale.GERMANY, "%,.1f", 1234.5) => 1.234,5
    #[java("static String.format")]
    fn format_in<'a>(
        locale: &Locale,
        format: &Format,
        zone: &Zone,
        out: &'a mut String,
        values: &[Val],
    ) -> Result<&'a str> {
        // An array of objects stands for its items.
        if let [only] = values
            && let Some(array) =
                only.object::<Array>().filter(|_| matches!(only.ty().argument(0), Ty::Object | Ty::String))
        {
            let items = array.to_vec();
            return format.write(&items, locale, zone, out);
        }
        format.write(values, locale, zone, out)
    }
);

/// A specifier that needs no more than `+` does.
pub enum Plain {
    Text,
    /// With zeros up to this width.
    Whole(usize),
}

impl Format {
    /// The text before each specifier and that after the last, if all are plain and take the values in turn.
    pub fn plain_parts(&self) -> Option<(Vec<(&str, Plain)>, &str)> {
        let parts = self.0.iter().enumerate().map(|(position, (literal, own))| {
            let Flags { left, zeros, groups, brackets, plus, .. } = own.flags;
            let is_plain =
                !(left || groups || brackets || own.upper) && plus.is_none() && own.precision.is_none();
            let plain = match own.conversion {
                's' if own.width == 0 => Plain::Text,
                'd' if own.width == 0 || zeros => Plain::Whole(own.width),
                _ => return None,
            };
            (is_plain && own.argument == position).then_some((literal.as_str(), plain))
        });
        Some((parts.collect::<Option<_>>()?, &self.1))
    }

    fn write<'a>(
        &self,
        values: &[Val],
        locale: &Locale,
        zone: &Zone,
        out: &'a mut String,
    ) -> Result<&'a str> {
        for (literal, specifier) in &self.0 {
            let Some(value) = values.get(specifier.argument) else {
                throw!(
                    IllegalArgumentException,
                    "the format needs at least {} values",
                    specifier.argument + 1
                );
            };
            out.push_str(literal);
            specifier.write(value, locale, zone, out)?;
            check_text(out.len())?;
        }
        out.push_str(&self.1);
        Ok(out)
    }
}
