//! The stdio transport: one server, one caller, and nothing but protocol on standard output.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http::StatusCode;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};
use toolgate_handlers::json::as_line;
use toolgate_handlers::settings::SecretValue;

use crate::dispatch::{Exchange, Gateway, Outlet, outlet};
use crate::mcp::{self, Answer, Incoming, Message, RpcError};
use crate::session::Session;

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

pub async fn serve(gateway: Arc<Gateway>, server: String, credentials: Credentials) -> Result<(), String> {
    let session = Session::local(&gateway.store).await.map_err(|error| error.0.message)?;
    let (outlet, messages) = outlet();
    let connection = Arc::new(Connection { gateway: gateway.clone(), server, credentials, session, outlet });
    let first = connection.exchange().await.map_err(|error| error.0.message)?;
    let (limits, writer) = (first.settings.limits, tokio::spawn(write(messages)));
    drop(first);
    gateway.tasks.spawn(connection.clone().tell_of_changes());

    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), limits.request_body.0);
    let (mut lines, places) =
        (FramedRead::with_capacity(input(), codec, 64 * 1024), Arc::new(Semaphore::new(MOST_AT_ONCE)));
    // After an error the stream pauses once, and then goes on.
    let mut has_paused = false;
    while !connection.outlet.is_closed() {
        let incoming = match lines.next().await {
            Some(Ok(line)) if line.trim_ascii().is_empty() => continue,
            Some(Ok(line)) => mcp::parse(&line, limits.json_depth),
            Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => {
                has_paused = true;
                Err(RpcError::invalid_request(format!("A message is over the limit of {}", limits.request_body)))
            }
            None if std::mem::take(&mut has_paused) => continue,
            _ => break,
        };
        let (connection, place) = (connection.clone(), places.clone().acquire_owned().await);
        gateway.tasks.spawn(async move {
            if let Some(answer) = connection.answer(incoming).await {
                let _ = connection.outlet.send(answer.payload.into_vec().into()).await;
            }
            drop(place);
        });
    }
    gateway.closing.cancel();
    gateway.tasks.close();
    drop(connection);
    // The writer ends when the last call has let go of the outlet.
    let _ = tokio::time::timeout(LAST_CALLS, writer).await;
    Ok(())
}

impl Connection {
    /// With the server, the token and the session as they are now.
    async fn exchange(&self) -> Result<Exchange, RpcError> {
        let snapshot = self.gateway.snapshot.load_full();
        let entry = snapshot.servers.get(&*self.server);
        let problem = || {
            entry.map_or("there is no such server", |entry| entry.problem.as_deref().unwrap_or("it is still loading"))
        };
        let server = entry.and_then(|entry| entry.server.clone());
        let server = server.ok_or_else(|| {
            RpcError::http(StatusCode::SERVICE_UNAVAILABLE, format!("The server is not loaded: {}", problem()))
        })?;
        let admitted = match (&server.profile.guard, &self.credentials) {
            (None, _) => Ok(None),
            (Some(guard), Credentials::Token(token)) => {
                guard.admit(&token.expose(), &self.gateway.tokens).await.map(Some)
            }
            (Some(guard), Credentials::Claims(claims)) => guard.admit_claims(claims.clone()).map(Some),
            (Some(_), Credentials::None) => {
                return Err(RpcError::http(
                    StatusCode::UNAUTHORIZED,
                    "This server needs a caller; set TOOLGATE_TOKEN, or give --token",
                ));
            }
        };
        let caller = admitted
            .map_err(|it| RpcError::http(StatusCode::UNAUTHORIZED, format!("{}: {}", it.check.fault(), it.detail)))?;
        let session = self.session.renewed(&self.gateway.store).await?;
        let exchange = Exchange::new(self.gateway.clone(), snapshot.settings.clone(), server, caller);
        Ok(Exchange {
            legacy: session.revision(),
            session: Some(session),
            outlet: Some(self.outlet.clone()),
            ..exchange
        })
    }

    async fn answer(&self, incoming: Result<Incoming, RpcError>) -> Option<Answer> {
        match (incoming, self.exchange().await) {
            (Ok(incoming), Ok(exchange)) => exchange.respond(incoming).await,
            (Ok(Incoming::One(Message::Request(request))), Err(error)) => {
                request.id.as_ref().map(|id| Answer::error(Some(id), error))
            }
            (Err(error), _) | (_, Err(error)) => Some(Answer::error(None, error)),
        }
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

async fn write(mut messages: mpsc::Receiver<Bytes>) -> std::io::Result<()> {
    let (mut output, mut batch) = (output(), Vec::new());
    while messages.recv_many(&mut batch, 64).await > 0 {
        output.write_all(&batch.drain(..).map(|message| as_line(&message)).collect::<Vec<_>>().concat()).await?;
        output.flush().await?;
    }
    Ok(())
}

/// A pipe is polled like a socket. Anything else goes through a thread, which costs each message two wake-ups.
fn input() -> Box<dyn AsyncRead + Unpin + Send> {
    #[cfg(unix)]
    if let Ok(pipe) = std::os::fd::AsFd::as_fd(&std::io::stdin())
        .try_clone_to_owned()
        .and_then(tokio::net::unix::pipe::Receiver::from_owned_fd)
    {
        return Box::new(pipe);
    }
    Box::new(tokio::io::stdin())
}

fn output() -> Box<dyn AsyncWrite + Unpin + Send> {
    #[cfg(unix)]
    if let Ok(pipe) = std::os::fd::AsFd::as_fd(&std::io::stdout())
        .try_clone_to_owned()
        .and_then(tokio::net::unix::pipe::Sender::from_owned_fd)
    {
        return Box::new(pipe);
    }
    Box::new(tokio::io::stdout())
}
