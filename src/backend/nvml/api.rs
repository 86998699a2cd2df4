//! A safe wrapper around the NVML calls that gpuq makes.
//!
//! It uses nvml-wrapper's bindings and not its own wrapper, which makes calls that could not be announced and trusts
//! every string to end in a NUL.
#![allow(unsafe_code)]

use nvml_wrapper_sys::bindings::{
    NvmlLib, nvmlClockType_t, nvmlConfComputeSystemState_t, nvmlDevice_t, nvmlDeviceAttributes_t,
    nvmlEccSramErrorStatus_t, nvmlFieldValue_t, nvmlGpuFabricInfo_t, nvmlGpuFabricInfo_v3_t, nvmlMemory_t,
    nvmlMemory_v2_t, nvmlMemoryErrorType_t, nvmlPageRetirementCause_t, nvmlPciInfo_t, nvmlRepairStatus_t, nvmlReturn_t,
    nvmlSystemConfComputeSettings_t, nvmlUtilization_t,
};

use crate::backend::call::{Caller, Outcome, call, device_count, filled, plausible, text};
use crate::backend::reporter::Reporter;

const MEANINGS: &[(i64, &str)] = &[
    (1, "not initialized"),
    (2, "invalid argument"),
    (3, "not supported"),
    (4, "no permission"),
    (6, "not found"),
    (8, "insufficient power"),
    (9, "driver not loaded"),
    (15, "GPU is lost"),
    (16, "reset required"),
    (17, "blocked by the operating system"),
    (18, "driver and library versions differ"),
    (999, "unknown error"),
];

/// The call that gives a card's handle.
pub const OPEN_DEVICE: &str = "nvmlDeviceGetHandleByIndex_v2";

/// Longer than any of NVML's strings.
const TEXT_LENGTH: u32 = 256;
const MAX_PROCESSES: u32 = 1 << 15;
pub const INVALID_ARGUMENT: i64 = 2;
const INSUFFICIENT_SIZE: i64 = 7;
const VOLATILE_ECC: u32 = 0;
const CORRUPTED_INFOROM: i64 = 14;

/// The bindings are older than this call.
const UNREPAIRABLE: &str = "nvmlDeviceGetUnrepairableMemoryFlag_v1";
type FlagGetter = unsafe extern "C" fn(nvmlDevice_t, *mut u32) -> nvmlReturn_t;

pub struct Api<'a> {
    library: NvmlLib,
    unrepairable: Option<FlagGetter>,
    caller: Caller<'a>,
}

/// A handle that NVML gave.
#[derive(Clone, Copy)]
pub struct Handle(nvmlDevice_t);

pub struct Memory {
    pub total: u64,
    pub used: u64,
    pub free: u64,
    /// Old drivers count it as used.
    pub reserved: Option<u64>,
}

/// A process's ID, and its bytes where the driver counts them.
pub type Running = (u32, Option<u64>);

#[derive(Clone, Copy, Default)]
pub struct RemappedRows {
    pub corrected: u32,
    pub uncorrected: u32,
    pub is_pending: u32,
    pub has_failed: u32,
}

/// `words` is the size of the driver's struct in 64 bits. It starts with the ID and the bytes, and has four at most.
fn running(words: usize, list: impl Fn(&mut u32, *mut u64) -> Outcome<()>) -> Outcome<Vec<Running>> {
    let mut room = 64;
    loop {
        let (mut count, mut buffer) = (room, vec![0; room as usize * 4]);
        match list(&mut count, buffer.as_mut_ptr()) {
            Ok(()) => {
                let process = |words: &[u64]| (words[0] as u32, Some(words[1]).filter(|&bytes| bytes != u64::MAX));
                return Ok(buffer.chunks_exact(words).take(count.min(room) as usize).map(process).collect());
            }
            // More may start before the next call.
            Err(error) if error.code() == Some(INSUFFICIENT_SIZE) && count > room => {
                room = plausible("NVML's list of processes", count, MAX_PROCESSES)? * 2;
            }
            Err(error) => return Err(error),
        }
    }
}

