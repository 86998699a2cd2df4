//! What is particular to each vendor: its masks, the parts of its cards, its chips, its links, its health, the code
//! that it runs and its findings.
//!
//! All of it is a function of a snapshot, and is compiled on every system.

mod amd;
pub mod architectures;
mod c_number;
pub mod health;
pub mod intel;
mod nvidia;
mod shared_memory;
mod spec;
mod verdict;

pub use shared_memory::RULES as SHARED_MEMORY_RULES;
pub use spec::{Fabric, Knowledge, Listing, NodeAdvice};
pub use verdict::{Judgement, Verdict};

use crate::model::Vendor;

pub static ALL: &[&dyn Knowledge] = &[&nvidia::Nvidia, &amd::Amd, &intel::Intel];

/// A vendor with no runtime of its own has none.
pub fn of(vendor: Vendor) -> Option<&'static dyn Knowledge> {
    ALL.iter().copied().find(|knowledge| knowledge.vendor() == vendor)
}
