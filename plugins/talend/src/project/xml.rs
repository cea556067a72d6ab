//! XML as Talend writes it: all in attributes, under namespaces that change with its version.

use quick_xml::{
    Reader, XmlVersion,
    events::{BytesStart, Event},
};
use rowmill_sdk::{Result, bail};

const MAX_DEPTH: usize = 200;

/// An element, known by its local name.
#[derive(Clone, Default)]
pub struct Element {
    pub name: String,
    attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
}

impl Element {
    /// The root of a document.
    pub fn parse(text: &str) -> Result<Self> {
        let (mut reader, mut open) = (Reader::from_str(text), Vec::new());
        loop {
            let closed = match reader.read_event()? {
                Event::Start(_) if open.len() == MAX_DEPTH => bail!("elements nest over {MAX_DEPTH} deep"),
                Event::Start(tag) => {
                    open.push(Self::new(&tag)?);
                    None
                }
                Event::Empty(tag) => Some(Self::new(&tag)?),
                Event::End(_) => open.pop(),
                Event::Eof => bail!("the file ends too soon"),
                _ => None,
            };
            match (closed, open.last_mut()) {
                (Some(root), None) => return Ok(root),
                (Some(child), Some(parent)) => parent.children.push(child),
                (None, _) => {}
            }
        }
    }

    fn new(tag: &BytesStart) -> Result<Self> {
        let mut element = Self { name: tag.local_name().into_inner().into(), ..Self::default() };
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::default())?;
            let value = if value.contains('\r') { value.replace("\r\n", "\n") } else { value.into() };
            element.attributes.push((attribute.key.into_inner().into(), value));
        }
        Ok(element)
    }

    pub fn with(name: &str, attributes: &[(&str, &str)]) -> Self {
        let attributes = attributes.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Self { name: name.into(), attributes, children: Vec::new() }
    }

    /// The same, with every attribute here and below changed.
    pub fn with_values(self, change: &impl Fn(&str) -> String) -> Self {
        Self {
            name: self.name,
            attributes: self.attributes.into_iter().map(|(name, value)| (name, change(&value))).collect(),
            children: self.children.into_iter().map(|child| child.with_values(change)).collect(),
        }
    }

    /// Whether any attribute here or below holds `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.attributes.iter().any(|(_, value)| value.contains(text))
            || self.children.iter().any(|child| child.mentions(text))
    }

    /// An attribute, or nothing if it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.attributes.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    /// Changes the value of each attribute, here and below.
    pub fn respell(&mut self, respell: &impl Fn(&str, &str) -> String) {
        self.attributes.iter_mut().for_each(|(name, value)| *value = respell(name, value));
        self.children.iter_mut().for_each(|child| child.respell(respell));
    }

    /// Puts `prefix` ahead of the names by which a map's tables refer to `rows`.
    pub fn respell_tables(&mut self, rows: &[String], prefix: &str) {
        for (name, value) in self.children.iter_mut().flat_map(|table| &mut table.attributes) {
            if matches!(name.as_str(), "name" | "isJoinTableOf") && rows.contains(value) {
                value.insert_str(0, &format!("{prefix}_"));
            }
        }
    }

    pub fn is(&self, flag: &str) -> bool {
        self.get(flag) == "true"
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }
}
