//! The webhooks that a server's `approve` rules name.

use std::sync::Arc;

use toolgate_core::settings::{At, ConfigError};

use crate::config::NotifyConfig;
use crate::load::environment::ABSENT_SECRET;
use crate::load::sources::SourceContext;
use crate::notify::Webhook;

/// Rules with the same `notify` share one.
pub(super) fn webhooks(context: &SourceContext<'_>) -> Result<Vec<Arc<Webhook>>, ConfigError> {
    let mut webhooks: Vec<Arc<Webhook>> = Vec::new();
    for (position, rule) in context.server.approve.iter().enumerate() {
        if let Some(config) = rule.notify.as_deref()
            && !webhooks.iter().any(|webhook| webhook.config == *config)
        {
            webhooks.push(webhook(config, context).at("notify").at(position)?.into());
        }
    }
    Ok(webhooks)
}

fn webhook(config: &NotifyConfig, context: &SourceContext<'_>) -> Result<Webhook, ConfigError> {
    let secret = config.secret.as_ref().map(|secret| context.environment.secret(secret)).transpose().at("secret")?;
    if let Some(text) = secret.as_ref().map(|secret| secret.expose()).filter(|text| &**text != ABSENT_SECRET) {
        Webhook::check_secret(&text).at("secret")?;
    }
    let client = context.constants.caches.clients.get(&config.tls, config.proxy.as_ref(), context.environment)?;
    Ok(Webhook::new(config.clone(), client, secret))
}
