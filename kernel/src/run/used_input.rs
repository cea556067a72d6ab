//! Warning the next run that this one may have used up some of its input, and did not succeed.
//!
//! A rerun can't make the same outputs again from input that was moved, deleted or marked as done. So writers
//! name a flag for each output, and look for that flag before they replace the output. A flag is written
//! before the input is used up, so that it outlasts a kill, and is removed when the run succeeds.
//!
//! Work counts as using up input unless it is known to be harmless. See [`may_use_up_input`]. Where that is
//! only presumed, a flag also lists the run's [`Sources`], and counts only once one of those has changed.

use std::{
    collections::HashSet,
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Context as _, Reach, Result};
use rowmill_sdk_host::manage;

use super::{
    Attempt, Frame,
    sources::{Source, Sources},
};
use crate::{
    flow::Node,
    packs,
    plan::{Blueprint, effects_of},
    private,
    problem::Problem,
    threads::lock,
};

/// Parts a flag's sentence from its list of sources.
const UNLESS_INTACT: &str = "\nunless these are intact: ";
/// The most sources that the flags of a run list, all together.
const MOST_LISTED: usize = 100_000;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Certainty {
    /// Nothing shows that the work is harmless.
    Presumed,
    /// A component has told of it.
    Told,
}

#[derive(Default)]
pub struct UsedInput(Mutex<State>);

#[derive(Default)]
struct State {
    /// What has used up input, which each flag then holds.
    cause: Option<(String, Certainty)>,
    /// The path of a file beside the output, or else a name.
    flags: HashSet<PathBuf>,
    /// How often a writer has named a flag, as it does when it commits rows.
    commits: u64,
    /// The flags of an earlier run whose sources were found intact.
    overruled: HashSet<PathBuf>,
    sources: Sources,
}

impl State {
    /// The sources, if they are all that the run can have used up.
    fn sources_at_risk(&self) -> Option<Vec<&Source>> {
        self.sources.all().filter(|_| matches!(self.cause, Some((_, Certainty::Presumed))))
    }

    fn read_flag(&mut self, flag: &Path) -> Result<Option<String>> {
        if self.flags.contains(flag)
            && self.sources_at_risk().is_some_and(|sources| sources.into_iter().all(Source::is_intact))
        {
            return Ok(None);
        }
        let Some(text) = text_of(flag)? else { return Ok(None) };
        let (cause, sources) = text.split_once(UNLESS_INTACT).unwrap_or((&text, ""));
        if serde_json::from_str::<Vec<Source>>(sources).is_ok_and(|all| all.iter().all(Source::is_intact)) {
            self.overruled.insert(flag.into());
            return Ok(None);
        }
        Ok(Some(cause.into()))
    }
}

/// What one attempt has added to the run's sources.
pub(super) struct Reading {
    sources: Vec<Source>,
    commits_before: u64,
}

impl UsedInput {
    /// Raises every flag, unless `certainty` tells nothing new. Returns whether it does.
    pub(super) fn note(&self, certainty: Certainty, cause: impl FnOnce() -> String) -> Result<bool> {
        let mut state = lock(&self.0);
        if state.cause.as_ref().is_some_and(|(_, known)| *known >= certainty) {
            return Ok(false);
        }
        let cause = cause();
        state.cause = Some((cause.clone(), certainty));
        state.flags.iter().try_for_each(|flag| raise(flag, &cause, certainty))?;
        Ok(true)
    }

    pub fn add_flag(&self, flag: PathBuf) -> Result<()> {
        let mut state = lock(&self.0);
        state.commits += 1;
        if !state.flags.contains(&flag) {
            // The output may still hold the rows of an earlier run.
            if !state.sources.are_unknown {
                state.sources.are_unknown = !matches!(state.read_flag(&flag), Ok(None));
            }
            state.cause.iter().try_for_each(|(cause, certainty)| raise(&flag, cause, *certainty))?;
            state.flags.insert(flag);
        }
        Ok(())
    }

    /// The sentence in `flag`, if it is raised, and its rows may not come again.
    pub fn read_flag(&self, flag: &Path) -> Result<Option<String>> {
        lock(&self.0).read_flag(flag)
    }

    /// Comes before the components of an attempt run.
    pub(super) fn begin_reading(&self, frame: &Frame, plans: &[Arc<Blueprint>]) -> Reading {
        let mut state = lock(&self.0);
        let sources = plans.iter().flat_map(|plan| state.sources.note(frame, plan)).collect();
        Reading { sources, commits_before: state.commits }
    }

    /// Comes when that attempt has failed. If it has left no rows, the user may mend its files.
    pub(super) fn take_back(&self, reading: Reading) {
        let mut state = lock(&self.0);
        if state.commits == reading.commits_before {
            state.sources.forget(&reading.sources);
        }
    }

    pub(super) fn lose_track_of_sources(&self) {
        lock(&self.0).sources.are_unknown = true;
    }

    pub fn lower_flag(&self, flag: &Path) -> Result<()> {
        lock(&self.0).flags.remove(flag);
        lower(flag)
    }

