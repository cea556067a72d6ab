//! Sending a request: time limits, redirects, and trying again.

use std::time::Duration;

use reqwest::{
    Method, Proxy, StatusCode, Url,
    blocking::{Request, Response},
    header::RETRY_AFTER,
    redirect::{Attempt, Policy},
};
use rowmill_sdk::{Period, Template, prelude::*};
use rowmill_sdk_net::{
    retry::{Retries, asked_wait},
    tls::{self, Trust},
};

/// How long tidying up may take.
const TIDYING_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_REDIRECTS: usize = 10;

/// The `errorCode`s of a request that got no status.
pub const NO_CONNECTION: &str = "no_connection";
pub const NO_ANSWER: &str = "no_answer";

/// How requests travel.
#[settings]
#[derive(Clone, rowmill_sdk::serde::Serialize)]
pub struct Transport {
    /// How long to wait for a connection.
    #[default(Period(Duration::from_secs(30)))]
    connect_timeout: Period,
    /// How long to wait for an answer, and for each further piece of it.
    #[default(Period(Duration::from_secs(60)))]
    read_timeout: Period,
    /// How often a request is tried again, after a pause that doubles, or that `Retry-After` sets.
    #[default(3)]
    retries: u32,
    /// The PEM file of the authorities to trust, in place of the machine's.
    ca_file: Option<FilePath>,
    /// The URL of a proxy. By default, `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` decide.
    proxy: Option<Template>,
}

/// Which redirects are followed. None leads from HTTPS to HTTP, or turns a write into a read.
#[settings]
pub enum Redirects {
    /// None.
    None,
    /// Those that stay on the server.
    SameServer,
    /// Those to other servers too, which get all the headers but `Authorization` and `Cookie`.
    Any,
}

impl Redirects {
    fn allows(self, attempt: &Attempt, keeps_method: bool) -> bool {
        let (Some(from), to) = (attempt.previous().last(), attempt.url()) else { return false };
        let is_upgrade = from.host() == to.host() && from.port().or(to.port()).is_none();
        let is_wanted = match self {
            Self::None => false,
            Self::SameServer => from.origin() == to.origin() || is_upgrade,
            Self::Any => true,
        };
        // After a 301 or a 302, clients send a GET in place of a POST, and the data would be lost.
        let loses_data = keeps_method && matches!(attempt.status().as_u16(), 301 | 302);
        is_wanted && !loses_data && (from.scheme(), to.scheme()) != ("https", "http")
    }
}

#[derive(Clone)]
pub struct Client {
    inner: reqwest::blocking::Client,
    transport: Transport,
}

impl Transport {
    /// A client for requests with this `method`.
    pub fn client(&self, redirects: Redirects, method: &Method) -> Result<Client> {
        let writes = !method.is_safe();
        let policy = Policy::custom(move |attempt| match redirects.allows(&attempt, writes) {
            true if attempt.previous().len() > MAX_REDIRECTS => attempt.error("too many redirects"),
            true => attempt.follow(),
            false => attempt.stop(),
        });
        let mut builder = reqwest::blocking::Client::builder()
            .tls_backend_preconfigured(tls::client(
                Trust::of_ca_file(self.ca_file.as_deref()),
                tls::DEFAULT_VERSIONS,
            )?)
            .user_agent(concat!("Rowmill/", env!("CARGO_PKG_VERSION")))
            .redirect(policy)
            .referer(false)
            .connect_timeout(self.connect_timeout.0)
            .timeout(self.read_timeout.0)
            // A write on a connection that the server has just closed could not be tried again.
            .pool_idle_timeout(Duration::from_secs(4));
        if let Some(proxy) = &self.proxy {
            let proxy = Proxy::all(proxy.to_url()).map_err(|_| error!("this is not a URL").at(["proxy"]))?;
            builder = builder.proxy(proxy);
        }
        Ok(Client { inner: builder.build()?, transport: self.clone() })
    }
}

impl Client {
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// Sends what `request` builds, which it does anew for each try. The last answer is given,
    /// whatever its status. Unless it `is_repeatable`, a request is sent again only if the server
    /// can't have acted on it.
    pub fn send(
        &self,
        request: impl Fn(&reqwest::blocking::Client) -> Result<Request>,
        is_repeatable: bool,
        run: &Run,
    ) -> Result<Response> {
        let mut retries = Retries::new(self.transport.retries);
        let sleep = |wait| run.sleep(wait);
        loop {
            run.check_stopped()?;
            let request = request(&self.inner)?;
            let shown = describe(request.method(), request.url());
            match self.inner.execute(request) {
                Ok(response) => {
                    let retry_after =
                        response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
                    let cause = || error!("{shown}: the server answered {}", response.status());
                    let may_repeat = calls_for_retry(response.status(), retry_after, is_repeatable);
                    if !(may_repeat && retries.wait(&cause(), retry_after, sleep)?) {
                        return Ok(response);
                    }
                }
                Err(error) => {
                    let may_repeat = error.is_connect() || (is_repeatable && !error.is_redirect());
                    let code = if error.is_connect() { NO_CONNECTION } else { NO_ANSWER };
                    let cause = self.unanswered(error).with_code(code).context(shown);
                    if !(may_repeat && !tls::is_distrust(&cause) && retries.wait(&cause, None, sleep)?) {
                        return Err(cause);
                    }
                }
            }
        }
    }

    /// For tidying up after a failure or a stop, when nothing more can be done if it fails too.
    pub fn delete_once(&self, url: Url) {
        let _ = self.inner.delete(url).timeout(TIDYING_TIMEOUT).send();
    }

    fn unanswered(&self, error: reqwest::Error) -> Error {
        let Transport { connect_timeout, read_timeout, .. } = self.transport;
        match (error.is_connect(), error.is_timeout()) {
            (true, true) => error!("could not connect in {:?}", connect_timeout.0),
            (false, true) => {
                error!("the server gave no answer in {:?}", read_timeout.0).help("raise `read_timeout`")
            }
            _ => tls::explained(error.without_url().into(), "ca_file"),
        }
    }
}

/// A request as messages show it. The query is left out, since keys travel there.
pub fn describe(method: &Method, url: &Url) -> String {
    format!("{method} {}{}", url.origin().ascii_serialization(), url.path())
}

/// Whether an answer says that the request may be sent again.
fn calls_for_retry(status: StatusCode, retry_after: Option<&str>, is_repeatable: bool) -> bool {
    match status {
        StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::SERVICE_UNAVAILABLE => is_repeatable || retry_after.and_then(asked_wait).is_some(),
        status => is_repeatable && matches!(status.as_u16(), 408 | 500 | 502 | 504),
    }
}
