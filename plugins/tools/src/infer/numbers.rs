//! Which columns are numbers, and how a file spells them.

use rowmill_sdk::{Decimal, JobInfo, prelude::*};
use rowmill_sdk_text::{Parser, ReadOptions};

/// What stands ahead of decimal places, and between groups of digits.
#[derive(Clone, Copy, PartialEq)]
pub struct Marks {
    pub point: &'static str,
    pub groups: Option<&'static str>,
}

const fn marks(point: &'static str, groups: Option<&'static str>) -> Marks {
    Marks { point, groups }
}

pub const PLAIN: Marks = marks(".", None);

/// Of two that fit as well, the earlier is taken.
pub const ALL: [Marks; 11] = [
    PLAIN,
    marks(",", None),
    marks(".", Some(",")),
    marks(",", Some(".")),
    marks(",", Some(" ")),
    marks(",", Some("\u{a0}")),
    marks(",", Some("\u{202f}")),
    marks(".", Some(" ")),
    marks(".", Some("\u{a0}")),
    marks(".", Some("'")),
    marks(".", Some("’")),
];

/// The most digits that a `long` always holds, and a decimal in 64 bits.
const LONG_DIGITS: i32 = Type::NARROW_PRECISION as i32;
const INT_DIGITS: i32 = 9;

pub struct NumberReader(Parser);

impl NumberReader {
    pub fn new(marks: Marks) -> Result<Self> {
        let options = ReadOptions {
            decimal_separator: Some(marks.point.into()),
            thousands_separator: marks.groups.map(String::from),
            ..ReadOptions::default()
        };
        Parser::new(&Field::new("", Type::BigDecimal), &options, &JobInfo::default()).map(Self)
    }

    pub fn read(&self, text: &str) -> Option<Decimal> {
        // A refusal takes long to word, and most texts that are no numbers have a letter.
        if text.bytes().any(|byte| byte.is_ascii_alphabetic() && !byte.eq_ignore_ascii_case(&b'e')) {
            return None;
        }
        // `12E3` is more often a code than a number.
        let is_code = text.contains(['e', 'E']) && text.chars().all(char::is_alphanumeric);
        // And `(1)` or `5-` is more often a label than an amount.
        let is_label = text.trim_end().ends_with([')', '-', '+']) && !text.contains(['.', ',']);
        match self.0.parse(text) {
            Ok(Value::Decimal(number)) if !is_code && !is_label => Some(number),
            _ => None,
        }
    }

    pub fn read_all(&self, texts: &[&str]) -> Option<Vec<Decimal>> {
        texts.iter().map(|text| self.read(text)).collect()
    }
}

/// The marks under which most of `columns` are numbers. If the columns can be read two ways, they are
/// [`PLAIN`], which leaves the others as text.
pub fn choose(columns: &[Vec<&str>], point: Option<&str>) -> Result<Marks> {
    let mut readings = Vec::new();
    for marks in ALL.into_iter().filter(|marks| point.is_none_or(|point| point == marks.point)) {
        let reader = NumberReader::new(marks)?;
        let numbers: Vec<_> = columns.iter().map(|texts| reader.read_all(texts)).collect();
        let of_numbers = || columns.iter().zip(&numbers).filter(|(_, numbers)| numbers.is_some());
        // With no decimal places anywhere, `192.168.100.200` and `555 123 456` need not be numbers.
        let is_borne_out = point.is_some()
            || marks.groups.is_none_or(|groups| groups == ",")
            || of_numbers().any(|(texts, _)| texts.iter().any(|text| text.contains(marks.point)));
        if is_borne_out {
            readings.push((of_numbers().count(), marks, numbers));
        }
    }
    let most = readings.iter().map(|(count, ..)| *count).max();
    readings.retain(|(count, ..)| Some(*count) == most);
    let (_, best, numbers) = &readings[0];
    let disagrees = |other: &[Option<Vec<Decimal>>]| {
        numbers.iter().zip(other).any(|(one, other)| one.is_some() && other.is_some() && one != other)
    };
    Ok(if readings.iter().any(|(_, _, other)| disagrees(other)) { PLAIN } else { *best })
}

pub fn has_leading_zero(text: &str) -> bool {
    matches!(text.trim_start_matches(['+', '-']).as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// Why texts that read as numbers should stay text, if they should.
pub fn why_text(name: &str, texts: &[&str]) -> Option<&'static str> {
    const CODES: [&str; 8] = ["zip", "zipcode", "postcode", "postal", "phone", "telephone", "fax", "isbn"];
    let digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).count() as i32;
    let are_whole =
        texts.iter().all(|text| text.chars().all(|letter| letter.is_ascii_digit() || letter == '+'));
    match () {
        () if texts.iter().any(|text| has_leading_zero(text)) => {
            Some("a number would lose its leading zeros")
        }
        () if !are_whole && name.split('_').any(|word| word == "version") => {
            Some("a version, in which 1.10 is not 1.1")
        }
        () if !are_whole => None,
        () if texts.iter().any(|text| text.starts_with('+') && digits(text) > 7) => {
            Some("a number would lose its leading +")
        }
        () if texts.iter().any(|text| digits(text) > LONG_DIGITS) => Some("too many digits for a long"),
        () if name.split('_').any(|word| CODES.contains(&word)) => {
            Some("a code, which may have leading zeros")
        }
        () => None,
    }
}

/// A type with room for these numbers, and for larger ones that are yet to come.
pub fn kind(numbers: &[Decimal], texts: &[&str], is_whole: bool) -> Type {
    let scale = numbers.iter().map(Decimal::scale).max().unwrap_or(0).max(0);
    let digits = numbers.iter().map(|number| number.precision() as i32 - number.scale()).max().unwrap_or(0);
    match scale {
        _ if texts.iter().any(|text| text.contains(['e', 'E'])) => Type::Double,
        0 if digits <= INT_DIGITS && is_whole => Type::Int,
        0 if digits <= LONG_DIGITS => Type::Long,
        1..=6 if digits + scale <= LONG_DIGITS => {
            Type::Decimal { precision: Type::NARROW_PRECISION, scale: scale as u8 }
        }
        _ => Type::BigDecimal,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::infer::shapes;

    #[test]
    fn the_first_text_of_each_shape_stands_for_all() -> Result<()> {
        const FORMS: [&str; 12] = [
            "#",
            "##",
            "-#.#",
            "#.###",
            "#,###",
            "#,##",
            "#.###,#",
            "0.0#",
            "#e#",
            "+########",
            "##-",
            "##########",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut spared = 0;
        for _ in 0..500 {
            let forms = random.choose_multiple(FORMS, 2);
            let mut text = |_| {
                let form = forms[random.usize(..2)].chars();
                form.map(|letter| if letter == '#' { ['0', '1', '7'][random.usize(..3)] } else { letter })
                    .collect()
            };
            let texts: Vec<String> = (0..12).map(&mut text).collect();
            let all: Vec<&str> = texts.iter().map(String::as_str).collect();
            let findings = |texts: Vec<&str>| -> Result<_> {
                let marks = choose(std::slice::from_ref(&texts), None)?;
                let kind =
                    NumberReader::new(marks)?.read_all(&texts).map(|numbers| kind(&numbers, &texts, true));
                Ok((marks.point, marks.groups, kind, why_text("", &texts)))
            };
            let column = all.clone().into();
            let few =
                Vec::from_iter(shapes::count([&column].into_iter()).into_iter().map(|(first, _)| first));
            spared += all.len() - few.len();
            assert_eq!(findings(few)?, findings(all)?, "{texts:?}");
        }
        assert!(spared > 1000);
        Ok(())
    }
}
