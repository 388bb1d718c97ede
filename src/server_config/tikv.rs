//! What stops TiKV and fits no table: mostly settings that must suit the pod's limits.

use semver::Version;
use toml::Value;

use super::kinds::ValueKind;
use super::pd::is_label_key;
use super::settings::ServerFile;
use crate::cluster::{Component, Reconciler, Resolved};
use crate::values::Quantity;

const CACHE: &str = "storage.block-cache.capacity";
const MEMORY_LIMIT: &str = "memory-usage-limit";

pub fn judge(file: &mut ServerFile<'_>, tikv: Resolved<'_>, reconciler: Reconciler) {
    // A sidecar of the server's name can give it other limits.
    let patches = || tikv.own.additional_containers.iter().filter(|one| one.name == "tikv");
    let is_patched =
        |name| patches().filter_map(|one| one.resources.as_ref()?.limits.as_ref()).any(|it| it.contains_key(name));
    let limit = |name| tikv.own.limits.get(name).filter(|limit| !is_patched(name) && limit.units() > 0);
    memory(file, limit("memory"));
    threads(file, limit("cpu"));
    read_pool(file);
    ticks(file);
    encryption(file);
    lock_waits(file, reconciler);

    // src/storage/mod.rs, check_api_version
    let has_raw_ttl =
        file.get("storage.enable-ttl") == Some(&true.into()) && file.amount("storage.api-version") != Some(2.0);
    if has_raw_ttl && tikv.cluster.replicas(Component::Tidb) > 0 {
        let why = "makes TiKV serve only raw requests, and none of TiDB's".into();
        file.add("storage.enable-ttl", why, "remove it, or use storage.api-version = 2".into());
    }
    // src/server/config.rs
    let is_value = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let mut labels = file.get("server.labels").and_then(Value::as_table).into_iter().flatten();
    let are_replaced = tikv.own.env.iter().any(|variable| variable.name == "STORE_LABELS");
    if !are_replaced && !labels.all(|(key, value)| is_label_key(key) && value.as_str().is_none_or(is_value)) {
        file.must_be("server.labels", "made of keys and values that use only letters, digits and -_./");
    }
}

/// src/config/mod.rs, validate
fn memory(file: &mut ServerFile<'_>, of_pod: Option<&Quantity>) {
    let (own, total) = (file.amount(MEMORY_LIMIT), of_pod.map(|limit| limit.units() as f64));
    let pods_limit = format!("limits.memory ({})", of_pod.map(Quantity::to_string).unwrap_or_default());
    if own.zip(total).is_some_and(|(own, total)| own > total) {
        file.must_be(MEMORY_LIMIT, format!("at most {pods_limit}"));
    }
    if !file.is_at_least(7, 3) {
        return;
    }
    // The older keys win if all three are there.
    let older =
        ["defaultcf", "writecf", "lockcf"].map(|family| file.amount(&format!("rocksdb.{family}.block-cache-size")));
    let older = older.into_iter().sum::<Option<f64>>();
    let share = if file.text("storage.engine").is_none_or(|engine| engine == "raft-kv") { 0.45 } else { 0.3 };
    // Where the node's memory decides, all that is known is that the cache takes some.
    let cache = older.or(file.amount(CACHE)).unwrap_or(total.map_or(1.0, |total| total * share));
    let needed = cache + file.amount("rocksdb.write-buffer-limit").unwrap_or(0.0);
    if own.is_some_and(|own| needed > own) {
        let by_default = if file.get(CACHE).is_none() {
            format!(", which is {share} of the memory by default,")
        } else {
            String::new()
        };
        file.must_be(MEMORY_LIMIT, format!("at least {CACHE}{by_default} plus rocksdb.write-buffer-limit"));
    } else if total.is_some_and(|total| needed > total) {
        let why = format!("stops TiKV from starting unless it fits into {pods_limit}, with rocksdb.write-buffer-limit");
        let key = if older.is_some() { "rocksdb.defaultcf.block-cache-size" } else { CACHE };
        file.add(key, why, format!("lower {key}, to about half of the memory, or raise limits.memory"));
    }
}

/// src/storage/config.rs and components/raftstore/src/store/config.rs
fn threads(file: &mut ServerFile<'_>, of_pod: Option<&Quantity>) {
    let Some(limit) = of_pod else { return };
    let cores = limit.as_f64();
    let bounds_raft_pools = file.release >= Version::new(6, 5, 1);
    let raft_pools =
        ["raftstore.apply-pool-size", "raftstore.store-pool-size"].into_iter().filter(|_| bounds_raft_pools);
    let raft_pools = raft_pools.map(|key| (key, (cores * 10.0).floor()));
    for (key, most) in raft_pools.chain([("storage.scheduler-worker-pool-size", cores.floor().max(4.0))]) {
        if file.amount(key).is_some_and(|threads| threads > most) {
            file.must_be(key, format!("at most {most}, with limits.cpu at {limit}"));
        }
    }
}

