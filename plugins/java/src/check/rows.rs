//! A component's expressions, as one program over its rows.

use std::collections::BTreeSet;

use rowmill_sdk::{
    Result, Schema, Type,
    language::{self, Gate, NamesRef, ProgramSource, Section},
};

use super::{Checker, Declared, Table, Variable, is_null};
use crate::{
    compiler::Compiler,
    run::{Output, Program},
    syntax::Span,
    tree::{Node, Op, Place, Slots},
    types::Ty,
    value::Val,
};

/// A program over rows, with what its caller must know.
pub struct RowCode {
    pub program: Program,
    /// The input columns that it reads.
    pub reads: Vec<usize>,
    pub types: Vec<Vec<Type>>,
}

/// What is needed at the top of a program, but is learnt further down.
#[derive(Clone, Default, PartialEq)]
struct Hindsight {
    /// The type of each local that is read before its line.
    carried: Vec<Option<Ty>>,
    /// The slots of columns and locals that an expression assigns to.
    assigned: BTreeSet<usize>,
    /// The locals that are read before their line, and hold an `instant`.
    instants: BTreeSet<usize>,
}

pub fn compile_rows(
    compiler: &Compiler,
    source: &ProgramSource,
    names: Option<&NamesRef>,
    by_columns: bool,
) -> Result<RowCode> {
    const ROUNDS: usize = 8;
    let mut known = Hindsight { carried: vec![None; source.locals.len()], ..Hindsight::default() };
    for round in 1.. {
        let mut checker = Checker::new(compiler, names);
        let (code, inputs, outputs, mut learnt) = checker.program(source, &known);
        if learnt == known || round == ROUNDS {
            // Reading the rows' numbers has them passed in, for the seed.
            let number = source.seed.map(|_| Node::get(Place::Slot(0), Ty::Long, &code.span));
            return checker.finish_rows(code.after(Vec::from_iter(number)), inputs, outputs, by_columns);
        }
        // A running sum of decimals would gain a digit in every round.
        for (old, new) in known.carried.iter().zip(&mut learnt.carried) {
            if matches!((old, *new), (Some(Ty::Fixed(..)), Some(ty @ Ty::Fixed(..))) if *old != Some(ty)) {
                *new = Some(Ty::BigDecimal);
            }
        }
        known = learnt;
    }
    unreachable!("the last round returns")
}

