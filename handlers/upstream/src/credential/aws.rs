//! Checking the settings of `aws_sigv4`. Keys come only from where those say, never from the gateway's surroundings.

use toolgate_core::settings::{At, ConfigError, Environment, SecretValue};

use super::settings::AwsSigV4;
use crate::headers::secret_header;
use crate::sigv4::{AwsKeys, Scope};

pub(super) fn scope(settings: &AwsSigV4) -> Result<Scope, ConfigError> {
    // The region becomes a part of the host of STS.
    for (key, name) in [("region", &settings.region), ("service", &settings.service)] {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(ConfigError::new("this is made of letters, digits and `-`").at(key));
        }
    }
    Ok(Scope { region: settings.region.clone(), service: settings.service.clone() })
}

pub(super) struct StaticKeys {
    id: SecretValue,
    secret: SecretValue,
    session_token: Option<SecretValue>,
}

impl StaticKeys {
    pub fn new(settings: &AwsSigV4, environment: &dyn Environment) -> Result<Self, ConfigError> {
        let (Some(id), Some(secret)) = (&settings.access_key_id, &settings.secret_access_key) else {
            return Err(ConfigError::new(
                "give `access_key_id` and `secret_access_key`, or `web_identity`; the gateway does not look for keys",
            ));
        };
        let read = |secret| -> Result<SecretValue, ConfigError> {
            let value = environment.secret(secret)?;
            secret_header(&value.expose())?;
            Ok(value)
        };
        Ok(Self {
            id: read(id).at("access_key_id")?,
            secret: read(secret).at("secret_access_key")?,
            session_token: settings.session_token.as_ref().map(read).transpose().at("session_token")?,
        })
    }

    /// See [`AwsKeys::join`].
    pub fn joined(&self) -> String {
        let session_token = self.session_token.as_ref().map(SecretValue::expose);
        AwsKeys { id: &self.id.expose(), secret: &self.secret.expose(), session_token: session_token.as_deref() }.join()
    }
}
