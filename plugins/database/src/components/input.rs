use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering},
};

use rowmill_sdk::{ErrorKind, Origin, Template, prelude::*};
use rowmill_sdk_sql::SqlColumn;

use super::{arrangement, mysql::LooseValues};
use crate::{
    fit::{Excess, Fits, too_few_columns},
    link::{Database, Link, Reading, Repeat, Session, ZeroDates, may_change_rows},
    sql::{Dialect, Effect, Step, Tables, check_script, only_reads, script},
    table::positions,
};

/// Reads the rows of an SQL query.
///
/// Rows stream, in the query's order. Columns go by position, and those past the schema's last are
/// left out. If the query has the schema's names in another order, they go by name, and if it has only
/// some of them at other positions, the job fails.
///
/// A value that doesn't fit its column is a bad row, and a time with a zone is read in the
/// job's zone. Of several statements, the last gives the rows. If that one changes rows too, as
/// `DELETE … RETURNING` does, it commits as a tDBOutput would.
///
/// ```toml
/// [context]
/// name = "O'Hara"
///
/// [components.people]
/// type = "tDBInput"
/// url = "sqlite::memory:"
/// query = "select 7, {{ context.name }}, '2024-01-31'"
/// schema = { id = "int", name = "string", born = "date" }
///
/// [components.show]
/// type = "tLogRow"
/// input = "people"
/// ```
///
/// ```text
/// 7|O'Hara|2024-01-31
/// ```
#[settings]
pub struct Input {
    #[serde(flatten)]
    link: Link,
    /// The SQL. Each `{{ }}` in it is a bound value.
    query: Template,
    /// The columns. By default they have the names and types that the query gives them.
    schema: Option<Schema>,
    /// Takes the `schema`'s columns by position, and after them the query's other columns as they are.
    #[default]
    rest: bool,
    /// The `pattern` of the dates among those other columns.
    rest_pattern: Option<String>,
    /// Takes the query's columns by position, whatever their names.
    #[default]
    by_position: bool,
    /// Rounds a number that has more decimal places than its column, instead of making it a bad row.
    #[default]
    round: bool,
    /// Cuts off the decimal places that a column lacks, and keeps the first character of a text in a `char`.
    #[default]
    truncate: bool,
    /// Fails if the query gives fewer columns than the schema has. If false, the rest are null, or 0
    /// if they can't be.
    #[default(true)]
    check_fields: bool,
    /// Takes the spaces off both ends of strings.
    #[default]
    trim: bool,
    /// Takes the spaces off both ends of these columns alone.
    #[default]
    trim_columns: Vec<String>,
    /// Trims as Java does: it takes off control characters, and leaves a no-break space.
    #[default]
    java_trim: bool,
    /// The date that MySQL's `0000-00-00` is read as. By default that is a bad row.
    zero_date: Option<Value>,
    /// Reads a whole number in a time column as milliseconds since 1970, which is how JDBC keeps times in SQLite.
    #[default]
    epoch_millis: bool,
}

