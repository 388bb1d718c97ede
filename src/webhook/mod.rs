//! The admission webhook: TLS and limits around the routes, and AdmissionReview in and out.

pub mod answer;
mod body;
mod certificate;
mod metrics;
pub mod review;
mod routes;
mod scan;
mod server;
mod slim;
mod twins;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
pub use body::MAX_BODY_BYTES;
pub use server::MAX_CONNECTIONS;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::certificate::Certificate;
use self::routes::Guard;
use crate::gather::{Caches, Live};
use crate::ops::{self, OpsArgs};
use crate::pd::PdUrls;
use crate::rules::Install;

#[derive(Debug, clap::Args)]
pub struct ServerArgs {
    /// Where /validate and /mutate are served
    #[arg(long, env = "TIDB_GUARD_LISTEN", value_name = "ADDR", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,
    /// The serving certificate and its chain, in PEM; reloaded when it changes
    #[arg(long, env = "TIDB_GUARD_TLS_CERT", value_name = "FILE")]
    tls_cert: PathBuf,
    /// Its private key, in PEM
    #[arg(long, env = "TIDB_GUARD_TLS_KEY", value_name = "FILE")]
    tls_key: PathBuf,
    /// How long to keep serving after SIGTERM, while the Service takes this replica out
    #[arg(long, env = "TIDB_GUARD_DRAIN_DELAY", value_name = "DURATION", default_value = "5s", value_parser = duration)]
    drain_delay: Duration,
}

fn duration(text: &str) -> Result<Duration, String> {
    crate::api::duration::parse(text)
        .and_then(|length| length.try_into().ok())
        .ok_or("expected a duration such as 5s".into())
}

/// Serves until SIGTERM. If any background task ends or panics, so does the process: stale caches or an old
/// certificate would be worse than a restart.
pub async fn run(
    args: ServerArgs,
    ops: OpsArgs,
    install: Install,
    client: kube::Client,
    pd: PdUrls,
) -> anyhow::Result<()> {
    let terminated = ops::shutdown_signal()?;
    let certificate = Arc::new(Certificate::load(args.tls_cert, args.tls_key).await?);
    let listener = TcpListener::bind(args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    let guard = Arc::new(Guard::new(install, Caches::new(client.clone()), Live::new(client, pd)));
    let (registry, leaving) = (metrics::registry(&guard, &certificate), CancellationToken::new());
    tracing::info!(listen = %listener.local_addr()?, version = env!("CARGO_PKG_VERSION"), "the webhook is starting");

    let mut background = JoinSet::<anyhow::Result<()>>::new();
    let (cached, watched) = (guard.clone(), certificate.clone());
    background.spawn(async move { match cached.caches.follow().await {} });
    background.spawn(async move { match watched.follow().await {} });
    let (probed, is_leaving) = (guard.clone(), leaving.clone());
    let readiness =
        move || if is_leaving.is_cancelled() { Err("shutting down".into()) } else { probed.caches.readiness() };
    background.spawn(async move { ops.serve(registry, readiness).await });

    let stop = async {
        terminated.await;
        tracing::info!("going unready, and serving until the drain delay has passed");
        leaving.cancel();
        tokio::time::sleep(args.drain_delay).await;
    };
    tokio::select! {
        served = server::serve(listener, certificate, routes::router(guard), &leaving, stop) => served,
        Some(ended) = background.join_next() => {
            ended.context("a background task died")??;
            anyhow::bail!("a background task ended")
        }
    }
}
