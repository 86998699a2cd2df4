//! The NVML keys that describe a GPU's health: throttling, memory errors, link errors and the NVLink fabric's state.

use nvml_wrapper_sys::bindings::{
    nvmlMemoryErrorType_enum_NVML_MEMORY_ERROR_TYPE_CORRECTED as CORRECTED,
    nvmlMemoryErrorType_enum_NVML_MEMORY_ERROR_TYPE_UNCORRECTED as UNCORRECTED,
    nvmlPageRetirementCause_enum_NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR as DOUBLE_BIT,
    nvmlPageRetirementCause_enum_NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS as SINGLE_BITS,
};

use super::device::Device;
use super::facts::BACKEND;
use crate::backend::call::flag_names;
use crate::backend::display;
use crate::backend::reporter::facts;
use crate::model::key::Table;

/// The possible values of the key `throttled_by`, for all vendors. Intel GPUs report only `power_cap`, `thermal` and
/// `power_brake`.
pub(crate) const THROTTLE_REASON_NAMES: [&str; 8] = [
    "power_cap",
    "thermal",
    "hardware_slowdown",
    "power_brake",
    "clock_setting",
    "sync_boost",
    "board_limit",
    "reliability",
];

/// The names of NVML's clock event reasons, indexed by bit position.
pub(crate) const EVENT_REASONS: [&str; 11] = [
    "gpu_idle",
    "applications_clocks_setting",
    "sw_power_cap",
    "hw_slowdown",
    "sync_boost",
    "sw_thermal_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake_slowdown",
    "display_clock_setting",
    "board_limit",
    "reliability",
];

facts! {
    static SIGNAL_KEYS in Table::of(BACKEND, 1);
    read from device: &Device;
    group("nvml.", "NVML", "nvmlDeviceGet*") {
        CLOCKS_EVENT_REASONS: Vec<String> = ("clocksEventReasons", Text, "Clock event reasons").volatile()
            => flag_names(device.api.clock_event_reasons(device.handle)?, &EVENT_REASONS);
        SLOWDOWN_TEMPERATURE: u32 = ("temperatureThreshold.slowdown", Celsius, "Slowdown temperature")
            => device.api.slowdown_temperature(device.handle)?;
        ECC_CORRECTED: u64 = ("totalEccErrors.corrected", Count, "Volatile corrected errors").volatile()
            => device.api.ecc_errors(device.handle, CORRECTED)?;
        ECC_UNCORRECTED: u64 = ("totalEccErrors.uncorrected", Count, "Volatile uncorrected errors").volatile()
            => device.api.ecc_errors(device.handle, UNCORRECTED)?;
        ROWS_CORRECTED: u32 = ("remappedRows.corrRows", Count, "Rows remapped, correctable").volatile()
            => device.remapped_rows()?.corrected;
        ROWS_UNCORRECTED: u32 = ("remappedRows.uncRows", Count, "Rows remapped, uncorrectable").volatile()
            => device.remapped_rows()?.uncorrected;
        REMAP_PENDING: u32 = ("remappedRows.isPending", Flag, "Row remapping pending").volatile()
            => device.remapped_rows()?.is_pending;
        REMAP_FAILED: u32 = ("remappedRows.failureOccurred", Flag, "Row remapping failed").volatile()
            => device.remapped_rows()?.has_failed;
        RETIRED_PAGES: u32 = ("retiredPages.count", Count, "Retired pages")
            .remark("for single-bit and double-bit errors").volatile()
            => device.api.retired_pages(device.handle, SINGLE_BITS)?
                .saturating_add(device.api.retired_pages(device.handle, DOUBLE_BIT)?);
        RETIREMENT_PENDING: u32 = ("retiredPages.isPending", Flag, "Page retirement pending").volatile()
            => device.api.retirement_is_pending(device.handle)?;
        REPAIR_PENDING: u32 = ("repairPending", Flag, "Repair pending")
            .remark("of a memory channel or a TPC").volatile() => device.api.repair_is_pending(device.handle)?;
        UNREPAIRABLE_MEMORY: u32 = ("unrepairableMemory", Flag, "Unrepairable memory").volatile()
            => device.api.has_unrepairable_memory(device.handle)?;
        RECOVERY_ACTION: u32 = ("recoveryAction", Count, "Recovery action")
            .display(|n| display::one_of(n, &["none", "reset", "reboot", "drain its links", "drain and reset"]))
            .remark("0 is none, 1 reset, 2 reboot, 3 drain the links, 4 drain and reset").volatile()
            => device.recovery_action()?;
        SRAM_THRESHOLD_EXCEEDED: u32 = ("sramThresholdExceeded", Flag, "SRAM error threshold exceeded").volatile()
            => device.api.sram_threshold_is_exceeded(device.handle)?;
        INFOROM_IS_CORRUPT: u32 = ("inforomCorrupt", Flag, "InfoROM corrupt")
            .remark("takes 70 ms, so it is read only by doctor --active or when requested by name")
            .volatile().slow()
            => device.api.inforom_is_corrupt(device.handle)?;
        NVLINK_REPLAY_ERRORS: u64 = ("nvlink.replayErrors", Count, "NVLink replay errors")
            .metric("nvlink_replay_errors_total").volatile() => device.nvlink_errors(52, 0)?;
        NVLINK_RECOVERY_ERRORS: u64 = ("nvlink.recoveryErrors", Count, "NVLink recovery errors")
            .metric("nvlink_recovery_errors_total").volatile() => device.nvlink_errors(59, 1)?;
        NVLINK_CRC_FLIT_ERRORS: u64 = ("nvlink.crcFlitErrors", Count, "NVLink CRC errors in flits")
            .metric("nvlink_crc_flit_errors_total").volatile() => device.nvlink_errors(38, 2)?;
        NVLINK_CRC_DATA_ERRORS: u64 = ("nvlink.crcDataErrors", Count, "NVLink CRC errors in data")
            .metric("nvlink_crc_data_errors_total").volatile() => device.nvlink_errors(45, 3)?;
        FABRIC_STATE: u32 = ("fabric.state", Count, "Fabric state")
            .display(|number| display::one_of(number, &["no fabric", "not started", "in progress", "completed"]))
            .remark("0 is no fabric, 1 not started, 2 in progress, 3 completed").volatile() => device.fabric()?.0;
        FABRIC_STATUS: u32 = ("fabric.status", Count, "Fabric status")
            .display(|number| display::one_of(number, &["no error"]))
            .remark("0 or an error code, once the state is completed").volatile() => device.fabric()?.1;
        FABRIC_HEALTH: u32 = ("fabric.healthSummary", Count, "Fabric health")
            .display(|number| display::one_of(number, &["not known", "healthy", "unhealthy", "limited"]))
            .remark("0 is not known, 1 healthy, 2 unhealthy, 3 limited").volatile() => device.fabric_health()?;
        PCIE_REPLAY_COUNTER: u32 = ("pcieReplayCounter", Count, "PCIe replays").metric("pcie_replays_total").volatile()
            => device.api.pcie_replays(device.handle)?;
    }
}