macro_rules! process_listers {
    ($($method:ident = $function:ident, $older:ident;)*) => {$(
        /// `is_long` says whether the driver's struct for the newer call has a fourth word.
        pub fn $method(&self, device: Handle, is_long: bool) -> Outcome<Vec<Running>> {
            // SAFETY: the handle is NVML's, and each call writes no more than `count` structs, for which there is room.
            unsafe {
                match running(3 + usize::from(is_long), |count, out| call!(self, $function(device.0, count, out.cast()))) {
                    Err(error) if error.is_missing_symbol() => {
                        running(3, |count, out| call!(self, $older(device.0, count, out.cast())))
                    }
                    outcome => outcome,
                }
            }
        }
    )*};
}

macro_rules! number_getters {
    ($($method:ident = $function:ident($($selector:expr)?);)*) => {$(
        pub fn $method(&self, device: Handle) -> Outcome<u32> {
            // SAFETY: the handle is NVML's, and the call writes one unsigned int.
            filled(0, |value| unsafe { call!(self, $function(device.0, $($selector,)? value)) })
        }
    )*};
}

macro_rules! text_getters {
    ($($method:ident = $function:ident();)*) => {$(
        pub fn $method(&self, device: Handle) -> Outcome<String> {
            // SAFETY: the handle is NVML's, and the call writes no more than the length that it is given.
            let read = |buffer: &mut [_; TEXT_LENGTH as usize]| unsafe { call!(self, $function(device.0, buffer.as_mut_ptr(), TEXT_LENGTH)) };
            Ok(text(&filled([0; TEXT_LENGTH as usize], read)?))
        }
    )*};
}

