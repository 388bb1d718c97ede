//! A watch that keeps a small digest of each object.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, PoisonError, RwLock};

use crate::kubernetes::watch::{Event, Watch};
use crate::kubernetes::{Connection, Object};

pub struct WatchCache<T> {
    pub name: &'static str,
    state: RwLock<Snapshot<T>>,
}

#[derive(Clone)]
pub struct Snapshot<T> {
    /// By `namespace/name`, or by name if cluster-scoped. `None` until the first list has succeeded.
    pub items: Option<Arc<BTreeMap<String, T>>>,
    /// Why the watch is broken, and the items perhaps stale.
    pub failure: Option<Arc<str>>,
    /// The lists and watches that have failed so far.
    pub failures: u64,
}

impl<T: Clone> WatchCache<T> {
    pub fn new(name: &'static str) -> Self {
        Self { name, state: RwLock::new(Snapshot { items: None, failure: None, failures: 0 }) }
    }

    pub fn snapshot(&self) -> Snapshot<T> {
        self.state.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn update(&self, change: impl FnOnce(&mut Snapshot<T>)) {
        change(&mut self.state.write().unwrap_or_else(PoisonError::into_inner));
    }

    pub async fn follow(&self, connection: &Connection, watch: Watch<'_>, digest: impl Fn(&Object) -> T) -> Infallible {
        // A list replaces the items only once it is complete.
        let mut listed: Option<BTreeMap<String, T>> = None;
        let apply = |event| match (event, &mut listed) {
            (Event::Listing, _) => listed = Some(BTreeMap::new()),
            (Event::Changed(object), Some(listed)) => drop(listed.insert(object.key(), digest(&object))),
            (Event::Listed, _) => self.update(|state| state.items = listed.take().map(Arc::new)),
            (Event::Watching, _) => self.recover(),
            (Event::Changed(object), None) => self.edit(|items| items.insert(object.key(), digest(&object))),
            (Event::Deleted(object), _) => self.edit(|items| items.remove(&object.key())),
            // A kind whose CRD is not installed has no objects, until it is.
            (Event::Failed(failure), _) if failure.code() == Some(404) => {
                self.update(|state| state.items = Some(Arc::default()));
                self.recover();
            }
            (Event::Failed(failure), _) => self.fail(failure.to_string()),
        };
        watch.follow(connection, apply).await
    }

    /// The map is copied only if a review holds it at this moment.
    fn edit(&self, change: impl FnOnce(&mut BTreeMap<String, T>) -> Option<T>) {
        self.update(|state| drop(state.items.as_mut().map(Arc::make_mut).and_then(change)));
    }

    fn recover(&self) {
        self.update(|state| {
            if state.failure.take().is_some() {
                tracing::info!(cache = self.name, "the watch works again");
            }
        });
    }

    fn fail(&self, why: String) {
        self.update(|state| {
            if state.failure.as_deref() != Some(why.as_str()) {
                tracing::warn!(cache = self.name, error = why, "the watch is broken");
            }
            (state.failure, state.failures) = (Some(why.into()), state.failures + 1);
        });
    }
}