/// src/config/mod.rs. The pool is checked only if it is in use, which a setting for the other pools can prevent.
fn read_pool(file: &mut ServerFile<'_>) {
    const MOST: &str = "readpool.unified.max-thread-count";
    let is_used = ["readpool.storage", "readpool.coprocessor"]
        .iter()
        .any(|pool| file.get(pool).is_none() || file.get(&format!("{pool}.use-unified-pool")) == Some(&true.into()));
    let least = file.amount("readpool.unified.min-thread-count").unwrap_or(1.0);
    if is_used && file.amount(MOST).is_some_and(|most| most < least) {
        file.must_be(MOST, format!("at least min-thread-count ({least})"));
    }
}

/// components/raftstore/src/store/config.rs and src/config/mod.rs
fn ticks(file: &mut ServerFile<'_>) {
    const TICK: &str = "raftstore.raft-base-tick-interval";
    const ELECTION: &str = "raftstore.raft-election-timeout-ticks";
    const HEARTBEAT: &str = "raftstore.raft-heartbeat-ticks";
    let [Some(tick), Some(election), Some(heartbeat)] = [TICK, ELECTION, HEARTBEAT].map(|key| file.amount(key)) else {
        return;
    };
    let bounds = [
        (
            "raftstore.raft-store-max-leader-lease",
            0.0..=tick * (election - 1.0),
            "at most one tick less than an election takes",
        ),
        (
            "raftstore.peer-stale-state-check-interval",
            2.0 * tick * election..=f64::MAX,
            "at least as long as two elections",
        ),
        ("server.grpc-keepalive-time", 2.0 * tick * heartbeat..=f64::MAX, "at least as long as two heartbeats"),
    ];
    for (key, range, demand) in bounds {
        // TiKV counts in milliseconds.
        if file.amount(key).is_some_and(|seconds| seconds < range.start() - 1e-3 || seconds > range.end() + 1e-3) {
            let why = format!("stops TiKV from starting unless it is {demand}, with a tick of {tick} s");
            file.add(key, why, format!("change {key} together with {TICK} and the numbers of ticks"));
        }
    }
}

/// components/encryption/src/config.rs and manager/mod.rs
fn encryption(file: &mut ServerFile<'_>) {
    const KEY: &str = "security.encryption.master-key";
    for key in [KEY, "security.encryption.previous-master-key"] {
        if file.get(key).and_then(Value::as_table).is_some_and(|key| !key.is_empty() && !key.contains_key("type")) {
            file.must_be(key, "given a type: \"file\", \"kms\" or \"plaintext\"");
        }
    }
    let method = file.text("security.encryption.data-encryption-method");
    let kind = file.text(&format!("{KEY}.type")).unwrap_or("plaintext");
    if method.is_some_and(|method| !method.eq_ignore_ascii_case("plaintext")) && kind == "plaintext" {
        let why = "stops TiKV from starting unless there is a master key".into();
        file.add(
            "security.encryption.data-encryption-method",
            why,
            format!("add [{KEY}], of type \"file\" or \"kms\""),
        );
    }
    for (_, name) in [("file", "path"), ("kms", "key-id")].into_iter().filter(|(with, _)| *with == kind) {
        if file.text(&format!("{KEY}.{name}")).is_none_or(str::is_empty) {
            file.must_be(KEY, format!("given its {name}"));
        }
    }
}

/// src/server/lock_manager/config.rs. tidb-operator takes the quotes off a number here, and our controller does not.
fn lock_waits(file: &mut ServerFile<'_>, reconciler: Reconciler) {
    for key in ["pessimistic-txn.wait-for-lock-timeout", "pessimistic-txn.wake-up-delay-duration"] {
        let is_unquoted = |text: &str| reconciler == Reconciler::TidbOperator && text.parse::<u64>().is_ok();
        let is_read = |value: &Value| {
            let is_millis =
                value.as_integer().is_some_and(|millis| millis >= 0) || value.as_str().is_some_and(is_unquoted);
            is_millis || ValueKind::Duration.amount(value).is_some()
        };
        if file.get(key).is_some_and(|value| !is_read(value)) {
            file.must_be(key, "a duration such as \"1s\", or milliseconds without quotes");
        }
    }
}
