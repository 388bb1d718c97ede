//! `tidb-guard webhook`

use super::judging::Judging;
use crate::gather::BUDGET;
use crate::runtime::ops::OpsArgs;
use crate::webhook;
use crate::webhook::ServerArgs;

#[derive(Debug, clap::Args)]
pub struct WebhookArgs {
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    ops: OpsArgs,
    #[command(flatten)]
    judging: Judging,
}

pub async fn run(args: WebhookArgs) -> anyhow::Result<()> {
    args.ops.start_logging()?;
    let connection = args.judging.kube.connect().await?;
    let lookup_timeout = args.judging.lookup_timeout.unwrap_or(BUDGET);
    webhook::run(args.server, args.ops, args.judging.install, lookup_timeout, connection, args.judging.pd).await
}
