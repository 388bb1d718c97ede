//! The planner's steps. Each opens with what it guarantees, and none imports another.

pub mod drain_stores;
pub mod end_evictions;
pub mod failover;
pub mod finish_restart;
pub mod founding;
pub mod joining;
pub mod location_labels;
pub mod member_ids;
pub mod migration;
pub mod outages;
pub mod pause_ddl;
pub mod pd_settings;
pub mod remove_members;
pub mod restart;
pub mod scale_in;
pub mod scale_out;
pub mod services;
pub mod shed_leaders;
pub mod suspend;
pub mod template;
pub mod volumes;
