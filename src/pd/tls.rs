//! The client certificate for a cluster with `tlsCluster.enabled`.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::ByteString;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::PdError;

pub type SecretData = BTreeMap<String, ByteString>;

/// Trusts the Secret's CA alone, and presents its certificate.
pub fn client_config(secret: &SecretData) -> Result<Arc<ClientConfig>, PdError> {
    let unusable = |key: &str| PdError::Credentials(format!("its client Secret has no usable {key}"));
    let entry = |key: &str| secret.get(key).map_or(&[][..], |bytes| &bytes.0);
    let certificates = |key: &str| {
        let parsed = CertificateDer::pem_slice_iter(entry(key)).collect::<Result<Vec<_>, _>>();
        parsed.ok().filter(|chain| !chain.is_empty()).ok_or_else(|| unusable(key))
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates("ca.crt")?);
    let key = PrivateKeyDer::from_pem_slice(entry("tls.key")).map_err(|_| unusable("tls.key"))?;
    let config = ClientConfig::builder_with_provider(crate::runtime::tls::provider())
        .with_safe_default_protocol_versions()
        .map_err(|_| unusable("TLS version"))?
        .with_root_certificates(roots)
        .with_client_auth_cert(certificates("tls.crt")?, key);
    // Go accepts some certificates that rustls does not, such as X.509 v1, so the reason matters.
    config.map(Arc::new).map_err(|why| unusable(&format!("tls.crt and tls.key: {why}")))
}
