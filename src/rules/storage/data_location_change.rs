use std::path::{Component as Step, Path, PathBuf};

use k8s_openapi::api::core::v1::Volume;
use toml::Table;

use super::templates;
use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved, config};
use crate::rules::{Audit, Easing, Edit, Finding, Page, Report, Rule};
use crate::values::text::echo;

pub static RULE: Rule = Rule {
    id: "data-location-change",
    level: Level::Deny,
    page: Page {
        summary: "A server would look for its data somewhere else.",
        harm: "Nothing moves the data. Each restarted server finds an empty directory or an engine that it cannot \
               open; a PD that finds none can found a new cluster.",
        fires: "PD's or TiKV's `dataSubDir` changes; or TiKV's `storage.engine`, `rocksdb.wal-dir`, `raftdb.wal-dir`, \
                `raftstore.raftdb-path` or `raft-engine.dir`, or the mount that holds one of those directories; or \
                TiFlash loses a directory of `storage.main.dir`, or gets another `storage.raft.dir`.",
        passes: "Spelling out the default; log paths, and mounts that hold only logs; a component that never came up; \
                 a move together with a volume that `enablePVCReplace` adds or drops. Going back to the defaults \
                 while a rollout is stuck at its first pod only warns, and so does mending a config that could not be \
                 read.",
        route: "Join a second TidbCluster with the new paths through `spec.cluster`, then scale this one in. For a \
                managed cluster, restore a backup into a new one.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

const HARM: &str = "Nothing moves the data, so each server would restart without it";
const FIX: &str = "keep it as it is";
/// From TiKV 7.6, it lies below `raftdb-path` where only that is given.
const RAFT_ENGINE_DIR: &str = "raft-engine.dir";
const RAFT_DIR: &str = "storage.raft.dir";

fn check(edit: &Edit<'_>, report: &mut Report) {
    for (old, new) in Component::stateful().filter_map(|component| edit.both(component)) {
        let (was, is) = (old.own, new.own);
        let is_untouched = was.data_sub_dir == is.data_sub_dir
            && was.config == is.config
            && old.tag() == new.tag()
            && was.storage_volumes == is.storage_volumes
            && was.additional_volumes == is.additional_volumes
            && was.additional_volume_mounts == is.additional_volume_mounts;
        if is_untouched {
            continue;
        }
        let mut moves = Report::default();
        if new.component != Component::Tiflash && data_dir(old) != data_dir(new) {
            moves.add(
                new.field("dataSubDir"),
                format!("{} -> {}", echo(&was.data_sub_dir), echo(&is.data_sub_dir)),
                HARM,
                FIX,
            );
        } else if let (Some(before), Some(after)) = (edit.settings(old.config()), edit.settings(new.config())) {
            if new.component == Component::Tikv {
                tikv_moves((old, &before), (new, &after), &mut moves);
            } else if new.component == Component::Tiflash && was.config != is.config {
                tiflash_moves((old, &before), (new, &after), &mut moves);
            }
        } else if was.config != is.config && new.component == Component::Tikv && !has_default_locations(edit, new) {
            let harm = "The old config cannot be read, so TiKV's engine and directories were not compared";
            let fix = "make sure that they are the ones that the pods run with";
            if edit.settings(new.config()).is_some() && edit.holds_data(new.component) {
                report.add(new.config().field(), "is mended", harm, fix).only_warn();
            }
        }
        if !moves.findings.is_empty() && edit.holds_data(new.component) {
            let is_revert = edit.is_stuck(old) && has_default_locations(edit, new);
            let starts_afresh = templates(old) != templates(new) && edit.replaces_volumes(new.component);
            for finding in moves.findings.into_iter().filter(|_| !starts_afresh) {
                let fix = format!("{}; to move the data, {}", finding.fix, edit.way_to_rebuild());
                report.findings.push(Finding { fix, is_only_warning: is_revert, ..finding });
            }
        }
    }
}

/// Status does not say what a stuck rollout started from, so only going back to the defaults counts as its revert.
fn has_default_locations(edit: &Edit<'_>, new: Resolved<'_>) -> bool {
    let Some(settings) = edit.settings(new.config()) else { return false };
    new.own.data_sub_dir.is_empty()
        && tikv_dirs(new, &settings) == tikv_dirs(new, &Table::new())
        && raft_dirs(&settings) == raft_dirs(&Table::new())
        && text(&settings, "storage.engine").is_none_or(|engine| engine == "raft-kv")
}

fn tikv_moves((old, before): (Resolved<'_>, &Table), (new, after): (Resolved<'_>, &Table), moves: &mut Report) {
    let (file, engine) = (new.config(), "storage.engine");
    // `raft-kv2` is the earlier name of the partitioned engine.
    let is_partitioned = |table| text(table, engine).is_some_and(|name| name != "raft-kv");
    if is_partitioned(before) != is_partitioned(after) {
        let harm = "One engine cannot open the other's data, so each TiKV would fail to restart";
        moves.add(file.field(), format!("{engine} changes"), harm, FIX).at_key(&file, engine);
    }
    for ((key, was), (_, is)) in tikv_dirs(old, before).into_iter().zip(tikv_dirs(new, after)) {
        let is_derived = key != RAFT_ENGINE_DIR && text(before, key).is_none() && text(after, key).is_none();
        if was != is && !is_derived {
            let is_spelled_out = text(before, key).or(text(after, key)).is_some();
            let fix = if is_spelled_out { FIX.into() } else { format!("set {key} = {}", echo(&was.to_string_lossy())) };
            moves.add(file.field(), format!("{key} changes"), HARM, fix).at_key(&file, key);
        } else if was == is && holder(old, &was) != holder(new, &is) {
            let list = if old.own.storage_volumes != new.own.storage_volumes {
                "storageVolumes"
            } else if old.own.additional_volume_mounts != new.own.additional_volume_mounts {
                "additionalVolumeMounts"
            } else {
                "additionalVolumes"
            };
            moves.add(new.field(list), format!("another mount would hold {key}"), HARM, FIX);
        }
    }
}

fn tiflash_moves((old, before): (Resolved<'_>, &Table), (new, after): (Resolved<'_>, &Table), moves: &mut Report) {
    let (file, key) = (new.config(), "storage.main.dir");
    let dirs = |owner: Resolved<'_>, table| -> Vec<PathBuf> {
        match (config::get(table, key).and_then(|dirs| dirs.as_array()), text(table, "path")) {
            (Some(dirs), _) => dirs.iter().filter_map(|dir| dir.as_str()).map(clean).collect(),
            (None, Some(joined)) => joined.split(',').map(|dir| clean(dir.trim())).collect(),
            (None, None) => owner.volumes().iter().map(|volume| Path::new(&volume.mount_path).join("db")).collect(),
        }
    };
    let kept: std::collections::BTreeSet<_> = dirs(new, after).into_iter().collect();
    if dirs(old, before).iter().any(|dir| !kept.contains(dir)) {
        moves.add(file.field(), format!("{key} loses a directory"), HARM, FIX).at_key(&file, key);
    }
    if raft_dirs(before) != raft_dirs(after) {
        moves.add(file.field(), format!("{RAFT_DIR} changes"), HARM, FIX).at_key(&file, RAFT_DIR);
    }
}

/// The reconcilers fill this default in, unless the older key is there.
fn raft_dirs(table: &Table) -> std::collections::BTreeSet<PathBuf> {
    match config::get(table, RAFT_DIR).and_then(|dirs| dirs.as_array()) {
        Some(dirs) => dirs.iter().filter_map(|dir| dir.as_str()).map(clean).collect(),
        None => [clean(text(table, "raft.kvstore_path").unwrap_or("/data0/kvstore"))].into(),
    }
}

fn text<'a>(table: &'a Table, key: &str) -> Option<&'a str> {
    config::get(table, key)?.as_str().filter(|text| !text.is_empty())
}