    /// Comes when the run ends. Success lowers its flags, also those that a failed run had raised for the same outputs.
    /// A failure puts each flag beside its file, where a run with another `ROWMILL_HOME` finds it too.
    pub(super) fn settle(&self, has_succeeded: bool) -> Result<()> {
        let state = lock(&self.0);
        if has_succeeded {
            return state.flags.union(&state.overruled).try_for_each(|flag| lower(flag));
        }
        let Some((cause, _)) = &state.cause else { return Ok(()) };
        let text = match state.sources_at_risk().filter(|all| all.len() * state.flags.len() <= MOST_LISTED) {
            Some(sources) => format!("{cause}{UNLESS_INTACT}{}", serde_json::to_string(&sources)?),
            None => cause.clone(),
        };
        for flag in &state.flags {
            raise(flag, &text, Certainty::Told)?;
            if flag.is_absolute() {
                remove_from_home(flag);
            }
        }
        Ok(())
    }
}

/// Whether nothing shows that the component leaves the run's input as it is.
fn may_use_up_input(frame: &Frame, plan: &Blueprint) -> bool {
    let Some(descriptor) = frame.job.component(plan.id).descriptor() else { return false };
    plan.planned.may_use_up_input.unwrap_or_else(|| match plan.planned.reach.unwrap_or(descriptor.reach) {
        Reach::Writes => !descriptor.confined,
        Reach::Reads => false,
        Reach::Nothing => effects_of(plan).any(|effects| effects.foreign),
    })
}

impl Attempt {
    /// Comes ahead of the components' work.
    pub(super) fn presume_used_input(&self, plans: &[Arc<Blueprint>]) -> Result<()> {
        let presumed = plans.iter().find(|plan| may_use_up_input(&self.frame, plan));
        match presumed.filter(|_| !self.frame.run.info.rehearsal) {
            Some(plan) => {
                let can_deny = self.frame.job.has_setting(plan.id, "idempotent");
                let why = if can_deny { ", as it doesn't say `idempotent = true`" } else { "" };
                self.note_used_input(
                    plan.id,
                    &format!("may have used up its input{why}"),
                    Certainty::Presumed,
                )
            }
            None => Ok(()),
        }
    }

    /// Has the failure of this attempt tell of the rows that it took from a pipe, a program or a queue.
    pub(super) fn with_taken_rows(
        &self,
        mut problem: Problem,
        plans: &[Arc<Blueprint>],
        nodes: &[Arc<Node>],
    ) -> Problem {
        let frame = &self.frame;
        for (plan, node) in
            plans.iter().zip(nodes).filter(|(plan, _)| frame.job.graph.inputs[plan.id].is_empty())
        {
            let rows = node.row_count();
            if rows > 0 && (lock(&self.takers).contains(&plan.id) || may_use_up_input(frame, plan)) {
                let name = &frame.job.component(plan.id).name;
                let taken = format!(
                    "`{name}` had taken {rows} rows or more from a source that may not give them again: have them sent again"
                );
                let help = problem.error.help.take().map_or(taken.clone(), |help| format!("{help}. {taken}"));
                problem.error = problem.error.help(help);
            }
        }
        problem
    }

    /// Notes that the component `id` has done `what`.
    pub(super) fn note_used_input(&self, id: usize, what: &str, certainty: Certainty) -> Result<()> {
        let frame = &self.frame;
        let cause = || {
            let component = frame.full_name(&frame.job.component(id).name);
            frame.session().console.secrets.mask(&format!("`{component}` {what}"))
        };
        self.outwards().skip(1).for_each(|attempt| _ = attempt.used_input.get_or_init(cause));
        if frame.run.used_input.note(certainty, cause)? {
            frame.session().journal.get().inspect(|journal| journal.note_used_input(cause(), certainty));
        }
        Ok(())
    }
}

fn text_of(flag: &Path) -> Result<Option<String>> {
    match flag.is_absolute().then(|| fs::read_to_string(flag)) {
        Some(Ok(cause)) => Ok(Some(cause)),
        Some(Err(error)) if error.kind() != ErrorKind::NotFound => Err(error).context(|| flag.display()),
        _ => Ok(in_home(flag).ok().and_then(|place| fs::read_to_string(place).ok())),
    }
}

/// A flag waits here while a program may run, which might pack or send all that is in the output's folder.
fn in_home(flag: &Path) -> Result<PathBuf> {
    Ok(packs::home()?.join("unfinished").join(manage::checksum(flag.as_os_str().as_encoded_bytes())))
}

fn raise(flag: &Path, cause: &str, certainty: Certainty) -> Result<()> {
    let write_in_home = || -> Result<()> {
        let place = in_home(flag)?;
        private::create_folder(place.parent().unwrap_or(&place))?;
        Ok(fs::write(place, cause)?)
    };
    match (flag.is_absolute(), certainty) {
        (true, Certainty::Presumed) if write_in_home().is_ok() => Ok(()),
        (true, _) => unless_gone(fs::write(flag, cause), flag),
        // A run needs no home that it can write to, and has warned already that it has none.
        (false, _) => write_in_home().or(Ok(())),
    }
}

fn lower(flag: &Path) -> Result<()> {
    remove_from_home(flag);
    if flag.is_absolute() { unless_gone(fs::remove_file(flag), flag) } else { Ok(()) }
}

fn remove_from_home(flag: &Path) {
    // Most flags never get there.
    let _ = in_home(flag).map(fs::remove_file);
}

/// The job may have deleted the output's folder, and then there is nothing to keep.
fn unless_gone(outcome: io::Result<()>, flag: &Path) -> Result<()> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.context(|| format!("can't change {}", flag.display())),
    }
}
