//! What must hold, judged on what is really so and not on what the controller has seen.

use anyhow::{Result, ensure};
use tidb_guard::cluster::{Component, WorkloadKind};
use tidb_guard::pd_model::StoreState;
use tidb_guard::planner::action::{Action, ClaimChange, PdCommand, PodChange, WorkloadChange};
use tidb_guard::planner::observed::Pod;
use tidb_guard::render::ObjectKind;
use tidb_guard::render::marks::Grant;
use tidb_guard::values::Ordinals;

use crate::pd::REPLICAS;
use crate::spec::Spec;
use crate::world::{NAME, World, ordinal};

const ORDER: [Component; 4] = [Component::Pd, Component::Tiflash, Component::Tikv, Component::Tidb];

#[derive(Clone, Default)]
pub struct Referee {
    /// The pod that the controller last took out of service, until it serves again.
    disrupted: Option<String>,
    /// Something has broken since the controller looked, so it cannot be blamed for a quorum.
    pub is_unlucky: bool,
}

impl Referee {
    /// After every step of the world, and every action.
    pub fn watch(&mut self, world: &World) -> Result<()> {
        ensure!(world.foundings <= 1, "PD was founded twice");
        let pd_pods = || world.objects.pods.iter().filter(|pod| pod.component == Component::Pd && !pod.deleting);
        ensure!(pd_pods().filter(|pod| pod.grant.is_some()).count() <= 1, "two pods hold grants");
        let is_founding = pd_pods().any(|pod| pod.grant == Some(Grant::Found));
        ensure!(!is_founding || pd_pods().count() == 1, "a founder has company");
        let sets = &world.objects.workloads;
        ensure!(sets.iter().all(|set| world.set(set.component) == Some(set)), "a component has two StatefulSets");

        // A disruption is over when the pod serves, has left, or has been handed to failover.
        let failures = world.objects.state.iter().flat_map(|stored| &stored.state.failures);
        self.disrupted.take_if(|name| {
            let mut homes = sets.iter().filter(|set| !set.deleting || world.orphans[&set.handle.name]);
            let has_left =
                !homes.any(|set| set.component.ordinal_of(NAME, name).is_some_and(|n| set.ordinals.contains(n)));
            let is_no_member = Component::Pd
                .ordinal_of(NAME, name)
                .is_some_and(|n| world.pd.members.values().all(|member| member.ordinal != n));
            world.serving.contains_key(name)
                || has_left
                || is_no_member
                || failures.clone().any(|one| one.component.pod_name(NAME, one.ordinal) == *name)
        });
        Ok(())
    }

    /// Before an action takes effect.
    pub fn judge(&mut self, world: &World, action: &Action) -> Result<()> {
        match action {
            Action::Pod(pod, PodChange::Delete(_)) if world.set(world.pod(&pod.name).unwrap().component).is_some() => {
                self.restart(world, world.pod(&pod.name).unwrap())
            }
            Action::Workload { component, change: WorkloadChange::Scale { ordinals, .. }, .. } => {
                self.scale(world, *component, ordinals)
            }
            Action::CreateWorkload { component, ordinals, .. } => self.scale(world, *component, ordinals),
            Action::Claim(claim, component, ClaimChange::Delete | ClaimChange::Retire { .. }) => {
                let data = claim.name.replace("tikv-wal-", "tikv-");
                let disk = world.claim(&data).and_then(|claim| world.disks.get(&claim.handle.uid));
                let is_live = |id| match component {
                    Component::Pd => world.pd.members.contains_key(id),
                    _ => world.pd.stores[id].phase != StoreState::Tombstone,
                };
                ensure!(disk.is_none_or(|disk| !is_live(&disk.holder)), "a volume with live data was given up");
                Ok(())
            }
            Action::Remove { kind: ObjectKind::ConfigMap, name, .. } => {
                let mounts = |pod: &Pod| pod.revision.config_map == *name;
                ensure!(!world.objects.pods.iter().any(|pod| mounts(pod)), "a ConfigMap in use was deleted");
                Ok(())
            }
            Action::Pd(command) if !self.is_unlucky => self.command(world, command),
            _ => Ok(()),
        }
    }

