//! A layer between the kernel and its packs, which makes a job's input hard and checks all output.

mod reshaped;
mod validate;

use std::{str::FromStr, sync::Arc};

use reshaped::Reshaped;
use rowmill_sdk::{
    Batch, Date, Decimal, Descriptor, Error, ErrorKind, Field, Handle, Instant, Position, Result, Run, Type,
    Value,
    boundary::BUG,
    error,
    language::{Function, LanguageRef},
    protocol::*,
    serde_json,
};
use rowmill_sdk_host::manage::Examiner;
use serde::{Deserialize, Serialize};
use validate::validate;

/// One part of the conformance check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stress {
    /// Nothing is changed. As in every trial, what the subject gives is fully validated.
    Valid,
    /// Sources give no rows.
    Empty,
    /// Sources give their rows with each column null in turn, and failures other than bugs are let go.
    Nulls,
    /// Sources give each row as a split of its own.
    Tiny,
    /// As `Tiny`, with each row given many times, to keep many threads busy.
    Threads,
    /// The run is stopped when a source has given its rows.
    Cancel,
}

/// A [`Stress`] for one component or function, written as in `tShout:nulls`.
#[derive(Clone, Debug)]
pub struct Trial {
    subject: String,
    stress: Stress,
}

impl FromStr for Trial {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (subject, stress) = text.split_once(':').ok_or_else(|| error!("write SUBJECT:STRESS"))?;
        Ok(Self { subject: subject.into(), stress: serde_json::from_value(stress.into())? })
    }
}

impl Trial {
    /// What the log of a run says once [`Stress::Cancel`] has stopped it.
    pub const STOPPED: &str = "stopped by the trial";

    /// What is given to `rowmill --trial`.
    pub fn spell(subject: &str, stress: Stress) -> String {
        format!("{subject}:{}", format!("{stress:?}").to_lowercase())
    }
}

/// The service through which the kernel puts its packs on trial.
pub struct Trials;

impl Examiner for Trials {
    fn examine(&self, pack: PackRef, trial: String) -> Result<PackRef> {
        Ok(PackRef::new(OnTrial { pack, trial: trial.parse()? }))
    }
}

struct OnTrial {
    pack: PackRef,
    trial: Trial,
}

impl Pack for OnTrial {
    fn describe(&self, component: String) -> Result<Descriptor> {
        self.pack.describe(component)
    }

    fn plan(&self, component: String, settings: Json, request: PlanRequest) -> Result<Planned> {
        let (is_subject, is_source) = (component == self.trial.subject, request.main_inputs == 0);
        let mut planned = self.pack.plan(component, settings, request)?;
        let watch = Watch { stress: self.trial.stress, is_subject, is_source, ports: planned.ports.clone() };
        planned.work = planned.work.map(|work| StarterRef::new(Watched(work, Arc::new(watch))));
        Ok(planned)
    }

    fn prime(&self, component: String, settings: Json, run: Run) -> Result<()> {
        self.pack.prime(component, settings, run)
    }

    fn command(&self, name: String, arguments: Vec<String>) -> Result<i32> {
        self.pack.command(name, arguments)
    }

    fn service(&self, name: String) -> Result<Handle> {
        self.pack.service(name)
    }

    fn language(&self) -> Result<LanguageRef> {
        self.pack.language()
    }

    fn function(&self, name: String) -> Result<Function> {
        let function = self.pack.function(name)?;
        if function.name == self.trial.subject {
            try_edges(&function)?;
        }
        Ok(function)
    }
}

/// Calls a function with no rows, and then with every mix of its parameters' edge values.
fn try_edges(function: &Function) -> Result<()> {
    let mut rows = vec![Vec::new()];
    for parameter in function.parameters.iter() {
        let values = || edge_values(parameter.kind).into_iter().chain([Value::Null]);
        rows = rows.iter().flat_map(|row| values().map(move |value| [&row[..], &[value]].concat())).collect();
    }
    for rows in [&[][..], &rows] {
        let applied = function.call(Batch::from_rows(&function.parameters, rows)?)?;
        validate(&applied.column, &Field::new("result", function.result)).map_err(|error| error.help(BUG))?;
    }
    Ok(())
}

