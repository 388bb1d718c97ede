//! What the API server and PD make of an action, preconditions included.

use std::sync::Arc;

use tidb_guard::controller::pass_io::Failed;
use tidb_guard::planner::action::{Action, ClaimChange, PodChange, TidbCommand, WorkloadChange};
use tidb_guard::planner::desired::Desired;
use tidb_guard::planner::observed::{AstsProbe, Handle, OwnedObject, Revision, StoredState, Workload};
use tidb_guard::planner::state::State;

use crate::world::{NAME, World};

impl World {
    /// Whether the object is still as it was read, or the server is there.
    pub fn accepts(&self, action: &Action) -> Result<(), Failed> {
        let is_accepted = match action {
            Action::Pod(handle, _) => self.pod(&handle.name).is_some_and(|pod| pod.handle == *handle),
            Action::Claim(handle, ..) => self.claim(&handle.name).is_some_and(|claim| claim.handle == *handle),
            Action::Workload(read, _) => self.set(read.component).is_some_and(|set| set.handle == read.handle),
            Action::CreateWorkload { component, kind, .. } => self.set(*component).is_none_or(|set| set.kind != *kind),
            Action::Pd(_) => self.pd.leader.is_some(),
            Action::Tidb(pod, _) => self.tidb_answers(pod),
            _ => true,
        };
        let refusal = || if action.is_a_command() { Failed::Hangs("timed out".into()) } else { Failed::Stale };
        if is_accepted { Ok(()) } else { Err(refusal()) }
    }

    pub fn save(&mut self, state: State, read: Option<&Handle>) -> Option<Handle> {
        let is_current = self.objects.state.as_ref().map(|stored| &stored.handle) == read;
        let handle = is_current.then(|| self.handle("state".into()))?;
        self.objects.state = Some(Arc::new(StoredState { handle: handle.clone(), owner: Some("owner".into()), state }));
        Some(handle)
    }

    pub fn perform(&mut self, action: &Action, desired: &Desired) {
        let design = |component| desired.components[component].template.as_ref().unwrap();
        let revision = |component, config_map: &String| Revision {
            template: Some(design(component).digest),
            config_map: config_map.clone(),
        };
        match action {
            Action::Apply { component, kind, name } => {
                let applied =
                    desired.components[component].applied_objects.iter().find(|one| one.0 == *kind && one.1 == *name);
                let content = applied.map_or(design(component).files, |applied| applied.2);
                let (uid, owner) = (self.tick(), Some("owner".into()));
                self.objects.owned.retain(|object| (object.kind, &object.name) != (*kind, name));
                self.objects.owned.push(Arc::new(OwnedObject {
                    kind: *kind,
                    component: *component,
                    name: name.clone(),
                    uid,
                    owner,
                    content,
                }));
            }
            Action::Remove { uid, .. } => self.objects.owned.retain(|object| object.uid != *uid),
            Action::CreateWorkload { component, kind, ordinals, config_map } => {
                let (handle, part) = (self.handle(component.set_name(NAME)), &desired.components[component]);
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
                    template_hash: None,
                }));
            }
            Action::Workload(Workload { component, handle, .. }, change) => {
                self.orphans.insert(handle.name.clone(), matches!(change, WorkloadChange::Release { .. }));
                self.change_set(&handle.name, |set| {
                    set.generation += 1;
                    match change {
                        WorkloadChange::Grow(_) | WorkloadChange::Shrink(..) => set.ordinals = change.ordinals(set),
                        WorkloadChange::Template { config_map } => {
                            (set.revision, set.image) =
                                (revision(component, config_map), desired.components[component].image.clone());
                            set.tampered = false;
                        }
                        WorkloadChange::Adopt => set.owner = Some("owner".into()),
                        WorkloadChange::Release { .. } | WorkloadChange::Delete(_) => set.deleting = true,
                    }
                });
            }
            Action::CreateProbe => {
                let probe = AstsProbe { handle: self.handle("probe".into()), answered: false };
                self.objects.probe.get_or_insert(Arc::new(probe));
            }
            Action::DeleteProbe(_) => self.objects.probe = None,
            Action::Pod(pod, PodChange::Delete(..)) => self.delete_pod(&pod.name),
            Action::Pod(pod, PodChange::Grant(grant)) => self.change_pod(&pod.name, |pod| pod.grant = *grant),
            Action::Pod(pod, PodChange::Label(_, ids)) => self.change_pod(&pod.name, |pod| pod.ids = *ids),
            Action::Claim(claim, _, change) => self.change_claim(&claim.name, |claim| match change {
                ClaimChange::Label { ids, .. } => {
                    claim.ids = *ids;
                    claim.retired &= ids.member_id.is_none();
                    claim.proven &= ids.member_id.is_none();
                }
                ClaimChange::Grant(grant) => claim.grant = Some(*grant),
                ClaimChange::Retire { proof } => (claim.retired, claim.proven) = (true, proof.is_some()),
                ClaimChange::ReclaimPolicy { policy, .. } => claim.reclaim_policy = Some(policy.clone()),
                ClaimChange::Grow(size) => (claim.requested, claim.capacity) = (Some(size.clone()), Some(size.clone())),
                ClaimChange::Delete(_) => claim.deleting = true,
            }),
            Action::Pd(command) => self.pd.obey(command, self.now),
            Action::Tidb(_, TidbCommand::Label { .. }) => {}
            Action::Tidb(_, command) => self.is_ddl_paused = *command == TidbCommand::PauseDdl,
        }
    }
}
