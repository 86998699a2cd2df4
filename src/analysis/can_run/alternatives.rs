//! Groups the files that are alternative builds of the same code, such as `libx_cuda118.so` and `libx_cuda121.so`. Only
//! one file of each group needs to run on a GPU.

use crate::code::CodeFile;

/// The toolkit names that precede a version in a file name. They are tried in order, so `cuda` is before its prefix
/// `cu`.
const TOOLKITS: [&str; 8] = ["cuda", "cu", "rocm", "hip", "xpu", "sycl", "oneapi", "dpcpp"];
const CHIPS: [&str; 2] = ["gfx", "sm"];

/// Identifies a group of alternative files: two files are alternatives if their `Set` values are equal.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Set {
    /// Builds for different toolkit versions. Holds the path, with the version in the file name replaced by `*`.
    Toolkits(String),
    /// The GPU backends of one installation of llama.cpp or ollama, which uses any that works. Holds the directory.
    Backends(String),
    /// Kernel files that are named after their chips, as in rocBLAS. Holds the directory, without any component that is
    /// a chip name.
    Chips(String),
}

/// Splits the file's path into its directory and its file name.
pub fn split(file: &CodeFile) -> (&str, &str) {
    file.path.split_at(file.path.rfind(['/', std::path::MAIN_SEPARATOR]).map_or(0, |at| at + 1))
}

pub fn set_of(file: &CodeFile) -> Set {
    let (directory, name) = split(file);
    let without_chips = |text: &str| without_numbers(text, &CHIPS, |c| c.is_ascii_hexdigit());
    let is_chip_name = |component: &&str| CHIPS.iter().any(|word| without_chips(component) == format!("{word}*"));
    let (chips, others): (Vec<_>, Vec<_>) = directory.split(['/', std::path::MAIN_SEPARATOR]).partition(is_chip_name);
    if file.contents.is_standalone && (without_chips(name) != name || !chips.is_empty()) {
        return Set::Chips(others.join("/"));
    }
    // A version can contain `x`, because CuPy's builds are named cuda11x and cuda12x.
    let without_toolkits = |text: &str| without_numbers(text, &TOOLKITS, |c| c.is_ascii_digit() || c == 'x');
    // Each build can also have its own directory, as with ollama's `cuda_v12`, `cuda_v13` and `rocm`.
    let (parent, last) = directory.trim_end_matches(['/', '\\']).rsplit_once(['/', '\\']).unwrap_or_default();
    let is_toolkit =
        TOOLKITS.iter().chain(&["vulkan"]).any(|word| without_toolkits(last).trim_end_matches('*') == *word);
    let directory = if is_toolkit && !file.is_required { format!("{parent}/") } else { directory.into() };
    match name.trim_start_matches("lib").starts_with("ggml-") && !file.is_required {
        true => Set::Backends(directory),
        false => Set::Toolkits(format!("{directory}{}", without_toolkits(name))),
    }
}

/// Returns `text` with `*` in place of each number that follows one of `words`.
fn without_numbers(text: &str, words: &[&str], is_number_char: fn(char) -> bool) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let starts_a_word = !kept.ends_with(char::is_alphabetic) || kept.ends_with("lib");
        let after_number = words.iter().find_map(|word| {
            let (_, tail) = rest.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word))?;
            Some((word, skip_number(tail.trim_start_matches(['_', '-', 'v']), is_number_char)?))
        });
        match after_number.filter(|_| starts_a_word) {
            Some((word, after)) => (kept, rest) = (kept + word + "*", after),
            None => {
                kept.push(first);
                rest = &rest[first.len_utf8()..];
            }
        }
    }
    kept
}

/// Returns the text after a leading number such as `118`, `12.1` or `12_1`. Returns `None` if there is no number, or if
/// a letter follows it, as in `cuda2d`.
fn skip_number(text: &str, is_number_char: fn(char) -> bool) -> Option<&str> {
    let after = text.strip_prefix(|c: char| c.is_ascii_digit())?.trim_start_matches(is_number_char);
    let longer = after.strip_prefix(['.', '_']).and_then(|part| {
        let rest = part.strip_prefix(|c: char| c.is_ascii_digit())?.trim_start_matches(|c: char| c.is_ascii_digit());
        (!rest.starts_with(char::is_alphabetic)).then_some(rest)
    });
    longer.or((!after.starts_with(char::is_alphabetic)).then_some(after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_toolkit_version_is_removed() {
        let bare = |name| without_numbers(name, &TOOLKITS, |c| c.is_ascii_digit() || c == 'x');
        for name in ["libx_cuda118.so", "libx_cuda12.1.so", "libx_cuda_12_4.so", "libx_cuda12x.so"] {
            assert_eq!(bare(name), "libx_cuda*.so");
        }
        assert_eq!(bare("librocm72_x.so"), "librocm*_x.so");
        for name in ["conv2d.so", "cuda_conv2d.so", "libcuda2d.so", "chip2.so", "libcudart.so.12", "é"] {
            assert_eq!(bare(name), name);
        }
    }
}
