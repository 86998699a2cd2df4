//! Reservations of GPUs by `pick -- COMMAND`, `--exclusive` and `--wait`.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::{GPUQ, Machine, as_another_user, mock};

/// A command that holds its GPUs until it is dropped.
pub struct Job {
    child: Child,
    pub gpus: String,
}

impl Job {
    fn spawn(machine: &Machine, options: &str, script: &str) -> Child {
        let script = format!("echo \"$CUDA_VISIBLE_DEVICES\"; {script}");
        let mut command = machine.command(GPUQ);
        command.arg("pick").args(options.split_whitespace()).args(["--", "sh", "-c", &script]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    }

    fn once_running(mut child: Child) -> Job {
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
        Job { gpus: line.expect("the command did not start").unwrap(), child }
    }

    pub fn start(machine: &Machine, options: &str) -> Job {
        Job::once_running(Job::spawn(machine, options, "read -r line"))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn eight_commands_that_start_together_get_one_gpu_each() {
    let machine = Machine::nvidia(8);
    let children: Vec<_> = (0..8).map(|_| Job::spawn(&machine, "", "read -r line")).collect();
    let jobs: Vec<_> = children.into_iter().map(Job::once_running).collect();
    let mut gpus: Vec<_> = jobs.iter().map(|job| job.gpus.as_str()).collect();
    gpus.sort();
    assert_eq!(gpus, ["0", "1", "2", "3", "4", "5", "6", "7"]);
    machine.run("-c -w reserved=true").prints("8\n");
    drop(jobs);
    machine.run("-c -w reserved=false").prints("8\n");
}

#[test]
fn a_reservation_counts_for_more_than_load_and_the_fewest_reservations_are_shared() {
    let machine = Machine::nvidia(2).env("MOCK_BUSY", "95,0");
    let jobs: Vec<_> = (0..4).map(|_| Job::start(&machine, "")).collect();
    assert_eq!(jobs.iter().map(|job| job.gpus.as_str()).collect::<Vec<_>>(), ["1", "0", "1", "0"]);
    machine.run("pick --exclusive -- true").exits(1).says(&["GPU 0,1: reserved;", "--wait"]);
}

#[test]
fn an_exclusive_gpu_is_not_shared_and_a_request_gets_all_gpus_or_none() {
    let machine = Machine::nvidia(2);
    let job = Job::start(&machine, "--exclusive");
    assert_eq!(job.gpus, "1");
    machine.run("pick").shows(&["CUDA_VISIBLE_DEVICES=0"]);
    machine.run("pick -n 2 -- true").exits(1).says(&["GPU 1: reserved exclusively"]);
    machine.run("pick -d 1 -- true").exits(1);
    machine.run("-q reserved").prints("false\ntrue\n");

    let pid = job.child.id();
    let holder = &machine.gpus("status")[1]["reservations"][0];
    assert_eq!([&holder["pid"], &holder["name"], &holder["exclusive"]], [&json!(pid), &json!("sh"), &json!(true)]);
    machine.run("status").shows(&["GPU 1: reserved exclusively by ", &format!("(sh, PID {pid})")]);
    machine.run("status --redact").shows(&["by user-1 (program-1,"]);
    machine.run("-f prometheus").shows(&["gpuq_gpu_reserved{"]);
}

#[test]
fn each_mig_slice_is_reserved_separately() {
    let machine = Machine::nvidia(1).env("MOCK_MIG", "2");
    let jobs = [Job::start(&machine, "--exclusive"), Job::start(&machine, "--exclusive")];
    assert!(jobs[0].gpus.starts_with("MIG-") && jobs[0].gpus != jobs[1].gpus);
    machine.run("pick -- true").exits(1);
    drop(jobs.into_iter().next());
    machine.run("-s -q reserved").prints("false\nfalse\n");
}

#[test]
fn a_reservation_lasts_exactly_as_long_as_the_command() {
    let machine = Machine::nvidia(1);
    let closes_everything =
        "import os, subprocess; os.closerange(3, 1024); subprocess.run('gpuq -q reserved', shell=True)";
    machine.shell(&format!("gpuq pick -- python3 -c \"{closes_everything}\"")).prints("true\n");
    let in_background = "mkfifo end; gpuq pick -- sh -c 'cat end &'; gpuq -q reserved; : >end";
    machine.shell(in_background).prints("false\n");
    machine.run("pick --exclusive -- sh -c kill\\ -9\\ $$");
    machine.run("pick --exclusive -- no-such-program").exits(127);
    machine.shell("gpuq pick --exclusive -- sh -c 'exit 42'").exits(42);
    // Each pick removes the entries of the commands that have ended.
    assert_eq!(fs::read_dir(machine.path("tmp/gpuq-locks")).unwrap().count(), 1);
}

#[test]
fn a_nested_pick_uses_its_parents_gpus() {
    let machine = Machine::nvidia(3);
    let inner = "gpuq pick --exclusive -- sh -c 'echo $CUDA_VISIBLE_DEVICES; env -u GPUQ_RESERVATIONS gpuq pick'";
    machine.shell(&format!("gpuq pick -n 2 --exclusive -- {inner}")).exits(1).prints("2\n");

    // Two commands that share a GPU could otherwise wait for each other, and one could wait for its own parent.
    let _job = Job::start(&machine, "-d 0");
    for (gpu, request) in [(0, "--exclusive"), (1, "-w reserved=false")] {
        let nested = format!("gpuq pick -d {gpu} -- gpuq pick --wait=20 {request} -- true");
        machine.shell(&nested).exits(1).says(&["waiting would not help"]);
    }
}

#[test]
fn waiting_ends_when_a_gpu_is_released_or_the_time_is_up() {
    let machine = Machine::nvidia(1);
    let job = Job::start(&machine, "");
    machine.run("pick --exclusive --wait=0.2 -- true").exits(1).says(&["gave up after waiting"]);
    let shown = machine.on_terminal(80, "pick --exclusive --wait=0.9 -- true");
    shown.exits(1).shows(&["for a GPU with no reservation"]);
    let waiting = Job::spawn(&machine, "--exclusive --wait", "true");
    drop(job);
    assert_eq!(Job::once_running(waiting).gpus, "0");
    machine.on_terminal(80, "pick -- true").exits(0).prints("gpuq: using GPU 0 (NVIDIA H200)\n");
    assert_eq!(machine.run("pick -- true").exits(0).err, "");
}

#[test]
fn waiting_ends_when_the_conditions_hold() {
    let machine = Machine::new("mi210,used_mib=60000");
    let file = "sys/bus/pci/devices/*/mem_info_vram_used";
    let script = format!(
        "gpuq pick --wait=30 -w 'memory.free>=40GiB' -- echo ran & sleep 0.5; echo freed; echo 0 >{file}; wait $!"
    );
    machine.shell(&script).exits(0).prints("freed\nran\n");
}

#[test]
fn only_a_request_that_can_never_be_met_fails_at_once() {
    let machine = Machine::nvidia(2);
    for request in
        ["-n 3", "-w memory.free>=140GiB", "-w vendor=amd", "-d 5", "-w pci.gen>=6", "-w memory.total>=200GiB"]
    {
        machine.run(&format!("pick --wait=20 {request} -- true")).exits(1).says(&["waiting would not help"]);
    }
    for (state, request) in [
        ("MOCK_FREE_MIB=100,100", ""),
        ("MOCK_FREE_MIB=9000,9000", "-w memory.free>=139GiB"),
        ("MOCK_BUSY=99,99", "-w utilization<10"),
        ("MOCK_MODE=3 MOCK_PROCESSES=1", "-n 2"),
    ] {
        machine.under(state).run(&format!("pick --wait=0 {request} -- true")).exits(1).says(&["gave up"]);
    }
    for arguments in ["pick --exclusive", "pick --wait=x", "pick --wait --from x.json"] {
        machine.run(arguments).exits(2);
    }
}

#[test]
fn foreign_files_in_the_directory_do_no_harm() {
    let machine = Machine::nvidia(1);
    let job = Job::start(&machine, "--exclusive");
    let directory = machine.path("tmp/gpuq-locks");
    assert_eq!(fs::metadata(&directory).unwrap().permissions().mode() & 0o7777, 0o1777);
    let valid = fs::read_dir(&directory).unwrap().next().unwrap().unwrap().path().display().to_string();
    let victim = machine.write("victim/file", "kept");
    symlink(victim.parent().unwrap(), format!("{valid}1")).unwrap();
    machine.shell(&format!("mkfifo {valid}2 {0}/fifo; touch {valid}3; mkdir {0}/other", directory.display())).exits(0);
    assert_eq!(machine.gpus("status")[0]["reservations"].as_array().unwrap().len(), 1);
    drop(job);
    machine.run("pick --exclusive -- true").exits(0);
    assert!(victim.exists() && directory.join("other").exists());
}

#[test]
fn a_private_directory_replaces_an_unusable_default_one() {
    let machine = Machine::nvidia(2);
    symlink(machine.path("dev"), machine.path("tmp/gpuq-locks")).unwrap();
    let jobs = [Job::start(&machine, ""), Job::start(&machine, "")];
    assert_ne!(jobs[0].gpus, jobs[1].gpus);
    machine.run("pick -- true").exits(0).says(&["other users will not see this reservation"]);
    machine.run("pick --exclusive -- true").exits(2).says(&["cannot keep reservations in", "GPUQ_LOCK_DIR"]);
    machine.env("GPUQ_LOCK_DIR", machine.write("file", "")).run("pick -- true").exits(2).says(&["Not a directory"]);
    machine.env("GPUQ_LOCK_DIR", machine.path("new")).run("pick --exclusive -n 2 -- true").exits(0);
    machine.remove("tmp");
    machine.run("pick -- echo ran").exits(0).prints("ran\n").says(&["cannot keep reservations"]);
}

/// Runs 64 commands at once on eight GPUs, as the users that `switches` select. Every fifth command is killed. Each one
/// holds a lock for each of its GPUs, which it cannot get if another command has the same GPU.
fn run_queue(switches: [&str; 2]) {
    let machine = Machine::nvidia(8);
    fs::set_permissions(machine.path(""), Permissions::from_mode(0o755)).unwrap();
    let job = "for gpu in ${CUDA_VISIBLE_DEVICES//,/ }; do exec {fd}<held/$gpu; flock -n $fd || echo CONFLICT; done
        sleep 0.05; echo done; (($1 % 5)) || kill -9 $$";
    machine.write("job", job);
    let script = format!(
        "cp {GPUQ} gpuq; cp {} cuda.so; cp {} nvml.so; chmod 1777 tmp; mkdir held; touch held/{{0..7}}; umask 077
         export GPUQ_CUDA_LIBRARY=$PWD/cuda.so GPUQ_NVML_LIBRARY=$PWD/nvml.so; users=('{}' '{}')
         for n in {{1..64}}; do ${{users[n % 2]}} ./gpuq pick --exclusive --wait=300 -n $((1 + n % 7 / 3)) -- bash job $n & done; wait",
        mock("cuda").display(),
        mock("nvml").display(),
        switches[0],
        switches[1]
    );
    machine.shell(&script).prints(&"done\n".repeat(64));
    machine.run("-c -w reserved=false").prints("8\n");
}

#[test]
fn a_queue_of_64_commands_never_shares_a_gpu() {
    run_queue(["", ""]);
}

#[test]
#[ignore = "needs root, to run as other users"]
fn a_queue_is_shared_between_users_with_root() {
    run_queue(["setpriv --reuid 65534 --regid 65534 --clear-groups", "setpriv --reuid 1 --regid 1 --clear-groups"]);
}

#[test]
#[ignore = "needs root, to run as another user and in another PID namespace"]
fn a_reservation_is_seen_by_other_users_and_containers_with_root() {
    let machine = Machine::nvidia(1);
    let job = Job::start(&machine, "--exclusive");
    as_another_user(&machine, 65534, "-q reserved").prints("true\n");
    let container = "unshare --pid --fork --mount-proc";
    machine.shell(&format!("{container} gpuq status")).shows(&["exclusively by root (in another container)"]);
    drop(job);
    let script = format!("mkfifo up end; {container} gpuq pick --exclusive -- sh -c ': >up; cat end' & cat up");
    machine.shell(&format!("{script}; gpuq -q reserved; : >end; wait; gpuq -q reserved")).prints("true\nfalse\n");
}
