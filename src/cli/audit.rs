//! `tidb-guard audit`: the hazards that stand in running clusters. It only reads.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::Context;
use futures::StreamExt;
use tokio::time::Instant;

use super::Printout;
use super::fleet::Fleet;
use super::judging::Judging;
use super::output::{Checked, Format, Purpose};
use crate::cluster::TidbCluster;
use crate::facts::Neighbour;
use crate::gather::Asker;
use crate::verdict::{Scope, Verdict};

const AT_ONCE: usize = 16;
/// No one waits at an admission here, so a slow PD gets longer than the webhook gives it.
const TIME_PER_CLUSTER: Duration = Duration::from_secs(5);
/// Where progress goes to a log, a line is written for each this many clusters.
const PROGRESS_STEP: usize = 25;

#[derive(Debug, clap::Args)]
pub struct AuditArgs {
    /// Audit every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// The namespace to audit [default: the kubeconfig's]
    #[arg(short, long)]
    namespace: Option<String>,
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    judging: Judging,
}

pub async fn run(args: AuditArgs) -> anyhow::Result<Printout> {
    let fleet = Fleet::connect(&args.judging).await?;
    let namespace = (!args.all_namespaces).then(|| args.namespace.as_deref().unwrap_or(&fleet.default_namespace));
    let clusters = fleet.all_clusters(namespace).await.context("cannot list the TidbClusters")?;
    let total = clusters.len();
    let mut neighbours = HashMap::<_, Vec<_>>::new();
    for cluster in &clusters {
        let neighbour = Neighbour::new(cluster.name(), Some(cluster.instance()));
        neighbours.entry(cluster.namespace().to_owned()).or_default().push(neighbour);
    }

    let mut checked = Vec::new();
    let mut verdicts = futures::stream::iter(clusters)
        .map(|cluster| audit(&fleet, &args.judging, &neighbours[cluster.namespace()], cluster))
        .buffer_unordered(AT_ONCE);
    while let Some(verdict) = verdicts.next().await {
        checked.push(Checked { verdict, origin: None });
        show_progress(checked.len(), total);
    }
    checked.sort_by(|a, b| a.verdict.subject.cmp(&b.verdict.subject));
    Ok(args.output.render(Purpose::Audit, &checked))
}

async fn audit(fleet: &Fleet, judging: &Judging, neighbours: &[Neighbour], cluster: TidbCluster) -> Verdict {
    let (namespace, policies, caveat) = fleet.tenancy(cluster.namespace()).await;
    let (scope, mut facts) = (Scope { install: &judging.install, namespace, policies, now: fleet.now }, fleet.facts());
    facts.neighbours.set(Ok(neighbours.to_vec()));
    let deadline = Instant::now() + judging.lookup_timeout.unwrap_or(TIME_PER_CLUSTER);
    let mut verdict = fleet
        .live
        .settle((&cluster, Asker::Ourselves), &mut facts, deadline, |facts| scope.audit(&cluster, facts))
        .await;
    verdict.unjudged.extend(caveat);
    verdict
}

fn show_progress(done: usize, total: usize) {
    let mut stderr = std::io::stderr();
    let _only_progress = match stderr.is_terminal() {
        true if done == total => write!(stderr, "\r\x1b[K"),
        true => write!(stderr, "\raudited {done} of {total} clusters"),
        false if done.is_multiple_of(PROGRESS_STEP) => writeln!(stderr, "audited {done} of {total} clusters"),
        false => Ok(()),
    };
}
