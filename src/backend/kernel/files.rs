//! [`Files`], which gives access to the sysfs and procfs files of one GPU.
//!
//! A *cached* file holds a value that the kernel already has. Reading a *live* file queries the device or its driver,
//! which may be suspended or hung. If a GPU has no sysfs directory, as on Windows, the keys for these files do not
//! apply.

use std::cell::OnceCell;

use crate::backend::call::once;
use crate::backend::reporter::Reporter;
use crate::model::vendor::{AMD, INTEL};
use crate::model::{Missing, PciAddress, Reading};
use crate::os::{self, GpuEntry, Location, SysPath, property};

const BRIDGE_CLASS: u32 = 0x0604;
/// The PCI vendor ID of AMD's CPUs and chipsets. The PCIe switches on Vega and Instinct cards also use it.
const AMD_CPU_VENDOR_ID: u32 = 0x1022;

pub struct Files<'a> {
    pub gpu: &'a GpuEntry,
    pub runtime_status: Reading<String>,
    reporter: &'a Reporter,
    /// The name and sysfs directory of the root complex, and of each bridge between it and the GPU.
    upstream: OnceCell<Reading<Vec<(String, SysPath)>>>,
    outer_port: OnceCell<Reading<SysPath>>,
    sensors: OnceCell<Reading<SysPath>>,
    nvidia_info_file: OnceCell<Reading<String>>,
}

