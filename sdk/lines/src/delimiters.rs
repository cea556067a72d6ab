//! What stands between fields and rows, and when a field is quoted.

use rowmill_sdk::{Result, error};

/// The punctuation of delimited text. By default it is RFC 4180's, with a line feed after each row.
#[derive(Clone, Debug)]
pub struct Delimiters {
    /// What stands between fields.
    pub separator: String,
    /// What ends each row.
    pub row_separator: String,
    /// What encloses a field that needs it. With none, fields are written just as they are.
    pub quote: Option<char>,
    /// What goes ahead of a quote, and of itself, in a quoted field. With none, a quote is doubled.
    pub escape: Option<char>,
    /// Whether every field is quoted.
    pub quote_all: bool,
}

impl Default for Delimiters {
    fn default() -> Self {
        let (separator, row_separator) = (",".into(), "\n".into());
        Self { separator, row_separator, quote: Some('"'), escape: None, quote_all: false }
    }
}

impl Delimiters {
    /// Refuses quoting that could not be read back. An error points at the setting with the field's name.
    pub(super) fn check(&self) -> Result<()> {
        for (setting, mark) in [("quote", self.quote), ("escape", self.escape)] {
            let Some(mark) = mark else { continue };
            if !mark.is_ascii_punctuation() {
                return Err(
                    error!("the {setting} must be an ASCII punctuation mark, and not {mark:?}").at([setting])
                );
            }
            if self.separator.contains(mark) || self.row_separator.contains(mark) {
                return Err(error!("the {setting} {mark:?} is also part of a separator").at([setting]));
            }
        }
        Ok(())
    }

    /// One line of these texts, such as a header, without its row separator.
    pub fn join(&self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let field = |text: &str| {
            let Some(quote) = self.quote.filter(|_| self.quote_all || self.needs_quotes(text.as_bytes()))
            else {
                return text.into();
            };
            let escape = self.escape.unwrap_or(quote);
            let escaped =
                |letter| [escape, letter].into_iter().skip(usize::from(letter != quote && letter != escape));
            [quote].into_iter().chain(text.chars().flat_map(escaped)).chain([quote]).collect()
        };
        texts.into_iter().map(|text| field(text.as_ref())).collect::<Vec<String>>().join(&self.separator)
    }

    /// Whether a field with this text would be misread without quotes.
    pub(super) fn needs_quotes(&self, text: &[u8]) -> bool {
        let is_mark = |byte: &u8| {
            matches!(byte, b'\r' | b'\n') || [self.quote, self.escape].contains(&Some(char::from(*byte)))
        };
        // The end of the text may also make a separator together with what comes after it.
        let starts_one = |rest: &[u8], separator: &[u8]| {
            let continues =
                |next: &String| next.bytes().zip(&separator[rest.len()..]).all(|(one, other)| one == *other);
            rest.starts_with(separator)
                || (separator.starts_with(rest)
                    && [&self.separator, &self.row_separator].into_iter().any(continues))
        };
        let holds = |separator: &String| {
            let Some(&first) = separator.as_bytes().first() else { return false };
            memchr::memchr_iter(first, text).any(|at| starts_one(&text[at..], separator.as_bytes()))
        };
        text.iter().any(is_mark) || holds(&self.separator) || holds(&self.row_separator)
    }
}
