//! The default report, the tree of `-l`, and command-line conventions such as pipes, color and usage errors.

use std::process::{Command, Stdio};

use crate::support::{GPUQ, Machine, Run, project};

#[test]
#[ignore = "needs tests/run"]
fn two_vendors_at_once_with_bookworm() {
    let machine = Machine::new("mi210 rx6900xt").hip("5.2").intel(22, "pvc:4x16x8:2:2");
    machine.run("").exits(0).shows(&[
        "GPU 0: AMD Instinct MI210",
        "GPU 1: AMD Radeon RX 6900 XT",
        "GPU 2: Intel",
        "GPU 3.1: Intel",
    ]);
    machine.run("-l").exits(0).prints(
        "level-zero: driver 1.3.24595, API 1.3
├─ level-zero:0  Intel(R) Graphics [0x0bd5]
│  ├─ level-zero:0.0  Intel(R) Graphics [0x0bd5]
│  └─ level-zero:0.1  Intel(R) Graphics [0x0bd5]
└─ level-zero:1  Intel(R) Graphics [0x0bd5]
   ├─ level-zero:1.0  Intel(R) Graphics [0x0bd5]
   └─ level-zero:1.1  Intel(R) Graphics [0x0bd5]
hip: runtime 5.2.21153
├─ hip:0  AMD Instinct MI210  0000:13:00.0
└─ hip:1  AMD Radeon RX 6900 XT  0000:23:00.0
",
    );
    let loads = |arguments: &str| machine.env("LD_DEBUG", "files").run(&format!("-v {arguments}")).exits(0);
    let hip = loads("--backend hip").shows(&["MI210"]).lacks(&["Intel"]).says(&["libamdhip64"]);
    assert!(!hip.err.contains("libze") && loads("").err.contains("libze"), "{hip}");
    assert!(!loads("-q arch").prints("gfx90a\ngfx1030\n").err.contains("libamdhip64"));
}

#[test]
#[ignore = "needs tests/run --newest"]
fn every_hierarchy_gives_the_same_gpus_with_sid() {
    for (hierarchy, seen_by) in [("COMPOSITE", "1.1"), ("FLAT", "3"), ("COMBINED", "3")] {
        let machine = Machine::new("").intel(26, "pvc:4x16x8:2:2").env("ZE_FLAT_DEVICE_HIERARCHY", hierarchy);
        machine.run("-q uuid,compute.units,arch").exits(0).prints(
            "8680d50b-0700-0000-0000-000000000000|128|12.60.7\n8680d50b-0700-0100-0000-000000000000|128|12.60.7\n",
        );
        machine.run("-d 1.1 -q seen_by,compute.units").prints(&format!("level-zero:{seen_by}|64\n"));
        machine.run("pick -d 1.1").prints(&format!("ZE_AFFINITY_MASK={seen_by}\n"));
    }
}

#[test]
fn level_zero_devices_are_matched_to_the_kernels_gpus_and_to_sysman() {
    let machine = Machine::new("b580 b580").mock("level_zero").under("MOCK_CARDS=2 ZES_ENABLE_SYSMAN=1");
    machine.run("-q pci.address,arch,compute.units,memory.total:GiB,memory.free:GiB,serial,ze.driver.version,ze.flags").exits(0).prints(
        "0000:13:00.0|12.60.7|112|128|23|SN0|1.15.39122|0x200\n0000:23:00.0|12.60.7|112|128|43|SN1|1.15.39122|0x200\n",
    );
    machine.run("-s -q memory.free:GiB").prints("11\n12\n21\n22\n");
    machine.env("MOCK_SUBGROUPS", "4000000000").run("-d 0 -q ze.compute.subGroupSizes").prints("16,0,0,0,0,0,0,0\n");
    let with_npu = machine.env("MOCK_NPU", "1");
    with_npu
        .run("-a -b ze -q type,ze.index,sycl.selector")
        .exits(0)
        .prints("gpu|1|level_zero:0\ngpu|2|level_zero:1\nnpu|0|\n");
    with_npu.run("pick").prints("ZE_AFFINITY_MASK=1\n");
    with_npu.env("ZE_AFFINITY_MASK", "5,3").run("pick").prints("ZE_AFFINITY_MASK=5\n");
}

#[test]
fn the_report_starts_with_the_summary() {
    let report = Machine::nvidia(1).run("--active").exits(0);
    let opening: Vec<&str> = report.out.lines().take(8).collect();
    assert_eq!(
        opening,
        [
            "GPU 0: NVIDIA H200",
            "   Summary",
            "0    Name                              NVIDIA H200                 name",
            "0    Architecture                      sm_90",
            "0    Compute capability                9.0                         cudaComputeCapability",
            "0    Generation                        Hopper",
            "0    Compute units                     132 SMs                     multiProcessorCount",
            "0    Total memory (VRAM)               140.40 GiB (150754820096)   nvml.memory.total",
        ]
    );
    assert_eq!(report.err, "");
}

