//! A watch that keeps a small digest of each object.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use futures::TryStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::kubernetes::{is_not_found, reason};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(2);

pub struct Cache<T> {
    pub name: &'static str,
    state: RwLock<Snapshot<T>>,
}

#[derive(Clone)]
pub struct Snapshot<T> {
    /// By `namespace/name`, or by name if cluster-scoped. `None` until the first list has succeeded.
    pub items: Option<Arc<BTreeMap<String, T>>>,
    /// Why the watch is broken, and the items perhaps stale.
    pub failure: Option<Arc<str>>,
}

impl<T: Clone> Cache<T> {
    pub fn new(name: &'static str) -> Self {
        Self { name, state: RwLock::new(Snapshot { items: None, failure: None }) }
    }

    pub fn snapshot(&self) -> Snapshot<T> {
        self.state.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn update(&self, change: impl FnOnce(&mut Snapshot<T>)) {
        change(&mut self.state.write().unwrap_or_else(PoisonError::into_inner));
    }

    /// Runs for ever. After any error it lists again, so that being healthy always means being complete.
    pub async fn follow<K>(
        &self,
        api: Api<K>,
        config: watcher::Config,
        digest: impl Fn(&K) -> T,
    ) -> std::convert::Infallible
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let mut pause = FIRST_RETRY;
        loop {
            let error = self.until_error(api.clone(), config.clone(), &digest, &mut pause).await;
            match error {
                // A kind whose CRD is not installed has no objects, until it is.
                watcher::Error::InitialListFailed(error) if is_not_found(&error) => self.replace(BTreeMap::new()),
                // An expired watch is routine.
                watcher::Error::WatchError(status) if status.code == 410 => {}
                watcher::Error::InitialListFailed(error)
                | watcher::Error::WatchStartFailed(error)
                | watcher::Error::WatchFailed(error) => self.fail(reason(error)),
                other => self.fail(other.to_string()),
            }
            tokio::time::sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
        }
    }

    async fn until_error<K>(
        &self,
        api: Api<K>,
        config: watcher::Config,
        digest: impl Fn(&K) -> T,
        pause: &mut Duration,
    ) -> watcher::Error
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let key = |object: &K| {
            object.namespace().map_or_else(|| object.name_any(), |at| format!("{at}/{}", object.name_any()))
        };
        let (mut events, mut listed) = (std::pin::pin!(watcher::watcher(api, config)), BTreeMap::new());
        loop {
            match events.try_next().await {
                Err(error) => return error,
                Ok(None) => return watcher::Error::NoResourceVersion,
                Ok(Some(Event::Init)) => listed.clear(),
                Ok(Some(Event::InitApply(object))) => drop(listed.insert(key(&object), digest(&object))),
                Ok(Some(Event::InitDone)) => self.replace(std::mem::take(&mut listed)),
                Ok(Some(Event::Apply(object))) => {
                    *pause = FIRST_RETRY;
                    self.edit(|items| items.insert(key(&object), digest(&object)));
                }
                Ok(Some(Event::Delete(object))) => self.edit(|items| items.remove(&key(&object))),
            }
        }
    }

    fn replace(&self, items: BTreeMap<String, T>) {
        self.update(|state| {
            if state.failure.is_some() {
                tracing::info!(cache = self.name, "the watch works again");
            }
            *state = Snapshot { items: Some(Arc::new(items)), failure: None };
        });
    }

    /// The map is copied only if a review holds it at this moment.
    fn edit(&self, change: impl FnOnce(&mut BTreeMap<String, T>) -> Option<T>) {
        self.update(|state| drop(state.items.as_mut().map(Arc::make_mut).and_then(change)));
    }

    fn fail(&self, why: String) {
        self.update(|state| {
            if state.failure.as_deref() != Some(why.as_str()) {
                tracing::warn!(cache = self.name, error = why, "the watch is broken");
            }
            state.failure = Some(why.into());
        });
    }
}