fn edge_values(kind: Type) -> Vec<Value> {
    let numbers = |make: fn(i8) -> Value| [0, -1, 100].map(make).into();
    match kind {
        Type::String => vec!["".into(), " ".into(), "é€ 😀".into()],
        Type::Boolean => vec![false.into(), true.into()],
        Type::Byte => numbers(Value::Byte),
        Type::Short => numbers(|number| Value::Short(number.into())),
        Type::Int => numbers(|number| Value::Int(number.into())),
        Type::Long => numbers(|number| Value::Long(number.into())),
        Type::Float => vec![0_f32.into(), f32::NAN.into()],
        Type::Double => vec![0_f64.into(), f64::NAN.into()],
        Type::Decimal { .. } | Type::BigDecimal => numbers(|number| Decimal::new(number.into(), 1).into()),
        Type::Date => vec![Date::MIN.into(), Date::MAX.into()],
        Type::DateTime => vec![Date::MIN.midnight().into(), Date::MAX.midnight().into()],
        Type::Instant => [Date::MIN, Date::MAX].map(|day| Instant(day.midnight().0).into()).into(),
        Type::Char => vec!['é'.into()],
        Type::Bytes => vec![Vec::new().into(), vec![0xff].into()],
    }
}

/// What the trial means for one component of the job.
struct Watch {
    stress: Stress,
    is_subject: bool,
    is_source: bool,
    ports: Vec<PlannedPort>,
}

impl Watch {
    fn check(&self, mut emitted: Emitted) -> Result<Emitted> {
        for (port, rows) in emitted.batches.iter().filter(|_| self.is_subject) {
            let PlannedPort { name, schema } = &self.ports[*port];
            for (column, field) in rows.columns().iter().zip(schema.iter().flat_map(|schema| schema.iter())) {
                validate(column, field).map_err(|error| error.context(format!("port `{name}`")).help(BUG))?;
            }
        }
        // A null may well be a bad row, but the other columns must have their turn too.
        let is_ordinary =
            |error: &mut Error| error.kind == ErrorKind::Failure && error.help.as_deref() != Some(BUG);
        emitted.failure.take_if(|error| self.stress == Stress::Nulls && is_ordinary(error));
        Ok(emitted)
    }
}

/// A reference to one side, with all that passes through it watched.
struct Watched<T>(T, Arc<Watch>);

impl<T> Watched<T> {
    fn call(&self, call: CallRef, step: impl FnOnce(CallRef) -> Result<Emitted>) -> Result<Emitted> {
        self.1.check(step(CallRef::new(Watched(call, self.1.clone())))?)
    }
}

impl Starter for Watched<StarterRef> {
    fn start(&self, run: Run) -> Result<StepRef> {
        Ok(StepRef::new(Watched(self.0.start(run)?, self.1.clone())))
    }
}

impl Step for Watched<StepRef> {
    fn process(&self, input: usize, rows: Batch, position: Position, call: CallRef) -> Result<Emitted> {
        self.call(call, |call| self.0.process(input, rows, position, call))
    }

    fn end_input(&self, input: usize) -> Result<()> {
        self.0.end_input(input)
    }

    fn finish(&self) -> Result<Option<SplitsRef>> {
        let Some(mut splits) = self.0.finish()? else { return Ok(None) };
        let watch = &self.1;
        if watch.is_source && !watch.is_subject && !matches!(watch.stress, Stress::Valid | Stress::Cancel) {
            splits = SplitsRef::new(Reshaped::new(splits, &watch.ports, watch.stress)?);
        }
        Ok(Some(SplitsRef::new(Watched(splits, watch.clone()))))
    }
}

impl Splits for Watched<SplitsRef> {
    fn cut(&self) -> Result<Option<Cut>> {
        match self.0.cut()? {
            None if self.1.stress == Stress::Cancel => {
                Err(Error::new(Trial::STOPPED).of_kind(ErrorKind::Stopped))
            }
            cut => Ok(cut),
        }
    }

    fn read(&self, split: Handle, position: Position, call: CallRef) -> Result<Emitted> {
        self.call(call, |call| self.0.read(split, position, call))
    }

    fn close(&self) -> Result<()> {
        self.0.close()
    }
}

impl Call for Watched<CallRef> {
    fn may_hold_back(&self) -> Result<bool> {
        self.0.may_hold_back()
    }

    fn take_turn(&self) -> Result<()> {
        self.0.take_turn()
    }

    fn pass_turn(&self) -> Result<()> {
        self.0.pass_turn()
    }

    fn emit(&self, emitted: Emitted) -> Result<()> {
        self.0.emit(self.1.check(emitted)?)
    }
}
