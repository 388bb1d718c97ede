//! Holds the testbed's PD against the real one, on what needs stores: their removal, labels, evictions and rules.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::pd::{Request, Seed, Site};

use crate::shop::{Shop, versions};
use crate::site::eventually;

/// `ID` stands for a store's id. The story leaves PD as it found it.
const STORY: &str = r#"GET members
GET leader
GET health
GET cluster/status
GET config
GET config/placement-rule
GET stores
GET stores?state=2
GET store/ID
GET store/999999
GET regions/check/pending-peer
DELETE store/ID
DELETE store/999999
POST store/ID/state?state=Up
POST store/ID/state?state=Gone
POST store/ID/label {"zone":"a"}
POST store/ID/label {"zone":"a b"}
POST store/999999/label {"zone":"a"}
DELETE store/ID/label "zone"
DELETE store/ID/label "zone"
GET scheduler-config/evict-leader-scheduler/list
DELETE schedulers/evict-leader-scheduler-ID
POST schedulers {"name":"evict-leader-scheduler"}
POST schedulers {"name":"evict-leader-scheduler","store_id":999999}
POST schedulers {"name":"evict-leader-scheduler","store_id":ID}
POST schedulers {"name":"evict-leader-scheduler","store_id":ID}
GET scheduler-config/evict-leader-scheduler/list
DELETE schedulers/evict-leader-scheduler-999999
DELETE schedulers/evict-leader-scheduler-ID
DELETE schedulers/evict-leader-scheduler
POST config/replicate {"isolation-level":"zone"}
POST config/replicate {"max-replicas":3}
POST config {"no-such-setting":1}
POST leader/transfer/nobody
DELETE stores/remove-tombstone"#;

pub async fn answers_like_the_real_one(shop: &Shop<'_>) -> Result<()> {
    let ([version, _], mut model) = (versions(), Site::new(shop.namespace, "shop"));
    model.seed(&Seed { version, ..Seed::default() }).map_err(anyhow::Error::msg)?;
    eventually("PD to load its schedulers", || async {
        shop.ask_pd("schedulers").await?.get(0).cloned().context("none")
    })
    .await?;
    let real_id = shop.ask_pd("stores").await?["stores"][0]["store"]["id"].to_string();
    let model_id = model.cluster().and_then(|pd| pd.stores.keys().next()).context("no store")?.to_string();

    let mut differences = Vec::new();
    for line in STORY.lines() {
        let (status, body) = shop.tell_pd(&line.replace("ID", &real_id)).await?;
        let asked = line.replace("ID", &model_id);
        let mut words = asked.splitn(3, ' ');
        let [method, route, sent] = [(); 3].map(|()| words.next().unwrap_or_default());
        let modelled =
            model.handle(&Request::new(method, &format!("/pd/api/v1/{route}"), sent)).context("no answer")?;
        let [real, simulated] = [(&body, &real_id), (&modelled.body, &model_id)].map(|(body, id)| {
            let body = body.replace(&format!("store {id}"), "store ID").replace(&format!("\"{id}\":"), "\"ID\":");
            serde_json::from_str(&body).unwrap_or(Value::from(body.trim()))
        });
        let difference = match () {
            () if status != modelled.status => Some(format!("{status} {real}, not {} {simulated}", modelled.status)),
            () if real.is_string() => (real != simulated).then(|| format!("{real}, not {simulated}")),
            () => invented(&simulated, &real, "").into_iter().reduce(|all, one| format!("{all}; {one}")),
        };
        differences.extend(difference.map(|difference| format!("{line}: {difference}")));
    }
    ensure!(differences.is_empty(), "the real PD answers otherwise:\n{}", differences.join("\n"));
    shop.passed(&format!("the simulated PD answers {} requests as the real one does", STORY.lines().count())).await
}

/// The fields that the model gives and the real PD does not, or with another type. The model may leave fields out.
fn invented(simulated: &Value, real: &Value, path: &str) -> Vec<String> {
    // These are left out while they are zero, or come from TiKV itself and not from PD.
    let may_be_absent = ["status_address", "git_hash", "deploy_path", "slow_score", "node_state", "uptime"];
    match (simulated, real) {
        // The keys of this map are the ids of stores, which differ.
        (Value::Object(_), Value::Object(_)) if path == "/schedule/store-limit" => Vec::new(),
        (Value::Object(fields), Value::Object(theirs)) => {
            let compared =
                fields.iter().filter(|(key, _)| theirs.contains_key(*key) || !may_be_absent.contains(&key.as_str()));
            compared.flat_map(|(key, value)| invented(value, &real[key], &format!("{path}/{key}"))).collect()
        }
        (Value::Array(items), Value::Array(theirs)) => items
            .first()
            .zip(theirs.first())
            .map(|(item, their)| invented(item, their, &format!("{path}/0")))
            .unwrap_or_default(),
        _ if std::mem::discriminant(simulated) == std::mem::discriminant(real) => Vec::new(),
        _ => vec![format!("{path} is {real}, not like {simulated}")],
    }
}
