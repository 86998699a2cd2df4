//! Memory, health and Xe Links. Sysman lists whole cards apart from the core API, so the two are joined by UUID.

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

pub(super) struct Card {
    handle: SysmanDevice,
    uuid: [u8; 16],
    serial: String,
    // These hold for the whole card, so its tiles share one call.
    ecc_state: OnceCell<Outcome<zes_device_ecc_state_t>>,
    reset_reasons: OnceCell<Outcome<u32>>,
    error_sets: OnceCell<Outcome<Vec<(zes_ras_error_type_t, zes_ras_state_t)>>>,
    temperatures: OnceCell<Outcome<Vec<f64>>>,
}

/// The other categories count resets of an engine and mistakes of a program or the driver, which a good card has too.
const HARDWARE_ERRORS: [zes_ras_error_cat_t; 3] =
    [ZES_RAS_ERROR_CAT_COMPUTE_ERRORS, ZES_RAS_ERROR_CAT_NON_COMPUTE_ERRORS, ZES_RAS_ERROR_CAT_CACHE_ERRORS];

/// One device's error, such as an NPU's, does not cost the others their answers.
pub(super) fn cards(api: &Api) -> Vec<Outcome<Card>> {
    let describe = |handle| {
        let (uuid, serial) = api.sysman_identity(handle)?;
        let (ecc_state, reset_reasons, error_sets, temperatures) = Default::default();
        Ok(Card { handle, uuid, serial, ecc_state, reset_reasons, error_sets, temperatures })
    };
    let devices = api.sysman_devices().unwrap_or_else(|error| vec![Err(error)]);
    devices.into_iter().map(|device| device.and_then(describe)).collect()
}

/// One of the core API's devices, as Sysman sees it.
pub(super) struct Managed<'a> {
    api: &'a Api<'a>,
    card: Reading<&'a Card>,
    /// Which part of that card it is. `None` is the whole.
    tile: Option<u32>,
    memories: OnceCell<Reading<Vec<(zes_mem_properties_t, zes_mem_state_t)>>>,
    fabric: OnceCell<Reading<FabricIds>>,
}

struct FabricIds {
    own: Vec<u32>,
    remote: Vec<u32>,
}

