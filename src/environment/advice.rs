//! The commands that repair a Python environment, and the explanations of why a library cannot be loaded.

use std::path::Path;

use super::known::Build;
use super::linker::{Failure, Process, is_from_pytorch};
use super::package::Package;
use super::python::Environment;
use crate::code::{Problem, names};

fn quoted(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.replace('\0', ""), Into::into)
}

impl Environment {
    /// Returns the command that runs pip with these arguments in this environment, through uv if uv created it.
    pub fn pip(&self, arguments: &[&str]) -> String {
        let (arguments, python) =
            (Vec::from_iter(arguments.iter().map(|text| quoted(text))).join(" "), self.python.as_ref());
        match python.map(|python| quoted(&python.to_string_lossy())) {
            Some(python) if self.uses_uv => format!("uv pip {arguments} --python {python}"),
            Some(python) => format!("{python} -m pip {arguments}"),
            None => format!("pip {arguments}"),
        }
    }

    /// Returns how to reinstall a package in the same version.
    pub fn reinstall(&self, package: &Package) -> String {
        let is_safe = package.name.starts_with(char::is_alphanumeric);
        match (&package.version, package.known()) {
            // The package index does not have a build whose version has a local part, such as `+rocm6.4`. A framework's
            // files can also belong to a package of another name.
            (_, Some(known)) => format!("reinstall {}: {}", package.name, known.page),
            (Some(_), _) if is_safe && package.is_from_conda => {
                format!(
                    "conda install --force-reinstall --prefix {} {}",
                    quoted(&self.root.to_string_lossy()),
                    quoted(&package.name)
                )
            }
            (Some(version), _) if is_safe && !version.contains('+') => {
                self.pip(&["install", "--force-reinstall", "--no-deps", &format!("{}=={version}", package.name)])
            }
            _ => format!("reinstall {} in the way that it was installed", package.name),
        }
    }
}

/// The package whose file failed to load, and the others in its environment.
#[derive(Clone, Copy)]
pub struct Installed<'a> {
    pub environment: &'a Environment,
    pub packages: &'a [Package],
    pub package: &'a Package,
}

impl Installed<'_> {
    fn owner_of(&self, name: &str) -> Option<(&Package, &Path)> {
        self.packages
            .iter()
            .find_map(|package| Some((package, &*package.binaries.iter().find(|(path, _)| path.ends_with(name))?.0)))
    }

    fn remedy_for_missing(&self, name: &str) -> Option<String> {
        let Installed { environment, package, .. } = *self;
        match self.owner_of(name) {
            Some((_, path)) if path.is_file() => {
                return Some(format!("add {} to LD_LIBRARY_PATH", path.parent()?.display()));
            }
            Some((owner, _)) => return Some(environment.reinstall(owner)),
            None => {}
        }
        let (known, version) = (package.known().filter(|_| !package.is_from_conda)?, package.version.as_ref()?);
        let extra = match (known.extra, package.build) {
            (Some(extra), Build::For(_, Some((major, _)))) => format!("[{}]", extra.replace("{}", &major.to_string())),
            (Some(extra), _) if !extra.contains("{}") => format!("[{extra}]"),
            (None, Build::For(..)) if package.name == "torch" => String::new(),
            _ => return Some(format!("install the libraries that it needs: {}", known.page)),
        };
        Some(format!(
            "install its dependencies: {}",
            environment.pip(&["install", &format!("{}{extra}=={version}", package.name)])
        ))
    }
}

/// Describes a failure to load a file, in words that follow the name of the file or of its package.
pub fn explain(failure: Failure, process: &Process, installed: Option<Installed>) -> Problem {
    let own_copy =
        |name: &str| installed.and_then(|installed| installed.owner_of(name).map(|(_, path)| path.to_owned()));
    let culprit = match &failure {
        Failure::Library { .. } => None,
        Failure::Broken { path, .. } | Failure::Version { provider: path, .. } => Some(path.clone()),
        Failure::Symbol { provider, .. } => provider.clone(),
    };
    let is_missing = matches!(failure, Failure::Library { .. });
    let shadow =
        process.objects.iter().filter(|object| object.is_from_library_path && !is_missing).find(
            |object| match &culprit {
                Some(path) => *path == object.path,
                None => own_copy(&object.name)
                    .is_some_and(|own| own.canonicalize().ok().as_ref() != Some(&object.real_path)),
            },
        );
    let remedy = match (&failure, shadow, installed) {
        (_, Some(object), _) => {
            let directory = object.path.parent().unwrap_or(&object.path).display();
            Some(format!("remove {directory} from LD_LIBRARY_PATH, because its {} is loaded first", object.name))
        }
        (Failure::Library { name, .. }, ..) if name == "libcuda.so.1" => {
            Some("that library is part of NVIDIA's driver; run gpuq doctor".into())
        }
        (Failure::Library { name, .. }, ..) => installed
            .and_then(|installed| installed.remedy_for_missing(name))
            .or_else(|| Some(format!("install {name}, or add its directory to LD_LIBRARY_PATH"))),
        (Failure::Broken { path, .. }, ..) => {
            let owner = installed.and_then(|installed| {
                let (owner, _) = installed.owner_of(names::file_name(&path.to_string_lossy()))?;
                Some(installed.environment.reinstall(owner))
            });
            owner.or(Some("reinstall that library".into()))
        }
        (Failure::Symbol { name, .. }, ..) if is_from_pytorch(name) => {
            Some("it was built for another version of PyTorch; install or build one that matches".into())
        }
        _ => Some("install a version of that library that matches the build".into()),
    };
    let short = |name: &str| name.chars().take(120).collect::<String>();
    let (reason, is_certain) = match failure {
        Failure::Library { by, name } => (format!("{by} needs {name}, which is not found"), true),
        Failure::Broken { path, why, is_certain } => (format!("{} {why}", path.display()), is_certain),
        Failure::Version { by, version, provider } => {
            (format!("{by} needs symbol version {version}, which {} lacks", provider.display()), true)
        }
        Failure::Symbol { by, name, provider: Some(path) } => {
            (format!("{by} needs the symbol {}, which {} lacks", short(&name), path.display()), true)
        }
        Failure::Symbol { by, name, .. } => (format!("{by} has the undefined symbol {}", short(&name)), true),
    };
    Problem { reason: format!("{} load: {reason}", if is_certain { "cannot" } else { "may not" }), remedy, is_certain }
}
