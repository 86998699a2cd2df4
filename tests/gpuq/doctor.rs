//! Tests of `gpuq doctor` for each reason why a GPU can be present but not usable.

use std::fs;

use crate::support::{LIBRARIES, Machine, as_another_user, examine, examine_under, fetched, mock, set_access};

#[test]
fn a_healthy_machine_gets_a_short_report() {
    examine(&Machine::nvidia(1), &[], 0).prints(
        "GPU 0  NVIDIA H200  0000:13:00.0  usable through CUDA, on nvidia 580.178.04\n\
         Health checks: ecc, bad_pages, sram, recovery, throttling, temperature.\n\
         Not checked: xid (there is no kernel log at /dev/kmsg).\n\
         No fault found.\n",
    );
}

#[test]
fn no_gpu_is_a_fault() {
    examine(&Machine::new("vga"), &["no-gpu"], 1);
}

#[test]
fn a_narrow_link_is_not_a_fault() {
    examine(&Machine::new("mi210,width=8").mock("hip"), &["narrow-link"], 0).shows(&["x8 of x16", "reseat the card"]);
}

#[test]
fn no_kernel_driver() {
    let machine = Machine::new("mi210,driver=none");
    examine(&machine, &["no-driver"], 1).shows(&["no kernel driver is bound; it needs amdgpu"]);
    machine.run("").exits(1).shows(&["is inaccessible: no kernel driver is bound", "gpuq doctor"]);
}

#[test]
fn nouveau() {
    examine(&Machine::new("h200,driver=nouveau"), &["wrong-driver"], 1).shows(&["CUDA needs the nvidia driver"]);
}

#[test]
fn vfio_is_not_a_fault() {
    examine(&Machine::new("h200,driver=vfio-pci"), &["passthrough"], 0).shows(&["reserved for a virtual machine"]);
}

#[test]
fn an_excluded_gpu_is_not_a_fault() {
    let machine = Machine::new("h200 h200,excluded=Yes").mock("cuda").mock("nvml");
    examine(&machine, &["excluded"], 0)
        .shows(&["GPU 1: the nvidia driver is configured to exclude it", "NVreg_ExcludedGpus"]);
    machine.run("-a -q reachable,kernel.nvidia.excluded").exits(0).prints("true|No\nfalse|Yes\n");
}

#[test]
fn a_gpu_that_kfd_does_not_list() {
    let machine = Machine::new("mi210 rx6900xt").mock("hip");
    machine.remove("sys/class/kfd/kfd/topology/nodes/2");
    examine(&machine, &["no-kfd-node"], 1).shows(&["GPU 1: it uses amdgpu, but KFD", "dmesg | grep kfd"]);
}

#[test]
fn a_gpu_that_was_not_passed_into_the_container_is_not_a_fault() {
    // NVML still counts the GPU, but returns an error instead of its handle.
    let machine = Machine::nvidia(2).faults("nvmlDeviceGetHandleByIndex_v2#2=4").under("MOCK_LIAR=cuda MOCK_CLAIMED=1");
    machine.remove("dev/nvidia1");
    examine(&machine, &["not-passed"], 0).shows(&["GPU 1: its device node is absent here"]).lacks(&["container"]);
    machine.write("run/systemd/container", "lxc");
    examine(&machine, &["not-passed"], 0).shows(&["GPU 1: not passed into this container"]);
    machine.run("-q usable").exits(0).prints("true\n");
    machine.remove("proc/driver/nvidia/gpus/0000:23:00.0");
    examine(&machine, &["not-passed"], 0);
}

#[test]
fn the_device_node_of_one_partition_makes_the_gpu_accessible() {
    let machine = Machine::new("mi300x,partitions=2");
    machine.remove("dev/dri/renderD128");
    machine.run("-b kernel -a -q reachable").exits(0).prints("true\n");
    machine.run("-b kernel -a -s -q subindex,reachable").exits(0).prints("0|false\n1|true\n");
}

#[test]
fn a_missing_kfd_node() {
    let machine = Machine::new("mi210");
    machine.remove("dev/kfd");
    machine.write("run/systemd/container", "wsl");
    examine(&machine, &["node-missing"], 1).shows(&["dmesg"]).lacks(&["container"]);
    machine.write(".dockerenv", "");
    examine(&machine, &["node-missing"], 1)
        .shows(&["/dev/kfd is missing", "start the container with --device /dev/kfd --device /dev/dri"]);
}

