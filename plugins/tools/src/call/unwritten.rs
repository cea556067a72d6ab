//! Reading a port without the job's writers, unless the port's rows would then be wrong.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use rowmill_sdk::{Reach, control::Starts, prelude::*, tracing};
use rowmill_sdk_host::workbench::{Outline, Outlined, Part, Rehearsal};

use super::outlet::Outlet;
use crate::{command, parts, preview::needed};

const HELP: &str = "pass `write=True` to run the whole job";

/// Makes `parts` leave out all that the port doesn't need, and fail where it needs a writer. `feeds` pairs writers
/// with the components that read what they write.
pub fn leave_out_writers(
    parts: &mut Rehearsal,
    job: &Outline,
    feeds: &[(String, String)],
    (target, port): (&str, &str),
    outlet: Arc<Outlet>,
) -> Result<()> {
    let given: HashSet<_> = parts.replaced.keys().cloned().collect();
    // What feeds a given component is no longer needed.
    let mut job = job.clone();
    job.components.iter_mut().filter(|step| given.contains(&step.name)).for_each(|step| step.inputs.clear());
    for name in needed::all_but(&job, target) {
        parts.replaced.entry(name.clone()).or_insert_with(parts::idle);
    }

    let places = places(&job);
    let target_place = places.get(target);
    let is_needed = |name: &str| !parts.replaced.contains_key(name) && places.get(name) <= target_place;
    let is_writer = |step: &Outlined| step.reach == Reach::Writes && !given.contains(&step.name);
    for (writer, reader) in feeds {
        let comes_first = places.get(&**writer) < places.get(&**reader);
        if comes_first && is_needed(reader) && is_writer(command::find_component(&job, writer)?) {
            return Err(error!("`{reader}` reads what `{writer}` writes, and reading a port writes nothing")
                .help(HELP));
        }
    }
    let links = job.components.iter().filter(|step| is_needed(&step.name)).flat_map(|step| &step.inputs);
    for (from, port) in links.map(|link| (&*link.component, &*link.port)).chain([(target, port)]) {
        if port != "main" && is_writer(command::find_component(&job, from)?) {
            return Err(lacks_rows(&format!("{from}.{port}")));
        }
    }
    // The settings don't show all that a program, a query or a child job may write.
    let earlier = job.components.iter().filter(|step| is_writer(step) || !step.children.is_empty());
    let earlier = earlier.filter(|step| places.get(&*step.name) < target_place);
    let names = earlier.map(|step| format!("`{}`", step.name)).collect::<Vec<_>>().join(", ");
    if !names.is_empty() {
        tracing::warn!(
            "reading a port writes nothing. If `{target}` depends on what is written by {names}, {HELP}"
        );
    }

    parts.for_writers = Part::planned_by(move |plan, ports| {
        let lacking = OnceCell::new();
        let work = parts::in_place_of_writer(plan, ports, &|port| drop(lacking.set(lacks_rows(port))));
        lacking.into_inner().filter(|_| !outlet.is_complete()).map_or(Ok(work), Err)
    });
    Ok(())
}

fn lacks_rows(port: &str) -> Error {
    error!("the rows of `{port}` come from a component that may change something, and reading a port writes nothing")
        .help(HELP)
}

/// Sorts as subjobs start. It has a step for each trigger on the way from a subjob that starts by itself: when
/// that kind of trigger fires, and the position of the subjob that it starts.
type Place = Vec<(u8, usize)>;

/// The place of each component's subjob.
fn places(job: &Outline) -> HashMap<&str, Place> {
    let mut places = HashMap::new();
    job.components.iter().for_each(|component| drop(find_place(job, &component.name, &mut places)));
    places
}

fn find_place<'a>(job: &'a Outline, component: &String, known: &mut HashMap<&'a str, Place>) -> Place {
    if let Some(place) = known.get(component.as_str()) {
        return place.clone();
    }
    let Some(position) = job.subjobs.iter().position(|subjob| subjob.components.contains(component)) else {
        return Place::new();
    };
    let subjob = &job.subjobs[position];
    let triggers = job.triggers.iter().filter(|trigger| subjob.components.contains(&trigger.holder));
    let after_triggers = triggers.map(|trigger| {
        let rank = match trigger.key.as_str() {
            "iterate" => 0,
            "on_component_ok" | "run_if" => 1,
            _ => 2,
        };
        [find_place(job, &trigger.after, known), vec![(rank, position)]].concat()
    });
    let place = after_triggers.max().unwrap_or_else(|| match subjob.starts {
        Some(Starts::First) => vec![(0, position)],
        Some(Starts::Last | Starts::OnEvent) => vec![(2, position)],
        _ => vec![(1, position)],
    });
    known.extend(subjob.components.iter().map(|name| (name.as_str(), place.clone())));
    place
}
