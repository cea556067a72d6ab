//! The requests of the S3 protocol.

use std::io::Read;

use data_encoding::BASE64;
use md5::{Digest, Md5};
use reqwest::{
    StatusCode,
    header::{CONTENT_LENGTH, ETAG, HeaderMap},
};
use rowmill_sdk::{jiff::Timestamp, prelude::*};
use rusty_s3::{Method, UrlStyle, signing::sign};

use super::{
    answer::{elements, field, refusal_in, result_in},
    connection::Session,
    copy::Source,
    download::Download,
    scheme::Pass,
};
use crate::{
    http::{Content, Response},
    remote::{Facts, Store, Take, Versions},
    text::as_markup,
};

/// A file that is larger goes in parts, each of which can be tried again.
const PART: u64 = 8 << 20;
const MAX_PARTS: u64 = 10_000;
const SIGNED_FOR_SECONDS: u64 = 900;
/// A task may have to read its share again at any time until its subjob ends.
const PASS_SECONDS: u64 = 24 * 3600;

/// The failures that a store asks to have tried again, and that may come with a status that doesn't.
const PASSING_FAILURES: [&str; 4] = ["InternalError", "RequestTimeout", "ServiceUnavailable", "SlowDown"];

pub struct Bucket<'a> {
    session: &'a Session,
    /// With none, requests go to the store itself.
    addresses: Option<rusty_s3::Bucket>,
    run: &'a Run,
    /// The headers that each new object is made with.
    pub headers: Vec<(String, String)>,
}

/// What a request has besides its method and its key.
#[derive(Default)]
struct Extras<'a> {
    query: &'a [(&'a str, &'a str)],
    headers: &'a [(String, String)],
    body: &'a [u8],
    /// For how many seconds its URL is good, if not just for now.
    lasts: Option<u64>,
    /// An element without which the answer is not whole.
    expects: Option<&'a str>,
}

