//! PD's HTTP client.
//!
//! Tenants write the objects that tell us about PD, so no address is taken from them or from PD's replies: every
//! URL is derived from validated names. Redirects and proxy variables are ignored, and replies are capped in size.

mod address;
mod commands;
mod http;
mod queries;
mod tls;
mod warm_up;

use std::sync::Arc;
use std::time::Duration;

pub use address::{PdName, PdUrls, TIFLASH_URL, template};
pub use http::{MAX_REPLY_BYTES, Reply};
pub use tls::{client_config, client_secret_name};

use crate::json::cost;
use crate::json::cost::CostLimit;

#[derive(Debug, thiserror::Error)]
pub enum PdError {
    #[error("{0}")]
    NoAddress(String),
    #[error("the cluster uses TLS, and {0}")]
    Credentials(String),
    #[error("PD cannot be reached: {0}")]
    Unreachable(String),
    #[error("PD did not answer in time")]
    Timeout,
    #[error("PD has no leader")]
    NoLeader,
    #[error("PD has no TiKV store yet")]
    NotBootstrapped,
    #[error("PD answered {status}: {text}")]
    Refused { status: u16, text: String },
    #[error("PD's reply is larger than {} MiB", MAX_REPLY_BYTES >> 20)]
    TooLarge,
    #[error("PD's reply cannot be read")]
    Malformed,
    #[error("the PD that answers is not this cluster's")]
    Foreign,
}

/// A client for one cluster's PD. It is cheap to make, and keeps no connection open.
#[derive(Clone)]
pub struct PdClient {
    urls: PdUrls,
    pd: PdName,
    tls: Option<Arc<rustls::ClientConfig>>,
    timeout: Duration,
}

impl PdClient {
    /// `timeout` bounds each request.
    pub fn new(urls: &PdUrls, pd: PdName, tls: Option<Arc<rustls::ClientConfig>>, timeout: Duration) -> Self {
        Self { urls: urls.clone(), pd, tls, timeout }
    }

    /// Calls PD's Service. `path` starts at the root of its URL.
    pub async fn request(
        &self,
        method: hyper::Method,
        path: &str,
        body: Option<&serde_json::Value>,
    ) -> Result<Reply, PdError> {
        let url = format!("{}{path}", self.urls.service(&self.pd));
        let call = http::Call { method, url: &url, body, answer_locally: false };
        call.send(self.tls.as_ref(), self.timeout).await
    }

    pub async fn get<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<T, PdError> {
        self.request(hyper::Method::GET, path, None).await?.json(cost::STATUS)
    }

    /// For the replies that grow with the cluster. They are decoded into small types, and not kept whole.
    async fn get_list<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<T, PdError> {
        self.request(hyper::Method::GET, path, None).await?.json(CostLimit { maps: 100_000, values: 1_000_000 })
    }
}
