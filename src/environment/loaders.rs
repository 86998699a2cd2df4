//! Checks that programs and installed packages can load their libraries.
//!
//! `ldd` is not enough for a Python package, because Python code loads some libraries in advance and others are opened
//! with `dlopen`. This module models how PyTorch, JAX, TensorFlow, cuDNN and ggml do that.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::advice::{self, Installed};
use super::known::{self, Known};
use super::linker::{Failure, Linker, Process, is_from_pytorch};
use super::metadata::entries;
use super::package::Package;
use super::python::Environment;
use crate::code::{CodeFile, Load, Problem, Walk, names};
use crate::model::Vendor;

/// The version in each NVIDIA library's file name, for CUDA 11, 12 and 13. Only JAX opens CUPTI, and its builds for
/// CUDA 11 are not checked.
const SONAMES: [(&str, [&str; 3]); 8] = [
    ("cudart", ["11.0", "12", "13"]),
    ("cublas", ["11", "12", "13"]),
    ("cublasLt", ["11", "12", "13"]),
    ("cupti", ["11.8", "12", "13"]),
    ("cudnn", ["8", "9", "9"]),
    ("cufft", ["10", "11", "12"]),
    ("cusolver", ["11", "11", "12"]),
    ("cusparse", ["11", "12", "12"]),
];
/// The libraries that cuDNN 9 opens for a convolution.
const CUDNN_PARTS: [&str; 4] = ["graph", "engines_precompiled", "engines_runtime_compiled", "heuristic"];
/// The starts of the names of the drivers' libraries. Their own GPU code is not the program's.
const DRIVERS: [&str; 6] = ["libcuda.", "libnvidia-", "libamdhip64", "libamd_comgr", "libhsa-", "libze_"];

fn is_driver(name: &str) -> bool {
    DRIVERS.iter().any(|start| name.starts_with(start))
}

fn is_checkable(file: &CodeFile) -> bool {
    let is_for_linux = file.contents.platform.map_or(file.name().contains(".so"), |platform| platform.os == "linux");
    file.real_path.is_some() && is_for_linux && !file.contents.is_standalone
}

fn load_of(process: &Process, root: usize, problem: Option<Problem>) -> Load {
    let relevant =
        process.objects.iter().filter(|object| is_driver(&object.name) || names::is_vendor_library(&object.name));
    let mut libraries: Vec<PathBuf> = relevant.map(|object| object.real_path.clone()).collect();
    // The CUDA runtime opens the driver's library itself, whether it is linked statically or dynamically.
    let runtime = process.objects.iter().position(|object| object.name.starts_with("libcudart")).unwrap_or(root);
    if process.position("libcuda.so.1").is_none() && runtime < process.objects.len() {
        libraries.extend(process.search("libcuda.so.1", runtime).and_then(|(path, ..)| path.canonicalize().ok()));
    }
    Load { problem, libraries }
}

/// Adds the GPU code of the libraries that a program loads, and records whether they can be loaded. For a file that is
/// a library itself, a failure is only a note, because its program may provide what is missing.
pub fn check_file(path: &Path, linker: &Linker, walk: &mut Walk) {
    let file = linker.read(path);
    let Ok(dynamic) = &*file else { return };
    let mut process = Process::new(linker, &|_| None);
    process.requires_symbol = if dynamic.is_program { |_| true } else { |_| false };
    let problem = process.open_path(path).err().map(|failure| advice::explain(failure, &process, None));
    let assumed = process.assumed.iter().filter_map(|(name, path)| Some((name, path.as_ref()?)));
    let libraries = process.objects.iter().map(|object| (&object.name, &object.real_path)).chain(assumed);
    let libraries: Vec<_> = libraries.filter(|(name, _)| !is_driver(name)).collect();
    let is_own = |file: &CodeFile| file.real_path.as_ref() == Some(&process.objects[0].real_path);
    if !dynamic.is_program {
        walk.notes.extend(problem.map(|problem| format!("{} on its own {}", path.display(), problem.reason)));
        if !walk.files.iter().any(is_own) {
            libraries
                .iter()
                .skip(1)
                .filter(|(name, _)| !names::is_vendor_library(name))
                .for_each(|(_, path)| walk.read_tree(path));
        }
        return;
    }
    libraries.iter().skip(1).for_each(|(_, path)| walk.read_tree(path));
    for file in
        walk.files.iter_mut().filter(|file| libraries.iter().any(|(_, path)| file.real_path.as_ref() == Some(path)))
    {
        file.is_required |= names::is_essential_library(file.name());
        file.load = Some(load_of(&process, 0, problem.clone().filter(|_| is_own(file))));
    }
    if problem.is_some() && !walk.files.iter().any(is_own) {
        let (path, load) = (path.to_string_lossy().into(), Some(load_of(&process, 0, problem)));
        walk.files.push(CodeFile { path, load, is_required: true, ..CodeFile::default() });
        walk.match_count += 1;
    }
    add_ggml_backends(&process, walk);
}

