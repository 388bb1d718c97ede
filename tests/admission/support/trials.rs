//! The edits in `tests/impact`, and what we predict of them. Shared with the end-to-end tests.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tidb_guard::cluster::{Component, Reconciler, TidbCluster};
use tidb_guard::impact::TemplateChanges;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trials {
    spec: Value,
    pub settings: Vec<Setting>,
    values: BTreeMap<String, Value>,
    untried: BTreeMap<String, String>,
    apart: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setting {
    pub name: String,
    given: Map<String, Value>,
    blocks: Vec<String>,
    pub reaches: Vec<Component>,
    edits: Map<String, Value>,
}

impl Trials {
    pub fn read() -> Self {
        serde_saphyr::from_str(include_str!("../../impact/trials.yaml")).unwrap()
    }

    pub fn cluster(&self, setting: &Setting) -> Value {
        let cluster = json!({"metadata": {"name": "shop"}, "spec": self.spec});
        setting.given.iter().fold(cluster, |cluster, (field, value)| with(cluster, field, value))
    }

    pub fn edited(&self, setting: &Setting, field: &str) -> Value {
        let value = setting.edits.get(field).or_else(|| self.value(field));
        with(self.cluster(setting), field, value.unwrap_or_else(|| panic!("trials.yaml has no value for {field}")))
    }

    fn value(&self, field: &str) -> Option<&Value> {
        self.values.get(field).or_else(|| self.values.get(block_and_key(field).1))
    }

    pub fn is_untried(&self, field: &str) -> bool {
        self.untried.contains_key(field) || self.untried.contains_key(block_and_key(field).1)
    }

    /// Those of the CRD in the setting's blocks, and then its own.
    pub fn fields(&self, setting: &Setting, crd: &Value) -> Vec<String> {
        let mut fields = Vec::new();
        self.walk("spec", &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"], &mut fields);
        let is_in_a_block = |field: &str| setting.blocks.iter().any(|block| block == block_and_key(field).0);
        fields.retain(|field| is_in_a_block(field) && !setting.edits.contains_key(field));
        fields.into_iter().chain(setting.edits.keys().cloned()).collect()
    }

    fn walk(&self, path: &str, schema: &Value, fields: &mut Vec<String>) {
        for (key, schema) in schema["properties"].as_object().into_iter().flatten() {
            let field = format!("{path}.{key}");
            let (inside, inner) =
                schema.get("items").map_or((field.clone(), schema), |item| (format!("{field}.0"), item));
            let has_values_inside = self.values.keys().any(|known| known.starts_with(&format!("{field}.")));
            if inner["properties"].is_object() && (self.value(&field).is_none() || has_values_inside) {
                if !self.apart.contains(key) {
                    self.walk(&inside, inner, fields);
                }
            } else if !self.apart.iter().any(|apart| apart == block_and_key(&field).1) {
                fields.push(field);
            }
        }
    }

    /// The components that we expect to get a new pod template, of those that the operator reaches.
    pub fn predicted(&self, setting: &Setting, field: &str) -> Vec<Component> {
        let [old, new] =
            [self.cluster(setting), self.edited(setting, field)].map(|json| TidbCluster::from_value(&json));
        assert_eq!(new.faults, [], "{field}");
        let changes = TemplateChanges::of(&old, &new, Reconciler::TidbOperator);
        setting.reaches.iter().copied().filter(|component| !changes.causes(*component).is_empty()).collect()
    }
}

/// A line of observed.txt.
pub fn line(setting: &Setting, field: &str, restarted: &[Component]) -> String {
    let keys: String = restarted.iter().map(|component| format!(" {}", component.key())).collect();
    format!("{} | {field} |{keys}", setting.name)
}

/// From `spec.pdms.0.limits` to `pdms` and `limits`.
fn block_and_key(field: &str) -> (&str, &str) {
    let below_spec = field.strip_prefix("spec.").unwrap_or(field);
    let is_a_block = |key: &str| Component::from_key(key).is_some() || ["pdms", "discovery"].contains(&key);
    let in_block = below_spec.split_once('.').filter(|(first, _)| is_a_block(first));
    in_block.map_or(("spec", below_spec), |(block, key)| (block, key.trim_start_matches("0.")))
}

/// A number in the path is a place in a list, or the one after its end.
fn with(mut cluster: Value, field: &str, value: &Value) -> Value {
    let place = field.split('.').fold(&mut cluster, |node, key| match (key.parse::<usize>(), node) {
        (Ok(index), Value::Array(items)) => {
            items.resize(items.len().max(index + 1), Value::Null);
            &mut items[index]
        }
        (_, node) => &mut node[key],
    });
    *place = value.clone();
    cluster["spec"].as_object_mut().unwrap().retain(|_, block| !block.is_null());
    cluster
}
