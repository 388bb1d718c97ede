//! A running Kubernetes cluster, as `check --live` and `audit` see it.

use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use kube::Client;
use kube::api::{Api, DynamicObject};

use super::judging::Judging;
use crate::cluster::TidbCluster;
use crate::facts::{Facts, Leases, Namespace};
use crate::gather::{Live, kubernetes};
use crate::kubernetes::watch::Watch;
use crate::kubernetes::{ApiError, Kind, Object};
use crate::policy::{Policy, PolicySet};
use crate::rules;
use crate::rules::Unjudged;

/// An unreachable API server is an error to report, not something to wait minutes for.
const API_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

pub struct Fleet {
    client: Client,
    pub live: Live,
    pub default_namespace: String,
    /// When the Leases were read, and so the time that they are judged at.
    pub now: Timestamp,
    leases: Result<Leases, String>,
    policies: Result<Vec<Arc<Policy>>, String>,
}

impl Fleet {
    pub async fn connect(Judging { kube, pd, .. }: &Judging) -> anyhow::Result<Self> {
        let mut config = kube.config().await?;
        (config.connect_timeout, config.read_timeout) = (Some(API_TIMEOUT / 6), Some(API_TIMEOUT));
        let (default_namespace, server) = (config.default_namespace.clone(), config.cluster_url.clone());
        let client = Client::try_from(config).context("cannot set up the Kubernetes client")?;
        client.apiserver_version().await.with_context(|| format!("cannot reach the API server at {server}"))?;
        let now = Timestamp::now();
        let (leases, policies) = tokio::join!(kubernetes::leases(&client), kubernetes::policies(&client));
        Ok(Self { live: Live::new(client.clone(), pd.clone()), client, default_namespace, now, leases, policies })
    }

    pub fn clusters(&self, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), namespace, &kubernetes::cluster_resource())
    }

    /// In one namespace, or in all. One that cannot be decoded has faults, and hides no other.
    pub async fn all_clusters(&self, namespace: Option<&str>) -> Result<Vec<TidbCluster>, ApiError> {
        kubernetes::list(&self.client, Watch::of(Kind::Cluster), namespace, Object::as_cluster).await
    }

    pub fn facts(&self) -> Facts {
        let mut facts = Facts::default();
        facts.leases.set(self.leases.clone());
        facts
    }

    /// Tenants often may not read policies. Then the built-in levels apply, and the report says so.
    pub async fn tenancy(&self, namespace: &str) -> (Namespace, PolicySet, Option<Unjudged>) {
        let read = match &self.policies {
            Ok(policies) if policies.is_empty() => return Default::default(),
            Ok(policies) => kubernetes::namespace(&self.client, namespace).await.map(|namespace| (namespace, policies)),
            Err(why) => Err(why.clone()),
        };
        match read {
            Ok((namespace, policies)) => {
                let selected = PolicySet::select(policies, &namespace.labels);
                (namespace, selected, None)
            }
            Err(why) => {
                let why = format!("no GuardPolicy was applied: {why}");
                (
                    Namespace::default(),
                    PolicySet::default(),
                    Some(Unjudged { rule: rules::POLICY_LIMIT, why, can_deny: true }),
                )
            }
        }
    }
}
