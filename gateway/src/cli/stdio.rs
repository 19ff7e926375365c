//! `toolgate stdio`.

use std::process::ExitCode;

use super::CommandResult;
use super::caller::Identity;
use super::inputs::ServerChoice;
use crate::cli::serve::{gateway, start_loading};
use crate::config::Config;
use crate::load::{Constants, Event, Loader};

pub async fn run(target: ServerChoice, identity: Identity) -> CommandResult {
    let (modules, credentials) = (target.inputs.modules.clone(), identity.credentials()?);
    let input = target.inputs.read(Config::default())?;
    let only = target
        .server
        .or_else(|| input.config.servers.keys().next().filter(|_| input.config.servers.len() == 1).cloned());
    let id = only.ok_or("name the server to serve with --server")?;
    let constants = Constants { modules, has_sessions: true, ..Constants::new(&input.config, true) };
    let loader = Loader::new(input.clone(), constants, Some(id.clone()))?;
    let gateway = gateway(&input, &loader, true).await?;
    let events = start_loading(loader, &gateway).await?;
    let mut published = gateway.published.subscribe();
    while gateway.snapshot.load().servers.get(&*id).is_some_and(|entry| entry.server.is_none() && entry.is_pending) {
        let _ = published.changed().await;
    }
    let served = crate::transport::stdio::serve(gateway.clone(), id, credentials, stop_signal()).await;
    events.send(Event::Stop);
    gateway.telemetry.send_traces().await;
    gateway.telemetry.flush();
    served.map(|()| ExitCode::SUCCESS).map_err(Into::into)
}

/// Clients send SIGTERM soon after they close standard input, and the audit log must outlast that.
async fn stop_signal() {
    let terminated = async {
        #[cfg(unix)]
        return tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()).ok()?.recv().await;
        #[cfg(not(unix))]
        None
    };
    tokio::select! {
        Some(()) = terminated => {}
        Ok(()) = tokio::signal::ctrl_c() => {}
        else => std::future::pending().await,
    }
}
