//! Columns that are carried over or computed.

use rowmill_sdk::{
    Decimal,
    arrow_array::UInt32Array,
    language::{Formula, Program, ProgramSource, Section, Table},
    prelude::*,
};

/// A column to make.
pub struct Wanted {
    pub name: String,
    pub value: Expression,
    pub pattern: Option<String>,
}

enum Origin {
    Column(usize),
    Formula(usize),
}

pub struct Formulas {
    pub fields: Schema,
    origins: Vec<Origin>,
    /// Absent if every column is carried over.
    program: Option<Program>,
}

impl Formulas {
    pub fn plan(wanted: Vec<Wanted>, table: &Table, plan: &Plan) -> Result<Self> {
        let (mut origins, mut formulas) = (Vec::new(), Vec::new());
        for Wanted { value, .. } in &wanted {
            // A column's name need not be one that the language allows.
            let text = value.text.trim();
            let is_literal = text.parse::<Decimal>().is_ok() || ["null", "true", "false"].contains(&text);
            let unprefixed = table.names.iter().find_map(|name| text.strip_prefix(name)?.strip_prefix('.'));
            origins.push(match table.schema.position(unprefixed.unwrap_or(text)).filter(|_| !is_literal) {
                Some(column) => Origin::Column(column),
                None => {
                    formulas.push(Formula::from(value.clone()));
                    Origin::Formula(formulas.len() - 1)
                }
            });
        }
        let has_formulas = !formulas.is_empty();
        let sections = vec![Section { formulas, ..Section::default() }];
        let source = ProgramSource { tables: vec![table.clone()], sections, ..ProgramSource::default() };
        let program = has_formulas.then(|| plan.compile(source)).transpose()?;

        let types = program.as_ref().map_or(&[][..], |program| program.types(0));
        let fields = wanted.into_iter().zip(&origins).map(|(Wanted { name, pattern, .. }, origin)| {
            let (kind, usual) = match *origin {
                Origin::Column(column) => (table.schema[column].kind, table.schema[column].pattern.clone()),
                Origin::Formula(number) => (types[number], None),
            };
            let mut field = Field::new(name, kind);
            field.pattern = pattern.or(usual);
            field
        });
        Ok(Self { fields: fields.collect(), origins, program })
    }

    /// The columns, for each of `rows`. A row for which an expression fails has nulls, and joins `bad`.
    pub fn compute(&self, rows: &Batch, bad: &mut Vec<BadRow>, out: &Out) -> Result<Batch> {
        let mut computed = Vec::new();
        if let Some(program) = &self.program {
            let mut evaluated = program.run(rows, out)?;
            let taken = evaluated.sections.remove(0);
            computed = taken.columns.clone();
            if !evaluated.failures.is_empty() {
                let mut numbers = 0..;
                let places: UInt32Array =
                    taken.rows().iter().map(|is_taken| is_taken.then(|| numbers.next())?).collect();
                computed = computed.iter().map(|column| column.take(&places)).collect::<Result<_>>()?;
                bad.append(&mut evaluated.failures);
            }
        }
        let columns = self.origins.iter().map(|origin| match *origin {
            Origin::Column(column) => rows.column(column).clone(),
            Origin::Formula(number) => computed[number].clone(),
        });
        rows.with_columns(columns.collect())
    }
}
