//! What a subjob touches besides its rows, as far as the job's file shows. Two subjobs whose footprints meet
//! depend on each other, even with no trigger between them.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use rowmill_sdk::{Effects, Expression, Variable};
use rowmill_sdk_host::workbench::Shape;

use super::{Blueprint, Data, Job, JobPlanner, Touch, data::words};
use crate::{job::Component, settings::holes, source::scoped};

#[derive(Default)]
pub struct Footprint {
    components: BTreeSet<String>,
    /// The connections that it or its child jobs use, the other components that its settings name,
    /// and the stores that its effects name.
    named: BTreeSet<String>,
    variables: Effects,
    data: Data,
    /// Each child job, with all that it and its own children name.
    children: Vec<(PathBuf, Data)>,
    /// All that it and its child jobs may use, whether or not they name it.
    pub(super) touches: Vec<Touch>,
}

impl Footprint {
    /// Why the two depend on each other, as the end of a sentence, if the job's file shows that they do.
    pub fn meets(&self, other: &Self) -> Option<&'static str> {
        let takes_from = |one: &Self, other: &Self| {
            one.data().any(|(job, taken)| {
                other.data().any(|(other_job, given)| match job.is_some() && job == other_job {
                    // The values of two calls may differ.
                    true => given.spelled_out().feeds(&taken.spelled_out()),
                    false => given.feeds(taken),
                })
            })
        };
        let names = |one: &Self, other: &Self| !one.named.is_disjoint(&other.components);
        if names(self, other) || names(other, self) || !self.named.is_disjoint(&other.named) {
            Some("both use the same connection, store or component")
        } else if takes_from(self, other) || takes_from(other, self) {
            Some("one writes a file or table that the other names")
        } else {
            self.variables
                .conflicts_with(&other.variables)
                .then_some("one sets a variable that the other may use")
        }
    }

    /// As [`Footprint::meets`], for what the job's file can't rule out.
    pub fn may_meet(&self, other: &Self) -> Option<&'static str> {
        self.touches.iter().find_map(|one| other.touches.iter().find_map(|other| one.meets(other)))
    }

    pub fn sets_context(&self) -> bool {
        self.variables.may_write("context.*")
    }

    pub fn runs_same_job_as(&self, other: &Self) -> bool {
        self.children.iter().any(|(job, _)| other.children.iter().any(|(other, _)| job == other))
    }

    /// All that it and its child jobs name.
    pub fn all_data(&self) -> Data {
        let mut all = Data::default();
        self.data().for_each(|(_, data)| all.merge(data.clone()));
        all
    }

    /// Its own data, and then that of each child job.
    fn data(&self) -> impl Iterator<Item = (Option<&PathBuf>, &Data)> {
        let of_children = self.children.iter().map(|(job, data)| (Some(job), data));
        [(None, &self.data)].into_iter().chain(of_children)
    }
}

/// All the effects of a planned component, including those of code that runs once.
pub fn effects_of(plan: &Blueprint) -> impl Iterator<Item = &Effects> {
    let calculations = plan.planned.recipe.iter().flat_map(|recipe| &recipe.calculations);
    calculations.map(|calculation| &calculation.effects).chain([&plan.planned.effects])
}

impl JobPlanner {
    /// `plans` are those of the subjob's components that `check` could plan.
    pub(super) fn footprint(&self, subjob: usize, plans: &[Arc<Blueprint>]) -> Footprint {
        let Job { file, graph, .. } = &*self.job;
        let ids = &graph.subjobs[subjob].components;
        let data = Data::of(&self.job, ids.iter().copied()).resolved(file.folder());
        let mut footprint = Footprint { data, ..Footprint::default() };
        let mut effects = Effects::default();
        for &id in ids {
            let component = self.job.component(id);
            footprint.components.insert(component.name.clone());
            footprint.named.extend(self.named_by(component));
            self.add_variables(component, &mut effects);
            let plan = plans.iter().find(|plan| plan.id == id && plan.planned.work.is_some());
            footprint.touches.extend(Touch::of(&self.job, id, plan.map(|plan| &**plan)));
            self.add_children(id, plans, &mut footprint);
            if plan.is_none() {
                self.add_unplanned(component, &mut effects);
            }
        }
        for plan in plans {
            effects_of(plan).for_each(|of_plan| effects.merge(of_plan));
            footprint.named.extend(self.borrowed_by_children(plan));
            // A child job may be given the whole context.
            effects.reads.extend((!plan.planned.children.is_empty()).then(|| "context.*".into()));
        }
        for condition in graph.subjobs[subjob].fires.iter().filter_map(|firing| firing.condition.as_ref()) {
            let compiled =
                self.job.expressions.scalar(condition.written.at.scope(), &condition.expression, &self.info);
            compiled.iter().for_each(|compiled| effects.merge(&compiled.effects));
        }
        footprint.touches.extend(Touch::of_code(&effects));
        footprint.named.extend(effects.reads.iter().filter(|name| name.starts_with("store.")).cloned());
        let copies =
            effects.writes.iter().filter_map(|name| file.variable_copies.get(name.strip_prefix("global.")?));
        let copies: Vec<_> = copies.flatten().map(|key| format!("global.{key}")).collect();
        // A change to an object counts for each variable that may hold the object.
        let objects = effects.reads.iter().filter(|name| effects.opaque && name.starts_with("global."));
        let is_variable = |name: &&String| name.starts_with("global.") || name.starts_with("context.");
        footprint.variables.writes =
            effects.writes.iter().chain(&copies).chain(objects).filter(is_variable).cloned().collect();
        footprint.variables.reads = effects.reads.iter().filter(is_variable).cloned().collect();
        footprint
    }

