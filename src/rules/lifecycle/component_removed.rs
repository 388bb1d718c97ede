use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved};
use crate::facts::Source;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::count;

pub static RULE: Rule = Rule {
    id: "component-removed",
    level: Level::Deny,
    page: Page {
        summary: "A component's block would be removed while it still has members.",
        harm: "Nothing drains or stops them. Their StatefulSet runs on with no failover and no upgrades.",
        fires: "The block goes while the component has members or live stores.",
        passes: "Removal after scaling to 0 and draining; a suspended TiDB; a component that never started.",
        route: "Set `replicas: 0`, wait until the members have gone, then remove the block.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let removed = edit.old.into_iter().flat_map(|old| old.components());
    for old in removed.filter(|old| edit.new.component(old.component).is_none()) {
        let (members, source) = members(edit, old);
        if members > 0 && edit.has_started(old.component) {
            let harm = format!(
                "{} would run on, with nothing to drain or manage it",
                count(members, &format!("{} member", old.component))
            );
            let fix =
                format!("set {}: 0, wait until its members have gone, then remove the block", old.field("replicas"));
            report.add(old.block(), "is removed", harm, fix).according_to(source);
        }
    }
}

fn members(edit: &Edit<'_>, old: Resolved<'_>) -> (u64, Source) {
    let counted = match old.component {
        Component::Pd => {
            edit.facts.voters(old.cluster).filter(|roster| roster.knows_health || roster.source == Source::Pd).map(
                |roster| (roster.members.iter().filter(|voter| voter.ordinal.is_some()).count() as u64, roster.source),
            )
        }
        Component::Tikv | Component::Tiflash => edit
            .facts
            .seats(old.cluster, old.component)
            .map(|roster| (roster.members.iter().filter(|seat| seat.ordinal.is_some()).count() as u64, roster.source)),
        _ => None,
    };
    counted.unwrap_or_else(|| {
        let set = old.cluster.status().and_then(|status| status.stateful_set(old.component));
        let listed = edit
            .status(old.component)
            .filter(|_| old.component == Component::Tidb)
            .map_or(0, |tidb| tidb.members.len());
        let pods = set.map_or(0, |set| u64::from(set.replicas.max(0).unsigned_abs())).max(listed as u64);
        let is_stopped = !Component::STATEFUL.contains(&old.component)
            && old.is_suspended()
            && edit.status(old.component).is_some_and(|status| status.phase == "Suspend");
        if pods > 0 || is_stopped { (pods, Source::Status) } else { (old.replicas().into(), Source::OldSpec) }
    })
}
