//! The flags that the webhook, `check` and `audit` share.

use super::kube_args::KubeArgs;
use crate::pd::PdUrls;
use crate::rules::Install;

#[derive(Debug, clap::Args)]
pub struct Judging {
    #[command(flatten)]
    pub install: Install,
    #[command(flatten)]
    pub kube: KubeArgs,
    #[command(flatten)]
    pub pd: PdUrls,
}