impl<'a> Api<'a> {
    pub fn new(library: libloading::Library, reporter: &'a Reporter) -> Api<'a> {
        // SAFETY: it has this type in nvml.h, and the library is never closed.
        let unrepairable = unsafe { library.get::<FlagGetter>(UNREPAIRABLE.as_bytes()) }.ok().map(|symbol| *symbol);
        // SAFETY: the symbols have the types of nvml.h. Each may be absent, so this cannot fail.
        let library = unsafe { NvmlLib::from_library(library) }.expect("every symbol is optional");
        Api { library, unrepairable, caller: Caller { reporter, meanings: MEANINGS } }
    }

    pub fn init(&self) -> Outcome<()> {
        // SAFETY: it takes nothing.
        unsafe { call!(self, nvmlInit_v2()) }
    }

    /// Whether the library is one whose symbols show that its struct for a process has a fourth word.
    pub fn has_symbols_of_long_process_struct(&self) -> bool {
        self.library.nvmlDeviceGetConfComputeMemSizeInfo.is_ok()
            && self.library.nvmlDeviceGetRunningProcessDetailList.is_err()
    }

    pub fn driver_version(&self) -> Outcome<String> {
        // SAFETY: it writes no more than the length that it is given.
        Ok(text(&filled([0; 80], |out| unsafe { call!(self, nvmlSystemGetDriverVersion(out.as_mut_ptr(), 80)) })?))
    }

    /// Whether confidential computing is on, as 0 or 1.
    pub fn confidential_feature(&self) -> Outcome<u32> {
        let blank = nvmlConfComputeSystemState_t { environment: 0, ccFeature: 0, devToolsMode: 0 };
        // SAFETY: it writes one struct of this type.
        Ok(filled(blank, |state| unsafe { call!(self, nvmlSystemGetConfComputeState(state)) })?.ccFeature)
    }

    pub fn confidential_multi_gpu_mode(&self) -> Outcome<u32> {
        let version = size_of::<nvmlSystemConfComputeSettings_t>() as u32 | 1 << 24;
        let blank =
            nvmlSystemConfComputeSettings_t { version, environment: 0, ccFeature: 0, devToolsMode: 0, multiGpuMode: 0 };
        // SAFETY: it writes one struct of the version that the struct names.
        Ok(filled(blank, |settings| unsafe { call!(self, nvmlSystemGetConfComputeSettings(settings)) })?.multiGpuMode)
    }

    pub fn confidential_ready_state(&self) -> Outcome<u32> {
        // SAFETY: it writes one unsigned int.
        filled(0, |state| unsafe { call!(self, nvmlSystemGetConfComputeGpusReadyState(state)) })
    }

    pub fn device_count(&self) -> Outcome<u32> {
        // SAFETY: it writes one unsigned int.
        device_count("nvmlDeviceGetCount_v2", filled(0, |count| unsafe { call!(self, nvmlDeviceGetCount_v2(count)) })?)
    }

    pub fn device(&self, index: u32) -> Outcome<Handle> {
        // SAFETY: it writes one handle.
        filled(std::ptr::null_mut(), |out| unsafe { call!(self, nvmlDeviceGetHandleByIndex_v2(index, out)) })
            .map(Handle)
    }

    pub fn mig_device(&self, card: Handle, index: u32) -> Outcome<Handle> {
        // SAFETY: the card's handle is NVML's, and the call writes one handle.
        let read = |out: &mut _| unsafe { call!(self, nvmlDeviceGetMigDeviceHandleByIndex(card.0, index, out)) };
        filled(std::ptr::null_mut(), read).map(Handle)
    }

    text_getters! {
        name = nvmlDeviceGetName();
        uuid = nvmlDeviceGetUUID();
        serial = nvmlDeviceGetSerial();
        board_part_number = nvmlDeviceGetBoardPartNumber();
        vbios_version = nvmlDeviceGetVbiosVersion();
    }

    number_getters! {
        most_mig_devices = nvmlDeviceGetMaxMigDeviceCount();
        cores = nvmlDeviceGetNumGpuCores();
        persistence_mode = nvmlDeviceGetPersistenceMode();
        compute_mode = nvmlDeviceGetComputeMode();
        virtualization_mode = nvmlDeviceGetVirtualizationMode();
        memory_bus_width = nvmlDeviceGetMemoryBusWidth();
        power_limit = nvmlDeviceGetPowerManagementLimit();
        temperature = nvmlDeviceGetTemperature(0);
        slowdown_temperature = nvmlDeviceGetTemperatureThreshold(1);
        power_usage = nvmlDeviceGetPowerUsage();
        sm_clock = nvmlDeviceGetClockInfo(1);
        retirement_is_pending = nvmlDeviceGetRetiredPagesPendingStatus();
        pcie_replays = nvmlDeviceGetPcieReplayCounter();
        pcie_generation = nvmlDeviceGetCurrPcieLinkGeneration();
        max_pcie_generation = nvmlDeviceGetMaxPcieLinkGeneration();
        pcie_width = nvmlDeviceGetCurrPcieLinkWidth();
        max_pcie_width = nvmlDeviceGetMaxPcieLinkWidth();
    }

    pub fn max_clock(&self, device: Handle, clock: nvmlClockType_t) -> Outcome<u32> {
        // SAFETY: the handle is NVML's, and the call writes one unsigned int.
        filled(0, |mhz| unsafe { call!(self, nvmlDeviceGetMaxClockInfo(device.0, clock, mhz)) })
    }

    pub fn mig_mode(&self, device: Handle) -> Outcome<u32> {
        // SAFETY: the handle is NVML's, and the call writes two unsigned ints.
        Ok(filled((0, 0), |(now, pending)| unsafe { call!(self, nvmlDeviceGetMigMode(device.0, now, pending)) })?.0)
    }

    pub fn ecc_mode(&self, device: Handle) -> Outcome<u32> {
        // SAFETY: the handle is NVML's, and the call writes two enums.
        Ok(filled((0, 0), |(now, pending)| unsafe { call!(self, nvmlDeviceGetEccMode(device.0, now, pending)) })?.0)
    }

    pub fn compute_capability(&self, device: Handle) -> Outcome<(i32, i32)> {
        // SAFETY: the handle is NVML's, and the call writes two ints.
        filled((0, 0), |(major, minor)| unsafe {
            call!(self, nvmlDeviceGetCudaComputeCapability(device.0, major, minor))
        })
    }

    process_listers! {
        compute_processes = nvmlDeviceGetComputeRunningProcesses_v3, nvmlDeviceGetComputeRunningProcesses_v2;
        graphics_processes = nvmlDeviceGetGraphicsRunningProcesses_v3, nvmlDeviceGetGraphicsRunningProcesses_v2;
        mps_processes = nvmlDeviceGetMPSComputeRunningProcesses_v3, nvmlDeviceGetMPSComputeRunningProcesses_v2;
    }

    /// As 13000 for 13.0. The newer call needs CUDA's library, and the older one does without.
    pub fn cuda_version(&self) -> Outcome<i32> {
        // SAFETY: each call writes one int.
        unsafe {
            filled(0, |version| call!(self, nvmlSystemGetCudaDriverVersion_v2(version)))
                .or_else(|_| filled(0, |version| call!(self, nvmlSystemGetCudaDriverVersion(version))))
        }
    }

    pub fn utilization(&self, device: Handle) -> Outcome<u32> {
        let blank = nvmlUtilization_t { gpu: 0, memory: 0 };
        // SAFETY: the handle is NVML's, and the call writes one struct of this type.
        Ok(filled(blank, |rates| unsafe { call!(self, nvmlDeviceGetUtilizationRates(device.0, rates)) })?.gpu)
    }

    /// Drivers before 535 have only the call's older name.
    pub fn clock_event_reasons(&self, device: Handle) -> Outcome<u64> {
        // SAFETY: the handle is NVML's, and each call writes 64 bits.
        unsafe {
            match filled(0, |bits| call!(self, nvmlDeviceGetCurrentClocksEventReasons(device.0, bits))) {
                Err(error) if error.is_missing_symbol() => {
                    filled(0, |bits| call!(self, nvmlDeviceGetCurrentClocksThrottleReasons(device.0, bits)))
                }
                outcome => outcome,
            }
        }
    }

    /// Since the driver loaded.
    pub fn ecc_errors(&self, device: Handle, kind: nvmlMemoryErrorType_t) -> Outcome<u64> {
        // SAFETY: the handle is NVML's, and the call writes 64 bits.
        filled(0, |count| unsafe { call!(self, nvmlDeviceGetTotalEccErrors(device.0, kind, VOLATILE_ECC, count)) })
    }

    pub fn remapped_rows(&self, device: Handle) -> Outcome<RemappedRows> {
        // SAFETY: the handle is NVML's, and the call writes four unsigned ints.
        filled(RemappedRows::default(), |RemappedRows { corrected, uncorrected, is_pending, has_failed }| unsafe {
            call!(self, nvmlDeviceGetRemappedRows(device.0, corrected, uncorrected, is_pending, has_failed))
        })
    }

    pub fn retired_pages(&self, device: Handle, cause: nvmlPageRetirementCause_t) -> Outcome<u32> {
        let mut count = 0;
        // SAFETY: the handle is NVML's, and with no room for addresses the call writes only their count.
        match unsafe { call!(self, nvmlDeviceGetRetiredPages(device.0, cause, &mut count, &mut 0)) } {
            Err(error) if error.code() != Some(INSUFFICIENT_SIZE) => Err(error),
            _ => Ok(count),
        }
    }

    /// Whether a memory channel or a TPC waits for a reset to be replaced, as 0 or 1.
    pub fn repair_is_pending(&self, device: Handle) -> Outcome<u32> {
        let version = size_of::<nvmlRepairStatus_t>() as u32 | 1 << 24;
        let blank = nvmlRepairStatus_t { version, bChannelRepairPending: 0, bTpcRepairPending: 0 };
        // SAFETY: the handle is NVML's, and the call writes one struct of the version that the struct names.
        let status = filled(blank, |status| unsafe { call!(self, nvmlDeviceGetRepairStatus(device.0, status)) })?;
        Ok((status.bChannelRepairPending != 0 || status.bTpcRepairPending != 0).into())
    }

    pub fn has_unrepairable_memory(&self, device: Handle) -> Outcome<u32> {
        // SAFETY: the handle is NVML's, and the call writes a struct of one unsigned int.
        let read = |get: FlagGetter, flag: &mut u32| unsafe { get(device.0, flag) };
        filled(0, |flag| self.caller.invoke(UNREPAIRABLE, self.unrepairable, |get| read(get, flag).into()))
    }

    /// Whether the SRAM has had too many uncorrectable errors, as 0 or 1. The call needs root.
    pub fn sram_threshold_is_exceeded(&self, device: Handle) -> Outcome<u32> {
        // SAFETY: zeros are a valid struct of integers. The handle is NVML's, and the call writes one struct of the
        // version that the struct names.
        unsafe {
            let version = size_of::<nvmlEccSramErrorStatus_t>() as u32 | 1 << 24;
            let blank = nvmlEccSramErrorStatus_t { version, ..std::mem::zeroed() };
            Ok(filled(blank, |status| call!(self, nvmlDeviceGetSramEccErrorStatus(device.0, status)))?
                .bThresholdExceeded)
        }
    }

    /// Whether the InfoROM fails its checksum, as 0 or 1.
    pub fn inforom_is_corrupt(&self, device: Handle) -> Outcome<u32> {
        // SAFETY: the handle is NVML's.
        match unsafe { call!(self, nvmlDeviceValidateInforom(device.0)) } {
            Err(error) if error.code() == Some(CORRUPTED_INFOROM) => Ok(1),
            outcome => outcome.map(|()| 0),
        }
    }

    pub fn nvlink_errors(&self, device: Handle, link: u32, counter: u32) -> Outcome<u64> {
        // SAFETY: the handle is NVML's, and the call writes 64 bits.
        filled(0, |count| unsafe { call!(self, nvmlDeviceGetNvLinkErrorCounter(device.0, link, counter, count)) })
    }

    /// Reads one of NVML's numbered fields. `None` is from a driver that is older than the field.
    pub fn field(&self, device: Handle, id: u32) -> Outcome<Option<u64>> {
        const UNSIGNED_INT: u32 = 1;
        const CALL: &str = "nvmlDeviceGetFieldValues";
        // SAFETY: zeros are a valid struct of integers. The handle is NVML's, the call fills the one struct that it is
        // told of, and every whole number in its union starts with its low 32 bits.
        let (code, value) = unsafe {
            let blank = nvmlFieldValue_t { fieldId: id, ..std::mem::zeroed() };
            let field = filled(blank, |field| call!(self, nvmlDeviceGetFieldValues(device.0, 1, field)))?;
            let value = if field.valueType == UNSIGNED_INT { field.value.uiVal.into() } else { field.value.ullVal };
            (i64::from(field.nvmlReturn), value)
        };
        if code == INVALID_ARGUMENT { Ok(None) } else { self.caller.judge(CALL, code).map(|()| Some(value)) }
    }

    /// Its state in the NVLink fabric, and the code with which joining that ended.
    pub fn fabric(&self, device: Handle) -> Outcome<(u32, u32)> {
        let blank = nvmlGpuFabricInfo_t { clusterUuid: [0; 16], status: 0, cliqueId: 0, state: 0 };
        // SAFETY: the handle is NVML's, and the call writes one struct of this type.
        let fabric = filled(blank, |fabric| unsafe { call!(self, nvmlDeviceGetGpuFabricInfo(device.0, fabric)) })?;
        Ok((fabric.state.into(), fabric.status as u32))
    }

    /// How the fabric has fared since the card joined it.
    pub fn fabric_health(&self, device: Handle) -> Outcome<u32> {
        // SAFETY: zeros are a valid struct of integers. The handle is NVML's, and the call writes one struct of the
        // version that the struct names.
        unsafe {
            let version = size_of::<nvmlGpuFabricInfo_v3_t>() as u32 | 3 << 24;
            let blank = nvmlGpuFabricInfo_v3_t { version, ..std::mem::zeroed() };
            Ok(filled(blank, |fabric| call!(self, nvmlDeviceGetGpuFabricInfoV(device.0, fabric)))?.healthSummary.into())
        }
    }

    pub fn process_name(&self, id: u32) -> Outcome<String> {
        // SAFETY: it writes no more than the length that it is given.
        let read = |name: &mut [_; TEXT_LENGTH as usize]| unsafe {
            call!(self, nvmlSystemGetProcessName(id, name.as_mut_ptr(), TEXT_LENGTH))
        };
        Ok(text(&filled([0; TEXT_LENGTH as usize], read)?))
    }

    pub fn pci(&self, device: Handle) -> Outcome<nvmlPciInfo_t> {
        // SAFETY: zeros are a valid struct of integers; the handle is NVML's, and the call writes one such struct.
        unsafe { filled(std::mem::zeroed(), |pci| call!(self, nvmlDeviceGetPciInfo_v3(device.0, pci))) }
    }

    /// Only a MIG slice has them.
    pub fn attributes(&self, device: Handle) -> Outcome<nvmlDeviceAttributes_t> {
        // SAFETY: zeros are a valid struct of integers; the handle is NVML's, and the call writes one such struct.
        unsafe { filled(std::mem::zeroed(), |out| call!(self, nvmlDeviceGetAttributes_v2(device.0, out))) }
    }

    pub fn memory(&self, device: Handle) -> Outcome<Memory> {
        let version = size_of::<nvmlMemory_v2_t>() as u32 | 2 << 24;
        let blank = nvmlMemory_v2_t { version, total: 0, reserved: 0, free: 0, used: 0 };
        // SAFETY: the handle is NVML's, and the call writes one struct of the version that the struct names.
        match filled(blank, |memory| unsafe { call!(self, nvmlDeviceGetMemoryInfo_v2(device.0, memory)) }) {
            Err(error) if error.is_missing_symbol() => {
                let blank = nvmlMemory_t { total: 0, free: 0, used: 0 };
                // SAFETY: the handle is NVML's, and the call writes one struct of this type.
                let old = filled(blank, |memory| unsafe { call!(self, nvmlDeviceGetMemoryInfo(device.0, memory)) })?;
                Ok(Memory { total: old.total, used: old.used, free: old.free, reserved: None })
            }
            new => {
                new.map(|new| Memory { total: new.total, used: new.used, free: new.free, reserved: Some(new.reserved) })
            }
        }
    }

    pub fn nvlink_is_active(&self, device: Handle, link: u32) -> Outcome<bool> {
        // SAFETY: the handle is NVML's, and the call writes one enum.
        Ok(filled(0, |state| unsafe { call!(self, nvmlDeviceGetNvLinkState(device.0, link, state)) })? != 0)
    }

    pub fn nvlink_remote_type(&self, device: Handle, link: u32) -> Outcome<u32> {
        // SAFETY: the handle is NVML's, and the call writes one enum.
        filled(0, |kind| unsafe { call!(self, nvmlDeviceGetNvLinkRemoteDeviceType(device.0, link, kind)) })
    }

    pub fn nvlink_remote_pci(&self, device: Handle, link: u32) -> Outcome<nvmlPciInfo_t> {
        // SAFETY: zeros are a valid struct of integers; the handle is NVML's, and the call writes one such struct.
        unsafe {
            filled(std::mem::zeroed(), |pci| call!(self, nvmlDeviceGetNvLinkRemotePciInfo_v2(device.0, link, pci)))
        }
    }
}
