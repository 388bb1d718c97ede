//! Running a container's command as an unprivileged process on stand-in directories.
//!
//! This keeps honest scripts off the host's files and network. It is no defence against hostile ones.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::{Container, Pod};
use kube::ResourceExt;

use super::paths::PathMap;
use super::status::pod_ip;
use super::volumes::{Caches, Content, Files, expand};
use crate::{Process, ScratchDir};

const NOBODY: u32 = 65534;
const SERVERS: [&str; 4] = ["/pd-server", "/tikv-server", "/tidb-server", "/tiflash/tiflash"];
/// A server only leaves its command line behind, for the simulator to act on.
const SERVER_STUB: &str = r#"printf '%s\0' "$0" "$@" >"$TESTBED_ARGV""#;
const OFFLINE_STUB: &str = r#"echo "${0##*/}: simulated pods have no network" >&2; exit 1"#;
const TOOL_STUBS: [(&str, &str); 8] = [
    ("nslookup", r#"printf 'Name: %s\nAddress: %s\n' "$1" "$TESTBED_POD_IP""#),
    ("getent", r#"echo "$TESTBED_POD_IP $2""#),
    ("dig", r#"echo "$TESTBED_POD_IP""#),
    ("hostname", r#"case "${1:-}" in -i | -I) echo "$TESTBED_POD_IP" ;; *) echo "$HOSTNAME" ;; esac"#),
    ("sysctl", ":"),
    ("curl", OFFLINE_STUB),
    ("wget", OFFLINE_STUB),
    ("nc", OFFLINE_STUB),
];

/// The directory tree of all nodes.
pub(super) struct Host {
    dir: ScratchDir,
    /// Whom scripts run as, if this process is root.
    user: Option<u32>,
}

impl Host {
    pub fn new() -> Result<Self> {
        let dir = ScratchDir::new()?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
        let path = dir.path().display().to_string();
        ensure!(path.chars().all(is_plain), "{path} cannot be pasted into scripts; set TMPDIR to a plainer path");
        let user = (dir.path().metadata()?.uid() == 0).then_some(NOBODY);
        let host = Self { dir, user };
        // Root keeps the directory, and only the scripts' group may enter it.
        lchown(host.dir.path(), None, user)?;
        fs::set_permissions(host.dir.path(), Permissions::from_mode(0o710))?;
        host.make_dir(&host.path("logs"))?;
        for (name, body) in SERVERS.map(|server| (file_name(server), SERVER_STUB)).into_iter().chain(TOOL_STUBS) {
            host.write(&host.path("bin").join(name), format!("#!/bin/sh\n{body}\n").as_bytes())?;
        }
        Ok(host)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn volumes_dir(&self) -> PathBuf {
        self.path("volumes")
    }

    pub fn pod_dir(&self, pod: &Pod) -> PathBuf {
        self.path("pods").join(pod.uid().unwrap_or_default())
    }

    pub fn log_file(&self, namespace: &str, pod: &str) -> PathBuf {
        self.path("logs").join(format!("{namespace}_{pod}"))
    }

    fn log_of(&self, pod: &Pod) -> PathBuf {
        self.log_file(&pod.namespace().unwrap_or_default(), &pod.name_any())
    }

    pub fn log(&self, pod: &Pod, line: &str) {
        if let Ok(mut file) = fs::File::options().create(true).append(true).open(self.log_of(pod)) {
            let _ = writeln!(file, "{line}");
        }
    }

    fn make_dir(&self, path: &Path) -> io::Result<()> {
        if path.exists() {
            return Ok(());
        }
        path.parent().map_or(Ok(()), |parent| self.make_dir(parent))?;
        fs::create_dir(path)?;
        lchown(path, self.user, self.user)
    }

    /// Replaces a file at once, so that a running script never reads half of it.
    pub fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let parent = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        self.make_dir(parent)?;
        let mut file = tempfile::NamedTempFile::new_in(parent)?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(Permissions::from_mode(0o755))?;
        lchown(file.path(), self.user, self.user)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn empty_dir(dir: &Path) -> io::Result<()> {
    fs::read_dir(dir)?.try_for_each(|entry| {
        let entry = entry?;
        if entry.file_type()?.is_dir() { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) }
    })
}

/// One start of one container.
pub(super) struct Sandbox {
    /// Its own files, which the next start does not see.
    dir: PathBuf,
    pub paths: PathMap,
    /// The directory and size of each PersistentVolume that it mounts.
    pub claimed: Vec<(PathBuf, u64)>,
    /// What each projected volume held when it was last written.
    projected: Vec<(String, Files)>,
}

impl Sandbox {
    /// Lays out the container's mounts. Like the kubelet, it needs all of the pod's volumes, mounted here or not.
    pub fn prepare(host: &Host, caches: &Caches, pod: &Pod, container: &Container) -> Result<Self> {
        let dir = host.pod_dir(pod).join("containers").join(&container.name);
        let _ = fs::remove_dir_all(&dir);
        let mut sandbox = Self { dir, paths: PathMap::default(), claimed: Vec::new(), projected: Vec::new() };
        host.make_dir(&sandbox.dir.join("root"))?;
        for server in SERVERS {
            sandbox.paths.insert(server, &host.path("bin").join(file_name(server)));
        }
        for volume in pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten()) {
            let content = caches.content(pod, volume).map_err(|why| anyhow!(why))?;
            for mount in container.volume_mounts.iter().flatten().filter(|mount| mount.name == volume.name) {
                let source = match &content {
                    Content::Projected(_) => sandbox.dir.join("projected").join(&volume.name),
                    Content::Claimed { volume, .. } => host.volumes_dir().join(volume),
                    Content::Scratch => host.pod_dir(pod).join("volumes").join(&volume.name),
                };
                let target = mount.sub_path.iter().fold(source.clone(), |path, sub_path| path.join(sub_path));
                host.make_dir(if matches!(content, Content::Projected(_)) { &source } else { &target })?;
                sandbox.paths.insert(&mount.mount_path, &target);
                match content {
                    Content::Projected(_) => sandbox.projected.push((volume.name.clone(), Files::new())),
                    Content::Claimed { capacity, .. } => sandbox.claimed.push((source, capacity)),
                    Content::Scratch => {}
                }
            }
        }
        sandbox.refresh(host, caches, pod)?;
        Ok(sandbox)
    }

    /// Brings projected volumes up to date. One whose source has gone keeps its files.
    pub fn refresh(&mut self, host: &Host, caches: &Caches, pod: &Pod) -> io::Result<()> {
        for (name, written) in &mut self.projected {
            let volume = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten()).find(|v| v.name == *name);
            let Some(Ok(Content::Projected(files))) = volume.map(|volume| caches.content(pod, volume)) else {
                continue;
            };
            let dir = self.dir.join("projected").join(&name);
            for (path, bytes) in files.iter().filter(|(path, bytes)| written.get(*path) != Some(bytes)) {
                let rewritten = str::from_utf8(bytes).map(|text| self.paths.to_host(text));
                host.write(&dir.join(path), rewritten.as_ref().map_or(bytes, |text| text.as_bytes()))?;
            }
            for path in written.keys().filter(|path| !files.contains_key(*path)) {
                fs::remove_file(dir.join(path))?;
            }
            *written = files;
        }
        Ok(())
    }

    /// Starts the container's command; `None` if it has none, since there is no image to supply one.
    pub fn execute(&self, host: &Host, caches: &Caches, pod: &Pod, container: &Container) -> Result<Option<Process>> {
        let env = caches.environment(pod, container).map_err(|why| anyhow!(why))?;
        let Some(words) = &container.command else { return Ok(None) };
        let words = words.iter().chain(container.args.iter().flatten());
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", r#"exec "$@""#, "sh"])
            .args(words.map(|word| self.paths.to_host(&expand(word, &env))))
            .current_dir(self.dir.join("root"))
            .env_clear()
            .env("HOSTNAME", pod.name_any())
            .envs(env.iter().map(|(name, value)| (name, self.paths.to_host(value))))
            .env("PATH", format!("{}:/usr/bin:/bin", host.path("bin").display()))
            .env("TESTBED_ARGV", self.dir.join("root/argv"))
            .env("TESTBED_POD_IP", pod_ip(pod));
        if let Some(user) = host.user {
            command.uid(user).gid(user);
        }
        Process::spawn(&mut command, host.log_of(pod)).context("running the container's command").map(Some)
    }

    /// The command line of the server that the script reached, if it reached one.
    pub fn argv(&self) -> Option<Vec<String>> {
        let words = fs::read(self.dir.join("root/argv")).ok()?;
        Some(String::from_utf8_lossy(&words).split_terminator('\0').map(String::from).collect())
    }

    /// Where a path that a server was given lies. One that is on no volume is in the container's own files.
    pub fn locate(&self, host: &Host, path: &str) -> PathBuf {
        let path = Path::new(path);
        let names = |path: &Path| path.components().filter(|c| matches!(c, Component::Normal(_))).collect::<PathBuf>();
        match path.strip_prefix(host.dir.path()) {
            Ok(inside) => host.dir.path().join(names(inside)),
            Err(_) => self.dir.join("root").join(names(path)),
        }
    }
}
