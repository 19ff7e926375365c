//! Prompts, resources and completions of upstream MCP servers, where a rule grants them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Map, Value, json};
use toolgate_handlers::Interruption;
use toolgate_handlers::mcp::{ListKind, McpHandler};

use super::Exchange;
use super::call::Stop;
use super::listing::UPSTREAM_PATIENCE;
use super::rounds::{MOST_ROUNDS, Rounds, Stage};
use crate::mcp::{Answer, Request, ResultWriter, Revision, RpcError};
use crate::policy::Feature;

/// A name that is not known may be new, but does not cause a fetch more often than this.
const LOOKUP_GOOD_FOR: Duration = Duration::from_secs(1);

/// What the server offers one caller besides tools.
#[derive(Clone, Copy, Default)]
pub(super) struct Offered {
    pub prompts: bool,
    pub resources: bool,
    pub subscriptions: bool,
    pub completions: bool,
}

/// Where a request may go, and its parameters in that upstream's terms.
type Candidate<'a> = (&'a Arc<McpHandler>, Map<String, Value>);

impl Exchange {
    pub(super) fn grants(&self, feature: Feature, name: Option<&str>) -> bool {
        self.server.relays().next().is_some()
            && self.server.profile.policy.grants(feature, name, self.caller.as_deref())
    }

    pub(super) async fn offered(&self) -> Offered {
        let (prompts, resources) = (self.grants(Feature::Prompts, None), self.grants(Feature::Resources, None));
        let relays = self.server.relays().filter(|_| prompts || resources);
        let asked =
            relays.map(|(_, relay)| tokio::time::timeout(UPSTREAM_PATIENCE, relay.capabilities(self.caller.as_ref())));
        let all: Vec<Value> = join_all(asked).await.into_iter().flatten().collect();
        let any =
            |pointer: &str| all.iter().any(|capabilities| capabilities.pointer(pointer).is_some_and(|it| *it != false));
        Offered {
            prompts: prompts && any("/prompts"),
            resources: resources && any("/resources"),
            subscriptions: resources && any("/resources/subscribe"),
            // Before 2025-03-26 there was no capability for them, and some servers still leave it out.
            completions: any("/completions") || (prompts && any("/prompts")),
        }
    }

    /// One page with the items of every upstream that answers.
    pub(super) async fn list_relayed(
        &self,
        kind: ListKind,
        request: &Request,
        revision: Revision,
    ) -> Result<Answer, RpcError> {
        let (feature, key) = match kind {
            ListKind::Prompts => (Feature::Prompts, "name"),
            ListKind::Templates => (Feature::Resources, "uriTemplate"),
            _ => (Feature::Resources, "uri"),
        };
        let offered = self.offered().await;
        if !(if feature == Feature::Prompts { offered.prompts } else { offered.resources }) {
            return Err(RpcError::unknown_method(kind.method(), revision));
        } else if !request.param("cursor").is_null() {
            return Err(RpcError::invalid_cursor());
        }
        let lists = self.server.relays().map(|(_, relay)| {
            tokio::time::timeout(UPSTREAM_PATIENCE, relay.list(kind, self.caller.as_ref(), Duration::ZERO))
        });
        let (mut items, mut seen, mut ttl) = (Vec::new(), foldhash::HashSet::default(), Duration::MAX);
        for ((prefix, _), listed) in self.server.relays().zip(join_all(lists).await) {
            let listed = listed.ok().and_then(Result::ok);
            ttl = ttl.min(listed.as_ref().map_or(Duration::ZERO, |listed| listed.ttl));
            for item in listed.iter().flat_map(|listed| &listed.items) {
                let Some(name) = item[key].as_str() else { continue };
                let name = [if feature == Feature::Prompts { prefix } else { "" }, name].concat();
                if self.grants(feature, Some(&name)) && seen.insert(name.clone()) {
                    items.push_mut(item.clone())[key] = name.into();
                }
            }
        }
        let result = ResultWriter::new(request.id.as_ref(), revision).with(kind.key(), &items.into());
        Ok(result.cacheable_for(ttl, self.caller.is_some()).complete())
    }

