//! `tidb-guard webhook`

use super::kube_args::KubeArgs;
use crate::ops::OpsArgs;
use crate::pd::PdUrls;
use crate::rules::Install;
use crate::webhook::{self, ServerArgs};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    ops: OpsArgs,
    #[command(flatten)]
    install: Install,
    #[command(flatten)]
    kube: KubeArgs,
    #[command(flatten)]
    pd: PdUrls,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    args.ops.start_logging()?;
    let client = args.kube.client().await?;
    webhook::run(args.server, args.ops, args.install, client, args.pd).await
}
