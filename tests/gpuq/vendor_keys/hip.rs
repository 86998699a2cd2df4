//! The `hip.` keys, in both layouts of `hipDeviceProp_t`.

use serde_json::{Value as Json, json};

use crate::support::distinct::Type::{self, Array, U32, U64};
use crate::support::distinct::{Distinct, PATTERNS};
use crate::support::{Checklist, Machine};

// The mock's IDs for its structs and calls. See `Distinct`.
const OLD_LAYOUT: u32 = 1;
const NEW_LAYOUT: u32 = 2;
const FREE_MEMORY: u32 = 3;
const TOTAL_MEMORY: u32 = 4;

/// Each field's offset in HIP 7.2's header, and in HIP 5.7's if the field exists there.
const FIELDS: &[(&str, Type, u32, Option<u32>)] = &[
    ("totalGlobalMem", U64, 288, Some(256)),
    ("sharedMemPerBlock", U64, 296, Some(264)),
    ("regsPerBlock", U32, 304, Some(272)),
    ("warpSize", U32, 308, Some(276)),
    ("memPitch", U64, 312, Some(712)),
    ("maxThreadsPerBlock", U32, 320, Some(280)),
    ("maxThreadsDim", Array(3), 324, Some(284)),
    ("maxGridSize", Array(3), 336, Some(296)),
    ("clockRate", U32, 348, Some(308)),
    ("totalConstMem", U64, 352, Some(320)),
    ("major", U32, 360, Some(328)),
    ("minor", U32, 364, Some(332)),
    ("textureAlignment", U64, 368, Some(720)),
    ("texturePitchAlignment", U64, 376, Some(728)),
    ("multiProcessorCount", U32, 388, Some(336)),
    ("kernelExecTimeoutEnabled", U32, 392, Some(736)),
    ("integrated", U32, 396, Some(652)),
    ("canMapHostMemory", U32, 400, Some(388)),
    ("computeMode", U32, 404, Some(348)),
    ("maxTexture1D", U32, 408, Some(668)),
    ("maxTexture1DLinear", U32, 416, Some(664)),
    ("maxTexture2D", Array(2), 420, Some(672)),
    ("maxTexture3D", Array(3), 456, Some(680)),
    ("maxTextureCubemap", U32, 480, None),
    ("maxTexture1DLayered", Array(2), 484, None),
    ("maxTexture2DLayered", Array(3), 492, None),
    ("maxSurface1D", U32, 512, None),
    ("maxSurface2D", Array(2), 516, None),
    ("maxSurface3D", Array(3), 524, None),
    ("surfaceAlignment", U64, 568, None),
    ("concurrentKernels", U32, 576, Some(360)),
    ("ECCEnabled", U32, 580, Some(740)),
    ("pciBusID", U32, 584, Some(368)),
    ("pciDeviceID", U32, 588, Some(372)),
    ("pciDomainID", U32, 592, Some(364)),
    ("tccDriver", U32, 596, Some(744)),
    ("asyncEngineCount", U32, 600, None),
    ("unifiedAddressing", U32, 604, None),
    ("memoryClockRate", U32, 608, Some(312)),
    ("memoryBusWidth", U32, 612, Some(316)),
    ("l2CacheSize", U32, 616, Some(340)),
    ("persistingL2CacheMaxSize", U32, 620, None),
    ("maxThreadsPerMultiProcessor", U32, 624, Some(344)),
    ("streamPrioritiesSupported", U32, 628, None),
    ("globalL1CacheSupported", U32, 632, None),
    ("localL1CacheSupported", U32, 636, None),
    ("sharedMemPerMultiprocessor", U64, 640, None),
    ("regsPerMultiprocessor", U32, 648, None),
    ("managedMemory", U32, 652, Some(772)),
    ("isMultiGpuBoard", U32, 656, Some(384)),
    ("hostNativeAtomicSupported", U32, 664, None),
    ("pageableMemoryAccess", U32, 672, Some(784)),
    ("concurrentManagedAccess", U32, 676, Some(780)),
    ("computePreemptionSupported", U32, 680, None),
    ("cooperativeLaunch", U32, 688, Some(656)),
    ("cooperativeMultiDeviceLaunch", U32, 692, Some(660)),
    ("sharedMemPerBlockOptin", U64, 696, None),
    ("pageableMemoryAccessUsesHostPageTables", U32, 704, Some(788)),
    ("directManagedMemAccessFromHost", U32, 708, Some(776)),
    ("maxBlocksPerMultiProcessor", U32, 712, None),
    ("reservedSharedMemPerBlock", U64, 720, None),
    ("hostRegisterSupported", U32, 728, None),
    ("memoryPoolsSupported", U32, 744, None),
    ("gpuDirectRDMASupported", U32, 748, None),
    ("ipcEventSupported", U32, 768, None),
    ("clusterLaunch", U32, 772, None),
    ("maxSharedMemoryPerMultiProcessor", U64, 1416, Some(376)),
    ("clockInstructionRate", U32, 1424, Some(352)),
    ("isLargeBar", U32, 1464, Some(764)),
    ("asicRevision", U32, 1468, Some(768)),
];

