//! The costliest clusters that stay inside the limits of `docs/limits.md`, for the tests and the benchmark alike.

use serde_json::{Map, Value, json};

/// What the cluster that is made costly may have of its own.
const OWN_MAPS: usize = 100;
const OWN_VALUES: usize = 300;
const MAPS: usize = 1_500 - OWN_MAPS;
const VALUES: usize = 10_000 - OWN_VALUES;
const LABELS: usize = 1_990;
const STORES: usize = 4_900;

/// Merge patches for a TidbCluster, by name. Those of two `variant`s differ in every costly part.
pub fn patches(variant: usize) -> Vec<(&'static str, Value)> {
    let keys = |count: usize, value: Value| -> Map<_, _> {
        (0..count).map(|n| (format!("k{variant}-{n}"), value.clone())).collect()
    };
    let in_each_config = |config: Value| {
        let block = json!({"config": config});
        let tiflash = json!({"replicas": 1, "config": {"config": config, "proxy": config}});
        json!({"pd": block, "tikv": block, "tidb": block, "tiflash": tiflash})
    };
    let tables: String = (0..14).map(|n| format!("[t{variant}-{n}{}]\n", ".a".repeat(70))).collect();
    let settings: String = (0..4_400).map(|n| format!("k{variant}-{n}=1\n")).collect();
    let toml = in_each_config(format!("{settings}{tables}").into());
    let store = json!({"id": "1", "state": "Up", "lastTransitionTime": "2026-06-01T12:00:00Z"});
    let status = json!({"tikv": {"stores": keys(STORES, store)}});
    let metadata = json!({"labels": keys(LABELS, "".into()), "annotations": keys(LABELS, "".into())});
    let empty = vec![json!({}); MAPS - variant];

    let mut spec = toml.clone();
    spec["tidb"]["additionalVolumes"] = json!(empty);
    spec["labels"] = keys(VALUES - MAPS, "".into()).into();
    vec![
        ("TOML tables and settings", json!({"spec": toml})),
        ("A config of maps", json!({"spec": {"pd": {"config": keys(MAPS, json!({"a": [1, 2, 3, 4]}))}}})),
        (
            "A config of 1.9 MB",
            json!({"spec": {"tikv": {"config": format!("k{variant} = '{}'", "a".repeat(1_900_000))}}}),
        ),
        ("Empty volumes", json!({"spec": {"tidb": {"additionalVolumes": empty}}})),
        ("Empty containers", json!({"spec": {"tidb": {"additionalContainers": empty}}})),
        ("Resources in fractions", json!({"spec": {"tikv": {"limits": keys(VALUES, "0.0001".into())}}})),
        ("Unknown fields", json!({"spec": {"tidb": keys(VALUES, 1.into())}})),
        (
            "Values of the wrong type",
            json!({"spec": {"annotations": keys(VALUES, "".into()), "labels": keys(63, 1.into())}}),
        ),
        ("Stores in status", json!({"status": status})),
        ("Most of these at once", json!({"metadata": metadata, "spec": spec, "status": status})),
    ]
}

/// Configs that double in settings and in bytes, up to the limit on their sections. Keys that stand outside their
/// own section take the most to judge.
pub fn growing_configs(variant: usize) -> Vec<(&'static str, Value)> {
    let keys = "capacity max-size max-days level format stack-size wal-dir grpc-concurrency".split(' ');
    let settings: String = keys.map(|key| format!("{key}='{}'\n", variant.to_string().repeat(240))).collect();
    let config = |sections: usize| (0..sections).map(|n| format!("[s{n}.log]\n{settings}")).collect::<String>();
    let sizes = [("An eighth of a config", 40), ("A quarter", 80), ("A half", 160), ("A whole config", 320)];
    sizes.map(|(name, sections)| (name, json!({"spec": {"tikv": {"config": config(sections)}}}))).into()
}
