//! Delete slots, and migration between the two kinds of StatefulSet.

mod delete_slots_during_migration;
mod delete_slots_malformed;
mod delete_slots_moves_pods;
mod delete_slots_without_asts;
mod migration_half_done;
mod migration_with_holes;

pub const FAMILY: super::Family = super::Family {
    title: "Delete slots and migration",
    rules: &[
        &delete_slots_malformed::RULE,
        &delete_slots_without_asts::RULE,
        &delete_slots_during_migration::RULE,
        &delete_slots_moves_pods::RULE,
        &migration_with_holes::RULE,
        &migration_half_done::RULE,
    ],
};
