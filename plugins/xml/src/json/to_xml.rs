//! JSON as XML. A member is an element, and an array is an element of that name for each item. A member
//! named `@a` is an attribute, and one named `$` is text.

use rowmill_sdk::prelude::*;

use super::value::{Json, as_java_double};
use crate::write::{check_name, check_text, escape};

/// The advice for JSON that XML can't spell.
const WITHOUT_XML: &str = "read this JSON by JSONPath, with a tExtractJSONFields";

/// The XML that XPaths see in place of `json`, and how many levels down in it the JSON's own value is.
pub fn for_xpath(json: &str) -> Result<(String, usize)> {
    let value = Json::parse(json)?;
    let mut pen = Pen { xml: Vec::new(), as_doubles: false };
    let is_one_element = |name: &str, value: &Json| {
        !name.starts_with(['@', '$']) && !matches!(value, Json::Array(items) if items.len() != 1)
    };
    let (top, depth) = match value {
        Json::Object(ref members) if matches!(&members[..], [(name, value)] if is_one_element(name, value)) => {
            (value, 0)
        }
        Json::Array(_) => (Json::named("root", Json::named("object", value)), 2),
        _ => (Json::named("root", value), 1),
    };
    pen.content(&top)?;
    // XML's parser then makes one line break of `\r\n`, as in any document.
    Ok((String::from_utf8(pen.xml)?.replace("&#13;", "\r"), depth))
}

/// A document whose root element is `root`, or else the first member of `json`.
pub fn document(json: &str, root: Option<&str>, as_doubles: bool) -> Result<String> {
    let (name, value) = match (root, Json::parse(json)?) {
        (Some(root), value) => (root.to_owned(), value),
        (None, Json::Object(mut members)) if !members.is_empty() => members.swap_remove(0),
        (None, _) => return Err(error!("it has no member to be the root element").help("set `root`")),
    };
    // A document has one root, so the items of an array need an element around them.
    let value = if matches!(value, Json::Array(_)) { Json::named(&name, value) } else { value };
    let mut pen = Pen { xml: b"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".into(), as_doubles };
    pen.element(&name, &value)?;
    Ok(String::from_utf8(pen.xml)?)
}

struct Pen {
    xml: Vec<u8>,
    as_doubles: bool,
}

impl Pen {
    fn push(&mut self, parts: &[&str]) {
        parts.iter().for_each(|part| self.xml.extend_from_slice(part.as_bytes()));
    }

    fn element(&mut self, name: &str, value: &Json) -> Result<()> {
        if let Json::Array(items) = value {
            return items.iter().try_for_each(|item| self.element(name, item));
        }
        check_member(name)?;
        self.push(&["<", name]);
        if let Json::Object(members) = value {
            for (name, value) in members {
                let Some(name) = name.strip_prefix('@') else { continue };
                check_member(name)?;
                self.push(&[" ", name, "=\""]);
                self.text(value, true)?;
                self.push(&["\""]);
            }
        }
        self.push(&[">"]);
        let start = self.xml.len();
        self.content(value)?;
        if self.xml.len() == start {
            self.xml.insert(start - 1, b'/');
        } else {
            self.push(&["</", name, ">"]);
        }
        Ok(())
    }

    fn content(&mut self, value: &Json) -> Result<()> {
        let Json::Object(members) = value else { return self.text(value, false) };
        members.iter().filter(|(name, _)| !name.starts_with('@')).try_for_each(|(name, value)| {
            if name == "$" { self.text(value, false) } else { self.element(name, value) }
        })
    }

    fn text(&mut self, value: &Json, in_attribute: bool) -> Result<()> {
        match value {
            Json::Null => {}
            Json::Bare(word) => {
                let is_double = self.as_doubles && word.contains(['.', 'e', 'E']);
                let double = is_double.then(|| as_java_double(word)).flatten();
                self.push(&[double.as_ref().unwrap_or(word)]);
            }
            Json::Text(text) => {
                check_text(text).map_err(|error| error.help(WITHOUT_XML))?;
                escape(text, in_attribute, &mut self.xml);
            }
            _ => bail!("a member named `$` or `@…` is text in XML, so it can't hold an array or an object"),
        }
        Ok(())
    }
}

fn check_member(name: &str) -> Result<()> {
    check_name(name).map_err(|error| error.help(WITHOUT_XML))
}
