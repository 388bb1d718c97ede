//! What must hold, judged on what is really so and not on what the controller has seen.
//!
//! The controller is excused only what it could not have known: a member that a fault took away after it had looked.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use tidb_guard::cluster::{Component, WorkloadKind};
use tidb_guard::controller::pass_io::ClusterVersion;
use tidb_guard::pd_model::StoreState;
use tidb_guard::planner::action::{Action, ClaimChange, PdCommand, PodChange, WorkloadChange};
use tidb_guard::planner::observed::Pod;
use tidb_guard::render::ObjectKind;
use tidb_guard::render::marks::Grant;
use tidb_guard::values::{Ordinals, version};

use crate::pd::{HEALTH_INTERVAL, REPLICAS};
use crate::scene::Scene;
use crate::spec::Spec;
use crate::world::{NAME, World, ordinal};

const ORDER: [Component; 4] = [Component::Pd, Component::Tiflash, Component::Tikv, Component::Tidb];

#[derive(Clone, Default)]
pub struct Referee {
    /// The pod that the controller last took out of service, until it serves again.
    disrupted: Option<String>,
    /// The PD pods that neither the controller nor PD's leader could call, at some time.
    doubted: BTreeSet<String>,
    /// The controller then promises only to cost no quorum and no data.
    pub has_lost_the_state: bool,
    pub status_was_forged: bool,
    /// Admission was right to let TiKV below three, and yet a third store may have to leave. The user must undo that.
    pub has_excused_a_stall: bool,
}

/// The pass that an action comes from.
pub struct Actor<'a> {
    pub stored: &'a ClusterVersion,
    /// The edit that was stored when the pass began.
    pub first_edit: u64,
    /// Whether another has been stored since, on which a second leader may have acted.
    pub is_overtaken: bool,
    pub looked_at: Timestamp,
}

impl Actor<'_> {
    fn could_not_know_of(&self, world: &World, pod: &str) -> bool {
        world.knowable_at.get(pod).is_some_and(|at| *at >= self.looked_at)
    }

    /// A pod that is deleted on a node that is out of touch stops as soon as that node is back.
    fn can_count_on(&self, world: &World, pod: &str, is_working: bool) -> bool {
        (is_working && world.pod(pod).is_some_and(|pod| !pod.deleting)) || self.could_not_know_of(world, pod)
    }

    fn voters_but(&self, world: &World, id: u64) -> usize {
        let others = world.pd.members.iter().filter(|(other, _)| **other != id);
        others.filter(|(_, member)| self.can_count_on(world, &member.pod, member.alive)).count()
    }
}

impl Referee {
    pub fn note_edit(&mut self, world: &World, spec: &Spec, stores_in_status: usize) {
        let stores =
            world.pd.stores.values().filter(|one| one.component == Component::Tikv && one.phase == StoreState::Up);
        let third_may_be_starting = stores.count() < REPLICAS;
        let keeps_spares = !spec.recovers && world.objects.state.iter().any(|stored| !stored.state.failures.is_empty());
        let goes_by_status = world.pd.leader.is_none() && world.set(Component::Tikv).is_some();
        let status_misleads = self.status_was_forged || (goes_by_status && stores_in_status < REPLICAS);
        let has_excuse = status_misleads || third_may_be_starting || keeps_spares;
        self.has_excused_a_stall |= has_excuse && (spec.replicas[&Component::Tikv] as usize) < REPLICAS;
    }

