//! An XML document as one list of nodes in document order, which point into its text.

mod axes;
mod declarations;
mod parse;
mod write;

use std::borrow::Cow;

pub use axes::Axis;
pub use parse::MAX_DEPTH;
use rowmill_sdk_text::Span;

/// A node's place in document order. An element is followed by its attributes, then its content.
pub type Id = u32;

/// The node above the root element.
pub const ROOT: Id = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Root,
    Element,
    Attribute,
    /// An `xmlns` attribute.
    Namespace,
    Text,
    Comment,
    Instruction,
}

impl Kind {
    /// Whether it stands inside a start tag.
    pub fn is_in_tag(self) -> bool {
        matches!(self, Self::Attribute | Self::Namespace)
    }
}

#[derive(Clone, Copy)]
struct Node {
    kind: Kind,
    parent: Id,
    /// The node after its last descendant.
    end: Id,
    name: Span,
    /// Where its name goes on after the prefix and its colon.
    local_start: u32,
    value: Span,
}

pub struct Document<'s> {
    source: &'s str,
    /// Text that differs from the source, such as that with entities. Its spans go on from the source's end.
    decoded: String,
    nodes: Vec<Node>,
}

impl Document<'_> {
    #[inline]
    fn node(&self, id: Id) -> &Node {
        &self.nodes[id as usize]
    }

    #[inline]
    fn text(&self, span: Span) -> &str {
        match (span.start as usize).checked_sub(self.source.len()) {
            None => &self.source[span.range()],
            Some(start) => &self.decoded[start..start + span.len()],
        }
    }

    #[inline]
    pub fn kind(&self, id: Id) -> Kind {
        self.node(id).kind
    }

    pub fn parent(&self, id: Id) -> Option<Id> {
        (id != ROOT).then(|| self.node(id).parent)
    }

    /// Its name as it is written, with any prefix.
    pub fn name(&self, id: Id) -> &str {
        self.text(self.node(id).name)
    }

    #[inline]
    pub fn local_name(&self, id: Id) -> &str {
        let node = self.node(id);
        self.text(Span { start: node.local_start, end: node.name.end })
    }

    /// The same as comparing its [`Document::local_name`], but most names are ruled out by their length.
    #[inline]
    pub fn has_local_name(&self, id: Id, name: &str) -> bool {
        let node = self.node(id);
        (node.name.end - node.local_start) as usize == name.len() && self.local_name(id) == name
    }

    #[inline]
    pub fn prefix(&self, id: Id) -> &str {
        let node = self.node(id);
        match node.local_start == node.name.start {
            true => "",
            false => self.text(Span { start: node.name.start, end: node.local_start - 1 }),
        }
    }

    /// The namespace that its name is in.
    pub fn namespace(&self, id: Id) -> Option<&str> {
        match (self.kind(id), self.prefix(id)) {
            (Kind::Element, prefix) => self.resolve(prefix, id),
            (Kind::Attribute, prefix) if !prefix.is_empty() => self.resolve(prefix, id),
            _ => None,
        }
    }

    /// The namespace that a prefix stands for at a node. The empty prefix is the default namespace's.
    pub fn resolve(&self, prefix: &str, at: Id) -> Option<&str> {
        if prefix == "xml" {
            return Some("http://www.w3.org/XML/1998/namespace");
        }
        let declared = self.declarations_in_scope(at).find(|&declaration| {
            self.name(declaration).strip_prefix("xmlns").map(|rest| rest.trim_start_matches(':'))
                == Some(prefix)
        });
        declared.map(|declaration| self.own_text(declaration)).filter(|namespace| !namespace.is_empty())
    }

    /// The `xmlns` attributes on a node and above it, nearest first.
    fn declarations_in_scope(&self, at: Id) -> impl Iterator<Item = Id> {
        self.lineage(at)
            .flat_map(|element| self.in_tag(element))
            .filter(|&id| self.kind(id) == Kind::Namespace)
    }

    /// The text of a node that is no element.
    pub fn own_text(&self, id: Id) -> &str {
        self.text(self.node(id).value)
    }

    /// Its text as XPath defines it, which for an element is all the text inside it.
    pub fn string_value(&self, id: Id) -> Cow<'_, str> {
        if !matches!(self.kind(id), Kind::Element | Kind::Root) {
            return self.own_text(id).into();
        }
        let texts = (id + 1..self.node(id).end).filter(|&inner| self.kind(inner) == Kind::Text);
        let mut texts = texts.map(|text| self.own_text(text));
        let mut value = Cow::from(texts.next().unwrap_or_default());
        texts.for_each(|text| value.to_mut().push_str(text));
        value
    }

    /// Whether it says `xsi:nil="true"`, under whatever prefix.
    pub fn is_nil(&self, id: Id) -> bool {
        self.in_tag(id).any(|id| self.has_local_name(id, "nil") && matches!(self.own_text(id), "true" | "1"))
    }

    /// Where it is in the source, or the nearest element around it that has a place there.
    pub fn offset(&self, id: Id) -> usize {
        let starts = self.lineage(id).map(|id| self.node(id).name).filter(|name| !name.is_empty());
        starts.map(|name| name.start as usize).find(|&start| start < self.source.len()).unwrap_or(0)
    }
}
