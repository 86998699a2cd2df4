//! `pick` selects the right GPU with visibility variables that launchers accept, or does not run the command.

use super::{assert_does_not_run, assert_runs, h200_beside};
use crate::support::Machine;

fn two_arcs() -> Machine {
    Machine::new("b580 b580").mock("level_zero").under("MOCK_MODEL=b580 MOCK_CARDS=2")
}

#[test]
fn intel_gpus_are_counted_across_their_drivers() {
    let machine = two_arcs().env("MOCK_FAMILIES", "1");
    machine.run("pick -d 1").exits(0).prints("ZE_AFFINITY_MASK=1\n");
    machine.run("pick -n 2").exits(0).prints("ZE_AFFINITY_MASK=0,1\n");
}

#[test]
fn the_choice_stays_inside_the_sycl_selector() {
    for selector in ["level_zero:1", "level_zero:*;!level_zero:0"] {
        let machine = two_arcs().env("ONEAPI_DEVICE_SELECTOR", selector);
        machine.run("pick").exits(0).shows(&["ZE_AFFINITY_MASK=1"]);
        assert_does_not_run(&machine, "-n 2", 1);
    }
}

#[test]
#[ignore = "needs tests/run"]
fn the_real_intel_driver_opens_the_selectors_gpu_with_bookworm() {
    let machine = Machine::new("").intel(22, "acm-g10:8x4x16:2").env("ONEAPI_DEVICE_SELECTOR", "level_zero:1");
    // The chosen GPU becomes device 0, so the selector must change too.
    let variables =
        machine.run("pick").exits(0).prints("ZE_AFFINITY_MASK=1 ONEAPI_DEVICE_SELECTOR=level_zero:gpu\n").out;
    machine.under(&variables).run("-q sycl.selector").exits(0).prints("level_zero:0\n");
}

/// DeepSpeed's launcher converts each entry to an integer.
#[test]
fn nvidia_gpus_are_named_by_their_index_in_pci_order() {
    for machine in [Machine::nvidia(2), Machine::nvidia(2).env("MOCK_REVERSED", "1")] {
        let variables =
            machine.run("pick").exits(0).prints("CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID\n").out;
        machine.under(&variables).run("-w usable=true -q index").prints("1\n");
    }
}

#[test]
fn uuids_are_used_where_an_index_would_be_uncertain() {
    let machine = Machine::nvidia(2);
    let uuids = "GPU-11111111-2222-3333-4444-000000000001,GPU-11111111-2222-3333-4444-000000000002";
    for other in [machine.env("CUDA_VISIBLE_DEVICES", uuids), machine.env("MOCK_MPS", "1")] {
        other.run("pick").exits(0).prints("CUDA_VISIBLE_DEVICES=GPU-11111111-2222-3333-4444-000000000002\n");
    }
    Machine::nvidia(1).env("MOCK_MIG", "2").run("pick").exits(0).shows(&["CUDA_VISIBLE_DEVICES=MIG-"]);
}

/// Ray refuses to start when only `ROCR_VISIBLE_DEVICES` is set.
#[test]
fn hips_variable_is_always_set_on_amd() {
    let machine = Machine::new("rx7900xtx");
    machine.run("pick").exits(0).prints("ROCR_VISIBLE_DEVICES=GPU-abcdef0123456701 HIP_VISIBLE_DEVICES=0\n");
}

#[test]
fn cudas_variable_equals_hips_unless_that_would_reveal_an_nvidia_gpu() {
    for (present, expected) in [("0", "CUDA_VISIBLE_DEVICES=0\n"), ("1", "CUDA_VISIBLE_DEVICES=\n")] {
        h200_beside("mi210 mi210").env("CUDA_VISIBLE_DEVICES", present).run("pick -b hip").exits(0).shows(&[expected]);
    }
}

#[test]
fn vulkan_programs_get_the_same_gpu() {
    Machine::nvidia(2)
        .mock("vulkan")
        .run("pick")
        .exits(0)
        .shows(&["CUDA_VISIBLE_DEVICES=1 ", "GGML_VK_VISIBLE_DEVICES=1\n"]);
    Machine::nvidia(1).mock("vulkan").run("pick").exits(0).lacks(&["GGML"]);
}

#[test]
fn several_vendors_need_a_choice() {
    let machine = h200_beside("rx7900xtx").env("MOCK_UNCORRECTED", "2");
    // A CUDA program would still get the faulty H200.
    assert_does_not_run(&machine, "", 2).says(&["-b hip", "-b cuda"]);
    assert_does_not_run(&machine, "-w health!=fault", 2);
    for options in ["-w vendor=amd", "-d 1", "-b hip"] {
        assert_runs(&machine, options);
    }
    h200_beside("apu").run("pick").exits(0).prints("CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID\n");
}

#[test]
fn an_integrated_gpu_does_not_replace_a_broken_one() {
    assert_runs(&Machine::new("apu"), "");
    let machine = Machine::new("apu h200,driver=none");
    assert_does_not_run(&machine, "", 1);
    assert_does_not_run(&machine, "-w memory.free>=1MiB", 1);
    assert_runs(&machine, "-d 0");
    assert_runs(&machine, "-w integrated=true");
    assert_does_not_run(&machine, "-a", 1);
    assert_does_not_run(&Machine::new("apu rx7900xtx,driver=none"), "-w arch~gfx1", 1);
}

#[test]
fn a_full_gpu_is_skipped() {
    let full = Machine::nvidia(1).env("MOCK_FREE_MIB", "100");
    assert_does_not_run(&full, "", 1).says(&["only 100 MiB"]);
    assert_runs(&full, "-w memory.free>=50MiB");
    assert_runs(&Machine::nvidia(1).env("MOCK_FREE_MIB", "6144"), "");
    assert_runs(&Machine::nvidia(1).under("MOCK_TOTAL_MIB=1024 MOCK_FREE_MIB=950"), "");
}

#[test]
fn a_condition_is_evaluated_on_the_partitions_that_a_program_sees() {
    let machine = Machine::new("mi300x,partitions=8");
    assert_does_not_run(&machine, "-w memory.free>=100GiB", 1);
    assert_runs(&machine, "");
    assert_runs(&machine, "-w memory.total>=20GiB");
}

#[test]
fn a_gpu_that_is_busy_in_exclusive_mode_is_skipped_and_is_not_a_fault() {
    let machine = Machine::nvidia(2).under("MOCK_MODE=3 MOCK_PROCESSES=1");
    machine.run("doctor").exits(0);
    assert_runs(&machine, "");
    assert_does_not_run(&machine, "-n 2", 1);
}

#[test]
fn the_command_must_not_be_empty_or_combined_with_a_snapshot() {
    let machine = Machine::nvidia(2);
    machine.write("saved.json", machine.run("--json").out);
    assert_does_not_run(&machine.env("CUDA_VISIBLE_DEVICES", "0"), "--from saved.json", 2);
    machine.run("pick --").exits(2).prints("");
    for options in ["", "--from saved.json"] {
        machine.run(&format!("pick {options}")).exits(0).shows(&["CUDA_VISIBLE_DEVICES=1"]);
    }
}

/// systemd starts services with SIGPIPE ignored.
#[test]
fn the_command_inherits_signals_as_it_would_under_env() {
    for setup in ["", "trap '' PIPE;", "trap '' PIPE INT CHLD;"] {
        let under = |launcher| {
            Machine::nvidia(1)
                .shell(&format!("{setup} {launcher} grep -E 'Sig(Ign|Blk)' /proc/self/status"))
                .exits(0)
                .out
        };
        assert_eq!(under("gpuq pick --"), under("env"), "{setup}");
    }
}
