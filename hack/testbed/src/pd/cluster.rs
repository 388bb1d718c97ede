//! One PD cluster: what its members agree on.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use super::{Config, Group, Member, Region, Rule, Store};

pub(super) const NOT_BOOTSTRAPPED: &str =
    "[PD:cluster:ErrNotBootstrapped]TiKV cluster not bootstrapped, please start TiKV first";

/// How long things take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// From having a quorum without a leader to having one.
    pub election: Duration,
    /// How long a member must be up before etcd counts it as connected. Really 5 s.
    pub connected_after: Duration,
    /// How long a new leader lists no schedulers.
    pub schedulers_load: Duration,
    /// Silence after which a store is Disconnected. Really 20 s.
    pub disconnected_after: Duration,
    /// Silence after which a store is Down. It stands in for `max-store-down-time`.
    pub down_after: Duration,
    /// The time to move one peer and one leader. With `None`, nothing moves and no store finishes draining.
    pub region_step: Option<Duration>,
}

impl Timing {
    /// Everything happens, within seconds.
    pub const FAST: Self = Self {
        election: Duration::from_millis(300),
        connected_after: Duration::from_millis(500),
        schedulers_load: Duration::from_millis(500),
        disconnected_after: Duration::from_secs(1),
        down_after: Duration::from_secs(4),
        region_step: Some(Duration::from_millis(150)),
    };

    /// Elections are instant and stores stay as a test leaves them.
    pub const STILL: Self = Self {
        election: Duration::ZERO,
        connected_after: Duration::ZERO,
        schedulers_load: Duration::ZERO,
        disconnected_after: Duration::from_secs(20),
        down_after: Duration::from_secs(30 * 60),
        region_step: None,
    };
}

/// The result of one founding. Tests may read and change its public fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// The cluster id. Overwrite it to do what `pd-recover` does.
    pub id: u64,
    /// The name of the member that founded it.
    pub founder: String,
    /// etcd's members, dead and unstarted ones included.
    pub members: Vec<Member>,
    /// Stores by id, tombstones included.
    pub stores: BTreeMap<u64, Store>,
    /// A dozen regions, once a TiKV has bootstrapped the cluster.
    pub regions: Vec<Region>,
    /// Placement rules.
    pub rules: Vec<Rule>,
    /// The rule groups that have an index or override.
    pub groups: BTreeMap<String, Group>,
    /// The stores in the evict-leader scheduler.
    pub evicting: BTreeSet<u64>,
    /// The pods that run and have yet to catch up: PD has not loaded its regions, TiKV's replicas are pending, and
    /// TiFlash is not `Running`.
    pub warming_up: BTreeSet<String>,
    /// How long things take here.
    pub timing: Timing,
    pub(super) config: Config,
    /// Whether a leader has written its file's settings to etcd, after which files no longer count.
    pub(super) config_persisted: bool,
    pub(super) version: String,
    pub(super) leader: Option<u64>,
    /// When the leader won, or when the running election began.
    pub(super) leader_since: Duration,
    pub(super) bootstrapped_at: Option<Duration>,
    pub(super) last_id: u64,
    pub(super) last_step: Duration,
    /// Time since 1970.
    pub(super) now: Duration,
}

impl Cluster {
    pub(super) fn new(id: u64, founder: &str, timing: Timing, now: Duration) -> Self {
        Self {
            id,
            founder: founder.into(),
            members: Vec::new(),
            stores: BTreeMap::new(),
            regions: Vec::new(),
            rules: Vec::new(),
            groups: BTreeMap::new(),
            evicting: BTreeSet::new(),
            warming_up: BTreeSet::new(),
            timing,
            config: Config::default(),
            config_persisted: false,
            version: "0.0.0".into(),
            leader: None,
            leader_since: now,
            bootstrapped_at: None,
            last_id: 0,
            last_step: now,
            now,
        }
    }

    /// Lets time pass: elections finish, silent stores go Down, and regions move.
    pub fn tick(&mut self, elapsed: Duration) {
        self.now += elapsed;
        self.elect();
        self.run_schedulers();
    }

    /// The persisted settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Does what `pd-ctl config set` does. `key` is dotted, and `value` is in the API's spelling.
    pub fn set_config(&mut self, key: &str, value: impl Into<Value>) -> Result<(), String> {
        let mut config = self.config.clone();
        config.set(key, &value.into())?;
        self.replace_config(config)
    }

    pub(super) fn replace_config(&mut self, new: Config) -> Result<(), String> {
        new.validate()?;
        let (old_rule, new_rule) = (Rule::default_for(&self.config), Rule::default_for(&new));
        let switched = new.placement_rules() != self.config.placement_rules();
        if (switched || (new.placement_rules() && old_rule != new_rule)) && !self.is_bootstrapped() {
            return Err(NOT_BOOTSTRAPPED.into());
        }
        if switched && !new.placement_rules() && self.live_stores().any(Store::is_tiflash) {
            return Err("cannot disable placement rules with TiFlash nodes".into());
        }
        if switched && self.rules.is_empty() {
            self.rules.push(old_rule.clone());
        }
        if new.placement_rules() && old_rule != new_rule {
            self.rewrite_default_rule(&old_rule, new_rule)?;
        }
        self.config = new;
        Ok(())
    }

    /// Whether a TiKV has ever registered.
    pub fn is_bootstrapped(&self) -> bool {
        self.bootstrapped_at.is_some()
    }

    /// Stores, regions and peers share one counter.
    pub(super) fn allocate_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn schedulers_loaded(&self) -> bool {
        self.now >= self.leader_since + self.timing.schedulers_load
    }
}

/// A repeatable 64-bit id that, like PD's, does not survive a float and often not an `i64`.
pub(super) fn hashed_id(of: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(of) | (1 << 60) | 1
}
