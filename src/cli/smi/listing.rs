//! Finds the GPUs that `gpuq smi` lists: those of one vendor, numbered as that vendor's visibility variable counts them.

use std::time::Duration;

use anyhow::Result;

use crate::keys::{self, nvml};
use crate::{DeviceReport, KeyInfo, PciAddress, Selection, Snapshot, Status, Survey, Vendor, diagnosis, vendor_spec};

/// nvidia-smi's exit codes. Those for a driver's errors are the same numbers as NVML's error codes.
pub const NOT_FOUND: u8 = 6;
const DRIVER_NOT_LOADED: u8 = 9;
const NO_LIBRARY: u8 = 12;
pub const OTHER_ERROR: u8 = 255;

/// The keys that `-i` compares, besides the PCI address.
const ID_KEYS: [(&KeyInfo, &KeyInfo); 2] =
    [(nvml::UUID.info(), keys::UUID.info()), (nvml::SERIAL.info(), keys::SERIAL.info())];

pub struct Listing {
    pub snapshot: Snapshot,
    /// `None` if the machine has no GPU.
    pub vendor: Option<Vendor>,
}

/// What to read on NVIDIA GPUs, and on other GPUs.
#[derive(Default)]
pub struct Keys {
    pub nvidia: Vec<&'static KeyInfo>,
    pub other: Vec<&'static KeyInfo>,
}

impl Keys {
    pub fn add_ids(&mut self) {
        self.extend(ID_KEYS.map(|(nvidia, other)| (Some(nvidia), Some(other))));
    }

    pub fn extend(&mut self, pairs: impl IntoIterator<Item = (Option<&'static KeyInfo>, Option<&'static KeyInfo>)>) {
        for (nvidia, other) in pairs {
            self.nvidia.extend(nvidia);
            self.other.extend(other);
        }
    }
}

impl Listing {
    /// Surveys the GPUs of `vendor`, or of the machine's main vendor. If that may be NVIDIA, NVML starts immediately.
    pub fn take(mut vendor: Option<Vendor>, keys: &Keys, timeout: Duration) -> Result<Listing> {
        let run = |survey: Survey| survey.and(&[&keys::INTEGRATED]).timeout(timeout).with_all_visible().run();
        if vendor.is_none_or(|vendor| vendor == Vendor::Nvidia) {
            let only_nvml = Selection { backends: vec![nvml::BACKEND], ..Selection::default() };
            let snapshot = run(Survey::of(&keys.nvidia).enough_for(&only_nvml))?;
            if vendor.or_else(|| main_vendor(&snapshot)) == Some(Vendor::Nvidia) {
                return Ok(Listing { snapshot, vendor: Some(Vendor::Nvidia) });
            }
        }
        // Only Linux's kernel reports enough without a runtime.
        let survey = if cfg!(windows) { Survey::of(&keys.other) } else { Survey::glance_at(&keys.other) };
        let snapshot = run(vendor_spec::all().fold(survey, |survey, one| survey.and(one.visibility.numbering_keys)))?;
        vendor = vendor.or_else(|| main_vendor(&snapshot));
        Ok(Listing { snapshot, vendor })
    }

    pub fn of(snapshot: Snapshot) -> Listing {
        Listing { vendor: main_vendor(&snapshot), snapshot }
    }

    pub fn is_nvidia(&self) -> bool {
        self.vendor == Some(Vendor::Nvidia)
    }

    /// Returns the GPUs with their indices, in that order.
    pub fn all(&self) -> Vec<(u32, &DeviceReport)> {
        let Some(vendor) = self.vendor else { return Vec::new() };
        let mut gpus = vendor_spec::of(vendor).map_or(Vec::new(), |spec| (spec.visibility.numbering)(&self.snapshot));
        if gpus.is_empty() && !self.is_nvidia() {
            // Without a compute driver or runtime, no variable selects these GPUs. Discrete GPUs are listed first.
            let mut found: Vec<_> = self.snapshot.gpus_of(vendor).filter(|gpu| gpu.is_gpu()).collect();
            found.sort_by_key(|gpu| diagnosis::is_integrated(&self.snapshot, gpu));
            gpus = (0..).zip(found).collect();
        }
        gpus.sort_by_key(|&(index, _)| index);
        gpus
    }

    /// Returns the GPUs that `-i` names. Like nvidia-smi, this ignores an ID that names no GPU.
    pub fn selected(&self, ids: Option<&str>) -> Vec<(u32, &DeviceReport)> {
        let (all, mut selected) = (self.all(), Vec::new());
        let Some(ids) = ids else { return all };
        for id in ids.split(',') {
            let is_named = |&&(index, gpu): &&(u32, &DeviceReport)| {
                let mut values = ID_KEYS.iter().flat_map(|(a, b)| [a, b]).filter_map(|key| gpu.facts.value(key));
                id.parse() == Ok(index)
                    || PciAddress::parse(id).is_some_and(|address| gpu.address() == Some(address))
                    || values.any(|value| value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(id)))
            };
            let new = all.iter().filter(is_named).filter(|(index, _)| selected.iter().all(|(other, _)| other != index));
            selected.extend(new.copied().collect::<Vec<_>>());
        }
        selected
    }

    /// Returns nvidia-smi's exit code and a message, if the vendor's GPUs could not all be queried.
    pub fn failure(&self) -> Option<(u8, String)> {
        let is_needed =
            |name: &str| crate::Backend::named(name).is_some_and(|one| self.vendor.is_none_or(|own| one.covers(own)));
        let failure = self.snapshot.failures().find(|report| is_needed(&report.name));
        let nvml = self.snapshot.report(nvml::BACKEND).filter(|_| self.is_nvidia() && self.all().is_empty());
        let report = failure.or(nvml)?;
        let code = match report.code.filter(|_| self.is_nvidia()) {
            Some(code @ (4 | 8 | 9 | 10 | 14 | 15 | 18)) => code as u8,
            _ if report.status == Status::NotInstalled && self.snapshot.gpus.is_empty() => DRIVER_NOT_LOADED,
            _ if report.status == Status::NotInstalled => NO_LIBRARY,
            None if report.status == Status::NoDevices => return None,
            _ => OTHER_ERROR,
        };
        Some((code, report.summary()))
    }
}

/// Returns the first of NVIDIA, AMD and Intel that has a discrete GPU, or else the vendor of any GPU. An accessible GPU
/// takes precedence, because a container may have been given only another vendor's GPU.
fn main_vendor(snapshot: &Snapshot) -> Option<Vendor> {
    let order = |gpu: &&DeviceReport| {
        let position = [Vendor::Nvidia, Vendor::Amd, Vendor::Intel].iter().position(|&vendor| vendor == gpu.vendor());
        let is_withheld = crate::Standing::of(snapshot, gpu) == crate::Standing::Withheld;
        (is_withheld, diagnosis::is_integrated(snapshot, gpu), position.is_none(), position)
    };
    snapshot.cards().filter(|gpu| gpu.is_gpu()).min_by_key(order).map(DeviceReport::vendor)
}
