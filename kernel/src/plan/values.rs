//! The values of one component's `{{ }}`.

use std::sync::Arc;

use indexmap::IndexMap;
use rowmill_sdk::{ErrorKind, Expression, Result};

use super::Mode;
use crate::{
    run::Attempt,
    settings::{Evaluated, Evaluator},
};

/// Evaluates each expression once, since it may have effects, and remembers what it gave.
pub struct Values<'a> {
    attempt: &'a Arc<Attempt>,
    component: usize,
    mode: Mode,
    known: IndexMap<Expression, Result<Option<Evaluated>>>,
    /// Whether `check` has left any expression unevaluated.
    pub incomplete: bool,
}

impl<'a> Values<'a> {
    pub fn new(attempt: &'a Arc<Attempt>, component: usize, mode: Mode) -> Self {
        Self { attempt, component, mode, known: IndexMap::new(), incomplete: false }
    }

    /// Whether each of these expressions still gives the same.
    pub fn unchanged(&mut self, earlier: &[(Expression, Evaluated)]) -> bool {
        earlier
            .iter()
            .all(|(expression, value)| matches!(self.evaluate(expression), Ok(Some(now)) if now == *value))
    }

    pub fn into_known(self) -> Vec<(Expression, Evaluated)> {
        self.known.into_iter().filter_map(|(expression, value)| Some((expression, value.ok()??))).collect()
    }

    fn compute(&self, expression: &Expression) -> Result<Option<Evaluated>> {
        let frame = &self.attempt.frame;
        let compiled = match frame.job.scope.scalar(expression, &frame.run.info) {
            Err(error) if self.mode == Mode::Check && error.kind == ErrorKind::NeedsData => return Ok(None),
            compiled => compiled?,
        };
        let effects = &compiled.effects;
        let context: Vec<&str> =
            effects.reads.iter().filter_map(|name| name.strip_prefix("context.")).collect();
        let needs_run = || {
            !effects.writes.is_empty()
                || effects.reads.iter().any(|name| name != "clock" && !name.starts_with("context."))
                || context.iter().any(|name| !frame.run.context.has_value(name))
        };
        if self.mode == Mode::Check && needs_run() {
            return Ok(None);
        }
        match compiled.scalar.value(self.attempt.handle(self.component)) {
            Ok(value) => {
                let folder = context
                    .first()
                    .filter(|_| context.len() == 1)
                    .and_then(|name| frame.run.context.folder(name));
                let named = expression.text.trim().strip_prefix("context.");
                let is_path = named.is_some_and(|name| frame.run.context.is_path(name));
                Ok(Some(Evaluated { value, folder, is_path, reads_context: !context.is_empty() }))
            }
            // The values that it failed on may be different by the time that it runs.
            Err(_) if self.mode == Mode::Check && !effects.reads.is_empty() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Evaluator for Values<'_> {
    fn evaluate(&mut self, expression: &Expression) -> Result<Option<Evaluated>> {
        if let Some(known) = self.known.get(expression) {
            return known.clone();
        }
        let value = self.compute(expression);
        self.incomplete |= !matches!(value, Ok(Some(_)));
        self.known.insert(expression.clone(), value.clone());
        value
    }

    fn parse(&mut self, list: &Expression) -> Result<Vec<Expression>> {
        let frame = &self.attempt.frame;
        frame.job.scope.compiler(&frame.run.info)?.parse(list.clone())
    }
}
