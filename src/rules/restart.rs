//! Which pods an edit restarts: those that do not yet have its template, once nothing holds them.

use super::Edit;
use crate::cluster::status::ComponentStatus;
use crate::cluster::{Component, Resolved, keys};
use crate::facts::{KnownPod, PodSettings};
use crate::values::{Ordinals, version};

/// Admission can rewrite an image's registry, and the reconcilers drop some variables.
const REWRITTEN: [&str; 3] = ["baseImage", "image", "env"];

pub struct Restarts {
    pub ordinals: Ordinals,
    /// Never empty.
    pub causes: Vec<String>,
    pub direction: Direction,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    /// Some pods never left the template that the edit goes back to.
    Back,
    /// An earlier edit is stuck or held, and the pods do not show whether this one takes it back.
    PerhapsBack,
}

impl Edit<'_> {
    pub fn restart(&self, component: Component) -> Option<Restarts> {
        let (changed, release) = (self.template_changes.causes(component), self.release(component));
        let (old, new) = self.both(component).filter(|_| !changed.is_empty() || release.is_some())?;
        if !rolls_by_itself(new) || old.is_suspended() || !self.has_run(component) {
            return None;
        }
        let staying = match self.movement(component) {
            Some(movement) => movement.before.shared_with(&movement.after),
            None => self.desired(new.cluster, component),
        };
        let pods = self.facts.pods_of(component);
        let waiting = if release.is_some() { self.waiting_fields(old, new, &pods) } else { Vec::new() };
        let (ordinals, causes, direction) = if !waiting.is_empty() {
            (staying, [changed, &waiting].concat(), Direction::Forward)
        } else if changed.is_empty() {
            (self.outdated(old, &pods).shared_with(&staying), Vec::from_iter(release), Direction::Forward)
        } else {
            let (direction, spared) = self.direction(old, new, &pods);
            (staying.without(&spared), changed.to_vec(), direction)
        };
        (!ordinals.is_empty()).then_some(Restarts { ordinals, causes, direction })
    }

    /// The field by which the edit lets go of restarts that were held.
    fn release(&self, component: Component) -> Option<String> {
        let (old, new) = self.both(component)?;
        if self.resumes() {
            return Some("spec.paused".into());
        }
        match self.is_managed() {
            // tidb-operator keeps `OnDelete` on a StatefulSet for as long as a pod is outdated.
            true => (old.update_strategy() == "OnDelete").then(|| new.field("statefulSetUpdateStrategy")),
            false => (operator_checks(old) && !operator_checks(new))
                .then(|| component.row().check_key.map(keys::annotation_field))?,
        }
    }

    /// The fields of the old spec that the edit keeps, and that no pod has yet.
    fn waiting_fields(&self, old: Resolved<'_>, new: Resolved<'_>, pods: &[&KnownPod]) -> Vec<String> {
        if pods.is_empty() {
            let is_behind =
                |status: &ComponentStatus| !status.image.is_empty() && version::tag_of(&status.image) != new.tag();
            let is_waiting = old.tag() == new.tag() && self.status(old.component).is_some_and(is_behind);
            return Vec::from_iter(is_waiting.then(|| new.version_field()));
        }
        let asked = PodSettings::asked_by(new);
        let kept = asked.without(&asked.without(&PodSettings::asked_by(old)));
        let lacking = pods.iter().fold(kept, |lacking, pod| lacking.without(&pod.settings)).fields();
        let field = |key| if key == "version" { new.version_field() } else { new.field(key) };
        lacking.into_iter().filter(|key| !REWRITTEN.contains(key)).map(field).collect()
    }

    /// The pods that a rollout under way has yet to reach. It goes from the highest ordinal down.
    fn outdated(&self, old: Resolved<'_>, pods: &[&KnownPod]) -> Ordinals {
        let set = old.cluster.status().and_then(|status| status.stateful_set(old.component));
        let Some(set) = set.filter(|set| set.current_revision != set.update_revision) else {
            return Ordinals::default();
        };
        if !pods.is_empty() && pods.iter().all(|pod| pod.revision.is_some()) {
            return pods.iter().filter(|pod| pod.revision != set.update_revision).map(|pod| pod.ordinal).collect();
        }
        let left = set.replicas.saturating_sub(set.updated_replicas.unwrap_or(0)).max(0).unsigned_abs();
        Ordinals::desired(left, &old.cluster.slots(old.component))
    }

    /// With the pods that already have all that the edit changes.
    fn direction(&self, old: Resolved<'_>, new: Resolved<'_>, pods: &[&KnownPod]) -> (Direction, Ordinals) {
        let (was, is) = (PodSettings::asked_by(old), PodSettings::asked_by(new));
        let (gained, lost) = (is.without(&was), was.without(&is));
        let shown = &gained.fields() | &lost.fields();
        let is_shown = |cause: &String| cause.rsplit('.').next().is_some_and(|key| shown.contains(key));
        let shows_all = self.template_changes.causes(new.component).iter().all(is_shown);
        // What the new spec keeps of a rollout under way is on the pods that it has reached, and still due on the rest.
        let on_no_pod = pods.iter().fold(is.without(&gained), |lacking, pod| lacking.without(&pod.settings));
        let due = is.without(&on_no_pod);
        let fitting = pods.iter().filter(|pod| pod.settings.has_all(&due) && pod.settings.has_none(&lost));
        let fitting: Ordinals = fitting.map(|pod| pod.ordinal).collect();

        // Admission can change a pod too, so one that fits shows a revert only while some edit is unfinished.
        let is_held = !rolls_by_itself(old);
        let is_rolling = Component::managed().any(|one| self.status(one).is_some_and(ComponentStatus::is_rolling));
        let may_fit = pods.is_empty() || !fitting.is_empty();
        if shows_all && !fitting.is_empty() && (is_held || is_rolling) {
            (Direction::Back, fitting)
        } else if may_fit && (self.waits_behind_a_stuck_pod(old) || (is_held && !shows_all)) {
            (Direction::PerhapsBack, Ordinals::default())
        } else {
            (Direction::Forward, Ordinals::default())
        }
    }

    /// Whether its own rollout is stuck at the first pod, or that of a component which is rolled before it.
    pub fn waits_behind_a_stuck_pod(&self, old: Resolved<'_>) -> bool {
        let is_no_later =
            |other: &Resolved<'_>| other.component.row().place_in_roll <= old.component.row().place_in_roll;
        old.cluster.components().filter(is_no_later).any(|other| self.is_stuck(other))
    }
}

pub fn rolls_by_itself(spec: Resolved<'_>) -> bool {
    !spec.cluster.spec.paused && !spec.is_suspended() && spec.update_strategy() != "OnDelete"
}

/// Whether tidb-operator is told to look at the other members before it restarts one.
pub fn operator_checks(spec: Resolved<'_>) -> bool {
    spec.component.row().check_key.is_some_and(|key| spec.cluster.metadata.annotation(key) == Some("true"))
}
