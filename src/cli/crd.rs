//! `tidb-guard crd`

use crate::cluster::crd;

#[derive(Debug, clap::Args)]
pub struct CrdArgs {
    /// Print only this one
    which: Option<Which>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Which {
    Tidbclusters,
    Guardpolicies,
}

pub fn run(args: &CrdArgs) -> anyhow::Result<String> {
    let all = [(Which::Tidbclusters, crd::tidb_cluster()), (Which::Guardpolicies, crd::guard_policy())];
    let wanted = all.iter().filter(|(which, _)| args.which.is_none_or(|only| only == *which));
    let documents = wanted.map(|(_, definition)| serde_saphyr::to_string(definition));
    Ok(documents.collect::<Result<Vec<_>, _>>()?.join("---\n"))
}
