//! Stubs for the functions that only Linux implements. Other systems use these stubs, most of which return an empty or
//! "not applicable" result.

use std::path::Path;
use std::time::SystemTime;

use super::gpu_entry::Module;
use super::process::{Claim, Holders, LogLine};
use super::sys_path::SysPath;
use crate::model::{DeviceNode, Missing, Nic, Reading};

pub const ICD_DIRECTORY: Option<&str> = None;

pub fn find_nics() -> Vec<Nic> {
    Vec::new()
}

pub fn driver_version(_driver: &str) -> Reading<String> {
    Err(Missing::not_applicable())
}

pub fn loaded_module(_vendor: u32) -> Option<Module> {
    None
}

pub fn kernels_with_module(_module: &str) -> Reading<Vec<(String, bool)>> {
    Err(Missing::not_applicable())
}

pub fn module_builder(_module: &str) -> Option<&'static str> {
    None
}

pub fn nvidia_module_kind() -> Option<&'static str> {
    None
}

pub fn is_secure_boot_on() -> Option<bool> {
    None
}

pub fn loads_only_signed_modules() -> Option<bool> {
    None
}

pub fn module_parameter(_module: &str, _name: &str) -> Reading<i64> {
    Err(Missing::not_applicable())
}

pub fn is_wedged(_render_node: &str) -> Reading<bool> {
    Err(Missing::not_applicable())
}

pub fn online_numa_nodes() -> Option<String> {
    None
}

pub fn system_memory(_field: &str) -> Option<u64> {
    None
}

pub fn amd_marketing_name(_device: u32, _revision: u32) -> Option<String> {
    None
}

pub fn is_in_linker_path(_library: &Path) -> bool {
    true
}

pub fn upstream(_device: &SysPath) -> Reading<Vec<(String, SysPath)>> {
    Err(Missing::not_applicable())
}

pub fn nvidia_node(_minor: u32) -> String {
    String::new()
}

pub fn inspect_node(path: &str) -> DeviceNode {
    DeviceNode { path: path.into(), ..DeviceNode::default() }
}

pub fn node_major(_path: &str) -> Option<u32> {
    None
}

pub fn current_major(_path: &str) -> Option<u32> {
    None
}

pub fn is_container() -> bool {
    false
}

pub fn has_program(_name: &str) -> bool {
    false
}

pub fn is_absent(_path: &str) -> bool {
    false
}

pub fn cdi_files(_directory: &str) -> Vec<SysPath> {
    Vec::new()
}

pub fn pci_name(_vendor: u32, _device: u32) -> Option<String> {
    None
}

pub fn has_pid_namespace() -> Option<bool> {
    None
}

pub fn find_holders() -> Reading<Holders> {
    Err(Missing::not_applicable())
}

pub fn user_name(_uid: u32) -> Option<String> {
    None
}

pub fn kfd_processes() -> Option<SysPath> {
    None
}

pub fn kernel_log(_pattern: &str) -> Reading<Vec<LogLine>> {
    Err(Missing::not_applicable())
}

pub fn library_version(_file: &Path) -> Option<String> {
    None
}

pub fn search_variable_for(_file: &Path) -> Option<&'static str> {
    None
}

pub fn cgroups(_pid: u32) -> Option<String> {
    None
}

pub fn start_time(_pid: u32) -> Option<SystemTime> {
    None
}

pub fn first_argument(_pid: u32) -> Option<String> {
    None
}

const NO_RESERVATIONS: &str = "reservations are available only on Linux";

pub fn claims() -> Reading<Vec<Claim>> {
    Err(Missing::new(crate::model::MissingKind::NotReported, NO_RESERVATIONS))
}

pub enum Ledger {}

impl Ledger {
    pub fn is_named() -> bool {
        false
    }

    pub fn lock(_must_be_shared: bool, _timeout: std::time::Duration) -> Result<Ledger, String> {
        Err(NO_RESERVATIONS.into())
    }

    pub fn fallback_cause(&self) -> Option<&str> {
        match *self {}
    }

    pub fn reserve(&self, _gpu: &str, _is_exclusive: bool) -> Result<Held, String> {
        match *self {}
    }
}

pub struct Held;

impl Held {
    pub fn pass_on(_all: &[Held], _program: &mut std::process::Command) {}
}

pub fn available_memory() -> Option<u64> {
    None
}
