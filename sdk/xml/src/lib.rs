//! A small XML tree, for documents that fit in memory: messages, records, models and project files.

use encoding_rs::{Encoding, UTF_8};
use quick_xml::{
    Reader, XmlVersion,
    escape::{escape, partial_escape, resolve_xml_entity},
    events::{BytesStart, Event},
};
use rowmill_sdk::{Result, bail, error};

/// How deep elements may nest. It bounds every recursion over a tree.
pub const MAX_DEPTH: usize = 100;
const MAX_ELEMENTS: usize = 2_000_000;

/// An element, with all that is inside it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Element {
    /// Its name, with any prefix.
    pub name: String,
    pub attributes: Vec<(String, String)>,
    /// All its own text, wherever that stands among its children.
    pub text: String,
    pub children: Vec<Element>,
}

/// `name` without its prefix.
pub fn local(name: &str) -> &str {
    name.rsplit_once(':').map_or(name, |(_, local)| local)
}

/// A path such as `Sizes/Size[2]`, apart from the occurrence that it picks, if it picks one.
pub fn split_occurrence(path: &str) -> (&str, Option<u32>) {
    let indexed = path.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
    let indexed =
        indexed.and_then(|(path, index)| Some((path, Some(index.parse().ok().filter(|&index| index > 0)?))));
    indexed.unwrap_or((path, None))
}

/// The text of a document, in the encoding that its byte-order mark or its declaration names.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let declared = match Reader::from_reader(bytes).read_event() {
        Ok(Event::Decl(declaration)) => {
            declaration.encoding().and_then(|name| Encoding::for_label(name.ok()?.as_bytes()))
        }
        _ => None,
    };
    let (text, encoding, malformed) = declared.map_or(UTF_8, Encoding::output_encoding).decode(bytes);
    if malformed {
        bail!("it is not {} text", encoding.name());
    }
    Ok(text.into())
}

impl Element {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The same, with one more child.
    pub fn with(self, child: Self) -> Self {
        self.with_all([child])
    }

    pub fn with_all(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// The same, with one more child that holds `value`.
    pub fn field(self, name: &str, value: impl ToString) -> Self {
        self.fields(name, [value])
    }

    /// The same, with a child for each of `values`.
    pub fn fields(self, name: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.with_all(values.into_iter().map(|value| Self { text: value.to_string(), ..Self::new(name) }))
    }

    pub fn with_attribute(mut self, name: &str, value: &str) -> Self {
        self.attributes.push((name.into(), value.into()));
        self
    }

    pub fn local_name(&self) -> &str {
        local(&self.name)
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(written, _)| local(written) == name).map(|(_, value)| value.as_str())
    }

    /// Its children of one name, less those that are marked as nil.
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.local_name() == name && !child.is_nil())
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.all(name).next()
    }

    /// The child that must be there.
    pub fn need(&self, name: &str) -> Result<&Self> {
        self.child(name).ok_or_else(|| error!("<{}> lacks <{name}>", self.local_name()))
    }

    /// The text of a child, unless that is absent or empty.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.child(name).map(|child| child.text.as_str()).filter(|text| !text.is_empty())
    }

    pub fn texts(&self, name: &str) -> Vec<String> {
        self.all(name).map(|child| child.text.clone()).collect()
    }

    /// Every element at a path such as `Features/Size`.
    pub fn select(&self, path: &str) -> Vec<&Self> {
        let step = |found: Vec<_>, name| found.into_iter().flat_map(|one: &Self| one.all(name)).collect();
        path.split('/').fold(vec![self], step)
    }

    /// The values at `path` with commas between them, or the one at `occurrence`, from 1.
    pub fn joined(&self, path: &str, occurrence: Option<u32>) -> Option<String> {
        let mut values =
            self.select(path).into_iter().map(|found| found.text.as_str()).filter(|text| !text.is_empty());
        match occurrence {
            Some(occurrence) => values.nth((occurrence as usize).checked_sub(1)?).map(String::from),
            None => values.next().map(|first| values.fold(first.to_owned(), |all, next| all + "," + next)),
        }
    }

    /// The child of this name, which is added if there is none.
    pub fn entry(&mut self, name: &str) -> &mut Self {
        let position =
            self.children.iter().position(|child| child.local_name() == name).unwrap_or_else(|| {
                self.children.push(Self::new(name));
                self.children.len() - 1
            });
        &mut self.children[position]
    }

    pub fn is_nil(&self) -> bool {
        matches!(self.attribute("nil"), Some("true" | "1"))
    }

    /// Reads a document.
    pub fn parse(text: &str) -> Result<Self> {
        match <[Self; 1]>::try_from(Self::parse_all(text)?) {
            Ok([root]) => Ok(root),
            Err(roots) => bail!("the XML has {} root elements, not one", roots.len()),
        }
    }

    /// Reads a document that a careless program has saved. It may repeat an attribute, hold characters that XML
    /// forbids, and have anything around its root.
    pub fn parse_leniently(text: &str) -> Result<Self> {
        Self::read_roots(text, Rules::Lenient)?.pop().ok_or_else(|| error!("the XML has no element"))
    }

    /// Reads elements that stand one after another.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        Self::read_roots(text, Rules::Strict)
    }

    fn read_roots(text: &str, rules: Rules) -> Result<Vec<Self>> {
        let mut reader = Reader::from_str(text);
        read(&mut reader, rules).map_err(|error| {
            let before = text.as_bytes().iter().take(reader.buffer_position() as usize);
            error.context(format!("bad XML on line {}", 1 + before.filter(|&&byte| byte == b'\n').count()))
        })
    }

    pub fn to_xml(&self) -> String {
        let mut xml = String::with_capacity(256);
        self.write(&mut xml);
        xml
    }

    pub fn write(&self, xml: &mut String) {
        xml.extend(["<", &self.name]);
        for (name, value) in &self.attributes {
            // A reader takes a bare line break or tab in an attribute for a space.
            let value = escape(value).replace('\n', "&#10;").replace('\t', "&#9;");
            xml.extend([" ", name, "=\"", &value, "\""]);
        }
        if self.text.is_empty() && self.children.is_empty() {
            return xml.push_str("/>");
        }
        xml.extend([">", &partial_escape(&self.text)]);
        self.children.iter().for_each(|child| child.write(xml));
        xml.extend(["</", &self.name, ">"]);
    }
}

