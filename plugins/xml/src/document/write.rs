//! A node as XML text.

use std::collections::HashSet;

use quick_xml::escape::partial_escape;

use super::{Document, Id, Kind};

impl Document<'_> {
    /// A node's XML. An element takes along the namespaces that it inherits, so that it stands alone.
    pub fn to_xml(&self, id: Id) -> String {
        let mut xml = String::new();
        self.write(id, true, &mut xml);
        xml
    }

    fn write(&self, id: Id, outermost: bool, xml: &mut String) {
        let (name, text) = (self.name(id), self.own_text(id));
        let mut content =
            self.siblings(id + 1, self.node(id).end).filter(|&id| !self.kind(id).is_in_tag()).peekable();
        match self.kind(id) {
            Kind::Root => content.for_each(|inner| self.write(inner, false, xml)),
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
                    self.write(attribute, false, xml);
                }
                if content.peek().is_none() {
                    return xml.push_str("/>");
                }
                xml.push('>');
                content.for_each(|inner| self.write(inner, false, xml));
                xml.extend(["</", name, ">"]);
            }
        }
    }
}
