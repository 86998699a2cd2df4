//! [`VendorSpec`], which describes one GPU vendor, and helpers that the vendors' modules share.
//!
//! No field has a default value, so the compiler lists everything that a new vendor must provide.

use super::health::HealthChecks;
use super::verdict::Judgement;
use crate::code::CodeFile;
use crate::model::rule::Rule;
use crate::model::{
    Backend, BackendReport, DeviceReport, Facts, Finding, FindingKind, Host, KeyInfo, PciAddress, Reading, Snapshot,
    Variable, Vendor,
};

/// Everything that gpuq needs to support a vendor that has its own compute runtime.
pub struct VendorSpec {
    pub vendor: Vendor,
    /// The keys that this vendor's module computes from other keys, such as Intel's `sycl.` keys.
    pub keys: &'static [KeyInfo],
    /// The [`Rule`]s that need knowledge of this vendor's chips to compute a key, such as `arch` from AMD's target
    /// version.
    pub rules: &'static [&'static [&'static dyn Rule]],
    /// Functions that add the keys which depend on the whole machine. They run in order, after the backends' devices
    /// have been merged into physical GPUs.
    pub after_join: &'static [fn(&mut Snapshot)],
    /// Finds the PCI address of a device whose runtime reports no complete address. The arguments are the facts of that
    /// device, the facts of the GPUs found so far, and the host.
    pub infer_address: fn(&Facts, &[&Facts], &Host) -> Option<PciAddress>,
    pub driver: KernelDriver,
    pub runtime: Runtime,
    pub visibility: Visibility,
    /// `None` if the vendor's GPUs cannot be split.
    pub subdevices: Option<Subdevices>,
    /// `None` if the vendor's GPUs are connected only by PCIe.
    pub interconnect: Option<Interconnect>,
    /// Decides whether a file that contains code for this vendor runs on the GPU.
    pub check_code: fn(&Host, &DeviceReport, &CodeFile) -> Judgement,
    pub health: &'static HealthChecks,
    pub checks: Checks,
}

/// The vendor's Linux kernel driver.
pub struct KernelDriver {
    /// Returns the names of the kernel drivers that the vendor's runtime can use for this device, the most likely
    /// first.
    pub names: fn(&DeviceReport) -> &'static [&'static str],
    /// Whether the host's device nodes, such as `/dev/nvidiactl`, show that it has one of the vendor's GPUs. If so,
    /// gpuq can start the management library without waiting for the kernel's device list.
    pub shows_a_gpu: fn(&Host) -> bool,
    /// Whether the kernel's device list may lack one of the vendor's GPUs on this host, so that only the vendor's
    /// libraries would find the GPU.
    pub may_omit_a_gpu: fn(&Host) -> bool,
    /// Whether the first argument is an older GPU that has a display-only driver, such as nouveau, and the second is a
    /// newer GPU that has the compute driver.
    pub is_left_for_display: fn(&DeviceReport, &DeviceReport) -> bool,
    /// Whether the GPU is configured to be shared among virtual machines.
    pub is_shared_with_guests: fn(&DeviceReport) -> bool,
    pub node_advice: fn(&DeviceReport) -> NodeAdvice,
    /// Returns how to install the driver for this device, or `None` if the driver comes with the kernel.
    pub install_instructions: fn(&Host, &DeviceReport) -> Option<String>,
}

/// The remedies for a missing device node.
pub struct NodeAdvice {
    pub container_flags: &'static str,
    pub host_remedy: &'static str,
}

impl NodeAdvice {
    /// The advice for a driver whose only device node is a DRM render node.
    pub const RENDER_NODE: NodeAdvice = NodeAdvice {
        container_flags: "--device /dev/dri",
        host_remedy: "run sudo dmesg to see why the driver created no device node",
    };
}

/// The vendor's own compute runtime, such as CUDA.
pub struct Runtime {
    pub backend: Backend,
    /// Whether the runtime is installed with the kernel driver. If so, a program cannot bundle its own copy of the
    /// runtime, and no other API can replace the runtime.
    pub is_part_of_driver: bool,
    /// Returns how to install the runtime on Linux.
    pub install_advice: fn(&Host) -> String,
    /// How to install the runtime under WSL.
    pub wsl_advice: &'static str,
    /// Returns the chip's family, if no release of the runtime that gpuq can load supports it.
    pub unsupported_family: fn(&DeviceReport) -> Option<&'static str>,
    /// Whether it is normal that the runtime does not list the GPU, for a reason other than a visibility variable. For
    /// example, CUDA does not list a GPU that is split into vGPUs.
    pub may_omit: fn(&Snapshot, &DeviceReport, &BackendReport) -> bool,
    /// Whether a device that the runtime does not list now would open if a visibility variable named it.
    pub opens_when_named: fn(&Snapshot, &DeviceReport) -> bool,
    /// Whether a program that bundles its own runtime could open the device, on a machine with no runtime installed.
    pub opens_when_bundled: fn(&Snapshot, &DeviceReport) -> bool,
    /// Returns the usable devices from which `pick` may choose. The last argument is the number of devices requested.
    pub candidates: for<'a> fn(&Snapshot, Vec<&'a DeviceReport>, usize) -> Vec<&'a DeviceReport>,
}

/// Environment variables, each with the value to set.
pub type Assignments = Vec<(Variable, String)>;

