//! The stdio transport: one server, one caller, and nothing but protocol on standard output.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use toolgate_core::Caller;
use toolgate_core::json::as_line;
use toolgate_core::settings::SecretValue;

use crate::config::Limits;
use crate::dispatch::{Exchange, Outlet, outlet};
use crate::mcp;
use crate::mcp::session::Session;
use crate::mcp::{Answer, Incoming, Message, Method, Revision, RpcError};
use crate::state::Gateway;
use crate::telemetry::Outcome;

/// At the end of input, calls that are still running get this long.
const LAST_CALLS: Duration = Duration::from_secs(5);
/// Past this, input waits.
const MOST_AT_ONCE: usize = 4096;

/// Who the one caller is.
pub enum Credentials {
    None,
    /// Checked on every request. One from a file is read again when the file changes.
    Token(SecretValue),
    Claims(Value),
}

struct Connection {
    gateway: Arc<Gateway>,
    server: String,
    credentials: Credentials,
    session: Session,
    outlet: Outlet,
}

/// Serves until the end of input, or until `stop`, which cuts off the calls that are running.
pub async fn serve(
    gateway: Arc<Gateway>,
    server: String,
    credentials: Credentials,
    stop: impl Future<Output = ()>,
) -> Result<(), String> {
    let session = Session::local(&gateway.store).await.map_err(|error| error.0.message)?;
    let (outlet, messages) = outlet();
    let connection = Arc::new(Connection { gateway: gateway.clone(), server, credentials, session, outlet });
    let limits = connection.exchange().await.map_err(|(_, error)| error.0.message)?.settings.limits;
    gateway.tasks.spawn(connection.clone().tell_of_changes());

    let mut calls = JoinSet::new();
    let read = async {
        connection.read(limits, &mut calls).await;
        gateway.closing.cancel();
        drop(connection);
        tokio::time::sleep(LAST_CALLS).await;
    };
    tokio::select! {
        () = read => {}
        // It ends when the last call has let go of the outlet, or when nobody reads any more.
        _ = tokio::spawn(write(messages)) => {}
        () = stop => {}
    }
    // A call leaves its audit record when it is dropped, which must be before the log is flushed.
    calls.shutdown().await;
    Ok(())
}

/// Why a message is not looked at, with the exchange to record that in if the server is loaded.
type Refusal = (Option<Box<Exchange>>, RpcError);

impl Connection {
    /// Messages begin in the order of their lines, so none overtakes the `initialize` or the request that it follows.
    async fn read(&self, limits: Limits, calls: &mut JoinSet<()>) {
        let mut input = BufReader::with_capacity(64 * 1024, input());
        while let Ok(Some(line)) = next_line(&mut input, limits.request_body.0).await {
            let incoming = match line {
                Line::Whole(line) if line.trim_ascii().is_empty() => continue,
                Line::Whole(line) => mcp::parse(&line, limits.json_depth),
                Line::TooLong => {
                    Err(RpcError::invalid_request(format!("A message is over the limit of {}", limits.request_body)))
                }
            };
            while calls.try_join_next().is_some() {}
            if calls.len() >= MOST_AT_ONCE {
                calls.join_next().await;
            }
            let refusal = match (incoming, self.exchange().await) {
                (Ok(incoming), Ok(exchange)) => {
                    self.begin(exchange, incoming, calls).await;
                    continue;
                }
                (Ok(incoming), Err((exchange, error))) => {
                    if let Some(exchange) = exchange {
                        exchange.record_refused(incoming.messages(), Outcome::Unauthenticated);
                    }
                    match incoming {
                        Incoming::One(Message::Request(request) | Message::Invalid(request, _)) => {
                            request.id.as_ref().map(|id| Answer::error(Some(id), error))
                        }
                        Incoming::One(Message::Response(..)) => None,
                        Incoming::Batch(_) => Some(Answer::error(None, error)),
                    }
                }
                (Err(error), _) => Some(Answer::error(None, error)),
            };
            if let Some(refusal) = refusal {
                refusal.send_to(&self.outlet).await;
            }
        }
    }

    async fn begin(&self, mut exchange: Exchange, incoming: Incoming, calls: &mut JoinSet<()>) {
        let method = incoming.request().map(|request| &request.method);
        let is_opening = method == Some(&Method::Initialize);
        // An older client may ping before it initializes.
        if method.is_some_and(|method| method.as_str() == "ping") {
            exchange.legacy.get_or_insert(Revision::NEWEST_LEGACY);
        }
        let outlet = self.outlet.clone();
        let answer = Box::pin(async move {
            if let Some(answer) = exchange.respond(incoming).await {
                answer.send_to(&outlet).await
            }
        });
        if is_opening { answer.await } else { drop(calls.spawn(answer)) }
    }