fn data_dir(server: Resolved<'_>) -> PathBuf {
    clean(&format!("/var/lib/{}/{}", server.component.key(), server.own.data_sub_dir))
}

fn tikv_dirs(tikv: Resolved<'_>, table: &Table) -> [(&'static str, PathBuf); 4] {
    let data = data_dir(tikv);
    let dir = |key, default: PathBuf| (key, text(table, key).map_or(default, clean));
    let raft = dir("raftstore.raftdb-path", data.join("raft"));
    let raft_wal = dir("raftdb.wal-dir", raft.1.clone());
    let inherits = tikv.version().is_none_or(|version| (version.major, version.minor) >= (7, 6));
    let above_the_engine = text(table, raft.0).filter(|_| inherits).map_or(data.clone(), clean);
    let engine = dir(RAFT_ENGINE_DIR, above_the_engine.join("raft-engine"));
    [dir("rocksdb.wal-dir", data.join("db")), raft, raft_wal, engine]
}

/// The innermost extra mount above `dir`: its path and its volume.
fn holder(tikv: Resolved<'_>, dir: &Path) -> Option<(PathBuf, String)> {
    let claimed = tikv.volumes().into_iter().map(|volume| (volume.mount_path, volume.template));
    let added = tikv.own.additional_volume_mounts.iter().map(|mount| {
        let sub_path = mount.sub_path.as_deref().unwrap_or_default();
        (mount.mount_path.clone(), format!("{} {sub_path}", storage_behind(tikv, &mount.name)))
    });
    let mounts = claimed.chain(added).filter(|(path, _)| !path.is_empty()).map(|(path, name)| (clean(&path), name));
    mounts.filter(|(path, _)| dir.starts_with(path)).max()
}

/// What an additional volume stores its files on. Other kinds are told apart by name alone.
fn storage_behind(tikv: Resolved<'_>, name: &str) -> String {
    match tikv.own.additional_volumes.iter().find(|volume| volume.name == name) {
        Some(Volume { host_path: Some(host), .. }) => format!("host {}", clean(&host.path).display()),
        Some(Volume { persistent_volume_claim: Some(claim), .. }) => format!("claim {}", claim.claim_name),
        Some(Volume { nfs: Some(nfs), .. }) => format!("nfs {}:{}", nfs.server, nfs.path),
        _ => format!("volume {name}"),
    }
}

fn clean(path: &str) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for step in Path::new(path).components() {
        match step {
            Step::ParentDir => drop(cleaned.pop()),
            Step::CurDir => {}
            _ => cleaned.push(step),
        }
    }
    cleaned
}
