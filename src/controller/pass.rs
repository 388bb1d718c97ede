//! One pass over one cluster: observe, plan, act, report. It does no I/O but through [`PassIo`].
//!
//! Guarantees:
//! - Every write is planned from a consistent read of the TidbCluster and its objects, made in the same pass.
//! - No action starts once what PD said is older than [`PLAN_LIFETIME`]. If that stops a plan, status says so.
//! - Two controllers never act on one cluster at once, even if both take themselves for the leader. Each signs the
//!   state before it acts, and waits until another's signature has stood for [`HANDOVER`].

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::metrics::{Outcome, Standing};
use super::pass_io::{ClusterVersion, Failed, PassIo};
use crate::planner::action::Action;
use crate::planner::observed::{Objects, Observation, Pd, Probes, Settings, StoredState};
use crate::planner::plan;
use crate::planner::plan::{Note, NoteKind, Plan};
use crate::planner::questions::Questions;
use crate::planner::report::report;
use crate::planner::state::{State, Writer};
use crate::values::Digest;

/// How long an edit waits for PD before the part of it that needs no PD goes ahead.
const EDIT_WAIT: Duration = Duration::from_millis(250);
/// If the consistent read takes longer than this, PD is asked again.
const ANSWER_LIFETIME: Duration = Duration::from_secs(2);
const PLAN_LIFETIME: Duration = Duration::from_secs(10);
/// A plan's lifetime, and time for its last request to arrive.
const HANDOVER: Duration = Duration::from_secs(15);

/// What a worker keeps between passes. All of it can be lost.
#[derive(Clone, Default)]
pub struct Memory {
    source: Option<Digest>,
    /// The cluster's `resourceVersion` before and after our last status write.
    pub written: Option<(String, String)>,
    announced: HashSet<&'static str>,
    /// Another controller's signature, and our uptime when we first saw it.
    other_writer: Option<(Writer, Duration)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub outcome: Outcome,
    pub standing: Option<Standing>,
    /// Whether it waits for something that no watch would tell us of: PD, or a clock.
    pub needs_polling: bool,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, standing: None, needs_polling: outcome != Outcome::Settled }
    }
}

pub struct Pass<'a, Io> {
    pub io: &'a Io,
    pub memory: &'a mut Memory,
    pub settings: Settings,
    pub identity: &'a str,
}

/// What the cluster's servers said, and our uptime when they had.
struct Answers {
    pd: Pd,
    probes: Probes,
    questions: Questions,
    at: Duration,
}

