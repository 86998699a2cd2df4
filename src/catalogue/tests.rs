//! The catalogue as a whole, and the derivations at their edges. The black-box tests hold every rule's usual case.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use super::*;
use crate::backend::{cuda, hip};
use crate::model::Role;
use crate::testing::{facts, host, show};

#[track_caller]
fn derives_under(variables: &str, inputs: Json, names: &str, expected: &str) {
    let derived = Facts::new(derive_all(&facts(inputs), &host(variables)), Vec::new());
    assert_eq!(show(&derived, names), expected);
}

#[track_caller]
fn derives(inputs: Json, names: &str, expected: &str) {
    derives_under("", inputs, names, expected);
}

#[test]
fn names_differ_by_more_than_letter_case() {
    let mut seen = HashSet::new();
    assert_eq!(all().find(|key| !seen.insert(key.name().to_lowercase())), None);
}

#[test]
fn a_text_that_identifies_a_gpu_is_redacted_unless_it_only_gives_its_place() {
    let is_a_place = |name: &str| {
        let words = [
            "address",
            "busid",
            "bus_id",
            "bus_info",
            "seen_by",
            "nodes",
            "bridges",
            "functions",
            "togpus",
            "selector",
        ];
        name == "kernel.platform.device" || words.iter().any(|word| name.to_lowercase().contains(word))
    };
    let identifying = all().filter(|key| key.nature() == crate::model::Nature::Identifying && key.unit().is_text());
    let public = identifying.filter(|key| key.privacy() == crate::model::Privacy::Public && !is_a_place(key.name()));
    assert_eq!(public.map(KeyInfo::name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn no_key_is_the_json_parent_of_another() {
    for key in all() {
        let mut parents = key.name().match_indices('.').map(|(dot, _)| &key.name()[..dot]);
        assert_eq!(parents.find_map(find), None, "{key:?}");
    }
}

#[test]
fn each_table_has_a_place_of_its_own_in_the_order_of_the_list() {
    assert!(all().is_sorted_by(|a, b| a < b));
    assert!(backend::ALL.iter().flat_map(|source| source.keys()).is_sorted_by(|a, b| a < b));
}

#[test]
fn a_source_describes_only_itself() {
    for source in backend::ALL {
        let inputs = source.rules.iter().flat_map(|rule| rule.inputs());
        assert_eq!(source.keys().chain(inputs).find(|key| key.backend() != Some(source.backend)), None);
        assert_eq!(source.fallback.is_some(), source.backend.role() == Role::Fallback, "{:?}", source.backend);
    }
}

#[test]
fn a_common_key_has_rules_just_if_it_says_how_it_splits() {
    let odd = keys::COMMON.iter().filter(|key| key.row.split.is_some() == rules_of(key).is_empty());
    assert_eq!(odd.filter(|key| inputs_in_join(key).is_empty()).map(KeyInfo::name).collect::<Vec<_>>(), [""; 0]);
}

/// One name stands for both in a query.
#[test]
fn the_fields_that_hip_and_cuda_share_are_alike() {
    let mut shared = 0;
    for ours in hip::SPEC.keys().filter(|key| !["version", "memInfo.free", "memInfo.total"].contains(&key.field())) {
        if let Some(theirs) = cuda::SPEC.keys().find(|key| key.field() == ours.field()) {
            let traits = |key: &KeyInfo| (key.unit(), key.is_list(), key.nature());
            assert_eq!(traits(ours), traits(theirs));
            shared += 1;
        }
    }
    assert!(shared > 70);
}

#[test]
fn the_cheapest_source_that_knows_wins() {
    let mut inputs = json!({
        "kernel.mem_info_vram_total": 7, "kernel.kfd.size_in_bytes": 6, "nvml.memory.total": 5, "cuda.totalGlobalMem": 4,
        "hip.totalGlobalMem": 3, "ze.memory.totalSize": [2], "opencl.CL_DEVICE_GLOBAL_MEM_SIZE": 1,
    });
    for (position, name) in inputs.clone().as_object().unwrap().keys().enumerate() {
        derives(inputs.clone(), "memory.total", &(7 - position).to_string());
        inputs[name] = format!("?{name} failed").into();
    }
    derives(inputs, "memory.total", "?kernel.mem_info_vram_total failed");
}

#[test]
fn a_value_that_stands_for_unknown_is_declined_with_its_name() {
    derives(json!({"kernel.numa_node": -1}), "numa.node", "?the driver reports -1 for kernel.numa_node");
    derives(json!({"kernel.numa_node": 0}), "numa.node", "0");
    derives(
        json!({"hip.name": "", "hip.clockRate": 999}),
        "name compute.clock",
        "?the driver leaves hip.name empty|?the driver reports 999 for hip.clockRate",
    );
    derives(
        json!({"ze.sysman.serialNumber": "Unknown"}),
        "serial",
        "?the driver reports Unknown for ze.sysman.serialNumber",
    );
    derives(
        json!({"hip.uuid": "XX", "hip.busId": "0000:00:00.0"}),
        "uuid pci.address",
        "?the driver reports XX for hip.uuid|?the driver reports 0000:00:00.0 for hip.busId",
    );
    derives(json!({"ze.uuid": "00-00", "opencl.CL_DEVICE_UUID_KHR": "0a-00"}), "uuid", "0a-00");
    derives(json!({"kernel.current_link_width": 63, "nvml.currPcieLinkWidth": 32}), "pci.width", "32");
    derives(json!({"ze.cache.cacheSize": [1, 2]}), "memory.cache", "?the driver gives no one size");
    derives(
        json!({"ze.compute.subGroupSizes": []}),
        "compute.subgroup_sizes",
        "?the driver leaves ze.compute.subGroupSizes empty",
    );
}

#[test]
fn the_last_resort_waits_for_the_runtimes() {
    let inputs = facts(json!({"kernel.product_name": "Instinct"}));
    assert_eq!(derive(keys::NAME, &inputs, &host("")), None);
    assert_eq!(last_resort(keys::NAME, &inputs, &host("")).as_deref(), Some("Instinct"));
    assert_eq!(
        keys::NAME.sources()[7..],
        [
            "vulkan.deviceName",
            "kernel.product_name",
            "kernel.platform.compatible",
            "kernel.windows.DeviceDesc",
            "pci.ids"
        ]
    );
}

#[test]
fn more_used_than_there_is_gives_no_free_memory() {
    let free = |total: u64, used: u64, expected| {
        derives(
            json!({"kernel.mem_info_vram_total": total, "kernel.mem_info_vram_used": used}),
            "memory.free",
            expected,
        );
    };
    free(8, 8, "0");
    free(8, 9, "-");
    free(0, 0, "?the GPU and the processor use one memory, and amdgpu does not count it");
}

#[test]
fn a_jetsons_figures_are_not_taken_at_their_word() {
    let clocks =
        |of_memory: i32| json!({"cuda.integrated": 1, "cuda.clockRate": 1300000, "cuda.memoryClockRate": of_memory});
    derives(clocks(1_300_000), "memory.clock", "?CUDA gives the cores' clock for it");
    derives(clocks(8_533_000), "memory.clock", "8533");
    derives(json!({"nvml.uuid": "ab-01"}), "uuid", "GPU-ab-01");
    derives(
        json!({"nvml.memory.total": 0, "nvml.memory.free": 0}),
        "memory.free",
        "?NVML counts no memory on this GPU",
    );
}

#[test]
fn old_hips_are_not_believed() {
    let hip = |version: i32, flag: i32, expected: &str| {
        let inputs = json!({"hip.runtimeVersion": version, "hip.memInfo.free": 3, "hip.memInfo.total": 10, "hip.integrated": flag});
        derives(inputs, "memory.free memory.used integrated", expected);
    };
    let (all_free, not_integrated) =
        ("?this HIP reports all memory as free", "?HIP before 6.2 calls no GPU integrated");
    let of_apu = "?HIP does not count what the processor uses of an APU's memory";
    hip(50_299_999, 0, &format!("{all_free}|{all_free}|{not_integrated}"));
    hip(50_299_999, 1, &format!("{of_apu}|{of_apu}|true"));
    hip(50_300_000, 0, &format!("3|7|{not_integrated}"));
    hip(60_199_999, 0, &format!("3|7|{not_integrated}"));
    hip(60_200_000, 0, "3|7|false");
}

#[test]
fn amds_chips_are_named_and_known_by_their_version() {
    for (version, expected) in [
        (70001, "gfx701|-|false"),
        (80003, "gfx803|false|true"),
        (90010, "gfx90a|false|true"),
        (90012, "gfx90c|true|true"),
        (90402, "gfx942|-|true"),
        (100306, "gfx1036|true|true"),
        (110501, "gfx1151|true|true"),
        (120001, "gfx1201|false|true"),
        (90016, "-|-|true"),
        (91600, "-|-|true"),
        (101, "-|-|false"),
        (0, "-|-|-"),
    ] {
        derives(json!({"kernel.kfd.gfx_target_version": version}), "arch integrated features.fp16", expected);
    }
}

#[test]
fn hip_counts_pairs_of_cus_only_on_rdna() {
    for (variables, target, expected) in [
        ("", "gfx90a:sramecc+:xnack-", "gfx90a|48"),
        ("GPU_ENABLE_WGP_MODE=1", "gfx942", "gfx942|48"),
        ("", "gfx1100", "gfx1100|96"),
        ("GPU_ENABLE_WGP_MODE=1", "gfx1201", "gfx1201|96"),
        ("GPU_ENABLE_WGP_MODE=0", "gfx1030", "gfx1030|48"),
        ("GPU_ENABLE_WGP_MODE=x", "gfx1030", "gfx1030|?HIP may count pairs of CUs on gfx1030"),
        ("", "gfx1250", "gfx1250|?HIP may count pairs of CUs on gfx1250"),
        ("GPU_ENABLE_WGP_MODE=0", "gfx1250", "gfx1250|?HIP may count pairs of CUs on gfx1250"),
        ("", "gfx11-generic", "gfx11-generic|?HIP may count pairs of CUs on gfx11-generic"),
    ] {
        let inputs = json!({"hip.gcnArchName": target, "hip.multiProcessorCount": 48});
        derives_under(variables, inputs, "arch compute.units", expected);
    }
}

#[test]
fn intels_cores_are_counted_only_from_an_exact_number() {
    let cores = |total: Json, expected| {
        let inputs = json!({"ze.numTotalEUs": total, "ze.numEUsPerSubslice": 8, "ze.numSlices": 5, "ze.numSubslicesPerSlice": 4});
        derives(inputs, "compute.units", expected);
    };
    cores(json!(144), "18");
    cores(json!(0), "?at most 20 Xe-cores; the driver has no exact count");
    cores(json!("?no extension"), "?at most 20 Xe-cores; the driver has no exact count");
}

#[test]
fn intels_physical_memory_counts_where_it_is_given() {
    derives(json!({"ze.memory.physicalSize": [4, 4], "ze.memory.totalSize": [3, 3]}), "memory.total", "8");
    derives(json!({"ze.memory.physicalSize": [0, 0], "ze.memory.totalSize": [3, 3]}), "memory.total", "6");
    derives(json!({"ze.memory.physicalSize": "?lacking", "ze.memory.totalSize": "?lost"}), "memory.total", "?lost");
    derives(json!({"opencl.CL_DEVICE_IP_VERSION_INTEL": 0xc0001}), "arch", "?the driver gives no IP version");
}

#[test]
fn opencl_counts_differently_for_each_vendor() {
    for (id, kind, expected) in [
        (0x8086, "gpu", "intel|8"),
        (0x8086, "cpu", "amd|128"),
        (0x1002, "gpu", "amd|?OpenCL may count pairs of CUs"),
        (0x5143, "gpu", "qualcomm|128"),
        (0x1234, "gpu", "other|128"),
    ] {
        let inputs = json!({
            "opencl.CL_DEVICE_VENDOR_ID": id, "opencl.CL_DEVICE_TYPE": ["default", kind],
            "opencl.CL_DEVICE_VENDOR": "AuthenticAMD", "opencl.CL_DEVICE_MAX_COMPUTE_UNITS": 128,
            "opencl.CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL": 16,
        });
        derives(inputs, "vendor compute.units type", &format!("{expected}|{kind}"));
    }
}

#[test]
fn nvidias_precisions_go_by_the_compute_capability() {
    for (major, minor, expected) in
        [(1, 3, "false|false"), (2, 0, "false|true"), (5, 2, "false|true"), (5, 3, "true|true")]
    {
        derives(json!({"cuda.major": major, "cuda.minor": minor}), "features.fp16 features.fp64", expected);
    }
}

#[test]
fn a_links_generation_comes_from_its_rate() {
    let speeds = json!({"kernel.current_link_speed": "2.5 GT/s PCIe", "kernel.max_link_speed": "32 GT/s"});
    derives(speeds, "pci.gen pci.max_gen", "1|5");
    derives(
        json!({"kernel.max_link_speed": "Unknown speed"}),
        "pci.max_gen",
        "?the driver reports Unknown speed for kernel.max_link_speed",
    );
}