/// The bits of the field `arch`, from the lowest.
const ARCH_BITS: [&str; 17] = [
    "hasGlobalInt32Atomics",
    "hasGlobalFloatAtomicExch",
    "hasSharedInt32Atomics",
    "hasSharedFloatAtomicExch",
    "hasFloatAtomicAdd",
    "hasGlobalInt64Atomics",
    "hasSharedInt64Atomics",
    "hasDoubles",
    "hasWarpVote",
    "hasWarpBallot",
    "hasWarpShuffle",
    "hasFunnelShift",
    "hasThreadFenceSystem",
    "hasSyncThreadsExt",
    "hasSurfaceFuncs",
    "has3dGrid",
    "hasDynamicParallelism",
];

fn expect_calls(checklist: &mut Checklist, gpu: &Json, pattern: u32) {
    let memory = |source| Distinct { pattern, device: 1, source }.u64(0);
    checklist.expect(
        gpu,
        json!({
            "platform": "amd",
            "version": "7.2.53211",
            "runtimeVersion": 70253211,
            "index": 1,
            "name": "AMD Instinct MI210",
            "gcnArchName": "gfx90a:sramecc+:xnack-",
            "uuid": "abcdef0123456702",
            "busId": "0000:23:00.0",
            "peers": [2],
            "nonPeers": [0],
            "memInfo.free": memory(FREE_MEMORY),
            "memInfo.total": memory(TOTAL_MEMORY),
        }),
    );
}

fn expect_properties(checklist: &mut Checklist, gpu: &Json, properties: Distinct) {
    let is_new = properties.source == NEW_LAYOUT;
    for &(name, kind, new, old) in FIELDS {
        match if is_new { Some(new) } else { old } {
            Some(offset) => checklist.expect(gpu, json!({name: properties.field(offset, kind)})),
            None => assert_eq!(gpu["hip"][name], Json::Null, "the old layout has no {name}"),
        }
    }
    let arch = properties.field(if is_new { 1428 } else { 356 }, U32).as_u64().unwrap();
    for (bit, name) in ARCH_BITS.iter().enumerate() {
        checklist.expect(gpu, json!({format!("arch.{name}"): arch >> bit & 1}));
    }
}

#[test]
fn each_key_has_its_own_field_in_both_layouts() {
    let machine = Machine::new("").under("MOCK_CARDS=3 MOCK_ONE_WAY=1");
    let mut checklist = Checklist::of_vendor_keys("hip.");
    for (variant, source) in [("hip", NEW_LAYOUT), ("hip:OLD", OLD_LAYOUT)] {
        for pattern in PATTERNS {
            let gpu = &machine.mock(variant).distinct(pattern).gpus("-b hip")[1];
            expect_calls(&mut checklist, gpu, pattern);
            expect_properties(&mut checklist, gpu, Distinct { pattern, device: 1, source });
        }
    }
    checklist.is_complete().tells_apart_all_but(&[]);
}

#[test]
fn a_gpu_without_image_support_has_no_texture_or_surface_limits() {
    let machine = Machine::new("").distinct(0).env("MOCK_IMAGES", "0");
    for variant in ["hip", "hip:OLD"] {
        let gpu = &machine.mock(variant).gpus("-b hip")[0];
        for &(name, ..) in FIELDS.iter().filter(|field| variant == "hip" || field.3.is_some()) {
            let is_limit = name.starts_with("maxTexture") || name.starts_with("maxSurface");
            assert_eq!(gpu["hip"][name].is_null(), is_limit, "{name} of {variant}");
        }
        assert_eq!(gpu["missing"]["hip.maxTexture2D"], "the GPU has no image support");
    }
}
