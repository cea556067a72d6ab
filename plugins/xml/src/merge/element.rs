//! A tree of elements that others can be merged into.

use std::collections::HashMap;

use crate::document::{Axis, Document, Id, Kind};

/// One step of a path, such as `line[2]` or `@id`.
#[derive(Clone, PartialEq)]
pub struct Step {
    name: String,
    /// Its place among those of its name, from 0.
    number: usize,
}

impl Step {
    pub fn new(step: &str) -> Self {
        let numbered = step.strip_suffix(']').and_then(|step| step.split_once('['));
        let numbered = numbered.and_then(|(name, number)| Some((name, number.parse::<usize>().ok()?)));
        let (name, number) = numbered.unwrap_or((step, 1));
        Self { name: name.into(), number: number.saturating_sub(1) }
    }
}

/// An element on the way to a loop's, or the loop's own.
pub struct Level {
    pub step: Step,
    /// For a group, the path of each key.
    pub keys: Option<Vec<Vec<Step>>>,
}

/// Texts are kept as they are spelled in XML.
#[derive(Default)]
pub struct Element {
    /// The name of each, and all of it as it stands in a tag.
    attributes: Vec<(String, String)>,
    text: String,
    children: Vec<Siblings>,
}

/// Elements of one name that follow each other. More are added only at the end, so their positions last.
struct Siblings {
    name: String,
    elements: Vec<Element>,
    indexes: Vec<Index>,
}

/// Where a group's element is, by its keys.
struct Index {
    keys: Vec<Vec<Step>>,
    first_with: HashMap<Vec<String>, usize>,
    /// How many of the elements it covers.
    covered: usize,
}

impl Siblings {
    /// The position of the first element that has these `values` for `keys`.
    fn find(&mut self, keys: &[Vec<Step>], values: &[String]) -> Option<usize> {
        if self.indexes.iter().all(|index| index.keys != keys) {
            self.indexes.push(Index { keys: keys.into(), first_with: HashMap::new(), covered: 0 });
        }
        let index = self.indexes.iter_mut().find(|index| index.keys == keys)?;
        for (position, element) in self.elements.iter().enumerate().skip(index.covered) {
            index.first_with.entry(element.values(keys)).or_insert(position);
        }
        index.covered = self.elements.len();
        index.first_with.get(values).copied()
    }
}

impl Element {
    pub fn read(document: &Document, id: Id) -> Self {
        let attribute = |id| (document.name(id).to_owned(), document.to_xml(id));
        let mut element =
            Self { attributes: document.in_tag(id).map(attribute).collect(), ..Self::default() };
        for inner in document.along(Axis::Child, id) {
            let name = document.name(inner);
            match (document.kind(inner), element.children.last_mut()) {
                (Kind::Text, _) => element.text += &document.to_xml(inner),
                (Kind::Element, Some(last)) if last.name == name => {
                    last.elements.push(Self::read(document, inner))
                }
                (Kind::Element, _) => element.children.push(Siblings {
                    name: name.into(),
                    elements: vec![Self::read(document, inner)],
                    indexes: Vec::new(),
                }),
                _ => {}
            }
        }
        element
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.children.is_empty()
    }

    /// The position of the [`Siblings`] that hold the element at `step`, and its position among them.
    fn locate(&self, step: &Step) -> Option<(usize, usize)> {
        let named = self.children.iter().enumerate().filter(|(_, siblings)| siblings.name == step.name);
        named
            .flat_map(|(run, siblings)| (0..siblings.elements.len()).map(move |at| (run, at)))
            .nth(step.number)
    }

    pub fn child(&self, step: &Step) -> Option<&Self> {
        self.locate(step).map(|(run, at)| &self.children[run].elements[at])
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| known == name).map(|(_, spelled)| spelled.as_str())
    }

    /// The text of each key. One that is missing has none.
    fn values(&self, keys: &[Vec<Step>]) -> Vec<String> {
        keys.iter().map(|path| self.value(path).unwrap_or_default().into()).collect()
    }

    fn value(&self, path: &[Step]) -> Option<&str> {
        match path.split_first() {
            None => Some(&self.text),
            Some((step, _)) if let Some(name) = step.name.strip_prefix('@') => self.attribute(name),
            Some((step, rest)) => self.child(step)?.value(rest),
        }
    }

    /// Takes in the part of `other` that `levels` lead to, and gives about how many bytes that adds.
    pub fn merge(&mut self, mut other: Self, levels: &[Level]) -> usize {
        // What is added may use any of their prefixes.
        for (name, spelled) in other.attributes.drain(..) {
            if name.starts_with("xmlns:") && self.attribute(&name).is_none() {
                self.attributes.push((name, spelled));
            }
        }
        let Some((level, below)) = levels.split_first() else { return 0 };
        // A row of nulls may have left no element.
        let Some((run, at)) = other.locate(&level.step) else { return 0 };
        let (element, name) = (other.children[run].elements.remove(at), &level.step.name);
        let known = match &level.keys {
            _ if below.is_empty() => None,
            Some(keys) => self.find_group(name, keys, &element.values(keys)),
            None => self.locate(&level.step),
        };
        if let Some((run, at)) = known {
            return self.children[run].elements[at].merge(element, below);
        }
        let bytes = element.bytes(name);
        match self.children.iter_mut().rfind(|siblings| siblings.name == *name) {
            Some(siblings) => siblings.elements.push(element),
            None => {
                // It goes ahead of what follows it in its own document.
                let position_of =
                    |next: &Siblings| self.children.iter().position(|known| known.name == next.name);
                let position =
                    other.children[run + 1..].iter().find_map(position_of).unwrap_or(self.children.len());
                let siblings = Siblings { name: name.clone(), elements: vec![element], indexes: Vec::new() };
                self.children.insert(position, siblings);
            }
        }
        bytes
    }

    fn find_group(&mut self, name: &str, keys: &[Vec<Step>], values: &[String]) -> Option<(usize, usize)> {
        let mut named = self.children.iter_mut().enumerate().filter(|(_, siblings)| siblings.name == name);
        named.find_map(|(run, siblings)| Some((run, siblings.find(keys, values)?)))
    }

    fn named_children(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.children.iter().flat_map(|run| run.elements.iter().map(|element| (run.name.as_str(), element)))
    }

    fn bytes(&self, name: &str) -> usize {
        let attributes: usize = self.attributes.iter().map(|(_, spelled)| 1 + spelled.len()).sum();
        let children: usize = self.named_children().map(|(name, child)| child.bytes(name)).sum();
        2 * name.len() + "<></>".len() + attributes + self.text.len() + children
    }

    /// Appends what stands between its tags.
    pub fn write_content(&self, xml: &mut String) {
        xml.push_str(&self.text);
        for (name, child) in self.named_children() {
            xml.extend(["<", name]);
            xml.extend(child.attributes.iter().flat_map(|(_, spelled)| [" ", spelled]));
            if child.is_empty() {
                xml.push_str("/>");
            } else {
                xml.push('>');
                child.write_content(xml);
                xml.extend(["</", name, ">"]);
            }
        }
    }
}
