//! A pack that came through the C entry. No SDK has checked its answers, so the kernel does.

use std::{collections::HashSet, sync::Arc};

use rowmill_sdk::{
    Batch, Descriptor, Error, ErrorKind, Field, Handle, Result, Run, bail,
    language::{Applied, Body, BodyRef, Function, LanguageRef},
    protocol::{Emitted, Json, Pack, PackRef, PlanRequest, Planned, PlannedPort},
};
use rowmill_sdk_host::{
    validate::{validate_column, validate_rows},
    watch::{Watcher, watch},
};

/// `pack`, with each answer checked, and each failed call laid to `name`.
pub fn checked(pack: PackRef, name: &str) -> PackRef {
    PackRef::new(CheckedPack { pack, name: PackName(name.into()) })
}

#[derive(Clone)]
struct PackName(Arc<str>);

impl PackName {
    fn blame(&self, error: Error) -> Error {
        match error.kind {
            ErrorKind::Stopped | ErrorKind::OutputClosed => error,
            _ => error.context(format!("the pack `{}`", self.0)),
        }
    }

    fn answer<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        call().map_err(|error| self.blame(error))
    }
}

struct CheckedPack {
    pack: PackRef,
    name: PackName,
}

impl Pack for CheckedPack {
    fn describe(&self, component: String) -> Result<Descriptor> {
        self.name.answer(|| {
            let descriptor = self.pack.describe(component)?;
            if !descriptor.settings.is_object() {
                bail!("a descriptor's `settings` is not a JSON Schema");
            }
            Ok(descriptor)
        })
    }

    fn plan(&self, component: String, settings: Json, request: PlanRequest) -> Result<Planned> {
        self.name.answer(|| {
            let input_widths: Vec<_> = request.inputs.iter().map(|input| input.schema.len()).collect();
            let read_ports = request.read_ports.clone();
            let mut planned = self.pack.plan(component, settings, request)?;
            check_plan(&planned, &input_widths)?;
            let steps = CheckedSteps { name: self.name.clone(), ports: planned.ports.clone(), read_ports };
            planned.work = planned.work.map(|work| watch(work, steps));
            Ok(planned)
        })
    }

    fn prime(&self, component: String, settings: Json, run: Run) -> Result<()> {
        self.name.answer(|| self.pack.prime(component, settings, run))
    }

    fn recheck(&self, component: String, settings: Json, request: PlanRequest) -> Result<()> {
        self.name.answer(|| self.pack.recheck(component, settings, request))
    }

    fn command(&self, name: String, arguments: Vec<String>) -> Result<i32> {
        self.name.answer(|| self.pack.command(name, arguments))
    }

    fn service(&self, name: String) -> Result<Handle> {
        self.name.answer(|| self.pack.service(name))
    }

    fn language(&self) -> Result<LanguageRef> {
        self.name.answer(|| self.pack.language())
    }

    fn function(&self, name: String) -> Result<Function> {
        let mut function = self.name.answer(|| self.pack.function(name))?;
        let result = Field::new("result", function.result);
        function.body = BodyRef::new(CheckedBody { name: self.name.clone(), body: function.body, result });
        Ok(function)
    }
}

fn check_plan(planned: &Planned, input_widths: &[usize]) -> Result<()> {
    if planned.work.is_none() && planned.mistakes.is_empty() {
        bail!("a plan has neither `work` nor `mistakes`");
    }
    let mut names = HashSet::new();
    for PlannedPort { name, schema } in &planned.ports {
        if !names.insert(name) {
            bail!("a plan has two ports named `{name}`");
        }
        if schema.is_none() {
            bail!("the port `{name}` has no `schema`");
        }
    }
    let has_column =
        |input: usize, column: usize| input_widths.get(input).is_some_and(|&width| column < width);
    let mut read = planned
        .reads_only
        .iter()
        .flat_map(|(&input, columns)| columns.iter().map(move |&column| (input, column)));
    if !read.all(|(input, column)| has_column(input, column))
        || !planned.carried.iter().all(|carried| has_column(0, carried.from))
    {
        bail!("a plan reads a column that its input doesn't have");
    }
    Ok(())
}

struct CheckedSteps {
    name: PackName,
    ports: Vec<PlannedPort>,
    read_ports: Vec<String>,
}

impl Watcher for CheckedSteps {
    /// Also does what the SDK does for a Rust pack, so that no row goes uncounted.
    fn emitted(&self, mut emitted: Emitted) -> Result<Emitted> {
        validate_rows(&emitted, &self.ports)?;
        let mut sent_to = HashSet::new();
        for (port, rows) in std::mem::take(&mut emitted.batches) {
            let name = &self.ports[port].name;
            if !sent_to.insert(port) {
                bail!("port `{name}`: one answer has two batches for it");
            }
            match self.read_ports.contains(name) {
                _ if rows.is_empty() => {}
                true => emitted.batches.push((port, rows)),
                false if name == "reject" => bail!("it sent bad rows to `reject`, which nothing reads"),
                false => {
                    emitted.dropped.push((rowmill_sdk::protocol::unread_reason(name), rows.len() as u64))
                }
            }
        }
        Ok(emitted)
    }

    fn failed(&self, error: Error) -> Error {
        self.name.blame(error)
    }
}

struct CheckedBody {
    name: PackName,
    body: BodyRef,
    result: Field,
}

impl Body for CheckedBody {
    fn apply(&self, arguments: Batch) -> Result<Applied> {
        self.name.answer(|| {
            let rows = arguments.len();
            let applied = self.body.apply(arguments)?;
            validate_column(&applied.column, &self.result)?;
            if applied.column.len() != rows || applied.failures.iter().any(|failure| failure.row >= rows) {
                bail!("a function's results are not for the {rows} rows that it was given");
            }
            Ok(applied)
        })
    }
}
