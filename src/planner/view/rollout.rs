//! Which revision each component is to run, whose turn it is to get there, and the restart under way.

use super::ClusterView;
use super::group::ReplicaGroup;
use super::replica::Replica;
use crate::cluster::Component;
use crate::planner::desired::DesiredTemplate;
use crate::planner::observed::Revision;
use crate::render::ObjectKind;

impl<'a> ReplicaGroup<'a> {
    /// What the component renders to, if that may be used.
    pub fn template(&self) -> Option<&'a DesiredTemplate> {
        let template = self.rendered?.template.as_ref().ok()?;
        (template.hazard.is_none() || self.seen.overrides("config-invalid")).then_some(template)
    }

    /// The ConfigMaps in use: the StatefulSet's, then the pods'.
    pub fn mounted(&self) -> impl Iterator<Item = &str> {
        let revisions = self.workload.map(|set| &set.revision).into_iter().chain(self.pods().map(|pod| &pod.revision));
        revisions.map(|revision| revision.config_map.as_str()).filter(|name| !name.is_empty())
    }

    /// The revision that the spec asks for. It keeps a ConfigMap in use where it can, since a new one restarts the
    /// pods.
    pub fn target(&self) -> Option<Revision> {
        let template = self.template()?;
        let content = |name: &str| self.seen.objects.find(ObjectKind::ConfigMap, name).map(|map| map.content);
        let unchanged = self.mounted().find(|name| content(name) == Some(template.files));
        let edited_in_place = || {
            // A new start script means new flags, which must not wait for some later restart.
            let has_same_script = |name: &&str| content(name).is_none_or(|content| content.core == template.files.core);
            self.mounted().next().filter(has_same_script).filter(|_| self.spec.is_some_and(|spec| !spec.rolls_config()))
        };
        let new = || {
            let long = format!("{}-{}", self.component.set_name(self.seen.cluster.name()), template.files.whole);
            let short = &long[..long.len() - 9];
            // An edit in place may have left other content under this name.
            let is_taken = content(short).is_some() && self.mounted().any(|name| name == short);
            if is_taken { long } else { short.to_owned() }
        };
        let config_map = unchanged.or_else(edited_in_place).map_or_else(new, str::to_owned);
        Some(Revision { template: Some(template.digest), config_map })
    }

    /// The target, once its ConfigMap is there.
    pub fn ready_target(&self) -> Option<Revision> {
        let target = self.target()?;
        let map = self.seen.objects.find(ObjectKind::ConfigMap, &target.config_map)?;
        (self.seen.owns(map) && map.content == self.template()?.files).then_some(target)
    }

    /// Whether the StatefulSet and its ConfigMap are what the spec asks for.
    pub fn is_current(&self) -> bool {
        self.workload.is_some_and(|set| !set.tampered && self.ready_target().as_ref() == Some(&set.revision))
    }

    /// If so, the new template does not fit the StatefulSet, and comes with its successor.
    pub fn mounts_other_claims(&self) -> bool {
        self.rendered.zip(self.workload).is_some_and(|(rendered, set)| {
            let is_known = |(name, _): &(String, _)| set.claim_templates.contains(name);
            rendered.sizes.len() != set.claim_templates.len() || !rendered.sizes.iter().all(is_known)
        })
    }

    /// Whether some pod is healthy on the StatefulSet's template.
    pub fn has_proven_template(&self) -> bool {
        self.in_workload().any(|replica| replica.is_fully_healthy() && !replica.outdated)
    }

    fn changes_image(&self) -> bool {
        self.rendered.zip(self.workload).is_some_and(|(rendered, set)| {
            let runs_another = |replica: &Replica| replica.pod.is_some_and(|pod| pod.image != set.image);
            set.image != rendered.image || self.outdated().any(runs_another)
        })
    }
}

impl<'a> ClusterView<'a> {
    pub fn groups_before(&self, group: &ReplicaGroup) -> impl Iterator<Item = &ReplicaGroup<'a>> {
        self.groups.iter().take_while(|earlier| earlier.component != group.component)
    }

    /// The first component before this one that has yet to finish rolling.
    pub fn unfinished_before(&self, group: &ReplicaGroup) -> Option<Component> {
        self.groups_before(group).find(|earlier| !self.has_rolled(earlier)).map(|earlier| earlier.component)
    }

    fn has_rolled(&self, group: &ReplicaGroup) -> bool {
        if group.is_suspended() || group.spec.is_none() || !group.has_pods() {
            return true;
        }
        let is_done = match group.template() {
            Some(_) => group.is_current() && !group.mounts_other_claims() && group.outdated().next().is_none(),
            None => !group.changes_image(),
        };
        let is_needed_and_out = group.component.row().is_vital && !group.any(Replica::is_healthy);
        is_done && !self.state.restarts(group.component) && !is_needed_and_out
    }

    /// The component that must finish rolling before this one gets its new template. A repair need not wait.
    pub fn template_waits_for(&self, group: &ReplicaGroup, target: &Revision) -> Option<Component> {
        let restart = self.state.restart.as_ref().filter(|restart| restart.component == group.component);
        let is_stuck = restart.is_some_and(|one| !group.replica(one.ordinal).is_some_and(Replica::is_fully_healthy));
        let is_revert = group.workload.is_some_and(|set| set.revision != *target)
            && group.pods().any(|pod| pod.revision == *target);
        let would_upgrade_first = group.changes_image() && self.groups_before(group).any(ReplicaGroup::changes_image);
        let may_mend_a_member = group.in_workload().any(|replica| replica.is_lost) && !would_upgrade_first;
        let is_repair = is_stuck || is_revert || may_mend_a_member;
        if is_repair || !group.has_pods() { None } else { self.unfinished_before(group) }
    }

    /// Whether the replica that is about to restart has yet to come back from its last restart.
    pub fn is_still_away(&self) -> bool {
        let is_repeat = self.state.restart.as_ref().is_some_and(|restart| restart.is_repeat);
        is_repeat && self.about_to_restart().is_some_and(|replica| !replica.is_healthy())
    }

    /// The replica of the restart under way, while its old pod is still there.
    pub fn about_to_restart(&self) -> Option<&Replica<'a>> {
        let restart = self.state.restart.as_ref()?;
        self.group(restart.component).replica(restart.ordinal).filter(|replica| replica.runs_pod(&restart.pod_uid))
    }
}
