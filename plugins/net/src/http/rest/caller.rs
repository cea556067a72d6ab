//! From one input row to the rows of all its pages.

use std::sync::{Arc, Mutex};

use rowmill_sdk::{arrow_array::UInt32Array, prelude::*, tracing};
use rowmill_sdk_text::documents::{DocumentFormatRef, Extract};

use super::{
    failure::{self, UsualMembers},
    layout::{Layout, Readers},
    page::Page,
    pager::Pager,
    paging::Paging,
    recheck::Seen,
    taken::Answers,
};
use crate::{
    http::{credentials::is_credential, message::Message, request::Sender},
    secrets::hide_named,
};

/// A planned tRESTClient.
pub struct Caller {
    pub sender: Sender,
    pub layout: Layout,
    pub format: Option<DocumentFormatRef>,
    pub paging: Option<Paging>,
    pub rechecks: bool,
    pub has_input: bool,
    pub schema: Schema,
    /// The columns that an answer's body fills: those of the job's `schema`, or else the status and the body.
    pub answered: Vec<usize>,
    /// Each column that takes a header, with the header's name.
    pub headers: Vec<(usize, String)>,
    pub main: Port,
}

/// One run of it.
pub struct Calls {
    caller: Arc<Caller>,
    readers: Option<Readers>,
    usual_members: Mutex<UsualMembers>,
}

/// The values that all the rows of an answer have, and the body of a refusal.
struct Common {
    values: Vec<Value>,
    refusal: Option<String>,
}

impl Calls {
    pub fn start(caller: &Arc<Caller>, run: &Run) -> Result<Self> {
        let readers = |format| caller.layout.readers(format, caller.paging.as_ref(), &run.job()?);
        Ok(Self {
            caller: caller.clone(),
            readers: caller.format.as_ref().map(readers).transpose()?,
            usual_members: Mutex::default(),
        })
    }

    fn has_schema(&self) -> bool {
        self.caller.layout.schema.is_some()
    }

    pub fn call(&self, row: &Batch, out: &mut Out) -> Result<()> {
        let Caller { sender, paging, layout, .. } = &*self.caller;
        sender.check()?;
        let mut common = Common { values: row.row(0), refusal: None };
        common.values.resize(self.caller.schema.len(), Value::Null);
        let own = self.caller.answered.iter().chain(self.caller.headers.iter().map(|(column, _)| column));
        own.for_each(|&column| common.values[column] = Value::Null);

        let request = match sender.message(row, out) {
            Ok(request) => request,
            Err(error) => return self.refuse(error, row, common, out),
        };
        let pager =
            paging.as_ref().map(|paging| Pager::start(paging, layout.check_names, &request)).transpose()?;
        let mut page = match self.fetch(pager.as_ref().map_or(&request, |(_, first)| first), &mut common, out)
        {
            Ok(page) => page,
            Err(error) => return self.refuse(error, row, common, out),
        };
        sender.judge(None, out)?;
        if let Some((pager, first)) = pager {
            return self.walk(pager, first, page, row, common, out);
        }
        if self.has_schema() && layout.check_names && page.next_link().is_some() {
            return Err(error!("the answer to {} is only the first of several pages", page.reply.request)
                .help("set `paging = { link_header = true }`, or for the first page alone, `check_names = false`"));
        }
        if layout.check_names
            && page.items.is_some()
            && let Some(sign) = page.sign_of_more(false)
        {
            return Err(error!(
                "the answer to {} has a `{sign}` that tells of more pages",
                page.reply.request
            )
            .help("set `paging`, or for the first page alone, `check_names = false`"));
        }
        if self.has_schema() && page.extract.as_ref().is_none_or(|extract| extract.rows.is_empty()) {
            out.drop_rows(self.caller.has_input.into(), "nothing at `loop`");
        }
        self.emit(page.extract.take(), row, &common, out).map(drop)
    }

