//! Everything that one pass knows about one cluster, trimmed to what the planner reads. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::desired::Desired;
use super::state::State;
use crate::cluster::{Component, TidbCluster, WorkloadKind};
use crate::facts::PodState;
use crate::pd_model::placement::StoresNeeded;
use crate::pd_model::{PdConfig, PdMember, Store};
use crate::policy::Override;
use crate::render::marks::Grant;
use crate::render::{Digests, ObjectKind};
use crate::values::{Digest, Ordinals, Quantity, StringMap};

/// The planner's whole input.
#[derive(Clone)]
pub struct Observation {
    pub now: Timestamp,
    pub settings: Settings,
    pub cluster: Arc<TidbCluster>,
    pub desired: Arc<Desired>,
    pub objects: Objects,
    pub pd: Pd,
    pub probes: Probes,
}

/// For each pod that was probed, by uid: that its server is fit for work, or why not, to follow its name.
pub type Probes = BTreeMap<String, Result<(), String>>;

/// The flags that change what is planned.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub failover_period: SignedDuration,
    pub fleet_is_advanced: bool,
    /// False where the controller runs outside the cluster, and has no URL for TiDB's pods.
    pub reaches_tidb: bool,
}

/// The objects that carry the cluster's labels, and the cluster-scoped ones that they refer to.
#[derive(Clone, Debug, Default)]
pub struct Objects {
    pub workloads: Vec<Arc<Workload>>,
    pub pods: Vec<Arc<Pod>>,
    pub claims: Vec<Arc<Claim>>,
    pub owned: Vec<Arc<OwnedObject>>,
    pub state: Option<Arc<StoredState>>,
    pub probe: Option<Arc<AstsProbe>>,
    /// For each object that could not be decoded, which and why.
    pub unreadable: Vec<Arc<str>>,
    /// Another TidbCluster in the namespace that has the same instance label.
    pub twin: Option<String>,
    /// The labels of the nodes that the pods are on.
    pub nodes: BTreeMap<String, Arc<StringMap>>,
    /// The claims' storage classes that allow expansion.
    pub expandable: BTreeSet<String>,
    /// Whether Advanced StatefulSets can be listed.
    pub advanced_served: bool,
}

/// One version of one object: the precondition of a write.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Handle {
    pub name: String,
    pub uid: String,
    pub version: String,
}

/// What a pod runs. It is up to date when this equals its StatefulSet's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Revision {
    /// `None` if we did not make the template.
    pub template: Option<Digest>,
    pub config_map: String,
}

/// A StatefulSet of either kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub handle: Handle,
    pub component: Component,
    pub kind: WorkloadKind,
    pub owner: Option<String>,
    pub deleting: bool,
    pub ordinals: Ordinals,
    pub revision: Revision,
    pub image: String,
    pub layout: Option<Digest>,
    pub claim_templates: Vec<String>,
    pub generation: i64,
    /// The generation that its controller has acted on.
    pub observed_generation: i64,
    /// Someone else has changed its spec since our last write.
    pub tampered: bool,
    /// The name that its controller gives to its present template.
    pub template_hash: Option<String>,
}

impl Workload {
    /// Whether its controller has yet to act on its latest spec.
    pub fn is_unobserved(&self) -> bool {
        self.observed_generation < self.generation
    }

    /// Whether the pods that it makes now are certainly on a template of ours.
    pub fn makes_our_pods(&self) -> bool {
        !self.tampered && !self.is_unobserved()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub handle: Handle,
    pub component: Component,
    /// Whether a StatefulSet controls it.
    pub owned: bool,
    pub deleting: bool,
    pub node: Option<String>,
    /// Whether the server's container is running, whatever the others do.
    pub running: bool,
    /// Annotated `runmode: debug`: someone is working in it, and its server is down on purpose.
    pub debugged: bool,
    /// Since when the server listens. For TiDB, which serves only through its Service, since when the pod is Ready.
    pub ready_since: Option<Timestamp>,
    /// The pod's own Ready condition, which its sidecars have a say in.
    pub all_ready: bool,
    /// Its containers were ready when its node was last heard from.
    pub out_of_touch: bool,
    /// Why it does not run, in Kubernetes' words.
    pub trouble: Option<String>,
    pub revision: Revision,
    /// The name that its StatefulSet's controller gave to the template that it was made from.
    pub template_hash: Option<String>,
    pub image: String,
    /// The claims that it got from its StatefulSet's templates.
    pub claims: Vec<String>,
    pub grant: Option<Grant>,
    pub ids: MemberIds,
    pub request: Option<PodRequest>,
}

/// One of tidb-operator's annotations on a pod.
#[derive(Clone, Debug, PartialEq)]
pub struct PodRequest {
    pub key: &'static str,
    /// Or why it cannot be granted.
    pub wish: Result<Wish, &'static str>,
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    ShedLeaders,
    Restart,
}

impl Pod {
    pub fn is_ready(&self) -> bool {
        self.ready_since.is_some() && !self.deleting
    }