    /// Adds the jobs that the component `id` runs.
    fn add_children(&self, id: usize, plans: &[Arc<Blueprint>], footprint: &mut Footprint) {
        let setting = |key: &str| self.job.component(id).settings.table().ok()?.get(key);
        let paths = plans.iter().filter(|plan| plan.id == id).flat_map(|plan| &plan.planned.children);
        let children = Vec::from_iter(paths.filter_map(|path| self.runtime.clone().checked_child(path)));
        let job = setting("job").and_then(|job| job.text().ok());
        if job.is_some_and(|job| children.is_empty() || job.contains("{{")) {
            footprint.touches.push(Touch::ANYTHING);
        }
        for (path, checked) in children {
            let is_name = |value: &&str| {
                !value.is_empty()
                    && value.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
            };
            let value_of = |name: &str| {
                let value = setting("context")?.table().ok()?.get(name)?.text().ok();
                value.filter(is_name).filter(|_| !checked.sets_context)
            };
            let mut data = Data::default();
            for inner in checked.footprints.iter() {
                data.merge(inner.all_data());
                footprint.touches.extend(inner.touches.iter().map(|touch| touch.in_call(value_of)));
            }
            footprint.touches.extend(checked.may_enable_more.then_some(Touch::ANYTHING));
            footprint.children.push((path, data));
        }
    }

    /// Adds the variables that a component may use, by the words in its settings. Its effects are not known, as when
    /// only data can tell its columns.
    fn add_unplanned(&self, component: &Component, effects: &mut Effects) {
        let may_write = component.descriptor().is_some_and(|descriptor| descriptor.sets_context);
        effects.writes.extend(may_write.then(|| "context.*".into()));
        let code = component.settings.texts().into_iter().filter(|(_, text)| !text.contains("{{"));
        for word in code.flat_map(|(_, text)| words(text)) {
            match word {
                "context" => effects.reads.push("context.*".into()),
                "globalMap" => effects.writes.push("global.*".into()),
                "sequence" => effects.writes.push("sequence.*".into()),
                _ if self.job.file.components.contains_key(word) => {
                    effects.reads.push(format!("global.{word}*"))
                }
                _ => {}
            }
        }
    }

    /// Adds the component's own variables, and what its `{{ }}` read.
    fn add_variables(&self, component: &Component, effects: &mut Effects) {
        let declared = Component::variables_of(component.descriptor());
        effects.writes.extend(declared.map(|(name, _)| Variable::of(&component.name, name).effect()));
        effects.writes.push(Variable::of_row(&component.name, "*").effect());
        for (item, text) in component.settings.texts() {
            for hole in holes(text) {
                let expression = Expression { text: hole.into(), ..Expression::default() };
                // A template for each row doesn't compile by itself, and is among the component's effects.
                if let Ok(compiled) = self.job.expressions.scalar(item.at.scope(), &expression, &self.info) {
                    effects.merge(&compiled.effects);
                }
            }
        }
    }

    /// The full names of the connections and other components in the settings of `component`.
    fn named_by(&self, component: &Component) -> Vec<String> {
        let Some(descriptor) = component.descriptor() else { return Vec::new() };
        let named = component.settings.table().into_iter().flatten().filter_map(|(key, item)| {
            let is_name = || {
                key == "connection"
                    || Shape::uses_format(&descriptor.settings["properties"][key], &["component"])
            };
            let name = item.text().ok().filter(|_| key == "shared_name" || is_name())?;
            let inside = Some(scoped(item.at.scope(), name))
                .filter(|inside| self.job.file.components.contains_key(inside));
            Some(inside.unwrap_or_else(|| name.into()))
        });
        named.collect()
    }

    fn borrowed_by_children(&self, plan: &Blueprint) -> Vec<String> {
        let children =
            plan.planned.children.iter().filter_map(|child| self.runtime.clone().checked_child(child));
        children.flat_map(|(_, checked)| checked.borrowed).collect()
    }

    /// The connections that a component uses, itself or in a child job, and that this job doesn't own.
    pub(super) fn borrowed(&self, id: usize, plans: &[Arc<Blueprint>]) -> Vec<String> {
        let settings = self.job.component(id).settings.table().ok();
        let text = |key| Some(settings?.get(key)?.text().ok()?.to_owned());
        let of_children =
            plans.iter().filter(|plan| plan.id == id).flat_map(|plan| self.borrowed_by_children(plan));
        let components = &self.job.file.components;
        let is_outside = |name: &String| {
            !components.contains_key(name)
                && !components.contains_key(&scoped(self.job.component(id).scope(), name))
        };
        // A connection with a shared name belongs to the outermost job.
        text("connection")
            .into_iter()
            .chain(of_children)
            .filter(is_outside)
            .chain(text("shared_name"))
            .collect()
    }

    /// The first connection of another job that a child with `commit_state` would use.
    pub(super) fn borrowed_against_commit(&self, plan: &Blueprint) -> Option<String> {
        plan.common.commit_state.then(|| self.borrowed_by_children(plan).into_iter().next())?
    }
}
