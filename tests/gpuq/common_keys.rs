//! Checks every common and `sycl.` key, with one backend at a time. The keys are compared with vendor keys, which have
//! distinct values and are checked in `vendor_keys`.

use serde_json::{Value as Json, json};

use crate::status::BUSY_MI210;
use crate::support::distinct::{DISTINCT_RADEON, OPENCL_EXTENSIONS, PATTERNS};
use crate::support::{Checklist, Machine};

fn int(value: &Json) -> u64 {
    value.as_u64().unwrap()
}

fn has(list: &Json, item: &str) -> bool {
    list.as_array().unwrap().contains(&item.into())
}

/// Formats Intel's IP version, which has 10 bits of architecture, 8 of release, 8 reserved bits, and 6 of revision.
fn dotted(ip_version: &Json) -> String {
    let bits = int(ip_version);
    format!("{}.{}.{}", bits >> 22, bits >> 14 & 0xff, bits & 0x3f)
}

/// Returns a machine with an SoC GPU and 4096 bytes of available system memory.
fn with_shared_memory(driver: &str, library: &str) -> Machine {
    let machine = Machine::new("").mock(library).env("MOCK_UNIFIED", "1");
    machine.add_chip_gpu("1000.gpu", driver);
    machine.write("proc/meminfo", "MemAvailable: 4 kB");
    machine
}

/// Checks the keys derived from device properties that have the same names in CUDA and HIP.
fn expect_properties(checklist: &mut Checklist, gpu: &Json, properties: &Json) {
    checklist.expect(
        gpu,
        json!({
            "name": properties["name"],
            "type": "gpu",
            "pci.address": "0000:13:00.0",
            "compute.units": properties["multiProcessorCount"],
            "compute.clock": int(&properties["clockRate"]) / 1000,
            "compute.subgroup_sizes": [properties["warpSize"]],
            "compute.max_group_size": properties["maxThreadsPerBlock"],
            "compute.max_group_dims": properties["maxThreadsDim"],
            "compute.max_grid_dims": properties["maxGridSize"],
            "memory.total": properties["totalGlobalMem"],
            "memory.local": properties["sharedMemPerBlock"],
            "memory.cache": properties["l2CacheSize"],
            "memory.clock": int(&properties["memoryClockRate"]) / 1000,
            "memory.bus_width": properties["memoryBusWidth"],
        }),
    );
}

#[test]
fn from_cuda() {
    let machine = Machine::new("").mock("cuda");
    let mut checklist = Checklist::of_keys_derived_from("cuda.");
    let gpu = &machine.distinct(0).gpus("")[0];
    expect_properties(&mut checklist, gpu, &gpu["cuda"]);
    checklist.expect(
        &machine.gpus("")[0],
        json!({
            "arch": "sm_90",
            "vendor": "nvidia",
            "vendor_id": 0x10de,
            "uuid": "GPU-11111111-2222-3333-4444-000000000001",
            "integrated": false,
            "features.fp16": true,
            "features.fp64": true,
            "memory.ecc": true,
            "memory.local_max": 227 << 10,
            "compute.registers": 65536,
        }),
    );
    checklist.expect(
        &with_shared_memory("gk20a", "cuda").faults("cuDeviceGetPCIBusId=801").gpus("")[0],
        json!({"memory.free": 4096}),
    );
    checklist.is_complete();
}

#[test]
fn from_hip() {
    let machine = Machine::new("").mock("hip");
    let mut checklist = Checklist::of_keys_derived_from("hip.");
    for pattern in PATTERNS {
        let gpu = &machine.distinct(pattern).gpus("")[0];
        let hip = &gpu["hip"];
        expect_properties(&mut checklist, gpu, hip);
        checklist.expect(
            gpu,
            json!({
            "arch": "gfx90a",
            "vendor": "amd",
            "vendor_id": 0x1002,
            "uuid": "GPU-abcdef0123456701",
            "integrated": true,
            "features.fp16": true,
            "features.fp64": hip["arch"]["hasDoubles"] == 1,
            "compute.registers": 131072,
            "memory.local_max": hip["sharedMemPerBlock"],
            }),
        );
    }
    checklist.expect(&machine.gpus("")[0], json!({"memory.free": 1 << 30, "memory.used": 1 << 30}));
    checklist.is_complete();
}

