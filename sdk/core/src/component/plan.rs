//! What a component sees and declares while it is planned.

use std::{
    cell::{Cell, RefCell},
    path::Path,
    sync::Arc,
};

use super::{Effects, Lineage, Port, Probe, Reach, Work, lift, reject};
use crate::{
    Error, Handle, JobInfo, Lookup, RealPath, Result, Run, Schema, Type,
    language::{CompilerRef, NamesRef, Program, ProgramSource},
    protocol::{Claim, PlanInput, PlanRequest, Planned, PlannedPort},
    spread::Spread,
};

/// What a component learns and declares in [`Component::plan`](super::Component::plan): its inputs, its
/// ports, its expressions and its effects.
pub struct Plan {
    pub(super) request: PlanRequest,
    pub(crate) planned: RefCell<Planned>,
    wiring: RefCell<Wiring>,
    no_input: Schema,
    /// Whether a probe has found that its data is not there, or not yet as a run will find it.
    pub(super) lacks_data: Cell<bool>,
}

/// What an [`Out`](super::Out) needs to know of the plan.
#[derive(Default)]
pub(super) struct Wiring {
    pub ports: Vec<PlannedPort>,
    pub main_inputs: usize,
    pub die_on_error: bool,
    pub reject: Option<reject::RejectPort>,
}

impl Plan {
    #[doc(hidden)]
    pub fn new(request: PlanRequest) -> Self {
        let wiring = Wiring {
            main_inputs: request.main_inputs,
            die_on_error: request.die_on_error,
            ..Wiring::default()
        };
        Self {
            request,
            planned: RefCell::default(),
            wiring: wiring.into(),
            no_input: Schema::default(),
            lacks_data: Cell::new(false),
        }
    }

    #[doc(hidden)]
    pub fn conclude(self, work: Result<Work>) -> Planned {
        let mut planned = self.planned.into_inner();
        let mut wiring = self.wiring.into_inner();
        wiring.ports.clone_from(&planned.ports);
        let keeps_bad_rows = wiring.reject.as_ref().is_some_and(|reject| reject.port.is_read());
        if keeps_bad_rows {
            planned.reads_only.remove(&0);
        }
        if let Some(recipe) = &mut planned.recipe {
            recipe.stops_at_bad_row = wiring.die_on_error && !keeps_bad_rows;
        }
        match work {
            Ok(work) => {
                planned.spread = planned.spread.or(work.is_stateless.then_some(Spread::Rows));
                planned.work = Some(lift::starter(work, Arc::new(wiring)));
            }
            Err(error) => planned.mistakes.extend(error.into_each()),
        }
        planned
    }

    /// The component's name in the job.
    pub fn name(&self) -> &str {
        &self.request.name
    }

    /// Its name for people: its `label`, or else its name.
    pub fn label(&self) -> &str {
        self.request.label.as_deref().unwrap_or(self.name())
    }

    /// The job that the component is part of. A plan may outlive this run of the job, so take `pid` from the
    /// [`Run`](crate::Run).
    pub fn job(&self) -> &JobInfo {
        &self.request.job
    }

    /// The columns of the first main input. A component with no input gets an empty schema.
    pub fn input(&self) -> &Schema {
        self.main_inputs().first().map_or(&self.no_input, |input| &input.schema)
    }

