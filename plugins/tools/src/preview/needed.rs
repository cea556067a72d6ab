//! Which components the rows at one port may depend on.

use std::collections::HashSet;

use rowmill_sdk::{Effects, Reach, serde_json::Value as Json};
use rowmill_sdk_host::workbench::{Outline, Outlined};

use crate::{command, composites};

/// The components that `target` doesn't need. Their rows only end up written or printed, and nothing
/// that is needed names them.
pub fn all_but<'a>(job: &'a Outline, target: &str) -> impl Iterator<Item = &'a String> + use<'a> {
    let read: HashSet<_> =
        job.components.iter().flat_map(|own| &own.inputs).map(|link| &link.component).collect();
    let is_root = |own: &&Outlined| {
        let has_unknown_effects = own.reach != Reach::Writes && command::awaits_data(job, own);
        own.name == target || has_unknown_effects || leaves_a_trace(own, read.contains(&own.name))
    };
    let mut waiting: Vec<_> = job.components.iter().filter(is_root).collect();
    let mut conditions: Vec<_> =
        job.triggers.iter().filter_map(|trigger| trigger.condition.as_deref()).collect();
    // Any part of a composite may read its parameters.
    conditions.extend(job.composites.iter().flat_map(|composite| own_texts(&composite.step.settings)));
    let names =
        |text: &str, component: &Outlined| composites::outwards(job, component).any(|step| names(text, step));
    waiting.extend(job.components.iter().filter(|own| conditions.iter().any(|text| names(text, own))));

    let mut needed = HashSet::new();
    while let Some(component) = waiting.pop() {
        if needed.insert(&component.name) {
            let texts = own_texts(&component.settings);
            let feeds = |other: &Outlined| component.inputs.iter().any(|link| link.component == other.name);
            let is_used = |other: &&Outlined| feeds(other) || texts.iter().any(|text| names(text, other));
            waiting.extend(job.components.iter().filter(is_used));
        }
    }
    job.components.iter().map(|own| &own.name).filter(move |name| !needed.contains(name))
}

/// Whether it may leave something in the process that a later component sees.
fn leaves_a_trace(component: &Outlined, is_read: bool) -> bool {
    let Outlined { descriptor, effects, reach, .. } = component;
    let sets_variables = effects.writes.iter().any(|name| name != Effects::STANDARD_OUTPUT);
    let only_shows = *reach == Reach::Writes || effects.prints;
    sets_variables || descriptor.iterates || descriptor.sets_context || !(is_read || only_shows)
}

/// The texts in a component's settings. A trigger fires whether or not what it comes after did anything.
pub fn own_texts(settings: &Json) -> Vec<&str> {
    let is_trigger =
        |key: &str| key.starts_with("on_subjob_") || key.starts_with("on_component_") || key == "run_if";
    match settings {
        Json::String(text) => vec![text],
        Json::Array(items) => items.iter().flat_map(own_texts).collect(),
        Json::Object(table) => {
            table.iter().filter(|(key, _)| !is_trigger(key)).flat_map(|(_, value)| own_texts(value)).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether `text` is the component's name, or names one of its variables.
fn names(text: &str, component: &Outlined) -> bool {
    let declared = component.descriptor.variables.iter().map(|variable| variable.name.as_str());
    let mut variables = declared.chain(["NB_LINE", "ERROR_MESSAGE"]);
    let name = composites::local_name(component);
    text == name
        || (text.contains(&name) && variables.any(|variable| names_variable(text, component, variable)))
}

/// Whether `text` names a variable of the component, by itself or as a key of `globalMap`.
pub fn names_variable(text: &str, component: &Outlined, variable: &str) -> bool {
    let name = composites::local_name(component);
    [".", "_"].iter().any(|joint| text.contains(&format!("{name}{joint}{variable}")))
}
