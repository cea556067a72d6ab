//! Running the code of several steps row by row, without leaving the language's pack.
//!
//! Steps that share a variable must see each row in turn. Each gives a [`Recipe`], and the kernel has the
//! language link those into a [`Chain`]. The chain runs ahead over a whole batch. Then the steps get that batch
//! as usual, and find their programs' results ready. So rejects, counts and errors stay the steps' own work.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Evaluated;
use crate::{
    Batch, Effects, Error, Expression, Field, Handle, Plan, Port, Run, Schema, TransactionRef, Value,
    Variable, interface,
};

/// What a step does with one row, as far as its code and the steps below it can tell.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    /// In the order in which the step runs them. It runs each once for a batch.
    pub calculations: Vec<Calculation>,
    /// The rows that it sends. A source sends each of them once.
    pub outlets: Vec<Outlet>,
    /// Whether a bad row fails the job. [`Plan::recipe`] fills this in.
    pub stops_at_bad_row: bool,
}

/// One piece of a step's code.
#[derive(Clone, Serialize, Deserialize)]
pub struct Calculation {
    /// The handle of an [`Evaluator`](super::Evaluator) or a [`Scalar`](super::Scalar).
    pub code: Handle,
    /// A value for each column that it reads.
    pub inputs: Vec<Operand>,
    /// Whether a row goes no further unless the first section takes it.
    pub is_filter: bool,
    /// The variable that gets its value, which for a program is that of the first formula.
    pub sets: Option<Variable>,
    /// What it does besides the step's own effects, if it runs once and not for each row.
    pub effects: Effects,
}

impl Calculation {
    /// One that is no filter, and sets no variable.
    pub fn new(code: Handle, inputs: impl IntoIterator<Item = Operand>) -> Self {
        Self {
            code,
            inputs: inputs.into_iter().collect(),
            is_filter: false,
            sets: None,
            effects: Effects::default(),
        }
    }
}

/// A row that a step sends.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outlet {
    /// The position of its port.
    pub port: usize,
    /// The section of the last calculation that must take the row, if any must.
    pub section: Option<usize>,
    /// Its values.
    pub columns: Vec<Operand>,
    /// The columns in which null makes a bad row.
    pub required: Vec<usize>,
    /// The keys of the list setting that its constants come from, each converted to its column's type. A loop
    /// then evaluates their `{{ }}` for each item, and need not plan the step again.
    pub setting: Vec<String>,
}

impl Outlet {
    /// A row that is always sent.
    pub fn new(port: Port, columns: impl IntoIterator<Item = Operand>) -> Self {
        Self { port: port.position(), columns: columns.into_iter().collect(), ..Self::default() }
    }

    /// The row of a first section that has a formula for each of `columns`. Other fields get their defaults.
    pub fn computed(port: Port, schema: &Schema, columns: &IndexMap<String, Expression>) -> Self {
        let operand = |field: &Field| match columns.get_index_of(&field.name) {
            Some(formula) => Operand::Formula(formula),
            None => Operand::Constant(field.default.clone().unwrap_or_default()),
        };
        Self { section: Some(0), ..Self::new(port, schema.iter().map(operand)) }
    }

    /// The same row, which is bad if it has null where `schema` forbids that.
    pub fn requiring(self, schema: &Schema) -> Self {
        Self { required: (0..schema.len()).filter(|&column| !schema[column].nullable).collect(), ..self }
    }

    /// The input row as it came.
    pub fn unchanged(port: Port, plan: &Plan) -> Self {
        Self::new(port, (0..plan.input().len()).map(Operand::Input))
    }
}

/// Where a value comes from.
#[derive(Clone, Serialize, Deserialize)]
pub enum Operand {
    /// The input's column at this position.
    Input(usize),
    /// The formula with this number, in the outlet's section.
    Formula(usize),
    /// The same value for each row.
    Constant(Value),
}

/// The service under which a language's pack offers its [`Linker`].
pub const LINKER: &str = "language/linker";

interface! {
    /// Makes chains of the code that its own language has compiled.
    pub trait Linker => LinkerRef {
        /// Gives nothing if some of the code is another language's.
        fn link(source: ChainSource) -> Option<ChainRef>;
        /// Notes what the language keeps besides the job's variables, such as sequences. An abort puts that back.
        fn checkpoint(run: Run) -> TransactionRef;
    }
}

/// A chain before it is linked.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChainSource {
    /// In the order in which a row reaches them.
    pub steps: Vec<ChainedStep>,
    /// The variables to set ahead of each row, each with the column that it takes.
    pub variables: Vec<(Variable, usize)>,
    /// Whether a later step needs the [`History`].
    pub keeps_history: bool,
}

/// One step of a chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct ChainedStep {
    /// The component's name.
    pub name: String,
    /// What it does.
    pub recipe: Recipe,
    /// The earlier step and the port that it reads. With none, it reads the chain's own rows.
    pub input: Option<(usize, usize)>,
}

interface! {
    /// The linked code of several steps.
    pub trait Chain => ChainRef {
        /// Takes each of `rows` through all the steps, up to the first that fails the job. With a `history`, each
        /// row sees the variables as they were for the row that its serial number names.
        fn run(rows: Batch, history: Option<HistoryRef>, run: Run) -> Chained;
    }
}

/// What a chain gave for a batch.
#[derive(Serialize, Deserialize)]
pub struct Chained {
    /// How many rows have gone through without failing the job.
    pub rows: usize,
    /// Each step's results for those rows.
    pub results: Vec<StepResults>,
    /// Each step's results for the next row, if that has failed the job.
    pub failing: Option<Vec<StepResults>>,
    /// The variables' values after each row, if they were asked for.
    pub history: Option<HistoryRef>,
}

/// What each calculation of a step gave for the rows that reached it. A scalar gives one section of one column,
/// unless it sets a variable or has no value. An error is one that no row can be blamed for.
pub type StepResults = Vec<Result<Evaluated, Error>>;

interface! {
    /// The values that some variables had after each row of a batch. Only the language can read them.
    pub trait History => HistoryRef {
        /// Gives the variables the values that they had after `row`.
        fn rewind(row: usize, run: Run) -> ();
    }
}

impl Plan {
    /// Declares that the step treats each row by itself, so that it gives the same however its rows are divided
    /// among batches, or among runs of its subjob. It sends a row's results during the call that brought the row,
    /// and keeps their [serial numbers](Batch::serials), in the batches that it gives to its programs too.
    ///
    /// Rows then need not come to it singly between steps that share a variable, and the items of a loop may come
    /// as one batch.
    pub fn row_wise(&self) {
        self.planned.borrow_mut().row_wise = true;
    }

    /// Declares that no row can fail the step, and that nothing sees what it has done with a row until the subjob
    /// commits. So a step above it whose work [can't be undone](crate::Effects::irreversible) need not wait for it.
    pub fn unobservable(&self) {
        self.planned.borrow_mut().unobservable = true;
    }

    /// Declares what the step does with one row, so that its code can run in a [`Chain`]. Before it runs code
    /// other than through a [`Program`](super::Program), it must ask [`Run::take_evaluated`].
    pub fn recipe(&self, calculations: Vec<Calculation>, outlets: Vec<Outlet>) {
        self.planned.borrow_mut().recipe = Some(Recipe { calculations, outlets, stops_at_bad_row: true });
    }
}

impl Run {
    /// The result of the step's next calculation, if a chain has run that already.
    pub fn take_evaluated(&self) -> Option<Result<Evaluated, Error>> {
        // A kernel that lacks the call runs no chains.
        self.evaluated_ahead().ok().flatten()
    }
}
