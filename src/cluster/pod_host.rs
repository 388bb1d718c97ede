//! The DNS name by which a server advertises itself.

use super::Component;

/// The parts of `{cluster}-{component}-{ordinal}.{cluster}-{component}-peer.{namespace}.svc[.{domain}]`.
#[derive(Debug, PartialEq, Eq)]
pub struct PodHost<'a> {
    pub pod: &'a str,
    pub cluster: &'a str,
    pub ordinal: u32,
    pub namespace: &'a str,
    pub domain: &'a str,
}

impl<'a> PodHost<'a> {
    /// Reads a host, a `host:port` or a URL.
    pub fn parse(address: &'a str, component: Component) -> Option<Self> {
        let host = address.split_once("://").map_or(address, |(_, rest)| rest).split([':', '/']).next()?;
        let mut labels = host.splitn(5, '.');
        let (pod, service, namespace) = (labels.next()?, labels.next()?, labels.next()?);
        labels.next().filter(|label| *label == "svc")?;
        let cluster = service.strip_suffix("-peer")?.strip_suffix(component.key())?.strip_suffix('-')?;
        let ordinal = component.ordinal_of(cluster, pod)?;
        Some(Self { pod, cluster, ordinal, namespace, domain: labels.next().unwrap_or_default() })
    }
}