    /// Sends the rows of `page`, which answers `request`, and of all that follow. A failure from here on is no bad
    /// row: it fails the subjob, so that no list is kept in part.
    fn walk<'a>(
        &'a self,
        mut pager: Pager,
        mut request: Message,
        mut page: Page<'a>,
        row: &Batch,
        mut common: Common,
        out: &mut Out,
    ) -> Result<()> {
        let mut previous: Option<(Message, Seen)> = None;
        for number in 1_u64.. {
            // A page that is a repeat gives no rows.
            let next =
                pager.after(&page, out).context(|| format!("page {number} of {}", page.reply.request))?;
            if self.caller.rechecks {
                let seen = Seen::of(page.extract.as_ref());
                if let Some((earlier, seen_earlier)) = previous.take() {
                    let again = self.fetch(
                        &earlier,
                        &mut Common { values: common.values.clone(), refusal: None },
                        out,
                    )?;
                    let missed = again.extract.map(|again| seen_earlier.missed(&seen, again)).transpose()?;
                    if !self.emit(missed, row, &common, out)? {
                        break;
                    }
                }
                previous = Some((request, seen));
            }
            let goes_on = self.emit(page.extract.take(), row, &common, out)?;
            let Some(next) = next.filter(|_| goes_on) else { break };
            out.flush()?;
            tracing::debug!("asking for page {}", number + 1);
            page =
                self.fetch(&next, &mut common, out).map_err(|error| lost_page(error, number + 1, &next))?;
            request = next;
        }
        Ok(())
    }

    /// A request that has failed before it gave any rows.
    fn refuse(&self, error: Error, row: &Batch, common: Common, out: &mut Out) -> Result<()> {
        // For a source of rows, going on would pass off no rows as the whole list.
        if !self.caller.has_input && (self.has_schema() || self.caller.paging.is_some()) {
            return Err(error);
        }
        let bad = self.caller.sender.judge(Some(error), out)?;
        let bad = bad.map(|bad| BadRow { record: common.refusal, ..bad });
        let refused =
            Batch::from_rows(&self.caller.schema, [common.values])?.with_origin(row.origin().cloned());
        out.reject(refused, Vec::from_iter(bad)).map(drop)
    }

    /// Sends a request, and notes in `common` what its answer gives to each row.
    fn fetch(&self, request: &Message, common: &mut Common, run: &Run) -> Result<Page<'_>> {
        let answers = self.caller.sender.may_empty_queue().then(|| Answers::open(run)).transpose()?;
        let reply = self.caller.sender.send(request, run)?;
        let plain = self.caller.answered.first_chunk().filter(|_| !self.has_schema());
        if let Some(&[status, _]) = plain {
            common.values[status] = reply.status().into();
        }
        for (column, header) in &self.caller.headers {
            let value = reply.header(header);
            match &value {
                Some(value) if reply.is_secret => run.hide(value.clone())?,
                // A cookie's attributes follow its value.
                Some(value) if is_credential(header) => {
                    hide_named(value.split(';').next().unwrap_or(value), run)?;
                }
                _ => {}
            }
            common.values[*column] = value.into();
        }
        if reply.is_refusal {
            let (error, text) = reply.refusal(run)?;
            match plain {
                Some(&[_, body]) => common.values[body] = text.into(),
                None => common.refusal = Some(text),
            }
            return Err(error);
        }
        let mut page = Page::receive(reply, self.readers.as_ref(), run)?;
        let parsed = page.parse(self.has_schema(), run);
        let may_have_rows = match parsed {
            Ok(()) => page.extract.as_ref().is_some_and(|extract| !extract.rows.is_empty()),
            Err(_) => !failure::is_reported(page.text()),
        };
        answers.iter().filter(|_| may_have_rows).try_for_each(|answers| answers.keep(page.text(), run))?;
        parsed?;
        self.check_null_list(&page, run)?;
        if let Some(&[_, body]) = plain {
            common.values[body] = page.text().to_owned().into();
        }
        Ok(page)
    }

    /// Some services write an empty list as null, and some put a null there beside an error of any shape.
    fn check_null_list(&self, page: &Page, run: &Run) -> Result<()> {
        let layout = &self.caller.layout;
        let items_at = self.caller.paging.as_ref().and_then(|paging| paging.items.as_deref());
        let Some(list_at) = items_at.or(layout.rows_at.as_deref()).filter(|_| layout.check_names) else {
            return Ok(());
        };
        let mut usual = self.usual_members.lock()?;
        let count = page.items.or(page.extract.as_ref().map(|extract| extract.rows.len() as u64));
        if count != Some(0) {
            usual.learn(page.text());
            return Ok(());
        }
        let Some(member) = usual.unusual_beside_null(page.text(), list_at) else { return Ok(()) };
        Err(error!(
            "the answer to {} has null for its items, and a `{member}` that may tell of a failure. It starts: {}",
            page.reply.request,
            page.start(run)
        )
        .help("if that is how the service writes an empty list, set `check_names = false`")
        .with_code(BadRow::MALFORMED))
    }

    /// Sends an answer's rows. It gives false if a bad one has failed the job.
    fn emit(&self, extract: Option<Extract>, row: &Batch, common: &Common, out: &mut Out) -> Result<bool> {
        let one = Batch::from_rows(&self.caller.schema, [&common.values])?.with_origin(row.origin().cloned());
        let (rows, bad) = match extract {
            None if self.has_schema() => return Ok(true),
            None => (one, Vec::new()),
            Some(Extract { rows, bad, .. }) => {
                let repeated = one.take(&UInt32Array::from(vec![0; rows.len()]))?;
                let mut columns = repeated.columns().to_vec();
                for (&position, column) in self.caller.answered.iter().zip(rows.columns()) {
                    columns[position] = column.clone();
                }
                (repeated.with_columns(columns)?, bad)
            }
        };
        let goes_on = bad.is_empty() || !out.stops_at_bad_row();
        let good = out.reject(rows, bad)?;
        out.deliver(self.caller.main, good).map(|()| goes_on)
    }

    pub fn conclude(&self) -> Result<()> {
        let readers = self.readers.as_ref().filter(|_| self.has_schema());
        readers.map_or(Ok(()), |readers| readers.rows.conclude("its answers".into()))
    }
}

fn lost_page(error: Error, number: u64, request: &Message) -> Error {
    let error = error.context(format!("page {number}"));
    match error.code.as_deref() {
        Some("401" | "403") if request.is_foreign => error.help(
            "that page is on another server, which is sent no credentials; if you trust it, put it in `url`",
        ),
        Some("400" | "404" | "416") => {
            error.help("if the service answers so after its last page, set `paging.more` or `paging.total`")
        }
        _ => error,
    }
}

impl Transform for Calls {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        (0..rows.len()).try_for_each(|row| self.call(&rows.slice(row, 1), out))
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        self.conclude().map(|()| None)
    }
}