impl<'a> Files<'a> {
    pub fn new(gpu: &'a GpuEntry, reporter: &'a Reporter) -> Files<'a> {
        let runtime_status = match gpu.on_windows.as_ref().and_then(|device| device.is_asleep) {
            Some(is_asleep) => Ok(if is_asleep { "suspended" } else { "active" }.into()),
            None => directory(gpu).and_then(|directory| directory.join("power/runtime_status").text()),
        };
        let (upstream, outer_port, sensors, nvidia_info_file) = Default::default();
        Files { gpu, runtime_status, reporter, upstream, outer_port, sensors, nvidia_info_file }
    }

    pub fn is_awake(&self) -> bool {
        !self.runtime_status.as_ref().is_ok_and(|status| status.starts_with("suspend"))
    }

    pub fn address(&self) -> Reading<PciAddress> {
        match self.gpu.location {
            Location::Pci(address) => Ok(address),
            Location::Chip { .. } => Err(Missing::not_applicable()),
            Location::Unknown => Err(Missing::other("Windows does not report it")),
        }
    }

    /// Returns the platform device name and the device tree's `compatible` string of a GPU that is part of an SoC.
    pub fn chip(&self) -> Reading<(&str, &Reading<String>)> {
        match &self.gpu.location {
            Location::Chip { device, compatible } => Ok((device, compatible)),
            Location::Pci(_) | Location::Unknown => Err(Missing::not_applicable()),
        }
    }

    pub fn virtual_functions(&self) -> Reading<Vec<PciAddress>> {
        match &self.gpu.virtual_functions[..] {
            [] => Err(Missing::not_applicable()),
            addresses => Ok(addresses.into()),
        }
    }

    pub fn cached(&self, name: &str) -> Reading<SysPath> {
        Ok(directory(self.gpu)?.join(name))
    }

    /// Returns the path of a file that queries the device, or an error if the GPU is suspended. The results so far and
    /// the file's name are first sent to the parent process, so that they are not lost if the read hangs.
    fn about_to_read(&self, file: SysPath) -> Reading<SysPath> {
        if !self.is_awake() {
            return Err(Missing::asleep());
        }
        self.reporter.announce(&format!("a read of {}", file.shown));
        Ok(file)
    }

    pub fn live(&self, name: &str) -> Reading<SysPath> {
        self.about_to_read(self.cached(name)?)
    }

    /// Like `live`, for a file that only some GPUs have. Returns "not applicable" if the file does not exist.
    pub fn live_if_present(&self, name: &str) -> Reading<SysPath> {
        let file = self.cached(name)?;
        if file.exists() { self.about_to_read(file) } else { Err(Missing::not_applicable()) }
    }

    pub fn sensor_if_present<T: TryFrom<i128>>(&self, name: &str) -> Reading<T> {
        let file = self.sensors()?.join(name);
        if file.exists() { self.about_to_read(file)?.optional_number() } else { Err(Missing::not_applicable()) }
    }

    /// Returns the hwmon directory of the whole GPU, and skips the per-tile directories that i915 adds.
    fn sensors(&self) -> Reading<&SysPath> {
        once(&self.sensors, || {
            let hwmon = self.cached("hwmon")?;
            let is_tile = |directory: &SysPath| directory.join("name").text().is_ok_and(|name| name.contains("_gt"));
            let mut directories = hwmon.names().into_iter().map(|name| hwmon.join(&name));
            directories.find(|directory| !is_tile(directory)).ok_or_else(Missing::not_applicable)
        })
    }

    /// Returns whether the address belongs to this GPU or to one of its SR-IOV virtual functions.
    pub fn has_function(&self, address: PciAddress) -> bool {
        self.address() == Ok(address) || self.gpu.virtual_functions.contains(&address)
    }

    pub fn is_driven_by(&self, drivers: &[&str]) -> bool {
        self.gpu.driver.as_deref().is_some_and(|driver| drivers.contains(&driver))
    }

    /// Returns the names of the GPU's nodes in `/dev/dri`, such as `card0` and `renderD128`.
    pub fn drm_nodes(&self) -> Vec<String> {
        let own = self.cached("drm").map(|directory| directory.names()).unwrap_or_default();
        let partition_nodes = self.gpu.nodes.iter().flatten().filter_map(|path| path.strip_prefix("/dev/dri/"));
        own.into_iter().chain(partition_nodes.map(Into::into)).collect()
    }

    /// Returns whether the driver has marked the GPU as wedged (hung). Only Intel's xe driver reports this state, by
    /// rejecting every ioctl.
    pub fn is_wedged(&self) -> Reading<bool> {
        let node = self.nodes().ok().and_then(|nodes| nodes.into_iter().next()).filter(|_| self.is_driven_by(&["xe"]));
        let node = node.filter(|_| self.is_awake()).ok_or_else(Missing::not_applicable)?;
        self.reporter.announce(&format!("an ioctl on {node}"));
        os::is_wedged(&node)
    }

    pub fn driver_version(&self) -> Reading<String> {
        os::driver_version(self.gpu.driver.as_deref().ok_or_else(Missing::not_applicable)?)
    }

    pub fn nvidia_field(&self, name: &str) -> Reading<&str> {
        let file = self.gpu.nvidia_info_file.as_ref().ok_or_else(Missing::not_applicable)?;
        let text = once(&self.nvidia_info_file, || self.about_to_read(file.clone())?.text())?;
        // The driver prints placeholders until a program initializes the GPU.
        let is_real = |value: &&str| !value.is_empty() && !value.contains("??") && !["Unknown", "N/A"].contains(value);
        property(text, name, ':').filter(is_real).ok_or_else(|| missing_field(file, name))
    }

    pub fn nodes(&self) -> Reading<Vec<String>> {
        match &self.gpu.nvidia_info_file {
            None => self.gpu.nodes.clone(),
            Some(_) if self.gpu.is_withheld => Ok(Vec::new()),
            Some(file) => {
                let minor =
                    self.nvidia_field("Device Minor")?.parse().map_err(|_| missing_field(file, "Device Minor"))?;
                Ok(vec![os::nvidia_node(minor)])
            }
        }
    }

    /// Returns the bridge that connects the GPU's branch to the root complex. A virtual machine may have none.
    pub fn root_port(&self) -> Reading<SysPath> {
        Ok(self.upstream()?.get(1).ok_or_else(Missing::not_applicable)?.1.clone())
    }

    pub fn bridges(&self) -> Reading<Vec<String>> {
        Ok(self.upstream()?.iter().map(|(name, _)| name.clone()).collect())
    }

    /// Returns the path of a sysfs file that describes the PCIe link between the card and its slot.
    pub fn link(&self, name: &str) -> Reading<SysPath> {
        self.about_to_read(once(&self.outer_port, || self.find_outer_port())?.join(name))
    }

    /// Returns the sysfs directory of the PCIe port that connects the card to its slot. On AMD and Intel cards with an
    /// on-board PCIe switch, this is the switch's upstream port, because the GPU's own link ends at the switch and
    /// always reports the same speed. On other cards, it is the GPU itself.
    fn find_outer_port(&self) -> Reading<SysPath> {
        match (&self.gpu.vendor_id, self.upstream().map(Vec::as_slice)) {
            (&Ok(vendor @ (AMD | INTEL)), Ok([_root, .., _slot, (_, upper), (_, lower)]))
                if is_on_the_card(upper, vendor) && is_on_the_card(lower, vendor) =>
            {
                Ok(upper.clone())
            }
            _ => directory(self.gpu).cloned(),
        }
    }

    fn upstream(&self) -> Reading<&Vec<(String, SysPath)>> {
        once(&self.upstream, || os::upstream(directory(self.gpu)?))
    }
}

fn is_on_the_card(bridge: &SysPath, gpu_vendor: u32) -> bool {
    let read = |name: &str| bridge.join(name).number::<u32>().ok();
    let vendor_matches = match read("vendor") {
        Some(AMD_CPU_VENDOR_ID) => gpu_vendor == AMD && read("device").is_some_and(|id| !is_amd_motherboard_switch(id)),
        vendor => vendor == Some(gpu_vendor),
    };
    vendor_matches && read("class").is_some_and(|class| class >> 8 == BRIDGE_CLASS)
}

/// Returns whether the PCI device ID belongs to a switch in an AMD chipset (including the X570) or CPU, and not on a
/// card.
fn is_amd_motherboard_switch(device_id: u32) -> bool {
    matches!(device_id, 0x4300..=0x43ff | 0x57a0..=0x57af | 0x145d | 0x145e | 0x148d | 0x148e)
}

fn directory(gpu: &GpuEntry) -> Reading<&SysPath> {
    gpu.directory.as_ref().ok_or_else(Missing::not_applicable)
}

fn missing_field(file: &SysPath, name: &str) -> Missing {
    Missing::other(format!("{} has no {name}", file.shown))
}