/// llama.cpp and ollama can load each GPU backend with `dlopen`, and use any that works.
fn add_ggml_backends(process: &Process, walk: &mut Walk) {
    let (program, start) = (&process.objects[0].real_path, walk.files.len());
    let mut directories = Vec::from_iter(
        process
            .objects
            .iter()
            .find(|object| object.name.starts_with("libggml"))
            .and_then(|ggml| ggml.path.parent())
            .map(PathBuf::from),
    );
    let Some(own) = program.parent().filter(|_| !directories.is_empty() || program.ends_with("ollama")) else { return };
    for ollama in
        ["../lib/ollama", "lib/ollama"].map(|path| own.join(path)).into_iter().filter(|_| program.ends_with("ollama"))
    {
        directories.extend(entries(&ollama).iter().map(|name| ollama.join(name)).chain([ollama.clone()]));
    }
    for directory in directories.iter().map(PathBuf::as_path).chain([own]) {
        let backends =
            entries(directory).into_iter().filter(|name| name.starts_with("libggml-") && names::is_loadable(name));
        backends.for_each(|name| walk.read_tree(&directory.join(name)));
    }
    for file in walk.files[start..].iter_mut().filter(|file| is_checkable(file)) {
        // ollama adds the backend's directory, and the one above it, to `LD_LIBRARY_PATH`.
        let path = PathBuf::from(&file.path);
        let beside = |name: &str| {
            path.ancestors().skip(1).take(2).map(|directory| directory.join(name)).find(|path| path.is_file())
        };
        let mut process = Process { own_copy: &beside, ..process.clone() };
        let (root, outcome) = (process.objects.len(), process.open_path(&path));
        file.load =
            Some(load_of(&process, root, outcome.err().map(|failure| advice::explain(failure, &process, None))));
    }
}

/// Records for each file of the packages whether it can be loaded. `first` is the position of `packages[0]` among all
/// packages.
pub fn check_packages(
    environment: &Environment,
    packages: &[Package],
    first: usize,
    linker: &Linker,
    files: &mut [CodeFile],
) {
    let mut by_name: HashMap<&str, Vec<&Path>> = HashMap::new();
    let listed = packages.iter().flat_map(|package| &package.binaries).map(|(path, _)| path.clone());
    let unlisted = packages.iter().flat_map(|package| &package.trees).flat_map(|tree| libraries_under(tree, 3));
    let paths: Vec<PathBuf> =
        listed.chain(unlisted).filter(|path| !path.parent().is_some_and(|parent| parent.ends_with("stubs"))).collect();
    for path in &paths {
        by_name.entry(path.file_name().and_then(|name| name.to_str()).unwrap_or_default()).or_default().push(path);
    }
    let find = |name: &str, is_eligible: &dyn Fn(&str) -> bool| {
        let copies = by_name.get(name)?.iter().filter(|path| is_eligible(&path.to_string_lossy()));
        copies.min_by_key(|path| !path.is_file()).map(PathBuf::from)
    };
    // The frameworks load libraries in advance only from the vendors' packages. Other packages may load any.
    let from_vendor = |name: &str| {
        let is_own =
            |path: &str| !linker.knows_system && ["/torch/", "/tensorflow/"].iter().any(|part| path.contains(part));
        find(name, &|path| {
            ["/nvidia/", "_rocm_sdk", "/cusparselt/"].iter().any(|part| path.contains(part)) || is_own(path)
        })
    };
    let from_anywhere = |name: &str| find(name, &|_| true);

    let mut python = Process::new(linker, &from_vendor);
    python.requires_symbol = |_| false;
    if environment.python.as_ref().is_some_and(|path| python.open_path(path).is_err()) {
        python.objects.clear();
    }
    python.requires_symbol = is_from_pytorch;
    let mut with_torch = None;
    let mut order: Vec<usize> = (0..packages.len()).collect();
    order.sort_by_key(|&position| packages[position].name != "torch");
    for position in order {
        let package = &packages[position];
        let own = files.iter_mut().filter(|file| file.package == Some(first + position) && is_checkable(file));
        for file in own.filter(|file| !names::is_vendor_library(file.name())) {
            let (path, framework) =
                (PathBuf::from(&file.path), package.known().filter(|known| known.is_main_file(file.name())));
            let needs_torch =
                file.contents.needed.iter().any(|name| name.starts_with("libtorch") || name.starts_with("libc10"));
            let mut process = match (framework, &with_torch) {
                (Some(_), _) => python.clone(),
                (None, Some(process)) if needs_torch => Process { own_copy: &from_anywhere, ..Process::clone(process) },
                // PyTorch cannot load, which is reported for PyTorch itself.
                (None, None) if needs_torch && packages.iter().any(|other| other.name == "torch") => continue,
                (None, _) => Process { own_copy: &from_anywhere, ..python.clone() },
            };
            let outcome = match framework {
                Some(known) => load_framework(&mut process, known, package, file),
                None => process.open_path(&path),
            };
            if outcome.is_ok() && framework.is_some_and(|known| std::ptr::eq(known, &known::TORCH)) {
                with_torch = Some(process.clone());
            }
            let root = *outcome.as_ref().unwrap_or(&0);
            let installed = Installed { environment, packages, package };
            file.load = Some(load_of(
                &process,
                root,
                outcome.err().map(|failure| advice::explain(failure, &process, Some(installed))),
            ));
        }
        // An extension for a GPU is checked against a CPU-only PyTorch too.
        if package.name == "torch" && package.build == known::Build::CpuOnly {
            with_torch = Some(python.clone());
        }
    }
}

