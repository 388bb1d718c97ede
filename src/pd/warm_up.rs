//! Whether a server that has restarted, and answers, can also do its share of the work.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use serde::Deserialize;

use super::{PdClient, PdError};
use crate::pd_model::PdMember;

impl PdClient {
    /// The members that have yet to load their regions. Releases before 8.5.2 never say so.
    pub async fn loading_members(&self, members: &[PdMember], timeout: Duration) -> BTreeSet<u64> {
        let is_loading = async |member: &PdMember| {
            let url = format!("{}/pd/api/v2/ready", self.member_url(member)?);
            // The load holds a lock that this route needs, so it answers 500 before the load and hangs during it.
            let reply = self.ask_directly(&url, timeout).await.map(|reply| reply.status);
            matches!(reply, Ok(500) | Err(PdError::Timeout)).then_some(member.member_id)
        };
        join_all(members.iter().map(is_loading)).await.into_iter().flatten().collect()
    }

    /// Whether a replica on the store lags behind its leader. `/stores` counts those only from PD 8.2.
    pub async fn has_pending_peers(&self, store: u64) -> Result<bool, PdError> {
        #[derive(Deserialize)]
        struct Regions {
            regions: Option<Vec<Region>>,
        }
        #[derive(Deserialize)]
        struct Region {
            pending_peers: Option<Vec<RegionPeer>>,
        }
        #[derive(Deserialize)]
        struct RegionPeer {
            store_id: u64,
        }
        let reply: Regions = self.get("/pd/api/v1/regions/check/pending-peer").await?;
        let mut peers = reply.regions.into_iter().flatten().filter_map(|region| region.pending_peers).flatten();
        Ok(peers.any(|peer| peer.store_id == store))
    }

    /// Whether TiFlash takes queries, by its own word: before 8.1 it listens, and is Up in PD, well before that.
    pub async fn tiflash_serves(&self, template: &str, pod: &str, timeout: Duration) -> Result<bool, PdError> {
        let url = format!("{}/tiflash/store-status", self.pd.fill(template).replace("{pod}", pod));
        let reply = self.ask_directly(&url, timeout).await?;
        // Old releases have no such route.
        Ok(reply.status == 404 || reply.success()?.trim_ascii() == b"Running")
    }
}
