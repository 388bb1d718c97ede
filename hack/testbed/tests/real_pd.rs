//! Takes the model and a real `pd-server`, named by `TESTBED_PD_SERVER`, through one story and compares them.
//!
//! The comparison leaves out what differs between releases: the `[PD:...]` prefixes, and fields that one side lacks.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::pd::{MemberDisk, Request, Site, Timing};
use testbed::{Process, ScratchDir, eventually, eventually_within, free_port};

const FILE: &str = "[replication]\nmax-replicas = 5\n[schedule]\nmax-store-down-time = \"0.75h\"\n";
const REMOVED: &str = "permanently removed from the cluster";
/// etcd refuses changes until its members have been connected for five seconds.
const SETTLE: Duration = Duration::from_secs(7);

#[derive(Clone, Copy, PartialEq)]
enum Flag {
    Found,
    Join(usize),
    Both,
}

struct Pair {
    program: PathBuf,
    running: BTreeMap<usize, Process>,
    /// Client and peer ports, by ordinal.
    ports: Vec<(u16, u16)>,
    model: Site,
    disks: BTreeMap<usize, MemberDisk>,
    dir: ScratchDir,
}

fn name(ordinal: usize) -> String {
    format!("shop-pd-{ordinal}")
}

impl Pair {
    fn urls(&self, ordinal: usize) -> [String; 2] {
        <[u16; 2]>::from(self.ports[ordinal]).map(|port| format!("http://127.0.0.1:{port}"))
    }

    async fn real(&self, via: usize, method: &str, path: &str, body: &str) -> Result<(u16, String)> {
        let mut config = kube::Config::new(self.urls(via)[0].parse()?);
        (config.default_retry, config.read_timeout) = (false, Some(Duration::from_secs(20)));
        let request = hyper::Request::builder().method(method).uri(path).body(body.as_bytes().to_vec().into())?;
        let reply = kube::Client::try_from(config)?.send(request).await?;
        Ok((reply.status().as_u16(), String::from_utf8(reply.into_body().collect_bytes().await?.into())?))
    }

    /// Starts a member on both sides. With `fails`, both must fail to start and say that.
    async fn start(&mut self, ordinal: usize, flag: Flag, config: &str, fails: Option<&str>) -> Result<()> {
        let mut launch = self.model.member_launch(&name(ordinal), "v8.5.2");
        launch.config = config.into();
        let [client, peer] = self.urls(ordinal);
        let mut flags = format!("--name={0} --data-dir={0} --config=pd.toml", launch.name);
        flags += &format!(" --client-urls={client} --peer-urls={peer}");
        if matches!(flag, Flag::Found | Flag::Both) {
            launch.initial_cluster = Some(format!("{}={}", launch.name, launch.peer_url));
            flags += &format!(" --initial-cluster={}={peer}", launch.name);
        }
        if flag != Flag::Found {
            let target = if let Flag::Join(target) = flag { target } else { 0 };
            launch.join = Some(self.model.member_launch(&name(target), "").client_url);
            flags += &format!(" --join={}", self.urls(target)[0]);
        }
        let modelled = self.model.start_member(&launch, self.disks.entry(ordinal).or_default());

        fs::write(self.dir.path().join("pd.toml"), config)?;
        let log = self.dir.path().join(format!("{ordinal}.log"));
        fs::write(&log, "")?;
        let mut command = Command::new(&self.program);
        let mut process = Process::spawn(command.args(flags.split(' ')).current_dir(self.dir.path()), log)?;
        if let Some(text) = fails {
            ensure!(modelled.as_ref().is_err_and(|why| why.contains(text)), "the model: {modelled:?}, not {text:?}");
            let said = || std::future::ready(process.log().find(text).context(process.log()));
            eventually_within(Duration::from_secs(30), text, said).await?;
            // A removed member lingers, with its etcd stopped; the model treats that as an exit.
            if text != REMOVED {
                process.wait().await.context(text.to_owned())?;
            }
            return Ok(());
        }
        modelled.map_err(anyhow::Error::msg)?;
        self.running.insert(ordinal, process);
        self.wait_for_leader(ordinal).await?;
        let has_join_file = self.dir.path().join(name(ordinal)).join("join").exists();
        ensure!(has_join_file == self.disks[&ordinal].join.is_some(), "the join files differ");
        Ok(())
    }

