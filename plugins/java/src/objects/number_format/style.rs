//! A pattern such as `#,##0.00`, and the numbers that it writes and reads.

use std::fmt::Write;

use rowmill_sdk::{Decimal, Result, Rounding};
use rowmill_sdk_text as text;
use rowmill_sdk_text::quoted;

use crate::{
    exception::{exception, throw},
    spell,
    types::Ty,
    value::{Class, Prepare, Val, Variant},
};

#[derive(Clone, Copy)]
pub struct Symbols {
    pub point: char,
    pub thousands: char,
}

impl Default for Symbols {
    fn default() -> Self {
        Self { point: '.', thousands: ',' }
    }
}

#[derive(Clone, Default)]
pub struct Style {
    /// What stands before and after a number that is not negative, and one that is.
    affixes: [[String; 2]; 2],
    /// The power of ten that `%` or `‰` multiplies by.
    shift: i32,
    pub least_whole: usize,
    pub least_fraction: usize,
    pub most_fraction: usize,
    pub group_size: usize,
    pub is_grouped: bool,
    pub always_has_point: bool,
    /// The most digits before the point, and the least of the exponent, if it has one.
    exponent: Option<(usize, usize)>,
    /// Half-even, if there is none.
    pub rounding: Option<Rounding>,
    pub symbols: Symbols,
    pub reads_decimals: bool,
    pub reads_whole_only: bool,
}

impl Class for Style {
    const TYPE: Ty = Ty::String;
    const PREPARE: Option<Prepare> = Some(|pattern, _| Self::new(pattern).map(Val::new_object));
}

/// One side of a pattern's `;`.
#[derive(Default)]
struct Side {
    affixes: [String; 2],
    digits: String,
    shift: i32,
}

fn sides(pattern: &str) -> Vec<Side> {
    let (mut sides, mut side, mut is_quoted) = (Vec::new(), Side::default(), false);
    let mut letters = pattern.chars().peekable();
    while let Some(letter) = letters.next() {
        let is_open = !is_quoted && side.affixes[1].is_empty();
        match letter {
            '\'' if letters.next_if_eq(&'\'').is_none() => is_quoted = !is_quoted,
            ';' if !is_quoted => sides.push(std::mem::take(&mut side)),
            '#' | '0' | ',' | '.' if !is_quoted => side.digits.push(letter),
            'E' if is_open && !side.digits.is_empty() => side.digits.push(letter),
            _ => {
                match letter {
                    '%' if !is_quoted => side.shift = 2,
                    '‰' if !is_quoted => side.shift = 3,
                    _ => {}
                }
                side.affixes[usize::from(!side.digits.is_empty())].push(letter);
            }
        }
    }
    sides.push(side);
    sides
}

impl Style {
    pub fn new(pattern: &str) -> Result<Self> {
        let mut sides = sides(pattern).into_iter();
        let Side { affixes, digits, shift } = sides.next().unwrap_or_default();
        let (mantissa, exponent) =
            digits.split_once('E').map_or((&*digits, None), |(own, rest)| (own, Some(rest)));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let is_misplaced =
            whole.replace(',', "").contains("0#") || whole.ends_with(',') || fraction.contains("#0");
        if is_misplaced
            || fraction.contains(['.', ','])
            || exponent.is_some_and(|digits| !digits.starts_with('0'))
        {
            throw!(IllegalArgumentException, "{} is not a pattern of a number", quoted(pattern));
        }
        let zeros = |part: &str| part.matches('0').count();
        let negative =
            sides.next().map(|side| side.affixes).filter(|own| *own != affixes && own != &["", ""]);
        // With no zero anywhere, the digit beside the point counts as one.
        let needs_zero = mantissa.contains('.') && zeros(mantissa) == 0;
        let group_size = whole.rsplit_once(',').map_or(0, |(_, last)| last.len());
        Ok(Self {
            affixes: [affixes.clone(), negative.unwrap_or([format!("-{}", affixes[0]), affixes[1].clone()])],
            shift,
            least_whole: zeros(whole) + usize::from(needs_zero && !whole.is_empty()),
            least_fraction: zeros(fraction)
                + usize::from(needs_zero && whole.is_empty() && !fraction.is_empty()),
            most_fraction: fraction.len(),
            group_size,
            is_grouped: group_size > 0,
            always_has_point: mantissa.ends_with('.') || mantissa.starts_with('.'),
            exponent: exponent.map(|digits| (whole.replace(',', "").len(), digits.len())),
            ..Self::default()
        })
    }

    pub fn write(&self, number: &Val, out: &mut String) -> Result<()> {
        let binary =
            number.as_double().filter(|_| matches!(number.variant(), Variant::Float(_) | Variant::Double(_)));
        let binary = binary.map(|number| number * 10f64.powi(self.shift));
        let digits = match (binary, number) {
            (Some(binary), _) if binary.is_nan() => return Ok(out.write_str("NaN")?),
            (Some(binary), _) => self.digits_of(binary)?,
            _ if let Some(exact) = number.as_decimal() => {
                Some(exact.multiply(&Decimal::new(1, -self.shift))?)
            }
            _ => throw!(IllegalArgumentException, "{} is not a number", number.shown()),
        };
        let is_negative =
            binary.map_or(digits.as_ref().is_some_and(|own| own.signum() < 0), f64::is_sign_negative);
        let [prefix, suffix] = &self.affixes[usize::from(is_negative)];
        out.push_str(prefix);
        match (digits, self.exponent) {
            (None, _) => out.push('∞'),
            (Some(digits), None) => self.write_digits(&digits, self.least_whole, self.most_fraction, out)?,
            (Some(digits), Some(sizes)) => self.write_scientific(&digits, sizes, out)?,
        }
        out.push_str(suffix);
        Ok(())
    }

