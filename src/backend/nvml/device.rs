//! What NVML's rows read from: a card, or one of its MIG slices.

use std::cell::OnceCell;

use nvml_wrapper_sys::bindings::{
    nvmlDeviceAttributes_t, nvmlIntNvLinkDeviceType_enum_NVML_NVLINK_DEVICE_TYPE_SWITCH as NVLINK_TO_SWITCH,
    nvmlPciInfo_t,
};

use super::api::{Api, Handle, INVALID_ARGUMENT, Memory, RemappedRows, Running};
use crate::backend::call::{Outcome, device_count, once, text};
use crate::model::{Missing, Reading};

pub const NOT_SUPPORTED: i64 = 3;
const NOT_FOUND: i64 = 6;
/// Twice what a B200 has. NVML refuses a number past the card's last link.
const MAX_NVLINKS: u32 = 36;

pub struct Device<'a> {
    pub api: &'a Api<'a>,
    pub handle: Handle,
    pub index: u32,
    /// Its number on its card, if it is a MIG slice.
    pub subindex: Option<u32>,
    pub driver_version: &'a Outcome<String>,
    answers: Answers,
}

/// The answers that several rows share.
#[derive(Default)]
struct Answers {
    pci: OnceCell<Outcome<nvmlPciInfo_t>>,
    mig_mode: OnceCell<Outcome<u32>>,
    memory: OnceCell<Outcome<Memory>>,
    processes: OnceCell<Outcome<Vec<Running>>>,
    remapped_rows: OnceCell<Outcome<RemappedRows>>,
    fabric: OnceCell<Outcome<(u32, u32)>>,
    nvlinks: OnceCell<Outcome<NvLinks>>,
}

/// The links that are up.
#[derive(Default)]
pub struct NvLinks {
    pub active: u32,
    /// The links that exist and are not up.
    pub inactive: u32,
    pub to_switch: u32,
    /// The address at the far end of each of the others.
    pub to_gpus: Vec<String>,
}

impl<'a> Device<'a> {
    pub fn card(api: &'a Api<'a>, index: u32, driver_version: &'a Outcome<String>) -> Outcome<Device<'a>> {
        Ok(Device {
            api,
            handle: api.device(index)?,
            index,
            subindex: None,
            driver_version,
            answers: Answers::default(),
        })
    }

    /// The numbers that this card's MIG slices can have.
    pub fn slice_numbers(&self) -> Outcome<std::ops::Range<u32>> {
        match self.mig_mode() {
            Ok(1) => Ok(0..device_count("nvmlDeviceGetMaxMigDeviceCount", self.api.most_mig_devices(self.handle)?)?),
            Ok(_) | Err(_) => Ok(0..0),
        }
    }

    /// `None` where no slice has that number.
    pub fn slice(&self, number: u32) -> Outcome<Option<Device<'a>>> {
        match self.api.mig_device(self.handle, number) {
            Ok(handle) => Ok(Some(Device { handle, subindex: Some(number), answers: Answers::default(), ..*self })),
            Err(error) if error.code() == Some(NOT_FOUND) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn forget_answers(&mut self) {
        self.answers = Answers::default();
    }

    pub fn pci(&self) -> Outcome<&nvmlPciInfo_t> {
        once(&self.answers.pci, || self.api.pci(self.handle))
    }

    pub fn mig_mode(&self) -> Outcome<u32> {
        once(&self.answers.mig_mode, || self.api.mig_mode(self.handle)).copied()
    }

    pub fn memory(&self) -> Outcome<&Memory> {
        once(&self.answers.memory, || self.api.memory(self.handle))
    }

    /// Those that have a compute context.
    pub fn processes(&self) -> Outcome<&Vec<Running>> {
        once(&self.answers.processes, || self.api.compute_processes(self.handle, self.has_long_process_struct()))
    }

    /// The first drivers of series 535 added a field to it, and 535.98 took that out again.
    ///
    /// Windows' drivers have other numbers: 535.98 there has the field.
    pub fn has_long_process_struct(&self) -> bool {
        if cfg!(windows) {
            return self.api.has_symbols_of_long_process_struct();
        }
        let release = |version: &String| version.strip_prefix("535.")?.split('.').next()?.parse::<u32>().ok();
        self.driver_version.as_ref().ok().and_then(release).is_some_and(|release| release < 98)
    }

    pub fn remapped_rows(&self) -> Outcome<&RemappedRows> {
        once(&self.answers.remapped_rows, || self.api.remapped_rows(self.handle))
    }

    pub fn fabric(&self) -> Outcome<(u32, u32)> {
        once(&self.answers.fabric, || self.api.fabric(self.handle)).copied()
    }

    pub fn fabric_health(&self) -> Reading<u32> {
        const JOINED: (u32, u32) = (3, 0);
        if self.fabric().is_ok_and(|fabric| fabric == JOINED) {
            Ok(self.api.fabric_health(self.handle)?)
        } else {
            Err(Missing::not_applicable())
        }
    }

    /// Of the processes' names this alone is kept.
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

    pub fn recovery_action(&self) -> Reading<u32> {
        const FIELD: u32 = 230;
        let action = self.api.field(self.handle, FIELD)?.ok_or_else(|| Missing::driver_lacks("a recovery action"))?;
        Ok(action as u32)
    }

    /// Returns one kind of error, summed over the links. One call reads the total, and older drivers count by link.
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
        once(&self.answers.nvlinks, || {
            let mut links = NvLinks::default();
            for link in 0..MAX_NVLINKS {
                match self.api.nvlink_is_active(self.handle, link) {
                    Ok(true) => links.active += 1,
                    Ok(false) => {
                        links.inactive += 1;
                        continue;
                    }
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
