//! The interface to the operating system: host information, the GPU list, library loading and worker processes.
//!
//! The files in this directory define the shared types. `linux/`, `windows/` and `unsupported.rs` each implement the
//! same set of functions.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "the other systems read few of the fields"))]

#[cfg(not(target_os = "linux"))]
mod absent;
mod gpu_entry;
mod library;
mod process;
mod sys_path;
mod worker;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
#[cfg_attr(not(any(target_os = "linux", windows)), path = "unsupported.rs")]
mod system;

pub use gpu_entry::{GpuEntry, KfdNode, Location, Module, Properties, WindowsDevice};
pub use library::{Installation, LibraryNames, path_in};
pub use process::{Claim, Holder, Identity, LogLine};
pub use sys_path::{SysPath, number, property};
pub use system::{
    Held, ICD_DIRECTORY, Ledger, Worker, amd_marketing_name, available_memory, become_worker, cdi_files, cgroups,
    claims, current_major, describe_host, driver_version, end_worker, find_gpus, find_holders, find_nics,
    first_argument, has_gpu_open, has_pid_namespace, has_program, identify, inspect_node, is_absent, is_container,
    is_in_linker_path, is_secure_boot_on, is_wedged, kernel_log, kernels_with_module, kfd_processes,
    library_candidates, library_exists, library_names, library_version, loaded_module, loads_only_signed_modules,
    module_builder, module_parameter, node_major, nvidia_module_kind, nvidia_node, online_numa_nodes, open_library,
    pci_name, registered_opencl_drivers, search_variable_for, start_time, system_memory, upstream, user_name,
    wait_for_activity, wait_until_resumed,
};
pub use worker::Launch;
