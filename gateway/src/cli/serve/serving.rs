//! A gateway that serves HTTP, from binding its ports to draining.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolgate_core::settings::{At, ConfigError};

use super::parts::{Stdout, gateway};
use super::signals::{Signal, Signals};
use super::threads::start_loading;
use crate::admin::Admin;
use crate::config::Shutdown;
use crate::load::{
    Constants, Event, Events, Input, LoadError, Modules, Secrets, Supervisor, kubernetes, stop_children,
};
use crate::management::Follower;
use crate::state::{Gateway, Snapshot};
use crate::transport::http::{Listener, Router, acceptor};

const LISTEN_BACKLOG: u32 = 4096;

/// A gateway that is serving.
pub struct Serving {
    pub gateway: Arc<Gateway>,
    pub admin_address: Option<SocketAddr>,
    events: Events,
    signals: Signals,
}

impl Serving {
    /// Without Redis, the records of confirmations go under `temp_folder`.
    pub async fn start(input: Input, modules: Modules, temp_folder: &Path) -> Result<Self, LoadError> {
        let signals =
            Signals::listen().map_err(|error| LoadError::new(format!("cannot listen for signals: {error}")))?;
        toolgate_upstream::open_files::raise_limit();
        let config = &input.config;
        let describe = |error| input.load_error(error);
        let port = bind_listen(&input)?;
        let admin_port = match config.admin_listen {
            Some(address) => Some(Port::bind(address).at("admin_listen").map_err(describe)?),
            None => None,
        };
        let tls = match &config.tls {
            Some(tls) => Some(acceptor(tls, &input.folder()).at("tls").map_err(describe)?),
            None => None,
        };
        let address = port.address;
        let admin_address = admin_port.as_ref().map(|port| port.address);
        let constants = Constants { address, modules, ..Constants::new(config, Secrets::Required) };
        let mut supervisor = Supervisor::new(&input, constants, None)?;
        let gateway = gateway(&input, &supervisor, Stdout::AuditLog, temp_folder).await?;
        let follower = Follower::start(&gateway, supervisor.stored_tenants(), None);

        // The listeners start first, so that probes are answered while the servers load.
        let service = Router::new(gateway.clone());
        let listener = Listener { service, tls, closing: gateway.closing.clone(), tasks: gateway.tasks.clone() };
        gateway.tasks.spawn(listener.run(port.socket));
        if let Some(port) = admin_port {
            serve_admin(port, &gateway, follower);
        }
        if let Some(cluster) = &config.kubernetes {
            kubernetes::start(cluster, &gateway, supervisor.events()).await.at("kubernetes").map_err(describe)?;
        }
        let events = start_loading(supervisor, &gateway).await?;

        let snapshot = gateway.snapshot.load();
        snapshot.settings.directory.keep_resealed();
        if config.state_keys.is_empty() {
            log_spare_state_key(&snapshot);
        }
        let admin = admin_address.map(|address| address.to_string());
        let url = &snapshot.settings.public_url;
        tracing::info!(%address, admin, url, "listening; servers are at /server/<serverId>");
        Ok(Self { gateway, admin_address, events, signals })
    }

    /// Serves until told to stop, and then finishes what is in flight. A second signal to stop cuts that short.
    pub async fn run(mut self) {
        while self.signals.next().await == Signal::Hangup {
            self.events.send(Event::Hangup);
        }
        let gateway = &self.gateway;
        let shutdown = gateway.snapshot.load().settings.shutdown;
        gateway.is_draining.store(true, Ordering::Relaxed);
        tracing::info!("draining");
        let has_finished = tokio::select! {
            has_finished = drain(gateway, shutdown) => has_finished,
            () = self.signals.stop() => false,
        };
        if !has_finished && gateway.snapshot.load().servers.stats().any(|(_, stats)| stats.in_flight() > 0) {
            tracing::warn!("stopping with requests still in flight");
        }
        gateway.running_tasks.cut_off().await;
        self.events.send(Event::Stop);
        tokio::join!(gateway.telemetry.send_remaining(), stop_children());
    }
}

/// Returns whether all that was in flight finished in time.
async fn drain(gateway: &Gateway, shutdown: Shutdown) -> bool {
    tokio::time::sleep(shutdown.delay.0).await;
    gateway.closing.cancel();
    gateway.tasks.close();
    let finished = async {
        gateway.tasks.wait().await;
        gateway.snapshot.load_full().settings.directory.finish_refreshes().await;
    };
    tokio::time::timeout(shutdown.timeout.0, finished).await.is_ok()
}

/// The admin listener stays up through a drain, which is when its numbers are wanted.
fn serve_admin(port: Port, gateway: &Arc<Gateway>, follower: Arc<Follower>) {
    let service = Admin::new(gateway.clone(), follower, port.address);
    let listener = Listener { service, tls: None, closing: CancellationToken::new(), tasks: TaskTracker::new() };
    tokio::spawn(listener.run(port.socket));
}

fn log_spare_state_key(snapshot: &Snapshot) {
    let note = if snapshot.settings.has_database {
        "there are no `state_keys`, so sign-ins use the key beside the database, and confirmations one that was made \
         for this process; that suits one replica only"
    } else {
        "there are no `state_keys`, so a key was made for this process; that suits one replica only"
    };
    if snapshot.loaded().any(|server| server.profile.policy.has_confirmations()) {
        tracing::warn!("{note}");
    } else {
        tracing::info!("{note}");
    }
}

fn bind_listen(input: &Input) -> Result<Port, LoadError> {
    match Port::bind(input.config.listen) {
        Ok(port) => Ok(port),
        Err(error) if input.stamp().is_some() => Err(input.load_error(error.at("listen"))),
        Err(error) => Err(LoadError::new(format!("{error}; give another address with --listen"))),
    }
}

struct Port {
    socket: TcpListener,
    /// With the port that the system chose, if the configuration has port 0.
    address: SocketAddr,
}

impl Port {
    fn bind(address: SocketAddr) -> Result<Self, ConfigError> {
        Self::try_bind(address).map_err(|error| ConfigError::new(format!("cannot listen on {address}: {error}")))
    }

    fn try_bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let socket = socket.listen(LISTEN_BACKLOG)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }
}
