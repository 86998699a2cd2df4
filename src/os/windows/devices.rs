//! Reads the Windows device list through SetupAPI. Reading the list does not wake any device.
#![allow(unsafe_code)]

use std::ptr::{null, null_mut};

use windows_sys::Win32::Devices::DeviceAndDriverInstallation::*;
use windows_sys::Win32::Foundation::{DEVPROPKEY, INVALID_HANDLE_VALUE};
use windows_sys::core::GUID;

use super::text::{narrow, wide};

/// The buffer length in UTF-16 code units, which is enough for every property that gpuq reads.
const MAX_TEXT_LENGTH: usize = 2048;

pub struct DeviceList(HDEVINFO);

pub struct Device<'a> {
    list: &'a DeviceList,
    data: SP_DEVINFO_DATA,
}

impl DeviceList {
    /// Lists the PCI devices of all setup classes, because a device without a driver has no class.
    pub fn on_pci() -> DeviceList {
        // SAFETY: the enumerator name is a NUL-terminated UTF-16 string that outlives the call. The class and the
        // window handle may be null.
        DeviceList(unsafe {
            SetupDiGetClassDevsW(null(), wide("PCI").as_ptr(), null_mut(), DIGCF_ALLCLASSES | DIGCF_PRESENT)
        })
    }

    pub fn of_class(class: &GUID) -> DeviceList {
        // SAFETY: `class` is a valid reference to a GUID. The enumerator name and the window handle may be null.
        DeviceList(unsafe { SetupDiGetClassDevsW(class, null(), null_mut(), DIGCF_PRESENT) })
    }

    fn is_open(&self) -> bool {
        self.0 != INVALID_HANDLE_VALUE as HDEVINFO
    }

    pub fn devices(&self) -> impl Iterator<Item = Device<'_>> {
        (0..).map_while(|position| {
            let mut data = SP_DEVINFO_DATA { cbSize: size_of::<SP_DEVINFO_DATA>() as u32, ..Default::default() };
            // SAFETY: the call is made only if the list handle is valid. It writes only to `data`, whose `cbSize` field
            // holds the correct size.
            let exists = self.is_open() && unsafe { SetupDiEnumDeviceInfo(self.0, position, &mut data) } != 0;
            exists.then_some(Device { list: self, data })
        })
    }
}

impl Drop for DeviceList {
    fn drop(&mut self) {
        if self.is_open() {
            // SAFETY: the list handle is valid, and no `Device` can use it afterward, because each one borrows the
            // list.
            unsafe { SetupDiDestroyDeviceInfoList(self.0) };
        }
    }
}

/// Passes a new buffer and its size in bytes to `call`. Returns the buffer if `call` returns true (success).
fn read_buffer(call: impl FnOnce(*mut u8, u32) -> bool) -> Option<Vec<u16>> {
    let mut units = vec![0; MAX_TEXT_LENGTH];
    call(units.as_mut_ptr().cast(), size_of_val(&units[..]) as u32).then_some(units)
}

impl Device<'_> {
    /// Returns the device instance ID, such as `PCI\VEN_10DE&DEV_2684&SUBSYS_16F310DE&REV_A1\4&2283F625&0&0019`.
    pub fn instance(&self) -> Option<String> {
        // SAFETY: the borrowed list is open, and the call writes at most `size / 2` UTF-16 code units to `out`, which
        // has `size` bytes.
        let units = read_buffer(|out, size| unsafe {
            SetupDiGetDeviceInstanceIdW(self.list.0, &self.data, out.cast(), size / 2, null_mut()) != 0
        });
        Some(narrow(&units?))
    }

    /// Returns a legacy registry property (`SPDRP_*`) as text. The items of a list are separated by newlines.
    pub fn legacy_property(&self, which: SETUP_DI_REGISTRY_PROPERTY) -> Option<String> {
        // SAFETY: the borrowed list is open, and the call writes at most `size` bytes to `out`, which has that size.
        let units = read_buffer(|out, size| unsafe {
            SetupDiGetDeviceRegistryPropertyW(self.list.0, &self.data, which, null_mut(), out, size, null_mut()) != 0
        });
        Some(String::from_utf16_lossy(&units?).trim_end_matches('\0').replace('\0', "\n"))
            .filter(|text| !text.is_empty())
    }

    fn property(&self, key: &DEVPROPKEY) -> Option<Vec<u16>> {
        // SAFETY: the borrowed list is open, and `key` is a valid reference. The call writes the property type to a
        // temporary integer, and at most `size` bytes to `out`, which has that size.
        read_buffer(|out, size| unsafe {
            SetupDiGetDevicePropertyW(self.list.0, &self.data, key, &mut 0, out, size, null_mut(), 0) != 0
        })
    }

    pub fn text(&self, key: &DEVPROPKEY) -> Option<String> {
        Some(narrow(&self.property(key)?)).filter(|text| !text.is_empty())
    }

    pub fn number(&self, key: &DEVPROPKEY) -> Option<u32> {
        self.word(key, 0)
    }

    /// Returns one 32-bit word of a binary property. `position` is counted in words.
    pub fn word(&self, key: &DEVPROPKEY, position: usize) -> Option<u32> {
        self.property(key).map(|units| u32::from(units[2 * position]) | u32::from(units[2 * position + 1]) << 16)
    }
}
