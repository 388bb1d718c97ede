//! An admission webhook and a small controller for `TidbCluster`.
//!
//! The library exists for the project's own binary, tests and fuzzers. It is not a stable API.
//! Each module imports only those above it.

#![doc(hidden)]

// Pure: no client, socket, clock or runtime.
pub mod api;

pub mod facts;

pub mod policy;

pub mod safety;

pub mod defaults;

pub mod rules;

pub mod verdict;

// The shell around them.
pub mod tls;

pub mod quota;

pub mod http;

pub mod ops;

pub mod kubernetes;

pub mod pd;

pub mod gather;

pub mod webhook;

pub mod controller;

pub mod cli;

#[cfg(test)]
mod testing;
