//! Keeps each component's Services and PodDisruptionBudget, and deletes the objects that nothing uses any more.
//!
//! Guarantee: only objects that the cluster owns are deleted, and no ConfigMap that a pod mounts or is about to.

use crate::planner::action::Action;
use crate::planner::observed::OwnedObject;
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, ReplicaGroup};
use crate::render::ObjectKind;

pub fn plan(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    let (component, objects) = (group.component, &view.seen.objects);
    for (kind, name, content) in group.rendered.iter().flat_map(|rendered| &rendered.applied_objects) {
        if objects.find(*kind, name).is_none_or(|object| object.content != *content) {
            plan.actions.push(Action::Apply { component, kind: *kind, name: name.clone() });
        }
    }
    let own = objects.owned.iter().filter(|object| object.component == component && view.seen.owns(object));
    for object in own.filter(|object| is_unused(group, object)) {
        plan.actions.push(Action::Remove { kind: object.kind, name: object.name.clone(), uid: object.uid.clone() });
    }
}

fn is_unused(group: &ReplicaGroup, object: &OwnedObject) -> bool {
    if group.spec.is_none() && group.is_absent() {
        return true;
    }
    if object.kind == ObjectKind::ConfigMap {
        let is_next = || group.target().is_some_and(|target| target.config_map == object.name);
        return group.workload.is_some() && !group.mounted().any(|name| name == object.name) && !is_next();
    }
    let is_it = |(kind, name, _): &(ObjectKind, String, _)| *kind == object.kind && *name == object.name;
    group.rendered.is_some_and(|rendered| !rendered.applied_objects.iter().any(is_it))
}
