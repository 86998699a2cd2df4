//! The formats that `--format` takes.

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Text,
    Flat,
    Table,
    Csv,
    Json,
    Prometheus,
}

/// Returns the names of the formats, separated by commas.
pub fn list(formats: &[Format]) -> String {
    formats.iter().map(|format| format!("{format:?}").to_lowercase()).collect::<Vec<_>>().join(", ")
}
