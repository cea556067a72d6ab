//! `s3://` as the file of any reader.

use std::{io::Read, sync::Mutex};

use glob::{MatchOptions, Pattern};
use reqwest::blocking::Response;
use rowmill_sdk::{
    Blob, Handle,
    files::{Pieces, PiecesRef, Scheme, SchemeRef},
    prelude::*,
};

use super::connection::Place;
use crate::remote::Store;

const PIECE: u64 = 256 << 10;

pub fn scheme() -> Handle {
    SchemeRef::new(Objects).0
}

struct Objects;

/// The bucket and the key.
fn split(url: &str) -> Result<(&str, &str)> {
    let parts = url.strip_prefix("s3://").and_then(|rest| rest.split_once('/'));
    parts.ok_or_else(|| error!("it has no key").help("write `s3://BUCKET/KEY`"))
}

impl Scheme for Objects {
    fn find(&self, url: String, glob: Option<String>, run: Run) -> Result<Vec<String>> {
        let (name, key) = split(&url)?;
        Place::for_readers(name, &run)?.with(&run, |bucket| {
            // A name such as `sales [1].csv` is a key before it is a glob.
            if bucket.facts(key)?.is_some() {
                return Ok(vec![url.clone()]);
            }
            let Some(glob) = &glob else { return Ok(Vec::new()) };
            let pattern: Pattern = split(glob)?.1.parse()?;
            let options = MatchOptions {
                require_literal_separator: true,
                require_literal_leading_dot: true,
                case_sensitive: true,
            };
            let objects = bucket.list(key.split(['*', '?', '[']).next().unwrap_or_default())?.into_iter();
            let keys = objects.filter(|(key, _)| !key.ends_with('/') && pattern.matches_with(key, options));
            Ok(keys.map(|(key, _)| format!("s3://{name}/{key}")).collect())
        })
    }

    fn open(&self, url: String, run: Run) -> Result<PiecesRef> {
        let (name, key) = split(&url)?;
        let response = Place::for_readers(name, &run)?.with(&run, |bucket| bucket.open(key))?;
        Ok(PiecesRef::new(Object { url, response: Mutex::new(response) }))
    }
}

struct Object {
    url: String,
    response: Mutex<Response>,
}

impl Pieces for Object {
    fn next_piece(&self) -> Result<Blob> {
        let mut piece = Vec::with_capacity(PIECE as usize);
        let read = self.response.lock()?.by_ref().take(PIECE).read_to_end(&mut piece);
        read.context(|| format!("can't read {}", self.url))?;
        Ok(piece.into())
    }
}
