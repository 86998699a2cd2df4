//! Pieces of the shell commands that remedies suggest.

use crate::model::{DeviceReport, Host};

/// Returns the argument that selects a GPU in a suggested command: the PCI address, or a placeholder if it is unknown.
pub fn gpu_argument(gpu: &DeviceReport) -> String {
    gpu.address().map_or("GPU_ID".into(), |address| address.to_string())
}

/// Returns a command that needs administrator rights, in the form for the host's operating system.
pub fn as_admin(host: &Host, command: &str) -> String {
    if host.is_windows() { format!("{command} as an administrator") } else { format!("sudo {command}") }
}
