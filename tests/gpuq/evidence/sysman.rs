//! Tests Intel's real Level Zero driver and its Sysman API on a mock of the xe kernel driver.

use crate::support::{Machine, examine};

#[test]
#[ignore = "needs tests/run --newest, and root"]
fn the_real_sysman_reports_memory_and_health_with_sid_with_root() {
    let machine = Machine::xe();
    machine
        .run("-q pci.address,memory.total:MiB,memory.free:MiB,health,health_checked")
        .exits(0)
        .prints("0000:03:00.0|12288|11264|ok|recovery,wedged\n");
    machine.run("status").exits(0).shows(&["B580", "1.0 / 12.0 GiB"]);
    examine(&machine, &[], 0).shows(&["Not checked: ecc"]);
}

#[test]
#[ignore = "needs tests/run --newest, and root"]
fn a_wedged_gpu_needs_a_reset_with_sid_with_root() {
    let machine = Machine::xe().env("XESIM_WEDGED", "1");
    examine(&machine, &["reset-needed"], 1).shows(&["wedged"]);
    machine.run("-q health").prints("fault\n");
    machine.run("status").shows(&["wedged"]);
}
