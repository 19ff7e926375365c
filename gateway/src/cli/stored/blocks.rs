//! `toolgate block`, `unblock` and `blocks`.

use std::process::ExitCode;

use clap::Args;

use super::audit::record;
use super::database::ConfigFile;
use crate::cli::{CommandResult, printable, say};
use crate::config::Config;
use crate::management::blocks::{IssuerNames, NamedCaller, event};
use crate::store::database::Block;
use crate::telemetry::Action;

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

impl BlockArguments {
    fn caller(&self) -> NamedCaller {
        NamedCaller { issuer: self.issuer.clone(), subject: self.subject.clone() }
    }
}

pub async fn block(arguments: BlockArguments) -> CommandResult {
    let input = arguments.config.read()?;
    let block = arguments.caller().to_block(&issuers(&input.config))?;
    let is_new = arguments.config.open().await?.block(&block).await?;
    if is_new {
        record(&input, event(Action::Blocked, &block));
    }
    say!("{} {}", describe(&block), if is_new { "is blocked" } else { "was blocked already" });
    Ok(ExitCode::SUCCESS)
}

pub async fn unblock(arguments: BlockArguments) -> CommandResult {
    let input = arguments.config.read()?;
    let block = arguments.caller().to_unblock(&issuers(&input.config));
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

fn issuers(config: &Config) -> IssuerNames<'_> {
    config.issuers.iter().map(|(name, issuer)| (name.as_str(), issuer.url.as_str())).collect()
}

fn describe(block: &Block) -> String {
    printable(&format!("{:?} of {}", block.subject, block.issuer)).to_string()
}
