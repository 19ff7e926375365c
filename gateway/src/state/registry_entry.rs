//! What the MCP registry says of a server.

use jiff::Timestamp;
use toolgate_core::settings::{At, ConfigError};
use url::{Host, Url};

use crate::config::RegistryConfig;

/// These are the bounds of the registry's schema.
const MAX_NAME_CHARS: usize = 200;
const MAX_TEXT_CHARS: usize = 100;
const MAX_VERSION_CHARS: usize = 255;

pub struct RegistryEntry {
    /// It is made from the server's id, so that no server can have another's.
    pub name: String,
    pub title: Option<String>,
    pub description: String,
    pub version: String,
    /// Never before its last change, so that a mirror which asks for changes misses none.
    pub loaded_at: Timestamp,
}

impl RegistryEntry {
    pub fn new(config: &RegistryConfig, public_url: &str, id: &str) -> Result<Self, ConfigError> {
        let RegistryConfig { title, description, version } = config.clone();
        check_line(&description).at("description")?;
        title.as_deref().map(check_line).transpose().at("title")?;
        let version = version.unwrap_or_else(|| "1.0.0".to_owned());
        check_version(&version).at("version")?;
        let name = format!("{}/{id}", namespace(public_url));
        if name.len() > MAX_NAME_CHARS {
            return Err(ConfigError::new(format!(
                "its name there, `{name}`, would be over {MAX_NAME_CHARS} characters"
            )));
        }
        Ok(Self { name, title, description, version, loaded_at: Timestamp::now() })
    }
}

/// The host of `public_url`, with the labels of a domain in reverse.
fn namespace(public_url: &str) -> String {
    let namespace = match Url::parse(public_url).ok().as_ref().and_then(Url::host) {
        Some(Host::Domain(domain)) => domain.trim_end_matches('.').rsplit('.').collect::<Vec<_>>().join("."),
        address => address.map(|address| address.to_string()).unwrap_or_default(),
    };
    namespace.replace(|character: char| !character.is_ascii_alphanumeric() && character != '.', "-")
}

fn check_line(text: &str) -> Result<(), ConfigError> {
    if text.trim().is_empty() || text.chars().count() > MAX_TEXT_CHARS || text.contains(char::is_control) {
        return Err(ConfigError::new(format!("give one line of at most {MAX_TEXT_CHARS} characters")));
    }
    Ok(())
}

fn check_version(version: &str) -> Result<(), ConfigError> {
    let is_plain = version.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-+_".contains(&byte));
    let is_range = version == "latest" || version.split('.').any(|part| part.eq_ignore_ascii_case("x"));
    if !is_plain || is_range || !(1..=MAX_VERSION_CHARS).contains(&version.len()) {
        return Err(ConfigError::new("give one exact version, such as `1.2.0`"));
    }
    Ok(())
}
