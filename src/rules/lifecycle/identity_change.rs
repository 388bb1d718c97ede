use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, PodHost, TidbCluster, keys};
use crate::facts::{Member, PdMembers};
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
                label changes. Argo CD sets that label when it tracks by label. It only warns of a first \
                `clusterDomain`, of turning `preferIPv6` on, and under tidb-operator of a new cluster whose label is \
                not its name.",
        passes: "Adding the label with the cluster's name as its value; the defaulted `cluster.namespace`; going back \
                 to the label that the StatefulSets have, or to the domain that PD's members still advertise; removing \
                 `spec.cluster` from a cluster with PD members of its own, and putting it back while the other \
                 cluster's members are still their peers.",
        route: "Keep the value. In Argo CD, set `application.resourceTrackingMethod: annotation`.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let (Some(old), new) = (edit.old, edit.new) else { return judge_first_label(edit, report) };
    if new.spec.prefer_ipv6 && !old.spec.prefer_ipv6 && edit.any_has_served() {
        let harm = "It is meant for a new cluster: every server restarts on other listening addresses";
        let fix = "make sure that the pods and Services have IPv6 addresses";
        report.add("spec.preferIPv6", "false -> true", harm, fix).only_warn();
    }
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
    if was != is && !is_advertised(edit, old, is) && edit.any_has_served() {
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
    if target(old) != target(new) && !goes_by_its_own_pd(edit, old) && edit.any_has_served() {
        let name = |cluster| target(cluster).map_or("none".into(), |target| echo(&target));
        let harm = "The members hold one cluster's data, and would be pointed at another PD";
        let fix = "keep it; to join another cluster, create a new TidbCluster and scale this one in";
        report.add("spec.cluster", format!("{} -> {}", name(old), name(new)), harm, fix);
    }
}

fn judge_first_label(edit: &Edit<'_>, report: &mut Report) {
    if !edit.is_managed() && !edit.new.name().is_empty() && edit.new.instance() != edit.new.name() {
        let harm = "tidb-operator finds a pod's cluster by this label, so it would ignore the pod annotations that \
                    move leaders or replace volumes, and the label cannot change later";
        let fix = "remove the label, or give it the cluster's name; keep it only to restore a cluster that had it";
        let change = format!("{} is not the cluster's name", echo(edit.new.instance()));
        report.add(format!("metadata.labels[{}]", keys::INSTANCE_LABEL), change, harm, fix).only_warn();
    }
}

/// With a PD of its own, only a new member of that looks at `spec.cluster`. So the cluster can let go of its origin,
/// and take it up again while their PDs are still one.
fn goes_by_its_own_pd(edit: &Edit<'_>, old: &TidbCluster) -> bool {
    let has_pd = [old, edit.new].iter().all(|cluster| cluster.replicas(Component::Pd) > 0);
    let has_members = || edit.members(Component::Pd).is_none_or(|listed| listed.ordinals().next().is_some());
    let is_a_peer = |name: &str| {
        let is_theirs =
            |member: &Member| member.ordinal.is_none() && Component::Pd.ordinal_of(name, &member.name).is_some();
        edit.members(Component::Pd).is_some_and(|listed| listed.members.iter().any(is_theirs))
    };
    has_pd && edit.new.joins().map_or_else(has_members, |target| old.joins().is_none() && is_a_peer(&target.name))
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
