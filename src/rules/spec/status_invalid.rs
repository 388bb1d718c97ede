use crate::cluster::TidbCluster;
use crate::cluster::guard_policy::Level;
use crate::cluster::status::Status;
use crate::rules::finding::new_faults;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "status-invalid",
    level: Level::Deny,
    page: Page {
        summary: "The status would hold a value that the reconciler cannot decode.",
        harm: "TidbCluster has no status subresource, so whoever may edit a cluster may write its status. The CRD \
               stores some values that tidb-operator cannot decode. One of them makes its whole list fail, so it stops \
               reconciling every tenant.",
        fires: "A write adds to `status` a time that is not RFC 3339 in upper case, a bad quantity, a number out of \
                range, a value of the wrong type or a misnamed entry of `pdms`, or takes it past the limits on its \
                size. No override or policy level eases this.",
        passes: "Clearing failure records by hand; `kubectl replace`; restoring a cluster with its status; mending one \
                 of two bad values.",
        route: "Correct the field that the refusal names, or leave the status to the reconciler.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::Never,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let stored = edit.old.and_then(TidbCluster::status_json);
    let Some(written) = edit.new.status_json().filter(|json| Some(*json) != stored) else { return };
    let harm = match edit.is_managed() {
        true => "The controller could not decode this status",
        false => "tidb-operator could not decode this cluster, and would stop reconciling all the others too",
    };
    for fault in new_faults(stored.into_iter().flat_map(Status::faults), Status::faults(written)) {
        report.add(fault.field, fault.why, harm, "correct or remove the value").firm();
    }
}
