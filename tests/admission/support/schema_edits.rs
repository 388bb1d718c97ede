//! Random edits to a document, each of which its OpenAPI schema allows.

use fastrand::Rng;
use serde_json::{Value, json};

/// Between the bars. Kubernetes' own words come in through the document and the schema.
const TEXTS: &str = "|a|b|A|a b| a|-a|a-|a.b|a_b|a/b|a/b/c|/|/a|/a/../b|..|..a|a=b|é|1|007|10.0.0.2|10.0.0.0/8|None|Exists|In|Lt|\
    Always|Never|Local|ClusterIP|NodePort|LoadBalancer|Bidirectional|Enabled|Unconfined|Localhost|ReadWriteOncePod|Block|\
    config|slowlog|tidb|pd|status|tikv-log|/var/lib/tikv|/etc/tidb|/var/log/tidb|spec.nodeName|metadata.annotations|\
    limits.memory|CAP_SYS_ADMIN|kernel.sem|cpu|memory|hugepages-1Gi|example.com/a|kubernetes.io/a|\
    aaaaaaaaaabbbbbbbbbbccccccccccddddddddddeeeeeeeeeeffffffffffgggg";
const NUMBERS: [i64; 14] = [-1, 0, 1, 2, 9, 100, 101, 512, 2379, 4000, 10080, 30306, 65536, i32::MAX as i64];
const AMOUNTS: [&str; 8] = ["-1", "0", "1m", "1500m", "1", "3Mi", "1Gi", "9Gi"];

/// Makes one change at or below `value`. A null schema takes the types from the document.
pub fn edit(random: &mut Rng, value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => {
            let declared = schema["properties"].as_object();
            let key = match (random.u8(..4), declared) {
                (1.., _) if !fields.is_empty() => heavy_key(random, fields),
                (_, Some(declared)) => random.choice(declared.keys()).cloned().unwrap_or_default(),
                (_, None) => text(random),
            };
            let inner = declared.and_then(|all| all.get(&key)).unwrap_or(&schema["additionalProperties"]);
            match fields.get_mut(&key) {
                Some(known) if random.u8(..12) > 0 => edit(random, known, inner),
                Some(_) => drop(fields.remove(&key)),
                None => drop(fields.insert(key, fresh(random, inner))),
            }
        }
        Value::Array(items) if !items.is_empty() => {
            let index = random.usize(..items.len());
            match random.u8(..12) {
                0 => items.push(items[index].clone()),
                1 => drop(items.remove(index)),
                2 if schema["items"].is_object() => items.push(fresh(random, &schema["items"])),
                _ => edit(random, &mut items[index], &schema["items"]),
            }
        }
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) if schema.is_null() => *value = json!(random.choice(NUMBERS)),
        _ => *value = fresh(random, schema),
    }
}

/// The more that lies below a key, the likelier it is, so that deep fields get their share.
fn heavy_key(random: &mut Rng, fields: &serde_json::Map<String, Value>) -> String {
    let tickets =
        fields.iter().flat_map(|(key, value)| std::iter::repeat_n(key, value.to_string().matches(',').count() + 1));
    random.choice(tickets.collect::<Vec<_>>()).unwrap().clone()
}

fn text(random: &mut Rng) -> String {
    let tame = random.bool().then_some("a");
    tame.or(random.choice(TEXTS.split('|').collect::<Vec<_>>())).unwrap().into()
}

fn fresh(random: &mut Rng, schema: &Value) -> Value {
    if let Some(words) = schema["enum"].as_array() {
        return random.choice(words).unwrap().clone();
    }
    let is_required = |key: &str| schema["required"].as_array().is_some_and(|keys| keys.contains(&key.into()));
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (Some("boolean"), _) => random.bool().into(),
        (Some("integer"), _) => json!(random.choice(NUMBERS)),
        (Some("array"), _) => (0..random.usize(..3)).map(|_| fresh(random, &schema["items"])).collect(),
        (_, Some(fields)) => {
            let chosen: Vec<_> =
                fields.iter().filter(|(key, _)| is_required(key) || random.usize(..fields.len() + 1) == 0).collect();
            chosen.into_iter().map(|(key, inner)| (key.clone(), fresh(random, inner))).collect()
        }
        (Some("object"), None) => json!({text(random): fresh(random, &schema["additionalProperties"])}),
        (None, _) if schema["pattern"].is_string() => json!(random.choice(AMOUNTS)),
        (None, _) if schema["anyOf"].is_array() && random.bool() => json!(random.choice(NUMBERS)),
        _ => text(random).into(),
    }
}
