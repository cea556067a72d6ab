//! Each kernel against a plain version.

use fastrand::Rng;

use super::*;
use crate::{Batch, Column, Date, DateTime, Decimal, Field, JobInfo, Type, Value};

fn text_of(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut text = b"kept".to_vec();
    write(&mut text);
    String::from_utf8(text).unwrap().strip_prefix("kept").unwrap().into()
}

/// Numbers of every length, with many beside a power of ten.
fn number(rng: &mut Rng, most_digits: u32) -> i128 {
    let limit = 10i128.pow(rng.u32(1..=most_digits));
    let size = if rng.u8(..4) == 0 { limit / 10 - rng.i128(0..2) } else { rng.i128(0..limit) };
    if rng.bool() { -size } else { size }
}

fn time(rng: &mut Rng) -> DateTime {
    let unit = [1, 1000, DateTime::SECOND][rng.usize(..3)];
    DateTime(Date(rng.i32(Date::MIN.0..=Date::MAX.0)).midnight().0 + rng.i64(0..DateTime::DAY / unit) * unit)
}

#[test]
fn integers_are_spelled_as_the_standard_library_spells_them() {
    let mut rng = Rng::with_seed(1);
    let random = (0..50_000).map(|_| number(&mut rng, 19) as i64);
    for number in (-10_001..=10_001).chain([i64::MIN, i64::MAX]).chain(random) {
        assert_eq!(text_of(|out| write_integer(number, out)), number.to_string());
    }
}

#[test]
fn decimals_of_every_scale_are_spelled_plainly() {
    let mut rng = Rng::with_seed(2);
    for scale in 0..=40 {
        let random: Vec<_> = (0..1000).map(|_| number(&mut rng, 38)).collect();
        for unscaled in [0, i64::MIN.into(), i128::MIN, i128::MAX].into_iter().chain(random) {
            let expected = Decimal::new(unscaled, scale.into()).to_string();
            assert_eq!(text_of(|out| write_unscaled(unscaled, scale, out)), expected);
        }
    }
    assert_eq!(Value::from(Decimal::new(12, -3)).to_string(), "12000");
}

#[test]
fn floats_are_spelled_as_java_spells_them() {
    let doubles = [0.0, -0.0, 1.0, 0.001, 0.00099, 9_999_999.0, 1e7, -1.25e10, 1e23, f64::MAX, 5e-324];
    let expected =
        "0.0 -0.0 1.0 0.001 9.9E-4 9999999.0 1.0E7 -1.25E10 1.0E23 1.7976931348623157E308 4.9E-324";
    assert_eq!(doubles.map(|number| Value::Double(number).to_string()).join(" "), expected);
    let floats = [0.1, 0.001, 1e7, 1e-45, f32::MAX, f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
    let expected = "0.1 0.001 1.0E7 1.4E-45 3.4028235E38 NaN Infinity -Infinity";
    assert_eq!(floats.map(|number| Value::Float(number).to_string()).join(" "), expected);
}

#[test]
fn a_double_reads_back_the_same_and_has_the_fewest_digits() {
    let mut rng = Rng::with_seed(3);
    for round in 0..20_000 {
        let number = match round % 2 {
            0 => f64::from_bits(rng.u64(1 << 52..0x7FF << 52)),
            _ => number(&mut rng, 9) as f64 * 10f64.powi(rng.i32(-12..12)),
        };
        let plain = match number.abs() {
            0.0 | 1e-3..1e7 => format!("{number:?}"),
            _ if format!("{number:E}").contains('.') => format!("{number:E}"),
            _ => format!("{number:.1E}"),
        };
        // Where two spellings are equally near, they may differ in their last digit.
        let text = text_of(|out| write_double(number, out));
        assert_eq!((text.parse(), text.len(), text.find('E')), (Ok(number), plain.len(), plain.find('E')));
    }
}

#[test]
fn times_agree_with_an_independent_calendar() {
    let mut rng = Rng::with_seed(4);
    for time in (0..10_000).map(|_| time(&mut rng)) {
        let civil = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0) + jiff::SignedDuration::from_micros(time.0);
        let fraction = match civil.subsec_nanosecond() / 1000 {
            0 => String::new(),
            micros if micros % 1000 == 0 => format!(".{:03}", micros / 1000),
            micros => format!(".{micros:06}"),
        };
        let (day, hour, minute, second) = (civil.date(), civil.hour(), civil.minute(), civil.second());
        assert_eq!(
            Value::from(time).to_string(),
            format!("{day} {hour:02}:{minute:02}:{second:02}{fraction}")
        );
        assert_eq!(Value::from(time.date()).to_string(), day.to_string());
    }
}

