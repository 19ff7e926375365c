//! `toolgate stdio`.

use std::process::ExitCode;

use super::caller::Identity;
use super::inputs::ServerChoice;
use super::serve::{Stdout, gateway, start_loading};
use super::stored_tenants::add_stored_tenants;
use super::{CommandResult, stored};
use crate::config::Config;
use crate::load::{Constants, Event, Secrets, Sessions, Supervisor};
use crate::management::Follower;
use crate::state::Gateway;

pub async fn run(choice: ServerChoice, identity: Identity) -> CommandResult {
    let modules = choice.inputs.modules.clone();
    let credentials = identity.credentials()?;
    let input = choice.inputs.read(Config::default())?;
    let Some(id) = choice.server.or_else(|| only_server(&input.config)) else {
        return Err("name the server to serve with --server".into());
    };
    let constants =
        Constants { modules, sessions: Sessions::Always, ..Constants::new(&input.config, Secrets::Required) };
    let mut supervisor = Supervisor::new(&input, constants, Some(id.clone()))?;
    add_stored_tenants(&mut supervisor, &input, Some(&id)).await;
    let gateway = gateway(&input, &supervisor, Stdout::Reserved, &std::env::temp_dir()).await?;
    Follower::start(&gateway, supervisor.stored_tenants(), Some(id.clone()));
    let events = start_loading(supervisor, &gateway).await?;
    wait_for_first_attempt(&gateway, &id).await;
    if credentials.kind().is_some() {
        stored::wait_for_first_read(&gateway.snapshot.load_full().settings.directory).await?;
    }

    let served = crate::transport::stdio::serve(gateway.clone(), id, credentials, stop_signal()).await;
    events.send(Event::Stop);
    gateway.snapshot.load_full().settings.directory.finish_refreshes().await;
    gateway.telemetry.send_remaining().await;
    gateway.telemetry.flush();
    served?;
    Ok(ExitCode::SUCCESS)
}

fn only_server(config: &Config) -> Option<String> {
    if config.servers.len() == 1 { config.servers.keys().next().cloned() } else { None }
}

/// Waits while the server `id` has nothing to serve, and its spec has not been tried yet.
async fn wait_for_first_attempt(gateway: &Gateway, id: &str) {
    let mut published = gateway.published.subscribe();
    while gateway.snapshot.load().servers.get(id).is_some_and(|entry| entry.server.is_none() && entry.is_pending) {
        let _ = published.changed().await;
    }
}

/// Clients send SIGTERM soon after they close standard input, and the audit log must outlast that.
async fn stop_signal() {
    tokio::select! {
        Some(()) = terminate_signal() => {}
        Ok(()) = tokio::signal::ctrl_c() => {}
        else => std::future::pending().await,
    }
}

/// `None` if the signal cannot be listened for.
#[cfg(unix)]
async fn terminate_signal() -> Option<()> {
    use tokio::signal::unix::{SignalKind, signal};
    signal(SignalKind::terminate()).ok()?.recv().await
}

#[cfg(not(unix))]
async fn terminate_signal() -> Option<()> {
    None
}
