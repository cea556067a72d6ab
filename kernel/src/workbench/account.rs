//! A job and its run as plain data, with the secrets starred out.

use std::{sync::Arc, time::Duration};

use rowmill_sdk::{
    ContextEntry, DateTime, Lineage, Value,
    protocol::Json,
    workbench::{Account, Link, Message, Outline, Outlined, Subjob, Tally, Trigger},
};

use crate::{
    console::{self, secrets},
    job::{
        When,
        document::{Item, Node},
        graph::Firing,
    },
    plan::Job,
    problem::{INVALID, Problem},
    run::{Frame, stats::ComponentStats},
    threads::lock,
};

/// What has come of the job in `frame`, which ended with `failure` after `time`.
pub fn account(frame: &Frame, failure: Option<&Problem>, time: Duration) -> Account {
    let (run, stats) = (&frame.run, frame.run.session.stats.all());
    let mut children = run.session.checked_jobs();
    children.retain(|job| !Arc::ptr_eq(job, &frame.job));
    let variable = |ContextEntry { name, secret, value, .. }| {
        let shown = text(&value)
            .map(|text| if secret { secrets::STARS.into() } else { secrets::mask_setting(&text) });
        (name, shown)
    };
    let elapsed = if run.session.now.is_some() { 0 } else { time.as_micros() as i64 };
    let started = run.now().0 - elapsed;
    Account {
        jobs: [&frame.job].into_iter().chain(&children).map(|job| outline(job, &stats)).collect(),
        failures: lock(&run.session.failures).iter().map(message).collect(),
        failure: failure.map(message),
        exit_code: failure.map_or(0, Problem::exit_status),
        started: Value::from(DateTime(started - started.rem_euclid(DateTime::SECOND))).to_string(),
        seconds: time.as_secs_f64(),
        context_name: run.info.context_name.clone(),
        context: run.context.entries().into_iter().map(variable).collect(),
        ..Account::default()
    }
}

/// As [`account`], for a job that was too wrong to start. It has no `frame` if it could not be opened.
pub fn account_of_invalid(frame: Option<&Frame>, mistakes: &[Problem], time: Duration) -> Account {
    let account = frame.map(|frame| account(frame, None, time)).unwrap_or_default();
    Account { mistakes: mistakes.iter().map(message).collect(), exit_code: INVALID, ..account }
}

pub fn message(problem: &Problem) -> Message {
    Message {
        text: secrets::mask(&problem.error.to_string()),
        help: problem.error.help.as_deref().map(secrets::mask),
        component: problem.component.clone(),
        file: problem.at.as_ref().map(|at| at.file.path.clone()),
        line: problem.at.as_ref().map(|at| at.line().number),
        shown: secrets::mask(&console::render(problem, false)),
    }
}

fn outline(job: &Job, stats: &[ComponentStats]) -> Outline {
    let (file, graph) = (&job.scope.file, &job.graph);
    let name = |id: usize| job.component(id).name.clone();
    let mut enabled: Vec<_> = graph.subjobs.iter().flat_map(|subjob| subjob.components.clone()).collect();
    enabled.sort();
    let subjobs = graph.subjobs.iter().map(|subjob| Subjob {
        components: subjob.components.iter().copied().map(name).collect(),
        starts: subjob.starts,
        in_loop: subjob.in_loop,
    });
    let trigger = |firing: &Firing| Trigger {
        key: if firing.condition.is_some() { "run_if" } else { firing.when.key() }.into(),
        after: name(firing.after),
        holder: name(firing.holder),
        condition: firing.condition.as_ref().map(|condition| secrets::mask(&condition.text)),
    };
    let firings = graph.subjobs.iter().flat_map(|subjob| &subjob.fires);
    Outline {
        name: file.name.clone(),
        path: file.path.clone(),
        description: file.description.as_deref().map(secrets::mask),
        components: enabled.into_iter().map(|id| component(job, id, stats)).collect(),
        subjobs: subjobs.collect(),
        triggers: firings.filter(|firing| firing.when != When::Reloaded).map(trigger).collect(),
    }
}

fn component(job: &Job, id: usize, stats: &[ComponentStats]) -> Outlined {
    let own = job.component(id);
    let planned = lock(&job.sketches[id]).clone();
    let inputs = job.graph.inputs[id].iter().enumerate().map(|(input, link)| Link {
        component: job.component(link.from).name.clone(),
        port: link.port.clone(),
        lookup: input >= job.graph.main_inputs[id],
        reloaded: link.reloaded,
    });
    let masked = |mut lineage: Lineage| {
        lineage.rule = lineage.rule.as_deref().map(secrets::mask);
        lineage
    };
    let descriptor = own.descriptor().cloned().unwrap_or_default();
    Outlined {
        name: own.name.clone(),
        kind: own.kind.as_ref().map(|kind| kind.name.clone()).unwrap_or_default(),
        line: own.written.key_at.line().number,
        settings: written(&own.written, ""),
        inputs: inputs.collect(),
        ports: planned.ports.into_iter().map(|port| (port.name, port.schema)).collect(),
        reach: planned.reach.unwrap_or(descriptor.reach),
        descriptor,
        effects: planned.effects,
        lineage: planned.lineage.into_iter().map(masked).collect(),
        children: planned.children,
        tally: stats
            .iter()
            .find(|stats| stats.job == job.scope.file.name && stats.name == own.name)
            .map(tally),
    }
}

fn written(item: &Item, key: &str) -> Json {
    match &item.node {
        Node::Table(table) => table.iter().map(|(key, item)| (key.clone(), written(item, key))).collect(),
        Node::List(items) => items.iter().map(|item| written(item, key)).collect(),
        Node::Text(text) => secrets::mask_setting(text).into(),
        Node::Scalar(_) if key.ends_with("password") => secrets::STARS.into(),
        Node::Scalar(Value::Boolean(flag)) => (*flag).into(),
        Node::Scalar(value) => value.as_long().map_or_else(|| value.to_string().into(), Json::from),
    }
}

fn tally(ComponentStats { counts, .. }: &ComponentStats) -> Tally {
    Tally {
        runs: counts.runs,
        rows_in: counts.rows_in,
        out: counts.out,
        rejected: counts.rejected,
        dropped: counts.dropped_as.clone(),
        ports: counts.ports.clone(),
        seconds: counts.time.as_secs_f64(),
        rejects: counts.sample.rejects.iter().map(|row| row.iter().map(text).collect()).collect(),
        causes: counts.sample.causes.iter().map(|cause| secrets::mask(cause)).collect(),
    }
}

fn text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| secrets::mask(&value.to_string()))
}
