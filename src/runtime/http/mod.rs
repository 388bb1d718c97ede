//! Serves HTTP within limits, and lets connections go without failing a request.

mod connections;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

use self::connections::{Conversation, Conversations, Phase};

const LAST_REQUESTS: Duration = Duration::from_secs(10);
/// Bounds the headers too.
const READ_BUFFER_BYTES: usize = 64 << 10;

/// The address that a request came from, among its extensions.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

pub struct Server {
    pub routes: Router,
    pub tls: Option<TlsAcceptor>,
    pub most_connections: usize,
    pub idle: Duration,
    /// Once it is cancelled, no connection is kept alive.
    pub leaving: CancellationToken,
}

impl Server {
    /// Serves until `stop` ends, then finishes the requests in flight.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let (mut connections, graceful) = (Conversations::new(self.most_connections), GracefulShutdown::new());
        let (server, mut stop) = (Arc::new(self), std::pin::pin!(stop));
        loop {
            match tokio::select! { accepted = listener.accept() => accepted, () = &mut stop => break } {
                Ok((stream, peer)) => {
                    let connection = connections.admit(peer.ip().to_canonical());
                    tokio::spawn(server.clone().attend(stream, connection, graceful.watcher()));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(listener);
        if timeout(LAST_REQUESTS, graceful.shutdown()).await.is_err() {
            tracing::warn!("gave up on the last requests");
        }
    }

    async fn attend(self: Arc<Self>, stream: TcpStream, connection: Arc<Conversation>, watcher: Watcher) {
        let _best_effort = stream.set_nodelay(true);
        let heard = connection.clone();
        let stream = InspectReader::new(stream, move |bytes| heard.hear(bytes));
        let conversation = async {
            let Some(tls) = &self.tls else { return self.converse(stream, &connection, watcher).await };
            match tls.accept(stream).await {
                Ok(stream) => self.converse(stream, &connection, watcher).await,
                Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
            }
        };
        tokio::select! { () = conversation => {}, () = connection.overstays(self.idle) => {} }
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
        connection: &Arc<Conversation>,
        watcher: Watcher,
    ) {
        let routes = TowerToHyperService::new(self.routes.clone());
        let service = service_fn(|mut request| {
            connection.enter(Phase::Answering);
            request.extensions_mut().insert(Peer(connection.peer));
            let (response, connection, leaving) = (routes.call(request), connection.clone(), self.leaving.clone());
            async move {
                response.await.map(|mut response| {
                    connection.enter(Phase::Idle);
                    // After an error some of the body may be unread, and then the socket is closed: say so.
                    if leaving.is_cancelled() || !response.status().is_success() {
                        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                    }
                    response
                })
            }
        });
        let mut http = http1::Builder::new();
        http.header_read_timeout(None).max_buf_size(READ_BUFFER_BYTES);
        let _ended = watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await;
    }
}
