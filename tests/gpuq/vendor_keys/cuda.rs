//! The `cuda.` keys.

use serde_json::json;

use crate::support::distinct::Distinct;
use crate::support::{Checklist, Machine};

// The mock's IDs for its calls. See `Distinct`.
const ATTRIBUTE: u32 = 1;
const LIMIT: u32 = 2;
const FREE_MEMORY: u32 = 3;
const TOTAL_MEMORY: u32 = 4;

/// Each field of `cudaDeviceProp`, with its attributes' numbers in CUDA 12.8's `cuda.h`.
const ATTRIBUTES: &[(&str, &[u32])] = &[
    ("maxThreadsPerBlock", &[1]),
    ("maxThreadsDim", &[2, 3, 4]),
    ("maxGridSize", &[5, 6, 7]),
    ("sharedMemPerBlock", &[8]),
    ("totalConstMem", &[9]),
    ("warpSize", &[10]),
    ("memPitch", &[11]),
    ("regsPerBlock", &[12]),
    ("clockRate", &[13]),
    ("textureAlignment", &[14]),
    ("multiProcessorCount", &[16]),
    ("kernelExecTimeoutEnabled", &[17]),
    ("integrated", &[18]),
    ("canMapHostMemory", &[19]),
    ("computeMode", &[20]),
    ("mpsEnabled", &[133]),
    ("maxTexture1D", &[21]),
    ("maxTexture2D", &[22, 23]),
    ("maxTexture3D", &[24, 25, 26]),
    ("maxTexture2DLayered", &[27, 28, 29]),
    ("surfaceAlignment", &[30]),
    ("concurrentKernels", &[31]),
    ("ECCEnabled", &[32]),
    ("pciBusID", &[33]),
    ("pciDeviceID", &[34]),
    ("tccDriver", &[35]),
    ("memoryClockRate", &[36]),
    ("memoryBusWidth", &[37]),
    ("l2CacheSize", &[38]),
    ("maxThreadsPerMultiProcessor", &[39]),
    ("asyncEngineCount", &[40]),
    ("unifiedAddressing", &[41]),
    ("maxTexture1DLayered", &[42, 43]),
    ("pciDomainID", &[50]),
    ("texturePitchAlignment", &[51]),
    ("maxTextureCubemap", &[52]),
    ("maxSurface1D", &[55]),
    ("maxSurface2D", &[56, 57]),
    ("maxSurface3D", &[58, 59, 60]),
    ("maxTexture1DLinear", &[69]),
    ("major", &[75]),
    ("minor", &[76]),
    ("streamPrioritiesSupported", &[78]),
    ("globalL1CacheSupported", &[79]),
    ("localL1CacheSupported", &[80]),
    ("maxSharedMemoryPerMultiProcessor", &[81]),
    ("sharedMemPerMultiprocessor", &[81]),
    ("regsPerMultiprocessor", &[82]),
    ("managedMemory", &[83]),
    ("isMultiGpuBoard", &[84]),
    ("hostNativeAtomicSupported", &[86]),
    ("singleToDoublePrecisionPerfRatio", &[87]),
    ("pageableMemoryAccess", &[88]),
    ("concurrentManagedAccess", &[89]),
    ("computePreemptionSupported", &[90]),
    ("cooperativeLaunch", &[95]),
    ("cooperativeMultiDeviceLaunch", &[96]),
    ("sharedMemPerBlockOptin", &[97]),
    ("hostRegisterSupported", &[99]),
    ("pageableMemoryAccessUsesHostPageTables", &[100]),
    ("directManagedMemAccessFromHost", &[101]),
    ("maxBlocksPerMultiProcessor", &[106]),
    ("persistingL2CacheMaxSize", &[108]),
    ("reservedSharedMemPerBlock", &[111]),
    ("memoryPoolsSupported", &[115]),
    ("gpuDirectRDMASupported", &[116]),
    ("clusterLaunch", &[120]),
    ("ipcEventSupported", &[125]),
];

#[test]
fn each_key_has_its_own_attribute() {
    let machine = Machine::new("").mock("cuda").distinct(0).under("MOCK_CARDS=3 MOCK_ONE_WAY=1");
    let gpu = &machine.gpus("-b cuda --active")[1];
    let of = |source| Distinct { pattern: 0, device: 1, source };
    let mut checklist = Checklist::of_vendor_keys("cuda.");
    checklist.expect(
        gpu,
        json!({
            "version": "12.8",
            "driverVersion": 12080,
            "index": 1,
            "name": "NVIDIA H200",
            "uuid": "11111111-2222-3333-4444-000000000002",
            "busId": "0000:23:00.0",
            "peers": [2],
            "nonPeers": [0],
            "totalGlobalMem": 150109880320u64,
            "limit.stackSize": of(LIMIT).u64(0),
            "limit.printfFifoSize": of(LIMIT).u64(1),
            "limit.mallocHeapSize": of(LIMIT).u64(2),
            "limit.devRuntimeSyncDepth": of(LIMIT).u64(3),
            "limit.devRuntimePendingLaunchCount": of(LIMIT).u64(4),
            "memInfo.free": of(FREE_MEMORY).u64(0),
            "memInfo.total": of(TOTAL_MEMORY).u64(0),
        }),
    );
    for &(name, attributes) in ATTRIBUTES {
        let values: Vec<u32> = attributes.iter().map(|&attribute| of(ATTRIBUTE).u32(attribute)).collect();
        checklist.expect(gpu, if let [value] = values[..] { json!({name: value}) } else { json!({name: values}) });
    }
    let twins = [("cuda.maxSharedMemoryPerMultiProcessor", "cuda.sharedMemPerMultiprocessor")];
    checklist.is_complete().tells_apart_all_but(&twins);
}
