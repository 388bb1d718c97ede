//! A simulated controller for Advanced StatefulSets, after pingcap/advanced-statefulset v0.4.0.

mod plan;
mod revisions;
mod set;
mod sync;

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use crate::ControlPlane;
use crate::background::Background;
use crate::cache::{Watches, report};

/// Runs Advanced StatefulSets until it is dropped; its Lease then stays behind and goes stale.
pub struct AstsController {
    _background: Background,
}

impl AstsController {
    /// A minimal CRD for `statefulsets.apps.pingcap.com`.
    pub const CRD: &str = include_str!("crd.yaml");
    /// The name of its Lease.
    pub const LEASE: &str = "advanced-statefulset-controller";
    /// The namespace of its Lease.
    pub const LEASE_NAMESPACE: &str = "kube-system";

    /// Starts it, after installing [`Self::CRD`] unless there is a CRD already.
    pub async fn start(plane: &ControlPlane) -> Result<Self> {
        if !plane.kubectl(&["get", "crd", "statefulsets.apps.pingcap.com"]).await?.success() {
            plane.install_crds_from(Self::CRD).await?;
        }
        let (background, config) = (Background::start("asts")?, plane.config()?);
        let started = background.handle.spawn(async {
            let client = Client::try_from(config)?;
            renew_lease(&client).await?;
            tokio::spawn(sync::run(Watches::new(client.clone())));
            tokio::spawn(async move {
                loop {
                    tokio::time::sleep(Duration::from_secs(2)).await;
                    report("renewing the Advanced StatefulSet Lease", renew_lease(&client).await);
                }
            });
            anyhow::Ok(())
        });
        started.await??;
        Ok(Self { _background: background })
    }
}

async fn renew_lease(client: &Client) -> Result<()> {
    let now = format!("{:.6}", jiff::Timestamp::now());
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": AstsController::LEASE},
        "spec": {"holderIdentity": "testbed", "leaseDurationSeconds": 15, "renewTime": now},
    });
    let api = Api::<Lease>::namespaced(client.clone(), AstsController::LEASE_NAMESPACE);
    api.patch(AstsController::LEASE, &PatchParams::apply("testbed").force(), &Patch::Apply(lease)).await?;
    Ok(())
}