#[test]
fn a_node_that_is_refused_though_its_mode_allows_access() {
    let refused_by = |variant| Machine::new("mi210").env("LD_PRELOAD", mock(variant));
    examine(&refused_by("device_cgroup"), &["node-blocked"], 1)
        .shows(&["/dev/kfd is blocked by a device cgroup", "EPERM"]);
    examine(&refused_by("device_cgroup:SECURITY_MODULE"), &["node-denied"], 1)
        .shows(&["access to /dev/kfd is denied", "an ACL, SELinux or AppArmor"])
        .lacks(&["usermod"]);
}

#[test]
#[ignore = "needs root, to act as another user"]
fn a_user_outside_the_nodes_group_with_root() {
    let machine = Machine::new("mi210");
    machine.write("etc/group", "video:x:44:\nrender:x:993:\n");
    set_access(&machine, "dev/kfd", 993, 0o660);
    set_access(&machine, "dev/dri/renderD128", 44, 0o660);
    as_another_user(&machine, 44, "doctor")
        .exits(1)
        .shows(&[
            "[node-denied]",
            "it needs group 993 (render)",
            "/dev/kfd has owner 0:993 and mode 0660",
            "usermod -aG render $USER",
        ])
        .lacks(&["video"]);
    as_another_user(&machine, 65534, "doctor").shows(&["44 (video) and 993 (render)", "-aG video,render"]);
    machine.write("etc/group", "video:x:44:\ngpu users;id:x:993:\n");
    as_another_user(&machine, 65534, "doctor").shows(&["-aG video,'gpu users;id' $USER"]);
    set_access(&machine, "dev/dri/renderD128", 44, 0o666);
    as_another_user(&machine, 993, "-c").exits(0).prints("1\n");
    set_access(&machine, "dev/kfd", 993, 0o600);
    as_another_user(&machine, 65534, "doctor").exits(1).shows(&["udev rule"]).lacks(&["usermod"]);
}

#[test]
#[ignore = "needs root, to act as another user"]
fn a_device_cgroup_gets_no_advice_about_groups_with_root() {
    let machine = Machine::new("mi210");
    ["dev/kfd", "dev/dri/renderD128"].iter().for_each(|node| set_access(&machine, node, 993, 0o666));
    fs::copy(mock("device_cgroup"), machine.path("cgroup.so")).unwrap();
    as_another_user(&machine.env("LD_PRELOAD", machine.path("cgroup.so")), 65534, "doctor")
        .exits(1)
        .shows(&["[node-blocked]", "device cgroup", "EPERM", "allocation"])
        .lacks(&["usermod", " group"]);
}

#[test]
fn a_runtime_that_was_not_selected_is_not_a_fault() {
    examine_under(&Machine::nvidia(1), "-b nvml", &["not-asked"], 0).shows(&["GPU 0: CUDA was not asked"]);
}

#[test]
fn no_hip_library() {
    examine(&Machine::new("mi210 mi210"), &["library-missing"], 1)
        .shows(&["GPU 0,1: HIP is not installed", "install ROCm's HIP runtime"])
        .shows(&["GPUQ_HIP_LIBRARY points to a missing file: /nonexistent", "correct or unset GPUQ_HIP_LIBRARY"]);
}

#[test]
fn a_library_that_cannot_be_loaded() {
    examine(&Machine::new("mi210").env("GPUQ_HIP_LIBRARY", mock("cuda:UNRESOLVED")), &["library-broken"], 1)
        .shows(&["HIP's library cannot be loaded", "undefined symbol: absent_function"]);
}

#[test]
fn a_broken_library_before_a_good_one_is_a_fault_only_if_no_program_can_bring_its_own() {
    for (machine, runtime, file, finding, code) in [
        (Machine::nvidia(1), "cuda", "libcuda.so.1", "library-broken", 1),
        (Machine::new("mi210"), "hip", "libamdhip64.so.6", "library-passed-over", 0),
    ] {
        let machine = machine.env("LD_LIBRARY_PATH", "broken:good");
        machine.write(&format!("broken/{file}"), "");
        machine.write(&format!("good/{file}"), fs::read(mock(runtime)).unwrap());
        examine(&machine.unset(&format!("GPUQ_{}_LIBRARY", runtime.to_uppercase())), &[finding], code).shows(&[
            &format!("broken/{file} is broken"),
            &format!("good/{file} instead, but other programs will not"),
        ]);
    }
}