impl Component for Input {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads).confined().rejects().sets(
            "QUERY",
            Type::String,
            "Its SQL, with the values spelled out.",
        )
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self {
            link,
            query,
            schema,
            rest,
            rest_pattern,
            by_position,
            round,
            truncate,
            check_fields,
            trim,
            trim_columns,
            java_trim,
            zero_date,
            epoch_millis,
        } = self;
        let by_position = by_position || rest;
        let leading = schema.clone().unwrap_or_default();
        let schema = schema.filter(|_| !rest);
        let schema_of = |columns| schema_of(&leading, columns, rest_pattern.as_deref());
        let database = plan.report(link.plan(plan));
        let dialect = database.as_ref().and_then(Database::dialect);
        let checked = plan.report(check_script(&query, dialect));
        if !only_reads(&query, dialect) {
            plan.reach(Reach::Writes);
        }
        let tables = Tables::of(&query, dialect);
        // With `DELETE … RETURNING`, rows that committed by themselves would be lost if the subjob failed.
        let takes_rows_away = steps(&query, dialect.unwrap_or(Dialect::STANDARD)).is_ok_and(|(_, last)| {
            // A procedure of PostgreSQL's may commit, which it can't do inside a transaction.
            let is_call =
                ["call", "exec", "execute"].contains(&&*last.verb) && dialect != Some(Dialect::Postgres);
            last.effect == Effect::Change
                && (is_call || ["insert", "update", "delete", "merge", "with"].contains(&&*last.verb))
        });
        let inspector = database.as_ref().and_then(|database| database.inspect(plan, false));
        let schema = match (schema, &database, checked) {
            (Some(schema), ..) => schema,
            _ if let Some(inspector) = &inspector => {
                let schema = inspector.test_script(&query, true, schema_of).filter(|_| plan.may_read_data());
                let Some(schema) = schema else { return Ok(without_columns(plan)) };
                plan.output("main", &schema);
                plan.reject_output(&schema);
                return Ok(Work::unplanned());
            }
            (None, Some(database), Some(())) if plan.may_read_data() => {
                let script = |dialect| steps(&query, dialect);
                schema_of(database.describe(plan, &tables, script).map_err(|error| error.at(["query"]))?)?
            }
            _ => return Ok(without_columns(plan)),
        };
        let main = plan.output("main", &schema);
        plan.reject_output(&schema);
        let excess = if truncate { Excess::Truncate } else { Excess::rounding(round) };
        let trimmed = if trim {
            (0..schema.len()).collect()
        } else {
            positions(&schema, &trim_columns, "trim_columns")?
        };
        let shape = Arc::new(Shape {
            fits: Fits::to_schema(&schema, excess, plan.job())?
                .with_epoch_millis(epoch_millis)
                .with_zero_date(zero_date.as_ref(), plan.job())?,
            schema,
            by_position,
            check_fields,
            trimmed,
            java_trim,
        });
        inspector
            .inspect(|inspector| _ = inspector.test_script(&query, true, |columns| shape.test(&columns)));
        let Some(database) = database else { return Ok(Work::unplanned()) };
        if takes_rows_away {
            database.claim_locks(plan, &tables);
        }

        let declared = leading.len();
        let has_zero_date = zero_date.is_some();

        Ok(Work::source(move |run| {
            run.set_own("QUERY", query.to_text())?;
            let reader = (!takes_rows_away).then(|| database.reader(run, &tables)).transpose()?;
            let calls_taker =
                reader.as_ref().map_or(Ok(false), |session| may_change_rows(&tables, session, run))?;
            let session = match reader.filter(|_| !calls_taker) {
                None => database.writer(run, &tables)?.session,
                Some(session) => session,
            };
            let (earlier, mut last) = steps(&query, session.dialect)?;
            if calls_taker {
                last.effect = Effect::Change;
            }
            // A query that takes values may well run again, and leaves nothing behind in its session.
            let recurs =
                earlier.is_empty() && last.effect == Effect::Query && !last.statement.values().is_empty();
            let borrowed = recurs.then(|| (database.clone(), session.clone()));
            let changes =
                last.effect != Effect::Query || earlier.iter().any(|step| step.effect != Effect::Setting);
            let client =
                changes.then(|| Database::changing_reader(run, session.clone(), &tables)).transpose()?;
            let mut held = client.as_ref().map_or_else(|| session.hold(run), |client| client.hold())?;
            earlier.into_iter().try_for_each(|step| held.run(step).map(drop))?;
            if last.effect != Effect::Query {
                held.expect(last.effect)?;
                if takes_rows_away || calls_taker {
                    held.note_input_used_up("had changed the rows that it read")?;
                }
                held.credit(0, Repeat::Unknown)?;
            }
            let reading = held.read(last.statement)?;
            drop(held);
            let zero_dates = if has_zero_date { ZeroDates::Refuse } else { session.zero_dates() };
            Ok(Rows {
                reading,
                loose: (session.dialect == Dialect::MySql).then_some(LooseValues { declared, zero_dates }),
                borrowed,
                shape: shape.clone(),
                places: OnceLock::new(),
                main,
                count: AtomicU64::new(0),
            })
        }))
    }
}

fn without_columns(plan: &Plan) -> Work {
    plan.unknown_output("main");
    plan.unknown_output("reject");
    Work::unplanned()
}

/// The statements that lead up to the query, and the query.
fn steps(query: &Template, dialect: Dialect) -> Result<(Vec<Step>, Step)> {
    let mut steps = script(query, dialect)?;
    let last = steps.remove(steps.len() - 1);
    Ok((steps, last))
}

/// The `leading` columns, and then the rest of a query's.
fn schema_of(leading: &Schema, columns: Vec<SqlColumn>, pattern: Option<&str>) -> Result<Schema> {
    let mut schema = leading.clone();
    for column in columns.into_iter().skip(leading.len()) {
        let name = if column.name.is_empty() { format!("column{}", schema.len() + 1) } else { column.name };
        if schema.position(&name).is_some() {
            let repeat = error!("the query gives two columns named `{name}`");
            return Err(repeat.help("rename one with `as`, or give a `schema`").at(["query"]));
        }
        let mut field = Field::new(name, column.kind.unwrap_or(Type::String));
        field.length = column.length;
        field.pattern = pattern.filter(|_| field.kind.is_temporal()).map(String::from);
        schema.push(field);
    }
    match schema.is_empty() {
        true => {
            Err(error!("the database can't tell the query's columns").help("give a `schema`").at(["query"]))
        }
        false => Ok(schema),
    }
}