impl<'a> Bucket<'a> {
    pub fn new(session: &'a Session, name: &str, run: &'a Run) -> Result<Self> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) || !name.bytes().all(is_allowed) {
            bail!("{name:?} is not the name of a bucket");
        }
        let account = &session.account;
        // The store's certificate doesn't cover a name with dots in it.
        let style =
            if account.path_style || name.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost };
        let addresses =
            rusty_s3::Bucket::new(account.endpoint.clone(), style, name.to_owned(), account.region.clone())?;
        Ok(Self { session, addresses: Some(addresses), run, headers: Vec::new() })
    }

    /// The names of the buckets that the account owns, in order.
    pub fn names(session: &'a Session, run: &'a Run) -> Result<Vec<String>> {
        let store = Self { session, addresses: None, run, headers: Vec::new() };
        let buckets = elements(&store.ask(Method::Get, "", Extras::default())?, "Bucket")?;
        let mut names = buckets.iter().map(|bucket| field(bucket, "Name")).collect::<Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    /// Whether the bucket is there, even if it is another account's.
    pub fn exists(&self) -> Result<bool> {
        // The answer to a HEAD has no body, so it can't tell a missing bucket from a wrong endpoint or key.
        let query = [("list-type", "2"), ("max-keys", "1")];
        let error = match self.ask(Method::Get, "", Extras { query: &query, ..Extras::default() }) {
            Ok(page) => return field(&page, "IsTruncated").map(|_| true),
            Err(error) => error,
        };
        match error.code.as_deref() {
            Some("NoSuchBucket") => Ok(false),
            Some("PermanentRedirect") => Ok(true),
            Some("AccessDenied") if self.session.keys(self.run)?.is_some() => Ok(true),
            _ => Err(error),
        }
    }

    pub fn create(&self) -> Result<()> {
        // Amazon refuses to be told of its first region.
        let body = match self.session.account.region.as_str() {
            "us-east-1" => String::new(),
            region => format!(
                "<CreateBucketConfiguration><LocationConstraint>{region}</LocationConstraint></CreateBucketConfiguration>"
            ),
        };
        match self.ask(Method::Put, "", Extras { body: body.as_bytes(), ..Extras::default() }) {
            Err(error) if error.code.as_deref() != Some("BucketAlreadyOwnedByYou") => Err(error),
            _ => Ok(()),
        }
    }

    /// Deletes the bucket, which the store does only if it is empty.
    pub fn remove(&self) -> Result<()> {
        match self.ask(Method::Delete, "", Extras::default()) {
            Err(error) if error.code.as_deref() != Some("NoSuchBucket") => Err(error),
            _ => Ok(()),
        }
    }

    /// What the store says of an object, if it is there.
    pub fn head(&self, key: &str) -> Result<Option<HeaderMap>> {
        let response = self.send(Method::Head, object(key)?, &Extras::default())?;
        if response.status == StatusCode::NOT_FOUND {
            return self.check_only_key_is_missing(key).map(|()| None);
        }
        Ok(Some(self.accepted(response)?.headers))
    }

    /// Those of the objects that the run has read.
    fn versions(&self) -> Result<Versions> {
        let name = self.addresses.as_ref().map_or("", |bucket| bucket.name());
        Versions::of(&format!("{} {name}", self.session.account.endpoint), self.run)
    }

    /// Records that the run copies the object that has these `headers`, unless it has read an earlier version.
    pub fn note_copied(&self, key: &str, headers: &HeaderMap) -> Result<()> {
        let versions = self.versions()?;
        if versions.read(key)?.is_none() { versions.note(key, version_in(headers)) } else { Ok(()) }
    }

    /// Whether an object must not be deleted, because it has changed since the run read it.
    pub fn must_stay(&self, key: &str) -> Result<bool> {
        self.versions()?.must_stay(key, || Ok(self.head(key)?.as_ref().and_then(version_in)))
    }

    /// Has the store copy an object, in parts if it is larger than `part_size`.
    pub fn copy(&self, key: &str, source: &Source, part_size: u64) -> Result<()> {
        let key = object(key)?;
        self.versions()?.note(key, None)?;
        if source.size <= part_size {
            let headers = [&source.names[..], &self.headers].concat();
            return self
                .ask(
                    Method::Put,
                    key,
                    Extras { headers: &headers, expects: Some("ETag"), ..Extras::default() },
                )
                .map(drop);
        }
        let part_size = part_size.max(source.size.div_ceil(MAX_PARTS));
        let headers = [&source.metadata[..], &self.headers].concat();
        self.in_parts(key, &headers, source.size.div_ceil(part_size), |number, query| {
            let range =
                format!("bytes={}-{}", (number - 1) * part_size, source.size.min(number * part_size) - 1);
            let headers = [&source.names[..], &[("x-amz-copy-source-range".into(), range)]].concat();
            field(
                &self.ask(
                    Method::Put,
                    key,
                    Extras { query, headers: &headers, expects: Some("ETag"), ..Extras::default() },
                )?,
                "ETag",
            )
        })
    }

    /// The keys that start with `prefix`, in order, each with its size.
    pub fn list(&self, prefix: &str) -> Result<Vec<(String, u64)>> {
        let (mut objects, mut token) = (Vec::new(), None::<String>);
        loop {
            let mut query = vec![("list-type", "2"), ("prefix", prefix)];
            query.extend(token.as_deref().map(|token| ("continuation-token", token)));
            let page = self.ask(Method::Get, "", Extras { query: &query, ..Extras::default() })?;
            for object in elements(&page, "Contents")? {
                objects.push((field(&object, "Key")?, field(&object, "Size")?.parse()?));
            }
            if field(&page, "IsTruncated")? != "true" {
                return Ok(objects);
            }
            let next = Some(field(&page, "NextContinuationToken")?);
            if std::mem::replace(&mut token, next) == token {
                bail!("the store gives the same page of keys again and again");
            }
        }
    }

    /// Fails unless the bucket is there and the store accepts the keys. They may lack the right to list.
    pub fn reach(&self, prefix: &str) -> Result<()> {
        let query = [("list-type", "2"), ("max-keys", "1"), ("prefix", prefix)];
        match self.ask(Method::Get, "", Extras { query: &query, ..Extras::default() }) {
            Err(error) if error.code.as_deref() == Some("AccessDenied") => {
                Err(error.of_kind(rowmill_sdk::ErrorKind::NeedsData))
            }
            listed => listed.map(drop),
        }
    }

    /// An object's bytes.
    pub fn open(&self, key: &str) -> Result<Download> {
        let response = self.accepted(self.send(Method::Get, object(key)?, &Extras::default())?)?;
        self.versions()?.note(key, version_in(&response.headers))?;
        let session = self.session.clone();
        let addresses = self.addresses.clone();
        let key = key.to_owned();
        let locate = move |run: &Run| {
            let bucket = Bucket { session: &session, addresses: addresses.clone(), run, headers: Vec::new() };
            bucket.url(Method::Get, &key, &Extras::default())
        };
        Ok(Download::new(self.session.client.clone(), Box::new(locate), response, 0))
    }

    /// What lets another process read an object, and nothing else, without the secret key.
    pub fn pass(&mut self, key: &str) -> Result<Pass> {
        let headers = self.head(key)?.unwrap_or_default();
        let size = size_in(&headers).ok_or_else(|| error!("the store gives no size"))?;
        self.versions()?.note(key, version_in(&headers))?;
        let url = self.url(Method::Get, key, &Extras { lasts: Some(PASS_SECONDS), ..Extras::default() })?;
        Ok(Pass { url: url.into(), size, transport: self.session.client.transport().clone() })
    }

    fn send(&self, method: Method, key: &str, extras: &Extras) -> Result<Response> {
        let content = match method {
            Method::Put | Method::Post => Content::Bytes(extras.body.into()),
            _ => Content::None,
        };
        let mut headers = extras.headers.to_vec();
        if method == Method::Put && !headers.iter().any(|(name, _)| name == "x-amz-copy-source") {
            // The store refuses bytes that were damaged on the way, and under Object Lock any with no checksum.
            headers.push(("content-md5".into(), BASE64.encode(&Md5::digest(extras.body))));
        }
        let extras = Extras { headers: &headers, ..*extras };
        let client = &self.session.client;
        let build = || {
            let mut request = client.request(method.to_str().parse()?, self.url(method, key, &extras)?);
            for (name, value) in &headers {
                request = request.header(name, value);
            }
            Ok(request.build().map_err(reqwest::Error::without_url)?)
        };
        client.send(build, &content, true, self.run)
    }

    fn url(&self, method: Method, key: &str, extras: &Extras) -> Result<reqwest::Url> {
        let account = &self.session.account;
        let mut url =
            self.addresses.as_ref().map_or(account.endpoint.clone(), |bucket| bucket.object_url(key));
        let Some(keys) = self.session.keys(self.run)? else {
            url.query_pairs_mut().extend_pairs(extras.query);
            return Ok(url);
        };
        // The signature needs both in name order.
        let mut headers: Vec<_> = extras.headers.iter().map(|(name, value)| (&**name, &**value)).collect();
        headers.sort();
        let mut query = extras.query.to_vec();
        query.sort();
        let (now, query) = (Timestamp::now(), query.into_iter());
        Ok(sign(
            &now,
            method,
            url,
            &keys.access_key_id,
            &keys.secret_access_key,
            keys.session_token.as_deref(),
            &account.region,
            extras.lasts.unwrap_or(SIGNED_FOR_SECONDS),
            query,
            headers.into_iter(),
        ))
    }

    /// Sends a request whose answer is XML.
    fn ask(&self, method: Method, key: &str, extras: Extras) -> Result<String> {
        self.ask_with_headers(method, key, extras).map(|(xml, _)| xml)
    }

    fn ask_with_headers(&self, method: Method, key: &str, extras: Extras) -> Result<(String, HeaderMap)> {
        let mut retries = self.session.client.retries();
        let is_passing =
            |error: &Error| error.code.as_deref().is_none_or(|code| PASSING_FAILURES.contains(&code));
        loop {
            let response = self.send(method, key, &extras)?;
            let status = response.status;
            let failure = match self.accepted(response) {
                Ok(mut response) => match result_in(&mut response, extras.expects, self.run) {
                    Ok(xml) => return Ok((xml, response.headers)),
                    Err(failure) => failure,
                },
                Err(failure) if status == StatusCode::BAD_REQUEST && failure.code.is_some() => failure,
                // The client has had its retries of any other status that calls for them.
                Err(failure) => return Err(failure),
            };
            self.run.check_stopped()?;
            if !(is_passing(&failure) && retries.wait(&failure, None, |pause| self.run.sleep(pause))?) {
                return Err(failure);
            }
        }
    }

    fn accepted(&self, mut response: Response) -> Result<Response> {
        if response.status.is_success() {
            return Ok(response);
        }
        let error = refusal_in(&mut response, self.run)?;
        let region = response.header("x-amz-bucket-region");
        Err(match region.filter(|region| *region != self.session.account.region) {
            Some(region) => error.help(format!("the bucket is in the region {region:?}: set `region`")),
            None if response.status == StatusCode::FORBIDDEN && self.session.keys(self.run)?.is_none() => {
                error
                    .help("the request was anonymous: set `access_key` or `profile`, or the `AWS_` variables")
            }
            None => error,
        })
    }

    /// The answer to a HEAD has no body, so it can't tell a missing object from a misspelt bucket or endpoint.
    fn check_only_key_is_missing(&self, key: &str) -> Result<()> {
        match self.open(key) {
            Err(error) if error.code.as_deref() != Some("NoSuchKey") => Err(error),
            _ => Ok(()),
        }
    }

    /// Makes an object of `count` parts. `send` gets each part's number and query, and gives its ETag.
    fn in_parts(
        &self,
        key: &str,
        headers: &[(String, String)],
        count: u64,
        mut send: impl FnMut(u64, &[(&str, &str)]) -> Result<String>,
    ) -> Result<()> {
        let begun =
            self.ask(Method::Post, key, Extras { query: &[("uploads", "")], headers, ..Extras::default() })?;
        let upload = field(&begun, "UploadId")?;
        let query = [("uploadId", upload.as_str())];
        let part = |number: u64| {
            let tag = send(number, &[("partNumber", &number.to_string()), query[0]])?;
            Ok(format!("<Part><PartNumber>{number}</PartNumber><ETag>{}</ETag></Part>", as_markup(&tag)))
        };
        let completed = (1..=count).map(part).collect::<Result<String>>().and_then(|parts| {
            let body = format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>");
            self.ask(
                Method::Post,
                key,
                Extras {
                    query: &query,
                    body: body.as_bytes(),
                    expects: Some("CompleteMultipartUploadResult"),
                    ..Extras::default()
                },
            )
        });
        completed.map(drop).inspect_err(|_| {
            // Parts that are left cost money, but no reader sees them.
            let extras = Extras { query: &query, ..Extras::default() };
            if let Ok(url) = self.url(Method::Delete, key, &extras) {
                self.session.client.delete_once(url);
            }
        })
    }
}