    pub fn state(&self) -> PodState {
        match self.running {
            false => PodState::NotRunning,
            true if self.is_ready() => PodState::Ready,
            true if self.out_of_touch && !self.deleting => PodState::OutOfTouch,
            true => PodState::Unready,
        }
    }

    /// Whether it is on another template than its StatefulSet's.
    pub fn is_outdated(&self, set: &Workload) -> bool {
        // A template that someone else has edited still carries our digest, so only Kubernetes' own hash tells. That
        // also changes in a migration, and so says nothing against a pod that we have since vouched for by its labels.
        let has_another_hash = self.template_hash.as_ref().zip(set.template_hash.as_ref()).is_some_and(|(a, b)| a != b);
        let is_foreign = has_another_hash && self.ids.cluster_id.is_none() && set.makes_our_pods();
        self.revision != set.revision || self.lacks_a_claim_of(set) || is_foreign
    }

    pub fn lacks_a_claim_of(&self, set: &Workload) -> bool {
        let is_mounted = |template| self.claims.contains(&format!("{template}-{}", self.handle.name));
        !set.claim_templates.iter().all(is_mounted)
    }
}

/// Whose data a volume holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemberIds {
    pub cluster_id: Option<u64>,
    /// The PD member or the store.
    pub member_id: Option<u64>,
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub handle: Handle,
    pub component: Component,
    pub created: Timestamp,
    pub deleting: bool,
    /// A claim that the user made ahead of its pod may lack the cluster's labels.
    pub labelled: bool,
    pub ids: MemberIds,
    pub grant: Option<Grant>,
    /// Marked as drained, by us or by tidb-operator.
    pub retired: bool,
    /// Carries our record of PD's word that it is obsolete.
    pub proven: bool,
    /// The bound PersistentVolume.
    pub volume: Option<String>,
    pub reclaim_policy: Option<String>,
    pub class: Option<String>,
    pub requested: Option<Quantity>,
    pub capacity: Option<Quantity>,
}

/// A Service, PodDisruptionBudget or ConfigMap.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnedObject {
    pub kind: ObjectKind,
    pub component: Component,
    pub name: String,
    pub uid: String,
    pub owner: Option<String>,
    pub content: Digests,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredState {
    pub handle: Handle,
    pub owner: Option<String>,
    pub state: State,
}

/// The empty Advanced StatefulSet that tests its controller.
#[derive(Clone, Debug, PartialEq)]
pub struct AstsProbe {
    pub handle: Handle,
    pub answered: bool,
}

#[derive(Clone, Debug)]
pub enum Pd {
    /// No answer, and why.
    Unknown(String),
    /// A member answers, and says that there is no leader.
    Leaderless,
    Up(Arc<PdCluster>),
}

/// What a PD with a leader says.
#[derive(Clone, Debug, Default)]
pub struct PdCluster {
    pub cluster_id: u64,
    pub members: Vec<PdMember>,
    pub leader: u64,
    /// The members that have yet to load their regions, and should not lead. Empty unless asked for.
    pub loading: BTreeSet<u64>,
    /// Whether each store's count of pending replicas is filled in.
    pub counts_pending_peers: bool,
    /// With tombstones. Empty before the first store registers, and `None` if they could not be read.
    pub stores: Option<Vec<Store>>,
    pub config: Option<PdConfig>,
    /// By placement rules, else by `max-replicas`; or why that is not known. `None` unless asked for.
    pub needed: Option<Result<StoresNeeded, String>>,
    /// The stores whose leaders are being evicted. `None` unless asked for, and while a new leader loads its
    /// schedulers.
    pub evicting: Option<BTreeSet<u64>>,
}

impl Observation {
    /// The stored state, unless a deleted cluster of the same name left it behind.
    pub fn state(&self) -> Option<&State> {
        self.objects.state_of(&self.cluster)
    }

    /// Whether a valid break-glass annotation names this admission rule.
    pub fn overrides(&self, rule: &str) -> bool {
        Override::is_active(&self.cluster.metadata, rule, self.now)
    }

    pub fn owns(&self, object: &OwnedObject) -> bool {
        object.owner.as_ref() == Some(&self.cluster.metadata.uid)
    }
}

impl Objects {
    pub fn why_not_served(&self, kind: WorkloadKind) -> Option<&'static str> {
        let why = "the CRD statefulsets.apps.pingcap.com is not installed, or the controller may not list it";
        (kind == WorkloadKind::Advanced && !self.advanced_served).then_some(why)
    }

    pub fn find(&self, kind: ObjectKind, name: &str) -> Option<&OwnedObject> {
        self.owned.iter().map(Arc::as_ref).find(|object| object.kind == kind && object.name == name)
    }

    pub fn state_of(&self, cluster: &TidbCluster) -> Option<&State> {
        let stored = self.state.as_ref()?;
        stored.owner.as_ref().is_none_or(|owner| *owner == cluster.metadata.uid).then_some(&stored.state)
    }
}
