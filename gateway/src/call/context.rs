//! What a call runs against.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use toolgate_core::handler::ToolListing;
use toolgate_core::memory::Reservation;
use toolgate_core::{Caller, budget};

use crate::identity::{AdmitError, Credentials, Rejection};
use crate::limits::{POOL_STEPS, PoolError};
use crate::state::{Gateway, ServedSource, Server, Settings, Source, UrlForm};
use crate::telemetry::{Action, Attempt, CallRecord, Event};

/// How long a request waits for a source's list before it does without.
pub const UPSTREAM_LIST_TIMEOUT: Duration = Duration::from_secs(3);
/// A name that is not known may be new, but does not cause a fetch more often than this.
const UNKNOWN_NAME_REFRESH: Duration = Duration::from_secs(1);

/// One server as it was when a request began, and who is calling it. It borrows nothing, so it can outlive the request.
#[derive(Clone)]
pub struct CallContext {
    pub gateway: Arc<Gateway>,
    pub settings: Arc<Settings>,
    pub server: Arc<Server>,
    /// `None` on an anonymous server.
    pub caller: Option<Arc<Caller>>,
    /// The other end of the connection. `None` without one.
    pub address: Option<IpAddr>,
    /// The URL by which the client knows the server.
    pub url_form: UrlForm,
    pub lists_as: ListsAs,
    pub started: Instant,
    /// `None` where a client has the process to itself.
    pub reservation: Option<Reservation>,
}

/// In whose name a source is asked for its tools, where each caller has their own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListsAs {
    Caller,
    /// The gateway must not vouch for this caller to an upstream.
    Nobody,
}

impl CallContext {
    /// Without a caller yet.
    pub fn new(gateway: Arc<Gateway>, settings: Arc<Settings>, server: Arc<Server>) -> Self {
        Self {
            gateway,
            settings,
            server,
            caller: None,
            address: None,
            url_form: UrlForm::Plain,
            lists_as: ListsAs::Caller,
            started: Instant::now(),
            reservation: None,
        }
    }

    /// Makes the holder of `credentials` the caller, if the server admits them.
    pub async fn admit(&mut self, credentials: &Credentials) -> Result<(), AdmitError> {
        self.caller = credentials.admit(self.server.profile.guard.as_ref(), &self.gateway.tokens).await?;
        Ok(())
    }

    pub fn caller(&self) -> Option<&Caller> {
        self.caller.as_deref()
    }

    /// Rejects a caller who has been blocked since they were admitted, or whose key or sign-in has been revoked.
    pub fn check_not_stopped(&self) -> Result<(), Rejection> {
        self.caller().map_or(Ok(()), |caller| self.settings.directory.check(caller))
    }

    /// Returns once [`Self::check_not_stopped`] would fail. Without a database, it watches nothing.
    pub fn stopped(&self) -> impl Future<Output = Rejection> {
        let directory = &self.settings.directory;
        directory.stopped(self.caller().filter(|_| directory.has_been_read()))
    }

    /// Runs `work` in the pool, in the turn of this server and caller.
    pub async fn run_in_pool<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, PoolError> {
        // A job may outlive a request that is dropped, and so must what is reserved for it.
        let reservation = self.reservation.clone();
        let job = move || {
            let _reservation = reservation;
            work()
        };
        self.gateway.pool.run(&self.server.profile.id, self.caller(), POOL_STEPS, job).await
    }

    /// Whether the request has waited for memory in vain.
    pub fn found_no_room(&self) -> bool {
        self.reservation.as_ref().is_some_and(Reservation::was_refused)
    }

    /// Begins the record of a call of `tool`, which is written when it is dropped.
    pub fn record<'a>(&'a self, tool: Option<&'a str>) -> CallRecord<'a> {
        let profile = &self.server.profile;
        let attempt = Attempt { server: &profile.id, tool, caller: self.caller(), address: self.address };
        CallRecord::begin(&self.gateway.telemetry, &profile.stats, &profile.owner, attempt, self.started)
    }

