use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, TidbCluster, keys};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::echo;

pub static RULE: Rule = Rule {
    id: "setting-ignored",
    level: Level::Warn,
    page: Page {
        summary: "The edit sets something that would have no effect.",
        harm: "The reconciler passes over it without a word, so what it was meant to prevent can still happen.",
        fires: "A `tidb.pingcap.com/{component}-min-ready-seconds` annotation gets a value that is no whole number of \
                seconds. On a managed cluster, the spec's pod annotations gain one that asks for a single pod's \
                restart, or for its leaders to be moved.",
        passes: "A value that was already there; the same request as an annotation of one pod.",
        route: "Set it as the warning says.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for (key, value) in edit.new.metadata.annotations.iter().filter(|(key, _)| key.ends_with("-min-ready-seconds")) {
        let is_new = edit.old.and_then(|old| old.metadata.annotation(key)) != Some(value);
        if is_new && value.parse::<u32>().is_err() && Component::managed().any(|one| one.min_ready_key() == *key) {
            let (change, harm) = (format!("is {}", echo(value)), "The next pod would restart with no such wait");
            report.add(keys::annotation_field(key), change, harm, "give whole seconds with no unit, such as \"30\"");
        }
    }
    for new in edit.new.components().filter(|_| edit.is_managed()) {
        let Some(key) = new.component.row().request_key else { continue };
        let has_it = |cluster: &TidbCluster| {
            cluster.component(new.component).is_some_and(|spec| spec.pod_annotations().contains_key(key))
        };
        if has_it(edit.new) && !edit.old.is_some_and(has_it) {
            let harm = "Every new pod would have it too, so the controller does not act on it";
            let fix = "remove it from the spec, and set it on one pod with `kubectl annotate pod`";
            report.add(new.field("annotations"), format!("gains {key}"), harm, fix);
        }
    }
}
