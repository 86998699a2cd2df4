//! The table of packages that need more than the general rules, and how to read their build from metadata.

use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use super::metadata::{assigned_text, read_text};
use crate::model::Vendor;

pub struct Known {
    /// The patterns that match the package's normalized name.
    names: &'static [&'static str],
    /// The patterns that match other packages whose files belong to this one, such as JAX's plugins.
    members: &'static [&'static str],
    /// Whether it is a framework. An environment in which no framework can use the GPU fails.
    pub is_framework: bool,
    /// The patterns that match the files which decide the verdict. With none, the general rules decide.
    main_files: &'static [&'static str],
    /// The NVIDIA libraries that the package opens with `dlopen`, and without which it does not use the GPU.
    pub opens: &'static [&'static str],
    /// The extra that installs those libraries. `{}` stands for the major version of CUDA.
    pub extra: Option<&'static str>,
    pub build: fn(&Installation) -> Build,
    pub page: &'static str,
    /// The Python code with which `--run` performs a small operation on the GPU.
    pub script: &'static str,
}

/// The parts of a `Package` from which its build is determined.
pub struct Installation<'a> {
    pub directory: &'a Path,
    pub members: &'a [(String, String)],
    pub binaries: &'a [(PathBuf, Option<u64>)],
}

/// Which GPUs a package was built for, according to its metadata.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Build {
    CpuOnly,
    /// The vendor, and the version of its toolkit if the metadata has it.
    For(Vendor, Option<(u32, u32)>),
    #[default]
    Unknown,
}

const USUAL: Known = Known {
    names: &[],
    members: &[],
    is_framework: true,
    main_files: &[],
    opens: &[],
    extra: None,
    build: |_| Build::Unknown,
    page: "",
    script: "",
};

pub static TORCH: Known = Known {
    names: &["torch"],
    members: &["libtorch", "pytorch"],
    main_files: &["*torch_cuda.*", "*torch_hip.*", "*torch_xpu.*"],
    build: torch_build,
    page: "https://pytorch.org/get-started/locally/",
    script: "import torch
device = 'xpu' if getattr(torch.version, 'xpu', None) else 'cuda'
x = torch.ones(1, 1, 8, 8, device=device)
assert (x @ x + 1).sum().item() == 576 and torch.nn.functional.conv2d(x, x).item() == 64",
    ..USUAL
};

pub static JAX: Known = Known {
    names: &["jax"],
    members: &["jaxlib", "jax-plugins", "jax-*-plugin", "jax-*-pjrt", "intel-extension-for-openxla"],
    main_files: &["xla_*_plugin.so", "xla_extension.so"],
    opens: &["cudart", "cublas", "cublasLt", "cudnn", "cufft", "cupti", "cusparse"],
    extra: Some("cuda{}"),
    build: jax_build,
    page: "https://docs.jax.dev/en/latest/installation.html",
    script: "import jax
x = jax.numpy.ones((8, 8), 'complex64')  # XLA uses the BLAS library for complex numbers.
assert complex((x @ x + 1).sum()) == 576
assert jax.default_backend() != 'cpu', 'JAX fell back to the CPU'",
    ..USUAL
};

pub static ALL: [&Known; 5] = [
    &TORCH,
    &JAX,
    &Known {
        names: &["tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-rocm", "tf-nightly", "tf-nightly-cpu"],
        members: &["libtensorflow*", "tensorflow-intel", "intel-extension-for-tensorflow*"],
        main_files: &["libtensorflow_framework.*", "libtensorflow_cc.*", "_pywrap_tensorflow_internal.*"],
        opens: &["cudart", "cublas", "cublasLt", "cudnn", "cufft", "cusolver", "cusparse"],
        extra: Some("and-cuda"),
        build: tensorflow_build,
        page: "https://www.tensorflow.org/install/pip",
        script: "import tensorflow as tf
tf.config.set_soft_device_placement(False)
with tf.device('XPU:0' if tf.config.list_physical_devices('XPU') else 'GPU:0'):
    x = tf.ones((8, 8))
    assert float(tf.reduce_sum(x @ x + 1)) == 576",
        ..USUAL
    },
    &Known {
        names: &["llama-cpp-python"],
        members: &["llama-cpp"],
        build: llama_build,
        page: "https://github.com/abetlen/llama-cpp-python#supported-backends",
        script: include_str!("run_ggml.py"),
        ..USUAL
    },
    // Many packages depend on the CPU-only build of ONNX Runtime, so it is not treated as a framework.
    &Known {
        names: &["onnxruntime", "onnxruntime-gpu", "onnxruntime-rocm"],
        is_framework: false,
        main_files: &["*providers_cuda.*", "*providers_rocm.*"],
        page: "https://onnxruntime.ai/docs/install/",
        ..USUAL
    },
];

