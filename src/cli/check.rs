//! `tidb-guard check`: the webhook's verdict, before the edit reaches a cluster.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::Printout;
use super::fleet::Fleet;
use super::judging::Judging;
use super::output::{Checked, Format, Purpose};
use crate::cluster::{TidbCluster, keys};
use crate::facts::{Facts, Neighbour, Permission};
use crate::gather::{Asker, BUDGET, ContextFiles};
use crate::manifest::{Document, FileError};
use crate::pd_model::PdConfig;
use crate::policy::PolicySet;
use crate::values::text::{echo, is_dns_label, is_dns_name};
use crate::verdict::{Change, Scope, Verdict};
use crate::{defaults, manifest};

#[derive(Debug, clap::Args)]
pub struct CheckArgs {
    /// YAML or JSON files, folders of them, or - for standard input; other kinds than TidbCluster are ignored
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The clusters before the edit, paired by namespace and name; a cluster with no match is a create
    #[arg(long, value_name = "FILE")]
    old: Vec<PathBuf>,
    /// All the Leases, StatefulSets, PVCs, StorageClasses, Namespaces and GuardPolicies that exist, and perhaps the pods
    #[arg(long, value_name = "FILE")]
    context: Vec<PathBuf>,
    /// PD's reply to GET /pd/api/v1/config
    #[arg(long, value_name = "FILE")]
    pd_config: Option<PathBuf>,
    /// The time to judge Leases and overrides at, in RFC 3339 [default: the present]
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,
    /// Take the old clusters and the facts from the current Kubernetes cluster
    #[arg(long, conflicts_with_all = ["old", "context"])]
    live: bool,
    /// The namespace of manifests that name none
    #[arg(short, long)]
    namespace: Option<String>,
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    judging: Judging,
}

pub fn run(args: &CheckArgs) -> anyhow::Result<Printout> {
    let inputs = args.files.iter().chain(&args.old).chain(&args.context).chain(&args.pd_config);
    anyhow::ensure!(inputs.filter(|path| *path == Path::new("-")).count() <= 1, "standard input can be read only once");
    let manifests = read_clusters(&args.files)?;
    let pd_config = args.pd_config.as_deref().map(read_pd_config).transpose()?;
    let verdicts = match args.live {
        true => super::block_on(judge_live(args, &manifests, pd_config.as_ref()))?,
        false => judge_offline(args, &manifests, pd_config.as_ref())?,
    };
    let checked: Vec<_> = verdicts
        .into_iter()
        .zip(&manifests)
        .map(|(verdict, one)| Checked { verdict, origin: Some(&one.origin) })
        .collect();
    Ok(args.output.render(Purpose::Check, &checked))
}

struct Manifest {
    origin: Document,
    name: String,
    namespace: Option<String>,
    instance_label: Option<String>,
}

impl Manifest {
    fn read(origin: Document) -> Result<Self, FileError> {
        let metadata = origin.metadata()?;
        let text = |key: &str| match &metadata[key] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
            _ => Err(origin.error(format!("metadata.{key} is not a string; put it in quotes"))),
        };
        // The API server adds five characters.
        let generated = text("generateName")?.map(|prefix| prefix + "xxxxx");
        let name = text("name")?.or(generated).ok_or_else(|| origin.error("this TidbCluster has no metadata.name"))?;
        let namespace = text("namespace")?;
        let instance_label = metadata["labels"][keys::INSTANCE_LABEL].as_str().map(str::to_owned);
        Ok(Self { origin, name, namespace, instance_label })
    }

    fn placed_in(&self, namespace: &str) -> Result<Value, FileError> {
        let mut value = self.origin.value()?;
        value["metadata"]["name"] = self.name.as_str().into();
        value["metadata"]["namespace"] = namespace.into();
        Ok(value)
    }
}

fn read_clusters(paths: &[PathBuf]) -> Result<Vec<Manifest>, FileError> {
    manifest::read_all(paths)?.into_iter().filter(Document::is_cluster).map(Manifest::read).collect()
}

fn read_pd_config(path: &Path) -> anyhow::Result<PdConfig> {
    let config = PdConfig(manifest::read_map(path)?);
    let is_pds = ["replication", "schedule"].iter().any(|section| config.get(section).is_some_and(Value::is_object));
    anyhow::ensure!(
        is_pds,
        "{}: this is not PD's reply to GET /pd/api/v1/config: it has no replication or schedule",
        path.display()
    );
    Ok(config)
}

/// The edit as the validating webhook would get it: merged by apply, and mutated.
fn change(old: Option<Value>, manifest: Value, policies: &PolicySet) -> Change {
    let mut new = match &old {
        Some(stored) => manifest::as_applied(stored, manifest),
        None => manifest,
    };
    let old = old.map(|mut old| match old["metadata"]["uid"].is_null() {
        // A manifest that was never stored has not been mutated yet.
        true => defaults::apply(None, &mut old, policies),
        false => TidbCluster::from_value(&old),
    });
    let new = defaults::apply(old.as_ref(), &mut new, policies);
    Change::write(old, new)
}

