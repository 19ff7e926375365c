//! How much a person has used each server.

use askama::Template;
use toolgate_core::Caller;
use toolgate_core::caller::now;

use super::clients::server_name;
use crate::identity::time::in_utc;
use crate::pages::Message;
use crate::portal::visit::Visit;
use crate::store::database::{Counts, DAY};

const DAYS: u64 = 30;
const MAX_SERVERS: u32 = 20;

#[derive(Template, Default)]
#[template(path = "home/usage.html")]
pub(super) struct OwnUsage {
    /// `None` where usage is not counted.
    since: Option<String>,
    servers: Vec<(String, Counts)>,
    has_more: bool,
}

impl OwnUsage {
    pub async fn of(visit: &Visit<'_>, person: &Caller) -> Result<Self, Message> {
        let Some(usage) = visit.gateway.telemetry.usage() else { return Ok(Self::default()) };
        let since = usage.kept_since().max((now() / DAY).saturating_sub(DAYS) * DAY);
        let mut rows = visit.settings().directory.database().usage_of(person, since, MAX_SERVERS + 1).await?;
        let has_more = rows.len() > MAX_SERVERS as usize;
        rows.truncate(MAX_SERVERS as usize);
        let servers = rows.into_iter().map(|(server, counts)| (server_name(visit, &server, person), counts));
        Ok(Self { since: Some(in_utc(since)), servers: servers.collect(), has_more })
    }
}
