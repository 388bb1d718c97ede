//! A closed-loop load over HTTP/1.1 and TLS, with keep-alive.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{CONTENT_TYPE, HOST};
use hyper_util::rt::TokioIo;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use testbed::Process;
use tokio::net::TcpStream;
use tokio::task::LocalSet;
use tokio_rustls::TlsConnector;

use crate::report::percentile;
use crate::usage::cpu_seconds;

const PATIENCE: Duration = Duration::from_secs(30);

/// One route of one server.
#[derive(Clone, Copy)]
pub struct Endpoint<'a> {
    pub name: &'static str,
    pub process: &'a Process,
    pub port: u16,
    pub path: &'static str,
    pub ca_pem: &'a str,
}

pub struct Burst {
    pub cpu_ms: f64,
    pub p99_ms: f64,
    pub per_second: f64,
}

impl Endpoint<'_> {
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}{}", self.port, self.path)
    }

    /// The `response` to one review.
    pub async fn ask(&self, review: &Bytes) -> Result<Value> {
        let reply = LocalSet::new().run_until(async { self.post(&mut self.connect().await?, review).await }).await?;
        Ok(serde_json::from_slice::<Value>(&reply)?["response"].take())
    }

    /// Each client sends its next review as soon as it has an answer. All of them share one thread.
    pub async fn burst(&self, review: &Bytes, clients: usize, length: Duration) -> Result<Burst> {
        let run = async {
            let mut connections = try_join_all((0..clients).map(|_| self.connect())).await?;
            let expected = try_join_all(connections.iter_mut().map(|one| self.post(one, review))).await?.remove(0);
            let (cpu_before, started) = (cpu_seconds(self.process)?, Instant::now());
            let client = async |mut connection| {
                let mut latencies = Vec::new();
                while started.elapsed() < length {
                    let sent = Instant::now();
                    let reply = self.post(&mut connection, review).await?;
                    latencies.push(sent.elapsed().as_secs_f64() * 1e3);
                    ensure!(reply == expected, "{} changed its answer under load: {reply:?}", self.name);
                }
                anyhow::Ok(latencies)
            };
            let latencies = try_join_all(connections.into_iter().map(client)).await?.concat();
            let count = latencies.len() as f64;
            Ok(Burst {
                cpu_ms: (cpu_seconds(self.process)? - cpu_before) * 1e3 / count,
                per_second: count / started.elapsed().as_secs_f64(),
                p99_ms: percentile(latencies, 99),
            })
        };
        let bounded = tokio::time::timeout(length + PATIENCE, LocalSet::new().run_until(run)).await;
        bounded.with_context(|| format!("{} stopped answering", self.name))?
    }

    async fn connect(&self) -> Result<SendRequest<Full<Bytes>>> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.ca_pem.as_bytes())?)?;
        // The suite that an API server prefers.
        let mut provider = super::tls_provider();
        provider.cipher_suites = vec![rustls::crypto::ring::cipher_suite::TLS13_AES_128_GCM_SHA256];
        let config =
            rustls::ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
        let tls = TlsConnector::from(Arc::new(config.with_root_certificates(roots).with_no_client_auth()));
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await?;
        stream.set_nodelay(true)?;
        let stream = tls.connect(Ipv4Addr::LOCALHOST.into(), stream).await?;
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::task::spawn_local(connection);
        Ok(sender)
    }

    async fn post(&self, connection: &mut SendRequest<Full<Bytes>>, review: &Bytes) -> Result<Bytes> {
        let request = Request::post(self.path).header(HOST, "127.0.0.1").header(CONTENT_TYPE, "application/json");
        connection.ready().await?;
        let response = connection.send_request(request.body(Full::new(review.clone()))?).await?;
        if !response.status().is_success() {
            return Err(anyhow::Error::msg(response.status()).context(format!("{} gave no verdict", self.name)));
        }
        Ok(response.into_body().collect().await?.to_bytes())
    }
}
