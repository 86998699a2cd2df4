//! When gpuq reaches a resource limit, it reports that limit as the cause, not a GPU or a runtime.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::{GPUQ, Machine, Run};

/// Asserts that the run either succeeded or failed with an error that mentions `limit`. Returns whether it succeeded.
#[track_caller]
fn assert_succeeds_or_reports_limit(run: Run, limit: &str) -> bool {
    let succeeded = run.code == Some(0);
    match succeeded {
        true => run.shows(&["usable through CUDA"]),
        false => run.exits(2).prints("").says(&[limit]),
    };
    succeeded
}

#[test]
fn the_limit_on_descriptors_is_reported() {
    let machine = Machine::nvidia(1);
    let under = |limit| {
        assert_succeeds_or_reports_limit(machine.shell(&format!("prlimit --nofile={limit} gpuq doctor")), "ulimit -n")
    };
    let successes: Vec<bool> = (4..24).map(under).collect();
    assert_eq!((successes[0], successes[19]), (false, true), "{successes:?}");
}

#[test]
#[ignore = "needs root, to act as another user"]
fn the_limit_on_processes_is_reported_with_root() {
    let machine = Machine::nvidia(1);
    fs::set_permissions(machine.path(""), Permissions::from_mode(0o755)).unwrap();
    machine
        .shell(&format!("cp {GPUQ} gpuq && cp $GPUQ_CUDA_LIBRARY cuda.so && cp $GPUQ_NVML_LIBRARY nvml.so"))
        .exits(0);
    let machine =
        machine.env("GPUQ_CUDA_LIBRARY", machine.path("cuda.so")).env("GPUQ_NVML_LIBRARY", machine.path("nvml.so"));
    let under = |limit, command| {
        machine.shell(&format!(
            "setpriv --reuid=54322 --regid=54322 --clear-groups prlimit --nproc={limit} ./gpuq {command}"
        ))
    };
    let successes: Vec<bool> =
        (1..13).map(|limit| assert_succeeds_or_reports_limit(under(limit, "doctor"), "ulimit -u")).collect();
    assert_eq!((successes[0], successes[11]), (false, true), "{successes:?}");

    // Reading files needs no second thread.
    machine.write("saved.json", machine.run("--json").out);
    under(1, "can-run --from saved.json cuda.so").exits(1).shows(&["GPU 0"]);
}

#[test]
fn the_limit_on_address_space_is_reported() {
    let machine = Machine::nvidia(1).faults("cuInit=2");
    machine.shell("ulimit -v 4000000; gpuq doctor").exits(1).shows(&["ulimit -v"]);
    machine.run("doctor").exits(1).lacks(&["ulimit -v"]);
}

#[test]
fn time_spent_suspended_does_not_count_against_the_timeout() {
    // The mock stops gpuq, as Ctrl-Z does, and returns 6 seconds later. The script resumes gpuq after 5 seconds.
    let machine = Machine::nvidia(1).faults("cuInit=suspend");
    let script = "gpuq --timeout 4 -q usable & \
                  until grep -q '^State:.T' /proc/$!/status; do sleep 0.1; done; sleep 5; kill -CONT $!; wait $!";
    machine.shell(script).exits(0).prints("true\n");
}