    fn restart(&mut self, world: &World, pod: &Pod) -> Result<()> {
        let (name, pd) = (&pod.handle.name, &world.pd);
        let Some(id) = world.serving.get(name) else { return Ok(()) };
        let is_member = pd.members.contains_key(id);
        if pod.component != Component::Tidb
            && !is_member
            && pd.stores.get(id).is_none_or(|s| s.phase == StoreState::Tombstone)
        {
            return Ok(());
        }
        let other = self.disrupted.replace(name.clone());
        if self.is_unlucky {
            return Ok(());
        }
        ensure!(other.is_none_or(|other| other == *name), "two disruptions at once: another pod is still away");
        let keeps_quorum =
            if pd.members.len() <= 2 { pd.alive() == pd.members.len() } else { pd.alive() - 1 > pd.members.len() / 2 };
        ensure!(!is_member || keeps_quorum, "a restart cost PD its quorum");
        let is_lost = |region: &Vec<u64>| {
            region.len() >= REPLICAS && pd.has_majority(region, None) && !pd.has_majority(region, Some(*id))
        };
        ensure!(!pd.regions.iter().any(is_lost), "a restart cost a region its majority");
        let earlier = &ORDER[..ORDER.iter().position(|one| *one == pod.component).unwrap()];
        let is_behind = |other: &Pod| {
            let set = world.set(other.component).filter(|set| set.ordinals.contains(ordinal(other)));
            earlier.contains(&other.component)
                && !other.deleting
                && set.is_some_and(|set| set.revision != other.revision)
        };
        ensure!(!world.objects.pods.iter().any(|other| is_behind(other)), "a component was rolled out of turn");
        Ok(())
    }

    fn scale(&self, world: &World, component: Component, ordinals: &Ordinals) -> Result<()> {
        let is_dropped = |pod: &&std::sync::Arc<Pod>| {
            pod.component == component && !pod.deleting && !ordinals.contains(ordinal(pod))
        };
        for pod in world.objects.pods.iter().filter(is_dropped) {
            ensure!(world.set(component).is_some(), "a migration lost {}", pod.handle.name);
            let disk = pod.claims.first().and_then(|claim| world.disks.get(&world.claim(claim)?.handle.uid));
            let is_needed = |id| world.pd.members.contains_key(&id) || world.pd.regions_on(id) > 0;
            // A store can register just as its pod goes. The controller then brings the pod back.
            let is_newborn = component != Component::Pd && pod.ids.member_id.is_none() && self.is_unlucky;
            ensure!(
                is_newborn || !disk.is_some_and(|disk| is_needed(disk.holder)),
                "{} went undrained",
                pod.handle.name
            );
        }
        let added = world.set(component).map(|set| ordinals.without(&set.ordinals)).unwrap_or_default();
        let suffix = added.highest().map(|highest| component.pod_name(NAME, highest));
        let is_reused = |suffix: String| {
            world.objects.claims.iter().any(|claim| claim.retired && claim.handle.name.ends_with(&suffix))
        };
        ensure!(!suffix.is_some_and(is_reused), "a scale-out reused a retired volume");
        Ok(())
    }

    fn command(&self, world: &World, command: &PdCommand) -> Result<()> {
        let pd = &world.pd;
        match command {
            PdCommand::RemoveMember { id, .. } if pd.members.get(id).is_some_and(|member| member.alive) => {
                ensure!(pd.alive() - 1 > (pd.members.len() - 1) / 2, "a removal would have cost PD its quorum");
                ensure!(self.disrupted.is_none(), "two disruptions at once: {:?} is still away", self.disrupted);
                ensure!(pd.leader != Some(*id), "PD's leader was removed");
            }
            PdCommand::RemoveStore { id, .. } if pd.stores[id].component == Component::Tikv => {
                let others = pd.stores.iter().filter(|(other, store)| {
                    *other != id && store.component == Component::Tikv && store.alive && store.phase == StoreState::Up
                });
                ensure!(others.count() >= REPLICAS, "a drain was started that cannot finish");
            }
            _ => {}
        }
        Ok(())
    }
}

/// Whether the cluster is what the spec asks for, with nothing left over.
pub fn converged(world: &World, spec: &Spec) -> Result<()> {
    for &component in spec.replicas.keys() {
        let (desired, set) = (spec.desired(component), world.set(component));
        let kind = spec.workload.unwrap_or(WorkloadKind::Native);
        ensure!(set.is_some_and(|set| set.ordinals == desired && set.kind == kind), "{component} has {set:?}");
        let pods: Vec<_> = world.objects.pods.iter().filter(|pod| pod.component == component).collect();
        ensure!(pods.len() as u64 == desired.len(), "{component} has {} pods", pods.len());
        for pod in pods {
            let is_current =
                pod.image.ends_with(&spec.tag(component)) && pod.owned && pod.all_ready && pod.grant.is_none();
            ensure!(is_current && world.serving.contains_key(&pod.handle.name), "{pod:?}");
        }
        let stores = world
            .pd
            .stores
            .values()
            .filter(|store| store.component == component && store.phase != StoreState::Tombstone);
        let members = if component == Component::Pd { world.pd.members.len() } else { stores.count() };
        ensure!(component == Component::Tidb || members as u64 == desired.len(), "PD lists {members} of {component}");
    }
    ensure!(world.pd.evicting.is_empty(), "an eviction was left behind");
    ensure!(world.pd.schedule_limit == u64::from(4 + spec.look.schedule_limit), "PD's setting was not synced");
    Ok(())
}
