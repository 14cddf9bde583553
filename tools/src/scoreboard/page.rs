//! The page and its picture, from what the peers' folders hold.

use anyhow::{Context, Result};
use gguf_exact::TensorType;
use ggufcheck_conformance::{Task, Tier};
use itertools::Itertools;
use serde::Serialize;

use super::peer::{PEERS, Peer};
use super::summary::{Cell, Summary};
use crate::docs::table;
use crate::generated::Files;

/// The peers that have a grade in one task.
#[derive(Serialize)]
struct Grid<'a> {
    task: Task,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    peer: &'a str,
    /// One for each type.
    cells: Vec<Option<Cell<'a>>>,
}

pub fn files() -> Result<Files> {
    let read = |peer: &Peer| serde_json::from_str(&peer.read(Summary::FILE)?).with_context(|| peer.file(Summary::FILE));
    let summaries: Vec<Summary> = PEERS.iter().map(read).try_collect()?;
    let grids = [Task::Dequantize, Task::Quantize, Task::Matmul].map(|task| Grid::of(task, &summaries));
    let notes = PEERS.iter().map(|peer| {
        let (name, notes, known) = (peer.name()?, peer.read("notes.md")?, peer.file("known.txt"));
        Ok(format!("### {name}\n\n{notes}\n[Every trial that does not pass](../{known})\n"))
    });
    let page = format!(
        include_str!("page.md"),
        grids = grids.iter().filter(|grid| !grid.rows.is_empty()).map(Grid::section).join("\n"),
        container = container(&summaries),
        notes = notes.collect::<Result<Vec<_>>>()?.join("\n"),
    );
    Ok([("docs/scoreboard.md".into(), page.into()), ("docs/scoreboard.svg".into(), picture(&grids)?.into())].into())
}

impl<'a> Grid<'a> {
    fn of(task: Task, summaries: &'a [Summary]) -> Self {
        let rows = PEERS.iter().zip(summaries).map(|(peer, summary)| Row {
            peer: peer.package,
            cells: TensorType::ALL.iter().map(|&ty| summary.cell(task, ty)).collect(),
        });
        Self { task, rows: rows.filter(|row| row.cells.iter().any(Option::is_some)).collect() }
    }

    fn has(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row.cells[column].is_some())
    }

    fn section(&self) -> String {
        let text = |cell: &Option<Cell>| {
            let Some(Cell { grade, in_reading }) = cell else { return "-".into() };
            let bold = if *grade == "wrong" { "**" } else { "" };
            format!("{bold}{grade}{bold}{}", if *in_reading { " (read)" } else { "" })
        };
        let types = TensorType::ALL.iter().enumerate().filter(|&(column, _)| self.has(column));
        let rows = types.map(|(column, ty)| {
            [ty.to_string()].into_iter().chain(self.rows.iter().map(|row| text(&row.cells[column]))).collect()
        });
        let heading = [""].into_iter().chain(self.rows.iter().map(|row| row.peer));
        format!("## The {} task\n\n{}", self.task, table(heading, rows))
    }
}

fn container(summaries: &[Summary]) -> String {
    let tiers = [Tier::MustAccept, Tier::MustReject, Tier::Disputed].map(|tier| tier.to_string());
    let row = |(peer, summary): (&Peer, &Summary)| {
        let cells = tiers.iter().map(|tier| summary.files.get(tier).cloned());
        [Some(peer.package.into())].into_iter().chain(cells).collect::<Option<_>>()
    };
    table([""].into_iter().chain(tiers.iter().map(String::as_str)), PEERS.iter().zip(summaries).filter_map(row))
}

fn picture(grids: &[Grid]) -> Result<String> {
    let grids = grids.iter().filter(|grid| !grid.rows.is_empty()).collect_vec();
    let shown = |&(column, _): &(usize, _)| grids.iter().any(|grid| grid.has(column));
    let types = TensorType::ALL.iter().map(|ty| ty.name()).enumerate().filter(shown).collect_vec();
    let lines: usize = grids.iter().map(|grid| grid.rows.len() + 1).sum();
    let context = minijinja::context! { grids => minijinja::value::Serde(grids), types, lines };
    Ok(minijinja::Environment::new().render_str(include_str!("picture.svg.j2"), context)? + "\n")
}
