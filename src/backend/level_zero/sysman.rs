//! The keys from Sysman, Level Zero's management API: memory, health and Xe Links.
//!
//! Sysman lists whole GPUs, separately from the core API, so the devices of the two APIs are matched by UUID.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::api::{Api, SysmanDevice};
use super::bindings::*;
use super::device::Device;
use super::identity::BACKEND;
use crate::backend::call::{Outcome, flag_names, once};
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Missing, Reading};

pub(super) struct SysmanGpu {
    handle: SysmanDevice,
    uuid: [u8; 16],
    serial: String,
    // The cached results below apply to the whole GPU, so its tiles share them.
    ecc_state: OnceCell<Outcome<zes_device_ecc_state_t>>,
    reset_reasons: OnceCell<Outcome<u32>>,
    error_sets: OnceCell<Outcome<Vec<(zes_ras_error_type_t, zes_ras_state_t)>>>,
    temperatures: OnceCell<Outcome<Vec<f64>>>,
}

/// The RAS categories that count as hardware errors. The other categories count engine resets, programming errors and
/// driver errors, which also occur on a healthy GPU.
const HARDWARE_ERRORS: [zes_ras_error_cat_t; 3] =
    [ZES_RAS_ERROR_CAT_COMPUTE_ERRORS, ZES_RAS_ERROR_CAT_NON_COMPUTE_ERRORS, ZES_RAS_ERROR_CAT_CACHE_ERRORS];

/// Returns the GPUs that Sysman lists. Each entry has its own result, so that an error on one device, such as an NPU,
/// does not affect the others.
pub(super) fn list_gpus(api: &Api) -> Vec<Outcome<SysmanGpu>> {
    let describe = |handle| {
        let (uuid, serial) = api.sysman_identity(handle)?;
        let (ecc_state, reset_reasons, error_sets, temperatures) = Default::default();
        Ok(SysmanGpu { handle, uuid, serial, ecc_state, reset_reasons, error_sets, temperatures })
    };
    let devices = api.sysman_devices().unwrap_or_else(|error| vec![Err(error)]);
    devices.into_iter().map(|device| device.and_then(describe)).collect()
}

/// The Sysman data for one device or subdevice of the core API.
pub(super) struct SysmanView<'a> {
    api: &'a Api<'a>,
    gpu: Reading<&'a SysmanGpu>,
    /// The tile of `gpu` that this device represents. `None` if it represents the whole GPU.
    tile: Option<u32>,
    memories: OnceCell<Reading<Vec<(zes_mem_properties_t, zes_mem_state_t)>>>,
    fabric: OnceCell<Reading<FabricIds>>,
}

struct FabricIds {
    own: Vec<u32>,
    remote: Vec<u32>,
}

impl<'a> SysmanView<'a> {
    pub fn new(device: &Device<'a>, gpus: &'a [Outcome<SysmanGpu>]) -> SysmanView<'a> {
        // A tile has the same UUID as its GPU except for the last byte, which is the tile's index plus one.
        let uuid = device.properties().ok().map(|properties| properties.uuid.id);
        let is_same_gpu = |gpu: &&SysmanGpu| uuid.is_some_and(|uuid| uuid[..15] == gpu.uuid[..15]);
        let first_error = gpus.iter().find_map(|gpu| gpu.as_ref().err().copied());
        let missing_reason = || match first_error.map(Missing::from) {
            Some(reason) if matches!(reason.failed_call(), Some(("zesInit", _))) => {
                reason.explained("Intel's Sysman did not start")
            }
            other => other.unwrap_or_else(|| Missing::other("Sysman does not list this device")),
        };
        let gpu = gpus.iter().flatten().find(is_same_gpu).ok_or_else(missing_reason);
        let by_uuid = match (uuid, &gpu) {
            (Some(uuid), Ok(gpu)) if uuid != gpu.uuid => u32::from(uuid[15]).checked_sub(1),
            _ => None,
        };
        let tile = by_uuid.or(device.subindex);
        SysmanView { api: device.api, gpu, tile, memories: OnceCell::new(), fabric: OnceCell::new() }
    }

    fn gpu(&self) -> Reading<&SysmanGpu> {
        self.gpu.clone()
    }

    /// Returns whether a memory module or fabric port belongs to this device. For a whole GPU, the modules and ports of
    /// all its tiles do.
    fn owns(&self, on_subdevice: u8, subdevice: u32) -> bool {
        self.tile.is_none_or(|tile| on_subdevice != 0 && subdevice == tile)
    }

    /// Returns the on-device memory modules of this GPU or tile. Returns an error instead of an empty list.
    fn memories(&self) -> Reading<&Vec<(zes_mem_properties_t, zes_mem_state_t)>> {
        once(&self.memories, || {
            let mut modules = self.api.sysman_memories(self.gpu()?.handle)?;
            modules.retain(|(module, _)| {
                module.location == ZES_MEM_LOC_DEVICE && self.owns(module.onSubdevice, module.subdeviceId)
            });
            if modules.is_empty() { Err(Missing::other("Sysman lists no memory on the device")) } else { Ok(modules) }
        })
    }

    fn sum_over_modules(&self, field: fn(&zes_mem_state_t) -> u64) -> Reading<u64> {
        Ok(self.memories()?.iter().map(|(_, state)| field(state)).fold(0, u64::saturating_add))
    }

    fn ecc_state(&self) -> Reading<String> {
        let gpu = self.gpu()?;
        Ok(match *once(&gpu.ecc_state, || self.api.ecc_state(gpu.handle))? {
            ZES_DEVICE_ECC_STATE_UNAVAILABLE => "unavailable".into(),
            ZES_DEVICE_ECC_STATE_ENABLED => "enabled".into(),
            ZES_DEVICE_ECC_STATE_DISABLED => "disabled".into(),
            other => other.to_string(),
        })
    }

    fn reset_reasons(&self) -> Reading<Vec<String>> {
        let gpu = self.gpu()?;
        Ok(flag_names(*once(&gpu.reset_reasons, || self.api.reset_reasons(gpu.handle))?, &["wedged", "repair"]))
    }

    fn errors(&self, kind: zes_ras_error_type_t) -> Reading<u64> {
        let gpu = self.gpu()?;
        let sets = once(&gpu.error_sets, || self.api.error_sets(gpu.handle))?.iter().filter(|(own, _)| *own == kind);
        let counts = sets.flat_map(|(_, state)| HARDWARE_ERRORS.map(|category| state.category[category as usize]));
        counts.reduce(u64::saturating_add).ok_or_else(Missing::not_applicable)
    }

    fn temperature(&self) -> Reading<f64> {
        let gpu = self.gpu()?;
        let readings = once(&gpu.temperatures, || self.api.temperatures(gpu.handle))?.iter().copied();
        readings.filter(|reading| reading.is_finite()).reduce(f64::max).ok_or_else(Missing::not_applicable)
    }

    fn fabric(&self) -> Reading<&FabricIds> {
        once(&self.fabric, || {
            let (mut own, mut remote) = (BTreeSet::new(), Vec::new());
            for (port, state) in self.api.fabric_ports(self.gpu()?.handle)? {
                if self.owns(port.onSubdevice, port.subdeviceId) {
                    own.insert(port.portId.fabricId);
                    if matches!(state.status, ZES_FABRIC_PORT_STATUS_HEALTHY | ZES_FABRIC_PORT_STATUS_DEGRADED) {
                        remote.push(state.remotePortId.fabricId);
                    }
                }
            }
            Ok(FabricIds { own: own.into_iter().collect(), remote })
        })
    }
}

