//! The floor: axum and rustls, which read the body, find the uid and allow.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::{CERT, KEY};

pub async fn serve(port: u16) -> Result<Infallible> {
    let (cert, key) = (CertificateDer::from_pem_file(CERT)?, PrivateKeyDer::from_pem_file(KEY)?);
    let config = rustls::ServerConfig::builder_with_provider(super::tls_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![cert], key)?;
    let tls = TlsAcceptor::from(Arc::new(config));
    let routes = axum::Router::new().fallback(async |body: Bytes| ([(CONTENT_TYPE, "application/json")], allow(&body)));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let (handshake, service) = (tls.accept(stream), TowerToHyperService::new(routes.clone()));
        tokio::spawn(async move {
            anyhow::Ok(http1::Builder::new().serve_connection(TokioIo::new(handshake.await?), service).await?)
        });
    }
}

/// An API server writes the request's uid first.
fn allow(body: &[u8]) -> String {
    let start = String::from_utf8_lossy(&body[..body.len().min(256)]);
    let uid = start.split_once(r#""uid":""#).and_then(|(_, rest)| rest.split('"').next()).unwrap_or_default();
    format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":"{uid}","allowed":true}}}}"#
    )
}
