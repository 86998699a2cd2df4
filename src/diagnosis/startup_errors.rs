//! The cause and remedy for each error code that a vendor's library can return when it fails to initialize.
//!
//! The codes come from `cuda.h`, `nvml.h`, `hip_runtime_api.h` and `ze_api.h`. Some codes have a more specific finding
//! in `vendor_spec`, such as `version-mismatch` for CUDA's 803. This table is used only if no such finding applies.

use crate::backend::{cuda, hip, level_zero, nvml};
use crate::model::{Backend, BackendReport};

pub struct StartupError {
    backend: Backend,
    codes: &'static [i64],
    /// The cause of the error, or `None` if the code has many possible causes.
    pub cause: Option<&'static str>,
    /// The remedy on Linux.
    pub remedy: &'static str,
}

const fn specific(backend: Backend, codes: &'static [i64], cause: &'static str, remedy: &'static str) -> StartupError {
    StartupError { backend, codes, cause: Some(cause), remedy }
}

const fn ambiguous(backend: Backend, codes: &'static [i64], remedy: &'static str) -> StartupError {
    StartupError { backend, codes, cause: None, remedy }
}

const CUDA: Backend = cuda::BACKEND;
const NVML: Backend = nvml::BACKEND;
const HIP: Backend = hip::BACKEND;
const LEVEL_ZERO: Backend = level_zero::BACKEND;

const NO_MEMORY: &str = "it cannot allocate memory";
const FREE_MEMORY: &str = "free some of the system's memory, or raise the job's or the container's memory limit";
const NVIDIA_LOG: &str =
    "sudo dmesg | grep NVRM shows the driver's log; reboot if the log has an Xid error or RmInitAdapter failed";
const MPS_STATE: &str = "restart the MPS daemon: echo quit | nvidia-cuda-mps-control; nvidia-cuda-mps-control -d";
const RESET_INTEL: &str = "stop the programs that use the GPU, then unbind and rebind its kernel driver, or reboot";

