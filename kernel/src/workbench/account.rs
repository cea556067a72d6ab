//! A job and its run as plain data, with the secrets starred out.

use std::{collections::HashMap, sync::Arc, time::Duration};

use rowmill_sdk::{
    DateTime, Descriptor, Lineage, Value, control::ContextEntry, protocol::Json, secrets::STARS,
};
use rowmill_sdk_host::workbench::{
    Account, Message, Outline, Outlined, OutlinedComposite, OutlinedLink, OutlinedSubjob, Tally, Trigger,
};

use crate::{
    console::Console,
    document::{Content, Item},
    job::{Component, Composite, FoundPort, PortName, When},
    plan::{Job, graph::Firing},
    problem::{INVALID, Problem},
    run::{ComponentStats, Frame, of_composite},
    secrets::Secrets,
    threads::lock,
};

/// What has come of the job in `frame`, which ended with `failure` after `time`.
pub fn account(frame: &Frame, failure: Option<&Problem>, time: Duration) -> Account {
    let elapsed = if frame.session().now.is_some() { 0 } else { time.as_micros() as i64 };
    let started = frame.run.now().0 - elapsed;
    let started = Value::from(DateTime(started - started.rem_euclid(DateTime::SECOND))).to_string();
    Account { started, ..undated_account(frame, failure, time) }
}

/// As [`account`], without the local time of its start. Loading a time zone would slow a short run.
pub fn undated_account(frame: &Frame, failure: Option<&Problem>, time: Duration) -> Account {
    let run = &frame.run;
    let console = &run.session.console;
    let secrets = &console.secrets;
    let stats = run.session.stats.all();
    let failures = lock(&run.session.failures).clone();
    let message = |problem| message(console, problem);
    let mut children = run.session.checked_jobs();
    children.retain(|job| !Arc::ptr_eq(job, &frame.job));
    let variable = |ContextEntry { name, secret, value, .. }| {
        let shown =
            text(&value, secrets).map(|text| if secret { STARS.into() } else { secrets.mask_setting(&text) });
        (name, shown)
    };
    let jobs = [&frame.job].into_iter().chain(&children);
    Account {
        jobs: jobs.map(|job| outline(job, &stats, secrets, run.session.has_brief_account)).collect(),
        failures: failures.iter().map(message).collect(),
        failure: failure.map(message),
        exit_code: failure.map_or(0, Problem::exit_status),
        seconds: time.as_secs_f64(),
        context_name: run.info.context_name.clone(),
        context: run.context.entries().into_iter().map(variable).collect(),
        ..Account::default()
    }
}

/// As [`account`], for a job that was too wrong to start. It has no `frame` if it could not be opened.
pub fn account_of_invalid(
    console: &Console,
    frame: Option<&Frame>,
    mistakes: &[Problem],
    time: Duration,
) -> Account {
    let account = frame.map(|frame| account(frame, None, time)).unwrap_or_default();
    Account {
        mistakes: mistakes.iter().map(|mistake| message(console, mistake)).collect(),
        exit_code: INVALID,
        ..account
    }
}

pub fn message(console: &Console, problem: &Problem) -> Message {
    let secrets = &console.secrets;
    Message {
        text: secrets.mask(&problem.error.to_string()),
        help: problem.error.help.as_deref().map(|text| secrets.mask(text)),
        component: problem.component.clone(),
        file: problem.at.as_ref().map(|at| at.file.path.clone()),
        line: problem.at.as_ref().map(|at| at.line().number),
        shown: secrets.mask(&console.render(problem, false)),
        range: problem.at.as_ref().map(|at| at.range.clone()),
    }
}

fn outline(job: &Job, stats: &[ComponentStats], secrets: &Secrets, is_brief: bool) -> Outline {
    let Job { file, graph, .. } = job;
    let name = |id: usize| job.component(id).name.clone();
    let mut enabled: Vec<_> = graph.subjobs.iter().flat_map(|subjob| subjob.components.clone()).collect();
    enabled.sort();
    let subjobs = graph.subjobs.iter().map(|subjob| OutlinedSubjob {
        components: subjob.components.iter().copied().map(name).collect(),
        starts: subjob.starts,
        in_loop: subjob.in_loop,
    });
    let trigger = |firing: &Firing| Trigger {
        key: if firing.condition.is_some() { "run_if" } else { firing.when.key() }.into(),
        after: name(firing.after),
        holder: name(firing.holder),
        condition: firing.condition.as_ref().map(|condition| secrets.mask(&condition.expression.text)),
    };
    let firings = graph.subjobs.iter().flat_map(|subjob| &subjob.fires);
    let is_enabled = |used: &&Composite| used.parts.clone().any(|part| enabled.binary_search(&part).is_ok());
    let composites =
        file.composites.values().filter(is_enabled).map(|used| composite(job, used, stats, secrets));
    let of_job = stats.iter().filter(|stats| stats.job == file.name);
    let by_name: HashMap<_, _> = of_job.map(|stats| (&stats.name, stats)).collect();
    let outlined = |&id: &usize| {
        let kind = job.component(id).kind.as_ref();
        let descriptor = kind.map(|kind| if is_brief { &kind.brief_descriptor } else { &kind.descriptor });
        let stats = by_name.get(&job.component(id).name).copied();
        component(job, id, descriptor.cloned().unwrap_or_default(), stats, secrets)
    };
    Outline {
        name: file.name.clone(),
        path: file.path.clone(),
        description: file.description.as_deref().map(|text| secrets.mask(text)),
        components: enabled.iter().map(outlined).collect(),
        subjobs: subjobs.collect(),
        triggers: firings.filter(|firing| firing.when != When::Reloaded).map(trigger).collect(),
        composites: composites.collect(),
    }
}

