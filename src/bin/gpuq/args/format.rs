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
