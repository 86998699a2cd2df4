//! The Vulkan backend's keys. They are named after Vulkan's struct fields, as in the output of `vulkaninfo`.

use super::bindings::*;
use super::device::{Device, version_text};
use crate::backend::call::{flag_names, text, uuid_text};
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Backend, BackendInfo, Missing, Role};

pub(crate) const BACKEND: Backend = Backend(&BackendInfo {
    name: "vulkan",
    aliases: &["vk"],
    title: "Vulkan",
    role: Role::Fallback,
    vendor: None,
    version_kind: "driver",
    report_position: 60,
});

/// The names of the subgroup operation flags, starting with bit 0.
const OPERATIONS: [&str; 11] = [
    "basic",
    "vote",
    "arithmetic",
    "ballot",
    "shuffle",
    "shuffle_relative",
    "clustered",
    "quad",
    "partitioned",
    "rotate",
    "rotate_clustered",
];

/// Formats the device's LUID (locally unique identifier) as vulkaninfo does. A LUID exists only on Windows.
fn luid(ids: VkPhysicalDeviceIDProperties) -> Option<String> {
    (ids.deviceLUIDValid != 0).then(|| uuid_text(&ids.deviceLUID[..4]) + "-" + &uuid_text(&ids.deviceLUID[4..]))
}

