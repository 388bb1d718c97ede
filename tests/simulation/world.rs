//! Kubernetes without the controller: StatefulSets, the garbage collector, volumes, kubelets, and what goes wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use tidb_guard::cluster::Component;
use tidb_guard::pd_model::StoreState;
use tidb_guard::planner::observed::{Claim, Handle, MemberIds, Objects, Pod, Workload};
use tidb_guard::render::marks::Grant;
use tidb_guard::values::Quantity;

use crate::pd::{Pd, REPLICAS};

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
    /// Whether each StatefulSet that is being deleted leaves its pods, by name.
    pub orphans: BTreeMap<String, bool>,
    /// The size in the claim templates, by StatefulSet name.
    pub sizes: BTreeMap<String, Vec<(String, Quantity)>>,
    /// Off, nothing fails any more and everything happens at the first chance.
    pub is_rough: bool,
    permanent_losses: u8,
    counter: u64,
}

pub fn ordinal(pod: &Pod) -> u32 {
    pod.component.ordinal_of(NAME, &pod.handle.name).unwrap()
}

impl World {
    pub fn new() -> Self {
        let objects = Objects { advanced_served: true, expandable: ["standard".into()].into(), ..Objects::default() };
        Self { now: Timestamp::constant(1_800_000_000, 0), objects, ..Self::default() }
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

    /// Ends a pod's process.
    pub fn stop(&mut self, name: &str) {
        let Some(id) = self.serving.remove(name) else { return };
        self.pd.members.get_mut(&id).into_iter().for_each(|member| member.alive = false);
        self.pd.stores.get_mut(&id).into_iter().for_each(|store| store.alive = false);
        self.pd.check_leader();
        self.change_pod(name, |pod| (pod.ready_since, pod.all_ready) = (None, false));
    }

    pub fn delete_pod(&mut self, name: &str) {
        self.stop(name);
        self.change_pod(name, |pod| pod.deleting = true);
    }

    /// Lets some time pass, and each part of the system do some of what is due.
    pub fn step(&mut self, rng: &mut Rng, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
        let is_rough = self.is_rough;
        let acts = |rng: &mut Rng| !is_rough || rng.u8(..4) > 0;
        for set in self.objects.workloads.clone() {
            if acts(rng) {
                self.run_set(&set);
            }
        }
        for pod in self.objects.pods.clone() {
            if pod.ready_since.is_none() && acts(rng) {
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
        self.pd.listen(self.now);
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
            self.change_set(name, |set| set.observed_generation = set.generation);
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
            let Some(id) = self.start_server(pod, rng) else { return };
            self.serving.insert(name.clone(), id);
            let now = self.now;
            self.change_pod(name, |pod| {
                (pod.ready_since, pod.all_ready) = (Some(now), !pod.image.ends_with("-sidecar"))
            });
        }
    }

    /// What the start script and then the server do.
    fn start_server(&mut self, pod: &Pod, rng: &mut Rng) -> Option<u64> {
        let Some(claim) = pod.claims.first() else { return self.pd.leader.map(|_| 0) };
        let (uid, ordinal) = (self.claim(claim)?.handle.uid.clone(), ordinal(pod));
        // No real server is up within two seconds of its claim's creation.
        if self.now.duration_since(self.claim(claim)?.created).as_secs() < 2 {
            return None;
        }
        let disk = self.disks.get(&uid).copied();
        let id = match (disk, pod.component, pod.grant) {
            (Some(disk), ..) => Some(disk.holder).filter(|_| !disk.is_corrupt)?,
            (None, Component::Pd, None) => return None,
            (None, Component::Pd, Some(Grant::Found)) => {
                self.foundings += 1;
                self.pd.members.clear();
                self.pd.add_member(ordinal)?
            }
            (None, Component::Pd, Some(Grant::Join)) => {
                let id = self.pd.add_member(ordinal)?;
                // Dying between etcd's add and the join file. With one member that is past any controller's help.
                if self.is_rough && self.pd.members.len() > 2 && rng.u8(..6) == 0 {
                    return None;
                }
                id
            }
            (None, component, _) => self.pd.leader.and_then(|_| self.pd.add_store(component, ordinal, self.now))?,
        };
        self.disks.insert(uid, Disk { holder: id, is_corrupt: false });
        if pod.component == Component::Pd {
            // A join takes a moment, in which the member has no name.
            let member = self.pd.members.get_mut(&id).filter(|_| disk.is_some() || !self.is_rough)?;
            (member.has_started, member.alive) = (true, true);
            self.pd.loading = Some(id);
        } else {
            let store = self.pd.stores.get_mut(&id).filter(|store| store.phase != StoreState::Tombstone);
            store.filter(|_| self.pd.leader.is_some())?.alive = true;
        }
        Some(id)
    }

    /// One fault. A volume is lost for good only while the cluster can outlive that.
    pub fn break_something(&mut self, rng: &mut Rng) {
        let Some(pod) = rng.choice(&self.objects.pods).cloned() else { return };
        let name = &pod.handle.name;
        let is_whole = |region: &Vec<u64>| region.len() == REPLICAS && region.iter().all(|id| self.pd.stores[id].alive);
        let can_outlive = match pod.component {
            Component::Pd => self.pd.members.len() >= 3 && self.pd.alive() == self.pd.members.len(),
            _ => self.pd.regions.iter().all(is_whole),
        };
        let data =
            pod.claims.first().filter(|_| can_outlive && self.permanent_losses < 2 && self.serving.contains_key(name));
        match (rng.u8(..10), data) {
            (0 | 1, _) => self.pd.elect(rng),
            (2, _) => self.delete_pod(name),
            (3 | 4, _) => {
                self.stalled.insert(name.clone());
                self.stop(name);
            }
            (5 | 6, Some(data)) => {
                self.permanent_losses += 1;
                let uid = self.claim(data).map(|claim| claim.handle.uid.clone()).unwrap_or_default();
                self.disks.entry(uid).and_modify(|disk| disk.is_corrupt = true);
                self.stop(name);
            }
            (7, Some(_)) => {
                self.permanent_losses += 1;
                pod.claims.iter().for_each(|claim| self.change_claim(claim, |claim| claim.deleting = true));
                self.delete_pod(name);
            }
            _ => self.stalled.clear(),
        }
    }

    /// What an operator does about a store whose data is gone: `pd-ctl store delete`.
    pub fn give_up_on_lost_stores(&mut self) {
        let claims = self.objects.claims.iter().filter(|claim| !claim.deleting);
        let intact: Vec<_> =
            claims.filter_map(|claim| self.disks.get(&claim.handle.uid)).filter(|disk| !disk.is_corrupt).collect();
        for (id, store) in &mut self.pd.stores {
            let is_long_dead = self.now.duration_since(store.heard) > SignedDuration::from_secs(600);
            if store.phase == StoreState::Up && is_long_dead && intact.iter().all(|disk| disk.holder != *id) {
                store.phase = StoreState::Offline;
            }
        }
    }
}
