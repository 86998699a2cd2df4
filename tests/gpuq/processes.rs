//! Which processes are listed for which GPU. Each value must be correct or shown as unknown.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value as Json, json};

use crate::support::{Machine, as_another_user};

const MIB: u64 = 1 << 20;
const NVIDIA: &[(&str, &str)] = &[("/dev/nvidia0", "")];

fn listed(machine: &Machine) -> Vec<Json> {
    let gpus = machine.run("status --json").exits(0).json()["gpus"].as_array().unwrap().clone();
    gpus.iter().map(|gpu| gpu["processes"].clone()).collect()
}

fn named(pid: u32, name: &str, mib: u64) -> Json {
    json!({"pid": pid, "user": "trainer", "name": name, "memory": mib * MIB, "job": null, "container": null, "started": null})
}

fn unnamed(pid: u32, mib: u64) -> Json {
    json!({"pid": pid, "user": null, "name": null, "memory": mib * MIB, "job": null, "container": null, "started": null})
}

fn amdgpu(client: u32, bus: u32, mib: u64) -> String {
    format!(
        "drm-driver:\tamdgpu\ndrm-client-id:\t{client}\ndrm-pdev:\t0000:{bus}:00.0\ndrm-memory-vram:\t{} KiB\n",
        mib * 1024
    )
}

/// Adds a process to KFD, which lists it under every GPU. `mib` has the memory that the process uses on each GPU.
fn add_to_kfd(machine: &Machine, pid: u32, mib: &[u64]) {
    for (node, mib) in (1001..).zip(mib) {
        machine.write(&format!("sys/class/kfd/kfd/proc/{pid}/vram_{node}"), format!("{}\n", mib * MIB));
    }
}

#[test]
fn nvmls_three_lists_give_each_process_once() {
    let machine = Machine::nvidia(2);
    for (pid, name) in [(10, "blender"), (11, "Xorg"), (12, "client"), (13, "gpuq-cuda")] {
        machine.add_process(pid, name, 1000, NVIDIA);
    }
    let machine = machine.env("MOCK_RUNNING", "0:c:10:700+0:g:10:700+0:g:11:30+1:m:12:-1+1:c:13:500");
    let without_memory = json!({"pid": 12, "user": "trainer", "name": "client", "memory": null, "job": null, "container": null, "started": null});
    let first = json!([named(10, "blender", 700), named(11, "Xorg", 30)]);
    assert_eq!(listed(&machine), [first.clone(), json!([without_memory])]);
    machine.run("status").shows(&["1 12 trainer - client\n", "1.3 GiB on GPU 0\n"]);
    assert_eq!(listed(&machine.mock("nvml:OLD"))[0], first);
    assert_eq!(listed(&machine.env("MOCK_DRIVER", "535.54.03"))[0], first);
    machine.under("MOCK_PROCESSES=500").run("-q process_count").prints("2\n501\n");
    machine
        .faults("nvmlDeviceGetGraphicsRunningProcesses_v3=999")
        .run("status")
        .shows(&["GPU 0,1: processes are unknown"]);
}

#[test]
fn a_mig_gpus_processes_are_those_of_its_slices() {
    let machine = Machine::nvidia(1).under("MOCK_MIG=3 MOCK_RUNNING=1000:c:10:100+1002:c:11:200");
    machine.run("-q process_count,utilization").prints("2|\n");
    machine.faults("nvmlDeviceGetMigDeviceHandleByIndex=4").run("-q process_count").prints("\n");
    machine.run("-s -q process_count").prints("1\n0\n1\n");
}

#[test]
fn a_pid_gets_a_name_only_if_that_process_is_seen_to_use_a_gpu() {
    let machine = Machine::nvidia(1).env("MOCK_RUNNING", "0:c:10:100+0:c:11:200+0:c:12:300");
    machine.set_pid_namespace(false);
    machine.add_process(10, "python3", 1000, NVIDIA);
    // The driver reports host PIDs. In this container, PID 11 belongs to another process, and PID 12 has exited.
    machine.add_process(11, "bash", 0, &[("/dev/null", "")]);
    assert_eq!(listed(&machine), [json!([named(10, "python3", 100), unnamed(11, 200), unnamed(12, 300)])]);
    machine.run("status").shows(&["0 11 - 200.0 MiB (unknown"]).lacks(&["bash"]);
}

