//! Tests of the catalog's consistency, and of the edge cases of rules. The black-box tests cover the usual case of each
//! rule.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use super::*;
use crate::backend::{cuda, hip};
use crate::model::{Nature, Privacy, Role};
use crate::testing::{facts, host, show};

#[track_caller]
fn derives_with_env(variables: &str, inputs: Json, names: &str, expected: &str) {
    let derived = Facts::new(derive_all(&facts(inputs), &host(variables)), Vec::new());
    assert_eq!(show(&derived, names), expected);
}

#[track_caller]
fn derives(inputs: Json, names: &str, expected: &str) {
    derives_with_env("", inputs, names, expected);
}

#[test]
fn names_differ_by_more_than_letter_case() {
    let mut seen = HashSet::new();
    assert_eq!(all().find(|key| !seen.insert(key.name().to_lowercase())), None);
}

#[test]
fn identifying_text_is_redacted_unless_it_is_only_a_location() {
    let words = "address busid bus_id bus_info seen_by nodes bridges functions togpus selector";
    let is_location = |name: &str| {
        name == "kernel.platform.device" || words.split(' ').any(|word| name.to_lowercase().contains(word))
    };
    let identifying = all().filter(|key| key.nature() == Nature::Identifying && key.unit().is_text());
    let public = identifying.filter(|key| key.privacy() == Privacy::Public && !is_location(key.name()));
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
fn tables_have_distinct_positions_in_backend_order() {
    assert!(all().is_sorted_by(|a, b| a < b));
    assert!(backend::ALL.iter().flat_map(|spec| spec.keys()).is_sorted_by(|a, b| a < b));
}

#[test]
fn a_backend_uses_only_its_own_keys() {
    for spec in backend::ALL {
        let inputs = spec.rules.iter().flat_map(|rule| rule.inputs());
        assert_eq!(spec.keys().chain(inputs).find(|key| key.backend() != Some(spec.backend)), None);
        assert_eq!(spec.fallback.is_some(), spec.backend.role() == Role::Fallback, "{:?}", spec.backend);
    }
}

#[test]
fn a_common_key_has_rules_if_and_only_if_it_declares_a_split() {
    let mismatched = keys::COMMON.iter().filter(|key| key.row.split.is_some() == rules_of(key).is_empty());
    assert_eq!(mismatched.filter(|key| inputs_in_join(key).is_empty()).map(KeyInfo::name).collect::<Vec<_>>(), [""; 0]);
}

/// A field name without a prefix, such as `warpSize`, refers to both `hip.warpSize` and `cuda.warpSize` in a query. The
/// two keys must therefore have the same attributes.
#[test]
fn fields_shared_by_hip_and_cuda_have_the_same_attributes() {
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
fn the_cheapest_backend_with_a_value_wins() {
    let mut inputs = json!({
        "kernel.mem_info_vram_total": 7, "kernel.kfd.size_in_bytes": 6, "nvml.memory.total": 5,
        "cuda.totalGlobalMem": 4, "hip.totalGlobalMem": 3, "ze.memory.totalSize": [2],
        "opencl.CL_DEVICE_GLOBAL_MEM_SIZE": 1,
    });
    for (position, name) in inputs.clone().as_object().unwrap().keys().enumerate() {
        derives(inputs.clone(), "memory.total", &(7 - position).to_string());
        inputs[name] = format!("?{name} failed").into();
    }
    derives(inputs, "memory.total", "?kernel.mem_info_vram_total failed");
}

#[test]
fn a_value_that_means_unknown_is_rejected_and_the_reason_names_its_key() {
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
    derives(json!({"ze.cache.cacheSize": [1, 2]}), "memory.cache", "?the driver does not report a single cache size");
    derives(
        json!({"ze.compute.subGroupSizes": []}),
        "compute.subgroup_sizes",
        "?the driver leaves ze.compute.subGroupSizes empty",
    );
}

#[test]
fn fallback_rules_are_excluded_from_normal_derivation() {
    let inputs = facts(json!({"kernel.product_name": "Instinct"}));
    assert_eq!(derive(keys::NAME, &inputs, &host("")), None);
    assert_eq!(fallback_rule(keys::NAME, &inputs, &host("")).as_deref(), Some("Instinct"));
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
fn free_memory_is_unknown_if_used_exceeds_total() {
    let free = |total: u64, used: u64, expected| {
        derives(
            json!({"kernel.mem_info_vram_total": total, "kernel.mem_info_vram_used": used}),
            "memory.free",
            expected,
        );
    };
    free(8, 8, "0");
    free(8, 9, "-");
    free(0, 0, "?the GPU shares the CPU's memory, and amdgpu does not report its usage");
}

#[test]
fn unreliable_jetson_values_are_rejected() {
    let clocks = |khz: i32| json!({"cuda.integrated": 1, "cuda.clockRate": 1300000, "cuda.memoryClockRate": khz});
    derives(clocks(1_300_000), "memory.clock", "?CUDA reports the core clock instead");
    derives(clocks(8_533_000), "memory.clock", "8533");
    derives(json!({"nvml.uuid": "ab-01"}), "uuid", "GPU-ab-01");
    derives(
        json!({"nvml.memory.total": 0, "nvml.memory.free": 0}),
        "memory.free",
        "?NVML reports no memory on this GPU",
    );
}

#[test]
fn unreliable_values_from_old_hip_versions_are_rejected() {
    let hip = |version: i32, flag: i32, expected: &str| {
        let inputs = json!({
            "hip.runtimeVersion": version, "hip.memInfo.free": 3, "hip.memInfo.total": 10, "hip.integrated": flag,
        });
        derives(inputs, "memory.free memory.used integrated", expected);
    };
    let (all_free, not_integrated) =
        ("?this HIP version reports all memory as free", "?HIP before 6.2 never reports a GPU as integrated");
    let apu_reason = "?on an APU, HIP does not count the memory that the CPU uses";
    hip(50_299_999, 0, &format!("{all_free}|{all_free}|{not_integrated}"));
    hip(50_299_999, 1, &format!("{apu_reason}|{apu_reason}|true"));
    hip(50_300_000, 0, &format!("3|7|{not_integrated}"));
    hip(60_199_999, 0, &format!("3|7|{not_integrated}"));
    hip(60_200_000, 0, "3|7|false");
}

#[test]
fn amd_chips_are_identified_by_gfx_target_version() {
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
        derives_with_env(variables, inputs, "arch compute.units", expected);
    }
}

#[test]
fn intel_core_count_needs_an_exact_eu_count() {
    let cores = |total: Json, expected| {
        let inputs = json!({
            "ze.numTotalEUs": total, "ze.numEUsPerSubslice": 8, "ze.numSlices": 5, "ze.numSubslicesPerSlice": 4,
        });
        derives(inputs, "compute.units", expected);
    };
    cores(json!(144), "18");
    cores(json!(0), "?at most 20 Xe-cores; the driver has no exact count");
    cores(json!("?no extension"), "?at most 20 Xe-cores; the driver has no exact count");
}

#[test]
fn intel_physical_memory_size_is_used_when_reported() {
    derives(json!({"ze.memory.physicalSize": [4, 4], "ze.memory.totalSize": [3, 3]}), "memory.total", "8");
    derives(json!({"ze.memory.physicalSize": [0, 0], "ze.memory.totalSize": [3, 3]}), "memory.total", "6");
    derives(json!({"ze.memory.physicalSize": "?lacking", "ze.memory.totalSize": "?lost"}), "memory.total", "?lost");
    derives(json!({"opencl.CL_DEVICE_IP_VERSION_INTEL": 0xc0001}), "arch", "?the driver reports no IP version");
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
fn nvidia_precisions_depend_on_compute_capability() {
    for (major, minor, expected) in
        [(1, 3, "false|false"), (2, 0, "false|true"), (5, 2, "false|true"), (5, 3, "true|true")]
    {
        derives(json!({"cuda.major": major, "cuda.minor": minor}), "features.fp16 features.fp64", expected);
    }
}

#[test]
fn pcie_generation_is_derived_from_link_speed() {
    let speeds = json!({"kernel.current_link_speed": "2.5 GT/s PCIe", "kernel.max_link_speed": "32 GT/s"});
    derives(speeds, "pci.gen pci.max_gen", "1|5");
    derives(
        json!({"kernel.max_link_speed": "Unknown speed"}),
        "pci.max_gen",
        "?the driver reports Unknown speed for kernel.max_link_speed",
    );
}
