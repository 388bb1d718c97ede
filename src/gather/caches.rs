//! What the webhook keeps in memory, so that most reviews need no I/O.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use tokio::time::timeout;

use super::cache::WatchCache;
use super::kubernetes;
use super::kubernetes::LEASES;
use crate::cluster::Metadata;
use crate::facts::{Lease, Leases, Namespace};
use crate::kubernetes::watch::Watch;
use crate::kubernetes::{Connection, Kind, Object};
use crate::policy::{Override, Policy, PolicySet};
use crate::values::StringMap;

const NO_ANSWER: &str = "the API server did not answer in time";

pub struct Caches {
    connection: Connection,
    clusters: WatchCache<StoredCluster>,
    leases: WatchCache<Lease>,
    namespaces: WatchCache<Namespace>,
    policies: WatchCache<Arc<Policy>>,
    selections: Mutex<Selections>,
}

pub struct CacheHealth {
    pub cache: &'static str,
    /// It is complete, and being watched.
    pub is_healthy: bool,
    pub failures: u64,
}

#[derive(Clone)]
struct StoredCluster {
    uid: String,
    override_text: OverrideText,
}

/// Which cluster has which override annotations.
#[derive(Clone, PartialEq)]
pub struct OverrideText {
    cluster: String,
    digest: u64,
}

impl OverrideText {
    pub fn of(metadata: &Metadata) -> Self {
        Self::new(format!("{}/{}", metadata.namespace, metadata.name), |key| metadata.annotation(key))
    }

    fn new<'a>(cluster: String, annotation: impl Fn(&'static str) -> Option<&'a str>) -> Self {
        static KEYED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self { cluster, digest: KEYED.hash_one(Override::KEYS.map(annotation)) }
    }
}

impl Caches {
    pub fn new(connection: Connection) -> Self {
        Self {
            connection,
            clusters: WatchCache::new("clusters"),
            leases: WatchCache::new("leases"),
            namespaces: WatchCache::new("namespaces"),
            policies: WatchCache::new("policies"),
            selections: Mutex::default(),
        }
    }

    /// Keeps the caches filled, for ever.
    pub async fn follow(&self) -> std::convert::Infallible {
        let connection = &self.connection;
        // A tenant can make a cluster's metadata as large as the whole object.
        let clusters = Watch { is_metadata_only: true, page_size: 25, ..Watch::of(Kind::Cluster) };
        let namespaces = Watch { is_metadata_only: true, ..Watch::of(Kind::Namespace) };
        let cluster = |object: &Object| StoredCluster {
            uid: object.metadata.uid.clone().unwrap_or_default(),
            override_text: OverrideText::new(object.key(), |key| object.annotation(key)),
        };
        let policy = |object: &Object| {
            let policy = kubernetes::policy_from(object);
            for problem in &policy.problems {
                tracing::warn!(
                    policy = policy.name,
                    field = problem.field,
                    error = problem.why,
                    "a GuardPolicy cannot be read in full"
                );
            }
            policy
        };
        let (never, ..) = tokio::join!(
            self.clusters.follow(connection, clusters, cluster),
            self.leases.follow(connection, LEASES, kubernetes::lease_from),
            self.namespaces.follow(connection, namespaces, |one| Namespace::new(one.name(), &one.metadata)),
            self.policies.follow(connection, Watch::of(Kind::Policy), policy),
        );
        never
    }

    /// Policies and namespaces must be known, or a tenant would be judged by the wrong rules, and clusters, or no
    /// review could be believed. Leases need only have been tried, since `scheduler-missing` has a fallback.
    pub fn readiness(&self) -> Result<(), String> {
        let (leases, namespaces, policies) =
            (self.leases.snapshot(), self.namespaces.snapshot(), self.policies.snapshot());
        let clusters = self.clusters.snapshot();
        let waits = [
            (self.policies.name, policies.items.is_none(), policies.failure),
            (self.namespaces.name, namespaces.items.is_none(), namespaces.failure),
            (self.clusters.name, clusters.items.is_none(), clusters.failure),
            (self.leases.name, leases.items.is_none() && leases.failure.is_none(), None),
        ];
        match waits.into_iter().find(|(_, is_waiting, _)| *is_waiting) {
            Some((name, _, Some(why))) => Err(format!("{name} cannot be read: {why}")),
            Some((name, _, None)) => Err(format!("{name} have not been read yet")),
            None => Ok(()),
        }
    }

