//! Keeping the lazy tenants in step with their templates, and dropping the servers of idle ones.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::lazy::{BuildContext, TemplateVersion, Tenant, TenantBuilder};
use super::tracked::{Standing, TrackedServers};
use crate::config::{Author, ServerConfig};
use crate::load::definition::example_id;
use crate::load::providers::{Stored, StoredRecord};
use crate::load::templates::tenant_origin;
use crate::load::validate::Globals;
use crate::state::{Entry, LazyTenants, Origin};

/// With more servers than this, those of idle tenants are dropped.
const MAX_IDLE_SERVERS: usize = 2048;
const IDLE_TIME: Duration = Duration::from_secs(5);

pub struct Tenants {
    context: Option<Arc<BuildContext>>,
    /// By the name of the template.
    builders: HashMap<String, Arc<TenantBuilder>>,
    by_id: HashMap<Arc<str>, Arc<Tenant>>,
    /// The same as `by_id`, for snapshots.
    pub published: LazyTenants,
    pub built: Arc<AtomicUsize>,
    swept_at: Instant,
}

impl Default for Tenants {
    fn default() -> Self {
        Self {
            context: None,
            builders: HashMap::default(),
            by_id: HashMap::default(),
            published: LazyTenants::new_with_hasher_and_ptr_kind(Default::default()),
            built: Arc::default(),
            swept_at: Instant::now(),
        }
    }
}

impl Tenants {
    pub fn builder(&self, template: &str) -> Option<&Arc<TenantBuilder>> {
        self.builders.get(template)
    }

    /// Has the next update go over every tenant.
    pub fn invalidate(&mut self) {
        self.context = None;
    }

    /// `entries` are those of `servers`, as they are published. Unless a template or the main file has changed, this
    /// looks at no tenant.
    pub fn update(
        &mut self,
        context: BuildContext,
        servers: &TrackedServers,
        entries: &HashMap<Arc<str>, Entry>,
        stored: &Stored,
    ) {
        let context = Arc::new(context);
        let builders = self.make_builders(&context, servers, entries);
        let is_unchanged = |(name, new): (&String, &Arc<TenantBuilder>)| {
            self.builders.get(name).is_some_and(|old| {
                new.builds_like(old)
                    && new.example.problem == old.example.problem
                    && new.example.is_pending == old.example.is_pending
            })
        };
        let has_same_file = self.context.as_ref().is_some_and(|old| {
            Arc::ptr_eq(&old.globals.input.config, &context.globals.input.config)
                && old.refused.is_same(&context.refused)
        });
        if has_same_file && builders.iter().all(is_unchanged) {
            return;
        }
        let before = std::mem::replace(self, Self { builders, built: self.built.clone(), ..Self::default() });
        self.context = Some(context.clone());
        let globals = &context.globals;
        let main = &globals.input.config.servers;
        self.by_id.reserve(main.len() + stored.len());
        for (id, record) in stored.iter().filter(|(id, _)| !main.contains_key(&***id)) {
            self.put_stored(id, record, before.by_id.get(id).map(Arc::as_ref));
        }
        for (id, given) in main {
            if !globals.built_at_load.contains(id) && !context.refused.removes_from_main_file(id) {
                let builder = given.template.as_ref().and_then(|name| self.builders.get(name)).cloned();
                let Some(builder) = builder else { continue };
                let tenant = new_tenant(id.as_str().into(), given, Some(&builder), builder.version.clone(), None);
                self.insert(tenant, before.by_id.get(id.as_str()).map(Arc::as_ref));
            }
        }
        self.log_unfit(&before);
    }

    fn make_builders(
        &self,
        context: &Arc<BuildContext>,
        servers: &TrackedServers,
        entries: &HashMap<Arc<str>, Entry>,
    ) -> HashMap<String, Arc<TenantBuilder>> {
        let input = &context.globals.input;
        let mut builders = HashMap::default();
        for (name, template) in &input.config.templates {
            let id = example_id(name);
            let (Some(tracked), Some(entry)) = (servers.get(id.as_str()), entries.get(id.as_str())) else { continue };
            let version = match tracked.standing {
                Standing::Whole => {
                    Some(Arc::new(TemplateVersion { template: template.clone(), tools: tracked.known_tools.clone() }))
                }
                Standing::WithKnownTools | Standing::RulesOnly => {
                    self.builders.get(name).and_then(|old| old.version.clone())
                }
            };
            let server = entry.server.clone().filter(|_| version.is_some());
            let example = Entry { server, origin: tenant_origin(input, name, input.origin()), ..entry.clone() };
            let builder = TenantBuilder { template: template.clone(), version, example, context: context.clone() };
            builders.insert(name.clone(), Arc::new(builder));
        }
        builders
    }

    /// Makes the tenant `id` what `record` says.
    pub fn change(&mut self, id: &Arc<str>, record: Option<&StoredRecord>) {
        let before = self.by_id.remove(id);
        self.published.remove_mut(id);
        if let Some(record) = record {
            self.put_stored(id, record, before.as_deref());
        }
    }

