//! `toolgate keys`.

use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde_json::{Map, Value, json};
use toolgate_core::settings::Period;

use super::audit::record;
use super::database::ConfigFile;
use crate::cli::caller::text_or_file;
use crate::cli::{CommandResult, printable, say};
use crate::identity::api_key_id;
use crate::load::{Modules, Secrets};
use crate::management::keys::{Key, KeyError, KeyRequest, event, revoke};
use crate::store::database::{ApiKeyRow, ServerRef, timestamp};
use crate::telemetry::Action;

#[derive(Subcommand)]
pub enum KeysCommand {
    /// Make a key for one server, and print it. It is shown only this once.
    Create(Box<CreateArguments>),
    /// List the keys, without their secrets.
    List {
        #[command(flatten)]
        config: ConfigFile,
        /// Only the keys of this server.
        #[arg(long, short, value_name = "ID")]
        server: Option<String>,
        #[arg(long)]
        json: bool,
    },
    /// Revoke a key, on every replica within 2 s.
    Revoke {
        #[command(flatten)]
        config: ConfigFile,
        /// The key's id, as `keys list` shows it, or the key itself.
        id: String,
    },
}

#[derive(Args)]
pub struct CreateArguments {
    #[command(flatten)]
    config: ConfigFile,
    /// The id of a server with `api_keys: true`.
    #[arg(long, short, value_name = "ID")]
    server: String,
    /// The namespace, if the server is an McpServer resource.
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Who the caller is, for rules, limits, blocks and the audit log.
    #[arg(long)]
    subject: String,
    /// The caller's claims, as a JSON object or @FILE. `scope` holds its scopes.
    #[arg(long, value_name = "JSON", default_value = "{}", value_parser = parse_claims)]
    claims: Map<String, Value>,
    /// How long it lasts, such as 90d. Without this, it lasts until it is revoked.
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| Period::try_from(text.to_owned()))]
    expires: Option<Period>,
    /// The subject of the person who makes the key. They cannot approve its calls.
    #[arg(long, value_name = "SUBJECT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    created_by: Option<String>,
    #[arg(skip)]
    pub modules: Modules,
}

fn parse_claims(text: &str) -> Result<Map<String, Value>, String> {
    let text = text_or_file(text).map_err(|error| error.to_string())?;
    serde_json::from_str(&text).map_err(|error| format!("this is not a JSON object: {error}"))
}

pub async fn run(command: KeysCommand) -> CommandResult {
    match command {
        KeysCommand::Create(arguments) => create(*arguments).await?,
        KeysCommand::List { config, server, json } => {
            let mut keys = config.open().await?.api_keys().await?;
            keys.retain(|key| server.as_ref().is_none_or(|id| *key.server.id == *id));
            keys.sort_by_key(|key| (key.server.id.clone(), key.created_at));
            if json { say!("{:#}", json!(Vec::from_iter(keys.iter().map(Key::of)))) } else { print_lines(&keys)? }
        }
        KeysCommand::Revoke { config, id } => {
            let id = api_key_id(&id).unwrap_or(&id);
            let (input, database) = (config.read()?, config.open().await?);
            let key = revoke(&database, id).await?.ok_or("no key has this id; `toolgate keys list` shows the ids")?;
            record(&input, event(Action::KeyRevoked, &key));
            say!("The key {id} is revoked");
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn create(arguments: CreateArguments) -> CommandResult<()> {
    let CreateArguments { config, server: id, namespace, subject, claims, expires, created_by, modules } = arguments;
    let request = KeyRequest { server: id.clone(), subject, claims, expires };
    let new = match namespace {
        Some(namespace) => request.unchecked_key(ServerRef::in_namespace(id.into(), &namespace)),
        None => {
            let loaded = config.inputs(modules).load(Some(id.clone()), Secrets::Optional).await?;
            request.key_for(&loaded.server(Some(&id))?.0.profile)
        }
    };
    let new = new.map_err(|error| match error {
        KeyError::Refused(_) => format!("{error}; give --claims"),
        KeyError::Expired => "--expires is at least 1s".to_owned(),
        _ => error.to_string(),
    })?;
    let input = config.read()?;
    let row = ApiKeyRow { created_by, ..new.row };
    config.open().await?.insert_api_key(&row).await?;
    record(&input, event(Action::KeyCreated, &row));
    say!("{}", new.key);
    Ok(())
}

fn print_lines(keys: &[ApiKeyRow]) -> CommandResult<()> {
    for key in keys {
        let expiry = key.expires_at.map_or_else(|| "no expiry".to_owned(), |at| format!("until {}", timestamp(at)));
        say!("{}", printable(&format!("{}  {}  {}  {expiry}  {}", key.id, key.server.id, key.subject, key.claims)));
    }
    Ok(())
}
