//! The analyses behind `can-run`, `check`, `diff`, `doctor`, `pick`, `topo` and `--redact`. Each one takes snapshots
//! and returns a typed result, without accessing the machine.

mod can_run;
mod check;
mod diff;
mod doctor;
mod pick;
mod processes;
mod redact;
#[cfg(test)]
mod tests;
mod topo;

pub use can_run::{CanRun, FileVerdict, PackageVerdict, can_run, toolkit_name};
pub use check::{Check, CheckFailure};
pub use diff::{Comparison, Difference, Outliers, Subject, compare, compare_gpus, outliers};
pub use doctor::{Diagnosis, GpuDiagnosis, diagnose};
pub use pick::{Pick, PickError, VULKAN_VARIABLE, pick};
pub use processes::compute_processes;
pub use redact::Redactor;
pub use topo::{Link, nearest_nic};
