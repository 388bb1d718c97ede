//! Where a cluster stands outside a policy's limits, and how far.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, SecurityContext};

use crate::api::guard_policy::Limits;
use crate::api::pod_shape::{runs_helper, sets_sysctls_as_root};
use crate::api::text::{echo, echo_name, list};
use crate::api::{Component, Resolved, TidbCluster, Volume, keys, version};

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
}

pub fn breaches(limits: &Limits, cluster: &TidbCluster) -> Vec<Breach> {
    let mut found = Breaches { limits, list: Vec::new() };
    found.replicas(cluster);
    found.whole_cluster(cluster);
    for one in cluster.components().chain(cluster.component(Component::Discovery)) {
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
        self.list.push_mut(Breach { limit, subject, excess: 0, field, found, fix })
    }

    fn replicas(&mut self, cluster: &TidbCluster) {
        for (key, bounds) in &self.limits.replicas {
            let Some(component) = Component::from_key(key) else { continue };
            let replicas = cluster.replicas(component);
            let too_few = bounds.min.filter(|min| replicas < min.0).map(|min| (min.0, "at least"));
            let too_many = bounds.max.filter(|max| replicas > max.0).map(|max| (max.0, "at most"));
            if let Some((bound, side)) = too_few.or(too_many) {
                let field =
                    cluster.component(component).map_or(format!("spec.{key}.replicas"), |one| one.field("replicas"));
                let fix = format!("use {side} {bound} {component} replicas");
                self.add("replicas", format!("{key} {side}"), field, format!("is {replicas}"), fix).excess =
                    replicas.abs_diff(bound).into();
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
        let fix = || "use a PD in this namespace".to_owned();
        if let Some((target, namespace)) = cluster.joins().zip(cluster.joined_namespace()) {
            let in_other_domain = !target.is_in_domain(&cluster.spec.cluster_domain);
            // The name is pasted into an address, so one with a dot in it can lead anywhere.
            if namespace != cluster.namespace() || in_other_domain || !crate::api::text::is_dns_label(&target.name) {
                let subject = format!("{namespace}/{}/{}", target.name, target.cluster_domain);
                self.add("allowForeignPD", subject, "spec.cluster".into(), "is outside this namespace".into(), fix());
            }
        }
        for address in &cluster.spec.pd_addresses {
            self.add("allowForeignPD", address.clone(), "spec.pdAddresses".into(), "names an outside PD".into(), fix());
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
            }
            let is_listed = |allowed: &&Vec<String>| allowed.iter().any(|class| Some(class.as_str()) == volume.class);
            if let Some(allowed) = limits.storage_classes.as_ref().filter(|allowed| !is_listed(allowed)) {
                let found = volume.class.map_or("is not set".into(), |class| format!("is {}", echo_name(class)));
                let fix = format!("use one of these classes: {}", list(allowed));
                self.add("storageClasses", format!("{} {found}", subject()), volume.class_field(), found, fix);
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
                self.add("imagePrefixes", subject, field, found, fix).excess = excess;
            }
        };
        if one.component != Component::Discovery {
            judge(&one.image(), &|| one.field(if one.base_image().is_empty() { "image" } else { "baseImage" }));
        }
        if runs_helper(one) {
            judge(one.helper_image(), &|| one.helper_image_field().into());
        }
        if let Some(image) = one.own.customized_startup_probe.as_ref().and_then(|probe| probe.image.as_deref()) {
            judge(image, &|| one.field("customizedStartupProbe.image"));
        }
        // It loses to `helper.image`, but stands ready to run.
        let tailers = one.own.slow_log_tailer.as_ref().and_then(|tailer| tailer.image.as_deref());
        if let Some(image) = tailers.filter(|image| !runs_helper(one) || *image != one.helper_image()) {
            judge(image, &|| one.field("slowLogTailer.image"));
        }
        for (field, container) in
            containers(one).filter(|(_, container)| container.image.is_some() || !one.is_patch(container))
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
        self.add("versions", subject, one.version_field(), found, format!("use a version in {range}")).excess = excess;
    }

    fn host_access(&mut self, one: Resolved<'_>) {
        if self.limits.allow_host_access != Some(false) {
            return;
        }
        let own = one.own;
        let mut refuse = |field: String, what: String| {
            let found = format!("{} {what}", one.component);
            self.add("allowHostAccess", found.clone(), field, found, "remove it".into());
        };
        // An empty `discovery` block changes nothing, so only what it sets itself counts.
        if one.host_network() && (one.component != Component::Discovery || own.host_network.is_some()) {
            refuse(
                if own.host_network.is_some() { one.field("hostNetwork") } else { "spec.hostNetwork".into() },
                "uses the host's network".into(),
            );
        }
        if sets_sysctls_as_root(one) {
            let block = if own.annotations.contains_key(keys::SYSCTL_INIT) { one.block() } else { "spec".into() };
            refuse(
                format!("{block}.annotations[{}]", keys::SYSCTL_INIT),
                "sets sysctls from a privileged container".into(),
            );
        }
        for (index, volume) in own.additional_volumes.iter().enumerate() {
            if let Some(host) = &volume.host_path {
                refuse(
                    one.field(&format!("additionalVolumes[{index}].hostPath")),
                    format!("mounts the host's {}", echo(&host.path)),
                );
            }
        }
        let is_privileged =
            |context: Option<&SecurityContext>| context.is_some_and(|context| context.privileged == Some(true));
        if own.privileged || is_privileged(own.security_context.as_deref()) {
            refuse(
                one.field(if own.privileged { "privileged" } else { "securityContext.privileged" }),
                "runs privileged".into(),
            );
        }
        for (key, sidecar) in
            [("logTailer", &own.log_tailer), ("slowLogTailer", &own.slow_log_tailer), ("initializer", &own.initializer)]
        {
            if is_privileged(sidecar.as_ref().and_then(|sidecar| sidecar.security_context.as_deref())) {
                refuse(one.field(&format!("{key}.securityContext.privileged")), format!("runs its {key} privileged"));
            }
        }
        for (field, container) in
            containers(one).filter(|(_, container)| is_privileged(container.security_context.as_ref()))
        {
            refuse(
                format!("{field}.securityContext.privileged"),
                format!("runs {} privileged", echo_name(&container.name)),
            );
        }
    }
}

/// The user's own containers, each with its field.
fn containers<'a>(one: Resolved<'a>) -> impl Iterator<Item = (String, &'a Container)> {
    let lists =
        [("initContainers", &one.own.init_containers), ("additionalContainers", &one.own.additional_containers)];
    lists.into_iter().flat_map(move |(key, containers)| {
        containers.iter().enumerate().map(move |(index, container)| (one.field(&format!("{key}[{index}]")), container))
    })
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

fn rank(version: &version::Version) -> i128 {
    [version.major, version.minor, version.patch]
        .into_iter()
        .fold(0, |rank, part| (rank << 32) + i128::from(part.min(u32::MAX.into())))
}
