//! Choosing the workloads to run, and printing their figures as Markdown tables.

use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use futures_util::FutureExt;

/// A workload's cells, or why it was skipped.
pub type Row = Result<Vec<String>, Skipped>;

/// A workload cannot run on this machine.
pub struct Skipped {
    needs: &'static str,
}

impl Skipped {
    pub fn needs(needs: &'static str) -> Self {
        Self { needs }
    }
}

/// Skips the workload unless `program` is on `PATH`.
pub fn require_program(program: &'static str) -> Result<(), Skipped> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    if std::env::split_paths(&path).any(|folder| folder.join(program).is_file()) {
        Ok(())
    } else {
        Err(Skipped::needs(program))
    }
}

pub struct Report {
    filters: Vec<String>,
    title: &'static str,
    /// The table's heading. It is printed with the first row, so that a table without selected rows prints nothing.
    head: Option<String>,
    started: Instant,
    run: usize,
    failed: usize,
}

impl Report {
    pub fn new(filters: Vec<String>) -> Self {
        let filters = filters.iter().map(|filter| filter.to_lowercase()).collect();
        Self { filters, title: "", head: None, started: Instant::now(), run: 0, failed: 0 }
    }

    pub fn table(&mut self, title: &'static str, columns: &[&str]) {
        let names = columns.join(" | ");
        let alignments = "--:|".repeat(columns.len());
        self.title = title;
        self.head = Some(format!("\n### {title}\n\n| Workload | {names} |\n|---|{alignments}"));
    }

    /// Runs a workload if a filter is part of `<title>: <name>`. One that fails does not stop the others.
    pub async fn row(&mut self, name: &str, workload: impl Future<Output = Row>) {
        let full_name = format!("{}: {name}", self.title).to_lowercase();
        if !self.filters.is_empty() && !self.filters.iter().any(|filter| full_name.contains(filter)) {
            return;
        }
        if let Some(head) = self.head.take() {
            println!("{head}");
        }
        self.run += 1;
        let cells = match AssertUnwindSafe(Box::pin(workload)).catch_unwind().await {
            Ok(Ok(cells)) => cells.join(" | "),
            Ok(Err(skipped)) => format!("skipped: needs {}", skipped.needs),
            Err(_) => {
                self.failed += 1;
                "failed".into()
            }
        };
        println!("| {name} | {cells} |");
    }

    pub fn finish(self) -> ExitCode {
        eprintln!("\n{} workloads in {}, of which {} failed", self.run, time(self.started.elapsed()), self.failed);
        if self.run > 0 && self.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

/// With commas between the thousands.
pub fn count(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

pub fn time(duration: Duration) -> String {
    scaled(duration.as_secs_f64() * 1e6, 1000.0, &["µs", "ms", "s"])
}

pub fn size(bytes: usize) -> String {
    scaled(bytes as f64 / 1024.0, 1024.0, &["KiB", "MiB", "GiB"])
}

/// Writes `value`, which is in the first of `units`, in the largest unit that keeps it at 1 or more.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = if value < 100.0 { 1 } else { 0 };
    format!("{value:.decimals$} {}", units[unit])
}
