//! The `gpuq` command.

// Link the unwinder statically. The binary then needs only libc, so it and its child processes start faster. See
// `build.rs`.
#[cfg(static_unwinder)]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle,+whole-archive")]
#[allow(unsafe_code, reason = "the block declares nothing")]
unsafe extern "C" {}

fn main() -> std::process::ExitCode {
    gpuq::init();
    gpuq::cli::main()
}
