//! Safe wrappers around the Vulkan calls that gpuq makes. None of them creates a logical device.
#![allow(unsafe_code)]

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use super::bindings::*;
use crate::backend::call::{CallError, Caller, Outcome, filled, plausible, text};
use crate::backend::protocol::MAX_DEVICES;
use crate::backend::reporter::Reporter;

const MEANINGS: &[(i64, &str)] = &[(-1, "out of host memory"), (-3, "initialization failed"), (-9, "no driver")];
const NO_DRIVER: i64 = -9;
/// The length limit for a list that the driver returns. Real lists have at most a few hundred items.
const MAX_LIST_LENGTH: u32 = 4096;

/// Packs a version number in Vulkan's format.
pub const fn version(major: u32, minor: u32) -> u32 {
    major << 22 | minor << 12
}

type CreateInstance =
    Option<unsafe extern "C" fn(*const VkInstanceCreateInfo, *const c_void, *mut VkInstance) -> VkResult>;

/// A struct that can be chained to the `pNext` field of a query.
pub trait ChainedStruct: Default {
    /// The Vulkan version in which the struct became core, if any, and the extension that provides it otherwise.
    const SINCE: (Option<u32>, &str);
    fn new() -> Self;
}

macro_rules! chained_structs {
    ($($name:ident = $kind:ident, $version:expr, $extension:literal;)*) => {$(
        impl ChainedStruct for $name {
            const SINCE: (Option<u32>, &str) = ($version, $extension);
            fn new() -> Self {
                $name { sType: $kind, ..Default::default() }
            }
        }
    )*};
}

chained_structs! {
    VkPhysicalDeviceIDProperties = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES, Some(version(1, 1)), "Vulkan 1.1";
    VkPhysicalDeviceSubgroupProperties = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES,
        Some(version(1, 1)), "Vulkan 1.1";
    VkPhysicalDeviceMaintenance3Properties = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
        Some(version(1, 1)), "VK_KHR_maintenance3";
    VkPhysicalDevice16BitStorageFeatures = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
        Some(version(1, 1)), "VK_KHR_16bit_storage";
    VkPhysicalDeviceDriverProperties = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES,
        Some(version(1, 2)), "VK_KHR_driver_properties";
    VkPhysicalDevice8BitStorageFeatures = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES,
        Some(version(1, 2)), "VK_KHR_8bit_storage";
    VkPhysicalDeviceShaderFloat16Int8Features = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
        Some(version(1, 2)), "VK_KHR_shader_float16_int8";
    VkPhysicalDeviceSubgroupSizeControlProperties = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES,
        Some(version(1, 3)), "VK_EXT_subgroup_size_control";
    VkPhysicalDeviceMaintenance4Properties = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
        Some(version(1, 3)), "VK_KHR_maintenance4";
    VkPhysicalDeviceShaderIntegerDotProductFeatures
        = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
        Some(version(1, 3)), "VK_KHR_shader_integer_dot_product";
    VkPhysicalDevicePCIBusInfoPropertiesEXT = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT,
        None, "VK_EXT_pci_bus_info";
    VkPhysicalDeviceMemoryBudgetPropertiesEXT = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT,
        None, "VK_EXT_memory_budget";
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
        None, "VK_KHR_cooperative_matrix";
}

pub struct Api<'a> {
    library: Library,
    caller: Caller<'a>,
    /// The Vulkan instance. It is null before it is created, and if no driver is installed.
    instance: VkInstance,
    /// The instance's API version, which limits the queries that may be made on a device.
    pub version: u32,
}

#[derive(Clone, Copy)]
pub struct Handle(VkPhysicalDevice);

/// Converts a Vulkan function's return value to a status code. Functions that cannot fail return `()`.
trait Status {
    fn code(self) -> i64;
}

impl Status for () {
    fn code(self) -> i64 {
        0
    }
}

impl Status for VkResult {
    /// Treats a positive code, such as `VK_INCOMPLETE`, as success. Such a code only means that a list was longer than
    /// the buffer.
    fn code(self) -> i64 {
        self.min(0).into()
    }
}

