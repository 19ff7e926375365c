//! Deciding whether a main file is adopted, from its plans and its local specs alone.

use futures_util::future::join_all;
use tokio::runtime::Handle;
use toolgate_core::files::Stamp;

use super::tracked::{Servers, Tracked};
use super::waiting::{catch_up, distinct_feeds};
use crate::load::error::LoadError;
use crate::state::Origin;

const MAX_REPORTED_PROBLEMS: usize = 20;

/// Refuses `planned` if one of the main file's own servers is newly wrong for a reason that waiting would not cure.
/// It then adds to `files` those whose change could cure it.
pub fn judge(planned: &mut Servers, running: &Servers, files: &mut Vec<Stamp>) -> Result<(), LoadError> {
    let mut deciding: Vec<&mut Tracked> = planned.values_mut().filter(|tracked| decides(tracked, running)).collect();
    let feeds = distinct_feeds(deciding.iter().map(|tracked| &**tracked));
    Handle::current().block_on(async {
        tokio::join!(join_all(feeds.iter().map(|feed| feed.read_files())), catch_up(&feeds));
    });

    let mut problems = Vec::new();
    for tracked in &mut deciding {
        // These are taken first, so that a spec which loads in between shows as a change.
        let spec_files: Vec<Stamp> = tracked.feeds().flat_map(|feed| feed.files()).collect();
        // No lock applies to a server without remote feeds.
        tracked.assemble(None);
        if let Some(problem) = &tracked.problem {
            problems.push(problem.clone());
            files.extend(spec_files);
            files.extend_from_slice(&tracked.files);
        }
    }
    if problems.is_empty() {
        return Ok(());
    }
    problems.truncate(MAX_REPORTED_PROBLEMS);
    Err(LoadError::new(problems.join("\n")))
}

/// Whether a problem of this server would be the fault of the main file's change.
fn decides(tracked: &Tracked, running: &Servers) -> bool {
    let definition = &tracked.definition;
    let is_in_main_file = matches!(definition.origin, Origin::Main(_) | Origin::CommandLine);
    let keeps_its_plan = tracked.plan.is_some() && !tracked.is_new();
    let was_wrong_before = running
        .get(&definition.id)
        .is_some_and(|old| old.problem.is_some() && old.definition.config == definition.config);
    is_in_main_file && !keeps_its_plan && !was_wrong_before && !tracked.has_remote_feed()
}
