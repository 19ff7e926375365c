//! Polling. The call's own request is sent once, and every request after it is a GET within its origin.

use std::sync::Arc;
use std::time::Duration;

use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use tokio::time::{Instant, sleep, timeout_at};
use toolgate_core::Call;
use toolgate_core::failure::{Classify, Retry};
use toolgate_core::handler::Poll;
use toolgate_core::memory::Reservation;
use toolgate_core::settings::Period;
use url::Url;

use super::signs::{AzureOperation, AzureStatus, Link, location, retry_after};
use crate::credential::Identity;
use crate::failure::{Effect, Failure};
use crate::masking::{mask, masked};
use crate::message::{Outgoing, Reply};
use crate::redirect::{point_at, within_origin};
use crate::{SendError, Upstream};

/// A poll that hangs is given up and sent again, so that it does not use up the time of the whole job.
const STATUS_TIMEOUT: Period = Period::seconds(30);
/// `Retry-After: 0` must not make the gateway ask without a pause.
const MIN_RETRY_AFTER: Duration = Duration::from_secs(1);
/// A 401, 404 or 500 may pass, or be the API's last word. It is taken for that once it has come so often in a row.
const MAX_DOUBTFUL_REPLIES: usize = 3;
/// How the names of headers begin that would make a poll a write, another job, or a request for less than all.
const NOT_IN_POLLS: [&str; 7] =
    ["content-", "if-", "range", "prefer", "repeatability-", "x-http-method", "x-method-override"];

/// How following a job has ended, and so what the reply beside it is.
pub enum JobEnd {
    /// The reply is the result, or the call has started no job.
    Done,
    /// The reply says that the job has failed.
    Failed,
    /// The reply is the call's own or that to a poll, and points to another origin.
    Elsewhere,
    /// The reply is the API's refusal of a poll.
    Refused,
    /// The gateway has stopped asking, for the reason given. The reply is the call's own.
    Unfinished(String),
}

impl Upstream {
    /// Like [`Upstream::send`], and follows a job that the call starts. The call's timeout bounds the whole.
    pub async fn send_and_poll(
        &self,
        mut request: Outgoing,
        base_url: &str,
        call: Call<'_>,
        poll: &Poll<'_>,
    ) -> Result<(Reply, JobEnd), SendError> {
        let timeout = self.timeout_of(call);
        let deadline = Instant::now() + timeout.0;
        let headers = headers_for_polls(&request.headers);
        let (first, secrets) = self.send_unmasked(&mut request, base_url, call).await?;
        let mut job = Job { upstream: self, call, poll, request, headers, secrets, deadline, obstacle: None };
        let (last, end) = match timeout_at(deadline, job.follow(&first)).await {
            // By itself, such a redirect would say that the call's request has not run.
            Ok(Ok((Some(last), _))) if matches!(last.status.as_u16(), 301 | 302 | 307 | 308) => {
                (Some(last), JobEnd::Elsewhere)
            }
            Ok(Ok((last, end))) => (last, end),
            Ok(Err(Stop::Refused(reply))) => (Some(*reply), JobEnd::Refused),
            Ok(Err(Stop::Failed(cause))) => (None, JobEnd::Unfinished(cause)),
            Ok(Err(Stop::OutOfTime)) | Err(_) => {
                let obstacle = job.obstacle.map(|cause| format!(" At the last poll, {cause}.")).unwrap_or_default();
                (None, JobEnd::Unfinished(format!("It takes longer than the timeout of {timeout}.{obstacle}")))
            }
        };
        Ok((masked(last.unwrap_or(first), &job.secrets), end))
    }
}

struct Job<'a> {
    upstream: &'a Upstream,
    call: Call<'a>,
    poll: &'a Poll<'a>,
    /// The call's own, as it was sent.
    request: Outgoing,
    headers: HeaderMap,
    /// Those of all requests so far.
    secrets: Vec<Arc<str>>,
    deadline: Instant,
    /// Why the last poll did not tell how the job stands.
    obstacle: Option<String>,
}

/// Why polling stops before the job has ended.
enum Stop {
    Refused(Box<Reply>),
    Failed(String),
    OutOfTime,
}

/// The reply to a poll.
struct Answer {
    reply: Reply,
    /// Whether it came by way of a 303, which points from a job to its result.
    is_result: bool,
}

