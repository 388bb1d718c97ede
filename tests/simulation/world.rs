//! Kubernetes without the controller: StatefulSets, the garbage collector, volumes and kubelets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use tidb_guard::cluster::Component;
use tidb_guard::pd_model::StoreState;
use tidb_guard::planner::observed::{Claim, Handle, MemberIds, Objects, Pod, Workload};
use tidb_guard::render::marks::Grant;
use tidb_guard::values::Quantity;

use crate::pd::Pd;

pub const NAME: &str = "shop";

/// What a data volume holds.
#[derive(Clone, Copy, Debug)]
pub struct Disk {
    pub holder: u64,
    pub is_corrupt: bool,
}

#[derive(Clone, Default)]
pub struct World {
    pub now: Timestamp,
    pub objects: Objects,
    pub pd: Pd,
    pub foundings: u32,
    /// By claim uid.
    pub disks: BTreeMap<String, Disk>,
    /// The member or store that each pod runs, by pod name; 0 for TiDB.
    pub serving: BTreeMap<String, u64>,
    /// Pods that cannot start for now.
    pub stalled: BTreeSet<String>,
    /// Pods that are Ready and serve nobody. Those of PD that are also `isolated` answer that they know no leader.
    pub hung: BTreeSet<String>,
    pub isolated: BTreeSet<String>,
    /// Pods that serve, and that the controller, PD or the API server does not hear from.
    pub unreachable: BTreeSet<String>,
    pub ever_unreachable: BTreeSet<String>,
    pub unheard: BTreeSet<String>,
    pub out_of_touch: BTreeSet<String>,
    /// From when the controller can know of the last fault that took each pod's member away.
    pub knowable_at: BTreeMap<String, Timestamp>,
    /// From when each TiDB really serves.
    pub warm_at: BTreeMap<String, Timestamp>,
    /// The grant in each pod's file of annotations, which the kubelet updates in its own time.
    shown_grants: BTreeMap<String, Option<Grant>>,
    pub is_ddl_paused: bool,
    /// How far these clocks are ahead.
    pub pd_clock: SignedDuration,
    node_clock: SignedDuration,
    /// Whether each StatefulSet that is being deleted leaves its pods, by name.
    pub orphans: BTreeMap<String, bool>,
    /// The size in the claim templates, by StatefulSet name.
    pub sizes: BTreeMap<String, Vec<(String, Quantity)>>,
    /// Off, nothing fails any more and everything happens at the first chance.
    pub is_rough: bool,
    pub faults: u32,
    pub permanent_losses: u8,
    counter: u64,
}

pub fn ordinal(pod: &Pod) -> u32 {
    pod.component.ordinal_of(NAME, &pod.handle.name).unwrap()
}

/// The two kinds give the same template different names.
fn template_hash(set: &Workload) -> Option<String> {
    Some(format!("{} {:?} {} {}", set.kind, set.revision.template, set.revision.config_map, set.image))
}

impl World {
    pub fn new(rng: &mut Rng) -> Self {
        let objects = Objects { advanced_served: true, expandable: ["standard".into()].into(), ..Objects::default() };
        let [pd_clock, node_clock] = [(); 2].map(|()| SignedDuration::from_secs(rng.i64(-2..=2)));
        Self { now: Timestamp::constant(1_800_000_000, 0), objects, pd_clock, node_clock, ..Self::default() }
    }

    /// Kubernetes keeps whole seconds.
    pub fn node_time(&self) -> Timestamp {
        Timestamp::from_second((self.now + self.node_clock).as_second()).unwrap()
    }

    pub fn tidb_answers(&self, pod: &str) -> bool {
        self.serving.contains_key(pod) && self.warm_at[pod] <= self.now && !self.unreachable.contains(pod)
    }

    pub fn tick(&mut self) -> String {
        self.counter += 1;
        self.counter.to_string()
    }

    pub fn handle(&mut self, name: String) -> Handle {
        Handle { name, uid: self.tick(), version: self.tick() }
    }

