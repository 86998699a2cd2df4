//! The Linux implementation of the `os` interface.

mod child;
mod chip;
mod containers;
mod dlopen;
mod drivers;
mod host;
mod inventory;
mod kernel_log;
mod launch;
mod module_tree;
mod nics;
mod nodes;
mod pci;
mod pci_ids;
mod processes;
mod reservations;
mod search;
mod sysroot;
mod worker;

pub use child::{become_worker, end_worker, wait_until_resumed};
pub use containers::{cdi_files, current_major, has_program, is_absent, node_major};
pub use dlopen::{library_version, open_library};
pub use drivers::{
    driver_version, is_secure_boot_on, loaded_module, loads_only_signed_modules, module_parameter, nvidia_module_kind,
};
pub use host::{available_memory, describe_host, is_container, online_numa_nodes, system_memory};
pub use inventory::find_gpus;
pub use kernel_log::kernel_log;
pub use module_tree::{kernels_with_module, module_builder};
pub use nics::find_nics;
pub use nodes::{inspect_node, is_wedged, nvidia_node};
pub use pci::upstream;
pub use pci_ids::{amd_marketing_name, pci_name};
pub use processes::{
    cgroups, find_holders, first_argument, has_gpu_open, has_pid_namespace, identify, kfd_processes, start_time,
    user_name,
};
pub use reservations::{Held, Ledger, claims};
pub use search::{
    ICD_DIRECTORY, is_in_linker_path, library_candidates, library_exists, library_names, registered_opencl_drivers,
    search_variable_for,
};
pub use worker::{Worker, wait_for_activity};
