//! What an edit does to the pods: which components restart, shrink and grow, and which fields cause it.
//!
//! For a managed cluster, a component restarts if `render` gives it another template. Under tidb-operator, it does if
//! a row of the table in `inputs` differs. Both take the fields to blame from that table.

mod inputs;
mod wording;

use std::cell::LazyCell;
use std::collections::BTreeMap;

use serde_json::Value;

use self::inputs::{INPUTS, Input};
pub use self::wording::Impact;
use crate::cluster::{Component, Reconciler, Resolved, TidbCluster};
use crate::json::decode::{child_field, pointer_to};
use crate::render;
use crate::values::text::printable;

/// Enough to find the edit by. It keeps an answer small.
const MAX_CAUSES: usize = 25;

/// The components that an edit gives a new pod template, each with the fields that do it.
#[derive(Debug)]
pub struct TemplateChanges(BTreeMap<Component, Vec<String>>);

impl TemplateChanges {
    pub const NONE: Self = Self(BTreeMap::new());

    pub fn of(old: &TidbCluster, new: &TidbCluster, reconciler: Reconciler) -> Self {
        let specs = LazyCell::new(|| [old, new].map(|cluster| cluster.spec_value().unwrap_or_default()));
        let change = |is: Resolved<'_>| {
            let was = old.component(is.component)?;
            let differing = || INPUTS.iter().filter(|input| input.restarts(was, is, reconciler));
            let is_changed = match reconciler {
                Reconciler::TidbGuard => renders_otherwise(was, is),
                Reconciler::TidbOperator => differing().next().is_some() || !unknown_fields(was, is).is_empty(),
            };
            is_changed.then(|| (is.component, causes(differing(), was, is, &specs)))
        };
        Self(new.components().filter_map(change).collect())
    }

    /// Empty if the template stays as it is.
    pub fn causes(&self, component: Component) -> &[String] {
        self.0.get(&component).map_or(&[], Vec::as_slice)
    }
}

fn renders_otherwise(old: Resolved<'_>, new: Resolved<'_>) -> bool {
    let revision = |spec| {
        let (template, files) = render::server(spec).ok()?;
        Some((template.digest, if new.rolls_config() { files.digest() } else { files.script_digest() }))
    };
    // The controller keeps its template while a spec cannot be rendered.
    revision(new).is_some_and(|is| revision(old) != Some(is))
}

fn causes<'a>(
    differing: impl Iterator<Item = &'a Input>,
    old: Resolved<'_>,
    new: Resolved<'_>,
    specs: &[Value; 2],
) -> Vec<String> {
    let edited = |input: &Input| edited_fields(input.field, old, new, specs);
    let mut found: Vec<_> = differing.flat_map(edited).chain(unknown_fields(old, new)).collect();
    if found.is_empty() {
        // Our controller honours a few fields that tidb-operator passes over.
        found.extend(INPUTS.iter().flat_map(edited));
    }
    if found.is_empty() {
        found.push(new.block());
    }
    found.sort();
    found.dedup();
    found.truncate(MAX_CAUSES);
    found
}

/// Where a row's field was edited: in the component's block, on the cluster, or in both.
fn edited_fields(field: &str, old: Resolved<'_>, new: Resolved<'_>, [was, is]: &[Value; 2]) -> Vec<String> {
    if field.starts_with("metadata.") {
        return Vec::from_iter((old.cluster.metadata != new.cluster.metadata).then(|| field.to_owned()));
    }
    let (own, inherited) = ([old.field(field), new.field(field)], [(); 2].map(|()| format!("spec.{field}")));
    let is_edited = |[before, after]: &[String; 2]| was.pointer(&pointer_to(before)) != is.pointer(&pointer_to(after));
    [own, inherited].into_iter().filter(is_edited).map(|[_, path]| path).collect()
}

/// A field of a later tidb-operator counts as restarting.
fn unknown_fields(old: Resolved<'_>, new: Resolved<'_>) -> Vec<String> {
    let (own, top) = ((&old.own.unknown, &new.own.unknown), (&old.cluster.spec.unknown, &new.cluster.spec.unknown));
    let mut found = Vec::new();
    for (is_own, (was, is)) in [(true, own), (false, top)] {
        let edited = was.keys().chain(is.keys()).filter(|key| was.get(*key) != is.get(*key));
        let unknown = edited.filter(|key| INPUTS.iter().all(|input| input.field != *key)).take(MAX_CAUSES);
        let parent = || if is_own { new.block() } else { "spec".into() };
        found.extend(unknown.map(|key| printable(&child_field(&parent(), key))));
    }
    found
}