/// The last reply is absent where the call's own stands.
type Outcome = Result<(Option<Reply>, JobEnd), Stop>;

impl Job<'_> {
    async fn follow(&mut self, first: &Reply) -> Outcome {
        let Some(link) = Link::of(first) else { return Ok((None, JobEnd::Done)) };
        let (Link::Status(target) | Link::AzureOperation(target) | Link::Result(target)) = link;
        match (link, within_origin(&self.request.url, target)) {
            (Link::Result(_), None) => Ok((None, JobEnd::Done)),
            (_, None) => Ok((None, JobEnd::Elsewhere)),
            (Link::Result(_), Some(url)) => self.fetch_result(&url).await,
            (Link::Status(_), Some(url)) => self.follow_status(url, first).await,
            (Link::AzureOperation(_), Some(url)) => self.follow_azure(&url, first).await,
        }
    }

    async fn follow_status(&mut self, mut url: Url, first: &Reply) -> Outcome {
        let mut pause = self.pause_after(first);
        let room = RoomBefore::now();
        loop {
            self.wait(pause, &room).await?;
            let Answer { reply, is_result } = self.get(&url, STATUS_TIMEOUT).await?;
            let is_accepted = reply.status == StatusCode::ACCEPTED;
            let has_left = reply.status.is_redirection() || (is_result && !is_accepted);
            if has_left || self.until(&reply).await.unwrap_or(!is_accepted) {
                return Ok((Some(reply), JobEnd::Done));
            }
            if is_accepted && let Some(next) = location(&reply).and_then(|next| within_origin(url.as_str(), next)) {
                url = next;
            }
            pause = self.pause_after(&reply);
        }
    }

    async fn follow_azure(&mut self, url: &Url, first: &Reply) -> Outcome {
        let mut pause = self.pause_after(first);
        let room = RoomBefore::now();
        loop {
            self.wait(pause, &room).await?;
            let Answer { reply, is_result } = self.get(url, STATUS_TIMEOUT).await?;
            if is_result || reply.status.is_redirection() {
                return Ok((Some(reply), JobEnd::Done));
            }
            let operation = AzureOperation::of(&reply);
            let has_ended = match operation.status() {
                Some(AzureStatus::Failed) => return Ok((Some(reply), JobEnd::Failed)),
                Some(AzureStatus::Succeeded) => match self.azure_resource(&operation, first) {
                    Some(resource) if resource != *url => return self.fetch_result(&resource).await,
                    _ => true,
                },
                Some(AzureStatus::Running) => self.until(&reply).await.unwrap_or(false),
                None => self.until(&reply).await.unwrap_or(reply.status != StatusCode::ACCEPTED),
            };
            if has_ended {
                return Ok((Some(reply), JobEnd::Done));
            }
            pause = self.pause_after(&reply);
        }
    }

    /// Where the result of an operation that has succeeded is, unless the operation itself holds it.
    fn azure_resource(&self, operation: &AzureOperation, first: &Reply) -> Option<Url> {
        let link = match (&self.request.method, &operation.resource_location) {
            (&Method::DELETE, _) => return None,
            (_, Some(link)) => link,
            (&Method::PUT | &Method::PATCH, None) => &self.request.url,
            (_, None) => location(first)?,
        };
        within_origin(&self.request.url, link)
    }

    async fn fetch_result(&mut self, url: &Url) -> Outcome {
        let room = RoomBefore::now();
        loop {
            let reply = self.get(url, self.upstream.timeout_of(self.call)).await?.reply;
            if reply.status != StatusCode::ACCEPTED {
                return Ok((Some(reply), JobEnd::Done));
            }
            let pause = self.pause_after(&reply);
            drop(reply);
            self.wait(pause, &room).await?;
        }
    }

    /// `None` without a condition. One that cannot be evaluated does not hold, as a running job may lack its fields.
    async fn until(&mut self, reply: &Reply) -> Option<bool> {
        // The condition's error may quote the body.
        match self.poll.until?.holds(mask(reply.body.clone(), &self.secrets)).await {
            Ok(holds) => Some(holds),
            Err(cause) => {
                tracing::debug!(server = self.call.server, tool = self.call.name, "`until` has no answer: {cause}");
                self.obstacle = Some("the condition `until` could not be evaluated on the reply".into());
                Some(false)
            }
        }
    }

    /// Reads `url`, as often as it takes to get past failures that may pass.
    async fn get(&mut self, url: &Url, timeout: Period) -> Result<Answer, Stop> {
        let room = RoomBefore::now();
        let mut doubtful_replies = 0;
        loop {
            let (obstacle, pause) = match self.get_once(url, timeout).await {
                Ok(answer) if answer.reply.status.as_u16() < 400 => {
                    self.obstacle = None;
                    return Ok(answer);
                }
                Ok(Answer { reply, .. }) => {
                    match reply.status.as_u16() {
                        408 | 429 | 502..=504 => doubtful_replies = 0,
                        401 | 404 | 500 if doubtful_replies + 1 < MAX_DOUBTFUL_REPLIES => doubtful_replies += 1,
                        _ => return Err(Stop::Refused(Box::new(reply))),
                    }
                    (format!("the API answered {}", reply.status.as_u16()), self.pause_after(&reply))
                }
                Err(error) if may_pass(&error) => (cause(&error), self.poll.every),
                Err(error) => return Err(Stop::Failed(format!("At a poll, {}.", cause(&error)))),
            };
            self.obstacle = Some(obstacle);
            self.wait(pause, &room).await?;
        }
    }

    /// It bypasses the circuit breaker: a job that is under way is not given up because other calls fail.
    async fn get_once(&mut self, url: &Url, timeout: Period) -> Result<Answer, SendError> {
        let identity = Identity::from(self.call);
        let mut request = Outgoing { headers: self.headers.clone(), ..Outgoing::new(Method::GET, "") };
        // A job can outlast a token, so each poll asks for the credential anew.
        let secrets = self.upstream.prepare(&mut request, identity, self.call.trace).await?;
        point_at(&mut request, url.clone());
        for secret in &secrets {
            if !self.secrets.contains(secret) {
                self.secrets.push(secret.clone());
            }
        }
        let failed = |failure| SendError::Failed { failure, effect: Effect::Read };
        let reply = self.upstream.exchange(&mut request, identity, timeout).await.map_err(failed)?;
        if reply.cut_after.is_some() {
            return Err(failed(Failure::TimedOut(timeout)));
        }
        if reply.status == StatusCode::UNAUTHORIZED {
            self.upstream.drop_refused_token(identity, &secrets);
        }
        Ok(Answer { reply, is_result: request.has_seen_other })
    }

    fn pause_after(&self, reply: &Reply) -> Duration {
        retry_after(reply).map_or(self.poll.every, |pause| pause.max(MIN_RETRY_AFTER.min(self.poll.every)))
    }

    async fn wait(&self, pause: Duration, room: &RoomBefore) -> Result<(), Stop> {
        room.restore();
        if pause >= self.deadline.saturating_duration_since(Instant::now()) {
            return Err(Stop::OutOfTime);
        }
        sleep(pause).await;
        Ok(())
    }
}