#[test]
fn a_gpu_that_only_opencl_opens_is_not_a_fault() {
    let machine = Machine::new("b580").mock("opencl").under("MOCK_VENDOR=0x8086 MOCK_EXTENSIONS=cl_khr_pci_bus_info");
    examine(&machine, &["opencl-only"], 0).shows(&["usable only through OpenCL: Level Zero is not installed"]);
}

#[test]
fn another_vendors_gpu_with_no_opencl_driver() {
    examine(&Machine::new("mtt_s80"), &["no-runtime"], 1).shows(&["no OpenCL driver lists it", "Rusticl"]);
}

#[test]
fn an_npu_that_no_driver_lists_is_not_a_fault() {
    examine(&Machine::new("b580 npu").mock("level_zero"), &["npu-unused"], 0)
        .shows(&["1: no Level Zero driver lists this NPU"]);
}

#[test]
fn a_device_with_no_pci_address_may_be_the_gpu_that_the_kernel_lists() {
    let machine = Machine::new("b580").mock("level_zero").faults("zeDevicePciGetPropertiesExt=0x78000003");
    examine(&machine, &["unmatched"], 0)
        .shows(&["GPU 0: Level Zero lists a device with no PCI address, which may be this one"]);
}

#[test]
fn level_zero_starts_no_driver() {
    let with_driver = |gpus, driver: Vec<u8>| {
        let machine = Machine::new(gpus).mock("level_zero:OLD").faults("zeInit=0x78000001");
        machine.env("LD_LIBRARY_PATH", machine.write("lib/libze_intel_gpu.so.1", driver).parent().unwrap())
    };
    examine(&with_driver("b580", Vec::new()), &["intel-driver-missing"], 1).shows(&[
        "Intel's driver libze_intel_gpu.so.1 cannot be loaded",
        "file too short",
        "dgpu-docs.intel.com",
    ]);
    // Any loadable library can serve as the mock driver.
    examine(&with_driver("b580,bar_mib=256", fs::read(mock("level_zero")).unwrap()), &["small-bar"], 1)
        .shows(&["its BAR is only 256 MiB", "turn on Resizable BAR"]);
    let integrated = with_driver("b580,bar_mib=256,pci=0000:00:02.0", fs::read(mock("level_zero")).unwrap());
    examine(&integrated, &["runtime-failed"], 1);
}

#[test]
#[ignore = "needs tests/run"]
fn a_loader_without_intels_driver_with_bookworm() {
    let machine = Machine::new("b580")
        .env("GPUQ_LEVEL_ZERO_LIBRARY", fetched(&format!("bookworm/{LIBRARIES}/libze_loader.so.1")));
    // The empty file hides any real driver that is installed on this machine.
    let machine = machine.env("LD_LIBRARY_PATH", machine.write("lib/libze_intel_gpu.so.1", "").parent().unwrap());
    examine(&machine, &["intel-driver-missing"], 1)
        .shows(&["libze_intel_gpu.so.1: file too short", "zeInit returned 0x78000001"]);
    machine.run("").exits(3);
}

#[test]
#[ignore = "needs tests/run"]
fn a_small_bar_with_bookworm() {
    let machine = |gpus| Machine::new(gpus).bookworm().unset("GPUQ_LEVEL_ZERO_LIBRARY");
    examine(&machine("b580,bar_mib=256"), &["small-bar"], 1).shows(&["256 MiB", "turn on Resizable BAR"]);
    examine(&machine("b580,bar_mib=256,pci=0000:00:02.0"), &["runtime-failed"], 1).lacks(&["BAR"]);
}

#[test]
#[ignore = "needs tests/run"]
fn a_chip_that_hip_does_not_support_with_bookworm() {
    for gpus in ["rx7900xtx", "mi210 rx7900xtx"] {
        let machine = Machine::new(gpus).hip("5.2");
        examine(&machine, &["arch-unsupported"], 1).shows(&["HIP 5.2.21153 does not list gfx1100"]);
        machine.run("").exits(3).shows(&["is not usable: HIP 5.2.21153 does not list gfx1100"]);
    }
    examine(&Machine::new("mi210").hip("5.2").env("HSA_OVERRIDE_GFX_VERSION", "99.0.0"), &["bad-override"], 1);
}

