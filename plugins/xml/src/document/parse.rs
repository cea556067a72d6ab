//! Builds a document from text, and refuses one that is not well formed.

use std::rc::Rc;

use quick_xml::{
    Reader, XmlVersion,
    escape::{EscapeError, resolve_xml_entity},
    events::{BytesRef, BytesStart, Event, attributes::Attribute},
};
use rowmill_sdk::{Error, Result, bail, error};
use rowmill_sdk_text::{SharedText, Span, quoted};

use super::{Document, Id, Kind, Node, ROOT, declarations::Declarations};

/// How deep elements may nest.
pub const MAX_DEPTH: usize = 1000;
/// How deep entities may nest.
const MAX_ENTITY_DEPTH: usize = 16;

/// Why a text is no XML document.
#[derive(Debug)]
pub struct Malformed {
    /// The byte at which that showed.
    pub offset: usize,
    pub error: Error,
}

impl<'s> Document<'s> {
    /// Reads at most [`SharedText::MAX_LEN`] bytes. Nothing outside `source` is ever opened.
    pub fn parse(source: &'s str) -> Result<Self, Malformed> {
        let mut builder = Builder {
            document: Document {
                source,
                decoded: String::new(),
                nodes: Vec::with_capacity(source.len() / 12),
            },
            open: ROOT,
            depth: 0,
            has_root: false,
            has_returns: memchr::memchr(b'\r', source.as_bytes()).is_some(),
            declarations: Rc::default(),
            allowance: (10 * source.len() + (64 << 10)).min(SharedText::MAX_LEN / 4),
        };
        builder.push(Kind::Root, "", "");
        builder.read(source, 0)?;
        if !builder.has_root {
            return Err(Malformed { offset: source.len(), error: error!("there is no XML element in it") });
        }
        builder.close();
        Ok(builder.document)
    }
}

struct Builder<'s> {
    document: Document<'s>,
    /// The element that new nodes go into.
    open: Id,
    depth: usize,
    has_root: bool,
    /// Whether any line end needs to be turned into `\n`.
    has_returns: bool,
    declarations: Rc<Declarations>,
    /// How many more bytes entities and defaults may add.
    allowance: usize,
}

