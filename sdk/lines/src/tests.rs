//! The writer against fields that are spelled one at a time.

use fastrand::Rng;
use rowmill_sdk::{Batch, Column, Date, DateTime, Decimal, Field, JobInfo, Type, Value};
use rowmill_sdk_text::WriteOptions;

use super::*;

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
        Type::Instant => rowmill_sdk::Instant(time(rng).0).into(),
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
    writer.width = rng.choice(rowmill_sdk_text::lanes::Width::available().collect::<Vec<_>>()).unwrap();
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
