use super::versions::{Depth, falls};
use crate::cluster::guard_policy::Level;
use crate::cluster::keys;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "patch-rollback",
    level: Level::Deny,
    page: Page {
        summary: "A component would go back to a lower patch of the release that it has run.",
        harm: "TiDB does not support going back, even by a patch: one can change the system tables or what is on disk. \
               Most do not, so this rule can be lifted while `version-downgrade` goes on refusing the rest.",
        fires: "The effective version of PD, TiKV, TiFlash or TiDB falls within one minor release, below what has run. \
                That is found as for `version-downgrade`.",
        passes: "Undoing a tag that never ran.",
        route: "Read the release notes of the patches in between. Then override this rule, or have a policy lower it.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for fall in falls(edit) {
        if let Depth::Patch(ran, source) = &fall.depth {
            let fix = format!(
                "use v{ran} or later; or, if its release notes allow going back, override with {}: patch-rollback",
                keys::OVERRIDE
            );
            fall.report(report, (ran, *source), "a patch can change what is stored", &fix);
        }
    }
}
