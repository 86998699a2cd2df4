//! Cards that NVIDIA's libraries list and a program cannot use, and those that they leave out and a program can.

use crate::support::{Machine, examine, examine_under};

fn mask_of_card(number: u32) -> String {
    format!("CUDA_VISIBLE_DEVICES=GPU-11111111-2222-3333-4444-00000000000{number}\n")
}

fn mask_of_slice(number: u32) -> String {
    format!("CUDA_VISIBLE_DEVICES=MIG-55555555-2222-3333-4444-00000000000{number}\n")
}

/// The second card is the freer, so `pick` would take it.
#[track_caller]
fn only_the_first_is_usable(machine: &Machine, options: &str) {
    machine.run(&format!("{options} -q usable")).exits(0).prints("true\nfalse\n");
    let variables = machine.run(&format!("{options} pick")).exits(0);
    assert_eq!(
        machine.under(&variables.out).run("-w hidden_by=CUDA_VISIBLE_DEVICES -q index").out,
        "1\n",
        "{variables}"
    );
    machine.run(&format!("{options} check usable=true")).exits(1);
}

#[test]
fn a_card_that_is_lost_after_nvml_opened_it() {
    for (code, summary) in [("15", "the driver has lost the card"), ("16", "needs a reset"), ("999", "does not answer")]
    {
        let machine = Machine::nvidia(2).env("MOCK_LOST", code);
        examine(&machine, &["device-lost"], 1).shows(&["GPU 1: ", summary]);
        examine_under(&machine, "-b nvml", &["device-lost", "not-asked"], 1);
        only_the_first_is_usable(&machine, "");
    }
    only_the_first_is_usable(&Machine::nvidia(2).faults("nvmlDeviceGetTemperature#2=15"), "");
    examine(&Machine::nvidia(2).env("MOCK_LOST", "3"), &[], 0);
}

#[test]
fn a_lost_card_with_no_name_left_is_still_one_row() {
    let machine = Machine::nvidia(2).faults("nvmlDeviceGetPciInfo_v3#2=15,nvmlDeviceGetUUID#2=15");
    machine.run("-q usable,seen_by").prints("true|cuda:0,nvml:0\nfalse|cuda:1,nvml:1\n");
    let both = machine.faults("nvmlDeviceGetPciInfo_v3=15,nvmlDeviceGetUUID=15");
    both.run("-q usable,seen_by").prints("false|cuda:0,nvml:0\nfalse|cuda:1,nvml:1\n");
}

#[test]
fn a_card_that_nvml_calls_lost_is_unusable_though_cuda_lists_it() {
    for code in [15, 999] {
        let machine = Machine::nvidia(2).faults(&format!("nvmlDeviceGetHandleByIndex_v2#2={code}"));
        examine(&machine, &["device-failed"], 1);
        machine.run("-b nvml doctor").exits(1);
        machine.run("-q usable").prints("true\nfalse\n");
    }
    let after_a_denied_one =
        Machine::nvidia(2).faults("nvmlDeviceGetHandleByIndex_v2#1=4,nvmlDeviceGetHandleByIndex_v2#2=15");
    after_a_denied_one.run("-d 1 -q usable").prints("false\n");
    Machine::nvidia(2)
        .faults("nvmlDeviceGetHandleByIndex_v2#2=999,cuInit=999")
        .run("doctor")
        .exits(1)
        .lacks(&["nvidia_uvm"]);
}

#[test]
fn the_prohibited_compute_mode() {
    let machine = Machine::nvidia(2).env("MOCK_MODE", "2");
    examine(&machine, &["compute-prohibited"], 1).shows(&["nvidia-smi -c DEFAULT"]);
    examine_under(&machine, "--active", &["compute-prohibited"], 1).shows(&["returned 46"]);
    examine_under(&machine, "-b nvml", &["compute-prohibited", "not-asked"], 1);
    only_the_first_is_usable(&machine, "");
}

#[test]
fn an_exclusive_card_is_usable_until_another_process_holds_it() {
    let free = Machine::nvidia(2).env("MOCK_MODE", "3");
    free.run("pick").shows(&["CUDA_VISIBLE_DEVICES=1 "]);
    let held = free.env("MOCK_PROCESSES", "1");
    for options in ["", "--active"] {
        examine_under(&held, options, &["exclusive-in-use"], 0).shows(&["another process holds it"]);
        only_the_first_is_usable(&held, options);
    }
    examine(&held.env("MOCK_MPS", "1"), &[], 0);
    examine(&held.env("MOCK_MODE", "0"), &[], 0);
    let old = held.mock("cuda:OLD").mock("nvml:OLD");
    only_the_first_is_usable(&old, "");
    examine(&old.env("MOCK_MPS", "1"), &[], 0);
}

