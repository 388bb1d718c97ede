//! The settings that PD keeps in etcd.

mod by_hand;
mod pd_config_persisted;
mod pd_replication_unsafe;

pub const FAMILY: super::Family = super::Family {
    title: "Persisted PD settings",
    rules: &[&pd_config_persisted::RULE, &pd_replication_unsafe::RULE],
};
