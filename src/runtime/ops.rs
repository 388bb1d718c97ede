//! What both servers need to be operated: JSON logs, probes, metrics and a shutdown signal.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::http::Server;

/// Probes and scrapes are seconds apart, and connect again.
const IDLE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, clap::Args)]
pub struct OpsArgs {
    /// Where /healthz, /readyz and /metrics are served, in plain HTTP
    #[arg(long, env = "TIDB_GUARD_OPS_LISTEN", value_name = "ADDR", default_value = "0.0.0.0:8080")]
    pub ops_listen: SocketAddr,
    /// Which logs to write: a level, or directives such as info,kube=debug
    #[arg(long, env = "TIDB_GUARD_LOG", value_name = "FILTER", default_value = "info")]
    pub log: String,
}

impl OpsArgs {
    /// Writes one JSON object per line to standard error.
    pub fn start_logging(&self) -> anyhow::Result<()> {
        let filter = EnvFilter::try_new(&self.log).context("--log is not a valid filter")?;
        let logs = tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(filter);
        logs.with_writer(std::io::stderr).try_init().map_err(|error| anyhow::anyhow!(error))
    }

    /// Serves the probes and metrics until it fails. `readiness` says why the process is not ready.
    pub async fn serve(
        &self,
        metrics: Registry,
        readiness: impl Fn() -> Result<(), String> + Clone + Send + Sync + 'static,
    ) -> anyhow::Result<()> {
        let metrics = Arc::new(metrics);
        let ready =
            async move || readiness().map(|()| "ok\n").map_err(|why| (StatusCode::SERVICE_UNAVAILABLE, why + "\n"));
        let scrape = async move || {
            let mut text = String::new();
            let encoded = prometheus_client::encoding::text::encode(&mut text, &metrics);
            let content_type = [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
            encoded.map(|()| (content_type, text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        };
        let routes = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .route("/metrics", get(scrape));
        let address = self.ops_listen;
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        let server = Server { routes, tls: None, most_connections: 64, idle: IDLE, leaving: Default::default() };
        server.serve(listener, std::future::pending()).await;
        Ok(())
    }
}

/// A metric's labels. Their values are constants of ours, so that the number of series is bounded.
pub type Labels<const N: usize> = [(&'static str, &'static str); N];

/// A registry whose metrics all start with `tidb_guard_`.
pub fn registry() -> Registry {
    let mut registry = Registry::with_prefix("tidb_guard");
    registry.register("build", "The running release", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
    registry
}

/// Starts to listen for SIGTERM and SIGINT at once; the future ends when one arrives.
pub fn shutdown_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}
