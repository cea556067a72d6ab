//! Each kernel against a plain version.

use fastrand::Rng;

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
