//! The report for a terminal.

use std::fmt::Write as _;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use gguf_exact::Escaped;
use itertools::Itertools;

use super::{Report, Row};
use crate::Grade;
use crate::words::{some_of, thousands};

const SHOWN_SURPRISES: usize = 20;
/// Findings beyond these are only named.
const SHOWN_EXAMPLES: usize = 12;

/// Whether text is coloured.
#[derive(Clone, Copy)]
struct Paint(bool);

impl Paint {
    fn bold(self) -> Style {
        if self.0 { Style::new().bold() } else { Style::new() }
    }

    fn grade(self, grade: Grade) -> Style {
        match grade {
            _ if !self.0 => Style::new(),
            Grade::Exact => AnsiColor::Green.on_default(),
            Grade::Close => AnsiColor::Cyan.on_default(),
            Grade::Edge => AnsiColor::Yellow.on_default(),
            Grade::Wrong => AnsiColor::Red.on_default().bold(),
        }
    }
}

impl Report {
    /// The headline, the grid, the findings, the notes and the conclusion.
    pub fn text(&self) -> String {
        let mut text = Vec::new();
        self.write(&mut text, Paint(false)).expect("memory can be written to");
        String::from_utf8_lossy(&text).into_owned()
    }

    /// Writes the same with colours.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write(out, Paint(true))
    }

    fn write(&self, out: &mut dyn Write, paint: Paint) -> io::Result<()> {
        let (bold, bad) = (paint.bold(), paint.grade(Grade::Wrong));
        writeln!(out, "{bold}{}{bold:#}\nTested: {}", self.headline(), Escaped::new(&self.subject))?;
        self.write_grid(out, paint)?;
        let unsupported = self.unsupported();
        unsupported
            .iter()
            .enumerate()
            .try_for_each(|(index, line)| writeln!(out, "{}{line}", if index == 0 { "\n" } else { "" }))?;
        // With a list of known failures, only what departs from it is news.
        let news = self.surprises().map(|_| self.findings_among(|outcome| self.objects_to(outcome)));
        for (index, finding) in news.as_deref().unwrap_or_else(|| self.findings()).iter().enumerate() {
            let style = paint.grade(finding.grade);
            writeln!(
                out,
                "\n{style}[{}] {}{style:#} ({})",
                finding.grade,
                Escaped::new(&finding.title),
                finding.cause
            )?;
            writeln!(out, "  in {}", Escaped::new(&some_of(&finding.trials, 4)))?;
            if index < SHOWN_EXAMPLES && (finding.grade > self.policy.allow) {
                finding.example.lines().try_for_each(|line| writeln!(out, "    {line}"))?;
            }
            finding.rerun.iter().try_for_each(|command| writeln!(out, "  rerun: {}", Escaped::new(command)))?;
        }
        for (index, note) in self.notes().iter().enumerate() {
            writeln!(out, "{}note: {note}", if index == 0 { "\n" } else { "" })?;
        }
        if let Some(changes) = self.blessed() {
            writeln!(
                out,
                "\n{bold}{}{bold:#}",
                if changes.is_empty() { "The list is unchanged" } else { "Changes to the list" }
            )?;
            changes.iter().try_for_each(|change| writeln!(out, "  {change}"))?;
        }
        if let Some(surprises @ [_, ..]) = self.surprises() {
            writeln!(out, "\n{bad}Departures from the list of known failures{bad:#} (`--bless` updates it)")?;
            surprises.iter().take(SHOWN_SURPRISES).try_for_each(|surprise| writeln!(out, "  {surprise}"))?;
            if surprises.len() > SHOWN_SURPRISES {
                writeln!(out, "  and {} more", surprises.len() - SHOWN_SURPRISES)?;
            }
        }
        let style = paint.grade(if self.passed() { Grade::Exact } else { Grade::Wrong });
        writeln!(out, "\n{style}{}{style:#}", self.conclusion())
    }

    fn write_grid(&self, out: &mut dyn Write, paint: Paint) -> io::Result<()> {
        let tasks = self.grades().into_keys().collect_vec();
        let by_task = |row: &Row| tasks.iter().map(|task| row.grades.get(task).copied()).collect();
        self.write_table(
            out,
            paint,
            "Type",
            &tasks.iter().map(ToString::to_string).collect_vec(),
            &self.rows_by_type(),
            &by_task,
        )?;
        self.write_table(out, paint, "Files", &["grade".into()], &self.rows_by_tier(), &|row| vec![row.grade])
    }

    fn write_table(
        &self,
        out: &mut dyn Write,
        paint: Paint,
        title: &str,
        columns: &[String],
        rows: &[Row],
        grades: &dyn Fn(&Row) -> Vec<Option<Grade>>,
    ) -> io::Result<()> {
        let is_used = |reference| rows.iter().any(|row| row.values[reference] > 0);
        let references = self.references.iter().filter(|(reference, _)| is_used(*reference));
        let references = references
            .map(|(reference, identity)| (reference, format!("{reference} {}", identity.version)))
            .collect_vec();
        if !rows.is_empty() {
            let (bold, tasks) = (paint.bold(), columns.iter().map(|name| format!("{name:<7} ")).join(""));
            let names = references.iter().map(|(_, name)| format!("{name:>11}  ")).join("");
            writeln!(out, "\n{bold}{title:<12}{tasks}{names}Trials{bold:#}")?;
        }
        for row in rows {
            let mut line = format!("{:<12}", row.name);
            for (name, grade) in columns.iter().zip(grades(row)) {
                let (style, width) = (grade.map(|grade| paint.grade(grade)).unwrap_or_default(), name.len().max(7));
                _ = write!(line, "{style}{:<width$}{style:#} ", grade.map_or("-", Into::into));
            }
            for (reference, name) in &references {
                let count = Some(row.values[*reference]).filter(|&count| count > 0).map_or("-".into(), thousands);
                _ = write!(line, "{count:>width$}  ", width = name.len().max(11));
            }
            writeln!(out, "{line}{}", row.result)?;
        }
        Ok(())
    }
}
