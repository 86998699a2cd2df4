//! Compares the values from gpuq's chip table with the vendors' data sheets.

use serde_json::json;

use crate::support::{Machine, project};

#[track_caller]
fn assert_matches_data_sheet(machine: &Machine, options: &str, terabytes: f64, teraflops: f64) {
    let run = machine.run(&format!("-q memory.bandwidth,compute.peak_fp32 {options}")).exits(0);
    for (found, expected) in run.out.trim().split('\t').zip([terabytes, teraflops]) {
        assert!((found.parse::<f64>().unwrap() / 1e12 / expected - 1.0).abs() <= 0.02, "expected {expected}{run}");
    }
}

/// Returns a machine whose file `saved` is a snapshot of one GPU, as gpuq's first release would have saved it.
fn saved(arch: &str, units: u32, clock: u32, memory_clock: u32, width: u32) -> Machine {
    let memory = json!({"clock": memory_clock, "bus_width": width});
    let gpu = json!({"index": 0, "arch": arch, "compute": {"units": units, "clock": clock}, "memory": memory});
    let machine = Machine::new("");
    machine.write("saved", json!({"schema": 1, "gpus": [gpu]}).to_string());
    machine
}

#[test]
fn bandwidth_and_flops_are_within_2_percent_of_the_data_sheets() {
    assert_matches_data_sheet(&Machine::nvidia(1), "", 4.8, 67.0);
    assert_matches_data_sheet(
        &Machine::new(""),
        &format!("--from {}", project("examples/h200.json").display()),
        4.8,
        67.0,
    );
    for (gpu, terabytes, teraflops) in [
        ("mi210", 1.64, 22.6),
        ("mi300x", 5.3, 163.0),
        ("mi300x,partitions=8", 5.3, 163.0),
        ("rx7900xtx", 0.96, 61.0),
        ("rx6900xt", 0.51, 23.0),
        // These clocks were reported by real GPUs: an RX 7900 XTX, a PRO W7900, an RX 9070 XT and an RX 6800.
        ("rx7900xtx,mhz=2304", 0.96, 61.0),
        ("rx7900xtx,device=0x7448,revision=0x00,mhz=1760,memory_mhz=1124", 0.864, 61.3),
        (
            "rx7900xtx,device=0x7550,revision=0xc0,gfx=120001,cus=64,arrays=8,mhz=2400,memory_mhz=1258,bus_width=256",
            0.64,
            48.7,
        ),
        ("rx6900xt,revision=0xc3,cus=60,arrays=6,mhz=2475", 0.51, 16.17),
    ] {
        assert_matches_data_sheet(&Machine::new(gpu), "", terabytes, teraflops);
    }
    for (machine, terabytes, teraflops) in [
        (saved("sm_70", 80, 1530, 877, 4096), 0.9, 15.7),       // V100
        (saved("sm_75", 40, 1590, 5001, 256), 0.32, 8.1),       // T4
        (saved("sm_80", 108, 1410, 1593, 5120), 2.039, 19.5),   // A100
        (saved("sm_89", 128, 2520, 10501, 384), 1.008, 82.6),   // RTX 4090
        (saved("sm_120", 170, 2407, 14001, 512), 1.792, 104.8), // RTX 5090
        (saved("gfx908", 120, 1502, 1200, 4096), 1.23, 23.1),   // MI100
    ] {
        assert_matches_data_sheet(&machine, "--from saved", terabytes, teraflops);
    }
}

#[test]
fn each_architecture_has_a_name_and_features() {
    for (arch, expected) in [
        ("sm_61", "Pascal|false|false|false"),
        ("sm_75", "Turing|true|false|false"),
        ("sm_86", "Ampere|true|true|false"),
        ("sm_90", "Hopper|true|true|true"),
        ("gfx90a", "CDNA 2|true|true|false"),
        ("gfx942", "CDNA 3|true|true|true"),
        ("gfx1030", "RDNA 2|false|false|false"),
        ("gfx1100", "RDNA 3|true|true|false"),
        ("12.3.0", "Xe-LP|false|false|false"),
        ("20.1.0", "Battlemage|true|true|false"),
    ] {
        let run = saved(arch, 1, 1, 1, 8).run("--from saved -q arch_name,features.matrix,features.bf16,features.fp8");
        run.prints(&format!("{expected}\n"));
    }
}

#[test]
fn a_value_missing_from_the_chip_table_is_unknown() {
    let all = "-q arch_name,features.fp8,compute.peak_fp32,memory.bandwidth";
    Machine::new("mi210,gfx=130000").run(all).exits(1).prints("|||\n").says(&["chip table has no value for gfx1300"]);
    // These chips are sold with several memory types, or CUDA reports their memory's data rate instead of its clock.
    Machine::new("halo").run("-q memory.bandwidth").exits(1);
    saved("sm_121", 48, 2418, 8533, 256).run("--from saved -q memory.bandwidth").exits(1);
    Machine::new("mi300x,partitions=8").run("-d 0.3 -q compute.peak_fp32:TFLOPS,memory.bandwidth").prints("20|\n");
}

#[test]
fn a_rate_takes_a_unit_and_starts_only_the_backends_that_it_needs() {
    let machine = Machine::nvidia(1);
    machine.run("check memory.bandwidth>=4.8TB/s compute.peak_fp32<67TFLOPS memory.local_max=227KiB").exits(0);
    assert!(!machine.calls("-q arch_name,features.fp8,memory.bandwidth").contains(&"cuInit".into()));
}

#[test]
fn amd_register_counts_depend_on_the_chip_and_are_not_hips_placeholder() {
    Machine::new("mi210 rx6900xt rx7900xtx mi210,gfx=90006")
        .run("-q compute.registers")
        .prints("131072\n131072\n196608\n65536\n");
}