    /// With the server, the token and the session as they are now.
    async fn exchange(&self) -> Result<Exchange, Refusal> {
        let snapshot = self.gateway.snapshot.load_full();
        let entry = snapshot.servers.get(&*self.server);
        let problem = || {
            entry.map_or("there is no such server", |entry| entry.problem.as_deref().unwrap_or("it is still loading"))
        };
        let server = entry.and_then(|entry| entry.server.clone());
        let server = server.ok_or_else(|| {
            (None, RpcError::http(StatusCode::SERVICE_UNAVAILABLE, format!("The server is not loaded: {}", problem())))
        })?;
        let exchange = Exchange::new(self.gateway.clone(), snapshot.settings.clone(), server, None);
        let caller = match self.caller(&exchange).await {
            Ok(caller) => caller,
            Err(why) => return Err((Some(exchange.into()), RpcError::http(StatusCode::UNAUTHORIZED, why))),
        };
        let session = self.session.renewed(&self.gateway.store).await.map_err(|error| (None, error))?;
        Ok(Exchange {
            caller,
            legacy: session.revision(),
            session: Some(session),
            outlet: Some(self.outlet.clone()),
            ..exchange
        })
    }

    async fn caller(&self, exchange: &Exchange) -> Result<Option<Arc<Caller>>, String> {
        let Some(guard) = &exchange.server.profile.guard else { return Ok(None) };
        let admitted = match &self.credentials {
            Credentials::Token(token) => {
                guard.admit(token.expose().trim_start_matches("Bearer "), &self.gateway.tokens).await
            }
            Credentials::Claims(claims) => guard.admit_claims(claims.clone()),
            Credentials::None => return Err("This server needs a caller; set TOOLGATE_TOKEN, or give --token".into()),
        };
        admitted.map(Some).map_err(|rejection| format!("{}: {}", rejection.check.fault(), rejection.detail))
    }

    /// For an older client. It starts again with each new token.
    async fn tell_of_changes(self: Arc<Self>) {
        let tell = async {
            while !self.outlet.is_closed() {
                if let Ok(exchange) = self.exchange().await {
                    let _ = exchange.tell_session(self.outlet.clone()).await;
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        self.gateway.closing.run_until_cancelled(tell).await;
    }
}

enum Line {
    Whole(Bytes),
    /// It has been skipped, and was never held whole.
    TooLong,
}

/// `None` at the end of input. The last line needs no line break.
async fn next_line(input: &mut (impl AsyncBufRead + Unpin), limit: usize) -> std::io::Result<Option<Line>> {
    let (mut line, mut is_too_long) = (Vec::new(), false);
    while input.take((limit as u64).saturating_add(1)).read_until(b'\n', &mut line).await? > limit
        && !line.ends_with(b"\n")
    {
        is_too_long = true;
        line.clear();
    }
    Ok(if is_too_long { Some(Line::TooLong) } else { (!line.is_empty()).then(|| Line::Whole(line.into())) })
}

async fn write(mut messages: mpsc::Receiver<Bytes>) -> std::io::Result<()> {
    let (mut output, mut batch) = (output(), Vec::new());
    while messages.recv_many(&mut batch, 64).await > 0 {
        output.write_all(&batch.drain(..).map(|message| as_line(&message)).collect::<Vec<_>>().concat()).await?;
        output.flush().await?;
    }
    Ok(())
}

/// Pipes are polled, and so are sockets, which Node gives its children. Anything else goes through a thread, which
/// costs each message two wake-ups.
fn input() -> Box<dyn AsyncRead + Unpin + Send> {
    #[cfg(unix)]
    if let Ok(pipe) = polled::copy(std::io::stdin()).and_then(polled::Receiver::from_owned_fd) {
        return Box::new(pipe);
    } else if let Ok(socket) = polled::socket(std::io::stdin()) {
        return Box::new(socket);
    }
    Box::new(tokio::io::stdin())
}

fn output() -> Box<dyn AsyncWrite + Unpin + Send> {
    #[cfg(unix)]
    if let Ok(pipe) = polled::copy(std::io::stdout()).and_then(polled::Sender::from_owned_fd) {
        return Box::new(pipe);
    } else if let Ok(socket) = polled::socket(std::io::stdout()) {
        return Box::new(socket);
    }
    Box::new(tokio::io::stdout())
}

#[cfg(unix)]
mod polled {
    use std::io::Result;
    use std::os::fd::{AsFd, OwnedFd};

    use tokio::net::UnixStream;
    pub use tokio::net::unix::pipe::{Receiver, Sender};

    pub fn copy(stream: impl AsFd) -> Result<OwnedFd> {
        stream.as_fd().try_clone_to_owned()
    }

    pub fn socket(stream: impl AsFd) -> Result<UnixStream> {
        let socket = std::os::unix::net::UnixStream::from(copy(stream)?);
        // This fails for anything but a Unix socket.
        socket.local_addr()?;
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket)
    }
}
