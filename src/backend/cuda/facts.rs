//! The `cuda.*` keys, which are named after the fields of `cudaDeviceProp`. HIP has most of the same fields.
//!
//! Only the CUDA Toolkit's libcudart can fill `cudaDeviceProp`, and gpuq loads only the driver's library. Each field is
//! therefore read from the equivalent driver attribute.

use super::bindings::*;
use super::device::{Device, version_text};
use crate::backend::display;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Backend, BackendInfo, Role, Vendor};

pub(crate) const BACKEND: Backend = Backend(&BackendInfo {
    name: "cuda",
    aliases: &[],
    title: "CUDA",
    role: Role::Native,
    vendor: Some(Vendor::Nvidia),
    version_kind: "driver",
    report_position: 30,
});

facts! {
    static KEYS in Table::of(BACKEND, 0);
    read from device: &Device;
    group("cuda.", "CUDA device", "cuDriverGetVersion") {
        VERSION: String = ("version", Version, "Highest CUDA version")
            .remark("supported by the driver; not the toolkit version") => version_text(device.driver_version?);
        DRIVER_VERSION: i32 = ("driverVersion", Count, "Raw CUDA driver version")
            .display(|raw| Some(format!("{}.{} ({raw})", raw / 1000, raw % 1000 / 10))) => device.driver_version?;
    }
    group("cuda.", "CUDA device", "cuDeviceGet*, cuDeviceCanAccessPeer") {
        INDEX: u32 = ("index", Count, "Runtime index").numbering() => device.index;
        NAME: String = ("name", Text, "Device name") => device.api.name(device.handle)?;
        UUID: String = ("uuid", Text, "Device UUID").unique_id() => device.api.uuid(device.handle)?;
        BUS_ID: String = ("busId", Text, "PCI bus ID").identifying() => device.api.bus_id(device.handle)?;
        PCI_DOMAIN_ID: i32 = ("pciDomainID", Count, "PCI domain").display(display::hex::<4>).identifying()
            => device.attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?;
        PCI_BUS_ID: i32 = ("pciBusID", Count, "PCI bus").display(display::hex::<2>).identifying()
            => device.attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?;
        PCI_DEVICE_ID: i32 = ("pciDeviceID", Count, "PCI slot")
            .display(display::hex::<2>).remark("the PCI device number, not the product ID").identifying()
            => device.attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?;
        MAJOR: i32 = ("major", Count, "Capability, major")
            => device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        MINOR: i32 = ("minor", Count, "Capability, minor")
            => device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        INTEGRATED: i32 = ("integrated", Flag, "Integrated flag") => device.attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED)?;
        IS_MULTI_GPU_BOARD: i32 = ("isMultiGpuBoard", Flag, "On a multi-GPU board")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD)?;
        COMPUTE_MODE: i32 = ("computeMode", Count, "Compute mode")
            .display(display::compute_mode).remark("0 is shared, 2 prohibited, 3 exclusive to a process")
            => device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)?;
        MPS_ENABLED: i32 = ("mpsEnabled", Flag, "Shared through MPS")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MPS_ENABLED)?;
        KERNEL_EXEC_TIMEOUT_ENABLED: i32 = ("kernelExecTimeoutEnabled", Flag, "Kernel watchdog")
            => device.attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)?;
        TCC_DRIVER: i32 = ("tccDriver", Flag, "TCC driver") => device.attribute(CU_DEVICE_ATTRIBUTE_TCC_DRIVER)?;
        PEERS: Vec<u32> = ("peers", Count, "Peer devices").remark("listed by runtime index").identifying()
            => device.peers()?.accessible;
        NON_PEERS: Vec<u32> = ("nonPeers", Count, "Devices without peer access").identifying()
            => device.peers()?.inaccessible;
    }
    group("cuda.", "CUDA compute", "cuDeviceGetAttribute") {
        MULTI_PROCESSOR_COUNT: i32 = ("multiProcessorCount", Count, "Multiprocessors")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        CLOCK_RATE: i32 = ("clockRate", KHz, "Core clock rate") => device.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        WARP_SIZE: i32 = ("warpSize", Count, "Warp size") => device.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
        MAX_THREADS_PER_MULTI_PROCESSOR: i32 = ("maxThreadsPerMultiProcessor", Count, "Max threads per multiprocessor")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        MAX_BLOCKS_PER_MULTI_PROCESSOR: i32 = ("maxBlocksPerMultiProcessor", Count, "Max blocks per multiprocessor")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?;
        MAX_THREADS_PER_BLOCK: i32 = ("maxThreadsPerBlock", Count, "Max threads per block")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        MAX_THREADS_DIM: Vec<i32> = ("maxThreadsDim", Dims, "Max block dimensions")
            => device.attributes(&[
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            ])?;
        MAX_GRID_SIZE: Vec<i32> = ("maxGridSize", Dims, "Max grid size")
            => device.attributes(&[
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
            ])?;
        REGS_PER_BLOCK: i32 = ("regsPerBlock", Count, "Registers per block")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?;
        REGS_PER_MULTIPROCESSOR: i32 = ("regsPerMultiprocessor", Count, "Registers per multiprocessor")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?;
        CONCURRENT_KERNELS: i32 = ("concurrentKernels", Flag, "Concurrent kernels")
            => device.attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS)?;
        COOPERATIVE_LAUNCH: i32 = ("cooperativeLaunch", Flag, "Cooperative launch")
            => device.attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)?;
        COOPERATIVE_MULTI_DEVICE_LAUNCH: i32 = ("cooperativeMultiDeviceLaunch", Flag, "Cooperative multi-GPU launch")
            => device.attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH)?;
        CLUSTER_LAUNCH: i32 = ("clusterLaunch", Flag, "Cluster launch")
            => device.attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)?;
        ASYNC_ENGINE_COUNT: i32 = ("asyncEngineCount", Count, "Copy engines")
            => device.attribute(CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT)?;
        STREAM_PRIORITIES_SUPPORTED: i32 = ("streamPrioritiesSupported", Flag, "Stream priorities")
            => device.attribute(CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED)?;
        COMPUTE_PREEMPTION_SUPPORTED: i32 = ("computePreemptionSupported", Flag, "Compute preemption")
            => device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED)?;
        SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: i32
            = ("singleToDoublePrecisionPerfRatio", Count, "fp32 to fp64 speed ratio")
            => device.attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?;
    }
    group("cuda.", "CUDA memory", "cuDeviceGetAttribute, cuDeviceTotalMem") {
        TOTAL_GLOBAL_MEM: usize = ("totalGlobalMem", Bytes, "Global memory") => device.api.total_memory(device.handle)?;
        TOTAL_CONST_MEM: i32 = ("totalConstMem", Bytes, "Constant memory")
            => device.attribute(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?;
        SHARED_MEM_PER_BLOCK: i32 = ("sharedMemPerBlock", Bytes, "Shared memory per block")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
        SHARED_MEM_PER_BLOCK_OPTIN: i32 = ("sharedMemPerBlockOptin", Bytes, "Opt-in shared memory per block")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        RESERVED_SHARED_MEM_PER_BLOCK: i32 = ("reservedSharedMemPerBlock", Bytes, "Reserved shared memory per block")
            => device.attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)?;
        MAX_SHARED_MEMORY_PER_MULTI_PROCESSOR: i32
            = ("maxSharedMemoryPerMultiProcessor", Bytes, "Max shared memory per SM")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?;
        SHARED_MEM_PER_MULTIPROCESSOR: i32 = ("sharedMemPerMultiprocessor", Bytes, "Shared memory per multiprocessor")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?;
        L2_CACHE_SIZE: i32 = ("l2CacheSize", Bytes, "L2 cache size")
            => device.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?;
        PERSISTING_L2_CACHE_MAX_SIZE: i32 = ("persistingL2CacheMaxSize", Bytes, "Max persisting L2 cache")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE)?;
        GLOBAL_L1_CACHE_SUPPORTED: i32 = ("globalL1CacheSupported", Flag, "Globals cached in L1")
            => device.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED)?;
        LOCAL_L1_CACHE_SUPPORTED: i32 = ("localL1CacheSupported", Flag, "Locals cached in L1")
            => device.attribute(CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED)?;
        MEMORY_CLOCK_RATE: i32 = ("memoryClockRate", KHz, "Memory clock rate")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        MEMORY_BUS_WIDTH: i32 = ("memoryBusWidth", Bits, "Global memory bus width")
            => device.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?;
        MEM_PITCH: i32 = ("memPitch", Bytes, "Max memory pitch") => device.attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH)?;
        ECC_ENABLED: i32 = ("ECCEnabled", Flag, "ECC flag") => device.attribute(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)?;
        CAN_MAP_HOST_MEMORY: i32 = ("canMapHostMemory", Flag, "Can map host memory")
            => device.attribute(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY)?;
        UNIFIED_ADDRESSING: i32 = ("unifiedAddressing", Flag, "Unified addressing")
            => device.attribute(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)?;
        MANAGED_MEMORY: i32 = ("managedMemory", Flag, "Managed memory")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)?;
        CONCURRENT_MANAGED_ACCESS: i32 = ("concurrentManagedAccess", Flag, "Concurrent managed access")
            => device.attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)?;
        DIRECT_MANAGED_MEM_ACCESS_FROM_HOST: i32
            = ("directManagedMemAccessFromHost", Flag, "Host accesses managed memory")
            => device.attribute(CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST)?;
        PAGEABLE_MEMORY_ACCESS: i32 = ("pageableMemoryAccess", Flag, "Pageable memory access")
            => device.attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)?;
        PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES: i32
            = ("pageableMemoryAccessUsesHostPageTables", Flag, "Uses host page tables")
            => device.attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)?;
        HOST_NATIVE_ATOMIC_SUPPORTED: i32 = ("hostNativeAtomicSupported", Flag, "Native atomics with host")
            => device.attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED)?;
        HOST_REGISTER_SUPPORTED: i32 = ("hostRegisterSupported", Flag, "Host memory registration")
            => device.attribute(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED)?;
        MEMORY_POOLS_SUPPORTED: i32 = ("memoryPoolsSupported", Flag, "Memory pools")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?;
        GPU_DIRECT_RDMA_SUPPORTED: i32 = ("gpuDirectRDMASupported", Flag, "GPUDirect RDMA")
            => device.attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED)?;
        IPC_EVENT_SUPPORTED: i32 = ("ipcEventSupported", Flag, "IPC events")
            => device.attribute(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED)?;
    }
    group("cuda.", "CUDA textures", "cuDeviceGetAttribute") {
        MAX_TEXTURE_1D: i32 = ("maxTexture1D", Count, "Max 1D texture")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH)?;
        MAX_TEXTURE_2D: Vec<i32> = ("maxTexture2D", Dims, "Max 2D texture")
            => device.attributes(&[
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT,
            ])?;
        MAX_TEXTURE_3D: Vec<i32> = ("maxTexture3D", Dims, "Max 3D texture")
            => device.attributes(&[
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH,
            ])?;
        MAX_TEXTURE_1D_LINEAR: i32 = ("maxTexture1DLinear", Count, "Max 1D linear texture")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)?;
        MAX_TEXTURE_1D_LAYERED: Vec<i32> = ("maxTexture1DLayered", Dims, "Max 1D layered texture")
            => device.attributes(&[
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS,
            ])?;
        MAX_TEXTURE_2D_LAYERED: Vec<i32> = ("maxTexture2DLayered", Dims, "Max 2D layered texture")
            => device.attributes(&[
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS,
            ])?;
        MAX_TEXTURE_CUBEMAP: i32 = ("maxTextureCubemap", Count, "Max cubemap texture")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH)?;
        MAX_SURFACE_1D: i32 = ("maxSurface1D", Count, "Max 1D surface")
            => device.attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH)?;
        MAX_SURFACE_2D: Vec<i32> = ("maxSurface2D", Dims, "Max 2D surface")
            => device.attributes(&[
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT,
            ])?;
        MAX_SURFACE_3D: Vec<i32> = ("maxSurface3D", Dims, "Max 3D surface")
            => device.attributes(&[
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH,
            ])?;
        TEXTURE_ALIGNMENT: i32 = ("textureAlignment", Bytes, "Texture alignment")
            => device.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?;
        TEXTURE_PITCH_ALIGNMENT: i32 = ("texturePitchAlignment", Bytes, "Texture pitch alignment")
            => device.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)?;
        SURFACE_ALIGNMENT: i32 = ("surfaceAlignment", Bytes, "Surface alignment")
            => device.attribute(CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT)?;
    }
}
