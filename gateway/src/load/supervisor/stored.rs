//! Checking and changing the tenants in the database, one at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Map, Value};
use toolgate_core::json;
use toolgate_core::settings::ConfigError;

use super::state::Supervisor;
use crate::config::{Author, Template};
use crate::load::definition::{Definition, Filling, check_id};
use crate::load::providers::{Stored, StoredRecord};
use crate::load::stored_tenants::StoredTenants;
use crate::load::templates::{fill, misfit, tenant_origin};
use crate::load::tenant_change::{Candidate, StoredTenant, TenantChange, TenantValues};
use crate::load::validate::{Audiences, Plan};
use crate::state::{Gateway, Origin, Profile, Snapshot};

/// How far a change has come.
#[derive(PartialEq)]
pub(super) enum Progress {
    Served,
    /// It concerns a server that is built at load, and so takes a new plan.
    Recorded,
}

impl Supervisor {
    /// If there may be any, the gateway is from now on not ready until it has been given all of them once.
    pub fn stored_tenants(&mut self) -> StoredTenants {
        let settings = &self.globals.settings;
        self.awaits_stored = settings.has_database && !settings.templates.is_empty();
        StoredTenants(self.events())
    }

    pub fn set_stored_tenants(&mut self, tenants: Vec<StoredTenant>) {
        self.replace_stored(tenants);
    }

    fn replace_stored(&mut self, tenants: Vec<StoredTenant>) -> Progress {
        let stored: Stored = tenants.into_iter().map(StoredRecord::of).collect();
        self.awaits_stored = false;
        if stored == self.stored {
            return self.progress_of_no_change();
        }
        self.stored = stored;
        self.tenants.invalidate();
        Progress::Recorded
    }

    /// The same change may have come a moment ago, and await its plan.
    fn progress_of_no_change(&self) -> Progress {
        if self.awaited.is_empty() { Progress::Served } else { Progress::Recorded }
    }

    pub(super) fn check_tenant(&self, candidate: Candidate) -> Result<TenantValues, ConfigError> {
        let Candidate { id, template: name, values } = candidate;
        check_id(&id)?;
        let template = self.globals.input.config.template(&name)?;
        let values = separate_secrets(name.clone(), values, template)?;
        let filling = Filling { template: template.clone(), given: values.clone().into_config().into() };
        let config = Arc::new(fill(&id, &filling, Author::Customer)?);
        let origin = tenant_origin(&self.globals.input, &name, Origin::Stored(Arc::default()));
        let builder = self.tenants.builder(&name).and_then(|builder| Some((builder, builder.version.as_ref()?)));
        let profile = match builder.filter(|(_, version)| version.template == *template) {
            Some((builder, version)) => {
                let server = builder.build(&id, &filling.given, &origin, version, Arc::default()).map_err(misfit)?;
                server.map(|server| server.profile.clone())
            }
            None => {
                let definition = Definition { filling: Some(filling), ..Definition::new(id, config.clone(), origin) };
                let plan = Plan::validate(
                    &definition,
                    &config,
                    Arc::default(),
                    &self.globals,
                    &self.constants,
                    &mut Vec::new(),
                );
                let plan = plan.map_err(misfit)?;
                plan.check_with_tools_at_hand().map_err(misfit)?;
                Some(plan.profile)
            }
        };
        if let Some(profile) = profile {
            self.check_audiences(&profile, &values)?;
        }
        Ok(values)
    }

    /// A lazy tenant is served without a new plan, and a plan finds a conflict only once the tenant is stored.
    fn check_audiences(&self, profile: &Profile, tenant: &TenantValues) -> Result<(), ConfigError> {
        let Some(guard) = &profile.guard else { return Ok(()) };
        let (gateways, own) = (format!("{}/", profile.public_url.to_ascii_lowercase()), profile.url());
        for (name, value) in &tenant.values {
            let is_anothers = |audience: &str| {
                let is_own = audience.strip_prefix(&own).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
                guard.accepts_audience(audience) && audience.to_ascii_lowercase().starts_with(&gateways) && !is_own
            };
            if json::strings(value).any(is_anothers) {
                let message = "of the gateway's URLs, only the tenant's own can be its audience";
                return Err(ConfigError::new(message).at(name).at("values"));
            }
        }
        let mut audiences = Audiences::default();
        for tracked in self.servers.values().filter(|tracked| tracked.has_own_audiences()) {
            if tracked.definition.id != profile.id
                && let Some(other) = tracked.server().and_then(|server| server.profile.guard.as_ref())
            {
                audiences.claim(&tracked.definition.id, other)?;
            }
        }
        audiences.claim(&profile.id, guard)
    }

