//! Tests the remedies that install or rebuild software. `examine` also checks that a saved snapshot gives the same
//! remedy on a machine that has no distribution name.

use crate::support::{Machine, examine};

const UBUNTU: &str = "Ubuntu 24.04.3 LTS";
const DEBIAN: &str = "Debian GNU/Linux 13 (trixie)";
const FEDORA: &str = "Fedora Linux 42 (Server Edition)";
const RHEL: &str = "Red Hat Enterprise Linux 9.4 (Plow)";
const ARCH: &str = "Arch Linux";

fn on(distribution: &str, gpus: &str) -> Machine {
    let machine = Machine::new(gpus);
    machine.write("etc/os-release", format!("PRETTY_NAME=\"{distribution}\"\n"));
    machine
}

#[test]
fn a_remedy_has_the_command_for_the_distribution() {
    for (distribution, gpu, id, command) in [
        (UBUNTU, "h200,driver=none", "no-driver", "sudo ubuntu-drivers install"),
        (DEBIAN, "h200,driver=nouveau", "wrong-driver", "nvidia-driver, from contrib and non-free"),
        (ARCH, "h200", "library-missing", "sudo pacman -S nvidia-utils"),
        (FEDORA, "mi210", "library-missing", "sudo dnf install rocm-hip"),
        (UBUNTU, "b580", "library-missing", "sudo apt install libze1 libze-intel-gpu1"),
    ] {
        examine(&on(distribution, gpu), &[id], 1).shows(&[command, "see https://"]);
    }
    on(RHEL, "b580").run("-b vulkan doctor").exits(1).shows(&["sudo dnf install vulkan-loader"]);
}

#[test]
fn a_remedy_has_only_a_link_if_no_package_is_known_to_work() {
    let (blackwell, pascal) = ("h200,driver=none,device=0x2b85", "h200,driver=none,device=0x1b06");
    let container = on(UBUNTU, "h200,driver=none");
    container.write(".dockerenv", "");
    for (machine, id) in [
        (on(DEBIAN, blackwell), "no-driver"),
        (on(ARCH, pascal), "no-driver"),
        (container, "no-driver"),
        (on(DEBIAN, "b580"), "library-missing"),
        (on("Gentoo Linux", "mi210"), "library-missing"),
    ] {
        examine(&machine, &[id], 1).shows(&["see https://"]).lacks(&["sudo apt", "sudo pacman", "ubuntu-drivers"]);
    }
}

const OLD: &str = "6.8.0-59-generic";
const RUNNING: &str = "6.8.0-60-generic";

fn add_kernel(machine: &Machine, release: &str, module: &str) {
    machine.write(&format!("lib/modules/{release}/modules.dep"), format!("kernel/drm.ko:\n{module}: kernel/drm.ko\n"));
    machine.write(&format!("lib/modules/{release}/{module}"), "");
}

/// Returns a machine on which only the kernel from before an upgrade has the module.
fn upgraded(distribution: &str, gpu: &str, module: &str) -> Machine {
    let machine = on(distribution, gpu);
    machine.write("proc/sys/kernel/osrelease", RUNNING);
    add_kernel(&machine, OLD, module);
    add_kernel(&machine, RUNNING, "kernel/nvidiafb.ko");
    machine
}

#[test]
fn a_module_that_only_another_kernel_has() {
    let evidence = format!("is installed for kernel {OLD}, but not for the running kernel {RUNNING}");
    for (distribution, gpu, module, source, remedy) in [
        (DEBIAN, "h200", "updates/dkms/nvidia-current.ko.xz", "var/lib/dkms/nvidia-current/550", "dkms autoinstall"),
        (RHEL, "mi210", "extra/amdgpu.ko.xz", "var/lib/dkms/amdgpu/6.12", "sudo dnf install kernel-devel-$(uname -r)"),
        (FEDORA, "h200", "extra/nvidia/nvidia.ko.xz", "usr/src/akmods/nvidia-kmod.latest", "sudo akmods --force"),
        (UBUNTU, "h200", "kernel/nvidia-580/nvidia.ko", "var/lib/dkms/nvidia-fs/2.20", "linux-modules-nvidia-BRANCH"),
    ] {
        let machine = upgraded(distribution, &format!("{gpu},driver=none"), module);
        machine.write(source, "");
        examine(&machine, &["no-driver"], 1).shows(&[&evidence, remedy]).lacks(&["modprobe"]);
    }
    let machine = upgraded(ARCH, "h200,driver=nouveau", "extramodules/nvidia.ko.zst");
    examine(&machine, &["wrong-driver"], 1).shows(&[&evidence, "install nvidia again"]);
    machine.remove(&format!("lib/modules/{RUNNING}"));
    examine(&machine, &["wrong-driver"], 1).shows(&[&evidence, "reboot into a kernel"]);
}

#[test]
fn other_kernels_are_not_blamed_without_evidence() {
    let changes: [fn(&Machine); 5] = [
        |machine| add_kernel(machine, RUNNING, "weak-updates/nvidia.ko"),
        |machine| machine.remove(&format!("lib/modules/{OLD}/extra/nvidia.ko")),
        |machine| _ = machine.write("sys/module/nvidia/version", "580.178.04"),
        |machine| _ = machine.write(".dockerenv", ""),
        // The running kernel's index cannot be read.
        |machine| {
            machine.remove(&format!("lib/modules/{RUNNING}/modules.dep"));
            machine.write(&format!("lib/modules/{RUNNING}/modules.dep/file"), "");
        },
    ];
    for change in changes {
        let machine = upgraded(RHEL, "h200,driver=none", "extra/nvidia.ko");
        change(&machine);
        examine(&machine, &["no-driver"], 1).lacks(&["not for the running kernel"]);
    }
}
