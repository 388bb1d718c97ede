//! A Service.

use serde_json::Value;

use super::pod::METADATA;
use super::shape::Constraint::{Is, IsOrBlank, Named, Never, Of, Unique, Within, Words};
use super::shape::{Constraints, Located, Violation, repeats};
use super::syntax::{ADDRESS, KEY, LABEL, PORT_NAME};

const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";

/// `ExternalName` is a type too, but no field of a TidbCluster gives the name that it needs.
#[rustfmt::skip]
const SERVICE: Constraints = &[
    ("", Of(METADATA)),
    ("spec.type", Words("ClusterIP,NodePort,LoadBalancer")),
    ("spec.externalTrafficPolicy", Words(",Cluster,Local")),
    ("spec.loadBalancerClass", Is(&KEY)),
    ("spec.ports", Unique("name")),
    ("spec.ports.port", Within(1..=65535)),
    ("spec.ports.targetPort spec.ports.nodePort", Within(0..=65535)),
    ("spec.ports.targetPort", IsOrBlank(&PORT_NAME)),
    ("spec.ports.protocol", Words(",TCP,UDP,SCTP")),
    ("spec.ports.appProtocol", Is(&KEY)),
    ("spec.ports.name", Named(&LABEL)),
    ("spec.clusterIP", Never(|it| it != "None" && !it.as_str().is_some_and(ADDRESS.holds), "is no IP address", "give one, or None")),
];

pub fn violations(service: &Value) -> Vec<Violation> {
    let root = Located::root(service);
    let (spec, mut found) = (root.field("spec"), root.violations(SERVICE));
    for key in ["port", "nodePort"] {
        let taken = |port: &Located<'_>| {
            let protocol = Some(port.field("protocol").text()).filter(|name| !name.is_empty()).unwrap_or("TCP");
            port.value[key].as_i64().filter(|number| *number != 0).map(|number| format!("{number}/{protocol}"))
        };
        found.extend(repeats(spec.all("ports"), taken));
    }
    let kind = spec.field("type").text();
    if kind == "ClusterIP" {
        let external = [spec.all("externalTrafficPolicy"), spec.all("ports.nodePort")].concat();
        let set = external.iter().filter(|one| one.value != "" && one.value != 0);
        found.extend(set.map(|one| one.violation(NOT_FOR_CLUSTER_IP, "remove it, or use NodePort or LoadBalancer")));
    } else if spec.value["clusterIP"] == "None" {
        found.push(spec.field("clusterIP").violation("is None, which only a ClusterIP Service can be", "remove it"));
    }
    let ranges = root.field("metadata").field("annotations").field(SOURCE_RANGES);
    if ranges.value.is_string() && spec.all("loadBalancerSourceRanges").is_empty() {
        let are_ranges = ranges.text().split_terminator(',').all(|range| range.trim().parse::<ipnet::IpNet>().is_ok());
        if kind != "LoadBalancer" || !are_ranges {
            found.push(ranges.violation("is not a list of CIDRs on a LoadBalancer", "use loadBalancerSourceRanges"));
        }
    }
    found
}

pub const NOT_FOR_CLUSTER_IP: &str = "is not for a ClusterIP Service";
