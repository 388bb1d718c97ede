//! `tidb-guard webhook`

use super::judging::Judging;
use crate::ops::OpsArgs;
use crate::webhook::{self, ServerArgs};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    ops: OpsArgs,
    #[command(flatten)]
    judging: Judging,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    args.ops.start_logging()?;
    let connection = args.judging.kube.connect().await?;
    webhook::run(args.server, args.ops, args.judging.install, connection, args.judging.pd).await
}
