//! Fetches the facts that the rules asked for, side by side and within a deadline.

use std::time::Duration;

use kube::Client;
use tokio::time::{Instant, timeout_at};

use super::kubernetes::{self, Asker};
use super::pd_facts::PdReader;
use crate::api::TidbCluster;
use crate::facts::{Fact, Facts};
use crate::pd::PdUrls;
use crate::verdict::Verdict;

/// For all the lookups of one review. With the time to judge and answer, that makes 2 s.
pub const BUDGET: Duration = Duration::from_millis(1800);
/// PD gives up this much earlier, leaving time for what its fallback needs from Kubernetes.
const AFTER_PD: Duration = Duration::from_millis(200);

pub struct Live {
    client: Client,
    pd: PdReader,
}

impl Live {
    pub fn new(client: Client, pd_urls: PdUrls) -> Self {
        Self { pd: PdReader::new(client.clone(), pd_urls), client }
    }

    /// The lookups of PD so far that succeeded, and that failed.
    pub fn pd_lookups(&self) -> (u64, u64) {
        self.pd.lookups()
    }

    /// Judges, fetches what was missed, and judges again, until nothing is missed.
    pub async fn settle(
        &self,
        (cluster, asker): (&TidbCluster, Asker<'_>),
        facts: &mut Facts,
        deadline: Instant,
        judge: impl Fn(&Facts) -> Verdict,
    ) -> Verdict {
        loop {
            let verdict = judge(facts);
            if !facts.misses_any() {
                return verdict;
            }
            // Boxed, so that the many reviews that fetch nothing do not carry its size.
            Box::pin(self.fetch(cluster, asker, facts, deadline)).await;
        }
    }

    async fn fetch(&self, cluster: &TidbCluster, asker: Asker<'_>, facts: &mut Facts, deadline: Instant) {
        let client = &self.client;
        tokio::join!(
            fill(&mut facts.leases, deadline, kubernetes::leases(client)),
            fill(&mut facts.workloads, deadline, kubernetes::workloads(client, cluster)),
            fill(&mut facts.claims, deadline, kubernetes::claims(client, cluster.namespace())),
            fill(&mut facts.storage_classes, deadline, kubernetes::storage_classes(client)),
            fill(&mut facts.permission, deadline, kubernetes::permission(client, asker, cluster)),
            self.pd.fill(&mut facts.pd, cluster, deadline - AFTER_PD),
        );
    }
}

async fn fill<T>(fact: &mut Fact<T>, deadline: Instant, read: impl Future<Output = Result<T, String>>) {
    if fact.is_missing() {
        fact.set(
            timeout_at(deadline, read).await.unwrap_or_else(|_| Err("the API server did not answer in time".into())),
        );
    }
}
