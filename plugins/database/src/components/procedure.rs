use std::sync::Arc;

use rowmill_sdk::{Inputs, prelude::*};

use crate::{
    fit::{Excess, Fits},
    link::{Client, Database, Held, Link, Repeat},
    sql::{Argument, Call, Effect, Tables},
};

/// Calls a stored procedure or function: once, or once for each row of its input.
///
/// Each row goes on with the values that came out. With a `url`, its work commits when the subjob
/// succeeds, or not at all. A call that fails is a bad row. To read the rows that a procedure
/// selects, call it in a tDBInput.
///
/// ```toml
/// [components.names]
/// type = "tFixedFlowInput"
/// schema = { name = "string" }
/// rows = [["tea"], ["jam"]]
///
/// [components.shout]
/// type = "tDBSP"
/// input = "names"
/// url = "sqlite::memory:"
/// procedure = "upper"
/// parameters = [{ column = "name" }]
/// returns = "loud"
/// schema = { loud = "string" }
///
/// [components.show]
/// type = "tLogRow"
/// input = "shout"
/// ```
///
/// ```text
/// tea|TEA
/// jam|JAM
/// ```
#[settings]
pub struct Procedure {
    #[serde(flatten)]
    link: Link,
    /// The name of the procedure or the function, after its schema's or package's and a dot.
    procedure: String,
    /// If false, plain names go to the database unquoted, and it folds their case as it likes.
    #[default(true)]
    quote_names: bool,
    /// Its parameters, in order.
    #[default]
    parameters: Vec<Parameter>,
    /// The column that takes the result, which makes it a function.
    returns: Option<String>,
    /// Columns for the values that come out, which are added to the input's.
    schema: Option<Schema>,
}

#[settings]
struct Parameter {
    /// The column that its value comes from, or goes to.
    column: String,
    /// Which way its value goes.
    #[default(Mode::In)]
    mode: Mode,
}

#[settings]
enum Mode {
    /// From the row to the procedure.
    In,
    /// From the procedure to the row.
    Out,
    /// Both ways.
    InOut,
}

impl Component for Procedure {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let mut schema = plan.input().clone();
        self.schema.iter().flat_map(|own| own.iter()).for_each(|field| _ = schema.set(field.clone()));
        let main = plan.output("main", &schema);
        plan.reject_output(plan.input());

        let mut parameters = Vec::new();
        for (number, Parameter { column, mode }) in self.parameters.iter().enumerate() {
            let at = |error: Error| error.at(["parameters", &number.to_string()]);
            let from = (*mode != Mode::Out).then(|| plan.input().find(column)).transpose().map_err(at)?;
            let to = (*mode != Mode::In).then(|| schema.find(column)).transpose().map_err(at)?;
            if to.is_some() && self.returns.is_some() {
                return Err(at(error!("a function gives only its result, so its parameters are all `in`")));
            }
            parameters.push((from, to));
        }
        let returns = self
            .returns
            .as_ref()
            .map(|column| schema.find(column))
            .transpose()
            .map_err(|error| error.at(["returns"]))?;
        let outs: Vec<usize> = parameters.iter().filter_map(|(_, to)| *to).chain(returns).collect();
        let is_carried = |position: usize| {
            plan.input().get(position).is_some_and(|field| field.kind == schema[position].kind)
        };
        if let Some(unset) =
            (0..schema.len()).find(|position| !outs.contains(position) && !is_carried(*position))
        {
            let unset = error!("nothing sets the column `{}`", schema[unset].name);
            return Err(unset.help("name it in `returns`, or in an `out` parameter").at(["schema"]));
        }
        let fits = Fits::to_schema(
            &outs.iter().map(|&position| schema[position].clone()).collect(),
            Excess::Refuse,
            plan.job(),
        )?;
        let Self { link, procedure, quote_names, .. } = self;
        let database = link.plan_writing(plan, &Tables::default())?;
        if let Some(inspector) = database.inspect(plan, true) {
            inspector.probe.skip("its procedure", "only a call can test it");
            inspector.creates(None);
        }
        let calling = Arc::new(Calling {
            database,
            procedure,
            quote_names,
            parameters,
            is_function: returns.is_some(),
            schema,
            outs,
            fits,
            main,
        });

