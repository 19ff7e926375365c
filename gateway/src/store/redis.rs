//! Counting in Redis or Valkey. No request waits for a connection: one is kept up in the background.

use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisResult, Script, TlsCertificates};
use toolgate_handlers::identity::hex;
use toolgate_handlers::settings::{At, Mistake, SecretValue};

use super::{Quota, Unavailable};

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

pub struct Redis(Arc<Link>);

struct Link {
    url: SecretValue,
    authorities: Option<Vec<u8>>,
    connection: ArcSwapOption<MultiplexedConnection>,
}

impl Redis {
    /// Tries once to connect, and goes on trying in the background.
    pub async fn start(url: SecretValue, authorities: Option<Vec<u8>>) -> Result<Self, Mistake> {
        let link = Arc::new(Link { url, authorities, connection: ArcSwapOption::empty() });
        link.client().map_err(|error| format!("not a usable redis:// or rediss:// URL: {error}")).at("redis_url")?;
        if let Err(error) = link.connect().await {
            warn_of_outage(&error);
        }
        tokio::spawn(keep_connected(Arc::downgrade(&link)));
        Ok(Self(link))
    }

    pub fn is_up(&self) -> bool {
        self.0.connection.load().is_some()
    }

    pub(super) async fn take(&self, quotas: &[Quota]) -> Result<Result<(), Duration>, Unavailable> {
        let mut invocation = TAKE.prepare_invoke();
        for quota in quotas {
            invocation
                .key(format!("toolgate:{}", hex(&quota.key)))
                .arg(quota.uses)
                .arg(quota.window.as_millis() as u64);
        }
        let wait: u64 = self.0.run(async |mut connection| invocation.invoke_async(&mut connection).await).await?;
        Ok(if wait == 0 { Ok(()) } else { Err(Duration::from_millis(wait)) })
    }
}

impl Link {
    /// Made anew for each connection, so that a rotated password is used.
    fn client(&self) -> RedisResult<Client> {
        match &self.authorities {
            Some(pem) => Client::build_with_tls(
                &*self.url.expose(),
                TlsCertificates { client_tls: None, root_cert: Some(pem.clone()) },
            ),
            None => Client::open(&*self.url.expose()),
        }
    }

    async fn connect(&self) -> RedisResult<()> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(RESPONSE_TIMEOUT));
        let mut connection = self.client()?.get_multiplexed_async_connection_with_config(&config).await?;
        // Connecting succeeds without a password, and to a replica that takes no writes.
        TAKE.key("toolgate:probe").arg(u32::MAX).arg(1).invoke_async::<u64>(&mut connection).await?;
        self.connection.store(Some(Arc::new(connection)));
        Ok(())
    }

    async fn run<T, F: Future<Output = RedisResult<T>>>(
        &self,
        command: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T, Unavailable> {
        let connection = self.connection.load_full().ok_or(Unavailable)?;
        command((*connection).clone()).await.map_err(|error| {
            // Only the first of the commands that fail on one connection gives it up.
            if self
                .connection
                .compare_and_swap(&connection, None)
                .as_ref()
                .is_some_and(|it| Arc::ptr_eq(it, &connection))
            {
                warn_of_outage(&error);
            }
            Unavailable
        })
    }
}

fn warn_of_outage(error: &redis::RedisError) {
    tracing::warn!(%error, "Redis is unavailable; until it is back, limits are kept per replica and confirmations are refused");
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
