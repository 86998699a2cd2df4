//! Which GPUs a machine has, what they can do, and why one cannot be used: Intel, AMD and NVIDIA, with no SDK.
//!
//! A [`Survey`] looks at this machine once, and gives a [`Snapshot`] with a [`DeviceReport`] for each card. All else is
//! a function of a snapshot, and works as well on one that was [saved](Snapshot::to_json) elsewhere: [`diagnose`],
//! [`pick`], [`compare`], [`can_run`] and [`Check`].
//!
//! ```no_run
#![doc = include_str!("../examples/list.rs")]
//! ```
//!
//! The vendors' libraries run in child processes, so a program must call [`init`] first in its `main`. The library
//! prints nothing, and never ends the program.
#![deny(missing_docs)]
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "only the command line uses some items"))]
#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

// Each module imports only those above it. docs/architecture.md is the map.
mod model;

mod os;

mod runner;

mod backend;

mod code;

mod vendor_spec;

mod catalogue;

mod diagnosis;
mod format;
mod query;

mod analysis;
mod survey;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(test)]
mod testing;

pub use analysis::{
    CanRun, Check, CheckFailure, Diagnosis, Difference, FileVerdict, GpuDiagnosis, Link, Outliers, Pick, PickError,
    Redactor, Subject, can_run, compare, compare_gpus, diagnose, outliers, pick,
};
pub use code::{CodeFile, GpuCode};
pub use diagnosis::Standing;
pub use model::{
    Arch, Backend, BackendReport, DeviceReport, DeviceType, Driver, Error, ErrorKind, Finding, Health, Host, Key,
    KeyInfo, KeyType, Missing, MissingKind, Nature, Nic, Os, PciAddress, Process, Record, Rejected, RuntimeIndex,
    Severity, Snapshot, Status, Unit, Value, Vendor,
};
pub use query::{Condition, DeviceSelector, Field, Selection};
pub use survey::{Survey, init};
pub use vendor_spec::Verdict;

/// The examples of the manual are compiled with the tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

/// A constant for each key. The common keys are here, and each backend's own are in its module.
///
/// A misspelt one does not compile:
///
/// ```compile_fail,E0425
/// let key = gpuq::keys::MEMORY_TOTL;
/// ```
pub mod keys {
    pub use crate::backend::*;
    pub use crate::catalogue::{all, find};
    pub use crate::model::keys::*;
    pub use crate::vendor_spec::intel::sycl_keys as sycl;
}