    /// The columns of each main input.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = &Schema> {
        self.main_inputs().iter().map(|input| &input.schema)
    }

    /// The component and the port that its first main input reads, if it has one.
    pub fn input_port(&self) -> Option<(&str, &str)> {
        self.main_inputs().first().map(|input| (input.component.as_str(), input.port.as_str()))
    }

    /// The columns of a lookup.
    pub fn lookup(&self, lookup: Lookup) -> &Schema {
        self.request.inputs.get(lookup.0).map_or(&self.no_input, |input| &input.schema)
    }

    fn main_inputs(&self) -> &[PlanInput] {
        &self.request.inputs[..self.request.main_inputs]
    }

    /// Declares a port. Declare the ports as early as you can: `check` goes on downstream of those
    /// that were declared before a mistake.
    pub fn output(&self, name: &str, schema: &Schema) -> Port {
        self.port(name, Some(schema.clone()))
    }

    /// Declares a port whose columns can't be told, during `check` or after a mistake.
    pub fn unknown_output(&self, name: &str) -> Port {
        self.port(name, None)
    }

    fn port(&self, name: &str, schema: Option<Schema>) -> Port {
        let ports = &mut self.planned.borrow_mut().ports;
        ports.push(PlannedPort { name: name.into(), schema });
        Port { position: ports.len() - 1, read: self.is_read(name) }
    }

    /// Whether any component reads the port `name`.
    pub fn is_read(&self, name: &str) -> bool {
        self.request.read_ports.iter().any(|port| port == name)
    }

    /// Declares the `reject` port that [`Out::reject`](super::Out::reject) sends to. The port has
    /// `columns`, then `errorCode`, `errorMessage`, `errorLine` and `errorRecord`.
    pub fn reject_output(&self, columns: &Schema) -> Port {
        let (schema, kept) = reject::schema(columns);
        let port = self.output("reject", &schema);
        self.wiring.borrow_mut().reject = Some(reject::RejectPort { port, kept });
        port
    }

    /// Whether planning may open a file or a connection, which it may not during `check`. If so,
    /// this plan serves for one run of the subjob only.
    pub fn may_read_data(&self) -> bool {
        self.planned.borrow_mut().single_use = true;
        !self.request.checking && !self.lacks_data.get()
    }

    /// During `check --connect`, what tests the component's files, logins and tables.
    pub fn probe(&self) -> Option<Probe<'_>> {
        self.request.probing.then_some(Probe { plan: self })
    }

    /// Tells `check --connect` that the component has nothing to test, and makes no file or table.
    pub fn nothing_to_probe(&self) {
        self.probe().inspect(|probe| probe.makes([]));
    }

    /// In a [task](crate::spread), the columns that a port has in the whole subjob. A source that takes its
    /// columns from its first file must use these, since its share may start with another.
    pub fn settled_output(&self, name: &str) -> Option<&Schema> {
        self.request.settled.iter().find(|port| port.name == name)?.schema.as_ref()
    }

    /// Whether a setting has its real value. During `check`, a setting that depends on the run holds a
    /// placeholder, and errors that point at that setting are ignored.
    pub fn is_known(&self, setting: &str) -> bool {
        !self.request.unknown_settings.iter().any(|unknown| unknown == setting)
    }

    /// Notes a mistake and goes on, so that `check` shows them all at once. The work won't run.
    pub fn report<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error: Error| self.planned.borrow_mut().mistakes.extend(error.into_each())).ok()
    }

    /// Declares what the work does besides sending rows. Its programs' effects are declared already.
    pub fn effects(&self, declare: impl FnOnce(&mut Effects)) {
        declare(&mut self.planned.borrow_mut().effects);
    }

    /// Says what it touches outside the process with these settings, in place of what its
    /// [`Descriptor`](super::Descriptor) says for any.
    pub fn reach(&self, reach: Reach) {
        self.planned.borrow_mut().reach = Some(reach);
    }

    /// Says whether running it may keep a rerun from getting the same input. If the run then fails, the next one
    /// won't replace its files and lose their rows. The kernel assumes so of each component that
    /// [writes](Reach::Writes) and is not [confined](super::Descriptor::confined). One that says `false` can still
    /// tell of it as it runs, with [`Run::note_input_used_up`](crate::Run::note_input_used_up).
    pub fn may_use_up_input(&self, may: bool) {
        self.planned.borrow_mut().may_use_up_input = Some(may);
    }

    /// Says where one of its columns comes from, for reports.
    pub fn lineage(&self, lineage: Lineage) {
        self.planned.borrow_mut().lineage.push(lineage);
    }

    /// Declares that the component writes this file. No other component of the subjob may claim the file too.
    pub fn claim_file(&self, path: &Path) {
        // Links and `..` give one file many names, and the file itself may not exist yet.
        let folder = path.parent().map(|folder| Path::new(".").join(folder));
        let in_real_folder = || Some(folder?.real_path().ok()?.join(path.file_name()?));
        let real = path.real_path().ok().or_else(in_real_folder).or_else(|| std::path::absolute(path).ok());
        let resource = real.as_deref().unwrap_or(path).display().to_string();
        self.planned.borrow_mut().claims.push(Claim { resource, sole: true, exclusive: false });
    }

    /// Declares that the component locks something, such as a database, until its subjob ends. A catcher that
    /// needs the same lock gets its events after that, instead of waiting for ever.
    pub fn claim_lock(&self, resource: impl Into<String>) {
        self.planned.borrow_mut().claims.push(Claim {
            resource: resource.into(),
            sole: false,
            exclusive: false,
        });
    }

    /// As [`Plan::claim_lock`], for a lock that only one subjob at a time can hold, such as that of an
    /// SQLite file. Parallel subjobs that each need several take turns, and so can't wait for each other.
    pub fn claim_exclusive_lock(&self, resource: impl Into<String>) {
        self.planned.borrow_mut().claims.push(Claim {
            resource: resource.into(),
            sole: false,
            exclusive: true,
        });
    }

    /// Declares that the component sets a variable for each column, as `name.column`, with
    /// [`Variable::of_row`](crate::Variable::of_row).
    pub fn declare_row(&self, schema: &Schema) {
        let columns = schema.iter().map(|field| -> (String, Type) { (field.name.clone(), field.kind) });
        self.planned.borrow_mut().variables.extend(columns);
    }

    /// Asks for events of this kind. See [`Starts::OnEvent`](crate::control::Starts::OnEvent).
    pub fn listen_to(&self, kind: &str) {
        self.planned.borrow_mut().listens_to.push(kind.into());
    }

    /// Compiles a program in the job's language.
    pub fn compile(&self, source: ProgramSource) -> Result<Program> {
        let compiled = self.request.planner.compile(source)?;
        self.effects(|effects| {
            // Each program runs over a whole batch before the next one starts.
            effects.one_row |= effects.conflicts_with(&compiled.effects);
            effects.merge(&compiled.effects);
        });
        Ok(Program::from(compiled))
    }

    /// The job's compiler and the names in its scope, for the components of the language's own pack.
    #[doc(hidden)]
    pub fn compiler(&self) -> Result<(CompilerRef, NamesRef)> {
        self.request.planner.compiler()
    }

    /// Checks another job, as `rowmill check` would, and refuses one that leads back to this one.
    pub fn check_job(&self, path: &Path) -> Result<()> {
        self.planned.borrow_mut().children.push(path.into());
        self.request.planner.check_job(path.into())
    }

    /// What some pack offers under this name in its `services`, such as `sql/odbc`.
    pub fn service(&self, name: &str) -> Result<Option<Handle>> {
        self.request.planner.service(name.into())
    }

    /// The run that is being planned, for a plan that [may read data](Plan::may_read_data), as
    /// through a shared connection. Don't keep it in the work, which gets its own.
    pub fn run(&self) -> Result<Run> {
        self.request.planner.run()
    }

    /// Keeps a secret, such as a password inside a URL, out of all that the kernel shows.
    pub fn hide(&self, secret: &str) -> Result<()> {
        self.request.planner.hide(secret.into())
    }
}
