//! The loop that runs every scheduled pod and reports on it.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use serde_json::Value;

use super::pod::{History, Node, PodRun};
use super::sandbox::Host;
use super::status::Report;
use super::volumes::{Caches, Content};
use crate::background::lock;
use crate::cache::{Watches, get, report};
use crate::pd::Simulator;

/// How often scripts and servers are looked at when no watch has fired.
const TICK: Duration = Duration::from_millis(80);

pub(super) struct Kubelet {
    /// By uid. Dropped before the host's directory.
    runs: BTreeMap<String, PodRun>,
    histories: HashMap<(String, String), History>,
    caches: Caches,
    pd: Simulator,
    pub host: Host,
}

enum Write {
    Status { report: Report, patch: Value },
    FinishDeletion,
}

pub(super) async fn run(watches: Watches, kubelet: Arc<Mutex<Kubelet>>) {
    loop {
        let writes = lock(&kubelet).pass();
        let send =
            |(pod, write)| async { report("reporting on a pod", send(&watches.client, &kubelet, pod, write).await) };
        futures::stream::iter(writes).for_each_concurrent(16, send).await;
        watches.changed(TICK).await;
    }
}

async fn send(client: &Client, kubelet: &Mutex<Kubelet>, pod: Arc<Pod>, write: Write) -> Result<()> {
    let api = Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
    match write {
        Write::Status { report, patch } => {
            match api.patch_status(&pod.name_any(), &PatchParams::default(), &Patch::Strategic(patch)).await {
                // The name has passed to another pod, which the cache will show soon.
                Err(kube::Error::Api(status)) if status.message.contains("metadata.uid") => return Ok(()),
                outcome => outcome?,
            };
            lock(kubelet).runs.entry(pod.uid().unwrap_or_default()).and_modify(|run| run.reported = Some(report));
        }
        Write::FinishDeletion => {
            let same_pod = Preconditions { uid: pod.uid(), resource_version: None };
            api.delete(&pod.name_any(), &DeleteParams::default().grace_period(0).preconditions(same_pod)).await?;
        }
    }
    Ok(())
}

impl Kubelet {
    pub fn new(host: Host, pd: Simulator, caches: Caches) -> Self {
        Self { runs: BTreeMap::new(), histories: HashMap::new(), caches, pd, host }
    }

    pub fn history(&mut self, namespace: &str, pod: &str) -> &mut History {
        self.histories.entry((namespace.into(), pod.into())).or_default()
    }

    pub fn crash(&mut self, namespace: &str, pod: &str) {
        let named = |run: &&mut PodRun| run.pod.name_any() == pod && run.pod.namespace().as_deref() == Some(namespace);
        self.runs.values_mut().filter(named).for_each(PodRun::crash);
    }

    /// Kills a pod's process, then does `harm` to each of its PersistentVolumes.
    pub fn damage(&mut self, namespace: &str, name: &str, harm: impl Fn(&Path) -> io::Result<()>) -> Result<()> {
        let pod = get(&self.caches.pods, namespace, name).with_context(|| format!("no pod {namespace}/{name}"))?;
        self.crash(namespace, name);
        let mut harmed = false;
        for volume in pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten()) {
            if let Ok(Content::Claimed { volume, .. }) = self.caches.content(&pod, volume) {
                let dir = self.host.volumes_dir().join(volume);
                if dir.exists() {
                    harm(&dir)?;
                    harmed = true;
                }
            }
        }
        ensure!(harmed, "{namespace}/{name} has not used a claimed volume yet");
        Ok(())
    }

    /// Moves every pod on, and returns what the API server has to be told.
    fn pass(&mut self) -> Vec<(Arc<Pod>, Write)> {
        let scheduled = self.caches.pods.state_filter(|pod| pod.spec.as_ref().is_some_and(|s| s.node_name.is_some()));
        let (leaving, staying): (Vec<_>, Vec<_>) =
            scheduled.into_iter().partition(|pod| pod.metadata.deletion_timestamp.is_some());
        let staying: BTreeMap<_, _> = staying.into_iter().map(|pod| (pod.uid().unwrap_or_default(), pod)).collect();
        // Pods end before others start, since a successor takes over the name and the volumes.
        for (_, run) in self.runs.extract_if(.., |uid, _| !staying.contains_key(uid)) {
            let dir = self.host.pod_dir(&run.pod);
            drop(run);
            let _ = std::fs::remove_dir_all(dir);
        }
        let graceful = leaving.into_iter().filter(|pod| pod.metadata.deletion_grace_period_seconds != Some(0));
        let mut writes: Vec<_> = graceful.map(|pod| (pod, Write::FinishDeletion)).collect();
        for (uid, pod) in staying {
            let run = self.runs.entry(uid).or_insert_with(|| PodRun::new(pod.clone()));
            run.pod = pod.clone();
            let history = self.histories.entry((pod.namespace().unwrap_or_default(), pod.name_any())).or_default();
            run.advance(&mut Node { host: &self.host, caches: &self.caches, pd: &self.pd, history });
            if run.reported.as_ref() != Some(&run.report) {
                let patch = run.report.patch(&pod, run.ready_changed);
                writes.push((pod, Write::Status { report: run.report.clone(), patch }));
            }
        }
        writes
    }
}
