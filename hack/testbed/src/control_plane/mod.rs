//! A real etcd, API server, controller manager and scheduler.

mod launch;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use hyper::Request;
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::background::lock;
use crate::{Kubectl, Output, Process, Programs, ScratchDir, eventually};
use launch::Launch;

/// Another program may take a port between our choosing it and the server binding it.
const ATTEMPTS: usize = 4;

/// What to start.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Run the controller manager and the scheduler. Without them nothing makes pods or collects garbage.
    pub controllers: bool,
    /// Record every write, and every request for a TidbCluster: see [`ControlPlane::audit_events`].
    pub audit_log: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { controllers: true, audit_log: false }
    }
}

/// A running control plane with RBAC. It stops when dropped, and when this process ends in any way.
pub struct ControlPlane {
    // Fields drop in this order: clients before their servers, and the directory last.
    controllers: Mutex<Vec<Process>>,
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Process>,
    launch: Launch,
    kubectl: Kubectl,
    _dir: ScratchDir,
}

impl ControlPlane {
    /// Starts one in a temporary directory and waits until it is ready, installing the programs if need be.
    pub async fn start(options: Options) -> Result<Self> {
        Self::start_in(&std::env::temp_dir(), options).await
    }

    /// Like [`Self::start`], with the temporary directory inside `parent`.
    pub async fn start_in(parent: &Path, options: Options) -> Result<Self> {
        let programs = tokio::task::spawn_blocking(Programs::find_or_install).await??;
        let mut attempt = 1;
        loop {
            match Self::try_start(programs.clone(), parent, options).await {
                Err(error) if attempt < ATTEMPTS && format!("{error:#}").contains("address already in use") => {
                    attempt += 1;
                }
                outcome => return outcome,
            }
        }
    }

    async fn try_start(programs: Programs, parent: &Path, options: Options) -> Result<Self> {
        let dir = ScratchDir::new_in(parent)?;
        let kubectl = Kubectl { program: programs.kubectl.clone(), kubeconfig: dir.path().join("kubeconfig") };
        let launch = Launch::prepare(programs, options, dir.path())?;
        let etcd = Mutex::new(launch.etcd()?);
        let plane =
            Self { controllers: Mutex::default(), api_server: Mutex::default(), etcd, launch, kubectl, _dir: dir };
        plane.start_api_server().await?;
        if options.controllers {
            *lock(&plane.controllers) = plane.launch.controllers()?;
            plane.wait_for("/api/v1/namespaces/default/serviceaccounts/default").await?;
            plane.wait_for("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler").await?;
        }
        Ok(plane)
    }

    /// Waits until `path` can be read, but no longer than every server lives.
    async fn wait_for(&self, path: &str) -> Result<()> {
        let client = self.client()?;
        eventually(path, || async {
            let reply = client.request_text(Request::get(path).body(Vec::new())?).await;
            match self.ensure_running() {
                Ok(()) => Ok(reply.map(|_| Ok(()))?),
                Err(ended) => Ok(Err(ended)),
            }
        })
        .await?
    }

    fn ensure_running(&self) -> Result<()> {
        lock(&self.etcd).ensure_running()?;
        lock(&self.api_server).iter_mut().try_for_each(Process::ensure_running)?;
        lock(&self.controllers).iter_mut().try_for_each(Process::ensure_running)
    }

    /// The directory with the servers' logs. Tests may put their own files in it.
    pub fn dir(&self) -> &Path {
        &self.launch.dir
    }

    /// The programs in use.
    pub fn programs(&self) -> &Programs {
        &self.launch.programs
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubectl.kubeconfig
    }

    /// A new administrator's client, which lives as long as the calling runtime.
    pub fn client(&self) -> Result<Client> {
        Ok(Client::try_from(self.config()?)?)
    }

    pub(crate) fn config(&self) -> Result<Config> {
        let mut config = Config::new(self.launch.server_url().parse()?);
        config.root_cert = Some(vec![CertificateDer::from_pem_slice(self.launch.identity.ca_pem.as_bytes())?.to_vec()]);
        config.auth_info.token = Some(self.launch.token.clone().into());
        Ok(config)
    }

