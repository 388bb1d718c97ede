//! The open connections of one port: how long each may dawdle, and which one goes when there are too many.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

/// From a request's first byte, or from the connection's start, to the end of its headers.
const HEADERS: Duration = Duration::from_secs(5);
const CHECK_PERIOD: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Idle,
    Receiving,
    Answering,
}

pub struct Conversation {
    pub peer: IpAddr,
    phase: Mutex<(Phase, Instant)>,
    evicted: CancellationToken,
}

impl Conversation {
    fn phase(&self) -> (Phase, Instant) {
        *self.phase.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn enter(&self, phase: Phase) {
        *self.phase.lock().unwrap_or_else(PoisonError::into_inner) = (phase, Instant::now());
    }

    pub fn hear(&self, bytes: &[u8]) {
        if !bytes.is_empty() && self.phase().0 == Phase::Idle {
            self.enter(Phase::Receiving);
        }
    }

    /// Ends when the connection must be closed. hyper has one timeout for both idling and headers, so it cannot serve.
    pub async fn overstays(&self, idle: Duration) {
        let dawdles = async {
            loop {
                match self.phase() {
                    (Phase::Idle, since) if since.elapsed() > idle => return,
                    (Phase::Receiving, since) if since.elapsed() > HEADERS => return,
                    _ => sleep(CHECK_PERIOD).await,
                }
            }
        };
        self.evicted.run_until_cancelled(dawdles).await;
    }
}

pub struct Conversations {
    most: usize,
    open: Vec<Weak<Conversation>>,
}

impl Conversations {
    pub fn new(most: usize) -> Self {
        Self { most, open: Vec::new() }
    }

    /// A newcomer always gets in. If need be, the address with the most connections loses the one it needs least.
    pub fn admit(&mut self, peer: IpAddr) -> Arc<Conversation> {
        self.open.retain(|one| one.upgrade().is_some_and(|one| !one.evicted.is_cancelled()));
        if self.open.len() >= self.most {
            let open: Vec<_> = self.open.iter().filter_map(Weak::upgrade).collect();
            let mut held = HashMap::<_, usize>::new();
            open.iter().for_each(|one| *held.entry(one.peer).or_default() += 1);
            let dispensability = |one: &&Arc<Conversation>| {
                let (phase, since) = one.phase();
                (held[&one.peer], phase != Phase::Answering, Reverse(since))
            };
            open.iter().max_by_key(dispensability).into_iter().for_each(|one| one.evicted.cancel());
        }
        let phase = Mutex::new((Phase::Receiving, Instant::now()));
        let connection = Arc::new(Conversation { peer, phase, evicted: CancellationToken::new() });
        self.open.push(Arc::downgrade(&connection));
        connection
    }
}
