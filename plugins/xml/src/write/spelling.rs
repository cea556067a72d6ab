//! Values as the text of XML.

use base64::{Engine, prelude::BASE64_STANDARD};
use rowmill_sdk::{arrow_array::StringViewArray, arrow_buffer::NullBuffer, prelude::*};
use rowmill_sdk_text::{Formatter, quoted};

use crate::document::{Document, ROOT};

/// How one column is written.
pub struct Spelling {
    pub field: Field,
    pub formatter: Formatter,
    /// Whether it holds XML, which goes in as elements.
    pub is_xml: bool,
    /// The line separator and the indent with which that XML is laid out afresh.
    pub spacing: Option<(String, String)>,
    /// Whether its numbers or dates may be spelled with characters that need escaping.
    pub has_odd_marks: bool,
}

/// A column that is ready to be written.
pub struct Cells {
    valid: Option<NullBuffer>,
    form: Form,
}

enum Form {
    /// Text that goes in as it is.
    Verbatim(StringViewArray),
    Escaped(StringViewArray),
    Formatted(Column, Formatter),
}

/// Whether any byte may need escaping, or start a character that XML forbids.
pub fn needs_care(text: &[u8]) -> bool {
    let is_odd =
        |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'&') | (byte | 2 == b'>') | (byte == 0xEF);
    text.iter().fold(false, |found, &byte| found | is_odd(byte))
}

/// Fails for a character that XML can't hold, even as a reference.
pub fn check_text(text: &str) -> Result<()> {
    let is_forbidden =
        |letter| matches!(letter, ..'\t' | '\u{B}' | '\u{C}' | '\u{E}'..' ' | '\u{FFFE}' | '\u{FFFF}');
    match text.chars().find(|&letter| is_forbidden(letter)) {
        Some(letter) => {
            Err(error!("{} has the character U+{:04X}, which XML can't hold", quoted(text), letter as u32)
                .help("remove it first, as with a tReplace"))
        }
        None => Ok(()),
    }
}

/// Appends text so that a reader gets just that back, which in an attribute takes more.
pub fn escape(text: &str, in_attribute: bool, xml: &mut Vec<u8>) {
    if !needs_care(text.as_bytes()) {
        return xml.extend_from_slice(text.as_bytes());
    }
    for byte in text.bytes() {
        match (byte, in_attribute) {
            (b'&', _) => xml.extend_from_slice(b"&amp;"),
            (b'<', _) => xml.extend_from_slice(b"&lt;"),
            (b'>', _) => xml.extend_from_slice(b"&gt;"),
            (b'\r', _) => xml.extend_from_slice(b"&#13;"),
            (b'"', true) => xml.extend_from_slice(b"&quot;"),
            (b'\t', true) => xml.extend_from_slice(b"&#9;"),
            (b'\n', true) => xml.extend_from_slice(b"&#10;"),
            _ => xml.push(byte),
        }
    }
}

impl Spelling {
    /// A row whose value XML can't hold joins `bad`.
    pub fn cells(&self, column: &Column, bad: &mut Vec<BadRow>) -> Cells {
        let mut refuse = |row, error: Error| bad.push(BadRow::new(row, error.in_column(&self.field.name)));
        let texts = match column.kind() {
            Type::String if self.is_xml => {
                let elements = column.texts().iter().enumerate().map(|(row, text)| {
                    root_element(text.filter(|text| !text.trim().is_empty())?, self.spacing.as_ref())
                        .map_err(|error| refuse(row, error))
                        .ok()
                });
                let elements = Column::from_texts(elements);
                return Cells {
                    valid: elements.validity().cloned(),
                    form: Form::Verbatim(elements.texts().clone()),
                };
            }
            Type::String | Type::Char => column.clone(),
            Type::Bytes => Column::from_texts(column.values().map(|value| match value {
                Value::Bytes(bytes) => Some(BASE64_STANDARD.encode(bytes)),
                _ => None,
            })),
            _ if self.has_odd_marks => Column::from_texts(
                column.values().map(|value| (!value.is_null()).then(|| self.formatter.text(&value))),
            ),
            _ => {
                let form = Form::Formatted(column.clone(), self.formatter.clone());
                return Cells { valid: column.validity().cloned(), form };
            }
        };
        let mut is_plain = true;
        for (row, text) in texts.texts().iter().enumerate() {
            if let Some(text) = text.filter(|text| needs_care(text.as_bytes())) {
                is_plain = false;
                check_text(text).unwrap_or_else(|error| refuse(row, error));
            }
        }
        let form = if is_plain { Form::Verbatim } else { Form::Escaped };
        Cells { valid: texts.validity().cloned(), form: form(texts.texts().clone()) }
    }
}

fn root_element(text: &str, spacing: Option<&(String, String)>) -> Result<String> {
    let document = Document::parse(text).map_err(|malformed| malformed.error)?;
    let root = document.elements(ROOT).next().unwrap_or(ROOT);
    let xml = match spacing {
        Some((line_separator, indent)) => document.to_indented_xml(root, line_separator, indent),
        None => document.to_xml(root),
    };
    check_text(&xml).map(|()| xml)
}

impl Cells {
    pub fn is_null(&self, row: usize) -> bool {
        self.valid.as_ref().is_some_and(|valid| valid.is_null(row))
    }

    /// Whether a condition holds for the row.
    pub fn is_true(&self, row: usize) -> bool {
        matches!(&self.form, Form::Formatted(column, _) if column.value(row) == Value::Boolean(true))
    }

    #[inline]
    pub fn write(&self, row: usize, in_attribute: bool, xml: &mut Vec<u8>) {
        match &self.form {
            Form::Verbatim(texts) => xml.extend_from_slice(texts.value(row).as_bytes()),
            Form::Escaped(texts) => escape(texts.value(row), in_attribute, xml),
            Form::Formatted(column, formatter) => formatter.write(column, row, xml),
        }
    }
}
