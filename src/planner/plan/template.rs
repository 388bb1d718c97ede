//! Brings each StatefulSet's ConfigMap and pod template up to the spec. This restarts nothing; see `restart`.
//!
//! A component gets its new template only when those before it in PD, TiFlash, TiKV, TiDB have finished rolling, since
//! any pod that is made from then on will run it. A component with a member down need not wait, unless that would take
//! it to a new version ahead of the others: so a revert always gets through.

use super::{ClusterView, Health, Plan, ReplicaGroup, companions};
use crate::cluster::Component;
use crate::planner::action::{Action, WorkloadChange};
use crate::planner::desired::DesiredTemplate;
use crate::planner::observed::Revision;
use crate::render::ObjectKind;

pub fn plan(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) {
    let component = group.component;
    match group.part.map(|part| &part.template) {
        Some(Err(error)) => return plan.block("SpecInvalid", format!("{error}; {component} keeps its pod template")),
        Some(Ok(DesiredTemplate { hazard: Some(hazard), .. })) if design(view, group).is_none() => {
            return plan.block("SpecInvalid", format!("{hazard}; PD keeps its pod template"));
        }
        _ => {}
    }
    let Some(target) = target(view, group) else { return };
    let Some(workload) = group.workload else {
        has_files(view, group, &target, plan);
        return;
    };
    if workload.owner.is_none() {
        return plan.change_workload(workload, WorkloadChange::Adopt);
    }
    let is_behind = workload.revision != target || workload.tampered;
    if let Some(earlier) = waits_for(view, group, &target).filter(|_| is_behind || !is_current(view, group)) {
        return plan.wait("Rolling", format!("{component} is updated after {earlier}"));
    }
    if has_files(view, group, &target, plan) && is_behind && !mounts_other_claims(group) {
        plan.change_workload(workload, WorkloadChange::Template { config_map: target.config_map });
    }
}

/// What the component renders to, if that may be used.
pub fn design<'a>(view: &ClusterView<'_>, group: &ReplicaGroup<'a>) -> Option<&'a DesiredTemplate> {
    group.part?.template.as_ref().ok().filter(|design| design.hazard.is_none() || view.overrides("config-invalid"))
}

/// The ConfigMaps in use: the StatefulSet's, then the pods'.
pub fn mounted<'g>(group: &'g ReplicaGroup<'_>) -> impl Iterator<Item = &'g str> {
    let revisions = group.workload.map(|set| &set.revision).into_iter().chain(group.pods().map(|pod| &pod.revision));
    revisions.map(|revision| revision.config_map.as_str()).filter(|name| !name.is_empty())
}

/// The revision that the spec asks for.
pub fn target(view: &ClusterView<'_>, group: &ReplicaGroup<'_>) -> Option<Revision> {
    let design = design(view, group)?;
    let content = |name: &str| companions::find(view, ObjectKind::ConfigMap, name).map(|map| map.content);
    let in_place = || {
        // A new start script means new flags, which must not wait for some later restart.
        let has_same_script = |name: &&str| content(name).is_none_or(|content| content.core == design.files.core);
        mounted(group).next().filter(has_same_script).filter(|_| group.spec.is_some_and(|spec| !spec.rolls_config()))
    };
    let fresh = || {
        let long = format!("{}-{}", group.component.set_name(view.name()), design.files.whole);
        let short = &long[..long.len() - 9];
        // An edit in place may have left other content under this name.
        let is_taken = content(short).is_some() && mounted(group).any(|name| name == short);
        if is_taken { long } else { short.to_owned() }
    };
    let same = mounted(group).find(|name| content(name) == Some(design.files));
    let config_map = same.or_else(in_place).map_or_else(fresh, str::to_owned);
    Some(Revision { template: Some(design.digest), config_map })
}

fn holds_files(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, name: &str) -> bool {
    let map = companions::find(view, ObjectKind::ConfigMap, name).filter(|map| companions::is_own(view, map));
    map.zip(design(view, group)).is_some_and(|(map, design)| map.content == design.files)
}

