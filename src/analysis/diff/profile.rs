//! Matches the GPUs of different snapshots by PCI address. Indices cannot be used, because a missing GPU shifts the
//! indices after it.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt;

use crate::backend::cuda;
use crate::catalogue;
use crate::model::{DeviceReport, Facts, KeyInfo, Nature, PciAddress, Snapshot, Status, Unit, Value};

/// The property that a [`Difference`](crate::Difference) is about. `Display` prints the name that `gpuq diff` uses.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// The status of the named backend. A backend that is not installed or has no devices has no value.
    Backend(String),
    /// The number of accessible GPUs.
    Count,
    /// The kernel's release.
    KernelRelease,
    /// The number of inaccessible GPUs.
    Unreachable,
    /// A GPU or subdevice that only one side has. The value is a description of the device.
    Card,
    /// One key of a GPU.
    Key(KeyInfo),
    /// A limit that CUDA and HIP report under the same name, compared between an NVIDIA and an AMD GPU. Holds the CUDA
    /// key.
    Limit(KeyInfo),
}

/// The CUDA keys that are not compared with HIP's key of the same name, because HIP reports a different quantity (such
/// as pairs of CUs) or a dummy value.
const NOT_COMPARABLE: [&KeyInfo; 9] = [
    cuda::MULTI_PROCESSOR_COUNT.info(),
    cuda::SHARED_MEM_PER_MULTIPROCESSOR.info(),
    cuda::MAX_BLOCKS_PER_MULTI_PROCESSOR.info(),
    cuda::ASYNC_ENGINE_COUNT.info(),
    cuda::COMPUTE_PREEMPTION_SUPPORTED.info(),
    cuda::PERSISTING_L2_CACHE_MAX_SIZE.info(),
    cuda::UNIFIED_ADDRESSING.info(),
    cuda::GPU_DIRECT_RDMA_SUPPORTED.info(),
    cuda::ECC_ENABLED.info(),
];

/// Returns the HIP key that has the same name as a CUDA key, if both are the same limit on compute kernels.
fn hip_equivalent(cuda_key: &KeyInfo) -> Option<&'static KeyInfo> {
    let is_excluded = NOT_COMPARABLE.contains(&cuda_key);
    let is_a_limit =
        cuda_key.section() != cuda::NAME.section() && cuda_key.nature() == Nature::Static && !cuda_key.is_active();
    let is_paired = cuda_key.backend() == Some(cuda::BACKEND) && is_a_limit && !is_excluded;
    is_paired.then(|| catalogue::find(&format!("hip.{}", cuda_key.field()))).flatten()
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Subject::Backend(name) => write!(f, "backend {name}"),
            Subject::Count => f.write_str("count"),
            Subject::KernelRelease => f.write_str("host.kernel"),
            Subject::Unreachable => f.write_str("unreachable"),
            Subject::Card => f.write_str("card"),
            Subject::Key(key) => f.write_str(key.name()),
            Subject::Limit(key) => f.write_str(key.field()),
        }
    }
}

/// The PCI addresses of the GPUs of the reference host, against which the other hosts are compared.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Layout(Vec<Option<PciAddress>>);

/// A GPU's position in the [`Layout`], and the subindex if the device is a subdevice.
pub type Slot = (usize, Option<u32>);

/// The values of one snapshot that are compared, with the devices arranged by slot.
pub struct Profile<'a> {
    pub host: BTreeMap<Subject, Value>,
    pub devices: BTreeMap<Slot, Device<'a>>,
}

impl<'a> Profile<'a> {
    /// Returns the profile of one GPU, without its host and its subdevices.
    pub fn of_gpu(gpu: &'a DeviceReport) -> Profile<'a> {
        let device = Device { label: gpu.label(), description: gpu.title(), facts: &gpu.facts };
        Profile { host: BTreeMap::new(), devices: BTreeMap::from([((0, None), device)]) }
    }

    /// Returns the value of a compared property on the device in `slot`, or on the host if `slot` is `None`.
    pub fn value(&self, slot: Option<Slot>, subject: &Subject) -> Option<Value> {
        let Some(slot) = slot else { return self.host.get(subject).cloned() };
        let device = self.devices.get(&slot)?;
        match subject {
            Subject::Key(key) => device.facts.value(key).cloned(),
            Subject::Limit(key) => limit(device.facts, key).cloned(),
            _ => Some(Value::Text(device.description.clone())),
        }
    }
}

/// Returns a limit's value from the CUDA key, or else from the equivalent HIP key. HIP reports 0 for a limit that it
/// does not fill in, so 0 counts as unknown.
pub fn limit<'a>(facts: &'a Facts, cuda_key: &KeyInfo) -> Option<&'a Value> {
    let is_filled_in = |value: &&Value| cuda_key.unit() == Unit::Flag || **value != Value::Int(0);
    facts.value(cuda_key).or_else(|| facts.value(hip_equivalent(cuda_key)?).filter(is_filled_in))
}

