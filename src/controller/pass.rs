//! One pass over one cluster: observe, plan, act, report.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::act::{ActError, Actor};
use super::cache::Trigger;
use super::index::Key;
use super::metrics::{Outcome, Standing};
use super::{Context, decode, observe};
use crate::cluster::TidbCluster;
use crate::kubernetes::Object;
use crate::pd::{PdClient, PdError};
use crate::planner::action::Action;
use crate::planner::desired::Desired;
use crate::planner::observed::{Observation, Pd, StoredState};
use crate::planner::plan;
use crate::planner::plan::{Note, NoteKind, Plan};
use crate::planner::report::report;
use crate::runtime::quota::Share;
use crate::values::Digest;

/// How long an edit waits for PD before the part of it that needs no PD goes ahead.
const EDIT_WAIT: Duration = Duration::from_millis(250);
/// What PD said is too old to act on after this.
const PLAN_LIFETIME: Duration = Duration::from_secs(10);

/// What a worker keeps between passes. All of it can be lost.
pub struct Worker {
    pub context: Arc<Context>,
    pub key: Key,
    pub trigger: Arc<Trigger>,
    /// With the digest of the spec, labels and annotations that it was made from.
    desired: Option<(Digest, Arc<Desired>)>,
    /// The cluster's `resourceVersion` before and after our last status write.
    written: Option<(String, String)>,
    announced: HashSet<&'static str>,
    pub standing: Option<Standing>,
}

impl Worker {
    pub fn new(context: Arc<Context>, key: Key, trigger: Arc<Trigger>) -> Self {
        Self { context, key, trigger, desired: None, written: None, announced: HashSet::new(), standing: None }
    }

    /// Whether the last change to the TidbCluster was our own status write.
    pub fn is_own_echo(&self) -> bool {
        let version =
            self.context.cache.cluster(&self.key).and_then(|cluster| cluster.metadata.resource_version.clone());
        self.written.as_ref().is_some_and(|(_, after)| version.as_ref() == Some(after))
    }

    /// The cached cluster with its desired objects and objects, and whether it has been edited since the last look.
    fn look(&mut self, pd: Pd) -> Option<(Arc<Object>, Observation, bool)> {
        let object = self.context.cache.cluster(&self.key).filter(|object| !object.is_deleting())?;
        let cluster = Arc::new(object.as_cluster());
        let maps = serde_json::json!([cluster.metadata.labels, cluster.metadata.annotations]).to_string();
        let source =
            Digest::of([cluster.metadata.uid.as_str(), object.spec.as_ref().map_or("", |spec| spec.get()), &maps]);
        let is_edited = self.desired.take_if(|(known, _)| *known != source).is_some();
        let desired = self.desired.get_or_insert_with(|| (source, Desired::new(&cluster).into())).1.clone();
        let (objects, settings) = (observe::cached(&self.context, &cluster), self.context.options.settings);
        Some((object, Observation { now: jiff::Timestamp::now(), settings, cluster, desired, objects, pd }, is_edited))
    }

    pub async fn pass(&mut self, mut turn: Option<Share>) -> Outcome {
        let Some((pd, client, asked)) = self.ask_pd(&mut turn).await else { return Outcome::Settled };
        let Some((object, mut seen, _)) = self.look(pd) else { return Outcome::Settled };
        let context = self.context.clone();
        let cluster = seen.cluster.clone();
        let actor = Actor { client: &context.client, cluster: &cluster, pd: client.as_ref() };

        let mut planned = plan(&seen);
        let mut outcome = None;
        if planned.needs_fresh_read() {
            match observe::fresh(&context, &cluster).await {
                Ok(objects) => {
                    seen.objects = objects;
                    planned = plan(&seen);
                }
                Err(error) => {
                    outcome = Some(failed(&cluster, &mut planned.notes, "read the cluster's objects", &error))
                }
            }
        }
        // PD can hang on a command too.
        turn.take_if(|_| planned.actions.iter().any(|action| matches!(action, Action::Pd(_))));
        if outcome.is_none() && !planned.writes_nothing() {
            outcome = Some(self.act(&actor, &mut seen, &mut planned, asked).await);
        }
        let is_ready = match self.report(&actor, &object, &seen, &planned).await {
            Ok(is_ready) => is_ready,
            Err(outcome) => return outcome,
        };
        let is_blocked = planned.notes.iter().any(|note| note.kind == NoteKind::Blocked);
        context.metrics.move_cluster(&mut self.standing, Some(Standing::of(planned.left_alone, is_blocked, is_ready)));
        let is_idle =
            planned.left_alone || cluster.spec.paused || seen.objects.pods.is_empty() && planned.notes.is_empty();
        let is_calm = is_ready && planned.notes.iter().all(|note| note.kind != NoteKind::Progress);
        outcome.unwrap_or(if (is_idle || is_calm) && planned.state.evictions.is_empty() {
            Outcome::Settled
        } else {
            Outcome::Waiting
        })
    }

