//! A layer between the kernel and its packs, which makes a job's input hard and checks all output.

mod reshaped;

use std::str::FromStr;

use reshaped::Reshaped;
use rowmill_sdk::{
    Batch, Column, Date, Decimal, Descriptor, Error, ErrorKind, Field, Handle, Instant, Result, Run, Type,
    Value,
    boundary::BUG,
    error,
    language::{Function, LanguageRef},
    protocol::*,
    serde_json,
};
use rowmill_sdk_host::{
    manage::Examiner,
    validate::{validate_column, validate_rows},
    watch::{Watcher, watch},
};
use serde::{Deserialize, Serialize};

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
        let watcher =
            Watch { stress: self.trial.stress, is_subject, is_source, ports: planned.ports.clone() };
        planned.work = planned.work.map(|work| watch(work, watcher));
        Ok(planned)
    }

    fn prime(&self, component: String, settings: Json, run: Run) -> Result<()> {
        self.pack.prime(component, settings, run)
    }

    fn recheck(&self, component: String, settings: Json, request: PlanRequest) -> Result<()> {
        self.pack.recheck(component, settings, request)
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
        let result = Field::new("result", function.result);
        let valid = validate_arrow(&applied.column).and_then(|()| validate_column(&applied.column, &result));
        valid.map_err(|error| error.help(BUG))?;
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

fn validate_arrow(column: &Column) -> Result<()> {
    Ok(column.array().to_data().validate_full()?)
}

impl Watcher for Watch {
    fn emitted(&self, mut emitted: Emitted) -> Result<Emitted> {
        if self.is_subject {
            let valid =
                emitted.batches.iter().flat_map(|(_, rows)| rows.columns()).try_for_each(validate_arrow);
            valid.and_then(|()| validate_rows(&emitted, &self.ports)).map_err(|error| error.help(BUG))?;
        }
        // A null may well be a bad row, but the other columns must have their turn too.
        let is_ordinary =
            |error: &mut Error| error.kind == ErrorKind::Failure && error.help.as_deref() != Some(BUG);
        emitted.failure.take_if(|error| self.stress == Stress::Nulls && is_ordinary(error));
        Ok(emitted)
    }

    fn splits(&self, splits: SplitsRef) -> Result<SplitsRef> {
        if self.is_source && !self.is_subject && !matches!(self.stress, Stress::Valid | Stress::Cancel) {
            return Reshaped::new(splits, &self.ports, self.stress).map(SplitsRef::new);
        }
        Ok(splits)
    }

    fn splits_ended(&self) -> Result<()> {
        match self.stress {
            Stress::Cancel => Err(Error::new(Trial::STOPPED).of_kind(ErrorKind::Stopped)),
            _ => Ok(()),
        }
    }
}
