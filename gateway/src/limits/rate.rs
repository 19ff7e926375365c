//! Rate limits.

use toolgate_core::Caller;

use crate::config::Per;
use crate::policy::{ResolvedTool, SelectorId};
use crate::store::{self, Quota, Store, Unavailable, Verdict};

pub struct RateLimit {
    pub per: Per,
    pub tools: Option<SelectorId>,
    /// Its key depends only on what the limit says, so counts carry over a reload and agree between replicas.
    pub quota: Quota,
}

impl RateLimit {
    fn applies_to(&self, tool: Option<ResolvedTool<'_>>) -> bool {
        match tool {
            Some(tool) => tool.is_in(self.tools),
            None => self.tools.is_none(),
        }
    }

    fn quota_of(&self, caller: Option<&Caller>) -> Quota {
        match (self.per, caller) {
            (Per::Caller, Some(caller)) => {
                let key = store::key(&[&self.quota.key, caller.issuer.as_bytes(), caller.subject.as_bytes()]);
                Quota { key, ..self.quota }
            }
            _ => self.quota,
        }
    }
}

/// Counts one call against every limit that applies, or against none if one of them is used up. A request that is not
/// for a tool counts against the limits that name no tools.
pub async fn count_call(
    limits: &[RateLimit],
    tool: Option<ResolvedTool<'_>>,
    caller: Option<&Caller>,
    store: &Store,
) -> Verdict {
    let applying = limits.iter().filter(|limit| limit.applies_to(tool));
    let quotas: Vec<Quota> = applying.map(|limit| limit.quota_of(caller)).collect();
    if quotas.is_empty() {
        return Verdict::Granted;
    }
    match store.counters.take(&quotas).await {
        Ok(verdict) => verdict,
        Err(Unavailable) => store.fallback_counters.take_now(&quotas),
    }
}