fn matches(patterns: &[&str], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| if pattern.contains('*') { WildMatch::new(pattern).matches(name) } else { *pattern == name })
}

impl Known {
    pub fn named(name: &str) -> Option<&'static Known> {
        ALL.into_iter().find(|known| matches(known.names, name))
    }

    pub fn has_member(&self, name: &str) -> bool {
        matches(self.members, name)
    }

    pub fn lacks_main_file(&self, binaries: &[(PathBuf, Option<u64>)]) -> bool {
        let mut names = binaries.iter().filter_map(|(path, _)| path.file_name()?.to_str());
        !self.main_files.is_empty() && !names.any(|name| self.is_main_file(name))
    }

    pub fn is_main_file(&self, name: &str) -> bool {
        matches(self.main_files, name)
    }
}

fn torch_build(package: &Installation) -> Build {
    let Ok(source) = read_text(&package.directory.join("torch/version.py")) else { return Build::Unknown };
    let toolkits = [("hip", Vendor::Amd), ("cuda", Vendor::Nvidia), ("xpu", Vendor::Intel)];
    let stated = toolkits.into_iter().find_map(|(name, vendor)| {
        let mut numbers =
            assigned_text(&source, name).filter(|text| !text.is_empty())?.split('.').map(|number| number.parse().ok());
        Some(Build::For(vendor, numbers.next().flatten().zip(numbers.next().flatten())))
    });
    let says_none = source.lines().any(|line| line.starts_with("cuda") && line.trim_end().ends_with("None"));
    stated.unwrap_or(if says_none { Build::CpuOnly } else { Build::Unknown })
}

fn jax_build(package: &Installation) -> Build {
    let of_member = |(name, version): &(String, String)| match name.strip_prefix("jax-cuda") {
        Some(rest) => Some(Build::For(Vendor::Nvidia, rest.split('-').next()?.parse().ok().map(|major| (major, 0)))),
        None if name.starts_with("jax-rocm") || version.contains("+rocm") => Some(Build::For(Vendor::Amd, None)),
        None if name.contains("openxla") || name.contains("oneapi") => Some(Build::For(Vendor::Intel, None)),
        None => version.contains("+cuda").then_some(Build::For(Vendor::Nvidia, None)),
    };
    // Conda's jaxlib contains the plugin itself.
    let has_plugin =
        super::metadata::entries(&package.directory.join("jax_plugins")).iter().any(|name| name.starts_with("xla_"));
    package.members.iter().find_map(of_member).unwrap_or(if has_plugin { Build::Unknown } else { Build::CpuOnly })
}

fn tensorflow_build(package: &Installation) -> Build {
    let source = read_text(&package.directory.join("tensorflow/python/platform/build_info.py")).unwrap_or_default();
    if package.members.iter().any(|(name, _)| name.starts_with("intel-extension")) {
        Build::For(Vendor::Intel, None)
    } else if source.contains("'is_cuda_build', True") {
        Build::For(Vendor::Nvidia, None)
    } else if source.contains("'is_rocm_build', True") {
        Build::For(Vendor::Amd, None)
    } else if source.contains("'is_cuda_build', False") {
        Build::CpuOnly
    } else {
        Build::Unknown
    }
}

fn llama_build(package: &Installation) -> Build {
    let has = |backend: &str| {
        package.binaries.iter().any(|(path, _)| path.to_string_lossy().contains(&format!("ggml-{backend}.")))
    };
    let native = [("cuda", Vendor::Nvidia), ("hip", Vendor::Amd), ("sycl", Vendor::Intel)]
        .into_iter()
        .find(|(name, _)| has(name));
    match native {
        _ if ["vulkan", "opencl", "musa"].into_iter().any(has) => Build::Unknown,
        Some((_, vendor)) => Build::For(vendor, None),
        None if has("cpu") => Build::CpuOnly,
        None => Build::Unknown,
    }
}
