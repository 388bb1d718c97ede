//! Processes and directories that never outlive their owner.
//!
//! `Drop` does not run for statics or after a signal. So each has a watchdog: a shell that blocks on a pipe from this
//! process, which the kernel closes however this process ends.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

use crate::eventually;

/// Starts a shell, in a process group of its own, that runs `cleanup` once its standard input closes.
fn watchdog(cleanup: &str, argument: &Path) -> Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", &format!("trap '' HUP INT TERM; read -r _; {cleanup}"), "testbed-watchdog"])
        .arg(argument)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("starting /bin/sh")
}

/// A child process that is killed, with its descendants, when this value is dropped or this process ends.
#[derive(Debug)]
pub struct Process {
    child: Child,
    watchdog: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `command` with its output appended to the file `log`.
    pub fn spawn(command: &mut Command, log: impl AsRef<Path>) -> Result<Self> {
        let log = log.as_ref().to_owned();
        let out = File::options().create(true).append(true).open(&log);
        let out = out.with_context(|| format!("opening {}", log.display()))?;
        command.stdin(Stdio::null()).stdout(out.try_clone()?).stderr(out);
        // The child joins the watchdog's group, so it is never unguarded and no recycled id is ever signalled.
        let mut watchdog = watchdog("kill -s KILL 0", &log)?;
        match command.process_group(watchdog.id().cast_signed()).spawn() {
            Ok(child) => Ok(Self { child, watchdog, log }),
            Err(error) => {
                let _ = watchdog.wait();
                Err(error).with_context(|| format!("starting {}", command.get_program().display()))
            }
        }
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The most memory that it has had resident at once, its own code included.
    pub fn peak_mib(&self) -> Result<f64> {
        self.mib("VmHWM:")
    }

    /// The part of its resident memory that is its own code.
    pub fn code_mib(&self) -> Result<f64> {
        self.mib("RssFile:")
    }

    fn mib(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)).context("the process has ended")?;
        Ok(kib.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    /// How the process ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Fails, with the end of the log, if the process has ended.
    pub fn ensure_running(&mut self) -> Result<()> {
        let Some(status) = self.exit_status() else { return Ok(()) };
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(20)..].join("\n");
        Err(anyhow!("the process ended with {status}; {} ends:\n{tail}", self.log.display()))
    }

    /// Sends a signal by name, such as `TERM` or `STOP`.
    pub fn signal(&mut self, name: &str) -> Result<()> {
        self.ensure_running()?;
        let status =
            Command::new("/bin/sh").args(["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()]).status()?;
        ensure!(status.success(), "could not send signal {name}");
        Ok(())
    }

    /// Waits for the process to end by itself.
    pub async fn wait(&mut self) -> Result<ExitStatus> {
        eventually("the process to end", || std::future::ready(self.exit_status().context("still running"))).await
    }

    /// All output so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // Waiting closes the pipe first.
        let _ = self.watchdog.wait();
    }
}

/// A private temporary directory that is removed when this value is dropped or this process ends.
#[derive(Debug)]
pub struct ScratchDir {
    path: PathBuf,
    watchdog: Child,
}

impl ScratchDir {
    /// Creates one in the system's temporary directory.
    pub fn new() -> Result<Self> {
        Self::new_in(&std::env::temp_dir())
    }

    /// Creates one in `parent`.
    pub fn new_in(parent: &Path) -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let dir = tempfile::Builder::new()
            .prefix("testbed-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(std::path::absolute(parent)?)
            .with_context(|| format!("creating a directory in {}", parent.display()))?;
        // The second pass catches what a dying process wrote during the first.
        let watchdog = watchdog(r#"rm -rf -- "$1"; sleep 1; rm -rf -- "$1""#, dir.path())?;
        Ok(Self { path: dir.keep(), watchdog })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.path).is_ok() {
            let _ = self.watchdog.kill();
        }
        let _ = self.watchdog.wait();
    }
}
