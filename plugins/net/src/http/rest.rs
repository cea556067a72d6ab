//! tRESTClient.

use std::sync::Arc;

use rowmill_sdk::{Inputs, Splits, prelude::*};

use super::{
    credentials::is_credential,
    request::{Request, Sender},
};
use crate::secrets::hide_named;

/// Calls a web service, once or for each row.
///
/// Each answer gives a row: the input's columns, then `statusCode` and `body`. A status outside 200 to 299
/// is a bad row, which has its `statusCode` and `body` on the `reject` port too. A failure that any row would
/// meet, such as 401 or a refused connection, [fails the subjob](../network.md#whose-fault-it-is) instead.
///
/// Rows are sent one at a time, in order. A request is tried again after 408, 429, 500, 502, 503 or 504, or
/// if there is no answer. A POST or a PATCH is sent again only when it can't have taken effect: after 429,
/// after 503 with `Retry-After`, or if there was no connection. An answer may have up to 256 MiB.
///
/// ```toml
/// [context]
/// api = { type = "string", env = "EXAMPLE_HTTP_URL" }
///
/// [components.people]
/// type = "tFixedFlowInput"
/// schema = { id = "int", name = "string" }
/// rows = [[1, 'Ada "the first"']]
///
/// [components.call]
/// type = "tRESTClient"
/// input = "people"
/// url = "{{ context.api }}/anything/people/{{ id }}"
/// method = "put"
/// body = '{"name": {{ name }}}'
///
/// [components.echoed]
/// type = "tExtractJSONFields"
/// input = "call"
/// field = "body"
/// schema.stored = { type = "string", source = "json.name" }
///
/// [components.show]
/// type = "tLogRow"
/// input = "echoed"
/// ```
///
/// ```text
/// 1|Ada "the first"|200|Ada "the first"
/// ```
#[settings]
pub struct RestClient {
    #[serde(flatten)]
    request: Request,
    /// More columns, each with the name of the answer's header that it takes, as in `{ next = "Link" }`.
    #[default]
    response_headers: IndexMap<String, String>,
    /// The column for the status. It takes the place of an input column with its name.
    #[default("statusCode")]
    status_column: String,
    /// The column for the answer. It takes the place of an input column with its name.
    #[default("body")]
    body_column: String,
}

impl Component for RestClient {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let mut schema = plan.input().clone();
        let status = schema.set(Field::new(self.status_column, Type::Int));
        let body = schema.set(Field::new(self.body_column, Type::String));
        let headers = self.response_headers.into_iter();
        let headers =
            headers.map(|(column, header)| (schema.set(Field::new(column, Type::String)), header)).collect();
        let main = plan.output("main", &schema);
        plan.reject_output(&schema);
        let sender = self.request.plan(plan)?;
        plan.effects(|effects| effects.irreversible = true);
        if sender.method.is_safe() {
            plan.reach(Reach::Reads);
        }

        let caller = Arc::new(Caller { sender, schema, status, body, headers, main });
        if plan.input_port().is_some() {
            return Ok(Work::each_batch(move |rows, out| {
                (0..rows.len()).try_for_each(|row| caller.call(&rows.slice(row, 1), out))
            }));
        }
        Ok(Work::source(move |_| {
            let once = |caller: Arc<Caller>, out: &mut Out| caller.call(&Batch::new(1, Vec::new())?, out);
            Ok(Splits::new([Ok(caller.clone())], once))
        }))
    }
}

struct Caller {
    sender: Sender,
    schema: Schema,
    status: usize,
    body: usize,
    /// Each column that takes a header, with the header's name.
    headers: Vec<(usize, String)>,
    main: Port,
}

impl Caller {
    fn call(&self, row: &Batch, out: &mut Out) -> Result<()> {
        self.sender.check()?;
        let mut values = row.row(0);
        values.resize(self.schema.len(), Value::Null);
        let own = [self.status, self.body].into_iter().chain(self.headers.iter().map(|(column, _)| *column));
        own.for_each(|column| values[column] = Value::Null);

        let bad = self.sender.judge(self.answer(row, &mut values, out).err(), out)?;
        let answered = Batch::from_rows(&self.schema, [values])?.with_origin(row.origin().cloned());
        let good = out.reject(answered, Vec::from_iter(bad))?;
        out.deliver(self.main, good)
    }

    fn answer(&self, row: &Batch, values: &mut [Value], run: &Run) -> Result<()> {
        let mut reply = self.sender.send(row, run)?;
        values[self.status] = reply.status().into();
        for (column, header) in &self.headers {
            let value = reply.header(header);
            match &value {
                Some(value) if reply.is_secret => run.hide(value.clone())?,
                // A cookie's attributes follow its value.
                Some(value) if is_credential(header) => {
                    hide_named(header, value.split(';').next().unwrap_or(value), run)?;
                }
                _ => {}
            }
            values[*column] = value.into();
        }
        if reply.is_refusal {
            let (error, body) = reply.refusal(run)?;
            values[self.body] = body.into();
            return Err(error);
        }
        values[self.body] = reply.text(run)?.into();
        Ok(())
    }
}
