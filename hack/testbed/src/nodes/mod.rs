//! Simulated nodes: a stand-in for the kubelet, and a volume provisioner.

mod flags;
mod kubelet;
mod objects;
mod paths;
mod pod;
mod provisioner;
mod sandbox;
mod server;
mod status;
mod volumes;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use kube::Client;

use crate::background::{Background, lock};
use crate::cache::Watches;
use crate::{ControlPlane, pd};
use kubelet::Kubelet;
use sandbox::Host;
use volumes::Caches;

/// Six Ready nodes in three zones, and the StorageClasses `standard` (default, expandable) and `fixed`.
///
/// A pod's init containers and main container are executed with `/bin/sh`, without privileges, on directories that
/// stand in for its volumes. When a script reaches `/pd-server`, `/tikv-server`, `/tidb-server` or `/tiflash/tiflash`,
/// the PD simulator takes over and acts on the flags, the config file and the data directory. Sidecars and privileged
/// init containers are not executed.
///
/// | To get | Use |
/// |---|---|
/// | `ImagePullBackOff` | an image tag that contains `bad` or `missing` |
/// | `CrashLoopBackOff` | a config that does not parse, or has `simulate-crash = true` |
/// | a lost node or disk | [`Self::kill`], [`Self::corrupt_volumes`], [`Self::wipe_volumes`] |
///
/// Pods are named, not identified by uid: what is said of a pod holds for its successors. Dropping this stops it all.
pub struct Nodes {
    background: Background,
    kubelet: Arc<Mutex<Kubelet>>,
    client: Client,
}

impl Nodes {
    /// Registers the nodes and classes with a control plane that has controllers, and starts running its pods.
    pub async fn start(plane: &ControlPlane, pd: &pd::Simulator) -> Result<Self> {
        let background = Background::start("nodes")?;
        let (config, pd, host) = (plane.config()?, pd.clone(), Host::new()?);
        let started = background.handle.spawn(async move {
            let client = Client::try_from(config)?;
            objects::register(&client).await?;
            tokio::spawn(provisioner::run(Watches::new(client.clone()), host.volumes_dir()));
            let watches = Watches::new(client.clone());
            let kubelet = Arc::new(Mutex::new(Kubelet::new(host, pd, Caches::fill(&watches).await)));
            tokio::spawn(kubelet::run(watches, kubelet.clone()));
            anyhow::Ok((kubelet, client))
        });
        let (kubelet, client) = started.await??;
        Ok(Self { background, kubelet, client })
    }

    /// Adds a class that the provisioner serves.
    pub async fn add_storage_class(&self, name: &str, expandable: bool) -> Result<()> {
        let (client, name) = (self.client.clone(), name.to_owned());
        self.background.handle.spawn(async move { objects::add_class(&client, &name, expandable).await }).await?
    }

    /// Kills a pod's process and keeps it down until [`Self::revive`]. Deleting the pod still works, but does not help.
    pub fn kill(&self, namespace: &str, pod: &str) {
        let mut kubelet = lock(&self.kubelet);
        kubelet.history(namespace, pod).held_down = true;
        kubelet.crash(namespace, pod);
    }

    /// Lets a killed pod start again.
    pub fn revive(&self, namespace: &str, pod: &str) {
        lock(&self.kubelet).history(namespace, pod).held_down = false;
    }

    /// Kills a pod's process once; its container restarts.
    pub fn restart(&self, namespace: &str, pod: &str) {
        lock(&self.kubelet).crash(namespace, pod);
    }

    /// Kills a pod's process and empties its claimed volumes; its container restarts, unless it is kept down.
    pub fn wipe_volumes(&self, namespace: &str, pod: &str) -> Result<()> {
        lock(&self.kubelet).damage(namespace, pod, sandbox::empty_dir)
    }

    /// Kills a pod's process and damages its claimed volumes, so that no server starts until they are replaced or wiped.
    pub fn corrupt_volumes(&self, namespace: &str, pod: &str) -> Result<()> {
        lock(&self.kubelet).damage(namespace, pod, |volume| std::fs::write(volume.join(server::CORRUPT), ""))
    }

    /// How often the main container of a pod with this name has started.
    pub fn starts(&self, namespace: &str, pod: &str) -> u32 {
        lock(&self.kubelet).history(namespace, pod).starts
    }

    /// The server and arguments that a pod's script last ran, with paths as the container would see them.
    pub fn argv(&self, namespace: &str, pod: &str) -> Vec<String> {
        lock(&self.kubelet).history(namespace, pod).argv.clone()
    }

    /// What a pod's scripts printed, and why its server waited or exited.
    pub fn log(&self, namespace: &str, pod: &str) -> String {
        let path = lock(&self.kubelet).host.log_file(namespace, pod);
        String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
    }
}
