//! The webhook's metrics. Every label's value is one of our own constants, so the number of series is bounded.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::certificate::Certificate;
use super::judge::Judge;
use crate::gather::CacheHealth;
use crate::verdict::Verdict;

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct WebhookMetrics {
    reviews: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    findings: Family<Labels<2>, Counter>,
    unjudged: Family<Labels<1>, Counter>,
    overrides: Family<Labels<1>, Counter>,
}

impl Default for WebhookMetrics {
    fn default() -> Self {
        Self {
            reviews: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_125, 2.0, 16))),
            findings: Family::default(),
            unjudged: Family::default(),
            overrides: Family::default(),
        }
    }
}

impl WebhookMetrics {
    pub fn count_review(&self, route: &'static str, outcome: &'static str, took: Duration) {
        self.reviews.get_or_create(&[("route", route), ("outcome", outcome)]).inc();
        self.durations.get_or_create(&[("route", route)]).observe(took.as_secs_f64());
    }

    pub fn count_verdict(&self, verdict: &Verdict) {
        for one in &verdict.findings {
            self.findings.get_or_create(&[("rule", one.rule), ("level", one.level.name())]).inc();
        }
        for one in &verdict.unjudged {
            self.unjudged.get_or_create(&[("rule", one.rule)]).inc();
        }
    }

    pub fn count_override(&self, verdict: &Verdict) {
        for one in verdict.findings.iter().filter(|one| one.is_overridden) {
            self.overrides.get_or_create(&[("rule", one.rule)]).inc();
        }
    }
}

pub fn registry(judge: &Arc<Judge>, certificate: &Arc<Certificate>) -> Registry {
    let (mut registry, metrics) = (crate::runtime::ops::registry(), &judge.metrics);
    registry.register("reviews", "Admission reviews", metrics.reviews.clone());
    registry.register("review_duration_seconds", "Time to answer a review", metrics.durations.clone());
    registry.register("findings", "Findings, at the level that policy gave them", metrics.findings.clone());
    registry.register("unjudged", "Rules that lacked a fact", metrics.unjudged.clone());
    registry.register("overrides", "Denials that an override turned into warnings", metrics.overrides.clone());
    registry.register_collector(Box::new(Readings { judge: judge.clone(), certificate: certificate.clone() }));
    registry
}

/// What is read off other parts at the time of the scrape.
struct Readings {
    judge: Arc<Judge>,
    certificate: Arc<Certificate>,
}

impl fmt::Debug for Readings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Readings")
    }
}

impl Collector for Readings {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        use MetricType::{Counter, Gauge};
        let (caches, (succeeded, failed)) = (&self.judge.caches, self.judge.live.pd_lookups());
        let by_cache = |read: fn(&CacheHealth) -> u64| {
            caches.health().map(|one| (vec![("cache", one.cache)], read(&one))).to_vec()
        };
        let alone = |value| vec![(Vec::new(), value)];
        let readings = [
            (
                "certificate_expiry_timestamp_seconds",
                "When the serving certificate ends.",
                Gauge,
                alone(self.certificate.expiry()),
            ),
            (
                "certificate_reload_failures",
                "Polls that found no usable pair.",
                Counter,
                alone(self.certificate.failed_reloads()),
            ),
            (
                "unreadable_policies",
                "GuardPolicies that cannot be read in full.",
                Gauge,
                alone(caches.unreadable_policies() as u64),
            ),
            (
                "cache_healthy",
                "Whether a cache is complete and being watched.",
                Gauge,
                by_cache(|one| one.is_healthy.into()),
            ),
            ("watch_errors", "Failed lists and watches.", Counter, by_cache(|one| one.failures)),
            (
                "pd_lookups",
                "Lookups of PD.",
                Counter,
                vec![(vec![("outcome", "ok")], succeeded), (vec![("outcome", "failed")], failed)],
            ),
        ];
        for (name, help, kind, series) in readings {
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (labels, value) in series {
                let mut one = family.encode_family(&labels)?;
                match kind {
                    Counter => one.encode_counter::<prometheus_client::encoding::NoLabelSet, _, u64>(&value, None)?,
                    _ => one.encode_gauge(&i64::try_from(value).unwrap_or(i64::MAX))?,
                }
            }
        }
        Ok(())
    }
}
