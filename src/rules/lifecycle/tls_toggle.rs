use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, TidbCluster};
use crate::facts::{PdMembers, Source};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "tls-toggle",
    level: Level::Deny,
    page: Page {
        summary: "TLS between the components would be switched on or off.",
        harm: "The reconciler changes scheme at once and loses PD, and PD's members keep each other's old URLs. A \
               rolling restart then splits them into two groups that cannot talk.",
        fires: "The effective `tlsCluster.enabled` of a running cluster changes. Off to on with a single PD member is \
                upstream's documented route, and only warns.",
        passes: "Absent to `false`; `tidb.tlsClient`; undoing a flip while PD's members still advertise the old \
                 scheme; a PD that never formed.",
        route: "Scale PD to one member, turn TLS on, update that member's peer URL with etcdctl, and scale out again.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

const FIELD: &str = "spec.tlsCluster.enabled";

fn check(edit: &Edit<'_>, report: &mut Report) {
    let turns_on = edit.new.spec.tls_cluster.enabled;
    let Some(old) = edit.old.filter(|old| old.spec.tls_cluster.enabled != turns_on) else { return };
    let urls = advertised_urls(edit, old);
    let never_rolled_out = !urls.is_empty() && urls.iter().all(|url| url.starts_with("https:") == turns_on);
    if never_rolled_out || !edit.any_has_served() {
        return;
    }
    let change = format!("{} -> {turns_on}", !turns_on);
    let replicas = (old.replicas(Component::Pd), edit.new.replicas(Component::Pd));
    let (members, source) = match edit.members(Component::Pd) {
        Some(listed) => (listed.members.len(), listed.source),
        None => (replicas.0 as usize, Source::OldSpec),
    };
    if turns_on && members == 1 && replicas == (1, 1) {
        let harm = "The cluster is down until every pod has restarted, and PD's member keeps its http peer URL";
        let fix = "update that URL to https with `etcdctl member update` before you scale PD out";
        report.add(FIELD, change, harm, fix).according_to(source).only_warn();
        return;
    }
    let fix = match turns_on {
        true => "scale PD in to 1 member first, then turn TLS on, update the member's peer URL, and scale out again",
        false => "keep TLS on; to do without, restore a backup into a new cluster",
    };
    let harm = "The members would be left on different schemes, unable to reach each other or be reconciled";
    report.add(FIELD, change, harm, fix).according_to(source);
}

fn advertised_urls<'a>(edit: &Edit<'a>, old: &'a TidbCluster) -> Vec<&'a str> {
    if let Ok(PdMembers::Led(live)) = edit.facts.pd.members.get() {
        return live.members.iter().flat_map(|member| &member.client_urls).map(String::as_str).collect();
    }
    old.status().into_iter().flat_map(|status| status.pd.client_urls()).collect()
}
