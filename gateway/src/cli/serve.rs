//! Running the gateway: starting its parts, and stopping them in order.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolgate_core::settings::{At, ConfigError, Environment, WordOr};

use crate::admin::Admin;
use crate::config::{AuditConfig, AuditWord};
use crate::load::{Constants, Event, Events, Input, Loader, LocalEnvironment, Modules};
use crate::state::Gateway;
use crate::store::{Redis, Store};
use crate::telemetry::{Audit, Destination, Latencies, Recent, Reloads, Telemetry, Tracing};
use crate::transport::http::{Listener, Router, acceptor};

/// Validating a value takes stack for each of its levels. Only the pages that are used take memory.
const STACK_BYTES: usize = 64 << 20;

/// With one worker there is nothing to share work with, and a runtime that does not try is faster.
pub fn runtime(workers: Option<usize>) -> Result<Runtime, String> {
    let workers = workers.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, |count| count.get()));
    let mut builder = if workers == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder
        .worker_threads(workers)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .map_err(|error| error.to_string())
}

/// Runs `work`, which may block, without holding up the runtime.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}

/// A gateway without servers yet. `stdout_is_taken` sends an audit log that would go there to standard error.
pub async fn gateway(input: &Input, loader: &Loader, stdout_is_taken: bool) -> Result<Arc<Gateway>, String> {
    let config = &input.config;
    let stdout = if stdout_is_taken { Destination::Stderr } else { Destination::Stdout };
    let audit = match &config.audit {
        None | Some(WordOr::Word(AuditWord::Stdout)) => Some(Audit::start(stdout, false)),
        Some(WordOr::Word(AuditWord::Stderr)) => Some(Audit::start(Destination::Stderr, false)),
        Some(WordOr::Word(AuditWord::None)) => None,
        Some(WordOr::Other(AuditConfig { file, arguments })) => Some(Audit::start(
            file.as_ref().map_or(stdout, |file| Destination::File(input.folder().join(file))),
            *arguments,
        )),
    };
    let describe = |mistake: ConfigError| input.describe(&mistake);
    let audit = audit.transpose().at("audit").map_err(describe)?;
    let redis = match redis_settings(input, true).map_err(describe)? {
        Some((url, authorities)) => Some(Redis::start(url, authorities).await.at("store").map_err(describe)?),
        None => None,
    };
    let tracing = tracing(input, true).map_err(describe)?;
    let telemetry = Telemetry {
        audit,
        tracing,
        latencies: config.admin_listen.map(|_| Latencies::default()),
        recent: config.admin_listen.map(|_| Recent::default()),
        reloads: Reloads::default(),
    };
    Ok(Gateway::new(loader.snapshot(), Store::new(redis), telemetry))
}

pub fn tracing(input: &Input, needs_secrets: bool) -> Result<Option<Tracing>, ConfigError> {
    let environment = LocalEnvironment::new(input.folder(), needs_secrets);
    input.config.tracing.as_ref().map(|config| Tracing::start(config, &environment)).transpose().at("tracing")
}

type RedisSettings = (toolgate_core::settings::SecretValue, Option<Vec<u8>>);

pub fn redis_settings(input: &Input, needs_secrets: bool) -> Result<Option<RedisSettings>, ConfigError> {
    let Some(store) = &input.config.store else { return Ok(None) };
    let environment = LocalEnvironment::new(input.folder(), needs_secrets);
    let authorities =
        store.ca_file.as_ref().map(|path| environment.file(path)).transpose().at("ca_file").at("store")?;
    Ok(Some((environment.secret(&store.redis_url).at("redis_url").at("store")?, authorities)))
}

/// Loads the servers, and keeps them current on a thread of their own.
pub async fn start_loading(mut loader: Loader, gateway: &Arc<Gateway>) -> Result<Events, String> {
    let (events, runtime, gateway) = (loader.events(), Handle::current(), gateway.clone());
    let (report, started) = tokio::sync::oneshot::channel();
    let run = move || {
        let _runtime = runtime.enter();
        let outcome = loader.start(&gateway);
        if report.send(outcome.clone()).is_ok() && outcome.is_ok() {
            loader.watch(&gateway);
        }
    };
    std::thread::Builder::new()
        .name("loader".into())
        .stack_size(STACK_BYTES)
        .spawn(run)
        .map_err(|error| error.to_string())?;
    started.await.map_err(|_| "loading failed".to_owned())?.map(|()| events)
}

/// A gateway that is serving.
pub struct Serving {
    pub gateway: Arc<Gateway>,
    pub admin_address: Option<SocketAddr>,
    events: Events,
    signals: Signals,
}

