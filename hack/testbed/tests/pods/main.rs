//! The simulated nodes and Advanced StatefulSet controller, on one real control plane.

mod asts;
mod nodes;

use anyhow::{Result, ensure};
use testbed::pd::Simulator;
use testbed::{ControlPlane, Nodes, Options, eventually};
use tokio::sync::OnceCell;

struct World {
    plane: ControlPlane,
    pd: Simulator,
    nodes: Nodes,
}

async fn world() -> Result<&'static World> {
    static WORLD: OnceCell<World> = OnceCell::const_new();
    WORLD
        .get_or_try_init(|| async {
            let (plane, pd) = (ControlPlane::start(Options::default()).await?, Simulator::start()?);
            let nodes = Nodes::start(&plane, &pd).await?;
            Ok(World { plane, pd, nodes })
        })
        .await
}

impl World {
    /// Runs kubectl with arguments that contain no spaces.
    async fn kubectl(&self, line: &str) -> Result<String> {
        self.plane.kubectl(&line.split(' ').collect::<Vec<_>>()).await?.ok()
    }

    async fn get(&self, objects: &str, path: &str) -> Result<String> {
        self.kubectl(&format!("get {objects} -o jsonpath={{{path}}}")).await
    }

    async fn expect(&self, objects: &str, path: &str, expected: &str) -> Result<()> {
        eventually(&format!("{path} of {objects} to be {expected:?}"), || async {
            let actual = self.get(objects, path).await?;
            ensure!(actual == expected, "it is {actual:?}");
            Ok(())
        })
        .await
    }
}

async fn until(what: &str, holds: impl Fn() -> bool) -> Result<()> {
    eventually(what, || async {
        ensure!(holds(), "not yet");
        Ok(())
    })
    .await
}
