//! Where a cluster stands outside a policy's limits, and how far.

use std::collections::BTreeMap;

use super::foreign_pd::{ForeignPd, foreign_pds};
use super::host_access::{Access, host_access};
use super::spares::Spares;
use crate::cluster::guard_policy::Limits;
use crate::cluster::spec::ComponentSpec;
use crate::cluster::{Component, Resolved, TidbCluster, Volume};
use crate::values::text::{count, echo, echo_name, list};
use crate::values::{Quantity, version};

pub struct Breach {
    /// The key under `limits`.
    pub limit: &'static str,
    /// With `limit`, tells whether two breaches are the same one.
    pub subject: String,
    /// Larger is further past the limit.
    pub excess: i128,
    pub field: String,
    pub found: String,
    pub fix: String,
    /// What a running cluster would have to show, for the breach to be no new one.
    pub asks_for: Option<Asked>,
}

pub enum Asked {
    FewReplicas(Component),
    ManyReplicas(Component),
    /// By its claim template.
    Size(Component, String, Quantity),
    Class(Component, String, String),
    Image(Component, String),
}

pub fn breaches(limits: &Limits, cluster: &TidbCluster, spares: impl Fn(Resolved<'_>) -> Spares) -> Vec<Breach> {
    let mut found = Breaches { limits, list: Vec::new() };
    found.replicas(cluster, spares);
    found.whole_cluster(cluster);
    // Discovery runs, and inherits, without a block too.
    let blank = ComponentSpec::default();
    let discovery =
        Resolved { cluster, component: Component::Discovery, own: cluster.spec.discovery.as_deref().unwrap_or(&blank) };
    for one in cluster.components().chain([discovery]) {
        found.storage(one);
        found.images(one);
        found.version(one);
        found.host_access(one);
    }
    found.list
}

struct Breaches<'a> {
    limits: &'a Limits,
    list: Vec<Breach>,
}

