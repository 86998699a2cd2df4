//! Finds keys by the vendor's field name alone, such as `warpSize` or `gcnArchName`.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::catalogue;
use crate::model::{KeyInfo, Role};

/// The priority of a key among those that have the same field name, from highest to lowest. A name selects only the
/// matching keys that have the highest priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Common,
    /// A key of CUDA, HIP or Level Zero. A GPU has at most one of these runtimes, so a name that they share is not
    /// ambiguous on any GPU.
    NativeRuntime,
    Other,
}

fn rank(key: &KeyInfo) -> Rank {
    match key.backend().map(|backend| backend.role()) {
        Some(Role::Native) => Rank::NativeRuntime,
        _ if key.is_common() => Rank::Common,
        _ => Rank::Other,
    }
}

/// Returns the keys that a field name selects, ignoring case. Each key comes with its own spelling of the name.
pub fn keys_with(name: &str) -> Vec<(&'static KeyInfo, &'static str)> {
    let with_spelling = |spelling: fn(&KeyInfo) -> Option<&str>| -> Vec<_> {
        let named = catalogue::all().filter_map(|key| Some((key, spelling(key)?)));
        named.filter(|(_, own)| own.eq_ignore_ascii_case(name)).collect()
    };
    let mut keys = with_spelling(|key| Some(key.field()));
    if keys.is_empty() {
        keys = with_spelling(struct_member);
    }
    let first_rank = keys.iter().map(|(key, _)| rank(key)).min();
    keys.retain(|(key, _)| Some(rank(key)) == first_rank);
    keys
}

/// Returns the last component of a backend key's nested field name, such as `hasDoubles` for `hip.arch.hasDoubles`.
/// Returns `None` for a plain lowercase word such as `free`, which is too ambiguous.
fn struct_member(key: &KeyInfo) -> Option<&str> {
    let (_, member) = key.field().rsplit_once('.').filter(|_| !key.is_common())?;
    member.contains(|c: char| c.is_ascii_uppercase() || c == '_').then_some(member)
}

/// Returns whether the key's field name alone selects this key on every GPU that has the key.
pub fn is_selected_by_field(key: &KeyInfo) -> bool {
    /// Maps each lowercase field name to the best rank among the keys with that name, and to the number of those keys.
    static NAMES: LazyLock<HashMap<String, (Rank, usize)>> = LazyLock::new(|| {
        let mut names = HashMap::<String, (Rank, usize)>::default();
        for key in catalogue::all() {
            let (first, count) = names.entry(key.field().to_ascii_lowercase()).or_insert((Rank::Other, 0));
            (*first, *count) = (rank(key).min(*first), *count + 1);
        }
        names
    });
    let selects = |&(first, count): &(Rank, usize)| count == 1 || (first == rank(key) && first != Rank::Other);
    NAMES.get(&key.field().to_ascii_lowercase()).is_some_and(selects)
}
