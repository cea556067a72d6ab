//! `s3://` as the file of any reader.

use std::sync::Mutex;

use glob::{MatchOptions, Pattern};
use reqwest::{Method, StatusCode, Url, header::RANGE};
use rowmill_sdk::{
    Blob, Handle,
    prelude::*,
    serde::{Deserialize, Serialize},
    serde_json,
    serde_json::Value as Json,
};
use rowmill_sdk_files::{Pieces, PiecesRef, Scheme, SchemeRef};

use super::{answer::refusal_in, connection::Place, download::Download};
use crate::{
    http::{Content, Transport},
    remote::Store,
};

pub fn scheme() -> Handle {
    SchemeRef::new(Objects).0
}

struct Objects;

/// How a task reads one object.
#[derive(Serialize, Deserialize)]
#[serde(crate = "rowmill_sdk::serde")]
pub struct Pass {
    /// Signed, so no message may show it.
    pub url: String,
    pub size: u64,
    pub transport: Transport,
}

/// The bucket and the key.
fn split(url: &str) -> Result<(&str, &str)> {
    let parts = url.strip_prefix("s3://").and_then(|rest| rest.split_once('/'));
    parts.ok_or_else(|| error!("it has no key").help("write `s3://BUCKET/KEY`"))
}

impl Scheme for Objects {
    fn find(&self, url: String, glob: Option<String>, run: Run) -> Result<Vec<String>> {
        let (name, key) = split(&url)?;
        let place = Place::for_readers(name, &run)?;
        let arrivals = place.arrivals(&run)?;
        place.with(&run, |bucket| {
            // A name such as `sales [1].csv` is a key before it is a glob.
            if bucket.facts(key)?.is_some() {
                arrivals.note_known(key)?;
                return Ok(vec![url.clone()]);
            }
            let Some(glob) = &glob else { return Ok(Vec::new()) };
            let pattern: Pattern = split(glob)?.1.parse()?;
            let options = MatchOptions {
                require_literal_separator: true,
                require_literal_leading_dot: true,
                case_sensitive: true,
            };
            let prefix = key.split(['*', '?', '[']).next().unwrap_or_default();
            let mut objects = bucket.list(prefix)?;
            arrivals.note_listing(prefix, &objects, &run)?;
            objects.retain(|(key, _)| !key.ends_with('/') && pattern.matches_with(key, options));
            objects.iter().try_for_each(|(key, _)| arrivals.note_known(key))?;
            Ok(objects.iter().map(|(key, _)| format!("s3://{name}/{key}")).collect())
        })
    }

    fn open(&self, url: String, run: Run) -> Result<PiecesRef> {
        let (name, key) = split(&url)?;
        let download = Place::for_readers(name, &run)?.with(&run, |bucket| bucket.open(key))?;
        Ok(PiecesRef::new(Object { url, download: Mutex::new(download), run }))
    }

    fn pass(&self, url: String, run: Run) -> Result<(u64, Json)> {
        let (name, key) = split(&url)?;
        let pass = Place::for_readers(name, &run)?.with(&run, |bucket| bucket.pass(key))?;
        Ok((pass.size, serde_json::to_value((&url, pass))?))
    }

    fn redeem(&self, pass: Json, start: u64, run: Run) -> Result<PiecesRef> {
        let (url, pass): (String, Pass) = serde_json::from_value(pass)?;
        let client = pass.transport.client()?;
        let signed = Url::parse(&pass.url)?;
        let request = || {
            let whole = client.request(Method::GET, signed.clone());
            let request = if start == 0 { whole } else { whole.header(RANGE, format!("bytes={start}-")) };
            Ok(request.build().map_err(reqwest::Error::without_url)?)
        };
        let mut response = client.send(request, &Content::None, true, &run)?;
        match response.status {
            StatusCode::OK if start > 0 => bail!("the store can't give part of an object"),
            status if !status.is_success() => Err(refusal_in(&mut response, &run)?),
            _ if response.content_length().is_some_and(|rest| start + rest != pass.size) => {
                bail!("it has changed during the run")
            }
            _ => {
                let download = Download::new(client, Box::new(move |_| Ok(signed.clone())), response, start);
                Ok(PiecesRef::new(Object { url, download: Mutex::new(download), run }))
            }
        }
    }
}

struct Object {
    url: String,
    download: Mutex<Download>,
    run: Run,
}

impl Pieces for Object {
    fn next_piece(&self) -> Result<Blob> {
        let piece = self.download.lock()?.next_piece(&self.run);
        Ok(piece.context(|| format!("can't read {}", self.url))?.into())
    }
}
