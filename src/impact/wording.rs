//! What happens to one component, and how that is put in a line.

use serde::Serialize;

use crate::cluster::Component;
use crate::values::text::list;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Impact {
    pub component: Component,
    pub restarts: u64,
    pub removes: u64,
    pub adds: u64,
    pub causes: Vec<String>,
    /// Why the database does not serve meanwhile, if it does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unavailable: Option<String>,
}

impl Impact {
    /// Each verb that applies, with its sign in a plan and its number of pods.
    pub fn steps(&self) -> impl Iterator<Item = (char, &'static str, u64)> {
        let all = [('~', "restarts", self.restarts), ('-', "removes", self.removes), ('+', "adds", self.adds)];
        all.into_iter().filter(|(.., pods)| *pods > 0)
    }

    /// `restarts 3 PD, 3 TiKV; removes 1 TiDB (spec.tidb.replicas, spec.version)`, with the gravest part first.
    pub fn summary(all: &[Self]) -> String {
        let of = |verb: &str| {
            let steps = all.iter().flat_map(|one| one.steps().map(move |step| (one.component, step)));
            let pods =
                steps.filter(|(_, step)| step.1 == verb).map(|(component, step)| format!("{} {component}", step.2));
            Some(pods.collect::<Vec<_>>().join(", "))
                .filter(|pods| !pods.is_empty())
                .map(|pods| format!("{verb} {pods}"))
        };
        let outage = all.iter().find_map(Self::outage);
        let parts: Vec<_> = [outage, of("restarts"), of("removes"), of("adds")].into_iter().flatten().collect();
        let causes: std::collections::BTreeSet<_> = all.iter().flat_map(|one| &one.causes).collect();
        format!("{} ({})", parts.join("; "), list(causes))
    }

    pub fn outage(&self) -> Option<String> {
        self.unavailable.as_ref().map(|why| format!("the database will be unavailable, since {why}"))
    }
}