#[rustfmt::skip]
static TABLE: &[StartupError] = &[
    specific(CUDA, &[2], NO_MEMORY, FREE_MEMORY),
    specific(CUDA, &[35, 36], "the driver is too old for this library", "install the libraries of the kernel module's version, or upgrade the driver"),
    specific(CUDA, &[46], "the GPU is busy or unavailable", "gpuq status shows the GPU's processes, and nvidia-smi -q -d COMPUTE shows its compute mode"),
    specific(CUDA, &[101], "a device is not valid", "list each GPU only once in CUDA_VISIBLE_DEVICES; otherwise look for an Xid in dmesg"),
    specific(CUDA, &[102], "the vGPU has no license", "check nvidia-gridd and the license server; nvidia-smi -q shows the license"),
    specific(CUDA, &[214], "the GPU has an uncorrectable ECC error", "reset the GPU with sudo nvidia-smi -r, or reboot"),
    specific(CUDA, &[304], "a system call failed", "run it outside the sandbox, or allow CUDA's sockets and device nodes in the seccomp, AppArmor or SELinux policy"),
    specific(CUDA, &[800], "the operation is not permitted", "give the process access to /dev/nvidia*, and to /dev/nvidia-caps under MIG"),
    specific(CUDA, &[801], "this GPU or its configuration is not supported", "install a driver that supports the GPU, or a vGPU profile that allows CUDA"),
    specific(CUDA, &[805], "it cannot connect to the MPS daemon", "start MPS with nvidia-cuda-mps-control -d, or correct CUDA_MPS_PIPE_DIRECTORY, or remove the stale files in that directory"),
    specific(CUDA, &[806], "a call to the MPS server failed", MPS_STATE),
    specific(CUDA, &[807], "the MPS server is not ready", "stop the MPS server's old clients, and wait until the server has recovered"),
    specific(CUDA, &[808, 809], "the MPS server has no room for another client", "end some MPS clients, or lower CUDA_DEVICE_MAX_CONNECTIONS"),
    specific(CUDA, &[810], "the MPS server has terminated this client", MPS_STATE),
    ambiguous(CUDA, &[1, 3, 4, 100, 999], NVIDIA_LOG),
    specific(NVML, &[4], "the process may not use the driver", "give it read and write access to /dev/nvidiactl and /dev/nvidia*"),
    specific(NVML, &[8], "a GPU's power cables are not attached", "shut the machine down, and attach every power cable of the GPU"),
    specific(NVML, &[9], "the nvidia driver is not loaded", "load it with sudo modprobe nvidia; dmesg says why if that fails"),
    specific(NVML, &[10], "the driver timed out", NVIDIA_LOG),
    specific(NVML, &[11], "the kernel found a problem with a GPU's interrupt", "sudo dmesg | grep -i irq shows the error; then reboot"),
    specific(NVML, &[12, 13], "its library is incomplete", "reinstall the driver's libraries"),
    specific(NVML, &[14], "a GPU's InfoROM is corrupt", "ask the GPU's supplier to rewrite the InfoROM"),
    specific(NVML, &[15, 16], "a GPU is lost or needs a reset", NVIDIA_LOG),
    specific(NVML, &[17], "the operating system blocks access to the GPUs", "allow /dev/nvidia* in the device cgroup; restart a container that has lost its access"),
    specific(NVML, &[20, 23], NO_MEMORY, FREE_MEMORY),
    specific(NVML, &[27], "the driver is not ready", "try again; on a system with NVSwitches, start nvidia-fabricmanager"),
    specific(NVML, &[28], "the driver found no GPU", NVIDIA_LOG),
    ambiguous(NVML, &[1, 29, 999], NVIDIA_LOG),
    specific(HIP, &[2], NO_MEMORY, FREE_MEMORY),
    specific(HIP, &[35], "the kernel driver is too old for it", "install a newer kernel or AMD's amdgpu-dkms, or an older ROCm"),
    specific(HIP, &[101], "the underlying ROCr runtime does not start", "rocminfo shows ROCr's error, and sudo dmesg | grep kfd shows the driver's log"),
    ambiguous(HIP, &[1, 3, 100], "AMD_LOG_LEVEL=4 gpuq -v -b hip shows HIP's log, and sudo dmesg | grep -E 'amdgpu|kfd' shows the driver's log"),
    specific(LEVEL_ZERO, &[0x7000_0001, 0x7000_0006], "the GPU is lost or needs a reset", RESET_INTEL),
    specific(LEVEL_ZERO, &[0x7000_0002], NO_MEMORY, FREE_MEMORY),
    specific(LEVEL_ZERO, &[0x7000_0003], "the GPU's memory is full", "gpuq status shows which processes use the memory"),
    specific(LEVEL_ZERO, &[0x7000_0007], "the GPU is in a low-power state", "write the word 'on' to the GPU's power/control file in sysfs"),
    specific(LEVEL_ZERO, &[0x7001_0000], "the process may not open the GPU", "sudo usermod -aG render $USER, then log in again"),
    specific(LEVEL_ZERO, &[0x7002_0000], "a library that the driver needs is missing", "reinstall Intel's compute runtime, with libigc and libigdgmm"),
    specific(LEVEL_ZERO, &[0x7800_0002, 0x7800_0003], "the loader and the driver are of incompatible versions", "install libze1 and libze-intel-gpu1 from the same repository"),
    ambiguous(LEVEL_ZERO, &[0x7001_0001, 0x7800_0001, 0x7fff_fffe], "install a compute runtime that is newer than the GPU; ZE_ENABLE_LOADER_DEBUG_TRACE=1 gpuq -v -b level-zero shows what the loader tried"),
];

pub fn of(report: &BackendReport) -> Option<&'static StartupError> {
    let code = report.code?;
    TABLE.iter().find(|error| error.backend.name() == report.name && error.codes.contains(&code))
}
