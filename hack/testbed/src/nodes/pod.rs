//! The life of one pod: its init containers in turn, then its main container, again and again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Container, Pod};

use super::sandbox::{Host, Sandbox};
use super::server::{Invocation, Server, image_tag};
use super::status::{Report, State, containers, init_containers, main_container};
use super::volumes::Caches;
use crate::Process;
use crate::pd::{Simulator, StartError};

/// The pause before a restart, which grows with each one up to four times this.
const BACK_OFF: Duration = Duration::from_millis(500);
const KILLED: i32 = 137;

/// What is remembered under a pod's name, across the pods that bear it.
#[derive(Default)]
pub(super) struct History {
    pub starts: u32,
    pub held_down: bool,
    pub argv: Vec<String>,
}

/// What a pod needs from its node.
pub(super) struct Node<'a> {
    pub host: &'a Host,
    pub caches: &'a Caches,
    pub pd: &'a Simulator,
    pub history: &'a mut History,
}

enum Activity {
    Waiting {
        until: Instant,
    },
    Script {
        process: Process,
        sandbox: Sandbox,
    },
    Server {
        server: Box<Server>,
        complaint: String,
    },
    /// Nothing will change: the container has no command, or has ended for good.
    Still,
}

pub(super) struct PodRun {
    pub pod: Arc<Pod>,
    pub report: Report,
    /// What the API server was last told.
    pub reported: Option<Report>,
    pub ready_changed: Timestamp,
    activity: Activity,
}

/// A privileged init container tunes the host, and one that restarts is a sidecar.
fn is_executed(init: &Container) -> bool {
    let privileged = init.security_context.as_ref().and_then(|context| context.privileged) == Some(true);
    init.command.is_some() && !privileged && init.restart_policy.is_none()
}

fn cannot_be_pulled(image: &&str) -> bool {
    ["bad", "missing"].iter().any(|word| image_tag(image).contains(word))
}

impl PodRun {
    pub fn new(pod: Arc<Pod>) -> Self {
        let state = State::Waiting { reason: "ContainerCreating", message: String::new() };
        Self {
            pod,
            report: Report { initialised: 0, state, starts: 0, last_exit: None },
            reported: None,
            ready_changed: Timestamp::now(),
            activity: Activity::Waiting { until: Instant::now() },
        }
    }

    fn in_init(&self) -> bool {
        self.report.initialised < init_containers(&self.pod).len()
    }

    fn set_state(&mut self, state: State) {
        let was_ready = self.report.is_ready(&self.pod);
        self.report.state = state;
        if was_ready != self.report.is_ready(&self.pod) {
            self.ready_changed = Timestamp::now();
        }
    }

    fn set_ready(&mut self, ready: bool) {
        if let State::Running { since, .. } = self.report.state {
            self.set_state(State::Running { since, ready });
        }
    }

    fn wait(&mut self, reason: &'static str, message: String, pause: Duration) {
        self.activity = Activity::Waiting { until: Instant::now() + pause };
        self.set_state(State::Waiting { reason, message });
    }

    /// Kills whatever runs.
    pub fn crash(&mut self) {
        if matches!(self.report.state, State::Running { .. }) {
            self.exited(KILLED);
        }
    }

    fn exited(&mut self, code: i32) {
        let policy = self.pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref());
        if self.in_init() && code == 0 {
            self.report =
                Report { initialised: self.report.initialised + 1, starts: 0, last_exit: None, ..self.report.clone() };
            self.wait("PodInitializing", String::new(), Duration::ZERO);
        } else if policy == Some("Never") || (policy == Some("OnFailure") && code == 0) {
            self.activity = Activity::Still;
            self.set_state(State::Terminated { code });
        } else {
            self.report.last_exit = Some(code);
            let message = "back-off restarting failed container".into();
            self.wait("CrashLoopBackOff", message, BACK_OFF * self.report.starts.clamp(1, 4));
        }
    }

    /// Does what is due, without blocking.
    pub fn advance(&mut self, node: &mut Node<'_>) {
        let pod = self.pod.clone();
        let Some(container) = init_containers(&pod).get(self.report.initialised).or(main_container(&pod)) else {
            return;
        };
        match &mut self.activity {
            Activity::Waiting { until } if Instant::now() >= *until => self.start(node, container),
            Activity::Waiting { .. } | Activity::Still => {}
            Activity::Script { process, sandbox } => {
                let Some(status) = process.exit_status() else {
                    if let Err(error) = sandbox.refresh(node.host, node.caches, &pod) {
                        node.host.log(&pod, &format!("refreshing volumes: {error}"));
                    }
                    return;
                };
                let Some(argv) = sandbox.argv().filter(|_| status.success()) else {
                    return self.exited(status.code().unwrap_or(KILLED));
                };
                node.history.argv = argv.iter().map(|word| sandbox.paths.to_container(word)).collect();
                let image = container.image.as_deref().unwrap_or_default();
                match Server::new(node.pd, &pod, &Invocation { host: node.host, sandbox, argv: &argv, image }) {
                    Ok(server) => {
                        self.activity = Activity::Server { server: Box::new(server), complaint: String::new() }
                    }
                    Err(why) => self.fail(node, &why),
                }
            }
            Activity::Server { server, complaint } => match server.poll(node.host) {
                Ok(()) => self.set_ready(true),
                Err(StartError::Fatal(why)) => self.fail(node, &why),
                Err(StartError::Waiting(why)) => {
                    if *complaint != why {
                        node.host.log(&pod, &why);
                        *complaint = why;
                    }
                    self.set_ready(container.readiness_probe.is_none());
                }
            },
        }
    }

    fn fail(&mut self, node: &Node<'_>, why: &str) {
        node.host.log(&self.pod, &format!("fatal: {why}"));
        self.exited(1);
    }

    fn start(&mut self, node: &mut Node<'_>, container: &Container) {
        let pod = self.pod.clone();
        let images = init_containers(&pod).iter().chain(containers(&pod));
        if let Some(image) = images.filter_map(|container| container.image.as_deref()).find(cannot_be_pulled) {
            return self.wait("ImagePullBackOff", format!("Back-off pulling image {image:?}"), BACK_OFF);
        }
        if node.history.held_down {
            return self.wait("CrashLoopBackOff", "kept down by the test".into(), Duration::ZERO);
        }
        if self.in_init() && !is_executed(container) {
            return self.exited(0);
        }
        let started = Sandbox::prepare(node.host, node.caches, &pod, container)
            .and_then(|sandbox| Ok((sandbox.execute(node.host, node.caches, &pod, container)?, sandbox)));
        match started {
            Err(error) => self.wait("ContainerCreating", format!("{error:#}"), BACK_OFF / 2),
            Ok((process, sandbox)) => {
                let ready = process.is_none() || container.readiness_probe.is_none();
                self.activity = process.map_or(Activity::Still, |process| Activity::Script { process, sandbox });
                self.report.starts += 1;
                node.history.starts += u32::from(!self.in_init());
                self.set_state(State::Running { since: Timestamp::now(), ready });
            }
        }
    }
}
