//! Prompts, resources and completions of upstream MCP servers, where a rule grants them.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Map, Value, json};
use toolgate_core::lists::{ListKind, PromptsAndResources};
use toolgate_core::{Interruption, Requester};

use super::Exchange;
use super::call::Stop;
use super::listing::UPSTREAM_PATIENCE;
use super::rounds::{MOST_ROUNDS, Rounds, Stage};
use crate::mcp::{Answer, Request, ResultWriter, Revision, RpcError, downgraded};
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
    /// An upstream did not answer, and may have more.
    pub is_uncertain: bool,
}

/// An upstream that a request may go to.
struct Candidate<'a> {
    /// Among the server's upstreams.
    position: usize,
    relay: &'a dyn PromptsAndResources,
    /// The prompt or resource, in the upstream's terms.
    name: &'a str,
}

/// What an upstream's lists say of a prompt or resource, from the least promising up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Absent,
    Possible,
    FitsTemplate,
    Listed,
}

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
        let all: Vec<_> = join_all(asked).await.into_iter().map(Result::unwrap_or_default).collect();
        let any = |has: fn(&toolgate_core::lists::Capabilities) -> bool| all.iter().flatten().any(has);
        Offered {
            prompts: prompts && any(|it| it.prompts),
            resources: resources && any(|it| it.resources),
            subscriptions: resources && any(|it| it.subscriptions),
            // Before 2025-03-26 there was no capability for them, and some servers still leave it out.
            completions: any(|it| it.completions) || (prompts && any(|it| it.prompts)),
            is_uncertain: all.iter().any(Option::is_none),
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
            return Err(match offered.is_uncertain && self.grants(feature, None) {
                true => RpcError::internal("An MCP server behind the gateway does not answer; try again later"),
                false => RpcError::unknown_method(kind.method(), revision),
            });
        } else if !request.param("cursor").is_null() {
            return Err(RpcError::invalid_cursor());
        }
        let lists = self.server.relays().map(|(_, relay)| {
            tokio::time::timeout(UPSTREAM_PATIENCE, relay.list(kind, self.caller.as_ref(), Duration::ZERO))
        });
        let (mut items, mut seen, mut ttl) = (Vec::new(), foldhash::HashSet::default(), Duration::MAX);
        let mut is_private = self.caller.is_some();
        for ((prefix, _), listed) in self.server.relays().zip(join_all(lists).await) {
            let listed = listed.ok().and_then(Result::ok);
            ttl = ttl.min(listed.as_ref().map_or(Duration::ZERO, |listed| listed.ttl));
            is_private |= listed.as_ref().is_some_and(|listed| listed.is_private);
            for item in listed.iter().flat_map(|listed| &listed.items) {
                let Some(name) = item[key].as_str() else { continue };
                let name = [if feature == Feature::Prompts { prefix } else { "" }, name].concat();
                if self.grants(feature, Some(&name)) && seen.insert(name.clone()) {
                    items.push_mut(item.clone())[key] = name.into();
                }
            }
        }
        let result = ResultWriter::new(request.id.as_ref(), revision).with(kind.key(), &items.into());
        Ok(result.cacheable_for(ttl, is_private).complete())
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
        if request.has_malformed_arguments {
            return Err(RpcError::invalid_params("`arguments` must be an object"));
        }
        let _place = self.admit(None).await.map_err(Stop::into_error)?;
        let candidates = match self.grants(feature, Some(target)) {
            true => self.candidates(feature, target).await,
            false => Vec::new(),
        };
        for _ in 0..MOST_ROUNDS {
            let rounds = Rounds { exchange: self, request, target };
            let mut requester = self.requester(request, revision, &["uri", "ref"]);
            rounds.hand_back(rounds.resume()?.as_ref(), &mut requester);
            let outcome = self.ask_in_turn(&candidates, feature, request, requester).await;
            // What is not granted is answered like what is not there.
            let questions = match outcome {
                Some(Ok(mut result)) => {
                    if feature == Feature::Resources {
                        self.keep_granted(&mut result, target, request);
                    }
                    return Ok(self.relayed_result(request, result, revision));
                }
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

    /// An upstream that does not have what is asked for, or is down, leaves it to the next.
    async fn ask_in_turn(
        &self,
        candidates: &[Candidate<'_>],
        feature: Feature,
        request: &Request,
        mut requester: Requester,
    ) -> Option<Result<Map<String, Value>, Interruption>> {
        // Among several upstreams, the state says which one asked, so that no other is shown the answers.
        let has_several = self.server.relays().nth(1).is_some();
        let asker = has_several.then(|| take_asker(&mut requester.params)).flatten();
        let (trace, mut failure) = (self.trace_of(request), None);
        for candidate in candidates.iter().filter(|it| asker.is_none_or(|asker| asker == it.position)) {
            let (params, trace) = (candidate.params(feature, request), trace.as_ref().map(|it| it.context()));
            match candidate.relay.request(request.method.as_str(), &params, &requester, trace).await {
                // That one is down says more than that another does not have it.
                Err(error @ Interruption::Protocol { code: -32603, .. }) => failure = Some(error),
                Err(error @ Interruption::Protocol { code: -32002 | -32602 | -32601, .. }) => {
                    failure.get_or_insert(error);
                }
                Err(Interruption::InputRequired { requests, state }) if has_several => {
                    let state = Some(json!([candidate.position, state]).to_string());
                    return Some(Err(Interruption::InputRequired { requests, state }));
                }
                outcome => return Some(outcome),
            }
        }
        failure.map(Err)
    }

    /// The upstreams with the best claim to `target`, so that the others do not learn what is asked for.
    async fn candidates<'a>(&'a self, feature: Feature, target: &'a str) -> Vec<Candidate<'a>> {
        let possible = self.server.relays().enumerate().filter_map(|(position, (prefix, relay))| {
            let name = if feature == Feature::Prompts { target.strip_prefix(prefix)? } else { target };
            Some(Candidate { position, relay, name })
        });
        let possible: Vec<_> = possible.collect();
        if feature == Feature::Resources && possible.len() == 1 {
            return possible;
        }
        let claims = join_all(possible.iter().map(|candidate| self.claim_of(candidate, feature))).await;
        let best = claims.iter().copied().fold(Claim::Possible, Ord::max);
        possible.into_iter().zip(claims).filter(|(_, claim)| *claim == best).map(|(candidate, _)| candidate).collect()
    }

    async fn claim_of(&self, candidate: &Candidate<'_>, feature: Feature) -> Claim {
        let has = async |kind, key: &str, fits: fn(&str, &str) -> bool| {
            let listed = candidate.relay.list(kind, self.caller.as_ref(), LOOKUP_GOOD_FOR);
            let listed = tokio::time::timeout(UPSTREAM_PATIENCE, listed).await.ok()?.ok()?;
            Some(listed.items.iter().filter_map(|item| item[key].as_str()).any(|it| fits(it, candidate.name)))
        };
        if feature == Feature::Prompts {
            let is_listed = has(ListKind::Prompts, "name", str::eq).await;
            return is_listed
                .map_or(Claim::Possible, |is_listed| if is_listed { Claim::Listed } else { Claim::Absent });
        }
        let begins_alike = |template: &str, uri: &str| template.split('{').next().is_some_and(|it| uri.starts_with(it));
        match tokio::join!(
            has(ListKind::Resources, "uri", str::eq),
            has(ListKind::Templates, "uriTemplate", begins_alike)
        ) {
            (Some(true), _) => Claim::Listed,
            (_, Some(true)) => Claim::FitsTemplate,
            _ => Claim::Possible,
        }
    }

    /// Reading a folder gives the resources in it, and completing a template gives their names.
    fn keep_granted(&self, result: &mut Map<String, Value>, target: &str, request: &Request) {
        let grants = |uri: &str| self.grants(Feature::Resources, Some(uri));
        if let Some(Value::Array(contents)) = result.get_mut("contents") {
            contents.retain(|content| content["uri"].as_str().is_none_or(grants));
        }
        let Some(Value::Object(completion)) = result.get_mut("completion") else { return };
        let Some(Value::Array(values)) = completion.get_mut("values") else { return };
        let (argument, context, count) = (request.param("argument"), request.param("context"), values.len());
        values.retain(|value| {
            let value_of =
                |name: &str| if argument["name"] == name { value } else { &context["arguments"][name] }.as_str();
            grants(&expand(target, value_of))
        });
        if values.len() < count {
            completion.shift_remove("total");
        }
    }

    fn relayed_result(&self, request: &Request, mut members: Map<String, Value>, revision: Revision) -> Answer {
        let ttl = Duration::from_millis(members.shift_remove("ttlMs").and_then(|ttl| ttl.as_u64()).unwrap_or_default());
        let is_public =
            members.shift_remove("cacheScope").is_some_and(|scope| scope == "public") && self.caller.is_none();
        for message in members.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(text) = downgraded(&message["content"], revision) {
                message["content"] = json!({"type": "text", "text": text});
            }
        }
        let mut result = ResultWriter::new(request.id.as_ref(), revision);
        members.iter().for_each(|(key, value)| result.relayed_member(key, &value.into()));
        if request.method.as_str() == "resources/read" { result.cacheable_for(ttl, !is_public) } else { result }
            .complete()
    }
}

impl Candidate<'_> {
    fn params(&self, feature: Feature, request: &Request) -> Map<String, Value> {
        let params = match (request.method.as_str(), feature) {
            ("prompts/get", _) => json!({"name": self.name, "arguments": request.arguments.as_value()}),
            ("resources/read", _) => json!({"uri": self.name}),
            (_, Feature::Prompts) => json!({"ref": {"type": "ref/prompt", "name": self.name}}),
            (_, Feature::Resources) => json!({"ref": {"type": "ref/resource", "uri": self.name}}),
        };
        params.as_object().cloned().unwrap_or_default()
    }
}

