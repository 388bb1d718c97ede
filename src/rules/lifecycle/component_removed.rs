use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved, Role};
use crate::facts::{Membership, Source};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::count;

pub static RULE: Rule = Rule {
    id: "component-removed",
    level: Level::Deny,
    page: Page {
        summary: "A component's block would be removed while it still has members.",
        harm: "Nothing drains or stops them. Their StatefulSet runs on with no failover and no upgrades.",
        fires: "The block goes while the component has members or live stores.",
        passes: "Removal after scaling to 0 and draining; a suspended TiDB; a component that never started; PD's \
                 microservices, when all of `spec.pdms` goes or `pd.mode` is no longer `ms`.",
        route: "Set `replicas: 0`, wait until the members have gone, then remove the block.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let removed = edit.old.into_iter().flat_map(|old| old.components());
    for old in removed.filter(|old| edit.new.component(old.component).is_none() && !is_scaled_away(edit, *old)) {
        let (members, source) = members(edit, old);
        if members > 0 && edit.has_run(old.component) {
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

/// tidb-operator takes PD's microservices to 0 once PD has left that mode, or the whole list is gone.
fn is_scaled_away(edit: &Edit<'_>, old: Resolved<'_>) -> bool {
    let has_no_list = || edit.new.spec_value().is_ok_and(|spec| spec["pdms"].is_null());
    [Component::Tso, Component::Scheduling].contains(&old.component)
        && edit.new.spec.pd.as_ref().is_some_and(|pd| pd.mode != "ms" || has_no_list())
}

fn members(edit: &Edit<'_>, old: Resolved<'_>) -> (u64, Source) {
    // A status that is not synced may list PD members that have long left.
    let is_current = |all: &Membership| all.knows_health || all.source == Source::Pd || old.component != Component::Pd;
    let counted = edit.members(old.component).filter(is_current).map(|all| (all.ordinals().count() as u64, all.source));
    counted.unwrap_or_else(|| {
        let set = old.cluster.status().and_then(|status| status.stateful_set(old.component));
        let listed = edit
            .status(old.component)
            .filter(|_| old.component == Component::Tidb)
            .map_or(0, |tidb| tidb.members.len());
        let pods = set.map_or(0, |set| u64::from(set.replicas.max(0).unsigned_abs())).max(listed as u64);
        let is_stopped = old.component.role() == Role::Stateless
            && old.is_suspended()
            && edit.status(old.component).is_some_and(|status| status.phase == "Suspend");
        if pods > 0 || is_stopped { (pods, Source::Status) } else { (old.replicas().into(), Source::OldSpec) }
    })
}