#[test]
fn each_line_names_its_gpu_for_grep_and_a_closed_pipe_is_not_an_error() {
    let machine = Machine::nvidia(2);
    machine
        .shell("gpuq | grep -i warp | tr -s ' '")
        .exits(0)
        .prints("0 Warp size 32 warpSize\n1 Warp size 32 warpSize\n");
    assert_eq!(machine.shell("gpuq | head -1").exits(0).prints("GPU 0: NVIDIA H200\n").err, "");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Run::of(machine.faults("nvmlInit_v2=crash").command(GPUQ).stdout(writer)).exits(3);
    Run::of(machine.command(GPUQ).stdout(std::fs::File::create("/dev/full").unwrap())).exits(2).says(&["cannot write"]);
}

#[test]
fn color_is_for_terminals_unless_forced() {
    let machine = Machine::nvidia(1);
    machine.run("").exits(0).shows(&["GPU 0"]).omits(&["\x1b"]);
    machine.env("CLICOLOR_FORCE", "1").run("").shows(&["\x1b[1mGPU 0"]);
    machine.under("CLICOLOR_FORCE=1 NO_COLOR=1").run("").exits(0).shows(&["GPU 0"]).omits(&["\x1b"]);
    machine.env("CLICOLOR_FORCE", "1").run("-q name").prints("NVIDIA H200\n");
}

#[test]
fn a_context_is_created_only_on_request_and_after_all_other_queries() {
    let machine = Machine::nvidia(1);
    assert!(!machine.calls("").iter().any(|call| call.contains("Ctx")));
    assert_eq!(machine.run("--json").json()["gpus"][0]["missing"]["cuda.limit.stackSize"], "needs --active");
    let calls = machine.calls("--active");
    let context = calls.iter().position(|call| call == "cuDevicePrimaryCtxRetain").unwrap();
    assert!(!calls[context..].iter().any(|call| call.starts_with("nvml") || call == "cuDeviceGetAttribute"));
    machine.run("-q cuda.limit.stackSize,cuda.limit.devRuntimeSyncDepth").exits(0).prints("1024|\n");
}

#[test]
fn the_memory_that_cuda_takes_to_start_is_not_counted_as_used() {
    Machine::nvidia(2)
        .env("MOCK_TRANSIENT", "3407872")
        .run("-q memory.used:MiB,usable")
        .prints("2048|true\n1024|true\n");
}

#[test]
fn older_nvidia_libraries_answer_through_their_older_calls() {
    let machine = Machine::nvidia(1).mock("cuda:OLD").mock("nvml:OLD");
    machine.run("-q cuda.uuid,memory.total").exits(0).prints("11111111-2222-3333-4444-000000000001|150754820096\n");
}

#[test]
fn the_backends_that_were_tried_are_listed_if_no_gpu_is_found() {
    let machine = Machine::new("vga nvme");
    let run = machine.run("").exits(1).prints("").says(&[
        "no GPU found",
        "hip: not installed",
        "cuda: not installed",
        "opencl",
    ]);
    assert!(run.err.lines().count() <= 8, "{run}");
    assert_eq!(machine.run("--json").exits(1).json()["gpus"], serde_json::json!([]));
    machine.run("-c").exits(1).prints("0\n");
}

#[test]
fn hip_on_an_nvidia_machine_points_to_cuda() {
    Machine::nvidia(1).run("--backend hip").exits(1).says(&["--backend cuda"]);
}

#[test]
fn wrong_usage_names_its_cause() {
    let machine = Machine::new("");
    for (arguments, cause) in [
        ("--backend metal", "unknown backend"),
        ("-b amd", "-w vendor=amd"),
        ("--from absent.json", "absent.json: No such file"),
        ("--timeout 0", "greater than 0"),
        ("--timeout 1e99", "greater than 0"),
        ("-q memory.totl", "'memory.total'"),
        ("-q numSlice", "'numSlices'"),
        ("-q cores", "'compute.units'"),
        ("-q name:MiB", "takes no unit"),
        ("-q name,", "empty"),
        ("-w name>a", "no order"),
        ("-d gpu!", "is not a valid device"),
        ("-q name doctor", "cannot be used with doctor"),
        ("topo -f csv", "topo does not support the format csv"),
        ("--json -f csv", "--json conflicts with --format"),
        ("pick -n 0", "-n"),
        ("diff", "needs snapshots"),
        ("--internal-probe {} 1", "unexpected argument"),
    ] {
        machine.run(arguments).exits(2).prints("").says(&[cause]);
    }
}

#[test]
fn no_vendor_library_is_linked() {
    let linked = Run::of(Command::new("ldd").arg(GPUQ)).exits(0).shows(&["libc.so"]);
    linked.omits(&["cuda", "nvidia", "hip", "libze", "OpenCL", "clang", "libgcc"]);
}

#[test]
fn the_readmes_example_is_read_completely() {
    let example = project("examples/h200.json");
    let read = |arguments: &[&str]| {
        Run::of(Command::new(GPUQ).arg("--from").arg(&example).args(arguments).stdin(Stdio::null())).exits(0)
    };
    read(&[]).shows(&["GPU 0: NVIDIA H200", "132 SMs"]).lacks(&["From a newer gpuq"]);
    read(&["status"]).shows(&["GiB 100% ", " / 700 W ok", "PROGRAM\n0 "]);
    let saved: serde_json::Value = serde_json::from_slice(&std::fs::read(&example).unwrap()).unwrap();
    assert_eq!(read(&["--json"]).json(), saved);
}
