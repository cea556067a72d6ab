//! A [`Store`] that is a Talend MDM server, or a hub that is served.

mod put;

use std::{collections::HashMap, sync::Arc};

use reqwest::{Method as Verb, header::CONTENT_TYPE};
use rowmill_sdk::{Context, Error, Result, bail, error};

use super::{
    Dialect, FAILURE, Server, XML,
    http::{Effect, Failed, Http, Reply, gist},
    messages::{self, cluster, item_pk, pk, where_item},
};
use crate::{
    filter::{Filter, within},
    model::{Model, Users},
    store::{
        Area, Container, Each, Key, OnRefusal, Put, Range, Removal, Search, Store, Subject, Watch, refusal,
    },
    view::View,
    xml::{self, Element},
};

/// The rows in one request of a search, unless the job says.
const USUAL_PAGE: u64 = 2000;

pub struct Client {
    http: Http,
    /// Whether the conditions of a search are checked against the model before they are sent.
    check_searches: bool,
    models: HashMap<String, Arc<Model>>,
    holds_changes: bool,
    transaction: Option<String>,
    accepted_writes: u64,
    /// The words of the latest refusal, and how often they have come in a row.
    like_refusals: (String, u32),
}

impl Client {
    pub fn new(server: Server, check_searches: bool) -> Result<Self> {
        Ok(Self {
            http: Http::new(server)?,
            check_searches,
            models: HashMap::new(),
            holds_changes: false,
            transaction: None,
            accepted_writes: 0,
            like_refusals: Default::default(),
        })
    }

    pub fn xsd(&mut self, model: &str) -> Result<String> {
        let reply =
            self.call(Effect::Reads, Element::new("WSGetDataModel").with(pk("wsDataModelPK", model)))?;
        Ok(reply.need("xsdSchema")?.text.clone())
    }

    pub fn view_names(&mut self) -> Result<Vec<String>> {
        let reply = self.call(Effect::Reads, Element::new("WSGetViewPKs").field("regex", ".*"))?;
        Ok(reply.select("wsViewPK/pk").into_iter().map(|name| name.text.clone()).collect())
    }

    /// The outer error is the server's, and the inner one says why a hub can't have this view.
    pub fn view(&mut self, name: &str) -> Result<Result<View>> {
        Ok(messages::read_view(&self.view_message(name)?))
    }

    fn view_message(&mut self, name: &str) -> Result<Element> {
        self.call(Effect::Reads, Element::new("WSGetView").with(pk("wsViewPK", name)))
    }

    fn dialect(&self) -> Dialect {
        self.http.server.dialect
    }

    fn call(&mut self, effect: Effect, message: Element) -> Result<Element> {
        self.http.check_watch()?;
        if effect == Effect::Writes {
            self.begin()?;
        }
        let (dialect, in_transaction) = (self.dialect(), self.transaction.is_some());
        let body = dialect.request(message, self.transaction.as_deref());
        xml::check_characters(&body).map_err(|error| error.with_code(refusal::INVALID))?;
        let request = self.http.request(Verb::POST, self.http.server.url.clone());
        let request = request.header(CONTENT_TYPE, XML).header("SOAPAction", "\"\"").body(body);
        self.http
            .exchange(&request, effect, |reply| match Element::parse(&reply.text).and_then(super::open) {
                Ok(body) if body.local_name() == "Fault" => {
                    let error = Error::new(gist(body.value("faultstring").unwrap_or_default()));
                    Err(refused(error, &reply, in_transaction && effect == Effect::Writes))
                }
                Ok(body) if reply.status.is_success() => Ok(dialect.message_in(body)),
                Err(cause)
                    if reply.status.is_success()
                        && (reply.text.is_empty() || reply.text.contains("Envelope")) =>
                {
                    Err(Failed::ForNow(cause.context("the reply was cut short or garbled")))
                }
                _ => Err(Failed::ForGood(reply.unexpected())),
            })
            .inspect(|_| self.accepted_writes += u64::from(effect == Effect::Writes))
    }

