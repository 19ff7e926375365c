//! `toolgate block`, `unblock` and `blocks`.

use std::process::ExitCode;

use clap::Args;
use serde_json::json;
use toolgate_core::settings::did_you_mean;

use super::audit::record;
use super::database::ConfigFile;
use crate::cli::{CommandResult, printable, say};
use crate::config::Config;
use crate::identity::API_KEY_ISSUER;
use crate::store::database::Block;
use crate::telemetry::{Action, Event};

#[derive(Args)]
pub struct BlockArguments {
    #[command(flatten)]
    config: ConfigFile,
    /// A name under `issuers`, that issuer's URL, or `api-key`.
    #[arg(long, value_name = "NAME")]
    issuer: String,
    /// The caller's subject, as the audit log has it.
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    subject: String,
}

pub async fn block(arguments: BlockArguments) -> CommandResult {
    let input = arguments.config.read()?;
    let config = &input.config;
    let Some(issuer) = issuer_url(config, &arguments.issuer) else {
        let hint = did_you_mean(&arguments.issuer, config.issuers.keys().map(String::as_str).chain([API_KEY_ISSUER]));
        return Err(format!("no issuer is named `{}`.{hint}", arguments.issuer).into());
    };
    let block = Block { issuer: issuer.to_owned(), subject: arguments.subject };
    let is_new = arguments.config.open().await?.block(&block).await?;
    if is_new {
        record(&input, event(Action::Blocked, &block));
    }
    say!("{} {}", describe(&block), if is_new { "is blocked" } else { "was blocked already" });
    Ok(ExitCode::SUCCESS)
}

pub async fn unblock(arguments: BlockArguments) -> CommandResult {
    let input = arguments.config.read()?;
    let config = &input.config;
    // The issuer of a block may be gone from the configuration.
    let issuer = issuer_url(config, &arguments.issuer).unwrap_or(&arguments.issuer);
    let block = Block { issuer: issuer.to_owned(), subject: arguments.subject };
    if !arguments.config.open().await?.unblock(&block).await? {
        return Err(format!("{} is not blocked; `toolgate blocks` lists who is", describe(&block)).into());
    }
    record(&input, event(Action::Unblocked, &block));
    say!("{} is no longer blocked", describe(&block));
    Ok(ExitCode::SUCCESS)
}

pub async fn list(config: ConfigFile) -> CommandResult {
    for block in config.open().await?.blocks().await? {
        say!("{}", describe(&block));
    }
    Ok(ExitCode::SUCCESS)
}

fn issuer_url<'a>(config: &'a Config, name: &str) -> Option<&'a str> {
    if name == API_KEY_ISSUER {
        return Some(API_KEY_ISSUER);
    }
    let issuer = config.issuers.get(name).or_else(|| config.issuers.values().find(|issuer| issuer.url == name))?;
    Some(&issuer.url)
}

fn event(action: Action, block: &Block) -> Event<'static> {
    Event::new(action).with("caller", json!({"issuer": block.issuer, "subject": block.subject}))
}

fn describe(block: &Block) -> String {
    printable(&format!("{:?} of {}", block.subject, block.issuer)).to_string()
}
