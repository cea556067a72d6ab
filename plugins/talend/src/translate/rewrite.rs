//! Talend's Java, with the names that a Rowmill job has for things.
//!
//! Talend calls a row by its link, as in `row1.price`, and keeps each component's variables in
//! `globalMap`. All else is left as it is.

use std::{collections::HashMap, ops::Range};

use super::{
    Scope,
    passwords::{may_move, typed_passwords},
};
use crate::{
    components,
    java::{self, Code, Kind, Piece},
    project::{Column, Link, Node, Role},
    recipes,
};

/// What becomes of the name of a row that a component sees.
#[derive(Clone, PartialEq)]
pub enum RowName {
    /// The main input, whose columns need no prefix.
    Main,
    Prefix(String),
    /// A lookup that may have no match. Talend's primitives are zero then.
    Missable,
}

pub struct Rewriter<'a> {
    pub scope: &'a Scope<'a>,
    pub node: &'a Node,
    pub rows: &'a HashMap<String, RowName>,
    /// Statements keep `input_row.`, since their locals may hide a column.
    pub is_code: bool,
}

impl Rewriter<'_> {
    pub fn rewrite(&self, java: &str) -> String {
        self.scope.draft.borrow_mut().names_library |= super::jars::names_library(java);
        java::replace(java.trim(), |code, at| {
            if code.is(at, Kind::Name) {
                self.scope.draft.borrow_mut().names.insert(code.text(at).into());
            }
            self.column(code, at)
                .or_else(|| self.whole_row(code, at))
                .or_else(|| self.null_test(code, at))
                .or_else(|| self.global(code, at))
                .or_else(|| self.key(code, at))
                .or_else(|| self.password(code, at))
        })
    }

    /// A string in statements that is a password, or has one in it. Other Java may end up in SQL, where a
    /// value can't stand for every literal.
    fn password(&self, code: &Code, at: usize) -> Option<(Range<usize>, String)> {
        /// Enough tokens to hold a call's name and its arguments so far.
        const LOOKS_BACK: usize = 16;
        let text = (self.is_code && code.is(at, Kind::Text)).then(|| java::unquote(code.text(at)))?;
        let before: String =
            (at.saturating_sub(LOOKS_BACK)..at).map(|at| format!(" {}", code.text(at))).collect();
        let before = before.replace(" (", "(").replace(" . ", ".");
        let whole = before.len() + 1..before.len() + code.text(at).len() - 1;
        let is_password = typed_passwords(&(before + code.text(at))).contains(&whole);
        if is_password && may_move(&text) && code.text(at + 1) != "+" {
            return Some((at..at + 1, self.scope.move_password(&self.node.name, &text)));
        }
        let pieces = self.scope.without_passwords(&self.node.name, &text);
        let term = |piece: &Piece| match piece {
            Piece::Text(text) => java::quote(text),
            Piece::Java(java) => java.clone(),
        };
        let terms: Vec<_> = pieces.iter().map(term).collect();
        (terms.len() > 1).then(|| (at..at + 1, format!("({})", terms.join(" + "))))
    }

    /// `row1.price`.
    fn column(&self, code: &Code, at: usize) -> Option<(Range<usize>, String)> {
        let is_field = code.starts_name(at) && code.text(at + 1) == "." && code.text(at + 3) != "(";
        let (row, column, span) = (code.text(at), code.text(at + 2), at..at + 3);
        if !is_field || !code.is(at + 2, Kind::Name) {
            return None;
        }
        let link = self.scope.job.flow(row);
        let is_main = || link.is_some_and(|link| self.comes_unchanged(link, column));
        let text = match self.rows.get(row).or_else(|| is_main().then_some(&RowName::Main)) {
            Some(RowName::Main) if self.is_code || self.is_taken(code, column) => {
                format!("input_row.{column}")
            }
            Some(RowName::Main) => column.into(),
            Some(RowName::Prefix(prefix)) => format!("{prefix}.{column}"),
            Some(RowName::Missable) if code.is_assigned(&span) => return None,
            Some(RowName::Missable) => format!("({row}.{column} ?? {})", link?.column(column)?.zero()?),
            None => self.upstream(link?, column)?,
        };
        Some((span, text))
    }

    /// `row1.toString()`, which lists the columns after the name of the row's class.
    fn whole_row(&self, code: &Code, at: usize) -> Option<(Range<usize>, String)> {
        let is_call = code.starts_name(at) && code.reads(at + 1, &[".", "toString", "(", ")"]);
        let link = self.scope.job.flow(code.text(at)).filter(|_| is_call)?;
        let part = |column: &Column| {
            format!("\"{}=\" + {}", column.name, column.reading(&format!("{}.{}", link.name, column.name)))
        };
        let parts = self.rewrite(&link.columns.iter().map(part).collect::<Vec<_>>().join(", "));
        Some((at..at + 5, format!("(\"{}Struct[\" + String.join(\",\", {parts}) + \"]\")", link.name)))
    }

    /// `row2 != null`. A tMap's rows are never null, even after a miss.
    fn null_test(&self, code: &Code, at: usize) -> Option<(Range<usize>, String)> {
        let is_row =
            self.node.kind == "tMap" && code.starts_name(at) && self.rows.contains_key(code.text(at));
        let is_test = matches!(code.text(at + 1), "!" | "=") && code.reads(at + 2, &["=", "null"]);
        (is_row && is_test).then(|| (at..at + 4, (code.text(at + 1) == "!").to_string()))
    }

    /// `"row1.id"` away from `globalMap`, in code that computes its keys.
    fn key(&self, code: &Code, at: usize) -> Option<(Range<usize>, String)> {
        let key = code.is(at, Kind::Text).then(|| java::unquote(code.text(at)))?;
        let (iterator, _, column) = self.current_row(&key)?;
        let computes_key =
            |at| code.reads(at, &["globalMap", ".", "get", "("]) && !code.is(at + 4, Kind::Text);
        (0..code.len()).any(computes_key).then(|| (at..at + 1, java::quote(&format!("{iterator}.{column}"))))
    }

    /// Whether a bare `column` would be read as something else.
    fn is_taken(&self, code: &Code, column: &str) -> bool {
        let is_named = (0..code.len()).any(|at| code.starts_name(at) && code.text(at) == column);
        is_named
            || self.rows.contains_key(column)
            || matches!(column, "context" | "Var" | "globalMap" | "java")
    }

    /// Whether the main input's `column` is still the one that `link` carried.
    fn comes_unchanged(&self, link: &Link, column: &str) -> bool {
        let job = self.scope.job;
        let input =
            |node| job.links_to(node).find(|own| own.role == Role::Rows && own.column(column).is_some());
        let first = input(&self.node.name).filter(|own| self.rows.get(&own.name) == Some(&RowName::Main));
        let passes =
            |own: &Link| job.node(&own.source).is_some_and(|node| node.is(components::Trait::PassesRows));
        let chain = std::iter::successors(first, |own| input(&own.source).filter(|_| passes(own)));
        chain.take(job.links.len()).any(|own| own.name == link.name)
    }

    /// A column of a link further up. In Talend all the rows of a subjob are in scope.
    fn upstream(&self, link: &Link, name: &str) -> Option<String> {
        let (job, column) = (self.scope.job, link.column(name)?);
        if job.ancestry(&link.target).iter().any(|own| own.source == self.node.name) {
            return None;
        }
        if job.node(&link.target)?.kind == "tFlowToIterate" {
            return Some(format!("{}.{name}", link.target));
        }
        self.scope.draft.borrow_mut().kept.entry(link.name.clone()).or_default().insert(name.into());
        Some(format!("(({}) globalMap.get(\"{}.{name}\"))", column.java_type(), link.name))
    }

    /// `globalMap.get("tFileList_1_CURRENT_FILE")`, or `globalMap.get("row1.price")`. As a plain name,
    /// `check` knows whether it is ever set.
    fn global(&self, code: &Code, at: usize) -> Option<(Range<usize>, String)> {
        let is_call =
            code.reads(at, &["globalMap", "."]) && code.text(at + 3) == "(" && code.is(at + 4, Kind::Text);
        let key = is_call.then(|| java::unquote(code.text(at + 4)))?;
        let is_plain_get = code.text(at + 2) == "get" && code.text(at + 5) == ")";
        if let Some((iterator, link, column)) = self.current_row(&key) {
            return Some(match is_plain_get && link.column(column).is_some() {
                true => (code.with_cast(at..at + 6), format!("{iterator}.{column}")),
                false => (at + 4..at + 5, java::quote(&format!("{iterator}.{column}"))),
            });
        }
        let (owner, variable) = self.variable(&key).filter(|_| is_plain_get && !self.is_put_by_code(&key))?;
        let file = owner.value("FILENAME");
        let stand_in = match (owner.kind.as_str(), variable) {
            ("tFileInputRaw" | "tFileOutputRaw", "FILENAME_PATH") if !file.contains(variable) => {
                Some(format!("({})", self.rewrite(file)))
            }
            // Despite its name, Talend's variable is true for files that are the same.
            ("tFileCompare", "DIFFERENCE") => Some(format!("{}.IDENTICAL", owner.name)),
            // The answer to a box that has only an OK button. Any other box puts its own.
            ("tMsgBox", "RESULT") if matches!(owner.value("BUTTONS"), "0" | "") => Some("\"1\"".into()),
            ("tMsgBox", "RESULT") | ("tServerAlive", "SERVER_ALIVE_RESULT") => return None,
            ("tXSLT", "OUTPUT_FILEPATH" | "OUTPUT_FILENAME") => return None,
            (_, "NB_LINE" | "ERROR_MESSAGE") => None,
            _ => self.has_items(owner).then(|| format!("{}.{variable}", recipes::item_loop(&owner.name))),
        };
        if let Some(java) = stand_in {
            return Some((code.with_cast(at..at + 6), java));
        }
        let has_no_type = variable == "CURRENT_VALUE" && owner.kind != "tLoop";
        let span = if has_no_type { at..at + 6 } else { code.with_cast(at..at + 6) };
        Some((span, format!("{}.{variable}", owner.name)))
    }

    /// Whether a component's variables are the columns of the rows that its loop goes through.
    fn has_items(&self, node: &Node) -> bool {
        self.scope.recipe(node).is_some_and(|recipe| recipe.items.is_some() && !recipe.iterates)
            && self.scope.job.links_from(&node.name).any(|link| link.role == Role::Iterate)
    }

    /// Whether some statement sets a key, which may then only look like a component's.
    fn is_put_by_code(&self, key: &str) -> bool {
        let put = format!("globalMap.put({}", java::quote(key));
        self.scope.job.nodes.iter().any(|node| node.mentions_text(&put))
    }

    fn current_row<'k>(&self, key: &'k str) -> Option<(&str, &Link, &'k str)> {
        let (row, column) = key.split_once('.')?;
        let link = self.scope.job.flow(row)?;
        let target = self.scope.job.node(&link.target)?;
        (target.kind == "tFlowToIterate" && target.value("DEFAULT_MAP") != "false").then_some((
            &target.name,
            link,
            column,
        ))
    }

    fn variable<'k>(&self, key: &'k str) -> Option<(&Node, &'k str)> {
        let owned = self.scope.job.nodes.iter().filter_map(|node| {
            let variable = key.strip_prefix(&node.name)?.strip_prefix('_')?;
            let is_talends = variable.starts_with(char::is_uppercase)
                && variable.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_');
            let is_known = || components::find(&node.kind).is_some() || self.scope.recipe(node).is_some();
            (is_talends && is_known()).then_some((node, variable))
        });
        owned.max_by_key(|(node, _)| node.name.len())
    }
}
