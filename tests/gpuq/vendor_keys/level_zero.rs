//! The `ze.` keys, for a GPU and for a tile.

use serde_json::{Value as Json, json};

use crate::support::distinct::Type::{self, Array, Flags, U32, U64};
use crate::support::distinct::{Distinct, PATTERNS, flags};
use crate::support::{Checklist, Machine};

// The mock's IDs for its structs. See `Distinct`.
const PROPERTIES: u32 = 1;
const PROPERTIES_1_2: u32 = 2;
const EU_COUNT: u32 = 3;
const PCI: u32 = 4;
const IP_VERSION: u32 = 5;
const COMPUTE: u32 = 6;
const MODULE: u32 = 7;
const IMAGE: u32 = 8;
const ACCESS: u32 = 9;
const MEMORY: u32 = 16;
const MEMORY_EXTENSION: u32 = 20;
const CACHE: u32 = 24;
const CACHE_LINE: u32 = 28;
const QUEUES: u32 = 32;

/// The index of the GPU that is checked, and the length of its lists.
const GPU: u32 = 1;
const ITEMS: u32 = 2;

const DEVICE_BITS: &[&str] = &["integrated", "subdevice", "ecc", "ondemandpaging"];
const MODULE_BITS: &[&str] = &["fp16", "fp64", "int64_atomics", "dp4a"];
const ACCESS_BITS: &[&str] = &["rw", "atomic", "concurrent", "concurrent_atomic"];
const QUEUE_BITS: &[&str] = &["compute", "copy", "cooperative_kernels", "metrics"];
const FP_BITS: &[&str] = &[
    "denorm",
    "inf_nan",
    "round_to_nearest",
    "round_to_zero",
    "round_to_inf",
    "fma",
    "rounded_divide_sqrt",
    "soft_float",
];

/// Each key's struct, and its offset there in `ze_api.h`.
const FIELDS: &[(&str, u32, u32, Type)] = &[
    ("deviceId", PROPERTIES_1_2, 24, U32),
    ("flags", PROPERTIES_1_2, 28, Flags(DEVICE_BITS)),
    ("subdeviceId", PROPERTIES_1_2, 32, U32),
    ("coreClockRate", PROPERTIES_1_2, 36, U32),
    ("maxMemAllocSize", PROPERTIES_1_2, 40, U64),
    ("maxHardwareContexts", PROPERTIES_1_2, 48, U32),
    ("maxCommandQueuePriority", PROPERTIES_1_2, 52, U32),
    ("numThreadsPerEU", PROPERTIES_1_2, 56, U32),
    ("physicalEUSimdWidth", PROPERTIES_1_2, 60, U32),
    ("numEUsPerSubslice", PROPERTIES_1_2, 64, U32),
    ("numSubslicesPerSlice", PROPERTIES_1_2, 68, U32),
    ("numSlices", PROPERTIES_1_2, 72, U32),
    ("timerResolution", PROPERTIES_1_2, 80, U64),
    ("timestampValidBits", PROPERTIES_1_2, 88, U32),
    ("kernelTimestampValidBits", PROPERTIES_1_2, 92, U32),
    ("ipVersion", IP_VERSION, 16, U32),
    ("numTotalEUs", EU_COUNT, 16, U32),
    ("pci.genVersion", PCI, 32, U32),
    ("pci.width", PCI, 36, U32),
    ("compute.maxTotalGroupSize", COMPUTE, 16, U32),
    ("compute.maxGroupSizeX", COMPUTE, 20, U32),
    ("compute.maxGroupSizeY", COMPUTE, 24, U32),
    ("compute.maxGroupSizeZ", COMPUTE, 28, U32),
    ("compute.maxGroupCountX", COMPUTE, 32, U32),
    ("compute.maxGroupCountY", COMPUTE, 36, U32),
    ("compute.maxGroupCountZ", COMPUTE, 40, U32),
    ("compute.maxSharedLocalMemory", COMPUTE, 44, U32),
    ("compute.subGroupSizes", COMPUTE, 52, Array(ITEMS)),
    ("module.flags", MODULE, 20, Flags(MODULE_BITS)),
    ("module.fp16flags", MODULE, 24, Flags(FP_BITS)),
    ("module.fp32flags", MODULE, 28, Flags(FP_BITS)),
    ("module.fp64flags", MODULE, 32, Flags(FP_BITS)),
    ("module.maxArgumentsSize", MODULE, 36, U32),
    ("module.printfBufferSize", MODULE, 40, U32),
    ("image.maxImageDims1D", IMAGE, 16, U32),
    ("image.maxImageDims2D", IMAGE, 20, U32),
    ("image.maxImageDims3D", IMAGE, 24, U32),
    ("image.maxImageBufferSize", IMAGE, 32, U64),
    ("image.maxImageArraySlices", IMAGE, 40, U32),
    ("image.maxSamplers", IMAGE, 44, U32),
    ("image.maxReadImageArgs", IMAGE, 48, U32),
    ("image.maxWriteImageArgs", IMAGE, 52, U32),
    ("access.hostAllocCapabilities", ACCESS, 16, Flags(ACCESS_BITS)),
    ("access.deviceAllocCapabilities", ACCESS, 20, Flags(ACCESS_BITS)),
    ("access.sharedSingleDeviceAllocCapabilities", ACCESS, 24, Flags(ACCESS_BITS)),
    ("access.sharedCrossDeviceAllocCapabilities", ACCESS, 28, Flags(ACCESS_BITS)),
    ("access.sharedSystemAllocCapabilities", ACCESS, 32, Flags(ACCESS_BITS)),
];

