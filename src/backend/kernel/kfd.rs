//! Reads the topology of KFD, AMD's compute driver, which has one node for each GPU or partition.

use std::cell::OnceCell;

use super::pci::BACKEND;
use crate::backend::call::once;
use crate::backend::reporter::facts;
use crate::model::key::Table;
use crate::model::{Missing, Reading, Vendor};
use crate::os::{GpuEntry, KfdNode, Properties};

const PCIE_LINK: u32 = 2;
/// The `heap_type` values of the memory banks that are VRAM.
const VRAM_HEAPS: [u32; 2] = [1, 2];

pub(super) struct Kfd<'a> {
    gpu: &'a GpuEntry,
    node: &'a KfdNode,
    vram_banks: OnceCell<Reading<Vec<Properties>>>,
}

impl<'a> Kfd<'a> {
    pub fn new(gpu: &'a GpuEntry, node: &'a KfdNode) -> Kfd<'a> {
        Kfd { gpu, node, vram_banks: OnceCell::new() }
    }

    fn property(&self, name: &str) -> Reading<u64> {
        self.node.properties.get(name)
    }

    fn gpu_index(&self) -> Reading<u32> {
        self.node.gpu_index.ok_or_else(|| Missing::other("this process cannot open the GPU's render node"))
    }

    /// Returns the properties of the node's VRAM banks. The list is never empty.
    fn vram_banks(&self) -> Reading<&Vec<Properties>> {
        once(&self.vram_banks, || {
            let directory = self.node.directory.join("mem_banks");
            let banks: Result<Vec<_>, _> =
                directory.numbered().iter().map(|(_, bank)| Properties::read(bank)).collect();
            let mut banks = banks.map_err(|error| Missing::other(format!("{}: {error}", directory.shown)))?;
            banks.retain(|bank| bank.get("heap_type").is_ok_and(|heap| VRAM_HEAPS.contains(&heap)));
            if banks.is_empty() { Err(Missing::other(format!("{} has no VRAM", directory.shown))) } else { Ok(banks) }
        })
    }

    fn vram_size(&self) -> Reading<u64> {
        self.vram_banks()?.iter().try_fold(0u64, |sum, bank| Ok(sum.saturating_add(bank.get("size_in_bytes")?)))
    }

    fn vram_property(&self, name: &str) -> Reading<u64> {
        self.vram_banks()?[0].get(name)
    }

    /// Returns the NUMA node closest to the GPU. The GPU's only direct PCIe link in KFD leads to the closest CPU node,
    /// and KFD's CPU node numbers are NUMA node numbers.
    fn cpu_node(&self) -> Reading<u32> {
        let directories = self.node.directory.join("io_links").numbered();
        let mut links = directories.iter().filter_map(|(_, link)| Properties::read(link).ok());
        let to_cpu = links.find(|link| link.get("type") == Ok(PCIE_LINK));
        to_cpu.ok_or_else(|| Missing::other("KFD reports no link from the GPU to a CPU"))?.get("node_to")
    }
}

facts! {
    static KFD_KEYS in Table::of(BACKEND, 2).only(Vendor::Amd);
    read from kfd: &Kfd;
    group("kernel.kfd.", "Kernel", "/sys/class/kfd/kfd/topology") {
        KFD_NODE: u32 = ("node", Count, "KFD node").identifying() => kfd.node.number;
        KFD_GPU_INDEX: u32 = ("gpu_index", Count, "KFD GPU index")
            .remark("the index used in ROCR_VISIBLE_DEVICES").identifying() => kfd.gpu_index()?;
        KFD_HIDDEN_NODES: usize = ("hidden_nodes", Count, "KFD nodes denied")
            .remark("these may be partitions of this GPU") => kfd.gpu.denied_kfd_nodes;
        KFD_CPU_NODE: u32 = ("cpu_node", Count, "KFD CPU node").remark("read only where the PCI tree is absent")
            => kfd.cpu_node()?;
        KFD_UNIQUE_ID: String = ("unique_id", Text, "KFD unique ID").unique_id()
            => format!("{:016x}", kfd.property("unique_id")?);
        KFD_HIVE_ID: String = ("hive_id", Text, "xGMI hive").remark("GPUs in one hive are linked").unique_id()
            => format!("{:016x}", kfd.property("hive_id")?);
        KFD_GFX_TARGET_VERSION: u64 = ("gfx_target_version", Count, "GFX target version")
            .display(|raw| Some(format!("{}.{}.{}", raw / 10_000, raw / 100 % 100, raw % 100)))
            => kfd.property("gfx_target_version")?;
        KFD_SIMD_COUNT: u64 = ("simd_count", Count, "SIMDs") => kfd.property("simd_count")?;
        KFD_SIMD_PER_CU: u64 = ("simd_per_cu", Count, "SIMDs per CU") => kfd.property("simd_per_cu")?;
        KFD_MAX_WAVES_PER_SIMD: u64 = ("max_waves_per_simd", Count, "Max waves per SIMD")
            => kfd.property("max_waves_per_simd")?;
        KFD_WAVE_FRONT_SIZE: u64 = ("wave_front_size", Count, "Wavefront size") => kfd.property("wave_front_size")?;
        KFD_NUM_XCC: u64 = ("num_xcc", Count, "Compute dies (XCCs)") => kfd.property("num_xcc")?;
        KFD_LDS_SIZE_IN_KB: u64 = ("lds_size_in_kb", KiB, "LDS size") => kfd.property("lds_size_in_kb")?;
        KFD_MAX_ENGINE_CLK_FCOMPUTE: u64 = ("max_engine_clk_fcompute", MHz, "Max engine clock")
            => kfd.property("max_engine_clk_fcompute")?;
        KFD_FW_VERSION: u64 = ("fw_version", Count, "Compute firmware version") => kfd.property("fw_version")?;
        KFD_CAPABILITY: u64 = ("capability", Id, "KFD capability bits") => kfd.property("capability")?;
        KFD_SIZE_IN_BYTES: u64 = ("size_in_bytes", Bytes, "KFD memory size") => kfd.vram_size()?;
        KFD_WIDTH: u64 = ("width", Bits, "KFD memory width") => kfd.vram_property("width")?;
        KFD_MEM_CLK_MAX: u64 = ("mem_clk_max", MHz, "KFD max memory clock") => kfd.vram_property("mem_clk_max")?;
    }
}
