//! `toolgate diff`: how the tools differ from the lock file.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::settings::Size;

use super::access::AccessReport;
use super::survey::{LockArguments, Survey};
use crate::catalogue::lock::{Difference, LockedSource, LockedSources, LockedTools, compare, listing_size};
use crate::cli::test::Suite;
use crate::cli::{CommandResult, counted, exit_code, printable, say};

pub async fn diff(arguments: LockArguments, tests: Option<PathBuf>) -> CommandResult {
    let mut access_report = None;
    if let Some(path) = tests {
        let (suite, _) = Suite::read(&path)?;
        access_report = Some(AccessReport::new(suite));
    }
    let Survey { path, locked, current, loaded } = Survey::take(arguments).await?;
    let Some(locked) = locked else {
        return Err(format!("there is no {}; write it with `toolgate lock`", path.display()).into());
    };
    let mut tool_report = ToolReport::default();
    let no_sources = LockedSources::new();
    let mut differing = 0;
    let ids: BTreeSet<&String> = locked.servers.keys().chain(current.servers.keys()).collect();
    for id in ids {
        let before = locked.servers.get(id).unwrap_or(&no_sources);
        let after = current.servers.get(id).unwrap_or(&no_sources);
        let mut lines = tool_report.describe_server(id, before, after);
        if lines.is_empty() {
            continue;
        }
        differing += 1;
        if let Some(access_report) = &mut access_report
            && let Ok((server, _)) = loaded.server(Some(id))
        {
            lines.extend(access_report.describe_server(&server, before, after).await);
        }
        say!("{}\n  {}", heading(id, before, after), printable(&lines.join("\n")).replace('\n', "\n  "));
    }
    if tool_report.comparisons.values().any(|comparison| comparison.difference.outdated_digests > 0) {
        eprintln!("note: some digests of sources are absent or old; run `toolgate lock` before upgrading toolgate");
    }
    if differing == 0 {
        say!("No difference from {}", path.display());
    } else {
        say!("{} different from {}", counted(differing, "server"), path.display());
    }
    Ok(exit_code(differing == 0))
}

fn heading(id: &str, before: &LockedSources, after: &LockedSources) -> String {
    if before.is_empty() {
        format!("{id} (new)")
    } else if after.is_empty() {
        format!("{id} (removed)")
    } else {
        id.to_owned()
    }
}

/// Describes the changes to tools. What tenants share is compared, and spelt out, only once.
#[derive(Default)]
struct ToolReport {
    comparisons: HashMap<ComparedTools, Comparison>,
    /// The key is the address of the tools.
    listing_sizes: HashMap<*const LockedTools, usize>,
    /// This stands for a source that only the other side has.
    absent_source: LockedSource,
}

/// Tenants that share their tools have them at the same address.
#[derive(PartialEq, Eq, Hash)]
struct ComparedTools {
    before: *const LockedTools,
    after: *const LockedTools,
}

struct Comparison {
    difference: Difference,
    /// The `<server>/<source>` under which the difference is spelt out.
    first_source_path: String,
}

impl ToolReport {
    /// Returns no lines if nothing has changed.
    fn describe_server(&mut self, id: &str, before: &LockedSources, after: &LockedSources) -> Vec<String> {
        let mut lines = Vec::new();
        let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
        for name in names {
            let old = before.get(name).unwrap_or(&self.absent_source);
            let new = after.get(name).unwrap_or(&self.absent_source);
            if old.prefix != new.prefix && !old.tools.is_empty() && !new.tools.is_empty() {
                lines.push(format!("~ the prefix of {name} is {:?}, and was {:?}", new.prefix, old.prefix));
            }
            let key = ComparedTools { before: Arc::as_ptr(&old.tools), after: Arc::as_ptr(&new.tools) };
            if let Some(earlier) = self.comparisons.get(&key) {
                if !earlier.difference.is_empty() {
                    lines.push(format!("~ {name} has changed as {} has", earlier.first_source_path));
                }
            } else {
                let difference = compare(&old.tools, &new.tools);
                lines.extend(describe_difference(&difference, old, new));
                self.comparisons.insert(key, Comparison { difference, first_source_path: format!("{id}/{name}") });
            }
        }
        if !lines.is_empty() {
            let old_size = self.listing_size(before);
            let new_size = self.listing_size(after);
            let growth = new_size as i64 - old_size as i64;
            lines.push(format!("the listing goes from {} to {} ({growth:+} bytes)", Size(old_size), Size(new_size)));
        }
        lines
    }

    fn listing_size(&mut self, sources: &LockedSources) -> usize {
        let mut total = 0;
        for LockedSource { prefix, tools } in sources.values() {
            let without_prefixes = self.listing_sizes.entry(Arc::as_ptr(tools)).or_insert_with(|| listing_size(tools));
            total += *without_prefixes + prefix.len() * tools.len();
        }
        total
    }
}

fn describe_difference(difference: &Difference, old: &LockedSource, new: &LockedSource) -> Vec<String> {
    let mut lines = Vec::new();
    for name in &difference.added {
        match new.tools.get(name).and_then(|tool| tool.endpoint()) {
            Some(endpoint) => lines.push(format!("+ {}{name} ({endpoint})", new.prefix)),
            None => lines.push(format!("+ {}{name}", new.prefix)),
        }
    }
    for name in &difference.removed {
        lines.push(format!("- {}{name}", old.prefix));
    }
    for tool in &difference.changed {
        let cause = if tool.has_same_source { " (its source is unchanged)" } else { "" };
        let change = format!("~ {}{}{cause}\n{}", new.prefix, tool.name, tool.details.join("\n"));
        lines.push(change.replace('\n', "\n    "));
    }
    lines
}