#[test]
fn hip_counts_pairs_of_cus_only_on_rdna() {
    let machine = Machine::new("").env("MOCK_PROCESSORS", "48");
    for (variables, expected) in [
        ("MOCK_GFX=gfx1030", "96|gfx1030"),
        ("MOCK_GFX=gfx1100", "96|gfx1100"),
        ("MOCK_GFX=gfx1201", "96|gfx1201"),
        ("MOCK_GFX=gfx1100 GPU_ENABLE_WGP_MODE=1", "96|gfx1100"),
        ("MOCK_GFX=gfx1100 GPU_ENABLE_WGP_MODE=0", "48|gfx1100"),
        ("MOCK_GFX=gfx942:sramecc+:xnack-", "48|gfx942"),
        ("MOCK_GFX=gfx1521", "|gfx1521"),
        ("MOCK_GFX=gfx1030 HSA_OVERRIDE_GFX_VERSION=10.3.0", "|"),
    ] {
        for variant in ["hip", "hip:OLD"] {
            let run = machine.mock(variant).under(variables).run("-q hip.multiProcessorCount,compute.units,arch");
            run.exits(0).prints(&format!("48|{expected}\n"));
        }
    }
}

#[test]
fn values_that_old_hip_versions_report_wrongly_are_unknown() {
    let machine = Machine::new("").mock("hip");
    for (version, expected) in [("50221153", "1||"), ("50731921", "1|1|"), ("60342134", "1|1|false")] {
        let run = machine.env("MOCK_HIP_VERSION", version).run("-q hip.memInfo.free:GiB,memory.free:GiB,integrated");
        run.exits(0).prints(&format!("{expected}\n"));
    }
}

#[test]
fn from_nvml() {
    let machine = Machine::new("").mock("nvml");
    let mut checklist = Checklist::of_keys_derived_from("nvml.");
    for pattern in PATTERNS {
        let gpu = &machine.distinct(pattern).gpus("-b nvml")[0];
        let nvml = &gpu["nvml"];
        checklist.expect(
            gpu,
            json!({
                "name": "NVIDIA H200",
                "arch": "sm_90",
                "type": "gpu",
                "vendor": "nvidia",
                "vendor_id": 0x10de,
                "device_id": 0x2335,
                "uuid": nvml["uuid"],
                "serial": nvml["serial"],
                "vbios": nvml["vbiosVersion"],
                "driver.version": nvml["driverVersion"],
                "compute.clock": nvml["maxClock"]["sm"],
                "power.limit": 700,
                "memory.total": nvml["memory"]["total"],
                "memory.free": nvml["memory"]["free"],
                "memory.used": nvml["memory"]["used"],
                "memory.clock": nvml["maxClock"]["mem"],
                "memory.bus_width": nvml["memoryBusWidth"],
                "memory.ecc": nvml["eccMode"] == 1,
                "pci.address": "0000:13:00.0",
                "pci.gen": 3,
                "pci.max_gen": 5,
                "pci.width": 8,
                "pci.max_width": 16,
            }),
        );
    }
    let slice = &machine.env("MOCK_MIG", "2").gpus("-b nvml")[0]["subdevices"][0];
    checklist.expect(slice, json!({"compute.units": 26}));
    let in_use = "MOCK_BUSY=61 MOCK_EVENTS=0x65 MOCK_CORRECTED=5 MOCK_UNCORRECTED=1 MOCK_RUNNING=0:c:7:3";
    checklist.expect(
        &machine.under(in_use).gpus("-b nvml")[0],
        json!({
            "utilization": 61,
            "temperature": 31,
            "power.draw": 76.54,
            "compute.clock_now": 345,
            "throttled_by": ["power_cap", "thermal"],
            "process_count": 1,
            "processes": [{"pid": 7, "user": null, "name": null, "memory": 3 << 20, "job": null, "container": null, "started": null}],
            "health": "fault",
            "health_reason": "1 uncorrected error since the driver loaded; it is throttled because of heat",
            "health_checked": ["ecc", "bad_pages", "sram", "recovery", "throttling", "temperature"],
            "ecc.corrected": 5,
            "ecc.uncorrected": 1,
        }),
    );
    checklist.is_complete();
}

