//! `Device`, the GPU or MIG slice from which the NVML keys are read.

use std::cell::OnceCell;

use nvml_wrapper_sys::bindings::{
    nvmlDeviceAttributes_t, nvmlIntNvLinkDeviceType_enum_NVML_NVLINK_DEVICE_TYPE_SWITCH as NVLINK_TO_SWITCH,
    nvmlPciInfo_t, nvmlUtilization_t,
};

use super::api::{Api, Handle, INVALID_ARGUMENT, Memory, ProcessUsage, RemappedRows};
use crate::backend::call::{Outcome, device_count, once, text};
use crate::model::{Missing, Reading};

pub const NOT_SUPPORTED: i64 = 3;
const NOT_FOUND: i64 = 6;
/// The maximum number of NVLinks to query, which is twice the number on a B200. The loop normally ends earlier, because
/// NVML returns "invalid argument" after the GPU's last link.
const MAX_NVLINKS: u32 = 36;

pub struct Device<'a> {
    pub api: &'a Api<'a>,
    pub handle: Handle,
    pub index: u32,
    /// The index of this MIG slice within its GPU. `None` for a whole GPU.
    pub subindex: Option<u32>,
    pub driver_version: &'a Outcome<String>,
    cache: Cache,
}

/// The results of the calls that several keys share, so that each call is made only once.
#[derive(Default)]
struct Cache {
    pci: OnceCell<Outcome<nvmlPciInfo_t>>,
    mig_mode: OnceCell<Outcome<u32>>,
    memory: OnceCell<Outcome<Memory>>,
    processes: OnceCell<Outcome<Vec<ProcessUsage>>>,
    remapped_rows: OnceCell<Outcome<RemappedRows>>,
    utilization: OnceCell<Outcome<nvmlUtilization_t>>,
    fabric: OnceCell<Outcome<(u32, u32)>>,
    nvlinks: OnceCell<Outcome<NvLinks>>,
}

/// A summary of a GPU's NVLinks.
#[derive(Default)]
pub struct NvLinks {
    pub active: u32,
    /// The number of links that exist but are not active.
    pub inactive: u32,
    pub to_switch: u32,
    /// The PCI address at the remote end of each active link that does not lead to an NVSwitch.
    pub to_gpus: Vec<String>,
}

