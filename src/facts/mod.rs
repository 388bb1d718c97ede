//! What is known about a cluster beyond its manifest, and from which source.
//!
//! Rules do not declare what they need. Reading a [`Fact`] that has not been fetched marks it as wanted and yields
//! "unknown"; the caller fetches what was wanted and judges again. So an edit that touches no such rule costs no I/O.

mod has_run;
mod health;
mod members;
mod objects;

use std::sync::atomic::{AtomicBool, Ordering};

pub use health::{Health, PodState};
pub use members::{Member, Membership};
pub use objects::{CLOCK_SKEW, ClaimMetadata, Lease, Leases, Namespace, Neighbour, StorageClass, Workloads};

use crate::pd_model::placement::StoresNeeded;
use crate::pd_model::{MemberList, PdConfig, Store};

#[derive(Debug)]
pub struct Fact<T> {
    /// `None` until it is fetched; an error says why it cannot be known.
    value: Option<Result<T, String>>,
    wanted: AtomicBool,
}

impl<T> Default for Fact<T> {
    fn default() -> Self {
        Self { value: None, wanted: AtomicBool::new(false) }
    }
}

impl<T> Fact<T> {
    /// The value, or why it is unknown.
    pub fn get(&self) -> Result<&T, &str> {
        self.wanted.store(true, Ordering::Relaxed);
        match &self.value {
            Some(fetched) => fetched.as_ref().map_err(String::as_str),
            None => Err("it was not read"),
        }
    }

    /// Whether a rule has asked for it, and no one has tried to fetch it yet.
    pub fn is_missing(&self) -> bool {
        self.value.is_none() && self.wanted.load(Ordering::Relaxed)
    }

    pub fn set(&mut self, value: Result<T, String>) {
        self.value = Some(value);
    }

    fn give_up(&mut self, why: &str) {
        self.value.get_or_insert_with(|| Err(why.to_owned()));
    }
}

/// What PD said when it was asked for its members.
#[derive(Clone, Debug, PartialEq)]
pub enum PdMembers {
    Led(MemberList),
    NoLeader,
}

/// Where the author of an edit holds the RBAC verb `override`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permission {
    Checked {
        on_cluster: bool,
        on_policies: bool,
    },
    /// There is no API server to ask.
    Unchecked,
}

#[derive(Debug, Default)]
pub struct Facts {
    pub leases: Fact<Leases>,
    pub workloads: Fact<Workloads>,
    /// The PVCs in the cluster's namespace.
    pub claims: Fact<Vec<ClaimMetadata>>,
    /// The TidbClusters in its namespace, perhaps with itself.
    pub neighbours: Fact<Vec<Neighbour>>,
    pub storage_classes: Fact<Vec<StorageClass>>,
    pub permission: Fact<Permission>,
    pub pd: PdFacts,
}

impl Facts {
    pub fn misses_any(&self) -> bool {
        self.pd.misses_any()
            || self.leases.is_missing()
            || self.workloads.is_missing()
            || self.claims.is_missing()
            || self.neighbours.is_missing()
            || self.storage_classes.is_missing()
            || self.permission.is_missing()
    }

    /// Makes every fact that has not been fetched unknown, for this reason.
    pub fn give_up(&mut self, why: &str) {
        self.leases.give_up(why);
        self.workloads.give_up(why);
        self.claims.give_up(why);
        self.neighbours.give_up(why);
        self.storage_classes.give_up(why);
        self.permission.give_up(why);
        self.pd.give_up(why);
    }
}

#[derive(Debug, Default)]
pub struct PdFacts {
    pub members: Fact<PdMembers>,
    pub stores: Fact<Vec<Store>>,
    pub config: Fact<PdConfig>,
    /// `None` when placement rules are off.
    pub placement: Fact<Option<StoresNeeded>>,
}

impl PdFacts {
    pub fn misses_any(&self) -> bool {
        self.members.is_missing() || self.stores.is_missing() || self.config.is_missing() || self.placement.is_missing()
    }

    pub fn give_up(&mut self, why: &str) {
        self.members.give_up(why);
        self.stores.give_up(why);
        self.config.give_up(why);
        self.placement.give_up(why);
    }
}

/// Where a finding's figures come from, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Source {
    #[strum(to_string = "read from PD")]
    Pd,
    #[strum(to_string = "read from Kubernetes")]
    Kubernetes,
    #[strum(to_string = "read from status")]
    Status,
    #[strum(to_string = "assumed from the old spec")]
    OldSpec,
    #[strum(to_string = "assumed from PD's default")]
    Default,
}