/// What the call had reserved before its polls. Each reply reserves more, which would add up over a long job.
struct RoomBefore(Option<(Reservation, usize)>);

impl RoomBefore {
    fn now() -> Self {
        Self(Reservation::current().map(|reservation| (reservation.clone(), reservation.used())))
    }

    fn restore(&self) {
        if let Some((reservation, bytes)) = &self.0 {
            let _ = reservation.try_resize(*bytes);
        }
    }
}

/// The call's headers go along, since one may name the tenant. Those about its body or its effect do not.
fn headers_for_polls(of_call: &HeaderMap) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in of_call {
        let text = name.as_str();
        if !NOT_IN_POLLS.iter().any(|start| text.starts_with(start)) && !text.contains("idempotency") {
            headers.append(name, value.clone());
        }
    }
    // A job's status is JSON even where its result is not.
    if !headers.get(ACCEPT).and_then(|value| value.to_str().ok()).is_some_and(|types| types.contains("json")) {
        headers.insert(ACCEPT, HeaderValue::from_static("*/*"));
    }
    headers
}

fn may_pass(error: &SendError) -> bool {
    let is_unusable =
        matches!(error, SendError::Failed { failure: Failure::TooLarge(_) | Failure::Undecodable(_), .. });
    !is_unusable && error.retry() != Retry::Useless
}

/// The error's own text would say that nothing was sent, which is not true of the call.
fn cause(error: &SendError) -> String {
    match error {
        SendError::NotSent(error) => error.to_string(),
        SendError::Failed { failure, .. } => format!("the API {failure}"),
    }
}
