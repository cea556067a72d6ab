//! A job as far as it has been translated, and its text.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::{
    Notice, Scope, order,
    places::{PlaceKind, Places},
    wrap,
};
use crate::{
    components::Trait,
    document::{Document, Table},
};

#[derive(Default)]
pub struct Draft {
    pub components: IndexMap<String, Component>,
    pub schemas: IndexMap<String, Table>,
    /// The schemas in included files.
    pub shared_schemas: IndexMap<String, Table>,
    pub includes: IndexSet<String>,
    pub jars: IndexSet<String>,
    /// The libraries of its routines and its tLibraryLoads, as Studio names them.
    pub offered_jars: IndexSet<String>,
    /// Whether its Java names a package that only a JAR can have.
    pub names_library: bool,
    /// The context variables that stand for stored passwords.
    pub secrets: IndexSet<String>,
    /// The passwords that were typed into the job, each with its variable among the secrets.
    pub moved_passwords: HashMap<String, String>,
    pub notices: IndexSet<Notice>,
    /// The port that gives the rows of each link.
    pub ports: HashMap<String, String>,
    /// For each link, the columns that are read beyond its target.
    pub kept: IndexMap<String, IndexSet<String>>,
    /// Every name in the job's Java.
    pub names: IndexSet<String>,
    /// Its expressions, whose spaces and line breaks don't count.
    pub expressions: HashSet<String>,
    /// The settings that name a place, which each context may fill in another way.
    pub addresses: IndexSet<(PlaceKind, String)>,
    /// The places that its routines name.
    pub places: Places,
}

#[derive(Clone, Default)]
pub struct Component {
    pub comment: String,
    pub settings: Table,
}

/// The components that one file holds, with what they need of the [`Draft`].
#[derive(Default)]
pub struct Body {
    pub components: IndexMap<String, Component>,
    pub schemas: IndexMap<String, Table>,
    pub expressions: HashSet<String>,
}

impl Body {
    pub fn write(&self, document: &mut Document) {
        self.schemas.iter().for_each(|(name, columns)| document.listing(&["schemas", name], columns));
        for (name, component) in &self.components {
            document.comment(&component.comment);
            let mut settings = component.settings.clone();
            wrap::settings(&mut settings, &self.expressions);
            document.section(&["components", name], &settings);
        }
    }
}

impl Scope<'_> {
    fn body(&self) -> Body {
        let Draft { components, schemas, expressions, .. } = &*self.draft.borrow();
        Body { components: components.clone(), schemas: schemas.clone(), expressions: expressions.clone() }
    }

    pub(super) fn text(&self) -> String {
        let (context, routines) = (self.own_context(), self.routines());
        self.choose_jars();
        let mut body = self.body();
        self.share_joblets(&mut body);
        let (draft, mut document) = (self.draft.borrow(), Document::default());
        for note in &self.job.notes {
            document.comment(note);
            document.gap();
        }
        document.entries(&[], &self.heading(&draft, routines));
        document.gap();
        context.write(&mut document);
        body.write(&mut document);
        if draft.components.is_empty() {
            document.comment("Talend ran nothing in this job.");
            document
                .section(&["components", "nothing"], &Table::from_iter([("type".into(), json!("tPrejob"))]));
        }
        document.finish()
    }

    fn heading(&self, draft: &Draft, routines: Vec<String>) -> Table {
        let has_other_name = !self.import.layout.job(self.item).ends_with(format!("{}.toml", self.item.name));
        let shows_project =
            draft.names.contains("projectName") || self.job.nodes.iter().any(|node| node.is(Trait::Catches));
        let default_context = self.job.contexts.first().map(|context| &context.name);
        let roots = order::roots(self.job);
        let in_turn = roots.iter().filter(|root| !root.is(Trait::RunsLast) && !root.is(Trait::Catches));
        let entries = [
            ("name", json!(has_other_name.then_some(&self.item.name))),
            ("description", json!(Some(&self.item.description).filter(|text| !text.is_empty()))),
            ("project", json!(self.import.workspace.project_name(self.item).filter(|_| shows_project))),
            ("include", json!(Some(&draft.includes).filter(|files| !files.is_empty()))),
            ("routines", json!(Some(routines).filter(|files| !files.is_empty()))),
            ("jars", json!(Some(&draft.jars).filter(|files| !files.is_empty()))),
            ("imports", json!(Some(self.imports(&draft.names)).filter(|paths| !paths.is_empty()))),
            ("default_context", json!(default_context.filter(|&name| name != "Default"))),
            ("wrap_integers", json!(true)),
            ("parallel", json!(order::parallel(self.job))),
            // Talend ran these together, so the job relies on no order among them.
            ("assume_independent", json!(order::parallel(self.job).map(|_| true))),
            // Talend guards each root subjob apart.
            ("keep_going", json!((in_turn.count() > 1).then_some(true))),
        ];
        entries
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.into(), value))
            .collect()
    }
}
