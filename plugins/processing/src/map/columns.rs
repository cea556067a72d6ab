//! The columns of one output, from its `pass`, `columns` and `schema`.

use rowmill_sdk::{
    language::{Formula, Section},
    prelude::*,
};

use super::{
    Computed, OutputSettings, Short,
    outputs::Source,
    pass,
    scope::{Origin, Scope},
};

/// A column of an output, before the program is compiled.
pub struct Wanted {
    pub field: Field,
    /// Whether the field's type is settled, or is to be that of its expression.
    pub is_typed: bool,
    pub is_required: bool,
    pub origin: Option<Origin>,
    pub expression: Option<Expression>,
}

impl OutputSettings {
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.filter.iter().chain(self.columns.values().map(|column| match column {
            Short::Table(Computed { value, .. }) | Short::Value(value) => value,
        }))
    }

    /// Its columns in order, and whether it has no mistake. After one they are only good for checking.
    pub fn columns(self, scope: &Scope, name: &str) -> (Vec<Wanted>, bool) {
        let mut mistakes = Vec::new();
        if self.pass.is_empty() && self.columns.is_empty() && self.schema.is_none() {
            let help = "carry them over with `pass = [\"*\"]`, or compute them under `columns`";
            mistakes.push(error!("the output `{name}` has no columns").help(help).at(["outputs", name]));
        }
        let not_in_schema = |column: &str| {
            self.schema.as_ref()?.find(column).context(|| format!("in the schema of `{name}`")).err()
        };

        let mut set: IndexMap<String, Wanted> = IndexMap::new();
        let passed = pass::resolve(scope, name, &self.pass).map_err(|error| mistakes.push(error));
        for pass::Passed { origin, entry, by_star } in passed.unwrap_or_default() {
            let field = scope.field(origin).clone();
            let setting = ["outputs", name, "pass", &entry.to_string()].map(String::from).to_vec();
            if !by_star {
                mistakes.extend(not_in_schema(&field.name).map(|error| error.at(&setting)));
            }
            let expression = scope.spelling(origin).map(|text| Expression { text, setting, offset: 0 });
            set.insert(field.name.clone(), Wanted::new(field, Some(origin), expression));
        }
        let mut details = Vec::new();
        for (column, computed) in self.columns {
            mistakes
                .extend(not_in_schema(&column).map(|error| error.at(["outputs", name, "columns", &column])));
            if !self.overwrite && set.contains_key(&column) {
                let error =
                    error!("`{column}` is both passed and computed").help("give one of them another name");
                mistakes.push(error.at(["outputs", name, "columns", &column]));
            }
            let computed = computed.into_table(|value| Computed { value, ..Computed::default() });
            let origin = scope.bare_column(&computed.value, scope.tables.len());
            let mut field = origin.map_or(Field::new("", Type::String), |origin| scope.field(origin).clone());
            (field.name, field.source) = (column.clone(), None);
            set.insert(column.clone(), Wanted::new(field, origin, Some(computed.value.clone())));
            details.push((column, computed));
        }

        if let Some(schema) = &self.schema {
            let mut given = std::mem::take(&mut set);
            for field in schema.iter() {
                let mut column =
                    given.swap_remove(&field.name).unwrap_or_else(|| Wanted::new(field.clone(), None, None));
                (column.field, column.is_typed, column.is_required) = (field.clone(), true, !field.nullable);
                mistakes.extend(column.mistake(scope).map(|error| error.at(["outputs", name, "schema"])));
                set.insert(field.name.clone(), column);
            }
        }
        for (column, computed) in details {
            let outcome = set.get_mut(&column).map(|wanted| wanted.refine(computed));
            mistakes.extend(
                outcome.and_then(Result::err).map(|error| error.at(["outputs", name, "columns", &column])),
            );
        }
        (set.into_values().collect(), scope.plan.report(Error::all(mistakes)).is_some())
    }
}

impl Wanted {
    fn new(mut field: Field, origin: Option<Origin>, expression: Option<Expression>) -> Self {
        field.key &= origin.is_some_and(|origin| origin.table == 0);
        Self { field, is_typed: false, is_required: false, origin, expression }
    }

    /// Why it can't be what the output's schema says, where no compiler will tell.
    fn mistake(&self, scope: &Scope) -> Option<Error> {
        let Field { name, kind, default, .. } = &self.field;
        match (self.origin.map(|origin| scope.field(origin).kind), &self.expression) {
            (None, None) if self.is_required && default.is_none() => Some(
                error!("nothing sets `{name}`, which can't be null").help("set it, or give it a `default`"),
            ),
            (Some(given), None) if given != *kind => Some(
                error!("`{name}` is passed with the type {given}, but the schema has {kind}")
                    .help("convert it with a tConvertType first"),
            ),
            _ => None,
        }
    }

    fn refine(&mut self, computed: Computed) -> Result<()> {
        let field = &mut self.field;
        if let Some(kind) = computed.kind {
            if self.is_typed && kind != field.kind {
                bail!("`{}` has the type {} in the output's schema", field.name, field.kind);
            }
            // The default of the column that it names may be of another type.
            field.default = field.default.take().filter(|_| kind == field.kind);
            (field.kind, self.is_typed) = (kind, true);
        }
        field.pattern = computed.pattern.or(field.pattern.take());
        field.length = computed.length.or(field.length);
        field.key = computed.key.unwrap_or(field.key);
        if let Some(nullable) = computed.nullable {
            (field.nullable, self.is_required) = (nullable, !nullable);
        }
        Ok(())
    }

    /// Adds a formula to `section`, unless the column can be had without one. If the program
    /// `assigns` to a lookup's columns, only it knows their values.
    pub fn source(&self, scope: &Scope, assigns: bool, section: &mut Section) -> Source {
        let may_change = |origin: Origin| assigns && origin.table > 0 && scope.spelling(origin).is_some();
        let is_as_stored = |origin| scope.field(origin).kind == self.field.kind && !may_change(origin);
        match (self.origin, &self.expression) {
            (Some(origin), expression) if is_as_stored(origin) || expression.is_none() => {
                // A column of the main input that is only passed on is needed if a step below needs it.
                Source::Column(if origin.table == 0 && !self.is_required {
                    origin
                } else {
                    scope.read(origin)
                })
            }
            (_, Some(expression)) => {
                let kind = (self.is_typed || self.origin.is_some()).then_some(self.field.kind);
                section.formulas.push(Formula { expression: expression.clone(), kind });
                Source::Formula(section.formulas.len() - 1)
            }
            _ => Source::Constant(self.field.kind, self.field.default.clone().unwrap_or_default()),
        }
    }
}
