//! Safeguards that can be taken away, by changing what the pass is shown. The simulation must notice each.

use std::sync::Arc;

use tidb_guard::cluster::Component;
use tidb_guard::pd_model::StoreState;
use tidb_guard::planner::observed::{Objects, PdCluster};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// A Ready pod whose member has been silent for a while is shown as not running.
    SilenceMeansDown,
    /// A PD member that does not answer our ping is dead.
    OurSilenceIsAWitness,
    /// The consistent read leaves out the TidbCluster.
    CachedSpec,
    NoBacklog,
    DrainingIsGone,
    NoRestartEntry,
}

impl Sabotage {
    pub fn change_objects(self, objects: &mut Objects) {
        let Some(state) = objects.state.as_mut().map(|stored| &mut Arc::make_mut(stored).state) else { return };
        match self {
            Self::NoRestartEntry => state.restart = None,
            Self::SilenceMeansDown => {
                for pod in &mut objects.pods {
                    let kind = if pod.component == Component::Pd { "member" } else { "store" };
                    if pod.ids.member_id.is_some_and(|id| state.outages.contains_key(&format!("{kind}/{id}"))) {
                        Arc::make_mut(pod).running = false;
                    }
                }
            }
            _ => {}
        }
    }

    pub fn change_answer(self, pd: &mut PdCluster) {
        for store in pd.stores.iter_mut().flatten() {
            match self {
                Self::NoBacklog => store.usage.is_busy = false,
                Self::DrainingIsGone if store.meta.state == StoreState::Offline => {
                    store.meta.state = StoreState::Tombstone
                }
                _ => {}
            }
        }
    }
}
