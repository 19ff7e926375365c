//! Connecting to a host of which some addresses may be dead.
//!
//! hyper can race all of a host's addresses, but each attempt holds a descriptor, and a tenant chooses the host. Here at
//! most two attempts run at a time.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::error::Error;
use std::future::ready;
use std::iter::once;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::{GaiResolver, Name};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::timeout;
use toolgate_core::BoxFuture;
use tower::{Service, ServiceExt, service_fn};

use crate::reach::Reach;

const TCP_KEEP_ALIVE: Duration = Duration::from_secs(15);
/// For how long only the first address is tried (RFC 8305, section 5).
const HEAD_START: Duration = Duration::from_millis(250);
/// The time that each other address gets at first. It doubles with each round.
const FIRST_TURN: Duration = Duration::from_millis(500);

type ConnectError = Box<dyn Error + Send + Sync>;

/// It has no timeout of its own.
#[derive(Clone)]
pub(crate) struct TcpConnector(pub Reach);

impl Service<Uri> for TcpConnector {
    type Response = TokioIo<TcpStream>;
    type Error = ConnectError;
    type Future = BoxFuture<'static, Result<Self::Response, ConnectError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), ConnectError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let reach = self.0;
        Box::pin(async move {
            let addresses = resolve(uri.host().unwrap_or_default()).await?;
            // These are the addresses that are connected to, so a second lookup cannot give others.
            if !addresses.iter().all(|address| reach.includes(address.ip())) {
                return Err("the host's address is not a public one".into());
            }
            connect_to_any(addresses, move |address| connect(uri.clone(), address)).await
        })
    }
}

/// The addresses have no port.
async fn resolve(host: &str) -> Result<Vec<SocketAddr>, ConnectError> {
    if let Ok(address) = host.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Ok(vec![SocketAddr::new(address, 0)]);
    }
    Ok(GaiResolver::new().oneshot(host.parse()?).await?.collect())
}

async fn connect(uri: Uri, address: SocketAddr) -> Result<TokioIo<TcpStream>, ConnectError> {
    let resolver = service_fn(move |_: Name| ready(Ok::<_, Infallible>(once(address))));
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(TCP_KEEP_ALIVE));
    Ok(tcp.oneshot(uri).await?)
}

/// Tries the first address throughout, and beside it the others in turn. If all fail, the error is the first one's.
async fn connect_to_any<T, F>(
    mut addresses: Vec<SocketAddr>,
    connect: impl Fn(SocketAddr) -> F,
) -> Result<T, ConnectError>
where
    F: Future<Output = Result<T, ConnectError>>,
{
    if addresses.is_empty() {
        return Err("the host has no address".into());
    }
    let preferred = addresses.remove(0);
    // Where one address is dead, often its whole family is.
    addresses.sort_by_key(|address| address.is_ipv4() == preferred.is_ipv4());
    let mut first = pin!(connect(preferred));
    let mut others = pin!(connect_in_turn(addresses, connect));
    let outcome = match timeout(HEAD_START, &mut first).await {
        Ok(outcome) => outcome,
        Err(_) => tokio::select! {
            outcome = &mut first => outcome,
            stream = &mut others => return match stream {
                Some(stream) => Ok(stream),
                None => first.await,
            },
        },
    };
    match outcome {
        Ok(stream) => Ok(stream),
        Err(error) => others.await.ok_or(error),
    }
}

async fn connect_in_turn<T, F>(addresses: Vec<SocketAddr>, connect: impl Fn(SocketAddr) -> F) -> Option<T>
where
    F: Future<Output = Result<T, ConnectError>>,
{
    let mut turns: VecDeque<_> = addresses.into_iter().map(|address| (address, FIRST_TURN)).collect();
    while let Some((address, turn)) = turns.pop_front() {
        match timeout(turn, connect(address)).await {
            Ok(Ok(stream)) => return Some(stream),
            Ok(Err(_)) => {}
            Err(_) => turns.push_back((address, turn.saturating_mul(2))),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::sync::Arc;

    use tokio::time::{Instant, sleep};

    use super::*;

    #[derive(Clone, Copy, Debug)]
    enum Address {
        Silent,
        Refusing,
        AnswersAfter(u64),
    }

    /// Which of `addresses` is connected to, and after how many milliseconds of the paused clock.
    async fn winner(addresses: &[Address]) -> Option<(u16, u128)> {
        let (start, sockets) = (Instant::now(), &Arc::new(()));
        let numbered = (0..addresses.len() as u16).map(|number| SocketAddr::from(([127, 0, 0, 1], number)));
        let connect = |address: SocketAddr| async move {
            let _socket = sockets.clone();
            assert!(Arc::strong_count(sockets) - 1 <= 2);
            match addresses[usize::from(address.port())] {
                Address::Silent => pending().await,
                Address::Refusing => return Err(ConnectError::from("refused")),
                Address::AnswersAfter(milliseconds) => sleep(Duration::from_millis(milliseconds)).await,
            }
            Ok(address.port())
        };
        let number = connect_to_any(numbered.collect(), connect).await.ok()?;
        Some((number, start.elapsed().as_millis()))
    }

    #[tokio::test(start_paused = true)]
    async fn dead_addresses_do_not_hide_a_live_one() {
        use Address::{AnswersAfter, Refusing, Silent};
        for (addresses, expected) in [
            (&[AnswersAfter(100), AnswersAfter(1)][..], Some((0, 100))),
            (&[AnswersAfter(3000)], Some((0, 3000))),
            (&[AnswersAfter(3000), Silent, Silent, Refusing], Some((0, 3000))),
            (&[Refusing, AnswersAfter(10)], Some((1, 10))),
            (&[Silent, AnswersAfter(10)], Some((1, 260))),
            (&[Silent, Silent, Refusing, Silent, AnswersAfter(10)], Some((4, 1260))),
            (&[Refusing, AnswersAfter(700), Refusing], Some((1, 1200))),
            (&[Refusing, Refusing], None),
            (&[], None),
        ] {
            assert_eq!(winner(addresses).await, expected, "{addresses:?}");
        }
    }
}
