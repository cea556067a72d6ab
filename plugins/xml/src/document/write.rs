//! A node as XML text.

use std::collections::HashSet;

use quick_xml::escape::partial_escape;

use super::{Axis, Document, Id, Kind};

impl Document<'_> {
    /// A node's XML. An element takes along the namespaces that it inherits, so that it stands alone.
    pub fn to_xml(&self, id: Id) -> String {
        let mut xml = String::new();
        self.write(id, true, None, &mut xml);
        xml
    }

    /// The same, with each element on a line of its own, unless there is text beside it.
    pub fn to_indented_xml(&self, id: Id, line_separator: &str, indent: &str) -> String {
        let mut xml = String::new();
        self.write(id, true, Some((line_separator, indent)), &mut xml);
        xml
    }

    /// Whether a node holds elements, with nothing but white space between them.
    fn has_only_elements(&self, id: Id) -> bool {
        let is_text = |inner| self.kind(inner) == Kind::Text && !self.own_text(inner).trim_ascii().is_empty();
        self.elements(id).next().is_some() && !self.search(Axis::Child, id, is_text)
    }

    /// `spacing` is what starts a line at this node's depth, and what each level adds to that.
    fn write(&self, id: Id, outermost: bool, spacing: Option<(&str, &str)>, xml: &mut String) {
        let (name, text) = (self.name(id), self.own_text(id));
        let mut content =
            self.siblings(id + 1, self.node(id).end).filter(|&id| !self.kind(id).is_in_tag()).peekable();
        match self.kind(id) {
            Kind::Root => content.for_each(|inner| self.write(inner, false, None, xml)),
            Kind::Text => xml.push_str(&partial_escape(text).replace('\r', "&#13;")),
            Kind::Comment => xml.extend(["<!--", text, "-->"]),
            Kind::Instruction => xml.extend(["<?", name, " ", text, "?>"]),
            Kind::Attribute | Kind::Namespace => {
                let escapes = [('"', "&quot;"), ('\t', "&#9;"), ('\n', "&#10;"), ('\r', "&#13;")];
                let value = escapes
                    .iter()
                    .fold(partial_escape(text).into_owned(), |value, (from, to)| value.replace(*from, to));
                xml.extend([name, "=\"", &value, "\""]);
            }
            Kind::Element => {
                xml.extend(["<", name]);
                let inherited = outermost.then(|| self.declarations_in_scope(id)).into_iter().flatten();
                let mut written = HashSet::new();
                for attribute in self.in_tag(id).chain(inherited).filter(|&id| written.insert(self.name(id)))
                {
                    xml.push(' ');
                    self.write(attribute, false, None, xml);
                }
                if content.peek().is_none() {
                    return xml.push_str("/>");
                }
                xml.push('>');
                match spacing.filter(|_| self.has_only_elements(id)) {
                    Some((line, indent)) => {
                        let inner_line = [line, indent].concat();
                        for inner in content.filter(|&inner| self.kind(inner) != Kind::Text) {
                            xml.push_str(&inner_line);
                            self.write(inner, false, Some((&inner_line, indent)), xml);
                        }
                        xml.push_str(line);
                    }
                    None => content.for_each(|inner| self.write(inner, false, None, xml)),
                }
                xml.extend(["</", name, ">"]);
            }
        }
    }
}
