use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Role};
use crate::facts::Source;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::count;

pub static RULE: Rule = Rule {
    id: "failover-replicas-present",
    level: Level::Warn,
    page: Page {
        summary: "A scale-in would leave more pods than `replicas` says.",
        harm: "Failover adds a pod for each member that it has recorded as failed, and those count on top of \
               `replicas`. A store's spare stays even after the store is back.",
        fires: "`replicas` of PD, TiKV, TiFlash or TiDB falls while status holds failure records that add pods.",
        passes: "No such records; a scale-out; a spec that already asks for the spares to be given back.",
        route: "For stores, set `recoverFailover: true` once all are Up. The spares of PD and TiDB go by themselves \
                when the members are healthy.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let cut = Component::managed().filter_map(|component| edit.both(component));
    for (old, new) in cut.filter(|(old, new)| new.replicas() < old.replicas()) {
        let pods = edit.desired(edit.new, new.component).len();
        let has_failures = || edit.status(new.component).is_some_and(|status| status.spares(new.component, 0) > 0);
        if pods > new.replicas().into() && has_failures() && !edit.recovers(new) {
            let fix = match new.component.role() {
                Role::Store => format!("once every store is Up, set {}: true", new.field("recoverFailover")),
                Role::Quorum | Role::Stateless => "heal the failed members, and the spares go".into(),
            };
            let harm = format!("Failover has added spares, so {} would keep {}", new.component, count(pods, "pod"));
            let change = format!("{} -> {}", old.replicas(), new.replicas());
            report.add(new.field("replicas"), change, harm, fix).according_to(Source::Status);
        }
    }
}
