//! Choosing the workloads to run, and printing their figures as Markdown tables.

use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use futures_util::FutureExt;

/// A workload's cells, or why it was skipped.
pub type Row = Result<Vec<String>, &'static str>;

pub struct Report {
    filters: Vec<String>,
    title: &'static str,
    /// Printed with the first row, so that a table that is filtered out leaves nothing.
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
        let (names, rule) = (columns.join(" | "), "--:|".repeat(columns.len()));
        (self.title, self.head) = (title, Some(format!("\n### {title}\n\n| Workload | {names} |\n|---|{rule}")));
    }

    /// Runs a workload if a filter is part of `<title>: <name>`. One that fails does not stop the others.
    pub async fn row(&mut self, name: &str, workload: impl Future<Output = Row>) {
        let full_name = format!("{}: {name}", self.title).to_lowercase();
        if !self.filters.is_empty() && !self.filters.iter().any(|filter| full_name.contains(filter)) {
            return;
        }
        self.head.take().inspect(|head| println!("{head}"));
        self.run += 1;
        let cells = match AssertUnwindSafe(Box::pin(workload)).catch_unwind().await {
            Ok(Ok(cells)) => cells.join(" | "),
            Ok(Err(reason)) => format!("skipped: {reason}"),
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
    scaled(duration.as_secs_f64() * 1e6, 1000.0, ["µs", "ms", "s"])
}

pub fn size(bytes: usize) -> String {
    scaled(bytes as f64 / 1024.0, 1024.0, ["KiB", "MiB", "GiB"])
}

fn scaled(value: f64, step: f64, units: [&str; 3]) -> String {
    let power = (0..2).find(|power| value < step.powi(power + 1)).unwrap_or(2);
    let value = value / step.powi(power);
    format!("{value:.*} {}", usize::from(value < 100.0), units[power as usize])
}
