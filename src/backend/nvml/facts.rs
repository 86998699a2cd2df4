//! The general `nvml.*` keys. NVML's functions mostly return a single value, so each key is named after its function.

use nvml_wrapper_sys::bindings::{nvmlClockType_enum_NVML_CLOCK_MEM as MEM, nvmlClockType_enum_NVML_CLOCK_SM as SM};

use super::device::Device;
use crate::backend::call::text;
use crate::backend::display;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Backend, BackendInfo, Missing, Role, Vendor};

pub(crate) const BACKEND: Backend = Backend(&BackendInfo {
    name: "nvml",
    aliases: &[],
    title: "NVML",
    role: Role::Management,
    vendor: Some(Vendor::Nvidia),
    version_kind: "driver",
    report_position: 40,
});

facts! {
    static KEYS in Table::of(BACKEND, 0);
    read from device: &Device;
    group("nvml.", "NVML", "nvmlDeviceGet*, nvmlSystemGet*") {
        INDEX: u32 = ("index", Count, "NVML index").numbering() => device.index;
        SUBINDEX: u32 = ("subindex", Count, "NVML MIG index").numbering()
            => device.subindex.ok_or_else(Missing::not_applicable)?;
        NAME: String = ("name", Text, "NVML name") => device.api.name(device.handle)?;
        UUID: String = ("uuid", Text, "NVML UUID").unique_id() => device.api.uuid(device.handle)?;
        BUS_ID: String = ("busId", Text, "NVML bus ID").identifying() => text(&device.pci()?.busId);
        PCI_DEVICE_ID: u32 = ("pciDeviceId", Id, "PCI device and vendor ID") => device.pci()?.pciDeviceId;
        DRIVER_VERSION: String = ("driverVersion", Version, "NVIDIA driver version") => device.driver_version.clone()?;
        CUDA_DRIVER_VERSION: String = ("cudaDriverVersion", Version, "CUDA version of the driver")
            => device.api.cuda_version().map(|number| format!("{}.{}", number / 1000, number % 1000 / 10))?;
        SERIAL: String = ("serial", Text, "Board serial number").serial_number() => device.api.serial(device.handle)?;
        BOARD_PART_NUMBER: String = ("boardPartNumber", Text, "Board part number")
            => device.api.board_part_number(device.handle)?;
        VBIOS_VERSION: String = ("vbiosVersion", Text, "Video BIOS") => device.api.vbios_version(device.handle)?;
        CUDA_COMPUTE_CAPABILITY: String = ("cudaComputeCapability", Version, "Compute capability")
            => device.compute_capability()?;
        NUM_GPU_CORES: u32 = ("numGpuCores", Count, "CUDA cores") => device.api.cores(device.handle)?;
        MULTIPROCESSOR_COUNT: u32 = ("multiprocessorCount", Count, "SMs of the MIG slice")
            => device.slice_attributes()?.multiprocessorCount;
        MIG_MODE: u32 = ("migMode", Flag, "MIG mode") => device.mig_mode()?;
        ECC_MODE: u32 = ("eccMode", Flag, "ECC mode") => device.api.ecc_mode(device.handle)?.0;
        PERSISTENCE_MODE: u32 = ("persistenceMode", Flag, "Persistence mode")
            => device.api.persistence_mode(device.handle)?;
        COMPUTE_MODE: u32 = ("computeMode", Count, "NVML compute mode").display(display::compute_mode)
            .remark("0 is shared, 2 prohibited, 3 exclusive to a process") => device.api.compute_mode(device.handle)?;
        COMPUTE_PROCESSES: u32 = ("computeRunningProcesses", Count, "Processes with a context").volatile()
            => device.processes()?.len() as u32;
        HAS_MPS_SERVER: bool = ("hasMpsServer", Bool, "MPS server running").volatile() => device.has_mps_server()?;
        VIRTUALIZATION_MODE: u32 = ("virtualizationMode", Count, "Virtualization mode")
            .display(|n| display::one_of(n, &["none", "passed through", "vGPU", "host of vGPUs", "host of vSGA"]))
            .remark("0 is none, 1 passed through, 2 a vGPU, 3 a host of vGPUs")
            => device.api.virtualization_mode(device.handle)?;
        CONFIDENTIAL_FEATURE: u32 = ("confCompute.ccFeature", Flag, "Confidential computing")
            => device.api.confidential_feature()?;
        CONFIDENTIAL_MULTI_GPU_MODE: u32 = ("confCompute.multiGpuMode", Count, "Confidential multi-GPU mode")
            .display(|number| display::one_of(number, &["none", "protected PCIe", "encrypted NVLink"]))
            .remark("0 is none, 1 protected PCIe, 2 encrypted NVLink") => device.api.confidential_multi_gpu_mode()?;
        CONFIDENTIAL_READY: u32 = ("confCompute.gpusReadyState", Flag, "Ready for confidential work")
            .remark("only meaningful in a confidential computing mode") => device.api.confidential_ready_state()?;
        MEMORY_TOTAL: u64 = ("memory.total", Bytes, "NVML total memory")
            .remark("includes the memory that the driver reserves") => device.memory()?.total;
        MEMORY_RESERVED: u64 = ("memory.reserved", Bytes, "Memory reserved by driver")
            => device.memory()?.reserved.ok_or_else(Missing::not_applicable)?;
        MEMORY_USED: u64 = ("memory.used", Bytes, "NVML used memory").volatile() => device.memory()?.used;
        MEMORY_FREE: u64 = ("memory.free", Bytes, "NVML free memory").volatile() => device.memory()?.free;
        MEMORY_BUS_WIDTH: u32 = ("memoryBusWidth", Bits, "NVML memory bus width")
            => device.api.memory_bus_width(device.handle)?;
        MAX_CLOCK_SM: u32 = ("maxClock.sm", MHz, "Max SM clock") => device.api.max_clock(device.handle, SM)?;
        MAX_CLOCK_MEM: u32 = ("maxClock.mem", MHz, "NVML max memory clock")
            => device.api.max_clock(device.handle, MEM)?;
        POWER_MANAGEMENT_LIMIT: u32 = ("powerManagementLimit", Milliwatts, "Power management limit")
            => device.api.power_limit(device.handle)?;
        TEMPERATURE: u32 = ("temperature", Celsius, "Temperature").volatile() => device.api.temperature(device.handle)?;
        UTILIZATION: u32 = ("utilization.gpu", Percent, "NVML utilization").volatile()
            => device.utilization()?.gpu;
        POWER_USAGE: u32 = ("powerUsage", Milliwatts, "Power usage").volatile()
            => device.api.power_usage(device.handle)?;
        CLOCK_SM: u32 = ("clock.sm", MHz, "SM clock").volatile() => device.api.clock(device.handle, SM)?;
        CURR_PCIE_LINK_GENERATION: u32 = ("currPcieLinkGeneration", Count, "NVML current PCIe generation").volatile()
            => device.api.pcie_generation(device.handle)?;
        MAX_PCIE_LINK_GENERATION: u32 = ("maxPcieLinkGeneration", Count, "NVML max PCIe generation")
            => device.api.max_pcie_generation(device.handle)?;
        CURR_PCIE_LINK_WIDTH: u32 = ("currPcieLinkWidth", Count, "NVML current PCIe link width")
            => device.api.pcie_width(device.handle)?;
        MAX_PCIE_LINK_WIDTH: u32 = ("maxPcieLinkWidth", Count, "NVML max PCIe link width")
            => device.api.max_pcie_width(device.handle)?;
        NVLINK_ACTIVE: u32 = ("nvlink.active", Count, "Active NVLinks")
            .metric("nvlinks_active") => device.nvlinks()?.active;
        NVLINK_INACTIVE: u32 = ("nvlink.inactive", Count, "Inactive NVLinks") => device.nvlinks()?.inactive;
        NVLINK_TO_SWITCH: u32 = ("nvlink.toSwitch", Count, "NVLinks to an NVSwitch") => device.nvlinks()?.to_switch;
        NVLINK_TO_GPUS: Vec<String> = ("nvlink.toGpus", Text, "NVLinks to GPUs")
            .remark("the remote PCI address of each link").identifying() => device.nvlinks()?.to_gpus.clone();
    }
}
