//! Which devices affect the result of `check`, `doctor`, `arch` and `pick`.
//!
//! Broken GPUs affect it. Withheld GPUs, secondary GPUs and NPUs do not. `src/diagnosis/standing.rs` defines the terms.

use super::{assert_does_not_run, assert_one_good_gpu, h200_beside, slurm_job, with_library_path};
use crate::support::{Machine, examine};

#[test]
fn a_gpu_with_no_driver_or_the_wrong_one_fails_every_check() {
    for broken in ["h200,driver=none", "h200,driver=nouveau", "mi210,driver=none"] {
        let machine = h200_beside(broken);
        for condition in ["health!=fault", "usable=true"] {
            machine.run(&format!("check {condition}")).exits(1).shows(&["GPU 1 (0000:23:00.0): "]);
        }
        machine.run("check count=2").exits(1).shows(&["found 1; GPU 1"]);
        machine.run("doctor").exits(1);
        machine.run("check health!=fault -d 0").exits(0);
    }
    h200_beside("mi210,driver=none").run("check health!=fault -w vendor=nvidia").exits(0);
}

#[test]
fn a_gpu_that_has_fallen_off_the_bus_is_not_counted() {
    let machine = Machine::nvidia(2).env("MOCK_LOST", "15");
    machine.run("check count=2").exits(1);
    machine.write("sys/bus/pci/devices/0000:23:00.0/config", [0xff; 64]);
    machine.run("check count=2").exits(1);
    machine.run("-c").prints("1\n");
    machine.run("doctor").exits(1).shows(&["fault [device-lost] GPU 1"]);

    let radeons = Machine::new("mi210 mi210");
    radeons.write("sys/bus/pci/devices/0000:23:00.0/config", [0xff; 64]);
    radeons.run("check count=2").exits(1);
    examine(&radeons.mock("hip"), &["off-the-bus"], 1);
}

#[test]
fn a_withheld_gpu_is_ignored() {
    assert_one_good_gpu(&slurm_job());
    examine(&slurm_job(), &["not-allocated"], 0);
    assert_one_good_gpu(&h200_beside("h200,driver=vfio-pci"));

    for (other, node) in [("h200", "dev/nvidia1"), ("mi210", "dev/dri"), ("b580", "dev/dri")] {
        let container = h200_beside(other);
        container.write(".dockerenv", "");
        container.remove(node);
        assert_one_good_gpu(&container);
    }
}

#[test]
fn a_container_may_be_given_only_the_integrated_gpu() {
    let machine = Machine::new("apu h200").mock("hip");
    machine.write(".dockerenv", "");
    ["dev/nvidia0", "dev/nvidiactl"].iter().for_each(|node| machine.remove(node));
    for command in ["check usable=true", "doctor", "pick"] {
        machine.run(command).exits(0);
    }
}

#[test]
fn a_job_with_no_gpu_at_all_is_a_fault() {
    slurm_job().run("doctor -d 1").exits(1).shows(&["withheld"]);
    let machine = slurm_job().under("MOCK_BLOCKED=/dev/nvidia MOCK_CARDS=0").unset("CUDA_VISIBLE_DEVICES");
    machine.run("doctor").exits(1).shows(&["fault [node-blocked]"]);
    machine.run("check usable=true").exits(1);
}

#[test]
fn a_hidden_gpu_is_counted_and_checked() {
    let machine = Machine::nvidia(2).env("CUDA_VISIBLE_DEVICES", "0");
    machine.run("check count=2 health!=fault").exits(0);
    machine.run("check usable=true").exits(1);
}

#[test]
fn an_unused_integrated_gpu_is_ignored_unless_it_is_selected() {
    assert_one_good_gpu(&h200_beside("uhd770,pci=0000:00:02.0,driver=none"));
    let machine = h200_beside("uhd770,pci=0000:00:02.0");
    machine.run("check health!=fault usable=true").exits(0);
    machine.run("doctor").exits(0);
    machine.run("check -d 0 usable=true").exits(1);
}

#[test]
fn an_older_model_on_nouveau_is_ignored() {
    let machine = h200_beside("h200,device=0x128b,driver=nouveau");
    assert_one_good_gpu(&machine);
    examine(&machine, &["secondary-unused"], 0);
}

