//! The Kubernetes API as the webhook and the controller both use it: the connection, objects, watches and Leases.

mod collection;
mod connection;
pub mod leader;
mod object;
pub mod watch;

pub use collection::{ApiError, Collection};
pub use connection::Connection;
pub use object::{Kind, List, Object, part};
