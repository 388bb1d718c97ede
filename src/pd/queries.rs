//! PD's read-only calls.

use std::time::Duration;

use futures::future::join_all;

use super::{PdClient, PdError};
use crate::pd_model::placement::{RuleGroup, StoresNeeded, stores_needed};
use crate::pd_model::settings::CONTROLLER_PATH;
use crate::pd_model::{MemberList, PdConfig, PdMember, Store, Stores};

/// More than any real PD has. It bounds the pings that a lying one can cause.
const MAX_MEMBERS: usize = 64;

impl PdClient {
    /// The members of a PD that has a leader and runs in the expected pods. The caller checks the cluster id.
    pub async fn members(&self) -> Result<MemberList, PdError> {
        let (members, leader) = tokio::join!(
            self.get::<MemberList>("/pd/api/v1/members"),
            self.get::<Option<PdMember>>("/pd/api/v1/leader")
        );
        let mut members = members?;
        let is_expected = |member: &PdMember| {
            member.host().is_some_and(|host| host.cluster == self.pd.name() && host.namespace == self.pd.namespace())
        };
        if members.members.len() > MAX_MEMBERS || !members.members.iter().any(is_expected) {
            return Err(PdError::Foreign);
        }
        members.leader = match leader {
            Ok(leader) => leader,
            Err(PdError::NoLeader) => None,
            Err(other) => Some(members.leader.ok_or(other)?),
        };
        if members.leader.as_ref().is_none_or(|leader| leader.member_id == 0) {
            return Err(PdError::NoLeader);
        }
        Ok(members)
    }

    /// Finds out which members are alive, within `timeout`.
    ///
    /// PD's own `/health` takes 3 s for each dead member, so it is asked only about those that cannot be pinged.
    pub async fn probe(&self, members: &mut MemberList, timeout: Duration) {
        let urls: Vec<_> = members.members.iter().map(|member| self.member_url(member)).collect();
        let pings = join_all(urls.iter().map(async |url| Some(self.ping(url.as_ref()?, timeout).await)));
        let hearsay = async {
            let is_needed = urls.iter().any(Option::is_none);
            if is_needed { tokio::time::timeout(timeout, self.health()).await.ok()?.ok() } else { None }
        };
        let (pings, hearsay) = tokio::join!(pings, hearsay);

        // The leader is alive. If even it does not answer, the fault is in our own network path.
        let leader = members.leader.as_ref().map(|leader| leader.member_id);
        let is_cut_off =
            members.members.iter().zip(&pings).any(|(m, ping)| Some(m.member_id) == leader && *ping == Some(false));
        for (member, ping) in members.members.iter_mut().zip(pings) {
            let heard = hearsay.iter().flatten().find(|other| other.member_id == member.member_id);
            member.alive = ping.filter(|answered| *answered || !is_cut_off).or(heard.and_then(|other| other.alive));
        }
    }

    pub(super) fn member_url(&self, member: &PdMember) -> Option<String> {
        let host = member.host().filter(|host| host.namespace == self.pd.namespace())?;
        self.urls.member(&self.pd, host.cluster, host.pod)
    }

    /// Any HTTP reply counts, since old releases have no such route.
    async fn ping(&self, member_url: &str, timeout: Duration) -> bool {
        self.ask_directly(&format!("{member_url}/pd/api/v1/ping"), timeout).await.is_ok()
    }

    async fn health(&self) -> Result<Vec<PdMember>, PdError> {
        match self.get("/pd/api/v1/health").await {
            Err(PdError::Refused { status: 404, .. }) => self.get("/pd/health").await,
            other => other,
        }
    }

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
}
