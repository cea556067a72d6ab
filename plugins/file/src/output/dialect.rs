//! The settings that the delimited writers share.

use std::borrow::Cow;

use rowmill_sdk::prelude::*;
use rowmill_sdk_lines::{Delimiters, guard_formula};

use super::text_file::TextFile;
use crate::records::spelled_out;

#[settings]
#[derive(Clone)]
pub struct Dialect {
    /// What stands between fields. It may be any text.
    #[default(",")]
    pub separator: String,
    /// The character that encloses a field. With `""`, fields are written just as they are, even if
    /// they hold a separator.
    #[default("\"")]
    quote: String,
    /// The character that goes ahead of a quote, and of itself, in a quoted field. By default a quote
    /// is doubled.
    escape: Option<String>,
    /// Which fields are quoted.
    #[default(Quoting::Needed)]
    quoting: Quoting,
    /// Whether text that a spreadsheet would run as a formula, such as `=1+1`, gets an apostrophe ahead of
    /// it. Numbers stay as they are. By default it is on for `UTF-8-BOM`, the encoding for Excel.
    guard_formulas: Option<bool>,
}

#[settings]
enum Quoting {
    /// Those that hold a separator, a quote or a line break.
    Needed,
    /// Every field.
    All,
    /// Every field but the header's, as in Talend's CSV mode.
    Data,
}

impl Dialect {
    pub fn delimiters(&self, file: &TextFile) -> Result<Delimiters> {
        let (separator, row_separator) = (spelled_out(&self.separator), file.row_separator());
        for (setting, text) in [("separator", &separator), ("row_separator", &row_separator)] {
            if text.is_empty() && !self.quote.is_empty() {
                return Err(error!("`{setting}` is empty, so the file could not be read back")
                    .help("to write texts with nothing between them, set `quote = \"\"` too")
                    .at([setting]));
            }
            file.encoding.encoded(text).map_err(|error| error.at([setting]))?;
        }
        if !separator.is_empty() && separator == row_separator {
            return Err(error!("`separator` and `row_separator` are the same").at(["separator"]));
        }
        let character = |setting: &str, text: &str| match text.chars().count() {
            0 | 1 => Ok(text.chars().next()),
            _ => Err(error!("`{setting}` must be one character, or \"\" for none").at([setting])),
        };
        let (quote, quote_all) = (character("quote", &self.quote)?, self.quoting != Quoting::Needed);
        let escape = character("escape", self.escape.as_deref().unwrap_or_default())?;
        if quote.is_none() && (quote_all || escape.is_some()) {
            return Err(error!("`escape` and `quoting` need a `quote`").at(["quote"]));
        }
        Ok(Delimiters { separator, row_separator, quote, escape, quote_all })
    }

    pub fn guards_formulas(&self, file: &TextFile) -> bool {
        self.guard_formulas.unwrap_or(file.encoding.is_utf8() && !file.encoding.mark().is_empty())
    }

    /// `text` as a field of `file` holds it, before any quoting.
    pub fn guarded<'a>(&self, text: &'a str, file: &TextFile) -> Cow<'a, str> {
        if self.guards_formulas(file) { guard_formula(text) } else { text.into() }
    }

    /// The line of these names, without its row separator.
    pub fn header<'a>(
        &self,
        delimiters: &Delimiters,
        file: &TextFile,
        names: impl Iterator<Item = &'a str>,
    ) -> String {
        let of_header = Delimiters { quote_all: self.quoting == Quoting::All, ..delimiters.clone() };
        of_header.join(names.map(|name| self.guarded(name, file)))
    }
}
