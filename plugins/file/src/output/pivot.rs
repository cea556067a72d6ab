//! tPivotToColumnsDelimited.

use std::{cmp::Ordering, sync::Arc};

use rowmill_sdk::{Decimal, indexmap::IndexSet, prelude::*};
use rowmill_sdk_files::Destination;
use rowmill_sdk_lines::{Delimiters, LineWriter, SpellColumn};
use rowmill_sdk_text::{Formatter, quoted};

use super::{
    dialect::Dialect,
    text_file::{self, TextFile},
};

/// Writes a delimited file with a row for each group, and a column for each value of one column.
///
/// Groups and columns come in the order in which they are first seen, and are told apart by how they are
/// spelled: a date with the pattern `yyyy-MM` gives one for each month. An empty or null `pivot` goes to
/// the column `null`. A null `value` counts for nothing, and a cell that gets no value is empty. All the
/// cells are held in memory, in 10,000 columns at most. The input's rows are passed on.
///
/// ```toml
/// [components.sales]
/// type = "tFixedFlowInput"
/// schema = { shop = "string", month = "string", units = "int" }
/// rows = [["Lyon", "Jan", 3], ["Gent", "Feb", 5], ["Lyon", "Feb", 1], ["Lyon", "Jan", 4]]
///
/// [components.by_month]
/// type = "tPivotToColumnsDelimited"
/// input = "sales"
/// file = "-"
/// group_by = ["shop"]
/// pivot = "month"
/// value = "units"
/// function = "sum"
/// ```
///
/// ```text
/// shop,Jan,Feb
/// Lyon,7,1
/// Gent,,5
/// ```
#[settings]
pub struct PivotToColumnsDelimited {
    /// The columns whose values make a row.
    #[default]
    group_by: Vec<String>,
    /// The column whose values become columns.
    pivot: String,
    /// The column whose values fill the cells.
    value: String,
    /// What a cell makes of several values. With none, a second value for one cell fails the job.
    function: Option<Function>,
    #[serde(flatten)]
    text: TextFile,
    #[serde(flatten)]
    dialect: Dialect,
}

#[settings]
enum Function {
    Sum,
    Count,
    Min,
    Max,
    First,
    Last,
}

struct Planned {
    settings: PivotToColumnsDelimited,
    destination: Destination,
    delimiters: Delimiters,
    /// The group's columns, and how they are written, with a separator after them.
    groups: Option<(Vec<usize>, LineWriter)>,
    pivot: (usize, Formatter),
    value: (usize, Formatter),
    main: Port,
}

impl Component for PivotToColumnsDelimited {
    fn describe() -> Descriptor {
        let mut descriptor = text_file::descriptor().sets("NB_LINE_OUT", Type::Long, "The rows in the file.");
        descriptor.rejects = false;
        descriptor
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let (input, main) = (plan.input(), plan.output("main", plan.input()));
        let (destination, delimiters) = (self.text.claim(plan), self.dialect.delimiters(&self.text)?);
        let formatter = |field: &Field| Formatter::new(field, &self.text.numbers, plan.job());
        let find = |name: &str, setting: &str| input.find(name).map_err(|error| error.at([setting]));
        let (pivot, value) = (find(&self.pivot, "pivot")?, find(&self.value, "value")?);
        let cell = match (self.function, input[value].kind) {
            (Some(Function::Count), _) => Field::new("", Type::Long),
            (Some(Function::Sum), kind) if !kind.is_number() => {
                return Err(
                    error!("`{}` is of the type {kind}, which has no sum", self.value).at(["function"])
                );
            }
            _ => input[value].clone(),
        };

        let positions: Vec<_> =
            self.group_by.iter().map(|name| find(name, "group_by")).collect::<Result<_>>()?;
        let fields: Vec<_> = positions.iter().map(|&position| input[position].clone()).collect();
        let of_group = Delimiters { row_separator: delimiters.separator.clone(), ..delimiters.clone() };
        let lines =
            || LineWriter::new(&fields, fields.iter().map(formatter).collect::<Result<_>>()?, of_group);
        let groups = (!fields.is_empty())
            .then(lines)
            .transpose()?
            .map(|lines| (positions, lines.guarding_formulas(self.dialect.guards_formulas(&self.text))));
        let (pivot, value) = ((pivot, formatter(&input[pivot])?), (value, formatter(&cell)?));
        let planned =
            Arc::new(Planned { settings: self, destination, delimiters, groups, pivot, value, main });
        Ok(Work::transform(move |run| {
            rowmill_sdk_files::undo_rows_on_abort(run)?;
            Ok(Pivoting { planned: planned.clone(), table: Ordered::default() })
        }))
    }
}

struct Pivoting {
    planned: Arc<Planned>,
    table: Ordered<Table>,
}

#[derive(Default)]
struct Table {
    groups: IndexSet<Box<[u8]>>,
    columns: IndexSet<Box<[u8]>>,
    /// By group and column.
    cells: IndexMap<(usize, usize), Value>,
}

fn number_of(text: &[u8], seen: &mut IndexSet<Box<[u8]>>) -> usize {
    seen.get_index_of(text).unwrap_or_else(|| seen.insert_full(text.into()).0)
}

