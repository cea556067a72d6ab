//! The tree that Talend's XML writers keep in the tables `ROOT`, `GROUP` and `LOOP`.

use std::collections::HashMap;

use crate::{project::Row, translate::Step};

/// An element or an attribute that has a column or fixed text, or an element with nothing in it.
pub struct Leaf<'a> {
    pub path: String,
    pub column: &'a str,
    pub fixed: &'a str,
}

#[derive(Default)]
pub struct Tree<'a> {
    pub each: String,
    pub groups: Vec<String>,
    pub leaves: Vec<Leaf<'a>>,
}

/// Gives each element a path of its own, such as `/a/b[2]` for the second `b`.
#[derive(Default)]
pub struct Paths(HashMap<String, usize>);

impl Paths {
    pub fn next(&mut self, parent: &str, name: &str) -> String {
        let path = format!("{parent}/{name}");
        let count = self.0.entry(path.clone()).or_default();
        *count += 1;
        if *count == 1 { path } else { format!("{path}[{count}]") }
    }
}

/// The path of the attribute that declares a namespace's prefix.
pub fn declaration(element: &str, prefix: &str) -> String {
    match prefix.trim() {
        "" => format!("{element}/@xmlns"),
        prefix => format!("{element}/@xmlns:{prefix}"),
    }
}

impl<'a> Tree<'a> {
    pub fn read(step: &Step<'a>) -> Self {
        Self::of_rows(step, |row| Some(row.get("COLUMN")))
    }

    /// The tree of one of a writer's several inputs, whose rows name their columns as `input:column`.
    pub fn of_input(step: &Step<'a>, input: &str) -> Self {
        Self::of_rows(step, |row| {
            let (owner, column) = row.get("COLUMN").split_once(':').unwrap_or((row.get("COLUMN"), ""));
            (owner == input).then_some(column)
        })
    }

    /// `column_of` gives the column of each row that belongs to the tree.
    fn of_rows(step: &Step<'a>, column_of: impl Fn(&'a Row) -> Option<&'a str>) -> Self {
        let tables = ["ROOT", "GROUP", "LOOP"].into_iter();
        let mut rows: Vec<(&str, &Row)> =
            tables.flat_map(|table| step.rows(table).iter().map(move |row| (table, row))).collect();
        rows.sort_by_key(|(_, row)| row.get("ORDER").parse::<u32>().unwrap_or(0));
        step.ignore(&["MAP"]);

        let (mut tree, mut paths) = (Self::default(), Paths::default());
        // Each of Talend's paths, and the latest element that has it.
        let (mut latest, mut element) = (HashMap::<&str, String>::new(), String::new());
        for (table, row) in rows {
            let Some(column) = column_of(row) else { continue };
            let (name, kind) = (row.get("PATH"), row.get("ATTRIBUTE"));
            let path = match kind {
                "attri" => format!("{element}/@{name}"),
                "ns" => declaration(&element, name),
                _ => {
                    let (above, own) = name.rsplit_once('/').unwrap_or(("", name));
                    element = paths.next(latest.get(above).map_or(above, String::as_str), own);
                    latest.insert(name, element.clone());
                    element.clone()
                }
            };
            match (table, kind) {
                ("LOOP", "main" | "branch") if tree.each.is_empty() => tree.each.clone_from(&path),
                ("GROUP", "main") => tree.groups.push(path.clone()),
                _ => {}
            }
            let leaf = Leaf { path, column, fixed: row.get("VALUE") };
            // An element that has more inside it needs no entry of its own.
            let holds =
                |outer: &Leaf| leaf.path.strip_prefix(&outer.path).is_some_and(|rest| rest.starts_with('/'));
            let is_unmapped_attribute = leaf.is_empty() && leaf.path.contains('@');
            if !is_unmapped_attribute || step.flag("ADD_UNMAPPED_ATTRIBUTE") {
                tree.leaves.pop_if(|last| last.is_empty() && holds(last));
                tree.leaves.push(leaf);
            }
        }
        tree
    }
}

impl Leaf<'_> {
    pub fn is_empty(&self) -> bool {
        self.column.is_empty() && self.fixed.is_empty()
    }
}
