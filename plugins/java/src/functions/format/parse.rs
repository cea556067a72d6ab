//! Reading a format: `%[argument$][flags][width][.precision]conversion`.

use rowmill_sdk::Result;
use rowmill_sdk_text::DatePattern;

use super::{Flags, Format, Specifier};
use crate::{exception::exception, run::Zone};

/// The letters after `%t`, as date patterns.
const DATE_PARTS: [(char, &str); 24] = [
    ('H', "HH"),
    ('I', "hh"),
    ('k', "H"),
    ('l', "h"),
    ('M', "mm"),
    ('S', "ss"),
    ('L', "SSS"),
    ('z', "Z"),
    ('Z', "z"),
    ('B', "MMMM"),
    ('b', "MMM"),
    ('h', "MMM"),
    ('A', "EEEE"),
    ('a', "EEE"),
    ('Y', "yyyy"),
    ('y', "yy"),
    ('j', "DDD"),
    ('m', "MM"),
    ('d', "dd"),
    ('e', "d"),
    ('R', "HH:mm"),
    ('T', "HH:mm:ss"),
    ('D', "MM/dd/yy"),
    ('F', "yyyy-MM-dd"),
];

impl Format {
    pub(super) fn parse(format: &str, zone: &Zone) -> Result<Self> {
        let (mut pieces, mut literal, mut rest) = (Vec::<(String, Specifier)>::new(), String::new(), format);
        let mut in_turn = 0..;
        while let Some((before, after)) = rest.split_once('%') {
            literal.push_str(before);
            if let Some(after) = after.strip_prefix(['%', 'n']) {
                literal.push(if rest[before.len()..].starts_with("%n") { '\n' } else { '%' });
                rest = after;
                continue;
            }
            let invalid = || {
                let shown = rowmill_sdk_text::quoted(&rest[before.len()..]);
                exception("IllegalArgumentException", format!("the format can't be read at {shown}"))
            };
            let last = pieces.last().map(|(_, last)| last.argument);
            let mut reader = after;
            let mut specifier = specifier(&mut reader, last, &mut in_turn).ok_or_else(invalid)?;
            if specifier.conversion == 't' {
                let (letter, pattern) =
                    DATE_PARTS.iter().find(|(letter, _)| reader.starts_with(*letter)).ok_or_else(invalid)?;
                specifier.date = Some(DatePattern::java(pattern)?.in_zone_of(&zone.job)?);
                reader = &reader[letter.len_utf8()..];
            }
            pieces.push((std::mem::take(&mut literal), specifier));
            rest = reader;
        }
        Ok(Self(pieces, literal + rest))
    }
}

fn specifier(
    rest: &mut &str,
    last: Option<usize>,
    in_turn: &mut impl Iterator<Item = usize>,
) -> Option<Specifier> {
    let end = rest.find(|letter: char| letter.is_ascii_alphabetic())?;
    let (options, conversion) = (&rest[..end], char::from(rest.as_bytes()[end]));
    *rest = &rest[end + 1..];
    let number =
        |digits: &str| digits.parse::<u16>().ok().filter(|_| !digits.starts_with('+')).map(usize::from);

    let (position, options) =
        options.split_once('$').map_or((None, options), |(position, rest)| (Some(position), rest));
    let sizes = options.trim_start_matches(['-', '#', '+', ' ', '0', ',', '(', '<']);
    let written = &options[..options.len() - sizes.len()];
    let argument = match position {
        _ if written.contains('<') => last?,
        Some(position) => number(position)?.checked_sub(1)?,
        None => in_turn.next()?,
    };
    let (width, precision) =
        sizes.split_once('.').map_or((sizes, None), |(width, precision)| (width, Some(precision)));
    let width = if width.is_empty() { 0 } else { number(width)? };
    let precision = precision.map_or(Some(None), |digits| number(digits).map(Some))?;

    let has = |flag| written.contains(flag);
    let (allowed, takes_precision) = match conversion {
        's' | 'S' | 'b' | 'B' => ("-", true),
        'c' | 'C' | 't' | 'T' => ("-", false),
        'd' => ("-+ 0,(", false),
        'o' | 'x' | 'X' => ("-#0", false),
        'f' | 'g' | 'G' => ("-+ 0,(", true),
        'e' | 'E' => ("-+ 0(", true),
        _ => return None,
    };
    let flags_fit =
        written.chars().all(|flag| flag == '<' || allowed.contains(flag)) && !(has('+') && has(' '));
    let padding_fits = if width == 0 { !has('-') && !has('0') } else { !(has('-') && has('0')) };
    let flags = Flags {
        left: has('-'),
        zeros: has('0'),
        groups: has(','),
        radix_prefix: has('#'),
        brackets: has('('),
        plus: written.chars().find(|flag| matches!(flag, '+' | ' ')),
    };
    let (upper, conversion) = (conversion.is_ascii_uppercase(), conversion.to_ascii_lowercase());
    let specifier = Specifier { argument, flags, width, precision, conversion, upper, date: None };
    (flags_fit && padding_fits && (takes_precision || precision.is_none())).then_some(specifier)
}