impl<Io: PassIo> Pass<'_, Io> {
    pub async fn run(mut self) -> Ending {
        let started = self.io.uptime();
        let Some(mut answers) = self.ask_and_follow_edits().await else { return Outcome::Settled.into() };
        let Some((mut stored, objects)) = self.io.cached() else { return Outcome::Settled.into() };
        let mut seen = self.observation(&stored, objects, Some(&answers));
        let (mut planned, mut outcome) = (plan(&seen), None);

        if planned.needs_fresh_read() {
            match self.io.read(&seen.cluster).await {
                Ok((fresh, objects)) => {
                    let is_edited = fresh.source != stored.source;
                    (seen, stored) = (self.observation(&fresh, objects, Some(&answers)), fresh);
                    let is_old = self.io.uptime().saturating_sub(answers.at) > ANSWER_LIFETIME;
                    if is_old || is_edited || !answers.questions.cover(&Questions::about(&seen)) {
                        answers = self.ask(&seen, &CancellationToken::new(), async {}).await;
                        seen = self.observation(&stored, seen.objects, Some(&answers));
                    }
                    planned = plan(&seen);
                }
                Err(Failed::Stale) => return Outcome::Moved.into(),
                Err(error) => outcome = Some(failed(&seen, &mut planned.notes, "read the cluster's objects", &error)),
            }
        }
        let must_wait = self.follows_another_writer(&seen, started);
        if outcome.is_none() && !planned.writes_nothing() {
            outcome = Some(self.act_or_wait(&mut seen, &mut planned, must_wait, answers.at).await);
        }
        match self.report(&stored, &seen, &planned).await {
            Ok(is_ready) => ending(&seen, &planned, &answers.questions, outcome, is_ready),
            Err(outcome) => outcome.into(),
        }
    }

    fn observation(&self, stored: &ClusterVersion, objects: Objects, answers: Option<&Answers>) -> Observation {
        let unasked = || (Pd::Unknown("not asked".into()), Probes::new());
        let (pd, probes) = answers.map_or_else(unasked, |answers| (answers.pd.clone(), answers.probes.clone()));
        let (cluster, desired) = (stored.cluster.clone(), stored.desired.clone());
        Observation { now: self.io.now(), settings: self.settings, cluster, desired, objects, pd, probes }
    }

    /// If the servers keep us waiting, `meanwhile` runs. Their answer does not cut it short, since a write could then
    /// take effect with no log line and no Event.
    async fn ask(
        &self,
        seen: &Observation,
        answered: &CancellationToken,
        meanwhile: impl Future<Output = ()>,
    ) -> Answers {
        let mut answers = pin!(async {
            let questions = Questions::about(seen);
            let (pd, probes) = self.io.ask(&seen.cluster, &questions).await;
            answered.cancel();
            Answers { pd, probes, questions, at: self.io.uptime() }
        });
        tokio::select! { biased; answers = &mut answers => return answers, () = self.io.sleep(EDIT_WAIT) => {} }
        self.io.give_way();
        tokio::join!(answers, meanwhile).0
    }

    /// While PD keeps us waiting, each edit is carried out as far as it can be without it.
    async fn ask_and_follow_edits(&mut self) -> Option<Answers> {
        let (stored, objects) = self.io.cached()?;
        let known = self.memory.source.replace(stored.source).unwrap_or(stored.source);
        let answered = CancellationToken::new();
        let meanwhile = async {
            while let Some((stored, objects)) = self.io.cached() {
                if stored.source != known {
                    self.follow_the_spec(self.observation(&stored, objects, None)).await;
                }
                tokio::select! { biased; () = answered.cancelled() => break, () = self.io.changed() => {} }
            }
        };
        Some(self.ask(&self.observation(&stored, objects, None), &answered, meanwhile).await)
    }

    async fn follow_the_spec(&self, seen: Observation) {
        if !plan(&seen).actions.iter().any(Action::follows_from_the_spec) {
            return;
        }
        let Ok((stored, objects)) = self.io.read(&seen.cluster).await else { return };
        let seen = self.observation(&stored, objects, None);
        let mut planned = plan(&seen);
        planned.actions.retain(Action::follows_from_the_spec);
        self.perform(&seen, &mut planned, self.io.uptime()).await;
    }

    /// Whether another controller's actions may have been under way when this pass began.
    fn follows_another_writer(&mut self, seen: &Observation, started: Duration) -> bool {
        let writer = seen.state().and_then(|state| state.writer.as_ref());
        let Some(writer) = writer.filter(|writer| writer.identity != self.identity) else { return false };
        self.memory.other_writer.take_if(|(known, _)| known != writer);
        let (_, since) = self.memory.other_writer.get_or_insert_with(|| (writer.clone(), self.io.uptime()));
        started < *since + HANDOVER
    }

    async fn act_or_wait(&self, seen: &mut Observation, plan: &mut Plan, must_wait: bool, asked: Duration) -> Outcome {
        if must_wait {
            let message = "another controller has just acted on this cluster, and is given time to finish".into();
            plan.notes.insert(0, Note { kind: NoteKind::Progress, reason: "TakingOver", message });
            return Outcome::Waiting;
        }
        // The rest are safe against another writer, by their preconditions.
        let needs_signature = !plan.actions.iter().all(Action::follows_from_the_spec);
        if needs_signature {
            let plans = plan.state.writer.as_ref().map_or(0, |writer| writer.plans).wrapping_add(1);
            plan.state.writer = Some(Writer { identity: self.identity.to_owned(), plans });
        }
        if (plan.state_changed || needs_signature)
            && let Err(outcome) = self.save_state(seen, plan.state.clone(), &mut plan.notes).await
        {
            return outcome;
        }
        let outcome = self.perform(seen, plan, asked).await;
        match seen.state().is_none_or(|saved| *saved == plan.state) {
            true => outcome,
            false => self.save_state(seen, plan.state.clone(), &mut plan.notes).await.err().unwrap_or(outcome),
        }
    }

    async fn save_state(&self, seen: &mut Observation, state: State, notes: &mut Vec<Note>) -> Result<(), Outcome> {
        if !self.io.leads() {
            return Err(Outcome::Moved);
        }
        let read = seen.objects.state.as_ref().map(|stored| &stored.handle);
        match self.io.save_state(&seen.cluster, &state, read).await {
            // The status must describe the state as it now is.
            Ok(handle) => seen.objects.state = Some(StoredState { handle, owner: None, state }.into()),
            Err(Failed::Stale) => return Err(Outcome::Moved),
            Err(error) => return Err(failed(seen, notes, "save the controller's state", &error)),
        }
        Ok(())
    }

    async fn perform(&self, seen: &Observation, plan: &mut Plan, asked: Duration) -> Outcome {
        // A server can hang on a command too.
        if plan.actions.iter().any(Action::is_a_command) {
            self.io.give_way();
        }
        let (mut outcome, mut written, mut server_hangs) = (Outcome::Moved, HashSet::new(), false);
        for (done, action) in plan.actions.iter().enumerate().take_while(|_| self.io.leads()) {
            if self.io.uptime().saturating_sub(asked) >= PLAN_LIFETIME {
                let why = Failed::Because("the API server is so slow that each plan is out of date by then".into());
                return if done > 0 { outcome } else { failed(seen, &mut plan.notes, &action.to_string(), &why) };
            }
            let is_outdated = action.subject().is_some_and(|uid| written.contains(uid));
            if is_outdated || (server_hangs && action.is_a_command()) {
                continue;
            }
            match self.io.perform(&seen.cluster, action).await {
                Ok(()) => {
                    written.extend(action.subject());
                    action.record_success(&mut plan.state);
                }
                Err(Failed::Stale) => {}
                Err(error) => {
                    server_hangs |= matches!(error, Failed::Hangs(_));
                    outcome = failed(seen, &mut plan.notes, &action.to_string(), &error);
                }
            }
        }
        outcome
    }

    /// Writes the status if it has changed, and returns whether the cluster is Ready.
    async fn report(&mut self, stored: &ClusterVersion, seen: &Observation, plan: &Plan) -> Result<bool, Outcome> {
        let status = report(seen, plan, &stored.status, stored.generation);
        let conditions = &status.as_ref().unwrap_or(&stored.status).conditions;
        let is_ready = conditions.iter().any(|condition| condition.r#type == "Ready" && condition.status == "True");
        let news = plan.notes.iter().filter(|note| note.kind != NoteKind::Progress || note.reason == "FailedOver");
        if let Some(status) = status {
            let is_cache_behind = self.memory.written.as_ref().is_some_and(|(before, _)| *before == stored.version);
            if is_cache_behind || !self.io.leads() {
                return Err(Outcome::Moved);
            }
            match self.io.save_status(stored, status, plan.left_alone).await {
                Ok(after) => self.memory.written = (after != stored.version).then(|| (stored.version.clone(), after)),
                Err(Failed::Stale) => return Err(Outcome::Moved),
                Err(error) => return Err(failed(seen, &mut Vec::new(), "write the status", &error)),
            }
            for note in news.clone() {
                if self.memory.announced.insert(note.reason) {
                    self.io.warn(&seen.cluster, note.reason, &note.message).await;
                }
            }
        }
        self.memory.announced = news.map(|note| note.reason).collect();
        Ok(is_ready)
    }
}

