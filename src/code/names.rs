//! What a file's name shows about its contents, so that most files of a directory need not be opened.

/// The extensions of source code, text, images and model data.
const NO_CODE: &str = "py pyc pyi pyx pxd ipynb h hh hpp hxx cuh inc inl c cc cpp cxx cu hip cl f f90 rs go java js ts css html \
    sh bash cmake make mk ninja d in m4 pc la txt md rst tex pdf json jsonl yaml yml toml xml ini cfg conf lock log csv tsv \
    proto td mlir ll jinja j2 typed pth pem mo po png jpg jpeg gif svg webp ico ttf woff2 wav mp3 mp4 npy npz pkl pt ckpt \
    safetensors gguf onnx h5 mat parquet arrow dat db";
const NO_CODE_NAMES: [&str; 9] =
    ["LICENSE", "COPYING", "NOTICE", "README", "AUTHORS", "CHANGELOG", "Makefile", "Dockerfile", "VERSION"];
/// The extensions of the libraries and kernel files that a Python package can load.
const LOADABLE: [&str; 8] = ["so", "dll", "pyd", "dylib", "cubin", "fatbin", "hsaco", "co"];
const ARCHIVES: [&str; 13] = [
    ".conda", ".zip", ".egg", ".jar", ".deb", ".rpm", ".7z", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz",
    ".tar.zst",
];
/// The starts of the names of NVIDIA's and AMD's own libraries. They choose a kernel by architecture at run time.
const VENDOR_LIBRARIES: &str = "cublas cudnn cufft cufile curand cusolver cusparse cutensor nccl npp nvcomp nvinfer nvjpeg \
    nvshmem magma rocblas rocfft rocrand rocsolver rocsparse hipblas hipsparse MIOpen rccl";

pub const UNPACK: &str = "is an archive, which was not examined; unpack it, and check the directory";

/// Returns the last component of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn extension(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn cannot_hold_code(name: &str) -> bool {
    NO_CODE.split(' ').any(|known| known.eq_ignore_ascii_case(extension(name))) || NO_CODE_NAMES.contains(&name)
}

pub fn is_loadable(name: &str) -> bool {
    let is_versioned = |(_, version): (&str, &str)| version.starts_with(|c: char| c.is_ascii_digit());
    LOADABLE.contains(&extension(name))
        || (name.rsplit_once(".so.").is_some_and(is_versioned) && !cannot_hold_code(name))
}

pub fn is_archive(name: &str) -> bool {
    ARCHIVES.iter().any(|ending| name.ends_with(ending))
}

pub fn is_vendor_library(name: &str) -> bool {
    VENDOR_LIBRARIES.split(' ').any(|start| name.trim_start_matches("lib").starts_with(start))
}

/// Returns whether the file is the matrix library, without which no framework can compute.
pub fn is_essential_library(name: &str) -> bool {
    ["libcublas.", "libcublasLt.", "librocblas."].iter().any(|start| name.starts_with(start))
}

/// Returns whether a directory holds only caches, version control data, or the programs with which CMake tests a
/// compiler. CMake builds those for a default architecture, and keeps them in `CMakeFiles/<version>`.
pub fn is_irrelevant_directory(parent: &str, name: &str) -> bool {
    let is_cmake_version =
        name.contains('.') && name.starts_with(|c: char| c.is_ascii_digit()) && !name.ends_with(".dir");
    ["__pycache__", ".git", "CMakeScratch", "CMakeTmp"].contains(&name) || (parent == "CMakeFiles" && is_cmake_version)
}

/// Returns what to tell a user who named a file that has no binary format that gpuq reads.
pub fn advice_for(name: &str) -> &'static str {
    match extension(name) {
        _ if is_archive(name) => UNPACK,
        "py" | "ipynb" => "is Python code; run gpuq can-run without a path to check the Python environment",
        "ptx" | "cu" | "hip" | "cl" | "spv" => {
            "is compiled later, which gpuq cannot judge; check the program that uses it"
        }
        _ => "is not a 64-bit program, library, object file or wheel; if it is a script, check what it starts",
    }
}