/// Looks up a Vulkan function, and calls it as the given function pointer type. The macro must be used in an `unsafe`
/// block.
macro_rules! call {
    ($api:expr, $function:ident as $type:ty, $($argument:expr),*) => {{
        let function = std::mem::transmute::<PFN_vkVoidFunction, $type>($api.look_up(stringify!($function)));
        $api.caller.invoke(stringify!($function), function, |function| function($($argument),*).code())
    }};
}

/// Reads a list from Vulkan with two calls: one for the length, and one for the items.
fn list<T: Clone>(
    name: &'static str,
    max: u32,
    blank: T,
    call: impl Fn(&mut u32, *mut T) -> Outcome<()>,
) -> Outcome<Vec<T>> {
    let mut count = plausible(name, filled(0, |count| call(count, null_mut()))?, max)?;
    let mut items = vec![blank; count as usize];
    call(&mut count, items.as_mut_ptr())?;
    items.truncate(count as usize);
    Ok(items)
}

impl<'a> Api<'a> {
    pub fn start(library: libloading::Library, reporter: &'a Reporter) -> Outcome<Api<'a>> {
        // SAFETY: the symbol has the type declared in Vulkan's header. It is optional, so this cannot fail.
        let library = unsafe { Library::from_library(library) }.expect("every symbol is optional");
        let mut api =
            Api { library, caller: Caller { reporter, meanings: MEANINGS }, instance: null_mut(), version: 0 };
        // SAFETY: the call writes one `u32`. A Vulkan 1.0 loader lacks the function, which gives an error.
        let loader_version = filled(0, |found| unsafe {
            call!(api, vkEnumerateInstanceVersion as PFN_vkEnumerateInstanceVersion, found)
        });
        api.version = loader_version.map_or(version(1, 0), |found| found.min(version(1, 3)));
        let kind = VK_STRUCTURE_TYPE_APPLICATION_INFO;
        let application = VkApplicationInfo { sType: kind, apiVersion: api.version, ..Default::default() };
        let kind = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO;
        let create_info = VkInstanceCreateInfo { sType: kind, pApplicationInfo: &application, ..Default::default() };
        // SAFETY: the call reads the two structs above and writes one handle. The allocator may be null.
        match filled(null_mut(), |instance| unsafe {
            call!(api, vkCreateInstance as CreateInstance, &create_info, null(), instance)
        }) {
            Err(error) if error.code() == Some(NO_DRIVER) => {}
            instance => api.instance = instance?,
        }
        Ok(api)
    }

    fn look_up(&self, name: &str) -> PFN_vkVoidFunction {
        let (look_up, name) = (self.library.vkGetInstanceProcAddr.as_ref().ok()?, CString::new(name).ok()?);
        // SAFETY: the call only reads the NUL-terminated string, and the instance is null or valid.
        unsafe { look_up(self.instance, name.as_ptr()) }
    }

    pub fn devices(&self) -> Outcome<Vec<Handle>> {
        if self.instance.is_null() {
            return Ok(Vec::new());
        }
        // SAFETY: the call writes at most `count` handles.
        let handles = list("vkEnumeratePhysicalDevices", MAX_DEVICES, null_mut(), |count, items| unsafe {
            call!(self, vkEnumeratePhysicalDevices as PFN_vkEnumeratePhysicalDevices, self.instance, count, items)
        });
        Ok(handles?.into_iter().map(Handle).collect())
    }

    pub fn extensions(&self, Handle(device): Handle) -> Outcome<Vec<String>> {
        // SAFETY: the call writes at most `count` structs.
        let listed =
            list("vkEnumerateDeviceExtensionProperties", MAX_LIST_LENGTH, Default::default(), |count, items| unsafe {
                call!(
                    self,
                    vkEnumerateDeviceExtensionProperties as PFN_vkEnumerateDeviceExtensionProperties,
                    device,
                    null(),
                    count,
                    items
                )
            });
        Ok(listed?.iter().map(|extension: &VkExtensionProperties| text(&extension.extensionName)).collect())
    }

    pub fn properties(&self, Handle(device): Handle) -> Outcome<VkPhysicalDeviceProperties> {
        // SAFETY: the call writes one struct of the type that `out` points to.
        filled(Default::default(), |out| unsafe {
            call!(self, vkGetPhysicalDeviceProperties as PFN_vkGetPhysicalDeviceProperties, device, out)
        })
    }

    pub fn features(&self, Handle(device): Handle) -> Outcome<VkPhysicalDeviceFeatures> {
        // SAFETY: the call writes one struct of the type that `out` points to.
        filled(Default::default(), |out| unsafe {
            call!(self, vkGetPhysicalDeviceFeatures as PFN_vkGetPhysicalDeviceFeatures, device, out)
        })
    }

    pub fn memory(&self, Handle(device): Handle) -> Outcome<VkPhysicalDeviceMemoryProperties> {
        // SAFETY: the call writes one struct of the type that `out` points to.
        filled(Default::default(), |out| unsafe {
            call!(self, vkGetPhysicalDeviceMemoryProperties as PFN_vkGetPhysicalDeviceMemoryProperties, device, out)
        })
    }

    /// Passes the address of a new `T` to `query`, which chains it to `pNext`, and returns the filled struct.
    fn chained<T: ChainedStruct>(&self, query: impl FnOnce(*mut c_void) -> Outcome<()>) -> Outcome<T> {
        if self.version < version(1, 1) {
            return Err(CallError::not_offered("Vulkan 1.1"));
        }
        filled(T::new(), |chained| query(std::ptr::from_mut(chained).cast()))
    }

    pub fn chained_properties<T: ChainedStruct>(&self, Handle(device): Handle) -> Outcome<T> {
        self.chained(|chained| {
            let kind = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2;
            let mut out = VkPhysicalDeviceProperties2 { sType: kind, pNext: chained, ..Default::default() };
            // SAFETY: the call writes `out` and the struct in its `pNext`, whose `sType` matches its type.
            unsafe {
                call!(self, vkGetPhysicalDeviceProperties2 as PFN_vkGetPhysicalDeviceProperties2, device, &mut out)
            }
        })
    }

    pub fn chained_features<T: ChainedStruct>(&self, Handle(device): Handle) -> Outcome<T> {
        self.chained(|chained| {
            let kind = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
            let mut out = VkPhysicalDeviceFeatures2 { sType: kind, pNext: chained, ..Default::default() };
            // SAFETY: the call writes `out` and the struct in its `pNext`, whose `sType` matches its type.
            unsafe { call!(self, vkGetPhysicalDeviceFeatures2 as PFN_vkGetPhysicalDeviceFeatures2, device, &mut out) }
        })
    }

    pub fn budget(&self, Handle(device): Handle) -> Outcome<VkPhysicalDeviceMemoryBudgetPropertiesEXT> {
        self.chained(|chained| {
            let kind = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2;
            let mut out = VkPhysicalDeviceMemoryProperties2 { sType: kind, pNext: chained, ..Default::default() };
            // SAFETY: the call writes `out` and the struct in its `pNext`, whose `sType` matches its type.
            unsafe {
                call!(
                    self,
                    vkGetPhysicalDeviceMemoryProperties2 as PFN_vkGetPhysicalDeviceMemoryProperties2,
                    device,
                    &mut out
                )
            }
        })
    }

    pub fn matrices(&self, Handle(device): Handle) -> Outcome<Vec<VkCooperativeMatrixPropertiesKHR>> {
        let kind = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR;
        let blank = VkCooperativeMatrixPropertiesKHR { sType: kind, ..Default::default() };
        // SAFETY: the call writes at most `count` structs.
        list("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR", MAX_LIST_LENGTH, blank, |count, items| unsafe {
            call!(
                self,
                vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR
                    as PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR,
                device,
                count,
                items
            )
        })
    }
}
