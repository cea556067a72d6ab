//! What a server has answered.

use std::io::Read;

use reqwest::{
    blocking::Response,
    header::{CONTENT_ENCODING, CONTENT_TYPE, LOCATION},
};
use rowmill_sdk::{ErrorKind, files::Encoding, prelude::*};

use crate::{
    remote::pour,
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
        let body =
            run.mask(self.decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()))?;
        let status = self.response.status();
        let error = match self.header(LOCATION).filter(|_| status.is_redirection()) {
            Some(location) => error!(
                "the server answered {status}, and points to {}",
                location.split('?').next().unwrap_or_default()
            )
            .help("put that address in `url`, or see `redirects`"),
            None if body.trim().is_empty() => error!("the server answered {status}"),
            None => error!("the server answered {status}: {}", gist(&body)),
        };
        Ok((error.context(&self.request).with_code(status.as_str()), body))
    }

    pub fn text(&mut self, run: &Run) -> Result<String> {
        let bytes = read_all(&mut self.response, run).context(|| &self.request)?;
        self.decode(&bytes)
    }

    pub fn decode(&self, bytes: &[u8]) -> Result<String> {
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

/// A failure as a bad row, whose message may reach a file. A stop is no fault of the row's.
pub fn bad_row(mut error: Error, run: &Run) -> Result<BadRow> {
    if error.kind != ErrorKind::Failure {
        return Err(error);
    }
    error.message = run.mask(std::mem::take(&mut error.message))?;
    Ok(BadRow::new(0, error))
}