impl Transform for Pivoting {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let Planned { settings, groups, pivot, value, main, .. } = &*self.planned;
        let groups = groups.as_ref().map(|(positions, lines)| lines.spell(&rows.select(positions)));
        let names = pivot.1.spell(rows.column(pivot.0))?;
        let values: Vec<_> = rows.column(value.0).values().collect();
        let mut table = out.turn(&self.table)?;
        for (row, value) in values.into_iter().enumerate() {
            let name = if names.row(row).is_empty() { b"null" } else { names.row(row) };
            let group = number_of(groups.as_ref().map_or(&[], |groups| groups.row(row)), &mut table.groups);
            let column = number_of(name, &mut table.columns);
            let added = match column < Schema::MAX_COLUMNS {
                true => add(settings.function, table.cells.entry((group, column)).or_default(), value),
                false => Err(error!("it would make more than {} columns", Schema::MAX_COLUMNS)),
            };
            let in_cell =
                |error: Error| error.context(format!("under {}", quoted(&String::from_utf8_lossy(name))));
            added.map_err(|error| BadRow::new(row, in_cell(error)).located(&rows))?;
        }
        drop(table);
        out.deliver(*main, rows)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        const PIECE: usize = 1 << 20;
        let Planned { settings, destination, delimiters, value: (_, formatter), .. } = &*self.planned;
        let Table { groups, columns, cells } = std::mem::take(&mut *self.table.lock()?);
        let names = columns.iter().map(|name| str::from_utf8(name).unwrap_or_default());
        let header = settings.dialect.header(
            delimiters,
            &settings.text,
            settings.group_by.iter().map(String::as_str).chain(names),
        );
        let destination =
            settings.text.frame(destination.clone(), Some(header), &format!("{delimiters:?}"), "csv")?;
        let file = destination.open(run)?;
        run.set_own("FILE_NAME", destination.name())?;
        run.set_own("NB_LINE_OUT", groups.len() as i64)?;
        if groups.is_empty() {
            settings.text.end_empty(&file)?;
        }

        let mut text = String::new();
        for (group, start) in groups.iter().enumerate() {
            let cell = |column| match cells.get(&(group, column)) {
                Some(value @ (Value::String(_) | Value::Bytes(_))) => {
                    settings.dialect.guarded(&formatter.text(value), &settings.text).into_owned()
                }
                Some(value) => formatter.text(value),
                None => String::new(),
            };
            text.extend([
                str::from_utf8(start)?,
                &delimiters.join((0..columns.len()).map(cell)),
                &delimiters.row_separator,
            ]);
            if text.len() >= PIECE || group + 1 == groups.len() {
                run.check_stopped()?;
                file.write_now(&settings.text.encoding.encoded(&std::mem::take(&mut text))?)?;
            }
        }
        Ok(None)
    }
}

/// Takes `value` into a `cell`, which is null until it has had one.
fn add(function: Option<Function>, cell: &mut Value, value: Value) -> Result<()> {
    *cell = match function {
        Some(Function::Count) => Value::Long(cell.as_long().unwrap_or(0) + i64::from(!value.is_null())),
        _ if value.is_null() => return Ok(()),
        _ if cell.is_null() => value,
        None => {
            return Err(
                error!("the cell has a value already").help("set `function`, to say what becomes of several")
            );
        }
        Some(Function::Sum) => sum(cell, &value)?,
        Some(Function::Min) if compare(&value, cell).is_lt() => value,
        Some(Function::Max) if compare(&value, cell).is_gt() => value,
        Some(Function::Last) => value,
        Some(_) => return Ok(()),
    };
    Ok(())
}

fn sum(one: &Value, other: &Value) -> Result<Value> {
    Ok(match (one, other) {
        (Value::Float(one), Value::Float(other)) => (one + other).into(),
        (Value::Double(one), Value::Double(other)) => (one + other).into(),
        (Value::Decimal(one), Value::Decimal(other)) => match (one.parts(), other.parts()) {
            (Some((one, scale)), Some((other, same)))
                if scale == same
                    && let Some(sum) = one.checked_add(other) =>
            {
                Decimal::new(sum, scale).into()
            }
            _ => Decimal::from_big(one.to_big() + other.to_big())?.into(),
        },
        _ => match one.as_long().zip(other.as_long()).and_then(|(one, other)| one.checked_add(other)) {
            Some(sum) => sum.into(),
            None => bail!("the sum does not fit a long"),
        },
    })
}

/// Orders two values of one column.
fn compare(one: &Value, other: &Value) -> Ordering {
    match (one, other) {
        (Value::String(one), Value::String(other)) => one.cmp(other),
        (Value::Boolean(one), Value::Boolean(other)) => one.cmp(other),
        (Value::Float(one), Value::Float(other)) => one.total_cmp(other),
        (Value::Double(one), Value::Double(other)) => one.total_cmp(other),
        (Value::Decimal(one), Value::Decimal(other)) => one.cmp(other),
        (Value::Date(one), Value::Date(other)) => one.cmp(other),
        (Value::DateTime(one), Value::DateTime(other)) => one.cmp(other),
        (Value::Instant(one), Value::Instant(other)) => one.cmp(other),
        (Value::Char(one), Value::Char(other)) => one.cmp(other),
        (Value::Bytes(one), Value::Bytes(other)) => one.cmp(other),
        _ => one.as_long().cmp(&other.as_long()),
    }
}
