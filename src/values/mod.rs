//! The small values that everything else is made of, and the words for messages.

mod digest;
pub mod duration;
pub mod image;
mod ordinals;
mod quantity;
pub mod text;
pub mod version;

pub use digest::Digest;
pub use ordinals::{MAX_SLOTS, Ordinals, Slots, parse_slots};
pub use quantity::Quantity;

/// Labels, annotations and node selectors.
pub type StringMap = std::collections::BTreeMap<String, String>;
