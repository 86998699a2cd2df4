//! Finds a Python environment and the directories from which it imports, without running its interpreter.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::metadata::{entries, read_text};

/// A Python or conda environment, or a single directory of installed packages.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub root: PathBuf,
    pub python: Option<PathBuf>,
    /// The Python version, such as `3.12`.
    pub version: Option<String>,
    /// How gpuq chose the environment, such as `VIRTUAL_ENV`. `None` if the user named it.
    pub origin: Option<&'static str>,
    /// Whether the user has activated it. Conda's `base` does not count, because a login often activates that.
    pub is_activated: bool,
    pub uses_uv: bool,
    /// The directories that Python imports from, in order. Each has `true` if it is a `site-packages` directory.
    pub search_path: Vec<(PathBuf, bool)>,
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Returns the program that a shell would start for this name.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&env::var_os("PATH")?).map(|directory| directory.join(&file)).find(|path| path.is_file())
}

/// Returns `3.12` for `python3.12`, and `3.13t` for the free-threaded `python3.13t`.
fn version_in(name: &str) -> Option<&str> {
    let is_valid = |minor: &str| minor.trim_end_matches('t').parse::<u8>().is_ok();
    name.strip_prefix("python").filter(|version| version.strip_prefix("3.").is_some_and(is_valid))
}

pub fn is_interpreter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    ["python", "python3"].contains(&name.trim_end_matches(".exe")) || version_in(&name).is_some()
}

impl Environment {
    /// Returns the environment that the user is working in, or the reason why none can be determined.
    pub fn active() -> Result<Environment, String> {
        for origin in ["VIRTUAL_ENV", "CONDA_PREFIX"] {
            let Some(root) = variable(origin) else { continue };
            if !root.is_dir() {
                return Err(format!("{origin} names {}, which is not a directory", root.display()));
            }
            let is_base = env::var("CONDA_DEFAULT_ENV").map_or(root.join("condabin").is_dir(), |name| name == "base");
            let is_activated = origin == "VIRTUAL_ENV" || !is_base;
            return Ok(Environment { origin: Some(origin), is_activated, ..Environment::at(&root) });
        }
        if let Some(root) = std::path::absolute(".venv").ok().filter(|root| root.is_dir()) {
            return Ok(Environment { origin: Some("the working directory"), ..Environment::at(&root) });
        }
        let python = find_program("python3").or_else(|| find_program("python"));
        let python = python.ok_or("no Python environment is active, and there is no python3 on PATH")?;
        Ok(Environment { origin: Some("PATH"), ..Environment::of_interpreter(&python)? })
    }

    /// Returns a description such as `/srv/train/.venv (Python 3.12, from VIRTUAL_ENV)`.
    pub fn title(&self) -> String {
        let version = self.version.iter().map(|version| format!("Python {version}"));
        let details =
            version.chain(self.origin.map(|origin| format!("from {origin}"))).reduce(|all, next| all + ", " + &next);
        format!("{}{}", self.root.display(), details.map_or(String::new(), |details| format!(" ({details})")))
    }

    pub fn of_interpreter(python: &Path) -> Result<Environment, String> {
        let in_venv = python.ancestors().skip(1).take(2).find(|root| root.join("pyvenv.cfg").is_file());
        if let Some(root) = in_venv {
            return Ok(Environment::at(root));
        }
        // A shim, such as pyenv's or mise's, is a script or a link to another program. It has no standard library.
        let real = python.canonicalize().ok().filter(|real| is_interpreter(real));
        let found = real.and_then(|real| {
            let version = version_in(real.file_name()?.to_str()?).map(String::from);
            let mut roots = real.ancestors().skip(1).take(2).map(|root| Environment::new(root, version.clone()));
            let found =
                roots.find(|found| found.library_directories(&found.root).any(|path| path.join("os.py").is_file()))?;
            Some(Environment { python: Some(real), ..found })
        });
        found.ok_or_else(|| format!("cannot determine which Python {} starts without running it", python.display()))
    }

    /// `root` is the top directory of an environment, or a directory in which packages are installed.
    pub fn at(root: &Path) -> Environment {
        let environment = Environment::new(root, None);
        if environment.python.is_some()
            || environment.version.is_some()
            || ["pyvenv.cfg", "conda-meta"].iter().any(|name| root.join(name).exists())
        {
            return environment;
        }
        Environment { root: root.into(), search_path: vec![(root.into(), true)], ..Environment::default() }
    }