/// The same as `FIELDS`, for the structs that the driver returns in lists.
const LISTS: &[(&str, u32, u32, Type)] = &[
    ("memory.maxClockRate", MEMORY, 20, U32),
    ("memory.maxBusWidth", MEMORY, 24, U32),
    ("memory.totalSize", MEMORY, 32, U64),
    ("memory.physicalSize", MEMORY_EXTENSION, 24, U64),
    ("cache.cacheSize", CACHE, 24, U64),
    ("cache.cacheLineSize", CACHE_LINE, 16, U64),
    ("queue.maxMemoryFillPatternSize", QUEUES, 24, U64),
    ("queue.numQueues", QUEUES, 32, U32),
];

/// `subdevice` is 0 for the whole GPU, or a tile's index plus one.
fn expect_structs(checklist: &mut Checklist, device: &Json, pattern: u32, subdevice: u32) {
    let of = |source| Distinct { pattern, device: GPU * 4 + subdevice, source };
    for &(name, source, offset, kind) in FIELDS {
        checklist.expect(device, json!({name: of(source).field(offset, kind)}));
    }
    for &(name, source, offset, kind) in LISTS {
        let items: Json = (0..ITEMS).map(|item| of(source + item).field(offset, kind)).collect();
        checklist.expect(device, json!({name: items}));
    }
    // Each of these two is the first field after its struct's tag and pointer.
    let first_field = |source| of(source).field(16, U32).as_u64().unwrap();
    let spirv = first_field(MODULE);
    let queues: Json = (0..ITEMS).map(|item| flags(first_field(QUEUES + item), QUEUE_BITS).join("+")).collect();
    checklist.expect(
        device,
        json!({
            "index": GPU,
            "name": "Intel(R) Data Center GPU Max 1550",
            "type": "gpu",
            "vendorId": 0x8086,
            "uuid": format!("86800100-0000-0000-0000-00000000000{subdevice}"),
            "timerResolutionUnit": "cycles/s",
            "pci.address": "0001:23:02.3",
            "module.spirvVersionSupported": format!("{}.{}", spirv >> 16, spirv & 0xffff),
            "memory.name": ["HBM0", "HBM1"],
            "queue.flags": queues,
        }),
    );
}

fn expect_driver_and_sysman(checklist: &mut Checklist, gpu: &Json) {
    checklist.expect(
        gpu,
        json!({
            "driver.index": 0,
            "driver.count": 1,
            "driver.deviceCount": 3,
            "driver.apiVersion": "1.15",
            "driver.version": "1.15.39122",
            "driver.driverVersion": 0x10398d2,
            "peers": [2],
            "nonPeers": [0],
            "sysman.serialNumber": "SN1",
            "sysman.size": 128u64 << 30,
            "sysman.physicalSize": 4003,
            "sysman.free": 43u64 << 30,
            "sysman.busWidth": [1001, 1002],
            "sysman.eccState": "enabled",
            "sysman.reset": ["repair"],
            "sysman.ras.correctable": 2 * 33,
            "sysman.ras.uncorrectable": 2 * 34,
            "sysman.temperature": 42.5,
            "sysman.fabricIds": [101],
            "sysman.remoteFabricIds": [100, 100],
        }),
    );
    checklist.expect(
        &gpu["subdevices"][1],
        json!({"subindex": 1, "sysman.size": 64u64 << 30, "sysman.free": 22u64 << 30, "sysman.remoteFabricIds": [100]}),
    );
}

#[test]
fn each_key_has_its_own_field() {
    let machine = Machine::new("").mock("level_zero").under("MOCK_CARDS=3 MOCK_ONE_WAY=1");
    let machine = machine.under("MOCK_RESET=0,2 MOCK_CORRECTED=0,33 MOCK_UNCORRECTED=0,34");
    let mut checklist = Checklist::of_vendor_keys("ze.");
    for pattern in PATTERNS {
        let gpu = &machine.distinct(pattern).gpus("-b ze --active")[GPU as usize];
        expect_structs(&mut checklist, gpu, pattern, 0);
        expect_structs(&mut checklist, &gpu["subdevices"][1], pattern, 2);
        expect_driver_and_sysman(&mut checklist, gpu);
    }
    // The NPU's driver is listed first, which shifts the GPUs' indices by one.
    checklist.expect(
        &machine.env("MOCK_NPU", "1").gpus("-b ze")[2]["subdevices"][0],
        json!({"index": 3, "subindex": 0, "driver.index": 1, "driver.count": 2}),
    );
    checklist.is_complete().tells_apart_all_but(&[]);
}

#[test]
fn a_driver_that_reports_no_version_or_extensions_is_queried_with_the_old_api() {
    let machine = Machine::new("").mock("level_zero:OLD").distinct(0);
    let timer = Distinct { pattern: 0, device: 0, source: PROPERTIES }.field(80, U64);
    machine
        .faults("zeDriverGetApiVersion=1,zeDriverGetExtensionProperties=1")
        .run("-q ze.timerResolution,ze.timerResolutionUnit,ze.driver.version,ze.ipVersion,ze.memory.physicalSize")
        .exits(0)
        .prints(&format!("{timer}|ns|1.3.39122||\n"));
}
