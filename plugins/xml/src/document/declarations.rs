//! What a document type declares within the document: entities, and attributes' defaults.

use std::collections::HashMap;

use quick_xml::events::BytesRef;

#[derive(Default)]
pub struct Declarations {
    /// Each entity's text, or none for one that is in another file.
    pub entities: HashMap<String, Option<String>>,
    /// For an element, each attribute that has a default, with that default.
    pub defaults: HashMap<String, Vec<(String, String)>>,
}

impl Declarations {
    /// Reads what stands between `<!DOCTYPE` and its `>`.
    pub fn read(doctype: &str) -> Self {
        let mut found = Self::default();
        let tokens: Vec<_> = tokens(doctype).collect();
        for declaration in tokens.split(|token| [">", "["].contains(token)) {
            let start = declaration.iter().position(|token| token.starts_with("<!")).unwrap_or(0);
            match declaration[start..] {
                ["<!ENTITY", name, value, ..] if name != "%" => {
                    found.entities.entry(name.into()).or_insert(unquoted(value).map(with_characters));
                }
                ["<!ATTLIST", element, ref attributes @ ..] => {
                    // Each attribute is its name, its type, and then a default or the lack of one.
                    let ends =
                        |token: &&str| unquoted(token).is_some() || ["#REQUIRED", "#IMPLIED"].contains(token);
                    for attribute in attributes.split_inclusive(ends) {
                        if let [name, .., last] = attribute
                            && let Some(value) = unquoted(last)
                        {
                            found
                                .defaults
                                .entry(element.into())
                                .or_default()
                                .push((name.to_string(), value.into()));
                        }
                    }
                }
                _ => {}
            }
        }
        found
    }
}

/// Words, quoted texts and brackets, with comments and processing instructions left out.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    let all = std::iter::from_fn(move || {
        rest = rest.trim_start();
        let through = |end: &str| rest[1..].find(end).map_or(rest.len(), |at| 1 + at + end.len());
        let length = match rest.chars().next()? {
            '"' | '\'' => through(&rest[..1]),
            '[' | '>' => 1,
            _ if rest.starts_with("<!--") => through("-->"),
            _ if rest.starts_with("<?") => through("?>"),
            _ => rest
                .find(|letter: char| letter.is_whitespace() || "\"'[>".contains(letter))
                .unwrap_or(rest.len()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    });
    all.filter(|token| !token.starts_with("<!--") && !token.starts_with("<?"))
}

fn unquoted(token: &str) -> Option<&str> {
    token.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])
}

/// An entity's character references are replaced where it is declared, and its other ones where it is used.
fn with_characters(value: &str) -> String {
    let mut pieces = value.split('&');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let character = |(name, rest)| Some((BytesRef::new(name).resolve_char_ref().ok()??, rest));
        let (first, rest) = piece.split_once(';').and_then(character).unwrap_or(('&', piece));
        text.push(first);
        text.push_str(rest);
    }
    text
}
