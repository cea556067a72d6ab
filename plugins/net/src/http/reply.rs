//! What a server has answered.

use std::io::Read;

use reqwest::{
    blocking::Response,
    header::{CONTENT_ENCODING, CONTENT_TYPE, LOCATION},
};
use rowmill_sdk::{prelude::*, secrets::without_passwords};
use rowmill_sdk_files::Encoding;

use crate::{
    remote::pour,
    secrets::{hide_answer, hide_tokens},
    text::{decode, gist},
};

const MAX_TEXT: usize = 256 << 20;
/// How much of a refusal is read.
const MAX_REFUSAL: u64 = 1 << 20;

pub struct Reply {
    /// The request, as messages show it.
    pub request: String,
    pub response: Response,
    /// Whether its status makes a bad row.
    pub is_refusal: bool,
    pub encoding: Option<Encoding>,
    /// Whether the job says that all of it is secret.
    pub is_secret: bool,
}

impl Reply {
    pub fn status(&self) -> i32 {
        self.response.status().as_u16().into()
    }

    /// All the values of a header, joined by commas.
    pub fn header(&self, name: impl AsRef<str>) -> Option<String> {
        let values = self.response.headers().get_all(name.as_ref()).iter();
        let values: Vec<_> = values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        (!values.is_empty()).then(|| values.join(", "))
    }

    /// The error that a refusal is, and its body.
    pub fn refusal(mut self, run: &Run) -> Result<(Error, String)> {
        let mut bytes = Vec::new();
        // The status is the news, however little of the body arrives.
        let _ = (&mut self.response).take(MAX_REFUSAL).read_to_end(&mut bytes);
        let body = self.decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        hide_tokens(&body, run)?;
        let body = run.mask(body)?;
        let status = self.response.status();
        let error = match self.header(LOCATION).filter(|_| status.is_redirection()) {
            Some(location) => error!(
                "the server answered {status}, and points to {}",
                without_passwords(location.split(['?', '#']).next().unwrap_or_default())
            )
            .help("if you trust that address with the request, put it in `url`, or see `redirects`"),
            None if body.trim().is_empty() => error!("the server answered {status}"),
            None => error!("the server answered {status}: {}", gist(&body)),
        };
        let error = match status.as_u16() {
            401 | 403 => error.help("check the credentials, and what they are allowed to do"),
            407 => error.help("check the user and the password in `proxy`"),
            429 => error.help("send fewer requests at a time, or raise `retries`"),
            _ => error,
        };
        Ok((error.context(&self.request).with_code(status.as_str()), body))
    }

    pub fn text(&mut self, run: &Run) -> Result<String> {
        let bytes = read_all(&mut self.response, run).context(|| &self.request)?;
        self.text_of(&bytes, run)
    }

    /// The text of its body, whose secrets are hidden from now on.
    pub fn text_of(&self, bytes: &[u8], run: &Run) -> Result<String> {
        let text = self.decode(bytes)?;
        if self.is_secret { hide_answer(&text, run) } else { hide_tokens(&text, run) }?;
        Ok(text)
    }

    fn decode(&self, bytes: &[u8]) -> Result<String> {
        let read = || {
            if let Some(packing) = self.header(CONTENT_ENCODING).filter(|packing| packing != "identity") {
                return Err(
                    error!("it is compressed with {packing}").help("leave out the header `Accept-Encoding`")
                );
            }
            let kind = self.header(CONTENT_TYPE).unwrap_or_default().to_lowercase();
            let charset = kind.split(';').find_map(|parameter| parameter.trim().strip_prefix("charset="));
            let encoding = match (self.encoding, charset) {
                (None, Some(name)) => name.trim_matches('"').parse()?,
                (encoding, _) => encoding.unwrap_or(Encoding::UTF_8),
            };
            decode(bytes, encoding)
        };
        read().context(|| format!("can't read the answer to {}", self.request))
    }
}

pub fn read_all(response: &mut Response, run: &Run) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pour(response, &mut |piece| run.check_stopped().and_then(|()| keep(piece, &mut bytes)))?;
    Ok(bytes)
}

/// Adds a piece to an answer that is held in memory.
pub fn keep(piece: &[u8], bytes: &mut Vec<u8>) -> Result<()> {
    if bytes.len() + piece.len() > MAX_TEXT {
        return Err(error!("the answer is larger than the 256 MiB that a row can hold")
            .help("save it with the `file` of a tHttpRequest"));
    }
    bytes.extend_from_slice(piece);
    Ok(())
}