facts! {
    static SYSMAN_KEYS in Table::of(BACKEND, 2);
    read from device: &SysmanView;
    group("ze.sysman.", "Level Zero Sysman", "zesDevice*, zesMemory*, zesFabricPort*") {
        SYSMAN_SERIAL_NUMBER: String = ("serialNumber", Text, "Sysman serial number").serial_number()
            => device.gpu()?.serial.as_str();
        SYSMAN_SIZE: u64 = ("size", Bytes, "Sysman memory size").remark("summed over the device's modules")
            => device.sum_over_modules(|state| state.size)?;
        SYSMAN_PHYSICAL_SIZE: u64 = ("physicalSize", Bytes, "Sysman physical memory size").remark("0 is unknown")
            => device.memories()?.iter().map(|(module, _)| module.physicalSize).fold(0, u64::saturating_add);
        SYSMAN_FREE: u64 = ("free", Bytes, "Sysman free memory").volatile()
            => device.sum_over_modules(|state| state.free)?;
        SYSMAN_BUS_WIDTH: Vec<i32> = ("busWidth", Count, "Sysman bus widths")
            .remark("one for each memory module; -1 is unknown")
            => device.memories()?.iter().map(|(module, _)| module.busWidth).collect::<Vec<_>>();
        SYSMAN_FABRIC_IDS: Vec<u32> = ("fabricIds", Count, "Xe Link fabric IDs").identifying()
            => device.fabric()?.own.clone();
        SYSMAN_REMOTE_FABRIC_IDS: Vec<u32> = ("remoteFabricIds", Count, "Xe Link remote IDs")
            .remark("one for each active link").identifying() => device.fabric()?.remote.clone();
        SYSMAN_ECC_STATE: String = ("eccState", Text, "Sysman ECC state").remark("enabled, disabled or unavailable")
            => device.ecc_state()?;
    }
    group("ze.sysman.", "Level Zero Sysman", "zesDeviceGetState, zesRas*, zesTemperature*") {
        SYSMAN_RESET: Vec<String> = ("reset", Text, "Needs a reset for").remark("wedged or repair").volatile()
            => device.reset_reasons()?;
        SYSMAN_CORRECTABLE: u64 = ("ras.correctable", Count, "RAS correctable errors")
            .remark("hardware errors only").volatile() => device.errors(ZES_RAS_ERROR_TYPE_CORRECTABLE)?;
        SYSMAN_UNCORRECTABLE: u64 = ("ras.uncorrectable", Count, "RAS uncorrectable errors")
            .remark("hardware errors only").volatile() => device.errors(ZES_RAS_ERROR_TYPE_UNCORRECTABLE)?;
        SYSMAN_TEMPERATURE: f64 = ("temperature", Celsius, "Sysman temperature")
            .remark("the hottest tile; can be 0 without privileges").volatile() => device.temperature()?;
    }
}
