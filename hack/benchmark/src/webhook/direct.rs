//! Reviews sent straight to each server.

use anyhow::{Result, ensure};
use hyper::body::Bytes;
use serde_json::{Value, json};

use super::load::{Burst, Endpoint};
use super::{SET_BY_HAND, Stage};
use crate::Effort;
use crate::api::text;
use crate::report::{Targets, figure, median, pair, print_table};

const CROWD: usize = 32;

/// The captured review with another edit, and what tidb-guard must make of it.
struct Case {
    name: &'static str,
    path: &'static str,
    edit: fn(&mut Value),
    refused_by: Option<&'static str>,
    asks_pd: bool,
}

const POLICY_BREACH: Case = Case {
    name: "Refused by a policy: TiDB to 500",
    path: "/validate",
    edit: |spec| spec["tidb"]["replicas"] = json!(500),
    refused_by: Some("policy-limit"),
    asks_pd: false,
};

const QUORUM_LOSS: Case = Case {
    name: "Refused on PD's facts: TiKV to 2",
    path: "/validate",
    edit: |spec| spec["tikv"]["replicas"] = json!(2),
    refused_by: Some("tikv-quorum-loss"),
    asks_pd: true,
};

const CASES: [Case; 4] = [
    Case { name: "Mutation with nothing to fill", path: "/mutate", edit: |_| {}, refused_by: None, asks_pd: false },
    POLICY_BREACH,
    Case {
        name: "Admitted on PD's facts: a setting that PD already holds",
        path: "/validate",
        edit: |spec| spec["pd"]["config"] = json!(text(&spec["pd"]["config"]).to_owned() + SET_BY_HAND),
        refused_by: None,
        asks_pd: true,
    },
    QUORUM_LOSS,
];

impl Case {
    fn reviews(&self, stage: &Stage) -> Result<[Bytes; 2]> {
        let [small, large] = stage.reviews.each_ref().map(|captured| {
            let mut review: Value = serde_json::from_slice(captured)?;
            (self.edit)(&mut review["request"]["object"]["spec"]);
            anyhow::Ok(review.to_string().into())
        });
        Ok([small?, large?])
    }
}

/// The bursts of one server, for each size.
#[derive(Default)]
struct Bursts([Vec<Burst>; 2]);

impl Bursts {
    async fn add(
        &mut self,
        server: &Endpoint<'_>,
        reviews: &[Bytes; 2],
        clients: usize,
        effort: &Effort,
    ) -> Result<()> {
        for (bursts, review) in self.0.iter_mut().zip(reviews) {
            bursts.push(server.burst(review, clients, effort.burst).await?);
        }
        Ok(())
    }

    fn median(&self, of: fn(&Burst) -> f64) -> [f64; 2] {
        self.0.each_ref().map(|bursts| median(bursts.iter().map(of)))
    }
}

pub async fn measure(stage: &Stage, effort: &Effort, targets: &mut Targets) -> Result<()> {
    check_verdicts(stage).await?;
    eprintln!("the verdicts are right; timing reviews");
    admitted(stage, effort, targets).await?;
    other_cases(stage, effort).await
}

/// Whether it admits this very review, with no finding and no rule left unjudged. Each would be an audit annotation.
fn is_clean_admit(response: &Value, review: &[u8]) -> Result<bool> {
    let is_this_review = response["uid"] == serde_json::from_slice::<Value>(review)?["request"]["uid"];
    let mut annotations = response["auditAnnotations"].as_object().into_iter().flat_map(|all| all.keys());
    Ok(is_this_review
        && response["allowed"] == true
        && response["patch"].is_null()
        && annotations.all(|key| key == "impact"))
}

async fn check_verdicts(stage: &Stage) -> Result<()> {
    let servers @ [guard, opa, _] = stage.servers();
    let pd_lookups = || stage.guard.metric(r#"pd_lookups_total{outcome="ok"}"#);
    for review in &stage.reviews {
        for server in servers {
            let response = server.ask(review).await?;
            ensure!(is_clean_admit(&response, review)?, "{} should simply admit, and said {response}", server.name);
        }
    }
    for review in QUORUM_LOSS.reviews(stage)? {
        let response = opa.ask(&review).await?;
        ensure!(response["allowed"] == false, "OPA should refuse two TiKVs, and said {response}");
    }
    for case in CASES {
        for review in case.reviews(stage)? {
            let before = pd_lookups().await?;
            let response = Endpoint { path: case.path, ..guard }.ask(&review).await?;
            let is_right = match case.refused_by {
                Some(rule) => response["allowed"] == false && text(&response["status"]["message"]).contains(rule),
                None => is_clean_admit(&response, &review)?,
            };
            ensure!(is_right, "{}: tidb-guard said {response}", case.name);
            let asked_pd = pd_lookups().await? > before;
            ensure!(asked_pd == case.asks_pd, "{}: PD was {}asked", case.name, if asked_pd { "" } else { "not " });
        }
    }
    Ok(())
}

async fn admitted(stage: &Stage, effort: &Effort, targets: &mut Targets) -> Result<()> {
    let servers = stage.servers();
    let [mut alone, mut crowded]: [[Bursts; 3]; 2] = Default::default();
    // The servers take turns, so that a slow spell of the machine falls on all of them.
    for _ in 0..effort.rounds {
        for (clients, results) in [(1, &mut alone), (CROWD, &mut crowded)] {
            for (server, bursts) in servers.iter().zip(results) {
                bursts.add(server, &stage.reviews, clients, effort).await?;
            }
        }
    }
    let mut rows = Vec::new();
    for ((server, alone), crowded) in servers.iter().zip(&alone).zip(&crowded) {
        rows.push([
            server.name.into(),
            pair(alone.median(|burst| burst.cpu_ms)),
            pair(alone.median(|burst| burst.p99_ms)),
            pair(crowded.median(|burst| burst.p99_ms)),
            pair(crowded.median(|burst| burst.per_second)),
            figure(server.process.peak_mib()?),
        ]);
    }
    let header = ["Server", "CPU ms, 1 client", "p99 ms, 1 client", "p99 ms, 32 clients", "Per second, 32", "Peak MiB"];
    print_table("An admitted review (small / large)", header, &rows);

    let [guard, opa, _] = alone.map(|bursts| bursts.median(|burst| burst.cpu_ms));
    targets.ratio_at_most("CPU per admitted review, to OPA's", guard, opa, 0.1);
    let [guard, opa, _] = crowded.map(|bursts| bursts.median(|burst| burst.p99_ms));
    targets.ratio_at_most("p99 at 32 clients, to OPA's", guard, opa, 0.1);
    targets.at_most("Webhook memory under that load, MiB", &[servers[0].process.peak_mib()?], 32.0);
    Ok(())
}

async fn other_cases(stage: &Stage, effort: &Effort) -> Result<()> {
    let ([guard, ..], mut rows) = (stage.servers(), Vec::new());
    for case in CASES {
        let mut bursts = Bursts::default();
        bursts.add(&Endpoint { path: case.path, ..guard }, &case.reviews(stage)?, 1, effort).await?;
        rows.push([
            case.name.into(),
            pair(bursts.median(|burst| burst.cpu_ms)),
            pair(bursts.median(|burst| burst.p99_ms)),
        ]);
    }
    let failed = stage.guard.metric(r#"pd_lookups_total{outcome="failed"}"#).await?;
    ensure!(failed == 0, "{failed} lookups of PD failed, so their reviews were judged on status");
    print_table("tidb-guard's other reviews, 1 client (small / large)", ["Review", "CPU ms", "p99 ms"], &rows);
    Ok(())
}