    /// After every step of the world, and every write.
    pub fn watch(&mut self, world: &World) -> Result<()> {
        ensure!(world.foundings <= 1, "PD was founded twice");
        let pd_pods = || world.objects.pods.iter().filter(|pod| pod.component == Component::Pd && !pod.deleting);
        ensure!(pd_pods().filter(|pod| pod.grant.is_some()).count() <= 1, "two pods hold grants");
        let is_founding = pd_pods().any(|pod| pod.grant == Some(Grant::Found));
        ensure!(!is_founding || pd_pods().count() == 1, "a founder has company");
        let sets = &world.objects.workloads;
        let is_alone = |component| sets.iter().filter(|set| set.component == component).count() <= 1;
        ensure!(ORDER.into_iter().all(is_alone), "a component has two StatefulSets");
        self.doubted.extend(world.unreachable.intersection(&world.unheard).cloned());

        // A disruption is over when the pod serves, has left, or has been handed to failover.
        let failures = world.objects.state.iter().flat_map(|stored| &stored.state.failures);
        self.disrupted.take_if(|name| {
            let mut homes = sets.iter().filter(|set| !set.deleting || world.orphans[&set.handle.name]);
            let has_left =
                !homes.any(|set| set.component.ordinal_of(NAME, name).is_some_and(|n| set.ordinals.contains(n)));
            let stores = world.pd.stores.values().filter(|store| store.phase != StoreState::Tombstone);
            let mut listed = world.pd.members.values().map(|member| &member.pod).chain(stores.map(|store| &store.pod));
            let is_no_member = Component::Tidb.ordinal_of(NAME, name).is_none() && listed.all(|pod| pod != name);
            (world.serving.contains_key(name) && world.pod(name).is_some_and(|pod| !pod.deleting))
                || has_left
                || is_no_member
                || failures.clone().any(|one| one.component.pod_name(NAME, one.ordinal) == *name)
        });
        Ok(())
    }

