//! Compiles the tests' C and C++ files, once for each run of the suite.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use super::{fetched, project};

/// Compiles a file for the host. The flags come after the source file, because the linker needs libraries there.
fn compile(name: &str, source: &str, flags: &[String]) -> PathBuf {
    compile_with(Command::new(if source.ends_with(".cpp") { "c++" } else { "cc" }), name, source, flags)
}

/// Compiles a file with zig. `target` is zig's name for the target.
pub fn cross_compile(target: &str, name: &str, source: &str, flags: &[String]) -> PathBuf {
    let mut zig = Command::new(project("packaging/toolchains"));
    zig.args(["python", "-m", "ziglang", "cc", "-w", "-fno-sanitize=undefined", "-target", target]);
    compile_with(zig, &format!("{target}-{name}"), source, flags)
}

fn compile_with(mut compiler: Command, name: &str, source: &str, flags: &[String]) -> PathBuf {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !built.contains(name) {
        // The output is renamed into place, because another test process may be loading the old file.
        let partial = format!("{}.{}", file.display(), std::process::id());
        let output = compiler.arg(project(source)).args(["-o", &partial]).args(flags).output().unwrap();
        assert!(output.status.success(), "{source}: {}", String::from_utf8_lossy(&output.stderr));
        std::fs::rename(partial, &file).unwrap();
        built.insert(name.into());
    }
    file
}

/// Builds a mock library and returns its path. `variant` is a name such as `cuda`, or `cuda:OLD` to define a macro.
pub fn mock(variant: &str) -> PathBuf {
    mock_for(option_env!("GPUQ_TARGET_UNDER_TEST"), variant)
}

/// Builds a mock library for `target`, or for the host if that is `None`.
pub fn mock_for(target: Option<&str>, variant: &str) -> PathBuf {
    let (library, define) = variant.split_once(':').unwrap_or((variant, "USUAL"));
    let flags = ["-shared".into(), "-fPIC".into(), format!("-D{define}")];
    let (name, source) = (format!("{library}-{define}.so"), format!("tests/mock/{library}.c"));
    match target {
        Some(target) => cross_compile(target, &name, &source, &flags),
        None => compile(&name, &source, &flags),
    }
}

/// Builds a program from `tests/oracle` with one runtime's headers, and links it to `library`.
pub fn oracle(source: &str, headers_of: &str, library: &str) -> PathBuf {
    let library = fetched(library);
    let mut flags = vec![headers(headers_of), library.display().to_string(), "-Wl,--allow-shlib-undefined".into()];
    // conda-forge's libraries need only an rpath to their directory.
    flags.extend(
        library
            .parent()
            .filter(|directory| directory.ends_with("lib"))
            .map(|directory| format!("-Wl,-rpath,{}", directory.display())),
    );
    compile(
        &format!("{source}-{headers_of}-{}", library.file_name().unwrap().display()),
        &format!("tests/oracle/{source}"),
        &flags,
    )
}

/// Returns an `-I` flag for the vendor's headers only, because an unpacked runtime also has another libc's headers.
fn headers(runtime: &str) -> String {
    let directory = if runtime == "sycl" { "include" } else { "usr/include" };
    let private = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("include-{runtime}"));
    std::fs::create_dir_all(&private).unwrap();
    for name in ["hip", "level_zero", "sycl", "CL", "std", "ur_api.h", "ur_api_funcs.def", "ur_print.hpp"] {
        let _ = std::os::unix::fs::symlink(fetched(runtime).join(directory).join(name), private.join(name));
    }
    format!("-I{}", private.display())
}
