//! What the webhook keeps in memory, so that most reviews need no I/O.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use k8s_openapi::api::{coordination, core};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Config;
use kube::{Api, Client, ResourceExt};

use super::cache::Cache;
use super::kubernetes::{self, NOT_NODE_LEASES};
use crate::api::StringMap;
use crate::facts::{Lease, Leases, Namespace};
use crate::policy::{Policy, PolicySet};

pub struct Caches {
    client: Client,
    leases: Cache<Lease>,
    namespaces: Cache<Namespace>,
    policies: Cache<Arc<Policy>>,
    selections: Mutex<Selections>,
}

impl Caches {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            leases: Cache::new("leases"),
            namespaces: Cache::new("namespaces"),
            policies: Cache::new("policies"),
            selections: Mutex::default(),
        }
    }

    /// Keeps the caches filled, for ever.
    pub async fn follow(&self) -> std::convert::Infallible {
        let (client, paged) = (&self.client, Config::default().page_size(250));
        let leases = Api::<coordination::v1::Lease>::all(client.clone());
        let namespaces = Api::<PartialObjectMeta<core::v1::Namespace>>::all(client.clone());
        let policy = |object: &_| {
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
            self.leases.follow(leases, paged.clone().fields(NOT_NODE_LEASES), |lease| Lease::from(lease)),
            self.namespaces.follow(namespaces, paged.clone(), |one| Namespace::new(&one.name_any(), &one.metadata)),
            self.policies.follow(kubernetes::policy_api(client), paged, policy),
        );
        never
    }

    /// Policies and namespaces must be known, or a tenant would be judged by the wrong rules. Leases need only have
    /// been tried, since `scheduler-missing` has a fallback.
    pub fn readiness(&self) -> Result<(), String> {
        let (leases, namespaces, policies) =
            (self.leases.snapshot(), self.namespaces.snapshot(), self.policies.snapshot());
        let waits = [
            (self.policies.name, policies.items.is_none(), policies.failure),
            (self.namespaces.name, namespaces.items.is_none(), namespaces.failure),
            (self.leases.name, leases.items.is_none() && leases.failure.is_none(), None),
        ];
        match waits.into_iter().find(|(_, is_waiting, _)| *is_waiting) {
            Some((name, _, Some(why))) => Err(format!("{name} cannot be read: {why}")),
            Some((name, _, None)) => Err(format!("{name} have not been read yet")),
            None => Ok(()),
        }
    }

    /// Whether each cache is complete and being watched.
    pub fn health(&self) -> [(&'static str, bool); 3] {
        fn of<T: Clone>(cache: &Cache<T>) -> (&'static str, bool) {
            let snapshot = cache.snapshot();
            (cache.name, snapshot.items.is_some() && snapshot.failure.is_none())
        }
        [of(&self.leases), of(&self.namespaces), of(&self.policies)]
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
                let asked = tokio::time::timeout(super::BUDGET / 2, kubernetes::namespace(&self.client, name)).await;
                let asked = asked.unwrap_or_else(|_| Err("the API server did not answer in time".into()));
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
