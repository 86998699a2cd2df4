//! The kernel backend's keys for GPUs of any vendor. Most are named after the sysfs file that they are read from.

use super::bars::{largest_bar, unassigned_bars};
use super::files::Files;
use crate::backend::display;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Backend, BackendInfo, DeviceReport, Missing, PciAddress, Reading, Role};
use crate::os::{self, SysPath};

pub(crate) const BACKEND: Backend = Backend(&BackendInfo {
    name: "kernel",
    aliases: &[],
    title: "the kernel",
    role: Role::Inventory,
    vendor: None,
    version_kind: "driver",
    report_position: 90,
});

fn cpu_list(file: &SysPath) -> Reading<String> {
    let list = file.text()?;
    let is_list = list.split([',', '-']).all(|cpu| cpu.parse::<u32>().is_ok());
    if is_list { Ok(list) } else { Err(Missing::other(format!("{} is not a list of CPUs", file.shown))) }
}

/// Returns whether the GPU responds to a read of its PCI configuration space. A device that has fallen off the bus
/// reads as all ones.
fn responds(files: &Files) -> Reading<bool> {
    // Read the class code, because the vendor and device IDs of an SR-IOV virtual function are always all ones. Only
    // one word is read, because each read is slow in a virtual machine.
    const CLASS_OFFSET: u64 = 8;
    let file = files.cached("config")?;
    // The read would wake a suspended GPU.
    let class = files.is_awake().then(|| file.word_at(CLASS_OFFSET).ok()).flatten();
    class.map(|class| class != [0xff; 4]).ok_or_else(Missing::not_applicable)
}

/// Reads the total from a PCIe AER counter file, which has one line for each error type and then a `TOTAL_ERR_*` line.
fn total_errors(file: &SysPath) -> Reading<u64> {
    let text = file.optional_text()?;
    let total = text.lines().find_map(|line| line.strip_prefix("TOTAL_ERR_")?.split_once(' ')?.1.parse().ok());
    total.ok_or_else(|| Missing::other(format!("{} has no total", file.shown)))
}

