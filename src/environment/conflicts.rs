//! Problems between the packages of one environment, which their metadata shows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::known::Build;
use super::metadata::{read_text, release};
use super::package::Package;
use super::python::Environment;
use crate::code::{Problem, names};
use crate::model::Vendor;

fn problem(reason: String, remedy: String) -> Option<Problem> {
    Some(Problem { reason, remedy: Some(remedy), is_certain: true })
}

/// Sets the packages' `problem` and `selected_file`, and adds other observations to `notes`. `is_local` says whether
/// this process's environment variables apply.
pub fn find(environment: &Environment, packages: &mut [Package], is_local: bool, notes: &mut Vec<String>) {
    find_overwritten_files(environment, packages, notes);
    let torch = packages.iter().find(|package| package.name == "torch").map(|torch| torch.build);
    let is_cudnn = |package: &&Package| package.name.starts_with("nvidia-cudnn-cu");
    let cudnn: Vec<Package> = packages.iter().filter(is_cudnn).cloned().collect();
    for package in packages {
        let is_main = |path: &Path| {
            package.known().is_some_and(|known| known.is_main_file(names::file_name(&path.to_string_lossy())))
        };
        if let Some((path, _)) = package.binaries.iter().find(|(path, _)| is_main(path) && !path.is_file()) {
            package.problem =
                problem(format!("is incomplete: {} is missing", path.display()), environment.reinstall(package));
        } else if package.name == "jax" {
            check_jax(environment, package, &cudnn, is_local);
        } else if let ("bitsandbytes", Some(Build::For(vendor, Some(version)))) = (&*package.name, torch) {
            select_bitsandbytes_build(package, vendor, version, is_local);
        }
    }
}

/// Two packages can install the same file, as `onnxruntime` and `onnxruntime-gpu` do. Its size shows whose it is.
fn find_overwritten_files(environment: &Environment, packages: &mut [Package], notes: &mut Vec<String>) {
    let mut owners: BTreeMap<&Path, Vec<(usize, u64)>> = BTreeMap::new();
    for (position, package) in packages.iter().enumerate() {
        for (path, size) in &package.binaries {
            owners.entry(path).or_default().extend(size.map(|size| (position, size)));
        }
    }
    let mut overwritten = BTreeSet::new();
    for (path, owners) in owners.iter().filter(|(_, owners)| owners.len() > 1) {
        let size = path.metadata().map(|metadata| metadata.len()).ok();
        let Some(&(winner, _)) = owners.iter().find(|(_, recorded)| Some(*recorded) == size) else { continue };
        overwritten.extend(
            owners
                .iter()
                .filter(|&&(other, recorded)| other != winner && Some(recorded) != size)
                .map(|&(loser, _)| (loser, winner)),
        );
    }
    for (loser, winner) in overwritten {
        let (title, names) =
            (packages[winner].title(), [loser, winner].map(|position| packages[position].name.clone()));
        let remedy = format!(
            "remove both, and install only one again: {}",
            environment.pip(&["uninstall", &names[0], &names[1]])
        );
        if packages[loser].known().is_some() {
            packages[loser].problem = problem(format!("was overwritten by {title}, which has the same files"), remedy);
        } else {
            notes.push(format!(
                "{title} has overwritten files of {}; if that causes an error, {remedy}",
                packages[loser].title()
            ));
        }
    }
}

/// Describes a cuDNN package that is older than JAX's plugin requires. PyTorch often installs such a version.
fn outdated_cudnn(jax: &Package, (major, plugin): (u32, &str), installed: &[Package]) -> Option<String> {
    let cudnn = installed.iter().find(|package| package.name == format!("nvidia-cudnn-cu{major}"))?;
    let metadata =
        read_text(&jax.directory.join(format!("jax_cuda{major}_plugin-{plugin}.dist-info/METADATA"))).ok()?;
    let requirement = metadata.lines().find(|line| line.starts_with(&format!("Requires-Dist: {}", cudnn.name)))?;
    let mut oldest = release(requirement.split_once(">=")?.1);
    oldest.truncate(2);
    let text = Vec::from_iter(oldest.iter().map(u32::to_string)).join(".");
    (cudnn.release() < oldest).then(|| format!("requires cuDNN {text} or newer, but {} is installed", cudnn.title()))
}

