//! Reports which GPUs a machine has, what they can do, and why a GPU cannot be used. The library supports NVIDIA, AMD
//! and Intel GPUs, and needs no vendor SDK.
//!
//! # Main types
//!
//! - A [`Survey`] specifies which data to collect from this machine. [`Survey::run`] collects the data.
//! - A [`Snapshot`] is the result of a survey. It can be [saved](Snapshot::to_json) as JSON and
//!   [loaded](Snapshot::from_json) on another machine.
//! - A [`DeviceReport`] holds the data of one GPU in a snapshot.
//! - A [`Key`] names one property of a GPU, such as [`keys::MEMORY_TOTAL`]. [`DeviceReport::get`] returns the key's
//!   value, or a [`Missing`] that explains why there is no value.
//! - A [`Backend`] is the kernel, or a library such as NVML or CUDA, from which the data is read. If a backend fails,
//!   the survey still succeeds, and [`Snapshot::failures`] reports the failure.
//!
//! The following analyses work on any snapshot, including a saved one: [`diagnose`] explains why a GPU cannot be used,
//! [`pick`] selects GPUs for a job, [`compare`] finds the differences between two snapshots, [`can_run`] reports
//! whether a GPU can run compiled code, and [`Check`] tests whether the GPUs meet a condition.
//!
//! # Example
//!
//! ```no_run
#![doc = include_str!("../examples/list.rs")]
//! ```
//!
//! # Child processes
//!
//! Each backend runs in a child process, so a driver that crashes or hangs cannot crash or block your program. By
//! default, the child processes are copies of your program, which must therefore call [`init`] at the start of `main`.
//! Code that has no `main` of its own, such as a plugin or a test, can use [`Survey::probe_program`] instead to run the
//! backends in an installed `gpuq`.
//!
//! The library prints nothing, and never exits the calling process.
#![deny(missing_docs)]
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "only the command line uses some items"))]
#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

// Each module imports only the modules that are declared above it here. See docs/architecture.md for an overview.
mod model;

mod os;

mod runner;

mod backend;

mod code;

mod environment;

mod vendor_spec;

mod catalogue;

mod diagnosis;
mod format;
mod query;

mod analysis;
mod survey;

#[cfg(feature = "cli")]
#[doc(hidden)]
#[allow(clippy::exit, reason = "only the command line may end the process")]
pub mod cli;

#[cfg(test)]
mod testing;

pub use analysis::{
    CanRun, Check, CheckFailure, Diagnosis, Difference, FileVerdict, GpuDiagnosis, Link, Outliers, Pick, PickError,
    Redactor, Subject, can_run, compare, compare_gpus, diagnose, outliers, pick,
};
pub use code::CodeFile;
pub use diagnosis::Standing;
pub use environment::GpuCode;
pub use model::{
    Arch, Backend, BackendReport, DeviceReport, DeviceType, Driver, Error, ErrorKind, Finding, Health, Host, Key,
    KeyInfo, KeyType, Missing, MissingKind, Nature, Nic, Os, PciAddress, Process, Record, Rejected, Reservation,
    RuntimeIndex, Severity, Snapshot, Status, Unit, Value, Vendor,
};
pub use query::{Condition, DeviceSelector, Field, Selection};
pub use survey::{Survey, init};
pub use vendor_spec::Verdict;

/// Compiles the examples in `docs/library.md` as doctests.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

/// A constant for each key. The vendor-independent keys, such as `MEMORY_TOTAL`, are at the top level, and are also
/// called common keys. Each backend's own keys are in a submodule, such as `cuda`.
///
/// A misspelled key is a compile error:
///
/// ```compile_fail,E0425
/// let key = gpuq::keys::MEMORY_TOTL;
/// ```
pub mod keys {
    pub use crate::backend::*;
    pub use crate::catalogue::{all, find};
    pub use crate::model::keys::*;
    pub use crate::model::test_keys as test;
    pub use crate::vendor_spec::intel::sycl_keys as sycl;
}
