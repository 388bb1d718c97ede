//! Runs a command beside a control plane and the simulators.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::{Args, Parser};
use testbed::{AstsController, Authority, ControlPlane, Nodes, Options, Programs, free_port, pd};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

/// A real Kubernetes control plane on loopback, with simulated nodes and PD.
#[derive(Parser)]
enum Cli {
    /// Start everything, run a command, stop everything, and exit as the command did.
    ///
    /// The command gets KUBECONFIG, a PATH with kubectl, and these variables:
    ///   TESTBED_DIR                        logs; removed afterwards
    ///   TESTBED_PD_URL                     for --pd-url
    ///   TESTBED_PD_MEMBER_URL              for --pd-member-url
    ///   TESTBED_TLS_CERT, TESTBED_TLS_KEY  a serving certificate for 127.0.0.1
    ///   TESTBED_TLS_CA, TESTBED_CA_BUNDLE  its authority, as a file and in base64
    ///   TESTBED_PORT_1 to TESTBED_PORT_4   free ports
    #[command(verbatim_doc_comment)]
    Run(Run),
    /// Find or install etcd and Kubernetes, and print where they are.
    Install,
}

#[derive(Args)]
struct Run {
    /// Where to create the temporary directory.
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Start no controller manager, scheduler or nodes.
    #[arg(long)]
    no_controllers: bool,
    /// Install the Advanced StatefulSet CRD and simulate its controller.
    #[arg(long, conflicts_with = "no_controllers")]
    advanced_statefulset: bool,
    /// Simulate a running PD cluster with three members and three stores, and no pods.
    #[arg(long, value_name = "NAMESPACE/NAME")]
    seed: Vec<String>,
    /// The command and its arguments.
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match Cli::parse() {
        Cli::Run(args) => run(args).await,
        Cli::Install => install(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("testbed: {error:#}");
        ExitCode::from(125)
    })
}

fn install() -> Result<ExitCode> {
    let Programs { etcd, api_server, controller_manager, scheduler, kubectl } = Programs::find_or_install()?;
    for program in [etcd, api_server, controller_manager, scheduler, kubectl] {
        println!("{}", program.display());
    }
    Ok(ExitCode::SUCCESS)
}

async fn run(args: Run) -> Result<ExitCode> {
    let (program, arguments) = args.command.split_first().context("no command given")?;
    let pd = pd::Simulator::start()?;
    for cluster in &args.seed {
        let (namespace, name) = cluster.split_once('/').context("--seed takes NAMESPACE/NAME")?;
        pd.seed(namespace, name, &pd::Seed::default())?;
    }
    let parent = args.dir.unwrap_or_else(env::temp_dir);
    fs::create_dir_all(&parent).with_context(|| format!("creating {}", parent.display()))?;
    let plane =
        ControlPlane::start_in(&parent, Options { controllers: !args.no_controllers, audit_log: false }).await?;
    let _nodes = if args.no_controllers { None } else { Some(Nodes::start(&plane, &pd).await?) };
    let _asts = if args.advanced_statefulset { Some(AstsController::start(&plane).await?) } else { None };

    let mut command = Command::new(program);
    command.args(arguments).kill_on_drop(true);
    export(&mut command, &plane, &pd)?;
    // The terminal sends Ctrl-C to the command too, which may need the control plane while it cleans up.
    let _interrupts = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut child = command.spawn().with_context(|| format!("starting {program}"))?;
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            _ = terminate.recv() => if let Some(id) = child.id() {
                Command::new("/bin/sh").args(["-c", &format!("kill -s TERM {id}")]).status().await?;
            },
        }
    };
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

fn export(command: &mut Command, plane: &ControlPlane, pd: &pd::Simulator) -> Result<()> {
    // A directory with kubectl alone, so that nothing else on the user's PATH is shadowed.
    let bin = plane.dir().join("bin");
    fs::create_dir(&bin)?;
    std::os::unix::fs::symlink(&plane.programs().kubectl, bin.join("kubectl"))?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let authority = Authority::new()?;
    let tls = authority.issue(&["127.0.0.1", "localhost"])?.write_to(plane.dir().join("webhook-tls"))?;
    command
        .env("PATH", env::join_paths(std::iter::once(bin).chain(env::split_paths(&inherited)))?)
        .env("KUBECONFIG", plane.kubeconfig())
        .env("KUBECACHEDIR", plane.dir().join("kubectl-cache"))
        .env("TESTBED_DIR", plane.dir())
        .env("TESTBED_PD_URL", pd.url_template())
        .env("TESTBED_PD_MEMBER_URL", pd.member_url_template())
        .env("TESTBED_TLS_CERT", tls.cert)
        .env("TESTBED_TLS_KEY", tls.key)
        .env("TESTBED_TLS_CA", tls.ca)
        .env("TESTBED_CA_BUNDLE", authority.ca_bundle());
    for number in 1..=4 {
        command.env(format!("TESTBED_PORT_{number}"), free_port()?.to_string());
    }
    Ok(())
}
