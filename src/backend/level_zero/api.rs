//! A safe wrapper around the Level Zero and Sysman calls that gpuq makes.
//!
//! Each call chains at most one extension struct through `pNext`, because release 22 of Intel's driver hangs if two are
//! chained.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use super::bindings::*;
use crate::backend::call::{Caller, Outcome, call, filled, plausible, text};
use crate::backend::protocol::MAX_DEVICES;
use crate::backend::reporter::Reporter;

const MEANINGS: &[(i64, &str)] = &[
    (0x7000_0001, "device lost"),
    (0x7000_0002, "out of host memory"),
    (0x7001_0000, "insufficient permissions"),
    (0x7001_0001, "not available"),
    (0x7002_0000, "dependency unavailable"),
    (0x7800_0001, "uninitialized"),
    (0x7800_0002, "unsupported version"),
    (0x7800_0003, "unsupported feature"),
    (0x7800_0004, "invalid argument"),
];

/// The largest extension count that is accepted as plausible. Release 26 of Intel's driver has 62 extensions.
const MAX_EXTENSIONS: u32 = 1024;

pub struct Api<'a> {
    library: Library,
    caller: Caller<'a>,
}

// Only this module creates the three handle types below, so every handle comes from the library.
#[derive(Clone, Copy)]
pub struct Driver(ze_driver_handle_t);
#[derive(Clone, Copy)]
pub struct Device(ze_device_handle_t);
#[derive(Clone, Copy)]
pub struct SysmanDevice(zes_device_handle_t);

impl Driver {
    pub fn handle(self) -> usize {
        self.0 as usize
    }
}

impl Device {
    pub fn handle(self) -> usize {
        self.0 as usize
    }
}

/// Builds a zeroed struct with its `stype` tag set. If an extension struct is given, `pNext` points to it.
macro_rules! tagged {
    ($struct:ident, $stype:expr $(, $extension:expr)?) => {
        $struct { stype: $stype, $(pNext: (&raw mut $extension).cast(),)? ..Default::default() }
    };
}

/// Calls a function that lists items: first to get the count, then to get the items. A single call with a large buffer
/// would not work, because release 22 of Intel's driver does not then write back the real number of items.
macro_rules! list {
    ($api:expr, $function:ident($($parent:expr)?), $blank:expr) => {
        list!($api, $function($($parent)?), MAX_DEVICES, |_| $blank)
    };
    ($api:expr, $function:ident($($parent:expr)?), $max:expr, $blank_at:expr) => {
        two_calls(stringify!($function), $max, $blank_at, |count, items| {
            call!($api, $function($($parent,)? count, items))
        })
    };
}

