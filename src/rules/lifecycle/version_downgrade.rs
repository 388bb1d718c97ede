use super::versions::{Depth, falls};
use crate::cluster::guard_policy::Level;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "version-downgrade",
    level: Level::Deny,
    page: Page {
        summary: "A component would go back to a minor or major release below one that has run.",
        harm: "TiDB does not support downgrades. PD refuses stores of a lower minor version, PD 8.4 and later cannot \
               go back to 8.3, and an older server may not read the newer one's data.",
        fires: "The effective version of PD, TiKV, TiFlash or TiDB falls below a release that has run, also by dropping \
                a component's own `version`. What has run is the highest version that PD reports, or failing that, \
                that a ready pod has. Without either, it is the image in status, if an updated member is healthy. With \
                no status, the old spec is assumed to have run. Where that leaves it open, PD's `cluster-version` is a \
                floor for stores, and the components that are upgraded later are one for those before them. A tag that \
                is no version, such as `nightly`, only warns. It also fires when TiKV or TiFlash is added at a lower \
                minor release than PD's `cluster-version`.",
        passes: "Undoing a tag that never ran; a component that never came up; another registry; \
                 another build of the same release, such as `-fips`. A \
                 lower patch is for `patch-rollback` to judge.",
        route: "Upgrade to a release with the fix, or restore a backup into a new cluster of the older version.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for fall in falls(edit) {
        match &fall.depth {
            Depth::Release(ran, source) => {
                let fix = format!("use v{ran} or later, or restore a backup into a new cluster");
                fall.report(report, (ran, *source), "going back from it is not supported", &fix);
            }
            Depth::Unclear => {
                let harm = format!("One of the tags is no version, so this may downgrade {}", fall.components);
                report.add(&fall.field, &fall.change, harm, "use a release tag, such as v8.5.2").only_warn();
            }
            Depth::Unknown => {
                report.lacks("the version that has run", "PD does not report it, and the latest image is not up")
            }
            Depth::Patch(..) => {}
        }
    }
}
