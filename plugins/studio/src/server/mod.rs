//! `rowmill studio`: the page and its calls, on this machine alone.

mod guard;

use std::{
    convert::Infallible,
    io::{self, Write},
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    sync::Arc,
    thread,
    time::Duration,
};

use guard::Guard;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Method, Request, StatusCode,
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use rowmill_sdk::{Context, Result, bail, error, tracing};
use serde_json::{Value as Json, json};

use crate::{
    api::{self, Studio},
    catalogue::Catalogue,
    folder::Folder,
    random_text,
};

/// The page's files by name. There are none in a build without Node.
const ASSETS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));
/// Twice the limit on a job's file, since JSON escapes some of its text.
const MOST_REQUEST_BYTES: usize = 128 << 20;

type Response = hyper::Response<Full<Bytes>>;

/// Draw, preview and run jobs in the browser
#[derive(clap::Parser)]
#[command(bin_name = "rowmill studio", no_binary_name = true)]
pub struct Arguments {
    /// The folder of the jobs. Studio edits nothing outside it
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// The port to listen on [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The kernel has read this already.
    #[arg(long, hide = true)]
    packs: Vec<PathBuf>,
}

struct Server {
    guard: Guard,
    studio: Studio,
    /// Lets the code editor add its style sheet, which the content security policy would refuse.
    nonce: String,
}

pub fn main(Arguments { folder, no_open, port, .. }: Arguments) -> Result<()> {
    if ASSETS.is_empty() {
        return Err(error!("this Rowmill was built without Studio's page, which takes Node and the npm registry").help(
            "use a release archive, or install Node 20.19 or later and build again with ROWMILL_STUDIO=required",
        ));
    }
    if folder.is_file() {
        bail!("{} is a file, and Studio opens the folder that holds the jobs", folder.display());
    }
    let studio = Studio::new(Folder::open(&folder)?);
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).context(|| "can't listen")?;
    let guard = Guard::new(socket.local_addr()?.port())?;
    // The packs load while the browser starts.
    thread::Builder::new().spawn(Catalogue::get)?;

    writeln!(io::stdout(), "{}", guard.address("token", &guard.token))?;
    tracing::info!("Studio is at the address above. Ctrl-C ends it");
    if !no_open && let Err(cause) = open::that_detached(guard.address("ticket", &guard.issue_ticket()?)) {
        tracing::warn!("can't open a browser, so open that address yourself: {cause}");
    }
    socket.set_nonblocking(true)?;
    let server = Arc::new(Server { guard, studio, nonce: random_text(16)? });
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(server.listen(socket))
}

impl Server {
    async fn listen(self: Arc<Self>, socket: TcpListener) -> Result<()> {
        let socket = tokio::net::TcpListener::from_std(socket)?;
        loop {
            let Ok(stream) =
                socket.accept().await.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream))
            else {
                // Running out of file handles passes.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let server = self.clone();
            let service = service_fn(move |request| server.clone().answer(request));
            tokio::spawn(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .serve_connection(TokioIo::new(stream), service),
            );
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        let refusal = |status, text: &str| self.json(status, &json!({ "error": text }));
        let headers = request.headers();
        Ok(match (request.method(), request.uri().path()) {
            _ if !self.guard.is_same_site(headers) => {
                refusal(StatusCode::FORBIDDEN, "only Studio's own page may ask")
            }
            (&Method::GET, path) => {
                self.asset(path).unwrap_or_else(|| refusal(StatusCode::NOT_FOUND, "there is no such page"))
            }
            (&Method::POST, "/token") if self.guard.redeems_ticket(headers) => {
                self.json(StatusCode::OK, &json!(self.guard.token))
            }
            (&Method::POST, "/api") if self.guard.has_token(headers) => {
                match self.clone().call(request).await {
                    Ok(answer) => self.json(StatusCode::OK, &answer),
                    Err(error) => self.json(StatusCode::UNPROCESSABLE_ENTITY, &api::failure(&error)),
                }
            }
            _ => refusal(StatusCode::UNAUTHORIZED, "open the address that `rowmill studio` has printed"),
        })
    }

    async fn call(self: Arc<Self>, request: Request<Incoming>) -> Result<Json> {
        let body = Limited::new(request.into_body(), MOST_REQUEST_BYTES).collect().await;
        let call = serde_json::from_slice(&body.map_err(|cause| error!("{cause}"))?.to_bytes())?;
        tokio::task::spawn_blocking(move || self.studio.answer(call)).await?
    }

    fn asset(&self, path: &str) -> Option<Response> {
        let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
        let &(name, bytes) = ASSETS.iter().find(|(name, _)| *name == wanted)?;
        let (kind, body) = match name.rsplit_once('.')?.1 {
            "html" => ("text/html", String::from_utf8_lossy(bytes).replace("%NONCE%", &self.nonce).into()),
            "js" => ("text/javascript", bytes.into()),
            "css" => ("text/css", bytes.into()),
            "svg" => ("image/svg+xml", bytes.into()),
            _ => ("text/plain", bytes.into()),
        };
        Some(self.respond(StatusCode::OK, kind, body))
    }

    fn json(&self, status: StatusCode, body: &Json) -> Response {
        self.respond(status, "application/json", body.to_string().into())
    }

    fn respond(&self, status: StatusCode, kind: &str, body: Bytes) -> Response {
        let policy = format!(
            "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{}'; img-src 'self'; connect-src 'self'; \
             base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
            self.nonce
        );
        let response = hyper::Response::builder()
            .status(status)
            .header("content-type", format!("{kind}; charset=utf-8"))
            .header("content-security-policy", policy)
            .header("x-content-type-options", "nosniff")
            .header("cross-origin-resource-policy", "same-origin")
            .header("cross-origin-opener-policy", "same-origin")
            .header("referrer-policy", "no-referrer")
            .header("cache-control", "no-store");
        response.body(Full::new(body)).expect("the headers are valid")
    }
}
