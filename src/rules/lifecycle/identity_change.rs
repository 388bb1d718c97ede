use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, PodHost, TidbCluster, keys};
use crate::facts::PdMembers;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::echo;

pub static RULE: Rule = Rule {
    id: "identity-change",
    level: Level::Deny,
    page: Page {
        summary: "A running cluster's names, selectors or PD would change.",
        harm: "The instance label is in every selector, and those are fixed: the Services would lose their pods. \
               `clusterDomain` is in every member's name and address. `spec.cluster` decides which PD the stores \
               belong to.",
        fires: "A set `clusterDomain`, the target of `spec.cluster`, or the effective `app.kubernetes.io/instance` \
                label changes. Setting a first `clusterDomain` only warns. Argo CD sets that label when it tracks by \
                label.",
        passes: "Adding the label with the cluster's name as its value; the defaulted `cluster.namespace`; going back \
                 to the label that the StatefulSets have, or to the domain that PD's members still advertise.",
        route: "Keep the value. In Argo CD, set `application.resourceTrackingMethod: annotation`.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let (Some(old), new) = (edit.old, edit.new) else { return };
    let is_selected = || edit.facts.workloads.get().is_ok_and(|sets| sets.select_instance(new.instance()));
    if old.instance() != new.instance() && !is_selected() && edit.any_has_run() {
        report.add(
            format!("metadata.labels[{}]", keys::INSTANCE_LABEL),
            format!("{} -> {}", echo(old.instance()), echo(new.instance())),
            "It is part of every selector, so the Services and StatefulSets would lose their pods",
            format!(
                "keep the label at {}; in Argo CD, set application.resourceTrackingMethod: annotation",
                echo(old.instance())
            ),
        );
    }
    let (was, is) = (&old.spec.cluster_domain, &new.spec.cluster_domain);
    if was != is && !is_advertised(edit, old, is) && edit.any_has_run() {
        let (harm, fix) = match was.is_empty() {
            true => (
                "Every member's address changes, while PD keeps its members' old peer URLs",
                "update each PD member's peer URL once it has restarted".into(),
            ),
            false => (
                "Every member's name and address would change, and PD would not know them",
                format!("keep it at {}", echo(was)),
            ),
        };
        report.add("spec.clusterDomain", format!("{} -> {}", echo(was), echo(is)), harm, fix).is_only_warning =
            was.is_empty();
    }
    let target = |cluster| target(cluster, [was, is]);
    if target(old) != target(new) && edit.any_has_run() {
        let name = |cluster| target(cluster).map_or("none".into(), |target| echo(&target));
        let harm = "The members hold one cluster's data, and would be pointed at another PD";
        let fix = "keep it; to join another cluster, create a new TidbCluster and scale this one in";
        report.add("spec.cluster", format!("{} -> {}", name(old), name(new)), harm, fix);
    }
}

/// Whether all of PD's members still go by this domain, so that the change to another never rolled out.
fn is_advertised(edit: &Edit<'_>, old: &TidbCluster, domain: &str) -> bool {
    let is_troubled = old.status().is_some_and(|status| !status.pd.is_synced() || status.pd.is_rolling());
    let urls: Vec<_> = match edit.facts.pd.members.get() {
        Ok(PdMembers::Led(live)) => live.members.iter().flat_map(|member| member.urls()).collect(),
        // A new domain restarts PD, so a calm status is from before it or from long after.
        _ if is_troubled => old.status().into_iter().flat_map(|status| status.pd.client_urls()).collect(),
        _ => Vec::new(),
    };
    let is_in_domain = |url| PodHost::parse(url, Component::Pd).is_some_and(|host| host.domain == domain);
    !urls.is_empty() && urls.into_iter().all(is_in_domain)
}

/// `namespace/name`, and the domain where that is another Kubernetes cluster's.
fn target(cluster: &TidbCluster, own_domains: [&String; 2]) -> Option<String> {
    let target = cluster.joins()?;
    let is_local = own_domains.iter().any(|own| target.is_in_domain(own));
    let domain = if is_local { String::new() } else { format!(" in {}", target.cluster_domain) };
    Some(format!("{}/{}{domain}", cluster.joined_namespace()?, target.name))
}
