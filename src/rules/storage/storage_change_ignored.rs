use crate::cluster::guard_policy::Level;
use crate::facts::{Source, StorageClass};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::echo_name;

pub static RULE: Rule = Rule {
    id: "storage-change-ignored",
    level: Level::Warn,
    page: Page {
        summary: "A storage change would not reach the existing volumes.",
        harm: "Only pods added later get the new class or size, so the members come to differ.",
        fires: "The storage class changes, or the size grows on a class that cannot expand.",
        passes: "Naming the default class, or the class that the volumes have; growth on a class that can expand; \
                 `enablePVCReplace`.",
        route: "Replace the members one by one: scale out, then remove the old ones with delete slots.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

const FIX: &str = "to change the existing volumes, replace their members one by one";

fn check(edit: &Edit<'_>, report: &mut Report) {
    for (component, old, new) in edit.changed_volumes() {
        let grows = old.size.is_some() && new.size > old.size;
        if (old.class == new.class && !grows) || edit.replaces_volumes(component) {
            continue;
        }
        if !edit.holds_data(component) {
            edit.warn_of_empty_claims(report, component, new.field.clone(), "gets other volumes".into());
            continue;
        }
        let claims = edit.facts.claims_of(edit.new, component, &new.template);
        let is_requested_already = !claims.is_empty() && claims.iter().all(|claim| claim.request >= new.size);
        let classes = edit.facts.storage_classes.get();
        let find = |wanted: &dyn Fn(&StorageClass) -> bool| classes.ok()?.iter().find(|class| wanted(class));
        let default = find(&|class| class.is_default).map(|class| class.name.as_str());
        let recorded = edit.status(component).and_then(|status| status.volumes.get(&new.template));
        let recorded = recorded.map(|volumes| volumes.current_storage_class.as_str()).filter(|name| !name.is_empty());
        let claimed = claims.iter().find_map(|claim| claim.class.as_deref());
        let (have, wanted) = (claimed.or(recorded).or(old.class).or(default), new.class.or(default));

        if old.class != new.class && have != wanted {
            let name = |class: Option<_>| class.map_or("the default".into(), echo_name);
            let harm = "The existing volumes would keep their class, and only later pods would get the new one";
            report.add(new.class_field(), format!("{} -> {}", name(have), name(wanted)), harm, FIX);
        } else if grows && !is_requested_already {
            match find(&|class| Some(class.name.as_str()) == have).and_then(|class| Some((class, class.can_expand?))) {
                Some((_, true)) => {}
                Some((class, false)) => {
                    let change = format!("grows on {}, which cannot expand volumes", class.name);
                    let harm = "The existing volumes would keep their size, and only later pods would get the new one";
                    report.add(new.size_field(), change, harm, FIX).according_to(Source::Kubernetes);
                }
                None => report.lacks("the storage class", classes.err().unwrap_or("it was not found")),
            }
        }
    }
}
