//! What a pod's volumes and environment hold.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    ConfigMap, Container, DownwardAPIVolumeFile, EnvVarSource, KeyToPath, PersistentVolumeClaim, Pod, Secret, Volume,
};
use kube::ResourceExt;
use kube::runtime::reflector::Store;

use super::provisioner::{capacity, volume_name};
use super::status::pod_ip;
use crate::cache::{Watches, get};

pub(super) type Files = BTreeMap<String, Vec<u8>>;

pub(super) enum Content {
    /// Files that follow an API object.
    Projected(Files),
    /// A PersistentVolume.
    Claimed { volume: String, capacity: u64 },
    /// A directory that lives as long as the pod. A `hostPath` is one too: no pod reaches the real host.
    Scratch,
}

/// An error from these methods names what the pod has to wait for.
pub(super) struct Caches {
    pub pods: Store<Pod>,
    config_maps: Store<ConfigMap>,
    secrets: Store<Secret>,
    claims: Store<PersistentVolumeClaim>,
}

impl Caches {
    pub async fn fill(watches: &Watches) -> Self {
        let (pods, config_maps, secrets, claims) =
            tokio::join!(watches.cache(()), watches.cache(()), watches.cache(()), watches.cache(()));
        Self { pods, config_maps, secrets, claims }
    }

    fn config_map(&self, pod: &Pod, name: &str, optional: Option<bool>) -> Result<Files, String> {
        let Some(map) = get(&self.config_maps, &pod.namespace().unwrap_or_default(), name) else {
            return absent(optional, format!("configmap {name:?} not found"));
        };
        let text = map.data.iter().flatten().map(|(key, text)| (key.clone(), text.clone().into_bytes()));
        Ok(text.chain(map.binary_data.iter().flatten().map(|(key, bytes)| (key.clone(), bytes.0.clone()))).collect())
    }

    fn secret(&self, pod: &Pod, name: &str, optional: Option<bool>) -> Result<Files, String> {
        let Some(secret) = get(&self.secrets, &pod.namespace().unwrap_or_default(), name) else {
            return absent(optional, format!("secret {name:?} not found"));
        };
        Ok(secret.data.iter().flatten().map(|(key, bytes)| (key.clone(), bytes.0.clone())).collect())
    }

    pub fn content(&self, pod: &Pod, volume: &Volume) -> Result<Content, String> {
        if let Some(source) = &volume.persistent_volume_claim {
            let claim = get(&self.claims, &pod.namespace().unwrap_or_default(), &source.claim_name);
            let bound = claim.and_then(|claim| {
                Some(Content::Claimed { volume: volume_name(&claim)?.into(), capacity: capacity(&claim)? })
            });
            return bound.ok_or(format!("claim {:?} is not bound", source.claim_name));
        }
        let files = if let Some(source) = &volume.config_map {
            select(self.config_map(pod, &source.name, source.optional)?, &source.items, source.optional)?
        } else if let Some(source) = &volume.secret {
            let name = source.secret_name.as_deref().unwrap_or_default();
            select(self.secret(pod, name, source.optional)?, &source.items, source.optional)?
        } else if let Some(source) = &volume.downward_api {
            downward(pod, &source.items)
        } else if let Some(projected) = &volume.projected {
            let mut files = Files::new();
            for part in projected.sources.iter().flatten() {
                if let Some(map) = &part.config_map {
                    files.extend(select(self.config_map(pod, &map.name, map.optional)?, &map.items, map.optional)?);
                }
                if let Some(one) = &part.secret {
                    files.extend(select(self.secret(pod, &one.name, one.optional)?, &one.items, one.optional)?);
                }
                files.extend(part.downward_api.iter().flat_map(|source| downward(pod, &source.items)));
            }
            files
        } else {
            return Ok(Content::Scratch);
        };
        Ok(Content::Projected(files))
    }

