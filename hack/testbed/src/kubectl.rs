//! Running the real kubectl.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// Longer than any `kubectl wait` of ours. A test that hangs says nothing.
const DEADLINE: Duration = Duration::from_secs(660);

/// kubectl, bound to one kubeconfig.
#[derive(Clone, Debug)]
pub struct Kubectl {
    pub(crate) program: PathBuf,
    pub(crate) kubeconfig: PathBuf,
}

/// What kubectl did.
#[derive(Clone, Debug)]
pub struct Output {
    /// The exit status; -1 after a signal.
    pub code: i32,
    /// Standard output.
    pub stdout: String,
    /// Standard error, where refusals and warnings go.
    pub stderr: String,
}

impl Output {
    /// Whether the exit status was 0.
    pub fn success(&self) -> bool {
        self.code == 0
    }

    /// Standard output on success, and otherwise an error with standard error in it.
    pub fn ok(self) -> Result<String> {
        ensure!(self.success(), "kubectl exited with {}: {}", self.code, self.stderr.trim_end());
        Ok(self.stdout)
    }
}

impl Kubectl {
    /// For a cluster that is not the testbed's own. Its cache goes beside the kubeconfig.
    pub fn new(program: impl Into<PathBuf>, kubeconfig: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), kubeconfig: kubeconfig.into() }
    }

    /// Runs kubectl. A non-zero exit status is not an error: see [`Output::ok`].
    pub async fn run(&self, args: &[&str], input: Option<&str>) -> Result<Output> {
        let mut child = Command::new(&self.program)
            .args(args)
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.kubeconfig.with_file_name("kubectl-cache"))
            .env("KUBERC", "off")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("starting {}", self.program.display()))?;
        let mut stdin = child.stdin.take().context("kubectl has no standard input")?;
        // kubectl may exit without reading; its status says why.
        let feed = async move { stdin.write_all(input.unwrap_or_default().as_bytes()).await.ok() };
        let ended = tokio::time::timeout(DEADLINE, async { tokio::join!(feed, child.wait_with_output()).1 });
        let output = ended.await.with_context(|| format!("kubectl {} did not end", args.join(" ")))??;
        Ok(Output {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }
}
