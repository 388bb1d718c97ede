//! Reaching Kubernetes the way kubectl does.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Context;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::kubernetes::Connection;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct KubeArgs {
    /// The kubeconfig to use, instead of $KUBECONFIG, ~/.kube/config or the pod's ServiceAccount
    #[arg(long, env = "TIDB_GUARD_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The context in the kubeconfig to use
    #[arg(long, env = "TIDB_GUARD_KUBE_CONTEXT", value_name = "NAME")]
    pub kube_context: Option<String>,
}

impl KubeArgs {
    pub async fn config(&self) -> anyhow::Result<Config> {
        let mut config = self.load().await?;
        // kubectl never takes HTTPS_PROXY to an API server on its own machine.
        let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        let variables = ["HTTPS_PROXY", "https_proxy"].map(|name| std::env::var(name).ok()?.parse().ok());
        if is_local && variables.contains(&config.proxy_url) {
            config.proxy_url = None;
        }
        Ok(config)
    }

    async fn load(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.kube_context.clone(), ..Default::default() };
        match &self.kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).with_context(|| format!("cannot read {}", path.display()))?;
                Ok(Config::from_custom_kubeconfig(file, &options).await?)
            }
            None if options.context.is_some() => Ok(Config::from_kubeconfig(&options).await?),
            None => Config::infer().await.context("found no Kubernetes cluster; set KUBECONFIG or --kubeconfig"),
        }
    }

    pub async fn connect(&self) -> anyhow::Result<Connection> {
        Connection::new(self.config().await?)
    }
}
