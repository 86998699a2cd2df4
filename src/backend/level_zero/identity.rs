//! The `ze.*` keys that identify a Level Zero driver and device. The keys are named after the fields in `ze_api.h`.

use super::device::Device;
use super::driver::major_minor;
use crate::backend::call::{flag_names, text, uuid_text};
use crate::backend::display;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Backend, BackendInfo, Missing, Role, Vendor};

pub(crate) const BACKEND: Backend = Backend(&BackendInfo {
    name: "level-zero",
    aliases: &["ze", "l0", "level_zero"],
    title: "Level Zero",
    role: Role::Native,
    vendor: Some(Vendor::Intel),
    version_kind: "driver",
    report_position: 10,
});

const DEVICE_TYPES: [&str; 6] = ["0", "gpu", "cpu", "fpga", "mca", "vpu"];
const DEVICE_FLAGS: [&str; 4] = ["integrated", "subdevice", "ecc", "ondemandpaging"];

fn type_name(number: u32) -> String {
    DEVICE_TYPES.get(number as usize).map_or(number.to_string(), |name| (*name).into())
}

facts! {
    static IDENTITY_KEYS in Table::of(BACKEND, 0);
    read from device: &Device;
    group("ze.driver.", "Level Zero driver", "zeDriverGet*") {
        DRIVER_INDEX: u32 = ("index", Count, "Level Zero driver index").identifying() => device.driver.index;
        DRIVER_COUNT: u32 = ("count", Count, "Level Zero drivers") => device.driver.count;
        DRIVER_DEVICE_COUNT: usize = ("deviceCount", Count, "Devices of this driver").identifying()
            => device.driver.devices.len();
        DRIVER_API_VERSION: String = ("apiVersion", Version, "Level Zero API version")
            => major_minor(device.driver.api_version?);
        DRIVER_VERSION: String = ("version", Version, "Level Zero driver version")
            .remark("Intel's version string, or else the decoded driverVersion") => device.driver.version.clone()?;
        DRIVER_RAW_VERSION: u32 = ("driverVersion", Count, "Raw driver version")
            .display(display::hex::<8>) => device.driver.raw_version?;
    }
    group("ze.", "Level Zero device", "zeDeviceGetProperties") {
        INDEX: u32 = ("index", Count, "Level Zero index").remark("counted across drivers").numbering() => device.index;
        SUBINDEX: u32 = ("subindex", Count, "Level Zero subdevice index").numbering()
            => device.subindex.ok_or_else(Missing::not_applicable)?;
        NAME: String = ("name", Text, "Level Zero name") => text(&device.properties()?.name);
        TYPE: String = ("type", Text, "Level Zero type") => type_name(device.properties()?.type_);
        VENDOR_ID: u32 = ("vendorId", Id, "Level Zero vendor ID") => device.properties()?.vendorId;
        DEVICE_ID: u32 = ("deviceId", Id, "Level Zero device ID") => device.properties()?.deviceId;
        UUID: String = ("uuid", Text, "Level Zero UUID").unique_id() => uuid_text(&device.properties()?.uuid.id);
        FLAGS: Vec<String> = ("flags", Text, "Device flags") => flag_names(device.properties()?.flags, &DEVICE_FLAGS);
        SUBDEVICE_ID: u32 = ("subdeviceId", Count, "Subdevice ID") => device.properties()?.subdeviceId;
        IP_VERSION: u32 = ("ipVersion", Count, "Raw IP version").display(display::ip_version) => device.ip_version()?;
        CORE_CLOCK_RATE: u32 = ("coreClockRate", MHz, "Core clock rate").remark("in Hz on an NPU")
            => device.properties()?.coreClockRate;
        MAX_MEM_ALLOC_SIZE: u64 = ("maxMemAllocSize", Bytes, "Max allocation size")
            => device.properties()?.maxMemAllocSize;
        MAX_HARDWARE_CONTEXTS: u32 = ("maxHardwareContexts", Count, "Max hardware contexts")
            => device.properties()?.maxHardwareContexts;
        MAX_COMMAND_QUEUE_PRIORITY: u32 = ("maxCommandQueuePriority", Count, "Max command queue priority")
            => device.properties()?.maxCommandQueuePriority;
        NUM_SLICES: u32 = ("numSlices", Count, "Max slices") => device.properties()?.numSlices;
        NUM_SUBSLICES_PER_SLICE: u32 = ("numSubslicesPerSlice", Count, "Max subslices per slice")
            => device.properties()?.numSubslicesPerSlice;
        NUM_EUS_PER_SUBSLICE: u32 = ("numEUsPerSubslice", Count, "Max EUs per subslice")
            => device.properties()?.numEUsPerSubslice;
        NUM_TOTAL_EUS: u32 = ("numTotalEUs", Count, "Execution units (EUs)") => device.eu_count()?;
        NUM_THREADS_PER_EU: u32 = ("numThreadsPerEU", Count, "Threads per EU") => device.properties()?.numThreadsPerEU;
        PHYSICAL_EU_SIMD_WIDTH: u32 = ("physicalEUSimdWidth", Count, "EU SIMD width")
            => device.properties()?.physicalEUSimdWidth;
        TIMER_RESOLUTION: u64 = ("timerResolution", Count, "Timer resolution")
            .remark("cycles per second from API 1.2, and ns before that") => device.properties()?.timerResolution;
        TIMER_RESOLUTION_UNIT: String = ("timerResolutionUnit", Text, "Timer resolution unit") => device.timer_unit()?;
        TIMESTAMP_VALID_BITS: u32 = ("timestampValidBits", Bits, "Valid timestamp bits")
            => device.properties()?.timestampValidBits;
        KERNEL_TIMESTAMP_VALID_BITS: u32 = ("kernelTimestampValidBits", Bits, "Valid kernel timestamp bits")
            => device.properties()?.kernelTimestampValidBits;
    }
    group("ze.pci.", "Level Zero device", "zeDevicePciGetPropertiesExt") {
        PCI_ADDRESS: String = ("address", Text, "Level Zero PCI address").identifying()
            => device.address()?.to_string();
        PCI_GEN_VERSION: i32 = ("genVersion", Count, "Level Zero PCIe generation")
            .display(display::negative_is_unknown).remark("-1 is unknown") => device.pci()?.maxSpeed.genVersion;
        PCI_WIDTH: i32 = ("width", Count, "Level Zero PCIe lanes")
            .display(display::negative_is_unknown).remark("-1 is unknown") => device.pci()?.maxSpeed.width;
    }
    group("ze.", "Level Zero device", "zeDeviceCanAccessPeer") {
        PEERS: Vec<u32> = ("peers", Count, "Level Zero peers").identifying().active() => device.peers()?.accessible;
        NON_PEERS: Vec<u32> = ("nonPeers", Count, "Level Zero non-peers").identifying().active()
            => device.peers()?.inaccessible;
    }
}
