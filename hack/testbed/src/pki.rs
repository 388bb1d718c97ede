//! Throw-away certificates.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

/// A certificate authority.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
}

/// A certificate, good for servers and clients, with its key and its authority.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The certificate.
    pub cert_pem: String,
    /// Its PKCS #8 key.
    pub key_pem: String,
    /// The authority's certificate.
    pub ca_pem: String,
}

/// Where [`Identity::write_to`] put an identity.
#[derive(Clone, Debug)]
pub struct IdentityFiles {
    /// `tls.crt`
    pub cert: PathBuf,
    /// `tls.key`
    pub key: PathBuf,
    /// `ca.crt`
    pub ca: PathBuf,
}

impl Authority {
    /// A new, self-signed authority.
    pub fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, format!("testbed CA {:08x}", fastrand::u32(..)));
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        Ok(Self { issuer: CertifiedIssuer::self_signed(params, KeyPair::generate()?)? })
    }

    /// The authority's certificate.
    pub fn ca_pem(&self) -> String {
        self.issuer.pem()
    }

    /// The certificate as a webhook configuration's `caBundle` wants it.
    pub fn ca_bundle(&self) -> String {
        BASE64_STANDARD.encode(self.ca_pem())
    }

    /// Issues a certificate for DNS names and IP addresses.
    pub fn issue(&self, names: &[&str]) -> Result<Identity> {
        let mut params = CertificateParams::new(names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>())?;
        params.distinguished_name.push(DnType::CommonName, *names.first().context("a certificate needs a name")?);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let cert = params.signed_by(&key, &self.issuer)?;
        Ok(Identity { cert_pem: cert.pem(), key_pem: key.serialize_pem(), ca_pem: self.ca_pem() })
    }
}

impl Identity {
    /// Writes the three files of a Kubernetes TLS Secret into `dir`, which it creates.
    pub fn write_to(&self, dir: impl AsRef<Path>) -> Result<IdentityFiles> {
        let dir = dir.as_ref();
        fs::create_dir_all(dir).with_context(|| format!("creating {}", dir.display()))?;
        let files = IdentityFiles { cert: dir.join("tls.crt"), key: dir.join("tls.key"), ca: dir.join("ca.crt") };
        fs::write(&files.cert, &self.cert_pem)?;
        fs::write(&files.key, &self.key_pem)?;
        fs::write(&files.ca, &self.ca_pem)?;
        Ok(files)
    }
}