impl Breaches<'_> {
    fn add(&mut self, limit: &'static str, subject: String, field: String, found: String, fix: String) -> &mut Breach {
        self.list.push_mut(Breach { limit, subject, excess: 0, field, found, fix, asks_for: None })
    }

    fn replicas(&mut self, cluster: &TidbCluster, spares: impl Fn(Resolved<'_>) -> Spares) {
        for (key, bounds) in &self.limits.replicas {
            let Some(component) = Component::from_key(key) else { continue };
            let (block, replicas) = (cluster.component(component), cluster.replicas(component));
            let field = || block.map_or(format!("spec.{key}.replicas"), |one| one.field("replicas"));
            if let Some(min) = bounds.min.map(|min| min.0).filter(|min| replicas < *min) {
                let fix = format!("use at least {min} {component} replicas");
                let breach = self.add("replicas", format!("{key} at least"), field(), format!("is {replicas}"), fix);
                (breach.excess, breach.asks_for) = ((min - replicas).into(), Some(Asked::FewReplicas(component)));
            }
            let Some((max, block)) = bounds.max.map(|max| max.0).zip(block) else { continue };
            // Apart from the spares, or those that a failover has added could be turned into replicas.
            if replicas > max {
                let fix = format!("use at most {max} {component} replicas");
                let breach = self.add("replicas", format!("{key} at most"), field(), format!("is {replicas}"), fix);
                (breach.excess, breach.asks_for) = ((replicas - max).into(), Some(Asked::ManyReplicas(component)));
            }
            let Spares { count: extra, field } = spares(block);
            let (pods, tolerable) = (u64::from(replicas) + extra, u64::from(replicas.max(max)));
            if pods > tolerable {
                let found =
                    format!("{} and {} make {pods} pods", count(replicas.into(), "replica"), count(extra, "spare"));
                let fix =
                    format!("keep {component} replicas, failure records and spareVolReplaceReplicas to {max} in all");
                self.add("replicas", format!("{key} spares"), field, found, fix).excess = (pods - tolerable).into();
            }
        }
    }

    fn whole_cluster(&mut self, cluster: &TidbCluster) {
        if self.limits.require_tls && !cluster.spec.tls_cluster.enabled {
            let fix = "set spec.tlsCluster.enabled: true".into();
            self.add("requireTLS", String::new(), "spec.tlsCluster.enabled".into(), "is not true".into(), fix);
        }
        if self.limits.allow_foreign_pd != Some(false) {
            return;
        }
        for ForeignPd { field, address } in foreign_pds(cluster) {
            let (found, fix) = ("names a PD outside this namespace".into(), "use a PD in this namespace".into());
            self.add("allowForeignPD", address, field, found, fix);
        }
    }

    fn storage(&mut self, one: Resolved<'_>) {
        let limits = self.limits;
        if limits.max_storage.is_none() && limits.storage_classes.is_none() {
            return;
        }
        for volume in one.volumes().into_iter().chain(ephemeral_volumes(one)) {
            let subject = || format!("{} {}", one.component.key(), volume.template);
            if let Some(max) =
                limits.max_storage.as_ref().filter(|max| volume.size.as_ref().is_none_or(|size| size > max))
            {
                let found = volume.size.as_ref().map_or("is not set".into(), |size| format!("is {size}"));
                let breach =
                    self.add("maxStorage", subject(), volume.size_field(), found, format!("use at most {max}"));
                breach.excess = volume.size.as_ref().map_or(0, |size| size.units());
                breach.asks_for =
                    volume.size.clone().map(|size| Asked::Size(one.component, volume.template.clone(), size));
            }
            let is_listed = |allowed: &&Vec<String>| allowed.iter().any(|class| Some(class.as_str()) == volume.class);
            if let Some(allowed) = limits.storage_classes.as_ref().filter(|allowed| !is_listed(allowed)) {
                let found = volume.class.map_or("is not set".into(), |class| format!("is {}", echo_name(class)));
                let fix = format!("use one of these classes: {}", list(allowed));
                self.add("storageClasses", format!("{} {found}", subject()), volume.class_field(), found, fix)
                    .asks_for =
                    volume.class.map(|class| Asked::Class(one.component, volume.template.clone(), class.into()));
            }
        }
    }

    fn images(&mut self, one: Resolved<'_>) {
        let Some(prefixes) = &self.limits.image_prefixes else { return };
        let mut uses = BTreeMap::<String, i128>::new();
        let mut judge = |image: &str, field: &dyn Fn() -> String| {
            if !prefixes.iter().any(|prefix| image.starts_with(prefix)) {
                // Another tag of the same image is no further past the limit, but another container is.
                let repository = image.strip_suffix(version::tag_of(image)).unwrap_or(image).trim_end_matches(':');
                let (field, fix) = (field(), format!("use an image that starts with one of: {}", list(prefixes)));
                let subject = format!("{} {repository}", one.component.key());
                let (found, uses) = (format!("{} runs {}", one.component, echo(image)), uses.entry(subject.clone()));
                let excess = *uses.and_modify(|count| *count += 1).or_default();
                let breach = self.add("imagePrefixes", subject, field, found, fix);
                let is_the_servers = excess == 0 && image == one.image();
                (breach.excess, breach.asks_for) =
                    (excess, is_the_servers.then(|| Asked::Image(one.component, image.into())));
            }
        };
        if one.component != Component::Discovery {
            judge(&one.image(), &|| one.field(if one.base_image().is_empty() { "image" } else { "baseImage" }));
        }
        if one.runs_helper() {
            judge(one.helper_image(), &|| one.helper_image_field().into());
        }
        if let Some(image) = one.own.customized_startup_probe.as_ref().and_then(|probe| probe.image.as_deref()) {
            judge(image, &|| one.field("customizedStartupProbe.image"));
        }
        // It loses to `helper.image`, but stands ready to run.
        let tailers = one.own.slow_log_tailer.as_ref().and_then(|tailer| tailer.image.as_deref());
        if let Some(image) = tailers.filter(|image| !one.runs_helper() || *image != one.helper_image()) {
            judge(image, &|| one.field("slowLogTailer.image"));
        }
        for (field, container) in
            one.containers().filter(|(_, container)| container.image.is_some() || !one.is_patch(container))
        {
            judge(container.image.as_deref().unwrap_or_default(), &|| format!("{field}.image"));
        }
    }

    fn version(&mut self, one: Resolved<'_>) {
        // TiProxy is numbered apart from the rest, and discovery runs the operator's image.
        let Some(range) = self
            .limits
            .versions
            .as_ref()
            .filter(|_| ![Component::Tiproxy, Component::Discovery].contains(&one.component))
        else {
            return;
        };
        let tag = one.tag();
        let (side, excess) = match version::parse(tag) {
            Some(version) if range.contains(&version) => return,
            Some(version) if range.starts_above(&version) => ("below", -rank(&version)),
            Some(version) => ("above", rank(&version)),
            None => (tag, 0),
        };
        let (subject, found) =
            (format!("{} {side}", one.component.key()), format!("{} runs {}", one.component, echo_name(tag)));
        let breach = self.add("versions", subject, one.version_field(), found, format!("use a version in {range}"));
        let is_the_images_tag = version::tag_of(&one.image()) == tag;
        (breach.excess, breach.asks_for) =
            (excess, is_the_images_tag.then(|| Asked::Image(one.component, one.image())));
    }

    fn host_access(&mut self, one: Resolved<'_>) {
        if self.limits.allow_host_access != Some(false) {
            return;
        }
        for Access { field, what } in host_access(one) {
            let found = format!("{} {what}", one.component);
            let fix = "remove it, or have the policy's owner set limits.allowHostAccess: true".into();
            self.add("allowHostAccess", found.clone(), field, found, fix);
        }
    }
}

/// Generic ephemeral volumes are claims too.
fn ephemeral_volumes<'a>(one: Resolved<'a>) -> impl Iterator<Item = Volume<'a>> {
    one.own.additional_volumes.iter().enumerate().filter_map(move |(index, volume)| {
        let claim = &volume.ephemeral.as_ref()?.volume_claim_template.as_ref()?.spec;
        let request = claim.resources.as_ref().and_then(|resources| resources.requests.as_ref()?.get("storage"));
        Some(Volume {
            template: volume.name.clone(),
            field: one.field(&format!("additionalVolumes[{index}].ephemeral.volumeClaimTemplate.spec")),
            size_key: "resources.requests.storage",
            size: request.and_then(|size| size.0.parse().ok()),
            class: claim.storage_class_name.as_deref(),
            mount_path: String::new(),
        })
    })
}

fn rank(version: &semver::Version) -> i128 {
    [version.major, version.minor, version.patch]
        .into_iter()
        .fold(0, |rank, part| (rank << 32) + i128::from(part.min(u32::MAX.into())))
}
