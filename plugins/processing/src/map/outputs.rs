//! Planning a tMap's variables and outputs, which make one program with a section for each output.

use rowmill_sdk::{
    language::{Formula, Gate, Local, ProgramSource, Section},
    prelude::*,
};

use super::{
    Catch, OutputSettings, Short, Variable,
    columns::Wanted,
    lineage,
    scope::{NOT_ASIDE, Origin, Scope, Step},
};

/// Where the values of a column come from.
pub enum Source {
    Column(Origin),
    /// The formula with this number, in the section for these rows.
    Formula(usize),
    Constant(Type, Value),
}

impl Source {
    /// Its type, given those of the formulas if they compiled.
    pub fn kind(&self, scope: &Scope, formulas: Option<&[Type]>) -> Option<Type> {
        match self {
            Self::Column(origin) => Some(scope.field(*origin).kind),
            Self::Formula(number) => Some(formulas?[*number]),
            Self::Constant(kind, _) => Some(*kind),
        }
    }
}

pub struct Outputs {
    /// The ordinary ones, then the catches.
    pub list: Vec<Output>,
    /// Absent if there is no expression to evaluate. It sets aside the rows that an inner join missed.
    pub step: Option<Step>,
    /// Whether the rows that an inner join missed are of any use.
    pub wants_misses: bool,
}

pub struct Output {
    pub port: Port,
    pub when: Vec<Gate>,
    pub sources: Vec<Source>,
    /// The columns in which null makes a bad row, with their names.
    pub required: Vec<(usize, String)>,
}

impl Outputs {
    /// Declares the ports, and reports all mistakes.
    pub fn plan(
        scope: &Scope,
        vars: IndexMap<String, Short<Variable>>,
        vars_on_miss: bool,
        mut outputs: IndexMap<String, OutputSettings>,
    ) -> Option<Self> {
        let plan = scope.plan;
        if outputs.is_empty() {
            let help = "add one, such as `outputs.main.pass = [\"*\"]`";
            return plan.report(Err(error!("a tMap needs an output").help(help).at(["outputs"])));
        }
        outputs.sort_by_key(|_, output| output.catch.is_some());
        let ordinary = outputs.values().filter(|output| output.catch.is_none()).count();
        let locals = Vec::from_iter(vars.into_iter().map(|(name, variable)| {
            let Variable { value, kind } = variable.into_table(|value| Variable { value, kind: None });
            Local { name, formula: Formula { expression: value, kind } }
        }));

        let catchers =
            || outputs.values().filter(|output| matches!(output.catch, Some(Catch::Lookup | Catch::Both)));
        let wants_misses = vars_on_miss || catchers().next().is_some();
        let reads_vars = |expression: &Expression| expression.text.contains("Var.");
        let vars_on_miss = vars_on_miss || catchers().flat_map(OutputSettings::expressions).any(reads_vars);
        let of_locals = locals.iter().map(|local| &local.formula.expression);
        let assigns = outputs.values().flat_map(OutputSettings::expressions).chain(of_locals).any(may_assign);

        let (mut sections, mut drafts) = (Vec::new(), Vec::new());
        for (name, mut settings) in outputs {
            let when = gates(settings.catch, ordinary);
            let mut section = Section { when, filter: settings.filter.take(), formulas: Vec::new() };
            let (columns, is_whole) = settings.columns(scope, &name);
            columns.iter().for_each(|column| lineage::declare(scope, &locals, &name, column));
            let sources: Vec<_> =
                columns.iter().map(|column| column.source(scope, assigns, &mut section)).collect();
            drafts.push((name, section.when.clone(), sources, is_whole.then_some(columns)));
            sections.push(section);
        }

        let has_code = |section: &Section| section.filter.is_some() || !section.formulas.is_empty();
        let step = (!locals.is_empty() || sections.iter().any(has_code)).then(|| {
            let locals_when = if vars_on_miss { Vec::new() } else { vec![NOT_ASIDE] };
            scope.compile(
                scope.tables.len(),
                ProgramSource { locals, locals_when, sections, ..Default::default() },
            )
        });
        let step = plan.report(step.transpose());

        let list = drafts.into_iter().enumerate().map(|(section, (name, when, sources, columns))| {
            let types = step.iter().flatten().next().map(|step| step.program.types(section));
            let field = |(column, source): (&Wanted, &Source)| {
                let mut field = column.field.clone();
                field.kind = if column.is_typed { field.kind } else { source.kind(scope, types)? };
                Some(field)
            };
            let schema: Option<Schema> =
                columns.as_ref().and_then(|all| all.iter().zip(&sources).map(field).collect());
            let port =
                schema.map_or_else(|| plan.unknown_output(&name), |schema| plan.output(&name, &schema));
            let passed = sources.iter().enumerate().filter_map(|(position, source)| match source {
                Source::Column(Origin { table: 0, column }) => Some((position, *column)),
                _ => None,
            });
            plan.carries(port, passed);
            let required = columns?.into_iter().enumerate().filter(|(_, column)| column.is_required);
            let required = required.map(|(position, column)| (position, column.field.name)).collect();
            Some(Output { port, when, sources, required })
        });
        // Collected twice, so that every port is declared.
        let list = list.collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;
        Some(Self { list, step: step?, wants_misses })
    }
}

fn gates(catch: Option<Catch>, ordinary: usize) -> Vec<Gate> {
    let untaken = (0..ordinary).map(Gate::NotTakenBy);
    match catch {
        None => vec![NOT_ASIDE],
        Some(Catch::Lookup) => vec![Gate::Flag(0, true)],
        Some(Catch::Filter) => untaken.chain([NOT_ASIDE]).collect(),
        Some(Catch::Both) => untaken.collect(),
    }
}

/// Whether an expression might assign to a column. A false alarm only costs a copy.
fn may_assign(expression: &Expression) -> bool {
    let text = ["<<=", ">>="].iter().fold(expression.text.clone(), |text, shift| text.replace(shift, "+="));
    let text = ["==", "!=", "<=", ">="].iter().fold(text, |text, comparison| text.replace(comparison, " "));
    ["=", "++", "--"].iter().any(|operator| text.contains(operator))
}
