//! The values of one component's `{{ }}`.

use indexmap::IndexMap;
use rowmill_sdk::{ErrorKind, Expression, Result};

use super::{JobPlanner, Mode};
use crate::settings::{Evaluated, Evaluator};

/// An expression, after the scope whose names it uses.
pub type ScopedExpression = (String, Expression);

/// Evaluates each expression once, since it may have effects, and remembers what it gave.
pub struct Values<'a> {
    planner: &'a JobPlanner,
    component: usize,
    pub mode: Mode,
    known: IndexMap<ScopedExpression, Result<Option<Evaluated>>>,
    /// Whether `check` has left any expression unevaluated.
    pub is_incomplete: bool,
}

impl<'a> Values<'a> {
    pub fn new(planner: &'a JobPlanner, component: usize, mode: Mode) -> Self {
        Self { planner, component, mode, known: IndexMap::new(), is_incomplete: false }
    }

    /// Whether each of these expressions still gives the same value.
    pub fn are_unchanged(&mut self, earlier: &[(ScopedExpression, Evaluated)]) -> bool {
        earlier
            .iter()
            .all(|((scope, expression), value)| matches!(self.evaluate(scope, expression), Ok(Some(now)) if now == *value))
    }

    /// What these expressions give now, unless one outside `setting` has changed.
    pub fn changed_only_in(
        &mut self,
        setting: &String,
        earlier: &[(ScopedExpression, Evaluated)],
    ) -> Option<Vec<(ScopedExpression, Evaluated)>> {
        let again = |(scoped, value): &(ScopedExpression, Evaluated)| {
            let (scope, expression) = scoped;
            let now = self.evaluate(scope, expression).ok()??;
            (now == *value || expression.setting.first() == Some(setting)).then(|| (scoped.clone(), now))
        };
        earlier.iter().map(again).collect()
    }

    pub fn into_known(self) -> Vec<(ScopedExpression, Evaluated)> {
        self.known.into_iter().filter_map(|(expression, value)| Some((expression, value.ok()??))).collect()
    }

    fn compute(&self, scope: &str, expression: &Expression) -> Result<Option<Evaluated>> {
        let planner = self.planner;
        let compiled = match planner.job.expressions.scalar(scope, expression, &planner.info) {
            Err(error) if self.mode == Mode::Check && error.kind == ErrorKind::NeedsData => return Ok(None),
            compiled => compiled?,
        };
        let effects = &compiled.effects;
        let context: Vec<&str> =
            effects.reads.iter().filter_map(|name| name.strip_prefix("context.")).collect();
        let mut parameters = Vec::new();
        for read in &effects.reads {
            match planner.parameter_read(scope, read, self.component, self.mode) {
                Some(Ok(Some(parameter))) => parameters.push((read, parameter)),
                Some(Ok(None)) => return Ok(None),
                Some(Err(mistake)) => return Err(mistake.problem.into_error()),
                None => {}
            }
        }
        let is_parameter = |name: &String| parameters.iter().any(|(read, _)| *read == name);
        // A resumed run looks for logins with the variables that it has so far.
        let has_globals = planner.probing.as_ref().is_some_and(|probing| probing.is_rechecking());
        let is_at_hand = |name: &String| {
            name == "clock" || name.starts_with("context.") || (has_globals && name.starts_with("global."))
        };
        let needs_run = || {
            !effects.writes.is_empty()
                || effects.reads.iter().any(|name| !is_at_hand(name) && !is_parameter(name))
                || context.iter().any(|name| planner.is_unsettled(name) || !planner.context.has_value(name))
        };
        if self.mode == Mode::Check && needs_run() {
            return Ok(None);
        }
        match compiled.scalar.value(planner.run_of(self.component)) {
            // Its subjob has yet to run, or is in a child job that is skipped.
            Ok(value) if has_globals && value.is_null() && context.is_empty() => Ok(None),
            Ok(value) => {
                let folder = context
                    .first()
                    .filter(|_| context.len() == 1)
                    .and_then(|name| planner.context.folder(name));
                let named = expression.text.trim().strip_prefix("context.");
                let is_path = named.is_some_and(|name| planner.context.is_path(name))
                    || parameters.iter().any(|(_, parameter)| parameter.is_path && parameter.value == value);
                let reads_context =
                    !context.is_empty() || parameters.iter().any(|(_, parameter)| parameter.reads_context);
                Ok(Some(Evaluated { value, folder, is_path, reads_context }))
            }
            // The values that it failed on may be different by the time that it runs.
            Err(_) if self.mode == Mode::Check && !effects.reads.is_empty() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Evaluator for Values<'_> {
    fn evaluate(&mut self, scope: &str, expression: &Expression) -> Result<Option<Evaluated>> {
        let key = (scope.to_owned(), expression.clone());
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let value = self.compute(scope, expression);
        self.is_incomplete |= !matches!(value, Ok(Some(_)));
        self.known.insert(key, value.clone());
        value
    }

    fn refuse_in_run(&mut self, fault: rowmill_sdk::Error) -> Result<()> {
        // The run must not reuse the plan that `check` has made.
        self.is_incomplete = true;
        if self.mode == Mode::Run { Err(fault) } else { Ok(()) }
    }

    fn parse(&mut self, list: &Expression) -> Result<Vec<Expression>> {
        self.planner.job.expressions.compiler(&self.planner.info)?.parse(list.clone())
    }
}
