//! `arch` prints the targets that will load, and its exit code shows whether the list is complete.

use super::h200_beside;
use crate::support::Machine;

#[test]
fn an_override_changes_the_target_and_not_the_key() {
    let machine = h200_beside("rx6900xt,gfx=100301").env("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
    machine.run("arch").exits(0).prints("sm_90\ngfx1030\n");
    machine.run("arch --for hipcc").exits(0).prints("--offload-arch=gfx1030\n");
    machine.run("arch --for torch -d 1").exits(0).prints("gfx1030\n");
    machine.run("arch --for cmake-cuda").exits(0).prints("90\n");
    machine.run("-q arch").prints("sm_90\ngfx1031\n");
    machine.shell("gpuq --json | env -u HSA_OVERRIDE_GFX_VERSION gpuq --from - arch -d 1").prints("gfx1030\n");

    let under = |version| machine.env("HSA_OVERRIDE_GFX_VERSION", version).run("arch --for cmake-hip");
    under("9.0.10").exits(0).prints("gfx90a\n");
    under("gfx1030").exits(3).prints("").says(&["is not of the form 10.3.0"]);
}

#[test]
#[ignore = "needs tests/run"]
fn an_override_for_one_node_gives_what_hip_loads_with_hip_6_3() {
    let machine = Machine::new("mi210 mi210").hip("6.3").env("HSA_OVERRIDE_GFX_VERSION_1", "10.3.0");
    machine.run("-d 0 -q hip.gcnArchName").shows(&["gfx1030"]);
    machine.run("arch").exits(0).prints("gfx1030\ngfx90a\n");
}

#[test]
fn a_gpu_of_unknown_architecture_makes_the_list_partial() {
    Machine::new("rx7900xtx b580").run("arch").exits(3).prints("gfx1100\n").says(&["GPU 1"]);
    Machine::new("rx7900xtx b580").run("arch --for hipcc").exits(0);
    h200_beside("uhd770,pci=0000:00:02.0").run("arch").exits(0).prints("sm_90\n");
    Machine::new("apu h200,driver=none").run("arch").exits(3).prints("");
}

#[test]
fn torch_gets_the_names_of_intels_chips() {
    for (model, name) in [("b580", "bmg-g21\n"), ("a770", "dg2-g10\n"), ("max1550", "pvc\n")] {
        Machine::new("").mock("level_zero").env("MOCK_MODEL", model).run("arch --for torch").exits(0).prints(name);
    }
}
