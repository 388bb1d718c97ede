//! The part of `spec-invalid` that Kubernetes decides: the objects that it would refuse, or refuse to change.

use std::ops::RangeInclusive;

use crate::cluster::spec::Service;
use crate::cluster::{Component, Resolved, TidbCluster};
use crate::json::decode::pointer_to;
use crate::rules::finding::without_indices;
use crate::rules::{Edit, Report};
use crate::validation::{LOWER_THE_REQUEST, NOT_FOR_CLUSTER_IP, Rejection, rejections};

const USUAL_NODE_PORTS: RangeInclusive<i32> = 30000..=32767;

/// `is_told` says whether a field has been found at fault already.
pub fn check(edit: &Edit<'_>, is_told: impl Fn(&str) -> bool, report: &mut Report) {
    let identity = |(spec, one): &(Resolved<'_>, Rejection)| {
        let detail = match (one.wrong.as_str(), one.fix.as_str()) {
            // The operator sends such a field again with every change to the Service.
            (NOT_FOR_CLUSTER_IP, _) => format!("{:?}", spec.own.service),
            // A request that comes closer to its limit is no new harm.
            (_, LOWER_THE_REQUEST) => String::new(),
            (wrong, _) => wrong.into(),
        };
        (spec.component, without_indices(&one.field), detail)
    };
    for (spec, Rejection { object, field, wrong, fix }) in edit.brings(|cluster| in_cluster(edit, cluster), identity) {
        let is_dropped = wrong == NOT_FOR_CLUSTER_IP && is_left_from_an_external_type(edit, spec, &field);
        if !is_dropped && !is_told(&field) {
            report.add(field, wrong, format!("Kubernetes would refuse the {object}"), fix);
        }
    }
    for new in edit.new.components() {
        if let Some(service) = new.own.service.as_deref() {
            warn_of_service(edit, new, service, report);
        }
    }
}

fn in_cluster<'a>(edit: &Edit<'_>, cluster: &'a TidbCluster) -> Vec<(Resolved<'a>, Rejection)> {
    let in_block = |spec| rejections(spec, edit.install.reconciler).into_iter().map(move |one| (spec, one));
    // Discovery runs with or without a block, so an empty one brings nothing new.
    let is_its_own = |(spec, one): &(Resolved<'_>, Rejection)| {
        spec.component != Component::Discovery || one.field.starts_with("spec.discovery")
    };
    cluster.blocks().flat_map(in_block).filter(is_its_own).collect()
}

/// When a Service becomes ClusterIP, Kubernetes drops each external setting that the update leaves as it was.
fn is_left_from_an_external_type(edit: &Edit<'_>, new: Resolved<'_>, field: &str) -> bool {
    let Some(old) = edit.old_component(new.component) else { return false };
    let was_external =
        old.own.service.as_ref().is_some_and(|service| ["NodePort", "LoadBalancer"].contains(&service.r#type.as_str()));
    let value = |spec: Resolved<'_>| spec.cluster.spec_value().ok()?.pointer(&pointer_to(field)).cloned();
    was_external && value(old) == value(new)
}

/// These depend on how Kubernetes is set up, or on what the Service has now.
fn warn_of_service(edit: &Edit<'_>, new: Resolved<'_>, is: &Service, report: &mut Report) {
    let was = edit.old_component(new.component).and_then(|old| old.own.service.as_deref());
    let mut warn = |key: &str, change: &str, harm: &str, fix: &str| {
        report.add(new.field(&format!("service.{key}")), change, harm, fix).only_warn();
    };
    let ports = |service: &Service| [service.mysql_node_port, service.status_node_port].map(Option::unwrap_or_default);
    for ((key, port), old) in
        ["mysqlNodePort", "statusNodePort"].into_iter().zip(ports(is)).zip(was.map_or([0; 2], ports))
    {
        if port != old && port != 0 && !USUAL_NODE_PORTS.contains(&port) {
            let harm = "Unless its range of node ports was widened, Kubernetes would refuse the Service";
            warn(key, &format!("is {port}"), harm, "use a port from 30000 to 32767");
        }
    }
    let Some(was) = was else { return };
    let stays_a_balancer = was.r#type == "LoadBalancer" && is.r#type == was.r#type;
    let has_class = edit.is_managed() || new.component == Component::Tidb;
    let fixed = [
        ("loadBalancerClass", stays_a_balancer && has_class && was.load_balancer_class != is.load_balancer_class),
        (
            "clusterIP",
            edit.is_managed()
                && is.cluster_ip.as_ref().is_some_and(|ip| !ip.is_empty())
                && was.cluster_ip != is.cluster_ip,
        ),
    ];
    for (key, _) in fixed.into_iter().filter(|(_, changes)| *changes && edit.has_run(new.component)) {
        let harm = "Unless the Service has this value already, Kubernetes would refuse to change it";
        warn(key, "changes", harm, "keep it, or delete the Service so that it is made anew");
    }
}
