//! Manifests that the reconciler cannot act on.

mod field_unsupported;
mod idle_settings;
mod image_unusable;
mod name_invalid;
mod operator_step_skipped;
mod problems;
mod rejected;
mod setting_ignored;
mod spec_invalid;
mod status_invalid;

pub const FAMILY: super::Family = super::Family {
    title: "The manifest itself",
    rules: &[
        &spec_invalid::RULE,
        &status_invalid::RULE,
        &name_invalid::RULE,
        &image_unusable::RULE,
        &field_unsupported::RULE,
        &operator_step_skipped::RULE,
        &setting_ignored::RULE,
    ],
};