    fn transactions(&mut self, verb: Verb, id: Option<&str>) -> Result<String> {
        let mut url = self.http.server.service(self.dialect().paths().transactions);
        url.path_segments_mut().map_err(|()| error!("the URL has no path"))?.extend(id);
        let request = self.http.request(verb, url).body("");
        self.http.exchange(&request, Effect::Writes, |reply| match is_done(&reply) {
            true => Ok(reply.text.trim().into()),
            false => Err(Failed::ForGood(reply.unexpected())),
        })
    }

    fn begin(&mut self) -> Result<()> {
        if self.holds_changes && self.transaction.is_none() {
            let id = self.transactions(Verb::PUT, None).context(|| "starting a transaction")?;
            if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_graphic()) {
                bail!("starting a transaction: the server gave no id for it, but {}", gist(&id));
            }
            self.transaction = Some(id);
        }
        Ok(())
    }

    fn end(&mut self, verb: Verb) -> Result<()> {
        self.transaction.take().map_or(Ok(()), |id| self.transactions(verb, Some(&id)).map(drop))
    }

    /// The number of all matches, and the rows of one page.
    fn page(&mut self, search: &Search, filter: &Filter, skip: u64, rows: u64) -> Result<(u64, Vec<String>)> {
        let filter = where_item("whereItem", filter, self.dialect())?;
        let paged = |message: Element| {
            message
                .with(filter)
                .field("spellTreshold", search.spell_threshold)
                .field("skip", skip)
                .field("maxItems", rows)
        };
        let start = |name| Element::new(name).with(cluster(&search.container));
        let (path, direction) =
            search.order.as_ref().map(|order| (&order.xpath, messages::direction(order.direction))).unzip();
        let message = match &search.subject {
            Subject::View(view) => paged(start("WSViewSearch").with(pk("wsViewPK", view)))
                .fields("orderBy", path)
                .fields("direction", direction),
            Subject::Entity(entity) => paged(
                start(if path.is_some() { "WSGetItemsSort" } else { "WSGetItems" })
                    .field("conceptName", entity),
            )
            .field("totalCountOnFirstResult", true)
            .fields("sort", path.map(|path| within(entity, path)))
            .fields("dir", direction),
        };
        let mut strings = self.call(Effect::Reads, message)?.children.into_iter().map(|string| string.text);
        let count = strings
            .next()
            .and_then(|first| Element::parse(&first).ok())
            .filter(|count| count.name == "totalCount");
        let total = count.and_then(|count| count.text.trim().parse().ok());
        Ok((
            total.ok_or_else(|| error!("the server's reply does not start with the number of matches"))?,
            strings.collect(),
        ))
    }

    /// Fails if the server would drop a condition, as Talend's does where the user has no value for it.
    fn check_user_values(&mut self, search: &Search, filter: &Filter, model: &Model) -> Result<()> {
        for condition in filter.conditions() {
            if let Some(contradiction) = model.contradiction(condition)
                && self.page(search, &contradiction, 0, 1)?.0 > 0
            {
                let (path, value) = (&condition.path, &condition.value);
                return Err(error!(
                    "the server would drop the condition on `{path}`, as the user has no `{value}` that fits"
                )
                .help("give the user that value on the server, or leave the condition out"));
            }
        }
        Ok(())
    }

    /// Whether pages can't overlap. Talend's server orders by key only when nothing else sorts the rows,
    /// and leaves ties to its database. A view that can't be read may be sorted, and one whose
    /// `sortField` is `None` is in no order at all.
    fn has_steady_order(&mut self, search: &Search) -> bool {
        match &search.subject {
            _ if self.http.is_hub => true,
            _ if search.order.is_some() => false,
            Subject::View(name) => self.view_message(name).is_ok_and(|view| {
                view.value("sortField").is_none_or(|field| field != "None" && !field.contains('/'))
            }),
            Subject::Entity(_) => true,
        }
    }

    fn exists(&mut self, container: &Container, key: &Key) -> Result<bool> {
        let message = Element::new("WSExistsItem").with(item_pk("wsItemPK", container, key));
        let reply = self.call(Effect::Reads, message);
        // Whatever goes wrong here is no refusal of the record.
        Ok(messages::read_boolean(&reply.map_err(|mut error| {
            error.code = None;
            error
        })?))
    }
}

