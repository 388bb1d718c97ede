//! Whether TiDB is on its way to a release that needs its users' DDL paused meanwhile.

use semver::Version;

use super::ClusterView;
use super::group::ReplicaGroup;
use super::replica::Replica;
use crate::cluster::Component;
use crate::planner::observed::Pod;
use crate::planner::state::Ddl;
use crate::values::version;

impl Pod {
    pub fn version(&self) -> Option<Version> {
        version::parse(version::tag_of(&self.image))
    }
}

/// Whether a release has the switch. 7.2 and 7.3 pause DDL by themselves, and the earlier ones cannot.
pub fn can_pause_ddl(version: &Version) -> bool {
    let release = version::release(version);
    (Version::new(7, 1, 2)..Version::new(7, 2, 0)).contains(&release) || release >= Version::new(7, 4, 0)
}

impl<'a> ClusterView<'a> {
    /// Whether some TiDB has yet to go to a higher version, where both have the switch.
    pub fn upgrades_tidb(&self) -> bool {
        let tidb = self.group(Component::Tidb);
        let can_roll = self.seen.settings.reaches_tidb && tidb.is_active() && tidb.template().is_some();
        let Some((spec, rendered)) = tidb.spec.zip(tidb.rendered).filter(|_| can_roll) else { return false };
        let is_upgraded = |pod: &Pod| {
            let versions = pod.version().zip(spec.version());
            versions.is_some_and(|(from, to)| from < to && can_pause_ddl(&from) && can_pause_ddl(&to))
        };
        // Only the pods that are to be rolled count, or DDL would stay paused for one that never is.
        let will_roll = |replica: &&Replica| replica.outdated || !tidb.is_current();
        let on_another_image = |replica: &&Replica| replica.live_pod().is_some_and(|pod| pod.image != rendered.image);
        tidb.replicas.iter().filter(on_another_image).filter(will_roll).filter_map(Replica::live_pod).any(is_upgraded)
    }

    /// The TiDB to send a command to: at best one that has shown that it serves.
    pub fn tidb_to_tell(&self) -> Option<&Replica<'a>> {
        let has_the_switch = |replica: &&Replica| replica.pod.and_then(Pod::version).is_none_or(|v| can_pause_ddl(&v));
        let ready = self.group(Component::Tidb).replicas.iter().filter(|replica| replica.is_healthy());
        ready.filter(has_the_switch).min_by_key(|replica| self.lag(replica).is_some())
    }

    /// Whether no pod of the component may get the new version yet. With no TiDB up, there is no DDL to pause.
    pub fn awaits_ddl_pause(&self, group: &ReplicaGroup) -> bool {
        let is_unpaused = group.component == Component::Tidb && self.state.ddl != Some(Ddl::Paused);
        is_unpaused && self.upgrades_tidb() && self.tidb_to_tell().is_some()
    }
}
