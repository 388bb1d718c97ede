//! A pod template, and what must hold between its parts.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::container::{CONTAINER, INIT_CONTAINER, POD_SECURITY};
use super::resources;
use super::scheduling::PLACEMENT;
use super::shape::Constraint::{Is, IsOrBlank, Keys, Never, Of, Required, Unique, Values, Words};
use super::shape::{Constraints, Located, Violation, length, repeats, texts};
use super::syntax::{ADDRESS, ANNOTATION_KEY, KEY, NAME, RELATIVE, SEARCH_DOMAIN, VALUE};
use super::volumes::VOLUME;
use crate::values::text::echo;

const ANNOTATIONS_BYTES: usize = 256 << 10;
const DEFAULT_GRACE_SECONDS: i64 = 30;

#[rustfmt::skip]
pub const METADATA: Constraints = &[
    ("metadata.labels", Keys(&KEY)),
    ("metadata.labels", Values(&VALUE)),
    ("metadata.annotations", Keys(&ANNOTATION_KEY)),
    ("metadata.annotations", Never(are_too_large, "are larger than 256 KiB", "shorten them")),
];

#[rustfmt::skip]
const POD: Constraints = &[
    ("", Of(METADATA)),
    ("spec", Of(PLACEMENT)),
    ("spec.serviceAccountName spec.priorityClassName", IsOrBlank(&NAME)),
    ("spec.securityContext", Of(POD_SECURITY)),
    ("spec.volumes", Unique("name")),
    ("spec.volumes", Of(VOLUME)),
    ("spec.containers spec.initContainers", Of(CONTAINER)),
    ("spec.initContainers", Of(INIT_CONTAINER)),
    ("spec.dnsPolicy", Words("ClusterFirst,ClusterFirstWithHostNet,Default,None")),
    ("spec.dnsConfig.nameservers", Is(&ADDRESS)),
    ("spec.dnsConfig.searches", Is(&SEARCH_DOMAIN)),
    ("spec.dnsConfig.options.name", Required),
    ("spec.dnsConfig", Never(|it| length(&it["nameservers"]) > 3, "has more than 3 name servers", "keep 3")),
    ("spec.dnsConfig", Never(searches_too_much, "has more than 32 search domains, or 2,048 characters of them", "keep fewer")),
];

/// `template` is a pod template, with the names of its claim templates under `claims`.
pub fn violations(template: &Value) -> Vec<Violation> {
    let pod = Located::root(template);
    let spec = pod.field("spec");
    let containers = [spec.all("containers"), spec.all("initContainers")].concat();
    let mut found = pod.violations(POD);
    found.extend(repeats(containers.iter().map(|one| one.field("name")), |name| Some(name.text())));
    found.extend(containers.iter().flat_map(|one| one.all("resources")).flat_map(|one| resources::violations(&one)));
    found.extend(mounts(&pod, &containers));
    found.extend(projected_paths(&spec));
    found.extend(network(&spec));
    found.extend(sleeps(&spec, &containers));
    found.extend(pod.all("metadata.annotations").iter().flat_map(Located::entries).filter_map(|(key, entry)| {
        let (_, _, fix) = SPECIAL_ANNOTATIONS.iter().find(|(prefix, holds, _)| {
            key.strip_prefix(prefix).is_some_and(|container| !holds(entry.text(), container, &containers))
        })?;
        Some(entry.violation("is an annotation that Kubernetes reads, and is not valid", *fix))
    }));
    found
}

fn mounts(pod: &Located<'_>, containers: &[Located<'_>]) -> Vec<Violation> {
    let is_claim = |volume: &Value| volume["persistentVolumeClaim"].is_object() || volume["ephemeral"].is_object();
    let listed =
        pod.all("spec.volumes").into_iter().map(|volume| (volume.field("name").text(), is_claim(volume.value)));
    let volumes: BTreeMap<_, _> = listed.chain(texts(&pod.value["claims"]).map(|name| (name, true))).collect();
    let mut found = Vec::new();
    for container in containers {
        let (mounted, devices) = (container.all("volumeMounts.name"), container.all("volumeDevices.name"));
        for name in mounted.iter().chain(&devices).filter(|name| !volumes.contains_key(name.text())) {
            let wrong = format!("{} is no volume of the pod", echo(name.text()));
            found.push(name.violation(wrong, "add it to additionalVolumes, or correct the name"));
        }
        let names: BTreeSet<_> = mounted.iter().map(Located::text).collect();
        let paths: BTreeSet<_> = container.all("volumeMounts.mountPath").iter().map(Located::text).collect();
        for device in container.all("volumeDevices") {
            let (name, path) = (device.field("name").text(), device.field("devicePath").text());
            if volumes.get(name) == Some(&false) || names.contains(name) || paths.contains(path) {
                found.push(
                    device.violation("is no claim, or is mounted too", "use a block claim, at a path of its own"),
                );
            }
        }
        let is_privileged = container.value["securityContext"]["privileged"] == true;
        let modes = container.all("volumeMounts.mountPropagation").into_iter();
        let both_ways = modes.filter(|mode| mode.text() == "Bidirectional" && !is_privileged);
        found.extend(both_ways.map(|mode| mode.violation("is only for a privileged container", "use HostToContainer")));
    }
    found
}

