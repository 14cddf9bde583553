//! The report for a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use ggufcheck_reference::Reference;
use itertools::Itertools;

use super::findings::some_of;
use super::table::thousands;
use super::{Report, Row};
use crate::Outcome;

const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default().bold();
const BOLD: Style = Style::new().bold();
const SHOWN_SURPRISES: usize = 20;
/// Of each end of a long text.
const SHOWN_LINES: usize = 5;

/// Text from a file or an adapter, with whatever a terminal would act on escaped. Line ends stay.
pub fn printable(text: &str) -> String {
    let plain = |character: &char| matches!(character, '\n' | '\\' | '"' | '\'');
    text.chars()
        .map(|character| if plain(&character) { character.into() } else { character.escape_debug().to_string() })
        .collect()
}

/// A failure in full: what differs, the block with its fields decoded, and what the subject printed.
pub fn describe(outcome: &Outcome) -> String {
    let mut lines = vec![format!("{}: {}", outcome.trial, both_ends(&outcome.status.to_string()))];
    let first = outcome.status.mismatch().and_then(|mismatch| mismatch.first.as_ref());
    if let Some((ty, first)) = outcome.ty.zip(first).filter(|(_, first)| !first.block_bytes.is_empty()) {
        lines.push(format!("{ty} is {}", ty.formula()));
        for field in ty.fields() {
            let item = first.lane * field.count / ty.block_len();
            let show = |item| field.show(&first.block_bytes, item);
            lines.push(match field.count {
                1 => format!("  {} = {}", field.name, show(0)),
                _ if matches!(field.kind, gguf_exact::Kind::Trits) => {
                    format!("  {} = {}", field.name, (0..field.count).map(show).join(" "))
                }
                2..=16 => {
                    format!("  {}[{item}] = {}, of {}", field.name, show(item), (0..field.count).map(show).join(" "))
                }
                _ => format!("  {}[{item}] = {}", field.name, show(item)),
            });
        }
        lines.push(format!("  block = {}", hex::encode(&first.block_bytes)));
    }
    lines.extend(both_ends(&outcome.output).lines().map(|line| format!("| {line}")));
    printable(&lines.iter().flat_map(|part| part.lines()).map(|line| format!("{line:.700}")).join("\n"))
}

fn both_ends(text: &str) -> String {
    let mut lines = text.lines().collect_vec();
    if lines.len() > 2 * SHOWN_LINES + 1 {
        lines.splice(SHOWN_LINES..lines.len() - SHOWN_LINES, ["..."]);
    }
    lines.join("\n")
}

impl Report {
    /// Writes the tables, the notes, the failures and the conclusion, with colours.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{BOLD}{}{BOLD:#}", printable(&self.subject))?;
        let mut notes = self.notes();
        if self.must_be_whole || self.outcomes.iter().any(|outcome| outcome.status.is_verdict()) {
            self.write_table(out, "Type", &self.rows_by_type())?;
            self.write_table(out, "Files", &self.rows_by_tier())?;
        } else {
            // No file got a verdict, and all that there is to say is why.
            notes.retain(|note| note.contains("skipped: "));
        }
        for (index, note) in notes.iter().enumerate() {
            writeln!(out, "{}note: {}", if index == 0 { "\n" } else { "" }, printable(note))?;
        }
        // With a list of known failures, only what departs from it is news.
        let is_news = |outcome: &Outcome| self.surprises.is_none() || self.surprise_of(outcome).is_some();
        for finding in self.findings_among(is_news) {
            writeln!(out, "\n{BAD}{}{BAD:#}", printable(&finding.title))?;
            writeln!(out, "  in {}", printable(&some_of(finding.trials.iter(), 6)))?;
            finding.example.lines().try_for_each(|line| writeln!(out, "    {line}"))?;
            finding.rerun.iter().try_for_each(|command| writeln!(out, "  rerun: {}", printable(command)))?;
        }
        if let Some(surprises) = self.surprises.as_ref().filter(|surprises| !surprises.is_empty()) {
            writeln!(out, "\n{BAD}Departures from the list of known failures{BAD:#} (`--bless` updates it)")?;
            surprises.iter().take(SHOWN_SURPRISES).try_for_each(|surprise| writeln!(out, "  {surprise}"))?;
            if surprises.len() > SHOWN_SURPRISES {
                writeln!(out, "  and {} more", surprises.len() - SHOWN_SURPRISES)?;
            }
        }
        let style = if self.passed() { GOOD } else { BAD };
        writeln!(out, "\n{style}{}{style:#}", self.conclusion())
    }

    fn write_table(&self, out: &mut dyn Write, title: &str, rows: &[Row]) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let [ggml, gguf_py] =
            Reference::ALL.map(|reference| format!("{reference} {}", self.references[&reference].version));
        writeln!(out, "\n{BOLD}{title:<12}{ggml:>14}{gguf_py:>17}  Trials{BOLD:#}")?;
        // Types that are not supported at all share a line.
        let (untried, tried): (Vec<_>, Vec<_>) = rows.iter().partition(|row| {
            row.tally.values == 0 && row.tally.bad() == 0 && row.tally.unsupported > 0 && title == "Type"
        });
        for Row { name, tally, result, values } in tried {
            let [ggml, gguf_py] = Reference::ALL
                .map(|reference| if values[&reference] == 0 { "-".into() } else { thousands(values[&reference]) });
            let style = if tally.bad() > 0 { BAD } else { GOOD };
            writeln!(out, "{name:<12}{ggml:>14}{gguf_py:>17}  {style}{result}{style:#}")?;
        }
        if !untried.is_empty() {
            writeln!(out, "Unsupported: {}", untried.iter().map(|row| &row.name).format(", "))?;
        }
        Ok(())
    }
}
