//! Telling the model what became of a job that its call started.

use toolgate_core::{Content, ToolResult};
use toolgate_upstream::JobEnd;

const MAY_STILL_FINISH: &str = "The job was started and may still finish, so do not send the request again.";

/// `result` is made of the reply that came with `end`.
pub(crate) fn explain(mut result: ToolResult, end: JobEnd) -> ToolResult {
    result.is_error |= !matches!(end, JobEnd::Done | JobEnd::Elsewhere);
    let note = match end {
        JobEnd::Done => return result,
        JobEnd::Failed => "The job has failed, or was cancelled.".to_owned(),
        JobEnd::Elsewhere => {
            format!("{MAY_STILL_FINISH} The API points to another origin, which the gateway does not ask.")
        }
        JobEnd::Refused => format!("{MAY_STILL_FINISH} This error is what the API answered when asked about the job."),
        JobEnd::Unfinished(cause) => {
            format!("{MAY_STILL_FINISH} {cause} The gateway has stopped waiting, and shows the API's first reply.")
        }
    };
    result.content.push(Content::Note(note));
    result
}
