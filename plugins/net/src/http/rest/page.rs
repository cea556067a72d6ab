//! One answer, read whole.

use reqwest::header::LINK;
use rowmill_sdk::{Blob, prelude::*, serde_json::Value as Json};
use rowmill_sdk_text::documents::{Digest, Extract};

use super::{failure, layout::Readers, link};
use crate::{http::reply::Reply, text::gist};

const AFTER_FAILURE: &str = "mend what the service complains of, or run the job again later";

/// The words of a name that can only be about paging, such as `nextPageToken` or `@odata.nextLink`.
const PAGING_WORDS: [&str; 15] = [
    "next", "more", "has", "pages", "page", "cursor", "token", "url", "uri", "link", "offset", "odata",
    "records", "results", "x-",
];

pub struct Page<'a> {
    pub reply: Reply,
    body: Blob,
    readers: Option<&'a Readers>,
    /// Its rows, if the job has a `schema` and the answer has content.
    pub extract: Option<Extract>,
    /// How many items of the service's list it has, if that can be told.
    pub items: Option<u64>,
    /// What tells it from the other pages.
    pub digest: u64,
}

impl<'a> Page<'a> {
    pub fn receive(mut reply: Reply, readers: Option<&'a Readers>, run: &Run) -> Result<Self> {
        let text = reply.text(run)?;
        let mut digest = Digest::default();
        digest.add(&text);
        Ok(Self { reply, body: text.into(), readers, extract: None, items: None, digest: digest.value() })
    }

    /// Finds its items, and its rows if the job `has_schema`.
    pub fn parse(&mut self, has_schema: bool, run: &Run) -> Result<()> {
        if self.has_no_content() {
            self.items = Some(0);
        } else if let Some(Readers { rows, items }) = self.readers {
            let extract = has_schema.then(|| rows.rows(self.body.clone())).transpose();
            let extract = extract.map_err(|error| self.unreadable(error, run))?;
            let items = items.as_ref().map(|items| items.rows(self.body.clone())).transpose();
            let items = items.map_err(|error| self.unreadable(error, run))?;
            if let Some(list) = items.as_ref().or(extract.as_ref()).filter(|list| list.is_whole_list) {
                self.items = Some(list.rows.len() as u64);
                self.digest = list.digest;
            }
            if items.as_ref().or(extract.as_ref()).is_some_and(|list| list.rows.is_empty()) {
                self.check_not_failure(run).context(|| format!("the answer to {}", self.reply.request))?;
            }
            self.extract = extract;
        }
        Ok(())
    }

    /// For an answer in which no items were found.
    pub fn check_not_failure(&self, run: &Run) -> Result<()> {
        if !failure::is_reported(self.text()) {
            return Ok(());
        }
        Err(error!("it tells of a failure in place of items. It starts: {}", self.start(run))
            .help(AFTER_FAILURE)
            .with_code(BadRow::MALFORMED))
    }

    fn has_no_content(&self) -> bool {
        self.reply.status() == 204
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap_or_default()
    }

    /// The start of the answer, which often says what is wrong.
    pub fn start(&self, run: &Run) -> String {
        run.mask(self.text().into()).map(|text| gist(&text)).unwrap_or_default()
    }

    fn unreadable(&self, mut error: Error, run: &Run) -> Error {
        error.message = format!("{}. It starts: {}", error.message, self.start(run));
        if failure::is_reported(self.text()) {
            error = error.help(AFTER_FAILURE);
        }
        error.context(format!("the answer to {}", self.reply.request)).with_code(BadRow::MALFORMED)
    }

    /// What a path finds. The outer option is whether the place is there, and the inner whether it has a value.
    pub fn find(&self, path: &str, run: &Run) -> Result<Option<Option<String>>> {
        if let Some(header) = header_in(path) {
            return Ok(self.reply.header(header).map(Some));
        }
        let Some(readers) = self.readers.filter(|_| !self.has_no_content()) else { return Ok(Some(None)) };
        let found = readers.rows.find(path.into(), self.body.clone());
        let mut found = found.map_err(|error| self.unreadable(error, run))?;
        if found.len() > 1 {
            bail!("{path} finds {} values in the answer, and paging needs one", found.len());
        }
        Ok(found.pop())
    }

    pub fn next_link(&self) -> Option<String> {
        link::next(&self.reply.header(LINK)?).map(String::from)
    }

    /// The name of a header or a JSON member which says that more pages follow, such as `next_cursor` or `has_more`.
    /// Unless the service `is_paged` for sure, a name such as `next_delivery` is no sign.
    pub fn sign_of_more(&self, is_paged: bool) -> Option<String> {
        let may_tell = |name: &str| is_paged || is_about_paging(name);
        let is_next = |name: &str| name.to_lowercase().contains("next") && may_tell(name);
        let mut headers = self.reply.response.headers.iter();
        let header = headers.find(|(name, value)| {
            name.as_str().split('-').any(|word| word == "next")
                && may_tell(name.as_str())
                && !value.is_empty()
        });
        let header = header.map(|(name, _)| name.to_string()).or(self.next_link().map(|_| "Link".into()));
        let json: Json = rowmill_sdk::serde_json::from_str(self.text()).unwrap_or_default();
        // Arrays hold the rows, whose members say nothing of paging.
        let mut objects = Vec::from_iter(json.as_object());
        while let Some(object) = objects.pop() {
            for (name, value) in object {
                match value {
                    Json::Bool(true)
                        if is_next(name) || name.to_lowercase().contains("more") && may_tell(name) =>
                    {
                        return Some(name.clone());
                    }
                    Json::String(text) if is_next(name) && !text.is_empty() => return Some(name.clone()),
                    Json::Number(number) if is_next(name) && number.as_u64() > Some(0) => {
                        return Some(name.clone());
                    }
                    Json::Object(inner) if is_next(name) && !inner.is_empty() => return Some(name.clone()),
                    Json::Object(inner) => objects.push(inner),
                    _ => {}
                }
            }
        }
        header
    }
}

fn is_about_paging(name: &str) -> bool {
    let rest = PAGING_WORDS.iter().fold(name.to_lowercase(), |rest, word| rest.replace(word, ""));
    !rest.contains(char::is_alphabetic)
}

/// The header that a path such as `header:X-Total-Count` names.
pub fn header_in(path: &str) -> Option<&str> {
    path.strip_prefix("header:").map(str::trim)
}