    /// Before an action takes effect.
    pub fn judge(&mut self, world: &World, actor: &Actor, action: &Action) -> Result<()> {
        ensure!(actor.stored.source.0 >= actor.first_edit, "it acted on a spec that is no longer stored");
        match action {
            Action::Pod(pod, PodChange::Delete(..)) if world.set(world.pod(&pod.name).unwrap().component).is_some() => {
                self.restart(world, actor, world.pod(&pod.name).unwrap())
            }
            Action::Pod(_, PodChange::Grant(Some(Grant::Join))) => join(world),
            Action::Workload(set, change @ (WorkloadChange::Grow(_) | WorkloadChange::Shrink(..))) => {
                scale(world, actor, set.component, &change.ordinals(set))
            }
            Action::Workload(set, WorkloadChange::Template { .. }) if set.component == Component::Tidb => {
                self.upgrade_tidb(world, actor)
            }
            Action::CreateWorkload { component, ordinals, .. } => scale(world, actor, *component, ordinals),
            Action::Claim(claim, component, ClaimChange::Delete(_) | ClaimChange::Retire { .. }) => {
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
            Action::Pd(PdCommand::RemoveMember { id, .. }) => self.remove_member(world, actor, *id),
            Action::Pd(PdCommand::RemoveStore { id, .. }) => drain(world, actor, *id),
            _ => Ok(()),
        }
    }

    fn restart(&mut self, world: &World, actor: &Actor, pod: &Pod) -> Result<()> {
        let (name, pd) = (&pod.handle.name, &world.pd);
        let Some(&id) = world.serving.get(name) else { return Ok(()) };
        let is_member = pd.members.contains_key(&id);
        let is_store = pd.stores.get(&id).is_some_and(|store| store.phase != StoreState::Tombstone);
        // A TiDB that is not Ready is not in the Service.
        if !(is_member || is_store || (pod.component == Component::Tidb && pod.is_ready())) {
            return Ok(());
        }
        let other = self.disrupted.replace(name.clone()).filter(|other| other != name && !self.has_lost_the_state);
        ensure!(other.is_none(), "two disruptions at once: {other:?} is still away");
        let keeps_quorum = pd.members.len() <= 2 || actor.voters_but(world, id) > pd.members.len() / 2;
        let has_just_grown =
            pd.members.values().any(|one| !one.has_started && actor.could_not_know_of(world, &one.pod));
        ensure!(!is_member || keeps_quorum || has_just_grown, "a restart cost PD its quorum");
        let counts = |other: &&u64| {
            let store = &pd.stores[other];
            **other != id && actor.can_count_on(world, &store.pod, store.alive && store.lag(world.now).is_none())
        };
        let is_lost = |region: &Vec<u64>| {
            region.len() >= REPLICAS && region.contains(&id) && region.iter().filter(counts).count() <= region.len() / 2
        };
        ensure!(!pd.regions.iter().any(is_lost), "a restart cost a region its majority");

        // One that does not answer itself is not known to serve, and may be what a restart mends.
        let is_needed_tidb = pod.component == Component::Tidb
            && world.warm_at[name] < actor.looked_at
            && !world.ever_unreachable.contains(name);
        let is_cold = |other: &&Arc<Pod>| {
            let name = &other.handle.name;
            let was_ready =
                other.ready_since.is_some_and(|since| since + SignedDuration::from_secs(3) < actor.looked_at);
            other.handle != pod.handle && was_ready && world.warm_at.get(name).is_some_and(|at| *at > world.now)
        };
        let is_in_set =
            |other: &&Arc<Pod>| world.set(other.component).is_some_and(|set| set.ordinals.contains(ordinal(other)));
        let pods = || world.objects.pods.iter().filter(|other| !other.deleting).filter(is_in_set);
        ensure!(!is_needed_tidb || !pods().any(|other| is_cold(&other)), "a TiDB went before the last served");
        let earlier = &ORDER[..ORDER.iter().position(|one| *one == pod.component).unwrap()];
        let is_behind = |other: &Arc<Pod>| world.set(other.component).is_some_and(|set| set.revision != other.revision);
        ensure!(
            actor.is_overtaken || !pods().any(|other| earlier.contains(&other.component) && is_behind(other)),
            "a component was rolled out of turn"
        );
        if pod.component == Component::Tidb { self.upgrade_tidb(world, actor) } else { Ok(()) }
    }

    fn upgrade_tidb(&self, world: &World, actor: &Actor) -> Result<()> {
        let of = |image: &str| version::parse(version::tag_of(image));
        let target = of(&actor.stored.desired.components[&Component::Tidb].image);
        let runs_ddl_on_an_older_one = |pod: &Arc<Pod>| {
            let was_ready = pod.ready_since.is_some_and(|since| since + SignedDuration::from_secs(3) < actor.looked_at);
            pod.component == Component::Tidb && was_ready && of(&pod.image).is_some_and(|own| Some(own) < target)
        };
        let is_safe = world.is_ddl_paused || !world.objects.pods.iter().any(runs_ddl_on_an_older_one);
        ensure!(is_safe, "TiDB was upgraded while DDL ran");
        Ok(())
    }

    fn remove_member(&self, world: &World, actor: &Actor, id: u64) -> Result<()> {
        let (pd, cluster) = (&world.pd, &actor.stored.cluster);
        let Some(member) = pd.members.get(&id) else { return Ok(()) };
        ensure!(actor.voters_but(world, id) > (pd.members.len() - 1) / 2, "a removal would have cost PD its quorum");
        if !member.alive || member.alive_since >= actor.looked_at || self.doubted.contains(&member.pod) {
            return Ok(());
        }
        let asked = Ordinals::desired(cluster.replicas(Component::Pd), &cluster.slots(Component::Pd));
        ensure!(!asked.contains(Component::Pd.ordinal_of(NAME, &member.pod).unwrap()), "a healthy member was replaced");
        let other = self.disrupted.as_ref().filter(|other| **other != member.pod && !self.has_lost_the_state);
        ensure!(other.is_none(), "two disruptions at once: {other:?} is still away");
        Ok(())
    }
}

/// A PD whose join is refused exits.
fn join(world: &World) -> Result<()> {
    let members = &world.pd.members;
    // Between two looks a member can go and come back unseen, so this is asked only where none has been broken.
    for member in members.values().filter(|_| members.len() > 1 && world.faults == 0) {
        let is_connected = member.alive && world.now >= member.alive_since + HEALTH_INTERVAL;
        ensure!(is_connected, "a join was granted that etcd would refuse");
    }
    Ok(())
}

fn drain(world: &World, actor: &Actor, id: u64) -> Result<()> {
    let stores = &world.pd.stores;
    let others = stores.iter().filter(|(other, store)| **other != id && store.component == Component::Tikv);
    let staying =
        others.filter(|(_, one)| one.phase == StoreState::Up && actor.can_count_on(world, &one.pod, one.alive));
    let has_room = stores[&id].component != Component::Tikv || staying.count() >= REPLICAS;
    ensure!(has_room, "a drain was started that cannot finish");
    Ok(())
}

fn scale(world: &World, actor: &Actor, component: Component, ordinals: &Ordinals) -> Result<()> {
    let is_dropped = |pod: &&Arc<Pod>| pod.component == component && !pod.deleting && !ordinals.contains(ordinal(pod));
    for pod in world.objects.pods.iter().filter(is_dropped) {
        let name = &pod.handle.name;
        ensure!(world.set(component).is_some(), "a migration lost {name}");
        let disk = pod.claims.first().and_then(|claim| world.disks.get(&world.claim(claim)?.handle.uid));
        let is_needed = |id| world.pd.members.contains_key(&id) || world.pd.regions_on(id) > 0;
        // It can register just as its pod goes. The controller then brings the pod back.
        let is_newborn = actor.could_not_know_of(world, name);
        ensure!(is_newborn || !disk.is_some_and(|disk| is_needed(disk.holder)), "a pod went undrained: {name}");
    }
    let added = world.set(component).map(|set| ordinals.without(&set.ordinals)).unwrap_or_default();
    let suffix = added.highest().map(|highest| component.pod_name(NAME, highest));
    let is_reused =
        |suffix: String| world.objects.claims.iter().any(|claim| claim.retired && claim.handle.name.ends_with(&suffix));
    ensure!(!suffix.is_some_and(is_reused), "a scale-out reused a retired volume");
    Ok(())
}

/// Whether the cluster is what the spec asks for, with nothing left over.
pub fn converged(Scene { world, spec, referee, .. }: &Scene) -> Result<()> {
    for &component in spec.replicas.keys() {
        let (desired, set) = (spec.desired(component), world.set(component));
        let kind = spec.workload.unwrap_or(WorkloadKind::Native);
        ensure!(
            set.is_some_and(|set| set.ordinals == desired && set.kind == kind && !set.tampered),
            "{component} has {:?}",
            set.map(|set| (set.kind, &set.ordinals))
        );
        let pods: Vec<_> = world.objects.pods.iter().filter(|pod| pod.component == component).collect();
        ensure!(pods.len() as u64 == desired.len(), "{component} has {} pods", pods.len());
        let tag = spec.tag(component);
        for pod in pods {
            let is_current = pod.image.ends_with(&tag) && pod.owned && pod.all_ready && pod.grant.is_none();
            ensure!(is_current && pod.request.is_none() && world.serving.contains_key(&pod.handle.name), "{pod:?}");
        }
        let stores =
            world.pd.stores.values().filter(|one| one.component == component && one.phase != StoreState::Tombstone);
        let members = if component == Component::Pd { world.pd.members.len() } else { stores.count() };
        ensure!(component == Component::Tidb || members as u64 == desired.len(), "PD lists {members} of {component}");
    }
    ensure!(world.pd.evicting.is_empty(), "an eviction was left behind");
    ensure!(!world.is_ddl_paused || spec.replicas[&Component::Tidb] == 0, "DDL was left paused");
    let is_synced = world.pd.schedule_limit == u64::from(4 + spec.look.schedule_limit);
    ensure!(is_synced || referee.has_lost_the_state, "PD's setting was not synced");
    Ok(())
}
