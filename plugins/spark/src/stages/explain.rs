//! The stages of a subjob, for people.

use bytesize::ByteSize;
use rowmill_sdk_host::workbench::PlannedSteps;

use super::{Channel, Place, Route, Stages, Start, Unit};

pub fn explain(placed: &Stages, steps: &PlannedSteps, unplanned: &[String]) -> String {
    let order = placed.in_order(steps);
    let mut lines =
        vec![format!("Subjob `{}`", steps.keys().chain(unplanned).next().map_or("", String::as_str))];
    let (mut number, mut is_on_driver) = (0, false);
    for unit in order {
        let step = |name: &str, note: Option<String>| {
            format!(
                "    {name} ({}){}",
                steps[name].kind,
                note.map_or(String::new(), |note| format!(": {note}"))
            )
        };
        let was_on_driver = std::mem::replace(&mut is_on_driver, matches!(unit, Unit::Step(_)));
        match unit {
            Unit::Step(name) => {
                lines.extend((!was_on_driver).then(|| "  One task, on the driver".into()));
                lines.push(step(&name, placed.reasons.get(&name).cloned()));
            }
            Unit::Stage(stage) => {
                number += 1;
                lines.push(format!("  Stage {number}: {}", placed.describe(stage)));
                lines.extend(
                    placed.stages[stage].steps.iter().map(|name| step(name, broadcasts(placed, name))),
                );
            }
        }
    }
    if !unplanned.is_empty() {
        lines.push(format!("  Planned when it runs, or with --connect: {}", unplanned.join(", ")));
    }
    lines.join("\n") + "\n"
}

fn broadcasts(placed: &Stages, step: &str) -> Option<String> {
    let is_own = |channel: &Channel| {
        channel.route == Route::Broadcast && channel.reader.as_ref().is_some_and(|(reader, _)| reader == step)
    };
    let names = senders(placed, is_own);
    (!names.is_empty()).then(|| format!("each task gets all of {names}"))
}

fn senders(placed: &Stages, keep: impl Fn(&Channel) -> bool) -> String {
    let names: Vec<_> =
        placed.channels(keep).map(|(_, channel)| format!("`{}`", channel.feed.from)).collect();
    names.join(" and ")
}

impl Stages {
    /// What a stage does, in a few words.
    pub fn describe(&self, stage: usize) -> String {
        let own = &self.stages[stage];
        let from =
            senders(self, |channel| channel.to == Place::Stage(stage) && channel.route != Route::Broadcast);
        match &own.start {
            Start::Source(Some(size)) => format!("reads {} of `{}` by split", ByteSize(*size), own.steps[0]),
            Start::Source(None) => format!("reads `{}` by split, if it is large", own.steps[0]),
            Start::Keys => format!("shuffles {from} by the keys of `{}`", own.steps[0]),
            Start::Ranges => format!("shuffles {from} by the key ranges of `{}`", own.steps[0]),
            Start::Order(step) => format!("puts the rows of `{step}` back in order"),
            Start::Handover => format!("takes over the rows of {from}"),
        }
    }
}
