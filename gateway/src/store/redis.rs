//! The store in Redis or Valkey. No request waits for a connection: one is kept up in the background.

use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use futures_util::StreamExt;
use redis::aio::{MultiplexedConnection, PubSub};
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, IntoConnectionInfo, RedisResult, Script, TlsCertificates};
use toolgate_core::crypto::hex;
use toolgate_core::settings::{At, ConfigError, SecretValue};

use super::{Fields, Key, Lease, Mail, Quota, Unavailable};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RESPONSE_TIMEOUT: Duration = Duration::from_millis(500);
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// Returns 0, or the milliseconds until the longest full window ends. `ARGV` has the uses and window of each key.
static TAKE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local wait = 0
        for i, key in ipairs(KEYS) do
            if tonumber(redis.call('GET', key) or 0) >= tonumber(ARGV[2 * i - 1]) then
                wait = math.max(wait, redis.call('PTTL', key), 1)
            end
        end
        if wait > 0 then return wait end
        for i, key in ipairs(KEYS) do
            if redis.call('INCR', key) == 1 then redis.call('PEXPIRE', key, ARGV[2 * i]) end
        end
        return 0",
    )
});

/// Every replica hears every message, and keeps those whose mailbox it has.
const CHANNEL: &str = "toolgate:mail";

/// `KEYS` are a group, which is a set ordered by expiry, and a record. `ARGV` has the idle time and the most records.
static CREATE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&format!(
        "{NOW} redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
        if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
        redis.call('HSET', KEYS[2], '', '') {PROLONG} return 1"
    ))
});

/// After the idle time, `ARGV` may have a field to remove, or a field and its value.
static RENEW: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&format!(
        "{NOW} if redis.call('EXISTS', KEYS[2]) == 0 then return {{}} end
        if ARGV[3] then redis.call('HSET', KEYS[2], ARGV[2], ARGV[3]) elseif ARGV[2] then redis.call('HDEL', KEYS[2], ARGV[2]) end
        {PROLONG} return redis.call('HGETALL', KEYS[2])"
    ))
});

const NOW: &str = "local time = redis.call('TIME') local now = time[1] * 1000 + math.floor(time[2] / 1000)";
const PROLONG: &str = "redis.call('PEXPIRE', KEYS[2], ARGV[1])
    redis.call('ZADD', KEYS[1], now + ARGV[1], KEYS[2]) redis.call('PEXPIRE', KEYS[1], ARGV[1])";

fn name(key: &Key) -> String {
    format!("toolgate:{}", hex(key))
}

pub struct Redis(Arc<Link>);

struct Link {
    url: SecretValue,
    authorities: Option<Vec<u8>>,
    connection: ArcSwapOption<MultiplexedConnection>,
    mail: Mail,
}

impl Redis {
    /// Tries once to connect, and goes on trying in the background.
    pub async fn start(url: SecretValue, authorities: Option<Vec<u8>>) -> Result<Self, ConfigError> {
        let link = Arc::new(Link::new(url, authorities)?);
        if let Err(error) = link.connect().await {
            warn_of_outage(&error);
        }
        tokio::spawn(keep_connected(Arc::downgrade(&link)));
        Ok(Self(link))
    }

    /// Checks the settings without connecting.
    pub fn check(url: SecretValue, authorities: Option<Vec<u8>>) -> Result<(), ConfigError> {
        Link::new(url, authorities).map(drop)
    }

    pub fn is_up(&self) -> bool {
        self.0.connection.load().is_some()
    }

    pub(super) fn mail(&self) -> Mail {
        self.0.mail.clone()
    }

    pub(super) async fn create(&self, lease: &Lease, most: usize) -> Result<bool, Unavailable> {
        let mut invocation = CREATE.key(name(&lease.group));
        invocation.key(name(&lease.key)).arg(lease.idle.as_millis() as u64).arg(most);
        self.0.run(async |mut connection| invocation.invoke_async(&mut connection).await).await
    }

    pub(super) async fn renew(
        &self,
        lease: &Lease,
        change: Option<(&str, Option<&str>)>,
    ) -> Result<Option<Fields>, Unavailable> {
        let mut invocation = RENEW.key(name(&lease.group));
        invocation.key(name(&lease.key)).arg(lease.idle.as_millis() as u64).arg(change);
        let mut fields: Fields =
            self.0.run(async |mut connection| invocation.invoke_async(&mut connection).await).await?;
        Ok(fields.remove("").map(|_| fields))
    }

