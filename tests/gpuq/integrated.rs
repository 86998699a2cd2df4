//! Integrated GPUs, which share the system's memory. Some are PCI devices, and others are part of an SoC.

use crate::support::{Machine, as_another_user, examine, mock, set_access};

const MEMORY: &str = "-q integrated,memory.total:GiB,memory.used:GiB,memory.free:GiB";

fn with_available(machine: Machine, gib: u64) -> Machine {
    machine.write("proc/meminfo", format!("MemTotal: {} kB\nMemAvailable: {} kB\n", 512 << 20, gib << 20));
    machine
}

fn jetson() -> Machine {
    let machine = Machine::new("").mock("cuda").mock("nvml").env("MOCK_UNIFIED", "1");
    machine.add_chip_gpu("17000000.gpu", "gk20a");
    ["dev/nvmap", "dev/nvgpu/igpu0/ctrl"].iter().for_each(|node| _ = machine.write(node, ""));
    machine.faults("nvmlDeviceGetPciInfo_v3=3,cuDeviceGetPCIBusId=801")
}

#[test]
fn an_apus_memory_is_what_programs_can_allocate() {
    Machine::new("halo").run(MEMORY).exits(0).prints("true|96|6|90\n");
    Machine::new("halo,gfx=130501").run(MEMORY).exits(0).prints("true|96|6|90\n");
    Machine::new("halo,gtt_mib=65536").run(MEMORY).prints("true|96|6|58\n");
    with_available(Machine::new("halo"), 20).run(MEMORY).prints("true|96|6|20\n");
    Machine::new("halo,mib=98304,pool_mib=16384,gtt_mib=16384").run(MEMORY).prints("true|16|6|10\n");
    // Programs allocate from VRAM if the reserved VRAM is larger than the GTT, or if the kernel is old.
    with_available(Machine::new("halo,mib=65536,used_mib=1024,pool_mib=0"), 20).run(MEMORY).prints("true|64|1|63\n");
}

#[test]
#[ignore = "needs tests/run"]
fn an_mi300as_memory_usage_is_unknown_with_hip_6_3_with_hip_5_7() {
    for (gpu, version) in [("mi300a", "6.3"), ("mi300a", "5.7"), ("mi300a,partitions=2", "6.3")] {
        with_available(Machine::new(gpu), 400).hip(version).run(MEMORY).exits(0).prints("true|128||\n");
    }
    Machine::new("halo,gfx=110000")
        .hip("6.3")
        .run("-q memory.total,hip.totalGlobalMem")
        .prints("103079215104|103079215104\n");
}

#[test]
fn amdgpus_placeholder_clock_is_reported_as_unknown() {
    Machine::new("mi210,mhz=100,memory_mhz=100")
        .mock("hip")
        .distinct(0)
        .run("-q compute.clock,memory.clock")
        .prints("|\n");
}

#[test]
fn a_gpu_with_unified_memory_reports_the_systems_available_memory() {
    let machine = with_available(Machine::nvidia(1), 100);
    machine.run("-q memory.free:GiB").prints("138\n");
    let unified = machine.env("MOCK_UNIFIED", "1");
    unified.run("-q memory.free:GiB").exits(0).prints("100\n");
    unified.run("").shows(&["Free memory 100 GiB (71%) kernel.meminfo.MemAvailable"]);
    unified.run("pick -w memory.free>=64GiB").exits(0);
    with_available(unified, 500).run("-q memory.free").prints("150109880320\n");
}

#[test]
fn a_jetson_is_one_gpu_that_pick_can_select() {
    let machine = with_available(jetson(), 6);
    machine
        .run("-q seen_by,driver.name,pci.address,usable,memory.free:GiB")
        .exits(0)
        .prints("cuda:0,nvml:0|gk20a||true|6\n");
    examine(&machine, &[], 0);
    machine.run("pick").exits(0).prints("CUDA_VISIBLE_DEVICES=0\n");
    machine.remove("sys/bus/platform/devices/17000000.gpu");
    machine.run("-b kernel -q vendor,integrated").exits(0).prints("nvidia|true\n");
}

#[test]
fn doctor_reports_a_jetson_that_was_not_passed_to_the_container() {
    let machine = jetson().env("MOCK_CARDS", "0");
    machine.remove("dev/nvmap");
    machine.write(".dockerenv", "");
    examine(&machine, &["node-missing"], 1).shows(&["/dev/nvmap is missing", "--runtime nvidia"]);
}

#[test]
#[ignore = "needs root, to act as another user"]
fn a_jetsons_nodes_need_the_video_group_with_root() {
    let machine = jetson().env("GPUQ_CUDA_LIBRARY", "/nonexistent").env("GPUQ_NVML_LIBRARY", "/nonexistent");
    machine.write("etc/group", "video:x:44:\n");
    ["dev/nvmap", "dev/nvgpu/igpu0/ctrl"].iter().for_each(|node| set_access(&machine, node, 44, 0o660));
    as_another_user(&machine, 65534, "doctor").exits(1).shows(&["access to /dev/nvmap is denied", "usermod -aG video"]);
}

