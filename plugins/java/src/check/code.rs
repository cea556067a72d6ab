//! The statements of tJava, tJavaRow and tJavaFlex, as programs.

use rowmill_sdk::{Result, Schema, language::Table};

use super::{Checker, RowCode, Variable, carry::Carried};
use crate::{
    run::Env,
    run::{Output, Program},
    syntax::{Parser, Span, Statement, StatementKind},
    tree::{Node, Place},
    types::Ty,
};

/// The row that code sends on.
pub struct Row<'a> {
    pub names: Vec<String>,
    pub schema: &'a Schema,
    /// Whether a column starts out as the input's column of that name.
    pub passes: bool,
    /// Whether any other column starts out as the row before left it.
    pub carries_over: bool,
}

impl Checker<'_> {
    /// Gives the columns of `input` the first slots, before any other code is checked.
    pub fn reserve_input(&mut self, input: &Table) {
        self.slots.extend(input.schema.iter().map(|field| Ty::from(field.kind)));
    }

    fn parse(&mut self, code: Result<Parser>) -> Vec<Statement> {
        code.and_then(|mut code| code.whole_code())
            .map_err(|error| self.mistakes.push(error))
            .unwrap_or_default()
    }

    /// Code that runs once. With `keeps`, its locals are there for the code that is checked after it.
    pub fn once(&mut self, code: &Span, keeps: bool) -> Result<Program> {
        let statements = self.parse(Parser::new(code));
        let code = self.body(None, false, code, |checker| {
            let each = statements.chunks(1).flat_map(|statement| {
                checker.flow.keeps = keeps && matches!(statement[0].kind, StatementKind::Declare(_));
                checker.statements(statement)
            });
            each.collect()
        });
        self.flow.keeps = false;
        self.finish(code)
    }

    /// Code that runs for each row of `input`, whose slots are reserved.
    pub fn each_row(&mut self, code: &Span, input: &Table, row: &Row, by_columns: bool) -> Result<RowCode> {
        let (statements, locals) = (self.parse(Parser::new(code)), self.locals.len());
        let inputs = self.name_columns(&input.names, &input.schema, 0, true);
        let first = self.slots.len();
        let (mut columns, mut steps) = self.output_row(row, &input.schema, &inputs, code);
        let mut fields = row.schema.iter();
        columns.retain(|_| {
            let is_in_input = fields.next().is_some_and(|field| input.schema.position(&field.name).is_some());
            row.carries_over && !(row.passes && is_in_input)
        });
        let (mut taken, mut carried) = (0, Carried::default());
        let body = self.body(None, true, code, |checker| {
            let mut steps = checker.statements(&statements);
            carried = Carried::of(&columns, &steps, locals, code);
            taken = checker.take(&mut steps, code);
            steps
        });
        steps.extend(carried.restoring.into_iter().chain([body]).chain(carried.saving));
        self.locals.truncate(locals);
        self.tables.clear();
        let columns = (first..).zip(row.schema.iter().map(|field| field.kind)).collect();
        self.finish_rows(Node::block(steps, code), inputs.len(), vec![Output { taken, columns }], by_columns)
    }

    /// Code that makes rows. It sends one each time that it gets to the end of `main`.
    pub fn making_rows(&mut self, [start, main, end]: &[Span; 3], row: &Row) -> Result<Program> {
        let statements = self.parse(Parser::joining(start, main, end));
        let mut steps;
        (self.flow.row, steps) = self.output_row(row, &Schema::default(), &[], main);
        steps.push(self.body(None, false, main, |checker| checker.statements(&statements)));
        self.finish(Node::block(steps, main))
    }

    /// Code that makes any number of rows for each row of `input`, whose slots are reserved. `main` opens
    /// blocks, which `closing` closes.
    pub fn multiplying_rows(
        &mut self,
        [main, closing]: &[Span; 2],
        input: &Table,
        row: &Row,
    ) -> Result<Program> {
        let (statements, locals) =
            (self.parse(Parser::joining(&main.spelled(""), main, closing)), self.locals.len());
        let inputs = self.name_columns(&input.names, &input.schema, 0, true);
        let mut steps;
        (self.flow.row, steps) = self.output_row(row, &input.schema, &inputs, main);
        steps.push(self.body(None, true, main, |checker| checker.statements(&statements)));
        self.locals.truncate(locals);
        self.tables.clear();
        self.finish(Node::block(steps, main))
    }

    /// The variables of `row`, and the steps that give them their first values.
    fn output_row(
        &mut self,
        row: &Row,
        input: &Schema,
        inputs: &[Variable],
        span: &Span,
    ) -> (Vec<Variable>, Vec<Node>) {
        let (first, mut steps) = (self.slots.len(), Vec::new());
        let columns = self.add_table(&row.names, row.schema, false);
        for (slot, (field, column)) in (first..).zip(row.schema.iter().zip(&columns)) {
            let passed = input
                .position(&field.name)
                .filter(|_| row.passes)
                .map(|position| inputs[position].read(span));
            let fits = |value: &Node| {
                value.ty == column.declared.ty || (value.ty.is_number() && column.declared.ty.is_number())
            };
            let value =
                passed.filter(|value| fits(value) || (value.ty.is_date() && column.declared.ty.is_date()));
            let default = |_: &Env| Node::constant(field.default.clone().unwrap_or_default().into(), span);
            let value = value.unwrap_or_else(|| Env::new(None, self.compiler.zone.clone()).enter(default));
            steps.push(Node::set(Place::Slot(slot), self.converted(value, column.declared.ty)));
        }
        (columns, steps)
    }
}