facts! {
    static KEYS in Table::of(BACKEND, 0);
    read from device: &Device;
    group("vulkan.", "Vulkan", "vkGetPhysicalDeviceProperties2") {
        INDEX: u32 = ("index", Count, "Vulkan index").numbering() => device.index;
        DEVICE_NAME: String = ("deviceName", Text, "Vulkan name") => text(&device.properties.deviceName);
        DEVICE_TYPE: String = ("deviceType", Text, "Vulkan type") => device.kind();
        VENDOR_ID: u32 = ("vendorID", Id, "Vulkan vendor ID") => device.properties.vendorID;
        DEVICE_ID: u32 = ("deviceID", Id, "Vulkan device ID") => device.properties.deviceID;
        DEVICE_UUID: String = ("deviceUUID", Text, "Vulkan UUID").unique_id()
            => uuid_text(&device.query::<VkPhysicalDeviceIDProperties>()?.deviceUUID);
        DEVICE_LUID: String = ("deviceLUID", Text, "Vulkan LUID").remark("Windows adapter ID, valid until reboot")
            .volatile() => luid(device.query()?).ok_or_else(Missing::not_applicable)?;
        PCI_ADDRESS: String = ("pciAddress", Text, "Vulkan PCI address").identifying() => device.address()?.to_string();
        API_VERSION: String = ("apiVersion", Version, "Vulkan version") => version_text(device.properties.apiVersion);
        DRIVER_NAME: String = ("driverName", Text, "Vulkan driver") => text(&device.driver_properties()?.driverName);
        DRIVER_INFO: String = ("driverInfo", Text, "Vulkan driver's release")
            => text(&device.driver_properties()?.driverInfo);
        DRIVER_VERSION: String = ("driverVersion", Version, "Vulkan driver version") => device.driver_version();
        DRIVER_ID: u32 = ("driverID", Count, "Vulkan driver ID") => device.driver_properties()?.driverID;
        MAX_COMPUTE_WORK_GROUP_INVOCATIONS: u32 = ("maxComputeWorkGroupInvocations", Count, "Vulkan workgroup size")
            => device.properties.limits.maxComputeWorkGroupInvocations;
        MAX_COMPUTE_WORK_GROUP_SIZE: Vec<u32> = ("maxComputeWorkGroupSize", Dims, "Vulkan workgroup dimensions")
            => device.properties.limits.maxComputeWorkGroupSize;
        MAX_COMPUTE_WORK_GROUP_COUNT: Vec<u32> = ("maxComputeWorkGroupCount", Dims, "Vulkan grid dimensions")
            => device.properties.limits.maxComputeWorkGroupCount;
        MAX_COMPUTE_SHARED_MEMORY_SIZE: u32 = ("maxComputeSharedMemorySize", Bytes, "Vulkan shared memory")
            => device.properties.limits.maxComputeSharedMemorySize;
        MAX_STORAGE_BUFFER_RANGE: u32 = ("maxStorageBufferRange", Bytes, "Max storage buffer range")
            => device.properties.limits.maxStorageBufferRange;
        MAX_UNIFORM_BUFFER_RANGE: u32 = ("maxUniformBufferRange", Bytes, "Max uniform buffer range")
            => device.properties.limits.maxUniformBufferRange;
        MAX_PUSH_CONSTANTS_SIZE: u32 = ("maxPushConstantsSize", Bytes, "Max push constants")
            => device.properties.limits.maxPushConstantsSize;
        MIN_STORAGE_BUFFER_OFFSET_ALIGNMENT: u64
            = ("minStorageBufferOffsetAlignment", Bytes, "Storage buffer alignment")
            => device.properties.limits.minStorageBufferOffsetAlignment;
        MAX_MEMORY_ALLOCATION_COUNT: u32 = ("maxMemoryAllocationCount", Count, "Max number of allocations")
            => device.properties.limits.maxMemoryAllocationCount;
        MAX_MEMORY_ALLOCATION_SIZE: u64 = ("maxMemoryAllocationSize", Bytes, "Vulkan max allocation size")
            => device.query::<VkPhysicalDeviceMaintenance3Properties>()?.maxMemoryAllocationSize;
        MAX_BUFFER_SIZE: u64 = ("maxBufferSize", Bytes, "Max buffer size")
            => device.query::<VkPhysicalDeviceMaintenance4Properties>()?.maxBufferSize;
        SUBGROUP_SIZE: u32 = ("subgroupSize", Count, "Vulkan subgroup size")
            => device.query::<VkPhysicalDeviceSubgroupProperties>()?.subgroupSize;
        MIN_SUBGROUP_SIZE: u32 = ("minSubgroupSize", Count, "Min subgroup size")
            => device.query::<VkPhysicalDeviceSubgroupSizeControlProperties>()?.minSubgroupSize;
        MAX_SUBGROUP_SIZE: u32 = ("maxSubgroupSize", Count, "Max subgroup size")
            => device.query::<VkPhysicalDeviceSubgroupSizeControlProperties>()?.maxSubgroupSize;
        SUBGROUP_SUPPORTED_OPERATIONS: Vec<String> = ("subgroupSupportedOperations", Text, "Subgroup operation")
            => flag_names(device.query::<VkPhysicalDeviceSubgroupProperties>()?.supportedOperations, &OPERATIONS);
    }
    group("vulkan.", "Vulkan", "vkGetPhysicalDeviceMemoryProperties2") {
        HEAP_SIZES: Vec<u64> = ("memoryHeaps.size", Bytes, "Size of each heap") => device.heaps(|heap| heap.size)?;
        HEAP_FLAGS: Vec<u32> = ("memoryHeaps.flags", Count, "Flags of each heap")
            .remark("bit 0 is set for device-local memory") => device.heaps(|heap| heap.flags)?;
        HEAP_BUDGET: Vec<u64> = ("heapBudget", Bytes, "Budget of each heap").remark("how much one process can use now")
            .volatile() => device.budgets()?;
    }
    group("vulkan.", "Vulkan", "vkGetPhysicalDeviceFeatures2") {
        SHADER_FLOAT64: bool = ("shaderFloat64", Bool, "Vulkan fp64") => device.features()?.shaderFloat64 != 0;
        SHADER_INT64: bool = ("shaderInt64", Bool, "Vulkan int64") => device.features()?.shaderInt64 != 0;
        SHADER_INT16: bool = ("shaderInt16", Bool, "Vulkan int16") => device.features()?.shaderInt16 != 0;
        SHADER_FLOAT16: bool = ("shaderFloat16", Bool, "Vulkan fp16")
            => device.has(|has: VkPhysicalDeviceShaderFloat16Int8Features| has.shaderFloat16)?;
        SHADER_INT8: bool = ("shaderInt8", Bool, "Vulkan int8")
            => device.has(|has: VkPhysicalDeviceShaderFloat16Int8Features| has.shaderInt8)?;
        STORAGE_BUFFER_16_BIT_ACCESS: bool = ("storageBuffer16BitAccess", Bool, "16-bit storage buffers")
            => device.has(|has: VkPhysicalDevice16BitStorageFeatures| has.storageBuffer16BitAccess)?;
        STORAGE_BUFFER_8_BIT_ACCESS: bool = ("storageBuffer8BitAccess", Bool, "8-bit storage buffers")
            => device.has(|has: VkPhysicalDevice8BitStorageFeatures| has.storageBuffer8BitAccess)?;
        SHADER_INTEGER_DOT_PRODUCT: bool = ("shaderIntegerDotProduct", Bool, "Integer dot products")
            => device.has(|has: VkPhysicalDeviceShaderIntegerDotProductFeatures| has.shaderIntegerDotProduct)?;
        COOPERATIVE_MATRIX: bool = ("cooperativeMatrix", Bool, "Cooperative matrices")
            => device.has(|has: VkPhysicalDeviceCooperativeMatrixFeaturesKHR| has.cooperativeMatrix)?;
    }
    group("vulkan.", "Vulkan", "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR") {
        COOPERATIVE_MATRIX_PROPERTIES: Vec<String> = ("cooperativeMatrixProperties", Text, "Cooperative matrix")
            .remark("MxNxK, and the types of A*B+C=result") => device.matrices()?;
    }
}