fn common_keys_of_level_zero(ze: &Json) -> Json {
    let (compute, memory) = (&ze["compute"], &ze["memory"]);
    let dimensions = |field: &str| ["X", "Y", "Z"].map(|axis| &compute[format!("{field}{axis}")]);
    json!({
        "name": ze["name"],
        "arch": dotted(&ze["ipVersion"]),
        "type": "gpu",
        "vendor": "intel",
        "vendor_id": 0x8086,
        "device_id": ze["deviceId"],
        "uuid": ze["uuid"],
        "serial": "SN0",
        "integrated": has(&ze["flags"], "integrated"),
        "pci.address": ze["pci"]["address"],
        "compute.clock": ze["coreClockRate"],
        "compute.subgroup_sizes": compute["subGroupSizes"],
        "compute.max_group_size": compute["maxTotalGroupSize"],
        "compute.max_group_dims": dimensions("maxGroupSize"),
        "compute.max_grid_dims": dimensions("maxGroupCount"),
        "features.fp16": has(&ze["module"]["flags"], "fp16"),
        "features.fp64": has(&ze["module"]["flags"], "fp64"),
        "memory.total": memory["physicalSize"][0],
        "memory.free": 23u64 << 30,
        "memory.used": 105u64 << 30,
        "memory.local": compute["maxSharedLocalMemory"],
        "memory.local_max": compute["maxSharedLocalMemory"],
        "memory.max_alloc": ze["maxMemAllocSize"],
        "memory.cache": ze["cache"]["cacheSize"][0],
        "memory.clock": memory["maxClockRate"][0],
        "memory.ecc": true,
    })
}

fn sycl_keys_of_level_zero(ze: &Json) -> Json {
    json!({
        "sycl.name": ze["name"],
        "sycl.vendor": "Intel(R) Corporation",
        "sycl.vendor_id": 0x8086,
        "sycl.version": dotted(&ze["ipVersion"]),
        "sycl.driver_version": ze["driver"]["version"],
        "sycl.max_clock_frequency": ze["coreClockRate"],
        "sycl.max_work_item_dimensions": 3,
        "sycl.max_work_group_size": ze["compute"]["maxTotalGroupSize"],
        "sycl.max_samplers": ze["image"]["maxSamplers"],
        "sycl.max_parameter_size": ze["module"]["maxArgumentsSize"],
        "sycl.max_mem_alloc_size": ze["maxMemAllocSize"],
        "sycl.global_mem_size": ze["memory"]["physicalSize"][0],
        "sycl.global_mem_cache_size": ze["cache"]["cacheSize"][0],
        "sycl.global_mem_cache_line_size": ze["cache"]["cacheLineSize"][0],
        "sycl.local_mem_size": ze["compute"]["maxSharedLocalMemory"],
    })
}

#[test]
fn from_level_zero() {
    let machine = Machine::new("").mock("level_zero");
    let mut checklist = Checklist::of_keys_derived_from("ze.");
    for pattern in PATTERNS {
        let gpu = &machine.distinct(pattern).gpus("")[0];
        checklist.expect(gpu, common_keys_of_level_zero(&gpu["ze"]));
        checklist.expect(gpu, sycl_keys_of_level_zero(&gpu["ze"]));
        checklist.expect(&gpu["subdevices"][1], json!({"memory.bus_width": 1002}));
    }
    // These keys are computed by multiplication or division, so they need realistic inputs.
    checklist.expect(
        &machine.gpus("")[0],
        json!({
            "compute.units": 112,
            "memory.total": 128u64 << 30,
            "sycl.max_compute_units": 8 * 16 * 8,
            "sycl.max_num_sub_groups": 1024 / 16,
        }),
    );
    let unhealthy = Machine::new("").mock("level_zero").under("MOCK_CORRECTED=4 MOCK_UNCORRECTED=1");
    checklist.expect(
        &unhealthy.gpus("-b ze")[0],
        json!({
            "temperature": 43,
            "health": "fault",
            "health_reason": "2 uncorrected errors since the driver loaded",
            "health_checked": ["ecc", "recovery", "temperature"],
            "ecc.corrected": 8,
            "ecc.uncorrected": 2,
        }),
    );
    checklist.is_complete();
}

