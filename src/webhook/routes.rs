//! `POST /validate` and `POST /mutate`.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use jiff::Timestamp;
use tokio::time::Instant;

use super::answer::Answer;
use super::body::{Gate, Refusal};
use super::metrics::Metrics;
use super::review::{Review, Subject};
use crate::defaults;
use crate::facts::Facts;
use crate::gather::{Asker, BUDGET, Caches, Live, UserInfo};
use crate::rules::{self, Install};
use crate::verdict::{self, Change, Scope, Verdict};

pub struct Guard {
    install: Install,
    gate: Gate,
    pub caches: Caches,
    pub live: Live,
    pub metrics: Metrics,
}

#[derive(Clone, Copy)]
enum Route {
    Validate,
    Mutate,
}

pub fn router(guard: Arc<Guard>) -> Router {
    let handler =
        |route| post(async move |State(guard): State<Arc<Guard>>, body: Body| guard.handle(route, body).await);
    Router::new()
        .route("/validate", handler(Route::Validate))
        .route("/mutate", handler(Route::Mutate))
        .with_state(guard)
}

/// Without its policies a review has no right answer, so the webhook's `failurePolicy` decides.
fn unavailable(why: String) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, format!("tidb-guard is not ready: {why}"))
}

impl Guard {
    pub fn new(install: Install, caches: Caches, live: Live) -> Self {
        Self { install, gate: Gate::new(), caches, live, metrics: Metrics::default() }
    }

    async fn handle(&self, route: Route, body: Body) -> Response {
        let started = Instant::now();
        let answer = self.read_and_answer(route, body).await;
        let name = match route {
            Route::Validate => "validate",
            Route::Mutate => "mutate",
        };
        self.metrics.count_review(name, answer.as_ref().map_or("error", Answer::outcome), started.elapsed());
        match answer {
            Ok(answer) => ([(header::CONTENT_TYPE, "application/json")], answer.to_json()).into_response(),
            Err((status, why)) => {
                tracing::warn!(route = name, status = status.as_u16(), error = why, "a request was not reviewed");
                (status, why).into_response()
            }
        }
    }

    async fn read_and_answer(&self, route: Route, body: Body) -> Result<Answer, Refusal> {
        let body = self.gate.read(body).await?;
        let answer = async {
            let review = Review::parse(&body.bytes).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
            match route {
                Route::Validate => self.validate(review).await,
                Route::Mutate => self.mutate(review).await,
            }
        };
        if body.is_heavy() {
            // It may compute for a good while, so the runtime's other work moves to another thread.
            tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(answer))
        } else {
            answer.await
        }
    }

    async fn mutate(&self, review: Review) -> Result<Answer, Refusal> {
        let mut patch = json_patch::Patch::default();
        if let Subject::Write { old, new } = &review.subject {
            let (_, policies) = self.caches.tenancy(new.namespace(), false).await.map_err(unavailable)?;
            patch = defaults::patch(old.as_ref(), new, &policies);
        }
        Ok(Answer::patching(review.uid, &patch))
    }

    async fn validate(&self, Review { uid, user, is_dry_run, subject }: Review) -> Result<Answer, Refusal> {
        let verdict = match subject {
            Subject::Write { old, new } => self.judge(&Change::write(old, new), &user, false).await?,
            // The cache may not know yet that the namespace is being deleted.
            Subject::Delete(cluster) => self.judge(&Change::delete(cluster), &user, true).await?,
            Subject::Policy { old, new } => verdict::judge_policy(old.as_ref(), &new),
            Subject::Other => Verdict::default(),
        };
        self.metrics.count_verdict(&verdict);
        log(&verdict, &uid, &user.username, is_dry_run);
        Ok(Answer::of(uid, &verdict))
    }

    async fn judge(&self, change: &Change, user: &UserInfo, fresh_namespace: bool) -> Result<Verdict, Refusal> {
        let (deadline, cluster) = (Instant::now() + BUDGET, change.running());
        let (namespace, policies) =
            self.caches.tenancy(cluster.namespace(), fresh_namespace).await.map_err(unavailable)?;
        let scope = Scope { install: &self.install, namespace, policies, now: Timestamp::now() };
        let (mut facts, about) = (Facts::default(), (cluster, Asker::User(user)));
        let judge = |facts: &Facts| scope.judge(change, facts);
        if let Some(leases) = self.caches.leases() {
            facts.leases.set(Ok(leases));
            // A watch can fall behind in silence, so a scheduler is never refused on the cache's word alone.
            let verdict = judge(&facts);
            if verdict.findings.iter().any(|one| one.rule == rules::SCHEDULER_MISSING && !one.finding.is_only_warning) {
                facts.leases = Default::default();
            } else if !facts.misses_any() {
                return Ok(verdict);
            }
        }
        Ok(self.live.settle(about, &mut facts, deadline, judge).await)
    }
}

/// GitOps tools hide warnings, so everything is logged too.
fn log(verdict: &Verdict, uid: &str, user: &str, dry_run: bool) {
    let cluster = verdict.subject.as_str();
    for one in &verdict.findings {
        let (rule, action, field, overridden) = (one.rule, one.level.name(), &one.finding.field, one.is_overridden);
        tracing::info!(
            rule,
            action,
            cluster,
            field,
            fix = one.finding.fix,
            overridden,
            user,
            uid,
            dry_run,
            "{}",
            one.message()
        );
    }
    for one in &verdict.unjudged {
        tracing::info!(rule = one.rule, action = "unjudged", cluster, user, uid, dry_run, "{}", one.why);
    }
    if let Some((reason, until)) = &verdict.used_override {
        tracing::warn!(cluster, reason, %until, user, uid, dry_run, "an override was used");
    }
}
