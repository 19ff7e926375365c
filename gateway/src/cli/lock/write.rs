//! `toolgate lock`: writing the lock file.

use std::process::ExitCode;

use super::survey::{LockArguments, Survey};
use crate::catalogue::lock::LockedSources;
use crate::cli::{CommandResult, counted, say};

pub async fn lock(arguments: LockArguments) -> CommandResult {
    let Survey { path, current, .. } = Survey::take(arguments).await?;
    current.write(&path)?;
    let sources = current.servers.values().flat_map(LockedSources::values);
    let tools = sources.map(|source| source.tools.len()).sum();
    say!("{}: {} of {}", path.display(), counted(tools, "tool"), counted(current.servers.len(), "server"));
    Ok(ExitCode::SUCCESS)
}
