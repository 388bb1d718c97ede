//! PD's write calls, and the reads that only they need. Each is safe to repeat.

use std::collections::{BTreeMap, BTreeSet};

use hyper::Method;
use serde_json::{Value, json};

use super::{PdClient, PdError};
use crate::pd_model::settings::SettingRequest;
use crate::values::text::is_dns_name;

const EVICT_LEADER: &str = "evict-leader-scheduler";

impl PdClient {
    pub async fn transfer_leader(&self, member: &str) -> Result<(), PdError> {
        // The name comes from PD's reply, and is about to be part of a path.
        if !is_dns_name(member) {
            return Err(PdError::Malformed);
        }
        self.command(Method::POST, &format!("/leader/transfer/{member}"), None).await
    }

    /// By id, since a name may already belong to the member's successor.
    pub async fn remove_member(&self, id: u64) -> Result<(), PdError> {
        match self.command(Method::DELETE, &format!("/members/id/{id}"), None).await {
            Err(PdError::Refused { text, .. }) if text.contains("member not found") => Ok(()),
            other => other,
        }
    }

    /// Starts to drain a store. It never forces, so it can be cancelled.
    pub async fn remove_store(&self, id: u64) -> Result<(), PdError> {
        self.command(Method::DELETE, &format!("/store/{id}"), None).await
    }

    pub async fn cancel_store_removal(&self, id: u64) -> Result<(), PdError> {
        self.command(Method::POST, &format!("/store/{id}/state?state=Up"), None).await
    }

    /// Merges the labels into the store's own.
    pub async fn label_store(&self, id: u64, labels: &BTreeMap<String, String>) -> Result<(), PdError> {
        self.command(Method::POST, &format!("/store/{id}/label"), Some(json!(labels))).await
    }

    pub async fn begin_eviction(&self, store: u64) -> Result<(), PdError> {
        self.command(Method::POST, "/schedulers", Some(json!({"name": EVICT_LEADER, "store_id": store}))).await
    }

    pub async fn end_eviction(&self, store: u64) -> Result<(), PdError> {
        match self.command(Method::DELETE, &format!("/schedulers/{EVICT_LEADER}-{store}"), None).await {
            Err(PdError::Refused { status: 404, .. }) => Ok(()),
            other => other,
        }
    }

    /// The stores whose leaders are being evicted. `None` while a new leader has yet to load its schedulers: it then
    /// lists none, a stored eviction comes back later, and a new one would overwrite the others.
    pub async fn evictions(&self) -> Result<Option<BTreeSet<u64>>, PdError> {
        #[derive(serde::Deserialize)]
        struct Evictions {
            #[serde(rename = "store-id-ranges")]
            stores: BTreeMap<u64, serde::de::IgnoredAny>,
        }
        let schedulers: Vec<String> = self.get::<Option<_>>("/pd/api/v1/schedulers").await?.unwrap_or_default();
        if !schedulers.iter().any(|name| name == EVICT_LEADER) {
            return Ok((!schedulers.is_empty()).then(BTreeSet::new));
        }
        let listed: Evictions = self.get(&format!("/pd/api/v1/scheduler-config/{EVICT_LEADER}/list")).await?;
        Ok(Some(listed.stores.into_keys().collect()))
    }

    pub async fn configure(&self, request: &SettingRequest) -> Result<(), PdError> {
        self.request(Method::POST, request.path, Some(&request.body)).await?.success().map(drop)
    }

    async fn command(&self, method: Method, path: &str, body: Option<Value>) -> Result<(), PdError> {
        self.request(method, &format!("/pd/api/v1{path}"), body.as_ref()).await?.success().map(drop)
    }
}
