//! tBufferOutput and tBufferInput.

use std::sync::Arc;

use rowmill_sdk::{Lifetime, Variable, prelude::*};

use super::{Reader, Store, Writer};

/// The key under which a parent job puts the buffer into its child's `globalMap`.
pub const BUFFER: &str = "rowmill.buffer";

/// Adds rows to the job's buffer, for tBufferInput or for the tRunJob that started the job.
///
/// A job has one buffer. The rows join it when their subjob succeeds.
///
/// ```toml
/// [components.numbers]
/// type = "tFixedFlowInput"
/// schema = { n = "int" }
/// rows = [[1], [2]]
///
/// [components.keep]
/// type = "tBufferOutput"
/// input = "numbers"
///
/// [components.report]
/// type = "tJava"
/// code = 'System.out.println(keep.NB_LINE + " rows kept");'
/// ```
///
/// ```text
/// 2 rows kept
/// ```
#[settings]
pub struct BufferOutput {}

impl Component for BufferOutput {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let schema = Arc::new(plan.input().clone());
        plan.effects(|effects| effects.reads.push(EFFECT.into()));
        Ok(Work::sink(plan, move |run| {
            let buffer = buffer(run)?;
            Ok(Writer::new(run, &schema, true, move || buffer.clone()))
        }))
    }
}

/// Gives the rows that tBufferOutput has put into the job's buffer so far, and leaves them there.
///
/// Columns are matched by name if the stored rows have them all, and otherwise by position. A value of
/// another type is converted, and is a bad row if it can't be.
///
/// ```toml
/// [components.texts]
/// type = "tFixedFlowInput"
/// schema = { text = "string" }
/// rows = [["01"], ["02"]]
///
/// [components.keep]
/// type = "tBufferOutput"
/// input = "texts"
///
/// [components.numbers]
/// type = "tBufferInput"
/// schema = { n = "int" }
///
/// [components.show]
/// type = "tLogRow"
/// input = "numbers"
/// ```
///
/// ```text
/// 1
/// 2
/// ```
#[settings]
pub struct BufferInput {
    /// The columns to give.
    schema: Schema,
    /// Matches columns by position alone. Surplus stored columns are left out, and a column that the stored rows
    /// lack is null, or zero if it is not nullable. A date that is read as a string is spelled by its stored pattern.
    #[default]
    by_position: bool,
}

impl Component for BufferInput {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Nothing).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let reader = Reader::plan(self.schema.clone(), plan).by_position(self.by_position);
        plan.reject_output(&self.schema);
        plan.effects(|effects| effects.reads.push(EFFECT.into()));
        Ok(Work::source(move |run| Ok(reader.read(buffer(run)?.parts()?))))
    }
}

/// Subjobs that name the same store among their effects don't run side by side.
const EFFECT: &str = "store.buffer";

/// The buffer that the parent job has given, or else the job's own.
fn buffer(run: &Run) -> Result<Arc<Store>> {
    match run.value(Variable::Global(BUFFER.into()))? {
        Value::Handle(given) if let Some(buffer) = given.open() => Ok(buffer),
        _ => run.shared(Lifetime::Job, BUFFER),
    }
}