fn projected_paths(spec: &Located<'_>) -> Vec<Violation> {
    let of_volume = |volume: Located<'_>| {
        let paths =
            ["secret", "configMap", "downwardAPI"].map(|kind| volume.all(&format!("sources.{kind}.items.path")));
        repeats(paths.concat(), |path| Some(path.text()))
    };
    spec.all("volumes.projected").into_iter().flat_map(of_volume).collect()
}

fn network(spec: &Located<'_>) -> Vec<Violation> {
    let is_on_host = spec.value["hostNetwork"] == true;
    let given = |port: &Located<'_>| port.value["hostPort"].as_i64().filter(|number| *number != 0);
    let on_host = |port: &Located<'_>| {
        let number = given(port).or(port.value["containerPort"].as_i64().filter(|_| is_on_host))?;
        let protocol = Some(port.field("protocol").text()).filter(|name| !name.is_empty()).unwrap_or("TCP");
        Some(format!("{}:{number}/{protocol}", port.field("hostIP").text()))
    };
    let ports = spec.all("containers.ports");
    let is_mapped =
        |port: &&Located<'_>| is_on_host && given(port).is_some_and(|number| port.value["containerPort"] != number);
    let mapped = ports.iter().filter(is_mapped);
    let mut found: Vec<_> =
        mapped.map(|port| port.violation("has another hostPort on the host's network", "remove hostPort")).collect();
    found.extend(repeats(ports, on_host));
    // Init containers run one after the other.
    found.extend(spec.all("initContainers").iter().flat_map(|one| repeats(one.all("ports"), on_host)));
    for name in spec.all("securityContext.sysctls.name").iter().filter(|_| is_on_host) {
        if name.text().starts_with("net.") || name.text().starts_with("net/") {
            found.push(name.violation("would change the host's network", "remove it, or turn hostNetwork off"));
        }
    }
    if spec.value["dnsPolicy"] == "None" && spec.all("dnsConfig.nameservers").is_empty() {
        found.push(spec.field("dnsPolicy").violation("is None with no name server", "give dnsConfig.nameservers"));
    }
    found
}

fn sleeps(spec: &Located<'_>, containers: &[Located<'_>]) -> Vec<Violation> {
    let grace = spec.value["terminationGracePeriodSeconds"].as_i64().unwrap_or(DEFAULT_GRACE_SECONDS);
    let hooks = ["lifecycle.postStart.sleep.seconds", "lifecycle.preStop.sleep.seconds"];
    let sleeps = containers.iter().flat_map(|one| hooks.map(|hook| one.all(hook))).flatten();
    let too_long = sleeps.filter(|seconds| seconds.value.as_i64().is_some_and(|it| !(0..=grace).contains(&it)));
    let fix = "shorten it, or raise terminationGracePeriodSeconds";
    too_long.map(|seconds| seconds.violation("does not fit into the grace period", fix)).collect()
}

/// Whether a value holds, given what follows the prefix in its key.
type AnnotationTest = fn(&str, &str, &[Located<'_>]) -> bool;

#[rustfmt::skip]
const SPECIAL_ANNOTATIONS: [(&str, AnnotationTest, &str); 5] = [
    ("controller.kubernetes.io/pod-deletion-cost", |value, rest, _| !rest.is_empty() || is_plain_number(value), "give a whole number"),
    ("kubernetes.io/config.mirror", |_, rest, _| !rest.is_empty(), "remove it"),
    ("seccomp.security.alpha.kubernetes.io/pod", |value, rest, _| !rest.is_empty() || is_seccomp_profile(value), "use seccompProfile"),
    ("container.seccomp.security.alpha.kubernetes.io/", |value, _, _| is_seccomp_profile(value), "use seccompProfile"),
    ("container.apparmor.security.beta.kubernetes.io/", is_apparmor_profile,
        "name a container of each pod that gets it, and give runtime/default, unconfined or localhost/NAME"),
];

fn is_plain_number(text: &str) -> bool {
    text.parse::<i32>().is_ok() && (text == "0" || !text.starts_with(['0', '+']))
}

fn is_seccomp_profile(text: &str) -> bool {
    ["runtime/default", "docker/default", "unconfined"].contains(&text)
        || text.strip_prefix("localhost/").is_some_and(RELATIVE.holds)
}

fn is_apparmor_profile(text: &str, container: &str, containers: &[Located<'_>]) -> bool {
    let is_known = ["", "runtime/default", "unconfined"].contains(&text) || text.starts_with("localhost/");
    is_known && containers.iter().any(|one| one.value["name"] == container)
}

fn are_too_large(annotations: &Value) -> bool {
    let entries = annotations.as_object().into_iter().flatten();
    entries.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum::<usize>() > ANNOTATIONS_BYTES
}

fn searches_too_much(config: &Value) -> bool {
    length(&config["searches"]) > 32 || texts(&config["searches"]).map(|name| name.len() + 1).sum::<usize>() > 2049
}
