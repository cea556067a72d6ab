//! What the kernel knows of a component before it has seen any settings.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};

use crate::{Type, control::Starts};

/// The facts about a component that hold for any settings. [`Component::describe`](crate::Component::describe)
/// returns one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Descriptor {
    /// The JSON Schema of its settings, whose description is its reference page.
    pub settings: serde_json::Value,
    /// What its `input` may name.
    pub inputs: Inputs,
    /// When its subjob starts, if it has no trigger.
    pub starts: Starts,
    /// What it touches outside the process.
    pub reach: Reach,
    /// The variables that it sets, besides `NB_LINE` and `ERROR_MESSAGE`.
    pub variables: Vec<DeclaredVariable>,
    /// See [`Descriptor::rejects`].
    pub rejects: bool,
    /// See [`Descriptor::iterates`].
    pub iterates: bool,
    /// See [`Descriptor::gathers`].
    pub gathers: bool,
    /// See [`Descriptor::primes`].
    pub primes: bool,
    /// See [`Descriptor::sets_context`].
    pub sets_context: bool,
    /// See [`Descriptor::confined`].
    pub confined: bool,
    /// See [`Descriptor::rechecks`].
    pub rechecks: bool,
}

/// How many main inputs a component takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inputs {
    /// None.
    None,
    /// One.
    #[default]
    One,
    /// None or one.
    Optional,
    /// One or more, which arrive one after another.
    Many,
}

/// What a component touches outside the process. Tests and previews don't run one that writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    /// Nothing but standard output and the log.
    Nothing,
    /// The component reads, and changes nothing.
    Reads,
    /// The component may change something. This is the default.
    #[default]
    Writes,
}

/// A variable that a component sets.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[doc(hidden)]
pub struct DeclaredVariable {
    /// Its name, such as `CURRENT_FILE`.
    pub name: String,
    /// Its type, unless that is only known at run time.
    pub kind: Option<Type>,
    /// What it holds, for the reference.
    pub about: String,
}

impl Descriptor {
    /// A component with one input.
    pub fn transform() -> Self {
        Self::default()
    }

    /// A component with no input.
    pub fn source() -> Self {
        Self::with_inputs(Inputs::None)
    }

    /// A component with these inputs.
    pub fn with_inputs(inputs: Inputs) -> Self {
        Self { inputs, ..Self::default() }
    }

    /// Says when its subjob starts.
    pub fn starts(self, starts: Starts) -> Self {
        Self { starts, ..self }
    }

    /// Says what it touches outside the process.
    pub fn reach(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    /// Declares a variable that it sets with [`Run::set_own`](crate::Run::set_own).
    pub fn sets(mut self, name: &str, kind: impl Into<Option<Type>>, about: &str) -> Self {
        self.variables.push(DeclaredVariable { name: name.into(), kind: kind.into(), about: about.into() });
        self
    }

    /// The component can meet bad rows, so it takes the settings `die_on_error` and `max_rejects`.
    pub fn rejects(self) -> Self {
        Self { rejects: true, ..self }
    }

    /// The component calls [`Run::iterate`](crate::Run::iterate) for each of its items.
    pub fn iterates(self) -> Self {
        Self { iterates: true, ..self }
    }

    /// Changes what happens when an iterator triggers this source. Only the source runs for each item. The rest
    /// of its subjob runs once, on the rows of all the items.
    pub fn gathers(self) -> Self {
        Self { gathers: true, ..self }
    }

    /// [`Component::prime`](crate::Component::prime) is called before the job's first subjob, before
    /// any subjob once its settings have changed, and before each run of its own subjob.
    pub fn primes(self) -> Self {
        Self { primes: true, ..self }
    }

    /// A resumed run calls [`Component::recheck`](crate::Component::recheck) while some outputs are unchecked.
    pub fn rechecks(self) -> Self {
        Self { rechecks: true, ..self }
    }

    /// The component may set context variables. `check` relies on this when it can't plan the component, and so
    /// can't see its [`Effects`](crate::Effects).
    pub fn sets_context(self) -> Self {
        Self { sets_context: true, ..self }
    }

    /// The component changes nothing but the files and folders that its [`FilePath`](crate::FilePath) settings
    /// name, and files beside those. So it may run in a [sandbox](crate::sandbox), where the kernel gives it
    /// the paths of copies. It is still left out if its plan is [irreversible](crate::Effects::irreversible).
    pub fn confined(self) -> Self {
        Self { confined: true, ..self }
    }

    /// The same, with the schema of the settings `S`.
    #[doc(hidden)]
    pub fn with_settings<S: JsonSchema>(self) -> Self {
        let generator =
            SchemaSettings::draft07().with(|schema| schema.inline_subschemas = true).into_generator();
        Self { settings: generator.into_root_schema_for::<S>().to_value(), ..self }
    }
}