    pub fn health(&self) -> [CacheHealth; 4] {
        fn of<T: Clone>(cache: &WatchCache<T>) -> CacheHealth {
            let snapshot = cache.snapshot();
            let is_healthy = snapshot.items.is_some() && snapshot.failure.is_none();
            CacheHealth { cache: cache.name, is_healthy, failures: snapshot.failures }
        }
        [of(&self.clusters), of(&self.leases), of(&self.namespaces), of(&self.policies)]
    }

    /// Whether a cluster of this name and uid exists. The API server is asked about one that the watch has not shown.
    pub async fn is_stored(&self, namespace: &str, claimed: &Metadata) -> Result<bool, String> {
        let Some(clusters) = self.clusters.snapshot().items else {
            return Err(self.readiness().err().unwrap_or_default());
        };
        if clusters.get(&format!("{namespace}/{}", claimed.name)).is_some_and(|stored| stored.uid == claimed.uid) {
            return Ok(true);
        }
        drop(clusters);
        let uid = timeout(
            super::BUDGET / 2,
            Box::pin(kubernetes::cluster_uid(&self.connection.client, namespace, &claimed.name)),
        );
        let uid =
            uid.await.unwrap_or(Err(NO_ANSWER.into())).map_err(|why| format!("the cluster cannot be read: {why}"))?;
        Ok(uid.is_some_and(|uid| uid == claimed.uid))
    }

    pub fn has_stored(&self, text: &OverrideText) -> bool {
        let clusters = self.clusters.snapshot().items;
        clusters.is_some_and(|all| all.get(&text.cluster).is_some_and(|stored| stored.override_text == *text))
    }

    pub fn unreadable_policies(&self) -> usize {
        self.policies
            .snapshot()
            .items
            .map_or(0, |all| all.values().filter(|policy| !policy.problems.is_empty()).count())
    }

    /// `None` while the watch is broken: a stale Lease would look like a dead scheduler.
    pub fn leases(&self) -> Option<Leases> {
        let snapshot = self.leases.snapshot();
        snapshot.items.filter(|_| snapshot.failure.is_none())
    }

    /// A namespace and the policies that select it. With `fresh`, the API server is asked before the cache.
    pub async fn tenancy(&self, name: &str, fresh: bool) -> Result<(Namespace, PolicySet), String> {
        let Some(policies) = self.policies.snapshot().items else {
            return Err(self.readiness().err().unwrap_or_default());
        };
        if policies.is_empty() {
            return Ok(Default::default());
        }
        let namespace = match self.namespaces.snapshot().items.and_then(|all| all.get(name).cloned()) {
            Some(cached) if !fresh => cached,
            cached => {
                let asked =
                    timeout(super::BUDGET / 2, Box::pin(kubernetes::namespace(&self.connection.client, name))).await;
                let asked = asked.unwrap_or(Err(NO_ANSWER.into()));
                asked.or_else(|why| cached.ok_or(format!("the namespace cannot be read: {why}")))?
            }
        };
        let mut selections = self.selections.lock().unwrap_or_else(PoisonError::into_inner);
        let selected = selections.select(policies, &namespace.labels);
        Ok((namespace, selected))
    }
}

/// Which of one version of the policies select each set of namespace labels.
#[derive(Default)]
struct Selections {
    policies: Arc<BTreeMap<String, Arc<Policy>>>,
    by_labels: HashMap<StringMap, PolicySet>,
}

impl Selections {
    const MOST: usize = 1024;

    fn select(&mut self, policies: Arc<BTreeMap<String, Arc<Policy>>>, labels: &StringMap) -> PolicySet {
        // The cache never changes a map that is shared, so the same pointer means the same policies.
        if !Arc::ptr_eq(&self.policies, &policies) || self.by_labels.len() > Self::MOST {
            *self = Self { policies, by_labels: HashMap::new() };
        }
        if let Some(known) = self.by_labels.get(labels) {
            return known.clone();
        }
        self.by_labels.entry(labels.clone()).or_insert(PolicySet::select(self.policies.values(), labels)).clone()
    }
}
