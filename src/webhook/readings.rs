//! The metrics that are read off other parts at the time of the scrape.

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};

use super::certificate::Certificate;
use super::judge::Judge;
use crate::gather::CacheHealth;

pub struct Readings(pub Arc<Judge>, pub Arc<Certificate>);

impl fmt::Debug for Readings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Readings")
    }
}

impl Collector for Readings {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut write = |name, help, kind: MetricType, series: Vec<(Vec<(&str, &str)>, u64)>| {
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            series.into_iter().try_for_each(|(labels, value)| match kind {
                Counter => family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&value, None),
                _ => family.encode_family(&labels)?.encode_gauge(&i64::try_from(value).unwrap_or(i64::MAX)),
            })
        };
        let (Self(judge, certificate), alone) = (self, |value| vec![(Vec::new(), value)]);
        let (expiry, failed_reloads) = (alone(certificate.expiry()), alone(certificate.failed_reloads()));
        write("certificate_expiry_timestamp_seconds", "When the serving certificate ends.", Gauge, expiry)?;
        write("certificate_reload_failures", "Polls that found no usable pair.", Counter, failed_reloads)?;

        let unreadable = alone(judge.caches.unreadable_policies() as u64);
        write("unreadable_policies", "GuardPolicies that cannot be read in full.", Gauge, unreadable)?;
        let by_cache = |read: fn(&CacheHealth) -> u64| {
            judge.caches.health().map(|one| (vec![("cache", one.cache)], read(&one))).to_vec()
        };
        let healthy = by_cache(|one| one.is_healthy.into());
        write("cache_healthy", "Whether a cache is complete and being watched.", Gauge, healthy)?;
        write("watch_errors", "Failed lists and watches.", Counter, by_cache(|one| one.failures))?;

        let (succeeded, failed) = judge.live.pd_lookups();
        let lookups = vec![(vec![("outcome", "ok")], succeeded), (vec![("outcome", "failed")], failed)];
        write("pd_lookups", "Lookups of PD.", Counter, lookups)
    }
}