    pub(super) async fn remove(&self, lease: &Lease) -> Result<(), Unavailable> {
        let mut commands = redis::pipe();
        commands.del(name(&lease.key)).zrem(name(&lease.group), name(&lease.key));
        self.0.run(async |mut connection| commands.exec_async(&mut connection).await).await
    }

    pub(super) async fn publish(&self, key: Key, message: &[u8]) -> Result<(), Unavailable> {
        let command = redis::Cmd::publish(CHANNEL, [&key[..], message].concat());
        self.0.run(async |mut connection| command.exec_async(&mut connection).await).await
    }

    pub(super) async fn take(&self, quotas: &[Quota]) -> Result<Result<(), Duration>, Unavailable> {
        let mut invocation = TAKE.prepare_invoke();
        for quota in quotas {
            invocation.key(name(&quota.key)).arg(quota.uses).arg(quota.window.as_millis() as u64);
        }
        let wait: u64 = self.0.run(async |mut connection| invocation.invoke_async(&mut connection).await).await?;
        Ok(if wait == 0 { Ok(()) } else { Err(Duration::from_millis(wait)) })
    }
}

impl Link {
    fn new(url: SecretValue, authorities: Option<Vec<u8>>) -> Result<Self, ConfigError> {
        let link = Self { url, authorities, connection: ArcSwapOption::empty(), mail: Mail::default() };
        link.client().map_err(|error| format!("not a usable redis:// or rediss:// URL: {error}")).at("redis_url")?;
        Ok(link)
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
        // Connecting succeeds without a password, and to a replica that takes no writes.
        TAKE.key("toolgate:probe").arg(u32::MAX).arg(1).invoke_async::<u64>(&mut connection).await?;
        let subscribe = async {
            let mut subscription = self.client()?.get_async_pubsub().await?;
            subscription.subscribe(CHANNEL).await.map(|()| subscription)
        };
        let subscription = tokio::time::timeout(CONNECT_TIMEOUT, subscribe).await.map_err(std::io::Error::from)??;
        let connection = Arc::new(connection);
        tokio::spawn(self.clone().receive(subscription, Arc::downgrade(&connection)));
        self.connection.store(Some(connection));
        Ok(())
    }

    /// Delivers other replicas' messages. The subscription and its connection are given up together.
    async fn receive(self: Arc<Self>, subscription: PubSub, connection: Weak<MultiplexedConnection>) {
        let (mut commands, mut messages) = subscription.split();
        while connection.strong_count() > 0 {
            let is_alive = match tokio::time::timeout(CHECK_INTERVAL, messages.next()).await {
                Ok(Some(message)) => {
                    if let Some((key, content)) = message.get_payload_bytes().split_first_chunk() {
                        self.mail.deliver(*key, bytes::Bytes::copy_from_slice(content), false).await;
                    }
                    true
                }
                Ok(None) => false,
                // A firewall may drop a silent connection and tell neither end.
                Err(_) => {
                    matches!(tokio::time::timeout(CONNECT_TIMEOUT, commands.ping::<redis::Value>()).await, Ok(Ok(_)))
                }
            };
            if !is_alive {
                let _ = self.give_up(connection.upgrade(), &"the subscription has ended");
                return;
            }
        }
    }

    /// Only the first of the failures of one connection gives it up.
    fn give_up(&self, connection: Option<Arc<MultiplexedConnection>>, error: &dyn std::fmt::Display) -> Unavailable {
        if let Some(connection) = connection
            && self
                .connection
                .compare_and_swap(&connection, None)
                .as_ref()
                .is_some_and(|it| Arc::ptr_eq(it, &connection))
        {
            warn_of_outage(error);
        }
        Unavailable
    }

    async fn run<T, F: Future<Output = RedisResult<T>>>(
        &self,
        command: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T, Unavailable> {
        let connection = self.connection.load_full().ok_or(Unavailable)?;
        command((*connection).clone()).await.map_err(|error| self.give_up(Some(connection), &error))
    }
}

fn warn_of_outage(error: &dyn std::fmt::Display) {
    tracing::warn!(%error, "Redis is unavailable; until it is back, limits are kept per replica, and confirmations and sessions are refused");
}

async fn keep_connected(link: Weak<Link>) {
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        let Some(link) = link.upgrade() else { return };
        let ping = async |mut connection| redis::cmd("PING").exec_async(&mut connection).await;
        if link.run(ping).await.is_err() && link.connect().await.is_ok() {
            tracing::info!("Redis is available");
        }
    }
}
