//! The rows and the columns of an XML file.

use std::collections::HashSet;

use quick_xml::events::{BytesStart, Event};
use rowmill_sdk::prelude::*;

use super::tree::{self, Holds, Leaf, Leaves, Tree};
use crate::reader::Reader;

/// How many of the root's children are looked at to find what repeats.
const LOOKED_AT: usize = 1000;

/// What has been seen of the elements and attributes at each path.
#[derive(Default)]
struct Shapes(IndexMap<Vec<String>, Shape>);

#[derive(Default)]
struct Shape {
    count: usize,
    /// Whether one parent has several.
    repeats: bool,
    has_elements: bool,
    has_attributes: bool,
    has_text: bool,
}

pub fn find(mut reader: Reader, limit: usize) -> Result<Tree> {
    if !reader.settings.contains_key("loop") {
        reader = reader.clone().with("loop", find_loop(&reader)?);
    }
    let mut shapes = Shapes::default();
    let mut rows = 0;
    tree::each_text(&elements(&reader), limit, |xml| {
        rows += 1;
        shapes.add(xml, false)
    })?;

    let mut leaves = Leaves::default();
    let mut repeats = Vec::new();
    for (names, shape) in &shapes.0 {
        if (2..names.len()).any(|length| shapes.0[&names[..length]].repeats) {
            continue;
        }
        let is_mark = names.last().is_some_and(|name| name.starts_with("@xsi:"));
        let is_value = !is_mark && (shape.has_text || !(shape.has_elements || shape.has_attributes));
        if shape.repeats {
            repeats.push(&names[1..]);
        } else if is_value || is_mark || shape.count < rows {
            let leaf = leaves.entry(names[1..].to_vec()).or_insert(Leaf::new(Holds::Shell));
            leaf.count += shape.count;
            if is_value {
                leaf.holds = Holds::Values;
            }
        }
    }
    let folded = tree::fold_rare(&mut leaves, rows);
    repeats.retain(|names| !folded.iter().any(|holder| names.starts_with(holder)));

    let path = |names: &[String]| if names.is_empty() { ".".into() } else { names.join("/") };
    let row_name = shapes.0.keys().next().map_or(&[][..], |names| &names[..1]);
    let leaves = leaves.into_iter().map(|(names, leaf)| {
        let words = if names.is_empty() { row_name } else { &names };
        let words: Vec<_> = words.iter().map(|name| name.rsplit(':').next().unwrap_or_default()).collect();
        (path(&names), Leaf { name: words.join(" "), ..leaf })
    });
    let repeats = repeats.into_iter().map(path).collect();
    Ok(Tree {
        reader,
        leaves: leaves.collect(),
        repeats,
        folded: folded.iter().map(|names| path(names)).collect(),
    })
}

/// Calls `visit` with each name, attribute and text that is outside the rows.
pub fn around_rows(reader: &Reader, visit: &mut impl FnMut(&str)) -> Result<()> {
    let found = find_loop(reader)?;
    let rows: Vec<_> = found.split('/').skip(2).collect();
    visit(&found);
    if rows.is_empty() {
        return Ok(());
    }
    let children = children(reader);
    root_attributes(&children)?.iter().for_each(|attribute| visit(attribute));
    tree::each_text(&elements(&children), usize::MAX, |xml| {
        let (mut events, mut names) = (quick_xml::Reader::from_str(xml), Vec::<String>::new());
        events.config_mut().expand_empty_elements = true;
        loop {
            match events.read_event()? {
                Event::Start(tag) => {
                    names.push(tag.name().as_ref().to_owned());
                    if names == rows {
                        events.read_to_end(tag.name())?;
                        names.pop();
                        continue;
                    }
                    visit(&names.join("/"));
                    for attribute in tag.attributes() {
                        let attribute = attribute?;
                        visit(&format!("{}={:?}", attribute.key.as_ref(), attribute.value));
                    }
                }
                Event::End(_) => drop(names.pop()),
                Event::Text(text) if text.xml10_content().trim().is_empty() => {}
                Event::Comment(_) => {}
                Event::Eof => return Ok(()),
                content => visit(&format!("{content:?}")),
            }
        }
    })
}

