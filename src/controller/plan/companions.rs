//! Keeps each component's Services and PodDisruptionBudget, and deletes the objects that nothing uses any more.

use super::{Group, Plan, Survey, template};
use crate::controller::action::Action;
use crate::controller::observed::{ObjectKind, Plain};

pub fn plan(survey: &Survey<'_>, group: &Group<'_>, plan: &mut Plan) {
    let (component, wanted) = (group.component, group.part.map_or(&[][..], |part| &part.companions));
    for (kind, name, content) in wanted {
        if find(survey, *kind, name).is_none_or(|object| object.content != *content) {
            plan.actions.push(Action::Apply { component, kind: *kind, name: name.clone() });
        }
    }
    let is_gone = group.spec.is_none() && group.workload.is_none() && group.pods().next().is_none();
    let own = survey.seen.objects.plain.iter().filter(|object| object.component == component && is_own(survey, object));
    for object in own {
        let is_unused = match object.kind {
            _ if is_gone => true,
            ObjectKind::ConfigMap => group.workload.is_some() && !is_mounted_or_next(survey, group, &object.name),
            kind => group.part.is_some() && !wanted.iter().any(|known| known.0 == kind && known.1 == object.name),
        };
        if is_unused {
            plan.actions.push(Action::Remove { kind: object.kind, name: object.name.clone(), uid: object.uid.clone() });
        }
    }
}

pub fn find<'a>(survey: &Survey<'a>, kind: ObjectKind, name: &str) -> Option<&'a Plain> {
    survey.seen.objects.plain.iter().find(|object| object.kind == kind && object.name == name).map(|object| &**object)
}

pub fn is_own(survey: &Survey<'_>, object: &Plain) -> bool {
    object.owner.as_ref() == Some(&survey.seen.cluster.metadata.uid)
}

fn is_mounted_or_next(survey: &Survey<'_>, group: &Group<'_>, name: &str) -> bool {
    template::mounted(group).any(|mounted| mounted == name)
        || template::target(survey, group).is_some_and(|next| next.config_map == name)
}
