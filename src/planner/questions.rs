//! What a pass has to find out beyond PD's members, stores and config. A settled cluster needs none of it.

use std::sync::Arc;

use jiff::SignedDuration;

use super::observed::{Observation, Pod};
use super::state::State;
use crate::cluster::Component;
use crate::values::Ordinals;

/// A name that is looked up before its pod's address is published stays unknown for as long as DNS caches that.
pub const DNS_DELAY: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Questions {
    /// The PD pods that listen, and so can be asked.
    pub pd_pods: Vec<String>,
    /// Placement rules can run to megabytes.
    pub placement: bool,
    pub evictions: bool,
    pub loading: bool,
    pub pending_peers: bool,
    /// TiDB and TiFlash listen before they serve, and a PD pod cannot join before its own name resolves.
    pub probed: Vec<Arc<Pod>>,
}

impl Questions {
    /// PD's answer in `seen` is not read.
    pub fn about(seen: &Observation) -> Self {
        let (cluster, objects, state) = (&*seen.cluster, &seen.objects, seen.state());
        let pods = |component| objects.pods.iter().filter(move |pod| pod.component == component && !pod.deleting);
        let sets = |component| objects.workloads.iter().filter(move |set| set.component == component);
        let restarts = |component| {
            let is_due = |pod: &Arc<Pod>| pod.request.is_some() || sets(component).any(|set| pod.is_outdated(set));
            state.is_some_and(|state| state.restarts(component)) || pods(component).any(is_due)
        };
        let shrinks = |component| {
            let asked = || Ordinals::desired(cluster.replicas(component), &cluster.slots(component));
            sets(component).any(|set| !set.ordinals.without(&asked()).is_empty())
        };

        let is_to_be_told = |pod: &Pod| {
            let awaits_labels = |state: &State| state.labelled.get(&pod.handle.name).is_some_and(Option::is_none);
            pod.component == Component::Tidb && state.is_some_and(|state| state.ddl.is_some() || awaits_labels(state))
        };
        let early_listeners = [Component::Tiflash, Component::Tidb].into_iter().flat_map(|component| {
            let rolls = restarts(component);
            pods(component).filter(move |pod| pod.is_ready() && (rolls || is_to_be_told(pod)))
        });
        let turn = state.and_then(|state| state.joining.as_ref());
        let turn = turn.filter(|turn| seen.now.duration_since(turn.since) >= DNS_DELAY);
        let joiner = pods(Component::Pd).filter(|pod| turn.is_some_and(|turn| turn.pod_uid == pod.handle.uid));
        let listening = pods(Component::Pd).filter(|pod| pod.is_ready() || pod.out_of_touch);
        Self {
            pd_pods: listening.map(|pod| pod.handle.name.clone()).collect(),
            placement: Component::stores().any(shrinks),
            evictions: restarts(Component::Tikv) || state.is_some_and(|state| !state.evictions.is_empty()),
            loading: restarts(Component::Pd) || shrinks(Component::Pd),
            pending_peers: Component::stores().any(restarts),
            probed: early_listeners.chain(joiner).cloned().collect(),
        }
    }

    /// Whether the answers to these are as good as those to `others` would be.
    pub fn cover(&self, others: &Self) -> bool {
        let flags =
            |one: &Self| [!one.pd_pods.is_empty(), one.placement, one.evictions, one.loading, one.pending_peers];
        let was_probed = |pod: &Arc<Pod>| self.probed.iter().any(|known| known.handle == pod.handle);
        flags(self).into_iter().zip(flags(others)).all(|(was_asked, is_needed)| was_asked || !is_needed)
            && others.probed.iter().all(was_probed)
    }
}
