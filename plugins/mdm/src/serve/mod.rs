//! Offers a hub over Talend MDM's protocol.

mod listen;
mod operations;
mod pages;
mod sessions;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Mutex,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::{
    Method, Request, Response, StatusCode,
    header::{
        AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, SERVER, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
    },
};
pub use listen::{Listening, listen};
use rowmill_sdk::{Error, Result, bail, error};

use crate::{
    hub::verify_password,
    soap::{self, Dialect, XML, messages},
    store::{self, Put, refusal},
    xml::{self, Element},
};

const TEXT: &str = "text/plain; charset=utf-8";

pub struct Service {
    sessions: sessions::Sessions,
    pages: pages::Pages,
    /// The hashes and passwords that have matched, since each request brings its password and a check
    /// is slow on purpose.
    verified: Mutex<HashSet<(String, String)>>,
    /// Lets one password be checked at a time, which bounds the rate of guesses and their memory.
    checking: Mutex<()>,
}

impl Service {
    pub fn new(path: &Path, transaction_timeout: Duration) -> Self {
        let (pages, verified, checking) = Default::default();
        Self { sessions: sessions::Sessions::new(path, transaction_timeout), pages, verified, checking }
    }

    /// The user whose password the request has, if it has the right one.
    fn authenticate(&self, headers: &HeaderMap) -> Result<Option<String>> {
        let Some((user, password)) = credentials(headers) else { return Ok(None) };
        let (own, other) = self
            .sessions
            .with_hub(&user, None, |hub| Ok((hub.password_hash(&user)?, hub.any_password_hash()?)))?;
        // An unknown user is checked against another's hash, so that the time taken tells nothing.
        let known = own.is_some();
        let attempt = (own.or(other).unwrap_or_default(), password);
        if known && self.verified.lock()?.contains(&attempt) {
            return Ok(Some(user));
        }
        let _turn = self.checking.lock()?;
        if !(verify_password(&attempt.1, &attempt.0) && known) {
            return Ok(None);
        }
        self.verified.lock()?.insert(attempt);
        Ok(Some(user))
    }

    fn respond(&self, user: &str, request: &Request<Vec<u8>>) -> Result<Response<String>> {
        let (method, path) = (request.method(), request.uri().path().trim_end_matches('/'));
        let (text, nothing) = (
            |text| reply(StatusCode::OK, TEXT, text),
            |()| reply(StatusCode::NO_CONTENT, TEXT, String::new()),
        );
        for dialect in Dialect::ALL {
            let paths = dialect.paths();
            let id = path.strip_prefix(paths.transactions).and_then(|rest| rest.strip_prefix('/'));
            return match (method, id) {
                (&Method::POST, _) if path == paths.soap => {
                    Ok(match self.call(user, dialect, request.body()) {
                        Ok(envelope) => reply(StatusCode::OK, XML, envelope),
                        Err(error) => failure(&error, XML, soap::fault),
                    })
                }
                (&Method::PUT, _) if path == paths.bulk => self.load(user, request).map(text),
                (&Method::PUT, _) if path == paths.transactions => self.sessions.begin(user).map(text),
                (&Method::GET, _) if path == paths.transactions => self.sessions.list(user).map(text),
                (&Method::POST, Some(id)) => self.sessions.end(user, id, true).map(nothing),
                (&Method::DELETE, Some(id)) => self.sessions.end(user, id, false).map(nothing),
                _ => continue,
            };
        }
        let usual = Dialect::Six.paths().soap;
        Ok(reply(
            StatusCode::NOT_FOUND,
            TEXT,
            format!("a hub takes SOAP requests by POST at {usual}, and has no WSDL to give\n"),
        ))
    }

    fn call(&self, user: &str, dialect: Dialect, body: &[u8]) -> Result<String> {
        let call = dialect.read_request(&xml::decode(body)?)?;
        let transaction =
            call.transaction.as_deref().filter(|_| !matches!(call.operation.as_str(), "ping" | "logout"));
        let message = self
            .sessions
            .with_hub(user, transaction, |hub| operations::perform(hub, &self.pages, dialect, &call))?;
        Ok(dialect.response(&call.operation, message))
    }

    fn load(&self, user: &str, request: &Request<Vec<u8>>) -> Result<String> {
        let url = reqwest::Url::parse(&format!("hub:?{}", request.uri().query().unwrap_or_default()))?;
        let query: HashMap<_, _> = url.query_pairs().into_owned().collect();
        let needed =
            |name: &str| query.get(name).ok_or_else(|| error!("a bulk load needs the parameter `{name}`"));
        let flag = |name: &str| query.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let (container, entity) = (messages::container_named(needed("cluster")?), needed("concept")?);
        if query.get("action").is_some_and(|action| action != "load") {
            bail!("the only `action` is `load`");
        }
        let records = Element::parse_all(&xml::decode(request.body())?)?;
        if let Some(stray) = records.iter().find(|record| record.local_name() != entity) {
            return Err(error!("there is a `{}` among the records of `{entity}`", stray.name)
                .with_code(refusal::INVALID));
        }
        let put = Put {
            container,
            method: store::Method::Load {
                validate: flag("validate"),
                generate_keys: flag("smartpk"),
                insert_only: flag("insertonly"),
            },
            journal: operations::journal(
                flag("updateReport").then(|| query.get("source").map_or("", String::as_str)),
            ),
            batch: records.len(),
        };
        let transaction = request.headers().get(soap::TRANSACTION).map(HeaderValue::to_str).transpose()?;
        let keys = self.sessions.with_hub(user, transaction, |hub| hub.put_all(vec![(put, records)]))?;
        Ok(format!("records loaded: {}\n", keys.len()))
    }
}

fn credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (user, password) = pair.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    // A 5.6 client may put a universe ahead of the name.
    Some((user.rsplit('/').next()?.into(), password.into()))
}

fn reply(status: StatusCode, kind: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response.headers_mut().insert(SERVER, HeaderValue::from_static(soap::HUB));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn unauthorized() -> Response<String> {
    let mut response = reply(StatusCode::UNAUTHORIZED, TEXT, "the user or the password is wrong\n".into());
    let challenge = HeaderValue::from_static("Basic realm=\"Talend MDM Services Realm\", charset=\"UTF-8\"");
    response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    response
}

fn failure(error: &Error, kind: &'static str, wrap: impl Fn(&str) -> String) -> Response<String> {
    let text = error.help.as_ref().map_or_else(|| error.to_string(), |help| format!("{error}; {help}"));
    let mut response =
        reply(StatusCode::INTERNAL_SERVER_ERROR, kind, wrap(&text.replace(char::is_control, " ")));
    let code = error.code.as_deref().and_then(|code| HeaderValue::from_str(code).ok());
    response.headers_mut().insert(soap::ERROR_CODE, code.unwrap_or(HeaderValue::from_static(soap::FAILURE)));
    response
}
