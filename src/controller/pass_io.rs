//! All that a pass needs from outside. `live` provides it in a cluster, and the simulation provides it too.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::cluster::TidbCluster;
use crate::cluster::status::Status;
use crate::planner::action::Action;
use crate::planner::desired::Desired;
use crate::planner::observed::{Handle, Objects, Pd, Probes};
use crate::planner::questions::Questions;
use crate::planner::state::State;
use crate::values::Digest;

/// One version of a TidbCluster.
#[derive(Clone)]
pub struct ClusterVersion {
    /// Without its status, which the planner must not read.
    pub cluster: Arc<TidbCluster>,
    /// The digest of its uid, spec, labels and annotations.
    pub source: Digest,
    pub desired: Arc<Desired>,
    pub status: Arc<Status>,
    pub version: String,
    pub generation: i64,
}

#[derive(Debug, thiserror::Error)]
pub enum Failed {
    /// The object has changed or gone since it was read. The next pass sees it as it is.
    #[error("it has changed")]
    Stale,
    /// The next command would wait as long.
    #[error("{0}")]
    Hangs(String),
    #[error("{0}")]
    Because(String),
}

#[expect(async_fn_in_trait, reason = "a pass is spawned only with a type that is known")]
pub trait PassIo {
    fn now(&self) -> Timestamp;
    /// On a clock that never jumps.
    fn uptime(&self) -> Duration;
    async fn sleep(&self, length: Duration);
    /// Whether this process may write.
    fn leads(&self) -> bool;
    /// Lets another cluster's pass begin, since this one waits for a server that may hang.
    fn give_way(&self);

    /// From the watches, which may lag. `None` once the cluster is being deleted.
    fn cached(&self) -> Option<(ClusterVersion, Objects)>;
    /// Ends when the watches have brought something new.
    async fn changed(&self);
    /// The same, by reads that show every write so far.
    async fn read(&self, cluster: &TidbCluster) -> Result<(ClusterVersion, Objects), Failed>;
    /// Later commands go to the PD that answered.
    async fn ask(&self, cluster: &TidbCluster, questions: &Questions) -> (Pd, Probes);

    /// Fails as stale unless the state is still as `read`.
    async fn save_state(&self, cluster: &TidbCluster, state: &State, read: Option<&Handle>) -> Result<Handle, Failed>;
    async fn perform(&self, cluster: &TidbCluster, action: &Action) -> Result<(), Failed>;
    /// Returns the cluster's new version.
    async fn save_status(
        &self,
        stored: &ClusterVersion,
        status: Status,
        conditions_only: bool,
    ) -> Result<String, Failed>;
    async fn warn(&self, cluster: &TidbCluster, reason: &str, message: &str);
}
