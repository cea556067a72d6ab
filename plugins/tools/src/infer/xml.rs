//! The rows and the columns of an XML file.

use std::collections::HashSet;

use quick_xml::events::{BytesStart, Event};
use rowmill_sdk::prelude::*;

use super::tree::{self, Leaf, Tree};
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
    tree::each_text(&elements(&reader), limit, |xml| shapes.add(xml, false))?;

    let (mut leaves, mut repeats) = (IndexMap::new(), Vec::new());
    for (names, shape) in &shapes.0 {
        let path = if names.len() == 1 { ".".into() } else { names[1..].join("/") };
        let is_inside_repeat = (2..names.len()).any(|length| shapes.0[&names[..length]].repeats);
        let is_value = shape.has_text || !(shape.has_elements || shape.has_attributes);
        if shape.repeats && !is_inside_repeat {
            repeats.push(path);
        } else if is_value && !is_inside_repeat {
            let local = |name: &String| name.rsplit(':').next().unwrap_or_default().to_owned();
            let words: Vec<_> = names[usize::from(names.len() > 1)..].iter().map(local).collect();
            leaves.insert(path, Leaf { name: words.join(" "), are_strings: false, is_always_null: false });
        }
    }
    Ok(Tree { reader, leaves, repeats })
}

/// Calls `visit` with each name, attribute and text that is outside the rows.
pub fn around_rows(reader: &Reader, visit: &mut impl FnMut(&str)) -> Result<()> {
    let found = find_loop(reader)?;
    let rows: Vec<_> = found.split('/').skip(2).collect();
    if rows.is_empty() {
        return Ok(());
    }
    let children = reader.clone().with("loop", "/*/*");
    visit(&found);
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

/// In name order. They are asked of the first child, since the root as a row would be the whole file.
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
    Ok(attributes)
}

/// The reader that gives each element of its loop as XML.
fn elements(reader: &Reader) -> Reader {
    reader.clone().with_texts([("xml", ".")]).with("as_xml", vec!["xml"])
}

/// The outermost element that repeats and holds something. If none does, the one under the wrappers.
fn find_loop(reader: &Reader) -> Result<String> {
    let children = reader.clone().with("loop", "/*/*");
    let (mut root, mut shapes) = (None, Shapes::default());
    tree::each_text(&children.clone().with_texts([("root", "name(..)")]), 1, |name| {
        root = Some(name.to_owned());
        Ok(())
    })?;
    tree::each_text(&elements(&children), LOOKED_AT, |xml| shapes.add(xml, true))?;
    let Some(root) = root else { return Ok("/*".into()) };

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
            if key.as_namespace_binding().is_none() && !key.as_ref().starts_with("xsi:") {
                self.0[names].has_attributes = true;
                self.0.entry([names, &[format!("@{}", key.as_ref())]].concat()).or_default().count += 1;
            }
        }
        Ok(())
    }
}
