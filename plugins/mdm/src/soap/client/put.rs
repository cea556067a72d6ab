//! Sends records to a server, and finds those at fault in a batch that it refuses.

use reqwest::{Method as Verb, StatusCode, header::CONTENT_TYPE};
use rowmill_sdk::{Error, Result, bail, error};

use super::{Client, is_done, refused, vetoed};
use crate::{
    filter::within,
    soap::{
        Dialect, TRANSACTION, XML,
        http::{Effect, Failed, gist},
        messages::{self, cluster, pk},
    },
    store::{Key, Method, OnRefusal, Patch, Put},
    xml::Element,
};

/// So many records that are refused in the same words, before any is accepted, are not at fault themselves.
const MAX_LIKE_REFUSALS: u32 = 50;

impl Client {
    pub(super) fn put_in_batches(
        &mut self,
        put: &Put,
        records: &[Element],
        on_refusal: OnRefusal,
    ) -> Result<Vec<Result<Key>>> {
        // The records after one that a process holds back would be saved with it.
        let may_stop_midway = put.journal.runs_process() && on_refusal == OnRefusal::Stop;
        let size = if may_stop_midway || matches!(put.method, Method::Patch(_)) { 1 } else { put.batch };
        let together = |one: &Element, next: &Element| {
            one.name == next.name || !matches!(put.method, Method::Load { .. })
        };
        let mut waiting: Vec<_> = records.chunk_by(together).flat_map(|run| run.chunks(size)).collect();
        waiting.reverse();
        let mut outcomes = Vec::new();
        while let Some(batch) = waiting.pop().filter(|_| !on_refusal.ends(&outcomes)) {
            match self.put_together(put, batch) {
                Ok(keys) => outcomes.extend(keys),
                Err(failure) if failure.code.is_none() => return Err(failure),
                Err(refusal) if batch.len() == 1 => {
                    self.check_record_is_at_fault(&refusal)?;
                    outcomes.push(Err(refusal));
                }
                // The server has undone the whole request, so halving it finds the records at fault.
                Err(_) => {
                    let (first, second) = batch.split_at(batch.len() / 2);
                    waiting.extend([second, first]);
                }
            }
        }
        Ok(outcomes)
    }

    /// Writes all of `records` or none, apart from those that a before-saving process holds back.
    fn put_together(&mut self, put: &Put, records: &[Element]) -> Result<Vec<Result<Key>>> {
        let report = put.journal.report();
        let item = |name: &str, record: &Element| {
            let plain = Element::new(if report.is_some() { "wsPutItem" } else { name })
                .with(cluster(&put.container))
                .field("xmlString", record.to_xml())
                .with(pk("wsDataModelPK", &put.container.model))
                .field("isUpdate", put.method == Method::Merge);
            match report {
                Some(report) => Element::new(name)
                    .with(plain)
                    .field("source", &report.source)
                    .field("invokeBeforeSaving", report.run_process),
                None => plain,
            }
        };
        let name = if report.is_some() { "WSPutItemWithReport" } else { "WSPutItem" };
        let message = match (&put.method, records) {
            (&Method::Load { validate, generate_keys, insert_only }, _) => {
                let flags = [
                    ("validate", validate),
                    ("smartpk", generate_keys),
                    ("insertonly", insert_only),
                    ("updateReport", report.is_some()),
                ];
                return self.load(put, flags, records).map(|()| vec![Ok(Key::default()); records.len()]);
            }
            (Method::Patch(patch), [record]) => self.patch(put, patch, record)?,
            (_, [record]) => item(name, record),
            _ => Element::new(format!("{name}Array"))
                .with_all(records.iter().map(|record| item("wsPutItem", record))),
        };
        let reply = self.call(Effect::Writes, message)?;
        let keys = if records.len() == 1 { vec![&reply] } else { reply.all("wsItemPK").collect() };
        if keys.len() != records.len() {
            bail!("the server confirmed {} of {} records", keys.len(), records.len());
        }
        // A warning from the process skips the save, and only the lack of ids shows that.
        let outcome = |key: &Element| match put.journal.runs_process() && key.value("ids").is_none() {
            true => Ok(Err(vetoed("before-saving"))),
            false => messages::read_key(key).map(Ok),
        };
        keys.into_iter().map(outcome).collect()
    }

    /// Talend's server words a missing right or a broken database as it does a bad record.
    fn check_record_is_at_fault(&mut self, refusal: &Error) -> Result<()> {
        let (words, count) = &mut self.like_refusals;
        *count = if *words == refusal.message { *count + 1 } else { 1 };
        words.clone_from(&refusal.message);
        if *count >= MAX_LIKE_REFUSALS && self.accepted_writes == 0 && !self.http.is_hub {
            return Err(error!("no record was accepted, and {count} in a row were refused alike: {words}")
                .help("check the user's rights, `model`, and what makes the records"));
        }
        Ok(())
    }

    fn patch(&self, put: &Put, patch: &Patch, record: &Element) -> Result<Element> {
        let report = put.journal.report();
        if patch.delete && self.dialect() == Dialect::Five {
            bail!("Talend MDM 5.6 can't delete from a list in a partial update");
        }
        Ok(Element::new("WSPartialPutItem")
            .field("xml", record.to_xml())
            .field("datacluster", messages::cluster_name(&put.container))
            .field("pivot", within(record.local_name(), &patch.pivot))
            .field("datamodel", &put.container.model)
            .fields("keyXPath", &patch.key)
            .field("startingPosition", patch.position.map_or(-1, i64::from))
            .field("overwrite", patch.overwrite)
            .field("report", report.is_some())
            .fields("source", report.map(|report| &report.source))
            .fields("delete", (self.dialect() == Dialect::Six).then_some(patch.delete)))
    }

    fn load(&mut self, put: &Put, flags: [(&str, bool); 4], records: &[Element]) -> Result<()> {
        self.http.check_watch()?;
        self.begin()?;
        let report = put.journal.report();
        let mut url = self.http.server.service(self.dialect().paths().bulk);
        url.query_pairs_mut()
            .append_pair("action", "load")
            .append_pair("cluster", &messages::cluster_name(&put.container))
            .append_pair("datamodel", &put.container.model)
            .extend_pairs(records.first().map(|first| ("concept", first.local_name())))
            .extend_pairs(flags.map(|(name, truth)| (name, truth.to_string())))
            .extend_pairs(report.map(|report| ("source", &report.source)));
        let mut body = String::new();
        records.iter().for_each(|record| record.write(&mut body));
        let mut request = self.http.request(Verb::PUT, url).header(CONTENT_TYPE, XML).body(body);
        if let Some(id) = &self.transaction {
            request = request.header(TRANSACTION, id);
        }
        let in_transaction = self.transaction.is_some();
        self.http
            .exchange(&request, Effect::Writes, |reply| match reply.status {
                _ if is_done(&reply) => Ok(()),
                StatusCode::INTERNAL_SERVER_ERROR if reply.code.is_some() => {
                    Err(refused(Error::new(gist(&reply.text)), &reply, in_transaction))
                }
                StatusCode::INTERNAL_SERVER_ERROR => Err(refused(reply.unexpected(), &reply, in_transaction)),
                _ => Err(Failed::ForGood(reply.unexpected())),
            })
            .inspect(|()| self.accepted_writes += 1)
    }
}
