//! The serving certificate, which follows its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Context;
use arc_swap::ArcSwap;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;
use x509_cert::der::Decode;

/// A Secret volume changes by a symlink swap that file watches miss, so the contents are polled.
const POLL_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Certificate {
    paths: [PathBuf; 2],
    /// The last good pair.
    serving: ArcSwap<Pair>,
    failed_reloads: AtomicU64,
}

#[derive(Debug)]
struct Pair {
    key: Arc<CertifiedKey>,
    /// Unix seconds.
    expiry: u64,
}

impl Certificate {
    pub async fn load(certificate: PathBuf, key: PathBuf) -> anyhow::Result<Self> {
        let paths = [certificate, key];
        Ok(Self { serving: ArcSwap::from_pointee(read(&paths).await?), paths, failed_reloads: AtomicU64::new(0) })
    }

    /// Serves this certificate, and asks callers for one of their own if `client_ca` names their authorities.
    pub fn acceptor(self: Arc<Self>, client_ca: Option<&Path>) -> anyhow::Result<TlsAcceptor> {
        let callers = match client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(path) => {
                verifier(path).with_context(|| format!("cannot use the authorities in {}", path.display()))?
            }
        };
        let mut config = rustls::ServerConfig::builder_with_provider(crate::runtime::tls::provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(callers)
            .with_cert_resolver(self);
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(TlsAcceptor::from(Arc::new(config)))
    }

    pub fn expiry(&self) -> u64 {
        self.serving.load().expiry
    }

    pub fn failed_reloads(&self) -> u64 {
        self.failed_reloads.load(Ordering::Relaxed)
    }

    pub async fn follow(&self) -> std::convert::Infallible {
        let mut last_error = String::new();
        loop {
            tokio::time::sleep(POLL_PERIOD).await;
            match read(&self.paths).await {
                Ok(pair) => {
                    last_error.clear();
                    if pair.key.cert != self.serving.load().key.cert {
                        tracing::info!(expiry = pair.expiry, "serving a new certificate");
                        self.serving.store(Arc::new(pair));
                    }
                }
                Err(error) => {
                    self.failed_reloads.fetch_add(1, Ordering::Relaxed);
                    let error = format!("{error:#}");
                    if error != last_error {
                        tracing::warn!(error, "keeping the last good certificate");
                    }
                    last_error = error;
                }
            }
        }
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.serving.load().key.clone())
    }
}

fn verifier(authorities: &Path) -> anyhow::Result<Arc<dyn rustls::server::danger::ClientCertVerifier>> {
    let mut roots = rustls::RootCertStore::empty();
    for authority in CertificateDer::pem_file_iter(authorities)? {
        roots.add(authority?)?;
    }
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), crate::runtime::tls::provider()).build()?)
}

async fn read([certificate_path, key_path]: &[PathBuf; 2]) -> anyhow::Result<Pair> {
    let (certificate_name, key_name) = (certificate_path.display(), key_path.display());
    let pem = tokio::fs::read(certificate_path).await.with_context(|| format!("cannot read {certificate_name}"))?;
    let chain = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    let leaf = chain.first().and_then(|leaf| x509_cert::Certificate::from_der(leaf).ok());
    let leaf = leaf.with_context(|| format!("{certificate_name} is not a whole PEM certificate"))?;

    let pem = tokio::fs::read(key_path).await.with_context(|| format!("cannot read {key_name}"))?;
    let key = PrivateKeyDer::from_pem_slice(&pem)
        .ok()
        .with_context(|| format!("{key_name} is not a whole PEM private key"))?;
    let key = CertifiedKey::from_der(chain, key, &crate::runtime::tls::provider())
        .with_context(|| format!("{key_name} is not the key of {certificate_name}"))?;
    Ok(Pair { key: Arc::new(key), expiry: leaf.tbs_certificate.validity.not_after.to_unix_duration().as_secs() })
}
