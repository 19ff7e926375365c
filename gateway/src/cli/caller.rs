//! The options that say who calls, and with what.

use std::sync::Arc;

use clap::Args;
use toolgate_core::settings::SecretValue;
use toolgate_core::{Arguments, Caller, files, json};

use super::inputs::ServerChoice;
use crate::identity::{Rejection, VerifiedTokens};
use crate::state::Server;
use crate::transport::stdio::Credentials;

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

    pub fn is_by_claims(&self) -> bool {
        self.claims.is_some()
    }

    /// The caller, as `server` would take them; `None` if it is anonymous.
    pub async fn admit(&self, server: &Server) -> Result<Result<Option<Arc<Caller>>, Rejection>, String> {
        let Some(guard) = &server.profile.guard else { return Ok(Ok(None)) };
        let admitted = match (&self.claims, &self.token) {
            (Some(claims), _) => guard.admit_claims(parse_claims(claims)?),
            (None, Some(token)) => {
                guard.admit(text_or_file(token)?.trim().trim_start_matches("Bearer "), &VerifiedTokens::default()).await
            }
            (None, None) => return Err("this server needs a caller; give --token or --claims".into()),
        };
        Ok(admitted.map(Some))
    }

    /// For a caller who stays. A token from a file is followed as the file changes.
    pub fn credentials(&self) -> Result<Credentials, String> {
        Ok(match (&self.claims, &self.token) {
            (Some(claims), _) => Credentials::Claims(parse_claims(claims)?),
            (None, Some(token)) => {
                let token = token.strip_prefix('@').map_or_else(
                    || SecretValue::fixed(token, "the token"),
                    |path| SecretValue::from_file(path.as_ref()),
                );
                Credentials::Token(token.map_err(|mistake| mistake.message)?)
            }
            (None, None) => Credentials::None,
        })
    }

    pub async fn caller(&self, server: &Server) -> Result<Option<Arc<Caller>>, String> {
        self.admit(server).await?.map_err(|rejection| format!("{}: {}", rejection.check.fault(), rejection.detail))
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

pub fn parse_arguments(text: &str, max_depth: usize) -> Result<Arguments, String> {
    Arguments::parse(&text_or_file(text)?.into(), max_depth)
        .map_err(|error| format!("the arguments must be a JSON object: {error}"))
}

fn parse_claims(text: &str) -> Result<serde_json::Value, String> {
    serde_json::from_str(&text_or_file(text)?).map_err(|error| format!("--claims is not JSON: {error}"))
}

fn text_or_file(text: &str) -> Result<String, String> {
    match text.strip_prefix('@') {
        Some(path) => Ok(json::yaml::decode(&files::read(path.as_ref(), 256 << 20)?)?.into_owned()),
        None => Ok(text.to_owned()),
    }
}