#[test]
fn a_process_in_amdgpu_and_kfd_is_listed_once_and_only_where_it_uses_memory() {
    let machine = Machine::new("mi210 mi210");
    machine.set_pid_namespace(true);
    let (first, second) = (amdgpu(1, 13, 502), amdgpu(2, 23, 0));
    let files = [
        ("/dev/kfd", ""),
        ("/dev/dri/renderD128", &first),
        ("/dev/dri/renderD128", &first),
        ("/dev/dri/renderD129", &second),
    ];
    machine.add_process(20, "python3", 1000, &files);
    add_to_kfd(&machine, 20, &[500, 0]);
    // A forked worker inherits the DRM clients of its parent.
    machine.add_process(21, "pt_data_worker", 1000, &files);
    machine.add_process(30, "gnome-shell", 1000, &[("/dev/dri/renderD129", &amdgpu(3, 23, 90))]);
    machine.add_process(40, "gpuq-hip", 1000, &[("/dev/kfd", ""), ("/dev/dri/renderD128", &amdgpu(4, 13, 8))]);
    add_to_kfd(&machine, 40, &[8, 8]);
    assert_eq!(listed(&machine), [json!([named(20, "python3", 502)]), json!([named(30, "gnome-shell", 90)])]);
}

#[test]
fn no_process_is_missed_among_many() {
    let machine = Machine::new("mi210");
    for pid in 1..=700 {
        machine.add_process(pid, "python3", 1000, &[("/dev/dri/renderD128", &amdgpu(pid, 13, 1))]);
    }
    assert_eq!(listed(&machine), [(1..=700).map(|pid| named(pid, "python3", 1)).collect::<Json>()]);
}

#[test]
fn kfd_reports_host_pids_in_a_container() {
    let machine = Machine::new("mi210");
    machine.set_pid_namespace(false);
    machine.add_process(7, "python3", 1000, &[("/dev/kfd", ""), ("/dev/dri/renderD128", &amdgpu(1, 13, 502))]);
    add_to_kfd(&machine, 90007, &[500]);
    machine.add_process(8, "bash", 0, &[]);
    add_to_kfd(&machine, 8, &[9000]);
    assert_eq!(listed(&machine), [json!([named(7, "python3", 502), unnamed(8, 9000)])]);
}

#[test]
fn a_process_that_exits_while_it_is_read_does_not_affect_other_processes() {
    let files = ["fdinfo", "fd", "comm", "status", ""];
    for gone in 1..=files.len() {
        let machine = Machine::new("mi210,processes=20:python3:1000:500+21:stays:1000:100");
        machine.add_process(1, "init", 0, &[]);
        files[..gone].iter().for_each(|file| machine.remove(&format!("proc/20/{file}")));
        let exiting = if gone == 1 { named(20, "python3", 500) } else { unnamed(20, 500) };
        assert_eq!(listed(&machine), [json!([exiting, named(21, "stays", 100)])], "without {:?}", &files[..gone]);
    }
}

#[test]
#[ignore = "needs tests/run"]
fn another_users_process_has_a_name_and_an_owner_with_root() {
    for is_host_namespace in [true, false] {
        let machine = Machine::new("mi210,processes=20:python3:1000:500");
        machine.set_pid_namespace(is_host_namespace);
        for path in ["proc/20/fd", "proc/20/fdinfo"] {
            fs::set_permissions(machine.path(path), Permissions::from_mode(0o500)).unwrap();
        }
        for node in ["dev/kfd", "dev/dri/renderD128"] {
            fs::set_permissions(machine.path(node), Permissions::from_mode(0o666)).unwrap();
        }
        let line = if is_host_namespace { "0 20 trainer 500.0 MiB python3\n" } else { "0 20 - 500.0 MiB (unknown" };
        as_another_user(&machine, 65534, "status").exits(0).shows(&[line]);
    }
}

#[test]
fn control_characters_in_a_process_name_are_escaped() {
    let machine = Machine::nvidia(1).env("MOCK_RUNNING", "0:c:10:100");
    machine.add_process(10, "\x1b[2J\n\u{9b}=x", 1000, NVIDIA);
    machine.run("status").shows(&["0 10 trainer 100.0 MiB \\u{1b}[2J\\n\\u{9b}=x\n"]);
    for arguments in
        ["", "--json", "-f flat", "-q processes", "-q processes -f csv", "-q processes -f table", "status --json"]
    {
        machine.run(arguments).exits(0).shows(&["[2J"]).omits(&["\x1b", "\u{9b}", "2J\n", "SECRET"]);
    }
}
