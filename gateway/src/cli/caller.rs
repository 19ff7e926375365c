//! The options that say who calls, and with what.

use std::sync::Arc;

use clap::Args;
use toolgate_core::settings::SecretValue;
use toolgate_core::{Arguments, Caller, files, json};

use super::CommandResult;
use super::inputs::ServerChoice;
use crate::identity::{AdmitError, Credentials, VerifiedTokens};
use crate::state::Server;

pub const NEEDS_CALLER: &str = "this server needs a caller; give --token or --claims";
const MAX_FILE_BYTES: usize = 256 << 20;

#[derive(Args)]
pub struct Identity {
    /// The caller's access token, or @FILE.
    #[arg(long, env = "TOOLGATE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// In place of a token: the caller's claims as JSON, or @FILE. `iss`, `aud`, `sub` and `exp` may be left out.
    #[arg(long, value_name = "JSON")]
    claims: Option<String>,
}

impl Identity {
    pub fn is_given(&self) -> bool {
        self.token.is_some() || self.claims.is_some()
    }

    pub fn credentials(&self) -> CommandResult<Credentials> {
        if let Some(claims) = &self.claims {
            let claims = serde_json::from_str(&text_or_file(claims)?);
            return Ok(Credentials::Claims(claims.map_err(|error| format!("--claims is not JSON: {error}"))?));
        }
        let Some(token) = &self.token else { return Ok(Credentials::None) };
        match token.strip_prefix('@') {
            Some(path) => Ok(Credentials::TokenFile(SecretValue::from_file(path.as_ref())?)),
            None => Ok(Credentials::Token(token.clone())),
        }
    }

    /// An anonymous server reads none, so they need not be sound.
    pub fn credentials_for(&self, server: &Server) -> CommandResult<Credentials> {
        if server.profile.guard.is_none() {
            return Ok(Credentials::None);
        }
        self.credentials()
    }

    /// The caller, as `server` takes them. `None` if it is anonymous.
    pub async fn caller(&self, server: &Server) -> CommandResult<Option<Arc<Caller>>> {
        match self.credentials_for(server)?.admit(server.profile.guard.as_ref(), &VerifiedTokens::default()).await {
            Ok(caller) => Ok(caller),
            Err(AdmitError::NoCredentials) => Err(NEEDS_CALLER.into()),
            Err(AdmitError::Rejected(rejection)) => Err(rejection.into()),
        }
    }
}

#[derive(Args)]
pub struct CallArguments {
    #[command(flatten)]
    pub target: ServerChoice,
    #[command(flatten)]
    pub identity: Identity,
    /// The tool's name.
    pub tool: String,
    /// Its arguments as a JSON object, or @FILE.
    #[arg(default_value = "{}")]
    pub arguments: String,
}

pub fn parse_arguments(text: &str, max_depth: usize) -> CommandResult<Arguments> {
    let arguments = Arguments::parse(&text_or_file(text)?.into(), max_depth);
    Ok(arguments.map_err(|error| format!("the arguments must be a JSON object: {error}"))?)
}

pub fn text_or_file(text: &str) -> CommandResult<String> {
    let Some(path) = text.strip_prefix('@') else { return Ok(text.to_owned()) };
    let bytes = files::read(path.as_ref(), MAX_FILE_BYTES)?;
    Ok(json::yaml::decode(&bytes)?.into_owned())
}
