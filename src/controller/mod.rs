//! The controller: observe, plan, act, report.
//!
//! ```text
//! watches -> caches --+                       +-> ledger, then actions -> Kubernetes, PD
//!                     +-> Observation -> Plan-+
//!                PD --+                       +-> status, Events
//! ```
//!
//! Everything but [`shell`] is pure. The caches only decide whether there is work: a plan that would write is made
//! again from a consistent read, and its writes carry uid and `resourceVersion` preconditions.

pub mod action;
pub mod blueprint;
pub mod ledger;
pub mod marks;
pub mod observed;
pub mod plan;
pub mod render;
pub mod report;
pub mod shell;