fn two_calls<T>(
    name: &'static str,
    max: u32,
    blank_at: impl FnMut(usize) -> T,
    call: impl Fn(&mut u32, *mut T) -> Outcome<()>,
) -> Outcome<Vec<T>> {
    let mut count = plausible(name, filled(0, |count| call(count, null_mut()))?, max)?;
    let mut items: Vec<T> = (0..count as usize).map(blank_at).collect();
    if count > 0 {
        call(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

macro_rules! device_getters {
    ($($method:ident = $function:ident($struct:ident, $stype:ident);)*) => {$(
        pub fn $method(&self, device: Device) -> Outcome<$struct> {
            // SAFETY: the handle came from the library, and the call fills one struct, whose `stype` matches its type.
            filled(tagged!($struct, $stype), |out| unsafe { call!(self, $function(device.0, out)) })
        }
    )*};
}

impl<'a> Api<'a> {
    pub fn new(library: libloading::Library, reporter: &'a Reporter) -> Api<'a> {
        // SAFETY: the function types were generated from the headers. Every symbol is optional, so loading cannot fail.
        let library = unsafe { Library::from_library(library) }.expect("every symbol is optional");
        Api { library, caller: Caller { reporter, meanings: MEANINGS } }
    }

    /// Initializes Level Zero and returns its drivers. With a new loader and an old driver, `zeInitDrivers` fails while
    /// `zeInit` works, so `zeInit` is the fallback.
    pub fn drivers(&self) -> Outcome<Vec<Driver>> {
        let every_type = ze_init_driver_type_desc_t {
            flags: u32::MAX,
            ..tagged!(ze_init_driver_type_desc_t, ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC)
        };
        // SAFETY: each listing call writes the count and at most `count` handles, which `two_calls` has allocated.
        let handles = unsafe {
            let init = |count: &mut u32, handles| call!(self, zeInitDrivers(count, handles, &mut { every_type }));
            match two_calls("zeInitDrivers", MAX_DEVICES, |_| null_mut(), init) {
                Ok(handles) if !handles.is_empty() => handles,
                _ => call!(self, zeInit(0)).and_then(|()| list!(self, zeDriverGet(), null_mut()))?,
            }
        };
        Ok(handles.into_iter().map(Driver).collect())
    }

    pub fn api_version(&self, driver: Driver) -> Outcome<u32> {
        // SAFETY: the handle came from the library, and the call writes one enum value to a local.
        filled(0, |version| unsafe { call!(self, zeDriverGetApiVersion(driver.0, version)) })
    }

    pub fn driver_version(&self, driver: Driver) -> Outcome<u32> {
        let blank = tagged!(ze_driver_properties_t, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
        // SAFETY: the handle came from the library, and the call fills one struct, whose `stype` matches its type.
        Ok(filled(blank, |out| unsafe { call!(self, zeDriverGetProperties(driver.0, out)) })?.driverVersion)
    }

    pub fn driver_version_string(&self, driver: Driver) -> Outcome<String> {
        type Getter = unsafe extern "C" fn(ze_driver_handle_t, *mut c_char, *mut usize) -> ze_result_t;
        let name = c"zeIntelGetDriverVersionString";
        // SAFETY: the lookup writes either null or a function pointer, whose type in Intel's header is `Getter`. That
        // function first returns the length, and then writes that many bytes (without a NUL) to a larger buffer.
        unsafe {
            let lookup = |out: &mut _| call!(self, zeDriverGetExtensionFunctionAddress(driver.0, name.as_ptr(), out));
            let getter = std::mem::transmute::<*mut c_void, Option<Getter>>(filled(null_mut(), lookup)?);
            let label = "zeIntelGetDriverVersionString";
            let get = |buffer, length: &mut usize| {
                self.caller.invoke(label, getter, |get| get(driver.0, buffer, length).into())
            };
            let mut length = filled(0, |length| get(null_mut(), length))?;
            let mut buffer = vec![0; plausible(label, i64::try_from(length).unwrap_or(i64::MAX), 1024)? as usize + 1];
            get(buffer.as_mut_ptr(), &mut length).map(|()| text(&buffer))
        }
    }

    pub fn extensions(&self, driver: Driver) -> Outcome<Vec<String>> {
        let blank = |_| ze_driver_extension_properties_t::default();
        // SAFETY: the handle came from the library, and `list!` allocates as many items as the call may write.
        let extensions = unsafe { list!(self, zeDriverGetExtensionProperties(driver.0), MAX_EXTENSIONS, blank) }?;
        Ok(extensions.iter().map(|extension| text(&extension.name)).collect())
    }

    pub fn devices(&self, driver: Driver) -> Outcome<Vec<Device>> {
        // SAFETY: the handle came from the library, and `list!` allocates as many items as the call may write.
        Ok(unsafe { list!(self, zeDeviceGet(driver.0), null_mut()) }?.into_iter().map(Device).collect())
    }

    pub fn subdevices(&self, device: Device) -> Outcome<Vec<Device>> {
        // SAFETY: the handle came from the library, and `list!` allocates as many items as the call may write.
        Ok(unsafe { list!(self, zeDeviceGetSubDevices(device.0), null_mut()) }?.into_iter().map(Device).collect())
    }

    device_getters! {
        properties = zeDeviceGetProperties(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
        properties_1_2 = zeDeviceGetProperties(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2);
        compute = zeDeviceGetComputeProperties(
            ze_device_compute_properties_t, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
        module = zeDeviceGetModuleProperties(ze_device_module_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
        image = zeDeviceGetImageProperties(ze_device_image_properties_t, ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES);
        access = zeDeviceGetMemoryAccessProperties(
            ze_device_memory_access_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES);
        pci = zeDevicePciGetPropertiesExt(ze_pci_ext_properties_t, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
    }

    fn properties_extension<T>(&self, device: Device, mut extension: T) -> Outcome<T> {
        let mut base = tagged!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, extension);
        // SAFETY: the handle came from the library. Both structs have their `stype` set, and both outlive the call.
        unsafe { call!(self, zeDeviceGetProperties(device.0, &mut base)) }.map(|()| extension)
    }

    pub fn ip_version(&self, device: Device) -> Outcome<u32> {
        let blank = tagged!(ze_device_ip_version_ext_t, ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT);
        Ok(self.properties_extension(device, blank)?.ipVersion)
    }

    pub fn eu_count(&self, device: Device) -> Outcome<u32> {
        Ok(self.properties_extension(device, tagged!(ze_eu_count_ext_t, ZE_STRUCTURE_TYPE_EU_COUNT_EXT))?.numTotalEUs)
    }

    pub fn memories(&self, device: Device) -> Outcome<Vec<ze_device_memory_properties_t>> {
        let blank = tagged!(ze_device_memory_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
        // SAFETY: the handle came from the library, and `list!` allocates as many structs as the call may fill.
        unsafe { list!(self, zeDeviceGetMemoryProperties(device.0), blank) }
    }

    pub fn physical_memory_sizes(&self, device: Device) -> Outcome<Vec<u64>> {
        let blank = tagged!(ze_device_memory_ext_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES);
        let mut extensions = vec![blank; MAX_DEVICES as usize];
        let first = extensions.as_mut_ptr();
        // SAFETY: the handle came from the library, and `list!` allocates as many structs as the call may fill. The
        // count is at most `MAX_DEVICES`, so `first.add(at)` stays inside `extensions`.
        let memories = unsafe {
            let chained =
                |at| tagged!(ze_device_memory_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES, *first.add(at));
            list!(self, zeDeviceGetMemoryProperties(device.0), MAX_DEVICES, chained)
        }?;
        Ok(extensions[..memories.len()].iter().map(|extension| extension.physicalSize).collect())
    }

    pub fn cache_sizes(&self, device: Device) -> Outcome<Vec<usize>> {
        let blank = tagged!(ze_device_cache_properties_t, ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES);
        // SAFETY: the handle came from the library, and `list!` allocates as many structs as the call may fill.
        let caches = unsafe { list!(self, zeDeviceGetCacheProperties(device.0), blank) }?;
        Ok(caches.iter().map(|cache| cache.cacheSize).collect())
    }

    pub fn cache_line_sizes(&self, device: Device) -> Outcome<Vec<usize>> {
        let blank = tagged!(ze_device_cache_line_size_ext_t, ZE_STRUCTURE_TYPE_DEVICE_CACHELINE_SIZE_EXT);
        let mut extensions = vec![blank; MAX_DEVICES as usize];
        let first = extensions.as_mut_ptr();
        // SAFETY: the handle came from the library, and `list!` allocates as many structs as the call may fill. The
        // count is at most `MAX_DEVICES`, so `first.add(at)` stays inside `extensions`.
        let caches = unsafe {
            let chained =
                |at| tagged!(ze_device_cache_properties_t, ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES, *first.add(at));
            list!(self, zeDeviceGetCacheProperties(device.0), MAX_DEVICES, chained)
        }?;
        Ok(extensions[..caches.len()].iter().map(|extension| extension.cacheLineSize).collect())
    }

    pub fn queue_groups(&self, device: Device) -> Outcome<Vec<ze_command_queue_group_properties_t>> {
        let blank = tagged!(ze_command_queue_group_properties_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
        // SAFETY: the handle came from the library, and `list!` allocates as many structs as the call may fill.
        unsafe { list!(self, zeDeviceGetCommandQueueGroupProperties(device.0), blank) }
    }

    /// Returns whether `device` can access the memory of `peer`. Release 22 of Intel's driver tests this by running a
    /// copy on the GPU.
    pub fn can_access_peer(&self, device: Device, peer: Device) -> Outcome<bool> {
        // SAFETY: both handles came from the library, and the call writes one byte to a local.
        Ok(filled(0, |can| unsafe { call!(self, zeDeviceCanAccessPeer(device.0, peer.0, can)) })? != 0)
    }

    /// Initializes Sysman and returns its devices, with one error entry for each driver that fails to list them. Sysman
    /// needs its own handles: using a core API handle as a Sysman handle crashes.
    pub fn sysman_devices(&self) -> Outcome<Vec<Outcome<SysmanDevice>>> {
        let mut devices = Vec::new();
        // SAFETY: the driver handles came from the library, and `list!` allocates as many handles as a call may write.
        unsafe {
            call!(self, zesInit(0))?;
            for driver in list!(self, zesDriverGet(), null_mut())? {
                match list!(self, zesDeviceGet(driver), null_mut()) {
                    Ok(handles) => devices.extend(handles.into_iter().map(|handle| Ok(SysmanDevice(handle)))),
                    Err(error) => devices.push(Err(error)),
                }
            }
        }
        Ok(devices)
    }

    /// Returns the GPU's UUID and serial number.
    pub fn sysman_identity(&self, device: SysmanDevice) -> Outcome<([u8; 16], String)> {
        let mut extension = tagged!(zes_device_ext_properties_t, ZES_STRUCTURE_TYPE_DEVICE_EXT_PROPERTIES);
        let mut base = tagged!(zes_device_properties_t, ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES, extension);
        // SAFETY: the handle came from the library. Both structs have their `stype` set, and both outlive the call. The
        // driver supports the extension, which was introduced together with `zesInit`, and `zesInit` has succeeded.
        unsafe { call!(self, zesDeviceGetProperties(device.0, &mut base)) }?;
        let uuid = if extension.uuid.id == [0; 16] { base.core.uuid.id } else { extension.uuid.id };
        Ok((uuid, text(&base.serialNumber)))
    }

    pub fn sysman_memories(&self, device: SysmanDevice) -> Outcome<Vec<(zes_mem_properties_t, zes_mem_state_t)>> {
        let properties = tagged!(zes_mem_properties_t, ZES_STRUCTURE_TYPE_MEM_PROPERTIES);
        let state = tagged!(zes_mem_state_t, ZES_STRUCTURE_TYPE_MEM_STATE);
        // SAFETY: the handles came from the library. `list!` allocates as many handles as the listing call may write,
        // and each other call fills one struct, whose `stype` matches its type.
        unsafe {
            let read = |module| {
                let properties = filled(properties, |out| call!(self, zesMemoryGetProperties(module, out)))?;
                Ok((properties, filled(state, |out| call!(self, zesMemoryGetState(module, out)))?))
            };
            list!(self, zesDeviceEnumMemoryModules(device.0), null_mut())?.into_iter().map(read).collect()
        }
    }

    pub fn ecc_state(&self, device: SysmanDevice) -> Outcome<zes_device_ecc_state_t> {
        let blank = tagged!(zes_device_ecc_properties_t, ZES_STRUCTURE_TYPE_DEVICE_ECC_PROPERTIES);
        // SAFETY: the handle came from the library, and the call fills one struct, whose `stype` matches its type.
        Ok(filled(blank, |out| unsafe { call!(self, zesDeviceGetEccState(device.0, out)) })?.currentState)
    }

    /// Returns a bit mask of the reasons why the GPU needs a reset.
    pub fn reset_reasons(&self, device: SysmanDevice) -> Outcome<u32> {
        let mut extension = tagged!(zes_device_ext_state_t, ZES_STRUCTURE_TYPE_DEVICE_EXT_STATE);
        let mut state = tagged!(zes_device_state_t, ZES_STRUCTURE_TYPE_DEVICE_STATE, extension);
        // SAFETY: the handle came from the library. Both structs have their `stype` set, and both outlive the call. A
        // driver that does not support the extension leaves that struct unchanged.
        unsafe { call!(self, zesDeviceGetState(device.0, &mut state)) }?;
        // If a GPU that uses the xe kernel driver was wedged (hung) before this process started, only the extension
        // struct reports that state, and `state.reset` does not.
        const WEDGED: u32 = 1;
        Ok(state.reset | if extension.flags & ZES_DEVICE_STATE_EXT_FLAG_WEDGED != 0 { WEDGED } else { 0 })
    }

    /// Returns the type and the counters of each RAS error set. Reading the counters does not clear them.
    pub fn error_sets(&self, device: SysmanDevice) -> Outcome<Vec<(zes_ras_error_type_t, zes_ras_state_t)>> {
        let properties = tagged!(zes_ras_properties_t, ZES_STRUCTURE_TYPE_RAS_PROPERTIES);
        let state = tagged!(zes_ras_state_t, ZES_STRUCTURE_TYPE_RAS_STATE);
        // SAFETY: the handles came from the library. `list!` allocates as many handles as the listing call may write,
        // and each other call fills one struct, whose `stype` matches its type.
        unsafe {
            let read = |set| {
                let properties = filled(properties, |out| call!(self, zesRasGetProperties(set, out)))?;
                Ok((properties.type_, filled(state, |out| call!(self, zesRasGetState(set, 0, out)))?))
            };
            list!(self, zesDeviceEnumRasErrorSets(device.0), null_mut())?.into_iter().map(read).collect()
        }
    }

    /// Returns the temperature in °C of each tile's GPU sensor. Other sensors, such as those for memory, are skipped.
    pub fn temperatures(&self, device: SysmanDevice) -> Outcome<Vec<f64>> {
        let properties = tagged!(zes_temp_properties_t, ZES_STRUCTURE_TYPE_TEMP_PROPERTIES);
        let mut readings = Vec::new();
        // SAFETY: the handles came from the library. `list!` allocates as many handles as the listing call may write,
        // and each other call fills one double, or one struct whose `stype` matches its type.
        unsafe {
            for sensor in list!(self, zesDeviceEnumTemperatureSensors(device.0), null_mut())? {
                let kind = filled(properties, |out| call!(self, zesTemperatureGetProperties(sensor, out)))?.type_;
                if kind == ZES_TEMP_SENSORS_GPU {
                    readings.push(filled(0.0, |out| call!(self, zesTemperatureGetState(sensor, out)))?);
                }
            }
        }
        Ok(readings)
    }

    pub fn fabric_ports(
        &self,
        device: SysmanDevice,
    ) -> Outcome<Vec<(zes_fabric_port_properties_t, zes_fabric_port_state_t)>> {
        let properties = tagged!(zes_fabric_port_properties_t, ZES_STRUCTURE_TYPE_FABRIC_PORT_PROPERTIES);
        let state = tagged!(zes_fabric_port_state_t, ZES_STRUCTURE_TYPE_FABRIC_PORT_STATE);
        // SAFETY: the handles came from the library. `list!` allocates as many handles as the listing call may write,
        // and each other call fills one struct, whose `stype` matches its type.
        unsafe {
            let read = |port| {
                let properties = filled(properties, |out| call!(self, zesFabricPortGetProperties(port, out)))?;
                Ok((properties, filled(state, |out| call!(self, zesFabricPortGetState(port, out)))?))
            };
            list!(self, zesDeviceEnumFabricPorts(device.0), null_mut())?.into_iter().map(read).collect()
        }
    }
}
