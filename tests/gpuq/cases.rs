//! Tests of machines on which a runtime reports misleading values, or on which `pick` or `arch` could easily be wrong.

use crate::support::{LIBRARIES, Machine, Run, mock, oracle};

#[test]
#[ignore = "needs tests/run"]
fn rdna_has_twice_the_cus_that_hip_counts_with_hip_6_3() {
    let machine = Machine::new("rx7900xtx").hip("6.3");
    machine.run("").shows(&["96 CUs (48 WGPs)"]);
    machine.run("-q compute.units,hip.multiProcessorCount").prints("96|48\n");
    // Without sysfs, HIP is the only backend that reports the GPU, as under WSL.
    let without_sysfs = |variables| {
        machine.under(variables).shell("GPUQ_SYSROOT=/nonexistent gpuq -q compute.units,arch,multiProcessorCount")
    };
    without_sysfs("").prints("96|gfx1100|48\n");
    without_sysfs("GPU_ENABLE_WGP_MODE=0").prints("96|gfx1100|96\n");
    without_sysfs("HSA_OVERRIDE_GFX_VERSION=10.3.0").prints("||48\n");
}

#[test]
#[ignore = "needs tests/run"]
fn dedicated_and_shared_apu_memory_are_separate_with_hip_6_3_with_hip_5_7() {
    for version in ["5.7", "6.3"] {
        let machine = Machine::new("apu").hip(version);
        machine
            .run("-q integrated,memory.total:MiB,memory.shared:GiB,uuid,usable")
            .exits(0)
            .prints("true|512|32||true\n");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn an_override_does_not_change_the_architecture_with_hip_6_3() {
    let machine = Machine::new("apu").hip("6.3").env("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
    machine.run("-q arch,hip.gcnArchName").prints("gfx1036|gfx1030\n");
    machine.run("").shows(&["HIP claims gfx1030 because of HSA_OVERRIDE_GFX_VERSION=10.3.0"]);
}

#[test]
#[ignore = "needs tests/run"]
fn texture_limits_that_hip_leaves_uninitialised_are_unknown_with_hip_6_3() {
    Machine::new("mi300x mi210").hip("6.3").run("-q maxTexture2D").prints("\n16384,16384\n");
}

#[test]
fn memory_size_comes_from_cuda_if_nvml_cannot_report_it() {
    let machine = Machine::nvidia(1).env("MOCK_UNIFIED", "1");
    machine.run("-q memory.total").prints("150109880320\n");
    machine.run("-q integrated,memory.free,nvml.memory.total").exits(0).prints("true||\n");
}

#[test]
fn nothing_is_guessed_for_a_chip_newer_than_the_chip_table() {
    let machine = Machine::new("rx7900xtx,gfx=150201");
    machine.run("-q arch,compute.units,integrated").prints("gfx1521|96|\n");
    machine.run("").shows(&["96 CUs"]).lacks(&["WGP"]);
}

const PARTITIONED: &str = "mi300x,partitions=4,pci=0000:80:00.0 mi300x,partitions=4";

#[test]
fn partitions_are_subdevices_even_with_no_pci_tree() {
    let machine = Machine::new(PARTITIONED);
    for _ in ["with the PCI tree", "without it"] {
        machine
            .run("-q pci.address,compute.units,memory.total:GiB,arch")
            .prints("0000:23:00.0|304|192|gfx942\n0000:80:00.0|304|192|gfx942\n");
        machine.run("-s -c").prints("8\n");
        machine
            .run("-d 1.2 -q index,subindex,compute.units,memory.total:GiB,pci.address")
            .prints("1|2|76|48|0000:80:00.0\n");
        machine.write("sys/bus/pci/devices/none", "");
        machine.remove("sys/bus/pci/devices");
    }
}

fn assert_partitions_match_hip_devices(version: &str) {
    let machine = Machine::new(PARTITIONED).hip(version);
    machine
        .run("-q seen_by,compute.units,hip.multiProcessorCount,hip.index,peers")
        .exits(0)
        .prints("hip:4,hip:5,hip:6,hip:7|304|76||1\nhip:0,hip:1,hip:2,hip:3|304|76||0\n");
    let restricted = machine.env("ROCR_VISIBLE_DEVICES", "6,2,4");
    restricted.run("-s -w usable=true -q index,subindex,hip.index").exits(0).prints("0|0|2\n0|2|0\n1|2|1\n");
    // Only one partition of the second GPU is visible to the process.
    restricted.run("-q compute.units,usable").prints("304|true\n76|true\n");
    restricted.run("-d hip:0 -q index,subindex").prints("0|2\n");
    restricted.run("pick -d 0").prints("ROCR_VISIBLE_DEVICES=4,6 HIP_VISIBLE_DEVICES=0,1\n");
}

#[test]
#[ignore = "needs tests/run"]
fn numbered_partitions_with_hip_6_3() {
    assert_partitions_match_hip_devices("6.3");
}

#[test]
#[ignore = "needs tests/run"]
fn partitions_that_all_report_pci_function_0_with_hip_5_7() {
    assert_partitions_match_hip_devices("5.7");
}

#[test]
fn mig_slices_are_subdevices() {
    let machine = Machine::nvidia(1).env("MOCK_MIG", "4");
    machine.run("-c").prints("1\n");
    machine.run("-q usable,memory.total,compute.units,cuda.totalGlobalMem").exits(0).prints("true|150754820096||\n");
    let slice = |n| format!("MIG-55555555-2222-3333-4444-00000000000{n}");
    machine
        .run("-s -q uuid,memory.total:GiB,arch")
        .exits(0)
        .prints(&(0..4).map(|n| slice(n) + "|32|sm_90\n").collect::<String>());
    let restricted = machine.env("CUDA_VISIBLE_DEVICES", slice(2));
    restricted.run("-s -q usable,cuda.index").exits(0).prints("false|\nfalse|\ntrue|0\nfalse|\n");
    restricted.run("pick").prints(&format!("CUDA_VISIBLE_DEVICES={}\n", slice(2)));
    machine.run(&format!("-d {} -q subindex", slice(3))).prints("3\n");
}

#[test]
fn a_narrow_link_is_a_warning_and_a_slow_one_is_normal() {
    let machine = Machine::new("mi210,width=4").mock("hip");
    machine.write("sys/bus/pci/devices/0000:13:00.0/current_link_speed", "2.5 GT/s PCIe");
    machine.run("").shows(&["Current PCIe link width x4"]);
    let doctor =
        machine.run("doctor").exits(0).shows(&["warning [narrow-link] GPU 0: the PCIe link runs at x4 of x16"]);
    assert_eq!(doctor.out.matches('[').count(), 1);
}

#[test]
fn gpus_that_cuda_and_nvml_order_differently_are_listed_once() {
    let machine = Machine::nvidia(2).env("MOCK_REVERSED", "1");
    machine.run("-q index,seen_by").prints("0|cuda:1,nvml:0\n1|cuda:0,nvml:1\n");
    let line = machine.run("pick").prints("CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID\n").out;
    machine.under(&line).run("-q usable,hidden_by").exits(0).prints("false|CUDA_VISIBLE_DEVICES\ntrue|\n");
    machine
        .env("CUDA_VISIBLE_DEVICES", "1")
        .run("pick")
        .prints("CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID\n");
    machine
        .run("pick -n 3")
        .exits(1)
        .prints("")
        .says(&["only 2 suitable GPUs of one vendor were found, and 3 were requested"]);
}

#[test]
#[ignore = "needs tests/run"]
fn real_hip_opens_what_pick_chose_under_several_visibility_variables_with_hip_6_3_with_hip_5_7() {
    let machine = Machine::new(
        "mi210,used_mib=1 mi210,used_mib=9000 mi210,used_mib=500,unique_id=0 mi210,used_mib=7000,pci=0000:03:00.0",
    )
    .hip("6.3");
    let oracle = oracle("hip.c", "hip_5_7", "hip_6_3/lib/libamdhip64.so.6");
    for (variables, number, expected) in [
        ("", 1, &["13"][..]),
        ("", 2, &["13", "33"]),
        ("HIP_VISIBLE_DEVICES=3,1", 1, &["03"]),
        ("CUDA_VISIBLE_DEVICES=1,2", 1, &["33"]),
        ("ROCR_VISIBLE_DEVICES=1,3,2,0 HIP_VISIBLE_DEVICES=1,2 CUDA_VISIBLE_DEVICES=3", 2, &["33", "03"]),
    ] {
        let restricted = machine.under(variables);
        let line = restricted.run(&format!("pick -n {number}")).exits(0).out;
        let opened = Run::of(&mut restricted.under(&line).command(&oracle)).exits(0).out;
        let buses: Vec<&str> = opened
            .lines()
            .filter(|line| line.contains("hip.busId"))
            .map(|line| &line[line.len() - 7..line.len() - 5])
            .collect();
        assert_eq!(buses, expected, "{variables} gave {line}");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn real_level_zero_opens_one_gpu_under_the_variable_from_pick_with_bookworm() {
    let machine = Machine::new("").intel(22, "acm-g10:8x4x16:3");
    let line = machine.run("pick -d 2").prints("ZE_AFFINITY_MASK=2\n").out;
    let oracle = oracle("level_zero.c", "bookworm", &format!("bookworm/{LIBRARIES}/libze_loader.so.1"));
    Run::of(&mut machine.under(&line).command(oracle)).shows(&["deviceCount\t1"]);
    machine.env("ZE_AFFINITY_MASK", "1,2").run("pick -d 0").prints("ZE_AFFINITY_MASK=1\n");
}

#[test]
#[ignore = "needs tests/run"]
fn one_tile_is_not_mistaken_for_the_whole_gpu_with_bookworm() {
    let machine = Machine::new("").intel(22, "pvc:4x16x8:2:2").env("ZE_AFFINITY_MASK", "1.1");
    machine.run("-q memory.total,ze.numSlices").exits(0).prints("|4\n");
    machine.run("pick").prints("ZE_AFFINITY_MASK=1.1\n");
}

#[test]
#[ignore = "needs tests/run"]
fn an_apu_does_not_replace_a_full_discrete_gpu_with_hip_6_3() {
    let machine = Machine::new("apu rx7900xtx,used_mib=24500").hip("6.3");
    machine.run("pick").exits(1).prints("");
    machine.run("pick -w memory.free>=1MiB").shows(&["ROCR_VISIBLE_DEVICES=GPU-abcdef0123456702 "]);
}

#[test]
fn arch_prints_each_architecture_once_in_each_tools_syntax() {
    let machine = Machine::new("mi210 mi210 rx7900xtx").env("HIP_VISIBLE_DEVICES", "0");
    machine.run("arch").exits(0).prints("gfx90a\ngfx1100\n");
    machine.run("arch --for cmake-hip").prints("gfx90a;gfx1100\n");
    machine.run("arch --for torch").prints("gfx90a;gfx1100\n");
    machine.run("arch --for hipcc").prints("--offload-arch=gfx90a --offload-arch=gfx1100\n");
    machine.run("arch --for nvcc").exits(1).prints("");
    machine.run("arch --for nvcc --fallback -arch=all").exits(0).prints("-arch=all\n");
    let machine = Machine::nvidia(2).env("CUDA_VISIBLE_DEVICES", "");
    machine.run("arch --for cmake-cuda").prints("90\n");
    machine.run("arch --for torch").prints("9.0\n");
    machine.run("arch --for nvcc").prints("-gencode=arch=compute_90,code=sm_90\n");
}

#[test]
fn arch_with_no_gpu_needs_a_fallback() {
    // While a container image is being built, only the toolkit's stub library may be available.
    let machine = Machine::new("").env("GPUQ_CUDA_LIBRARY", mock("cuda:STUB"));
    machine.run("arch").exits(1).prints("");
    assert_eq!(machine.run("arch --fallback 80").exits(0).prints("80\n").err, "");
}

#[test]
fn a_sleeping_gpu_is_not_woken() {
    let machine = Machine::new("rx7900xtx,power=suspended h200,power=suspended");
    machine.run("-b kernel").exits(0).shows(&["Power state suspended"]);
    // The file behind each key contains a value, so an empty field means that gpuq did not read the file.
    machine
        .run("-b kernel -q arch,pci.gen,pci.max_width,memory.used,kernel.nvidia.model")
        .prints("gfx1100||||\n||||\n");
}

#[test]
fn a_container_numbers_only_the_gpus_that_it_was_given() {
    let machine = Machine::new("mi210 mi210 mi210");
    machine.remove("dev/dri/renderD128");
    machine.write(".dockerenv", "");
    machine.run("-q index,pci.address,kernel.kfd.gpu_index").exits(0).prints("0|0000:23:00.0|0\n1|0000:33:00.0|1\n");
    machine.run("-a -d 2 -q pci.address,usable,reason").prints("0000:13:00.0|false|not passed into this container\n");
    assert_eq!(machine.run("--json").json()["unreachable"][0]["pci"]["address"], "0000:13:00.0");
    assert!(machine.run("").out.ends_with("at 0000:13:00.0, is inaccessible: not passed into this container\n"));
}

#[test]
fn opencl_reports_other_vendors_gpus_even_if_another_opencl_driver_is_broken() {
    let machine = Machine::new("").opencl(&[mock("opencl"), "/nonexistent/libgone.so".into()]);
    machine
        .run("-q name,vendor,usable,compute.units,features.fp16,sycl.name")
        .exits(0)
        .prints("Mali-G710|arm|true|10|true|Mali-G710\n");
    let two = Machine::new("").opencl(&[mock("opencl:OLD"), mock("opencl")]).faults("clGetPlatformIDs=crash");
    two.run("-q name").exits(3).prints("Mali-G710\n").says(&["SIGSEGV in clGetPlatformIDs"]);
}
