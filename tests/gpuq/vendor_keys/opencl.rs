//! The `opencl.` keys.

use serde_json::{Value as Json, json};

use crate::support::distinct::{Distinct, OPENCL_EXTENSIONS, PATTERNS, flags};
use crate::support::{Checklist, Machine};
use Answer::{FpConfig, Sizes, Text, U32, U64};

/// The mock's ID for `clGetDeviceInfo`. Each further item of a list uses the next ID. See `Distinct`.
const DEVICE_INFO: u32 = 4;

#[derive(Clone, Copy)]
enum Answer {
    Text,
    U32,
    U64,
    Sizes,
    FpConfig,
}

/// Each parameter's number in Khronos's `cl.h` and `cl_ext.h`.
const PARAMETERS: &[(&str, u32, Answer)] = &[
    ("CL_PLATFORM_VERSION", 0x0901, Text),
    ("CL_PLATFORM_NAME", 0x0902, Text),
    ("CL_PLATFORM_VENDOR", 0x0903, Text),
    ("CL_DEVICE_MAX_COMPUTE_UNITS", 0x1002, U32),
    ("CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS", 0x1003, U32),
    ("CL_DEVICE_MAX_WORK_GROUP_SIZE", 0x1004, U64),
    ("CL_DEVICE_MAX_WORK_ITEM_SIZES", 0x1005, Sizes),
    ("CL_DEVICE_MAX_CLOCK_FREQUENCY", 0x100c, U32),
    ("CL_DEVICE_ADDRESS_BITS", 0x100d, U32),
    ("CL_DEVICE_MAX_MEM_ALLOC_SIZE", 0x1010, U64),
    ("CL_DEVICE_IMAGE2D_MAX_WIDTH", 0x1011, U64),
    ("CL_DEVICE_IMAGE2D_MAX_HEIGHT", 0x1012, U64),
    ("CL_DEVICE_IMAGE_SUPPORT", 0x1016, U32),
    ("CL_DEVICE_MAX_PARAMETER_SIZE", 0x1017, U64),
    ("CL_DEVICE_MAX_SAMPLERS", 0x1018, U32),
    ("CL_DEVICE_SINGLE_FP_CONFIG", 0x101b, FpConfig),
    ("CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE", 0x101d, U32),
    ("CL_DEVICE_GLOBAL_MEM_CACHE_SIZE", 0x101e, U64),
    ("CL_DEVICE_GLOBAL_MEM_SIZE", 0x101f, U64),
    ("CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE", 0x1020, U64),
    ("CL_DEVICE_LOCAL_MEM_SIZE", 0x1023, U64),
    ("CL_DEVICE_ERROR_CORRECTION_SUPPORT", 0x1024, U32),
    ("CL_DEVICE_AVAILABLE", 0x1027, U32),
    ("CL_DEVICE_COMPILER_AVAILABLE", 0x1028, U32),
    ("CL_DEVICE_NAME", 0x102b, Text),
    ("CL_DEVICE_VENDOR", 0x102c, Text),
    ("CL_DRIVER_VERSION", 0x102d, Text),
    ("CL_DEVICE_PROFILE", 0x102e, Text),
    ("CL_DEVICE_VERSION", 0x102f, Text),
    ("CL_DEVICE_DOUBLE_FP_CONFIG", 0x1032, FpConfig),
    ("CL_DEVICE_HALF_FP_CONFIG", 0x1033, FpConfig),
    ("CL_DEVICE_HOST_UNIFIED_MEMORY", 0x1035, U32),
    ("CL_DEVICE_OPENCL_C_VERSION", 0x103d, Text),
    ("CL_DEVICE_PARTITION_MAX_SUB_DEVICES", 0x1043, U32),
    ("CL_DEVICE_PRINTF_BUFFER_SIZE", 0x1049, U64),
    ("CL_DEVICE_IL_VERSION", 0x105b, Text),
    ("CL_DEVICE_MAX_NUM_SUB_GROUPS", 0x105c, U32),
    ("CL_DEVICE_WARP_SIZE_NV", 0x4003, U32),
    ("CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD", 0x4031, U64),
    ("CL_DEVICE_BOARD_NAME_AMD", 0x4038, Text),
    ("CL_DEVICE_WAVEFRONT_WIDTH_AMD", 0x4043, U32),
    ("CL_DEVICE_SUB_GROUP_SIZES_INTEL", 0x4108, Sizes),
    ("CL_DEVICE_IP_VERSION_INTEL", 0x4250, U32),
    ("CL_DEVICE_ID_INTEL", 0x4251, U32),
    ("CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL", 0x4254, U32),
];

const FP_BITS: [&str; 8] = [
    "denorm",
    "inf_nan",
    "round_to_nearest",
    "round_to_zero",
    "round_to_inf",
    "fma",
    "soft_float",
    "rounded_divide_sqrt",
];

fn answer(pattern: u32, parameter: u32, kind: Answer) -> Json {
    let item = |item| Distinct { pattern, device: 0, source: DEVICE_INFO + item };
    match kind {
        Text => json!(format!("text {parameter:#06x}")),
        U32 => json!(item(0).u32(parameter)),
        U64 => json!(item(0).u64(parameter)),
        Sizes => json!([0, 1, 2].map(|position| item(position).u64(parameter))),
        FpConfig => json!(flags(item(0).u64(parameter), &FP_BITS)),
    }
}

#[test]
fn each_key_has_its_own_parameter() {
    let machine = Machine::new("").mock("opencl").env("MOCK_EXTENSIONS", OPENCL_EXTENSIONS.join(" "));
    let mut checklist = Checklist::of_vendor_keys("opencl.");
    for pattern in PATTERNS {
        let gpu = &machine.distinct(pattern).gpus("-b opencl")[0];
        checklist.expect(
            gpu,
            json!({
                "index": 0,
                "CL_DEVICE_TYPE": ["gpu"],
                "CL_DEVICE_VENDOR_ID": 0x13b5,
                "CL_DEVICE_UUID_KHR": "30313233-3435-3637-3839-616263646566",
                "CL_DEVICE_PCI_BUS_INFO_KHR": "0001:13:02.3",
                "CL_DEVICE_EXTENSIONS": OPENCL_EXTENSIONS,
            }),
        );
        for &(name, parameter, kind) in PARAMETERS {
            checklist.expect(gpu, json!({name: answer(pattern, parameter, kind)}));
        }
    }
    checklist.is_complete().tells_apart_all_but(&[]);
}

#[test]
fn amd_and_nvidia_report_the_pci_address_through_their_own_extensions() {
    let machine = Machine::new("").mock("opencl").distinct(0);
    let address = |extension| machine.env("MOCK_EXTENSIONS", extension).run("-q opencl.CL_DEVICE_PCI_BUS_INFO_KHR");
    address("cl_nv_device_attribute_query").prints("0001:13:02.3\n");
    // AMD's extension does not report the PCI domain.
    address("cl_amd_device_attribute_query").prints("0000:13:02.3\n");
}