fn check_jax(environment: &Environment, jax: &mut Package, cudnn: &[Package], is_local: bool) {
    let version_of =
        |name: &str| jax.members.iter().find(|(member, _)| member == name).map(|(_, version)| version.clone());
    if let (Build::For(Vendor::Nvidia, Some((major, _))), Some(version)) = (jax.build, &jax.version) {
        let remedy = environment.pip(&["install", &format!("jax[cuda{major}]=={version}")]);
        let halves = ["plugin", "pjrt"].map(|half| format!("jax-cuda{major}-{half}"));
        if let Some(missing) = halves.iter().find(|name| version_of(name).is_none() && !jax.is_from_conda) {
            jax.problem = problem(format!("lacks {missing}, which is half of its CUDA plugin"), remedy);
        } else if let (Some(plugin), Some(jaxlib)) = (version_of(&halves[0]), version_of("jaxlib"))
            && plugin != jaxlib
        {
            let reason = format!("has {} {plugin}, which does not match jaxlib {jaxlib}", halves[0]);
            jax.problem = Some(Problem { reason, remedy: Some(remedy), is_certain: false });
        } else if let Some(reason) =
            version_of(&halves[0]).and_then(|plugin| outdated_cudnn(jax, (major, &plugin), cudnn))
        {
            jax.problem = Some(Problem { reason, remedy: Some(remedy), is_certain: false });
        }
    }
    let platforms = std::env::var("JAX_PLATFORMS").unwrap_or_default();
    if is_local && jax.build != Build::CpuOnly && platforms.split(',').next().is_some_and(|first| first.trim() == "cpu")
    {
        jax.problem =
            problem(format!("uses the CPU, because of JAX_PLATFORMS={platforms}"), "unset JAX_PLATFORMS".into());
    }
}

/// bitsandbytes loads its build for PyTorch's toolkit version. If it has none, releases from 0.50 on take the nearest
/// older one of the same major version, or else the nearest newer one.
fn select_bitsandbytes_build(package: &mut Package, vendor: Vendor, (major, minor): (u32, u32), is_local: bool) {
    let (toolkit, variable) =
        if vendor == Vendor::Amd { ("rocm", "BNB_ROCM_VERSION") } else { ("cuda", "BNB_CUDA_VERSION") };
    let prefix = format!("libbitsandbytes_{toolkit}");
    let forced = std::env::var(variable).ok().filter(|digits| is_local && !digits.is_empty());
    let falls_back = package.release()[..] >= [0, 50][..];
    let rank = |name: &str| {
        let digits = name.strip_prefix(&prefix)?.split('.').next()?;
        let own: u32 = match &forced {
            Some(forced) => return (forced == digits).then_some((false, 0)),
            None => digits.strip_prefix(&major.to_string())?.parse().ok()?,
        };
        (falls_back || own == minor).then(|| (own > minor, own.abs_diff(minor)))
    };
    let names = package.binaries.iter().filter_map(|(path, _)| path.file_name()?.to_str());
    package.selected_file = names.filter_map(|name| Some((rank(name)?, name.to_owned()))).min().map(|(_, name)| name);
    if package.selected_file.is_none()
        && package.binaries.iter().any(|(path, _)| path.to_string_lossy().contains(&prefix))
    {
        let wanted =
            forced.map_or(format!("PyTorch's {toolkit} {major}.{minor}"), |digits| format!("{variable}={digits}"));
        package.problem = problem(format!("has no build for {wanted}"), "install a release that has one".into());
    }
}