    /// A kubeconfig for a ServiceAccount, which is created if it is missing. Its namespace must exist.
    pub async fn kubeconfig_for(&self, namespace: &str, service_account: &str) -> Result<PathBuf> {
        let created = self.kubectl(&["create", "serviceaccount", service_account, "-n", namespace]).await?;
        if !created.stderr.contains("already exists") {
            created.ok()?;
        }
        let token =
            self.kubectl(&["create", "token", service_account, "-n", namespace, "--duration=24h"]).await?.ok()?;
        self.launch.write_kubeconfig(&format!("kubeconfig_{namespace}_{service_account}"), token.trim(), namespace)
    }

    /// Runs kubectl as the administrator.
    pub async fn kubectl(&self, args: &[&str]) -> Result<Output> {
        self.kubectl.run(args, None).await
    }

    /// Runs kubectl as the administrator, with `input` on its standard input.
    pub async fn kubectl_with_input(&self, args: &[&str], input: &str) -> Result<Output> {
        self.kubectl.run(args, Some(input)).await
    }

    /// kubectl for another kubeconfig, such as one from [`Self::kubeconfig_for`].
    pub fn kubectl_as(&self, kubeconfig: &Path) -> Kubectl {
        Kubectl { kubeconfig: kubeconfig.into(), ..self.kubectl.clone() }
    }

    /// `kubectl apply` of YAML or JSON that is expected to succeed.
    pub async fn apply(&self, manifest: &str) -> Result<()> {
        self.kubectl_with_input(&["apply", "-f", "-"], manifest).await?.ok().map(drop)
    }

    /// Installs the CRDs in a file and waits until they are served.
    pub async fn install_crds(&self, file: impl AsRef<Path>) -> Result<()> {
        let file = file.as_ref();
        let text = std::fs::read_to_string(file).with_context(|| format!("reading {}", file.display()))?;
        self.install_crds_from(&text).await
    }

    /// Installs the CRDs in `manifest` and waits until they are served.
    pub async fn install_crds_from(&self, manifest: &str) -> Result<()> {
        // Server-side, because large CRDs do not fit into the annotation of a client-side apply.
        let apply = ["apply", "--server-side", "--force-conflicts", "-o", "name", "-f", "-"];
        let names = self.kubectl_with_input(&apply, manifest).await?.ok()?;
        for name in names.lines().filter_map(|line| line.strip_prefix("customresourcedefinition.apiextensions.k8s.io/"))
        {
            eventually(name, || async { self.kubectl(&["get", name, "--all-namespaces"]).await?.ok() }).await?;
        }
        Ok(())
    }

    /// Kills the API server.
    pub fn stop_api_server(&self) {
        lock(&self.api_server).take();
    }

    /// Starts the API server, on the same port every time, and waits until it is ready.
    pub async fn start_api_server(&self) -> Result<()> {
        if lock(&self.api_server).is_none() {
            *lock(&self.api_server) = Some(self.launch.api_server()?);
        }
        self.wait_for("/readyz").await?;
        self.wait_for("/api/v1/namespaces/default").await
    }

    /// Kills the API server and starts it again.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.stop_api_server();
        self.start_api_server().await
    }

    /// Discards etcd's history. The API server caches some history of its own, so restart it too to expire watches.
    pub async fn compact(&self) -> Result<()> {
        let etcd = Client::try_from(Config::new(self.launch.etcd_url.parse()?))?;
        let post = |path: &str, body: Value| Request::post(path).body(body.to_string().into_bytes());
        let status: Value = etcd.request(post("/v3/maintenance/status", json!({}))?).await?;
        let compaction = json!({"revision": status["header"]["revision"], "physical": true});
        match etcd.request_text(post("/v3/kv/compaction", compaction)?).await {
            Err(error) if !format!("{error:?}").contains("has been compacted") => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// The `audit.k8s.io/v1` events so far, oldest first. Needs [`Options::audit_log`].
    ///
    /// An event is written just after its reply is sent, so poll for the one you expect.
    pub fn audit_events(&self) -> Result<Vec<Value>> {
        let log = std::fs::read_to_string(self.dir().join("audit.log")).context("reading the audit log; is it on?")?;
        let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| Ok(serde_json::from_str(line)?)).collect()
    }
}
