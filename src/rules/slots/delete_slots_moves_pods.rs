use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, keys};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "delete-slots-moves-pods",
    level: Level::Warn,
    page: Page {
        summary: "A change of slots would replace pods, not only remove them.",
        harm: "A slot without a matching cut in `replicas` adds a pod at the top. Removing a slot fills the hole with \
               an empty pod and then drains the highest one. Either moves a whole member's data.",
        fires: "A component's set of ordinals both loses and gains members.",
        passes: "A slot added with `replicas` lowered to match; a slot removed with `replicas` raised to match.",
        route: "If only a removal was meant, lower `replicas` in the same edit.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for (component, key) in Component::with_slots() {
        let changes_slots = edit.old.is_some_and(|old| old.slots_text(component) != edit.new.slots_text(component));
        let movement = changes_slots.then(|| edit.shrinkage(component)).flatten();
        if let Some(movement) = movement.filter(|movement| !movement.added.is_empty()) {
            report.add(
                keys::annotation_field(key),
                format!("removes {} and adds {}", movement.pods(&movement.leaving), movement.pods(&movement.added)),
                "The new pods start empty, and the others are drained into them",
                format!("if you did not mean to replace pods, change {} to match", movement.new.field("replicas")),
            );
        }
    }
}
