use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Role, TidbCluster};
use crate::facts::Source;
use crate::rules::movement::pod_names;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::Ordinals;

pub static RULE: Rule = Rule {
    id: "volumes-exist",
    level: Level::Deny,
    page: Page {
        summary: "A cluster would be re-created on only some of its retained volumes.",
        harm: "PVCs outlive their TidbCluster, and a new one of the same name takes them over. Members whose volumes \
               it leaves out are lost without being drained, which can cost PD its quorum and regions their data.",
        fires: "A new cluster or component finds PVCs of its name, not retired by a scale-in, outside its own \
                ordinals. When they match, it warns that the version, TLS and data paths could not be compared with \
                the old cluster's. Under tidb-operator, it also fires when TiFlash comes back from 0, or is added \
                again, onto PVCs that a scale-in retired.",
        passes: "A restore at the same size or larger; a scale-out from 1 or more, which deletes retired PVCs.",
        route: "Restore at the old size and then scale in, or delete the PVCs if their data is not wanted.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    judge_retired(edit, report);
    judge_retained(edit, report);
}

/// tidb-operator deletes retired claims only in a scale-out, and it makes TiFlash's StatefulSet anew at full size.
fn judge_retired(edit: &Edit<'_>, report: &mut Report) {
    let Some(new) = edit.new.component(Component::Tiflash).filter(|new| new.replicas() > 0) else { return };
    let has_pods = |old: &TidbCluster| {
        let pods = || old.status()?.stateful_set(Component::Tiflash).map(|set| set.replicas);
        old.replicas(Component::Tiflash) > 0 || pods().is_some_and(|pods| pods > 0)
    };
    if edit.is_managed() || edit.old.is_some_and(has_pods) {
        return;
    }
    let wanted = Ordinals::desired(new.replicas(), &edit.new.slots(Component::Tiflash));
    let retired = edit.facts.claims.get().into_iter().flatten().filter(|claim| claim.is_retired);
    let retired: Ordinals = retired.filter_map(|claim| claim.ordinal(edit.new.name(), Component::Tiflash)).collect();
    let reused = retired.shared_with(&wanted);
    if !reused.is_empty() {
        let change = format!("starts {} on retired volumes", pod_names(edit.new, Component::Tiflash, &reused));
        let harm = "Those hold stores that PD has buried, so the pods would crash at every start";
        let fix = "delete the PVCs of those pods, whose data has been drained, and then apply again";
        report.add(new.field("replicas"), change, harm, fix).according_to(Source::Kubernetes);
    }
}

fn judge_retained(edit: &Edit<'_>, report: &mut Report) {
    for new in edit.added().filter(|new| new.component.role() != Role::Stateless) {
        let retained = match edit.facts.ordinals_with_data(edit.new, new.component) {
            Ok(retained) => retained,
            Err(why) => return report.lacks("the PVCs", why),
        };
        let Some(highest) = retained.highest() else { continue };
        // tidb-operator also runs the spares of a status that is restored with the cluster.
        let status = edit.new.status().filter(|_| !edit.is_managed()).and_then(|status| status.of(new.component));
        let pods = new.replicas().saturating_add(status.map_or(0, |status| status.spares(new.component, 0)));
        let left_out = retained.without(&Ordinals::desired(pods, &edit.new.slots(new.component)));
        if left_out.is_empty() {
            let change =
                format!("takes over the retained volumes of {}", pod_names(edit.new, new.component, &retained));
            let harm = "Its version, TLS setting and data paths could not be compared with the old cluster's";
            let fix = "make sure that they are the same as before";
            report.add(new.block(), change, harm, fix).according_to(Source::Kubernetes).only_warn();
        } else {
            let change =
                format!("leaves out the retained volumes of {}", pod_names(edit.new, new.component, &left_out));
            let size = match retained.holes().is_empty() {
                true => format!("{} replicas", u64::from(highest) + 1),
                false => format!("{} replicas and its old delete slots", retained.len()),
            };
            let fix =
                format!("restore it with {size} and then scale in, or delete those PVCs if their data is not wanted");
            let harm = "Those members would be lost without being drained";
            report.add(new.field("replicas"), change, harm, fix).according_to(Source::Kubernetes);
        }
    }
}
