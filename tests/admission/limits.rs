//! Input at and past each limit of `docs/limits.md`, with the process's memory capped.

use std::process::Command;

use futures::StreamExt;
use futures::future::join_all;
use serde_json::{Value, json};
use testbed::eventually;
use testbed::pd::Fault;
use tidb_guard::gather::MAX_PD_LOOKUPS_PER_NAMESPACE;
use tidb_guard::webhook::{MAX_BODY_BYTES, MAX_CONNECTIONS};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::cluster::{self, Edited};
use crate::support::https::tls_stream;
use crate::support::stack::Stack;
use crate::support::webhook::{Webhook, namespace};
use crate::support::{BINARY, assert_rules};

/// The binary, with no more heap than the manifests' memory limit. An allocation past it aborts the process.
fn capped() -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -d 262144 && exec \"$0\" \"$@\"", BINARY]).env("TOKIO_WORKER_THREADS", "2");
    command
}

async fn capped_webhook(name: &str) -> (&'static Stack, Webhook<'static>) {
    let stack = Stack::shared().await;
    let webhook = Webhook::spawn(stack, name, &[], capped()).await;
    webhook.until_ready().await;
    (stack, webhook)
}

/// Sends raw bytes and reads until the server closes the connection.
async fn exchange(stack: &Stack, webhook: &Webhook<'_>, request: &str) -> String {
    let mut stream = tls_stream(webhook.port, &stack.authority.ca_pem()).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut reply = Vec::new();
    let _may_be_cut_off = stream.read_to_end(&mut reply).await;
    String::from_utf8(reply).unwrap()
}

#[tokio::test]
async fn the_largest_reviews_pass_and_a_larger_one_is_refused_unread() {
    let (stack, webhook) = capped_webhook("large").await;
    webhook.register().await;
    // Go writes each `<` as six bytes, so this is close to the most that etcd stores.
    let padded = |length: usize| {
        cluster::manifest("large").with(json!({"spec.tidb.config": format!("# {}", "<".repeat(length))}))
    };
    stack.put(&[padded(240_000)]).await;
    assert_rules(&stack.try_out("replace", &padded(240_001)).await, &[], &[]);

    // And this is the most that a client may send, once the API server has written it out again.
    let review = cluster::review(Some(&padded(240_000)), &padded(3 << 20)).to_string().replace('<', "\\u003c");
    let (status, answer) = webhook.connect().await.unwrap().post("/validate", review).await.unwrap();
    assert!(status == 200 && answer.contains("\"allowed\":true"), "{answer}");

    let reply = exchange(
        stack,
        &webhook,
        &format!("POST /validate HTTP/1.1\r\nhost: a\r\ncontent-length: {}\r\n\r\n", MAX_BODY_BYTES + 1),
    )
    .await;
    assert!(reply.starts_with("HTTP/1.1 413") && reply.ends_with("the review is larger than 24 MiB"), "{reply}");
}

#[tokio::test]
async fn input_past_a_limit_is_refused_by_name() {
    let (_, mut webhook) = capped_webhook("bombs").await;
    let shop = cluster::manifest("bombs").running();
    let repeated = |item: &str, count: usize| format!("[{}{item}]", format!("{item},").repeat(count));
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let bombs = [
        ("spec.tidb.config", nested.clone(), "spec-invalid", "recursion limit"),
        ("spec.tidb.config", json!(format!("a = {nested}")).to_string(), "config-invalid", "recurs"),
        (
            "spec.tidb.config",
            json!(format!("a = {}", repeated("0", 1_000_000))).to_string(),
            "config-invalid",
            "at most 500000 tokens",
        ),
        ("spec.tidb.additionalContainers", repeated("{}", 1_000_000), "spec-invalid", "more than 25000 maps"),
        ("spec.tidb.config", repeated("0", 1_000_000), "spec-invalid", "250000 values"),
        (
            "@tidb.tidb.pingcap.com/delete-slots",
            json!(repeated("1", 10_000)).to_string(),
            "delete-slots-malformed",
            "more than 10000 slots",
        ),
        // Just inside the limits, these are the inputs that take the most memory.
        ("spec.tidb.additionalContainers", repeated("{}", 24_000), "spec-invalid", "give the container an image"),
        (
            "spec.pd.config",
            json!(format!("join = 'a'\nb = {}", repeated("0", 240_000))).to_string(),
            "config-invalid",
            "split",
        ),
    ];
    for (field, bomb, rule, cause) in bombs {
        let review =
            cluster::review(Some(&shop), &shop.with(json!({field: "BOMB"}))).to_string().replace("\"BOMB\"", &bomb);
        let (status, answer) = webhook.connect().await.unwrap().post("/validate", review).await.unwrap();
        assert!(
            status == 200 && answer.contains(&format!("[{rule}]")) && answer.contains(cause),
            "{field}: {answer:.600}"
        );
        assert!(answer.len() < 64 << 10, "{field}: an answer of {} bytes", answer.len());
    }

    let most = shop.with(json!({"spec.pd.replicas": i32::MAX, "spec.tikv.replicas": i32::MAX, "status": null}));
    let cut = most
        .with(json!({"spec.pd.replicas": 1, "spec.tikv.replicas": 3, "spec.suspendAction.suspendStatefulSet": true}));
    let answer = webhook.ask("/validate", &cluster::review(Some(&most), &cut)).await;
    assert!(answer["status"]["message"].as_str().unwrap().contains("and 2147483638 more"), "{answer}");
    webhook.process.ensure_running().unwrap();
}

