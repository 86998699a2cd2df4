//! What users type to name a key, a condition or a device.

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
