//! Reads the versions and parameters of kernel drivers, and the settings that can prevent a driver from loading.

use super::sysroot;
use crate::model::{Hardware, Missing, Reading};
use crate::os::gpu_entry::Module;
use crate::os::sys_path::SysPath;

const NVIDIA_VERSION: &str = "proc/driver/nvidia/version";
const SECURE_BOOT: &str = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";

pub fn driver_version(driver: &str) -> Reading<String> {
    let root = sysroot::root();
    let module = root.join("sys/module").join(&driver.replace('-', "_"));
    module.join("version").text().or_else(|_| {
        let version = if driver == "nvidia" { nvidia_version(&root) } else { in_tree_version(&root, &module) };
        version.ok_or_else(|| Missing::other(format!("the {driver} driver does not report its version")))
    })
}

pub fn module_parameter(module: &str, name: &str) -> Reading<i64> {
    sysroot::root().join(&format!("sys/module/{module}/parameters/{name}")).optional_number()
}

/// Reads the NVIDIA driver version from procfs, for containers that do not have the driver's sysfs directory.
fn nvidia_version(root: &SysPath) -> Option<String> {
    let text = root.join(NVIDIA_VERSION).text().ok()?;
    let is_version =
        |word: &&str| word.contains('.') && word.split('.').all(|component| component.parse::<u32>().is_ok());
    text.lines().next()?.split_whitespace().find(is_version).map(Into::into)
}

/// Returns the kernel release if the module is in-tree, because such a driver has no version of its own. The taint flag
/// `O` marks an out-of-tree module.
fn in_tree_version(root: &SysPath, module: &SysPath) -> Option<String> {
    const OUT_OF_TREE_TAINT: u64 = 1 << 12;
    // A built-in driver may have no directory in `/sys/module`, and a sandbox may hide that directory. In those cases,
    // use the taint flags of the whole kernel.
    let is_in_tree = match module.exists() {
        true => !module.join("taint").text().is_ok_and(|taint| taint.contains('O')),
        false => root.join("proc/sys/kernel/tainted").number::<u64>().unwrap_or(0) & OUT_OF_TREE_TAINT == 0,
    };
    if is_in_tree { sysroot::kernel_release(root) } else { None }
}

/// Returns the vendor's GPU kernel module if it is loaded, even if it is not bound to any GPU.
pub fn loaded_module(vendor: u32) -> Option<Module> {
    let modules = sysroot::root().join("sys/module");
    let name = *Hardware::with_pci_id(vendor)?.gpu_drivers.iter().find(|name| modules.join(name).exists())?;
    Some(Module { name, version: driver_version(name) })
}

/// Returns which of the two builds of NVIDIA's kernel module is loaded: `open` or `proprietary`.
pub fn nvidia_module_kind() -> Option<&'static str> {
    let text = sysroot::root().join(NVIDIA_VERSION).text().ok()?;
    let line = text.lines().next().filter(|line| line.contains("Kernel Module"))?;
    Some(if line.contains("Open Kernel Module") { "open" } else { "proprietary" })
}

/// Returns whether Secure Boot is enabled. The EFI variable's file contains four bytes of attributes, followed by the
/// one-byte value.
pub fn is_secure_boot_on() -> Option<bool> {
    Some(sysroot::root().join(SECURE_BOOT).text().ok()?.ends_with('\u{1}'))
}

/// Returns whether the kernel rejects unsigned modules, because of either `sig_enforce` or lockdown mode. Most
/// distributions enable one of the two when Secure Boot is on.
pub fn loads_only_signed_modules() -> Option<bool> {
    let read = |path| sysroot::root().join(path).text().ok();
    let is_enforced = read("sys/module/module/parameters/sig_enforce").map(|setting| setting == "Y");
    let is_locked_down = read("sys/kernel/security/lockdown").map(|levels| !levels.contains("[none]"));
    is_enforced.max(is_locked_down)
}