#[test]
fn an_npu_is_listed_only_on_request() {
    let machine = h200_beside("npu,pci=0000:00:0b.0");
    assert_one_good_gpu(&machine);
    machine.run("-q index,type").prints("0|gpu\n");
    machine.run("-c -w type=npu").exits(0).prints("1\n");
    machine.run("-a -q index,type").prints("0|gpu\n1|npu\n");
    machine.run("-d 1 -q type").prints("npu\n");
    assert_eq!(machine.gpus("").len(), 2);
}

#[test]
fn the_only_mig_slice_of_a_container_describes_its_gpu() {
    // In a container, NVML denies permission to query the memory of the whole GPU.
    let machine = Machine::nvidia(1).under("MOCK_MIG=1 MOCK_MEMORY_ERROR=4");
    machine.write(".dockerenv", "");
    machine.run("status").shows(&["32.0 GiB"]);
    machine.run("-q memory.free:GiB").exits(0).prints("32\n");

    let job = Machine::nvidia(1).under("MOCK_MIG=2 CUDA_VISIBLE_DEVICES=MIG-55555555-2222-3333-4444-000000000001");
    job.run("check memory.total>=100GiB").exits(1);
    job.unset("CUDA_VISIBLE_DEVICES").run("check memory.total>=100GiB").exits(0);
}

#[test]
fn a_fault_that_stops_every_program_makes_a_gpu_unusable() {
    for machine in [with_library_path(["stubs", "driver"]), Machine::nvidia(1).env("MOCK_CONFIDENTIAL", "1")] {
        machine.run("check usable=true").exits(1);
        machine.run("doctor").exits(1);
        assert_does_not_run(&machine, "", 1);
    }
    assert_one_good_gpu(&with_library_path(["driver", "stubs"]));
    // As on a real H200, the mock reports "not ready" while confidential computing is off.
    assert_one_good_gpu(&Machine::nvidia(1));
}

#[test]
fn a_full_gpu_is_not_a_fault() {
    Machine::nvidia(1).env("MOCK_FREE_MIB", "100").faults("cuDevicePrimaryCtxRetain=2").run("doctor").exits(0);
}

#[test]
fn vulkan_makes_a_gpu_usable_unless_it_is_nvidias() {
    let radeon = Machine::new("rx7900xtx").mock("vulkan").under("MOCK_VENDOR=0x1002 MOCK_DEVICE=0x744c");
    radeon.run("check usable=true").exits(0);
    radeon.run("doctor").exits(0).shows(&["usable through Vulkan", "note [vulkan-only]"]);
    radeon.run("-l").exits(0).shows(&["vulkan:0"]);

    let nvidia = Machine::new("h200").mock("nvml").mock("vulkan");
    nvidia.run("check usable=true").exits(1);
    nvidia.run("doctor").exits(1).shows(&["fault [library-missing]"]);
}

#[test]
fn a_filter_whose_value_is_unknown_leaves_the_check_incomplete() {
    let machine = Machine::nvidia(2).under("MOCK_UNCORRECTED=0,2 MOCK_MEMORY_ERROR=0,999");
    machine.run("check -w memory.used<8GiB health!=fault").exits(3).shows(&["GPU 1", "may or may not match -w"]);
    // A key that does not apply to a vendor is not unknown.
    h200_beside("rx7900xtx").run("check -w cuda.major>=8 health!=fault").exits(0).prints("");
}

#[test]
fn a_selector_that_matches_nothing_exits_1_in_every_command() {
    let machine = Machine::nvidia(1);
    for command in
        ["", "-l", "-c", "-q name", "--json", "doctor", "status", "arch", "topo", "pick", "check usable=true"]
    {
        machine.run(&format!("{command} -d 0,7")).exits(1);
        machine.run(&format!("{command} -w vendor=amd")).exits(1);
    }
    machine.run("check count=0 -w health=fault").exits(0);
    machine.run("arch -w vendor=amd --fallback gfx90a").exits(0).prints("gfx90a\n");
}

#[test]
fn a_selector_can_be_a_range() {
    let machine = Machine::nvidia(4);
    machine.run("-d 0,2-3 -q index").exits(0).prints("0\n2\n3\n");
    machine.run("-d 2-5 -q index").exits(1).prints("2\n3\n");
    machine.run("-d 3-2 -c").exits(2).says(&["write 2-3"]);
    machine.run("-d 11111111-2222 -c").exits(0).prints("4\n");
}

#[test]
fn a_crash_is_the_reason_for_its_runtimes_keys() {
    let run = Machine::nvidia(1).faults("cuInit=crash").run("-q cuda.name --json").exits(3);
    assert!(run.json()[0]["missing"]["cuda.name"].as_str().unwrap().contains("crash"), "{run}");
}
