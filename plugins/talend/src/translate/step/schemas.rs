//! Talend's columns as `schema` settings, each written once.

use serde_json::{Value, json};

use super::{Property, Step};
use crate::{
    components::{self, Trait},
    document::Table,
    java::{Code, Kind},
    project::Column,
    translate::{Topic, layout::numbered},
};

/// A schema with no more columns than this may stand where it is used.
const MAX_INLINE: usize = 2;

impl Step<'_> {
    /// The columns' names, types, keys and date patterns.
    pub fn schema(&self, columns: &[Column]) -> Value {
        self.schema_with(columns, |_, _| ())
    }

    /// The same, with what `refine` adds to each column, such as its `length` or `source`.
    pub fn schema_with(&self, columns: &[Column], refine: impl Fn(&Column, &mut Table)) -> Value {
        self.schema_named(&self.node.name, columns, refine)
    }

    pub fn schema_named(
        &self,
        name: &str,
        columns: &[Column],
        refine: impl Fn(&Column, &mut Table),
    ) -> Value {
        let entry = |column: &Column| {
            let mut table = self.column(column);
            refine(column, &mut table);
            let written = [
                ("default", Property::Default),
                ("length", Property::Length),
                ("pattern", Property::Pattern),
            ];
            for (_, property) in written.into_iter().filter(|(key, _)| table.contains_key(*key)) {
                self.honours(column, property);
            }
            (column.name.clone(), if table.len() == 1 { table["type"].clone() } else { table.into() })
        };
        let schema: Table = columns.iter().map(entry).collect();
        let draft = self.scope.draft.borrow();
        let known = draft.shared_schemas.iter().chain(&draft.schemas).find(|(_, own)| own.iter().eq(&schema));
        if let Some((name, _)) = known {
            return json!(name);
        }
        drop(draft);
        if let Some(name) = self.repository_schema().filter(|_| columns == self.node.columns()) {
            let name =
                self.scope.share("schemas", &name, |name, file| file.listing(&["schemas", name], &schema));
            let mut draft = self.scope.draft.borrow_mut();
            if !draft.schemas.contains_key(&name) {
                draft.shared_schemas.insert(name.clone(), schema);
                return json!(name);
            }
        }
        if schema.len() <= MAX_INLINE {
            return schema.into();
        }
        let mut draft = self.scope.draft.borrow_mut();
        let name = numbered(name, |name| {
            !draft.schemas.contains_key(name) && !draft.shared_schemas.contains_key(name)
        });
        draft.schemas.insert(name.clone(), schema);
        json!(name)
    }

    fn column(&self, column: &Column) -> Table {
        if column.kind == "Object" && self.input().is_none() && !components::objects::is_computed(self.node) {
            self.notice(Topic::Differs, "a reader's column of the type Object holds text");
        }
        // Talend compiles a pattern only where it reads or writes text, so elsewhere a slip in its Java goes unseen.
        let uses_pattern = self.node.is(Trait::ParsesText) || self.node.is(Trait::PrintsText);
        let pattern = column.date_pattern().filter(|java| uses_pattern || !has_stray_literal(java));
        // A type that Rowmill lacks keeps its name, and `check` refuses it.
        super::table(json!({
            "type": column.rowmill_type().unwrap_or(&column.kind),
            "key": column.key.then_some(true),
            "nullable": column.is_primitive().then_some(false),
            "pattern": pattern.map(|java| self.pattern(java)),
        }))
    }

    /// A date pattern. Rowmill refuses or mends the usual slips, so a pattern that has one is marked as Java's.
    fn pattern(&self, java: &str) -> String {
        let pattern = self.text_of(java);
        let letters: String = pattern.split('\'').step_by(2).collect();
        let has = |any: &str| letters.contains(|letter| any.contains(letter));
        let has_slip = has("Y") && !has("w")
            || has("h") && !has("a")
            || letters.contains("SSSS")
            || has("m") && has("d") && !has("MLHkKh")
            || has("D") && has("ML") && !has("d");
        if !has_slip || pattern.contains("{{") {
            return pattern;
        }
        self.notice(
            Topic::Lossy,
            format!("the date pattern {pattern} seems to have a slip, and means what it does in Java"),
        );
        format!("java:{pattern}")
    }

    /// The name in the repository of the component's schema, if it came from there.
    fn repository_schema(&self) -> Option<String> {
        let (id, table) = self.node.value("SCHEMA:REPOSITORY_SCHEMA_TYPE").split_once(" - ")?;
        let item = self.scope.import.workspace.name_of(self.scope.item, id);
        let name = if table == "metadata" { item.unwrap_or(table) } else { table };
        (self.node.value("SCHEMA:SCHEMA_TYPE") == "REPOSITORY").then(|| name.into())
    }
}

/// Whether a string stands right beside a name or another string, as in `yyyy"yyyy-MM-dd"`.
fn has_stray_literal(java: &str) -> bool {
    let code = Code::new(java);
    let is_operand = |at: usize| at < code.len() && !code.is(at, Kind::Sign);
    (0..code.len()).filter(|&at| code.is(at, Kind::Text)).any(|at| {
        let before = at.wrapping_sub(1);
        is_operand(before) || code.text(before) == "." || is_operand(at + 1)
    })
}
