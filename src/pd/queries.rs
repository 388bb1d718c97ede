//! PD's read-only calls.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::Mutex;

use super::{PdClient, PdError};
use crate::pd_model::placement::{RuleGroup, StoresNeeded, stores_needed};
use crate::pd_model::settings::CONTROLLER_PATH;
use crate::pd_model::{PdConfig, Store, Stores};

/// Room for some 125,000 placement rules. TiFlash has one for each table or partition.
const MAX_RULES_BYTES: usize = 64 << 20;
const MANY_RULES_TIMEOUT: Duration = Duration::from_secs(20);

impl PdClient {
    /// All stores, tombstones included. Empty before TiKV has bootstrapped.
    pub async fn stores(&self) -> Result<Vec<Store>, PdError> {
        match self.get_list::<Stores>("/pd/api/v1/stores?state=0&state=1&state=2").await {
            Ok(reply) => Ok(reply.stores),
            // A bootstrapped PD says the same for a moment while its leader changes.
            Err(PdError::NotBootstrapped) if !self.is_bootstrapped().await? => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    async fn is_bootstrapped(&self) -> Result<bool, PdError> {
        let status: serde_json::Value = self.get("/pd/api/v1/cluster/status").await?;
        Ok(status["raft_bootstrap_time"].as_str().is_some_and(|time| !time.starts_with("0001-")))
    }

    pub async fn config(&self) -> Result<PdConfig, PdError> {
        let mut config: PdConfig = self.get("/pd/api/v1/config").await?;
        // A follower can show its own file's values for this section.
        if let Some(section) = config.0.get_mut("controller")
            && let Ok(stored @ serde_json::Value::Object(_)) = self.get(CONTROLLER_PATH).await
        {
            *section = stored;
        }
        Ok(config)
    }

    /// What the placement rules need, or `None` if they are off or this release has none.
    pub async fn placement(&self) -> Result<Option<StoresNeeded>, PdError> {
        match self.get_list::<Vec<RuleGroup>>("/pd/api/v1/config/placement-rule").await {
            Ok(groups) => Ok(Some(stores_needed(&groups))),
            Err(PdError::Refused { status: 404 | 412, .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The same, with room for far more rules. The process holds one such reply at a time.
    pub async fn placement_at_any_size(&self) -> Result<Option<StoresNeeded>, PdError> {
        static TURN: Mutex<()> = Mutex::const_new(());
        match self.placement().await {
            Err(PdError::TooLarge(_) | PdError::Timeout) => {
                let _turn =
                    tokio::time::timeout(MANY_RULES_TIMEOUT, TURN.lock()).await.map_err(|_| PdError::Timeout)?;
                Self { max_reply_bytes: MAX_RULES_BYTES, ..self.within(MANY_RULES_TIMEOUT) }.placement().await
            }
            other => other,
        }
    }

    /// By store, how many replicas lag behind their leaders. This is for the releases whose `/stores` does not say.
    pub async fn pending_peers(&self) -> Result<BTreeMap<u64, u64>, PdError> {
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
        let reply: Regions = self.get_list("/pd/api/v1/regions/check/pending-peer").await?;
        let peers = reply.regions.into_iter().flatten().filter_map(|region| region.pending_peers).flatten();
        let mut counts = BTreeMap::new();
        peers.for_each(|peer| *counts.entry(peer.store_id).or_default() += 1);
        Ok(counts)
    }
}
