//! A connection for commands, to one Redis or to the nodes of a cluster.

use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionInfo, InfoDict, IntoConnectionInfo, Pipeline, RedisError,
    RedisFuture, RedisResult, Script, TlsCertificates, Value,
};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RESPONSE_TIMEOUT: Duration = Duration::from_millis(500);
/// Enough to follow a slot that is moving. The retries of a command share its [`RESPONSE_TIMEOUT`].
const CLUSTER_RETRIES: u32 = 8;
const CLUSTER_RETRY_WAIT_MILLIS: u64 = 50;
const HASH_SLOTS: u32 = 16_384;

/// Where a server is, and how it is trusted.
pub(super) struct Address {
    info: ConnectionInfo,
    certificates: Option<TlsCertificates>,
}

impl Address {
    pub fn new(url: &str, authorities: Option<Vec<u8>>) -> RedisResult<Self> {
        // The crate leaves Nagle's algorithm on, under which a command waits for the reply to the one before it.
        let info = url.into_connection_info()?.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let certificates = authorities.map(|pem| TlsCertificates { client_tls: None, root_cert: Some(pem) });
        Ok(Self { info, certificates })
    }

    pub fn client(&self) -> RedisResult<Client> {
        match &self.certificates {
            Some(certificates) => Client::build_with_tls(self.info.clone(), certificates.clone()),
            None => Client::open(self.info.clone()),
        }
    }

    fn cluster_client(&self) -> RedisResult<ClusterClient> {
        let mut builder = ClusterClient::builder([self.info.clone()])
            .tcp_settings(self.info.tcp_settings().clone())
            .connection_timeout(CONNECT_TIMEOUT)
            .response_timeout(RESPONSE_TIMEOUT)
            .retries(CLUSTER_RETRIES)
            .min_retry_wait(1)
            .max_retry_wait(CLUSTER_RETRY_WAIT_MILLIS);
        if let Some(certificates) = &self.certificates {
            builder = builder.certs(certificates.clone());
        }
        builder.build()
    }
}

#[derive(Clone)]
pub(super) enum Connection {
    Standalone(MultiplexedConnection),
    /// The only primary of a cluster. It is reached at the configured address, whichever it announces.
    OneShard(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    /// Returns a connection that has been seen to work.
    pub async fn open(address: &Address) -> RedisResult<Self> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(RESPONSE_TIMEOUT));
        let mut node = address.client()?.get_multiplexed_async_connection_with_config(&config).await?;
        let info: InfoDict = redis::cmd("INFO").query_async(&mut node).await?;
        if info.get::<u32>("cluster_enabled") != Some(1) {
            return Self::Standalone(node).probed().await;
        }
        if count_shards(&mut node).await? == 1 && info.get::<String>("role").as_deref() == Some("master") {
            return Self::OneShard(node).probed().await;
        }
        let client = address.cluster_client()?;
        let cluster = tokio::time::timeout(2 * CONNECT_TIMEOUT, client.get_async_connection()).await;
        Self::Cluster(cluster.map_err(std::io::Error::from)??).probed().await
    }

    /// Fails unless every key has a server that answers.
    pub async fn check(&mut self) -> RedisResult<()> {
        // In a cluster, this goes to every primary.
        redis::cmd("PING").exec_async(self).await?;
        match self {
            Self::Standalone(_) => Ok(()),
            Self::OneShard(node) => match count_shards(node).await? {
                1 => Ok(()),
                _ => Err(unusable("the cluster has grown")),
            },
            Self::Cluster(cluster) => count_shards(cluster).await.map(drop),
        }
    }

    /// Connecting also succeeds without a password, and to a replica that takes no writes, so a write is tried. So is
    /// `INFO`, which an ACL may deny.
    async fn probed(mut self) -> RedisResult<Self> {
        self.check().await?;
        let probe = Script::new(
            "redis.call('INFO', 'memory') redis.call('INCR', KEYS[1]) return redis.call('PEXPIRE', KEYS[1], 1)",
        );
        probe.key("toolgate:probe").invoke_async::<u64>(&mut self).await?;
        Ok(self)
    }
}

/// Fails for a cluster that cannot serve every slot, as the calls of some servers would fail.
async fn count_shards(connection: &mut impl ConnectionLike) -> RedisResult<u32> {
    let info: InfoDict = redis::cmd("CLUSTER").arg("INFO").query_async(connection).await?;
    let count = |name: &str| info.get::<u32>(name).unwrap_or(0);
    let is_down = info.get::<String>("cluster_state").as_deref() != Some("ok");
    if is_down || count("cluster_slots_assigned") < HASH_SLOTS || count("cluster_slots_fail") > 0 {
        return Err(unusable("the cluster does not serve all of its hash slots"));
    }
    Ok(count("cluster_size"))
}

fn unusable(reason: &str) -> RedisError {
    std::io::Error::other(reason).into()
}

impl ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match self {
            Self::Standalone(node) | Self::OneShard(node) => node.req_packed_command(command),
            Self::Cluster(cluster) => cluster.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match self {
            Self::Standalone(node) | Self::OneShard(node) => node.req_packed_commands(pipeline, offset, count),
            Self::Cluster(cluster) => cluster.req_packed_commands(pipeline, offset, count),
        }
    }

    fn get_db(&self) -> i64 {
        match self {
            Self::Standalone(node) | Self::OneShard(node) => node.get_db(),
            Self::Cluster(cluster) => cluster.get_db(),
        }
    }
}
