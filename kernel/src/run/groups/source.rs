//! The rows that a loop's source gives for a group of items.

use std::sync::{Arc, Mutex};

use rowmill_sdk::{
    Batch, Column, Effects, Expression, Field, Handle, JobInfo, Origin, Part, Position, Result, RowTemplate,
    Run, Schema, Type, Value,
    arrow_array::{Int64Array, UInt32Array},
    bail, error,
    language::{Calculation, Evaluated, Operand, Outlet, Recipe, StepResults},
    protocol::{CallRef, Cut, Emitted, Planned, Splits, SplitsRef, Starter, StarterRef, Step, StepRef},
};
use rowmill_sdk_text::Convert;

use super::JOB_SCOPE;
use crate::{plan::Blueprint, run::Frame, threads::lock};

/// The first component of a subjob in a loop. It is an action if it gives no rows.
pub struct GroupSource {
    /// Its own recipe, and then a calculation for each of `expressions`.
    pub recipe: Recipe,
    pub effects: Effects,
    /// The `{{ }}` in its rows, in the order in which planning evaluates them.
    expressions: Vec<Expression>,
    plan: Arc<Blueprint>,
}

impl GroupSource {
    pub fn plan(frame: &Frame, plan: &Arc<Blueprint>) -> Option<Self> {
        let mut recipe = plan.planned.recipe.clone()?;
        // An item with a bad row runs singly, even where that doesn't fail it.
        recipe.stops_at_bad_row = true;
        let mut effects = plan.planned.effects.clone();
        recipe.calculations.iter().for_each(|calculation| effects.merge(&calculation.effects));
        let is_in_rows = |expression: &&Expression| {
            let mut lists = recipe.outlets.iter().map(|outlet| &outlet.setting);
            lists.any(|list| !list.is_empty() && expression.setting.starts_with(list))
        };
        let expressions: Vec<Expression> = plan.expressions().filter(is_in_rows).cloned().collect();
        // A failing `{{ }}` is a mistake in planning, which can't be handed to the step as a result.
        let can_fail_here = !plan.planned.recipe.as_ref()?.calculations.is_empty();
        if (can_fail_here && !expressions.is_empty()) || recipe.outlets.iter().any(|outlet| outlet.port != 0)
        {
            return None;
        }
        for expression in &expressions {
            let compiled = frame.job.expressions.scalar(JOB_SCOPE, expression, &frame.run.info).ok()?;
            effects.merge(&compiled.effects);
            recipe.calculations.push(Calculation::new(compiled.scalar.0, []));
        }
        Some(Self { recipe, effects, expressions, plan: plan.clone() })
    }

    pub fn has_rows(&self) -> bool {
        !self.recipe.outlets.is_empty()
    }

    pub fn rows_per_item(&self) -> usize {
        self.recipe.outlets.len()
    }

    /// Whether `expression` is evaluated for each item of a group.
    pub fn evaluates(&self, expression: &Expression) -> bool {
        self.expressions.contains(expression)
    }

    /// The rows of so many `items`, given what the calculations gave. It fails if any row would be a bad one.
    pub fn rows(&self, items: usize, results: StepResults, job: &JobInfo) -> Result<Batch> {
        let results: Vec<Evaluated> = results.into_iter().collect::<Result<_>>()?;
        if results.iter().any(|evaluated| !evaluated.failures.is_empty()) {
            bail!("an item has a bad row");
        }
        let port = self.plan.planned.ports.first();
        let Some(schema) = port.and_then(|port| port.schema.as_ref()).filter(|_| self.has_rows()) else {
            return Batch::new(0, Vec::new());
        };
        let outlets =
            self.recipe.outlets.iter().map(|outlet| self.rows_of(outlet, schema, items, &results, job));
        let rows = Batch::concat(&outlets.collect::<Result<Vec<_>>>()?)?;
        match self.rows_per_item() {
            1 => Ok(rows),
            each => rows.take(&UInt32Array::from_iter_values(
                (0..items * each).map(|row| (row % each * items + row / each) as u32),
            )),
        }
    }