    /// The digits that a double prints as, unless they end in a tie that its binary value breaks.
    fn digits_of(&self, number: f64) -> Result<Option<Decimal>> {
        let Some(digits) = Val::double(number).as_decimal() else { return Ok(None) };
        let may_tie = self.exponent.is_some() || digits.scale() as usize == self.most_fraction + 1;
        let ends_in_five = digits.parts().is_some_and(|(unscaled, _)| unscaled.unsigned_abs() % 10 == 5);
        let is_nearest =
            matches!(self.rounding(), Rounding::HalfEven | Rounding::HalfUp | Rounding::HalfDown);
        Ok(Some(if may_tie && ends_in_five && is_nearest {
            Decimal::from_big(number.try_into()?)?
        } else {
            digits
        }))
    }

    fn rounding(&self) -> Rounding {
        self.rounding.unwrap_or(Rounding::HalfEven)
    }

    fn write_digits(
        &self,
        number: &Decimal,
        least_whole: usize,
        places: usize,
        out: &mut String,
    ) -> Result<()> {
        let (rounded, mut plain) = (number.with_scale(places as i32, self.rounding())?.abs(), String::new());
        spell::append(&mut plain, |bytes| text::write_decimal(&rounded, bytes));
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let whole = whole.trim_start_matches('0');
        let fraction = &fraction[..fraction.trim_end_matches('0').len().max(self.least_fraction).min(places)];
        let count = whole.len().max(least_whole).max(usize::from(fraction.is_empty()));
        let digits = std::iter::repeat_n('0', count - whole.len()).chain(whole.chars());
        for (digit, after) in digits.zip((0..count).rev()) {
            out.push(digit);
            if self.is_grouped && after > 0 && after.checked_rem(self.group_size) == Some(0) {
                out.push(self.symbols.thousands);
            }
        }
        out.extend((self.always_has_point || !fraction.is_empty()).then_some(self.symbols.point));
        out.push_str(fraction);
        Ok(())
    }

    fn write_scientific(
        &self,
        number: &Decimal,
        (most_whole, width): (usize, usize),
        out: &mut String,
    ) -> Result<()> {
        let significant = (most_whole + self.most_fraction) as i32;
        let rounded = number.round(significant as u32, self.rounding())?;
        let magnitude = rounded.precision() as i32 - rounded.scale();
        let is_engineering = most_whole > self.least_whole.max(1);
        let exponent = match is_engineering {
            _ if rounded.signum() == 0 => 0,
            true => (magnitude - 1).div_euclid(most_whole as i32) * most_whole as i32,
            false => magnitude - self.least_whole as i32,
        };
        let places = (significant - (magnitude - exponent).max(0)).max(0) as usize;
        let least_whole = if is_engineering { 1 } else { self.least_whole };
        self.write_digits(&rounded.multiply(&Decimal::new(1, exponent))?, least_whole, places, out)?;
        Ok(write!(out, "E{}{:0width$}", if exponent < 0 { "-" } else { "" }, exponent.abs())?)
    }

    /// The number that `text` starts with: a `Long` if it is whole, and otherwise a `Double`.
    pub fn read(&self, text: &str) -> Result<Val> {
        if text.starts_with("NaN") {
            return Ok(Val::double(f64::NAN));
        }
        let with_sign = |sign: usize| {
            let [prefix, suffix] = &self.affixes[sign];
            let (digits, rest) = self.read_digits(text.strip_prefix(prefix.as_str())?);
            let number = digits.parse::<Decimal>().ok().filter(|_| rest.starts_with(suffix.as_str()))?;
            Some((prefix.len() + suffix.len(), sign == 1, number))
        };
        let unread = || exception("ParseException", format!("{} is not a number", quoted(text)));
        let (_, is_negative, number) =
            (0..2).filter_map(with_sign).max_by_key(|(length, ..)| *length).ok_or_else(unread)?;
        let number = number.multiply(&Decimal::new(if is_negative { -1 } else { 1 }, self.shift))?;
        Ok(match number.unscaled_at(0).map(i64::try_from) {
            _ if self.reads_decimals => Val::decimal(number),
            Some(Ok(0)) if is_negative && !self.reads_whole_only => Val::double(-0.0),
            Some(Ok(whole)) => Val::long(whole),
            _ => Val::double(number.to_f64()),
        })
    }

    /// The number that `text` starts with, as Java's literals spell it, and the text after it.
    fn read_digits<'t>(&self, text: &'t str) -> (String, &'t str) {
        let (mut digits, mut end) = (String::new(), 0);
        for (start, letter) in text.char_indices() {
            let is_whole = || !digits.contains(['.', 'E']);
            match letter {
                '0'..='9' => {}
                'E' if !digits.contains('E') => {}
                '-' if digits.ends_with('E') => {}
                _ if letter == self.symbols.point && is_whole() && !self.reads_whole_only => {}
                _ if letter == self.symbols.thousands && is_whole() && self.is_grouped => continue,
                _ => break,
            }
            digits.push(if letter == self.symbols.point { '.' } else { letter });
            end = if matches!(letter, 'E' | '-') { end } else { start + letter.len_utf8() };
        }
        (digits.trim_end_matches(['E', '-']).into(), &text[end..])
    }
}
