//! The `ze.*` keys for a device's capabilities and limits. If a device has several memories, caches or queue groups,
//! the key is a list with one value for each.

use super::bindings::ze_device_compute_properties_t;
use super::device::Device;
use super::driver::major_minor;
use super::identity::BACKEND;
use crate::backend::call::{flag_names, text};
use crate::backend::reporter::facts;
use crate::model::FP_CAPABILITIES;
use crate::model::key::Table;

const MODULE_FLAG_NAMES: [&str; 4] = ["fp16", "fp64", "int64_atomics", "dp4a"];
const QUEUE_FLAG_NAMES: [&str; 4] = ["compute", "copy", "cooperative_kernels", "metrics"];
const ACCESS_FLAGS: [&str; 4] = ["rw", "atomic", "concurrent", "concurrent_atomic"];

fn each<T, V>(items: &[T], field: impl Fn(&T) -> V) -> Vec<V> {
    items.iter().map(field).collect()
}

fn sub_group_sizes(compute: &ze_device_compute_properties_t) -> Vec<u32> {
    compute.subGroupSizes.into_iter().take(compute.numSubGroupSizes as usize).collect()
}

facts! {
    static DETAIL_KEYS in Table::of(BACKEND, 1);
    read from device: &Device;
    group("ze.compute.", "Level Zero compute", "zeDeviceGetComputeProperties") {
        COMPUTE_MAX_TOTAL_GROUP_SIZE: u32 = ("maxTotalGroupSize", Count, "Max total workgroup size")
            => device.compute()?.maxTotalGroupSize;
        COMPUTE_MAX_GROUP_SIZE_X: u32 = ("maxGroupSizeX", Count, "Max workgroup size X")
            => device.compute()?.maxGroupSizeX;
        COMPUTE_MAX_GROUP_SIZE_Y: u32 = ("maxGroupSizeY", Count, "Max workgroup size Y")
            => device.compute()?.maxGroupSizeY;
        COMPUTE_MAX_GROUP_SIZE_Z: u32 = ("maxGroupSizeZ", Count, "Max workgroup size Z")
            => device.compute()?.maxGroupSizeZ;
        COMPUTE_MAX_GROUP_COUNT_X: u32 = ("maxGroupCountX", Count, "Max workgroup count X")
            => device.compute()?.maxGroupCountX;
        COMPUTE_MAX_GROUP_COUNT_Y: u32 = ("maxGroupCountY", Count, "Max workgroup count Y")
            => device.compute()?.maxGroupCountY;
        COMPUTE_MAX_GROUP_COUNT_Z: u32 = ("maxGroupCountZ", Count, "Max workgroup count Z")
            => device.compute()?.maxGroupCountZ;
        COMPUTE_MAX_SHARED_LOCAL_MEMORY: u32 = ("maxSharedLocalMemory", Bytes, "Max shared local memory")
            => device.compute()?.maxSharedLocalMemory;
        COMPUTE_SUB_GROUP_SIZES: Vec<u32> = ("subGroupSizes", Count, "Level Zero subgroup sizes")
            => sub_group_sizes(device.compute()?);
    }
    group("ze.queue.", "Level Zero compute", "zeDeviceGetCommandQueueGroupProperties") {
        QUEUE_FLAGS: Vec<String> = ("flags", Text, "Queue group capabilities").remark("joined by +")
            => each(device.queue_groups()?, |group| flag_names(group.flags, &QUEUE_FLAG_NAMES).join("+"));
        QUEUE_NUM_QUEUES: Vec<u32> = ("numQueues", Count, "Queues per group")
            => each(device.queue_groups()?, |group| group.numQueues);
        QUEUE_MAX_MEMORY_FILL_PATTERN_SIZE: Vec<usize>
            = ("maxMemoryFillPatternSize", Bytes, "Max fill pattern per group")
            => each(device.queue_groups()?, |group| group.maxMemoryFillPatternSize);
    }
    group("ze.module.", "Level Zero modules", "zeDeviceGetModuleProperties") {
        MODULE_SPIRV_VERSION_SUPPORTED: String = ("spirvVersionSupported", Version, "SPIR-V version")
            => major_minor(device.module()?.spirvVersionSupported);
        MODULE_FLAGS: Vec<String> = ("flags", Text, "Module flags")
            => flag_names(device.module()?.flags, &MODULE_FLAG_NAMES);
        MODULE_MAX_ARGUMENTS_SIZE: u32 = ("maxArgumentsSize", Bytes, "Max kernel arguments size")
            => device.module()?.maxArgumentsSize;
        MODULE_PRINTF_BUFFER_SIZE: u32 = ("printfBufferSize", Bytes, "printf buffer size")
            => device.module()?.printfBufferSize;
        MODULE_FP16_FLAGS: Vec<String> = ("fp16flags", FpFlags, "fp16").remark("floating-point capabilities")
            => flag_names(device.module()?.fp16flags, &FP_CAPABILITIES);
        MODULE_FP32_FLAGS: Vec<String> = ("fp32flags", FpFlags, "fp32").remark("floating-point capabilities")
            => flag_names(device.module()?.fp32flags, &FP_CAPABILITIES);
        MODULE_FP64_FLAGS: Vec<String> = ("fp64flags", FpFlags, "fp64").remark("floating-point capabilities")
            => flag_names(device.module()?.fp64flags, &FP_CAPABILITIES);
    }
    group("ze.memory.", "Level Zero memory", "zeDeviceGetMemoryProperties") {
        MEMORY_NAME: Vec<String> = ("name", Text, "Memory names")
            => each(device.memories()?, |memory| text(&memory.name));
        MEMORY_TOTAL_SIZE: Vec<u64> = ("totalSize", Bytes, "Usable memory sizes")
            => each(device.memories()?, |memory| memory.totalSize);
        MEMORY_PHYSICAL_SIZE: Vec<u64> = ("physicalSize", Bytes, "Physical memory sizes")
            => device.physical_memory_sizes()?;
        MEMORY_MAX_CLOCK_RATE: Vec<u32> = ("maxClockRate", MHz, "Memory clock rates")
            => each(device.memories()?, |memory| memory.maxClockRate);
        MEMORY_MAX_BUS_WIDTH: Vec<u32> = ("maxBusWidth", Bits, "Memory bus widths")
            .remark("Intel's driver reports the address width instead")
            => each(device.memories()?, |memory| memory.maxBusWidth);
    }
    group("ze.cache.", "Level Zero memory", "zeDeviceGetCacheProperties") {
        CACHE_CACHE_SIZE: Vec<usize> = ("cacheSize", Bytes, "Cache sizes") => device.api.cache_sizes(device.handle)?;
        CACHE_CACHE_LINE_SIZE: Vec<usize> = ("cacheLineSize", Bytes, "Cache line sizes") => device.cache_line_sizes()?;
    }
    group("ze.access.", "Level Zero memory", "zeDeviceGetMemoryAccessProperties") {
        ACCESS_HOST_ALLOC_CAPABILITIES: Vec<String> = ("hostAllocCapabilities", Text, "Host memory access")
            => flag_names(device.access()?.hostAllocCapabilities, &ACCESS_FLAGS);
        ACCESS_DEVICE_ALLOC_CAPABILITIES: Vec<String> = ("deviceAllocCapabilities", Text, "Device memory access")
            => flag_names(device.access()?.deviceAllocCapabilities, &ACCESS_FLAGS);
        ACCESS_SHARED_SINGLE_DEVICE_ALLOC_CAPABILITIES: Vec<String>
            = ("sharedSingleDeviceAllocCapabilities", Text, "Shared memory access")
            => flag_names(device.access()?.sharedSingleDeviceAllocCapabilities, &ACCESS_FLAGS);
        ACCESS_SHARED_CROSS_DEVICE_ALLOC_CAPABILITIES: Vec<String>
            = ("sharedCrossDeviceAllocCapabilities", Text, "Cross-device memory access")
            => flag_names(device.access()?.sharedCrossDeviceAllocCapabilities, &ACCESS_FLAGS);
        ACCESS_SHARED_SYSTEM_ALLOC_CAPABILITIES: Vec<String>
            = ("sharedSystemAllocCapabilities", Text, "System memory access")
            => flag_names(device.access()?.sharedSystemAllocCapabilities, &ACCESS_FLAGS);
    }
    group("ze.image.", "Level Zero images", "zeDeviceGetImageProperties") {
        IMAGE_MAX_IMAGE_DIMS_1D: u32 = ("maxImageDims1D", Count, "Max 1D image size") => device.image()?.maxImageDims1D;
        IMAGE_MAX_IMAGE_DIMS_2D: u32 = ("maxImageDims2D", Count, "Max 2D image size") => device.image()?.maxImageDims2D;
        IMAGE_MAX_IMAGE_DIMS_3D: u32 = ("maxImageDims3D", Count, "Max 3D image size") => device.image()?.maxImageDims3D;
        IMAGE_MAX_IMAGE_BUFFER_SIZE: u64 = ("maxImageBufferSize", Bytes, "Max image buffer size")
            => device.image()?.maxImageBufferSize;
        IMAGE_MAX_IMAGE_ARRAY_SLICES: u32 = ("maxImageArraySlices", Count, "Max image array slices")
            => device.image()?.maxImageArraySlices;
        IMAGE_MAX_SAMPLERS: u32 = ("maxSamplers", Count, "Max samplers") => device.image()?.maxSamplers;
        IMAGE_MAX_READ_IMAGE_ARGS: u32 = ("maxReadImageArgs", Count, "Max read image arguments")
            => device.image()?.maxReadImageArgs;
        IMAGE_MAX_WRITE_IMAGE_ARGS: u32 = ("maxWriteImageArgs", Count, "Max write image arguments")
            => device.image()?.maxWriteImageArgs;
    }
}
