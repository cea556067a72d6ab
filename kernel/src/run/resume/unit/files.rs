//! The files and tables that a unit reads, writes and takes away.

use std::path::{Path, PathBuf};

use rowmill_sdk::{FilePath, Reach, Result};

use super::{Record, Recording, Unit};
use crate::{
    plan::{Blueprint, Data, append_of, fixed_part},
    run::{
        Frame,
        resume::{
            hash,
            inputs::{self, Input},
            outputs::FILE_NOTE,
        },
    },
    threads::lock,
};

#[derive(Default)]
pub(super) struct Files {
    pub inputs: Vec<Input>,
    /// The files of its writers, each with whether its writer appends.
    claimed: Vec<(PathBuf, bool)>,
    /// Those that it has committed, including copies and the parts of a split file.
    written: Vec<PathBuf>,
    /// The paths of its actions.
    acted_on: Vec<FilePath>,
}

impl Files {
    pub fn note(&mut self, key: &str) {
        self.written.extend(key.strip_prefix(FILE_NOTE).map(PathBuf::from));
    }

    /// The files that its actions have moved or deleted, each by its own name.
    pub fn taken(&self) -> Vec<String> {
        let gone = self.acted_on.iter().filter(|file| file.glob.is_none() && !file.exists());
        gone.map(|file| file.to_string_lossy().into()).collect()
    }
}

impl Unit {
    /// Comes before the component runs. Fails if it may take away input that only skipped work would have read.
    pub(super) fn note_files(&self, frame: &Frame, plan: &Blueprint, reach: Reach) -> Result<()> {
        if frame.job.lock_use(plan.id).is_some() {
            return Ok(());
        }
        let is_action = reach == Reach::Writes && frame.job.graph.main_inputs[plan.id] == 0;
        let is_recorded = frame.recording() != Recording::Never;
        if is_action && self.journal.is_resumed() {
            let skipped = lock(&self.journal.skipped_inputs);
            let mut unread = plan.paths.iter().flat_map(|named| skipped.unread_in(named));
            if let Some(file) = unread.find(|file| !self.journal.is_output(file)) {
                return Err(inputs::unread(&file, "would be taken away unread"));
            }
        }
        if !is_recorded {
            return Ok(());
        }
        let files = &mut lock(&self.facts).files;
        if reach == Reach::Reads {
            files.inputs.extend(plan.paths.iter().map(Input::new));
        } else if is_action {
            files.acted_on.extend(plan.paths.iter().cloned());
            let place = |file: &FilePath| inputs::real(&fixed_part(&file.to_string_lossy()));
            self.journal
                .change_outputs(|outputs| outputs.release(&Vec::from_iter(plan.paths.iter().map(place))));
        }
        for claim in plan.planned.claims.iter().filter(|claim| claim.sole) {
            let may_grow = append_of(frame.job.component(plan.id)) == Some(true);
            self.journal.change_outputs(|outputs| outputs.open(claim.resource.as_ref(), may_grow, false));
            files.claimed.push((claim.resource.clone().into(), may_grow));
        }
        Ok(())
    }

    /// Comes when `subjob` has run, and ahead of its record.
    pub(super) fn end_files(&self, frame: &Frame, subjob: usize, has_succeeded: bool) {
        let components = frame.job.graph.subjobs[subjob].components.iter().copied();
        let has_written = has_succeeded && !lock(&self.facts).writers.is_empty();
        let data = self.journal.data_of(frame, subjob, || Data::of(&frame.job, components));
        let salted = |table| hash((self.journal.earlier.salt, table));
        if frame.recording() == Recording::Never {
            let follows_failure = self.parent.iter().any(|parent| lock(&parent.facts).held_back.is_some());
            let undone = data.emptied_tables().find(|&table| self.journal.has_table(salted(table)));
            if let Some(table) = undone.filter(|_| has_written && follows_failure) {
                self.journal.bar(format!(
                    "an error branch or tPostjob has since deleted from the table `{table}`, which had rows that would be skipped"
                ));
            }
            return;
        }
        if has_written {
            data.filled_tables().for_each(|table| self.journal.note_table(salted(table)));
        }
        let files = &mut lock(&self.facts).files;
        let is_claimed = |path: &&PathBuf| files.claimed.iter().any(|(claimed, _)| claimed == *path);
        let others = files.written.iter().filter(|path| !is_claimed(path)).map(|path| (path, false));
        for (path, may_grow) in files.claimed.iter().map(|(path, may_grow)| (path, *may_grow)).chain(others) {
            self.journal.change_outputs(|outputs| outputs.open(path, may_grow, has_succeeded));
        }
        if !has_succeeded {
            files.inputs.clear();
        } else if !files.written.is_empty() {
            // An action that has made files, as a copy does, has read those that it has not made.
            let is_target = |file: &&FilePath| {
                let place = inputs::real(file);
                files.written.iter().any(|written| written.starts_with(&place))
            };
            let sources =
                Vec::from_iter(files.acted_on.iter().filter(|file| !is_target(file)).map(Input::new));
            files.inputs.extend(sources);
        }
        if !frame.is_in_any_loop() {
            self.journal.change_outputs(|outputs| outputs.settle(false));
        }
    }

    /// Notes the inputs of `record`, which is skipped. Fails if a loop's item is known only by the name of a file
    /// that has been taken away, and another has that name now.
    pub(super) fn skip_files(&self, frame: &Frame, record: &Record) -> Result<()> {
        let earlier = &self.journal.earlier;
        let mut skipped = lock(&self.journal.skipped_inputs);
        let mut waiting = vec![record];
        while let Some(record) = waiting.pop() {
            record.inputs.iter().for_each(|input| skipped.add(input));
            let inside = earlier.records_inside.get(&record.key).into_iter().flatten();
            waiting.extend(inside.filter_map(|key| earlier.records.get(key)));
        }
        let taken = record.taken.iter().filter(|_| frame.is_in_any_loop());
        let mut taken = taken.map(|name| inputs::real(Path::new(name)));
        match taken.find(|file| skipped.is_unread(file) && !self.journal.is_output(file)) {
            Some(file) => Err(inputs::unread(&file, "would be skipped for the earlier file of that name")),
            None => Ok(()),
        }
    }
}