fn vetoed(process: &str) -> Error {
    error!("the server's {process} process did not allow it").with_code(refusal::BY_SERVER)
}

/// Whether a request that is not SOAP has worked. A proxy's login page comes with a 200 too.
fn is_done(reply: &Reply) -> bool {
    reply.status.is_success() && !reply.text.to_lowercase().contains("<form")
}

/// Tells a refusal, after which the work can go on, from a failure.
fn refused(error: Error, reply: &Reply, writes_in_transaction: bool) -> Failed {
    Failed::ForGood(match reply.code.as_deref() {
        Some(FAILURE) => error,
        Some(code) => error.with_code(code),
        // Talend's server answers a commit with success even if it has had to roll back instead.
        None if writes_in_transaction => error.help("a refusal can spoil the server's transaction, so mend the record. With `auto_commit = true` it is a bad row, but the others can't be rolled back"),
        None => error.context("the server refused").with_code(refusal::BY_SERVER),
    })
}

/// A record, without the `<result>` that `getItems` puts around it.
fn unwrapped(row: &str) -> &str {
    let inner =
        row.trim().strip_prefix("<result").and_then(|rest| rest.split_once('>')?.1.strip_suffix("</result>"));
    inner.unwrap_or(row).trim()
}

impl Store for Client {
    fn watch(&mut self, watch: Watch) {
        self.http.watch = Some(watch);
    }

    fn lock_name(&self) -> Option<String> {
        self.http.is_hub.then(|| format!("mdm/hub/{}", self.http.server.service("")))
    }

    fn accepted_writes(&self) -> u64 {
        self.accepted_writes
    }

    fn ping(&mut self) -> Result<()> {
        self.call(Effect::Reads, Element::new("WSPing").field("echo", "Rowmill")).map(drop)
    }

    fn check_container(&mut self, container: &Container) -> Result<()> {
        let master = cluster(&Container { area: Area::Master, ..container.clone() });
        if !messages::read_boolean(
            &self.call(Effect::Reads, Element::new("WSExistsDataCluster").with(master))?,
        ) {
            bail!("the server has no container `{}`", container.name);
        }
        Ok(())
    }

    fn model(&mut self, container: &Container) -> Result<Arc<Model>> {
        let name = &container.model;
        if !self.models.contains_key(name) {
            let model = self
                .xsd(name)
                .and_then(|xsd| Model::from_xsd(&xsd))
                .context(|| format!("reading the data model `{name}`"))?;
            self.models.insert(name.clone(), Arc::new(model));
        }
        Ok(self.models[name].clone())
    }

    fn model_to_check(&mut self, container: &Container) -> Result<Option<Arc<Model>>> {
        let help = "name it in `model`. With `check_conditions = false` it is not needed, but then a misspelt condition matches every record";
        let model = self.check_searches.then(|| self.model(container)).transpose();
        model.map_err(|error| if error.help.is_none() { error.help(help) } else { error })
    }

