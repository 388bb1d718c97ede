//! What goes wrong with pods, links and volumes, and what people do to them by hand.

use std::sync::Arc;

use fastrand::Rng;
use jiff::SignedDuration;
use tidb_guard::cluster::Component;
use tidb_guard::pd_model::StoreState;
use tidb_guard::planner::observed::{Pod, PodRequest, Wish};

use crate::pd::REPLICAS;
use crate::world::{NAME, World};

/// For so long neither PD nor Kubernetes can tell that a store in a Ready pod has hung, or fallen behind.
const BLIND_SPOT: SignedDuration = SignedDuration::from_secs(46);

impl World {
    /// One fault, and its name.
    pub fn break_something(&mut self, rng: &mut Rng) -> String {
        let Some(pod) = rng.choice(&self.objects.pods).cloned() else { return "none".into() };
        let name = &pod.handle.name;
        self.faults += 1;
        let kin = self.objects.pods.iter().filter(|other| other.component == pod.component && rng.u8(..3) > 0);
        let some: Vec<_> = kin.map(|other| other.handle.name.clone()).chain([name.clone()]).collect();
        let is_in_touch = !self.out_of_touch.contains(name);
        let what = match rng.u8(..22) {
            0 | 1 => {
                self.pd.elect(rng, self.now);
                return "PD holds an election".into();
            }
            2 if is_in_touch => {
                self.blame_the_world(name, SignedDuration::ZERO);
                self.delete_pod(name);
                "is deleted"
            }
            3 | 4 if is_in_touch => {
                self.stalled.insert(name.clone());
                self.crash(name);
                "crashes for a while"
            }
            5..=7 if self.can_outlive_the_volume_of(&pod) => self.lose_volume(&pod, rng),
            8 | 9 if self.serving.contains_key(name) && pod.component != Component::Tidb => self.hang(&pod, rng),
            10 | 11 => {
                self.unreachable.extend(some.iter().cloned());
                self.ever_unreachable.extend(some.iter().cloned());
                return format!("the controller cannot reach {some:?}");
            }
            12 | 13 => {
                self.unheard.extend(some.iter().cloned());
                return format!("PD does not hear {some:?}");
            }
            14 if pod.is_ready() => {
                self.out_of_touch.insert(name.clone());
                self.change_pod(name, |pod| (pod.ready_since, pod.all_ready, pod.out_of_touch) = (None, false, true));
                "is on a node that has lost the API server"
            }
            15 | 16 if pod.component == Component::Tikv => {
                self.blame_the_world(name, BLIND_SPOT);
                let store = self.serving.get(name).and_then(|id| self.pd.stores.get_mut(id));
                store.into_iter().for_each(|store| store.fall_behind(self.now, rng));
                "falls behind"
            }
            17 => {
                let (key, wish) = (pod.component.row().request_key, rng.choice([Wish::Restart, Wish::ShedLeaders]));
                let request = key.zip(wish).map(|(key, wish)| PodRequest { key, wish: Ok(wish), until: None });
                self.change_pod(name, |pod| pod.request = request);
                return format!("{name} is annotated with {wish:?}");
            }
            18 => {
                self.change_set(&pod.component.set_name(NAME), |set| {
                    (set.image, set.tampered, set.generation) = ("foreign".into(), true, set.generation + 1)
                });
                "is in a StatefulSet that gets a foreign image"
            }
            _ => {
                self.heal();
                return "all that can heal does".into();
            }
        };
        format!("{name} {what}")
    }

    /// The pod's member is about to be lost, and the controller can know that after so long.
    fn blame_the_world(&mut self, pod: &str, unseen_for: SignedDuration) {
        if self.serving.contains_key(pod) {
            let known_at = self.knowable_at.entry(pod.to_owned()).or_default();
            *known_at = (*known_at).max(self.now + unseen_for);
        }
    }

    fn crash(&mut self, pod: &str) {
        self.blame_the_world(pod, SignedDuration::ZERO);
        self.stop(pod);
    }

    fn hang(&mut self, pod: &Pod, rng: &mut Rng) -> &'static str {
        let (name, is_pd) = (&pod.handle.name, pod.component == Component::Pd);
        self.blame_the_world(name, if is_pd { SignedDuration::ZERO } else { BLIND_SPOT });
        self.stop_serving(name);
        self.hung.insert(name.clone());
        if is_pd && rng.bool() {
            self.isolated.insert(name.clone());
            return "is cut off from its peers, and still answers";
        }
        "hangs, and stays Ready"
    }

    fn can_outlive_the_volume_of(&self, pod: &Pod) -> bool {
        let is_whole = |region: &Vec<u64>| region.len() == REPLICAS && region.iter().all(|id| self.pd.stores[id].alive);
        let has_copies = match pod.component {
            Component::Pd => self.pd.members.len() >= 3 && self.pd.alive() == self.pd.members.len(),
            _ => self.pd.regions.iter().all(is_whole),
        };
        let serves = self.serving.contains_key(&pod.handle.name) && pod.is_ready();
        has_copies && serves && !pod.claims.is_empty() && self.permanent_losses < 2
    }

    fn lose_volume(&mut self, pod: &Pod, rng: &mut Rng) -> &'static str {
        self.permanent_losses += 1;
        self.crash(&pod.handle.name);
        if rng.u8(..3) == 0 {
            self.delete_with_claims(pod);
            return "is deleted with its claims";
        }
        let uid = self.claim(&pod.claims[0]).map(|claim| claim.handle.uid.clone()).unwrap_or_default();
        self.disks.entry(uid).and_modify(|disk| disk.is_corrupt = true);
        "has its volume corrupted"
    }

    pub fn delete_with_claims(&mut self, pod: &Pod) {
        pod.claims.iter().for_each(|claim| self.change_claim(claim, |claim| claim.deleting = true));
        self.delete_pod(&pod.handle.name);
    }

    pub fn heal(&mut self) {
        for name in std::mem::take(&mut self.out_of_touch) {
            let (now, is_deleted) = (self.node_time(), self.pod(&name).is_some_and(|pod| pod.deleting));
            self.change_pod(&name, |pod| {
                (pod.ready_since, pod.all_ready, pod.out_of_touch) =
                    (Some(now), !pod.image.ends_with("-sidecar"), false)
            });
            if is_deleted {
                self.stop(&name);
            }
        }
        for name in std::mem::take(&mut self.hung) {
            self.resume(&name);
        }
        for faults in [&mut self.stalled, &mut self.isolated, &mut self.unreachable, &mut self.unheard] {
            faults.clear();
        }
        let is_maintained = |pod: &&Arc<Pod>| pod.request.as_ref().is_some_and(|one| one.wish == Ok(Wish::ShedLeaders));
        for pod in self.objects.pods.clone().iter().filter(is_maintained) {
            self.change_pod(&pod.handle.name, |pod| pod.request = None);
        }
    }

    /// What an operator does about a store whose data is gone: `pd-ctl store delete`.
    pub fn give_up_on_lost_stores(&mut self) {
        for (id, store) in &mut self.pd.stores {
            let is_long_dead = self.now.duration_since(store.heard) > SignedDuration::from_secs(600);
            let claims = self.objects.claims.iter().filter(|claim| !claim.deleting);
            let mut disks = claims.filter_map(|claim| self.disks.get(&claim.handle.uid));
            if store.phase == StoreState::Up && is_long_dead && disks.all(|disk| disk.holder != *id || disk.is_corrupt)
            {
                store.phase = StoreState::Offline;
            }
        }
    }
}
