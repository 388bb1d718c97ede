//! The Kubernetes API as the webhook and the controller both use it: the connection, objects and watches.

mod connection;
mod object;
pub mod watch;

pub use connection::Connection;
pub use object::{Kind, Object, Page, part};