#[test]
fn a_chip_that_hip_skips_or_is_too_old_for() {
    examine(&Machine::new("mi210 rx7900xtx").mock("hip"), &["arch-unsupported"], 1)
        .shows(&["GPU 1: HIP 7.2.53211 does not list gfx1100", "HIP lists other GPUs"]);
    let old = Machine::new("rx7900xtx").mock("hip:OLD").env("MOCK_HIP_VERSION", "50221153");
    examine(&old.faults("hipGetDeviceCount=100"), &["arch-unsupported"], 1).shows(&[
        "HIP 5.2.21153 does not list gfx1100",
        "older than the chip",
        "install a ROCm release",
    ]);
    examine(&Machine::new("rx7900xtx").mock("hip").faults("hipGetDeviceCount=100"), &["runtime-failed"], 1);
}

#[test]
fn an_override_is_a_fault_only_if_hip_then_lists_no_gpu() {
    let machine = Machine::new("apu").mock("hip").under("HSA_OVERRIDE_GFX_VERSION=10.3.0 MOCK_GFX=gfx1030");
    examine(&machine, &["arch-overridden"], 0)
        .shows(&["HIP claims gfx1030 because of HSA_OVERRIDE_GFX_VERSION=10.3.0", "the kernel says gfx1036"]);
    examine(&machine.env("MOCK_GFX", "gfx1036"), &[], 0);
    examine(&machine.faults("hipGetDeviceCount=100"), &["bad-override"], 1)
        .shows(&["HIP does not list it under HSA_OVERRIDE_GFX_VERSION=10.3.0", "unset HSA_OVERRIDE_GFX_VERSION"]);
}

#[test]
fn hips_generic_error_is_not_blamed_on_a_supported_chip() {
    examine(&Machine::new("mi210").mock("hip").faults("hipGetDeviceCount=100"), &["runtime-failed"], 1)
        .lacks(&["ROCm release"]);
}

#[test]
fn a_stub_first_in_the_path() {
    let machine = Machine::nvidia(1).unset("GPUQ_CUDA_LIBRARY");
    let stub = machine.write("stubs/libcuda.so.1", fs::read(mock("cuda:STUB")).unwrap());
    machine.write("real/libcuda.so.1", fs::read(mock("cuda")).unwrap());
    let shown = format!("LD_LIBRARY_PATH points to a link-time stub of CUDA: {}", stub.display());
    let before_the_real_one = machine.env("LD_LIBRARY_PATH", "stubs:real");
    examine(&before_the_real_one, &["stub-library"], 1).shows(&[&shown, "cuInit returned 34", "gpuq used"]);
    before_the_real_one
        .run("-q compute.units")
        .exits(0)
        .prints("132\n")
        .says(&["other programs will load the link-time stub"]);
    let alone = machine.env("GPUQ_CUDA_LIBRARY", &stub);
    examine(&alone, &["stub-library"], 1).shows(&["remove it from GPUQ_CUDA_LIBRARY"]);
    alone.run("-q usable").exits(3).prints("false\n");
}

#[test]
fn a_module_and_library_of_different_versions() {
    for (library, file, fault) in
        [("nvml", "libnvidia-ml.so.570.86.15", "nvmlInit_v2=18"), ("cuda", "libcuda.so.570.86.15", "cuInit=803")]
    {
        let machine = Machine::nvidia(1).faults(fault);
        let real = machine.write(file, fs::read(mock(library)).unwrap());
        std::os::unix::fs::symlink(real, machine.path("lib.so.1")).unwrap();
        let machine = machine.env(&format!("GPUQ_{}_LIBRARY", library.to_uppercase()), "lib.so.1");
        examine(&machine, &["version-mismatch"], 1)
            .shows(&[&format!("module is 580.178.04, but {} is 570.86.15", machine.path("lib.so.1").display())]);
    }
}

#[test]
fn nvml_works_and_cuda_does_not() {
    for (code, id, remedy) in
        [(802, "fabric-not-ready", "nvidia-fabricmanager"), (999, "uvm-failed", "modprobe nvidia_uvm")]
    {
        let machine = Machine::nvidia(1).faults(&format!("cuInit={code}"));
        examine(&machine, &[id], 1).shows(&[remedy]);
        machine.run("-q usable,memory.total").exits(3).prints("false|150754820096\n");
    }
}

