use std::sync::{Arc, Mutex, OnceLock};

use rowmill_sdk::{Inputs, Part, RowTemplate, Template, language::RowFormatter, prelude::*, spread::Role};
use rowmill_sdk_sql::Executed;

use crate::{
    link::{Client, Database, Held, Link, Repeat},
    sql::{Step, Tables, check_script, script},
    table::Counts,
};

/// Runs SQL statements: once, or once for each row of its input.
///
/// With a `url`, its work commits when the subjob succeeds, or not at all. With a `connection`, it
/// waits for a tDBCommit. The statements run one by one. If a statement fails for a row, the row is a bad
/// row, and the earlier statements for that row are undone. Rows pass on unchanged.
///
/// ```toml
/// [components.prepare]
/// type = "tDBRow"
/// url = "sqlite:shop.db"
/// query = "create table stock (item text, count int); insert into stock values ('tea', 10), ('jam', 4)"
///
/// [components.sales]
/// type = "tFixedFlowInput"
/// schema = { item = "string", sold = "int" }
/// rows = [["tea", 3], ["tea", 1]]
///
/// [components.take]
/// type = "tDBRow"
/// input = "sales"
/// url = "sqlite:shop.db"
/// query = "update stock set count = count - {{ sold }} where item = {{ item }}"
///
/// [components.stock]
/// type = "tDBInput"
/// url = "sqlite:shop.db"
/// query = "select * from stock"
///
/// [components.show]
/// type = "tLogRow"
/// input = "stock"
/// ```
///
/// ```text
/// tea|6
/// jam|4
/// ```
#[settings]
pub struct Row {
    #[serde(flatten)]
    link: Link,
    /// The SQL. Each `{{ }}` in it is a bound value, and may use the row's columns.
    query: RowTemplate,
    /// With a `url`, commits each statement by itself, for those that can't run in a transaction.
    #[default]
    auto_commit: bool,
}

impl Component for Row {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional)
            .confined()
            .rechecks()
            .rejects()
            .sets("NB_LINE_AFFECTED", Type::Int, "The rows that its statements inserted, updated or deleted.")
            .sets("NB_LINE_INSERTED", Type::Int, "Those of its `INSERT` statements.")
            .sets("NB_LINE_UPDATED", Type::Int, "Those of its `UPDATE` statements.")
            .sets("NB_LINE_DELETED", Type::Int, "Those of its `DELETE` statements.")
            .sets("QUERY", Type::String, "Its latest SQL, with the values spelled out.")
    }

    fn recheck(self, plan: &Plan) -> Result<()> {
        self.link.recheck(plan)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        plan.reject_output(plan.input());
        let database =
            plan.report(self.link.plan_writing(plan, &Tables::of(&self.query.fill(|_| Value::Null), None)));
        plan.report(check_script(&self.query, database.as_ref().and_then(Database::dialect)));
        let query = plan.template(&self.query)?;
        let Some(database) = database else { return Ok(Work::unplanned()) };
        let is_known = self.query.parts.iter().all(|part| matches!(part, Part::Text(_) | Part::Value(_)));
        if let Some(inspector) = database.inspect(plan, true) {
            inspector.test_script(&self.query.fill(|_| Value::Null), is_known, |_| Ok(()));
        }
        let has_input = plan.input_port().is_some();
        plan.effects(|effects| effects.ordered = true);
        if !has_input && is_known && matches!(database, Database::Shared(_)) {
            plan.recipe(Vec::from_iter(query.calculation()), Vec::new());
            plan.repeats_for_items();
        }
        let auto_commit = self.auto_commit;
        Ok(Work::transform(move |_| {
            Ok(Runner(Arc::new(Running {
                database: database.clone(),
                auto_commit,
                client: OnceLock::new(),
                query: query.clone(),
                main,
                has_input,
                tally: Mutex::default(),
            })))
        }))
    }
}

struct Running {
    database: Database,
    auto_commit: bool,
    /// Chosen for the first row, since the tables that its SQL names decide the session.
    client: OnceLock<Client>,
    query: RowFormatter,
    main: Port,
    has_input: bool,
    tally: Mutex<Tally>,
}

/// The rows that all its statements changed, and those of each kind.
#[derive(Clone, Copy, Default)]
struct Tally {
    all: u64,
    counts: Counts,
}

impl Tally {
    fn add(&mut self, verb: &str, rows: u64) {
        self.all += rows;
        match verb {
            "insert" => self.counts.inserted += rows,
            "update" => self.counts.updated += rows,
            "delete" => self.counts.deleted += rows,
            _ => {}
        }
    }
}

