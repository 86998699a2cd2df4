//! Values from Intel's drivers that do not mean what their names suggest.

use crate::support::Machine;

fn gpu(model: &str) -> Machine {
    Machine::new("b580").mock("level_zero").env("MOCK_MODEL", model)
}

/// Asserts that the key is unknown for the first GPU, and that the reason contains `words`.
#[track_caller]
fn assert_unknown(machine: &Machine, key: &str, words: &str) {
    let reason = &machine.gpus("")[0]["missing"][key];
    assert!(reason.as_str().is_some_and(|reason| reason.contains(words)), "{key}: {reason}");
}

#[test]
fn total_memory_is_the_physical_size_and_not_the_usable_size() {
    let a770 = gpu("a770");
    a770.run("-q memory.total:MiB").exits(0).prints("16288\n");
    a770.run("-q ze.memory.totalSize,sycl.global_mem_size").prints("16225245586|16225245586\n");
    assert_unknown(&a770.mock("level_zero:OLD"), "memory.total", "usable memory, 15473 MiB");
    assert_unknown(&a770.faults("zesInit=0x78000003"), "memory.total", "usable memory, 15473 MiB");
}

#[test]
fn an_integrated_gpus_memory_is_what_programs_can_allocate() {
    gpu("integrated").run("-q integrated,memory.total:GiB,memory.bus_width").exits(0).prints("true|19|\n");
}

#[test]
fn memory_usage_is_unknown_if_sysman_reports_all_memory_as_free() {
    let a770 = gpu("a770");
    a770.run("-q memory.free:MiB,memory.used:MiB").exits(0).prints("11264|5024\n");
    a770.env("MOCK_FREE", "0").run("-q memory.free,memory.used:MiB").prints("0|16288\n");
    for key in ["memory.free", "memory.used"] {
        assert_unknown(&a770.env("MOCK_UNPRIVILEGED", "1"), key, "CAP_PERFMON");
        assert_unknown(&gpu("max1550").env("MOCK_UNPRIVILEGED", "1"), key, "CAP_PERFMON");
        assert_unknown(&a770.env("MOCK_FREE", "-1"), key, "more free memory than total memory");
    }
    let unprivileged = a770.env("MOCK_UNPRIVILEGED", "1");
    unprivileged.run("-q ze.sysman.free:MiB").prints("16288\n");
    unprivileged.run("check memory.free>=8GiB").exits(1);
    unprivileged.run("pick").exits(0).prints("ZE_AFFINITY_MASK=0\n");
}

#[test]
fn the_bus_width_comes_from_sysman_if_sysman_measured_it() {
    gpu("b580").run("-q memory.bus_width,ze.memory.maxBusWidth").exits(0).prints("192|64\n");
    assert_unknown(&gpu("a770"), "memory.bus_width", "128 bits when it cannot measure");
    assert_unknown(&gpu("b580").mock("level_zero:OLD"), "memory.bus_width", "zesInit");
}

#[test]
fn the_ecc_state_comes_from_sysman() {
    for (state, expected) in [("0", "\n"), ("1", "true\n"), ("2", "false\n")] {
        gpu("b580").env("MOCK_ECC", state).run("-q memory.ecc").prints(expected);
    }
    assert_unknown(&gpu("b580").env("MOCK_UNPRIVILEGED", "1"), "memory.ecc", "zesDeviceGetEccState");
    let calls = gpu("max1550").calls("");
    assert_eq!(calls.iter().filter(|call| *call == "zesDeviceGetEccState").count(), 1);
}

#[test]
fn a_placeholder_memory_clock_or_cache_size_is_unknown() {
    gpu("max1550").run("-q memory.clock,memory.cache:MiB").exits(0).prints("1600|192\n");
    assert_unknown(&gpu("b580"), "memory.clock", "the core clock");
    assert_unknown(&gpu("integrated"), "memory.cache", "placeholder");
}

#[test]
fn an_npu_is_one_device_with_its_clock_in_mhz() {
    let machine = Machine::new("b580 npu,pci=0000:00:0b.0").mock("level_zero").env("MOCK_NPU", "1");
    let rows = "gpu|0000:13:00.0|level-zero:1|1600\nnpu|0000:00:0b.0|level-zero:0|1400\n";
    machine.run("-a -q type,pci.address,seen_by,compute.clock").exits(0).prints(rows);
    // An old NPU driver does not support the call that returns the PCI address.
    let old = machine.faults("zeDevicePciGetPropertiesExt#1=0x78000003");
    old.run("-a -q type,pci.address,seen_by,compute.clock").exits(0).prints(rows);
    machine.run("-c -w type=gpu").prints("1\n");
    machine.run("-a").exits(0).omits(&["1400000000 MHz"]);
    machine
        .run("-w type=npu -q ze.coreClockRate,arch,compute.units,compute.max_grid_dims,sycl.max_clock_frequency")
        .prints("1400000000||||\n");
}

#[test]
fn an_npu_that_sysman_cannot_describe_does_not_affect_the_gpu() {
    for fault in ["zesDeviceGet#1=0x78000003", "zesDeviceGetProperties#1=0x78000003"] {
        let machine = gpu("a770").env("MOCK_NPU", "1").faults(fault);
        machine.run("-w type=gpu -q memory.total:MiB").exits(0).prints("16288\n");
    }
}

#[test]
#[ignore = "needs tests/run"]
fn values_that_driver_22_does_not_report_are_unknown_with_bookworm() {
    Machine::new("")
        .intel(22, "dg1:1x6x16")
        .run("-q ze.memory.maxBusWidth,ze.cache.cacheSize,memory.total,memory.bus_width,memory.ecc,memory.cache")
        .exits(0)
        .prints("64|1048576||||\n");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn values_that_driver_26_does_not_report_are_unknown_with_sid() {
    let keys = "-q ze.cache.cacheSize,memory.cache,memory.bus_width,memory.ecc";
    Machine::new("").intel(26, "dg1:1x6x16").run(keys).exits(0).prints("16777216|16777216||\n");
    Machine::new("").intel(26, "acm-g10:8x4x16").run(keys).exits(0).prints("1024|||\n");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn every_tile_is_counted_if_implicit_scaling_is_off_with_sid() {
    let machine = Machine::new("").intel(26, "pvc:4x16x8:1:2");
    let unscaled = machine.under("ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE EnableImplicitScaling=0");
    unscaled.run("-q ze.numTotalEUs,compute.units").exits(0).prints("512|128\n");
}
