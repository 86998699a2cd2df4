//! Placeholders for names and for the directories in a path. Any directory can be named after a person or a site.

use std::collections::HashMap;

/// The directories whose subdirectories are named after users.
const HOMES: [&str; 5] = ["home", "homes", "users", "Users", "u"];
/// The directories whose contents are named by the kernel, and so need no redaction.
const KERNEL_DIRECTORIES: [&str; 3] = ["/dev/", "/sys/", "/proc/"];

/// The directory names that operating systems and vendor installers create, which are not redacted. A name may be
/// followed by a version, as in `cuda-12.4`.
const SYSTEM_DIRECTORIES: &str = ". .. ~ dev sys proc usr local lib lib32 lib64 libexec bin sbin opt etc run var tmp \
    share misc hwdata home modules firmware modprobe.d x86_64-linux-gnu aarch64-linux-gnu x86_64-linux sbsa-linux \
    aarch64-linux targets stubs compat current latest cuda nvidia tegra wsl drivers rocm hip amdgpu amd intel oneapi \
    intel-opencl opencl vendors vulkan icd.d dri nix store opengl-driver .singularity.d libs envs python site-packages \
    dist-packages torch cdi users windows system32 driverstore filerepository program files";

/// The last component of a path is treated as a file name, and is kept, if it has one of these extensions.
const FILE_EXTENSIONS: [&str; 7] = ["yaml", "so", "dll", "icd", "json", "ids", "conf"];

const SEPARATORS: [char; 2] = ['/', '\\'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Host,
    Input,
    User,
    Group,
    Program,
    Job,
    Container,
    Serial,
    Dir,
}

#[derive(Clone, Debug, Default)]
pub struct Names {
    numbers: HashMap<Kind, HashMap<String, usize>>,
    homes: Vec<String>,
    /// The directory names that contain a character, such as a space, that normally ends a path in a message. The
    /// longest name is first.
    split_names: Vec<String>,
}

impl Names {
    /// Returns the placeholder for a name, such as `host-1` or `host-2`. An empty name and `unknown` are returned
    /// unchanged.
    pub fn replace(&mut self, kind: Kind, name: &str) -> String {
        if name.is_empty() || name.eq_ignore_ascii_case("unknown") {
            return name.into();
        }
        let numbers = self.numbers.entry(kind).or_default();
        let next = numbers.len() + 1;
        format!("{}-{}", format!("{kind:?}").to_lowercase(), numbers.entry(name.into()).or_insert(next))
    }

    pub fn add_home(&mut self, directory: &str) {
        let directory = directory.trim_end_matches(SEPARATORS);
        self.add_path(directory);
        let directory = self.with_whole_names(directory);
        self.homes.extend(directory.contains(SEPARATORS).then_some(directory));
    }

    /// Registers a path or a list of paths, so that a directory such as `Example Org` is recognized inside a message.
    pub fn add_path(&mut self, path: &str) {
        let names =
            path.split([':', ';']).filter(|entry| entry.contains(SEPARATORS)).flat_map(|entry| entry.split(SEPARATORS));
        for name in names.filter(|name| name.contains(ends_a_path) && !name.split(' ').all(is_system_directory)) {
            if let Err(at) = self.split_names.binary_search_by(|other| (name.len(), name).cmp(&(other.len(), other))) {
                self.split_names.insert(at, name.into());
            }
        }
    }

    fn with_whole_names(&self, text: &str) -> String {
        let joined = |text: String, name: &String| text.replace(name, &name.replace(ends_a_path, "_"));
        self.split_names.iter().fold(text.into(), joined)
    }

    fn known(&mut self, word: &str) -> Option<String> {
        let has_it = |kind: &Kind| self.numbers.get(kind).is_some_and(|numbers| numbers.contains_key(word));
        let kind = [Kind::Host, Kind::Input, Kind::User, Kind::Serial].into_iter().find(has_it)?;
        Some(self.replace(kind, word))
    }

    /// Replaces the directory names in each path of the text.
    pub fn in_paths(&mut self, text: &str) -> String {
        if !text.contains(SEPARATORS) {
            return text.into();
        }
        let text = self.with_whole_names(text);
        // A user's directory on Windows, `C:\Users\NAME`, often contains a space, even if it was not registered.
        let mut parts: Vec<String> = text.split('\\').map(Into::into).collect();
        for at in 2..parts.len() {
            if parts[at - 2] == "Users" {
                parts[at - 1] = parts[at - 1].replace(' ', "_");
            }
        }
        each_piece(&parts.join("\\"), ends_a_path, |piece| self.in_path(piece))
    }