fn ending(seen: &Observation, plan: &Plan, asked: &Questions, acted: Option<Outcome>, is_ready: bool) -> Ending {
    let has = |kind| plan.notes.iter().any(|note| note.kind == kind);
    let is_idle = plan.left_alone || seen.cluster.spec.paused || seen.objects.pods.is_empty() && plan.notes.is_empty();
    let is_calm = is_ready && !has(NoteKind::Progress);
    let is_settled = (is_idle || is_calm) && plan.state.evictions.is_empty();
    let may_change_unseen = !asked.pd_pods.is_empty() || seen.objects.probe.is_some() || plan.state.restart.is_some();
    Ending {
        outcome: acted.unwrap_or(if is_settled { Outcome::Settled } else { Outcome::Waiting }),
        standing: Some(Standing::of(plan.left_alone, has(NoteKind::Blocked), is_ready)),
        needs_polling: acted.is_some() || (!is_settled && may_change_unseen),
    }
}

fn failed(seen: &Observation, notes: &mut Vec<Note>, what: &str, error: &Failed) -> Outcome {
    let message = format!("cannot {what}: {error}");
    tracing::warn!(cluster = seen.cluster.id(), "{message}");
    notes.insert(0, Note { kind: NoteKind::Blocked, reason: "ActionFailed", message });
    Outcome::Failed
}
