//! `tidb-guard controller`

use super::kube_args::KubeArgs;
use crate::ops::OpsArgs;
use crate::pd::PdUrls;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    ops: OpsArgs,
    #[command(flatten)]
    kube: KubeArgs,
    #[command(flatten)]
    pd: PdUrls,
}

pub async fn run(_: Args) -> anyhow::Result<()> {
    anyhow::bail!("the controller is not built yet")
}
