//! The figures of Intel's drivers that do not mean what their names say.

use crate::support::Machine;

fn card(model: &str) -> Machine {
    Machine::new("b580").mock("level_zero").env("MOCK_MODEL", model)
}

/// The key is unknown on the first row, for a reason that has these words.
#[track_caller]
fn is_unknown(machine: &Machine, key: &str, words: &str) {
    let reason = &machine.gpus("")[0]["missing"][key];
    assert!(reason.as_str().is_some_and(|reason| reason.contains(words)), "{key}: {reason}");
}

#[test]
fn total_memory_is_the_cards_and_not_the_share_that_programs_may_use() {
    let a770 = card("a770");
    a770.run("-q memory.total:MiB").exits(0).prints("16288\n");
    a770.run("-q ze.memory.totalSize,sycl.global_mem_size").prints("16225245586|16225245586\n");
    is_unknown(&a770.mock("level_zero:OLD"), "memory.total", "usable share, 15473 MiB");
    is_unknown(&a770.faults("zesInit=0x78000003"), "memory.total", "usable share, 15473 MiB");
}

#[test]
fn an_integrated_gpu_has_what_programs_may_allocate() {
    card("integrated").run("-q integrated,memory.total:GiB,memory.bus_width").exits(0).prints("true|19|\n");
}

#[test]
fn memory_that_is_all_free_was_not_measured() {
    let a770 = card("a770");
    a770.run("-q memory.free:MiB,memory.used:MiB").exits(0).prints("11264|5024\n");
    a770.env("MOCK_FREE", "0").run("-q memory.free,memory.used:MiB").prints("0|16288\n");
    for key in ["memory.free", "memory.used"] {
        is_unknown(&a770.env("MOCK_UNPRIVILEGED", "1"), key, "CAP_PERFMON");
        is_unknown(&card("max1550").env("MOCK_UNPRIVILEGED", "1"), key, "CAP_PERFMON");
        is_unknown(&a770.env("MOCK_FREE", "-1"), key, "more is free than there is");
    }
    let unprivileged = a770.env("MOCK_UNPRIVILEGED", "1");
    unprivileged.run("-q ze.sysman.free:MiB").prints("16288\n");
    unprivileged.run("check memory.free>=8GiB").exits(1);
    unprivileged.run("pick").exits(0).prints("ZE_AFFINITY_MASK=0\n");
}

#[test]
fn the_bus_width_is_sysmans_where_it_is_measured() {
    card("b580").run("-q memory.bus_width,ze.memory.maxBusWidth").exits(0).prints("192|64\n");
    is_unknown(&card("a770"), "memory.bus_width", "128 for any card");
    is_unknown(&card("b580").mock("level_zero:OLD"), "memory.bus_width", "zesInit");
}

#[test]
fn ecc_is_sysmans() {
    for (state, expected) in [("0", "\n"), ("1", "true\n"), ("2", "false\n")] {
        card("b580").env("MOCK_ECC", state).run("-q memory.ecc").prints(expected);
    }
    is_unknown(&card("b580").env("MOCK_UNPRIVILEGED", "1"), "memory.ecc", "zesDeviceGetEccState");
    let calls = card("max1550").calls("");
    assert_eq!(calls.iter().filter(|call| *call == "zesDeviceGetEccState").count(), 1);
}

#[test]
fn a_clock_or_cache_that_is_not_the_memorys_own_is_unknown() {
    card("max1550").run("-q memory.clock,memory.cache:MiB").exits(0).prints("1600|192\n");
    is_unknown(&card("b580"), "memory.clock", "the cores' clock");
    is_unknown(&card("integrated"), "memory.cache", "placeholder");
}

#[test]
fn an_npu_is_one_row_with_its_clock_in_mhz() {
    let machine = Machine::new("b580 npu,pci=0000:00:0b.0").mock("level_zero").env("MOCK_NPU", "1");
    let rows = "gpu|0000:13:00.0|level-zero:1|1600\nnpu|0000:00:0b.0|level-zero:0|1400\n";
    machine.run("-a -q type,pci.address,seen_by,compute.clock").exits(0).prints(rows);
    // An old driver for the NPU lacks the call.
    let old = machine.faults("zeDevicePciGetPropertiesExt#1=0x78000003");
    old.run("-a -q type,pci.address,seen_by,compute.clock").exits(0).prints(rows);
    machine.run("-c -w type=gpu").prints("1\n");
    machine.run("-a").exits(0).omits(&["1400000000 MHz"]);
    machine
        .run("-w type=npu -q ze.coreClockRate,arch,compute.units,compute.max_grid_dims,sycl.max_clock_frequency")
        .prints("1400000000||||\n");
}

#[test]
fn an_npu_that_sysman_cannot_describe_costs_the_gpu_nothing() {
    for fault in ["zesDeviceGet#1=0x78000003", "zesDeviceGetProperties#1=0x78000003"] {
        let machine = card("a770").env("MOCK_NPU", "1").faults(fault);
        machine.run("-w type=gpu -q memory.total:MiB").exits(0).prints("16288\n");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn what_driver_22_does_not_know_is_unknown_with_bookworm() {
    Machine::new("")
        .intel(22, "dg1:1x6x16")
        .run("-q ze.memory.maxBusWidth,ze.cache.cacheSize,memory.total,memory.bus_width,memory.ecc,memory.cache")
        .exits(0)
        .prints("64|1048576||||\n");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn what_driver_26_does_not_know_is_unknown_with_sid() {
    let keys = "-q ze.cache.cacheSize,memory.cache,memory.bus_width,memory.ecc";
    Machine::new("").intel(26, "dg1:1x6x16").run(keys).exits(0).prints("16777216|16777216||\n");
    Machine::new("").intel(26, "acm-g10:8x4x16").run(keys).exits(0).prints("1024|||\n");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn a_card_that_does_not_spread_its_work_still_has_every_tile_with_sid() {
    let machine = Machine::new("").intel(26, "pvc:4x16x8:1:2");
    let unscaled = machine.under("ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE EnableImplicitScaling=0");
    unscaled.run("-q ze.numTotalEUs,compute.units").exits(0).prints("512|128\n");
}