fn options(thousands: &str, point: &str) -> WriteOptions {
    WriteOptions { thousands_separator: Some(thousands.into()), decimal_separator: Some(point.into()) }
}

#[test]
fn separators_go_into_numbers_only() {
    let spell = |value: Value| {
        let field = Field::new("n", value.kind().unwrap());
        Formatter::new(&field, &options("\u{A0}", ","), &JobInfo::default()).unwrap().text(&value)
    };
    assert_eq!(spell(Decimal::new(-1_234_567_891, 4).into()), "-123\u{A0}456,7891");
    assert_eq!(spell(1000.into()), "1\u{A0}000");
    assert_eq!(spell(f64::NEG_INFINITY.into()), "-Infinity");
    assert_eq!(spell("1234.5".into()), "1234.5");
}

fn random_text(rng: &mut Rng) -> String {
    let letters: Vec<char> = ["abcé €", "abcdefghij,", "ab,;|~\"'\\\r\n\t"][rng.usize(..3)].chars().collect();
    let longest = [0, 3, 14, 40, 100, 300][rng.usize(..6)];
    (0..rng.usize(..=longest)).map(|_| letters[rng.usize(..letters.len())]).collect()
}

fn random_column(rng: &mut Rng, rows: usize) -> (Field, Column) {
    let kinds = "string string string boolean byte short int long float double decimal(9,2) decimal(18,0) \
                 decimal(38,12) decimal(38,3) decimal(18,7) decimal(18,9) double decimal date datetime char bytes";
    let kind = rng.choice(kinds.split_whitespace().collect::<Vec<_>>()).unwrap().parse().unwrap();
    let mut field = Field::new("x", kind);
    field.pattern =
        [None, Some("dd/MM/yyyy HH:mm:ss.SSS"), Some("EEE, d MMM yy"), Some("EEE dd MMM yy hh a")]
            [rng.usize(..4)]
        .map(Into::into);
    let null_share = [0, 0, 30, 95][rng.usize(..4)];
    // The longest number of a tile decides how all of them are spelled.
    let most = rng.u32(1..=38);
    let values = (0..rows).map(|_| match kind {
        _ if rng.u8(..100) < null_share => Value::Null,
        Type::String => random_text(rng).into(),
        Type::Boolean => rng.bool().into(),
        Type::Byte => rng.i8(..).into(),
        Type::Short => rng.i16(..).into(),
        Type::Int => (number(rng, 10) as i32).into(),
        Type::Long => (number(rng, most.min(19)) as i64).into(),
        Type::Float => f32::from_bits(rng.u32(..)).into(),
        Type::Double => (number(rng, most.min(17)) as f64 / 10f64.powi(most as i32 % 9)).into(),
        Type::Decimal { precision, scale } => {
            Decimal::new(number(rng, most.min(precision.into())), scale.into()).into()
        }
        Type::BigDecimal => Decimal::new(number(rng, 20), rng.i32(-i32::from(null_share > 0)..5)).into(),
        Type::Date => time(rng).date().into(),
        Type::DateTime => time(rng).into(),
        Type::Instant => crate::Instant(time(rng).0).into(),
        Type::Char => random_text(rng).chars().next().into(),
        Type::Bytes => random_text(rng).into_bytes().into(),
    });
    (field, Column::from_values(kind, values.collect::<Vec<_>>()).unwrap())
}

