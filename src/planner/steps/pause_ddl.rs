//! Has TiDB pause its users' DDL while two of its versions run side by side, which PingCAP calls undefined otherwise.
//!
//! Guarantees: TiDB has confirmed the pause before any pod gets the higher version (`ClusterView::awaits_ddl_pause`).
//! The state says that DDL may be paused before TiDB is asked, and until it has confirmed the end. So DDL is resumed
//! after the last pod, and on a revert, a pause, a suspension and the loss of the state too.

use crate::cluster::Component;
use crate::planner::action::{Action, TidbCommand};
use crate::planner::plan::Plan;
use crate::planner::state::Ddl;
use crate::planner::view::{ClusterView, can_pause_ddl};

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let (tidb, is_paused) = (view.group(Component::Tidb), view.state.ddl == Some(Ddl::Paused));
    let is_restored = view.cluster_id.is_some() && view.state.cluster_id.is_none() && plan.state.cluster_id.is_some();
    let has_the_switch = || tidb.spec.and_then(|spec| spec.version()).is_some_and(|version| can_pause_ddl(&version));
    if is_restored && view.seen.settings.reaches_tidb && has_the_switch() {
        plan.state.ddl.get_or_insert(Ddl::MayBePaused);
    }

    let has_its_turn =
        || tidb.is_current() || tidb.target().is_some_and(|target| view.template_waits_for(tidb, &target).is_none());
    let last_pod_is_starting = tidb.is_active() && plan.state.restarts(Component::Tidb);
    if is_paused && (view.upgrades_tidb() || last_pod_is_starting) {
        plan.wait("Rolling", "DDL is paused until every TiDB is healthy on one version");
    } else if view.upgrades_tidb() && has_its_turn() {
        tell(view, TidbCommand::PauseDdl, "TiDB is to pause DDL before its upgrade", plan);
    } else {
        resume(view, plan);
    }
}

pub fn resume(view: &ClusterView, plan: &mut Plan) {
    if plan.state.ddl.is_some() && view.seen.settings.reaches_tidb {
        tell(view, TidbCommand::ResumeDdl, "TiDB is to resume DDL", plan);
    }
}

fn tell(view: &ClusterView, command: TidbCommand, message: &str, plan: &mut Plan) {
    let Some(replica) = view.tidb_to_tell() else { return };
    plan.state.ddl = Some(Ddl::MayBePaused);
    plan.wait("Rolling", message);
    plan.actions.push(Action::Tidb(replica.name.clone(), command));
}
