//! What cannot change under a running cluster.

mod component_removed;
mod identity_change;
mod identity_shared;
mod patch_rollback;
mod suspend_unsafe;
mod tls_toggle;
mod version_downgrade;
mod versions;

pub const FAMILY: super::Family = super::Family {
    title: "Running clusters",
    rules: &[
        &tls_toggle::RULE,
        &version_downgrade::RULE,
        &patch_rollback::RULE,
        &component_removed::RULE,
        &identity_change::RULE,
        &identity_shared::RULE,
        &suspend_unsafe::RULE,
    ],
};
