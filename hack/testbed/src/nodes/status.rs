//! A pod's status, as the kubelet would report it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Container, Pod};
use serde_json::{Value, json};

/// The state of the container whose turn it is.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Waiting { reason: &'static str, message: String },
    Running { since: Timestamp, ready: bool },
    Terminated { code: i32 },
}

/// All that a pod's status depends on.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Report {
    /// How many init containers have finished.
    pub initialised: usize,
    pub state: State,
    /// How often the container whose turn it is has started.
    pub starts: u32,
    pub last_exit: Option<i32>,
}

/// An address in a range that is reserved for tests and routed nowhere.
pub(super) fn pod_ip(pod: &Pod) -> String {
    let [high, low, ..] = BuildHasherDefault::<DefaultHasher>::default().hash_one(&pod.metadata.uid).to_le_bytes();
    format!("198.18.{high}.{low}")
}

pub(super) fn init_containers(pod: &Pod) -> &[Container] {
    pod.spec.as_ref().and_then(|spec| spec.init_containers.as_deref()).unwrap_or_default()
}

pub(super) fn containers(pod: &Pod) -> &[Container] {
    pod.spec.as_ref().map_or(&[], |spec| &spec.containers)
}

/// The container that is named after a component, or else the first.
pub(super) fn main_container(pod: &Pod) -> Option<&Container> {
    let is_server = |container: &&Container| ["pd", "tikv", "tidb", "tiflash"].contains(&container.name.as_str());
    containers(pod).iter().find(is_server).or(containers(pod).first())
}

fn time(at: Timestamp) -> String {
    format!("{at:.0}")
}

fn terminated(code: i32) -> Value {
    json!({"terminated": {"exitCode": code, "reason": if code == 0 { "Completed" } else { "Error" }}})
}

fn container_status(container: &Container, state: &State) -> Value {
    json!({
        "name": container.name,
        "image": container.image,
        "imageID": "",
        "restartCount": 0,
        "started": matches!(state, State::Running { .. }),
        "ready": matches!(state, State::Running { ready: true, .. }),
        "state": match state {
            State::Waiting { reason, message } => json!({"waiting": {"reason": reason, "message": message}}),
            State::Running { since, .. } => json!({"running": {"startedAt": time(*since)}}),
            State::Terminated { code } => terminated(*code),
        },
    })
}

impl Report {
    pub fn is_ready(&self, pod: &Pod) -> bool {
        self.initialised == init_containers(pod).len() && matches!(self.state, State::Running { ready: true, .. })
    }

    /// A strategic merge patch for the status subresource, valid for this uid only.
    pub fn patch(&self, pod: &Pod, ready_changed: Timestamp) -> Value {
        let initialised = self.initialised == init_containers(pod).len();
        let created = pod.metadata.creation_timestamp.as_ref().map_or(ready_changed, |time| time.0);
        let queued = State::Waiting { reason: "PodInitializing", message: String::new() };
        let current = |container| {
            let mut status = container_status(container, &self.state);
            status["restartCount"] = json!(self.starts.saturating_sub(1));
            status["lastState"] = self.last_exit.map_or(json!({}), terminated);
            status
        };
        let init =
            init_containers(pod).iter().enumerate().map(|(index, container)| match index.cmp(&self.initialised) {
                std::cmp::Ordering::Less => container_status(container, &State::Terminated { code: 0 }),
                std::cmp::Ordering::Equal => current(container),
                std::cmp::Ordering::Greater => container_status(container, &queued),
            });
        let main = main_container(pod).map(|container| &container.name);
        let regular = containers(pod).iter().map(|container| match &self.state {
            _ if !initialised => container_status(container, &queued),
            _ if main == Some(&container.name) => current(container),
            state if self.starts == 0 || matches!(state, State::Terminated { .. }) => {
                container_status(container, state)
            }
            _ => container_status(container, &State::Running { since: created, ready: true }),
        });
        let phase = match self.state {
            State::Terminated { code: 0 } => "Succeeded",
            State::Terminated { .. } => "Failed",
            _ if initialised && self.starts > 0 => "Running",
            _ => "Pending",
        };
        let condition = |kind, holds: bool, since| json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": time(since)});
        json!({
            "metadata": {"uid": pod.metadata.uid},
            "status": {
                "phase": phase,
                "podIP": pod_ip(pod),
                "startTime": time(created),
                "conditions": [
                    condition("Initialized", initialised, created),
                    condition("ContainersReady", self.is_ready(pod), ready_changed),
                    condition("Ready", self.is_ready(pod), ready_changed),
                ],
                "initContainerStatuses": init.collect::<Vec<_>>(),
                "containerStatuses": regular.collect::<Vec<_>>(),
            },
        })
    }
}
