//! Adding a composite's context variables to the job's.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rowmill_sdk::{RealPath, error};

use crate::{
    document::{Item, Table},
    job::{
        JobFile,
        context::{Declaration, Flavour},
    },
    problem::Problem,
    source::{Span, scoped},
};

type NamedContexts = IndexMap<String, Table>;

impl JobFile {
    /// What the job or a composite further out has said wins. Any other two composites must agree.
    pub(in crate::job) fn join_context(
        &mut self,
        mut declared: IndexMap<String, Declaration>,
        named: NamedContexts,
    ) {
        for (name, later) in &declared {
            let Some(earlier) = self.context.get(name) else { continue };
            let agree = || is_same(earlier, later) && self.has_same_named_values(later, &named);
            if !is_further_out(&earlier.at, &later.at) && !agree() {
                let (first, second) = (earlier.at.scope(), later.at.scope());
                let error =
                    error!("`{first}` and `{second}` declare the context variable `{name}` differently");
                let help = "make it a parameter or rename it in one of them, or declare it in the job to give both one value";
                self.mistakes.push(Problem::new(error.help(help), &later.at));
            }
        }
        declared.retain(|name, _| !self.context.contains_key(name));
        for (name, values) in named {
            let known = self.named_contexts.entry(name).or_default();
            for (variable, value) in
                values.into_iter().filter(|(variable, _)| declared.contains_key(variable))
            {
                known.entry(variable).or_insert(value);
            }
        }
        self.context.extend(declared);
    }

    fn has_same_named_values(&self, later: &Declaration, named: &NamedContexts) -> bool {
        self.named_contexts.keys().chain(named.keys()).all(|context| {
            let [known, added] =
                [&self.named_contexts, named].map(|all| all.get(context)?.get(&later.field.name));
            known.is_some_and(|known| is_further_out(&known.at, &later.at))
                || is_same_value(known, added, later.flavour)
        })
    }
}

fn is_further_out(outer: &Span, inner: &Span) -> bool {
    inner.scope().starts_with(&scoped(outer.scope(), ""))
}

fn is_same(one: &Declaration, other: &Declaration) -> bool {
    let origin = |declared: &Declaration| declared.origin.as_ref().map(|_| real_path(&declared.at));
    (one.field.kind, &one.field.pattern, &one.env) == (other.field.kind, &other.field.pattern, &other.env)
        && one.flavour == other.flavour
        && origin(one) == origin(other)
        && is_same_value(one.value.as_ref(), other.value.as_ref(), one.flavour)
}

fn is_same_value(one: Option<&Item>, other: Option<&Item>, flavour: Flavour) -> bool {
    let meaning = |item: &Item| {
        // A relative path starts at the folder of the file that has it.
        let is_relative =
            flavour == Flavour::Path && item.text().is_ok_and(|text| Path::new(text).is_relative());
        (item.value().ok(), is_relative.then(|| real_path(&item.at).with_file_name("")))
    };
    one.map(meaning) == other.map(meaning)
}

fn real_path(at: &Span) -> PathBuf {
    at.file.path.real_path().unwrap_or_else(|_| at.file.path.clone())
}
