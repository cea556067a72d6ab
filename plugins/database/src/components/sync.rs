use std::{num::NonZeroUsize, sync::Arc};

use rowmill_sdk::{Splits, Template, prelude::*, tracing};

use crate::{
    link::{Database, Endpoint, Server},
    sql::Tables,
    sync::{Choice, Copied, Outcomes, Rules},
};

/// Copies tables from one database to another, and keeps them up to date.
///
/// It creates each table with the source's types, NOT NULL and key, adds new columns, and writes rows by
/// key. A change that could lose data, such as a narrower type or a dropped column, stops that table. Each
/// table commits by itself. One that fails doesn't hold the others back, and the job then fails at its end.
/// The target gets a table `rowmill_sync`, with each table's mark and columns.
///
/// It gives a row for each table: `table`, `mode` (`created`, `full`, `incremental` or `failed`), the
/// counts `read`, `inserted`, `updated` and `deleted`, and the `error`.
///
/// ```toml
/// [components.prepare]
/// type = "tDBRow"
/// url = "sqlite:shop.db"
/// query = "create table items (id int primary key, changed int); insert into items values (1, 10), (2, 11)"
///
/// [components.copy]
/// type = "tDBSync"
/// from = "sqlite:shop.db"
/// to = "sqlite:warehouse.db"
/// incremental = "changed"
///
/// [components.show]
/// type = "tLogRow"
/// input = "copy"
/// ```
///
/// ```text
/// items|created|2|2|0|0|
/// ```
#[settings]
pub struct DatabaseSync {
    /// The source: a URL, or a table of a `url` and tDBInput's other settings for connecting.
    from: Location,
    /// The target, likewise.
    to: Location,
    /// The schema that holds the source's tables, if that isn't the connection's own.
    from_schema: Option<String>,
    /// The schema that holds the target's. It must exist.
    to_schema: Option<String>,
    /// The tables, as names or globs. A view or a partition is copied only if it is named in full.
    #[default(vec!["*".into()])]
    tables: Vec<String>,
    /// Tables to leave out, as names or globs.
    #[default]
    exclude: Vec<String>,
    /// The keys of some tables, such as `{ events = ["id"] }`. Any other table goes by its primary key, or else by a
    /// unique key that can't be null. With no key, its rows are replaced.
    #[default]
    keys: IndexMap<String, Vec<String>>,
    /// A column that grows, such as a time of change. A run then reads only the rows from the table's mark on.
    /// Of several names, a table uses the first that it has. A table that has none is copied in full.
    #[default]
    incremental: Vec<String>,
    /// How far behind the mark a late row may be: a length of time such as `"10m"`, or a number.
    lookback: Option<Value>,
    /// Deletes the target's rows whose key the source no longer has.
    #[default]
    deletes: bool,
    /// How many tables are copied at once, each over a connection to each database. SQLite takes one at a time.
    #[default(USUAL_CONNECTIONS)]
    connections: NonZeroUsize,
}

const USUAL_CONNECTIONS: NonZeroUsize = NonZeroUsize::new(4).unwrap();

/// A URL, or a table that says more.
#[settings]
#[serde(untagged)]
enum Location {
    Url(Template),
    Settings(Box<Server>),
}

impl Location {
    fn plan(self, plan: &Plan, setting: &str) -> Result<Arc<Endpoint>> {
        let server = match self {
            Self::Url(url) => Server::at(url),
            Self::Settings(server) => *server,
        };
        server.plan(plan).map_err(|mut error| {
            error.place = None;
            error.at([setting])
        })
    }
}

impl Component for DatabaseSync {
    fn describe() -> Descriptor {
        Descriptor::source().sets("NB_TABLE_FAILED", Type::Int, "The tables that could not be copied.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        plan.may_use_up_input(false);
        let texts =
            |names: &[&str]| names.iter().map(|name| Field::new(*name, Type::String)).collect::<Vec<_>>();
        let counts = ["read", "inserted", "updated", "deleted"].map(|name| Field::new(name, Type::Long));
        let schema: Schema =
            texts(&["table", "mode"]).into_iter().chain(counts).chain(texts(&["error"])).collect();
        let main = plan.output("main", &schema);
        if self.lookback.is_some() && self.incremental.is_empty() {
            return Err(error!("`lookback` goes with `incremental`").at(["lookback"]));
        }
        let from = plan.report(self.from.plan(plan, "from"));
        let to = plan.report(self.to.plan(plan, "to"));
        let choice = Choice::new(&self.tables, &self.exclude)?;
        let (Some(from), Some(to)) = (from, to) else { return Ok(Work::unplanned()) };
        let target = Database::Own(to.clone());
        target.claim_locks(plan, &Tables::default());
        if plan.is_known("from") {
            Database::Own(from.clone()).inspect(plan, false);
        }
        if plan.is_known("to") {
            target.inspect(plan, true).inspect(|inspector| inspector.creates(None));
        }
        let Self { from_schema, to_schema, keys, incremental, lookback, deletes, connections, .. } = self;
        let copier = from.copier_to(&to, plan)?;
        let connections = connections.get();
        let rules = Rules {
            from,
            from_schema,
            to,
            to_schema,
            copier,
            choice,
            keys,
            incremental,
            lookback,
            deletes,
            connections,
        };

        // All is done before the steps below start, so one of them may write the counts to the same database.
        Ok(Work::source(move |run| {
            let outcomes = rules.sync(run)?;
            report_failures(&outcomes, run)?;
            let rows = outcomes.iter().map(|(table, outcome)| row(table, outcome, run));
            let rows = Batch::from_rows(&schema, rows.collect::<Result<Vec<_>>>()?)?;
            Ok(Splits::new([Ok(rows)], move |rows, out| out.deliver(main, rows)))
        }))
    }
}

fn row(table: &str, outcome: &Result<Copied>, run: &Run) -> Result<Vec<Value>> {
    let (mode, counts, error) = match outcome {
        Ok(Copied { mode, read, counts }) => {
            (*mode, [*read, counts.inserted, counts.updated, counts.deleted], None)
        }
        Err(error) => ("failed", [0; 4], Some(run.mask(error.to_string())?)),
    };
    let counts = counts.map(|count| Value::Long(count as i64));
    Ok([table.into(), mode.into()].into_iter().chain(counts).chain([error.into()]).collect())
}

/// The job fails with the first table's error, so the others' go to the log.
fn report_failures(outcomes: &Outcomes, run: &Run) -> Result<()> {
    let failure = |(table, outcome): &(String, Result<Copied>)| {
        outcome.as_ref().err().map(|error| error.clone().context(format!("table `{table}`")))
    };
    let failures: Vec<Error> = outcomes.iter().filter_map(failure).collect();
    run.set_own("NB_TABLE_FAILED", Value::integer(failures.len() as i64))?;
    for error in failures.iter().skip(1) {
        tracing::warn!("{error}{}", error.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default());
    }
    let Some(first) = failures.first() else { return Ok(()) };
    run.fail_at_end(first.clone().context(format!("{} of {} tables failed", failures.len(), outcomes.len())))
}