/// The keys whose value is copied from an OpenCL parameter.
const COPIED_FROM_OPENCL: &[(&str, &str)] = &[
    ("name", "CL_DEVICE_BOARD_NAME_AMD"),
    ("vendor_id", "CL_DEVICE_VENDOR_ID"),
    ("device_id", "CL_DEVICE_ID_INTEL"),
    ("uuid", "CL_DEVICE_UUID_KHR"),
    ("pci.address", "CL_DEVICE_PCI_BUS_INFO_KHR"),
    ("compute.units", "CL_DEVICE_MAX_COMPUTE_UNITS"),
    ("compute.clock", "CL_DEVICE_MAX_CLOCK_FREQUENCY"),
    ("compute.subgroup_sizes", "CL_DEVICE_SUB_GROUP_SIZES_INTEL"),
    ("compute.max_group_size", "CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD"),
    ("compute.max_group_dims", "CL_DEVICE_MAX_WORK_ITEM_SIZES"),
    ("memory.total", "CL_DEVICE_GLOBAL_MEM_SIZE"),
    ("memory.local", "CL_DEVICE_LOCAL_MEM_SIZE"),
    ("memory.max_alloc", "CL_DEVICE_MAX_MEM_ALLOC_SIZE"),
    ("memory.cache", "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE"),
    ("sycl.name", "CL_DEVICE_NAME"),
    ("sycl.vendor", "CL_DEVICE_VENDOR"),
    ("sycl.vendor_id", "CL_DEVICE_VENDOR_ID"),
    ("sycl.version", "CL_DEVICE_VERSION"),
    ("sycl.driver_version", "CL_DRIVER_VERSION"),
    ("sycl.max_compute_units", "CL_DEVICE_MAX_COMPUTE_UNITS"),
    ("sycl.max_clock_frequency", "CL_DEVICE_MAX_CLOCK_FREQUENCY"),
    ("sycl.max_work_item_dimensions", "CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS"),
    ("sycl.max_work_group_size", "CL_DEVICE_MAX_WORK_GROUP_SIZE"),
    ("sycl.max_num_sub_groups", "CL_DEVICE_MAX_NUM_SUB_GROUPS"),
    ("sycl.max_samplers", "CL_DEVICE_MAX_SAMPLERS"),
    ("sycl.max_parameter_size", "CL_DEVICE_MAX_PARAMETER_SIZE"),
    ("sycl.max_mem_alloc_size", "CL_DEVICE_MAX_MEM_ALLOC_SIZE"),
    ("sycl.global_mem_size", "CL_DEVICE_GLOBAL_MEM_SIZE"),
    ("sycl.global_mem_cache_size", "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE"),
    ("sycl.global_mem_cache_line_size", "CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE"),
    ("sycl.local_mem_size", "CL_DEVICE_LOCAL_MEM_SIZE"),
];

#[test]
fn from_opencl() {
    let machine = Machine::new("").mock("opencl").distinct(0).env("MOCK_EXTENSIONS", OPENCL_EXTENSIONS.join(" "));
    let mut checklist = Checklist::of_keys_derived_from("opencl.");
    let gpu = &machine.gpus("-b opencl")[0];
    for &(key, parameter) in COPIED_FROM_OPENCL {
        checklist.expect(gpu, json!({key: gpu["opencl"][parameter]}));
    }
    checklist.expect(
        gpu,
        json!({
            "arch": dotted(&gpu["opencl"]["CL_DEVICE_IP_VERSION_INTEL"]),
            "type": "gpu",
            "vendor": "arm",
            "integrated": true,
            "features.fp16": true,
            "features.fp64": false,
        }),
    );
    checklist.expect(&with_shared_memory("panthor", "opencl").distinct(0).gpus("")[0], json!({"memory.free": 4096}));
    checklist.is_complete();
}

