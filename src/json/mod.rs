//! Decoding JSON that a tenant wrote: at a bounded cost, and around its faults.

pub mod cost;
pub mod decode;

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
