//! Our two CRDs, generated from the types that we read them into.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::guard_policy::PolicySpec;
use super::spec::Spec;
use super::support::{Field, Support};
use super::{Component, guard_policy, support, tidb_cluster as cluster};

const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

pub fn tidb_cluster() -> Value {
    let mut spec = structural_schema::<Spec>();
    keep_own_fields(&mut spec, support::SPEC);
    add_upstreams_defaults(&mut spec);
    let column = |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let ready = |part: &str| format!(".status.conditions[?(@.type==\"Ready\")].{part}");
    let summary = |name: &str, key: &str| column(name, "string", &format!(".status.summary.{key}"));
    let mut columns = vec![column("Ready", "string", &ready("status")), summary("State", "state")];
    columns.push(summary("Version", "version"));
    columns.extend(Component::managed().map(|component| summary(&component.to_string(), component.key())));
    columns.push(json!({"name": "Reason", "type": "string", "jsonPath": ready("reason"), "priority": 1}));
    columns.push(json!({"name": "Message", "type": "string", "jsonPath": ready("message"), "priority": 1}));
    columns.push(column("Age", "date", ".metadata.creationTimestamp"));

    // As upstream, there is no status subresource: its tools and runbooks write status with the object.
    let properties = json!({"spec": spec, "status": {"type": "object", KEEP_UNKNOWN: true}});
    let version = json!({
        "name": cluster::VERSION, "served": true, "storage": true, "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": {"type": "object", "required": ["spec"], "properties": properties}},
    });
    definition(cluster::GROUP, cluster::KIND, cluster::PLURAL, "tc", "Namespaced", version)
}

pub fn guard_policy() -> Value {
    let version = json!({
        "name": guard_policy::VERSION, "served": true, "storage": true,
        "additionalPrinterColumns": [
            {"name": "Default level", "type": "string", "jsonPath": ".spec.defaultLevel"},
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ],
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": structural_schema::<PolicySpec>()}}},
    });
    definition(guard_policy::GROUP, guard_policy::KIND, guard_policy::PLURAL, "gp", "Cluster", version)
}

fn definition(group: &str, kind: &str, plural: &str, short_name: &str, scope: &str, version: Value) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": scope, "versions": [version],
            "names": {"kind": kind, "plural": plural, "singular": kind.to_lowercase(), "shortNames": [short_name]},
        },
    })
}

fn structural_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    make_structural(&mut schema);
    schema
}

/// Rewrites JSON Schema into the subset that Kubernetes takes. Nothing is nullable, so nulls are pruned.
fn make_structural(schema: &mut Value) {
    if !schema.is_object() {
        *schema = json!({});
    }
    let Some(node) = schema.as_object_mut() else { return };
    node.retain(|key, _| key != "default" && key != "title");
    for alternatives in ["type", "enum"] {
        if let Some(Value::Array(options)) = node.get_mut(alternatives) {
            options.retain(|option| option != "null" && !option.is_null());
        }
    }
    if let Some(only_type) = node.get("type").and_then(|types| types.get(0)).cloned() {
        node.insert("type".into(), only_type);
    }
    let has_no_type = !node.contains_key("type") && !node.contains_key("x-kubernetes-int-or-string");
    if has_no_type || node.get("additionalProperties") == Some(&json!(true)) {
        node.remove("additionalProperties");
        node.insert(KEEP_UNKNOWN.into(), json!(true));
    }
    for (key, child) in node {
        match (key.as_str(), child) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(make_structural),
            ("items" | "additionalProperties", child) => make_structural(child),
            _ => {}
        }
    }
}

/// One Rust type serves all components; the CRD gives each only its own fields, and none of the type's docs.
fn keep_own_fields(schema: &mut Value, groups: &'static [&'static [Field]]) {
    if let Some(items) = schema.get_mut("items") {
        keep_own_fields(items, groups);
    }
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    properties.retain(|key, child| match support::fields(groups).find(|(name, _)| name == key) {
        Some((_, Support::Nested(inner))) => {
            keep_own_fields(child, inner);
            true
        }
        known => known.is_some(),
    });
    if let Some(node) = schema.as_object_mut() {
        node.remove("description");
    }
}

fn add_upstreams_defaults(spec: &mut Value) {
    let max_skew = |block: &mut Value| {
        block["properties"]["topologySpreadConstraints"]["items"]["properties"]["maxSkew"]["default"] = json!(1);
    };
    max_skew(spec);
    spec["properties"]["pvReclaimPolicy"]["default"] = json!("Retain");
    spec["properties"]["imagePullPolicy"]["default"] = json!("IfNotPresent");
    for component in Component::managed() {
        let block = &mut spec["properties"][component.key()];
        max_skew(block);
        block["required"] = json!(["replicas"]);
        block["properties"]["baseImage"]["default"] = json!(component.row().base_image);
        if component == Component::Pd {
            block["properties"]["startTimeout"]["default"] = json!(30);
            block["properties"]["initWaitTime"]["default"] = json!(0);
        } else {
            for key in ["scaleInParallelism", "scaleOutParallelism"] {
                block["properties"]["scalePolicy"]["properties"][key]["default"] = json!(1);
            }
        }
    }
}
