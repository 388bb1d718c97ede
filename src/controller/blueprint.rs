//! The digests of everything that a spec renders to. Pure.
//!
//! It is worked out once per edit, so a pass over a settled cluster renders nothing and compares a few numbers.

use std::collections::BTreeMap;

use super::marks::Digest;
use super::observed::{Content, ObjectKind};
use super::render::{self, RenderError};
use crate::api::pd::{settings, startup};
use crate::api::{Component, Quantity, Resolved, TidbCluster, support};

#[derive(Debug, Default)]
pub struct Blueprint {
    /// Why the spec cannot be acted on at all: a reason and a message.
    pub refusal: Option<(&'static str, String)>,
    pub parts: BTreeMap<Component, Part>,
    /// The settings in PD's config file that PD keeps in etcd.
    pub pd_settings: Vec<settings::Wanted>,
}

/// One component that the spec has a block for.
#[derive(Debug)]
pub struct Part {
    pub design: Result<Design, RenderError>,
    pub image: String,
    pub companions: Vec<(ObjectKind, String, Content)>,
    /// By claim template.
    pub sizes: Vec<(String, Quantity)>,
}

#[derive(Debug)]
pub struct Design {
    pub template: Digest,
    pub files: Content,
    pub layout: Digest,
    /// What in PD's config would stop it from starting, or split it.
    pub hazard: Option<String>,
}

impl Blueprint {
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
        let specs = Component::CORE.into_iter().filter_map(|component| cluster.component(component));
        let pd_settings = cluster.component(Component::Pd).and_then(|pd| {
            Some(settings::in_file(&pd.config().table().ok()?, pd.version().as_ref()).into_values().collect())
        });
        Self {
            refusal,
            parts: specs.map(|spec| (spec.component, Part::new(spec))).collect(),
            pd_settings: pd_settings.unwrap_or_default(),
        }
    }
}

impl Part {
    fn new(spec: Resolved<'_>) -> Self {
        let companions = render::companions(spec).into_iter().map(|object| (object.kind, object.name, object.content));
        let sizes = spec.volumes().into_iter().filter_map(|volume| Some((volume.template, volume.size?)));
        Self {
            design: Design::new(spec),
            image: spec.image(),
            companions: companions.collect(),
            sizes: sizes.collect(),
        }
    }
}

impl Design {
    fn new(spec: Resolved<'_>) -> Result<Self, RenderError> {
        let (template, files) = render::server(spec)?;
        let table = (spec.component == Component::Pd).then(|| spec.config().table().ok()).flatten();
        let problem = table.and_then(|table| startup::problems(&table, spec.version().as_ref()).into_iter().next());
        Ok(Self {
            template: template.digest,
            files: Content { whole: files.digest(), core: files.script_digest() },
            layout: render::layout(spec)?,
            hazard: problem.map(|problem| format!("spec.pd.config: {} {}", problem.key, problem.why)),
        })
    }
}