type Places = Option<Vec<Option<usize>>>;

/// Turns a query's columns into the schema's.
struct Shape {
    schema: Schema,
    fits: Fits,
    by_position: bool,
    check_fields: bool,
    trimmed: Vec<usize>,
    java_trim: bool,
}

impl Shape {
    /// For each of the schema's columns, the query's. With none, they go by position.
    fn places(&self, names: &[String]) -> Result<Places> {
        if self.by_position {
            Ok(None)
        } else {
            arrangement::by_name(&self.schema, names, !self.check_fields)
        }
    }

    /// Fails if rows with these columns could never be read.
    fn test(&self, columns: &[SqlColumn]) -> Result<()> {
        if columns.is_empty() {
            return Err(error!("the database can't tell its columns").of_kind(ErrorKind::NeedsData));
        }
        let names: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
        let places = self.places(&names).map_err(|error| error.at(["query"]))?;
        if self.check_fields && columns.len() < self.schema.len() {
            return Err(too_few_columns(columns.len(), self.schema.len()).at(["query"]));
        }
        let place = |position: usize| places.as_ref().map_or(Some(position), |places| places[position]);
        let kinds = (0..self.schema.len()).map(|position| columns.get(place(position)?)?.kind);
        self.fits.test_types(kinds).map_err(|error| error.at(["schema"]))
    }

    fn apply(
        &self,
        rows: &Batch,
        places: &Places,
        loose: Option<&LooseValues>,
    ) -> Result<(Batch, Vec<BadRow>)> {
        let mut columns = Vec::new();
        for (position, field) in self.schema.iter().enumerate() {
            let place = places.as_ref().map_or(Some(position), |places| places[position]);
            let filler = if field.nullable { Value::Null } else { Value::Int(0) };
            match place.and_then(|place| rows.columns().get(place)) {
                Some(column) => columns.push(column.clone()),
                None if self.check_fields => break,
                None => columns.push(Column::from_values(Type::Int, vec![filler; rows.len()])?),
            }
        }
        let is_space = |letter: char| if self.java_trim { letter <= ' ' } else { letter.is_whitespace() };
        for &position in &self.trimmed {
            if let Some(column) = columns.get_mut(position).filter(|column| column.kind() == Type::String) {
                *column = Column::from_texts(
                    column.texts().iter().map(|text| text.map(|text| text.trim_matches(is_space))),
                );
            }
        }
        let mut bad = Vec::new();
        if let Some(loose) = loose {
            for (position, (column, field)) in columns.iter_mut().zip(self.schema.iter()).enumerate() {
                *column = loose.read(column, field, position, &mut bad)?;
            }
        }
        let (fitted, mut unfit) = self.fits.apply(&rows.with_columns(columns)?)?;
        bad.append(&mut unfit);
        Ok((fitted, bad))
    }
}

struct Rows {
    reading: Arc<Reading>,
    loose: Option<LooseValues>,
    /// The session to give back at the end.
    borrowed: Option<(Database, Arc<Session>)>,
    shape: Arc<Shape>,
    places: OnceLock<Result<Places>>,
    main: Port,
    count: AtomicU64,
}

impl Source for Rows {
    type Split = Batch;

    fn next_split(&self, _run: &Run) -> Result<Option<Batch>> {
        let rows = self.reading.next().map_err(|error| error.at(["query"]))?;
        Ok(rows.map(|rows| {
            let before = self.count.fetch_add(rows.len() as u64, Ordering::Relaxed);
            rows.with_origin(Origin::consecutive("the query's result".into(), before + 1))
        }))
    }

    fn read(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let places = self.places.get_or_init(|| self.shape.places(self.reading.names()));
        let places = places.as_ref().map_err(|error| error.clone().at(["query"]))?;
        let (rows, bad) = self.shape.apply(&rows, places, self.loose.as_ref())?;
        let good = out.reject(rows, bad)?;
        out.send(self.main, good)
    }

    fn close(&self, run: &Run) -> Result<()> {
        self.borrowed.as_ref().map_or(Ok(()), |(database, session)| database.release(run, session))
    }
}
