//! Deciding whether a main file is adopted, from its plans and its local specs alone.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::join_all;
use tokio::runtime::Handle;
use toolgate_core::files::Stamp;

use super::building::Builder;
use super::tracked::{Standing, Tracked, TrackedServers};
use super::waiting::{Wait, catch_up, distinct_feeds, wait_at_most};
use crate::load::error::LoadError;
use crate::load::feeds::Feed;
use crate::load::validate::Globals;
use crate::state::Origin;

const MAX_REPORTED_PROBLEMS: usize = 20;
const READ_TIMEOUT: Duration = Duration::from_secs(2);

/// Refuses `planned` if one of the main file's own servers is newly wrong for a reason that waiting would not cure.
/// It then adds to `files` those whose change could cure it.
///
/// A server that takes longer to load than `wait` allows is not judged. Its problems then affect only itself.
pub fn judge(
    planned: &mut TrackedServers,
    running: &TrackedServers,
    globals: &Globals,
    builder: &mut Builder,
    wait: Wait,
    files: &mut Vec<Stamp>,
) -> Result<(), LoadError> {
    let deciding: Vec<&Tracked> = planned.values().filter(|tracked| decides(tracked, running)).collect();
    let feeds = distinct_feeds(deciding.iter().copied());
    Handle::current().block_on(async { tokio::join!(read_specs(&feeds, wait), catch_up(&feeds)) });

    // These are taken first, so that a spec which loads in between shows as a change.
    let mut spec_files: HashMap<Arc<str>, Vec<Stamp>> = HashMap::default();
    for tracked in deciding {
        spec_files.insert(tracked.definition.id.clone(), tracked.feeds().flat_map(Feed::files).collect());
    }
    builder.assemble(planned, |id| spec_files.contains_key(id), globals, wait);

    let mut problems = Vec::new();
    for (id, tracked) in planned.iter() {
        let Some(spec_files) = spec_files.remove(id) else { continue };
        if let Some(problem) = &tracked.problem
            && !is_spec_to_blame(tracked, running.get(id))
        {
            problems.push(problem.clone());
            files.extend(spec_files);
            files.extend(tracked.files());
        }
    }
    if problems.is_empty() {
        return Ok(());
    }
    problems.truncate(MAX_REPORTED_PROBLEMS);
    Err(LoadError::new(problems.join("\n")))
}

async fn read_specs(feeds: &[&Feed], wait: Wait) {
    let all_read = join_all(feeds.iter().map(|feed| feed.read_files()));
    if wait == Wait::Brief {
        wait_at_most(READ_TIMEOUT, all_read).await;
    } else {
        all_read.await;
    }
}

/// Whether a problem of this server would be the fault of the main file's change.
fn decides(tracked: &Tracked, running: &TrackedServers) -> bool {
    let definition = &tracked.definition;
    let is_in_main_file =
        matches!(definition.origin.home(), Origin::Main(_) | Origin::CommandLine | Origin::Template(_));
    let keeps_its_plan = tracked.plan.is_some() && !tracked.is_new();
    let was_wrong_before = running.get(&definition.id).is_some_and(|old| {
        let is_no_worse = old.definition.config == definition.config || old.served.is_none();
        (old.problem.is_some() && is_no_worse) || old.has_lost_secret()
    });
    is_in_main_file && !keeps_its_plan && !was_wrong_before && !tracked.has_remote_feed()
}

/// Whether the server's problem lies with a spec that the change has left where it was. That holds up no new rule.
fn is_spec_to_blame(tracked: &Tracked, old: Option<&Tracked>) -> bool {
    if tracked.standing == Standing::Whole {
        return true;
    }
    let (Some(old), Ok(config)) = (old, &tracked.definition.config) else { return false };
    let Ok(old_config) = &old.definition.config else { return false };
    let has_same_specs = config.sources.iter().all(|new| old_config.sources.iter().any(|old| new.has_tools_of(old)));
    let was_stale = old.problem.is_some() && tracked.plan.is_some();
    has_same_specs && (tracked.standing == Standing::WithKnownTools || was_stale)
}