    pub fn environment(&self, pod: &Pod, container: &Container) -> Result<BTreeMap<String, String>, String> {
        let mut env = BTreeMap::new();
        for source in container.env_from.iter().flatten() {
            let files = match (&source.config_map_ref, &source.secret_ref) {
                (Some(map), _) => self.config_map(pod, &map.name, map.optional)?,
                (_, Some(secret)) => self.secret(pod, &secret.name, secret.optional)?,
                _ => Files::new(),
            };
            let prefix = source.prefix.as_deref().unwrap_or_default();
            env.extend(files.iter().map(|(key, bytes)| (format!("{prefix}{key}"), text(bytes))));
        }
        for variable in container.env.iter().flatten() {
            let value = match &variable.value_from {
                Some(source) => self.value(pod, source)?,
                None => Some(expand(variable.value.as_deref().unwrap_or_default(), &env)),
            };
            env.extend(value.map(|value| (variable.name.clone(), value)));
        }
        Ok(env)
    }

    fn value(&self, pod: &Pod, source: &EnvVarSource) -> Result<Option<String>, String> {
        let (files, key, optional) = match (&source.config_map_key_ref, &source.secret_key_ref) {
            (Some(map), _) => (self.config_map(pod, &map.name, map.optional)?, &map.key, map.optional),
            (_, Some(secret)) => (self.secret(pod, &secret.name, secret.optional)?, &secret.key, secret.optional),
            _ => return Ok(Some(source.field_ref.as_ref().map_or("0".into(), |r| field(pod, &r.field_path)))),
        };
        files.get(key).map_or_else(|| absent(optional, format!("key {key:?} not found")), |bytes| Ok(Some(text(bytes))))
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn absent<T: Default>(optional: Option<bool>, why: String) -> Result<T, String> {
    if optional == Some(true) { Ok(T::default()) } else { Err(why) }
}

fn select(all: Files, items: &Option<Vec<KeyToPath>>, optional: Option<bool>) -> Result<Files, String> {
    let Some(items) = items.as_ref().filter(|items| !items.is_empty()) else { return Ok(all) };
    let mut files = Files::new();
    for KeyToPath { key, path, .. } in items {
        match all.get(key) {
            Some(bytes) => drop(files.insert(path.clone(), bytes.clone())),
            None => absent(optional, format!("key {key:?} not found"))?,
        }
    }
    Ok(files)
}

fn downward(pod: &Pod, items: &Option<Vec<DownwardAPIVolumeFile>>) -> Files {
    let content =
        |item: &DownwardAPIVolumeFile| item.field_ref.as_ref().map_or("0".into(), |r| field(pod, &r.field_path));
    items.iter().flatten().map(|item| (item.path.clone(), content(item).into_bytes())).collect()
}

/// A field of the downward API, formatted as the kubelet does it.
fn field(pod: &Pod, path: &str) -> String {
    let (name, key) = path.strip_suffix("']").and_then(|path| path.split_once("['")).unzip();
    let entries = |map: &BTreeMap<String, String>| match key {
        Some(key) => map.get(key).cloned(),
        None => Some(map.iter().map(|(key, value)| format!("{key}={value:?}")).collect::<Vec<_>>().join("\n")),
    };
    let value = match name.unwrap_or(path) {
        "metadata.name" => Some(pod.name_any()),
        "metadata.namespace" => pod.namespace(),
        "metadata.uid" => pod.uid(),
        "metadata.labels" => entries(pod.labels()),
        "metadata.annotations" => entries(pod.annotations()),
        "spec.nodeName" => pod.spec.as_ref().and_then(|spec| spec.node_name.clone()),
        "spec.serviceAccountName" => pod.spec.as_ref().and_then(|spec| spec.service_account_name.clone()),
        _ => Some(pod_ip(pod)),
    };
    value.unwrap_or_default()
}

/// Kubernetes' own expansion: `$(NAME)` if the variable is set, and `$$` for `$`.
pub(super) fn expand(text: &str, env: &BTreeMap<String, String>) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        let reference = after.strip_prefix('(').and_then(|inner| inner.split_once(')'));
        let known = reference.and_then(|(name, tail)| Some((env.get(name)?.as_str(), tail)));
        let (value, tail) = known.unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
        expanded.extend([before, value]);
        rest = tail;
    }
    expanded + rest
}
