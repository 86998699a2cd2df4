//! The `test.` keys, which hold the results of `gpuq test`. No other command reads them from a GPU.

use super::key::{Table, keys};

keys! {
    static KEYS in Table::derived(1);
    group("test.", "Self-test", "gpuq test") {
        RESULT: String = ("result", Text, "Test result").remark("pass, fail, skipped or unknown");
        REASON: String = ("reason", Text, "Why the test did not pass").volatile().message();
        BACKEND: String = ("backend", Text, "Tested through").remark("the runtime that ran the test").volatile();
        COMPUTE: String = ("compute", Text, "Compute test").remark("ok or failed").volatile();
        MEMORY: String = ("memory", Text, "Memory test").remark("ok or failed").volatile();
        MEMORY_VERIFIED: u64 = ("memory_verified", Bytes, "Verified memory").metric("test_verified_bytes").volatile();
        TRANSFER: String = ("transfer", Text, "Transfer test").remark("ok or failed").volatile();
        BANDWIDTH: u64 = ("bandwidth", BytesPerSecond, "Measured memory bandwidth")
            .remark("of a kernel's reads").metric("test_memory_bytes_per_second").volatile();
        TO_GPU: u64 = ("to_gpu", BytesPerSecond, "Measured speed from the host")
            .metric("test_to_gpu_bytes_per_second").volatile();
        FROM_GPU: u64 = ("from_gpu", BytesPerSecond, "Measured speed to the host")
            .metric("test_from_gpu_bytes_per_second").volatile();
        PEERS: String = ("peers", Text, "Peer test").remark("ok or failed").volatile();
        PEERS_VERIFIED: Vec<String> = ("peers_verified", Text, "Verified peers")
            .remark("the indices of the GPUs whose memory this GPU accessed correctly").volatile();
        PEER_BANDWIDTH: u64 = ("peer_bandwidth", BytesPerSecond, "Measured speed to the slowest peer")
            .metric("test_peer_bytes_per_second").volatile();
    }
}

// The values of `test.result`.
pub(crate) const PASS: &str = "pass";
pub(crate) const SKIPPED: &str = "skipped";
pub(crate) const UNKNOWN: &str = "unknown";
pub(crate) const FAIL: &str = "fail";
/// The values of `test.result`, from the best to the worst.
pub(crate) const RESULTS: [&str; 4] = [PASS, SKIPPED, UNKNOWN, FAIL];
