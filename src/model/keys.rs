//! The common keys, such as `memory.total`, which have the same meaning for every vendor. Most are derived from a
//! backend's own keys, by the rules that the backend declares.

use super::address::PciAddress;
use super::arch::Arch;
use super::device_type::DeviceType;
use super::health::Health;
use super::key::{Table, keys};
use super::process::Process;
use super::reservation::Reservation;
use super::row::Split::{Inherited, Own, Shared, Sum};
use super::runtime_index::RuntimeIndex;
use super::vendor::Vendor::{self, Amd, Intel, Nvidia};

keys! {
    static COMMON in Table::derived(0);
    group("", "Summary", "") {
        INDEX: u32 = ("index", Count, "Index").remark("the GPU's position in PCI order").identifying();
        SUBINDEX: u32 = ("subindex", Count, "Subindex")
            .remark("the index of a tile, partition or MIG slice within its GPU").identifying();
    }
    group("", "Summary", "pci.ids") {
        NAME: String = ("name", Text, "Name").split(Inherited);
    }
    group("", "Summary", "") {
        ARCH: Arch = ("arch", Arch, "Architecture")
            .remark("the compiler target of the hardware, ignoring any override").split(Shared);
        ARCH_NAME: String = ("arch_name", Text, "Generation")
            .remark("the vendor's name for the architecture, such as Hopper or CDNA 2").split(Own);
        COMPUTE_UNITS: u64 = ("compute.units", Count, "Compute units").metric("compute_units")
            .remark("SMs, CUs (never WGPs) or Xe-cores").split(Sum);
        MEMORY_TOTAL: u64 = ("memory.total", Bytes, "Total memory").metric("memory_size_bytes")
            .remark("VRAM; for an integrated GPU, the memory that programs can allocate").split(Sum);
        MEMORY_FREE: u64 = ("memory.free", Bytes, "Free memory").metric("memory_free_bytes").volatile().split(Sum);
        USABLE: bool = ("usable", Bool, "Usable")
            .metric("usable").remark("a compute runtime can open the GPU and run programs on it")
            .needs_runtimes();
        REASON: String = ("reason", Text, "Why it is not usable").identifying().message().needs_runtimes();
        HIDDEN_BY: String = ("hidden_by", Text, "Hidden by")
            .remark("the visibility variable that hides the GPU").needs_runtimes();
    }
    group("", "Use", "") {
        UTILIZATION: u32 = ("utilization", Percent, "Utilization").metric("utilization_ratio")
            .remark("the share of the latest sample period in which the GPU was busy").volatile().split(Own);
        TEMPERATURE: u32 = ("temperature", Celsius, "Temperature").metric("temperature_celsius")
            .remark("of the GPU chip; on AMD, the edge sensor, or else the junction sensor").volatile().split(Shared);
        POWER_DRAW: f64 = ("power.draw", Watts, "Power draw").metric("power_draw_watts")
            .remark("on an APU, this includes the CPU").volatile().split(Own);
        COMPUTE_CLOCK_NOW: u64 = ("compute.clock_now", MHz, "Current compute clock")
            .metric("clock_hertz").volatile().split(Own);
        THROTTLED_BY: Vec<String> = ("throttled_by", Text, "Throttled by")
            .remark("the reasons why the clock is reduced, such as power_cap or thermal").volatile().split(Shared);
        PROCESS_COUNT: usize = ("process_count", Count, "Process count").metric("processes").volatile().split(Own);
        PROCESSES: Vec<Process> = ("processes", Count, "Process")
            .remark("the pid, user, name, memory, job, container and start time of each process that uses GPU memory")
            .processes().split(Own);
        RESERVED: bool = ("reserved", Bool, "Reserved").metric("reserved")
            .remark("a running command has reserved the GPU with gpuq pick or gpuq test").volatile();
        RESERVATIONS: Vec<Reservation> = ("reservations", Count, "Reservation")
            .remark("the pid, user and name of each such command, and whether it is exclusive").processes();
    }
    group("", "Health", "") {
        HEALTH: Health = ("health", Text, "Health").remark("ok, warning or fault").split(Shared);
        HEALTH_REASON: String = ("health_reason", Text, "Health problem").volatile().message();
        HEALTH_CHECKED: Vec<String> = ("health_checked", Text, "Health checks")
            .remark("the checks for which data was available, such as temperature, ecc and xid")
            .volatile().split(Shared);
        ECC_CORRECTED: u64 = ("ecc.corrected", Count, "Corrected ECC errors").metric("ecc_corrected_errors_total")
            .remark("since the driver loaded").volatile().split(Shared);
        ECC_UNCORRECTED: u64 = ("ecc.uncorrected", Count, "Uncorrected ECC errors")
            .metric("ecc_uncorrected_errors_total")
            .remark("since the driver loaded").volatile().split(Shared);
    }
    group("", "Identity", "") {
        TYPE: DeviceType = ("type", Text, "Device type").remark("gpu, npu, cpu, fpga or other").split(Shared);
        VENDOR: Vendor = ("vendor", Text, "Vendor").remark("amd, intel, nvidia, ...").split(Shared);
        VENDOR_ID: u32 = ("vendor_id", Id, "Vendor ID").split(Shared);
        DEVICE_ID: u32 = ("device_id", Id, "Device ID").split(Shared);
        UUID: String = ("uuid", Text, "UUID").unique_id().split(Own);
        SERIAL: String = ("serial", Text, "Serial number").serial_number().split(Shared);
        VBIOS: String = ("vbios", Text, "VBIOS version").split(Shared);
        INTEGRATED: bool = ("integrated", Bool, "Integrated")
            .remark("the GPU shares the system's memory").split(Shared);
        REACHABLE: bool = ("reachable", Bool, "Accessible").metric("reachable")
            .remark("this process can access the GPU's driver and device nodes");
        SEEN_BY: Vec<RuntimeIndex> = ("seen_by", Text, "Seen by")
            .remark("the GPU's index in each runtime that lists it").identifying().needs_runtimes();
        DRIVER_NAME: String = ("driver.name", Text, "Kernel driver").split(Shared);
        DRIVER_VERSION: String = ("driver.version", Version, "Kernel driver version")
            .remark("the kernel's release, for an in-tree driver").split(Shared);
    }
    group("", "Compute", "") {
        COMPUTE_CLOCK: u64 = ("compute.clock", MHz, "Max compute clock").metric("max_clock_hertz").split(Shared);
        COMPUTE_PEAK_FP32: u64 = ("compute.peak_fp32", Flops, "Peak fp32 rate")
            .remark("without the matrix units; a multiply-add counts as two operations").split(Own);
        COMPUTE_SUBGROUP_SIZES: Vec<u64> = ("compute.subgroup_sizes", Count, "Subgroup sizes")
            .vendor_labels(&[(Nvidia, "Warp size"), (Amd, "Wavefront size")])
            .remark("warp or wavefront").split(Shared);
        COMPUTE_MAX_GROUP_SIZE: u64 = ("compute.max_group_size", Count, "Max workgroup size")
            .vendor_labels(&[(Nvidia, "Max threads per block")]).split(Shared);
        COMPUTE_MAX_GROUP_DIMS: Vec<u64> = ("compute.max_group_dims", Dims, "Max workgroup dimensions")
            .vendor_labels(&[(Nvidia, "Max block dimensions")]).split(Shared);
        COMPUTE_MAX_GRID_DIMS: Vec<u64> = ("compute.max_grid_dims", Dims, "Max grid dimensions").split(Shared);
        COMPUTE_REGISTERS: u64 = ("compute.registers", Count, "Registers per workgroup")
            .vendor_labels(&[(Nvidia, "Registers per block")]).remark("the number of 32-bit registers").split(Shared);
        FEATURES_FP16: bool = ("features.fp16", Bool, "Half precision (fp16)").split(Shared);
        FEATURES_FP64: bool = ("features.fp64", Bool, "Double precision (fp64)").split(Shared);
        FEATURES_BF16: bool = ("features.bf16", Bool, "bfloat16 (bf16)").split(Own);
        FEATURES_FP8: bool = ("features.fp8", Bool, "8-bit floating point (fp8)").split(Own);
        FEATURES_MATRIX: bool = ("features.matrix", Bool, "Matrix instructions")
            .vendor_labels(&[(Amd, "Matrix instructions (MFMA, WMMA)"), (Intel, "Matrix instructions (XMX)")])
            .remark("mma, MFMA, WMMA or XMX; a GTX 16 has them without tensor cores").split(Own);
        POWER_LIMIT: u64 = ("power.limit", Watts, "Power limit").metric("power_limit_watts").split(Own);
    }
    group("", "Memory", "") {
        MEMORY_USED: u64 = ("memory.used", Bytes, "Used memory").metric("memory_used_bytes").volatile().split(Sum);
        MEMORY_SHARED: u64 = ("memory.shared", Bytes, "Shared system memory")
            .vendor_labels(&[(Amd, "Shared system memory (GTT)")])
            .remark("not included in the total memory").split(Own);
        MEMORY_LOCAL: u64 = ("memory.local", Bytes, "Local memory per workgroup")
            .vendor_labels(&[
                (Nvidia, "Shared memory per block"),
                (Amd, "LDS (shared memory) size"),
                (Intel, "Shared local memory (SLM)"),
            ])
            .split(Shared);
        MEMORY_LOCAL_MAX: u64 = ("memory.local_max", Bytes, "Max local memory per workgroup")
            .vendor_labels(&[(Nvidia, "Opt-in shared memory per block")])
            .remark("the maximum that a block can opt in to").split(Shared);
        MEMORY_MAX_ALLOC: u64 = ("memory.max_alloc", Bytes, "Max allocation size").split(Own);
        MEMORY_CACHE: u64 = ("memory.cache", Bytes, "Cache size")
            .vendor_labels(&[(Nvidia, "L2 cache size"), (Amd, "L2 cache size")])
            .remark("L2, or the global memory cache that the runtime reports").split(Own);
        MEMORY_CLOCK: u64 = ("memory.clock", MHz, "Max memory clock").split(Shared);
        MEMORY_BUS_WIDTH: u64 = ("memory.bus_width", Bits, "Memory bus width").split(Own);
        MEMORY_BANDWIDTH: u64 = ("memory.bandwidth", BytesPerSecond, "Memory bandwidth")
            .remark("the theoretical peak, from the memory clock and bus width").split(Own);
        MEMORY_ECC: bool = ("memory.ecc", Bool, "ECC enabled").split(Shared);
    }
    group("", "Connection", "") {
        PCI_ADDRESS: PciAddress = ("pci.address", Text, "PCI address").identifying().split(Shared);
        PCI_GEN: u64 = ("pci.gen", Count, "Current PCIe generation").metric("pcie_generation")
            .remark("an idle link slows down").volatile().split(Shared);
        PCI_MAX_GEN: u64 = ("pci.max_gen", Count, "Max PCIe generation").metric("pcie_max_generation").split(Shared);
        PCI_WIDTH: u64 = ("pci.width", Count, "Current PCIe link width").metric("pcie_lanes").split(Shared);
        PCI_MAX_WIDTH: u64 = ("pci.max_width", Count, "Max PCIe link width").metric("pcie_max_lanes").split(Shared);
        NUMA_NODE: u32 = ("numa.node", Count, "NUMA node").split(Shared);
        NUMA_CPUS: String = ("numa.cpus", Text, "Nearest CPUs")
            .remark("in the list format of taskset -c").split(Shared);
        NIC_NEAREST: String = ("nic.nearest", Text, "Nearest network adapter")
            .remark("InfiniBand or RoCE; equally near adapters are listed in the format of NCCL_IB_HCA")
            .split(Own);
        PEERS: Vec<u32> = ("peers", Count, "Peers")
            .remark("the indices of the other GPUs whose memory this GPU can access").identifying().needs_runtimes();
    }
}
