//! The connection to Redis or Valkey. No request waits for one: it is kept up in the background.

use std::fmt::Display;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use futures_util::StreamExt;
use redis::aio::PubSub;
use redis::{FromRedisValue, RedisResult, ScriptInvocation};
use toolgate_core::settings::{ConfigError, SecretValue};

use super::connection::{Address, CONNECT_TIMEOUT, Connection};
use super::key::Key;
use super::subscribers::Subscribers;

const PING_INTERVAL: Duration = Duration::from_millis(500);
/// One slow subscriber must not hold up the messages of all the others.
const DELIVERY_TIMEOUT: Duration = Duration::from_millis(20);
/// Every replica gets every message, and keeps those that it has a subscriber for. Replicas of different versions
/// must agree on this name.
const CHANNEL: &str = "toolgate:mail";

/// The store cannot be reached.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the store is unavailable")]
pub struct Unavailable;

#[derive(Clone)]
pub struct Redis(Arc<Connector>);

struct Connector {
    url: SecretValue,
    authorities: Option<Vec<u8>>,
    connection: ArcSwapOption<Connection>,
    subscribers: Subscribers,
}

impl Redis {
    /// Tries once to connect, and goes on trying in the background.
    pub async fn start(url: SecretValue, authorities: Option<Vec<u8>>) -> Result<Self, ConfigError> {
        let connector = Arc::new(Connector::new(url, authorities)?);
        if let Err(error) = connector.connect().await {
            warn_of_outage(&error);
        }
        tokio::spawn(keep_connected(Arc::downgrade(&connector)));
        Ok(Self(connector))
    }

    /// Checks the settings without connecting.
    pub fn check(url: SecretValue, authorities: Option<Vec<u8>>) -> Result<(), ConfigError> {
        Connector::new(url, authorities).map(drop)
    }

    pub fn is_up(&self) -> bool {
        self.0.connection.load().is_some()
    }

    /// Where the messages of other replicas are delivered.
    pub(super) fn subscribers(&self) -> &Subscribers {
        &self.0.subscribers
    }

    pub(super) async fn publish(&self, key: Key, message: &[u8]) -> Result<(), Unavailable> {
        let command = redis::Cmd::publish(CHANNEL, [&key[..], message].concat());
        self.run(async |mut connection| command.exec_async(&mut connection).await).await
    }

    pub(super) async fn invoke<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T, Unavailable> {
        self.run(async |mut connection| script.invoke_async(&mut connection).await).await
    }

    /// Any failure drops the connection, so that later requests do not each wait for their own.
    pub(super) async fn run<T, F: Future<Output = RedisResult<T>>>(
        &self,
        command: impl FnOnce(Connection) -> F,
    ) -> Result<T, Unavailable> {
        let connection = self.0.connection.load_full().ok_or(Unavailable)?;
        command((*connection).clone()).await.map_err(|error| {
            self.0.disconnect(&connection, &error);
            Unavailable
        })
    }
}

impl Connector {
    fn new(url: SecretValue, authorities: Option<Vec<u8>>) -> Result<Self, ConfigError> {
        let connector =
            Self { url, authorities, connection: ArcSwapOption::empty(), subscribers: Subscribers::default() };
        match connector.address().and_then(|address| address.client()) {
            Ok(_) => Ok(connector),
            Err(error) => {
                Err(ConfigError::new(format!("not a usable redis:// or rediss:// URL: {error}")).at("redis_url"))
            }
        }
    }

    /// Made anew for each connection, so that a rotated password is used.
    fn address(&self) -> RedisResult<Address> {
        Address::new(&self.url.expose(), self.authorities.clone())
    }

    async fn connect(self: &Arc<Self>) -> RedisResult<()> {
        let connection = Connection::open(&self.address()?).await?;
        let subscription =
            tokio::time::timeout(CONNECT_TIMEOUT, self.subscribe()).await.map_err(std::io::Error::from)??;
        let connection = Arc::new(connection);
        tokio::spawn(self.clone().receive(subscription, Arc::downgrade(&connection)));
        self.connection.store(Some(connection));
        Ok(())
    }

    /// A cluster passes what is published to all of its nodes, so any one will do.
    async fn subscribe(&self) -> RedisResult<PubSub> {
        let mut subscription = self.address()?.client()?.get_async_pubsub().await?;
        subscription.subscribe(CHANNEL).await?;
        Ok(subscription)
    }

    /// Delivers other replicas' messages. The subscription and the connection for commands end together.
    async fn receive(self: Arc<Self>, subscription: PubSub, connection: Weak<Connection>) {
        let (mut commands, mut messages) = subscription.split();
        while connection.strong_count() > 0 {
            match tokio::time::timeout(PING_INTERVAL, messages.next()).await {
                Ok(Some(message)) => {
                    if let Some((key, content)) = message.get_payload_bytes().split_first_chunk() {
                        self.subscribers
                            .deliver_from_afar(*key, Bytes::copy_from_slice(content), DELIVERY_TIMEOUT)
                            .await;
                    }
                }
                Ok(None) => break,
                // A firewall may drop a silent connection and tell neither end.
                Err(_) => {
                    let pong = tokio::time::timeout(CONNECT_TIMEOUT, commands.ping::<redis::Value>()).await;
                    if !matches!(pong, Ok(Ok(_))) {
                        break;
                    }
                }
            }
        }
        if let Some(connection) = connection.upgrade() {
            self.disconnect(&connection, &"the subscription has ended");
        }
    }

    /// Only the first failure of a connection is logged, and a later one leaves its successor alone.
    fn disconnect(&self, connection: &Arc<Connection>, error: &dyn Display) {
        let previous = self.connection.compare_and_swap(connection, None);
        if previous.as_ref().is_some_and(|previous| Arc::ptr_eq(previous, connection)) {
            warn_of_outage(error);
        }
    }
}

fn warn_of_outage(error: &dyn Display) {
    tracing::warn!(%error, "Redis is unavailable; until it is back, limits are kept per replica, and confirmations and sessions are refused");
}

async fn keep_connected(connector: Weak<Connector>) {
    loop {
        tokio::time::sleep(PING_INTERVAL).await;
        let Some(redis) = connector.upgrade().map(Redis) else { return };
        let check = async |mut connection: Connection| connection.check().await;
        if redis.run(check).await.is_err() && redis.0.connect().await.is_ok() {
            tracing::info!("Redis is available");
        }
    }
}
