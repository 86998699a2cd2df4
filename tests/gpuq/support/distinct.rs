//! Computes the unique value that a mock gives to each field under `MOCK_DISTINCT`.

use serde_json::{Value as Json, json};

/// Values for `MOCK_DISTINCT`. Each bit is set in some and clear in others, and any two bits differ in at least one.
pub const PATTERNS: [u32; 6] = [0xfffff, 0xaaaaa, 0xccccc, 0x0f0f0, 0x0ff00, 0xf0000];

/// Every extension on which an `opencl.` key depends, for `MOCK_EXTENSIONS`.
pub const OPENCL_EXTENSIONS: [&str; 7] = [
    "cl_khr_fp16",
    "cl_khr_device_uuid",
    "cl_khr_pci_bus_info",
    "cl_amd_device_attribute_query",
    "cl_nv_device_attribute_query",
    "cl_intel_device_attribute_query",
    "cl_intel_required_subgroup_size",
];

/// A GPU for `make-machine`, with settings for the files that would otherwise be absent or have equal values.
pub const DISTINCT_RADEON: &str = "rx7900xtx,subsystem_vendor=0x1da2,revision=0xc8,via=0000:20:01.0,numa=5,speed=8.0,\
    width=4,max_width=8,bar_mib=512,product_name=Nitro,serial_number=S123,vbios_version=113-D70201,\
    power1_cap=339000000,current_memory_partition=NPS1,hive=0xab,xccs=6,lds_kib=160";

/// A field's type, as its key shows it.
#[derive(Clone, Copy)]
pub enum Type {
    U32,
    U64,
    /// An array of this many `U32`s.
    Array(u32),
    /// A `U32` whose bits have these names.
    Flags(&'static [&'static str]),
}

/// The values of one call or struct on one device, as `distinct()` in `mock.h` computes them. `source` is the mock's ID
/// for that call or struct.
#[derive(Clone, Copy)]
pub struct Distinct {
    pub pattern: u32,
    pub device: u32,
    pub source: u32,
}

impl Distinct {
    pub fn u32(self, position: u32) -> u32 {
        (self.device << 26 | self.source << 20 | position) ^ self.pattern
    }

    pub fn u64(self, position: u32) -> u64 {
        u64::from(self.u32(position)) | u64::from(self.u32(position + 1)) << 32
    }

    /// Returns the value of the struct's field at this byte offset.
    pub fn field(self, offset: u32, kind: Type) -> Json {
        let position = offset / 4;
        match kind {
            Type::U32 => json!(self.u32(position)),
            Type::U64 => json!(self.u64(position)),
            Type::Array(length) => (position..position + length).map(|item| self.u32(item)).collect(),
            Type::Flags(names) => json!(flags(self.u32(position).into(), names)),
        }
    }
}

/// Returns the names of the bits that are set. A bit with no name is shown in hex.
pub fn flags(bits: u64, names: &[&str]) -> Vec<String> {
    let name = |bit: usize| names.get(bit).map_or(format!("{:#x}", 1u64 << bit), |name| name.to_string());
    (0..64).filter(|bit| bits >> bit & 1 == 1).map(name).collect()
}
