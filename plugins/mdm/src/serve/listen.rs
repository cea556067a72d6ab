//! Connections, TLS, and the limits on a request.

use std::{net::TcpListener as StdListener, path::Path, sync::Arc, time::Duration};

use http_body_util::BodyExt;
use hyper::{
    Request, Response, StatusCode,
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use rowmill_sdk::{Context, Result};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::{Notify, Semaphore},
    task::spawn_blocking,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::{Service, TEXT, failure, reply, unauthorized};

const MAX_CONNECTIONS: usize = 256;
/// How long a client may take over a handshake, its headers or the next piece of its body.
const PATIENCE: Duration = Duration::from_secs(20);
/// A body this many times the limit is still read and thrown away, so that its sender sees the refusal.
const DRAINED: usize = 4;

pub struct Listening {
    pub socket: StdListener,
    pub tls: Option<TlsAcceptor>,
    /// In bytes.
    pub max_request: usize,
}

impl Listening {
    pub fn tls_from(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
        let chain = CertificateDer::pem_file_iter(certificate)
            .and_then(Iterator::collect)
            .context(|| certificate.display())?;
        let key = PrivateKeyDer::from_pem_file(key).context(|| key.display())?;
        let builder = ServerConfig::builder_with_provider(rowmill_sdk_net::tls::cryptography());
        let config =
            builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key);
        Ok(Arc::new(config.context(|| certificate.display())?).into())
    }
}

/// Calls `ready`, and serves until the process is told to stop. It then closes the hub, which leaves
/// that as one file.
pub fn listen(listening: Listening, service: Service, ready: impl FnOnce() -> Result<()>) -> Result<()> {
    let (service, stop) = (Arc::new(service), Arc::new(Notify::new()));
    listening.socket.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        tokio::spawn(accept(
            TcpListener::from_std(listening.socket)?,
            listening.tls,
            listening.max_request,
            service.clone(),
        ));
        tokio::spawn(expire_transactions(service.clone()));
        #[cfg(unix)]
        {
            use tokio::signal::unix::{SignalKind, signal};
            let (mut terminate, stop) = (signal(SignalKind::terminate())?, stop.clone());
            tokio::spawn(async move { terminate.recv().await.map(|()| stop.notify_one()) });
        }
        let interrupt = stop.clone();
        tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| interrupt.notify_one()) });
        ready()?;
        stop.notified().await;
        Ok(())
    })
}

async fn expire_transactions(service: Arc<Service>) -> Result<()> {
    loop {
        sleep(Duration::from_millis(500)).await;
        let service = service.clone();
        spawn_blocking(move || service.sessions.expire()).await??;
    }
}

async fn accept(socket: TcpListener, tls: Option<TlsAcceptor>, max_request: usize, service: Arc<Service>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok(stream) =
            socket.accept().await.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream))
        else {
            // Running out of file handles passes.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (tls, service) = (tls.clone(), service.clone());
        tokio::spawn(async move {
            match tls {
                None => converse(stream, max_request, service).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                        converse(stream, max_request, service).await;
                    }
                }
            }
            drop(place);
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, max_request: usize, service: Arc<Service>) {
    let answer = service_fn(|request| {
        let response = answer(request, max_request, service.clone());
        async {
            Ok::<_, hyper::Error>(response.await.unwrap_or_else(|error| failure(&error, TEXT, str::to_owned)))
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(64 << 10);
    // A broken connection is its client's concern.
    let _ = builder.serve_connection(TokioIo::new(stream), answer).await;
}

async fn answer(
    request: Request<Incoming>,
    max_request: usize,
    service: Arc<Service>,
) -> Result<Response<String>> {
    let (head, body) = request.into_parts();
    let (headers, guard) = (head.headers.clone(), service.clone());
    // No body is kept until its sender is known.
    let Some(user) = spawn_blocking(move || guard.authenticate(&headers)).await?? else {
        return Ok(unauthorized());
    };
    let Some(body) = read_body(body, max_request).await? else {
        let text = format!("a request may have {max_request} bytes at most\n");
        return Ok(reply(StatusCode::PAYLOAD_TOO_LARGE, TEXT, text));
    };
    spawn_blocking(move || service.respond(&user, &Request::from_parts(head, body))).await?
}

/// The body, unless it is above `limit`.
async fn read_body(mut body: Incoming, limit: usize) -> Result<Option<Vec<u8>>> {
    let (mut bytes, mut size) = (Vec::new(), 0);
    while (size as u64).saturating_add(body.size_hint().lower()) <= limit.saturating_mul(DRAINED) as u64 {
        let Some(frame) = timeout(PATIENCE, body.frame()).await.context(|| "waiting for the request")? else {
            return Ok((size <= limit).then_some(bytes));
        };
        let piece = frame?.into_data().unwrap_or_default();
        size += piece.len();
        if size <= limit {
            bytes.extend_from_slice(&piece);
        }
    }
    Ok(None)
}