    fn put_stored(&mut self, id: &Arc<str>, record: &StoredRecord, before: Option<&Tenant>) {
        let Some(globals) = self.context.as_ref().map(|context| &context.globals) else { return };
        if let Some(tenant) = stored_tenant(id, record, before, &self.builders, globals) {
            self.insert(tenant, before);
        }
    }

    /// Carries over the counters of `before`, and its server if that would be built the same.
    fn insert(&mut self, mut tenant: Tenant, before: Option<&Tenant>) {
        let owner = tenant.unbuilt_summary().origin.owner();
        if let Some(before) = before.filter(|before| before.unbuilt_summary().origin.owner() == owner) {
            tenant.stats = before.stats.clone();
            if let (Some(built), Some(new), Some(old)) = (before.built.get(), &tenant.builder, &before.builder)
                && built.server.is_some()
                && tenant.given == before.given
                && new.builds_like(old)
            {
                tenant.built =
                    Box::new(Entry { server: built.server.clone(), ..tenant.unbuilt_summary().clone() }).into();
            }
        }
        let tenant = Arc::new(tenant);
        self.published.insert_mut(tenant.id.clone(), tenant.clone());
        self.by_id.insert(tenant.id.clone(), tenant);
    }

    /// One line for all, since one change of a template may affect every tenant.
    fn log_unfit(&self, before: &Self) {
        fn own_problem(tenant: &Tenant) -> Option<&Arc<str>> {
            let shared = tenant.builder.as_ref().and_then(|builder| builder.example.problem.as_ref());
            tenant.summary.as_ref()?.problem.as_ref().filter(|problem| Some(*problem) != shared)
        }
        let mut news = self
            .by_id
            .values()
            .filter_map(|tenant| Some((&tenant.id, own_problem(tenant)?)))
            .filter(|(id, problem)| before.by_id.get(*id).and_then(|old| own_problem(old)) != Some(*problem));
        if let Some((id, problem)) = news.next() {
            let others = news.count();
            tracing::error!(server = &**id, others, "a stored tenant does not fit its template: {problem}");
        }
    }

    /// Returns whether it dropped any server. The counters stay, and limits and sessions are in the store.
    pub fn drop_idle(&mut self) -> bool {
        if self.built.load(Ordering::Relaxed) <= MAX_IDLE_SERVERS || self.swept_at.elapsed() < IDLE_TIME {
            return false;
        }
        self.swept_at = Instant::now();
        let (mut kept, mut dropped) = (0, 0);
        self.built.store(0, Ordering::Relaxed);
        for tenant in self.by_id.values_mut().filter(|tenant| tenant.built.get().is_some()) {
            if tenant.has_been_idle() {
                *tenant = Arc::new(tenant.unbuilt());
                self.published.insert_mut(tenant.id.clone(), tenant.clone());
                dropped += 1;
            } else {
                kept += 1;
            }
        }
        self.built.fetch_add(kept, Ordering::Relaxed);
        tracing::debug!(dropped, kept, "dropped the servers of idle tenants");
        dropped > 0
    }
}

/// `None` if it is built at load.
fn stored_tenant(
    id: &Arc<str>,
    record: &StoredRecord,
    before: Option<&Tenant>,
    builders: &HashMap<String, Arc<TenantBuilder>>,
    globals: &Globals,
) -> Option<Tenant> {
    let (name, home) = (record.given.template.as_deref()?, Origin::Stored(record.owner.clone()));
    if let Err(error) = globals.input.config.template(name) {
        let summary = Entry::refused(home, &error.to_string());
        return Some(new_tenant(id.clone(), &record.given, None, None, Some(summary)));
    }
    let builder = builders.get(name)?;
    let mut summary = Entry { origin: tenant_origin(&globals.input, name, home), ..builder.example.clone() };
    let mut version = builder.version.clone();
    if let Err(error) = builder.template.resolve(id, &record.given.values, Author::Customer) {
        summary.problem = Some(error.to_string().into());
        summary.has_outage = false;
        version = before.filter(|before| before.given == record.given).and_then(|before| before.version.clone());
        summary.server = summary.server.filter(|_| version.is_some());
    }
    Some(new_tenant(id.clone(), &record.given, Some(builder), version, Some(summary)))
}

fn new_tenant(
    id: Arc<str>,
    given: &Arc<ServerConfig>,
    builder: Option<&Arc<TenantBuilder>>,
    version: Option<Arc<TemplateVersion>>,
    summary: Option<Entry>,
) -> Tenant {
    Tenant {
        id,
        given: given.clone(),
        builder: builder.cloned(),
        version,
        summary: summary.map(Box::new),
        stats: OnceLock::new(),
        built: OnceLock::new(),
        calls_seen: 0.into(),
    }
}