fn composite(job: &Job, used: &Composite, stats: &[ComponentStats], secrets: &Secrets) -> OutlinedComposite {
    let link = |name: &PortName, lookup| {
        let FoundPort { component, port, .. } = job.file.find_port(name).ok()?;
        Some(OutlinedLink { component, port, lookup, reloaded: false })
    };
    let inputs = used.inputs.iter().filter_map(|(port, input)| link(&input.given, port != "main"));
    let outputs = used.outputs.iter().filter_map(|(port, source)| Some((port.clone(), link(source, false)?)));
    let step = Outlined {
        kind: used.kind.clone(),
        descriptor: used.descriptor.clone(),
        inputs: inputs.collect(),
        tally: of_composite(job, used, stats).map(|stats| tally(&stats, secrets)),
        ..as_written(&used.outside, secrets)
    };
    OutlinedComposite { step, path: used.path.clone(), outputs: outputs.collect() }
}

/// What a component's own table tells.
fn as_written(component: &Component, secrets: &Secrets) -> Outlined {
    Outlined {
        name: component.name.clone(),
        composite: Some(component.scope().to_owned()).filter(|scope| !scope.is_empty()),
        line: component.written.key_at.line().number,
        settings: written(&component.written, "", secrets),
        ..Outlined::default()
    }
}

fn component(
    job: &Job,
    id: usize,
    descriptor: Descriptor,
    stats: Option<&ComponentStats>,
    secrets: &Secrets,
) -> Outlined {
    let component = job.component(id);
    let declared = lock(&job.declared[id]);
    let planned = &declared.planned;
    let inputs = job.graph.inputs[id].iter().enumerate().map(|(input, link)| OutlinedLink {
        component: job.component(link.from).name.clone(),
        port: link.port.clone(),
        lookup: input >= job.graph.main_inputs[id],
        reloaded: link.name.reloaded,
    });
    let masked = |mut lineage: Lineage| {
        lineage.rule = lineage.rule.as_deref().map(|text| secrets.mask(text));
        lineage
    };
    Outlined {
        kind: component.kind.as_ref().map(|kind| kind.name.clone()).unwrap_or_default(),
        inputs: inputs.collect(),
        ports: planned.ports.iter().map(|port| (port.name.clone(), port.schema.clone())).collect(),
        reach: planned.reach.unwrap_or(descriptor.reach),
        descriptor,
        effects: planned.effects.clone(),
        lineage: planned.lineage.iter().cloned().map(masked).collect(),
        children: planned.children.clone(),
        resolved: declared.settings.iter().map(|settings| secrets.mask_json(settings.clone())).collect(),
        tally: stats.map(|stats| tally(stats, secrets)),
        ..as_written(component, secrets)
    }
}

/// A setting as the job spells it.
fn written(item: &Item, key: &str, secrets: &Secrets) -> Json {
    match &item.content {
        Content::Table(table) => {
            table.iter().map(|(key, item)| (key.clone(), written(item, key, secrets))).collect()
        }
        Content::List(items) => items.iter().map(|item| written(item, key, secrets)).collect(),
        Content::Text(text) => secrets.mask_setting(text).into(),
        Content::Scalar(_) if key.ends_with("password") => STARS.into(),
        Content::Scalar(Value::Boolean(flag)) => (*flag).into(),
        Content::Scalar(value) => value.as_long().map_or_else(|| value.to_string().into(), Json::from),
    }
}

fn tally(ComponentStats { counts, .. }: &ComponentStats, secrets: &Secrets) -> Tally {
    Tally {
        runs: counts.runs,
        rows_in: counts.rows_in,
        out: counts.out,
        rejected: counts.rejected,
        dropped: counts.dropped_as.clone(),
        ports: counts.ports.clone(),
        seconds: counts.time.as_secs_f64(),
        rejects: counts
            .sample
            .rejects
            .iter()
            .map(|row| row.iter().map(|value| text(value, secrets)).collect())
            .collect(),
        causes: counts.sample.causes.iter().map(|cause| secrets.mask(cause)).collect(),
    }
}

fn text(value: &Value, secrets: &Secrets) -> Option<String> {
    (!value.is_null()).then(|| secrets.mask(&value.to_string()))
}