impl<'a> Device<'a> {
    pub fn open(api: &'a Api<'a>, index: u32, driver_version: &'a Outcome<String>) -> Outcome<Device<'a>> {
        let handle = api.device(index)?;
        Ok(Device { api, handle, index, subindex: None, driver_version, cache: Cache::default() })
    }

    /// Returns the range of indices that this GPU's MIG slices can have. The range is empty unless MIG is enabled.
    pub fn slice_indices(&self) -> Outcome<std::ops::Range<u32>> {
        match self.mig_mode() {
            Ok(1) => Ok(0..device_count("nvmlDeviceGetMaxMigDeviceCount", self.api.max_mig_devices(self.handle)?)?),
            Ok(_) | Err(_) => Ok(0..0),
        }
    }

    /// Returns the MIG slice with the given index, or `None` if there is no such slice.
    pub fn slice(&self, number: u32) -> Outcome<Option<Device<'a>>> {
        match self.api.mig_device(self.handle, number) {
            Ok(handle) => Ok(Some(Device { handle, subindex: Some(number), cache: Cache::default(), ..*self })),
            Err(error) if error.code() == Some(NOT_FOUND) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn clear_cache(&mut self) {
        self.cache = Cache::default();
    }

    pub fn pci(&self) -> Outcome<&nvmlPciInfo_t> {
        once(&self.cache.pci, || self.api.pci(self.handle))
    }

    pub fn mig_mode(&self) -> Outcome<u32> {
        once(&self.cache.mig_mode, || Ok(self.api.mig_mode(self.handle)?.0)).copied()
    }

    pub fn memory(&self) -> Outcome<&Memory> {
        once(&self.cache.memory, || self.api.memory(self.handle))
    }

    /// Returns the processes that have a compute context on the device.
    pub fn processes(&self) -> Outcome<&Vec<ProcessUsage>> {
        once(&self.cache.processes, || self.api.compute_processes(self.handle, self.has_long_process_struct()))
    }

    /// Returns whether the driver's per-process struct has an extra field. The first 535 drivers for Linux added the
    /// field, and 535.98 removed it again.
    ///
    /// That version check would be wrong on Windows, where 535.98 still has the field. On Windows, the field is
    /// detected from the symbols that the library exports.
    pub fn has_long_process_struct(&self) -> bool {
        if cfg!(windows) {
            return self.api.has_symbols_of_long_process_struct();
        }
        let release = |version: &String| version.strip_prefix("535.")?.split('.').next()?.parse::<u32>().ok();
        self.driver_version.as_ref().ok().and_then(release).is_some_and(|release| release < 98)
    }

    pub fn remapped_rows(&self) -> Outcome<&RemappedRows> {
        once(&self.cache.remapped_rows, || self.api.remapped_rows(self.handle))
    }

    pub fn fabric(&self) -> Outcome<(u32, u32)> {
        once(&self.cache.fabric, || self.api.fabric(self.handle)).copied()
    }

    pub fn fabric_health(&self) -> Reading<u32> {
        const JOINED: (u32, u32) = (3, 0);
        if self.fabric().is_ok_and(|fabric| fabric == JOINED) {
            Ok(self.api.fabric_health(self.handle)?)
        } else {
            Err(Missing::not_applicable())
        }
    }

    /// Returns whether one of the compute processes is an MPS server. The process names that NVML returns are used only
    /// for this check, and are not reported.
    pub fn has_mps_server(&self) -> Outcome<bool> {
        let names: Vec<_> = self.processes()?.iter().map(|&(id, _)| self.api.process_name(id)).collect();
        if names.iter().flatten().any(|name| name.ends_with("nvidia-cuda-mps-server")) {
            return Ok(true);
        }
        names.into_iter().find_map(Result::err).map_or(Ok(false), Err)
    }

    pub fn compute_capability(&self) -> Outcome<String> {
        self.api.compute_capability(self.handle).map(|(major, minor)| format!("{major}.{minor}"))
    }

    pub fn slice_attributes(&self) -> Reading<nvmlDeviceAttributes_t> {
        match self.subindex {
            Some(_) => Ok(self.api.attributes(self.handle)?),
            None => Err(Missing::not_applicable()),
        }
    }

    pub fn utilization(&self) -> Outcome<&nvmlUtilization_t> {
        once(&self.cache.utilization, || self.api.utilization(self.handle))
    }

    pub fn field(&self, id: u32) -> Reading<u64> {
        self.api.field(self.handle, id)?.ok_or_else(|| Missing::driver_lacks(&format!("NVML's field {id}")))
    }

    pub fn recovery_action(&self) -> Reading<u32> {
        const FIELD: u32 = 230;
        let action = self.api.field(self.handle, FIELD)?.ok_or_else(|| Missing::driver_lacks("a recovery action"))?;
        Ok(action as u32)
    }

    /// Returns the count of one kind of NVLink error, summed over all links. Newer drivers report the sum in the field
    /// `total_field`. With older drivers, the per-link `counter` is read for each link.
    pub fn nvlink_errors(&self, total_field: u32, counter: u32) -> Reading<u64> {
        let links = self.nvlinks()?;
        if links.active == 0 {
            return Err(Missing::not_applicable());
        }
        if let Ok(Some(total)) = self.api.field(self.handle, total_field) {
            return Ok(total);
        }
        let counts = (0..links.active + links.inactive).map(|link| self.api.nvlink_errors(self.handle, link, counter));
        Ok(counts.collect::<Outcome<Vec<_>>>()?.into_iter().fold(0, u64::saturating_add))
    }

    pub fn nvlinks(&self) -> Outcome<&NvLinks> {
        once(&self.cache.nvlinks, || {
            let mut links = NvLinks::default();
            for link in 0..MAX_NVLINKS {
                match self.api.nvlink_state(self.handle, link) {
                    Ok(0) => {
                        links.inactive += 1;
                        continue;
                    }
                    Ok(_) => links.active += 1,
                    Err(error) if error.code() == Some(NOT_SUPPORTED) => continue,
                    Err(error) if error.code() == Some(INVALID_ARGUMENT) => break,
                    Err(error) => return Err(error),
                }
                if self.api.nvlink_remote_type(self.handle, link)? == NVLINK_TO_SWITCH {
                    links.to_switch += 1;
                } else {
                    links.to_gpus.push(text(&self.api.nvlink_remote_pci(self.handle, link)?.busId));
                }
            }
            Ok(links)
        })
    }
}
