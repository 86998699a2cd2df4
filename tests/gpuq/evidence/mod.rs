//! A check passes only if a reading supports it, and a reported value is either correct or unknown.

mod figures;
mod health_inputs;
mod kernel_log;
mod snapshots;
mod startup;
mod sysman;

/// The sysfs directory of the first GPU of a mock machine.
const FIRST: &str = "sys/bus/pci/devices/0000:13:00.0";
/// The sysfs directory of the second GPU.
const SECOND: &str = "sys/bus/pci/devices/0000:23:00.0";
