//! A safe wrapper around the NVML calls that gpuq makes.
//!
//! This module uses only the raw bindings of the nvml-wrapper crate. That crate's safe wrapper assumes that every
//! string ends with a NUL. It also makes NVML calls internally, so gpuq could not report which call crashed or hung.
#![allow(unsafe_code)]

use nvml_wrapper_sys::bindings::{
    NvmlLib, nvmlConfComputeSystemState_t, nvmlDevice_t, nvmlDeviceAttributes_t, nvmlEccSramErrorStatus_t,
    nvmlFieldValue_t, nvmlGpuFabricInfo_t, nvmlGpuFabricInfo_v3_t, nvmlMemory_t, nvmlMemory_v2_t,
    nvmlPageRetirementCause_t, nvmlPciInfo_t, nvmlRepairStatus_t, nvmlReturn_t, nvmlSystemConfComputeSettings_t,
    nvmlUtilization_t,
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

/// The name of the NVML function that returns a GPU's handle.
pub const OPEN_DEVICE: &str = "nvmlDeviceGetHandleByIndex_v2";

/// The size of a string buffer, which is larger than any string that NVML returns.
const TEXT_LENGTH: u32 = 256;
const MAX_PROCESSES: u32 = 1 << 15;
pub const INVALID_ARGUMENT: i64 = 2;
const INSUFFICIENT_SIZE: i64 = 7;
const CORRUPTED_INFOROM: i64 = 14;
/// Selects the ECC counters that count the errors since the driver was loaded.
const VOLATILE_ECC: u32 = 0;
const LIFETIME_ECC: u32 = 1;
const GPU_SENSOR: u32 = 0;
const SLOWDOWN_THRESHOLD: u32 = 1;

/// The name of an NVML function that is newer than the bindings, and is therefore looked up separately.
const UNREPAIRABLE: &str = "nvmlDeviceGetUnrepairableMemoryFlag_v1";
type FlagGetter = unsafe extern "C" fn(nvmlDevice_t, *mut u32) -> nvmlReturn_t;

pub struct Api<'a> {
    library: NvmlLib,
    unrepairable: Option<FlagGetter>,
    caller: Caller<'a>,
}

/// A handle to a GPU or a MIG slice. Only this module creates one, so every handle comes from NVML.
#[derive(Clone, Copy)]
pub struct Handle(nvmlDevice_t);

pub struct Memory {
    pub total: u64,
    pub used: u64,
    pub free: u64,
    /// The memory that the driver reserves. `None` with old drivers, which count reserved memory as used.
    pub reserved: Option<u64>,
}

/// A process ID, and the GPU memory that the process uses in bytes, if the driver reports it.
pub type ProcessUsage = (u32, Option<u64>);

#[derive(Clone, Copy, Default)]
pub struct RemappedRows {
    pub corrected: u32,
    pub uncorrected: u32,
    pub is_pending: u32,
    pub has_failed: u32,
}

/// Calls `list` to get a process list, and retries with a larger buffer if necessary.
///
/// `words` is the size of the driver's per-process struct in 64-bit words, at most four. The first word holds the
/// process ID, and the second holds the memory in bytes.
fn read_processes(words: usize, list: impl Fn(&mut u32, *mut u64) -> Outcome<()>) -> Outcome<Vec<ProcessUsage>> {
    let mut capacity = 64;
    loop {
        let (mut count, mut buffer) = (capacity, vec![0; capacity as usize * 4]);
        match list(&mut count, buffer.as_mut_ptr()) {
            Ok(()) => {
                let process = |words: &[u64]| (words[0] as u32, Some(words[1]).filter(|&bytes| bytes != u64::MAX));
                return Ok(buffer.chunks_exact(words).take(count.min(capacity) as usize).map(process).collect());
            }
            // Allocate twice the reported count, because more processes may start before the next call.
            Err(error) if error.code() == Some(INSUFFICIENT_SIZE) && count > capacity => {
                capacity = plausible("NVML's list of processes", count, MAX_PROCESSES)? * 2;
            }
            Err(error) => return Err(error),
        }
    }
}

