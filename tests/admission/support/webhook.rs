//! A running `tidb-guard webhook`, registered by the shipped configurations for the namespaces of one test.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use testbed::{Process, eventually, free_port};

use super::cluster::{self, Edited};
use super::https::{self, Caller, Connection};
use super::stack::Stack;
use super::{BINARY, in_repo};

pub struct Webhook<'a> {
    stack: &'a Stack,
    /// Also the name of its first namespace.
    name: String,
    pub dir: PathBuf,
    pub port: u16,
    pub ops_port: u16,
    pub process: Process,
}

impl<'a> Webhook<'a> {
    /// Starts it and waits until the API server calls it for the new namespace `name`.
    pub async fn install(stack: &'a Stack, name: &str, flags: &[&str]) -> Self {
        let webhook = Self::start(stack, name, flags).await;
        webhook.register().await;
        webhook
    }

    /// Starts it and waits until it is ready.
    pub async fn start(stack: &'a Stack, name: &str, flags: &[&str]) -> Self {
        let webhook = Self::spawn(stack, name, flags, Command::new(BINARY)).await;
        webhook.until_ready().await;
        webhook
    }

    /// Makes the namespace `name`. `flags` win over the variables that this sets.
    pub async fn spawn(stack: &'a Stack, name: &str, flags: &[&str], mut command: Command) -> Self {
        stack.put(&[namespace(name, name)]).await;
        let dir = stack.plane.dir().join(name);
        std::fs::create_dir_all(&dir).unwrap();
        let files = stack.authority.issue(&["127.0.0.1"]).unwrap().write_to(&dir).unwrap();
        let (port, ops_port) = (free_port().unwrap(), free_port().unwrap());
        // Nothing listens there, so every test also shows that proxy variables are ignored.
        let proxy = format!("http://127.0.0.1:{}", free_port().unwrap());
        command.arg("webhook").args(flags).env("HTTP_PROXY", &proxy).env("HTTPS_PROXY", &proxy);
        command
            .env("TIDB_GUARD_LISTEN", format!("127.0.0.1:{port}"))
            .env("TIDB_GUARD_OPS_LISTEN", format!("127.0.0.1:{ops_port}"));
        command.env("TIDB_GUARD_TLS_CERT", files.cert).env("TIDB_GUARD_TLS_KEY", files.key);
        command
            .env("TIDB_GUARD_PD_URL", stack.pd.url_template())
            .env("TIDB_GUARD_PD_MEMBER_URL", stack.pd.member_url_template());
        let process = Process::spawn(command.env("KUBECONFIG", &stack.webhook_kubeconfig), dir.join("log")).unwrap();
        Self { stack, name: name.into(), dir, port, ops_port, process }
    }

    pub async fn until_ready(&self) {
        self.until_ops("/readyz", "ok").await;
    }

    /// Waits until a page of the ops port has the text.
    pub async fn until_ops(&self, path: &str, text: &str) -> String {
        let read = || async {
            let (_, page) = https::get_plain(self.ops_port, path).await?;
            anyhow::ensure!(page.contains(text), "{page}\n{}", self.process.log());
            Ok(page)
        };
        eventually(text, read).await.unwrap()
    }

    pub async fn register(&self) {
        let text = std::fs::read_to_string(in_repo("manifests/base/webhook-configurations.yaml")).unwrap();
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
        for configuration in &mut objects {
            configuration["metadata"]["name"] = self.name.as_str().into();
            for hook in configuration["webhooks"].as_array_mut().unwrap() {
                let url = format!(
                    "https://127.0.0.1:{}{}",
                    self.port,
                    hook["clientConfig"]["service"]["path"].as_str().unwrap()
                );
                hook["clientConfig"] = json!({"url": url, "caBundle": self.stack.authority.ca_bundle()});
                let selector =
                    if hook["name"] == "policy.tidb-guard.dev" { "objectSelector" } else { "namespaceSelector" };
                hook[selector] = json!({"matchLabels": {"webhook": self.name}});
            }
        }
        self.stack.put(&objects).await;

        // Refused only by the validator, and for this alone only after the mutator has filled in the config.
        let probe = cluster::manifest(&self.name).with(json!({"metadata.name": "a.b", "spec.pd.config": null}));
        let is_called = || async {
            let stderr = self.stack.try_out("create", &probe).await.stderr;
            anyhow::ensure!(stderr.contains("[name-invalid]") && !stderr.contains("[config-missing]"), "{stderr}");
            Ok(())
        };
        eventually("the API server to call both webhooks", is_called).await.unwrap();
    }

    pub async fn connect(&self) -> anyhow::Result<Connection> {
        self.connect_as(&Caller::default()).await
    }

    pub async fn connect_as(&self, caller: &Caller) -> anyhow::Result<Connection> {
        Connection::open(self.port, &self.stack.authority.ca_pem(), caller).await
    }

    /// Posts a review straight to the webhook, with the stored cluster's uid, and gives the response in it.
    pub async fn ask(&self, path: &str, review: &Value) -> Value {
        let review = self.stack.with_uid(review).await;
        let (status, body) = self.connect().await.unwrap().post(path, review.to_string()).await.unwrap();
        assert_eq!(status, 200, "{body}");
        serde_json::from_str::<Value>(&body).unwrap()["response"].take()
    }

    pub fn log(&self) -> Vec<Value> {
        self.process.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A namespace that the named webhook guards.
pub fn namespace(name: &str, webhook: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"webhook": webhook}}})
}