    /// An event on this server, by this caller.
    pub fn event(&self, action: Action) -> Event<'_> {
        Event::new(action).on(&self.server.profile.id).by(self.caller()).at(self.address)
    }

    /// The server with the tools that its sources have listed so far. None of them is asked.
    pub async fn server_as_listed(&self) -> Arc<Server> {
        if let Some(server) = self.server.built_for_caller(self.listing_caller()) {
            return server;
        }
        let (server, caller) = (self.server.clone(), self.listing_caller().cloned());
        // What is built is kept for other calls, so it must not depend on whether this one is dropped.
        let build = move || budget::exempt(|| server.for_caller(caller.as_ref()));
        let built = self.run_in_pool(build).await;
        built.unwrap_or_else(|_| self.server.clone())
    }

    /// The server once every source has listed its tools again. One that does not answer keeps those that it had.
    pub async fn server_listed_afresh(&self) -> Arc<Server> {
        self.refresh(self.server.changing_sources(), Duration::ZERO).await
    }

    /// The server once every source has listed its tools for this caller at least once.
    pub async fn server_listed_once(&self) -> Arc<Server> {
        if self.server.changing_sources().any(|source| self.awaits_first_listing(source)) {
            return self.server_listed_afresh().await;
        }
        self.server_as_listed().await
    }

    /// The server once the `wanted` sources that have never listed their tools have had a short time to do so.
    pub async fn server_listed_briefly(&self, wanted: impl Fn(&ServedSource) -> bool) -> Arc<Server> {
        let server = self.server_as_listed().await;
        let unlisted = server.sources.iter().filter(|source| source.tools.is_none() && wanted(source));
        let unlisted: Vec<&Source> = unlisted.map(|source| &**source).collect();
        if !unlisted.is_empty() {
            let _ =
                tokio::time::timeout(UPSTREAM_LIST_TIMEOUT, self.refresh(unlisted.into_iter(), Duration::ZERO)).await;
        }
        self.server_as_listed().await
    }

    /// The server to look `name` up in. Only if the name is not known are the sources asked that could have it.
    pub async fn server_for_tool(&self, name: &str) -> Arc<Server> {
        let server = self.server_as_listed().await;
        if server.find(name).is_some() {
            return server;
        }
        // A prefix that starts with a digit or `-` is served with a `_` before it.
        let unadjusted = name.strip_prefix('_').unwrap_or(name);
        let could_have =
            |source: &&Source| name.starts_with(source.prefix()) || unadjusted.starts_with(source.prefix());
        let candidates = self.server.changing_sources().filter(could_have);
        self.refresh(candidates, UNKNOWN_NAME_REFRESH).await
    }

    async fn refresh(&self, sources: impl Iterator<Item = &Source>, max_age: Duration) -> Arc<Server> {
        let caller = self.listing_caller();
        let mut refreshes = Vec::new();
        for source in sources {
            if caller.is_none() && source.handler.tool_listing() == ToolListing::PerCaller {
                continue;
            }
            // There are no earlier tools to fall back on, so the first listing gets as long as a call does.
            let timeout = if self.awaits_first_listing(source) {
                self.settings.limits.upstream_time.0
            } else {
                UPSTREAM_LIST_TIMEOUT
            };
            refreshes.push(tokio::time::timeout(timeout, source.handler.refresh_tools(caller, max_age)));
        }
        join_all(refreshes).await;
        self.server_as_listed().await
    }

    fn awaits_first_listing(&self, source: &Source) -> bool {
        let caller = self.listing_caller();
        caller.is_some()
            && source.handler.tool_listing() == ToolListing::PerCaller
            && source.handler.tools_for(caller).is_none()
    }

    fn listing_caller(&self) -> Option<&Arc<Caller>> {
        match self.lists_as {
            ListsAs::Caller => self.caller.as_ref(),
            ListsAs::Nobody => None,
        }
    }
}
