//! Runs `doctor`, and runs gpuq as a user who lacks a permission.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;

use super::{GPUQ, Machine, Run, project};

/// Runs `doctor` and checks its findings and exit code. Also checks that the manual lists each finding's severity, and
/// that a saved snapshot gives the same result.
#[track_caller]
pub fn examine(machine: &Machine, ids: &[&str], code: i32) -> Run {
    examine_under(machine, "", ids, code)
}

/// Does the same as `examine`, and passes `options` to every run.
#[track_caller]
pub fn examine_under(machine: &Machine, options: &str, ids: &[&str], code: i32) -> Run {
    let found = machine.run(&format!("{options} doctor --json")).exits(code);
    let findings = found.json()["findings"].as_array().unwrap().clone();
    assert_eq!(findings.iter().map(|finding| finding["id"].as_str().unwrap()).collect::<Vec<_>>(), ids, "{found}");
    let manual = fs::read_to_string(project("docs/troubleshooting.md")).unwrap();
    for (id, finding) in ids.iter().zip(&findings) {
        let row = format!("| `{id}` | {} |", finding["severity"].as_str().unwrap());
        assert!(manual.contains(&row), "docs/troubleshooting.md has no row {row}");
    }
    let live = machine.run(&format!("{options} doctor")).exits(code);
    machine.write("saved.json", machine.run(&format!("{options} --json")).out);
    let saved = Machine::new("").run(&format!("{options} doctor --from {}", machine.path("saved.json").display()));
    // A snapshot of subdevices omits their parent GPU, which holds the reasons why checks did not run.
    let expected = live.out.split_inclusive('\n').filter(|line| options != "-s" || !line.starts_with("Not checked"));
    assert_eq!(saved.exits(code).timeless(), expected.collect::<String>());
    // `-l` also prints reasons, but reads only the keys that the findings declare.
    let replayed = Machine::new("").run(&format!("{options} -l --from {}", machine.path("saved.json").display()));
    let listed = machine.run(&format!("{options} -l"));
    assert!(listed.out == replayed.out && matches!(listed.code, Some(0 | 1 | 3)), "{listed}{replayed}");
    live
}

/// Runs gpuq as the user `nobody`, with only this group.
pub fn as_another_user(machine: &Machine, group: u32, arguments: &str) -> Run {
    fs::set_permissions(machine.path(""), Permissions::from_mode(0o755)).unwrap();
    // Another process makes the copy, because a writable descriptor opened here could leak into another test's fork.
    machine.shell(&format!("cp {GPUQ} gpuq")).exits(0);
    Run::of(machine.command(machine.path("gpuq")).args(arguments.split(' ')).uid(65534).gid(group))
}

pub fn set_access(machine: &Machine, node: &str, group: u32, mode: u32) {
    chown(machine.path(node), Some(0), Some(group)).unwrap();
    fs::set_permissions(machine.path(node), Permissions::from_mode(mode)).unwrap();
}