    /// Adds a member that writes its join file and then cannot start, because its port is taken.
    async fn join_halfway(&mut self, ordinal: usize, via: usize) -> Result<()> {
        let _taken = std::net::TcpListener::bind(("127.0.0.1", self.ports[ordinal].1))?;
        let ([client, peer], [target, _]) = (self.urls(ordinal), self.urls(via));
        let flags = format!("--name={0} --data-dir={0} --client-urls={client} --peer-urls={peer}", name(ordinal));
        let mut command = Command::new(&self.program);
        command.args(flags.split(' ')).args(["--join", &target]).current_dir(self.dir.path());
        Process::spawn(&mut command, self.dir.path().join("halfway.log"))?.wait().await?;

        let peer_url = self.model.member_launch(&name(ordinal), "").peer_url;
        let cluster = &mut self.model.foundings[0];
        cluster.add_member(&peer_url).map_err(anyhow::Error::msg)?;
        let list: Vec<_> = cluster.members.iter().map(|m| format!("{}={}", m.pod(), m.peer_url)).collect();
        self.disks.entry(ordinal).or_default().join = Some(list.join(","));
        Ok(())
    }

    async fn wait_for_leader(&self, via: usize) -> Result<()> {
        eventually("a leader", || async {
            let (status, body) = self.real(via, "GET", "/pd/api/v1/leader", "").await?;
            ensure!(status == 200 && body.contains("shop-pd"), "{body}");
            Ok(())
        })
        .await
    }

    fn kill(&mut self, ordinal: usize) {
        self.running.remove(&ordinal);
        self.model.stop(&name(ordinal));
    }

    fn wipe(&mut self, ordinal: usize) -> Result<()> {
        self.kill(ordinal);
        self.disks.remove(&ordinal);
        Ok(fs::remove_dir_all(self.dir.path().join(name(ordinal)))?)
    }

    /// Sends `METHOD route [body]` to a member on both sides, and returns the bodies once the statuses agree.
    async fn send(&mut self, via: usize, line: &str) -> Result<[String; 2]> {
        let mut words = line.splitn(3, ' ');
        let [method, route, body] = [(); 3].map(|()| words.next().unwrap_or_default());
        let path = format!("/pd/api/v1/{route}");
        let request = Request { pod: Some(name(via)), ..Request::new(method, &path, body) };
        let modelled = self.model.handle(&request).context("the modelled member is dead")?;
        let real = self.real(via, method, &path, body).await?;
        ensure!(real.0 == modelled.status, "{line}: real {real:?}, model {modelled:?}");
        Ok([real.1, modelled.body])
    }

    async fn both_say(&mut self, via: usize, line: &str, text: &str) -> Result<()> {
        let bodies = self.send(via, line).await?;
        ensure!(bodies.iter().all(|body| body.contains(text)), "{line}: {text:?} is not in both of {bodies:?}");
        Ok(())
    }

    async fn both_show(&mut self, via: usize, route: &str, pointer: &str, expected: Value) -> Result<()> {
        for body in self.send(via, &format!("GET {route}")).await? {
            ensure!(serde_json::from_str::<Value>(&body)?.pointer(pointer) == Some(&expected), "{pointer} of {body}");
        }
        Ok(())
    }

    /// The cluster ids of both sides, after checking that they list the same members with the same fields.
    async fn same_members(&mut self, via: usize) -> Result<Vec<u64>> {
        let (mut shapes, mut ids) = (Vec::new(), Vec::new());
        for body in self.send(via, "GET members").await? {
            let reply: Value = serde_json::from_str(&body)?;
            let shape = |member: &Value| {
                let fields = ["member_id", "peer_urls", "client_urls"].map(|field| member.get(field).is_some());
                (member["name"].to_string(), fields)
            };
            let members = reply["members"].as_array().context("no members")?;
            ensure!(members.is_sorted_by_key(|member| member["member_id"].as_u64()), "unsorted: {body}");
            shapes.push(members.iter().map(shape).collect::<BTreeMap<_, _>>());
            ids.push(reply["header"]["cluster_id"].as_u64().context("no cluster id")?);
        }
        ensure!(shapes[0] == shapes[1], "{shapes:?}");
        Ok(ids)
    }
}

#[tokio::test]
#[ignore = "needs a real pd-server in TESTBED_PD_SERVER"]
async fn the_model_does_what_a_real_pd_does() -> Result<()> {
    let program = std::env::var_os("TESTBED_PD_SERVER").context("TESTBED_PD_SERVER is not set")?;
    let mut model = Site::new("db", "shop");
    model.timing = Timing::STILL;
    let ports = (0..5).map(|_| Ok((free_port()?, free_port()?))).collect::<Result<_>>()?;
    let (running, disks) = Default::default();
    let pair = &mut Pair { program: program.into(), running, ports, model, disks, dir: ScratchDir::new()? };
    bad_starts(pair).await?;
    settings(pair).await?;
    membership(pair).await?;
    failures(pair).await
}

