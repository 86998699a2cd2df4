//! `gpuq topo`: a matrix of the links between GPUs, and of which GPUs can access each other's memory.

use std::collections::BTreeSet;

use serde::Serialize;

use super::answer::{Answer, pages};
use crate::cli::args::Format;
use crate::cli::render::{Output, grid};
use crate::{DeviceReport, Link, Snapshot, keys};

/// The suffix that a link gets for each state of peer access (yes, no or unknown), and the suffix's line in the legend.
const MARKS: [(Option<bool>, &str, &str); 3] = [
    (Some(true), "+", "the row's GPU can access the column's memory"),
    (Some(false), "-", "the row's GPU cannot access the column's memory"),
    (None, "~", "peer access is unknown: no runtime was queried for this pair"),
];

#[derive(Serialize)]
struct Matrix<'a> {
    host: Option<&'a str>,
    gpus: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    gpu: String,
    name: String,
    address: Option<String>,
    numa: Numa,
    /// The link to each GPU, in the order of the matrix's rows.
    links: Vec<Cell>,
    /// The link to each InfiniBand or RoCE adapter.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nics: Vec<Cell>,
}

#[derive(Serialize)]
struct Numa {
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpus: Option<String>,
}

#[derive(Serialize)]
struct Cell {
    to: String,
    link: String,
    /// Whether this row's GPU can access the other GPU's memory. `None` if that is unknown, or if both are the same
    /// GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    peer: Option<bool>,
    #[serde(skip)]
    kind: Link,
}

impl Cell {
    fn new(to: String, kind: Link) -> Cell {
        let link = if let Link::NvLink(links) = kind { format!("NV{links}") } else { kind.legend().0.into() };
        Cell { to, link, peer: None, kind }
    }
}

pub fn answer(snapshots: &[Snapshot], output: Output) -> Answer {
    let stdout = pages(snapshots, output, |snapshot| {
        let gpus = snapshot.gpus.iter().map(|gpu| row(snapshot, gpu)).collect();
        let matrix = Matrix { host: snapshot.host.name.as_deref(), gpus };
        if output.format == Format::Json { output.json(&matrix) } else { text(&matrix.gpus, output) }
    });
    Answer::new(stdout, snapshots.iter().any(|snapshot| !snapshot.gpus.is_empty()))
}

fn row(snapshot: &Snapshot, from: &DeviceReport) -> Row {
    let cell = |to: &DeviceReport| {
        let kind = Link::between(from, to);
        Cell { peer: from.can_access(to).filter(|_| kind != Link::Itself), ..Cell::new(to.label(), kind) }
    };
    Row {
        gpu: from.label(),
        name: from.title(),
        address: from.address().map(|address| address.to_string()),
        numa: Numa { node: from.get(keys::NUMA_NODE).ok(), cpus: from.get(keys::NUMA_CPUS).ok() },
        links: snapshot.gpus.iter().map(cell).collect(),
        nics: snapshot.host.nics.iter().map(|nic| Cell::new(nic.name.clone(), Link::to_nic(from, nic))).collect(),
    }
}

fn mark(cell: &Cell) -> &'static str {
    let found = MARKS.iter().find(|(peer, ..)| *peer == cell.peer && cell.kind != Link::Itself);
    found.map_or("", |(_, mark, _)| mark)
}

fn text(rows: &[Row], output: Output) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let name = |row: &Row| format!("GPU{}", row.gpu);
    let mut lines =
        vec![[vec![String::new()], rows.iter().map(name).collect(), vec!["NUMA".into(), "CPUs".into()]].concat()];
    lines[0].extend(rows[0].nics.iter().map(|cell| cell.to.clone()));
    for row in rows {
        let links = row.links.iter().map(|cell| format!("{}{}", cell.link, mark(cell)));
        let numa = [row.numa.node.map(|node| node.to_string()), row.numa.cpus.clone()];
        let numa = numa.map(|cell| cell.unwrap_or("unknown".into()));
        let nics = row.nics.iter().map(|cell| cell.link.clone());
        lines.push([name(row)].into_iter().chain(links).chain(numa).chain(nics).collect());
    }
    format!("{}\n{}", grid::table(lines, output), grid::table(legend(rows), output))
}

/// Returns the legend for the symbols that occur in the matrix: the link types from nearest to farthest, and then the
/// peer access marks.
fn legend(rows: &[Row]) -> Vec<[&'static str; 2]> {
    let cells = rows.iter().flat_map(|row| &row.links);
    let links: BTreeSet<Link> =
        cells.clone().chain(rows.iter().flat_map(|row| &row.nics)).map(|cell| cell.kind).collect();
    let marks = MARKS.iter().filter(|(_, shown, _)| cells.clone().any(|cell| mark(cell) == *shown));
    let mut legend: Vec<_> = links.into_iter().map(|link| link.legend().into()).collect();
    // NVLink connections share one legend line, regardless of their number of links.
    legend.dedup();
    legend.extend(marks.map(|&(_, mark, meaning)| [mark, meaning]));
    legend
}
