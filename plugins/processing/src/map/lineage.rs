//! Which columns an output's columns are made from, for reports.

use rowmill_sdk::{Lineage, language::Local};

use super::{
    columns::Wanted,
    scope::{Origin, Scope},
};
use crate::columns;

pub fn declare(scope: &Scope, locals: &[Local], port: &str, column: &Wanted) {
    let lineage = Lineage::of(&column.field.name).at(port);
    let using = |lineage: Lineage, origin: Origin| {
        lineage.using(scope.ports[origin.table], &scope.field(origin).name)
    };
    let text = match (column.origin, &column.expression) {
        (Some(origin), _) => return scope.plan.lineage(using(lineage, origin)),
        (None, None) => return scope.plan.lineage(lineage.by("its default")),
        (None, Some(expression)) => expression.text.as_str(),
    };

    // The variables that it uses are followed too, each once.
    let (mut lineage, mut rule, mut texts, mut done) = (lineage, text.to_owned(), vec![text], 0);
    while let Some(text) = texts.get(done) {
        for (first, second) in columns::names_in(text) {
            let table = scope.tables.iter().position(|table| table.names.iter().any(|name| name == first));
            let find = |table: usize, name| {
                Some(Origin { table, column: scope.tables[table].schema.position(name)? })
            };
            let local = locals.iter().find(|local| first == "Var" && Some(local.name.as_str()) == second);
            if let Some(origin) =
                table.zip(second).and_then(|(table, name)| find(table, name)).or(find(0, first))
            {
                lineage = using(lineage, origin);
            } else if let Some(Local { name, formula }) = local
                && !texts.contains(&formula.expression.text.as_str())
            {
                rule += &format!("\nVar.{name} = {}", formula.expression.text);
                texts.push(&formula.expression.text);
            }
        }
        done += 1;
    }
    scope.plan.lineage(lineage.by(&rule));
}