/// The target, once its ConfigMap is there.
pub fn ready_target(view: &ClusterView<'_>, group: &ReplicaGroup<'_>) -> Option<Revision> {
    target(view, group).filter(|target| holds_files(view, group, &target.config_map))
}

/// Whether the target's ConfigMap is there; if not, asks for it.
fn has_files(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, target: &Revision, plan: &mut Plan) -> bool {
    let is_there = holds_files(view, group, &target.config_map);
    if !is_there {
        let name = target.config_map.clone();
        plan.actions.push(Action::Apply { component: group.component, kind: ObjectKind::ConfigMap, name });
    }
    is_there
}

/// Whether the StatefulSet and its ConfigMap are what the spec asks for.
pub fn is_current(view: &ClusterView<'_>, group: &ReplicaGroup<'_>) -> bool {
    group.workload.is_some_and(|set| !set.tampered && ready_target(view, group).as_ref() == Some(&set.revision))
}

/// Then the new template does not fit the StatefulSet, and comes with its successor.
fn mounts_other_claims(group: &ReplicaGroup<'_>) -> bool {
    group.part.zip(group.workload).is_some_and(|(part, set)| {
        part.sizes.len() != set.claim_templates.len()
            || part.sizes.iter().any(|(name, _)| !set.claim_templates.contains(name))
    })
}

/// Whether a successor of the StatefulSet, which is made from the spec, would get no template ahead of its turn.
pub fn is_due(view: &ClusterView<'_>, group: &ReplicaGroup<'_>) -> bool {
    let has_its_turn = || ready_target(view, group).is_some_and(|target| waits_for(view, group, &target).is_none());
    is_current(view, group) || (mounts_other_claims(group) && has_its_turn())
}

fn changes_image(group: &ReplicaGroup<'_>) -> bool {
    group.part.zip(group.workload).is_some_and(|(part, set)| {
        set.image != part.image
            || group
                .replicas
                .iter()
                .any(|replica| group.is_outdated(replica) && replica.pod.is_some_and(|pod| pod.image != set.image))
    })
}

/// Whether the components after this one may roll.
fn has_rolled(view: &ClusterView<'_>, group: &ReplicaGroup<'_>) -> bool {
    if group.is_suspended() || group.spec.is_none() || group.pods().next().is_none() {
        return true;
    }
    let is_restarting = view.state.restart.as_ref().is_some_and(|restart| restart.component == group.component);
    let is_needed_and_out = matches!(group.component, Component::Pd | Component::Tikv)
        && !group.replicas.iter().any(|replica| replica.is_healthy());
    let is_done = match design(view, group) {
        Some(_) => {
            is_current(view, group)
                && !mounts_other_claims(group)
                && !group.replicas.iter().any(|replica| group.is_outdated(replica))
        }
        None => !changes_image(group),
    };
    is_done && !is_restarting && !is_needed_and_out
}

/// The first component before this one that has yet to finish rolling.
pub fn unfinished_before(view: &ClusterView<'_>, group: &ReplicaGroup<'_>) -> Option<Component> {
    let mut earlier = view.groups.iter().take_while(|earlier| earlier.component != group.component);
    earlier.find(|earlier| !has_rolled(view, earlier)).map(|earlier| earlier.component)
}

fn waits_for(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, target: &Revision) -> Option<Component> {
    let is_stuck = view.state.restart.as_ref().is_some_and(|restart| {
        restart.component == group.component && group.replica(restart.ordinal).is_none_or(|replica| !replica.is_well())
    });
    let is_revert =
        group.pods().any(|pod| pod.revision == *target) && group.workload.is_some_and(|set| set.revision != *target);
    let has_member_down = group.replicas.iter().any(|replica| replica.in_workload && replica.health == Health::Down);
    let gets_ahead = || {
        let mut earlier = view.groups.iter().take_while(|earlier| earlier.component != group.component);
        changes_image(group) && earlier.any(changes_image)
    };
    let is_free = group.pods().next().is_none() || is_stuck || is_revert || (has_member_down && !gets_ahead());
    if is_free { None } else { unfinished_before(view, group) }
}
