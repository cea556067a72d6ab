//! One statement for each item of a loop, in a transaction that outlives them.

use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::{Executed, PipelineRef, SavepointSql, Statement};

use super::{Held, Repeat};
use crate::sql::{Effect, Step};

const SAVEPOINT: &str = "rowmill_item";

/// How many statements a pipeline gets at once. It prepares them anew each time.
const AT_ONCE: usize = 512;

impl Held<'_> {
    /// Whether statements such as `step` can run with [`Held::run_each`], and leave what single items would.
    pub fn can_run_each(&self, step: &Step) -> bool {
        // A statement that may delete the last copy of some rows is watched by itself.
        let mut guards = self.author.iter().map(|author| &author.guards);
        matches!(step.verb.as_str(), "insert" | "update" | "delete" | "merge")
            && guards.all(|guards| guards.of_deletes.is_empty() && guards.of_routines.is_empty())
            && self.ends_with_subjob()
            && self.in_transaction()
            && self.dialect().has_savepoints()
            && self.check_sound().is_ok()
    }

    /// Runs `statements`, which differ from `model` only in their values, up to the first that fails. That one
    /// leaves nothing behind, and those before it stay. It may also stop earlier.
    pub fn run_each(
        &mut self,
        model: &Step,
        mut statements: impl Iterator<Item = Statement>,
    ) -> Result<Executed> {
        let mut executed = Executed::default();
        let Some(savepoint) = self.dialect().savepoint(SAVEPOINT) else { return Ok(executed) };
        self.expect(Effect::Change)?;
        // This may ask the server, which a failure may have made unreachable.
        self.credit(0, if model.is_idempotent { Repeat::Harmless } else { Repeat::Unknown })?;
        self.state.is_as_new = false;
        let pipeline = self.session.peer.endpoint.pipeline.clone();
        loop {
            self.check_stopped()?;
            let some = Vec::from_iter(statements.by_ref().take(if pipeline.is_some() { AT_ONCE } else { 1 }));
            let count = some.len();
            let Executed { rows, failure } = match (&pipeline, some.first()) {
                (_, None) => return Ok(executed),
                (None, Some(statement)) => self.run_one(statement.clone(), &savepoint)?,
                (Some(pipeline), _) => self.run_through(pipeline, some),
            };
            executed.rows.extend(&rows);
            if failure.is_some() {
                self.undo_item(savepoint);
                return Ok(Executed { failure, ..executed });
            }
            if rows.len() < count {
                return Ok(executed);
            }
        }
    }

    fn run_one(&mut self, statement: Statement, savepoint: &SavepointSql) -> Result<Executed> {
        self.execute_deferrable(savepoint.set.clone())?;
        let rows = match self.execute(statement) {
            Ok(rows) => vec![rows],
            Err(failure) => return Ok(Executed { rows: Vec::new(), failure: Some(failure) }),
        };
        savepoint.release.iter().try_for_each(|release| self.execute_deferrable(release.clone()))?;
        Ok(Executed { rows, failure: None })
    }

    fn run_through(&mut self, pipeline: &PipelineRef, statements: Vec<Statement>) -> Executed {
        let mut rows = Vec::new();
        // As an error of the call, a failure gets the watchdog's reason, and shows what it has done to the transaction.
        let outcome = self.call(|connection| {
            let executed = pipeline.execute_each(connection.clone(), statements, SAVEPOINT.into())?;
            rows = executed.rows;
            executed.failure.map_or(Ok(()), Err)
        });
        Executed { rows, failure: outcome.err() }
    }

    fn undo_item(&mut self, savepoint: SavepointSql) {
        if self.return_to(savepoint).is_err() {
            self.spoil("the work of a failed subjob could not be undone");
        }
    }
}
