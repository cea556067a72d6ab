//! The column evaluator. It runs each node once for all the rows that reach it, so a branch is
//! never evaluated for a row that doesn't take it.
//!
//! A row that fails is noted, and is null in all that the rest of its statement computes.

use rowmill_sdk::{BadRow, Batch, Result, language};

use super::{
    Cells, Env, Vector, Walker,
    frame::Frame,
    rows::{Rows, before, mask, pick, positions, without},
    shortcut::shortcut,
    vector::Gathered,
    walker::{Exit, State, explain},
};
use crate::{
    exception::Thrown,
    limits::{check_text, with_stack},
    native::Tier,
    table::{Appender, Columns, Effect, Faults, Function, Row, Texts, fill},
    tree::{Body, Node, Op, Patterns, Place, Slots},
    types::Ty,
    value::Val,
};

/// What a row has left for, if not for a label.
const NOWHERE: u32 = 0;
const FAILED: u32 = u32::MAX;

pub struct Evaluator<'a> {
    env: &'a Env,
    state: &'a mut State,
    pub frame: Frame<'a>,
    /// Where each row of the batch has jumped to.
    left_for: Vec<u32>,
    /// How many of them have.
    absent: usize,
    pub failures: Vec<BadRow>,
    /// Whether nothing may be done for the rows after one that has failed.
    pub stops_at_failure: bool,
    /// Whether the program changes objects, so that rows can't share one.
    pub mutates: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(env: &'a Env, state: &'a mut State, body: &'a Body, rows: usize) -> Self {
        Self {
            env,
            state,
            frame: Frame::new(body, rows),
            left_for: vec![NOWHERE; rows],
            absent: 0,
            failures: Vec::new(),
            stops_at_failure: false,
            mutates: false,
        }
    }

    /// The first row for which nothing more may be done.
    pub fn horizon(&self) -> usize {
        let first = || self.failures.iter().map(|failure| failure.row).min();
        self.stops_at_failure.then(first).flatten().unwrap_or(usize::MAX)
    }

    /// Those of `rows` that have neither failed nor jumped.
    pub fn present(&self, rows: Rows) -> Rows {
        let is_present = |row: &u32| self.left_for[*row as usize] == NOWHERE;
        if self.absent == 0 || rows.iter().all(is_present) {
            return rows;
        }
        rows.iter().copied().filter(is_present).collect()
    }

    /// One value for each of `rows`.
    pub fn eval(&mut self, node: &'a Node, rows: &Rows) -> Result<Vector> {
        if rows.is_empty() {
            return Ok(Vector::NULL);
        }
        let children = &node.children[..];
        match &node.op {
            Op::Constant(value) => Ok(Vector::Same(value.clone())),
            Op::Get(Place::Slot(slot)) => self.frame.read(*slot, rows),
            Op::Set(Place::Slot(slot)) => {
                let values = self.eval(&children[0], rows)?;
                self.frame.write(*slot, rows, values.clone()).map(|()| values)
            }
            // Code that writes a variable is left to the walker, so this one is the same for all rows.
            Op::Get(_) => match Walker::new(self.env, self.state, self.frame.body).eval(node) {
                Err(Exit::Throw(thrown)) => self.fail_all(rows, thrown),
                value => Ok(Vector::Same(value.unwrap_or_default())),
            },
            Op::Call(function) => self.call(node, function, rows),
            Op::Invoke(method) => {
                method.checked().map_or(Ok(Vector::NULL), |body| self.invoke(node, body, rows))
            }
            Op::Prepare(patterns) => self.prepare(node, patterns, rows),
            Op::Foreign(function) => self.call_foreign(node, function, rows),
            Op::Concat => self.concat(node, rows),
            Op::IsNull => Vector::of_booleans(self.eval(&children[0], rows)?.nulls(rows.len())),
            Op::Unbox => {
                let values = self.eval(&children[0], rows)?;
                self.fail_nulls(&values, &children[0], node, rows).map(|()| values)
            }
            Op::Logic(_) => {
                Vector::of_booleans(mask(&positions(&self.select(node, true, rows)?, rows), rows.len()))
            }
            Op::Choice => self.choose(node, rows),
            Op::Block if node.ty != Ty::Void => {
                children.iter().try_fold(Vector::NULL, |_, child| self.eval(child, rows))
            }
            _ => self.perform(node, rows).map(|()| Vector::NULL),
        }
    }

    fn perform(&mut self, node: &'a Node, rows: &Rows) -> Result<()> {
        let children = &node.children[..];
        match &node.op {
            Op::Block => {
                let mut rows = rows.clone();
                for child in children {
                    let absent = self.absent;
                    self.eval(child, &rows)?;
                    if self.absent != absent {
                        rows = self.present(rows);
                    }
                }
            }
            Op::Labeled(label) => {
                self.eval(&children[0], rows)?;
                if self.absent > 0 {
                    rows.iter().for_each(|&row| self.send(row, *label, NOWHERE));
                }
            }
            Op::Jump(label) => rows.iter().for_each(|&row| self.send(row, NOWHERE, *label)),
            Op::RowByRow(slots, tier) => self.walk(&children[0], slots, Some(tier), rows)?,
            _ => self.walk(node, &Slots::of(node, |_| true), None, rows)?,
        }
        Ok(())
    }

    /// Moves a row, if it is at `from`.
    #[inline]
    fn send(&mut self, row: u32, from: u32, to: u32) {
        if self.left_for[row as usize] == from {
            self.left_for[row as usize] = to;
            self.absent = self.absent + usize::from(from == NOWHERE) - usize::from(to == NOWHERE);
        }
    }

    /// Only a row's first failure counts, since any later one may come from the null that it left.
    fn fail(&mut self, row: u32, thrown: impl FnOnce() -> Box<Thrown>) -> Result<()> {
        if self.left_for[row as usize] == NOWHERE {
            let thrown = thrown();
            if thrown.is_fatal() {
                return Err(thrown.into_error());
            }
            self.send(row, NOWHERE, FAILED);
            self.failures.push(BadRow::new(row as usize, thrown.into_error()));
        }
        Ok(())
    }

    fn fail_all(&mut self, rows: &Rows, thrown: Box<Thrown>) -> Result<Vector> {
        rows.iter().try_for_each(|&row| self.fail(row, || thrown.clone())).map(|()| Vector::NULL)
    }

    fn fail_nulls(&mut self, values: &Vector, operand: &Node, operation: &Node, rows: &Rows) -> Result<()> {
        let nulls = values.nulls(rows.len());
        nulls
            .set_indices()
            .try_for_each(|at| self.fail(rows[at], || Thrown::null(&operand.span, &operation.span)))
    }

    fn note(&mut self, faults: Faults, node: &Node, arguments: &[Vector], rows: &Rows) -> Result<()> {
        faults.into_iter().try_for_each(|(at, fault)| {
            self.fail(rows[at], || {
                explain(fault, node, |position| arguments[position].cells().get(at).is_null())
            })
        })
    }

    fn eval_children(&mut self, node: &'a Node, rows: &Rows) -> Result<Vec<Vector>> {
        node.children.iter().map(|child| self.eval(child, rows)).collect()
    }

    /// The rows for which a condition has the value `wanted`.
    fn select(&mut self, condition: &'a Node, wanted: bool, rows: &Rows) -> Result<Rows> {
        if let Op::Logic(decisive) = condition.op {
            let narrow = |open, child| self.select(child, !decisive, &open);
            let open = condition.children.iter().try_fold(rows.clone(), narrow)?;
            return Ok(if wanted == decisive { self.others(rows, &open) } else { open });
        }
        let values = self.eval(condition, rows)?;
        self.fail_nulls(&values, condition, condition, rows)?;
        Ok(self.present(match &values {
            Vector::Column(column) if wanted => pick(rows, column.booleans().values()),
            Vector::Column(column) => pick(rows, &!column.booleans().values()),
            Vector::Same(value) if value.if_boolean() == Some(wanted) => rows.clone(),
            _ => Vec::new().into(),
        }))
    }

    fn others(&self, rows: &Rows, some: &Rows) -> Rows {
        self.present(if some.is_empty() { rows.clone() } else { without(rows, some) })
    }

    fn choose(&mut self, node: &'a Node, rows: &Rows) -> Result<Vector> {
        let (mut open, mut parts) = (rows.clone(), Vec::new());
        for (number, arm) in node.children.chunks(2).enumerate() {
            let chosen = if arm.len() == 1 { open.clone() } else { self.select(&arm[0], true, &open)? };
            let values = self.eval(&arm[arm.len() - 1], &chosen)?;
            if node.ty != Ty::Void && !chosen.is_empty() {
                parts.push((positions(&chosen, rows), values));
            }
            let is_idle = |node: &Node| matches!(node.op, Op::Block) && node.children.is_empty();
            if chosen.len() == open.len() || node.children.get(2 * number + 2).is_none_or(is_idle) {
                break;
            }
            open = self.others(&open, &chosen);
        }
        if parts.is_empty() {
            Ok(Vector::NULL)
        } else {
            Vector::merge(node.ty, rows.len(), &Vector::NULL, &parts)
        }
    }

    fn call(&mut self, node: &'a Node, function: &Function, rows: &Rows) -> Result<Vector> {
        let arguments = self.eval_children(node, rows)?;
        if let Some(values) = shortcut(function, &arguments) {
            return Vector::of_booleans(values);
        }
        // A row that has failed takes no number from a sequence.
        let counts = function.effects().any(|effect| effect == Effect::Sequence);
        match counts.then(|| self.present(rows.clone())).filter(|present| present.len() < rows.len()) {
            Some(present) => {
                let some = positions(&present, rows);
                let arguments = arguments.iter().map(|own| own.take(&some)).collect::<Result<_>>()?;
                let values = self.apply(node, function, arguments, &present)?;
                Vector::merge(node.ty, rows.len(), &Vector::NULL, &[(some, values)])
            }
            None => self.apply(node, function, arguments, rows),
        }
    }

    fn apply(
        &mut self,
        node: &Node,
        function: &Function,
        arguments: Vec<Vector>,
        rows: &Rows,
    ) -> Result<Vector> {
        let varies = function.effects().any(|effect| matches!(effect, Effect::Random | Effect::Sequence))
            || (function.fresh && self.mutates);
        if !varies && arguments.iter().all(|argument| matches!(argument, Vector::Same(_))) {
            let values: Vec<Val> = arguments.iter().map(|argument| argument.same().clone()).collect();
            let row =
                Row { arguments: &values, ty: node.ty, env: self.env, buffer: Some(&mut String::new()) };
            return match (function.one)(row) {
                Ok(value) => Ok(Vector::Same(value)),
                Err(fault) => {
                    self.fail_all(rows, explain(fault, node, |position| values[position].is_null()))
                }
            };
        }
        let mut faults = Faults::new();
        let columns = || Columns { arguments: &arguments, rows: rows.len(), ty: node.ty, env: self.env };
        let mut values = function.many(columns(), &mut faults);
        if self.env.callbacks.take_failure().is_some() {
            // Only a call for each row can tell whose `equals` has thrown.
            faults.clear();
            values = Function { column_loop: None, ..*function }.many(columns(), &mut faults);
        }
        self.note(faults, node, &arguments, rows).map(|()| values)
    }

    fn call_foreign(&mut self, node: &'a Node, function: &language::Function, rows: &Rows) -> Result<Vector> {
        let arguments = self.eval_children(node, rows)?;
        let columns = arguments
            .iter()
            .zip(function.parameters.iter())
            .map(|(values, field)| values.export(field.kind, rows.len()));
        let applied = function.call(Batch::new(rows.len(), columns.collect::<Result<_>>()?)?)?;
        let faults = applied.failures.into_iter().map(|failure| (failure.row, failure.error.into()));
        self.note(faults.collect(), node, &[], rows).and_then(|()| Vector::import(&applied.column))
    }

    fn invoke(&mut self, node: &'a Node, body: &'a Body, rows: &Rows) -> Result<Vector> {
        let mut frame = Frame::new(body, self.left_for.len());
        for (slot, values) in self.eval_children(node, rows)?.into_iter().enumerate() {
            frame.write(slot, rows, values)?;
        }
        let (caller, present) = (std::mem::replace(&mut self.frame, frame), self.present(rows.clone()));
        with_stack(body.node.depth, || self.eval(&body.node, &present))?;
        std::mem::replace(&mut self.frame, caller).read(node.children.len(), rows)
    }

    fn prepare(&mut self, node: &'a Node, patterns: &Patterns, rows: &Rows) -> Result<Vector> {
        let (texts, zone, mut faults) = (self.eval(&node.children[0], rows)?, self.env.zone(), Faults::new());
        if let Vector::Same(text) = &texts {
            let failed = |error| self.fail_all(rows, Thrown::in_operation(error, &node.span));
            return patterns.get(text, zone).map(Vector::Same).or_else(failed);
        }
        let cells = texts.cells();
        let compiled = fill(rows.len(), Ty::Object, &mut faults, |row, sink: &mut Vec<Val>| {
            sink.push(patterns.get(&cells.get(row), zone)?);
            Ok(())
        });
        self.note(faults, node, &[], rows).map(|()| compiled)
    }

    fn concat(&mut self, node: &'a Node, rows: &Rows) -> Result<Vector> {
        enum Part<'v> {
            Text(Texts<'v>),
            Other(Cells<'v>),
        }
        let values = self.eval_children(node, rows)?;
        let part = |(child, values): (&Node, _)| match child.ty {
            Ty::String => Part::Text(Texts::new(values)),
            _ => Part::Other(Vector::cells(values)),
        };
        let parts: Vec<Part> = node.children.iter().zip(&values).map(part).collect();
        let (mut text, mut faults, zone) = (String::new(), Faults::new(), self.env.zone());
        let same = values.iter().all(|part| matches!(part, Vector::Same(_)));
        let joined =
            fill(if same { 1 } else { rows.len() }, Ty::String, &mut faults, |row, sink: &mut Appender| {
                sink.push(|out| {
                    let start = out.len();
                    for part in &parts {
                        match part {
                            Part::Text(texts) => texts.append(row, out),
                            Part::Other(cells) => {
                                text.clear();
                                cells.get(row).write(&mut text, zone)?;
                                out.extend_from_slice(text.as_bytes());
                            }
                        }
                        check_text(out.len() - start)?;
                    }
                    Ok(())
                })
            });
        match faults.pop_if(|_| same) {
            Some((_, fault)) => self.fail_all(rows, explain(fault, node, |_| false)),
            None if same => Ok(Vector::Same(joined.cells().get(0))),
            None => self.note(faults, node, &values, rows).map(|()| joined),
        }
    }

    /// Has the walker or machine code run a statement for one row after another.
    fn walk(&mut self, node: &Node, slots: &Slots, tier: Option<&Tier>, rows: &Rows) -> Result<()> {
        let rows = self.present(before(rows, self.horizon()));
        if rows.is_empty() {
            return Ok(());
        }
        let inputs =
            slots.before.iter().map(|&slot| self.frame.read(slot, &rows)).collect::<Result<Vec<_>>>()?;
        let inputs: Vec<Cells> = inputs.iter().map(Vector::cells).collect();
        let mut outputs: Vec<_> =
            slots.after.iter().map(|&slot| Gathered::new(self.frame.body.slots[slot], rows.len())).collect();
        let (size, mut exits) = (self.frame.body.slots.len(), Vec::new());
        let mut walker = Walker::new(self.env, self.state, self.frame.body);
        let unit = tier.and_then(|tier| tier.warm(rows.len(), node, self.frame.body));
        for (at, &row) in rows.iter().enumerate() {
            slots.before.iter().zip(&inputs).for_each(|(&slot, cells)| walker.stack[slot] = cells.get(at));
            let outcome = match unit {
                Some(unit) => unit.run(node, &mut walker),
                None => walker.perform(node),
            };
            if let Err(exit) = outcome {
                let ends = matches!(&exit, Exit::Throw(thrown) if self.stops_at_failure || thrown.is_fatal());
                exits.push((row, exit));
                walker.stack.truncate(size);
                if ends {
                    break;
                }
            }
            let after = slots.after.iter().zip(&mut outputs);
            after.for_each(|(&slot, output)| output.push(std::mem::take(&mut walker.stack[slot])));
        }
        for (&slot, output) in slots.after.iter().zip(outputs) {
            self.frame.write(slot, &rows, output.finish(rows.len())?)?;
        }
        for (row, exit) in exits {
            match exit {
                Exit::Jump(label) => self.send(row, NOWHERE, label),
                Exit::Throw(thrown) => self.fail(row, || thrown)?,
            }
        }
        Ok(())
    }
}