/// The vendor's visibility variables, such as `CUDA_VISIBLE_DEVICES`.
pub struct Visibility {
    /// Returns all the variables that affect the runtime. A snapshot records those that are set.
    pub variables: fn(&Host) -> &'static [Variable],
    /// The variables that can hide a GPU.
    pub hiding: &'static [Variable],
    /// Returns each device with the index that selects it in a visibility variable. The snapshot must have been taken
    /// without the `hiding` variables, and with `numbering_keys`.
    pub numbering: fn(&Snapshot) -> Vec<(u32, &DeviceReport)>,
    pub numbering_keys: &'static [&'static KeyInfo],
    /// Returns the variable, if any, that hides a device. The arguments after the snapshot are the physical GPU and the
    /// device to test, which is that GPU or one of its subdevices.
    pub hidden_by: fn(&Snapshot, &DeviceReport, &DeviceReport) -> Option<Variable>,
    /// Returns the environment variables to set so that the runtime opens exactly these devices, or `None` if gpuq
    /// cannot determine the values.
    pub assignments_for: fn(&Snapshot, &[&DeviceReport]) -> Option<Assignments>,
}

/// How the vendor's GPUs are split into tiles, partitions or slices.
pub struct Subdevices {
    /// The backend that reports which subdevices a GPU has.
    pub listed_by: Backend,
    /// The backend, if any, that lists a split GPU's subdevices instead of the GPU itself.
    pub replace_gpu_in: Option<Backend>,
    /// Decodes a subdevice's UUID into the subdevice number and the parent GPU's UUID, if the UUID contains them. Both
    /// UUIDs are hex digits without dashes.
    pub parse_uuid: fn(&str) -> Option<(u32, String)>,
    /// Derives a GPU's UUID from its subdevices, for when the runtime listed only the subdevices.
    pub gpu_uuid: fn(&DeviceReport) -> Option<String>,
    /// Converts the address that a runtime reports for a GPU or a subdevice into the GPU's address.
    pub gpu_address: fn(PciAddress) -> PciAddress,
    /// Returns a subdevice's own address, if it has one.
    pub own_address: fn(&DeviceReport) -> Option<PciAddress>,
    /// Returns the subdevice number of each device in the [`Listing`], or `None` for a device that is the whole GPU or
    /// cannot be identified. The number is used only if the device's UUID does not identify the subdevice.
    pub numbers: fn(&Listing) -> Vec<Option<u32>>,
    /// Returns an error unless the subdevices that were found are known to cover the whole GPU. If they do not, a sum
    /// over them, such as the total memory, would be too low.
    pub check_complete: fn(&DeviceReport, &Host) -> Reading<()>,
    /// Returns an error if a device that has no subdevices may itself be only a part of a GPU, such as a single tile.
    pub check_whole: fn(&DeviceReport, &Host) -> Reading<()>,
}

/// The devices that one backend reports for one physical GPU: the GPU itself, or some of its subdevices.
pub struct Listing<'a> {
    pub backend: Backend,
    /// Each device's address, in the backend's order.
    pub addresses: Vec<Option<PciAddress>>,
    pub gpu_address: Option<PciAddress>,
    /// The subdevices that the GPU is already known to have, with their numbers.
    pub subdevices: Vec<(u32, &'a Facts)>,
    /// Every GPU and subdevice of the machine.
    pub machine: &'a [&'a Facts],
    pub host: &'a Host,
}

/// The vendor's own links between GPUs.
pub struct Interconnect {
    /// The keys that `between` reads.
    pub keys: &'static [&'static KeyInfo],
    pub between: fn(&DeviceReport, &DeviceReport) -> Option<Fabric>,
}

/// A direct link between two GPUs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fabric {
    NvLinks(usize),
    Xgmi,
    XeLink,
}

type DeviceCheck = fn(&DeviceReport) -> Option<Finding>;
type SnapshotCheck = fn(&Snapshot, &DeviceReport) -> Option<Finding>;
type LibraryCheck = fn(&Snapshot, &DeviceReport, &BackendReport) -> Option<Finding>;

/// The vendor's checks for each step of a diagnosis. Within a step they run in order, and the first finding is used.
pub struct Checks {
    /// The kinds of finding that these checks can return to explain why a GPU is not usable.
    pub causes: &'static [&'static [&'static FindingKind]],
    /// Checks for a GPU that has the correct kernel driver, but that the driver is configured to ignore.
    pub exclusion: &'static [DeviceCheck],
    /// Checks for a loaded kernel module that does not support the chip.
    pub module: &'static [DeviceCheck],
    /// Checks for a hardware problem that prevents every runtime from listing the GPU.
    pub hardware: &'static [DeviceCheck],
    /// Checks for an accessible GPU that the management library, such as NVML, reports as lost.
    pub loss: &'static [SnapshotCheck],
    /// Checks that explain why the runtime was loaded but does not list the device.
    pub runtime: &'static [LibraryCheck],
    /// Checks that explain what a failure of the management library means for the device.
    pub management: &'static [LibraryCheck],
    /// Checks that explain why a program cannot run on the device even if a runtime lists it.
    pub refusal: &'static [SnapshotCheck],
    /// Checks for problems that do not prevent using the GPU. Unlike in the other steps, every finding is reported.
    pub remarks: &'static [SnapshotCheck],
}

/// Replaces each split GPU in `devices` with its subdevices, and returns the devices that `runtime` lists. The result
/// can have only some of a GPU's subdevices, because a visibility variable may hide the others.
pub fn opened<'a>(devices: &[&'a DeviceReport], runtime: Backend) -> Vec<&'a DeviceReport> {
    devices.iter().flat_map(|device| device.leaves()).filter(|leaf| leaf.is_seen_by(runtime)).collect()
}

/// Joins the entries into the value of a visibility variable. Returns `None` if any entry is unknown.
pub fn joined(entries: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    Some(entries.into_iter().collect::<Option<Vec<_>>>()?.join(","))
}
