//! [`Reservation`], an entry in the list of commands that have reserved a GPU.

/// A reservation of a GPU by a command that `gpuq pick` started, or by `gpuq test`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reservation {
    /// The command's process ID, or `None` if the command runs in another container.
    pub pid: Option<u32>,
    /// The name of the user who made the reservation, or the numeric user ID if the user has no name.
    pub user: Option<String>,
    /// The program's name.
    pub name: Option<String>,
    /// Whether no other command may share the GPU.
    pub exclusive: bool,
    /// Whether the process that took the snapshot runs under this reservation, and may therefore use the GPU.
    pub inherited: bool,
}
