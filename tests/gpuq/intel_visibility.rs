//! `ZE_AFFINITY_MASK`, under each hierarchy of Intel's real drivers.

use crate::support::Machine;

/// Under the mask, `pick` prints this for each card in turn.
#[track_caller]
fn picks(machine: &Machine, mask: &str, expected: &[&str]) {
    let masked = machine.env("ZE_AFFINITY_MASK", mask);
    masked.run("-c").exits(0).prints(&format!("{}\n", expected.len()));
    for (index, entries) in expected.iter().enumerate() {
        masked.run(&format!("pick -d {index}")).exits(0).prints(&format!("ZE_AFFINITY_MASK={entries}\n"));
        // The simulation numbers the UUIDs afresh under each mask, so only the count of cards and tiles can tell.
        let chosen = masked.run(&format!("-d {index} -q ze.numSlices")).out;
        machine.env("ZE_AFFINITY_MASK", entries).run("-q ze.numSlices").exits(0).prints(&chosen);
    }
}

fn counts_cards(machine: &Machine) {
    picks(machine, "0.0,3", &["0.0"]);
    picks(machine, "2,0.1", &["0.1", "2"]);
    picks(machine, "0.2,1", &["1"]);
    picks(machine, "0.1.0,2", &["2"]);
    picks(machine, "1.1,1.0", &["1.0,1.1"]);
    picks(machine, " 0x2,01x,", &["1", "2"]);
    picks(machine, "default", &["0", "1", "2"]);
}

#[test]
#[ignore = "needs tests/run"]
fn driver_22_counts_cards_under_any_hierarchy_with_bookworm() {
    let machine = Machine::new("").intel(22, "pvc:4x16x8:3:2");
    counts_cards(&machine.env("ZE_FLAT_DEVICE_HIERARCHY", "FLAT"));
}

#[test]
#[ignore = "needs tests/run --newest"]
fn a_dot_counts_only_under_composite_with_sid() {
    let machine = Machine::new("").intel(26, "pvc:4x16x8:3:2");
    let composite = machine.env("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE");
    counts_cards(&composite);
    // The driver takes a word that it does not know for its default, which is FLAT on this chip.
    for hierarchy in ["FLAT", "COMBINED", "composite"] {
        let by_tiles = machine.env("ZE_FLAT_DEVICE_HIERARCHY", hierarchy);
        picks(&by_tiles, "0.0,3", &["3"]);
        picks(&by_tiles, "5,1.1,0,4", &["0", "4,5"]);
    }
}

#[test]
#[ignore = "needs tests/run --newest"]
fn other_chips_are_composite_by_default_with_sid() {
    let machine = Machine::new("").intel(26, "acm-g10:8x4x16:3");
    picks(&machine, "0.0,1.1,2", &["0.0", "2"]);
    picks(&machine.env("ZE_FLAT_DEVICE_HIERARCHY", "FLAT"), "0.0,2", &["2"]);
    machine.env("ZE_AFFINITY_MASK", "1.0").run("-q compute.units").prints("32\n");
}

#[test]
#[ignore = "needs tests/run --newest"]
fn a_lone_tile_is_not_its_card_under_any_hierarchy_with_sid() {
    // Only under COMBINED does the driver say that the device is a tile, whose figure then stands for the GPU.
    for (hierarchy, mask, units) in [("FLAT", "1,2,3", ""), ("COMBINED", "1,2,3", "64"), ("COMPOSITE", "0.1,1", "")] {
        let variables = format!("ZE_FLAT_DEVICE_HIERARCHY={hierarchy} ZE_AFFINITY_MASK={mask}");
        let machine = Machine::new("").intel(26, "pvc:4x16x8:2:2").under(&variables);
        machine.run("-q compute.units").exits(0).prints(&format!("{units}\n128\n"));
    }
}

#[test]
fn a_mask_is_blamed_only_for_what_it_can_hide() {
    // The stand-in lists as many cards as it is told, whatever the mask.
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
