//! The servers that could admit a person.
//!
//! A template with `claims: {tenant: {value: id}}` admits people only to the tenants that their own claim names. Those
//! are looked up, however many others there are.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use toolgate_core::{Caller, json};

use crate::config::{Template, Values};
use crate::state::{Entry, Snapshot};

/// Ids, each with whether its server is open to `person`. A server that is left out is not.
pub(super) fn candidates<'a>(
    snapshot: &'a Snapshot,
    person: &'a Caller,
) -> Box<dyn Iterator<Item = (&'a Arc<str>, bool)> + 'a> {
    let servers = &snapshot.servers;
    let templates = snapshot.settings.templates.values().map(Arc::as_ref);
    let Some(named) = named_tenants(templates, person) else { return Box::new(servers.openness(person)) };

    let is_open = |entry: &Entry| entry.server.as_ref().is_some_and(|server| server.profile.is_open_to(person));
    let built = servers.built_at_load().map(move |(id, entry)| (id, is_open(entry)));
    let lazy = named.into_iter().filter(|id| servers.is_lazy(id)).filter_map(|id| servers.lazy.get_key_value(id));
    Box::new(built.chain(lazy.map(|(id, tenant)| (id, tenant.is_open_to(person)))))
}

/// The ids in the person's claims. `None` if a template admits people by something else than its tenants' ids.
fn named_tenants<'a, 't>(
    templates: impl Iterator<Item = &'t Template>,
    person: &'a Caller,
) -> Option<BTreeSet<&'a str>> {
    let mut ids = BTreeSet::new();
    for template in templates {
        let conditions = template.claims(&Values::default());
        let (name, _) = json::members(&conditions).find(|(_, wanted)| **wanted == json!({"value": "id"}))?;
        ids.extend(person.claim(name).into_iter().flat_map(json::strings));
    }
    Some(ids)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;
    use toolgate_core::caller::Proof;

    use super::*;

    fn template(claims: Value) -> Template {
        let server = json!({"auth": {"issuers": ["corp"], "claims": claims}});
        serde_json::from_value(json!({"values": {"org": {}}, "server": server})).unwrap()
    }

    #[test]
    fn tenants_are_looked_up_only_if_every_template_asks_for_the_id() {
        let person = Caller::new(json!({"tenant": "a", "org": {"ids": ["a", "b", 7]}}), Proof::Asserted);
        let id = json!({"value": "id"});
        let by_id = [template(json!({"groups": "staff", "tenant": id})), template(json!({"/org/ids": id}))];
        assert_eq!(named_tenants(by_id.iter(), &person), Some(["a", "b"].into()));
        assert_eq!(named_tenants([template(json!({"absent": id}))].iter(), &person), Some([].into()));
        for other in [json!({}), json!({"tenant": {"value": "org"}}), json!({"tenant": [id, "all"]})] {
            assert_eq!(named_tenants(by_id.iter().chain([&template(other)]), &person), None);
        }
    }
}
