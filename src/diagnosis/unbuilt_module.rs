//! Recognizes a kernel module that is installed only for other kernels, which is common after a kernel upgrade.

use crate::backend::kernel;
use crate::model::{DeviceReport, Finding, Host};
use crate::vendor_spec::packages;

const MAX_KERNELS_SHOWN: usize = 3;

/// Returns the releases of the installed kernels that have the GPU's module, or of those that lack it.
fn kernels(device: &DeviceReport, has_module: bool) -> Vec<String> {
    let kernels = device.facts.items(kernel::MODULE_KERNELS).into_iter();
    kernels
        .filter(|kernel| kernel.field("has_module") == Some(has_module))
        .filter_map(|kernel| kernel.field("release"))
        .collect()
}

pub fn is_installed(host: &Host, device: &DeviceReport) -> bool {
    host.kernel.as_ref().is_some_and(|running| kernels(device, true).contains(running))
}

/// If only other kernels have the module, returns `found` with that evidence, and with a remedy that replaces its own.
pub fn explain(host: &Host, device: &DeviceReport, module: &str, found: &Finding) -> Option<Finding> {
    let (running, others) = (host.kernel.as_ref()?, kernels(device, true));
    if others.is_empty() || others.contains(running) {
        return None;
    }
    let shown = others[others.len().saturating_sub(MAX_KERNELS_SHOWN)..].join(", ");
    let evidence = format!("{module} is installed for kernel {shown}, but not for the running kernel {running}");
    let found = found.clone().because([evidence]);
    if !kernels(device, false).contains(running) {
        let evidence = format!("there is no /lib/modules/{running}/modules.dep, as when an upgrade removes a kernel");
        return Some(found.because([evidence]).remedy("reboot into a kernel that has the module"));
    }
    let in_parentheses = |command: Option<&str>| command.map_or(String::new(), |command| format!(" ({command})"));
    let build = |command: &str| {
        let headers = in_parentheses(packages::KERNEL_HEADERS.command(host));
        format!("install the running kernel's headers{headers}, build the module ({command})")
    };
    let install = match device.facts.text(kernel::MODULE_BUILDER) {
        Some("dkms") => build("sudo dkms autoinstall"),
        Some("akmods") => build("sudo akmods --force"),
        _ => {
            let command = packages::PREBUILT_NVIDIA_MODULE.command(host).filter(|_| module == "nvidia");
            format!("install {module} again for the running kernel{}", in_parentheses(command))
        }
    };
    Some(found.remedy(format!("{install}, and reboot; or boot a kernel that has the module")))
}
