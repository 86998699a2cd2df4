//! The `hip.*` keys, which are named after the fields of `hipDeviceProp_t`. CUDA has most of the same fields.

use super::device::{Device, field, version_text};
use crate::backend::call::text;
use crate::backend::display;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Backend, BackendInfo, Role, Vendor};

pub(crate) const BACKEND: Backend = Backend(&BackendInfo {
    name: "hip",
    aliases: &["rocm"],
    title: "HIP",
    role: Role::Native,
    vendor: Some(Vendor::Amd),
    version_kind: "runtime",
    report_position: 20,
});

facts! {
    static KEYS in Table::of(BACKEND, 0);
    read from device: &Device;
    group("hip.", "HIP device", "hipRuntimeGetVersion") {
        PLATFORM: String = ("platform", Text, "HIP platform") => "amd";
        VERSION: String = ("version", Version, "HIP runtime version") => version_text(device.runtime_version?);
        RUNTIME_VERSION: i32 = ("runtimeVersion", Count, "Raw HIP runtime version")
            .display(|raw| Some(format!("{}.{} ({raw})", raw / 10_000_000, raw / 100_000 % 100)))
            => device.runtime_version?;
    }
    group("hip.", "HIP device", "hipGetDeviceProperties, hipDevice*") {
        INDEX: u32 = ("index", Count, "Runtime index").numbering() => device.index;
        NAME: String = ("name", Text, "Device name") => text(&field!(device.properties()?, name));
        UUID: String = ("uuid", Text, "Device UUID").unique_id() => device.api.uuid(device.index)?;
        BUS_ID: String = ("busId", Text, "PCI bus ID").identifying() => device.api.bus_id(device.index)?;
        PCI_DOMAIN_ID: i32 = ("pciDomainID", Count, "PCI domain").display(display::hex::<4>).identifying()
            => field!(device.properties()?, pciDomainID);
        PCI_BUS_ID: i32 = ("pciBusID", Count, "PCI bus")
            .display(display::hex::<2>).identifying() => field!(device.properties()?, pciBusID);
        PCI_DEVICE_ID: i32 = ("pciDeviceID", Count, "PCI slot")
            .display(display::hex::<2>).remark("the PCI device number, not the product ID").identifying()
            => field!(device.properties()?, pciDeviceID);
        MAJOR: i32 = ("major", Count, "Capability, major") => field!(device.properties()?, major);
        MINOR: i32 = ("minor", Count, "Capability, minor") => field!(device.properties()?, minor);
        INTEGRATED: i32 = ("integrated", Flag, "Integrated flag").remark("a 0 is unreliable before HIP 6.2")
            => field!(device.properties()?, integrated);
        IS_MULTI_GPU_BOARD: i32 = ("isMultiGpuBoard", Flag, "On a multi-GPU board")
            => field!(device.properties()?, isMultiGpuBoard);
        COMPUTE_MODE: i32 = ("computeMode", Count, "Compute mode")
            .display(display::compute_mode).remark("0 is shared, 2 prohibited, 3 exclusive to a process")
            => field!(device.properties()?, computeMode);
        KERNEL_EXEC_TIMEOUT_ENABLED: i32 = ("kernelExecTimeoutEnabled", Flag, "Kernel watchdog")
            => field!(device.properties()?, kernelExecTimeoutEnabled);
        TCC_DRIVER: i32 = ("tccDriver", Flag, "TCC driver") => field!(device.properties()?, tccDriver);
        PEERS: Vec<u32> = ("peers", Count, "Peer devices").remark("listed by runtime index").identifying()
            => device.peers()?.accessible;
        NON_PEERS: Vec<u32> = ("nonPeers", Count, "Devices without peer access").identifying()
            => device.peers()?.inaccessible;
    }
    group("hip.", "HIP device", "hipGetDeviceProperties") {
        GCN_ARCH_NAME: String = ("gcnArchName", Text, "Target with features")
            => text(&field!(device.properties()?, gcnArchName));
        ASIC_REVISION: i32 = ("asicRevision", Count, "ASIC revision") => field!(device.properties()?, asicRevision);
        IS_LARGE_BAR: i32 = ("isLargeBar", Flag, "Large BAR") => field!(device.properties()?, isLargeBar);
    }
    group("hip.", "HIP compute", "hipGetDeviceProperties") {
        MULTI_PROCESSOR_COUNT: i32 = ("multiProcessorCount", Count, "Multiprocessors").remark("WGPs on RDNA")
            => field!(device.properties()?, multiProcessorCount);
        CLOCK_RATE: i32 = ("clockRate", KHz, "Core clock rate") => field!(device.properties()?, clockRate);
        WARP_SIZE: i32 = ("warpSize", Count, "Warp size") => field!(device.properties()?, warpSize);
        MAX_THREADS_PER_MULTI_PROCESSOR: i32 = ("maxThreadsPerMultiProcessor", Count, "Max threads per multiprocessor")
            => field!(device.properties()?, maxThreadsPerMultiProcessor);
        MAX_BLOCKS_PER_MULTI_PROCESSOR: i32 = ("maxBlocksPerMultiProcessor", Count, "Max blocks per multiprocessor")
            => device.new_properties()?.maxBlocksPerMultiProcessor;
        MAX_THREADS_PER_BLOCK: i32 = ("maxThreadsPerBlock", Count, "Max threads per block")
            => field!(device.properties()?, maxThreadsPerBlock);
        MAX_THREADS_DIM: Vec<i32> = ("maxThreadsDim", Dims, "Max block dimensions")
            => field!(device.properties()?, maxThreadsDim);
        MAX_GRID_SIZE: Vec<i32> = ("maxGridSize", Dims, "Max grid size") => field!(device.properties()?, maxGridSize);
        REGS_PER_BLOCK: i32 = ("regsPerBlock", Count, "HIP registers per block")
            => field!(device.properties()?, regsPerBlock);
        REGS_PER_MULTIPROCESSOR: i32 = ("regsPerMultiprocessor", Count, "Registers per multiprocessor")
            => device.new_properties()?.regsPerMultiprocessor;
        CONCURRENT_KERNELS: i32 = ("concurrentKernels", Flag, "Concurrent kernels")
            => field!(device.properties()?, concurrentKernels);
        COOPERATIVE_LAUNCH: i32 = ("cooperativeLaunch", Flag, "Cooperative launch")
            => field!(device.properties()?, cooperativeLaunch);
        COOPERATIVE_MULTI_DEVICE_LAUNCH: i32 = ("cooperativeMultiDeviceLaunch", Flag, "Cooperative multi-GPU launch")
            => field!(device.properties()?, cooperativeMultiDeviceLaunch);
        CLUSTER_LAUNCH: i32 = ("clusterLaunch", Flag, "Cluster launch") => device.new_properties()?.clusterLaunch;
        ASYNC_ENGINE_COUNT: i32 = ("asyncEngineCount", Count, "Copy engines")
            => device.new_properties()?.asyncEngineCount;
        STREAM_PRIORITIES_SUPPORTED: i32 = ("streamPrioritiesSupported", Flag, "Stream priorities")
            => device.new_properties()?.streamPrioritiesSupported;
        COMPUTE_PREEMPTION_SUPPORTED: i32 = ("computePreemptionSupported", Flag, "Compute preemption")
            => device.new_properties()?.computePreemptionSupported;
        CLOCK_INSTRUCTION_RATE: i32 = ("clockInstructionRate", KHz, "Rate of clock() instruction")
            => field!(device.properties()?, clockInstructionRate);
    }
    group("hip.", "HIP memory", "hipGetDeviceProperties") {
        TOTAL_GLOBAL_MEM: usize = ("totalGlobalMem", Bytes, "Global memory")
            => field!(device.properties()?, totalGlobalMem);
        TOTAL_CONST_MEM: usize = ("totalConstMem", Bytes, "Constant memory")
            => field!(device.properties()?, totalConstMem);
        SHARED_MEM_PER_BLOCK: usize = ("sharedMemPerBlock", Bytes, "Shared memory per block")
            => field!(device.properties()?, sharedMemPerBlock);
        SHARED_MEM_PER_BLOCK_OPTIN: usize = ("sharedMemPerBlockOptin", Bytes, "Opt-in shared memory per block")
            => device.new_properties()?.sharedMemPerBlockOptin;
        RESERVED_SHARED_MEM_PER_BLOCK: usize = ("reservedSharedMemPerBlock", Bytes, "Reserved shared memory per block")
            => device.new_properties()?.reservedSharedMemPerBlock;
        MAX_SHARED_MEMORY_PER_MULTI_PROCESSOR: usize
            = ("maxSharedMemoryPerMultiProcessor", Bytes, "LDS per multiprocessor")
            => field!(device.properties()?, maxSharedMemoryPerMultiProcessor);
        SHARED_MEM_PER_MULTIPROCESSOR: usize = ("sharedMemPerMultiprocessor", Bytes, "Shared memory per multiprocessor")
            .remark("a whole-device total on HIP 6") => device.new_properties()?.sharedMemPerMultiprocessor;
        L2_CACHE_SIZE: i32 = ("l2CacheSize", Bytes, "L2 cache size") => field!(device.properties()?, l2CacheSize);
        PERSISTING_L2_CACHE_MAX_SIZE: i32 = ("persistingL2CacheMaxSize", Bytes, "Max persisting L2 cache")
            => device.new_properties()?.persistingL2CacheMaxSize;
        GLOBAL_L1_CACHE_SUPPORTED: i32 = ("globalL1CacheSupported", Flag, "Globals cached in L1")
            => device.new_properties()?.globalL1CacheSupported;
        LOCAL_L1_CACHE_SUPPORTED: i32 = ("localL1CacheSupported", Flag, "Locals cached in L1")
            => device.new_properties()?.localL1CacheSupported;
        MEMORY_CLOCK_RATE: i32 = ("memoryClockRate", KHz, "Memory clock rate")
            => field!(device.properties()?, memoryClockRate);
        MEMORY_BUS_WIDTH: i32 = ("memoryBusWidth", Bits, "Global memory bus width")
            => field!(device.properties()?, memoryBusWidth);
        MEM_PITCH: usize = ("memPitch", Bytes, "Max memory pitch") => field!(device.properties()?, memPitch);
        ECC_ENABLED: i32 = ("ECCEnabled", Flag, "ECC flag") => field!(device.properties()?, ECCEnabled);
        CAN_MAP_HOST_MEMORY: i32 = ("canMapHostMemory", Flag, "Can map host memory")
            => field!(device.properties()?, canMapHostMemory);
        UNIFIED_ADDRESSING: i32 = ("unifiedAddressing", Flag, "Unified addressing")
            => device.new_properties()?.unifiedAddressing;
        MANAGED_MEMORY: i32 = ("managedMemory", Flag, "Managed memory") => field!(device.properties()?, managedMemory);
        CONCURRENT_MANAGED_ACCESS: i32 = ("concurrentManagedAccess", Flag, "Concurrent managed access")
            => field!(device.properties()?, concurrentManagedAccess);
        DIRECT_MANAGED_MEM_ACCESS_FROM_HOST: i32
            = ("directManagedMemAccessFromHost", Flag, "Host accesses managed memory")
            => field!(device.properties()?, directManagedMemAccessFromHost);
        PAGEABLE_MEMORY_ACCESS: i32 = ("pageableMemoryAccess", Flag, "Pageable memory access")
            => field!(device.properties()?, pageableMemoryAccess);
        PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES: i32
            = ("pageableMemoryAccessUsesHostPageTables", Flag, "Uses host page tables")
            => field!(device.properties()?, pageableMemoryAccessUsesHostPageTables);
        HOST_NATIVE_ATOMIC_SUPPORTED: i32 = ("hostNativeAtomicSupported", Flag, "Native atomics with host")
            => device.new_properties()?.hostNativeAtomicSupported;
        HOST_REGISTER_SUPPORTED: i32 = ("hostRegisterSupported", Flag, "Host memory registration")
            => device.new_properties()?.hostRegisterSupported;
        MEMORY_POOLS_SUPPORTED: i32 = ("memoryPoolsSupported", Flag, "Memory pools")
            => device.new_properties()?.memoryPoolsSupported;
        GPU_DIRECT_RDMA_SUPPORTED: i32 = ("gpuDirectRDMASupported", Flag, "GPUDirect RDMA")
            => device.new_properties()?.gpuDirectRDMASupported;
        IPC_EVENT_SUPPORTED: i32 = ("ipcEventSupported", Flag, "IPC events")
            => device.new_properties()?.ipcEventSupported;
    }
    group("hip.memInfo.", "HIP memory", "hipMemGetInfo") {
        MEM_INFO_TOTAL: usize = ("total", Bytes, "Total memory by HIP").active_on_windows() => device.memory()?.total;
        MEM_INFO_FREE: usize = ("free", Bytes, "Free memory by HIP")
            .remark("always the total on HIP 5.2").volatile().active_on_windows() => device.memory()?.free;
    }
    group("hip.", "HIP textures", "hipGetDeviceProperties") {
        MAX_TEXTURE_1D: i32 = ("maxTexture1D", Count, "Max 1D texture") => field!(device.image_limits()?, maxTexture1D);
        MAX_TEXTURE_2D: Vec<i32> = ("maxTexture2D", Dims, "Max 2D texture")
            => field!(device.image_limits()?, maxTexture2D);
        MAX_TEXTURE_3D: Vec<i32> = ("maxTexture3D", Dims, "Max 3D texture")
            => field!(device.image_limits()?, maxTexture3D);
        MAX_TEXTURE_1D_LINEAR: i32 = ("maxTexture1DLinear", Count, "Max 1D linear texture")
            => field!(device.image_limits()?, maxTexture1DLinear);
        MAX_TEXTURE_1D_LAYERED: Vec<i32> = ("maxTexture1DLayered", Dims, "Max 1D layered texture")
            => device.new_image_limits()?.maxTexture1DLayered;
        MAX_TEXTURE_2D_LAYERED: Vec<i32> = ("maxTexture2DLayered", Dims, "Max 2D layered texture")
            => device.new_image_limits()?.maxTexture2DLayered;
        MAX_TEXTURE_CUBEMAP: i32 = ("maxTextureCubemap", Count, "Max cubemap texture")
            => device.new_image_limits()?.maxTextureCubemap;
        MAX_SURFACE_1D: i32 = ("maxSurface1D", Count, "Max 1D surface") => device.new_image_limits()?.maxSurface1D;
        MAX_SURFACE_2D: Vec<i32> = ("maxSurface2D", Dims, "Max 2D surface") => device.new_image_limits()?.maxSurface2D;
        MAX_SURFACE_3D: Vec<i32> = ("maxSurface3D", Dims, "Max 3D surface") => device.new_image_limits()?.maxSurface3D;
        TEXTURE_ALIGNMENT: usize = ("textureAlignment", Bytes, "Texture alignment")
            => field!(device.properties()?, textureAlignment);
        TEXTURE_PITCH_ALIGNMENT: usize = ("texturePitchAlignment", Bytes, "Texture pitch alignment")
            => field!(device.properties()?, texturePitchAlignment);
        SURFACE_ALIGNMENT: usize = ("surfaceAlignment", Bytes, "Surface alignment")
            => device.new_properties()?.surfaceAlignment;
    }
    group("hip.arch.", "HIP instructions", "hipGetDeviceProperties") {
        HAS_GLOBAL_INT32_ATOMICS: u32 = ("hasGlobalInt32Atomics", Flag, "Global int32 atomics")
            => device.arch()?.hasGlobalInt32Atomics();
        HAS_GLOBAL_FLOAT_ATOMIC_EXCH: u32 = ("hasGlobalFloatAtomicExch", Flag, "Global float atomic exchange")
            => device.arch()?.hasGlobalFloatAtomicExch();
        HAS_SHARED_INT32_ATOMICS: u32 = ("hasSharedInt32Atomics", Flag, "Shared int32 atomics")
            => device.arch()?.hasSharedInt32Atomics();
        HAS_SHARED_FLOAT_ATOMIC_EXCH: u32 = ("hasSharedFloatAtomicExch", Flag, "Shared float atomic exchange")
            => device.arch()?.hasSharedFloatAtomicExch();
        HAS_FLOAT_ATOMIC_ADD: u32 = ("hasFloatAtomicAdd", Flag, "Float atomic add")
            => device.arch()?.hasFloatAtomicAdd();
        HAS_GLOBAL_INT64_ATOMICS: u32 = ("hasGlobalInt64Atomics", Flag, "Global int64 atomics")
            => device.arch()?.hasGlobalInt64Atomics();
        HAS_SHARED_INT64_ATOMICS: u32 = ("hasSharedInt64Atomics", Flag, "Shared int64 atomics")
            => device.arch()?.hasSharedInt64Atomics();
        HAS_DOUBLES: u32 = ("hasDoubles", Flag, "Doubles") => device.arch()?.hasDoubles();
        HAS_WARP_VOTE: u32 = ("hasWarpVote", Flag, "Warp vote") => device.arch()?.hasWarpVote();
        HAS_WARP_BALLOT: u32 = ("hasWarpBallot", Flag, "Warp ballot") => device.arch()?.hasWarpBallot();
        HAS_WARP_SHUFFLE: u32 = ("hasWarpShuffle", Flag, "Warp shuffle") => device.arch()?.hasWarpShuffle();
        HAS_FUNNEL_SHIFT: u32 = ("hasFunnelShift", Flag, "Funnel shift") => device.arch()?.hasFunnelShift();
        HAS_THREAD_FENCE_SYSTEM: u32 = ("hasThreadFenceSystem", Flag, "System-wide thread fence")
            => device.arch()?.hasThreadFenceSystem();
        HAS_SYNC_THREADS_EXT: u32 = ("hasSyncThreadsExt", Flag, "Extended __syncthreads")
            => device.arch()?.hasSyncThreadsExt();
        HAS_SURFACE_FUNCS: u32 = ("hasSurfaceFuncs", Flag, "Surface functions") => device.arch()?.hasSurfaceFuncs();
        HAS_3D_GRID: u32 = ("has3dGrid", Flag, "3D grids") => device.arch()?.has3dGrid();
        HAS_DYNAMIC_PARALLELISM: u32 = ("hasDynamicParallelism", Flag, "Dynamic parallelism")
            => device.arch()?.hasDynamicParallelism();
    }
}
