//! The text of a request's body, in which each value is escaped as the content type needs.

use rowmill_sdk::{Part, Template, prelude::*, serde_json};

use crate::text::{as_markup, lone_value};

pub const FORM: &str = "application/x-www-form-urlencoded";

pub fn in_form(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

pub fn body(template: &Template, content_type: &str) -> String {
    match content_type {
        _ if lone_value(template).is_some() => template.to_text(),
        kind if kind.contains("json") => json(template),
        kind if kind.contains("xml") || kind.contains("html") => template.render(in_xml),
        kind if kind.starts_with(FORM) => template.render(|_, value| in_form(&value)),
        _ => template.to_text(),
    }
}

/// In a CDATA section nothing is escaped, and only its end needs care.
fn in_xml(before: &str, value: String) -> String {
    match before.rfind("<![CDATA[") > before.rfind("]]>") {
        // Each `>` starts a new section, whatever brackets come before it.
        true => value.replace('>', "]]><![CDATA[>"),
        false => as_markup(&value),
    }
}

/// Inside a string, a value is escaped. Outside one, it is a JSON value of its own.
fn json(template: &Template) -> String {
    let (mut json, mut in_string, mut is_escaped) = (String::new(), false, false);
    for part in &template.parts {
        let text = part.to_text();
        let quoted = serde_json::Value::from(text.as_str()).to_string();
        let piece = match part {
            Part::Text(_) | Part::Raw(_) => &text,
            _ if in_string => &quoted[1..quoted.len() - 1],
            Part::Value(Value::Null) => "null",
            Part::Value(Value::Boolean(_)) => &text,
            // JSON has no number for NaN or Infinity.
            Part::Value(value)
                if value.kind().is_some_and(Type::is_number) && !text.ends_with(['N', 'y']) =>
            {
                &text
            }
            _ => &quoted,
        };
        for letter in piece.chars() {
            in_string ^= letter == '"' && !is_escaped;
            is_escaped = letter == '\\' && !is_escaped;
        }
        json.push_str(piece);
    }
    json
}
