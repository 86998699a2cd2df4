//! Lining up the cards of different snapshots. An index will not do, since a missing card shifts those after it.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt;

use crate::backend::cuda;
use crate::catalogue;
use crate::model::{DeviceReport, Facts, KeyInfo, Nature, PciAddress, Snapshot, Status, Unit, Value};

/// What a [`Difference`](crate::Difference) is in. It is shown as `gpuq diff` names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// The status of the backend of this name. One that has nothing to list has no value.
    Backend(String),
    /// The number of GPUs within reach.
    Count,
    /// The kernel's release.
    KernelRelease,
    /// The number of GPUs out of reach.
    Unreachable,
    /// A card or a subdevice that only one side has. Its value describes it.
    Card,
    /// One key of a GPU.
    Key(KeyInfo),
    /// A limit that CUDA and HIP have under one name, on an NVIDIA and an AMD GPU. It holds CUDA's key.
    Limit(KeyInfo),
}

/// Under these names HIP has another figure, such as a count of pairs of CUs, or a placeholder.
const MISLEADING: [&KeyInfo; 9] = [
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

/// HIP's key of the same name as CUDA's, if both are limits of a kernel that mean the same.
pub fn hip_equivalent(of_cuda: &KeyInfo) -> Option<&'static KeyInfo> {
    let misleads = MISLEADING.contains(&of_cuda);
    let is_a_limit =
        of_cuda.section() != cuda::NAME.section() && of_cuda.nature() == Nature::Static && !of_cuda.is_active();
    let is_paired = of_cuda.backend() == Some(cuda::BACKEND) && is_a_limit && !misleads;
    is_paired.then(|| catalogue::find(&format!("hip.{}", of_cuda.field()))).flatten()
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

/// Where the machine that the others are held against has its cards.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Layout(Vec<Option<PciAddress>>);

/// A card's place in the layout, and a subdevice's on the card.
pub type Slot = (usize, Option<u32>);

/// What is compared of one snapshot.
pub struct Profile<'a> {
    pub host: BTreeMap<Subject, Value>,
    pub devices: BTreeMap<Slot, Device<'a>>,
}

impl Profile<'_> {
    /// The subject's value on the device in that slot, or with none on the host.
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

/// Its value under CUDA's name or HIP's. A limit of 0 is one that HIP does not fill in.
pub fn limit<'a>(facts: &'a Facts, of_cuda: &KeyInfo) -> Option<&'a Value> {
    let is_filled_in = |value: &&Value| of_cuda.unit() == Unit::Flag || **value != Value::Int(0);
    facts.value(of_cuda).or_else(|| facts.value(hip_equivalent(of_cuda)?).filter(is_filled_in))
}

impl<'a> Profile<'a> {
    /// Of one GPU without its host and its subdevices.
    pub fn of_gpu(gpu: &'a DeviceReport) -> Profile<'a> {
        let device = Device { label: gpu.label(), description: gpu.title(), facts: &gpu.facts };
        Profile { host: BTreeMap::new(), devices: BTreeMap::from([((0, None), device)]) }
    }
}

pub struct Device<'a> {
    pub label: String,
    /// What to call it where the other side lacks it.
    pub description: String,
    pub facts: &'a Facts,
}

/// Each card's rows. A card has several where its subdevices were chosen in its place.
fn cards(snapshot: &Snapshot) -> Vec<&[DeviceReport]> {
    snapshot.gpus.chunk_by(|a, b| a.index() == b.index() && a.subindex() != b.subindex()).collect()
}

impl Layout {
    pub fn of(snapshot: &Snapshot) -> Layout {
        Layout(cards(snapshot).iter().map(|rows| rows[0].address()).collect())
    }

    /// The other layout, if it has all of this one's cards and more.
    pub fn or_fuller(self, other: Layout) -> Layout {
        let has_them_all = || {
            let theirs: HashSet<_> = other.0.iter().flatten().collect();
            self.0.iter().all(|address| address.is_some_and(|address| theirs.contains(&address)))
        };
        if other.0.len() > self.0.len() && has_them_all() { other } else { self }
    }

    /// Cards go by address where that matches the layout, and otherwise take the free places in order.
    pub fn profile<'a>(&self, snapshot: &'a Snapshot) -> Profile<'a> {
        let cards = cards(snapshot);
        // Each place is taken once, or one of two cards with the same address would hide the other.
        let mut places: HashMap<PciAddress, VecDeque<usize>> = HashMap::new();
        for (slot, address) in self.0.iter().enumerate().filter_map(|(slot, address)| Some((slot, (*address)?))) {
            places.entry(address).or_default().push_back(slot);
        }
        let by_address = |rows: &&[DeviceReport]| places.get_mut(&rows[0].address()?)?.pop_front();
        let mut matched: Vec<Option<usize>> = cards.iter().map(by_address).collect();
        // With as many cards but on other buses, a shared address would be chance.
        if cards.len() == self.0.len() && matched.contains(&None) {
            matched.fill(None);
        }
        let taken: HashSet<usize> = matched.iter().flatten().copied().collect();
        let mut free = (0..).filter(|slot| !taken.contains(slot));
        let mut devices = BTreeMap::new();
        for (rows, slot) in cards.iter().zip(&matched) {
            let slot = slot.or_else(|| free.next()).unwrap_or_default();
            for device in rows.iter().flat_map(DeviceReport::with_subdevices) {
                let place = device.address().map_or(String::new(), |address| format!(" at {address}"));
                let description = format!("{}{place}", device.title());
                devices.insert(
                    (slot, device.subindex()),
                    Device { label: device.label(), description, facts: &device.facts },
                );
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
    // Whether a runtime with nothing to list is installed says nothing of the GPUs. Of a backend's several drivers, one
    // in trouble comes last, and so counts.
    let working = snapshot.backends.iter().filter(|report| report.status == Status::Ok);
    let of_later_gpuq = snapshot.backends.iter().filter(|report| matches!(report.status, Status::Other(_)));
    for report in working.chain(of_later_gpuq).chain(snapshot.failures()) {
        facts.insert(Subject::Backend(report.name.clone()), Value::Text(report.status.name().into()));
    }
    facts
}
