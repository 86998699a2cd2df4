//! The visibility variable `ZE_AFFINITY_MASK`, on Intel's real drivers and with each `ZE_FLAT_DEVICE_HIERARCHY`.

use crate::support::Machine;

/// Sets `ZE_AFFINITY_MASK` to `mask`, and asserts that `pick -d N` prints `expected[N]` for each visible GPU.
#[track_caller]
fn assert_picks(machine: &Machine, mask: &str, expected: &[&str]) {
    let restricted = machine.env("ZE_AFFINITY_MASK", mask);
    restricted.run("-c").exits(0).prints(&format!("{}\n", expected.len()));
    for (index, entries) in expected.iter().enumerate() {
        restricted.run(&format!("pick -d {index}")).exits(0).prints(&format!("ZE_AFFINITY_MASK={entries}\n"));
        // The simulation renumbers the UUIDs for each `ZE_AFFINITY_MASK`, so only GPU and tile counts can be compared.
        let chosen = restricted.run(&format!("-d {index} -q ze.numSlices")).out;
        machine.env("ZE_AFFINITY_MASK", entries).run("-q ze.numSlices").exits(0).prints(&chosen);
    }
}

/// Asserts that the indices in `ZE_AFFINITY_MASK` refer to whole GPUs, and that `N.M` is tile M of GPU N.
fn assert_indexes_whole_gpus(machine: &Machine) {
    assert_picks(machine, "0.0,3", &["0.0"]);
    assert_picks(machine, "2,0.1", &["0.1", "2"]);
    assert_picks(machine, "0.2,1", &["1"]);
    assert_picks(machine, "0.1.0,2", &["2"]);
    assert_picks(machine, "1.1,1.0", &["1.0,1.1"]);
    assert_picks(machine, " 0x2,01x,", &["1", "2"]);
    assert_picks(machine, "default", &["0", "1", "2"]);
}

#[test]
#[ignore = "needs tests/run"]
fn driver_22_indexes_whole_gpus_in_any_hierarchy_with_bookworm() {
    let machine = Machine::new("").intel(22, "pvc:4x16x8:3:2");
    assert_indexes_whole_gpus(&machine.env("ZE_FLAT_DEVICE_HIERARCHY", "FLAT"));
}

#[test]
#[ignore = "needs tests/run --newest"]
fn a_dotted_index_is_valid_only_in_the_composite_hierarchy_with_sid() {
    let machine = Machine::new("").intel(26, "pvc:4x16x8:3:2");
    let composite = machine.env("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE");
    assert_indexes_whole_gpus(&composite);
    // For an unrecognized value, such as "composite", the driver uses its default, which is FLAT on this chip.
    for hierarchy in ["FLAT", "COMBINED", "composite"] {
        let by_tiles = machine.env("ZE_FLAT_DEVICE_HIERARCHY", hierarchy);
        assert_picks(&by_tiles, "0.0,3", &["3"]);
        assert_picks(&by_tiles, "5,1.1,0,4", &["0", "4,5"]);
    }
}

#[test]
#[ignore = "needs tests/run --newest"]
fn other_chips_are_composite_by_default_with_sid() {
    let machine = Machine::new("").intel(26, "acm-g10:8x4x16:3");
    assert_picks(&machine, "0.0,1.1,2", &["0.0", "2"]);
    assert_picks(&machine.env("ZE_FLAT_DEVICE_HIERARCHY", "FLAT"), "0.0,2", &["2"]);
    machine.env("ZE_AFFINITY_MASK", "1.0").run("-q compute.units").prints("32\n");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn a_single_visible_tile_is_not_mistaken_for_its_whole_gpu_with_sid() {
    // The driver reports that the device is a tile only with COMBINED. gpuq then shows the tile's value for the GPU.
    for (hierarchy, mask, units) in [("FLAT", "1,2,3", ""), ("COMBINED", "1,2,3", "64"), ("COMPOSITE", "0.1,1", "")] {
        let variables = format!("ZE_FLAT_DEVICE_HIERARCHY={hierarchy} ZE_AFFINITY_MASK={mask}");
        let machine = Machine::new("").intel(26, "pvc:4x16x8:2:2").under(&variables);
        machine.run("-q compute.units").exits(0).prints(&format!("{units}\n128\n"));
    }
}

#[test]
fn hidden_by_names_the_variable_only_for_gpus_that_it_can_hide() {
    // The mock ignores `ZE_AFFINITY_MASK`, and lists the number of GPUs that `MOCK_CARDS` sets.
    let machine = Machine::new("b580 b580 npu").mock("level_zero").env("MOCK_MODEL", "b580");
    for (variables, expected) in [
        ("ZE_AFFINITY_MASK=0", "\nZE_AFFINITY_MASK\n\n"),
        ("ZE_AFFINITY_MASK=0,1.1", "\nZE_AFFINITY_MASK\n\n"),
        ("ZE_AFFINITY_MASK=0,1.0 ZE_FLAT_DEVICE_HIERARCHY=FLAT", "\nZE_AFFINITY_MASK\n\n"),
        ("ZE_AFFINITY_MASK=0,1", "\n\n\n"),
        ("ZE_AFFINITY_MASK=default", "\n\n\n"),
        ("ZE_AFFINITY_MASK=2 MOCK_CARDS=0", "ZE_AFFINITY_MASK\nZE_AFFINITY_MASK\n\n"),
    ] {
        machine.under(variables).run("-a -q hidden_by").prints(expected);
    }
    let only_the_npu = machine.under("ZE_AFFINITY_MASK=0 MOCK_CARDS=0 MOCK_NPU=1");
    only_the_npu.run("-w type=gpu -q hidden_by").prints("\n\n");
}