    pub fn pod(&self, name: &str) -> Option<&Pod> {
        self.objects.pods.iter().find(|pod| pod.handle.name == name).map(|pod| &**pod)
    }

    pub fn claim(&self, name: &str) -> Option<&Claim> {
        self.objects.claims.iter().find(|claim| claim.handle.name == name).map(|claim| &**claim)
    }

    pub fn set(&self, component: Component) -> Option<&Workload> {
        self.objects.workloads.iter().find(|set| set.component == component).map(|set| &**set)
    }

    pub fn change_pod(&mut self, name: &str, change: impl FnOnce(&mut Pod)) {
        let version = self.tick();
        if let Some(pod) = self.objects.pods.iter_mut().find(|pod| pod.handle.name == name).map(Arc::make_mut) {
            change(pod);
            pod.handle.version = version;
        }
    }

    pub fn change_claim(&mut self, name: &str, change: impl FnOnce(&mut Claim)) {
        let version = self.tick();
        if let Some(claim) = self.objects.claims.iter_mut().find(|claim| claim.handle.name == name).map(Arc::make_mut) {
            change(claim);
            claim.handle.version = version;
        }
    }

    pub fn change_set(&mut self, name: &str, change: impl FnOnce(&mut Workload)) {
        let version = self.tick();
        if let Some(set) = self.objects.workloads.iter_mut().find(|set| set.handle.name == name).map(Arc::make_mut) {
            change(set);
            set.handle.version = version;
        }
    }

    pub fn stop_serving(&mut self, name: &str) {
        let Some(id) = self.serving.remove(name) else { return };
        self.pd.members.get_mut(&id).into_iter().for_each(|member| member.alive = false);
        self.pd.stores.get_mut(&id).into_iter().for_each(|store| store.alive = false);
        self.pd.check_leader();
    }

    /// Ends a pod's process.
    pub fn stop(&mut self, name: &str) {
        self.stop_serving(name);
        self.hung.remove(name);
        self.isolated.remove(name);
        if self.pod(name).is_some_and(|pod| pod.ready_since.is_some()) {
            self.change_pod(name, |pod| (pod.ready_since, pod.all_ready) = (None, false));
        }
    }

    /// A process that hung goes on.
    pub fn resume(&mut self, name: &str) {
        let claim = self.pod(name).and_then(|pod| self.claim(pod.claims.first()?));
        if let Some(disk) = claim.and_then(|claim| self.disks.get(&claim.handle.uid)).copied() {
            self.pd.come_up(disk.holder, self.now);
            self.serving.insert(name.to_owned(), disk.holder);
        }
    }

    pub fn delete_pod(&mut self, name: &str) {
        if !self.out_of_touch.contains(name) {
            self.stop(name);
        }
        self.change_pod(name, |pod| pod.deleting = true);
    }

    /// Lets some time pass, and each part of the system do some of what is due.
    pub fn step(&mut self, rng: &mut Rng, millis: i64) {
        self.now += SignedDuration::from_millis(millis);
        let is_rough = self.is_rough;
        let acts = |rng: &mut Rng| !is_rough || rng.u8(..4) > 0;
        let has_work = |set: &&Arc<Workload>| {
            let pods = || self.objects.pods.iter().filter(|pod| pod.component == set.component);
            set.deleting
                || set.is_unobserved()
                || pods().count() as u64 != set.ordinals.len()
                || pods().any(|pod| !pod.owned)
        };
        for set in Vec::from_iter(self.objects.workloads.iter().filter(has_work).cloned()) {
            if acts(rng) {
                self.run_set(&set);
            }
        }
        let is_starting_or_ending = |pod: &&Arc<Pod>| pod.ready_since.is_none() && !pod.out_of_touch;
        for pod in Vec::from_iter(self.objects.pods.iter().filter(is_starting_or_ending).cloned()) {
            if acts(rng) {
                self.run_pod(&pod, rng);
            }
        }
        if acts(rng) {
            self.run_volumes();
            self.pd.schedule(self.now, rng);
            if let Some(probe) = &mut self.objects.probe {
                Arc::make_mut(probe).answered = true;
            }
        }
        self.pd.listen(self.now, &self.unheard);
    }