/// Fails if `text` has a character that XML 1.0 can't hold, even escaped.
pub fn check_characters(text: &str) -> Result<()> {
    let forbidden = |letter: &char| matches!(letter, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    match text.chars().find(forbidden) {
        Some(letter) => bail!("XML can't hold the character U+{:04X}", letter as u32),
        None => Ok(()),
    }
}

/// Whether `name` can name an element that has no prefix.
pub fn is_name(name: &str) -> bool {
    name.starts_with(|letter: char| letter.is_alphabetic() || letter == '_')
        && name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter))
}

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    Strict,
    Lenient,
}

impl Rules {
    fn check_characters(self, text: &str) -> Result<()> {
        if self == Self::Strict { check_characters(text) } else { Ok(()) }
    }

    fn max_depth(self) -> usize {
        if self == Self::Strict { MAX_DEPTH } else { 2 * MAX_DEPTH }
    }
}

fn read(reader: &mut Reader<&[u8]>, rules: Rules) -> Result<Vec<Element>> {
    let mut parents = Vec::new();
    let mut current = Element::default();
    let mut count = 0;
    reader.config_mut().expand_empty_elements = true;
    loop {
        match reader.read_event()? {
            Event::Start(tag) => {
                count += 1;
                if parents.len() == rules.max_depth() {
                    bail!("elements nest more than {} deep", rules.max_depth());
                } else if count > MAX_ELEMENTS {
                    bail!("there are more than {MAX_ELEMENTS} elements");
                }
                parents.push(std::mem::replace(&mut current, open(&tag, rules)?));
            }
            Event::End(_) => {
                let Some(parent) = parents.pop() else { bail!("an end tag has no start tag") };
                let mut done = std::mem::replace(&mut current, parent);
                rules.check_characters(&done.text)?;
                if !done.children.is_empty() && done.text.trim().is_empty() {
                    done.text.clear();
                }
                current.children.push(done);
                if parents.is_empty() && rules == Rules::Lenient {
                    return Ok(current.children);
                }
            }
            Event::Text(text) => current.text.push_str(&text.xml10_content()),
            Event::CData(text) => current.text.push_str(&text.xml10_content()),
            Event::GeneralRef(name) => match (name.resolve_char_ref()?, resolve_xml_entity(&name)) {
                (Some(letter), _) => current.text.push(letter),
                (_, Some(text)) => current.text.push_str(text),
                _ => bail!("`&{};` is not one of XML's own entities", &*name),
            },
            Event::DocType(_) if rules == Rules::Strict => bail!("a DOCTYPE is not allowed"),
            Event::Eof if !parents.is_empty() => bail!("it ends inside <{}>", current.name),
            Event::Eof if !current.text.trim().is_empty() => bail!("there is text outside any element"),
            Event::Eof => return Ok(current.children),
            Event::DocType(_) | Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => {}
        }
    }
}

fn open(tag: &BytesStart, rules: Rules) -> Result<Element> {
    let mut element = Element::new(tag.name().into_inner());
    for attribute in tag.attributes().with_checks(rules == Rules::Strict) {
        let attribute = attribute?;
        let value = attribute.normalized_value(XmlVersion::default())?;
        rules.check_characters(&value)?;
        element.attributes.push((attribute.key.into_inner().into(), value.into()));
    }
    Ok(element)
}