    fn rows_of(
        &self,
        outlet: &Outlet,
        schema: &Schema,
        items: usize,
        results: &[Evaluated],
        job: &JobInfo,
    ) -> Result<Batch> {
        let column = |(position, (operand, field)): (usize, (&Operand, &Field))| {
            let keys = [&outlet.setting[..], &[position.to_string()]].concat();
            let column = match (self.plan.templates.iter().find(|(at, _)| *at == keys), operand) {
                (Some((_, template)), _) => self.filled(template, field, items, results, job)?,
                (None, Operand::Constant(value)) => Column::repeat(field.kind, value, items)?,
                (None, &Operand::Formula(number)) => {
                    value_of(results.last(), outlet.section.unwrap_or(0), number)?.clone()
                }
                (None, Operand::Input(_)) => bail!("a source has no input"),
            };
            if outlet.required.contains(&position) && column.validity().is_some() {
                bail!("an item has a bad row");
            }
            Ok(column)
        };
        Batch::new(
            items,
            outlet.columns.iter().zip(schema.iter()).enumerate().map(column).collect::<Result<_>>()?,
        )
    }

    /// What `template` gives for each item, in the type of `field`.
    fn filled(
        &self,
        template: &RowTemplate,
        field: &Field,
        items: usize,
        results: &[Evaluated],
        job: &JobInfo,
    ) -> Result<Column> {
        let values_of = |hole: &Expression| {
            let position = self.expressions.iter().position(|expression| expression == hole);
            value_of(position.and_then(|position| results.get(position)), 0, 0)
        };
        let holes: Vec<&Column> = template.holes().map(values_of).collect::<Result<_>>()?;
        let is_whole = matches!(template.parts[..], [Part::Value(_)]);
        if is_whole && holes[0].kind() == field.kind && (field.nullable || holes[0].validity().is_none()) {
            return Ok(holes[0].clone());
        }
        let value = |item: usize| {
            let mut values = holes.iter().map(|column| column.value(item));
            match is_whole {
                true => values.next().unwrap_or_default(),
                false => Value::from(template.fill(|_| values.next().unwrap_or_default()).to_text()),
            }
        };
        let values = (0..items).map(|item| value(item).convert(field, job)).collect::<Result<Vec<_>>>()?;
        Column::from_values(field.kind, values)
    }

    /// A blueprint that stands in for the source, and gives `rows`. Each row's serial number is its item's.
    pub fn giving(&self, name: &str, rows: Batch) -> Result<Arc<Blueprint>> {
        let each = self.rows_per_item() as i64;
        let numbers = 0..rows.len() as i64;
        let serials = Int64Array::from_iter_values(numbers.clone().map(|row| row / each));
        let origin = Origin::on_lines(name.into(), numbers.map(|row| row % each + 1).collect());
        let rows = rows.with_origin(origin).with_serials(Some(Column::new(Type::Long, serials)?))?;
        let work = Some(StarterRef::new(GivenRows(Arc::new(Mutex::new(Some(rows))))));
        let planned = Planned { ports: self.plan.planned.ports.clone(), work, ..Planned::default() };
        Ok(Arc::new(Blueprint::single_use(self.plan.id, planned, self.plan.common.clone())))
    }
}

fn value_of(evaluated: Option<&Evaluated>, section: usize, number: usize) -> Result<&Column> {
    let column = evaluated.and_then(|evaluated| evaluated.sections.get(section)?.columns.get(number));
    column.ok_or_else(|| error!("a calculation has given no value"))
}

/// A source of one batch.
#[derive(Clone)]
struct GivenRows(Arc<Mutex<Option<Batch>>>);

impl Starter for GivenRows {
    fn start(&self, _: Run) -> Result<StepRef> {
        Ok(StepRef::new(SourceStep(SplitsRef::new(self.clone()))))
    }
}

/// The step of a source that the kernel stands in for.
pub struct SourceStep(pub SplitsRef);

impl Step for SourceStep {
    fn process(&self, _: usize, _: Batch, _: Position, _: CallRef) -> Result<Emitted> {
        bail!("it takes no rows")
    }

    fn end_input(&self, _: usize) -> Result<()> {
        Ok(())
    }

    fn finish(&self) -> Result<Option<SplitsRef>> {
        Ok(Some(self.0.clone()))
    }
}

impl Splits for GivenRows {
    fn cut(&self) -> Result<Option<Cut>> {
        Ok(lock(&self.0).take().map(|rows| Cut { split: Handle::new(rows), progress: None }))
    }

    fn read(&self, split: Handle, _: Position, _: CallRef) -> Result<Emitted> {
        let batches = split.open::<Batch>().map(|rows| (0, Batch::clone(&rows)));
        Ok(Emitted { batches: Vec::from_iter(batches), ..Emitted::default() })
    }

    fn close(&self) -> Result<()> {
        Ok(())
    }
}
