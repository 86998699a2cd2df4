//! The NVML keys that only `gpuq smi` and queries by name read. A full report omits them, because each call to NVML
//! delays the start of CUDA.

use nvml_wrapper_sys::bindings::field_id::{
    NVML_FI_DEV_MEMORY_TEMP, NVML_FI_DEV_POWER_AVERAGE, NVML_FI_DEV_POWER_INSTANT,
};
use nvml_wrapper_sys::bindings::{
    nvmlClockType_enum_NVML_CLOCK_GRAPHICS as GRAPHICS, nvmlClockType_enum_NVML_CLOCK_MEM as MEM,
    nvmlClockType_enum_NVML_CLOCK_VIDEO as VIDEO,
    nvmlMemoryErrorType_enum_NVML_MEMORY_ERROR_TYPE_CORRECTED as CORRECTED,
    nvmlMemoryErrorType_enum_NVML_MEMORY_ERROR_TYPE_UNCORRECTED as UNCORRECTED,
    nvmlPageRetirementCause_enum_NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR as DOUBLE_BIT,
    nvmlPageRetirementCause_enum_NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS as SINGLE_BITS,
};

use super::device::Device;
use super::facts::BACKEND;
use crate::backend::reporter::facts;
use crate::model::key::Table;

facts! {
    static DETAIL_KEYS in Table::of(BACKEND, 3);
    read from device: &Device;

    group("nvml.", "NVML", "nvmlDeviceGet*, only when requested by name") {
        PCI_SUBSYSTEM_ID: u32 = ("pciSubSystemId", Id, "PCI subsystem device and vendor ID").slow()
            => device.pci()?.pciSubSystemId;
        GPU_MAX_PCIE_LINK_GENERATION: u32 = ("gpuMaxPcieLinkGeneration", Count, "Max PCIe generation of the GPU alone")
            .slow() => device.api.gpu_max_pcie_generation(device.handle)?;
        DISPLAY_ACTIVE: u32 = ("displayActive", Flag, "Display initialized").volatile().slow()
            => device.api.display_active(device.handle)?;
        DISPLAY_MODE: u32 = ("displayMode", Flag, "Display attached").volatile().slow()
            => device.api.display_mode(device.handle)?;
        PERFORMANCE_STATE: u32 = ("performanceState", Count, "Performance state")
            .remark("0 is the fastest and 15 the slowest").volatile().slow()
            => device.api.performance_state(device.handle)?;
        FAN_SPEED: u32 = ("fanSpeed", Percent, "Fan speed").volatile().slow() => device.api.fan_speed(device.handle)?;
        MEMORY_TEMPERATURE: u64 = ("memoryTemperature", Celsius, "Memory temperature").volatile().slow()
            => device.field(NVML_FI_DEV_MEMORY_TEMP)?;
        MEMORY_UTILIZATION: u32 = ("utilization.memory", Percent, "Memory controller utilization").volatile().slow()
            => device.utilization()?.memory;
        ENCODER_UTILIZATION: u32 = ("utilization.encoder", Percent, "Encoder utilization").volatile().slow()
            => device.api.encoder_utilization(device.handle)?.0;
        DECODER_UTILIZATION: u32 = ("utilization.decoder", Percent, "Decoder utilization").volatile().slow()
            => device.api.decoder_utilization(device.handle)?.0;
        ENCODER_SESSIONS: u32 = ("encoderStats.sessionCount", Count, "Encoder sessions").volatile().slow()
            => device.api.encoder_stats(device.handle)?[0];
        ENCODER_FPS: u32 = ("encoderStats.averageFps", Count, "Encoded frames per second").volatile().slow()
            => device.api.encoder_stats(device.handle)?[1];
        ENCODER_LATENCY: u32 = ("encoderStats.averageLatency", Count, "Encoder latency").remark("in microseconds")
            .volatile().slow() => device.api.encoder_stats(device.handle)?[2];
        POWER_AVERAGE: u64 = ("power.average", Milliwatts, "Power over the last second").volatile().slow()
            => device.field(NVML_FI_DEV_POWER_AVERAGE)?;
        POWER_INSTANT: u64 = ("power.instant", Milliwatts, "Instantaneous power").volatile().slow()
            => device.field(NVML_FI_DEV_POWER_INSTANT)?;
        ENFORCED_POWER_LIMIT: u32 = ("power.enforcedLimit", Milliwatts, "Enforced power limit").slow()
            => device.api.enforced_power_limit(device.handle)?;
        DEFAULT_POWER_LIMIT: u32 = ("power.defaultLimit", Milliwatts, "Default power limit").slow()
            => device.api.default_power_limit(device.handle)?;
        MIN_POWER_LIMIT: u32 = ("power.minLimit", Milliwatts, "Lowest settable power limit").slow()
            => device.api.power_limit_range(device.handle)?.0;
        MAX_POWER_LIMIT: u32 = ("power.maxLimit", Milliwatts, "Highest settable power limit").slow()
            => device.api.power_limit_range(device.handle)?.1;
        CLOCK_GRAPHICS: u32 = ("clock.graphics", MHz, "Graphics clock").volatile().slow()
            => device.api.clock(device.handle, GRAPHICS)?;
        CLOCK_MEM: u32 = ("clock.mem", MHz, "Current memory clock").volatile().slow()
            => device.api.clock(device.handle, MEM)?;
        CLOCK_VIDEO: u32 = ("clock.video", MHz, "Video clock").volatile().slow()
            => device.api.clock(device.handle, VIDEO)?;
        MAX_CLOCK_GRAPHICS: u32 = ("maxClock.graphics", MHz, "Max graphics clock").slow()
            => device.api.max_clock(device.handle, GRAPHICS)?;
                APPLICATIONS_CLOCK_GRAPHICS: u32 = ("applicationsClock.graphics", MHz, "Graphics clock for applications").slow()
            => device.api.applications_clock(device.handle, GRAPHICS)?;
        APPLICATIONS_CLOCK_MEM: u32 = ("applicationsClock.mem", MHz, "Memory clock for applications").slow()
            => device.api.applications_clock(device.handle, MEM)?;
        PENDING_MIG_MODE: u32 = ("pendingMigMode", Flag, "MIG mode after the next reset").slow()
            => device.api.mig_mode(device.handle)?.1;
        SINGLE_BIT_PAGES: u32 = ("retiredPages.singleBit", Count, "Pages retired for single-bit errors")
            .volatile().slow() => device.api.retired_pages(device.handle, SINGLE_BITS)?;
        DOUBLE_BIT_PAGES: u32 = ("retiredPages.doubleBit", Count, "Pages retired for double-bit errors")
            .volatile().slow() => device.api.retired_pages(device.handle, DOUBLE_BIT)?;
        LIFETIME_ECC_CORRECTED: u64 = ("aggregateEccErrors.corrected", Count, "Lifetime corrected errors")
            .volatile().slow() => device.api.lifetime_ecc_errors(device.handle, CORRECTED)?;
        LIFETIME_ECC_UNCORRECTED: u64 = ("aggregateEccErrors.uncorrected", Count, "Lifetime uncorrected errors")
            .volatile().slow() => device.api.lifetime_ecc_errors(device.handle, UNCORRECTED)?;
    }
}
