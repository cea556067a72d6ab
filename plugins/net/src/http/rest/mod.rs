//! tRESTClient.

mod caller;
mod failure;
mod layout;
mod link;
mod page;
mod pager;
mod paging;
mod recheck;
mod taken;

use std::sync::Arc;

use rowmill_sdk::{Inputs, Splits, prelude::*, spread::Spread};

use self::{
    caller::{Caller, Calls},
    layout::Layout,
    paging::Paging,
};
use super::request::Request;

/// Calls a web service, once or for each row.
///
/// Each answer gives a row: the input's columns, then `statusCode` and `body`. A status outside 200 to 299
/// is a bad row, which has its `statusCode` and `body` on the `reject` port too. A failure that any row would
/// meet, such as 401 or a refused connection, [fails the subjob](../network.md#whose-fault-it-is) instead.
///
/// With `loop` and `schema`, each answer gives [a row for each of its items](../network.md#rows-from-a-service)
/// instead. With `paging`, it reads [every page](../network.md#paging), or fails.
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
    /// How to get the next page: by `cursor`, `next_url`, `link_header`, `offset` or `page`.
    paging: Option<Paging>,
    #[serde(flatten)]
    layout: Layout,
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
        let plain = [Field::new(self.status_column, Type::Int), Field::new(self.body_column, Type::String)];
        let fields =
            self.layout.schema.as_ref().map_or(plain.to_vec(), |schema| schema.iter().cloned().collect());
        let answered = fields.into_iter().map(|field| schema.set(field)).collect();
        let headers = self.response_headers.into_iter();
        let headers =
            headers.map(|(column, header)| (schema.set(Field::new(column, Type::String)), header)).collect();
        let main = plan.output("main", &schema);
        plan.reject_output(&schema);
        let Self { request, paging, layout, .. } = self;
        let has_schema = layout.schema.is_some();
        if !request.check_status && (has_schema || paging.is_some()) {
            return Err(error!("with `schema` or `paging`, a refusal would pass for an empty list")
                .at(["check_status"]));
        }
        let mut rechecks = false;
        if let Some(paging) = &paging {
            paging.check(has_schema)?;
            rechecks =
                has_schema && paging.style()?.counts() && paging.recheck.unwrap_or(request.uses_mark());
        }
        let format = plan.report(layout.format(paging.as_ref(), plan)).flatten();
        let mut sender = request.plan(plan)?;
        // A login gives one record, and a search has pages. A queue gives a list.
        sender.gives_input = plan.input_port().is_none()
            && paging.is_none()
            && layout.rows_at.as_deref().is_some_and(|path| path != "$");
        plan.effects(|effects| effects.irreversible = true);
        if sender.only_reads(plan) || (paging.is_some() && sender.only_searches(plan)) {
            plan.reach(Reach::Reads);
        }

        let has_input = plan.input_port().is_some();
        let caller = Arc::new(Caller {
            sender,
            layout,
            format,
            paging,
            rechecks,
            has_input,
            schema,
            answered,
            headers,
            main,
        });
        if has_input {
            plan.spreads(Spread::Rows);
            return Ok(Work::transform(move |run| Calls::start(&caller, run)));
        }
        Ok(Work::source(move |run| {
            let once = |calls: Calls, out: &mut Out| {
                calls.call(&Batch::new(1, Vec::new())?, out).and_then(|()| calls.conclude())
            };
            Ok(Splits::new([Calls::start(&caller, run)], once))
        }))
    }
}
