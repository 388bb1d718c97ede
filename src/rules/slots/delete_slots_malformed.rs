use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, TidbCluster, keys};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::parse_slots;
use crate::values::text::echo;

pub static RULE: Rule = Rule {
    id: "delete-slots-malformed",
    level: Level::Deny,
    page: Page {
        summary: "A delete-slots annotation cannot be read.",
        harm: "tidb-operator stops reconciling the whole cluster, failover included, and still shows it as Ready. A \
               negative slot gives one pod too many.",
        fires: "A new or changed `COMPONENT.tidb.pingcap.com/delete-slots` is not a JSON array of non-negative int32, \
                or lists more than 10,000.",
        passes: "Spaces, duplicates and any order; a bad value that the edit leaves alone.",
        route: "Write the ordinals as a quoted array, such as `'[1,3]'`.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::UnlessFirm,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let harm = "The reconciler would stop acting on this cluster";
    let fix = "write the ordinals as a quoted JSON array, such as '[1,3]', or remove the annotation";
    for (component, key) in Component::with_slots() {
        if is_unquoted(edit.new, key) && !edit.old.is_some_and(|old| is_unquoted(old, key)) {
            report
                .add(keys::annotation_field(key), "is not a string", "The API server would reject the manifest", fix)
                .firm();
        }
        let Some(text) = edit.new.slots_text(component) else { continue };
        if edit.old.and_then(|old| old.slots_text(component)) != Some(text)
            && let Err(why) = parse_slots(text)
        {
            report.add(keys::annotation_field(key), format!("{} {why}", echo(text)), harm, fix);
        }
    }
}

/// In a file, `[1]` without quotes is a YAML list.
fn is_unquoted(cluster: &TidbCluster, key: &str) -> bool {
    cluster.faults.iter().any(|fault| fault.field == keys::annotation_field(key))
}
