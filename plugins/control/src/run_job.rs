//! tRunJob.

use std::sync::Arc;

use rowmill_sdk::{
    Handle, Probe,
    control::{ChildJob, ChildOutcome, Event},
    prelude::*,
};

use crate::store::{self, Reader, Store};

/// Runs another job to its end.
///
/// The child has its own `globalMap`, and changes to its context don't reach the parent. What it sends to
/// tBufferOutput comes out of this component's `main` port, if the child succeeds. Its state is stored when
/// the outermost job succeeds, unless `commit_state` is set. A job that leads back to itself is refused.
///
/// `greet.toml`:
///
/// ```text
/// [context]
/// name = "nobody"
///
/// [components.greeting]
/// type = "tFixedFlowInput"
/// schema = { text = "string" }
/// rows = [["hello {{ context.name }}"]]
///
/// [components.result]
/// type = "tBufferOutput"
/// input = "greeting"
/// ```
///
/// ```toml
/// [components.call]
/// type = "tRunJob"
/// job = "greet.toml"
/// context = { name = "Ada" }
/// schema = { text = "string" }
///
/// [components.show]
/// type = "tLogRow"
/// input = "call"
/// ```
///
/// ```text
/// hello Ada
/// ```
#[settings]
pub struct RunJob {
    /// The child job's file.
    job: FilePath,
    /// Context values for the child, which win over all others.
    #[default]
    context: IndexMap<String, Value>,
    /// More of them, each with an expression that may give an object, such as a `Map` or `globalMap`. The
    /// child declares the variable with the type `object`, and shares the object with this job.
    #[default]
    context_objects: IndexMap<String, Expression>,
    /// The named context to run the child with.
    context_name: Option<String>,
    /// Gives the child each of this job's context values that it declares too.
    #[default]
    pass_context: bool,
    /// Whether the child's failure fails this subjob, with the child's exit status. If not, test
    /// `CHILD_RETURN_CODE`.
    #[default(true)]
    die_on_error: bool,
    /// Stores the child's marks as soon as the child succeeds, whatever happens to the rest of the run. Such a
    /// child can't give this job rows, or use one of its connections.
    #[default]
    commit_state: bool,
    /// The columns of the rows that the child sends to tBufferOutput. They are matched as in tBufferInput.
    schema: Option<Schema>,
    /// Matches those columns by position alone, as this setting does in tBufferInput.
    #[default]
    by_position: bool,
    /// With `die_on_error = false`, a child that fails still gives the rows of its subjobs that succeeded.
    #[default]
    rows_after_failure: bool,
}

impl Component for RunJob {
    fn describe() -> Descriptor {
        // A test or a preview runs the child, and leaves out the writers there.
        Descriptor::source()
            .reach(Reach::Nothing)
            .rechecks()
            .sets("CHILD_RETURN_CODE", Type::Int, "The status that the child would have exited with.")
            .sets("CHILD_EXCEPTION_STACKTRACE", Type::String, "The child's first failure, or null.")
    }

    fn recheck(self, plan: &Plan) -> Result<()> {
        plan.probe().inspect(|probe| self.probe(probe));
        Ok(())
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        if self.schema.is_none() && plan.is_read("main") {
            plan.unknown_output("main");
            return Err(error!("its rows are read, but it has no `schema`")
                .help("give the columns of the rows that the child sends to tBufferOutput"));
        }
        if self.commit_state && plan.is_read("main") {
            plan.unknown_output("main");
            return Err(error!(
                "the child's rows are read here, and would be lost if this subjob then failed"
            )
            .help("remove `commit_state`, or have the child write its rows itself")
            .at(["commit_state"]));
        }
        let reader =
            Reader::plan(self.schema.clone().unwrap_or_default(), plan).by_position(self.by_position);
        if plan.is_known("job") {
            plan.check_job(&self.job).map_err(|error| error.at(["job"]))?;
        }
        let compile = |(name, expression): (&String, &Expression)| {
            let (compiler, names) = plan.compiler()?;
            let compiled = compiler.compile_scalar(expression.clone(), names)?;
            plan.effects(|effects| effects.merge(&compiled.effects));
            Ok((name.clone(), compiled.scalar))
        };
        let objects: Vec<_> =
            self.context_objects.iter().filter_map(|entry| plan.report(compile(entry))).collect();
        plan.probe().inspect(|probe| self.probe(probe));
        Ok(Work::source(move |run| {
            let mut child = self.child();
            for (name, scalar) in &objects {
                child.context.push((name.clone(), scalar.value(run.clone())?));
            }
            let buffer = Handle::new(Store::default());
            let globals = vec![(store::BUFFER.into(), buffer.clone().into())];
            let outcome = run.run_job(ChildJob { globals, ..child })?;
            let wanted = (self.conclude(outcome, run)? || self.rows_after_failure) && self.schema.is_some();
            let buffer: Arc<Store> = buffer.open().filter(|_| wanted).unwrap_or_default();
            Ok(reader.read(buffer.parts()?))
        }))
    }
}

impl RunJob {
    fn child(&self) -> ChildJob {
        ChildJob {
            path: self.job.path.clone(),
            context_name: self.context_name.clone(),
            pass_context: self.pass_context,
            context: self.context.clone().into_iter().collect(),
            globals: Vec::new(),
        }
    }

    fn probe(&self, probe: &Probe) {
        if !["job", "context_name", "pass_context"].iter().all(|setting| probe.is_known(&[setting])) {
            probe.skip("its child job", "only the run can tell which job that is, or in which context");
            return probe.makes(["*".into()]);
        }
        let mut child = self.child();
        let unknown = child.context.extract_if(.., |(name, _)| !probe.is_known(&["context", name]));
        let unknown = unknown.map(|(name, _)| name).chain(self.context_objects.keys().cloned()).collect();
        probe.job(child, unknown);
    }

    /// Whether the child has succeeded, unless its failure is to be ours.
    fn conclude(&self, ChildOutcome { exit_code, error }: ChildOutcome, run: &Run) -> Result<bool> {
        run.set_own("CHILD_RETURN_CODE", exit_code)?;
        run.set_own("CHILD_EXCEPTION_STACKTRACE", error.as_ref().map(Error::to_string))?;
        if exit_code == 0 {
            return Ok(true);
        }
        if !self.die_on_error {
            return Ok(false);
        }
        let error = error.unwrap_or_else(|| error!("{} exited with {exit_code}", self.job.display()));
        // Catchers pass over a failure with an exit code, and this job's never heard the child's own.
        run.publish(vec![Event::new(Event::FAILURE).with("message", error.to_string())])?;
        Err(error.with_exit_code(exit_code))
    }
}
