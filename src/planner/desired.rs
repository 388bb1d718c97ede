//! The digests of everything that a spec renders to. Pure.
//!
//! It is worked out once per edit, so a pass over a settled cluster renders nothing and compares a few numbers.

use std::collections::BTreeMap;

use crate::cluster::{Component, Reconciler, Resolved, TidbCluster, support};
use crate::pd_model::settings;
use crate::render::{Digests, ObjectKind, RenderError};
use crate::values::{Digest, Quantity};
use crate::{render, server_config};

#[derive(Debug, Default)]
pub struct Desired {
    /// Why the spec cannot be acted on at all: a reason and a message.
    pub refusal: Option<(&'static str, String)>,
    pub components: BTreeMap<Component, DesiredComponent>,
    /// The settings in PD's config file that PD keeps in etcd.
    pub pd_settings: Vec<settings::Wanted>,
    /// The labels that TiDB's config file sets.
    pub tidb_labels: Vec<String>,
}

/// One component that the spec has a block for.
#[derive(Debug)]
pub struct DesiredComponent {
    pub template: Result<DesiredTemplate, RenderError>,
    pub image: String,
    pub applied_objects: Vec<(ObjectKind, String, Digests)>,
    /// By claim template.
    pub sizes: Vec<(String, Quantity)>,
}

#[derive(Debug)]
pub struct DesiredTemplate {
    pub digest: Digest,
    pub files: Digests,
    pub layout: Digest,
    /// What in PD's config would stop it from starting, or split it.
    pub hazard: Option<String>,
}

impl Desired {
    pub fn new(cluster: &TidbCluster) -> Self {
        let invalid = |message| Self { refusal: Some(("SpecInvalid", message)), ..Self::default() };
        let spec = match (cluster.faults.first(), cluster.spec_value()) {
            (Some(fault), _) => return invalid(format!("{}: {}", fault.field, fault.why)),
            (None, Err(error)) => return invalid(format!("spec: {error}")),
            (None, Ok(spec)) => spec,
        };
        let refusal = support::unsupported(&spec).first().map(|found| {
            ("FieldUnsupported", format!("tidb-guard does not support {}, and leaves this cluster alone", found.field))
        });
        let specs = Component::managed().filter_map(|component| cluster.component(component));
        let pd_settings = cluster.component(Component::Pd).and_then(|pd| {
            Some(settings::in_file(&pd.config().table().ok()?, pd.version().as_ref()).into_values().collect())
        });
        let tidb_labels = cluster
            .component(Component::Tidb)
            .and_then(|tidb| Some(tidb.config().table().ok()?.get("labels")?.as_table()?.keys().cloned().collect()));
        Self {
            refusal,
            tidb_labels: tidb_labels.unwrap_or_default(),
            components: specs.map(|spec| (spec.component, DesiredComponent::new(spec))).collect(),
            pd_settings: pd_settings.unwrap_or_default(),
        }
    }
}

impl DesiredComponent {
    fn new(spec: Resolved<'_>) -> Self {
        let applied_objects =
            render::applied_objects(spec).into_iter().map(|object| (object.kind, object.name, object.content));
        let sizes = spec.volumes().into_iter().filter_map(|volume| Some((volume.template, volume.size?)));
        Self {
            template: DesiredTemplate::new(spec),
            image: spec.image(),
            applied_objects: applied_objects.collect(),
            sizes: sizes.collect(),
        }
    }
}

impl DesiredTemplate {
    fn new(spec: Resolved<'_>) -> Result<Self, RenderError> {
        let (template, files) = render::server(spec)?;
        let table = (spec.component == Component::Pd).then(|| spec.config().table().ok()).flatten();
        let problem = table.and_then(|table| {
            server_config::fatal_values(spec.config(), &table, Reconciler::TidbGuard).into_iter().next()
        });
        Ok(Self {
            digest: template.digest,
            files: Digests { whole: files.digest(), core: files.script_digest() },
            layout: render::layout(spec)?,
            hazard: problem.map(|problem| format!("spec.pd.config: {} {}", problem.key, problem.why)),
        })
    }
}
