//! Reading a port without the job's writers, unless the port's rows might then be wrong.

use std::{cell::OnceCell, collections::HashSet, ffi::OsString, fs, path::Path, sync::Arc};

use rowmill_sdk::{Reach, prelude::*};
use rowmill_sdk_host::workbench::{Outline, Outlined, Part, Rehearsal};

use super::{
    order::{FILES, Step},
    outlet::Outlet,
};
use crate::{command, parts, preview::needed};

const HELP: &str = "pass `write=True` to run the whole job";

/// Makes `parts` leave out all that the port doesn't need, and fail where it may need a writer.
pub fn leave_out_writers(
    parts: &mut Rehearsal,
    job: &Outline,
    children: &[Outline],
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

    let steps = Step::all(&job, children);
    let last = steps.iter().find(|step| !step.is_in_child() && step.component.name == target);
    let last = last.ok_or_else(|| error!("`{target}` is in no subjob"))?;
    let is_needed =
        |step: &&Step| !parts.replaced.contains_key(&step.outermost().name) && step.may_affect(last);
    let needed: Vec<_> = steps.iter().filter(is_needed).collect();
    for writer in steps.iter().filter(|step| writes(step) && !given.contains(&step.outermost().name)) {
        let is_target = std::ptr::eq(writer, last);
        check_results(writer, &needed, is_target.then_some(port))?;
        let depends = |step: &&&Step| reads(step) && writer.may_precede(step) && !are_apart(writer, step);
        if let Some(reader) = needed.iter().find(depends) {
            let (reader, writer) = (reader.name(), writer.name());
            return Err(error!(
                "`{reader}` may read what `{writer}` writes, and reading a port writes nothing"
            )
            .help(HELP));
        }
    }

    parts.for_writers = Part::planned_by(move |plan, ports| {
        let lacking = OnceCell::new();
        let work = parts::in_place_of_writer(plan, ports, &|port| drop(lacking.set(lacks_rows(port))));
        lacking.into_inner().filter(|_| !outlet.is_complete()).map_or(Ok(work), Err)
    });
    Ok(())
}

/// Fails if a needed step uses what only a real run of `writer` could tell: its variables, or which rows it takes.
/// `read_port` is the port of `writer` that the caller reads, if any.
fn check_results(writer: &Step, needed: &[&Step], read_port: Option<&str>) -> Result<()> {
    let Step { job, component, .. } = *writer;
    if component.reach != Reach::Writes {
        return Ok(());
    }
    let name = writer.name();
    let users = || needed.iter().filter(|step| std::ptr::eq(step.job, job)).map(|step| step.component);
    let may_refuse_rows = component.settings["die_on_error"] == false
        || !component.settings["max_rejects"].is_null()
        || job.components.iter().any(|user| ports_read(user, component).any(|port| port == "reject"));
    let mut ports = users().flat_map(|user| ports_read(user, component)).chain(read_port);
    if let Some(port) = ports.find(|port| *port != "main" || may_refuse_rows) {
        return Err(lacks_rows(&format!("{name}.{port}")));
    }

    let declared = component.descriptor.variables.iter().map(|variable| variable.name.as_str());
    let is_counted = !component.inputs.is_empty() && !may_refuse_rows;
    let mut unknown = declared.chain((!is_counted).then_some("NB_LINE"));
    let triggers = job.triggers.iter().filter(|trigger| users().any(|user| user.name == trigger.holder));
    let mut texts: Vec<_> = triggers.filter_map(|trigger| trigger.condition.as_deref()).collect();
    texts.extend(users().flat_map(|user| needed::own_texts(&user.settings)));
    match unknown.find(|variable| texts.iter().any(|text| needed::names_variable(text, component, variable)))
    {
        Some(variable) => Err(error!(
            "`{name}.{variable}` is known only once `{name}` has run, and reading a port writes nothing"
        )
        .help(HELP)),
        None => Ok(()),
    }
}

fn ports_read<'a>(user: &'a Outlined, source: &'a Outlined) -> impl Iterator<Item = &'a str> {
    user.inputs.iter().filter(|link| link.component == source.name).map(|link| link.port.as_str())
}

fn lacks_rows(port: &str) -> Error {
    error!("the rows of `{port}` come from a component that may change something, and reading a port writes nothing")
        .help(HELP)
}

fn writes(step: &Step) -> bool {
    step.component.reach == Reach::Writes || step.component.effects.may_write(FILES) || step.runs_unknown_job
}

fn reads(step: &Step) -> bool {
    let Outlined { reach, kind, effects, settings, .. } = step.component;
    let reads_data = match reach {
        // These see only the stored state, or log in.
        Reach::Reads => kind != "tWatermark" && !kind.ends_with("Connection"),
        // A request counts as a writer until it is planned.
        Reach::Writes => command::awaits_data(step.job, step.component) && !settings["url"].is_null(),
        Reach::Nothing => false,
    };
    reads_data || effects.may_read(FILES) || step.runs_unknown_job
}

/// Whether the settings prove that `reader` can't see what `writer` writes. They do only for a reader of one local
/// file, since a view, a trigger, a program or a server may lead anywhere.
fn are_apart(writer: &Step, reader: &Step) -> bool {
    let Some(read) = names_on_path(reader) else { return false };
    if writer.component.inputs.is_empty() || !writer.component.descriptor.confined {
        return false;
    }
    // Names are compared, and not paths, since an included file's paths start at another folder.
    let holds = |paths: &[Vec<OsString>], others: &[Vec<OsString>]| {
        others
            .iter()
            .any(|other| other.last().is_none_or(|name| paths.iter().any(|path| path.contains(name))))
    };
    match names_on_path(writer) {
        Some(written) => !holds(&written, &read) && !holds(&read, &written),
        None => writer.component.settings["table"].is_string(),
    }
}

/// The parts of the path of a step's one local file, in lower case: as it is written, and with links followed.
fn names_on_path(step: &Step) -> Option<[Vec<OsString>; 2]> {
    let settings = &step.component.settings;
    let file = settings["file"]
        .as_str()
        .filter(|file| !file.contains(['{', '*', '?', '[']) && !file.contains("://"))?;
    if ["url", "connection", "split_every", "reference"].iter().any(|key| !settings[key].is_null()) {
        return None;
    }
    let written = step.job.path.parent().unwrap_or(Path::new("")).join(file);
    let real = fs::canonicalize(&written).unwrap_or_else(|_| written.clone());
    Some([written, real].map(|path| path.iter().map(|name| name.to_ascii_lowercase()).collect()))
}