impl Running {
    fn client(&self, run: &Run, query: Option<&Template>) -> Result<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let tables = query.map(|query| Tables::of(query, self.database.dialect())).unwrap_or_default();
        let tables = tables.followed(self.main.is_read());
        let client = if self.auto_commit {
            self.database.auto_committing(run, &tables)
        } else {
            self.database.writer(run, &tables)
        }?;
        Ok(self.client.get_or_init(|| client))
    }

    /// Runs the statements for each row, and gives the rows that go on. With a `known_failure`, the statement has
    /// been tried already.
    fn run(&self, rows: Batch, known_failure: Option<&Error>, out: &mut Out) -> Result<Batch> {
        let stops = out.stops_at_bad_row();
        let filled = self.query.fill(&rows, stops, out)?;
        let mut latest = None;
        let client = self.client(out, filled.iter().flatten().next())?;
        let bad = client.each_row(filled, stops, |held, query| {
            latest = query.as_ref().ok().map(Template::to_text);
            let outcome = match query.and_then(|query| script(&query, held.dialect())) {
                Ok(steps) => {
                    self.run_steps(held, steps, stops, known_failure).map_err(|error| error.at(["query"]))?
                }
                Err(error) => Err(error),
            };
            if self.has_input && outcome.is_ok() {
                held.credit(1, Repeat::Harmless)?;
            }
            Ok(outcome.map_err(|error| error.at(["query"])))
        });
        out.set_own("QUERY", latest)?;
        out.reject(rows, bad?)
    }

    fn run_steps(
        &self,
        held: &mut Held,
        steps: Vec<Step>,
        stops: bool,
        known_failure: Option<&Error>,
    ) -> Result<Result<()>> {
        let several = steps.len() > 1;
        let mut tally = self.tally.lock()?;
        let mut after = *tally;
        let run_all = |held: &mut Held| {
            known_failure.cloned().map_or(Ok(()), Err)?;
            for (step, number) in steps.into_iter().zip(1..) {
                let verb = step.verb.clone();
                let rows = held.run(step).map_err(|error| {
                    if several { error.context(format!("statement {number}")) } else { error }
                })?;
                after.add(&verb, rows);
            }
            Ok(())
        };
        Ok(held.tolerating(!stops, several, run_all)?.map(|()| *tally = after))
    }

    /// Runs the statement for each of `count` items of a loop, up to one that fails or must run by itself.
    fn run_items(&self, count: usize, run: &Run) -> Result<Executed> {
        let filled = self.query.fill(&Batch::new(count, Vec::new())?, true, run)?;
        let queries = Vec::from_iter(filled.into_iter().map_while(Result::ok));
        let mut held = self.client(run, queries.first())?.hold()?;
        let dialect = held.dialect();
        let only_step = |query| <[Step; 1]>::try_from(script(query, dialect).ok()?).ok().map(|[step]| step);
        let mut steps = queries.iter().map_while(only_step).peekable();
        let Some(first) = steps.peek().filter(|step| held.can_run_each(step)).cloned() else {
            return Ok(Executed::default());
        };
        let executed = held.run_each(&first, steps.map(|step| step.statement))?;
        if let Some(&rows) = executed.rows.last() {
            self.tally.lock()?.add(&first.verb, rows);
            run.set_own("QUERY", queries[executed.rows.len() - 1].to_text())?;
            self.publish(run)?;
        }
        Ok(executed)
    }

    fn publish(&self, run: &Run) -> Result<()> {
        let Tally { all, counts } = *self.tally.lock()?;
        run.set_own("NB_LINE_AFFECTED", Value::integer(all as i64))?;
        counts.publish(run)
    }
}

struct Runner(Arc<Running>);

impl Transform for Runner {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let good = self.0.run(rows, None, out)?;
        out.deliver(self.0.main, good)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        if self.0.has_input {
            return self.0.publish(run).map(|()| None);
        }
        let known_failure = match run.role()? {
            Role::Items { count, outcome } => {
                let Executed { rows, failure } = self.0.run_items(count, run)?;
                return outcome.report(rows.len(), failure).map(|()| None);
            }
            Role::FailedItem(failure) => Some(failure),
            _ => None,
        };
        let running = self.0.clone();
        Ok(Some(Rest::once(move |out| {
            running.run(Batch::new(1, Vec::new())?, known_failure.as_ref(), out)?;
            running.publish(out)
        })))
    }
}