#[test]
fn a_refused_context_counts_once_it_is_asked_for() {
    let machine = Machine::nvidia(2).faults("cuDevicePrimaryCtxRetain#2=46");
    examine(&machine, &[], 0);
    assert!(!machine.calls("pick").contains(&"cuDevicePrimaryCtxRetain".into()));
    examine_under(&machine.env("MOCK_VIRTUAL", "2"), "--active", &["context-refused"], 1)
        .shows(&["GPU 1: CUDA lists it, but refuses a context", "a vGPU needs a licence"]);
    only_the_first_is_usable(&machine, "--active");
    examine_under(&machine.faults("cuMemGetInfo_v2=801"), "--active", &[], 0);
}

#[test]
fn a_confidential_machine_that_is_not_ready_is_not_blamed_on_the_fabric() {
    let machine = Machine::nvidia(1).faults("cuInit=802").env("MOCK_CONFIDENTIAL", "1");
    examine(&machine, &["confidential-not-ready"], 1).shows(&["conf-compute -srs 1"]).lacks(&["fabric"]);
    examine(&machine.under("MOCK_CONFIDENTIAL=0 MOCK_PROTECTED_PCIE=1"), &["confidential-not-ready"], 1);
    examine_under(&machine.faults("cuDevicePrimaryCtxRetain=802"), "--active", &["confidential-not-ready"], 1);
}

#[test]
fn whole_cards_beside_one_in_mig_mode_are_usable_by_uuid() {
    let machine = Machine::nvidia(3).env("MOCK_MIG", "2");
    machine.run("-q usable,cuda.index").exits(0).prints("true|\ntrue|\ntrue|\n");
    examine(&machine, &["mig-not-chosen"], 0).shows(&["GPU 1,2: CUDA opens a MIG slice", "the card's UUID"]);
    machine.run("pick").exits(0).prints(&mask_of_card(3));
    let two = machine.run("pick -n 2").exits(0).out;
    machine.under(&two).run("-q usable,cuda.index").exits(0).prints("false|\ntrue|1\ntrue|0\n");
    machine.run("pick -n 3").exits(1).says(&["3 wanted, 2 found"]);
}

#[test]
fn mig_does_not_lead_a_job_past_its_mask() {
    let machine = Machine::nvidia(3).under("MOCK_MIG=2 CUDA_VISIBLE_DEVICES=0,1");
    machine.run("-q usable").exits(0).prints("true\nfalse\nfalse\n");
    machine.run("pick").exits(0).prints(&mask_of_slice(0));
    machine.env("CUDA_DEVICE_ORDER", "PCI_BUS_ID").run("pick").exits(0).prints(&mask_of_card(2));
    machine.env("CUDA_VISIBLE_DEVICES", "0,1,2").run("pick").exits(0).prints(&mask_of_card(3));
}

#[test]
fn pick_takes_the_freest_slice() {
    let machine = Machine::nvidia(1).under("MOCK_MIG=4 MOCK_FULL_SLICES=2");
    for arguments in ["pick", "pick -s", "pick -w memory.free>1GiB", "pick -d 0"] {
        machine.run(arguments).exits(0).prints(&mask_of_slice(2));
    }
    machine.under(&mask_of_slice(3)).run("pick").prints(&mask_of_slice(3));
    machine.under(&mask_of_slice(1)).run("pick").exits(1).prints("");
    machine.run("pick -s -n 2").exits(1);
    // The card has that much free, and no slice of it has.
    machine.run("pick -w memory.free>=40GiB").exits(1).prints("");
    machine.env("MOCK_MODE", "2").run("-s -q usable").prints(&"false\n".repeat(4));
    machine.under("MOCK_MODE=3 MOCK_PROCESSES=1").run("pick").prints(&mask_of_slice(2));
}

/// `tests/nvidia/compare` holds the same kinds of mask against a real driver.
#[test]
fn a_mask_that_cuda_refuses_is_named_as_the_cause() {
    let uuid = "GPU-11111111-2222-3333-4444-000000000001";
    for (mask, code) in [
        ("0,0".into(), 101),
        (format!("{uuid},{uuid}"), 101),
        (format!(" {uuid}"), 100),
        ("GPU-".into(), 100),
        ("GPU-1111".into(), 100),
        ("-1".into(), 100),
    ] {
        let machine = Machine::nvidia(2).env("CUDA_VISIBLE_DEVICES", mask).faults(&format!("cuInit={code}"));
        examine(&machine, &["masks-hide-all"], 1);
    }
    // CUDA reads each of these as a card, so its failure is not the mask's.
    for mask in [" 0", "+1", "0abc", "0;1", &uuid.replace("1-2", "12"), &format!("{uuid}x")] {
        let machine = Machine::nvidia(2).env("CUDA_VISIBLE_DEVICES", mask).faults("cuInit=999");
        machine.run("doctor").shows(&["[uvm-failed]"]).lacks(&["masks-hide-all"]);
    }
}
