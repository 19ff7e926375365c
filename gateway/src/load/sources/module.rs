//! A source with `module`: a handler that the embedding program has registered.

use std::sync::Arc;

use toolgate_core::Handler;
use toolgate_core::mirror::Mirrored;
use toolgate_core::settings::{At, ConfigError, did_you_mean};
use toolgate_module::Guarded;

use super::backend::{Backend, CurrentHandler};
use super::context::SourceContext;
use crate::config::CommonSettings;
use crate::load::constants::Modules;

pub struct ModuleBackend {
    handler: Arc<dyn Handler>,
}

impl ModuleBackend {
    pub fn new(name: &str, common: &CommonSettings<'_>, context: &SourceContext<'_>) -> Result<Self, ConfigError> {
        let handler = registered(name, &context.constants.modules).at("module")?;
        let timeout = context.limits(common)?.timeout;
        Ok(Self { handler: Arc::new(Guarded { handler, timeout }) })
    }
}

impl Backend for ModuleBackend {
    fn current(&self) -> Result<Option<CurrentHandler>, ConfigError> {
        Ok(Some(CurrentHandler { document: None, handler: self.handler.clone(), warning: None }))
    }
}

fn registered(name: &str, modules: &Modules) -> Result<Arc<dyn Handler>, ConfigError> {
    let Some(handler) = modules.get(name) else {
        let suggestion = did_you_mean(name, modules.keys().map(String::as_str));
        return Err(ConfigError::new(format!("this program has no module `{name}`.{suggestion}")));
    };
    for tool in handler.tools().tools() {
        if let Err(error) = Mirrored::all_in(&tool.input.advertised()) {
            return Err(ConfigError::new(format!("the tool `{}`: {error}", tool.id)));
        }
    }
    Ok(handler.clone())
}
