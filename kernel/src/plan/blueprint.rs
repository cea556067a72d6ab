//! A planned component.

use std::sync::Arc;

use rowmill_sdk::{
    Expression, FilePath, RowTemplate, Schema,
    protocol::{Json, Planned},
};

use super::values::ScopedExpression;
use crate::{job::Common, settings::Evaluated};

/// What a pack has declared for a component, with the settings that the kernel reads.
#[derive(Clone)]
pub struct Blueprint {
    /// The component's position in its job.
    pub id: usize,
    pub planned: Arc<Planned>,
    pub common: Common,
    /// The columns that its schema declares secret, each as the positions of its port and of itself.
    pub secret_columns: Vec<(usize, usize)>,
    /// The columns of each of its inputs.
    pub inputs: Vec<Schema>,
    /// Its resolved settings, if the options say to keep them.
    pub settings: Json,
    /// The settings that take a value of any type and hold a `{{ }}`, each after its keys.
    pub templates: Vec<(Vec<String>, RowTemplate)>,
    /// The local files, folders and globs in its settings.
    pub paths: Vec<FilePath>,
    /// The file that a reader is to read, if it was planned for that of an earlier item.
    pub item_file: Option<FilePath>,
    /// Whether all its ports are declared. After a mistake, some may be missing.
    pub(super) has_all_ports: bool,
    /// The value of each `{{ }}` that went into it.
    pub(super) values: Vec<(ScopedExpression, Evaluated)>,
}

impl Blueprint {
    /// The blueprint of a command's part, or of a step in a task. It serves for one run only.
    pub fn single_use(id: usize, planned: Planned, common: Common) -> Self {
        Self {
            id,
            has_all_ports: planned.work.is_some(),
            planned: Arc::new(planned),
            common,
            secret_columns: Vec::new(),
            inputs: Vec::new(),
            settings: Json::Null,
            templates: Vec::new(),
            paths: Vec::new(),
            item_file: None,
            values: Vec::new(),
        }
    }

    /// The position of a port.
    pub fn port(&self, name: &str) -> Option<usize> {
        self.planned.ports.iter().position(|port| port.name == name)
    }

    /// The names of its secret columns.
    pub(super) fn secret_names(&self) -> impl Iterator<Item = String> {
        let name = |&(port, column): &(usize, usize)| {
            Some(self.planned.ports[port].schema.as_ref()?[column].name.clone())
        };
        self.secret_columns.iter().filter_map(name)
    }

    /// Each `{{ }}` that went into it, in the order of evaluation.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.values.iter().map(|((_, expression), _)| expression)
    }

    pub(super) fn reads_context(&self) -> bool {
        self.values.iter().any(|(_, value)| value.reads_context)
    }
}
