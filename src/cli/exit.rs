//! Computes the exit code from a command's result and the problems with its input.

/// The exit codes. Scripts depend on these numbers, so they must not change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Answered = 0,
    No = 1,
    Usage = 2,
    Partial = 3,
}

/// A command's result, before any problems with its input are taken into account.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Yes,
    /// Nothing was found. More complete input could change this result.
    No,
    /// A check failed or a fault was found. More complete input could not change this result.
    Failed,
    /// Something that the answer depends on could not be read.
    Unknown,
}

impl Reply {
    pub fn found(is_found: bool) -> Reply {
        if is_found { Reply::Yes } else { Reply::No }
    }

    pub fn passed(is_passed: bool) -> Reply {
        if is_passed { Reply::Yes } else { Reply::Failed }
    }
}

/// The problems with a command's input, which can override its result in the exit code.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gaps {
    /// A file could not be read.
    pub has_unreadable_input: bool,
    /// `--device` names a GPU that is absent or inaccessible.
    pub has_absent_device: bool,
    /// A needed backend failed, a value that a `--where` condition tests is unknown, or a saved snapshot lacks the
    /// requested data.
    pub is_incomplete: bool,
}

impl Exit {
    pub fn of(reply: Reply, gaps: Gaps) -> Exit {
        match reply {
            _ if gaps.has_unreadable_input => Exit::Usage,
            Reply::Failed => Exit::No,
            // A device may seem absent only because a backend failed, so incomplete data (3) takes precedence over an
            // absent device (1).
            _ if gaps.is_incomplete => Exit::Partial,
            _ if gaps.has_absent_device => Exit::No,
            Reply::Unknown => Exit::Partial,
            Reply::No => Exit::No,
            Reply::Yes => Exit::Answered,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reply_has_its_code_under_each_gap() {
        let none = Gaps::default();
        let incomplete = Gaps { is_incomplete: true, ..none };
        for (gaps, codes) in [
            (none, [0, 1, 1, 3]),
            (Gaps { has_absent_device: true, ..none }, [1, 1, 1, 1]),
            (incomplete, [3, 3, 1, 3]),
            (Gaps { has_absent_device: true, ..incomplete }, [3, 3, 1, 3]),
            (Gaps { has_unreadable_input: true, ..incomplete }, [2, 2, 2, 2]),
        ] {
            let replies = [Reply::Yes, Reply::No, Reply::Failed, Reply::Unknown];
            assert_eq!(replies.map(|reply| Exit::of(reply, gaps) as u8), codes, "{gaps:?}");
        }
    }
}