#[test]
fn an_soc_gpu_is_found_by_its_driver() {
    for (driver, vendor) in [("panfrost", "arm"), ("v3d", "broadcom"), ("msm_dpu", "qualcomm"), ("etnaviv", "")] {
        let machine = Machine::new("");
        machine.add_chip_gpu("1000.gpu", driver);
        machine.add_chip_gpu("display-subsystem", "rockchip-drm");
        machine.run("-q name,vendor,type,integrated").exits(0).prints(&format!("acme,{driver}|{vendor}|gpu|true\n"));
        examine(&machine, &["no-runtime"], 1);
    }
}

#[test]
fn an_adreno_and_its_display_controller_are_one_gpu() {
    let machine = Machine::new("");
    machine.remove(&format!("{}/drm", machine.add_chip_gpu("3d00000.gpu", "adreno")));
    machine.add_chip_gpu("ae01000.display-controller", "msm_dpu");
    machine.run("-q driver.name,kernel.nodes").exits(0).prints("adreno|/dev/dri/renderD190\n");
}

#[test]
fn a_vivante_core_beside_a_mali_is_not_a_gpu() {
    let machine = Machine::new("");
    machine.add_chip_gpu("etnaviv", "etnaviv");
    machine.add_chip_gpu("ffe40000.gpu", "panfrost");
    machine.run("-q driver.name").prints("panfrost\n");
}

#[test]
#[ignore = "needs root, to act as another user"]
fn an_inaccessible_npu_is_only_a_note_beside_a_usable_gpu_with_root() {
    let laptop = Machine::new("h200 npu");
    let laptop = laptop.env("GPUQ_CUDA_LIBRARY", laptop.write("cuda.so", std::fs::read(mock("cuda")).unwrap()));
    ["dev/nvidia0", "dev/nvidiactl"].iter().for_each(|node| set_access(&laptop, node, 0, 0o666));
    set_access(&laptop, "dev/accel/accel0", 993, 0o660);
    as_another_user(&laptop, 65534, "doctor")
        .exits(0)
        .shows(&["[integrated-unused] GPU 1: access to /dev/accel/accel0"]);
}

#[test]
fn a_mali_that_opencl_and_the_kernel_both_list_is_one_gpu() {
    let machine = Machine::new("").mock("opencl");
    machine.add_chip_gpu("fb000000.gpu", "panthor");
    // Arm's own driver reports the GPU ID in place of the vendor ID.
    for vendor in ["0x13b5", "0xa8670000"] {
        let machine = machine.env("MOCK_VENDOR", vendor);
        machine.run("-q name,vendor,driver.name,usable").exits(0).prints("Mali-G710|arm|panthor|true\n");
    }
    machine.env("MOCK_VENDOR", "0x5143").run("-q name,usable").prints("acme,panthor|false\nMali-G710|true\n");
}

#[test]
fn an_integrated_gpu_with_no_runtime_is_a_note_beside_a_discrete_gpu() {
    for integrated in [
        "uhd770,pci=0000:00:02.0",
        "uhd770,pci=0000:00:02.0,device=0x0412",
        "uhd770,pci=0000:00:02.0,driver=none",
        "apu",
        "apu,driver=none",
    ] {
        let laptop = Machine::new(&format!("h200 {integrated}")).mock("cuda").mock("nvml");
        examine(&laptop, &["integrated-unused"], 0);
        laptop.faults("cuInit=802").run("doctor").exits(1).shows(&["[integrated-unused]", "1 fault"]);
    }
    // Distributions install Level Zero's loader without Intel's driver.
    let with_loader = |integrated: &str| {
        let laptop = Machine::new(&format!("h200 {integrated}")).mock("cuda").mock("nvml");
        laptop.mock("level_zero:OLD").faults("zeInit=0x78000001")
    };
    examine(&with_loader("uhd770,pci=0000:00:02.0"), &["integrated-unused"], 0);
    with_loader("uhd770,pci=0000:00:02.0,device=0x0412").run("-l").exits(0);
    let two_discrete = Machine::new("h200 b580,pci=0000:00:02.0").mock("cuda").mock("nvml");
    examine(&two_discrete, &["library-missing"], 1);
}

#[test]
fn a_crash_of_an_integrated_gpus_runtime_is_only_a_note() {
    let laptop = Machine::new("h200 apu").mock("cuda").mock("nvml").mock("hip");
    examine(&laptop.faults("hipGetDeviceCount=crash"), &["integrated-unused"], 0).shows(&["HIP died"]);
}
