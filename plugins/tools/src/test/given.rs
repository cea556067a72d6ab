//! What stands in for a component whose rows a test gives.

use std::sync::Arc;

use rowmill_sdk::{JobInfo, Origin, Variable, prelude::*};
use rowmill_sdk_host::workbench::{Outlined, Part};

use super::{
    case::Mistakes,
    rows::{CellParser, Sheet},
    spec::PortRows,
};
use crate::{
    command,
    parts::{self, Ports, StandIn},
};

/// Whether what is given for `port` are the values of the component's variables, since it has no rows.
pub fn are_variables(component: &Outlined, port: &str) -> bool {
    port == "main" && component.ports.is_empty() && component.inputs.is_empty()
}

/// The part that gives these rows in place of `component`.
pub fn part(component: &Outlined, given: Vec<(PortRows, Sheet)>, mistakes: Mistakes) -> Part {
    let component = component.clone();
    Part::planned_by(move |plan, ports| {
        let work = match &given[..] {
            [(own, sheet)] if are_variables(&component, command::split_port(&own.port).1) => {
                set_variables(plan, &component, sheet).map_err(|error| error.at_place(own.at.clone()))
            }
            _ => give_rows(plan, ports, &given),
        };
        work.inspect_err(|error| mistakes.note(error.clone()))
    })
}

fn give_rows(plan: &Plan, ports: &Ports, given: &[(PortRows, Sheet)]) -> Result<Work> {
    let (mut ports, mut batches) = (ports.clone(), Vec::new());
    for (own, sheet) in given {
        let port = command::split_port(&own.port).1;
        let as_text = || sheet.header.iter().map(|name| Field::new(name, Type::String)).collect();
        let schema = ports.entry(port.into()).or_default().get_or_insert_with(as_text);
        let rows = values(sheet, schema, plan.job()).map_err(|error| error.at_place(own.at.clone()))?;
        // The header is line 1, as in a file.
        let origin = Origin::consecutive(format!("given.{}", own.port).into(), 2);
        batches.push((port, Batch::from_rows(schema, rows)?.with_origin(origin)));
    }
    let ports = parts::declare(plan, &ports);
    let gives = batches.into_iter().map(|(port, rows)| (ports[port], rows)).collect();
    Ok(StandIn { passes_to: None, gives }.work())
}

/// Sets the variables that the columns name. For an iterator, each row is an item.
fn set_variables(plan: &Plan, component: &Outlined, sheet: &Sheet) -> Result<Work> {
    let declared = component.descriptor.variables.iter();
    let schema: Schema =
        declared.map(|own| Field::new(&own.name, own.kind.unwrap_or(Type::String))).collect();
    let variables: Vec<_> = schema.names().map(|name| Variable::of(plan.name(), name)).collect();
    let (rows, iterates) = (Arc::new(values(sheet, &schema, plan.job())?), component.descriptor.iterates);
    Ok(Work::action(move |run| {
        for row in rows.iter() {
            let mut item = variables.iter().cloned().zip(row.iter().cloned());
            match iterates {
                true => run.iterate(item.collect())?,
                false => item.try_for_each(|(variable, value)| run.set(variable, value).map(drop))?,
            }
        }
        Ok(())
    }))
}

/// The rows of `sheet` with the columns of `schema`. One that it leaves out is its default, or null.
fn values(sheet: &Sheet, schema: &Schema, job: &JobInfo) -> Result<Vec<Vec<Value>>> {
    let positions = sheet.positions(schema)?;
    let parsers = schema.iter().map(|field| CellParser::new(field, job)).collect::<Result<Vec<_>>>()?;
    let fields: Vec<_> =
        (0..schema.len()).map(|column| positions.iter().position(|&own| own == column)).collect();
    let read = |(number, row): (usize, &Vec<String>)| {
        let values = parsers.iter().zip(&fields).map(|(parser, field)| match field {
            Some(field) => parser.parse(&row[*field]),
            None => parser.absent(),
        });
        values.collect::<Result<_>>().context(|| format!("row {}", number + 1))
    };
    sheet.rows.iter().enumerate().map(read).collect()
}
