//! The elements and attributes of a document in a tXMLMap.

use super::super::tree::{Paths, declaration};
use crate::project::{Attributes, Column, Element};

/// An element or an attribute of a document's tree.
pub struct Place<'a> {
    pub path: String,
    pub node: &'a Element,
}

/// The columns of a table that are documents.
pub fn documents(table: &Element) -> impl Iterator<Item = &Element> {
    table.children.iter().filter(|node| node.child("children").is_some())
}

/// All the places in a document, in order.
pub fn places(document: &Element) -> Vec<Place<'_>> {
    fn add<'a>(parent: &'a Element, above: &str, paths: &mut Paths, places: &mut Vec<Place<'a>>) {
        for node in parent.all("children") {
            let path = match node.get("nodeType") {
                "ATTRIBUT" => format!("{above}/@{}", node.get("name")),
                "NAME_SPACE" => declaration(above, node.get("name").trim_start_matches("(default)")),
                _ => paths.next(above, node.get("name")),
            };
            places.push(Place { path: path.clone(), node });
            add(node, &path, paths, places);
        }
    }
    let mut places = Vec::new();
    add(document, "", &mut Paths::default(), &mut places);
    places
}

/// The loops of a document, or else its root.
pub fn loops<'p, 'a>(places: &'p [Place<'a>]) -> Vec<&'p Place<'a>> {
    let loops: Vec<_> = places.iter().filter(|place| place.node.is("loop")).collect();
    if loops.is_empty() { places.iter().take(1).collect() } else { loops }
}

/// The places in the order that Talend writes them. It adds the elements of several loops at the ends of their parents.
pub fn as_written<'p, 'a>(places: &'p [Place<'a>]) -> Vec<&'p Place<'a>> {
    let mut written: Vec<_> = places.iter().collect();
    if loops(places).len() > 1 {
        written.sort_by_cached_key(|place| {
            let way_down = places.iter().enumerate().filter(|(_, outer)| place.is_within(outer));
            way_down.map(|(position, outer)| (outer.node.is("loop"), position)).collect::<Vec<_>>()
        });
    }
    written
}

/// The node under `data` that a reference such as `//@node.3/@nodeData/@inputTrees.0/@nodes.1` names.
pub fn resolve<'a>(data: &'a Element, reference: &str) -> Option<&'a Element> {
    reference.split_once("/@nodeData/@")?.1.split("/@").try_fold(data, |parent, step| {
        let (name, position) = step.split_once('.')?;
        parent.children.iter().filter(|child| child.name == name).nth(position.parse().ok()?)
    })
}

impl PartialEq for Place<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Place<'_> {
    /// A column for its value, under a name that is not taken.
    pub fn column(&self, is_taken: impl Fn(&str) -> bool) -> Column {
        let last = self.path.rsplit(['/', ':', '@']).next().unwrap_or_default();
        let stem = format!("xml_{}", last.replace(|letter: char| !letter.is_alphanumeric(), "_"));
        let mut names =
            (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
        let name = names.find(|name| !is_taken(name)).unwrap_or_default();
        let pattern = self.node.get("pattern").into();
        Column { pattern, nullable: self.node.is("nullable"), ..Column::new(&name, self.node.get("type")) }
    }

    pub fn is_within(&self, outer: &Self) -> bool {
        self.path.strip_prefix(&outer.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}