fn version_in(headers: &HeaderMap) -> Option<String> {
    Some(headers.get(ETAG)?.to_str().ok()?.into())
}

pub fn size_in(headers: &HeaderMap) -> Option<u64> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

impl Store for Bucket<'_> {
    fn facts(&mut self, key: &str) -> Result<Option<Facts>> {
        Ok(self.head(key)?.map(|headers| Facts { size: size_in(&headers), ..Facts::default() }))
    }

    fn read(&mut self, key: &str, take: Take) -> Result<()> {
        let mut download = self.open(key)?;
        loop {
            match &download.next_piece(self.run)?[..] {
                [] => return Ok(()),
                piece => take(piece)?,
            }
        }
    }

    fn write(&mut self, key: &str, bytes: &mut dyn Read, size: u64) -> Result<()> {
        let (key, headers) = (object(key)?, &self.headers[..]);
        self.versions()?.note(key, None)?;
        if size <= PART {
            return self
                .ask(
                    Method::Put,
                    key,
                    Extras { body: &next_bytes(bytes, size + 1)?, headers, ..Extras::default() },
                )
                .map(drop);
        }
        let part_size = PART.max(size.div_ceil(MAX_PARTS));
        let count = size.div_ceil(part_size);
        self.in_parts(key, headers, count, |number, query| {
            // Asking for a byte more than the last part has finds a file that has grown.
            let body = next_bytes(bytes, part_size + u64::from(number == count))?;
            let (_, headers) =
                self.ask_with_headers(Method::Put, key, Extras { query, body: &body, ..Extras::default() })?;
            let tag = headers.get(ETAG).ok_or_else(|| error!("the store gave a part no ETag"))?;
            Ok(tag.to_str()?.into())
        })
    }

    fn delete(&mut self, key: &str) -> Result<()> {
        self.ask(Method::Delete, object(key)?, Extras::default()).map(drop)
    }
}

/// A key that a URL can carry. Any other would address another object, or the bucket itself.
fn object(key: &str) -> Result<&str> {
    if key.is_empty() || key.split('/').any(|step| matches!(step, "." | "..")) {
        bail!("a key can't be empty, or have `.` or `..` between its slashes");
    }
    Ok(key)
}

fn next_bytes(bytes: &mut dyn Read, most: u64) -> Result<Vec<u8>> {
    let mut next = Vec::with_capacity(most as usize);
    bytes.take(most).read_to_end(&mut next)?;
    Ok(next)
}
