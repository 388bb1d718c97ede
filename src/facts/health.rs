//! Whether a member serves. Either witness alone can be wrong, so it takes two that agree.
//!
//! PD shows a killed store as Up for 20 s, and healthy ones as Disconnected after an election. A pod is Ready while
//! its server hangs, and unready when its node loses the API server. Our own failure to reach a member is no witness.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Serving,
    /// It serves nobody, so restarting it disrupts nothing.
    Down,
    /// It counts for nothing, and is protected as if it were serving.
    Unknown,
}

/// What Kubernetes says of a member's server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodState {
    /// There is no pod, or the server's container is not running.
    NotRunning,
    /// It runs, and does not listen or is being stopped.
    Unready,
    /// It listened when its node was last heard from.
    OutOfTouch,
    Ready,
}

impl Health {
    /// `pod` is `None` where only PD can speak, as for a member that another TidbCluster runs. `pd_hears_it` is `None`
    /// where PD has no leader, does not answer or cannot tell.
    pub fn of(pod: Option<PodState>, pd_hears_it: Option<bool>) -> Self {
        match (pod, pd_hears_it) {
            (None | Some(PodState::Ready), Some(true)) => Self::Serving,
            (None | Some(PodState::NotRunning | PodState::Unready), Some(false)) => Self::Down,
            (Some(PodState::NotRunning), None) => Self::Down,
            _ => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Health::{Down, Serving, Unknown};
    use super::*;

    #[test]
    fn the_witnesses_must_agree() {
        // PD hears it, PD misses it, PD says nothing.
        let table = [
            (Some(PodState::Ready), [Serving, Unknown, Unknown]),
            (Some(PodState::OutOfTouch), [Unknown, Unknown, Unknown]),
            (Some(PodState::Unready), [Unknown, Down, Unknown]),
            (Some(PodState::NotRunning), [Unknown, Down, Down]),
            (None, [Serving, Down, Unknown]),
        ];
        for (pod, expected) in table {
            assert_eq!([Some(true), Some(false), None].map(|pd| Health::of(pod, pd)), expected, "{pod:?}");
        }
    }
}
