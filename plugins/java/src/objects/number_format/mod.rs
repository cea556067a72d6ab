//! `DecimalFormat`, `NumberFormat` and `DecimalFormatSymbols`.

mod style;

use rowmill_sdk::{Result, Rounding};
use style::{Style, Symbols};

use super::Contents;
use crate::{
    functions::locale::{Locale, english},
    table::{Mut, plain_functions},
    types::Ty,
    value::{Char, Class, Val},
};

struct NumberFormat(Contents<Style>);

impl Class for NumberFormat {
    const TYPE: Ty = Ty::Class("DecimalFormat", &[]);
    const MUTABLE: bool = true;
}

struct FormatSymbols(Contents<Symbols>);

impl Class for FormatSymbols {
    const TYPE: Ty = Ty::Class("DecimalFormatSymbols", &[]);
    const MUTABLE: bool = true;
}

fn in_locale(pattern: &str, locale: &Locale) -> Result<NumberFormat> {
    Ok(with_symbols(&Style::new(pattern)?, &symbols_of(locale)))
}

/// Java has no use for more digits than this either.
fn digit_count(count: i32) -> usize {
    count.clamp(0, 340) as usize
}

plain_functions!(
    /// new DecimalFormat("#,##0.00").format(1234.565) => 1,234.57
    /// new DecimalFormat("#.##;(#)").format(-0.125) => (0.12)
    #[java("new DecimalFormat")]
    fn of(style: &Style) -> NumberFormat {
        NumberFormat(Contents::new(style.clone()))
    }

    #[java("new DecimalFormat")]
    fn with_symbols(style: &Style, symbols: &FormatSymbols) -> NumberFormat {
        let format = of(style);
        format.0.write().symbols = *symbols.0.read();
        format
    }

    /// NumberFormat.getInstance(Locale.GERMANY).parse("1.234,5") => 1234.5
    #[java(
        "static NumberFormat.getInstance",
        "static NumberFormat.getNumberInstance",
        "static DecimalFormat.getInstance"
    )]
    fn usual_in(locale: &Locale) -> Result<NumberFormat> {
        in_locale("#,##0.###", locale)
    }

    #[java(
        "new DecimalFormat",
        "static NumberFormat.getInstance",
        "static NumberFormat.getNumberInstance",
        "static DecimalFormat.getInstance"
    )]
    fn usual() -> Result<NumberFormat> {
        usual_in(&english())
    }

    #[java("static NumberFormat.getIntegerInstance")]
    fn whole_in(locale: &Locale) -> Result<NumberFormat> {
        in_locale("#,##0", locale).inspect(|format| format.0.write().reads_whole_only = true)
    }

    #[java("static NumberFormat.getIntegerInstance")]
    fn whole() -> Result<NumberFormat> {
        whole_in(&english())
    }

    #[java("static NumberFormat.getPercentInstance")]
    fn percent() -> Result<NumberFormat> {
        in_locale("#,##0%", &english())
    }

    /// In dollars.
    #[java("static NumberFormat.getCurrencyInstance")]
    fn currency() -> Result<NumberFormat> {
        in_locale("$#,##0.00", &english())
    }

    #[java("DecimalFormat.format")]
    fn format<'a>(format: &NumberFormat, number: &Val, out: &'a mut String) -> Result<&'a str> {
        format.0.read().write(number, out).map(|()| out.as_str())
    }

    #[java("DecimalFormat.parse -> Number")]
    fn parse(format: &NumberFormat, text: &str) -> Result<Val> {
        format.0.read().read(text)
    }

    #[java("DecimalFormat.applyPattern")]
    fn set_pattern(format: Mut<NumberFormat>, pattern: &Style) {
        let mut style = format.0.0.write();
        let Style { rounding, symbols, reads_decimals, .. } = *style;
        *style = pattern.clone();
        (style.rounding, style.symbols, style.reads_decimals) = (rounding, symbols, reads_decimals);
    }

    #[java("DecimalFormat.setRoundingMode")]
    fn set_rounding(format: Mut<NumberFormat>, rounding: &Rounding) {
        format.0.0.write().rounding = Some(*rounding);
    }

    #[java("DecimalFormat.setMaximumFractionDigits")]
    fn set_most_fraction(format: Mut<NumberFormat>, count: i32) {
        let mut style = format.0.0.write();
        style.most_fraction = digit_count(count);
        style.least_fraction = style.least_fraction.min(style.most_fraction);
    }

    #[java("DecimalFormat.setMinimumFractionDigits")]
    fn set_least_fraction(format: Mut<NumberFormat>, count: i32) {
        let mut style = format.0.0.write();
        style.least_fraction = digit_count(count);
        style.most_fraction = style.least_fraction.max(style.most_fraction);
    }

    #[java("DecimalFormat.setMinimumIntegerDigits")]
    fn set_least_whole(format: Mut<NumberFormat>, count: i32) {
        format.0.0.write().least_whole = digit_count(count);
    }

    #[java("DecimalFormat.setGroupingUsed")]
    fn set_grouped(format: Mut<NumberFormat>, is_grouped: bool) {
        format.0.0.write().is_grouped = is_grouped;
    }

    #[java("DecimalFormat.setGroupingSize")]
    fn set_group_size(format: Mut<NumberFormat>, size: i32) {
        format.0.0.write().group_size = digit_count(size);
    }

    #[java("DecimalFormat.setDecimalSeparatorAlwaysShown")]
    fn set_always_has_point(format: Mut<NumberFormat>, always: bool) {
        format.0.0.write().always_has_point = always;
    }

    #[java("DecimalFormat.setParseBigDecimal")]
    fn set_reads_decimals(format: Mut<NumberFormat>, reads_decimals: bool) {
        format.0.0.write().reads_decimals = reads_decimals;
    }

    #[java("DecimalFormat.setDecimalFormatSymbols")]
    fn set_symbols(format: Mut<NumberFormat>, symbols: &FormatSymbols) {
        format.0.0.write().symbols = *symbols.0.read();
    }

    #[java("DecimalFormat.getDecimalFormatSymbols")]
    fn own_symbols(format: &NumberFormat) -> FormatSymbols {
        FormatSymbols(Contents::new(format.0.read().symbols))
    }

    #[java("new DecimalFormatSymbols", "static DecimalFormatSymbols.getInstance")]
    fn symbols_of(locale: &Locale) -> FormatSymbols {
        FormatSymbols(Contents::new(Symbols { point: locale.point, thousands: locale.thousands }))
    }

    #[java("new DecimalFormatSymbols", "static DecimalFormatSymbols.getInstance")]
    fn usual_symbols() -> FormatSymbols {
        symbols_of(&english())
    }

    #[java("DecimalFormatSymbols.setDecimalSeparator")]
    fn set_point(symbols: Mut<FormatSymbols>, point: Char) {
        symbols.0.0.write().point = point.to_char();
    }

    #[java("DecimalFormatSymbols.setGroupingSeparator")]
    fn set_thousands(symbols: Mut<FormatSymbols>, thousands: Char) {
        symbols.0.0.write().thousands = thousands.to_char();
    }

    #[java("DecimalFormatSymbols.getDecimalSeparator")]
    fn point(symbols: &FormatSymbols) -> Char {
        Char(symbols.0.read().point.into())
    }

    #[java("DecimalFormatSymbols.getGroupingSeparator")]
    fn thousands(symbols: &FormatSymbols) -> Char {
        Char(symbols.0.read().thousands.into())
    }
);