impl Serving {
    pub async fn start(input: Input, modules: Modules) -> Result<Self, String> {
        let signals = Signals::listen().map_err(|error| format!("cannot listen for signals: {error}"))?;
        allow_many_connections();
        let config = input.config.clone();
        let describe = |key: &'static str| {
            let input = &input;
            move |why: String| input.describe(&ConfigError::new(why).at(key))
        };
        let (socket, address) = bind(config.listen).map_err(|why| match input.file {
            Some(_) => describe("listen")(why),
            None => format!("{why}; give another address with --listen"),
        })?;
        let admin_socket = config.admin_listen.map(bind).transpose().map_err(describe("admin_listen"))?;
        let tls = config
            .tls
            .as_ref()
            .map(|tls| acceptor(tls, &input.folder()))
            .transpose()
            .map_err(|error| describe("tls")(error.to_string()))?;
        let loader = Loader::new(input.clone(), Constants { address, modules, ..Constants::new(&config, true) }, None)?;
        let gateway = gateway(&input, &loader, false).await?;

        // Probes are answered while the servers load.
        let service = Router::new(gateway.clone());
        gateway.tasks.spawn(
            Listener { service, tls, closing: gateway.closing.clone(), tasks: gateway.tasks.clone() }.run(socket),
        );
        let admin_address = admin_socket.map(|(socket, address)| {
            // It stays up through a drain, which is when its numbers are wanted.
            let (closing, tasks) = (CancellationToken::new(), TaskTracker::new());
            tokio::spawn(
                Listener {
                    service: Admin::new(gateway.clone(), address.ip().is_loopback()),
                    tls: None,
                    closing,
                    tasks,
                }
                .run(socket),
            );
            address
        });
        if let Some(kubernetes) = &config.kubernetes {
            crate::load::kubernetes::start(kubernetes, &gateway, loader.events())
                .await
                .map_err(describe("kubernetes"))?;
        }
        let events = start_loading(loader, &gateway).await?;

        let snapshot = gateway.snapshot.load();
        if config.state_keys.is_empty() {
            let note = "there are no `state_keys`, so a key was made for this process; that suits one replica only";
            if snapshot.loaded().any(|server| server.profile.policy.has_confirmations()) {
                tracing::warn!("{note}")
            } else {
                tracing::info!("{note}")
            }
        }
        let admin = admin_address.map(|address| address.to_string());
        tracing::info!(%address, admin, url = snapshot.settings.public_url, "listening; servers are at /server/<serverId>");
        Ok(Self { gateway, admin_address, events, signals })
    }

    /// Serves until told to stop, and then finishes what is in flight.
    pub async fn run(mut self) {
        while self.signals.next().await == Signal::Hangup {
            self.events.send(Event::Hangup);
        }
        let (gateway, shutdown) = (&self.gateway, self.gateway.snapshot.load().settings.shutdown);
        gateway.is_draining.store(true, Ordering::Relaxed);
        tracing::info!("draining");
        let drain = async {
            tokio::time::sleep(shutdown.delay.0).await;
            gateway.closing.cancel();
            gateway.tasks.close();
            tokio::time::timeout(shutdown.timeout.0, gateway.tasks.wait()).await.is_ok()
        };
        let impatience = async { while self.signals.next().await == Signal::Hangup {} };
        let has_finished = tokio::select! {
            has_finished = drain => has_finished,
            () = impatience => false,
        };
        if !has_finished && gateway.snapshot.load().loaded().any(|server| server.profile.stats.in_flight() > 0) {
            tracing::warn!("stopping with requests still in flight");
        }
        self.events.send(Event::Stop);
        tokio::join!(gateway.telemetry.send_traces(), toolgate_mcp::stop_children());
    }
}

/// The usual soft limit of 1,024 open files is there for programs that use `select`.
fn allow_many_connections() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
        // Where this is refused, the soft limit stays.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}

fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), String> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let listener = socket.listen(4096)?;
        listener.local_addr().map(|bound| (listener, bound))
    };
    listen().map_err(|error| format!("cannot listen on {address}: {error}"))
}

#[derive(PartialEq)]
enum Signal {
    Hangup,
    Stop,
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 3]);

#[cfg(unix)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::hangup())?, signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) -> Signal {
        let [hangup, terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = hangup.recv() => Signal::Hangup,
            _ = terminate.recv() => Signal::Stop,
            _ = interrupt.recv() => Signal::Stop,
        }
    }
}

#[cfg(not(unix))]
struct Signals;

#[cfg(not(unix))]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self)
    }

    async fn next(&mut self) -> Signal {
        let _ = tokio::signal::ctrl_c().await;
        Signal::Stop
    }
}
