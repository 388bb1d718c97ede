//! Which ordinals an edit takes away from a component, and which it adds.

use super::{Edit, Report};
use crate::cluster::status::ComponentStatus;
use crate::cluster::{Component, Resolved, TidbCluster, keys};
use crate::facts::{Member, Source};
use crate::values::Ordinals;
use crate::values::text::some_of;

pub struct Movement<'a> {
    pub old: Resolved<'a>,
    pub new: Resolved<'a>,
    pub before: Ordinals,
    pub after: Ordinals,
    pub leaving: Ordinals,
    pub added: Ordinals,
}

impl Movement<'_> {
    /// The field that makes the ordinals move.
    pub fn field(&self) -> String {
        match self.new.component.slots_key() {
            _ if is_same_size(self.old, self.new) => "spec.paused".into(),
            Some(key) if self.old.replicas() == self.new.replicas() => keys::annotation_field(key),
            _ => self.new.field("replicas"),
        }
    }

    pub fn change(&self) -> String {
        match (self.old.replicas(), self.new.replicas()) {
            (old, new) if old == new && self.leaving.is_empty() => format!("adds {}", self.pods(&self.added)),
            (old, new) if old == new => format!("removes {}", self.pods(&self.leaving)),
            (old, new) => format!("{old} -> {new}"),
        }
    }

    pub fn pods(&self, ordinals: &Ordinals) -> String {
        pod_names(self.new.cluster, self.new.component, ordinals)
    }

    pub fn takes(&self, ordinal: Option<u32>) -> bool {
        ordinal.is_some_and(|ordinal| self.leaving.contains(ordinal))
    }

    /// Whether a member stays. Peers, which have no ordinal here, always do.
    pub fn keeps(&self, ordinal: Option<u32>) -> bool {
        ordinal.is_none_or(|ordinal| self.after.contains(ordinal))
    }
}

fn is_same_size(old: Resolved<'_>, new: Resolved<'_>) -> bool {
    old.replicas() == new.replicas() && old.cluster.slots_text(old.component) == new.cluster.slots_text(new.component)
}

pub fn pod_names(cluster: &TidbCluster, component: Component, ordinals: &Ordinals) -> String {
    some_of(ordinals.iter().map(|ordinal| component.pod_name(cluster.name(), ordinal)), ordinals.len())
}

impl<'a> Edit<'a> {
    /// `None` if the edit leaves the component's replicas and slots alone, and ends no pause of tidb-operator's.
    pub fn movement(&self, component: Component) -> Option<Movement<'a>> {
        let (old, new) = self.both(component)?;
        // Our controller asks the gate before each removal, and repairs nothing until it is resumed.
        let releases_the_operator = self.resumes() && !self.is_managed();
        if is_same_size(old, new) && !releases_the_operator {
            return None;
        }
        let running = releases_the_operator.then(|| self.running_ordinals(old)).flatten();
        let before = running.unwrap_or_else(|| self.desired(old.cluster, component));
        let after = self.desired(new.cluster, component);
        Some(Movement { old, new, leaving: before.without(&after), added: after.without(&before), before, after })
    }

    /// Those that a paused component has, whatever its spec has come to ask for, less those that are draining away.
    fn running_ordinals(&self, old: Resolved<'_>) -> Option<Ordinals> {
        let (listed, wanted) = (self.members(old.component), self.desired(old.cluster, old.component));
        let stays = |one: &&Member| !one.is_draining() || one.ordinal.is_some_and(|ordinal| wanted.contains(ordinal));
        let staying =
            listed.map(|all| all.members.iter().filter(stays).filter_map(|one| one.ordinal).collect::<Ordinals>());
        staying.filter(|ordinals| !ordinals.is_empty()).or_else(|| {
            let pods = old.cluster.status()?.stateful_set(old.component)?.replicas.max(0).unsigned_abs();
            Some(Ordinals::desired(pods, &old.cluster.slots(old.component)))
        })
    }

    /// A scale-in cannot be taken back, so it is not admitted on status while a slow PD could still tell.
    pub fn insist_on_pd(&self, movement: &Movement<'_>, report: &mut Report) {
        let is_refused = report.findings.iter().any(|finding| !finding.is_only_warning);
        if self.facts.pd.has_timed_out() && !is_refused && self.facts.pd_is_down(movement.old.cluster).is_none() {
            let harm = "PD did not answer in time, and only it can tell whether enough members would stay";
            let fix = "let the webhook reach PD's port 2379, or raise its --lookup-timeout";
            report.findings.clear();
            report.add(movement.field(), movement.change(), harm, fix);
        }
    }

    /// The movement, if it takes an ordinal away from a component that has started.
    pub fn shrinkage(&self, component: Component) -> Option<Movement<'a>> {
        self.movement(component).filter(|movement| !movement.leaving.is_empty() && self.has_run(component))
    }

    /// The ordinals that `cluster`'s spec asks for, failover's spares included.
    pub fn desired(&self, cluster: &TidbCluster, component: Component) -> Ordinals {
        let (replicas, slots) = (cluster.replicas(component), cluster.slots(component));
        let base = Ordinals::desired(replicas, &slots);
        // A store's spare goes with the ordinal that it stands in for.
        let failed = self.status_with_spares(component).into_iter().flat_map(|status| status.failure_stores.values());
        let ordinals = failed.filter_map(|failure| component.ordinal_of(cluster.name(), &failure.pod_name));
        let old_base = self.old.map(|old| Ordinals::desired(old.replicas(component), &old.slots(component)));
        let is_dropped = |ordinal: &u32| !base.contains(*ordinal) && old_base.iter().any(|old| old.contains(*ordinal));
        let dropped = u32::try_from(ordinals.filter(is_dropped).count()).unwrap_or(u32::MAX);
        Ordinals::desired(replicas.saturating_add(self.spares(component).saturating_sub(dropped)), &slots)
    }

    fn status_with_spares(&self, component: Component) -> Option<&'a ComponentStatus> {
        self.old?.status_with_spares()?.of(component)
    }

    /// Whether this spec gives a store's spares back once the stores that it asks for are Up.
    pub fn recovers(&self, spec: Resolved<'_>) -> bool {
        let uid = &spec.own.failover.recover_by_uid;
        spec.own.recover_failover
            || (!uid.is_empty() && self.status(spec.component).is_some_and(|it| it.failover_uid == *uid))
    }

    /// Failover's spares are recorded only in status. Where PD answers, those that it does not bear out are not
    /// counted: a tenant could otherwise plant some, cut `replicas` under their cover, and take them out again.
    fn spares(&self, component: Component) -> u32 {
        let (Some(old), Some(status)) = (self.old_component(component), self.status_with_spares(component)) else {
            return 0;
        };
        let recorded = status.spares(component, old.own.spare_vol_replace_replicas.map_or(1, |count| count.0));
        let live = (recorded > 0).then(|| self.members(component)).flatten();
        let Some(live) = live.filter(|live| live.source == Source::Pd) else { return recorded };
        let base = Ordinals::desired(old.replicas(), &old.cluster.slots(component));
        let beyond_base = live.ordinals().filter(|ordinal| !base.contains(*ordinal)).count() as u64;
        let healthy = live.members.iter().filter(|member| member.is_serving()).filter_map(|member| member.ordinal);
        let ailing = base.without(&healthy.collect()).len();
        recorded.min(u32::try_from(beyond_base.max(ailing)).unwrap_or(u32::MAX))
    }
}
