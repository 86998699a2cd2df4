//! The Vulkan backend: when it is loaded, what it changes, and whether it agrees with vulkaninfo on Mesa's drivers.

use serde_json::json;

use crate::support::{Checklist, Machine, Run, examine, fetched, project};

fn loads_vulkan(machine: &Machine, arguments: &str) -> bool {
    machine.calls(arguments).contains(&"load-vulkan".into())
}

#[test]
fn vulkan_is_loaded_only_on_request_or_for_a_gpu_that_no_other_runtime_opens() {
    let (working, bare) = (Machine::nvidia(1).mock("vulkan"), Machine::new("h200").mock("vulkan"));
    for arguments in ["", "--json", "doctor", "-l", "status", "-q name,usable"] {
        assert!(!loads_vulkan(&working, arguments), "{arguments}");
        assert_eq!(loads_vulkan(&bare, arguments), ["", "--json", "doctor"].contains(&arguments), "{arguments}");
    }
    assert!(!loads_vulkan(&working.under("CUDA_VISIBLE_DEVICES="), "doctor"));
    assert!(!loads_vulkan(&Machine::new("h200,driver=vfio-pci").mock("vulkan"), "doctor"));
    for arguments in ["-b vulkan", "-q vulkan.deviceName"] {
        assert!(
            loads_vulkan(&working, arguments) && !working.calls(arguments).contains(&"cuInit".into()),
            "{arguments}"
        );
    }
}

#[test]
fn vulkan_makes_an_nvidia_gpu_usable_only_when_it_is_the_selected_backend() {
    let machine = Machine::new("h200").mock("vulkan");
    machine.run("-q vulkan.deviceName,usable,seen_by").prints("Vulkan card|false|\n");
    machine
        .run("-b vulkan -q name,type,usable,seen_by")
        .prints("NVIDIA H200|gpu|true|vulkan:0\nllvmpipe|cpu|true|vulkan:1\n");
    machine
        .run("-b vulkan -l")
        .shows(&["vulkan: driver 580.178.4.0, API 1.1.0\n└─ vulkan:0 Vulkan card 0000:13:00.0\n"]);
    examine(&machine, &["library-missing", "vulkan-only"], 1).shows(&["Vulkan opens the GPU"]);
    machine.run("-b all doctor").exits(1).shows(&["fault [library-missing] GPU 0"]).lacks(&["NPU"]);
    Machine::new("h200").run("-b vulkan doctor").exits(1).shows(&["Vulkan is not installed"]);
    Machine::new("h200").run("-q vulkan.index").exits(1).says(&["Vulkan does not list it (GPUQ_VULKAN_LIBRARY"]);
    examine(&Machine::new("h200,driver=nouveau").mock("vulkan"), &["wrong-driver", "vulkan-only"], 1);
}

#[test]
fn a_device_is_matched_to_its_gpu_by_address_or_as_the_only_one_of_its_kind() {
    Machine::nvidia(2)
        .mock("vulkan")
        .run("-b all -w type=gpu -q seen_by")
        .prints("cuda:0,nvml:0,vulkan:0\ncuda:1,nvml:1,vulkan:1\n");
    let with_no_address = |count| Machine::nvidia(count).mock("vulkan").under("MOCK_BARE=1").run("-q vulkan.index");
    with_no_address(1).prints("0\n");
    with_no_address(2).prints("\n\n");
    let two_drivers = Machine::new("h200").mock("vulkan").under("MOCK_CARDS=2 MOCK_ONE_CARD=1");
    two_drivers.run("-b vulkan -s -w type=gpu -q seen_by").prints("vulkan:0,vulkan:1\n");
    two_drivers.run("-q vulkan.index").prints("0\n");
}

#[test]
fn what_a_driver_lacks_is_unknown_and_a_crash_loses_nothing() {
    let machine = Machine::nvidia(1).mock("vulkan");
    machine
        .run("-q vulkan.cooperativeMatrix,vulkan.cooperativeMatrixProperties")
        .prints("true|32x16x8 f16*s8+f32=s32\n");
    machine.run("-q vulkan.maxBufferSize").exits(1).says(&["VK_KHR_maintenance4"]);
    machine.faults("vkCreateInstance=-9").run("-b vulkan").exits(1).says(&["no GPU can be opened"]);
    machine.under("MOCK_LIAR=vulkan MOCK_CLAIMED=99999").run("-b vulkan").exits(3).says(&["implausible count"]);
    let run = machine.faults("vkGetPhysicalDeviceFeatures2=crash").run("-q name,vulkan.deviceName");
    run.exits(3).prints("NVIDIA H200|Vulkan card\n").says(&["SIGSEGV"]);
}

#[test]
#[ignore = "needs tests/run"]
fn the_values_match_vulkaninfo_with_vulkan() {
    for (driver, chip, minimum) in [("lvp", "", 35), ("radeon", "navi21", 36), ("radeon", "navi31", 36)] {
        let machine = Machine::new("").mesa(driver, chip);
        let snapshot = machine.write("snapshot", machine.run("-b vulkan --json").exits(0).out);
        let vulkaninfo = Run::of(machine.command(fetched("vulkan/usr/bin/vulkaninfo")).arg("--show-promoted-structs"));
        let listing = machine.write("listing", vulkaninfo.exits(0).out);
        let compared =
            Run::of(Machine::new("").command(project("tests/oracle/compare-vulkan")).args([snapshot, listing]))
                .exits(0);
        assert!(compared.out.split(' ').next().unwrap().parse::<u32>().unwrap() >= minimum, "{compared}");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn the_common_keys_are_derived_from_a_real_driver_and_no_cache_is_created_with_vulkan() {
    let machine = Machine::new("").mesa("radeon", "navi31");
    machine.write("home/.profile", "");
    let mut checklist = Checklist::of_keys_derived_from("vulkan.");
    checklist.expect(
        &machine.gpus("-b vulkan")[0],
        json!({
            "name": "AMD Radeon Graphics (RADV NAVI31)",
            "type": "gpu",
            "integrated": false,
            "vendor": "amd",
            "vendor_id": 0x1002,
            "device_id": 0x744c,
            "uuid": "00000000-0400-0000-0000-000000000000",
            "pci.address": "0000:04:00.0",
            "memory.total": 25753026560u64,
            "memory.local": 65536,
            "compute.subgroup_sizes": [32, 64],
            "compute.max_group_size": 1024,
            "compute.max_group_dims": [1024, 1024, 1024],
            "features.fp16": true,
            "features.fp64": true,
        }),
    );
    checklist.is_complete();
    machine.run("-b vulkan -q vulkan.cooperativeMatrixProperties").shows(&["16x16x16 f16*f16+f32=f32"]);
    assert!(!machine.path("home/.cache").exists());
}