fn libraries_under(directory: &Path, depth: usize) -> Vec<PathBuf> {
    let children = entries(directory).into_iter().filter(|name| !names::cannot_hold_code(name));
    let of_child = |name: String| match names::is_loadable(&name) {
        true => vec![directory.join(name)],
        false if depth > 0 => libraries_under(&directory.join(name), depth - 1),
        false => Vec::new(),
    };
    children.flat_map(of_child).collect()
}

/// Loads a framework's main library as importing the framework does. Returns the library's position.
fn load_framework(
    process: &mut Process,
    known: &'static Known,
    package: &Package,
    main: &CodeFile,
) -> Result<usize, Failure> {
    let (path, version, is_jax) = (Path::new(&main.path), package.release(), std::ptr::eq(known, &known::JAX));
    let cuda = main.contents.linked_cuda.map(|(major, _)| major).or(main.contents.built_by_cuda);
    // TensorFlow's own releases use CUDA 11 until 2.14, which their files do not state.
    let cuda = cuda
        .or((package.name.starts_with("tensorflow") && version[..] < [2, 15][..] && !package.is_from_conda)
            .then_some(11));
    let cuda = cuda.filter(|_| main.contents.targets.iter().any(|target| target.vendor() == Vendor::Nvidia));
    // Python code ignores a library that it fails to load in advance.
    let preload = |process: &mut Process, name: &str| {
        let mut attempt = process.clone();
        if (process.own_copy)(name).is_some_and(|path| path.is_file() && attempt.open_path(&path).is_ok()) {
            *process = attempt;
        }
    };
    if std::ptr::eq(known, &known::TORCH) {
        // PyTorch opens its libraries with `RTLD_NOW`, and only the interpreter provides symbols from outside them.
        process.requires_symbol = |name| !name.trim_start_matches('_').starts_with("Py");
        let directory = package.directory.join("torch");
        let global = Some(directory.join("lib/libtorch_global_deps.so")).filter(|path| path.is_file());
        global.map(|path| process.open_path(&path)).transpose()?;
        // From version 2.6, PyTorch makes sure that its own copies of these two libraries are used.

        if let Some(major) = cuda.filter(|_| version[..] >= [2, 6][..]) {
            ["nvrtc", "nvJitLink"].iter().for_each(|name| preload(process, &format!("lib{name}.so.{major}")));
        }
        let extension = entries(&directory).into_iter().find(|name| name.starts_with("_C.") && name.ends_with(".so"));
        extension.map(|name| process.open_path(&directory.join(name))).transpose()?;
    }
    let root = match process.position(main.name()) {
        Some(position) => position,
        None => process.open_path(path)?,
    };
    process.requires_symbol = is_from_pytorch;
    // TensorFlow has several main libraries, and only this one opens NVIDIA's.
    let opener = process.position("libtensorflow_framework.so.2").or(is_jax.then_some(root));
    let oldest = if is_jax || version[..] < [2, 5][..] { 12 } else { 11 };
    if let Some((major, root)) = cuda.filter(|major| (oldest..=13).contains(major)).zip(opener) {
        let soname = |(name, versions): &(&str, [&str; 3])| {
            let soname = format!("lib{name}.so.{}", versions[major as usize - 11]);
            // The projects' own releases changed to cuDNN 9 in 2024. Conda's builds changed at other times.
            let is_old = *name == "cudnn"
                && match package.is_from_conda {
                    true => process.search(&soname, root).is_none() && process.search("libcudnn.so.8", root).is_some(),
                    false => version[..] < *if is_jax { &[0, 4, 29] } else { &[2, 18][..] },
                };
            if is_old { "libcudnn.so.8".into() } else { soname }
        };
        let sonames: Vec<String> = SONAMES.iter().filter(|(name, _)| known.opens.contains(name)).map(soname).collect();
        if is_jax {
            sonames.iter().for_each(|name| preload(process, name));
        } else {
            // TensorFlow loads nothing in advance, and relies on its `DT_RUNPATH`.
            process.own_copy = &|_| None;
        }
        sonames.iter().try_for_each(|name| process.open_name(name, root))?;
    }
    if let Some(cudnn) = process.position("libcudnn.so.9") {
        CUDNN_PARTS.iter().try_for_each(|part| process.open_name(&format!("libcudnn_{part}.so.9"), cudnn))?;
    }
    Ok(root)
}
