//! The connection to Redis or Valkey. No request waits for one: it is kept up in the background.

use std::fmt::Display;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use futures_util::StreamExt;
use redis::aio::{MultiplexedConnection, PubSub};
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, FromRedisValue, IntoConnectionInfo, RedisResult, Script, ScriptInvocation,
    TlsCertificates,
};
use toolgate_core::settings::{ConfigError, SecretValue};

use super::key::Key;
use super::subscribers::Subscribers;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RESPONSE_TIMEOUT: Duration = Duration::from_millis(500);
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
    connection: ArcSwapOption<MultiplexedConnection>,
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
        command: impl FnOnce(MultiplexedConnection) -> F,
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
        match connector.client() {
            Ok(_) => Ok(connector),
            Err(error) => {
                Err(ConfigError::new(format!("not a usable redis:// or rediss:// URL: {error}")).at("redis_url"))
            }
        }
    }

    /// Made anew for each connection, so that a rotated password is used.
    fn client(&self) -> RedisResult<Client> {
        // The crate leaves Nagle's algorithm on, under which a command waits for the reply to the one before it.
        let address =
            self.url.expose().into_connection_info()?.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        match &self.authorities {
            Some(pem) => {
                Client::build_with_tls(address, TlsCertificates { client_tls: None, root_cert: Some(pem.clone()) })
            }
            None => Client::open(address),
        }
    }

    async fn connect(self: &Arc<Self>) -> RedisResult<()> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(RESPONSE_TIMEOUT));
        let mut connection = self.client()?.get_multiplexed_async_connection_with_config(&config).await?;
        // Connecting also succeeds without a password, and to a replica that takes no writes, so a write is tried.
        // So is `INFO`, which an ACL may deny.
        let probe = Script::new(
            "redis.call('INFO', 'memory') redis.call('INCR', KEYS[1]) return redis.call('PEXPIRE', KEYS[1], 1)",
        );
        probe.key("toolgate:probe").invoke_async::<u64>(&mut connection).await?;
        let subscription =
            tokio::time::timeout(CONNECT_TIMEOUT, self.subscribe()).await.map_err(std::io::Error::from)??;
        let connection = Arc::new(connection);
        tokio::spawn(self.clone().receive(subscription, Arc::downgrade(&connection)));
        self.connection.store(Some(connection));
        Ok(())
    }

    async fn subscribe(&self) -> RedisResult<PubSub> {
        let mut subscription = self.client()?.get_async_pubsub().await?;
        subscription.subscribe(CHANNEL).await?;
        Ok(subscription)
    }

    /// Delivers other replicas' messages. The subscription and the connection for commands end together.
    async fn receive(self: Arc<Self>, subscription: PubSub, connection: Weak<MultiplexedConnection>) {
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
    fn disconnect(&self, connection: &Arc<MultiplexedConnection>, error: &dyn Display) {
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
        let ping = async |mut connection| redis::cmd("PING").exec_async(&mut connection).await;
        if redis.run(ping).await.is_err() && redis.0.connect().await.is_ok() {
            tracing::info!("Redis is available");
        }
    }
}
