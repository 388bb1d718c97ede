//! Volumes, and where the data on them is looked for.

mod data_location_change;
mod reclaim_policy_delete;
mod storage_change_ignored;
mod storage_shrink;
mod volume_layout_change;
mod volumes_exist;

use std::collections::BTreeMap;

use crate::cluster::{Component, Volume};

pub const FAMILY: super::Family = super::Family {
    title: "Storage",
    rules: &[
        &storage_shrink::RULE,
        &storage_change_ignored::RULE,
        &volume_layout_change::RULE,
        &data_location_change::RULE,
        &volumes_exist::RULE,
        &reclaim_policy_delete::RULE,
    ],
};

impl<'a> super::Edit<'a> {
    /// The old and new form of each claim template that the edit keeps and changes.
    fn changed_volumes(&self) -> Vec<(Component, Volume<'a>, Volume<'a>)> {
        let mut changed = Vec::new();
        for (old, new) in self.kept() {
            let is_untouched = old.own.requests.get("storage") == new.own.requests.get("storage")
                && old.own.storage_class_name == new.own.storage_class_name
                && old.own.storage_volumes == new.own.storage_volumes
                && old.own.storage_claims == new.own.storage_claims;
            if is_untouched {
                continue;
            }
            let mut before: BTreeMap<_, _> = old.volumes().into_iter().map(|one| (one.template.clone(), one)).collect();
            let pairs =
                new.volumes().into_iter().filter_map(|is| Some((new.component, before.remove(&is.template)?, is)));
            changed.extend(pairs.filter(|(_, was, is)| was.size != is.size || was.class != is.class));
        }
        changed
    }
}
