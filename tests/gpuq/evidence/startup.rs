//! `doctor` explains why programs cannot use a GPU, and reports no fault for a GPU that is not meant to be used.

use std::fs;

use serde_json::json;

use crate::support::{Machine, examine, mock};

#[test]
fn each_start_up_error_has_its_cause_and_remedy() {
    let nvidia = Machine::nvidia(1);
    for (machine, cause, remedy) in [
        (nvidia.faults("cuInit=805"), "the MPS daemon", "nvidia-cuda-mps-control"),
        (nvidia.faults("cuInit=102"), "no license", "nvidia-gridd"),
        (nvidia.faults("cuInit=304"), "a system call failed", "seccomp"),
        (nvidia.faults("cuInit=100,nvmlInit_v2=8"), "power cables", "attach every power cable"),
        (nvidia.faults("nvmlInit_v2=17"), "blocks access", "device cgroup"),
        (Machine::new("mi210").mock("hip").faults("hipInit=2,hipGetDeviceCount=2"), "allocate memory", "memory limit"),
    ] {
        examine(&machine, &["startup-error"], 1).shows(&[cause, remedy]);
    }
}

/// Runs `doctor` with the library in `directory`, but not in the dynamic linker's cache.
fn doctor_with_library_in(machine: &Machine, directory: &str, file: &str, backend: &str) -> crate::support::Run {
    machine.write(&format!("{directory}/{file}"), fs::read(mock(backend)).unwrap());
    let top = directory.split('/').next().unwrap();
    let mount = format!("mount -t overlay -o lowerdir=$PWD/{top}:/{top} overlay /{top}");
    let machine = machine.unset(&format!("GPUQ_{}_LIBRARY", backend.to_uppercase()));
    machine.shell(&format!("unshare --mount sh -c '{mount} && gpuq -q usable && gpuq doctor'"))
}

#[test]
#[ignore = "needs root, to mount a directory"]
fn a_library_that_only_gpuq_finds_is_a_fault_with_root() {
    doctor_with_library_in(&Machine::nvidia(1), "usr/local/nvidia/lib64", "libcuda.so.1", "cuda").exits(1).shows(&[
        "false\n",
        "[library-not-in-path]",
        "export LD_LIBRARY_PATH=/usr/local/nvidia/lib64",
    ]);
    // Programs find libraries in these directories through their own RUNPATH.
    doctor_with_library_in(&Machine::nvidia(1), "run/opengl-driver/lib", "libcuda.so.1", "cuda").exits(0);
    doctor_with_library_in(&Machine::new("mi210"), "opt/rocm/lib", "libamdhip64.so.6", "hip").exits(0);
}

#[test]
fn a_small_bar_is_reported_even_if_level_zero_lists_the_gpu() {
    let machine = Machine::new("b580,driver=i915,bar_mib=256").mock("level_zero").env("MOCK_MODEL", "a770");
    examine(&machine, &["small-bar"], 0).shows(&["warning", "BAR is only 256 MiB"]);
    let mut snapshot = machine.run("--json").json();
    snapshot["gpus"][0]["ze"]["memory"]["totalSize"] = json!([243 << 20]);
    machine.write("saved.json", snapshot.to_string());
    machine.run("doctor --from saved.json").exits(1).shows(&["fault [small-bar]", "no memory beyond that"]);
}

#[test]
fn an_integrated_radeon_that_hip_omits_is_a_note() {
    let machine = Machine::new("rx7900xtx apu").mock("hip").mock("opencl");
    let machine = machine.under("MOCK_CARDS=1 MOCK_PCI=23:00.0 MOCK_EXTENSIONS=cl_khr_pci_bus_info MOCK_VENDOR=0x1002");
    machine.run("").exits(0);
    machine.run("doctor").exits(0).omits(&["fault ["]);
}

#[test]
fn a_second_pci_function_is_not_a_gpu() {
    let machine = Machine::new("uhd770,pci=0000:00:02.0 uhd770,pci=0000:00:02.1,driver=none,pci_class=0x038000");
    machine.run("-a -c").prints("1\n");
    Machine::new("h200,pci=0000:05:00.0 h200,pci=0000:05:00.1,driver=none").run("-a -c").prints("2\n");
}

#[test]
fn rocm_is_not_advised_for_gcn_1() {
    let machine = Machine::new("rx6900xt,device=0x6798");
    machine.remove("sys/devices/virtual/kfd/kfd/topology/nodes/1");
    examine(&machine, &["chip-unsupported"], 1).lacks(&["install ROCm"]);
}

fn wsl() -> Machine {
    let machine = Machine::new("");
    machine.write("dev/dxg", "");
    machine
}

#[test]
fn status_lists_the_gpus_of_wsl() {
    wsl().mock("hip").run("status").exits(0).shows(&["gfx"]);
    let nvidia = wsl().mock("cuda").mock("nvml");
    nvidia.faults("nvmlInit_v2=crash").run("status").exits(3).shows(&["NVIDIA H200"]);
    assert!(!nvidia.calls("status").contains(&"cuInit".into()));
}

#[test]
fn each_mistake_in_setting_up_wsl_has_its_remedy() {
    let amd = wsl().mock("hip").faults("hipInit=100,hipGetDeviceCount=100");
    examine(&amd, &["no-gpu", "wsl"], 1).shows(&["librocdxg", "HSA_ENABLE_DXG_DETECTION=1"]);
    examine(&wsl(), &["no-gpu", "wsl"], 1).shows(&["no Linux driver", "librocdxg"]);

    let mut snapshot = wsl().mock("cuda").faults("cuInit=100").run("--json").json();
    let cuda = snapshot["backends"].as_array_mut().unwrap().iter_mut().find(|backend| backend["name"] == "cuda");
    cuda.unwrap()["library"] = "/usr/lib/x86_64-linux-gnu/libcuda.so.1".into();
    amd.write("saved.json", snapshot.to_string());
    amd.run("doctor --from saved.json").exits(1).shows(&["remove NVIDIA's Linux driver"]);

    let old = Machine::new("");
    old.write("proc/sys/kernel/osrelease", "4.4.0-19041-Microsoft");
    examine(&old, &["no-gpu"], 1).shows(&["wsl --set-version"]);
}

#[test]
fn vulkan_is_tried_when_no_gpu_is_known() {
    let machine = wsl().mock("vulkan").under("MOCK_VENDOR=0x1002 MOCK_DEVICE=0x744c MOCK_BARE=1");
    machine.run("doctor").exits(0).shows(&["usable through Vulkan"]).omits(&["llvmpipe"]);
}

#[test]
fn a_gpu_that_mesas_dozen_driver_also_lists_is_counted_once() {
    let machine = Machine::new("").mock("vulkan").under("MOCK_CARDS=2 MOCK_DOZEN=1");
    machine.run("-b vulkan -w type=gpu -q vulkan.index").exits(0).prints("1\n");
}

#[test]
fn on_windows_a_radeon_is_picked_beside_an_omitted_integrated_gpu_only_if_that_is_safe() {
    let saved_on_windows = |gpus: &str, listed: &str| {
        let machine = Machine::new(gpus).mock("hip").env("MOCK_CARDS", listed);
        let mut snapshot = machine.run("--json").json();
        snapshot["host"]["os"] = "windows".into();
        machine.write("saved.json", snapshot.to_string());
        machine.run("pick --from saved.json")
    };
    saved_on_windows("rx7900xtx apu", "1").exits(0).prints("HIP_VISIBLE_DEVICES=0,1\n");
    saved_on_windows("rx7900xtx rx7900xtx apu", "2").exits(1).prints("").says(&["omits a GPU", "disable that GPU"]);
}
