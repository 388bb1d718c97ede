use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Role, TidbCluster, WorkloadKind, keys};
use crate::facts::Source;
use crate::rules::movement::pod_names;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::Ordinals;

pub static RULE: Rule = Rule {
    id: "migration-with-holes",
    level: Level::Deny,
    page: Page {
        summary: "A cluster with holes in its ordinals would go back to native StatefulSets.",
        harm: "A native StatefulSet runs ordinals 0 to `replicas` - 1 and no others. It would fill the holes with \
               empty pods and delete the highest ones without draining them.",
        fires: "A managed cluster on Advanced StatefulSets gains `tidb-guard.dev/workload: native` while a component \
                has a hole below its highest ordinal: in the old spec, in the new one, or among the members that still \
                run. Or it has that annotation, is suspended, and gains a hole.",
        passes: "Ordinals that are 0 to `replicas` - 1.",
        route: "Remove the slots annotations in an edit of their own. The controller fills the holes and then drains \
                the highest pods. Once the cluster is Ready, set the annotation.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let is_native = |cluster| edit.meant_kind(cluster) == Some(WorkloadKind::Native);
    let Some(old) = edit.old.filter(|_| is_native(edit.new)) else { return };
    for component in Component::managed() {
        let has_holes = |cluster| !edit.desired(cluster, component).holes().is_empty();
        // While a StatefulSet shows that the migration is pending, `delete-slots-during-migration` says so.
        let is_suspended = edit.facts.workloads.get().is_ok_and(|workloads| !workloads.has_component(component));
        let opens_a_hole_unseen = is_suspended && has_holes(edit.new) && !has_holes(old);
        if is_native(old) && !opens_a_hole_unseen {
            continue;
        }
        let is_advanced = match edit.facts.workloads.get() {
            Ok(workloads) if workloads.has_component(component) => workloads.has(component, WorkloadKind::Advanced),
            // One that is suspended comes back as the kind that it was.
            _ => edit.meant_kind(old) == Some(WorkloadKind::Advanced) || !old.slots(component).is_empty(),
        };
        if !is_advanced {
            continue;
        }
        let asked_for = [old, edit.new].map(|cluster| (edit.desired(cluster, component), None));
        let mut layouts = asked_for.into_iter().chain(members(edit, old, component));
        let Some((holes, source)) = layouts.find_map(|(ordinals, source)| {
            Some(ordinals.holes()).filter(|holes| !holes.is_empty()).map(|holes| (holes, source))
        }) else {
            continue;
        };
        let fix = match component.slots_key().filter(|key| old.metadata.annotation(key).is_some()) {
            Some(key) => format!(
                "first run `{} {key}-`, which fills the holes and drains the highest pods; when the cluster is Ready, \
                 apply again",
                edit.kubectl("annotate")
            ),
            None => "set no slots, wait until the holes are filled and the cluster is Ready, then apply again".into(),
        };
        let change = format!("{component} has no {}", pod_names(old, component, &holes));
        let harm = "A native StatefulSet cannot have holes, and would delete the highest pods without draining them";
        report.add(keys::annotation_field(keys::WORKLOAD), change, harm, fix).source = source;
    }
}

/// The ordinals that run now.
fn members(edit: &Edit<'_>, old: &TidbCluster, component: Component) -> Option<(Ordinals, Option<Source>)> {
    if component.role() != Role::Stateless {
        return edit.members(component).map(|all| (all.ordinals().collect(), Some(all.source)));
    }
    let pods = edit.status(component)?.members.keys();
    Some((pods.filter_map(|pod| component.ordinal_of(old.name(), pod)).collect(), Some(Source::Status)))
}