    fn run_set(&mut self, set: &Workload) {
        let name = &set.handle.name;
        let pods: Vec<_> = self.objects.pods.iter().filter(|pod| pod.component == set.component).cloned().collect();
        if set.deleting {
            for pod in &pods {
                match self.orphans[name] {
                    true => self.change_pod(&pod.handle.name, |pod| pod.owned = false),
                    false => self.delete_pod(&pod.handle.name),
                }
            }
            return self.objects.workloads.retain(|other| other.handle.name != *name);
        }
        for pod in pods.iter().filter(|pod| !pod.deleting) {
            if !set.ordinals.contains(ordinal(pod)) {
                self.delete_pod(&pod.handle.name);
            } else if !pod.owned {
                self.change_pod(&pod.handle.name, |pod| pod.owned = true);
            }
        }
        if set.ordinals.len() != pods.len() as u64 || set.observed_generation < set.generation {
            for missing in set.ordinals.iter().filter(|wanted| pods.iter().all(|pod| ordinal(pod) != *wanted)) {
                self.create_pod(set, missing);
            }
        }
        if set.observed_generation < set.generation {
            self.change_set(name, |set| {
                (set.observed_generation, set.template_hash) = (set.generation, template_hash(set))
            });
        }
    }

    /// As the Advanced StatefulSet controller does, it makes a pod even on a claim that is being deleted.
    fn create_pod(&mut self, set: &Workload, ordinal: u32) {
        let (component, name, mut claims) = (set.component, set.component.pod_name(NAME, ordinal), Vec::new());
        for (template, size) in self.sizes[&set.handle.name].clone() {
            claims.push(format!("{template}-{name}"));
            if self.claim(&format!("{template}-{name}")).is_none() {
                let handle = self.handle(format!("{template}-{name}"));
                self.objects.claims.push(Arc::new(Claim {
                    volume: Some(handle.uid.clone()),
                    handle,
                    component,
                    created: self.now,
                    deleting: false,
                    labelled: true,
                    ids: MemberIds::default(),
                    grant: None,
                    retired: false,
                    proven: false,
                    reclaim_policy: None,
                    class: Some("standard".into()),
                    requested: Some(size.clone()),
                    capacity: Some(size),
                }));
            }
        }
        self.shown_grants.remove(&name);
        let handle = self.handle(name);
        self.objects.pods.push(Arc::new(Pod {
            handle,
            component,
            owned: true,
            deleting: false,
            node: None,
            running: false,
            debugged: false,
            ready_since: None,
            all_ready: false,
            out_of_touch: false,
            trouble: None,
            revision: set.revision.clone(),
            image: set.image.clone(),
            claims,
            grant: None,
            ids: MemberIds::default(),
            template_hash: template_hash(set),
            request: None,
        }));
    }

    fn run_volumes(&mut self) {
        let Objects { pods, claims, .. } = &mut self.objects;
        let is_used =
            |claim: &Claim| pods.iter().any(|pod| pod.node.is_some() && pod.claims.contains(&claim.handle.name));
        claims.retain(|claim| !claim.deleting || is_used(claim));
    }