impl Checker<'_> {
    /// The first `inputs` slots are the input's columns.
    pub(super) fn finish_rows(
        &self,
        code: Node,
        inputs: usize,
        outputs: Vec<Output>,
        by_columns: bool,
    ) -> Result<RowCode> {
        let mut reads = Slots::of(&code, |_| false).before;
        reads.retain(|&slot| slot < inputs);
        let types =
            outputs.iter().map(|output| output.columns.iter().map(|(_, kind)| *kind).collect()).collect();
        Ok(RowCode {
            program: self.finish(code)?.over_rows(reads.clone(), outputs, by_columns),
            reads,
            types,
        })
    }

    /// Gives each column a slot, and gives their variables.
    pub(super) fn add_table(&mut self, names: &[String], schema: &Schema, bare: bool) -> Vec<Variable> {
        let first = self.slots.len();
        self.slots.extend(schema.iter().map(|field| Ty::from(field.kind)));
        let instants = (first..).zip(schema.iter()).filter(|(_, field)| field.kind == Type::Instant);
        self.instants.get_mut().slots.extend(instants.map(|(slot, _)| slot));
        self.name_columns(names, schema, first, bare)
    }

    /// Has a table stand for the slots from `first` on.
    pub(super) fn name_columns(
        &mut self,
        names: &[String],
        schema: &Schema,
        first: usize,
        bare: bool,
    ) -> Vec<Variable> {
        let variable =
            |slot: usize| Variable { place: Place::Slot(slot), declared: Declared::boxed(self.slots[slot]) };
        let variables: Vec<Variable> = (first..first + schema.len()).map(variable).collect();
        let columns = schema.names().map(String::from).zip(variables.clone()).collect();
        let patterns = schema.iter().map(|field| field.pattern.clone()).collect();
        self.tables.push(Table { names: names.to_vec(), columns, bare, patterns });
        variables
    }

    /// `row.toString()`, as in `row[id=1,name=Ada]`, if `row` names a table.
    pub(super) fn row_as_text(&self, row: &Span, span: &Span) -> Option<Node> {
        let table = self.tables.iter().find(|table| table.names.iter().any(|name| name == row.text()))?;
        let text = |text: String| Node::constant(text.into(), span);
        let mut parts = vec![text(format!("{}[", row.text()))];
        for (position, (name, column)) in table.columns.iter().enumerate() {
            parts
                .extend([text(format!("{}{name}=", if position > 0 { "," } else { "" })), column.read(span)]);
        }
        parts.push(text("]".into()));
        Some(Node::new(Op::Concat, parts, Ty::String, span)).filter(|_| !self.is_bare(row.text()))
    }

    fn new_variable(&mut self, ty: Ty) -> Variable {
        Variable { place: Place::Slot(self.new_slot(ty)), declared: Declared::boxed(ty) }
    }

    fn add_input(&mut self, table: &language::Table, known: &Hindsight) {
        self.add_table(&table.names, &table.schema, self.tables.is_empty());
        if table.identity {
            let identity = self.new_slot(Ty::Long);
            for column in self.tables.last_mut().into_iter().flat_map(|table| table.columns.values_mut()) {
                if let Place::Slot(slot) = column.place
                    && known.assigned.contains(&slot)
                {
                    column.place = Place::Stored { slot, identity };
                }
            }
        }
    }

    fn program(
        &mut self,
        source: &ProgramSource,
        known: &Hindsight,
    ) -> (Node, usize, Vec<Output>, Hindsight) {
        let span = Span::of_setting(&Default::default());
        source.tables.iter().for_each(|table| self.add_input(table, known));
        let flags: Vec<Variable> = (0..source.flags).map(|_| self.new_variable(Ty::Boolean)).collect();
        let (inputs, mut learnt, mut outputs) = (self.slots.len(), known.clone(), Vec::new());

        let locals = self.locals(&source.locals, known, &mut learnt);
        let mut steps = vec![self.gated(&source.locals_when, None, locals, &flags, &outputs, &span)];
        for section in &source.sections {
            let (filter, body, output) = self.section(section, source.keeps_types, &mut learnt, &span);
            steps.push(self.gated(&section.when, filter, body, &flags, &outputs, &span));
            outputs.push(output);
        }
        // Only what can outlast its row matters: a lookup's column, or a local.
        let last_of_main =
            source.tables.first().filter(|main| !main.identity).map_or(0, |main| main.schema.len());
        learnt.assigned.retain(|slot| (last_of_main..inputs + source.locals.len()).contains(slot));
        (Node::block(steps, &span), inputs, outputs, learnt)
    }

    fn formula(&mut self, expression: &rowmill_sdk::Expression, learnt: &mut Hindsight) -> Node {
        let value = self.setting(expression);
        for node in value.descendants() {
            if let Op::Set(Place::Slot(slot)) = node.op {
                learnt.assigned.insert(slot);
            }
        }
        value
    }

    /// A local that is read before its line is kept from row to row, and has a slot for speed too.
    fn locals(&mut self, locals: &[language::Local], known: &Hindsight, learnt: &mut Hindsight) -> Vec<Node> {
        let (first_slot, table) = (self.slots.len(), self.tables.len());
        self.slots.resize(first_slot + locals.len(), Ty::Null);
        let kept = |(position, local): (usize, &language::Local)| {
            let ty = local.formula.kind.map(Ty::from).or(known.carried[position]).unwrap_or(Ty::Null);
            (local.name.clone(), Variable { place: Place::Kept(position), declared: Declared::boxed(ty) })
        };
        self.tables.push(Table {
            names: vec!["Var".into()],
            columns: locals.iter().enumerate().map(kept).collect(),
            bare: false,
            patterns: Vec::new(),
        });

        self.instants.get_mut().kept.extend(&known.instants);
        let (mut steps, mut read_early) = (Vec::new(), BTreeSet::new());
        for (position, local) in locals.iter().enumerate() {
            self.accumulator = Some(position);
            let value = self.formula(&local.formula.expression, learnt);
            read_early.extend(value.descendants().filter_map(|node| match node.op {
                Op::Get(Place::Kept(position)) => Some(position),
                _ => None,
            }));
            let value = self.with_value(value);
            let value = match local.formula.kind {
                Some(kind) => self.assigned(value, Declared::boxed(kind.into())),
                None => value,
            };
            let (slot, ty) = (first_slot + position, value.ty);
            let mut variable = Variable { place: Place::Slot(slot), declared: Declared::boxed(ty) };
            self.slots[slot] = ty;
            let instants = self.instants.get_mut();
            if local
                .formula
                .kind
                .map_or_else(|| ty.is_date() && instants.flow_into(&value), |kind| kind == Type::Instant)
            {
                instants.slots.insert(slot);
                instants.kept.insert(position);
                learnt.instants.extend(read_early.get(&position));
            }
            steps.push(Node::set(Place::Slot(slot), value));
            if read_early.contains(&position) {
                learnt.carried[position] =
                    Some(if ty == Ty::Unknown { known.carried[position].unwrap_or(ty) } else { ty });
                let span = Span::of_setting(&local.formula.expression);
                steps.push(Node::set(Place::Kept(position), variable.read(&span)));
                if known.assigned.contains(&slot) {
                    variable.place = Place::Kept(position);
                }
            }
            self.tables[table].columns.insert(local.name.clone(), variable);
        }
        self.accumulator = None;
        steps
    }

    fn section(
        &mut self,
        section: &Section,
        keeps_types: bool,
        learnt: &mut Hindsight,
        span: &Span,
    ) -> (Option<Node>, Vec<Node>, Output) {
        let filter = section.filter.as_ref().map(|filter| {
            let value = self.formula(filter, learnt);
            self.condition(value)
        });
        let (mut steps, mut columns) = (Vec::new(), Vec::new());
        let mut objects = Vec::new();
        for formula in &section.formulas {
            let mut value = self.formula(&formula.expression, learnt);
            let object = (keeps_types && value.ty == Ty::Object).then(|| self.new_variable(Ty::Object));
            if let Some(object) = &object {
                let read = object.read(&value.span);
                steps.push(Node::set(object.place.clone(), std::mem::replace(&mut value, read)));
            }
            objects.push(object);
            columns.push(self.add_column(value, formula.kind, &mut steps));
        }
        if objects.iter().any(Option::is_some) {
            for object in objects {
                let typed = match object {
                    Some(object) => self.operator("typed", vec![object.read(span)], span),
                    None => Node::constant(Val::NULL, span),
                };
                columns.push(self.add_column(typed, None, &mut steps));
            }
        }
        let taken = self.take(&mut steps, span);
        (filter, steps, Output { taken, columns })
    }

    /// Adds the step that computes a column, and gives its slot and its type.
    fn add_column(&mut self, value: Node, kind: Option<Type>, steps: &mut Vec<Node>) -> (usize, Type) {
        let (value, kind) = self.for_column(value, kind);
        let slot = self.new_slot(kind.into());
        steps.push(Node::set(Place::Slot(slot), value));
        (slot, kind)
    }

    /// Adds the step that marks a row as taken, and gives its slot.
    pub(super) fn take(&mut self, steps: &mut Vec<Node>, span: &Span) -> usize {
        let taken = self.new_slot(Ty::Boolean);
        steps.push(Node::set(Place::Slot(taken), Node::constant(Val::boolean(true), span)));
        taken
    }

    fn gated(
        &mut self,
        gates: &[Gate],
        filter: Option<Node>,
        body: Vec<Node>,
        flags: &[Variable],
        outputs: &[Output],
        span: &Span,
    ) -> Node {
        let gate = |gate: &Gate| match *gate {
            Gate::Flag(flag, true) => flags[flag].read(span),
            Gate::Flag(flag, false) => self.operator("!", vec![flags[flag].read(span)], span),
            Gate::NotTakenBy(section) => {
                is_null(Node::get(Place::Slot(outputs[section].taken), Ty::Boolean, span))
            }
        };
        let conditions: Vec<Node> = gates.iter().map(gate).chain(filter).collect();
        let body = Node::block(body, span);
        if conditions.is_empty() {
            body
        } else {
            Node::when(Node::new(Op::Logic(false), conditions, Ty::Boolean, span), body)
        }
    }
}
