//! Running compiled programs, and the common programs over a component's main input.

use arrow_buffer::BooleanBuffer;

use super::{Calculation, Compiled, Evaluated, Formula, Operand, ProgramSource, Section, Table, Taken};
use crate::{
    BadRow, Batch, Column, Effects, Expression, Out, Plan, Result, RowTemplate, Run, Template, Type,
};

/// A compiled [`ProgramSource`].
#[derive(Clone)]
pub struct Program(Compiled);

impl From<Compiled> for Program {
    fn from(compiled: Compiled) -> Self {
        Self(compiled)
    }
}

impl Program {
    /// The types of one section's formulas.
    pub fn types(&self, section: usize) -> &[Type] {
        &self.0.types[section]
    }

    /// The input columns that it reads.
    pub fn reads(&self) -> &[usize] {
        &self.0.reads
    }

    /// What it does besides giving values.
    pub fn effects(&self) -> &Effects {
        &self.0.effects
    }

    /// It as part of a [recipe](Plan::recipe). `input` says where each of its input columns comes from.
    pub fn calculation(&self, input: impl FnMut(usize) -> Operand) -> Calculation {
        Calculation::new(self.0.evaluator.0.clone(), self.0.reads.iter().copied().map(input))
    }

    /// Runs it on a batch that has all its input columns.
    pub fn run(&self, rows: &Batch, out: &Out) -> Result<Evaluated> {
        self.run_on(rows.select(&self.0.reads), out.stops_at_bad_row(), out)
    }

    /// Runs it on a batch that has only the columns that it [reads](Program::reads).
    pub fn run_on(&self, rows: Batch, stop_at_failure: bool, run: &Run) -> Result<Evaluated> {
        let evaluate = || self.0.evaluator.evaluate(rows.with_origin(None), stop_at_failure, run.clone());
        run.take_evaluated().unwrap_or_else(evaluate)
    }

    /// Runs it on `rows` rows, asking `column` only for the input columns that it reads.
    pub fn run_with(
        &self,
        rows: usize,
        column: impl FnMut(usize) -> Result<Column>,
        stop_at_failure: bool,
        run: &Run,
    ) -> Result<Evaluated> {
        let columns = self.0.reads.iter().copied().map(column).collect::<Result<_>>()?;
        self.run_on(Batch::new(rows, columns)?, stop_at_failure, run)
    }
}

impl Taken {
    /// Which rows of the batch were taken.
    pub fn rows(&self) -> &BooleanBuffer {
        self.mask.booleans().values()
    }
}

/// A compiled test of a row.
#[derive(Clone)]
pub struct Condition(Program);

impl Condition {
    /// The input columns that it reads.
    pub fn reads(&self) -> &[usize] {
        self.0.reads()
    }

    /// It as part of a [recipe](Plan::recipe), in which only the rows that pass it go on.
    pub fn calculation(&self) -> Calculation {
        Calculation { is_filter: true, ..self.0.calculation(Operand::Input) }
    }

    /// Marks the rows for which it is true, and lists those for which it failed.
    pub fn test(&self, rows: &Batch, out: &Out) -> Result<(BooleanBuffer, Vec<BadRow>)> {
        let Evaluated { sections, failures } = self.0.run(rows, out)?;
        Ok((sections[0].rows().clone(), failures))
    }
}

/// A compiled [`RowTemplate`].
#[derive(Clone)]
pub struct RowFormatter {
    template: RowTemplate,
    /// Absent for plain text, which needs no language.
    program: Option<Program>,
}

impl RowFormatter {
    /// Its code as part of a [recipe](Plan::recipe), unless it is plain text.
    pub fn calculation(&self) -> Option<Calculation> {
        Some(self.program.as_ref()?.calculation(Operand::Input))
    }

    /// The template filled in for each row, or the cause of that row's failure. With
    /// `stop_at_failure`, the list ends at the first failure.
    pub fn fill(&self, rows: &Batch, stop_at_failure: bool, run: &Run) -> Result<Vec<Result<Template>>> {
        let (mut columns, mut failures) = (Vec::new(), Vec::new());
        if let Some(program) = &self.program {
            let mut evaluated = program.run_on(rows.select(program.reads()), stop_at_failure, run)?;
            (columns, failures) = (evaluated.sections.remove(0).columns, evaluated.failures);
        }
        failures.sort_by_key(|failure| failure.row);
        let end = failures.first().filter(|_| stop_at_failure).map_or(rows.len(), |first| first.row + 1);
        let mut failures = failures.into_iter().peekable();
        let mut taken = 0;
        let (columns, typed_columns) = columns.split_at(columns.len().min(self.template.holes().count()));
        let filled = (0..end).map(|row| {
            if let Some(failure) = failures.next_if(|failure| failure.row == row) {
                return Err(failure.error);
            }
            let mut values = columns.iter().enumerate().map(|(hole, column): (usize, &Column)| {
                let json = typed_columns.get(hole).map(|typed| typed.value(taken));
                let typed = json.and_then(|json| serde_json::from_str(json.as_str()?).ok());
                typed.unwrap_or_else(|| column.value(taken))
            });
            let filled = self.template.fill(|_| values.next().unwrap_or_default());
            taken += 1;
            Ok(filled)
        });
        Ok(filled.collect())
    }

    /// The template filled in once, for a component with no input.
    pub fn fill_once(&self, run: &Run) -> Result<Template> {
        self.fill(&Batch::new(1, Vec::new())?, true, run)?.remove(0)
    }
}

impl Plan {
    /// The main input as expressions see it: bare, as `input_row`, or by the name of the component
    /// or the port that it comes from.
    pub fn input_table(&self) -> Table {
        let (component, port) = self.input_port().unwrap_or_default();
        let names = ["input_row", component, port].into_iter().filter(|name| !["", "main"].contains(name));
        Table { names: names.map(String::from).collect(), schema: self.input().clone(), identity: false }
    }

    /// Compiles a program of one section over the main input.
    pub fn section(&self, filter: Option<Expression>, formulas: Vec<Formula>) -> Result<Program> {
        let sections = vec![Section { filter, formulas, when: Vec::new() }];
        self.compile(ProgramSource { tables: vec![self.input_table()], sections, ..ProgramSource::default() })
    }

    /// Compiles a test of the main input's rows.
    pub fn condition(&self, condition: &Expression) -> Result<Condition> {
        self.section(Some(condition.clone()), Vec::new()).map(Condition)
    }

    /// Compiles a template over the main input's rows. As in any other setting, a value keeps its type even if
    /// only the run can tell that, as with an entry of `globalMap`.
    pub fn template(&self, template: &RowTemplate) -> Result<RowFormatter> {
        let formulas: Vec<Formula> = template.holes().cloned().map(Formula::from).collect();
        let compile = |formulas| {
            let sections = vec![Section { formulas, ..Section::default() }];
            let tables = vec![self.input_table()];
            self.compile(ProgramSource { tables, sections, keeps_types: true, ..ProgramSource::default() })
        };
        let program = (!formulas.is_empty()).then(|| compile(formulas)).transpose()?;
        Ok(RowFormatter { template: template.clone(), program })
    }
}
