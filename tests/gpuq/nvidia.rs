//! GPUs that NVIDIA's libraries list but a program cannot use, and GPUs that the libraries omit but a program can use.

use crate::support::{Machine, examine, examine_under};

fn variable_for_gpu(number: u32) -> String {
    format!("CUDA_VISIBLE_DEVICES=GPU-11111111-2222-3333-4444-00000000000{number}\n")
}

fn variable_for_slice(number: u32) -> String {
    format!("CUDA_VISIBLE_DEVICES=MIG-55555555-2222-3333-4444-00000000000{number}\n")
}

/// Asserts that only GPU 0 is usable, and that `pick` selects it even though GPU 1 has more free memory.
#[track_caller]
fn assert_only_gpu_0_is_usable(machine: &Machine, options: &str) {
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
fn a_gpu_that_is_lost_after_nvml_opened_it_is_unusable() {
    for (code, summary) in [("15", "the driver has lost the GPU"), ("16", "needs a reset"), ("999", "does not respond")]
    {
        let machine = Machine::nvidia(2).env("MOCK_LOST", code);
        examine(&machine, &["device-lost"], 1).shows(&["GPU 1: ", summary]);
        examine_under(&machine, "-b nvml", &["device-lost", "not-asked"], 1);
        assert_only_gpu_0_is_usable(&machine, "");
    }
    assert_only_gpu_0_is_usable(&Machine::nvidia(2).faults("nvmlDeviceGetTemperature#2=15"), "");
    examine(&Machine::nvidia(2).env("MOCK_LOST", "3"), &[], 0);
}

#[test]
fn a_lost_gpu_without_an_address_or_uuid_is_listed_once() {
    let machine = Machine::nvidia(2).faults("nvmlDeviceGetPciInfo_v3#2=15,nvmlDeviceGetUUID#2=15");
    machine.run("-q usable,seen_by").prints("true|cuda:0,nvml:0\nfalse|cuda:1,nvml:1\n");
    let both = machine.faults("nvmlDeviceGetPciInfo_v3=15,nvmlDeviceGetUUID=15");
    both.run("-q usable,seen_by").prints("false|cuda:0,nvml:0\nfalse|cuda:1,nvml:1\n");
}

#[test]
fn a_gpu_that_nvml_reports_as_lost_is_unusable_though_cuda_lists_it() {
    for code in [15, 999] {
        let machine = Machine::nvidia(2).faults(&format!("nvmlDeviceGetHandleByIndex_v2#2={code}"));
        examine(&machine, &["device-failed"], 1);
        machine.run("-b nvml doctor").exits(1);
        machine.run("-q usable").prints("true\nfalse\n");
    }
    let after_a_denied_gpu =
        Machine::nvidia(2).faults("nvmlDeviceGetHandleByIndex_v2#1=4,nvmlDeviceGetHandleByIndex_v2#2=15");
    after_a_denied_gpu.run("-d 1 -q usable").prints("false\n");
    Machine::nvidia(2)
        .faults("nvmlDeviceGetHandleByIndex_v2#2=999,cuInit=999")
        .run("doctor")
        .exits(1)
        .lacks(&["nvidia_uvm"]);
}

#[test]
fn a_gpu_in_the_prohibited_compute_mode_is_unusable() {
    let machine = Machine::nvidia(2).env("MOCK_MODE", "2");
    examine(&machine, &["compute-prohibited"], 1).shows(&["nvidia-smi -c DEFAULT"]);
    examine_under(&machine, "--active", &["compute-prohibited"], 1).shows(&["returned 46"]);
    examine_under(&machine, "-b nvml", &["compute-prohibited", "not-asked"], 1);
    assert_only_gpu_0_is_usable(&machine, "");
}

#[test]
fn an_exclusive_gpu_is_usable_until_another_process_holds_it() {
    let free = Machine::nvidia(2).env("MOCK_MODE", "3");
    free.run("pick").shows(&["CUDA_VISIBLE_DEVICES=1 "]);
    let held = free.env("MOCK_PROCESSES", "1");
    for options in ["", "--active"] {
        examine_under(&held, options, &["exclusive-in-use"], 0).shows(&["another process holds it"]);
        assert_only_gpu_0_is_usable(&held, options);
    }
    examine(&held.env("MOCK_MPS", "1"), &[], 0);
    examine(&held.env("MOCK_MODE", "0"), &[], 0);
    let old = held.mock("cuda:OLD").mock("nvml:OLD");
    assert_only_gpu_0_is_usable(&old, "");
    examine(&old.env("MOCK_MPS", "1"), &[], 0);
}

#[test]
fn a_failure_to_create_a_context_is_detected_only_in_active_mode() {
    let machine = Machine::nvidia(2).faults("cuDevicePrimaryCtxRetain#2=46");
    examine(&machine, &[], 0);
    assert!(!machine.calls("pick").contains(&"cuDevicePrimaryCtxRetain".into()));
    examine_under(&machine.env("MOCK_VIRTUAL", "2"), "--active", &["context-refused"], 1)
        .shows(&["GPU 1: CUDA lists it, but cannot create a context", "a vGPU needs a license"]);
    assert_only_gpu_0_is_usable(&machine, "--active");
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
fn whole_gpus_beside_one_in_mig_mode_are_usable_by_uuid() {
    let machine = Machine::nvidia(3).env("MOCK_MIG", "2");
    machine.run("-q usable,cuda.index").exits(0).prints("true|\ntrue|\ntrue|\n");
    examine(&machine, &["mig-not-chosen"], 0).shows(&["GPU 1,2: CUDA opens a MIG slice", "the GPU's UUID"]);
    machine.run("pick").exits(0).prints(&variable_for_gpu(3));
    let two = machine.run("pick -n 2").exits(0).out;
    machine.under(&two).run("-q usable,cuda.index").exits(0).prints("false|\ntrue|1\ntrue|0\n");
    machine.run("pick -n 3").exits(1).says(&["only 2 suitable GPUs of one vendor were found, and 3 were"]);
}

#[test]
fn pick_stays_within_the_visibility_variable_in_mig_mode() {
    let machine = Machine::nvidia(3).under("MOCK_MIG=2 CUDA_VISIBLE_DEVICES=0,1");
    machine.run("-q usable").exits(0).prints("true\nfalse\nfalse\n");
    machine.run("pick").exits(0).prints(&variable_for_slice(0));
    machine.env("CUDA_DEVICE_ORDER", "PCI_BUS_ID").run("pick").exits(0).prints(&variable_for_gpu(2));
    machine.env("CUDA_VISIBLE_DEVICES", "0,1,2").run("pick").exits(0).prints(&variable_for_gpu(3));
}

#[test]
fn pick_selects_the_least_used_slice() {
    let machine = Machine::nvidia(1).under("MOCK_MIG=4 MOCK_FULL_SLICES=2");
    for arguments in ["pick", "pick -s", "pick -w memory.free>1GiB", "pick -d 0"] {
        machine.run(arguments).exits(0).prints(&variable_for_slice(2));
    }
    machine.under(&variable_for_slice(3)).run("pick").prints(&variable_for_slice(3));
    machine.under(&variable_for_slice(1)).run("pick").exits(1).prints("");
    machine.run("pick -s -n 2").exits(1);
    // The whole GPU has 40 GiB free, but none of its slices does.
    machine.run("pick -w memory.free>=40GiB").exits(1).prints("");
    machine.env("MOCK_MODE", "2").run("-s -q usable").prints(&"false\n".repeat(4));
    machine.under("MOCK_MODE=3 MOCK_PROCESSES=1").run("pick").prints(&variable_for_slice(2));
}

/// `tests/nvidia/compare` checks the same kinds of `CUDA_VISIBLE_DEVICES` values against a real driver.
#[test]
fn a_visibility_variable_that_cuda_rejects_is_reported_as_the_cause() {
    let uuid = "GPU-11111111-2222-3333-4444-000000000001";
    for (value, code) in [
        ("0,0".into(), 101),
        (format!("{uuid},{uuid}"), 101),
        (format!(" {uuid}"), 100),
        ("GPU-".into(), 100),
        ("GPU-1111".into(), 100),
        ("-1".into(), 100),
    ] {
        let machine = Machine::nvidia(2).env("CUDA_VISIBLE_DEVICES", value).faults(&format!("cuInit={code}"));
        examine(&machine, &["masks-hide-all"], 1);
    }
    // CUDA accepts each of these values as a GPU, so the variable is not the cause of the failure.
    for value in [" 0", "+1", "0abc", "0;1", &uuid.replace("1-2", "12"), &format!("{uuid}x")] {
        let machine = Machine::nvidia(2).env("CUDA_VISIBLE_DEVICES", value).faults("cuInit=999");
        machine.run("doctor").shows(&["[uvm-failed]"]).lacks(&["masks-hide-all"]);
    }
}
