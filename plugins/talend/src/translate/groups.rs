//! The repository's context groups, each put together again from the copies that jobs hold.
//!
//! A job's copy may lack variables and contexts, or have values that were never brought up to date. The group
//! has them all, with the value that most jobs have.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
};

use indexmap::IndexMap;

use super::context::{DEFAULT, Variables, is_secret, value_of};
use crate::project::{Item, Job, Variable};

/// By the folder of the project, and the id of the group.
pub type Groups = HashMap<(PathBuf, String), Variables>;

/// The copies of one group's variables, by name and then by context.
#[derive(Default)]
struct Copies<'a> {
    variables: BTreeMap<&'a str, IndexMap<&'a str, Vec<&'a Variable>>>,
    /// The default context of each copy.
    defaults: Vec<&'a str>,
}

/// The id of the group that a variable came from, unless it is the job's own.
pub fn group_of(variable: &Variable) -> Option<&str> {
    Some(&*variable.group).filter(|group| !["", "built-in"].contains(group))
}

pub fn gather<'a>(jobs: impl Iterator<Item = (&'a Item, &'a Job)>) -> Groups {
    let mut groups: HashMap<_, Copies> = HashMap::new();
    for (item, job) in jobs {
        let Some(default) = job.contexts.first() else { continue };
        for variable in &default.variables {
            let Some(id) = group_of(variable) else { continue };
            let copies = groups.entry((item.project.clone(), id.to_owned())).or_default();
            copies.defaults.push(&default.name);
            let by_context = copies.variables.entry(&variable.name).or_default();
            for context in &job.contexts {
                let copy = context.variables.iter().find(|copy| copy.name == variable.name);
                by_context.entry(&context.name).or_default().push(copy.unwrap_or(variable));
            }
        }
    }
    groups.into_iter().map(|(key, copies)| (key, copies.whole())).collect()
}

impl Copies<'_> {
    fn whole(&self) -> Variables {
        let has_default = self.variables.values().any(|by_context| by_context.contains_key(DEFAULT));
        let base = if has_default {
            DEFAULT
        } else {
            commonest(self.defaults.iter().copied(), |name| *name).unwrap_or(DEFAULT)
        };
        let mut whole = Variables::default();
        for by_context in self.variables.values() {
            let all = || by_context.values().flatten().copied();
            // What one job takes for a password is never written to a file that all share.
            let kind = commonest(all().filter(|copy| is_secret(copy)), |copy| &copy.kind)
                .or_else(|| commonest(all(), |copy| &copy.kind));
            let in_context = |copies: &Vec<&'_ Variable>| {
                let alike = copies.iter().filter(|copy| Some(&copy.kind) == kind.map(|model| &model.kind));
                commonest(alike, |copy| value_of(copy).to_string()).map(|copy| Variable::clone(copy))
            };
            let Some(model) = by_context.get(base).and_then(in_context).or(kind.cloned()) else { continue };
            whole.declare(&model);
            for (context, copies) in by_context.iter().filter(|(context, _)| **context != DEFAULT) {
                whole.set(context, &in_context(copies).unwrap_or_else(|| model.clone()));
            }
        }
        whole.sort_contexts();
        whole
    }
}

/// One of the items whose key is the most frequent. Among equals it has the least key, so that the order in which
/// jobs are read doesn't count.
fn commonest<T: Copy, K: Ord>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Option<T> {
    let mut counts = BTreeMap::new();
    for item in items {
        counts.entry(key(&item)).or_insert((0, item)).0 += 1;
    }
    counts.into_values().rev().max_by_key(|(count, _)| *count).map(|(_, item)| item)
}
