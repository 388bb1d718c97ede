//! A small HTTP client, for talking to the webhook without an API server in between.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::Result;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Bytes;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use testbed::Identity;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    /// The server's certificate.
    pub leaf: Vec<u8>,
}

/// Where a connection comes from, and the certificate that it presents.
#[derive(Default)]
pub struct Caller {
    pub address: Option<IpAddr>,
    pub identity: Option<Identity>,
}

pub async fn tls_stream(port: u16, ca_pem: &str, caller: &Caller) -> Result<TlsStream<TcpStream>> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(ca_pem.as_bytes())?)?;
    let config = rustls::ClientConfig::builder_with_provider(tidb_guard::runtime::tls::provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let config = match &caller.identity {
        None => config.with_no_client_auth(),
        Some(own) => config.with_client_auth_cert(
            vec![CertificateDer::from_pem_slice(own.cert_pem.as_bytes())?],
            PrivateKeyDer::from_pem_slice(own.key_pem.as_bytes())?,
        )?,
    };
    let socket = TcpSocket::new_v4()?;
    caller.address.map_or(Ok(()), |address| socket.bind((address, 0).into()))?;
    let stream = socket.connect(([127, 0, 0, 1], port).into()).await?;
    stream.set_nodelay(true)?;
    Ok(TlsConnector::from(Arc::new(config)).connect("127.0.0.1".try_into()?, stream).await?)
}

pub async fn get_plain(port: u16, path: &str) -> Result<(u16, String)> {
    let mut connection = Connection::over(TcpStream::connect(("127.0.0.1", port)).await?, Vec::new()).await?;
    connection.send(Request::get(path), String::new()).await
}

impl Connection {
    pub async fn open(port: u16, ca_pem: &str, caller: &Caller) -> Result<Self> {
        let stream = tls_stream(port, ca_pem, caller).await?;
        let leaf = stream.get_ref().1.peer_certificates().unwrap()[0].to_vec();
        Self::over(stream, leaf).await
    }

    async fn over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, leaf: Vec<u8>) -> Result<Self> {
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self { sender, leaf })
    }

    pub async fn post(&mut self, path: &str, body: String) -> Result<(u16, String)> {
        self.send(Request::post(path), body).await
    }

    /// Whether the server has kept the connection alive after its last reply.
    pub async fn is_kept(&mut self) -> bool {
        self.sender.ready().await.is_ok()
    }

    async fn send(&mut self, request: hyper::http::request::Builder, body: String) -> Result<(u16, String)> {
        self.sender.ready().await?;
        let response = self.sender.send_request(request.header("host", "127.0.0.1").body(Full::from(body))?).await?;
        let status = response.status().as_u16();
        Ok((status, String::from_utf8(response.into_body().collect().await?.to_bytes().to_vec())?))
    }
}
