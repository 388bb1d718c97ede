use crate::cluster::Component::{Pd, Tidb, Tiflash, Tikv};
use crate::cluster::guard_policy::Level;
use crate::cluster::{Resolved, TidbCluster};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::echo_name;

pub static RULE: Rule = Rule {
    id: "version-skew",
    level: Level::Warn,
    page: Page {
        summary: "A component would run a later release than the one that it depends on.",
        harm: "TiDB is upgraded in the order PD, TiFlash, TiKV, TiDB. A server that is ahead may call what the other \
               does not have yet, and a store raises PD's `cluster-version` for good.",
        fires: "TiKV or TiFlash gets a higher minor release than PD, or TiDB a higher one than TiKV.",
        passes: "That order, one component at a time; a higher patch; tags that are no version.",
        route: "Upgrade the component that it depends on first, or both in one edit.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for (ahead, behind) in edit.brings(skews, |(ahead, _)| (ahead.component, minor_release(*ahead))) {
        let change =
            format!("{} is ahead of {}'s {}", echo_name(ahead.tag()), behind.component, echo_name(behind.tag()));
        let harm = format!("{} is not meant to run on an older {}", ahead.component, behind.component);
        let field = if ahead.version_field() == "spec.version" { behind } else { ahead }.version_field();
        report.add(field, change, harm, format!("upgrade {} first", behind.component));
    }
}

fn skews(cluster: &TidbCluster) -> Vec<(Resolved<'_>, Resolved<'_>)> {
    let pairs = [(Tikv, Pd), (Tiflash, Pd), (Tidb, Tikv)].into_iter();
    let pairs = pairs.filter_map(|(one, needed)| cluster.component(one).zip(cluster.component(needed)));
    let is_ahead = |one, needed| minor_release(one).zip(minor_release(needed)).is_some_and(|(own, other)| own > other);
    pairs.filter(|(one, needed)| one.tag() != needed.tag() && is_ahead(*one, *needed)).collect()
}

fn minor_release(spec: Resolved<'_>) -> Option<(u64, u64)> {
    spec.version().map(|version| (version.major, version.minor))
}
