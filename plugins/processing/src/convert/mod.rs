//! Components that turn columns into other types, or test whether they could.

mod compliance;
mod convert_type;

pub use compliance::SchemaComplianceCheck;
pub use convert_type::ConvertType;
use rowmill_sdk::{JobInfo, prelude::*};
use rowmill_sdk_text::{Convert, Formatter, Parser, ReadOptions, SharedText, WriteOptions};

use crate::store::cells;

/// Turns one column of the input into a field of a schema, where nothing is lost.
struct Conversion {
    position: usize,
    target: Field,
    way: Way,
}

enum Way {
    Read(Box<Parser>),
    Write(Box<Formatter>),
    Convert(Box<JobInfo>),
}

impl Conversion {
    /// From the column that `target` names as its source, in the setting `schema`.
    fn new(target: &Field, options: &ReadOptions, plan: &Plan) -> Result<Self> {
        let plan_way = || {
            let position = plan.input().find(target.source_name())?;
            let mut given = plan.input()[position].clone();
            let (from, to) = (given.kind, target.kind);
            let way = match (from, to) {
                (Type::String | Type::Char, _) => {
                    Way::Read(Box::new(Parser::new(target, options, plan.job())?))
                }
                (_, Type::String) => {
                    given.pattern = target.pattern.clone().or(given.pattern);
                    Way::Write(Box::new(Formatter::new(&given, &WriteOptions::default(), plan.job())?))
                }
                _ if from == to
                    || from.is_number() && to.is_number()
                    || from.is_temporal() && to.is_temporal() =>
                {
                    Way::Convert(Box::new(plan.job().clone()))
                }
                _ => {
                    let help = "say what is meant with an expression in a tMap";
                    return Err(error!("the type {from} can't be converted to {to}").help(help));
                }
            };
            Ok(Self { position, target: target.clone(), way })
        };
        plan_way().map_err(|error| error.at(["schema", &target.name]))
    }

    /// The converted column. A value that can't be converted is null there, and joins `bad`.
    fn apply(&self, column: &Column, bad: &mut Vec<BadRow>) -> Result<Column> {
        let target = &self.target;
        let convert = |value: Value| match (&self.way, value) {
            (Way::Write(formatter), value) if !value.is_null() => Ok(formatter.text(&value).into()),
            (Way::Convert(job), value) if !value.is_null() => value.convert(target, job),
            _ if target.nullable || target.default.is_some() => {
                Ok(target.default.clone().unwrap_or_default())
            }
            _ => Err(crate::columns::forbidden_null(&target.name)),
        };
        let keeps_nulls = column.validity().is_none() || (target.nullable && target.default.is_none());
        match &self.way {
            Way::Read(parser) => {
                let (text, cells) = SharedText::gather(column.texts())?;
                parser.parse_column(&text, cells, bad)
            }
            Way::Write(formatter) if keeps_nulls => cells::spelled(column, formatter, None),
            _ if column.kind() == target.kind && keeps_nulls => Ok(column.clone()),
            _ => {
                let values = column.values().enumerate();
                let values = values.map(|(row, value)| {
                    convert(value).map_err(|error| bad.push(BadRow::new(row, error))).ok()
                });
                Column::from_values(target.kind, values)
            }
        }
    }
}

/// The same column, with null in place of each empty string.
fn empty_as_null(column: &Column) -> Column {
    match column.kind() {
        Type::String => {
            Column::from_texts(column.texts().iter().map(|text| text.filter(|text| !text.is_empty())))
        }
        _ => column.clone(),
    }
}
