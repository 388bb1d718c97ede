//! The pods that tidb-operator runs beyond a component's `replicas`, because status or the spec tells it to.

use crate::cluster::Resolved;
use crate::rules::Edit;

#[derive(Default)]
pub struct Spares {
    pub count: u64,
    /// The field that adds most of them.
    pub field: String,
}

pub fn spares_before(edit: &Edit<'_>, old: Resolved<'_>) -> Spares {
    spares(edit, old, 0)
}

pub fn spares_after(edit: &Edit<'_>, new: Resolved<'_>) -> Spares {
    let asked = spares(edit, new, 0);
    if edit.old.is_some() || asked.count == 0 {
        return asked;
    }
    // A cluster that is restored with its status had those spares before, as their volumes show.
    let with_data = edit.facts.ordinals_with_data(new.cluster, new.component).unwrap_or_default();
    spares(edit, new, with_data.len().saturating_sub(new.replicas().into()))
}

fn spares(edit: &Edit<'_>, one: Resolved<'_>, restored: u64) -> Spares {
    // Our controller adds spares only for failures that it has seen itself.
    if edit.is_managed() {
        return Spares::default();
    }
    let status = one.cluster.status_with_spares().and_then(|status| status.of(one.component));
    let failed = u64::from(status.map_or(0, |status| status.spares(one.component, 0))).saturating_sub(restored);

    let for_replacing = one.own.spare_vol_replace_replicas.map_or(1, |count| count.0);
    // The operator's feature gate can turn replacing on for all. It writes the default of 1 into every spec.
    let may_replace = one.cluster.spec.enable_pvc_replace || for_replacing > 1;
    let is_replacing = status.is_some_and(|status| status.vol_replace_in_progress);
    let has_such_spares = one.component.row().is_vital && (may_replace || is_replacing);
    let replacing = if has_such_spares { for_replacing.into() } else { 0 };

    let field = match (failed, replacing) {
        (0, 0) => String::new(),
        _ if failed >= replacing => format!("status.{}", one.component.key()),
        _ => one.field("spareVolReplaceReplicas"),
    };
    Spares { count: failed + replacing, field }
}