#[tokio::test]
async fn a_flood_of_large_reviews_takes_turns() {
    let (_, mut webhook) = capped_webhook("flood").await;
    let shop = cluster::manifest("flood");
    let large = cluster::review(None, &shop.with(json!({"status.padding": "a".repeat(12 << 20)}))).to_string();
    let flood = (0..30).map(async |_| webhook.connect().await?.post("/mutate", large.clone()).await);
    let small = cluster::review(None, &shop);
    let (replies, ordinary) = tokio::join!(join_all(flood), webhook.ask("/validate", &small));
    assert_eq!(ordinary["allowed"], true);
    assert!(replies.iter().flatten().any(|(status, _)| *status == 200));
    webhook.process.ensure_running().unwrap();
}

#[tokio::test]
async fn slow_clients_are_cut_off() {
    let (stack, webhook) = capped_webhook("slow").await;
    let no_handshake =
        async { TcpStream::connect(("127.0.0.1", webhook.port)).await.unwrap().read(&mut [0]).await.unwrap() };
    let half_a_header = exchange(stack, &webhook, "POST /validate HTTP/1.1\r\nho");
    let half_a_body = exchange(stack, &webhook, "POST /validate HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n{");
    let (read, after_header, after_body) = tokio::join!(no_handshake, half_a_header, half_a_body);
    assert_eq!((read, after_header.as_str()), (0, ""));
    assert!(after_body.starts_with("HTTP/1.1 408"), "{after_body}");
}

#[tokio::test]
async fn connections_past_the_limit_are_closed_and_the_open_ones_served() {
    let (_, webhook) = capped_webhook("crowded").await;
    let use_one = async |_| {
        let mut connection = webhook.connect().await.unwrap();
        connection.post("/none", String::new()).await.unwrap();
        connection
    };
    let mut open: Vec<_> = futures::stream::iter(0..MAX_CONNECTIONS).map(use_one).buffered(8).collect().await;
    assert!(webhook.connect().await.is_err());
    let review = cluster::review(None, &cluster::manifest("crowded")).to_string();
    assert_eq!(open[0].post("/mutate", review).await.unwrap().0, 200);
    open.clear();
    eventually("room", || webhook.connect()).await.unwrap();
}

#[tokio::test]
async fn a_tenant_with_a_hanging_pd_holds_up_only_itself() {
    Stack::shared().await.put(&[namespace("neighbour", "hanging")]).await;
    let (stack, webhook) = capped_webhook("hanging").await;
    let review = |namespace: &str| -> Value {
        let shop = cluster::manifest(namespace).running();
        stack.seed_pd(&shop);
        cluster::review(Some(&shop), &shop.with(json!({"spec.pd.config": "[replication]\nmax-replicas = 5"})))
    };
    let (stuck, fine) = (review("hanging"), review("neighbour"));
    stack.pd.set_fault("hanging", "shop", Some(Fault::Hang));
    let lookups =
        || stack.pd.requests("hanging", "shop").iter().filter(|request| request.path.ends_with("/members")).count();

    let mut flood =
        std::pin::pin!(join_all((0..5 * MAX_PD_LOOKUPS_PER_NAMESPACE).map(|_| webhook.ask("/validate", &stuck))));
    let neighbour = async {
        eventually("the turns to be taken", || async {
            (lookups() >= MAX_PD_LOOKUPS_PER_NAMESPACE).then_some(()).ok_or(anyhow::anyhow!("free"))
        })
        .await
        .unwrap();
        (lookups(), webhook.ask("/validate", &fine).await)
    };
    let (at_once, answer) =
        tokio::select! { biased; first = neighbour => first, _ = &mut flood => panic!("the neighbour had to wait") };
    assert_eq!(at_once, MAX_PD_LOOKUPS_PER_NAMESPACE);
    assert!(answer["status"]["message"].as_str().unwrap().contains("(read from PD)"), "{answer}");
    assert!(
        flood
            .await
            .iter()
            .all(|answer| answer["status"]["message"].as_str().unwrap().contains("(assumed from PD's default)"))
    );
}

#[tokio::test]
async fn a_pd_with_too_many_members_is_not_believed() {
    Stack::shared().await.put(&[namespace("members-65", "members-64")]).await;
    let (stack, webhook) = capped_webhook("members-64").await;
    for (members, source) in [(64, "(read from PD)"), (65, "(assumed from PD's default)")] {
        let shop =
            cluster::manifest(&format!("members-{members}")).with(json!({"spec.pd.replicas": members})).running();
        stack.seed_pd(&shop);
        let edited = shop.with(json!({"spec.pd.config": "[replication]\nmax-replicas = 5"}));
        let answer = webhook.ask("/validate", &cluster::review(Some(&shop), &edited)).await;
        let message = answer["status"]["message"].as_str().unwrap();
        assert!(message.contains("[pd-config-persisted]") && message.contains(source), "{members}: {message}");
    }
}

#[test]
fn files_past_a_limit_are_refused_by_name() {
    let dir = tempfile::tempdir().unwrap();
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    let ladder: String = (1..500).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    let files = [
        (format!("a0: &a0 lol\n{laughs}"), "aliases expand to more than 32 MiB"),
        (format!("a0: &a0 lol\n{ladder}"), "nested more than 100 levels"),
        ("a: &a [*a]".into(), "no finished anchor"),
        (format!("a: {}", "[".repeat(100_000)), "bomb.yaml:1:"),
        (format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000)), "bomb.yaml:1:"),
        (" ".repeat(65 << 20), "larger than 64 MiB"),
    ];
    for (text, cause) in files {
        std::fs::write(dir.path().join("bomb.yaml"), text).unwrap();
        let run = capped().args(["check", "bomb.yaml"]).current_dir(dir.path()).output().unwrap();
        let stderr = String::from_utf8(run.stderr).unwrap();
        assert!(run.status.code() == Some(2) && stderr.contains(cause), "{cause}: {stderr}");
    }
}