/// In name order, and then the namespaces of the root and its first child. They are asked of the first child, since the root as a row would be the whole file.
fn root_attributes(children: &Reader) -> Result<Vec<String>> {
    let ask = |path: &str| {
        let mut answer = String::new();
        tree::each_text(&children.clone().with_texts([("answer", path)]), 1, |text| {
            answer = text.into();
            Ok(())
        })?;
        Ok::<_, Error>(answer)
    };
    let count: usize = ask("count(../@*)")?.parse()?;
    let attributes = (1..=count).map(|at| ask(&format!("concat(name(../@*[{at}]), '=', ../@*[{at}])")));
    let mut attributes = attributes.collect::<Result<Vec<_>>>()?;
    attributes.sort();
    attributes.push(ask("namespace-uri(..)")?);
    attributes.push(ask("namespace-uri()")?);
    Ok(attributes)
}

/// The reader of the root's children, one of which may be a wrapper around all the rows.
fn children(reader: &Reader) -> Reader {
    reader.clone().with("loop", "/*/*").with("max_record_mib", 2047).with("check_names", false)
}

/// The reader that gives each element of its loop as XML.
fn elements(reader: &Reader) -> Reader {
    reader.clone().with_texts([("xml", ".")]).with("as_xml", vec!["xml"])
}

/// The outermost element that repeats and holds something. If none does, the one under the wrappers.
fn find_loop(reader: &Reader) -> Result<String> {
    let children = children(reader);
    let (mut root, mut shapes) = (None, Shapes::default());
    tree::each_text(&children.clone().with_texts([("root", "name(..)")]), 1, |name| {
        root = Some(name.to_owned());
        Ok(())
    })?;
    tree::each_text(&elements(&children), LOOKED_AT, |xml| shapes.add(xml, true))?;
    if root.is_none() {
        tree::each_text(&reader.clone().with("loop", "/*").with_texts([("root", "name()")]), 1, |name| {
            root = Some(name.to_owned());
            Ok(())
        })?;
    }
    let root = root.unwrap_or_else(|| "*".into());

    let holds_something = |shape: &Shape| shape.has_elements || shape.has_attributes;
    let repeating = shapes.0.iter().filter(|(_, shape)| shape.repeats);
    let rank = |(names, shape): &(&Vec<String>, &Shape)| {
        (!holds_something(shape), names.len(), std::cmp::Reverse(shape.count))
    };
    let mut names = repeating.min_by_key(rank).map(|(names, _)| names.clone());
    let names = names.get_or_insert_with(|| {
        let mut names = Vec::new();
        loop {
            let is_child = |own: &[String]| own.len() == names.len() + 1 && own.starts_with(&names);
            let inner: Vec<_> = shapes.0.iter().filter(|(own, _)| is_child(own)).collect();
            match inner[..] {
                [(only, shape)] if holds_something(shape) => names = only.clone(),
                _ => return names,
            }
        }
    });
    Ok([root].iter().chain(names.iter()).map(|name| format!("/{name}")).collect())
}

impl Shapes {
    /// Takes in one element. If they all `share_a_parent`, a second of the same name repeats.
    fn add(&mut self, xml: &str, share_a_parent: bool) -> Result<()> {
        let mut reader = quick_xml::Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        // The names that lead to the open element, and those of the children that each has had.
        let (mut names, mut children) = (Vec::new(), Vec::<HashSet<String>>::new());
        loop {
            match reader.read_event()? {
                Event::Start(tag) => {
                    let name = tag.name().as_ref().to_owned();
                    let is_again = children.last_mut().is_some_and(|known| !known.insert(name.clone()));
                    self.0.get_mut(&names).into_iter().for_each(|parent| parent.has_elements = true);
                    names.push(name);
                    children.push(HashSet::new());
                    let shape = self.0.entry(names.clone()).or_default();
                    shape.repeats |= is_again || (share_a_parent && names.len() == 1 && shape.count > 0);
                    shape.count += 1;
                    self.add_attributes(&tag, &names)?;
                }
                Event::End(_) => drop((names.pop(), children.pop())),
                Event::Text(text) if text.xml10_content().trim().is_empty() => {}
                Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => {
                    self.0.get_mut(&names).into_iter().for_each(|shape| shape.has_text = true);
                }
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn add_attributes(&mut self, tag: &BytesStart, names: &[String]) -> Result<()> {
        for attribute in tag.attributes() {
            let key = attribute?.key;
            if key.as_namespace_binding().is_none() {
                self.0[names].has_attributes |= !key.as_ref().starts_with("xsi:");
                self.0.entry([names, &[format!("@{}", key.as_ref())]].concat()).or_default().count += 1;
            }
        }
        Ok(())
    }
}
