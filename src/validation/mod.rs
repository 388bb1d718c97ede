//! What the API server would refuse of the objects that a reconciler makes from a spec.
//!
//! The facts are those of Kubernetes 1.34, from `pkg/apis/core/validation` and `pkg/apis/apps/validation`. A
//! differential test holds them against a real API server. What depends on how that is set up is not judged: feature
//! gates, admission plugins, and the ranges of addresses and node ports.

mod container;
mod origin;
mod pod;
mod resources;
mod scheduling;
mod service;
mod shape;
mod syntax;
mod volumes;

use std::cell::LazyCell;

use serde_json::{Value, json};

use self::origin::Origins;
pub use self::resources::LOWER_THE_REQUEST;
pub use self::service::NOT_FOR_CLUSTER_IP;
use self::shape::Violation;
use crate::cluster::{Component, Reconciler, Resolved};
use crate::render;
use crate::render::ObjectKind;
use crate::values::Quantity;
use crate::values::text::echo;

const CONFIG_MAP_BYTES: usize = 1 << 20;
/// Finding the field behind each takes a search of the spec.
const MAX_VIOLATIONS_PER_OBJECT: usize = 100;

/// A field of the spec for which Kubernetes would refuse an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    /// `pod`, `Service` and so on.
    pub object: &'static str,
    pub field: String,
    pub wrong: String,
    pub fix: String,
}

/// For one component.
pub fn rejections(spec: Resolved<'_>, reconciler: Reconciler) -> Vec<Rejection> {
    let is_managed = reconciler == Reconciler::TidbGuard;
    let rendered = is_managed.then(|| render::server(spec).ok()).flatten();
    let config_bytes: usize = match &rendered {
        Some((_, files)) => files.0.values().map(String::len).sum(),
        None => spec.configs().map(written_size).sum(),
    };
    let template = match is_managed {
        true => rendered.map(|(template, _)| template.mounting("config")),
        false => Some(render::operator::pod(spec)),
    };
    let mut found = claims(spec);
    found.extend((config_bytes > CONFIG_MAP_BYTES).then(|| Rejection {
        object: "ConfigMap",
        field: spec.field("config"),
        wrong: "is larger than the 1 MiB that a ConfigMap holds".into(),
        fix: "shorten the config".into(),
    }));
    let spec_json = LazyCell::new(|| spec.cluster.spec_value().unwrap_or_default());
    let mut judge = |name, object: &Value, violations: Vec<Violation>, origins: &Origins| {
        found.extend(violations.into_iter().take(MAX_VIOLATIONS_PER_OBJECT).map(|Violation { path, wrong, fix }| {
            Rejection { object: name, field: origin::field(object, &path, origins, spec, &spec_json), wrong, fix }
        }));
    };
    if let Some(pod) = template.map(|template| with_claims(template, spec)) {
        judge("pod", &pod, pod::violations(&pod), origin::POD);
    }
    if let Some(service) = client_service(spec, reconciler) {
        judge("Service", &service, service::violations(&service), origin::SERVICE);
    }
    found
}

/// Both reconcilers write the settings out again, without the comments.
fn written_size(file: crate::cluster::config::Config<'_>) -> usize {
    let as_given = file.value.and_then(Value::as_str).map_or(0, str::len);
    let is_small = as_given > 0 && as_given < CONFIG_MAP_BYTES / 8;
    let written = || toml::to_string(&file.table().ok()?).ok();
    (!is_small).then(written).flatten().map_or(as_given, |text| text.len())
}

fn client_service(spec: Resolved<'_>, reconciler: Reconciler) -> Option<Value> {
    let name = spec.component.set_name(spec.cluster.name());
    let has_one = [Component::Pd, Component::Tidb].contains(&spec.component);
    let objects = has_one.then(|| render::applied_objects(spec))?.into_iter();
    let service = objects.filter(|one| one.kind == ObjectKind::Service).find(|one| one.name == name)?.object;
    Some(if reconciler == Reconciler::TidbGuard { service } else { render::operator::service(spec, service) })
}

/// The StatefulSet's controller gives each pod a volume for each claim template, in place of any of that name.
fn with_claims(mut pod: Value, spec: Resolved<'_>) -> Value {
    let names: std::collections::BTreeSet<_> = spec.volumes().into_iter().map(|volume| volume.template).collect();
    if let Some(volumes) = pod["spec"]["volumes"].as_array_mut() {
        volumes.retain(|volume| volume["name"].as_str().is_none_or(|name| !names.contains(name)));
    }
    pod["claims"] = json!(names);
    pod
}

fn claims(spec: Resolved<'_>) -> Vec<Rejection> {
    let mut found = Vec::new();
    let mut add = |field, wrong, fix| found.push(Rejection { object: "PVC", field, wrong, fix });
    for volume in spec.volumes() {
        if volume.size == Some(Quantity::zero()) {
            add(volume.size_field(), "is zero".into(), "give a size such as 10Gi".into());
        }
        if let Some(class) = volume.class.filter(|class| !class.is_empty() && !(syntax::NAME.holds)(class)) {
            add(volume.class_field(), format!("{} is not {}", echo(class), syntax::NAME.name), syntax::NAME.fix.into());
        }
        // One with no name at all is told so elsewhere.
        if !(syntax::LABEL.holds)(&volume.template) && volume.template != format!("{}-", spec.component.key()) {
            let wrong = format!("gives {}, which is not {}", echo(&volume.template), syntax::LABEL.name);
            add(format!("{}.name", volume.field), wrong, syntax::LABEL.fix.into());
        }
    }
    found
}
