//! `String.format`.

use rowmill_sdk::{Result, Rounding, text};

use crate::{
    exception::{exception, throw},
    limits::check_text,
    run::Zone,
    spell,
    table::functions,
    types::Ty,
    value::{Class, Prepare, Val},
};

/// A compiled format: each specifier with the text before it, and the text after the last.
pub struct Format(Vec<(String, Specifier)>, String);

#[derive(Default)]
struct Specifier {
    left: bool,
    zeros: bool,
    groups: bool,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

impl Class for Format {
    const TYPE: Ty = Ty::String;
    const PREPARE: Option<Prepare> = Some(|format, _| Self::new(format).map(Val::new_object));
}

impl Format {
    fn new(format: &str) -> Result<Self> {
        let invalid =
            || exception("IllegalArgumentException", format!("{format:?} is not a format that is supported"));
        let (mut pieces, mut literal, mut rest) = (Vec::new(), String::new(), format);
        while let Some((before, after)) = rest.split_once('%') {
            literal.push_str(before);
            let end = after
                .find(|letter: char| letter.is_ascii_alphabetic() || letter == '%')
                .ok_or_else(invalid)?;
            let (options, conversion) = (&after[..end], char::from(after.as_bytes()[end]));
            rest = &after[end + 1..];
            let sizes = options.trim_start_matches(['-', '0', ',']);
            let has = |flag| options[..options.len() - sizes.len()].contains(flag);
            let (width, precision) = sizes.split_once('.').unwrap_or((sizes, ""));
            let number = |digits: &str| {
                (!digits.is_empty())
                    .then(|| digits.parse::<u16>().map(usize::from))
                    .transpose()
                    .map_err(|_| invalid())
            };
            let (width, precision) = (number(width)?.unwrap_or(0), number(precision)?);
            let specifier =
                Specifier { left: has('-'), zeros: has('0'), groups: has(','), width, precision, conversion };
            match conversion {
                '%' => literal.push('%'),
                'n' => literal.push('\n'),
                's' | 'd' | 'f' => pieces.push((std::mem::take(&mut literal), specifier)),
                _ => return Err(invalid()),
            }
        }
        Ok(Self(pieces, literal + rest))
    }
}

impl Specifier {
    fn write(&self, value: &Val, zone: &Zone, out: &mut String) -> Result<()> {
        let start = out.len();
        match (self.conversion, value) {
            ('s', _) | (_, Val::Null) => value.write(out, zone)?,
            ('d', _) if let Some(whole) = value.as_long() => {
                spell::append(out, |bytes| text::write_integer(whole, bytes))
            }
            ('f', Val::Float(_) | Val::Double(_) | Val::Decimal(_))
                if let Some(number) = value.as_decimal() =>
            {
                let rounded = number.with_scale(self.precision.unwrap_or(6) as i32, Rounding::HalfUp)?;
                spell::append(out, |bytes| text::write_decimal(&rounded, bytes));
            }
            _ => throw!(IllegalArgumentException, "`%{}` can't format {}", self.conversion, value.shown()),
        }
        let digits = start + usize::from(out[start..].starts_with('-'));
        if self.groups {
            let whole = out[digits..].bytes().take_while(u8::is_ascii_digit).count();
            (1..whole.div_ceil(3)).for_each(|group| out.insert(digits + whole - 3 * group, ','));
        }
        let (at, fill) = if self.left {
            (out.len(), ' ')
        } else if self.zeros {
            (digits, '0')
        } else {
            (start, ' ')
        };
        (super::string::length(&out[start..]) as usize..self.width).for_each(|_| out.insert(at, fill));
        Ok(())
    }
}

functions!(
    /// String.format("%05d|%-4s|%,.2f", 42, "é", 1234.565) => 00042|é   |1,234.57
    #[java("static String.format")]
    pub fn format<'a>(format: &Format, zone: &Zone, out: &'a mut String, values: &[Val]) -> Result<&'a str> {
        if values.len() < format.0.len() {
            throw!(IllegalArgumentException, "the format needs {} values", format.0.len());
        }
        for ((literal, specifier), value) in format.0.iter().zip(values) {
            out.push_str(literal);
            specifier.write(value, zone, out)?;
            check_text(out.len())?;
        }
        out.push_str(&format.1);
        Ok(out)
    }
);