#[test]
fn one_lost_gpu_of_eight() {
    let machine =
        Machine::nvidia(8).faults("nvmlDeviceGetHandleByIndex_v2#8=15").under("MOCK_LIAR=cuda MOCK_CLAIMED=7");
    examine(&machine, &["device-failed"], 1)
        .shows(&["GPU 7: the driver cannot open the GPU at 0000:83:00.0", "GPU is lost"]);
    machine.run("-q usable").exits(3).prints(&("true\n".repeat(7) + "false\n")).says(&["0000:83:00.0"]);
    machine.run("-q memory.total").exits(3).prints(&("150754820096\n".repeat(7) + "\n"));
}

#[test]
fn a_gpu_in_mig_mode_with_no_slice() {
    examine(&Machine::nvidia(1).env("MOCK_MIG", "0").faults("cuInit=100"), &["mig-empty"], 1);
}

#[test]
fn a_mig_slice_that_cuda_does_not_open_is_not_a_fault() {
    examine_under(&Machine::nvidia(1).env("MOCK_MIG", "2"), "-s", &["mig-not-chosen"], 0)
        .shows(&["GPU 0.1: CUDA opens another MIG slice", "set CUDA_VISIBLE_DEVICES to the slice's UUID"]);
}

#[test]
fn an_icd_file_that_names_a_missing_library_is_not_a_fault() {
    let machine = Machine::nvidia(1).opencl(&["libgone.so.1".into()]);
    examine(&machine, &["icd-broken"], 0)
        .shows(&["0.icd names an OpenCL driver", "libgone.so.1: cannot open shared object file"]);
}

#[test]
#[ignore = "needs tests/run"]
fn visibility_variables_with_hip_6_3() {
    let machine = Machine::new("mi210 mi210").hip("6.3");
    for variable in ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"] {
        let restricted = machine.env(variable, "1");
        examine(&restricted, &["masked"], 0).shows(&[&format!("GPU 0: hidden by {variable}=1")]);
        restricted.run("-q usable,hidden_by").exits(0).prints(&format!("false|{variable}\ntrue|\n"));
    }
    let combined = machine.under("ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=1");
    examine(&combined, &["masks-hide-all"], 1)
        .shows(&["ROCR_VISIBLE_DEVICES=1 and HIP_VISIBLE_DEVICES=1 together hide every GPU"]);
    combined.run("-q usable").exits(0).prints("false\nfalse\n");
}

#[test]
fn a_visibility_variable_that_leaves_a_gpu_visible_is_not_a_fault() {
    examine(&Machine::nvidia(2).env("CUDA_VISIBLE_DEVICES", "1"), &["masked"], 0)
        .shows(&["GPU 0: hidden by CUDA_VISIBLE_DEVICES=1"]);
}

#[test]
fn an_empty_cuda_visible_devices_hides_every_gpu() {
    let machine = Machine::nvidia(2).env("CUDA_VISIBLE_DEVICES", "");
    examine(&machine, &["masks-hide-all"], 1)
        .shows(&["hidden by CUDA_VISIBLE_DEVICES=\"\"", "unset CUDA_VISIBLE_DEVICES"]);
    machine.run("-q usable").exits(0).prints("false\nfalse\n");
    // A visibility variable is not blamed for a failure that it does not explain.
    examine(&machine.env("CUDA_VISIBLE_DEVICES", "0").faults("cuInit=999"), &["uvm-failed"], 1);
}

#[test]
fn wsl_gets_no_advice_on_modules_or_groups() {
    let machine = Machine::new("");
    machine.write("dev/dxg", "");
    let working = machine.mock("cuda").mock("nvml");
    examine(&working, &["wsl"], 0).shows(&["usable through CUDA"]);
    examine(&machine, &["no-gpu", "wsl"], 1).shows(&["Windows"]).lacks(&["modprobe", "group"]);
    examine(&working.faults("cuInit=999"), &["runtime-failed", "wsl"], 1).lacks(&["modprobe", "group", "uvm"]);
}

#[test]
fn a_hang_is_a_fault_that_names_its_call() {
    examine_under(&Machine::nvidia(1).faults("cuInit=hang"), "--timeout 4", &["runtime-timed-out"], 1)
        .shows(&["CUDA gave no answer within 4 s in cuInit", "try a longer --timeout"]);
}

#[test]
fn a_crash_is_a_fault_that_names_its_call() {
    examine(&Machine::nvidia(2).faults("cuDeviceGetAttribute=abort"), &["runtime-crashed"], 1)
        .shows(&["CUDA died of SIGABRT in cuDeviceGetAttribute"]);
}