pub struct Device<'a> {
    pub label: String,
    /// The text that is shown for the device if only one of the compared snapshots has it.
    pub description: String,
    pub facts: &'a Facts,
}

/// Groups the snapshot's devices by physical GPU. A group has several devices if `--subdevices` replaced the GPU with
/// its subdevices.
fn physical_gpus(snapshot: &Snapshot) -> Vec<&[DeviceReport]> {
    snapshot.gpus.chunk_by(|a, b| a.index() == b.index() && a.subindex() != b.subindex()).collect()
}

impl Layout {
    pub fn of(snapshot: &Snapshot) -> Layout {
        Layout(physical_gpus(snapshot).iter().map(|group| group[0].address()).collect())
    }

    /// Returns `other` if it has all of this layout's addresses and more, and otherwise returns `self`.
    pub fn or_superset(self, other: Layout) -> Layout {
        let has_them_all = || {
            let theirs: HashSet<_> = other.0.iter().flatten().collect();
            self.0.iter().all(|address| address.is_some_and(|address| theirs.contains(&address)))
        };
        if other.0.len() > self.0.len() && has_them_all() { other } else { self }
    }

    /// Returns the snapshot's values to compare, with each GPU assigned a position (slot) in this layout. A GPU takes
    /// the slot that has its PCI address, and the remaining GPUs take the free slots in order.
    pub fn profile<'a>(&self, snapshot: &'a Snapshot) -> Profile<'a> {
        let gpus = physical_gpus(snapshot);
        // Each slot is used only once, so that two GPUs with the same address do not overwrite each other.
        let mut slots_by_address: HashMap<PciAddress, VecDeque<usize>> = HashMap::new();
        for (slot, address) in self.0.iter().enumerate().filter_map(|(slot, address)| Some((slot, (*address)?))) {
            slots_by_address.entry(address).or_default().push_back(slot);
        }
        let by_address = |group: &&[DeviceReport]| slots_by_address.get_mut(&group[0].address()?)?.pop_front();
        let mut matched: Vec<Option<usize>> = gpus.iter().map(by_address).collect();
        // If the number of GPUs is equal but some addresses differ, the hosts probably number their PCI buses
        // differently. An equal address is then a coincidence, so the GPUs are matched in order instead.
        if gpus.len() == self.0.len() && matched.contains(&None) {
            matched.fill(None);
        }
        let taken: HashSet<usize> = matched.iter().flatten().copied().collect();
        let mut free = (0..).filter(|slot| !taken.contains(slot));
        let mut devices = BTreeMap::new();
        for (group, slot) in gpus.iter().zip(&matched) {
            let slot = slot.or_else(|| free.next()).unwrap_or_default();
            for device in group.iter().flat_map(DeviceReport::with_subdevices) {
                let location = device.address().map_or(String::new(), |address| format!(" at {address}"));
                let (label, description) = (device.label(), device.title() + &location);
                devices.insert((slot, device.subindex()), Device { label, description, facts: &device.facts });
            }
        }
        Profile { host: host_facts(snapshot), devices }
    }
}

fn host_facts(snapshot: &Snapshot) -> BTreeMap<Subject, Value> {
    let mut facts = BTreeMap::from([
        (Subject::Count, Value::Int(snapshot.gpus.len() as i128)),
        (Subject::Unreachable, Value::Int(snapshot.unreachable.len() as i128)),
    ]);
    facts.extend(snapshot.host.kernel.clone().map(|release| (Subject::KernelRelease, Value::Text(release))));
    // A backend without devices is omitted, because whether it is installed says nothing about the GPUs. A backend such
    // as OpenCL has one report per driver. Failures are inserted last, so that one failed driver marks it as failed.
    let working = snapshot.backends.iter().filter(|report| report.status == Status::Ok);
    let unrecognized = snapshot.backends.iter().filter(|report| matches!(report.status, Status::Other(_)));
    for report in working.chain(unrecognized).chain(snapshot.failures()) {
        facts.insert(Subject::Backend(report.name.clone()), Value::Text(report.status.name().into()));
    }
    facts
}
