//! Keeps each component's Services and PodDisruptionBudget, and deletes the objects that nothing uses any more.

use super::{ClusterView, Plan, ReplicaGroup, template};
use crate::planner::action::Action;
use crate::planner::observed::OwnedObject;
use crate::render::ObjectKind;

pub fn plan(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) {
    let (component, wanted) = (group.component, group.part.map_or(&[][..], |part| &part.applied_objects));
    for (kind, name, content) in wanted {
        if find(view, *kind, name).is_none_or(|object| object.content != *content) {
            plan.actions.push(Action::Apply { component, kind: *kind, name: name.clone() });
        }
    }
    let is_gone = group.spec.is_none() && group.workload.is_none() && group.pods().next().is_none();
    let own = view.seen.objects.owned.iter().filter(|object| object.component == component && is_own(view, object));
    for object in own {
        let is_unused = match object.kind {
            _ if is_gone => true,
            ObjectKind::ConfigMap => group.workload.is_some() && !is_mounted_or_next(view, group, &object.name),
            kind => group.part.is_some() && !wanted.iter().any(|known| known.0 == kind && known.1 == object.name),
        };
        if is_unused {
            plan.actions.push(Action::Remove { kind: object.kind, name: object.name.clone(), uid: object.uid.clone() });
        }
    }
}

pub fn find<'a>(view: &ClusterView<'a>, kind: ObjectKind, name: &str) -> Option<&'a OwnedObject> {
    view.seen.objects.owned.iter().find(|object| object.kind == kind && object.name == name).map(|object| &**object)
}

pub fn is_own(view: &ClusterView<'_>, object: &OwnedObject) -> bool {
    object.owner.as_ref() == Some(&view.seen.cluster.metadata.uid)
}

fn is_mounted_or_next(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, name: &str) -> bool {
    template::mounted(group).any(|mounted| mounted == name)
        || template::target(view, group).is_some_and(|next| next.config_map == name)
}