facts! {
    static PCI_KEYS in Table::of(BACKEND, 0);
    read from files: &Files;
    group("kernel.", "Kernel", "/sys/bus/pci/devices") {
        ADDRESS: String = ("address", Text, "PCI address").identifying() => files.address()?.to_string();
        VENDOR: u32 = ("vendor", Id, "PCI vendor ID") => files.gpu.vendor_id.clone()?;
        DEVICE: u32 = ("device", Id, "PCI device ID") => files.gpu.device_id.clone()?;
        SUBSYSTEM_VENDOR: u32 = ("subsystem_vendor", Id, "PCI subsystem vendor ID")
            => files.cached("subsystem_vendor")?.number::<u32>()?;
        SUBSYSTEM_DEVICE: u32 = ("subsystem_device", Id, "PCI subsystem device ID")
            => files.cached("subsystem_device")?.number::<u32>()?;
        REVISION: u32 = ("revision", Count, "PCI revision").display(display::hex::<2>) => match &files.gpu.on_windows {
            Some(device) => device.revision.ok_or_else(Missing::not_applicable)?,
            None => files.cached("revision")?.number::<u32>()?,
        };
        CLASS: u32 = ("class", Id, "PCI class").display(display::pci_class) => files.cached("class")?.number::<u32>()?;
        DRIVER: String = ("driver", Text, "Bound kernel driver")
            => files.gpu.driver.clone().ok_or_else(|| Missing::other("no driver is bound"))?;
        DRIVER_VERSION: String = ("driver_version", Version, "Kernel module version") => files.driver_version()?;
        RUNTIME_STATUS: String = ("runtime_status", Text, "Power state").remark("active or suspended").volatile()
            => files.runtime_status.clone()?;
        RESPONDS: bool = ("responds", Bool, "Responds on the PCI bus")
            .remark("false if the GPU has fallen off the bus").volatile() => responds(files)?;
        NUMA_NODE: i32 = ("numa_node", Count, "NUMA node in sysfs")
            .display(display::negative_is_unknown).remark("-1 is unknown")
            => files.cached("numa_node")?.number::<i32>()?;
        LOCAL_CPULIST: String = ("local_cpulist", Text, "Local CPUs") => cpu_list(&files.cached("local_cpulist")?)?;
        CURRENT_LINK_SPEED: String = ("current_link_speed", Text, "Current PCIe link speed")
            .remark("of the link between the card and its slot").volatile()
            => files.link("current_link_speed")?.text()?;
        MAX_LINK_SPEED: String = ("max_link_speed", Text, "Max PCIe link speed")
            => files.link("max_link_speed")?.text()?;
                ROOT_PORT_LINK_SPEED: String = ("root_port_link_speed", Text, "Max PCIe link speed of the root port").slow()
            => files.root_port()?.join("max_link_speed").optional_text()?;
                ROOT_PORT_LINK_WIDTH: u32 = ("root_port_link_width", Count, "Max PCIe link width of the root port").slow()
            => files.root_port()?.join("max_link_width").optional_number::<u32>()?;
        CURRENT_LINK_WIDTH: u32 = ("current_link_width", Count, "Current link width in sysfs")
            => files.link("current_link_width")?.number::<u32>()?;
        MAX_LINK_WIDTH: u32 = ("max_link_width", Count, "Max link width in sysfs")
            => files.link("max_link_width")?.number::<u32>()?;
        BRIDGES: Vec<String> = ("bridges", Text, "PCI path")
            .remark("the root complex and the bridges down to the GPU").identifying() => files.bridges()?;
        LARGEST_BAR: u64 = ("largest_bar", Bytes, "Largest PCI BAR") => largest_bar(&files.cached("resource")?)?;
        UNASSIGNED_BARS: Vec<u32> = ("unassigned_bars", Count, "PCI BARs with no address")
            => unassigned_bars(&files.cached("resource")?, files.gpu)?;
        VIRTUAL_FUNCTIONS: Vec<PciAddress> = ("virtual_functions", Text, "SR-IOV functions")
            .remark("their PCI addresses").identifying() => files.virtual_functions()?;
        NODES: Vec<String> = ("nodes", Text, "Device nodes").remark("only for this GPU").identifying()
            => files.nodes()?;
        SHARED_NODES: Vec<String> = ("shared_nodes", Text, "Shared device nodes")
            .remark("needed by all GPUs that use this driver")
            => [files.gpu.shared_node.ok_or_else(Missing::not_applicable)?.to_owned()];
        AER_DEV_CORRECTABLE: u64 = ("aer_dev_correctable", Count, "Corrected PCIe errors")
            .metric("pcie_corrected_errors_total").volatile()
            => total_errors(&files.cached("aer_dev_correctable")?)?;
        AER_DEV_NONFATAL: u64 = ("aer_dev_nonfatal", Count, "Non-fatal PCIe errors")
            .metric("pcie_nonfatal_errors_total").volatile()
            => total_errors(&files.cached("aer_dev_nonfatal")?)?;
        AER_DEV_FATAL: u64 = ("aer_dev_fatal", Count, "Fatal PCIe errors").metric("pcie_fatal_errors_total").volatile()
            => total_errors(&files.cached("aer_dev_fatal")?)?;
    }
    group("kernel.platform.", "Kernel", "/sys/bus/platform/devices") {
        PLATFORM_DEVICE: String = ("device", Text, "Platform device").remark("for a GPU that is part of an SoC")
            .identifying() => files.chip()?.0;
        PLATFORM_COMPATIBLE: String = ("compatible", Text, "Device tree name") => files.chip()?.1.clone()?;
    }
    group("kernel.meminfo.", "Kernel", "/proc/meminfo") {
        SYSTEM_MEMORY: u64 = ("MemTotal", Bytes, "Total system memory").volatile()
            => os::system_memory("MemTotal").ok_or_else(Missing::not_applicable)?;
        AVAILABLE_MEMORY: u64 = ("MemAvailable", Bytes, "Available system memory").volatile()
            => os::system_memory("MemAvailable").ok_or_else(Missing::not_applicable)?;
    }
    group("kernel.", "Kernel", "/sys/devices/system/node") {
        ONLINE_NUMA_NODES: String = ("online_numa_nodes", Text, "Online NUMA nodes")
            => os::online_numa_nodes().ok_or_else(Missing::not_applicable)?;
    }
}

impl DeviceReport {
    /// Returns whether the GPU was suspended when gpuq began to read it. Querying a vendor's library about a suspended
    /// GPU wakes the GPU.
    pub fn is_asleep(&self) -> bool {
        self.facts.text(RUNTIME_STATUS).is_some_and(|status| status.starts_with("suspend"))
    }
}