/// Runs a call that writes a C string into a buffer of `TEXT_LENGTH` bytes, and returns the string.
fn read_text(call: impl FnOnce(*mut std::ffi::c_char) -> Outcome<()>) -> Outcome<String> {
    Ok(text(&filled([0; TEXT_LENGTH as usize], |buffer| call(buffer.as_mut_ptr()))?))
}

/// Returns `newer`, or the result of calling `older` if the library lacks the newer function.
fn or_older<T>(newer: Outcome<T>, older: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    newer.or_else(|error| if error.is_missing_symbol() { older() } else { Err(error) })
}

/// Returns the value for the `version` field of the NVML struct `T`, which encodes the struct's size and version.
fn struct_version<T>(number: u32) -> u32 {
    size_of::<T>() as u32 | number << 24
}

macro_rules! process_listers {
    ($($method:ident = $function:ident, $older:ident;)*) => {$(
        /// Lists the processes on the device. `is_long` is true if the driver's per-process struct has four 64-bit
        /// words instead of three. If the library lacks `$function`, `$older` is called, whose struct always has three
        /// words.
        pub fn $method(&self, device: Handle, is_long: bool) -> Outcome<Vec<ProcessUsage>> {
            // SAFETY: the handle came from NVML. Each call writes at most `count` structs, and `read_processes`
            // allocates space for that many.
            unsafe {
                let words = 3 + usize::from(is_long);
                let newer = read_processes(words, |count, out| call!(self, $function(device.0, count, out.cast())));
                or_older(newer, || read_processes(3, |count, out| call!(self, $older(device.0, count, out.cast()))))
            }
        }
    )*};
}

macro_rules! number_getters {
    ($($method:ident($($parameter:ident),*) -> $number:ty = $function:ident($($argument:expr),*);)*) => {$(
        pub fn $method(&self, device: Handle $(, $parameter: u32)*) -> Outcome<$number> {
            // SAFETY: the handle came from NVML, and the call writes one number of the declared type to a local.
            filled(0, |value| unsafe { call!(self, $function(device.0, $($argument,)* value)) })
        }
    )*};
}

macro_rules! pair_getters {
    ($($method:ident -> $number:ty = $function:ident;)*) => {$(
        pub fn $method(&self, device: Handle) -> Outcome<($number, $number)> {
            // SAFETY: the handle came from NVML, and the call writes one number to each of two locals.
            filled((0, 0), |(first, second)| unsafe { call!(self, $function(device.0, first, second)) })
        }
    )*};
}

macro_rules! text_getters {
    ($($method:ident = $function:ident();)*) => {$(
        pub fn $method(&self, device: Handle) -> Outcome<String> {
            // SAFETY: the handle came from NVML, and the call writes at most `TEXT_LENGTH` bytes, the buffer's size.
            read_text(|buffer| unsafe { call!(self, $function(device.0, buffer, TEXT_LENGTH)) })
        }
    )*};
}

