//! `tidb-guard controller`

use jiff::SignedDuration;

use super::kube_args::KubeArgs;
use crate::controller::Options;
use crate::kubernetes::leader::LeaseName;
use crate::pd::PdUrls;
use crate::planner::observed::Settings;
use crate::runtime::ops::OpsArgs;
use crate::values::duration;
use crate::{controller, pd};

#[derive(Debug, clap::Args)]
pub struct ControllerArgs {
    /// How long a member must be down before a spare stands in for it
    #[arg(long, env = "TIDB_GUARD_FAILOVER_PERIOD", value_name = "DURATION", default_value = "5m", value_parser = period)]
    failover_period: SignedDuration,
    /// How often the PD of a settled cluster is asked; changes in Kubernetes are seen at once
    #[arg(long, env = "TIDB_GUARD_RESYNC_PERIOD", value_name = "DURATION", default_value = "1m", value_parser = period)]
    resync_period: SignedDuration,
    /// Move every cluster to Advanced StatefulSets, unless its tidb-guard.dev/workload annotation says native
    #[arg(long, env = "TIDB_GUARD_ADVANCED_STATEFULSET")]
    advanced_statefulset: bool,
    /// Write nothing while this Lease, tidb-operator's, exists
    #[arg(
        long,
        env = "TIDB_GUARD_OPERATOR_LEASE",
        value_name = "NAMESPACE/NAME",
        default_value = "tidb-admin/tidb-controller-manager"
    )]
    operator_lease: LeaseName,
    /// The Lease for leader election; in the controller's own namespace unless one is given
    #[arg(long, env = "TIDB_GUARD_LEASE", value_name = "[NAMESPACE/]NAME", default_value = "tidb-guard-controller")]
    lease: LeaseName,
    /// How long after the leader's last renewal a standby takes over
    #[arg(long, env = "TIDB_GUARD_LEASE_DURATION", value_name = "DURATION", default_value = "15s", value_parser = period)]
    lease_duration: SignedDuration,
    /// This process's name in the Lease; no two may share one [default: the host name and the start time]
    #[arg(long, env = "TIDB_GUARD_IDENTITY", value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    identity: Option<String>,
    #[command(flatten)]
    ops: OpsArgs,
    #[command(flatten)]
    kube: KubeArgs,
    #[command(flatten)]
    pd: PdUrls,
    /// The URL of a TiDB pod's status port, to go with --pd-url; may also hold {pod}
    #[arg(long, env = "TIDB_GUARD_TIDB_URL", value_name = "TEMPLATE", value_parser = pd::template)]
    tidb_url: Option<String>,
    /// The URL of a TiFlash pod's proxy status port, to go with --pd-url; may also hold {pod}
    #[arg(long, env = "TIDB_GUARD_TIFLASH_URL", value_name = "TEMPLATE", value_parser = pd::template)]
    tiflash_url: Option<String>,
}

fn period(text: &str) -> Result<SignedDuration, &'static str> {
    let allowed = SignedDuration::from_secs(1)..=SignedDuration::from_hours(24 * 365);
    duration::parse(text)
        .filter(|length| allowed.contains(length))
        .ok_or("expected a duration from 1s to 8760h, such as 5m")
}

pub async fn run(args: ControllerArgs) -> anyhow::Result<()> {
    args.ops.start_logging()?;
    let identity = args.identity.unwrap_or_else(|| {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "tidb-guard".into());
        format!("{host}_{:x}", jiff::Timestamp::now().as_nanosecond())
    });
    let tidb_url = args.tidb_url.or_else(|| args.pd.pd_url.is_none().then(|| pd::TIDB_URL.into()));
    let (failover_period, reaches_tidb) = (args.failover_period, tidb_url.is_some());
    if !reaches_tidb {
        tracing::warn!("with --pd-url and no --tidb-url, TiDB is not probed or labelled, and DDL is not paused");
    }
    let options = Options {
        settings: Settings { failover_period, fleet_is_advanced: args.advanced_statefulset, reaches_tidb },
        tidb_url,
        resync_period: args.resync_period.unsigned_abs(),
        tiflash_url: args.tiflash_url.or_else(|| args.pd.pd_url.is_none().then(|| pd::TIFLASH_URL.into())),
        pd_urls: args.pd,
        lease: args.lease,
        operator_lease: args.operator_lease,
        lease_duration: args.lease_duration.unsigned_abs(),
        identity,
    };
    controller::run(args.kube.connect().await?, options, &args.ops).await
}