    fn new(root: &Path, version: Option<String>) -> Environment {
        let configuration = read_text(&root.join("pyvenv.cfg")).ok();
        let setting = |name: &str| {
            let mut settings = configuration.as_deref()?.lines().filter_map(|line| line.split_once('='));
            settings.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
        };
        let python = ["bin/python3", "bin/python", "Scripts/python.exe", "python.exe"].map(|path| root.join(path));
        let python = python.into_iter().find(|path| path.is_file());
        // Conda adds a link `python3.1`, which must not be taken for the version.
        let mut installed: Vec<String> = ["lib", "lib64"].iter().flat_map(|name| entries(&root.join(name))).collect();
        installed.retain(|name| version_in(name).is_some() && !root.join("lib").join(name).is_symlink());
        let stated = setting("version")
            .or(setting("version_info"))
            .map(|text| Vec::from_iter(text.split('.').take(2)).join("."));
        let is_stated = |name: &&String| version_in(name) == stated.as_deref();
        let of_directory = installed.iter().find(is_stated).or(installed.last()).and_then(|name| version_in(name));
        let version = version.or(of_directory.map(String::from)).or(stated);
        let mut found = Environment {
            root: root.into(),
            python,
            version,
            uses_uv: setting("uv").is_some(),
            ..Environment::default()
        };

        let python_path = env::var_os("PYTHONPATH").unwrap_or_default();
        let python_path = env::split_paths(&python_path).filter(|path| !path.as_os_str().is_empty());
        let mut sites = if configuration.is_some() { found.sites(root) } else { Vec::new() };
        if configuration.is_none()
            || setting("include-system-site-packages").is_some_and(|on| on.eq_ignore_ascii_case("true"))
        {
            let user = variable("PYTHONUSERBASE").or_else(|| Some(variable("HOME")?.join(".local")));
            let base = setting("home").and_then(|home| Path::new(home).parent()).unwrap_or(root);
            sites.extend(
                user.filter(|_| variable("PYTHONNOUSERSITE").is_none()).iter().flat_map(|user| found.sites(user)),
            );
            // Debian and Fedora install pip's packages under /usr/local, and the distribution's under /usr.
            sites.extend(
                found.sites(&base.join("local")).into_iter().filter(|_| base.ends_with("usr")).chain(found.sites(base)),
            );
        }
        let mut seen = Vec::new();
        let with_links =
            sites.into_iter().flat_map(|site| [(site.clone(), true)].into_iter().chain(linked_directories(&site)));
        for (path, is_site) in python_path.map(|path| (path, false)).chain(with_links) {
            if let Some(real) = path.canonicalize().ok().filter(|real| real.is_dir() && !seen.contains(real)) {
                seen.push(real);
                found.search_path.push((path, is_site));
            }
        }
        found
    }

    /// Returns the possible directories of the standard library under a prefix.
    fn library_directories(&self, prefix: &Path) -> impl Iterator<Item = PathBuf> {
        let on_unix =
            self.version.iter().flat_map(|version| ["lib", "lib64"].map(|lib| format!("{lib}/python{version}")));
        on_unix.chain(["Lib".into()]).map(move |path| prefix.join(path))
    }

    fn sites(&self, prefix: &Path) -> Vec<PathBuf> {
        let directories = self.library_directories(prefix).chain([prefix.join("lib/python3")]);
        directories
            .flat_map(|path| ["site-packages", "dist-packages"].map(|name| path.join(name)))
            .filter(|path| path.is_dir())
            .collect()
    }
}

/// Returns the directories that the `.pth` files of a `site-packages` directory add to Python's search path.
fn linked_directories(site: &Path) -> Vec<(PathBuf, bool)> {
    let files = entries(site).into_iter().filter(|name| name.ends_with(".pth") && !name.starts_with('.'));
    let texts: Vec<String> = files.filter_map(|name| read_text(&site.join(name)).ok()).collect();
    let paths = texts.iter().flat_map(|text| text.lines()).filter_map(|line| {
        // Python executes a line that starts with `import`. Only the common call of `site.addsitedir` is understood.
        match line.split_once("addsitedir(") {
            Some((_, argument)) => argument.split(['"', '\'']).nth(1),
            None => Some(line.trim_end())
                .filter(|line| !line.is_empty() && !line.starts_with('#') && !line.starts_with("import ")),
        }
    });
    paths
        .map(|path| site.join(path))
        .filter(|path| fs::metadata(path).is_ok())
        .map(|path| (path, false))
        .take(1000)
        .collect()
}