    fn run_pod(&mut self, pod: &Pod, rng: &mut Rng) {
        let name = &pod.handle.name;
        if pod.deleting {
            self.objects.pods.retain(|other| other.handle.name != *name);
        } else if pod.node.is_none() {
            if pod.claims.iter().all(|claim| self.claim(claim).is_some_and(|claim| !claim.deleting)) {
                let is_bad = pod.image.ends_with("-bad");
                let trouble = is_bad.then(|| "no image".to_owned());
                self.change_pod(name, |pod| {
                    (pod.node, pod.running, pod.trouble) = (Some("node".into()), !is_bad, trouble)
                });
            }
        } else if pod.running && !self.stalled.contains(name) && self.pod(name).is_some_and(|pod| !pod.deleting) {
            let disk = pod.claims.first().and_then(|claim| self.disks.get(&self.claim(claim)?.handle.uid));
            let store = disk.and_then(|disk| self.pd.stores.get(&disk.holder));
            if pod.trouble.is_none() && store.is_some_and(|store| store.phase == StoreState::Tombstone) {
                self.change_pod(name, |pod| pod.trouble = Some("it keeps crashing".into()));
            }
            let Some(id) = self.start_server(pod, rng) else { return };
            self.serving.insert(name.clone(), id);
            let now = self.node_time();
            self.change_pod(name, |pod| {
                (pod.ready_since, pod.all_ready) = (Some(now), !pod.image.ends_with("-sidecar"))
            });
        }
    }

    /// What the start script and then the server do.
    fn start_server(&mut self, pod: &Pod, rng: &mut Rng) -> Option<u64> {
        let name = &pod.handle.name;
        let Some(claim) = pod.claims.first() else {
            self.warm_at.insert(name.clone(), self.now + SignedDuration::from_secs(rng.i64(0..30)));
            return self.pd.leader.map(|_| 0);
        };
        let uid = self.claim(claim)?.handle.uid.clone();
        // No real server is up within two seconds of its claim's creation.
        if self.now.duration_since(self.claim(claim)?.created).as_secs() < 2 {
            return None;
        }
        let disk = self.disks.get(&uid).copied();
        let shown = self.shown_grants.entry(name.clone()).or_default();
        if !self.is_rough || rng.u8(..3) > 0 {
            *shown = pod.grant;
        }
        let grant = *shown;
        // The script may have read a grant to join, and PD be slow to start.
        if grant == Some(Grant::Join) && disk.is_none() && self.is_rough && rng.u8(..3) == 0 {
            return None;
        }
        let id = match (disk, pod.component, grant) {
            (Some(disk), ..) => Some(disk.holder).filter(|_| !disk.is_corrupt)?,
            (None, Component::Pd, None) => return None,
            (None, Component::Pd, Some(Grant::Found)) => {
                self.foundings += 1;
                self.pd.members.clear();
                self.pd.add_member(name, self.now)?
            }
            (None, Component::Pd, Some(Grant::Join)) => {
                let id = self.pd.add_member(name, self.now)?;
                self.knowable_at.insert(name.clone(), self.now);
                // Dying between etcd's add and the join file. With one member that is past any controller's help.
                if self.is_rough && self.pd.members.len() > 2 && rng.u8(..6) == 0 {
                    return None;
                }
                id
            }
            (None, component, _) => {
                let is_heard = self.pd.leader.is_some() && !self.unheard.contains(name);
                let id = is_heard.then(|| self.pd.add_store(component, name, self.now))??;
                self.knowable_at.insert(name.clone(), self.now);
                id
            }
        };
        self.disks.insert(uid, Disk { holder: id, is_corrupt: false });
        if pod.component == Component::Pd {
            // A join takes a moment, in which the member has no name. One that was removed may linger, and listen.
            let is_listed = self.pd.members.contains_key(&id);
            if (disk.is_none() && self.is_rough) || (!is_listed && rng.u8(..4) > 0) {
                return None;
            }
            self.pd.loading = Some(id);
        } else {
            let is_heard = self.pd.leader.is_some() && !self.unheard.contains(name);
            let store = self.pd.stores.get_mut(&id).filter(|store| is_heard && store.phase != StoreState::Tombstone)?;
            store.next_heartbeat = self.now + SignedDuration::from_secs(rng.i64(0..10));
            if self.is_rough && rng.bool() {
                store.fall_behind(self.now, rng);
            }
        }
        self.pd.come_up(id, self.now);
        Some(id)
    }
}
