//! What a reply says about a job: where to ask, when, and how it stands.

use std::time::Duration;

use http::header::{LOCATION, RETRY_AFTER};
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde::Deserialize;

use crate::message::Reply;

/// Where the reply to a call says to go on.
pub(super) enum Link<'a> {
    /// It answers 202 while the job runs.
    Status(&'a str),
    /// It answers with an [`AzureOperation`].
    AzureOperation(&'a str),
    Result(&'a str),
}

impl<'a> Link<'a> {
    pub fn of(reply: &'a Reply) -> Option<Self> {
        // Azure also answers 200 or 201 for a resource that is still being made.
        if reply.status.is_success()
            && let Some(link) =
                text(&reply.headers, "azure-asyncoperation").or(text(&reply.headers, "operation-location"))
        {
            return Some(Self::AzureOperation(link));
        }
        match reply.status {
            StatusCode::ACCEPTED => location(reply).map(Self::Status),
            StatusCode::SEE_OTHER => location(reply).map(Self::Result),
            _ => None,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AzureOperation {
    status: Option<String>,
    pub resource_location: Option<String>,
}

pub(super) enum AzureStatus {
    Running,
    Succeeded,
    Failed,
}

impl AzureOperation {
    pub fn of(reply: &Reply) -> Self {
        serde_json::from_slice(&reply.body).unwrap_or_default()
    }

    /// Services have words of their own, such as `ValidationFailed`, `cancelled` and `partiallyCompleted`.
    pub fn status(&self) -> Option<AzureStatus> {
        let status = self.status.as_ref()?.to_ascii_lowercase();
        let ends_with_any = |words: &[&str]| words.iter().any(|word| status.ends_with(word));
        Some(if ends_with_any(&["failed", "canceled", "cancelled"]) {
            AzureStatus::Failed
        } else if ends_with_any(&["succeeded", "completed"]) {
            AzureStatus::Succeeded
        } else {
            AzureStatus::Running
        })
    }
}

pub(super) fn location(reply: &Reply) -> Option<&str> {
    text(&reply.headers, LOCATION.as_str())
}

/// The header has seconds or a date.
pub(super) fn retry_after(reply: &Reply) -> Option<Duration> {
    let value = text(&reply.headers, RETRY_AFTER.as_str())?;
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = DateTimeParser::new().parse_timestamp(value).ok()?;
    Some(date.duration_since(Timestamp::now()).try_into().unwrap_or_default())
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok().filter(|text| !text.is_empty())
}