impl<'a> Api<'a> {
    pub fn new(library: libloading::Library, reporter: &'a Reporter) -> Api<'a> {
        // SAFETY: `FlagGetter` matches the declaration in nvml.h. The library is never closed, so the pointer stays
        // valid.
        let unrepairable = unsafe { library.get::<FlagGetter>(UNREPAIRABLE.as_bytes()) }.ok().map(|symbol| *symbol);
        // SAFETY: the function types were generated from nvml.h. Every symbol is optional, so loading cannot fail.
        let library = unsafe { NvmlLib::from_library(library) }.expect("every symbol is optional");
        Api { library, unrepairable, caller: Caller { reporter, meanings: MEANINGS } }
    }

    pub fn init(&self) -> Outcome<()> {
        // SAFETY: the call takes no arguments.
        unsafe { call!(self, nvmlInit_v2()) }
    }

    /// Returns whether the driver's per-process struct has four 64-bit words instead of three. The releases with the
    /// longer struct export `nvmlDeviceGetConfComputeMemSizeInfo` but not `nvmlDeviceGetRunningProcessDetailList`.
    pub fn has_symbols_of_long_process_struct(&self) -> bool {
        self.library.nvmlDeviceGetConfComputeMemSizeInfo.is_ok()
            && self.library.nvmlDeviceGetRunningProcessDetailList.is_err()
    }

    pub fn driver_version(&self) -> Outcome<String> {
        // SAFETY: the call writes at most the given length, which is the size of the buffer.
        Ok(text(&filled([0; 80], |out| unsafe { call!(self, nvmlSystemGetDriverVersion(out.as_mut_ptr(), 80)) })?))
    }

    /// Returns 1 if confidential computing is enabled, and 0 otherwise.
    pub fn confidential_feature(&self) -> Outcome<u32> {
        let blank = nvmlConfComputeSystemState_t { environment: 0, ccFeature: 0, devToolsMode: 0 };
        // SAFETY: the call writes one struct, and the pointer refers to a local struct of that type.
        Ok(filled(blank, |state| unsafe { call!(self, nvmlSystemGetConfComputeState(state)) })?.ccFeature)
    }

    pub fn confidential_multi_gpu_mode(&self) -> Outcome<u32> {
        let version = struct_version::<nvmlSystemConfComputeSettings_t>(1);
        let blank =
            nvmlSystemConfComputeSettings_t { version, environment: 0, ccFeature: 0, devToolsMode: 0, multiGpuMode: 0 };
        // SAFETY: the call writes one struct, whose size and layout are given by its `version` field.
        Ok(filled(blank, |settings| unsafe { call!(self, nvmlSystemGetConfComputeSettings(settings)) })?.multiGpuMode)
    }

    pub fn confidential_ready_state(&self) -> Outcome<u32> {
        // SAFETY: the call writes one unsigned int, and the pointer refers to a local `u32`.
        filled(0, |state| unsafe { call!(self, nvmlSystemGetConfComputeGpusReadyState(state)) })
    }

    pub fn device_count(&self) -> Outcome<u32> {
        // SAFETY: the call writes one unsigned int, and the pointer refers to a local `u32`.
        device_count("nvmlDeviceGetCount_v2", filled(0, |count| unsafe { call!(self, nvmlDeviceGetCount_v2(count)) })?)
    }

    pub fn device(&self, index: u32) -> Outcome<Handle> {
        // SAFETY: the call writes one handle, and the pointer refers to a local handle.
        filled(std::ptr::null_mut(), |out| unsafe { call!(self, nvmlDeviceGetHandleByIndex_v2(index, out)) })
            .map(Handle)
    }

    pub fn mig_device(&self, gpu: Handle, index: u32) -> Outcome<Handle> {
        // SAFETY: the GPU's handle came from NVML, and the call writes one handle to a local.
        let read = |out: &mut _| unsafe { call!(self, nvmlDeviceGetMigDeviceHandleByIndex(gpu.0, index, out)) };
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
        max_mig_devices() -> u32 = nvmlDeviceGetMaxMigDeviceCount();
        cores() -> u32 = nvmlDeviceGetNumGpuCores();
        persistence_mode() -> u32 = nvmlDeviceGetPersistenceMode();
        compute_mode() -> u32 = nvmlDeviceGetComputeMode();
        virtualization_mode() -> u32 = nvmlDeviceGetVirtualizationMode();
        memory_bus_width() -> u32 = nvmlDeviceGetMemoryBusWidth();
        power_limit() -> u32 = nvmlDeviceGetPowerManagementLimit();
        temperature() -> u32 = nvmlDeviceGetTemperature(GPU_SENSOR);
        slowdown_temperature() -> u32 = nvmlDeviceGetTemperatureThreshold(SLOWDOWN_THRESHOLD);
        power_usage() -> u32 = nvmlDeviceGetPowerUsage();
        clock(kind) -> u32 = nvmlDeviceGetClockInfo(kind);
                applications_clock(kind) -> u32 = nvmlDeviceGetApplicationsClock(kind);
        max_clock(kind) -> u32 = nvmlDeviceGetMaxClockInfo(kind);
        ecc_errors(kind) -> u64 = nvmlDeviceGetTotalEccErrors(kind, VOLATILE_ECC);
                lifetime_ecc_errors(kind) -> u64 = nvmlDeviceGetTotalEccErrors(kind, LIFETIME_ECC);
        enforced_power_limit() -> u32 = nvmlDeviceGetEnforcedPowerLimit();
        default_power_limit() -> u32 = nvmlDeviceGetPowerManagementDefaultLimit();
        performance_state() -> u32 = nvmlDeviceGetPerformanceState();
        fan_speed() -> u32 = nvmlDeviceGetFanSpeed();
        display_active() -> u32 = nvmlDeviceGetDisplayActive();
        display_mode() -> u32 = nvmlDeviceGetDisplayMode();
        gpu_max_pcie_generation() -> u32 = nvmlDeviceGetGpuMaxPcieLinkGeneration();
        retirement_is_pending() -> u32 = nvmlDeviceGetRetiredPagesPendingStatus();
        pcie_replays() -> u32 = nvmlDeviceGetPcieReplayCounter();
        pcie_generation() -> u32 = nvmlDeviceGetCurrPcieLinkGeneration();
        max_pcie_generation() -> u32 = nvmlDeviceGetMaxPcieLinkGeneration();
        pcie_width() -> u32 = nvmlDeviceGetCurrPcieLinkWidth();
        max_pcie_width() -> u32 = nvmlDeviceGetMaxPcieLinkWidth();
        nvlink_state(link) -> u32 = nvmlDeviceGetNvLinkState(link);
        nvlink_remote_type(link) -> u32 = nvmlDeviceGetNvLinkRemoteDeviceType(link);
        nvlink_errors(link, counter) -> u64 = nvmlDeviceGetNvLinkErrorCounter(link, counter);
    }

    // The second number is the pending value of a mode, and the sampling period of a utilization.
    pair_getters! {
        mig_mode -> u32 = nvmlDeviceGetMigMode;
        ecc_mode -> u32 = nvmlDeviceGetEccMode;
        compute_capability -> i32 = nvmlDeviceGetCudaComputeCapability;
        encoder_utilization -> u32 = nvmlDeviceGetEncoderUtilization;
        decoder_utilization -> u32 = nvmlDeviceGetDecoderUtilization;
        power_limit_range -> u32 = nvmlDeviceGetPowerManagementLimitConstraints;
    }

    /// Returns the number of encoder sessions, their average frame rate and their average latency.
    pub fn encoder_stats(&self, device: Handle) -> Outcome<[u32; 3]> {
        // SAFETY: the handle came from NVML, and the call writes one unsigned int to each of three locals.
        filled([0; 3], |[count, fps, latency]| unsafe {
            call!(self, nvmlDeviceGetEncoderStats(device.0, count, fps, latency))
        })
    }

    process_listers! {
        compute_processes = nvmlDeviceGetComputeRunningProcesses_v3, nvmlDeviceGetComputeRunningProcesses_v2;
        graphics_processes = nvmlDeviceGetGraphicsRunningProcesses_v3, nvmlDeviceGetGraphicsRunningProcesses_v2;
        mps_processes = nvmlDeviceGetMPSComputeRunningProcesses_v3, nvmlDeviceGetMPSComputeRunningProcesses_v2;
    }

    /// Returns the CUDA version that the driver supports, such as 13000 for 13.0. The `_v2` function needs the CUDA
    /// library. If that call fails, the older function is used, which works without the CUDA library.
    pub fn cuda_version(&self) -> Outcome<i32> {
        // SAFETY: each call writes one int, and the pointer refers to a local int.
        unsafe {
            filled(0, |version| call!(self, nvmlSystemGetCudaDriverVersion_v2(version)))
                .or_else(|_| filled(0, |version| call!(self, nvmlSystemGetCudaDriverVersion(version))))
        }
    }

    pub fn utilization(&self, device: Handle) -> Outcome<nvmlUtilization_t> {
        let blank = nvmlUtilization_t { gpu: 0, memory: 0 };
        // SAFETY: the handle came from NVML, and the call fills one local struct of the type that it expects.
        filled(blank, |rates| unsafe { call!(self, nvmlDeviceGetUtilizationRates(device.0, rates)) })
    }

    /// Returns the bit mask of reasons why the clocks are reduced. Drivers before 535 call these "throttle reasons",
    /// and export the function only under that name.
    pub fn clock_event_reasons(&self, device: Handle) -> Outcome<u64> {
        // SAFETY: the handle came from NVML, and each call writes one 64-bit integer to a local.
        filled(0, |bits| unsafe {
            let newer = call!(self, nvmlDeviceGetCurrentClocksEventReasons(device.0, bits));
            or_older(newer, || call!(self, nvmlDeviceGetCurrentClocksThrottleReasons(device.0, bits)))
        })
    }

    pub fn remapped_rows(&self, device: Handle) -> Outcome<RemappedRows> {
        // SAFETY: the handle came from NVML, and the call writes one unsigned int to each of four fields.
        filled(RemappedRows::default(), |RemappedRows { corrected, uncorrected, is_pending, has_failed }| unsafe {
            call!(self, nvmlDeviceGetRemappedRows(device.0, corrected, uncorrected, is_pending, has_failed))
        })
    }

    pub fn retired_pages(&self, device: Handle, cause: nvmlPageRetirementCause_t) -> Outcome<u32> {
        let mut count = 0;
        // SAFETY: the handle came from NVML. `count` is 0, so the call writes only the count, and no page addresses.
        match unsafe { call!(self, nvmlDeviceGetRetiredPages(device.0, cause, &mut count, &mut 0)) } {
            Err(error) if error.code() != Some(INSUFFICIENT_SIZE) => Err(error),
            _ => Ok(count),
        }
    }

    /// Returns 1 if a memory channel or a TPC (texture processing cluster) will be replaced at the next reset, and 0
    /// otherwise.
    pub fn repair_is_pending(&self, device: Handle) -> Outcome<u32> {
        let version = struct_version::<nvmlRepairStatus_t>(1);
        let blank = nvmlRepairStatus_t { version, bChannelRepairPending: 0, bTpcRepairPending: 0 };
        // SAFETY: the handle came from NVML, and the call fills one struct of the size given by its `version` field.
        let status = filled(blank, |status| unsafe { call!(self, nvmlDeviceGetRepairStatus(device.0, status)) })?;
        Ok((status.bChannelRepairPending != 0 || status.bTpcRepairPending != 0).into())
    }

    pub fn has_unrepairable_memory(&self, device: Handle) -> Outcome<u32> {
        // SAFETY: the handle came from NVML, and the call's output struct consists of a single unsigned int.
        let read = |get: FlagGetter, flag: &mut u32| unsafe { get(device.0, flag) };
        filled(0, |flag| self.caller.invoke(UNREPAIRABLE, self.unrepairable, |get| read(get, flag).into()))
    }

    /// Returns 1 if the uncorrectable SRAM errors exceed the threshold, and 0 otherwise. The call requires root.
    pub fn sram_threshold_is_exceeded(&self, device: Handle) -> Outcome<u32> {
        // SAFETY: the struct holds only integers, so all zeros is a valid value. The handle came from NVML, and the
        // call fills one struct of the size given by its `version` field.
        unsafe {
            let version = struct_version::<nvmlEccSramErrorStatus_t>(1);
            let blank = nvmlEccSramErrorStatus_t { version, ..std::mem::zeroed() };
            Ok(filled(blank, |status| call!(self, nvmlDeviceGetSramEccErrorStatus(device.0, status)))?
                .bThresholdExceeded)
        }
    }

    /// Returns 1 if the InfoROM fails its checksum, and 0 otherwise.
    pub fn inforom_is_corrupt(&self, device: Handle) -> Outcome<u32> {
        // SAFETY: the only argument is the handle, which came from NVML.
        match unsafe { call!(self, nvmlDeviceValidateInforom(device.0)) } {
            Err(error) if error.code() == Some(CORRUPTED_INFOROM) => Ok(1),
            outcome => outcome.map(|()| 0),
        }
    }

    /// Reads the NVML field with the given ID. Returns `None` if the driver is too old to have the field.
    pub fn field(&self, device: Handle, id: u32) -> Outcome<Option<u64>> {
        const UNSIGNED_INT: u32 = 1;
        const CALL: &str = "nvmlDeviceGetFieldValues";
        // SAFETY: the struct holds only numbers, so all zeros is a valid value. The handle came from NVML, and the call
        // fills exactly one struct. The union is fully initialized, so either integer member can be read.
        let (code, value) = unsafe {
            let blank = nvmlFieldValue_t { fieldId: id, ..std::mem::zeroed() };
            let field = filled(blank, |field| call!(self, nvmlDeviceGetFieldValues(device.0, 1, field)))?;
            let value = if field.valueType == UNSIGNED_INT { field.value.uiVal.into() } else { field.value.ullVal };
            (i64::from(field.nvmlReturn), value)
        };
        if code == INVALID_ARGUMENT { Ok(None) } else { self.caller.check_status(CALL, code).map(|()| Some(value)) }
    }

    /// Returns the GPU's state in the NVLink fabric, and the status code of its attempt to join the fabric.
    pub fn fabric(&self, device: Handle) -> Outcome<(u32, u32)> {
        let blank = nvmlGpuFabricInfo_t { clusterUuid: [0; 16], status: 0, cliqueId: 0, state: 0 };
        // SAFETY: the handle came from NVML, and the call fills one local struct of the type that it expects.
        let fabric = filled(blank, |fabric| unsafe { call!(self, nvmlDeviceGetGpuFabricInfo(device.0, fabric)) })?;
        Ok((fabric.state.into(), fabric.status as u32))
    }

    /// Returns NVML's summary of the NVLink fabric's health since the GPU joined the fabric.
    pub fn fabric_health(&self, device: Handle) -> Outcome<u32> {
        // SAFETY: the struct holds only integers, so all zeros is a valid value. The handle came from NVML, and the
        // call fills one struct of the size given by its `version` field.
        unsafe {
            let version = struct_version::<nvmlGpuFabricInfo_v3_t>(3);
            let blank = nvmlGpuFabricInfo_v3_t { version, ..std::mem::zeroed() };
            Ok(filled(blank, |fabric| call!(self, nvmlDeviceGetGpuFabricInfoV(device.0, fabric)))?.healthSummary.into())
        }
    }

    pub fn process_name(&self, id: u32) -> Outcome<String> {
        // SAFETY: the call writes at most the given length, which is the size of the buffer.
        read_text(|name| unsafe { call!(self, nvmlSystemGetProcessName(id, name, TEXT_LENGTH)) })
    }

    pub fn pci(&self, device: Handle) -> Outcome<nvmlPciInfo_t> {
        // SAFETY: the struct holds only integers, so all zeros is a valid value. The handle came from NVML, and the
        // call fills one struct of that type.
        unsafe { filled(std::mem::zeroed(), |pci| call!(self, nvmlDeviceGetPciInfo_v3(device.0, pci))) }
    }

    /// Returns the attributes of a MIG slice, such as its SM count. A whole GPU does not have these attributes.
    pub fn attributes(&self, device: Handle) -> Outcome<nvmlDeviceAttributes_t> {
        // SAFETY: the struct holds only integers, so all zeros is a valid value. The handle came from NVML, and the
        // call fills one struct of that type.
        unsafe { filled(std::mem::zeroed(), |out| call!(self, nvmlDeviceGetAttributes_v2(device.0, out))) }
    }

    pub fn memory(&self, device: Handle) -> Outcome<Memory> {
        let version = struct_version::<nvmlMemory_v2_t>(2);
        let blank = nvmlMemory_v2_t { version, total: 0, reserved: 0, free: 0, used: 0 };
        // SAFETY: the handle came from NVML, and the call fills one struct of the size given by its `version` field.
        let new = filled(blank, |memory| unsafe { call!(self, nvmlDeviceGetMemoryInfo_v2(device.0, memory)) })
            .map(|new| Memory { total: new.total, used: new.used, free: new.free, reserved: Some(new.reserved) });
        or_older(new, || {
            let blank = nvmlMemory_t { total: 0, free: 0, used: 0 };
            // SAFETY: the handle came from NVML, and the call fills one local struct of the type that it expects.
            let old = filled(blank, |memory| unsafe { call!(self, nvmlDeviceGetMemoryInfo(device.0, memory)) })?;
            Ok(Memory { total: old.total, used: old.used, free: old.free, reserved: None })
        })
    }

    pub fn nvlink_remote_pci(&self, device: Handle, link: u32) -> Outcome<nvmlPciInfo_t> {
        // SAFETY: the struct holds only integers, so all zeros is a valid value. The handle came from NVML, and the
        // call fills one struct of that type.
        unsafe {
            filled(std::mem::zeroed(), |pci| call!(self, nvmlDeviceGetNvLinkRemotePciInfo_v2(device.0, link, pci)))
        }
    }
}