    /// Replaces the paths and the registered names in `text`. Outside a path, a short alphabetic name such as `root` is
    /// kept, because it is more likely an ordinary word.
    pub fn in_text(&mut self, text: &str) -> String {
        let text = &self.in_paths(text);
        let mut in_word = |word: &str| {
            let is_distinct = word.len() >= 8 || (word.len() >= 3 && word.contains(|c: char| !c.is_ascii_alphabetic()));
            let is_a_number = word.len() < 8 && word.parse::<f64>().is_ok();
            if is_distinct && !is_a_number { self.known(word).unwrap_or(word.into()) } else { word.into() }
        };
        each_piece(text, |c| ends_a_path(c) || "!~".contains(c), &mut in_word)
    }

    fn in_path(&mut self, path: &str) -> String {
        let is_within =
            |home: &str| path.strip_prefix(home).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let home = self.homes.iter().map(String::as_str).chain(["/root"]).find(|home| is_within(home));
        if let Some(home) = home.map(String::from) {
            let (user, rest) = (home.rsplit('/').next().unwrap_or_default(), &path[home.len()..]);
            return format!("/home/{}{}", self.replace(Kind::User, user), self.in_directories(rest));
        }
        let is_kernel_path = KERNEL_DIRECTORIES.iter().any(|directory| path.starts_with(directory)) && !is_a_file(path);
        // "N/A" and "GNU/Linux" are not paths.
        let is_a_path = path.contains(SEPARATORS) && (path.starts_with(['/', '\\', '.', '~']) || is_a_file(path));
        match is_a_path {
            true if is_kernel_path => path.into(),
            true => self.in_directories(path),
            false if path.contains(SEPARATORS) => self.in_name(path),
            false => path.into(),
        }
    }

    fn in_directories(&mut self, path: &str) -> String {
        let file_start = if is_a_file(path) { path.rfind(SEPARATORS).map_or(0, |at| at + 1) } else { path.len() };
        let (directories, file) = path.split_at(file_start);
        let mut follows_homes = false;
        let in_directory = |name: &str| {
            let is_user_directory =
                std::mem::replace(&mut follows_homes, HOMES.contains(&name.trim_end_matches(char::is_numeric)));
            match is_user_directory {
                true => self.replace(Kind::User, name),
                false if is_system_directory(name) => name.into(),
                false => self.known(name).unwrap_or_else(|| self.replace(Kind::Dir, name)),
            }
        };
        each_piece(directories, |c| SEPARATORS.contains(&c), in_directory) + &self.in_name(file)
    }

    /// Replaces the registered names in a file name. System names are kept, so a user called `nvidia` does not change
    /// `nvidia.icd`.
    fn in_name(&mut self, name: &str) -> String {
        let in_word = |word: &str| self.known(word).filter(|_| !is_system_directory(word)).unwrap_or(word.into());
        each_piece(name, |c| "-_./\\".contains(c), in_word)
    }
}

fn ends_a_path(c: char) -> bool {
    c.is_whitespace() || ":;,=()'\"".contains(c)
}

fn is_a_file(path: &str) -> bool {
    let name = path.rsplit(SEPARATORS).next().unwrap_or_default();
    name.split('.').skip(1).any(|extension| FILE_EXTENSIONS.contains(&extension))
}

fn is_system_directory(name: &str) -> bool {
    let is_listed = |name: &str| SYSTEM_DIRECTORIES.split(' ').any(|known| known.eq_ignore_ascii_case(name));
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    // A version has one or two dots. A number without a dot can be a user ID, and one with three dots is an IP address.
    let has_version = matches!(name[stem.len()..].matches('.').count(), 1 | 2);
    is_listed(name) || (has_version && (stem.is_empty() || is_listed(stem.trim_end_matches('-'))))
}

/// Applies `change` to each piece of `text` between separators, and keeps the separators.
fn each_piece(text: &str, is_separator: impl Fn(char) -> bool, mut change: impl FnMut(&str) -> String) -> String {
    let change_one = |piece: &str| {
        let inner = piece.trim_end_matches(&is_separator);
        change(inner) + &piece[inner.len()..]
    };
    text.split_inclusive(&is_separator).map(change_one).collect()
}