    pub(super) fn change_tenants(&mut self, change: TenantChange, gateway: &Gateway) -> Progress {
        self.forget_calls_of_deleted(&change, gateway);
        let (id, record) = match change {
            TenantChange::Put(tenant) => {
                let (id, record) = StoredRecord::of(tenant);
                (id, Some(record))
            }
            TenantChange::Remove(id) => (id, None),
            TenantChange::ReplaceAll(tenants) => return self.replace_stored(tenants),
        };
        if self.stored.get(&id) == record.as_ref() {
            return self.progress_of_no_change();
        }
        let main = &self.globals.input.config;
        let is_built_at_load = record.as_ref().is_some_and(|record| record.is_built_at_load(main));
        let before = match record {
            Some(record) => self.stored.insert(id.clone(), record),
            None => self.stored.remove(&id),
        };
        if main.servers.contains_key(&*id) {
            return Progress::Served;
        }
        self.tenants.change(&id, self.stored.get(&id));
        let snapshot = gateway.snapshot.load();
        let is_turned_away = |origin: &Origin| matches!(origin, Origin::Resource(resource) if *resource.name == *id);
        if is_built_at_load
            || self.servers.contains_key(&id)
            || snapshot.turned_away.iter().any(|entry| is_turned_away(&entry.origin))
            // An earlier change awaits its plan.
            || !self.awaited.is_empty()
        {
            return Progress::Recorded;
        }
        self.publish_lazy_tenants(gateway);
        // A new tenant has no streams that would have to hear of it.
        if before.is_some() {
            gateway.published.send_replace(());
        }
        Progress::Served
    }

    /// A replica may hear of a deleted tenant only once a later one has its id.
    fn forget_calls_of_deleted(&self, change: &TenantChange, gateway: &Gateway) {
        let Some(recent) = &gateway.telemetry.recent else { return };
        let snapshot = gateway.snapshot.load();
        let forget_unless_kept = |id: &str, next_owner: Option<&str>| {
            let home = snapshot.servers.summary(id).map(|entry| entry.origin.home());
            if matches!(home, Some(Origin::Stored(owner)) if Some(&**owner) != next_owner) {
                recent.forget(id);
            }
        };
        match change {
            TenantChange::Put(tenant) => forget_unless_kept(&tenant.id, Some(&tenant.owner)),
            TenantChange::Remove(id) => forget_unless_kept(id, None),
            TenantChange::ReplaceAll(tenants) => {
                let owners: HashMap<&str, &str> = tenants.iter().map(|tenant| (&*tenant.id, &*tenant.owner)).collect();
                for id in self.stored.keys() {
                    forget_unless_kept(id, owners.get(&**id).copied());
                }
            }
        }
    }

    pub(super) fn publish_lazy_tenants(&self, gateway: &Gateway) {
        let mut snapshot = Snapshot::clone(&gateway.snapshot.load());
        snapshot.servers.lazy = self.tenants.published.clone();
        gateway.snapshot.store(snapshot.into());
    }
}

fn separate_secrets(name: String, all: Map<String, Value>, template: &Template) -> Result<TenantValues, ConfigError> {
    let mut tenant = TenantValues { template: name, values: Map::new(), secrets: BTreeMap::new() };
    for (name, value) in all {
        if !template.is_secret(&name) {
            tenant.values.insert(name, value);
        } else if let Value::String(text) = value {
            tenant.secrets.insert(name, text);
        } else {
            return Err(ConfigError::new("give the secret itself, as text").at(name).at("values"));
        }
    }
    Ok(tenant)
}
