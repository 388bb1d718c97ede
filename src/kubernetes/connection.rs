//! A client whose connections can all be replaced.

use std::sync::Arc;

use anyhow::Context;
use arc_swap::ArcSwap;
use kube::{Client, Config};

#[derive(Clone)]
pub struct Connection {
    pub client: Client,
    config: Arc<Config>,
    pool: Arc<ArcSwap<Client>>,
}

impl Connection {
    pub fn new(mut config: Config) -> anyhow::Result<Self> {
        // kube would repeat any request, writes too, for minutes and in silence. Each caller has its own deadline.
        config.default_retry = false;
        let pool = Client::try_from(config.clone()).context("cannot set up the Kubernetes client")?;
        let pool = Arc::new(ArcSwap::from_pointee(pool));
        let current = pool.clone();
        let forward = tower::service_fn(move |request| {
            let pool = current.load_full();
            async move { pool.send(request).await }
        });
        Ok(Self { client: Client::new(forward, &config.default_namespace), config: config.into(), pool })
    }

    /// Whatever silenced one connection has likely taken the idle ones too, and each would cost a request its deadline.
    pub(super) fn start_afresh(&self) {
        match Client::try_from(Config::clone(&self.config)) {
            Ok(pool) => self.pool.store(pool.into()),
            Err(error) => tracing::warn!(%error, "cannot set up a new Kubernetes client"),
        }
    }
}