    /// PD's answer and its time. While PD keeps us waiting, each edit is carried out as far as it can be without it.
    async fn ask_pd(&mut self, turn: &mut Option<Share>) -> Option<(Pd, Option<PdClient>, Instant)> {
        let unasked = || Pd::Unknown("not asked".into());
        let (_, seen, mut is_edited) = self.look(unasked())?;
        let (context, trigger) = (self.context.clone(), self.trigger.clone());
        let answered = CancellationToken::new();
        let mut answer = pin!(async {
            let (pd, client) = observe::ask_pd(&context, &seen.cluster, &seen.objects).await;
            answered.cancel();
            (pd, client, Instant::now())
        });
        if let Ok(answer) = tokio::time::timeout(EDIT_WAIT, &mut answer).await {
            return Some(answer);
        }
        // A PD that hangs must hold up no other cluster.
        *turn = None;
        // The answer does not cut a write short: it could take effect with no log line and no Event.
        let meanwhile = async {
            while let Some((_, seen, is_edited_again)) = self.look(unasked()) {
                is_edited |= is_edited_again;
                if is_edited {
                    self.follow_the_spec(seen).await;
                }
                tokio::select! { biased; () = answered.cancelled() => break, _ = trigger.wait() => {} }
            }
        };
        Some(tokio::join!(answer, meanwhile).0)
    }

    async fn follow_the_spec(&self, mut seen: Observation) {
        if !plan(&seen).actions.iter().any(Action::follows_from_the_spec) {
            return;
        }
        let Ok(objects) = observe::fresh(&self.context, &seen.cluster).await else { return };
        seen.objects = objects;
        let mut planned = plan(&seen);
        planned.actions.retain(Action::follows_from_the_spec);
        planned.state_changed = false;
        let cluster = seen.cluster.clone();
        let actor = Actor { client: &self.context.client, cluster: &cluster, pd: None };
        self.act(&actor, &mut seen, &mut planned, Instant::now()).await;
    }

    async fn act(&self, actor: &Actor<'_>, seen: &mut Observation, plan: &mut Plan, asked: Instant) -> Outcome {
        let may_write = || self.context.authority.holds() && asked.elapsed() < PLAN_LIFETIME;
        if plan.state_changed && may_write() {
            let saved = actor.save_state(&plan.state, seen.objects.state.as_ref().map(|stored| &stored.handle)).await;
            self.context.metrics.acted("SaveState", &saved);
            match saved {
                // The status must describe the state as it now is.
                Ok(handle) => {
                    seen.objects.state = Some(StoredState { handle, owner: None, state: plan.state.clone() }.into());
                }
                Err(ActError::Stale) => return Outcome::Moved,
                Err(error) => return failed(actor.cluster, &mut plan.notes, "save the controller's state", &error),
            }
        }
        let (mut outcome, mut written, mut pd_hangs) = (Outcome::Moved, HashSet::new(), false);
        for action in plan.actions.iter().take_while(|_| may_write()) {
            let is_outdated = action.subject().is_some_and(|uid| written.contains(uid));
            if is_outdated || (pd_hangs && matches!(action, Action::Pd(_))) {
                continue;
            }
            let result = actor.perform(action).await;
            self.context.metrics.acted(action.name(), &result);
            match result {
                Ok(()) => {
                    written.extend(action.subject());
                    tracing::info!(cluster = actor.cluster.id(), action = action.name(), "{action}");
                    if !action.is_bookkeeping() {
                        actor.announce(false, action.name(), &action.to_string()).await;
                    }
                }
                Err(ActError::Stale) => {}
                Err(error) => {
                    pd_hangs |= matches!(error, ActError::Pd(PdError::Timeout));
                    outcome = failed(actor.cluster, &mut plan.notes, &action.to_string(), &error);
                }
            }
        }
        outcome
    }

    /// Writes the status if it has changed, and returns whether the cluster is Ready.
    async fn report(
        &mut self,
        actor: &Actor<'_>,
        object: &Object,
        seen: &Observation,
        plan: &Plan,
    ) -> Result<bool, Outcome> {
        let metadata = &seen.cluster.metadata;
        let status = report(seen, plan, object.metadata.generation.unwrap_or_default());
        let mut conditions =
            status.as_ref().or(seen.cluster.status()).into_iter().flat_map(|status| &status.conditions);
        let is_ready = conditions.any(|condition| condition.r#type == "Ready" && condition.status == "True");
        let news: Vec<_> =
            plan.notes.iter().filter(|note| note.kind != NoteKind::Progress || note.reason == "FailedOver").collect();
        if let Some(status) = status {
            let is_cache_behind = self.written.as_ref().is_some_and(|(before, _)| *before == metadata.resource_version);
            if is_cache_behind || !self.context.authority.holds() {
                return Err(Outcome::Moved);
            }
            let saved = actor.save_status(&status, plan.left_alone).await;
            self.context.metrics.acted("SaveStatus", &saved);
            match saved {
                Ok(saved) => {
                    let after = decode::handle(&saved).version;
                    self.written =
                        (after != metadata.resource_version).then(|| (metadata.resource_version.clone(), after));
                }
                Err(ActError::Stale) => return Err(Outcome::Moved),
                Err(error) => return Err(failed(&seen.cluster, &mut Vec::new(), "write the status", &error)),
            }
            for note in &news {
                if self.announced.insert(note.reason) {
                    actor.announce(true, note.reason, &note.message).await;
                }
            }
        }
        self.announced = news.iter().map(|note| note.reason).collect();
        Ok(is_ready)
    }
}

fn failed(cluster: &TidbCluster, notes: &mut Vec<Note>, what: &str, error: &dyn std::fmt::Display) -> Outcome {
    let message = format!("cannot {what}: {error}");
    tracing::warn!(cluster = cluster.id(), "{message}");
    notes.insert(0, Note { kind: NoteKind::Blocked, reason: "ActionFailed", message });
    Outcome::Failed
}
