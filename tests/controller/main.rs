//! The controller's binary against a real API server, controller manager and scheduler, under its shipped RBAC.
//!
//! Nodes, PD and the Advanced StatefulSet controller are simulated. There is no webhook here, so these tests also make
//! the edits that it would refuse. A control plane takes seconds to start, so each test runs several scenarios in it,
//! side by side in namespaces of their own.

mod cluster;
mod hidden_signs;
mod kills;
mod lifecycle;
mod migration;
mod operations;
mod process;
mod recovery;
mod rendering;
mod spec_fields;
mod world;
