//! The one client of the process, from its first line to its last.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use tokio::task::JoinSet;
use toolgate_core::Revision;

use super::lines::{Line, LineReader, write_to_stdout};
use crate::call::CallContext;
use crate::config::Limits;
use crate::identity::{AdmitError, Credentials};
use crate::mcp::session::Session;
use crate::mcp::{self, Answer, Exchange, Incoming, Message, Method, Outlet, RpcError, notices, outlet};
use crate::state::Gateway;
use crate::telemetry::Outcome;

/// At the end of input, calls that are still running get this long.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// Past this, input waits.
const MAX_CONCURRENT_MESSAGES: usize = 4096;
const NOTICES_RETRY_INTERVAL: Duration = Duration::from_secs(1);

struct Connection {
    gateway: Arc<Gateway>,
    server_id: String,
    /// Checked for every message.
    credentials: Credentials,
    session: Session,
    outlet: Outlet,
}

/// Serves until the end of input, or until `stop`, which cuts off the calls that are running.
pub async fn serve(
    gateway: Arc<Gateway>,
    server_id: String,
    credentials: Credentials,
    stop: impl Future<Output = ()>,
) -> Result<(), RpcError> {
    let session = Session::for_whole_process().await?;
    let (outlet, messages) = outlet(None);
    let connection = Arc::new(Connection { gateway: gateway.clone(), server_id, credentials, session, outlet });
    // A server that is not there, or a caller whom it refuses, ends the program at once.
    let limits = connection.admitted_context().await?.settings.limits;
    gateway.tasks.spawn(connection.clone().notify_of_changes());

    let mut running = JoinSet::new();
    let read = async {
        connection.read(limits, &mut running).await;
        gateway.closing.cancel();
        drop(connection);
        tokio::time::sleep(DRAIN_TIMEOUT).await;
    };
    let write = async {
        // It ends when the last call has dropped its outlet, or when nobody reads any more.
        let _ = tokio::spawn(write_to_stdout(messages)).await;
        if gateway.closing.is_cancelled() {
            gateway.running_tasks.finished().await;
        }
    };
    tokio::select! {
        () = read => {}
        () = write => {}
        () = stop => {}
    }
    // A call leaves its audit record when it is dropped, which must be before the log is flushed.
    running.shutdown().await;
    gateway.running_tasks.cut_off().await;
    Ok(())
}

impl Connection {
    /// Messages begin in the order of their lines, so none overtakes the `initialize` or the request that it follows.
    async fn read(&self, limits: Limits, running: &mut JoinSet<()>) {
        let mut lines = LineReader::of_stdin(limits.request_body.0);
        while let Ok(Some(line)) = lines.next().await {
            let parsed = match line {
                Line::Whole(line) if line.trim_ascii().is_empty() => continue,
                Line::Whole(line) => mcp::parse(&line, limits.json_depth),
                Line::TooLong => {
                    Err(RpcError::invalid_request(format!("A message is over the limit of {}", limits.request_body)))
                }
            };
            while running.try_join_next().is_some() {}
            if running.len() >= MAX_CONCURRENT_MESSAGES {
                running.join_next().await;
            }
            match parsed {
                Ok(incoming) => match self.exchange_for(&incoming).await {
                    Ok(exchange) => self.begin(exchange, incoming, running).await,
                    Err(error) => self.refuse(incoming, error).await,
                },
                Err(error) => self.outlet.send_answer(Answer::error(None, error)).await,
            }
        }
    }

    async fn begin(&self, exchange: Exchange, incoming: Incoming, running: &mut JoinSet<()>) {
        let is_initialize = incoming.request().is_some_and(|request| request.method == Method::Initialize);
        let outlet = self.outlet.clone();
        let answering = Box::pin(async move {
            if let Some(answer) = mcp::respond(&exchange, incoming).await {
                outlet.send_answer(answer).await;
            }
        });
        if is_initialize {
            answering.await;
        } else {
            running.spawn(answering);
        }
    }

    /// Notifications and responses have no answer, so they are dropped.
    async fn refuse(&self, incoming: Incoming, error: RpcError) {
        let id = match incoming {
            Incoming::One(Message::Request(request) | Message::Invalid(request, _)) if request.id.is_some() => {
                request.id
            }
            Incoming::One(_) => return,
            Incoming::Batch(_) => None,
        };
        self.outlet.send_answer(Answer::error(id.as_ref(), error)).await;
    }

    /// With the server, the token and the session as they are now.
    async fn exchange_for(&self, incoming: &Incoming) -> Result<Exchange, RpcError> {
        let mut exchange = Exchange::new(self.context()?);
        if let Err(error) = self.admit(&mut exchange.context).await {
            exchange.record_refused(incoming.messages(), Outcome::Unauthenticated);
            return Err(error);
        }
        let session = self.session.renewed().await?;
        exchange.legacy = session.revision();
        // An older client may ping before it initializes.
        if incoming.request().is_some_and(|request| request.method.as_str() == "ping") {
            exchange.legacy.get_or_insert(Revision::NEWEST_LEGACY);
        }
        exchange.session = Some(session);
        exchange.outlet = Some(self.outlet.clone());
        Ok(exchange)
    }

    async fn admitted_context(&self) -> Result<CallContext, RpcError> {
        let mut context = self.context()?;
        self.admit(&mut context).await?;
        Ok(context)
    }

    fn context(&self) -> Result<CallContext, RpcError> {
        let snapshot = self.gateway.snapshot.load();
        let problem = match snapshot.servers.get(&self.server_id) {
            Some(entry) => match &entry.server {
                Some(server) => {
                    return Ok(CallContext::new(self.gateway.clone(), snapshot.settings.clone(), server.clone()));
                }
                None => entry.problem.as_deref().unwrap_or("it is still loading"),
            },
            None => "there is no such server",
        };
        Err(RpcError::http(StatusCode::SERVICE_UNAVAILABLE, format!("The server is not loaded: {problem}")))
    }

    async fn admit(&self, context: &mut CallContext) -> Result<(), RpcError> {
        let message = match context.admit(&self.credentials).await {
            Ok(()) => return Ok(()),
            Err(AdmitError::NoCredentials) => {
                "This server needs a caller; set TOOLGATE_TOKEN, or give --token".to_owned()
            }
            Err(AdmitError::Rejected(rejection)) => rejection.to_string(),
        };
        Err(RpcError::http(StatusCode::UNAUTHORIZED, message))
    }

    /// For an older client. The notices end with a token, and start again with the next.
    async fn notify_of_changes(self: Arc<Self>) {
        let notify = async {
            while !self.outlet.is_closed() {
                if let Ok(context) = self.admitted_context().await {
                    let _ = notices::notify_session(&context, self.session.clone(), self.outlet.clone()).await;
                }
                tokio::time::sleep(NOTICES_RETRY_INTERVAL).await;
            }
        };
        self.gateway.closing.run_until_cancelled(notify).await;
    }
}
