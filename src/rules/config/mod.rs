//! Config files that cannot be read, or would not take effect.

mod config_breaks_probes;
mod config_invalid;
mod config_key_dropped;
mod config_missing;
mod config_not_rolled;
mod strict_labels;

pub const FAMILY: super::Family = super::Family {
    title: "Config files",
    rules: &[
        &config_invalid::RULE,
        &config_missing::RULE,
        &config_breaks_probes::RULE,
        &config_not_rolled::RULE,
        &config_key_dropped::RULE,
    ],
};