    /// `prompts/get`, `resources/read` or `completion/complete`.
    pub(super) async fn relay(&self, request: &mut Request, revision: Revision) -> Result<Answer, RpcError> {
        let method = request.method.as_str().to_owned();
        let (feature, target) = match (method.as_str(), request.param("ref")) {
            ("prompts/get", _) => (Feature::Prompts, request.name.clone().into()),
            ("resources/read", _) => (Feature::Resources, request.param("uri")),
            (_, reference) if reference["type"] == "ref/prompt" => (Feature::Prompts, reference["name"].clone()),
            (_, reference) => (Feature::Resources, reference["uri"].clone()),
        };
        if !self.grants(feature, None) {
            return Err(RpcError::unknown_method(&method, revision));
        }
        let target = target.as_str().ok_or_else(|| RpcError::invalid_params("The prompt or resource is not named"))?;
        let _place = self.admit(None).await.map_err(Stop::into_error)?;
        let candidates = match self.grants(feature, Some(target)) {
            true => self.candidates(feature, target, request).await,
            false => Vec::new(),
        };
        for _ in 0..MOST_ROUNDS {
            let rounds = Rounds { exchange: self, request, target };
            let mut requester = self.requester(request, revision, &["uri", "ref"]);
            rounds.hand_back(rounds.resume()?.as_ref(), &mut requester);
            let trace = self.trace_of(request);
            let mut outcome = None;
            for (relay, params) in &candidates {
                // An upstream that does not have it, or is down, leaves it to the next.
                let is_final = |outcome: &Result<_, _>| {
                    !matches!(outcome, Err(Interruption::Protocol { code: -32002 | -32603..=-32601, .. }))
                };
                if is_final(
                    outcome.insert(
                        relay.request(&method, params, &requester, trace.as_ref().map(|it| it.context())).await,
                    ),
                ) {
                    break;
                }
            }
            // What is not granted is answered like what is not there.
            let questions = match outcome {
                Some(Ok(result)) => return Ok(self.relayed_result(request, result, revision)),
                Some(Err(Interruption::Protocol { code: -32002 | -32602 | -32601, .. })) | None
                    if method == "resources/read" =>
                {
                    return Err(RpcError::relayed(
                        -32002,
                        "Resource not found".into(),
                        Some(json!({"uri": target})),
                        revision,
                    ));
                }
                None => return Err(RpcError::invalid_params("There is no such prompt or resource")),
                Some(Err(interruption)) => rounds.pass_on(interruption, Stage::Handling, revision)?,
            };
            if revision.is_modern() {
                return Ok(questions.into_result(request, revision));
            }
            questions.put_to_client(self, request, revision).await.map_err(RpcError::internal)?;
        }
        Err(RpcError::internal("The upstream keeps asking for more input"))
    }

    /// The upstreams that list `target` or, for a resource that none lists, all of them.
    async fn candidates(&self, feature: Feature, target: &str, request: &Request) -> Vec<Candidate<'_>> {
        let (kind, key) =
            if feature == Feature::Prompts { (ListKind::Prompts, "name") } else { (ListKind::Resources, "uri") };
        let own_name =
            |prefix: &str| if feature == Feature::Prompts { target.strip_prefix(prefix) } else { Some(target) };
        let possible: Vec<_> =
            self.server.relays().filter_map(|(prefix, relay)| Some((relay, own_name(prefix)?))).collect();
        let lists = async |(relay, name): &(&Arc<McpHandler>, &str)| {
            let listed =
                tokio::time::timeout(UPSTREAM_PATIENCE, relay.list(kind, self.caller.as_ref(), LOOKUP_GOOD_FOR)).await;
            listed.ok().and_then(Result::ok).map(|listed| listed.items.iter().any(|item| item[key] == *name))
        };
        let is_only_place = feature == Feature::Resources && possible.len() == 1;
        let listing = if is_only_place { vec![Some(true)] } else { join_all(possible.iter().map(lists)).await };
        let is_listed = listing.contains(&Some(true));
        let fits = |lists_it: &Option<bool>| {
            if is_listed { *lists_it == Some(true) } else { feature == Feature::Resources || lists_it.is_none() }
        };
        let params = |name: &str| {
            let params = match request.method.as_str() {
                "prompts/get" => json!({"name": name, "arguments": request.arguments.as_value()}),
                "resources/read" => json!({"uri": name}),
                _ => {
                    json!({"ref": {"type": if feature == Feature::Prompts { "ref/prompt" } else { "ref/resource" }, key: name}})
                }
            };
            params.as_object().cloned().unwrap_or_default()
        };
        possible
            .into_iter()
            .zip(listing)
            .filter(|(_, lists_it)| fits(lists_it))
            .map(|((relay, name), _)| (relay, params(name)))
            .collect()
    }

    fn relayed_result(&self, request: &Request, mut members: Map<String, Value>, revision: Revision) -> Answer {
        let ttl = Duration::from_millis(members.shift_remove("ttlMs").and_then(|ttl| ttl.as_u64()).unwrap_or_default());
        let is_public =
            members.shift_remove("cacheScope").is_some_and(|scope| scope == "public") && self.caller.is_none();
        let mut result = ResultWriter::new(request.id.as_ref(), revision);
        members.iter().for_each(|(key, value)| result.relayed_member(key, &value.into()));
        if request.method.as_str() == "resources/read" { result.cacheable_for(ttl, !is_public) } else { result }
            .complete()
    }
}
