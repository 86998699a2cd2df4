//! Synthetic sysroots. Starting Python is slow, so `make-machine` runs once for each machine, and tests get copies.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::project;

/// Returns a new directory with the sysroot that `make-machine` writes for these arguments.
pub fn create(arguments: &str) -> TempDir {
    let (script, cache) = (project("tests/sim/make-machine"), Path::new(env!("CARGO_TARGET_TMPDIR")));
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((fs::read(&script).unwrap(), arguments));
    let template = cache.join(format!("machine-{hash:x}"));
    if !template.exists() {
        let partial = tempfile::tempdir_in(cache).unwrap();
        assert!(
            Command::new(script).arg(partial.path()).args(arguments.split_whitespace()).status().unwrap().success()
        );
        // The rename fails if another test has written the same template in the meantime.
        let _ = fs::rename(&partial, &template);
    }
    let copy = tempfile::tempdir().unwrap();
    assert!(Command::new("cp").arg("-a").arg(template.join(".")).arg(copy.path()).status().unwrap().success());
    copy
}
