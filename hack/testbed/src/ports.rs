//! Free loopback ports.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::sync::Mutex;

use anyhow::{Context, Result};

use crate::background::lock;

/// Below the kernel's ephemeral range, so no outgoing connection takes a port while its server restarts.
const PORTS: Range<u16> = 12_000..32_000;

/// A port that is free on 127.0.0.1 now, and that this process has not been given before.
pub fn free_port() -> Result<u16> {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut given = lock(&GIVEN);
    std::iter::repeat_with(|| fastrand::u16(PORTS))
        .take(1000)
        .find(|&port| given.insert(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .context("no free port on 127.0.0.1")
}