async fn bad_starts(pair: &mut Pair) -> Result<()> {
    let files = [
        ("replication.max-replicas = 5", "keys cannot contain '.'"),
        ("[schedule]\nlow-space-ratio = 1", "cannot load"),
        ("[schedule]\nlow-space-ratio = 0.1", "low-space-ratio should be larger than high-space-ratio"),
        ("[schedule]\nmax-store-down-time = \"1d\"", "time: "),
    ];
    for (file, complaint) in files {
        pair.start(0, Flag::Found, file, Some(complaint)).await?;
    }
    pair.start(0, Flag::Both, "", Some("-initial-cluster and -join can not be provided at the same time")).await?;
    pair.start(0, Flag::Join(0), "", Some("join self is forbidden")).await
}

async fn settings(pair: &mut Pair) -> Result<()> {
    pair.start(0, Flag::Found, FILE, None).await?;
    pair.both_show(0, "config", "/schedule/max-store-down-time", json!("45m0s")).await?;
    pair.both_show(0, "cluster", "/max_peer_count", json!(5)).await?;
    pair.both_show(0, "cluster/status", "/raft_bootstrap_time", json!("0001-01-01T00:00:00Z")).await?;
    pair.both_say(0, "GET stores", "TiKV cluster not bootstrapped, please start TiKV first").await?;
    pair.both_say(0, "GET nothing", "404 page not found").await?;
    pair.send(0, r#"POST config {"leader-schedule-limit":9}"#).await?;
    pair.send(0, r#"POST config/schedule {"split-merge-interval":"90s","unknown":1}"#).await?;
    pair.both_say(0, r#"POST config/schedule {"low-space-ratio":0.1}"#, "should be larger than").await?;
    pair.both_say(0, r#"POST config/schedule {"leader-schedule-limit":"9"}"#, "cannot unmarshal").await?;

    pair.kill(0);
    pair.start(0, Flag::Found, &FILE.replace("= 5", "= 7"), None).await?;
    pair.both_show(0, "config/replicate", "/max-replicas", json!(5)).await?;
    pair.both_show(0, "config/schedule", "/leader-schedule-limit", json!(9)).await?;
    pair.both_show(0, "config/schedule", "/split-merge-interval", json!("1m30s")).await
}

async fn membership(pair: &mut Pair) -> Result<()> {
    pair.both_say(0, "DELETE members/name/shop-pd-0", "not enough started members").await?;
    for ordinal in 1..3 {
        pair.start(ordinal, Flag::Join(0), "", None).await?;
        tokio::time::sleep(SETTLE).await;
    }
    pair.same_members(2).await?;
    pair.both_say(1, "DELETE members/name/nobody", "not found, pd: nobody").await?;
    pair.both_say(1, "DELETE members/id/7", "etcdserver: member not found").await?;
    pair.both_say(1, "DELETE members/id/x", "invalid syntax").await?;
    pair.both_say(1, "POST leader/transfer/nobody", "no valid pd").await?;
    pair.send(0, "POST leader/transfer/shop-pd-1").await?;
    tokio::time::sleep(SETTLE).await;
    pair.both_show(0, "leader", "/name", json!("shop-pd-1")).await?;
    pair.both_show(0, "config/replicate", "/max-replicas", json!(5)).await
}

async fn failures(pair: &mut Pair) -> Result<()> {
    pair.kill(2);
    tokio::time::sleep(SETTLE).await;
    let founded = pair.same_members(0).await?;
    pair.start(3, Flag::Join(0), "", Some("etcdserver: unhealthy cluster")).await?;
    pair.both_say(1, "DELETE members/name/shop-pd-0", "etcdserver: unhealthy cluster").await?;
    pair.both_say(1, "DELETE members/name/shop-pd-2", "removed, pd: shop-pd-2").await?;
    pair.start(2, Flag::Join(0), "", Some(REMOVED)).await?;
    pair.wipe(2)?;
    pair.start(2, Flag::Join(0), "", None).await?;

    pair.wipe(0)?;
    pair.start(0, Flag::Join(1), "", Some("missing data or join a duplicated pd")).await?;
    tokio::time::sleep(SETTLE).await;
    pair.both_say(1, "DELETE members/name/shop-pd-0", "removed").await?;
    pair.start(0, Flag::Join(1), "", None).await?;
    ensure!(pair.same_members(0).await? == founded, "a rejoin changed the cluster id");

    tokio::time::sleep(SETTLE).await;
    pair.join_halfway(4, 1).await?;
    pair.same_members(1).await?;
    pair.start(3, Flag::Join(1), "", Some("that has not joined successfully")).await?;
    pair.start(4, Flag::Join(1), "", None).await?;
    pair.same_members(4).await?;

    pair.start(3, Flag::Found, "", None).await?;
    let split = pair.same_members(3).await?;
    ensure!(split[0] != founded[0] && split[1] != founded[1], "founding again kept the cluster id");
    Ok(())
}