/// Random rows as the writer gives them, and the text of each of their fields.
fn written(rng: &mut Rng, delimiters: &Delimiters) -> (String, Vec<Vec<String>>) {
    let count = rng.usize(1..200);
    let (fields, columns): (Vec<_>, _) = (0..rng.usize(1..5)).map(|_| random_column(rng, count)).unzip();
    let skipped = rng.usize(..count);
    let rows = Batch::new(count, columns).unwrap().slice(skipped, count - skipped);
    let numbers = &[options("", "."), options("", ","), options(",", ".")][rng.usize(..3)];
    let formatters = Formatter::for_each(&fields, numbers, &JobInfo::default()).unwrap();
    let texts = |row| formatters.iter().zip(rows.row(row)).map(|(how, value)| how.text(&value)).collect();
    let mut writer = LineWriter::new(&fields, formatters.clone(), delimiters.clone()).unwrap();
    writer.width = rng.choice(crate::text::lanes::Width::available().collect::<Vec<_>>()).unwrap();
    (text_of(|out| writer.write(&rows, out)), (0..rows.len()).map(texts).collect())
}

#[test]
fn lines_are_their_fields_joined_one_by_one() {
    let mut rng = Rng::with_seed(5);
    for _ in 0..600 {
        let delimiters = Delimiters {
            separator: rng
                .choice([",", "\t", ".", "-", " ", "e", "||", "~|~", "€", "<-- next -->"])
                .unwrap()
                .into(),
            row_separator: rng.choice(["\n", "\r\n", ";", "|~"]).unwrap().into(),
            quote: rng.choice([Some('"'), Some('"'), Some('\''), None]).unwrap(),
            escape: (rng.u8(..4) == 0).then_some('\\'),
            quote_all: rng.u8(..4) == 0,
        };
        let (text, rows) = written(&mut rng, &delimiters);
        let line = |fields: &Vec<String>| {
            let is_bare = !delimiters.quote_all && fields.iter().all(String::is_empty);
            let mark =
                delimiters.quote.filter(|_| is_bare).map_or(String::new(), |quote| format!("{quote}{quote}"));
            mark + &delimiters.join(fields) + &delimiters.row_separator
        };
        assert_eq!(text, rows.iter().map(line).collect::<String>(), "{delimiters:?}");
    }
}

#[test]
fn lines_read_back_the_same_in_the_csv_crate() {
    let mut rng = Rng::with_seed(6);
    for _ in 0..300 {
        let (separator, escape) = (rng.choice(*b",;\t.:").unwrap(), rng.bool().then_some(b'\\'));
        let delimiters = Delimiters {
            separator: char::from(separator).into(),
            escape: escape.map(char::from),
            quote_all: rng.u8(..4) == 0,
            ..Delimiters::default()
        };
        let (text, rows) = written(&mut rng, &delimiters);
        let mut reader = csv::ReaderBuilder::new();
        let reader =
            reader.has_headers(false).delimiter(separator).escape(escape).from_reader(text.as_bytes());
        assert_eq!(reader.into_deserialize().collect::<Result<Vec<Vec<String>>, _>>().unwrap(), rows);
    }
}

#[test]
fn a_field_that_would_run_into_a_long_separator_is_quoted() {
    let delimiters = Delimiters { separator: "||".into(), ..Delimiters::default() };
    assert_eq!(delimiters.join(["a|b", "a|", "|a", "a||b"]), r#"a|b||"a|"|||a||"a||b""#);
}

#[test]
fn a_string_far_longer_than_a_tile_is_written_whole() {
    let long = "ab\"".repeat(400_000);
    let rows = Batch::new(3, vec![Column::from_texts([Some("x"), Some(&long), Some("y")])]).unwrap();
    let fields = [Field::new("text", Type::String)];
    let writer = LineWriter::new(&fields, vec![Formatter::default()], Delimiters::default()).unwrap();
    assert!(text_of(|out| writer.write(&rows, out)) == format!("x\n\"{}\"\ny\n", long.replace('"', "\"\"")));
}
