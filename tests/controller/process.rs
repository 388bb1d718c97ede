//! A running controller.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::{Process, eventually, free_port};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// Dropping it kills the process.
pub struct Controller {
    pub process: Process,
    port: u16,
}

impl Controller {
    /// Starts one that logs into `directory`. Of two flags with one name, the later counts.
    pub fn start(directory: &Path, flags: &[(&str, &str)]) -> Result<Self> {
        let port = free_port()?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_tidb-guard"));
        command.arg("controller").env("TIDB_GUARD_OPS_LISTEN", format!("127.0.0.1:{port}"));
        // With one identity, each controller takes over from a killed one at once.
        for (flag, value) in [("identity", "only")].iter().chain(flags) {
            command.env(format!("TIDB_GUARD_{}", flag.to_uppercase().replace('-', "_")), value);
        }
        let log = directory.join(format!("tidb-guard-{}.log", jiff::Timestamp::now().as_nanosecond()));
        Ok(Self { process: Process::spawn(&mut command, log)?, port })
    }

    /// Returns within milliseconds of its logging this action, or any action.
    pub async fn has_done(&self, namespace: &str, name: Option<&str>) -> Result<()> {
        let logged = async {
            while !self.actions(namespace).iter().any(|(action, _)| name.is_none_or(|name| name == action)) {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(180), logged).await.with_context(|| format!("waited for {name:?}"))
    }

    /// The action and message of each thing that it has done to clusters in a namespace.
    pub fn actions(&self, namespace: &str) -> Vec<(String, String)> {
        let log = self.process.log();
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let own =
            lines.filter(|line| line["cluster"].as_str().is_some_and(|id| id.split('/').next() == Some(namespace)));
        own.filter_map(|line| Some((line["action"].as_str()?.into(), line["message"].as_str()?.into()))).collect()
    }

    /// The messages of the actions with these names.
    pub fn steps(&self, namespace: &str, names: &[&str]) -> Vec<String> {
        let wanted = self.actions(namespace).into_iter().filter(|(action, _)| names.contains(&action.as_str()));
        wanted.map(|(_, message)| message).collect()
    }

    /// The whole reply from the ops port.
    pub async fn get(&self, path: &str) -> Result<String> {
        let mut stream = tokio::net::TcpStream::connect(("127.0.0.1", self.port)).await?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await?;
        Ok(reply)
    }

    /// Waits for a line in its metrics.
    pub async fn shows(&self, metric: &str) -> Result<()> {
        eventually(metric, || async {
            let metrics = self.get("/metrics").await?;
            ensure!(
                metrics.lines().any(|line| line.strip_prefix("tidb_guard_controller_") == Some(metric)),
                "{metrics}"
            );
            Ok(())
        })
        .await
    }

    /// Adds the end of its log to a failure.
    pub fn explain<T>(&self, result: Result<T>) -> Result<T> {
        result.with_context(|| {
            let log = self.process.log();
            let lines: Vec<_> = log.lines().collect();
            format!("the controller's log ends:\n{}\n", lines[lines.len().saturating_sub(40)..].join("\n"))
        })
    }
}
