//! Parses and evaluates the queries that users type.
//!
//! A [`Field`] names a key, a [`Condition`] compares a field with a value, and a [`DeviceSelector`] names devices. A
//! [`Selection`] combines them to choose devices from a snapshot.

mod compare;
mod condition;
mod device_selector;
mod field;
mod field_names;
mod from_str;
mod guess;
mod operand;
mod plausibility;
mod selection;

pub use condition::Condition;
pub use device_selector::DeviceSelector;
pub use field::Field;
pub use selection::Selection;
