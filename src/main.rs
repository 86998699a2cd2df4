//! The `gpuq` command.

// With the unwinder linked statically, the binary needs only libc, so it and each probe start sooner. See `build.rs`.
#[cfg(static_unwinder)]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle,+whole-archive")]
#[allow(unsafe_code, reason = "the block declares nothing")]
unsafe extern "C" {}

fn main() -> std::process::ExitCode {
    gpuq::init();
    gpuq::cli::main()
}