        plan.effects(|effects| effects.ordered = true);
        plan.may_use_up_input(false);
        Ok(match plan.input_port() {
            Some(_) => Work::transform(move |run| Caller::start(&calling, run)),
            None => Work::source(move |run| {
                let caller = Caller::start(&calling, run)?;
                Ok(rowmill_sdk::Splits::new([Batch::new(1, Vec::new())], move |row, out| {
                    caller.process(row, out)
                }))
            }),
        })
    }
}

struct Calling {
    database: Database,
    procedure: String,
    quote_names: bool,
    /// For each, the input's column that goes in, and the output's that takes what comes out.
    parameters: Vec<(Option<usize>, Option<usize>)>,
    is_function: bool,
    schema: Schema,
    /// The output's column for each value that comes out.
    outs: Vec<usize>,
    fits: Fits,
    main: Port,
}

struct Caller {
    calling: Arc<Calling>,
    client: Client,
}

impl Caller {
    fn start(calling: &Arc<Calling>, run: &Run) -> Result<Self> {
        Ok(Self { calling: calling.clone(), client: calling.database.writer(run, &Tables::default())? })
    }
}

impl Transform for Caller {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        self.calling.process(&self.client, rows, out)
    }
}

impl Calling {
    fn process(&self, client: &Client, rows: Batch, out: &mut Out) -> Result<()> {
        let (stops, mut done) = (out.stops_at_bad_row(), Vec::new());
        let bad = client.each_row(0..rows.len(), stops, |held, row| {
            let mut values = rows.row(row);
            let results = match held.tolerating(!stops, true, |held| self.call(held, &values))? {
                Ok(results) => results,
                Err(error) => return Ok(Err(error)),
            };
            if self.main.is_read() && !results.is_empty() {
                held.note_input_used_up("had got rows from a procedure")?;
            }
            held.credit(1, Repeat::Unknown)?;
            values.resize(self.schema.len(), Value::Null);
            self.outs.iter().zip(results).for_each(|(&position, value)| values[position] = value);
            done.push(values);
            Ok(Ok(()))
        })?;
        let origin = out.reject(rows, bad)?.origin().cloned();
        out.deliver(self.main, Batch::from_rows(&self.schema, done)?.with_origin(origin))
    }

    fn call(&self, held: &mut Held, values: &[Value]) -> Result<Vec<Value>> {
        let dialect = held.dialect();
        let name: Vec<_> =
            self.procedure.split('.').map(|part| dialect.name(part, self.quote_names)).collect();
        let arguments = self.parameters.iter().map(|(from, to)| Argument {
            value: from.map(|position| values[position].clone()),
            out: to.map(|position| &self.schema[position]),
        });
        let arguments: Vec<_> = arguments.collect();
        let call = match self.is_function {
            true => Call::function(dialect, &name.join("."), &arguments),
            false => Call::procedure(dialect, &name.join("."), &arguments)?,
        };
        held.expect(Effect::Change)?;
        call.statements.into_iter().try_for_each(|statement| held.execute(statement).map(drop))?;
        let Some(query) = call.query else { return Ok(Vec::new()) };
        let found = held.fetch(query)?;
        let Some(row) =
            found.first().filter(|rows| rows.len() == 1 && rows.columns().len() == self.outs.len())
        else {
            return Err(error!("the call didn't give one row of {} values", self.outs.len())
                .help("list each `out` parameter, and read a procedure that selects rows with a tDBInput"));
        };
        let (row, bad) = self.fits.apply(row)?;
        bad.into_iter().next().map_or_else(|| Ok(row.row(0)), |bad| Err(bad.error))
    }
}