    fn search(&mut self, search: &Search, range: Range, each: &mut Each) -> Result<()> {
        let (filter, whole) = match &search.subject {
            Subject::View(_) => (search.filter.clone(), false),
            Subject::Entity(entity) => (search.filter.within(entity), true),
        };
        if !filter.conditions().is_empty()
            && let Some(model) = self.model_to_check(&search.container)?
        {
            model.check(&filter, if whole { Users::None } else { Users::Unknown })?;
            self.check_user_values(search, &filter, &model)?;
        }
        // With no limit the server would ignore `skip`, so there always is one.
        let mut end = range.skip.saturating_add(range.limit.unwrap_or(u64::MAX)).min(i32::MAX as u64 - 1);
        let (mut next, mut first_total, mut page) = (range.skip, None, range.page.unwrap_or(USUAL_PAGE));
        while next < end {
            let (mut total, mut rows) = self.page(search, &filter, next, page.min(end - next))?;
            let is_first_of_many = first_total.is_none() && end.min(total).saturating_sub(next) > page;
            if is_first_of_many && range.page.is_none() && !self.has_steady_order(search) {
                page = end - next;
                (total, rows) = self.page(search, &filter, next, page)?;
            }
            let expected = *first_total.get_or_insert(total);
            if total != expected {
                return Err(error!("the matches went from {expected} to {total} between two pages, so some would be missed or repeated")
                    .help("run it again, or read them in one request with `batch_size = -1`"));
            } else if rows.is_empty() && next < total {
                bail!("the server counted {total} matches, but gave none after {next}");
            }
            rows.iter()
                .take((end - next) as usize)
                .try_for_each(|row| each(if whole { unwrapped(row) } else { row }))?;
            (next, end) = (next + rows.len() as u64, end.min(total));
        }
        Ok(())
    }

    fn get(&mut self, container: &Container, key: &Key) -> Result<String> {
        let reply =
            self.call(Effect::Reads, Element::new("WSGetItem").with(item_pk("wsItemPK", container, key)))?;
        Ok(reply.need("content")?.text.clone())
    }

    fn put(&mut self, put: &Put, records: Vec<Element>, on_refusal: OnRefusal) -> Result<Vec<Result<Key>>> {
        self.put_in_batches(put, &records, on_refusal)
    }

    fn set_task(&mut self, container: &Container, key: &Key, task: &str) -> Result<()> {
        let message = Element::new("WSUpdateMetadataItem")
            .with(item_pk("wsItemPK", container, key))
            .field("taskId", task);
        self.call(Effect::Writes, message).map(drop)
    }

    fn delete(
        &mut self,
        removal: &Removal,
        keys: Vec<Key>,
        on_refusal: OnRefusal,
    ) -> Result<Vec<Result<()>>> {
        let report = removal.journal.report();
        on_refusal.each(keys, |key| {
            let message = Element::new(if removal.recycle { "WSDropItem" } else { "WSDeleteItem" })
                .with(item_pk("wsItemPK", &removal.container, &key))
                .fields("partPath", removal.recycle.then_some("/"))
                .field("override", removal.force)
                .field("withReport", report.is_some())
                .field("source", report.map_or("", |report| &report.source))
                .field("invokeBeforeDeleting", removal.journal.runs_process());
            self.call(Effect::Writes, message)?;
            // The server answers a delete that the process has vetoed as it does one that was done.
            if removal.journal.runs_process() && self.exists(&removal.container, &key)? {
                return Err(vetoed("before-deleting"));
            }
            Ok(())
        })
    }

    fn delete_where(&mut self, removal: &Removal, entity: &str, filter: &Filter) -> Result<u64> {
        let filter = filter.within(entity);
        if !filter.conditions().is_empty() {
            let model = self.model(&removal.container)?;
            model.check_delete(model.entity(entity)?, &filter)?;
        }
        let message = Element::new("WSDeleteItems")
            .with(cluster(&removal.container))
            .field("conceptName", entity)
            .with(where_item("wsWhereItem", &filter, self.dialect())?)
            .field("spellTreshold", -1)
            .field("override", removal.force);
        let count = messages::number(&self.call(Effect::Writes, message)?, "value")?;
        count.ok_or_else(|| error!("the server did not say how many records it deleted"))
    }

    fn hold_changes(&mut self) {
        self.holds_changes = true;
    }

    fn has_changes(&self) -> bool {
        self.transaction.is_some()
    }

    fn commit(&mut self) -> Result<()> {
        self.end(Verb::POST).context(|| "committing")
    }

    fn rollback(&mut self) -> Result<()> {
        self.end(Verb::DELETE).context(|| "rolling back")
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if self.http.has_session() {
            self.http.server.retries = 0;
            // The work is done, and a session that stays open expires by itself.
            let _ = self.call(Effect::Reads, Element::new("WSLogout").field("dummy", ""));
        }
    }
}
