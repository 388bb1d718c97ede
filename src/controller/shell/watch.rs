//! Keeps the cache filled: one list-and-watch for each kind.

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};

use super::Context;
use super::api::{Collection, Kind};
use super::cache::OWNED;

/// Every object that belongs to some TidbCluster.
pub const FLEET_SELECTOR: &str = "app.kubernetes.io/name=tidb-cluster,app.kubernetes.io/managed-by=tidb-operator";
/// A page is held whole, so this bounds the memory of a relist.
const PAGE_SIZE: u32 = 100;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(5);

/// Never ends.
pub async fn run(context: &Context, kind: Kind) {
    let selector = if OWNED.contains(&kind) { FLEET_SELECTOR } else { "" };
    let config = watcher::Config::default().labels(selector).page_size(PAGE_SIZE);
    let mut pause = FIRST_RETRY;
    loop {
        let mut events = pin!(watcher::watcher(Collection::new(&context.client, kind, None).api(), config.clone()));
        while let Some(event) = events.next().await {
            let error = match event {
                Ok(Event::Init) => {
                    context.cache.apply(kind, Event::Init);
                    continue;
                }
                Ok(event) => {
                    let is_listed = kind == Kind::AdvancedSet && matches!(event, Event::InitDone);
                    context.cache.apply(kind, event);
                    if is_listed && context.cache.set_advanced_served(true) {
                        tracing::info!("Advanced StatefulSets are served");
                    }
                    pause = FIRST_RETRY;
                    continue;
                }
                Err(error) => error,
            };
            let is_unavailable = matches!(status_code(&error), Some(403 | 404));
            let is_absent = is_unavailable && matches!(error, watcher::Error::InitialListFailed(_));
            if kind != Kind::AdvancedSet || !is_absent {
                context.metrics.watch_failed(kind);
                tracing::warn!(resource = kind.plural(), %error, "cannot list or watch; trying again");
            } else if context.cache.set_advanced_served(false) {
                tracing::info!(
                    status = status_code(&error),
                    "Advanced StatefulSets are not served; looking again every few seconds"
                );
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LAST_RETRY);
            // A CRD that comes back starts a new history, so the old position is worthless.
            if is_unavailable {
                break;
            }
        }
    }
}

fn status_code(error: &watcher::Error) -> Option<u16> {
    match error {
        watcher::Error::InitialListFailed(kube::Error::Api(status))
        | watcher::Error::WatchStartFailed(kube::Error::Api(status))
        | watcher::Error::WatchFailed(kube::Error::Api(status))
        | watcher::Error::WatchError(status) => Some(status.code),
        _ => None,
    }
}
