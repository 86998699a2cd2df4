//! Windows' list of devices, through SetupAPI. Reading it wakes no device.
#![allow(unsafe_code)]

use std::ptr::{null, null_mut};

use windows_sys::Win32::Devices::DeviceAndDriverInstallation::*;
use windows_sys::Win32::Foundation::{DEVPROPKEY, INVALID_HANDLE_VALUE};
use windows_sys::core::GUID;

use super::text::{narrow, wide};

/// Room for any property that gpuq reads, in UTF-16 units.
const MAX_TEXT_LENGTH: usize = 2048;

pub struct DeviceList(HDEVINFO);

pub struct Device<'a> {
    list: &'a DeviceList,
    data: SP_DEVINFO_DATA,
}

impl DeviceList {
    /// The PCI devices of every class, since one with no driver has no class.
    pub fn on_pci() -> DeviceList {
        // SAFETY: it reads one string.
        DeviceList(unsafe {
            SetupDiGetClassDevsW(null(), wide("PCI").as_ptr(), null_mut(), DIGCF_ALLCLASSES | DIGCF_PRESENT)
        })
    }

    pub fn of_class(class: &GUID) -> DeviceList {
        // SAFETY: it reads one GUID.
        DeviceList(unsafe { SetupDiGetClassDevsW(class, null(), null_mut(), DIGCF_PRESENT) })
    }

    fn is_open(&self) -> bool {
        self.0 != INVALID_HANDLE_VALUE as HDEVINFO
    }

    pub fn devices(&self) -> impl Iterator<Item = Device<'_>> {
        (0..).map_while(|position| {
            let mut data = SP_DEVINFO_DATA { cbSize: size_of::<SP_DEVINFO_DATA>() as u32, ..Default::default() };
            // SAFETY: the list is open, and it fills one struct that gives its own size.
            let exists = self.is_open() && unsafe { SetupDiEnumDeviceInfo(self.0, position, &mut data) } != 0;
            exists.then_some(Device { list: self, data })
        })
    }
}

impl Drop for DeviceList {
    fn drop(&mut self) {
        if self.is_open() {
            // SAFETY: the list is open, and no device of it is left.
            unsafe { SetupDiDestroyDeviceInfoList(self.0) };
        }
    }
}

/// `call` gets a buffer and its size in bytes, and says whether it filled it.
fn filled(call: impl FnOnce(*mut u8, u32) -> bool) -> Option<Vec<u16>> {
    let mut units = vec![0; MAX_TEXT_LENGTH];
    call(units.as_mut_ptr().cast(), size_of_val(&units[..]) as u32).then_some(units)
}

impl Device<'_> {
    /// As `PCI\VEN_10DE&DEV_2684&SUBSYS_16F310DE&REV_A1\4&2283F625&0&0019`.
    pub fn instance(&self) -> Option<String> {
        // SAFETY: it writes as many units as it is told at most.
        let units = filled(|out, size| unsafe { SetupDiGetDeviceInstanceIdW(self.list.0, &self.data, out.cast(), size / 2, null_mut()) } != 0);
        Some(narrow(&units?))
    }

    /// One of the properties that were once in the registry. Each item of a list is on a line of its own.
    pub fn setting(&self, which: SETUP_DI_REGISTRY_PROPERTY) -> Option<String> {
        // SAFETY: it writes as many bytes as it is told at most.
        let units = filled(|out, size| unsafe {
            SetupDiGetDeviceRegistryPropertyW(self.list.0, &self.data, which, null_mut(), out, size, null_mut()) != 0
        });
        Some(String::from_utf16_lossy(&units?).trim_end_matches('\0').replace('\0', "\n"))
            .filter(|text| !text.is_empty())
    }

    fn property(&self, key: &DEVPROPKEY) -> Option<Vec<u16>> {
        // SAFETY: it reads one key, and writes one type and as many bytes as it is told at most.
        filled(|out, size| unsafe { SetupDiGetDevicePropertyW(self.list.0, &self.data, key, &mut 0, out, size, null_mut(), 0) } != 0)
    }

    pub fn text(&self, key: &DEVPROPKEY) -> Option<String> {
        Some(narrow(&self.property(key)?)).filter(|text| !text.is_empty())
    }

    pub fn number(&self, key: &DEVPROPKEY) -> Option<u32> {
        self.word(key, 0)
    }

    /// The 32-bit word at this position in a binary property.
    pub fn word(&self, key: &DEVPROPKEY, position: usize) -> Option<u32> {
        self.property(key).map(|units| u32::from(units[2 * position]) | u32::from(units[2 * position + 1]) << 16)
    }
}
