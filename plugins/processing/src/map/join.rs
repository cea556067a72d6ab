//! Planning one lookup of a tMap.

use std::sync::Arc;

use rowmill_sdk::{
    Lookup,
    language::{Formula, ProgramSource, Section},
    prelude::*,
};

use super::{
    FilterMisses, LookupSettings,
    outputs::Source,
    reload::Reload,
    scope::{NOT_ASIDE, Origin, Scope, Step},
};
use crate::{
    keys::{Form, KeyColumns},
    lookup::{JoinKind, Match, Shape},
};

pub struct Join {
    pub name: String,
    pub input: Option<Lookup>,
    pub reload: Option<Reload>,
    pub shape: Arc<Shape>,
    pub is_inner: bool,
    /// Whether a row may have several matches.
    pub multiplies: bool,
    /// What each key column must equal.
    pub keys: Vec<(Source, Form)>,
    /// Computes the keys that are more than a column's name.
    pub key_step: Option<Step>,
    pub filter: Option<Step>,
    pub filter_misses: FilterMisses,
}

impl Join {
    /// Plans the lookup that is the scope's `table`, or reports its mistakes.
    pub fn plan(scope: &Scope, table: usize, name: String, settings: LookupSettings) -> Option<Self> {
        let (plan, schema) = (scope.plan, &scope.tables[table].schema);
        let filter =
            plan.report(settings.filter.clone().map(|filter| scope.condition(table + 1, filter)).transpose());

        let reload = plan.report(Reload::plan(scope, table, &name, &settings));

        let mut formulas = Vec::new();
        let source_of = |expression: &Expression| match scope.bare_column(expression, table) {
            Some(origin) => Source::Column(scope.read(origin)),
            None => {
                formulas.push(Formula::from(expression.clone()));
                Source::Formula(formulas.len() - 1)
            }
        };
        let sources: Vec<Source> = settings.on.values().map(source_of).collect();
        let key_step = (!formulas.is_empty()).then(|| {
            let sections = vec![Section { when: vec![NOT_ASIDE], filter: None, formulas }];
            scope.compile(table, ProgramSource { sections, ..ProgramSource::default() })
        });
        let key_step = plan.report(key_step.transpose());

        let types = key_step.iter().flatten().next().map(|step| step.program.types(0));
        let keys = settings.on.iter().zip(sources).map(|((column, expression), source)| {
            let at = |error: Error| error.at(["lookups", &name, "on", column]);
            let position = plan.report(schema.find(column).map_err(at))?;
            let forms = Form::common(
                (column, schema[position].kind),
                (&expression.text, source.kind(scope, types)?),
                plan.job(),
            );
            let [own, given] = plan.report(forms.map_err(at))?;
            Some(((position, own), (source, given)))
        });
        // Collected twice, so that a mistake in one key doesn't hide those in the next.
        let ((positions, forms), keys): ((Vec<_>, Vec<_>), Vec<_>) =
            keys.collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;

        let model = settings.model.unwrap_or(if keys.is_empty() { Match::All } else { Match::Unique });
        let mut key = KeyColumns { positions, forms };
        if settings.reload.is_some() {
            key.push(schema.len(), Form::Plain);
        }
        let is_read = |column| scope.is_read(Origin { table, column });
        let shape = Arc::new(Shape::new(schema, key, model, is_read));
        if let Some(input) = settings.input {
            plan.lookup_reads_only(input, shape.reads());
        }
        Some(Self {
            name,
            input: settings.input,
            reload: reload?,
            shape,
            is_inner: settings.join == JoinKind::Inner,
            multiplies: model == Match::All,
            keys,
            key_step: key_step?,
            filter: filter?,
            filter_misses: settings.filter_misses,
        })
    }
}