impl Builder<'_> {
    /// Adds the nodes of the document, or of an entity that is `nesting` deep in it.
    fn read(&mut self, text: &str, nesting: usize) -> Result<(), Malformed> {
        let (mut reader, depth) = (Reader::from_str(text), self.depth);
        loop {
            let offset = reader.buffer_position() as usize;
            let outcome = match reader.read_event() {
                Ok(Event::Eof) if self.depth == depth => return Ok(()),
                Ok(event) => self.take(event, nesting),
                Err(error) => Err(not_well_formed(error)),
            };
            outcome.map_err(|error| Malformed { offset, error })?;
        }
    }

    #[inline]
    fn take(&mut self, event: Event, nesting: usize) -> Result<()> {
        match event {
            Event::Start(tag) => self.open(&tag)?,
            Event::End(_) => self.close(),
            Event::Empty(tag) => {
                self.open(&tag)?;
                self.close();
            }
            Event::Text(text) if self.has_returns => self.add_text(&text.xml10_content())?,
            Event::Text(text) => self.add_text(&text)?,
            Event::CData(text) => self.add_text(&text.xml10_content())?,
            Event::GeneralRef(reference) => self.expand(&reference, nesting)?,
            Event::Comment(text) => drop(self.push(Kind::Comment, "", &text.xml10_content())),
            Event::PI(it) => drop(self.push(Kind::Instruction, it.target(), it.content().trim_start())),
            Event::DocType(_) if self.has_root => bail!("a DOCTYPE stands after the root element has begun"),
            Event::DocType(text) => self.declarations = Rc::new(Declarations::read(&text)),
            Event::Decl(_) => {}
            Event::Eof => bail!("it ends before `<{}>` is closed", self.document.name(self.open)),
        }
        Ok(())
    }

    #[inline]
    fn open(&mut self, tag: &BytesStart) -> Result<()> {
        let name = tag.name().0;
        if !name.starts_with(|first: char| first.is_alphabetic() || first == '_' || first == ':') {
            return Err(error!("{} is not a tag", quoted(&format!("<{}>", &**tag)))
                .help("in text, write `<` as `&lt;`"));
        }
        if self.depth == 0 && std::mem::replace(&mut self.has_root, true) {
            bail!("`<{name}>` stands after the root element, and a document has only one");
        }
        if self.depth == MAX_DEPTH {
            bail!("its elements nest more than {MAX_DEPTH} deep");
        }
        self.open = self.push(Kind::Element, name, "");
        self.depth += 1;
        if tag.len() > name.len() {
            for attribute in tag.attributes() {
                self.add_attribute(
                    &attribute
                        .map_err(|error| not_well_formed(error.into()).context(format!("in `<{name}>`")))?,
                )?;
            }
        }
        if !self.declarations.defaults.is_empty() {
            for (key, value) in self.declarations.clone().defaults.get(name).into_iter().flatten() {
                spend(&mut self.allowance, key.len() + value.len())?;
                if tag.try_get_attribute(key)?.is_none() {
                    self.add_attribute(&Attribute { key: quick_xml::name::QName(key), value: value.into() })?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn close(&mut self) {
        let end = self.document.nodes.len() as Id;
        let element = &mut self.document.nodes[self.open as usize];
        (element.end, self.open) = (end, element.parent);
        self.depth = self.depth.saturating_sub(1);
    }

    fn add_attribute(&mut self, attribute: &Attribute) -> Result<()> {
        let mut refusal = None;
        let value = attribute.normalized_value_with(XmlVersion::Explicit1_0, MAX_ENTITY_DEPTH, |name| {
            let declared = || entity(&self.declarations, name, &mut self.allowance);
            resolve_xml_entity(name).map_or_else(declared, Ok).map_err(|error| refusal = Some(error)).ok()
        });
        let value = value.map_err(|error| refusal.unwrap_or_else(|| not_well_formed(error)))?;
        let name = attribute.key.0;
        let kind =
            if name == "xmlns" || name.starts_with("xmlns:") { Kind::Namespace } else { Kind::Attribute };
        self.push(kind, name, &value);
        Ok(())
    }

    fn expand(&mut self, reference: &BytesRef, nesting: usize) -> Result<()> {
        if let Some(letter) = reference.resolve_char_ref().map_err(not_well_formed)? {
            return self.add_text(letter.encode_utf8(&mut [0; 4]));
        }
        if let Some(text) = resolve_xml_entity(reference) {
            return self.add_text(text);
        }
        if nesting == MAX_ENTITY_DEPTH {
            bail!("its entities nest more than {MAX_ENTITY_DEPTH} deep");
        }
        let declarations = self.declarations.clone();
        let text = entity(&declarations, reference, &mut self.allowance)?;
        self.read(text, nesting + 1).map_err(|malformed| malformed.error)
    }

    /// Text that follows text, as around an entity or CDATA, joins its node.
    #[inline]
    fn add_text(&mut self, text: &str) -> Result<()> {
        if self.depth == 0 {
            if !text.trim().is_empty() {
                bail!("{} stands outside the root element, so this is not XML", quoted(text.trim()));
            }
            return Ok(());
        }
        let Document { source, decoded, nodes } = &mut self.document;
        match nodes.last_mut() {
            Some(last) if last.kind == Kind::Text && last.parent == self.open => {
                if let Some(before) = source.get(last.value.range()) {
                    last.value.start = (source.len() + decoded.len()) as u32;
                    decoded.push_str(before);
                }
                decoded.push_str(text);
                last.value.end = (source.len() + decoded.len()) as u32;
            }
            _ if text.is_empty() => {}
            _ => drop(self.push(Kind::Text, "", text)),
        }
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, name: &str, value: &str) -> Id {
        let id = self.document.nodes.len() as Id;
        let prefix = name.bytes().position(|byte| byte == b':').map_or(0, |colon| colon as u32 + 1);
        let (name, value) = (self.span(name), self.span(value));
        let node =
            Node { kind, parent: self.open, end: id + 1, name, local_start: name.start + prefix, value };
        self.document.nodes.push(node);
        id
    }

    /// Where a text is in the source. One that is no part of the source is copied.
    #[inline(always)]
    fn span(&mut self, text: &str) -> Span {
        if text.is_empty() {
            return Span::default();
        }
        let Document { source, decoded, .. } = &mut self.document;
        let mut start = text.as_ptr().addr().wrapping_sub(source.as_ptr().addr());
        if start >= source.len() {
            start = source.len() + decoded.len();
            decoded.push_str(text);
        }
        Span::new(start, start + text.len())
    }
}

/// The text of a declared entity, which is taken from the allowance.
fn entity<'d>(declarations: &'d Declarations, name: &str, allowance: &mut usize) -> Result<&'d str> {
    match declarations.entities.get(name) {
        Some(Some(text)) => spend(allowance, text.len()).map(|()| text.as_str()),
        Some(None) => bail!("`&{name};` is an external entity, and those are never fetched"),
        None => Err(error!("the entity {} is not declared in the document", quoted(&format!("&{name};")))
            .help("write the character itself, or its number, as in `&#160;`; write `&` as `&amp;`")),
    }
}

fn spend(allowance: &mut usize, bytes: usize) -> Result<()> {
    let left = allowance.checked_sub(bytes);
    *allowance = left.ok_or_else(|| error!("its entities expand to more than 10 times its size"))?;
    Ok(())
}

fn not_well_formed(error: quick_xml::Error) -> Error {
    use quick_xml::{Error::*, errors::IllFormedError::UnclosedReference};
    let cause = match error {
        IllFormed(UnclosedReference) | Escape(EscapeError::UnterminatedEntity(_)) => {
            "an `&` starts no entity; write it as `&amp;`".into()
        }
        IllFormed(cause) => cause.to_string(),
        Syntax(cause) => cause.to_string(),
        InvalidAttr(cause) => cause.to_string(),
        other => other.to_string(),
    };
    error!("the XML is not well formed: {cause}")
}
