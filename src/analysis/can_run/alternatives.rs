//! Which files are builds of one thing, so that one of them is enough.

use crate::code::CodeFile;

/// Words that a toolkit's version follows. Of two that start alike, the longer comes first.
const TOOLKITS: [&str; 8] = ["cuda", "cu", "rocm", "hip", "xpu", "sycl", "oneapi", "dpcpp"];
const CHIPS: [&str; 2] = ["gfx", "sm"];

/// Alternatives have the same one.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Set {
    /// A path without the toolkit's version in its last part.
    Toolkits(String),
    /// The folder, without any chip's name, of kernels that are named after their chips, as rocBLAS's are.
    Chips(String),
}

/// Its folder and its name.
pub fn split(file: &CodeFile) -> (&str, &str) {
    file.path.split_at(file.path.rfind(['/', std::path::MAIN_SEPARATOR]).map_or(0, |at| at + 1))
}

pub fn set_of(file: &CodeFile) -> Set {
    let (directory, name) = split(file);
    let without_chips = |text: &str| without_numbers(text, &CHIPS, |c| c.is_ascii_hexdigit());
    let is_a_chips = |directory: &&str| CHIPS.iter().any(|word| without_chips(directory) == format!("{word}*"));
    let directories = directory.split(['/', std::path::MAIN_SEPARATOR]);
    if file.contents.is_loose
        && (without_chips(name) != name || directories.clone().any(|directory| is_a_chips(&directory)))
    {
        return Set::Chips(directories.filter(|directory| !is_a_chips(directory)).collect::<Vec<_>>().join("/"));
    }
    // CuPy's builds are cuda11x and cuda12x.
    Set::Toolkits(format!("{directory}{}", without_numbers(name, &TOOLKITS, |c| c.is_ascii_digit() || c == 'x')))
}

/// With `*` for each number that follows one of the words.
fn without_numbers(text: &str, words: &[&str], is_of_a_number: fn(char) -> bool) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let starts_a_word = !kept.ends_with(char::is_alphabetic) || kept.ends_with("lib");
        let after_number = words.iter().find_map(|word| {
            let tail =
                rest.get(..word.len()).filter(|start| start.eq_ignore_ascii_case(word)).map(|_| &rest[word.len()..])?;
            Some((word, skip_number(tail.trim_start_matches(['_', '-', 'v']), is_of_a_number)?))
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

/// What follows a number such as `118`, `12.1` or `12_1`. A letter after it, as in `cuda2d`, makes it something else.
fn skip_number(text: &str, is_of_a_number: fn(char) -> bool) -> Option<&str> {
    let after = text.strip_prefix(|c: char| c.is_ascii_digit())?.trim_start_matches(is_of_a_number);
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
    fn only_a_toolkits_version_is_taken_out() {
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
