//! Watches for the simulated controllers.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::reflector::{ObjectRef, Store, reflector, store::Writer};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

/// Short and fixed, so that a simulator is back as soon as the API server is.
const RETRY: Duration = Duration::from_millis(250);

/// A set of watches that wake one loop.
pub(crate) struct Watches {
    pub client: Client,
    changed: Arc<Notify>,
}

impl Watches {
    pub fn new(client: Client) -> Self {
        Self { client, changed: Arc::default() }
    }

    /// Watches a kind in every namespace, and returns its cache once that is full.
    pub async fn cache<K>(&self, kind: K::DynamicType) -> Store<K>
    where
        K: Resource + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
        K::DynamicType: Clone + Eq + Hash + Send + Sync,
    {
        let api = Api::<K>::all_with(self.client.clone(), &kind);
        let writer = Writer::new(kind);
        let store = writer.as_reader();
        let events = watcher(api, watcher::Config::default()).modify(|object| object.managed_fields_mut().clear());
        let changed = self.changed.clone();
        tokio::spawn(async move {
            let mut events = std::pin::pin!(reflector(writer, events));
            while let Some(event) = events.next().await {
                match event {
                    Ok(_) => changed.notify_one(),
                    Err(_) => tokio::time::sleep(RETRY).await,
                }
            }
        });
        let _ = store.wait_until_ready().await;
        store
    }

    /// Returns a moment after a change, so that a burst costs one pass, or else after `limit`.
    pub async fn changed(&self, limit: Duration) {
        let _ = tokio::time::timeout(limit, self.changed.notified()).await;
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub(crate) fn get<K>(store: &Store<K>, namespace: &str, name: &str) -> Option<Arc<K>>
where
    K: Resource<DynamicType = ()> + Clone,
{
    store.get(&ObjectRef::new(name).within(namespace))
}

/// A failed write is retried on a later pass. Conflicts are the normal price of working from a cache.
pub(crate) fn report(what: &str, outcome: anyhow::Result<()>) {
    let Err(error) = outcome else { return };
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) if ![404, 409].contains(&status.code) => eprintln!("testbed: {what}: {error}"),
        Some(_) => tracing::debug!("{what}: {error:#}"),
        None => eprintln!("testbed: {what}: {error:#}"),
    }
}
