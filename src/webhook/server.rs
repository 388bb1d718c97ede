//! Accepting connections, within limits, and letting them go without failing a request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::certificate::Certificate;

/// An API server opens one for each request in flight, and by default has at most 200 writes in flight.
pub const MAX_CONNECTIONS: usize = 768;
/// For the TLS handshake and the first request's headers.
const FIRST_REQUEST: Duration = Duration::from_secs(5);
/// Longer than the API server's own 90 s, so that it is never we who close a connection that it is about to use.
const IDLE: Duration = Duration::from_secs(120);
const LAST_REQUESTS: Duration = Duration::from_secs(10);
/// Bounds the headers too.
const READ_BUFFER_BYTES: usize = 64 << 10;

/// Serves until `stop` ends, then finishes the requests in flight. Once `leaving`, no connection is kept alive.
pub async fn serve(
    listener: TcpListener,
    certificate: Arc<Certificate>,
    routes: Router,
    leaving: &CancellationToken,
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let mut config = rustls::ServerConfig::builder_with_provider(crate::tls::provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    let (tls, places, open) =
        (TlsAcceptor::from(Arc::new(config)), Arc::new(Semaphore::new(MAX_CONNECTIONS)), GracefulShutdown::new());

    let (mut stop, mut is_full) = (std::pin::pin!(stop), false);
    loop {
        let stream = match tokio::select! { accepted = listener.accept() => accepted, () = &mut stop => break } {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let place = places.clone().try_acquire_owned();
        if place.is_err() && !is_full {
            tracing::warn!(limit = MAX_CONNECTIONS, "too many connections; closing new ones");
        }
        is_full = place.is_err();
        if let Ok(place) = place {
            let connection = converse(stream, tls.clone(), routes.clone(), leaving.clone(), open.watcher());
            tokio::spawn(async move {
                connection.await;
                drop(place);
            });
        }
    }
    drop(listener);
    if timeout(LAST_REQUESTS, open.shutdown()).await.is_err() {
        tracing::warn!("gave up on the last requests");
    }
    Ok(())
}

async fn converse(stream: TcpStream, tls: TlsAcceptor, routes: Router, leaving: CancellationToken, watcher: Watcher) {
    let first_request_by = Instant::now() + FIRST_REQUEST;
    let _best_effort = stream.set_nodelay(true);
    let stream = match timeout_at(first_request_by, tls.accept(stream)).await {
        Ok(Ok(stream)) => stream,
        Ok(Err(error)) => return tracing::debug!(%error, "a TLS handshake failed"),
        Err(_) => return,
    };
    let (routes, has_asked) = (TowerToHyperService::new(routes), AtomicBool::new(false));
    let service = service_fn(|request| {
        has_asked.store(true, Ordering::Relaxed);
        let (response, leaving) = (routes.call(request), leaving.clone());
        async move {
            response.await.map(|mut response| {
                if leaving.is_cancelled() {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(READ_BUFFER_BYTES);
    let stays_silent = async {
        sleep_until(first_request_by).await;
        if has_asked.load(Ordering::Relaxed) {
            std::future::pending::<()>().await;
        }
    };
    tokio::select! {
        _ended = watcher.watch(http.serve_connection(TokioIo::new(stream), service)) => {}
        () = stays_silent => {}
    }
}
