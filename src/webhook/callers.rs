//! Tells the API server from a pod that calls the webhook's Service.
//!
//! Most API servers present no credentials to a webhook, and their addresses depend on the network. But they are no
//! tenant's pod, and Kubernetes knows whose pod has an address.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use kube::Client;
use kube::api::ListParams;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};

use crate::gather::kubernetes::reason;
use crate::kubernetes::{Kind, List, Object};
use crate::runtime::http::Peer;

const LOOKUP: Duration = Duration::from_secs(1);
/// A pod's address can pass to one of the control plane's, so an answer that refuses is not kept for long.
const REMEMBER_A_POD: Duration = Duration::from_secs(5);
const REMEMBER_ANYTHING_ELSE: Duration = Duration::from_secs(60);

pub struct Callers {
    client: Client,
    /// The namespaces whose pods may pass the API server's calls on.
    relays: Vec<String>,
    known: Mutex<HashMap<IpAddr, Arc<OnceCell<Caller>>>>,
}

struct Caller {
    is_a_tenants_pod: bool,
    until: Instant,
}

impl Callers {
    pub fn new(client: Client, mut relays: Vec<String>) -> Self {
        // A service mesh's sidecar calls from the webhook's own address.
        relays.push(client.default_namespace().to_owned());
        Self { client, relays, known: Mutex::default() }
    }

    pub async fn is_a_tenants_pod(&self, Peer(address): Peer) -> bool {
        let caller = {
            let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
            let now = Instant::now();
            known.retain(|_, caller| caller.get().map_or(Arc::strong_count(caller) > 1, |caller| now < caller.until));
            known.entry(address).or_default().clone()
        };
        caller.get_or_init(|| Box::pin(self.identify(address))).await.is_a_tenants_pod
    }

    /// A lookup that fails lets the caller in: refusing the API server would stop every edit.
    async fn identify(&self, address: IpAddr) -> Caller {
        let found = timeout(LOOKUP, self.pod_at(address)).await;
        let (is_a_tenants_pod, remember) = match found.unwrap_or(Err("the API server did not answer in time".into())) {
            Ok(None) => (false, REMEMBER_ANYTHING_ELSE),
            Ok(Some(pod)) => {
                let (namespace, pod) = (pod.namespace(), pod.name());
                tracing::warn!(%address, namespace, pod, "turning away a pod that calls the webhook itself");
                (true, REMEMBER_A_POD)
            }
            Err(error) => {
                tracing::warn!(%address, error, "cannot tell whether a caller is a pod");
                (false, REMEMBER_A_POD)
            }
        };
        Caller { is_a_tenants_pod, until: Instant::now() + remember }
    }

    async fn pod_at(&self, address: IpAddr) -> Result<Option<Object>, String> {
        // A pod that has ended keeps its address in its status, though another may have it by now.
        let running =
            format!("status.podIP={address},spec.hostNetwork=false,status.phase!=Succeeded,status.phase!=Failed");
        let request = Kind::Pod.requests(None).list_metadata(&ListParams::default().fields(&running).match_any());
        let pods: List<Object> =
            self.client.request(request.map_err(|error| error.to_string())?).await.map_err(reason)?;
        let has_a_relay = pods.items.iter().any(|pod| self.relays.iter().any(|relay| relay == pod.namespace()));
        Ok(pods.items.into_iter().next().filter(|_| !has_a_relay))
    }
}
