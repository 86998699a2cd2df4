//! The kernel's drivers: their versions, and what can keep one from loading.

use super::sysroot;
use crate::model::{Hardware, Missing, Reading};
use crate::os::card::Module;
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

/// For a container that has the driver's procfs and not its sysfs.
fn nvidia_version(root: &SysPath) -> Option<String> {
    let text = root.join(NVIDIA_VERSION).text().ok()?;
    let is_version = |word: &&str| word.contains('.') && word.split('.').all(|part| part.parse::<u32>().is_ok());
    text.lines().next()?.split_whitespace().find(is_version).map(Into::into)
}

/// A driver that comes with the kernel has no version but the kernel's. The taint `O` marks one from elsewhere.
fn in_tree_version(root: &SysPath, module: &SysPath) -> Option<String> {
    const OUT_OF_TREE_TAINT: u64 = 1 << 12;
    // A built-in driver may have no directory, and a sandbox may hide them all. The kernel's own taint then decides.
    let is_in_tree = match module.exists() {
        true => !module.join("taint").text().is_ok_and(|taint| taint.contains('O')),
        false => root.join("proc/sys/kernel/tainted").number::<u64>().unwrap_or(0) & OUT_OF_TREE_TAINT == 0,
    };
    if is_in_tree { sysroot::kernel_release(root) } else { None }
}

/// The vendor's compute driver, whether or not it drives any card.
pub fn loaded_module(vendor: u32) -> Option<Module> {
    let modules = sysroot::root().join("sys/module");
    let name = *Hardware::with_pci_id(vendor)?.gpu_drivers.iter().find(|name| modules.join(name).exists())?;
    Some(Module { name, version: driver_version(name) })
}

/// NVIDIA ships each driver in two builds, `open` and `proprietary`.
pub fn nvidia_module_kind() -> Option<&'static str> {
    let text = sysroot::root().join(NVIDIA_VERSION).text().ok()?;
    let line = text.lines().next().filter(|line| line.contains("Kernel Module"))?;
    Some(if line.contains("Open Kernel Module") { "open" } else { "proprietary" })
}

/// The file holds four bytes of attributes, and then the variable's one byte.
pub fn is_secure_boot_on() -> Option<bool> {
    Some(sysroot::root().join(SECURE_BOOT).text().ok()?.ends_with('\u{1}'))
}

/// Either setting is enough. Most distributions turn one of them on under Secure Boot.
pub fn loads_only_signed_modules() -> Option<bool> {
    let read = |path| sysroot::root().join(path).text().ok();
    let is_enforced = read("sys/module/module/parameters/sig_enforce").map(|setting| setting == "Y");
    let is_locked_down = read("sys/kernel/security/lockdown").map(|levels| !levels.contains("[none]"));
    is_enforced.max(is_locked_down)
}
