//! Our tables of config keys, held against a real `pd-server` and against each server's own template.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt};
use serde_json::json;
use testbed::{Process, ScratchDir, eventually_within, free_port};
use tidb_guard::cluster::{Component, Reconciler, TidbCluster};
use tidb_guard::server_config::{KnownKey, ValueKind, fatal_values, keys_of};
use tidb_guard::values::version;
use toml::{Table, Value};

/// A PD that has neither exited nor elected itself by then never will.
const TO_LEAD: Duration = Duration::from_secs(40);
/// Text in a key with one of these in its name is a file or a host, which the test does not have. It stays empty.
const PLACES: [&str; 7] = ["path", "addr", "url", "endpoint", "metric-storage", "join", "initial-cluster"];

/// The keys for which we would refuse the file.
fn refused(component: Component, release: &str, settings: &Table) -> Vec<String> {
    let cluster = TidbCluster::from_value(&json!({"spec": {"version": release, component.key(): {}}}));
    let file = cluster.component(component).unwrap().config();
    fatal_values(file, settings, Reconciler::TidbGuard).into_iter().map(|fatal| fatal.key).collect()
}

fn values(list: &str) -> Vec<Value> {
    format!("all = [{list}]").parse::<Table>().unwrap()["all"].as_array().unwrap().clone()
}

/// Mostly of the key's type, and at or beside its bounds.
fn value_for(random: &mut Rng, path: &str, key: &KnownKey) -> Value {
    let mut pool = values(match key.r#type {
        _ if random.u8(..5) == 0 => "true, 1, 0.5, '', [], [1], {}",
        _ if PLACES.iter().any(|place| path.contains(place)) => "''",
        ValueKind::Bool => "true, false",
        ValueKind::Float => "-1.0, 0.0, 0.5, 0.75, 1.0, 2.0",
        ValueKind::GoDuration => "'', '0s', '-1s', '1ms', '100ms', '2s', '10s', '1d', '5'",
        ValueKind::GoSize => "'0', '1KiB', '64MiB', '1gb', '1Gi', 'much', 1073741824",
        ValueKind::String => "'', 'a', 'A b', '1', '1h', 'json', 'debug'",
        ValueKind::Table | ValueKind::StringMap => "{}, {a = 'b'}, {a = 1}",
        _ => "-1, 0, 1, 2, 5, 100, 70000",
    });
    pool.extend(
        key.words.iter().take(2).chain([&key.min, &key.max, &key.above, &key.below].into_iter().flatten()).cloned(),
    );
    let value = random.choice(pool).unwrap();
    if key.list && random.u8(..5) > 0 { vec![value].into() } else { value }
}

fn set(settings: &mut Table, path: &str, value: Value) {
    match path.split_once('.') {
        None => drop(settings.insert(path.into(), value)),
        Some((section, rest)) => {
            if let Some(inner) = settings.entry(section).or_insert(Table::new().into()).as_table_mut() {
                set(inner, rest, value);
            }
        }
    }
}

/// `None` if it becomes a leader and stays up, and otherwise the end of its log.
async fn failure(program: &Path, settings: &Table) -> Result<Option<String>> {
    let (dir, [client, peer]) =
        (ScratchDir::new()?, [free_port()?, free_port()?].map(|port| format!("http://127.0.0.1:{port}")));
    std::fs::write(dir.path().join("pd.toml"), settings.to_string())?;
    let flags = format!(
        "--name=pd --data-dir=data --config=pd.toml --client-urls={client} --advertise-client-urls={client} \
         --peer-urls={peer} --advertise-peer-urls={peer} --initial-cluster=pd={peer}"
    );
    let mut command = Command::new(program);
    let pd = std::cell::RefCell::new(Process::spawn(
        command.args(flags.split(' ')).current_dir(dir.path()),
        dir.path().join("log"),
    )?);
    let http = kube::Client::try_from(kube::Config::new(client.parse()?))?;
    let has_exited = || pd.borrow_mut().exit_status().is_some();
    let leads_or_exits = || async {
        let leader = tokio::time::timeout(
            Duration::from_secs(2),
            http.request_text(hyper::Request::get("/pd/api/v1/leader").body(Vec::new())?),
        );
        ensure!(has_exited() || leader.await??.contains("member_id"), "no leader");
        Ok(())
    };
    let is_settled = eventually_within(TO_LEAD, "PD", leads_or_exits).await.is_ok();
    // Some loops start only once it leads.
    tokio::time::sleep(Duration::from_millis(500)).await;
    let log = pd.borrow().log();
    let last_words = log.lines().rfind(|line| ["FATAL", "panic", "ERROR"].iter().any(|word| line.contains(word)));
    Ok((!is_settled || has_exited()).then(|| format!("{:.300}", last_words.unwrap_or("it never led"))))
}

