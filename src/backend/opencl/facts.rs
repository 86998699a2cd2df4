//! The OpenCL backend's keys, which have the names that `clinfo --raw` prints.

use super::bindings::*;
use super::device::{AMD_QUERY, Device, INTEL_QUERY, NVIDIA_QUERY};
use crate::backend::call::flag_names;
use crate::backend::display;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Backend, BackendInfo, FP_CAPABILITIES, Role};

pub(crate) const BACKEND: Backend = Backend(&BackendInfo {
    name: "opencl",
    aliases: &[],
    title: "OpenCL",
    role: Role::Fallback,
    vendor: None,
    version_kind: "driver",
    report_position: 50,
});

const DEVICE_TYPES: [&str; 5] = ["default", "cpu", "gpu", "accelerator", "custom"];

/// Returns the names of the floating-point capability flags. OpenCL uses the same bits as Level Zero, except that bits
/// 6 and 7 are swapped.
fn fp_names(flags: u64) -> Vec<String> {
    let mut names = FP_CAPABILITIES;
    names.swap(6, 7);
    flag_names(flags, &names)
}

facts! {
    static KEYS in Table::of(BACKEND, 0);
    read from device: &Device;
    group("opencl.", "OpenCL", "clGetPlatformInfo") {
        INDEX: u32 = ("index", Count, "OpenCL index").remark("counted across drivers").numbering() => device.index;
        PLATFORM_NAME: String = ("CL_PLATFORM_NAME", Text, "OpenCL platform") => device.platform.name.clone()?;
        PLATFORM_VENDOR: String = ("CL_PLATFORM_VENDOR", Text, "OpenCL platform vendor")
            => device.platform.vendor.clone()?;
        PLATFORM_VERSION: String = ("CL_PLATFORM_VERSION", Text, "OpenCL platform version")
            => device.platform.version.clone()?;
    }
    group("opencl.", "OpenCL", "clGetDeviceInfo") {
        NAME: String = ("CL_DEVICE_NAME", Text, "OpenCL name") => device.text(CL_DEVICE_NAME)?;
        BOARD_NAME_AMD: String = ("CL_DEVICE_BOARD_NAME_AMD", Text, "OpenCL board name")
            => device.with(AMD_QUERY)?.text(CL_DEVICE_BOARD_NAME_AMD)?;
        TYPE: Vec<String> = ("CL_DEVICE_TYPE", Text, "OpenCL type")
            => flag_names(device.number(CL_DEVICE_TYPE)?, &DEVICE_TYPES);
        VENDOR: String = ("CL_DEVICE_VENDOR", Text, "OpenCL vendor") => device.text(CL_DEVICE_VENDOR)?;
        VENDOR_ID: u64 = ("CL_DEVICE_VENDOR_ID", Id, "OpenCL vendor ID") => device.number(CL_DEVICE_VENDOR_ID)?;
        ID_INTEL: u64 = ("CL_DEVICE_ID_INTEL", Id, "OpenCL device ID")
            => device.with(INTEL_QUERY)?.number(CL_DEVICE_ID_INTEL)?;
        UUID_KHR: String = ("CL_DEVICE_UUID_KHR", Text, "OpenCL UUID").unique_id()
            => device.with("cl_khr_device_uuid")?.uuid(CL_DEVICE_UUID_KHR)?;
        PCI_BUS_INFO_KHR: String = ("CL_DEVICE_PCI_BUS_INFO_KHR", Text, "OpenCL PCI address")
            .remark("or from AMD's or NVIDIA's own query").identifying() => device.pci_address()?.to_string();
        IP_VERSION_INTEL: u64 = ("CL_DEVICE_IP_VERSION_INTEL", Count, "OpenCL raw IP version")
            .display(display::ip_version)
            => device.with(INTEL_QUERY)?.number(CL_DEVICE_IP_VERSION_INTEL)?;
        VERSION: String = ("CL_DEVICE_VERSION", Text, "OpenCL device version") => device.text(CL_DEVICE_VERSION)?;
        DRIVER_VERSION: String = ("CL_DRIVER_VERSION", Version, "OpenCL driver version")
            => device.text(CL_DRIVER_VERSION)?;
        OPENCL_C_VERSION: String = ("CL_DEVICE_OPENCL_C_VERSION", Text, "OpenCL C version")
            => device.text(CL_DEVICE_OPENCL_C_VERSION)?;
        IL_VERSION: String = ("CL_DEVICE_IL_VERSION", Text, "Intermediate languages")
            => device.text(CL_DEVICE_IL_VERSION)?;
        PROFILE: String = ("CL_DEVICE_PROFILE", Text, "OpenCL profile") => device.text(CL_DEVICE_PROFILE)?;
        AVAILABLE: u64 = ("CL_DEVICE_AVAILABLE", Flag, "Device available") => device.number(CL_DEVICE_AVAILABLE)?;
        COMPILER_AVAILABLE: u64 = ("CL_DEVICE_COMPILER_AVAILABLE", Flag, "Compiler available")
            => device.number(CL_DEVICE_COMPILER_AVAILABLE)?;
        MAX_COMPUTE_UNITS: u64 = ("CL_DEVICE_MAX_COMPUTE_UNITS", Count, "OpenCL compute units")
            .remark("EUs on Intel, WGPs on RDNA") => device.number(CL_DEVICE_MAX_COMPUTE_UNITS)?;
        NUM_EUS_PER_SUB_SLICE_INTEL: u64 = ("CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL", Count, "OpenCL EUs per subslice")
            => device.with(INTEL_QUERY)?.number(CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL)?;
        MAX_CLOCK_FREQUENCY: u64 = ("CL_DEVICE_MAX_CLOCK_FREQUENCY", MHz, "OpenCL max clock")
            => device.number(CL_DEVICE_MAX_CLOCK_FREQUENCY)?;
        MAX_WORK_ITEM_DIMENSIONS: u64 = ("CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS", Count, "Work-item dimensions")
            => device.number(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS)?;
        MAX_WORK_ITEM_SIZES: Vec<u64> = ("CL_DEVICE_MAX_WORK_ITEM_SIZES", Dims, "Max work-item sizes")
            => device.sizes(CL_DEVICE_MAX_WORK_ITEM_SIZES)?;
        MAX_WORK_GROUP_SIZE: u64 = ("CL_DEVICE_MAX_WORK_GROUP_SIZE", Count, "OpenCL max workgroup size")
            => device.number(CL_DEVICE_MAX_WORK_GROUP_SIZE)?;
        MAX_WORK_GROUP_SIZE_AMD: u64 = ("CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD", Count, "AMD max workgroup size")
            => device.with(AMD_QUERY)?.number(CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD)?;
        MAX_NUM_SUB_GROUPS: u64 = ("CL_DEVICE_MAX_NUM_SUB_GROUPS", Count, "Max subgroups")
            => device.number(CL_DEVICE_MAX_NUM_SUB_GROUPS)?;
        SUB_GROUP_SIZES_INTEL: Vec<u64> = ("CL_DEVICE_SUB_GROUP_SIZES_INTEL", Count, "OpenCL subgroup sizes")
            => device.with("cl_intel_required_subgroup_size")?.sizes(CL_DEVICE_SUB_GROUP_SIZES_INTEL)?;
        WARP_SIZE_NV: u64 = ("CL_DEVICE_WARP_SIZE_NV", Count, "OpenCL warp size")
            => device.with(NVIDIA_QUERY)?.number(CL_DEVICE_WARP_SIZE_NV)?;
        WAVEFRONT_WIDTH_AMD: u64 = ("CL_DEVICE_WAVEFRONT_WIDTH_AMD", Count, "OpenCL wavefront width")
            => device.with(AMD_QUERY)?.number(CL_DEVICE_WAVEFRONT_WIDTH_AMD)?;
        PARTITION_MAX_SUB_DEVICES: u64 = ("CL_DEVICE_PARTITION_MAX_SUB_DEVICES", Count, "Max sub-devices")
            => device.number(CL_DEVICE_PARTITION_MAX_SUB_DEVICES)?;
        ADDRESS_BITS: u64 = ("CL_DEVICE_ADDRESS_BITS", Bits, "Address width") => device.number(CL_DEVICE_ADDRESS_BITS)?;
        HALF_FP_CONFIG: Vec<String> = ("CL_DEVICE_HALF_FP_CONFIG", FpFlags, "OpenCL fp16").remark("capability flags")
            => fp_names(device.with("cl_khr_fp16")?.number(CL_DEVICE_HALF_FP_CONFIG)?);
        SINGLE_FP_CONFIG: Vec<String> = ("CL_DEVICE_SINGLE_FP_CONFIG", FpFlags, "OpenCL fp32")
            .remark("capability flags") => fp_names(device.number(CL_DEVICE_SINGLE_FP_CONFIG)?);
        DOUBLE_FP_CONFIG: Vec<String> = ("CL_DEVICE_DOUBLE_FP_CONFIG", FpFlags, "OpenCL fp64")
            .remark("capability flags") => fp_names(device.number(CL_DEVICE_DOUBLE_FP_CONFIG)?);
        GLOBAL_MEM_SIZE: u64 = ("CL_DEVICE_GLOBAL_MEM_SIZE", Bytes, "OpenCL global memory")
            => device.number(CL_DEVICE_GLOBAL_MEM_SIZE)?;
        MAX_MEM_ALLOC_SIZE: u64 = ("CL_DEVICE_MAX_MEM_ALLOC_SIZE", Bytes, "OpenCL max allocation size")
            => device.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?;
        GLOBAL_MEM_CACHE_SIZE: u64 = ("CL_DEVICE_GLOBAL_MEM_CACHE_SIZE", Bytes, "OpenCL global cache size")
            => device.number(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE)?;
        GLOBAL_MEM_CACHELINE_SIZE: u64 = ("CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE", Bytes, "Cache line size")
            => device.number(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE)?;
        LOCAL_MEM_SIZE: u64 = ("CL_DEVICE_LOCAL_MEM_SIZE", Bytes, "OpenCL local memory")
            => device.number(CL_DEVICE_LOCAL_MEM_SIZE)?;
        MAX_CONSTANT_BUFFER_SIZE: u64 = ("CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE", Bytes, "Max constant buffer")
            => device.number(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)?;
        MAX_PARAMETER_SIZE: u64 = ("CL_DEVICE_MAX_PARAMETER_SIZE", Bytes, "Max kernel parameter size")
            => device.number(CL_DEVICE_MAX_PARAMETER_SIZE)?;
        PRINTF_BUFFER_SIZE: u64 = ("CL_DEVICE_PRINTF_BUFFER_SIZE", Bytes, "OpenCL printf buffer size")
            => device.number(CL_DEVICE_PRINTF_BUFFER_SIZE)?;
        HOST_UNIFIED_MEMORY: u64 = ("CL_DEVICE_HOST_UNIFIED_MEMORY", Flag, "Memory unified with host")
            => device.number(CL_DEVICE_HOST_UNIFIED_MEMORY)?;
        ERROR_CORRECTION_SUPPORT: u64 = ("CL_DEVICE_ERROR_CORRECTION_SUPPORT", Flag, "Error correction")
            => device.number(CL_DEVICE_ERROR_CORRECTION_SUPPORT)?;
        IMAGE_SUPPORT: u64 = ("CL_DEVICE_IMAGE_SUPPORT", Flag, "Image support")
            => device.number(CL_DEVICE_IMAGE_SUPPORT)?;
        IMAGE2D_MAX_WIDTH: u64 = ("CL_DEVICE_IMAGE2D_MAX_WIDTH", Count, "Max 2D image width")
            => device.number(CL_DEVICE_IMAGE2D_MAX_WIDTH)?;
        IMAGE2D_MAX_HEIGHT: u64 = ("CL_DEVICE_IMAGE2D_MAX_HEIGHT", Count, "Max 2D image height")
            => device.number(CL_DEVICE_IMAGE2D_MAX_HEIGHT)?;
        MAX_SAMPLERS: u64 = ("CL_DEVICE_MAX_SAMPLERS", Count, "OpenCL max samplers")
            => device.number(CL_DEVICE_MAX_SAMPLERS)?;
        EXTENSIONS: Vec<String> = ("CL_DEVICE_EXTENSIONS", Text, "OpenCL extensions") => device.extensions.clone()?;
    }
}
