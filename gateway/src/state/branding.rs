//! The name and the logo on the gateway's pages.

use bytes::Bytes;
use toolgate_core::settings::{At, ConfigError, Environment};

use crate::config::BrandingConfig;

const MAX_LOGO_BYTES: usize = 1 << 20;

pub struct Branding {
    pub name: String,
    pub logo: Option<Logo>,
}

pub struct Logo {
    pub content_type: &'static str,
    pub bytes: Bytes,
}

impl Branding {
    pub fn new(config: &BrandingConfig, environment: &dyn Environment) -> Result<Self, ConfigError> {
        let name = config.name.clone().unwrap_or_else(|| "toolgate".to_owned());
        if name.trim().is_empty() {
            return Err(ConfigError::new("give a name, or leave the key out").at("name"));
        }
        let logo = config.logo.as_deref().map(|path| Logo::read(path, environment));
        Ok(Self { name, logo: logo.transpose().at("logo")? })
    }
}

impl Logo {
    fn read(path: &std::path::Path, environment: &dyn Environment) -> Result<Self, ConfigError> {
        let content_type = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("svg") => "image/svg+xml",
            Some("png") => "image/png",
            Some("jpg" | "jpeg") => "image/jpeg",
            Some("webp") => "image/webp",
            _ => return Err(ConfigError::new("give a .svg, .png, .jpg or .webp file")),
        };
        let bytes = environment.file(path)?;
        if bytes.len() > MAX_LOGO_BYTES {
            return Err(ConfigError::new("the file is over 1 MiB"));
        }
        Ok(Self { content_type, bytes: bytes.into() })
    }
}