/// The position of the upstream that asked, leaving its own state in `params`. Answers to nobody are taken out.
fn take_asker(params: &mut Map<String, Value>) -> Option<usize> {
    let state = params.shift_remove("requestState").unwrap_or_default();
    let Ok((position, state)) = serde_json::from_str::<(usize, Option<String>)>(state.as_str().unwrap_or_default())
    else {
        params.shift_remove("inputResponses");
        return None;
    };
    params.extend(state.map(|state| ("requestState".to_owned(), state.into())));
    Some(position)
}

/// A URI template (RFC 6570) with the variables that are known filled in, as far as they make its path.
fn expand<'a>(template: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut pieces = template.split('{');
    let mut uri = pieces.next().unwrap_or_default().to_owned();
    for (expression, literal) in pieces.map(|piece| piece.split_once('}').unwrap_or(("", piece))) {
        let names = expression.trim_start_matches(['+', '/', '.']);
        let lead = Some(&expression[..expression.len() - names.len()]).filter(|it| *it != "+").unwrap_or_default();
        for name in names.split(',').filter(|_| !names.starts_with(['?', '&', '#', ';'])) {
            let name = name.split(['*', ':']).next().unwrap_or_default();
            uri.extend([lead, &value_of(name).map_or_else(|| format!("{{{name}}}"), str::to_owned)]);
        }
        uri.push_str(literal);
    }
    uri
}