pub async fn we_refuse_exactly_those_on_which_pd_fails(program: &Path, count: usize, seed: u64) -> Result<()> {
    let about = String::from_utf8(Command::new(program).arg("--version").output()?.stdout)?;
    let release =
        about.lines().find_map(|line| line.strip_prefix("Release Version: ")).context("PD names no release")?;
    let parsed = version::parse(release).context("PD's release is no version")?;
    // PD runs with the first, which we refuse because it splits a cluster. The others hold the bytes of certificates.
    let is_tried = |path: &str| path != "forcenewcluster" && !path.starts_with("security.ssl");
    let keys = keys_of(Component::Pd).unwrap().below("", &parsed).filter(|(path, _)| is_tried(path));
    let (mut keys, mut random) = (keys.collect::<Vec<_>>(), Rng::with_seed(seed));
    random.shuffle(&mut keys);
    // Every key has its turn, and every third file has a second key of its section.
    let files = keys.iter().cycle().take(count).map(|first| {
        let section = |path: &'static str| path.rsplit_once('.').map(|(section, _)| section);
        let siblings: Vec<_> = keys.iter().filter(|other| section(other.0) == section(first.0)).collect();
        let (second, mut settings) = (random.choice(siblings).filter(|_| random.u8(..3) == 0), Table::new());
        for (path, key) in second.into_iter().chain([first]) {
            set(&mut settings, path, value_for(&mut random, path, key));
        }
        settings
    });
    let try_out = async |settings: Table| {
        let ours = refused(Component::Pd, release, &settings);
        anyhow::Ok((failure(program, &settings).await?, ours, settings))
    };
    let tried: Vec<_> = futures::stream::iter(files).map(try_out).buffer_unordered(6).try_collect().await?;
    let differing = tried.iter().filter(|(failure, ours, _)| failure.is_none() != ours.is_empty());
    let differing: Vec<_> = differing
        .map(|(failure, ours, file)| format!("{}: we refuse {ours:?}; PD: {failure:?}", Value::from(file.clone())))
        .collect();
    ensure!(differing.is_empty(), "{}", differing.join("\n"));
    let failed = tried.iter().filter(|(failure, ..)| failure.is_some()).count();
    eprintln!("PD {release} failed on {failed} of {count} configs over {} keys, and we refused just those", keys.len());
    Ok(())
}

/// The settings of a template, with those that are commented out. A later one replaces an earlier one.
fn uncommented(template: &str) -> Table {
    let (mut settings, mut section) = (Table::new(), String::new());
    for line in template.lines().map(|line| line.trim_start_matches([' ', '#'])) {
        let Ok(parsed) = line.parse::<Table>() else { continue };
        match line.strip_prefix('[').and_then(|header| header.split(']').next()) {
            Some(header) => section = format!("{header}."),
            // One of an array of tables is no plain setting.
            None if section.starts_with('[') => {}
            None => parsed.into_iter().for_each(|(key, value)| set(&mut settings, &format!("{section}{key}"), value)),
        }
    }
    settings
}

pub fn each_template_passes(folder: &Path) -> Result<()> {
    for component in Component::managed() {
        let file = folder.join(format!("{}.toml", component.key()));
        let mut settings = uncommented(&std::fs::read_to_string(&file).with_context(|| file.display().to_string())?);
        // TiKV's template shows "0B" to mean that it is unset. Written out, it is a limit that no cache fits into.
        settings.remove("memory-usage-limit");
        let refused = refused(component, &format!("v{}", keys_of(component).unwrap().release), &settings);
        let count = settings.to_string().lines().filter(|line| line.contains(" = ")).count();
        ensure!(count > 20 && refused.is_empty(), "{component}: of {count} settings, we refuse {refused:?}");
        eprintln!("{component}: all {count} settings of its template pass");
    }
    Ok(())
}
