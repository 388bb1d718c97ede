//! What the API server and PD make of an action, preconditions included.

use std::sync::Arc;

use tidb_guard::controller::action::{Action, ClaimChange, PodChange, WorkloadChange};
use tidb_guard::controller::blueprint::Blueprint;
use tidb_guard::controller::ledger::Ledger;
use tidb_guard::controller::observed::{Handle, Plain, Probe, Revision, StoredLedger, Workload};

use crate::world::{NAME, World};

impl World {
    /// Whether the object is still as it was read.
    pub fn accepts(&self, action: &Action) -> bool {
        match action {
            Action::Pod(handle, _) => self.pod(&handle.name).is_some_and(|pod| pod.handle == *handle),
            Action::Claim(handle, ..) => self.claim(&handle.name).is_some_and(|claim| claim.handle == *handle),
            Action::Workload { component, handle, .. } => self.set(*component).is_some_and(|set| set.handle == *handle),
            Action::CreateWorkload { component, kind, .. } => self.set(*component).is_none_or(|set| set.kind != *kind),
            _ => true,
        }
    }

    pub fn save(&mut self, ledger: Ledger, read: Option<&Handle>) -> bool {
        let is_current = self.objects.ledger.as_ref().map(|stored| &stored.handle) == read;
        if is_current {
            let handle = self.handle("state".into());
            self.objects.ledger = Some(Arc::new(StoredLedger { handle, owner: Some("owner".into()), ledger }));
        }
        is_current
    }

    pub fn perform(&mut self, action: &Action, blueprint: &Blueprint) {
        let design = |component| blueprint.parts[component].design.as_ref().unwrap();
        let revision = |component, config_map: &String| Revision {
            template: Some(design(component).template),
            config_map: config_map.clone(),
        };
        match action {
            Action::Apply { component, kind, name } => {
                let companion =
                    blueprint.parts[component].companions.iter().find(|one| one.0 == *kind && one.1 == *name);
                let content = companion.map_or(design(component).files, |companion| companion.2);
                let (uid, owner) = (self.tick(), Some("owner".into()));
                self.objects.plain.retain(|object| (object.kind, &object.name) != (*kind, name));
                self.objects.plain.push(Arc::new(Plain {
                    kind: *kind,
                    component: *component,
                    name: name.clone(),
                    uid,
                    owner,
                    content,
                }));
            }
            Action::Remove { uid, .. } => self.objects.plain.retain(|object| object.uid != *uid),
            Action::CreateWorkload { component, kind, ordinals, config_map } => {
                let (handle, part) = (self.handle(component.set_name(NAME)), &blueprint.parts[component]);
                self.sizes.insert(handle.name.clone(), part.sizes.clone());
                self.objects.workloads.push(Arc::new(Workload {
                    handle,
                    component: *component,
                    kind: *kind,
                    owner: Some("owner".into()),
                    deleting: false,
                    ordinals: ordinals.clone(),
                    revision: revision(component, config_map),
                    image: part.image.clone(),
                    layout: Some(design(component).layout),
                    claim_templates: part.sizes.iter().map(|(template, _)| template.clone()).collect(),
                    generation: 1,
                    observed_generation: 0,
                    tampered: false,
                }));
            }
            Action::Workload { component, handle, change, .. } => {
                self.orphans.insert(handle.name.clone(), matches!(change, WorkloadChange::Release { .. }));
                self.change_set(&handle.name, |set| {
                    set.generation += 1;
                    match change {
                        WorkloadChange::Scale { ordinals, .. } => set.ordinals = ordinals.clone(),
                        WorkloadChange::Template { config_map } => {
                            (set.revision, set.image) =
                                (revision(component, config_map), blueprint.parts[component].image.clone());
                        }
                        WorkloadChange::Adopt => set.owner = Some("owner".into()),
                        WorkloadChange::Release { .. } | WorkloadChange::Delete => set.deleting = true,
                    }
                });
            }
            Action::CreateProbe => {
                let probe = Probe { handle: self.handle("probe".into()), created: self.now, answered: false };
                self.objects.probe.get_or_insert(Arc::new(probe));
            }
            Action::DeleteProbe(_) => self.objects.probe = None,
            Action::Pod(pod, PodChange::Delete(_)) => self.delete_pod(&pod.name),
            Action::Pod(pod, PodChange::Grant(grant)) => self.change_pod(&pod.name, |pod| pod.grant = *grant),
            Action::Pod(pod, PodChange::Label(_, stamp)) => self.change_pod(&pod.name, |pod| pod.stamp = *stamp),
            Action::Claim(claim, _, change) => self.change_claim(&claim.name, |claim| match change {
                ClaimChange::Stamp { stamp, .. } => {
                    claim.stamp = *stamp;
                    claim.retired &= stamp.holder.is_none();
                    claim.proven &= stamp.holder.is_none();
                }
                ClaimChange::Grant(grant) => claim.grant = Some(*grant),
                ClaimChange::Retire { .. } => (claim.retired, claim.proven) = (true, true),
                ClaimChange::ReclaimPolicy { policy, .. } => claim.reclaim_policy = Some(policy.clone()),
                ClaimChange::Grow(size) => (claim.requested, claim.capacity) = (Some(size.clone()), Some(size.clone())),
                ClaimChange::Delete => claim.deleting = true,
            }),
            Action::Pd(command) => self.pd.obey(command),
        }
    }
}