fn judge_offline(
    args: &CheckArgs,
    manifests: &[Manifest],
    pd_config: Option<&PdConfig>,
) -> anyhow::Result<Vec<Verdict>> {
    let olds = read_clusters(&args.old)?;
    let context =
        if args.context.is_empty() { None } else { Some(ContextFiles::new(&manifest::read_all(&args.context)?)?) };
    let now = args.now.unwrap_or_else(Timestamp::now);
    let judge = |manifest: &Manifest| {
        let given = manifest.namespace.as_deref().or(args.namespace.as_deref());
        let old = pair(manifest, given, &olds)?;
        let name = given.or(old.and_then(|old| old.namespace.as_deref())).unwrap_or("default");
        let (namespace, policies) = context.as_ref().map(|context| context.tenancy(name)).unwrap_or_default();
        let change = change(old.map(|old| old.placed_in(name)).transpose()?, manifest.placed_in(name)?, &policies);

        let mut facts = Facts::default();
        facts.permission.set(Ok(Permission::Unchecked));
        pd_config.into_iter().for_each(|config| facts.pd.config.set(Ok(config.clone())));
        context.iter().for_each(|context| context.fill(&mut facts, change.running()));
        // The checked files say how their clusters are to be, whatever the context says of them.
        let siblings =
            manifests.iter().filter(|other| other.namespace.as_deref().or(args.namespace.as_deref()) == given);
        let mut neighbours = context.as_ref().map(|context| context.neighbours(name)).unwrap_or_default();
        neighbours.retain(|known| siblings.clone().all(|sibling| sibling.name != known.name));
        neighbours.extend(siblings.map(|sibling| Neighbour::new(&sibling.name, sibling.instance_label.as_deref())));
        facts.neighbours.set(Ok(neighbours));
        facts.pd.give_up(&"that takes --live".into());
        facts.give_up("that takes --context or --live");
        Ok(Scope { install: &args.judging.install, namespace, policies, now }.judge(&change, &facts))
    };
    manifests.iter().map(judge).collect()
}

/// The old manifest of the same cluster. Where one of the two names no namespace, the name alone decides: calling
/// the edit a create would skip every rule about running clusters.
fn pair<'a>(new: &Manifest, namespace: Option<&str>, olds: &'a [Manifest]) -> Result<Option<&'a Manifest>, FileError> {
    let named = olds.iter().filter(|old| old.name == new.name);
    if let Some(exact) =
        named.clone().rfind(|old| old.namespace.as_deref().unwrap_or("default") == namespace.unwrap_or("default"))
    {
        return Ok(Some(exact));
    }
    match named.filter(|old| old.namespace.is_none() || namespace.is_none()).collect::<Vec<_>>().as_slice() {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        _ => Err(new
            .origin
            .error(format!("--old has several clusters named {}; say which with --namespace", echo(&new.name)))),
    }
}

async fn judge_live(
    args: &CheckArgs,
    manifests: &[Manifest],
    pd_config: Option<&PdConfig>,
) -> anyhow::Result<Vec<Verdict>> {
    let fleet = Fleet::connect(&args.judging).await?;
    let mut verdicts = Vec::new();
    for manifest in manifests {
        let name = manifest.namespace.as_ref().or(args.namespace.as_ref()).unwrap_or(&fleet.default_namespace);
        if !is_dns_label(name) || !is_dns_name(&manifest.name) {
            return Err(manifest.origin.error("Kubernetes allows no such name or namespace").into());
        }
        let stored = fleet.clusters(name).get_opt(&manifest.name).await;
        let stored = stored.with_context(|| format!("cannot read the TidbCluster {name}/{}", manifest.name))?;
        let (namespace, policies, caveat) = fleet.tenancy(name).await;
        let change = change(stored.map(serde_json::to_value).transpose()?, manifest.placed_in(name)?, &policies);

        let mut facts = fleet.facts();
        pd_config.into_iter().for_each(|config| facts.pd.config.set(Ok(config.clone())));
        let scope = Scope { install: &args.judging.install, namespace, policies, now: args.now.unwrap_or(fleet.now) };
        let about = (change.running(), Asker::Ourselves);
        let deadline = Instant::now() + args.judging.lookup_timeout.unwrap_or(BUDGET);
        let mut verdict = fleet.live.settle(about, &mut facts, deadline, |facts| scope.judge(&change, facts)).await;
        verdict.unjudged.extend(caveat);
        verdicts.push(verdict);
    }
    Ok(verdicts)
}