#[test]
fn opencl_counts_intels_eus_and_may_count_pairs_of_amds_cus() {
    let machine = Machine::new("").mock("opencl").env("MOCK_EXTENSIONS", "cl_intel_device_attribute_query");
    for (vendor, expected) in [("0x8086", "intel|10|5\n"), ("0x1002", "amd|10|\n")] {
        let run = machine.env("MOCK_VENDOR", vendor).run("-q vendor,opencl.CL_DEVICE_MAX_COMPUTE_UNITS,compute.units");
        run.exits(0).prints(expected);
    }
}

#[test]
fn from_the_kernel() {
    let machine = Machine::new(&format!("h200 {DISTINCT_RADEON}"));
    machine.write("sys/module/amdgpu/version", "6.12.12");
    let mut checklist = Checklist::of_keys_derived_from("kernel.");
    let gpus = machine.gpus("-b kernel");
    checklist.expect(
        &gpus[0],
        json!({"name": "NVIDIA H200", "uuid": "GPU-11111111-2222-3333-4444-000000000001", "vbios": "96.00.A5.00.1A"}),
    );
    checklist.expect(
        &gpus[1],
        json!({
            "arch": "gfx1100",
            "type": "gpu",
            "vendor": "amd",
            "vendor_id": 0x1002,
            "device_id": 0x744c,
            "uuid": "GPU-abcdef0123456702",
            "serial": "S123",
            "vbios": "113-D70201",
            "integrated": false,
            "driver.name": "amdgpu",
            "driver.version": "6.12.12",
            "compute.units": 96,
            "compute.clock": 2526,
            "compute.subgroup_sizes": [32],
            "features.fp16": true,
            "power.limit": 339,
            "memory.total": 24560u64 << 20,
            "memory.free": 24304u64 << 20,
            "memory.used": 256 << 20,
            "memory.shared": 32u64 << 30,
            "memory.local": 160 << 10,
            "memory.local_max": 160 << 10,
            "memory.ecc": false,
            "compute.registers": 196608,
            "memory.clock": 1249,
            "memory.bus_width": 384,
            "pci.address": "0000:23:00.0",
            "pci.gen": 3,
            "pci.max_gen": 4,
            "pci.width": 4,
            "pci.max_width": 8,
            "numa.node": 5,
            "numa.cpus": "0-1",
        }),
    );
    let machine = Machine::new(&format!("{BUSY_MI210},ras=umc:1:9,processes=7:a:1000:3 b580"));
    machine.add_process(1, "init", 0, &[]);
    machine.write("sys/bus/pci/devices/0000:23:00.0/tile0/gt0/freq0/throttle/reason_prochot", "1");
    let gpus = machine.gpus("-b kernel");
    checklist.expect(
        &gpus[0],
        json!({
            "utilization": 95,
            "temperature": 61,
            "power.draw": 287.5,
            "compute.clock_now": 1650,
            "process_count": 1,
            "processes": [{"pid": 7, "user": "trainer", "name": "a", "memory": 3 << 20, "job": null, "container": null, "started": null}],
            "health": "fault",
            "health_reason": "1 uncorrected error since the driver loaded",
            "health_checked": ["ecc", "temperature"],
            "compute.peak_fp32": 22_630_400_000_000u64,
            "ecc.corrected": 9,
            "ecc.uncorrected": 1,
        }),
    );
    checklist.expect(&gpus[1], json!({"throttled_by": ["thermal"]}));
    checklist
        .expect(&Machine::new("mi210 mlx5").gpus("-b kernel")[0], json!({"nic.nearest": "mlx5_0", "memory.ecc": true}));
    checklist.is_complete();
}
