//! Who may talk to Studio. A job can run any program, so a request must come from Studio's own page.

use std::sync::Mutex;

use hyper::{
    HeaderMap,
    header::{AUTHORIZATION, HOST, HeaderName, ORIGIN},
};
use rowmill_sdk::Result;
use rowmill_sdk_host::manage::checksum;

use crate::{lock, random_text};

pub struct Guard {
    port: u16,
    pub token: String,
    /// Gets the token once. Other users can read the command line of a browser, so that has only the ticket.
    ticket: Mutex<Option<String>>,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        Ok(Self { port, token: random_text(24)?, ticket: Mutex::default() })
    }

    /// A browser sends nothing after the `#` to any server, so the key reaches no log.
    pub fn address(&self, key: &str, value: &str) -> String {
        format!("http://127.0.0.1:{}/#{key}={value}", self.port)
    }

    pub fn issue_ticket(&self) -> Result<String> {
        Ok(lock(&self.ticket).insert(random_text(24)?).clone())
    }

    /// Whether the request names this server and comes from no other site. A site whose name has been pointed at
    /// this machine fails the first test.
    pub fn is_same_site(&self, headers: &HeaderMap) -> bool {
        let host = header(headers, HOST);
        ["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port))
            && (!headers.contains_key(ORIGIN) || header(headers, ORIGIN) == format!("http://{host}"))
    }

    pub fn has_token(&self, headers: &HeaderMap) -> bool {
        presents(headers, &self.token)
    }

    /// Whether the request has the ticket, which is then used up.
    pub fn redeems_ticket(&self, headers: &HeaderMap) -> bool {
        lock(&self.ticket).take_if(|ticket| presents(headers, ticket)).is_some()
    }
}

fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Checksums are compared, so the time that it takes tells nothing of the key.
fn presents(headers: &HeaderMap, key: &str) -> bool {
    checksum(header(headers, AUTHORIZATION).as_bytes()) == checksum(format!("Bearer {key}").as_bytes())
}