impl<'a> Managed<'a> {
    pub fn new(device: &Device<'a>, cards: &'a [Outcome<Card>]) -> Managed<'a> {
        // A tile's UUID is its card's, but for the last byte, which is the tile's number plus one.
        let uuid = device.properties().ok().map(|properties| properties.uuid.id);
        let is_its_card = |card: &&Card| uuid.is_some_and(|uuid| uuid[..15] == card.uuid[..15]);
        let first_error = cards.iter().find_map(|card| card.as_ref().err().copied());
        let why_not = || match first_error.map(Missing::from) {
            Some(reason) if matches!(reason.failed_call(), Some(("zesInit", _))) => {
                reason.explained("Intel's Sysman did not start")
            }
            other => other.unwrap_or_else(|| Missing::other("Sysman does not list this device")),
        };
        let card = cards.iter().flatten().find(is_its_card).ok_or_else(why_not);
        let by_uuid = match (uuid, &card) {
            (Some(uuid), Ok(card)) if uuid != card.uuid => u32::from(uuid[15]).checked_sub(1),
            _ => None,
        };
        let tile = by_uuid.or(device.subindex);
        Managed { api: device.api, card, tile, memories: OnceCell::new(), fabric: OnceCell::new() }
    }

    fn card(&self) -> Reading<&Card> {
        self.card.clone()
    }

    fn owns(&self, on_subdevice: u8, subdevice: u32) -> bool {
        self.tile.is_none_or(|tile| on_subdevice != 0 && subdevice == tile)
    }

    /// The device's own modules, of which there is one at least.
    fn memories(&self) -> Reading<&Vec<(zes_mem_properties_t, zes_mem_state_t)>> {
        once(&self.memories, || {
            let mut modules = self.api.sysman_memories(self.card()?.handle)?;
            modules.retain(|(module, _)| {
                module.location == ZES_MEM_LOC_DEVICE && self.owns(module.onSubdevice, module.subdeviceId)
            });
            if modules.is_empty() { Err(Missing::other("Sysman lists no memory on the device")) } else { Ok(modules) }
        })
    }

    fn summed(&self, field: fn(&zes_mem_state_t) -> u64) -> Reading<u64> {
        Ok(self.memories()?.iter().map(|(_, state)| field(state)).fold(0, u64::saturating_add))
    }

    fn ecc_state(&self) -> Reading<String> {
        let card = self.card()?;
        Ok(match *once(&card.ecc_state, || self.api.ecc_state(card.handle))? {
            ZES_DEVICE_ECC_STATE_UNAVAILABLE => "unavailable".into(),
            ZES_DEVICE_ECC_STATE_ENABLED => "enabled".into(),
            ZES_DEVICE_ECC_STATE_DISABLED => "disabled".into(),
            other => other.to_string(),
        })
    }

    fn reset_reasons(&self) -> Reading<Vec<String>> {
        let card = self.card()?;
        Ok(flag_names(*once(&card.reset_reasons, || self.api.reset_reasons(card.handle))?, &["wedged", "repair"]))
    }

    fn errors(&self, kind: zes_ras_error_type_t) -> Reading<u64> {
        let card = self.card()?;
        let sets = once(&card.error_sets, || self.api.error_sets(card.handle))?.iter().filter(|(own, _)| *own == kind);
        let counts = sets.flat_map(|(_, state)| HARDWARE_ERRORS.map(|category| state.category[category as usize]));
        counts.reduce(u64::saturating_add).ok_or_else(Missing::not_applicable)
    }

    fn temperature(&self) -> Reading<f64> {
        let card = self.card()?;
        let readings = once(&card.temperatures, || self.api.temperatures(card.handle))?.iter().copied();
        readings.filter(|reading| reading.is_finite()).reduce(f64::max).ok_or_else(Missing::not_applicable)
    }

    fn fabric(&self) -> Reading<&FabricIds> {
        once(&self.fabric, || {
            let (mut own, mut remote) = (BTreeSet::new(), Vec::new());
            for (port, state) in self.api.fabric_ports(self.card()?.handle)? {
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
    read from device: &Managed;
    group("ze.sysman.", "Level Zero Sysman", "zesDevice*, zesMemory*, zesFabricPort*") {
        SYSMAN_SERIAL_NUMBER: String = ("serialNumber", Text, "Sysman serial number").serial_number()
            => device.card()?.serial.as_str();
        SYSMAN_SIZE: u64 = ("size", Bytes, "Sysman memory size").remark("summed over the device's modules")
            => device.summed(|state| state.size)?;
        SYSMAN_PHYSICAL_SIZE: u64 = ("physicalSize", Bytes, "Sysman physical memory size").remark("0 is unknown")
            => device.memories()?.iter().map(|(module, _)| module.physicalSize).fold(0, u64::saturating_add);
        SYSMAN_FREE: u64 = ("free", Bytes, "Sysman free memory").volatile()
            => device.summed(|state| state.free)?;
        SYSMAN_BUS_WIDTH: Vec<i32> = ("busWidth", Count, "Sysman bus widths").remark("of each module; -1 is unknown")
            => device.memories()?.iter().map(|(module, _)| module.busWidth).collect::<Vec<_>>();
        SYSMAN_FABRIC_IDS: Vec<u32> = ("fabricIds", Count, "Xe Link fabric IDs").identifying()
            => device.fabric()?.own.clone();
        SYSMAN_REMOTE_FABRIC_IDS: Vec<u32> = ("remoteFabricIds", Count, "Xe Link remote IDs")
            .remark("of each link that is up").identifying() => device.fabric()?.remote.clone();
        SYSMAN_ECC_STATE: String = ("eccState", Text, "Sysman ECC state").remark("enabled, disabled or unavailable")
            => device.ecc_state()?;
    }
    group("ze.sysman.", "Level Zero Sysman", "zesDeviceGetState, zesRas*, zesTemperature*") {
        SYSMAN_RESET: Vec<String> = ("reset", Text, "Needs a reset for").remark("wedged or repair").volatile()
            => device.reset_reasons()?;
        SYSMAN_CORRECTABLE: u64 = ("ras.correctable", Count, "RAS correctable errors")
            .remark("of the card's hardware").volatile() => device.errors(ZES_RAS_ERROR_TYPE_CORRECTABLE)?;
        SYSMAN_UNCORRECTABLE: u64 = ("ras.uncorrectable", Count, "RAS uncorrectable errors")
            .remark("of the card's hardware").volatile() => device.errors(ZES_RAS_ERROR_TYPE_UNCORRECTABLE)?;
        SYSMAN_TEMPERATURE: f64 = ("temperature", Celsius, "Sysman temperature")
            .remark("of the hottest tile; it can read 0 without privileges").volatile() => device.temperature()?;
    }
}
