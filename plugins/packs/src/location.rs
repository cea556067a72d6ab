//! Where an archive or an index is: in a file, or at an HTTPS URL.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use reqwest::{Url, blocking::Client};
use rowmill_sdk::{Result, bail};

/// The most that an archive may hold, packed or unpacked.
const MAX_BYTES: u64 = 512 << 20;

#[derive(Clone)]
pub enum Location {
    Path(PathBuf),
    Url(Url),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        if text.contains("://") { Self::secure(text.parse()?) } else { Ok(Self::Path(text.into())) }
    }

    fn secure(url: Url) -> Result<Self> {
        match url.scheme() {
            "https" => Ok(Self::Url(url)),
            other => bail!("a pack is native code, so it is fetched over https and not over {other}"),
        }
    }

    /// What `reference` means in the file that is here. A file on a server can't name one on this machine.
    pub fn join(&self, reference: &str) -> Result<Self> {
        match (self, Self::parse(reference)?) {
            (Self::Url(base), _) => Self::secure(base.join(reference)?),
            (Self::Path(base), Self::Path(path)) => {
                Ok(Self::Path(base.parent().unwrap_or(Path::new("")).join(path)))
            }
            (Self::Path(_), url) => Ok(url),
        }
    }

    /// Its URL, if that can be shown to others and still works.
    pub fn public_url(&self) -> Option<String> {
        let Self::Url(url) = self else { return None };
        Some(self.to_string()).filter(|shown| shown == url.as_str())
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Path(path) => read_limited(File::open(path)?)??,
            Self::Url(url) => {
                rowmill_sdk_net::tls::cryptography();
                let client = Client::builder().https_only(true).user_agent("rowmill").build()?;
                let response = client.get(url.clone()).send().map_err(reqwest::Error::without_url)?;
                if !response.status().is_success() {
                    bail!("the server answered {}", response.status());
                }
                read_limited(response)??
            }
        })
    }
}

/// Shows a URL without its credentials.
impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(formatter),
            Self::Url(url) => without_credentials(url.as_str()).fmt(formatter),
        }
    }
}

/// The query goes too, since that is where a signed link has its token.
pub fn without_credentials(text: &str) -> String {
    let Ok(mut url) = Url::parse(text) else { return text.into() };
    url.set_query(None);
    match url.set_username("").and_then(|()| url.set_password(None)) {
        Ok(()) => url.into(),
        Err(()) => text.into(),
    }
}

/// All of `source`. The outer error is that it is too large, and the inner one is its own.
pub fn read_limited(source: impl Read) -> Result<io::Result<Vec<u8>>> {
    let mut bytes = Vec::new();
    let outcome = source.take(MAX_BYTES + 1).read_to_end(&mut bytes);
    if bytes.len() as u64 > MAX_BYTES {
        bail!("it holds more than {} MiB", MAX_BYTES >> 20);
    }
    Ok(outcome.map(|_| bytes))
}
