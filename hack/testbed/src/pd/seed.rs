//! A running cluster in one call.

use super::{Cluster, MemberDisk, Site, Timing};

/// A healthy cluster whose pods have the ordinals from 0 up.
#[derive(Clone, Debug)]
pub struct Seed {
    /// PD members, at least one; `{name}-pd-0` leads. Default 3.
    pub pd: usize,
    /// TiKV stores. Default 3.
    pub tikv: usize,
    /// TiFlash stores. Default 0. They hold no data until there is a [`Rule::tiflash`](super::Rule::tiflash).
    pub tiflash: usize,
    /// The config file that PD was founded with.
    pub config: String,
    /// The version of every member and store. Default `v8.5.7`.
    pub version: String,
    /// The cluster id, where a test needs a known one.
    pub cluster_id: Option<u64>,
    /// Whether members advertise `https` URLs.
    pub tls: bool,
    /// Default [`Timing::STILL`].
    pub timing: Timing,
}

impl Default for Seed {
    fn default() -> Self {
        Self {
            pd: 3,
            tikv: 3,
            tiflash: 0,
            config: String::new(),
            version: "v8.5.7".into(),
            cluster_id: None,
            tls: false,
            timing: Timing::STILL,
        }
    }
}

impl Site {
    /// Replaces whatever ran here with a healthy cluster.
    pub fn seed(&mut self, seed: &Seed) -> Result<&mut Cluster, String> {
        self.foundings.clear();
        self.timing = Timing::STILL;
        for ordinal in 0..seed.pd {
            let mut launch = self.member_launch(&format!("{}-pd-{ordinal}", self.name), &seed.version);
            launch.config.clone_from(&seed.config);
            launch.join = (ordinal > 0).then(|| format!("{}-pd:2379", self.name));
            if seed.tls {
                launch.peer_url = launch.peer_url.replacen("http", "https", 1);
                launch.client_url = launch.client_url.replacen("http", "https", 1);
            }
            self.start_member(&launch, &mut MemberDisk::default())?;
        }
        for (component, count) in [("tikv", seed.tikv), ("tiflash", seed.tiflash)] {
            for ordinal in 0..count {
                let launch =
                    self.store_launch(component, &format!("{}-{component}-{ordinal}", self.name), &seed.version);
                self.start_store(&launch, &mut None).map_err(|error| error.to_string())?;
            }
        }
        self.timing = seed.timing;
        let cluster = self.cluster_mut().ok_or("a seeded cluster needs a PD member")?;
        cluster.settle();
        cluster.id = seed.cluster_id.unwrap_or(cluster.id);
        // It has been running for a while.
        let long_ago = cluster.now.saturating_sub(seed.timing.connected_after.max(seed.timing.schedulers_load));
        cluster.members.iter_mut().for_each(|member| member.up_since = Some(long_ago));
        cluster.leader_since = long_ago;
        cluster.timing = seed.timing;
        Ok(cluster)
    }
}
