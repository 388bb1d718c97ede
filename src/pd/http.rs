//! One HTTP exchange with PD, bounded in time and size.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Bytes;
use hyper::{Method, Request, Uri, header};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::PdError;
use crate::json::cost::CostLimit;
use crate::values::text::echo;

/// Room for some 25,000 placement rules or 8,000 stores.
pub const MAX_REPLY_BYTES: usize = 8 << 20;

/// What PD's members say, in their various releases, when none of them leads.
const NO_LEADER: [&str; 3] = ["no leader", "leader is nil", "redirect failed"];

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: Bytes,
}

impl Reply {
    /// The body of a 200, or the error that another status stands for.
    pub fn success(self) -> Result<Bytes, PdError> {
        if self.status == 200 {
            return Ok(self.body);
        }
        let text = String::from_utf8_lossy(&self.body[..self.body.len().min(1024)]);
        Err(if self.status >= 500 && NO_LEADER.iter().any(|phrase| text.contains(phrase)) {
            PdError::NoLeader
        } else if text.contains("not bootstrapped") {
            PdError::NotBootstrapped
        } else {
            PdError::Refused { status: self.status, text: echo(text.trim().trim_matches('"')) }
        })
    }

    /// A tenant can run anything as its PD, so a reply is bounded like any other input.
    pub fn json<T: DeserializeOwned>(self, budget: CostLimit) -> Result<T, PdError> {
        let body = self.success()?;
        let json = str::from_utf8(&body).map_err(|_| PdError::Malformed)?;
        budget.check(json).map_err(|_| PdError::Malformed)?;
        serde_json::from_str(json).map_err(|_| PdError::Malformed)
    }
}

pub(super) struct Call<'a> {
    pub method: Method,
    pub url: &'a str,
    pub body: Option<&'a serde_json::Value>,
    /// Keeps a follower from passing the request on to the leader.
    pub answer_locally: bool,
}

fn unreachable(error: impl ToString) -> PdError {
    PdError::Unreachable(error.to_string())
}

impl Call<'_> {
    pub async fn send(self, tls: Option<&Arc<ClientConfig>>, timeout: Duration) -> Result<Reply, PdError> {
        tokio::time::timeout(timeout, self.connect_and_send(tls)).await.unwrap_or(Err(PdError::Timeout))
    }

    async fn connect_and_send(self, tls: Option<&Arc<ClientConfig>>) -> Result<Reply, PdError> {
        let url: Uri = self.url.parse().map_err(unreachable)?;
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let tls = match url.scheme_str() {
            Some("https") => Some(tls.ok_or_else(|| PdError::Credentials("there is no client certificate".into()))?),
            _ => None,
        };
        let port = url.port_u16().unwrap_or(if tls.is_some() { 443 } else { 80 });
        let stream = TcpStream::connect((host, port)).await.map_err(unreachable)?;
        stream.set_nodelay(true).map_err(unreachable)?;
        let Some(config) = tls else { return self.exchange(&url, stream).await };
        let server = ServerName::try_from(host.to_owned()).map_err(unreachable)?;
        self.exchange(&url, TlsConnector::from(config.clone()).connect(server, stream).await.map_err(unreachable)?)
            .await
    }

    async fn exchange(self, url: &Uri, stream: impl AsyncRead + AsyncWrite + Unpin) -> Result<Reply, PdError> {
        let mut request = Request::builder()
            .method(self.method)
            .uri(url.path_and_query().map_or("/", |path| path.as_str()))
            .header(header::HOST, url.authority().map_or("", |authority| authority.as_str()))
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::CONNECTION, "close");
        if self.answer_locally {
            request = request.header("PD-Allow-follower-handle", "true");
        }
        let body = Full::new(Bytes::from(self.body.map(ToString::to_string).unwrap_or_default()));
        let request = request.body(body).map_err(unreachable)?;

        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(unreachable)?;
        let reply = async move {
            let response = sender.send_request(request).await.map_err(unreachable)?;
            let status = response.status().as_u16();
            match Limited::new(response.into_body(), MAX_REPLY_BYTES).collect().await {
                Ok(body) => Ok(Reply { status, body: body.to_bytes() }),
                Err(error) if error.is::<LengthLimitError>() => Err(PdError::TooLarge),
                Err(error) => Err(unreachable(error)),
            }
        };
        // The connection is driven here and not in a task, so that it ends when the caller gives up.
        let drive = async {
            let _closed = connection.await;
            std::future::pending().await
        };
        tokio::select! { reply = reply => reply, never = drive => never }
    }
}
