//! Calls, listings, searches and the admin listener, as catalogues and configurations grow.

use serde_json::{Value, json};
use toolgate_tests::World;

use crate::load::Expect;
use crate::plan::{Caches, Message, Plan, Request, Workload};
use crate::specs::{FIXED_OPERATIONS, TAGS, Words, arguments, tool_name};
use crate::tenants::Tenants::{Curated, Identical, OwnSpecs, Templated};

pub const CALLS: &[Workload] = &[
    ("Read among 10,000 tools", |world| Plan::read_among(world, 10_000)),
    ("Read among 10,000 tools, under 1,000 rules", |world| {
        let rule = |index| json!({"tools": {"names": [tool_name(index)]}, "scopes": [format!("s{index}")]});
        let rules: Value = (1..1000).map(rule).chain([json!({"scopes": ["read"]})]).collect();
        Plan::read_among(world, 10_000).server(json!({"allow": rules}))
    }),
    ("Read under 10,000 rules with `when`, of which the last allows it", |world| {
        let rule = |id| json!({"when": format!("args.id == {id}")});
        let rules: Value = (8..10_007).chain([7]).map(rule).collect();
        Plan::read(world).server(json!({"allow": rules})).one_at_a_time()
    }),
    ("First call of each of 2,000 tools", |world| {
        let reads = (0..2000).map(|index| Request::default_call(&tool_name(index * 5), json!({})));
        Plan { caches: Caches::Cold, ..Plan::read_among(world, 10_000).sending(reads) }
    }),
    ("Reads over 1,000 identical tenants", |world| Plan::read_across(world, Identical(1000), 1000)),
    ("Reads over 10,000 identical tenants", |world| Plan::read_across(world, Identical(1000), 10_000)),
    ("Reads over 10,000 template tenants", |world| Plan::read_across(world, Templated(1000), 10_000)),
    ("Reads over 1,000 curated tenants", |world| Plan::read_across(world, Curated(1000), 1000)),
    ("Reads over 1,000 different specs", |world| Plan::read_across(world, OwnSpecs(50), 1000)),
];

pub const LISTINGS: &[Workload] = &[
    ("Listing of 100 tools", |world| listing(world, 100)),
    ("Listing of 1,000 tools", |world| listing(world, 1000)),
    ("Listing of 10,000 tools", |world| listing(world, 10_000)),
    ("Listings of 1,000 tools for 10 scope sets", |world| scoped_listings(world, 10)),
    ("Listings of 1,000 tools for 1,000 scope sets", |world| scoped_listings(world, 1000)),
    ("Search of 1,000 tools", |world| search(world, 1000)),
    ("Search of 10,000 tools", |world| search(world, 10_000)),
    ("Description of one of 10,000 tools", |world| {
        let describe = Request::call("describe_tool", json!({"name": "createItem"}), Expect::Text("sku".into()));
        search(world, 10_000).sending([describe])
    }),
];

pub const ADMIN: &[Workload] = &[
    ("Metrics of 1,000 servers", |world| metrics(world, 1000)),
    ("Metrics of 10,000 servers", |world| metrics(world, 10_000)),
    ("Console: a page of 1,000 servers", |world| server_page(world, 1000)),
    ("Console: a page of 10,000 servers", |world| server_page(world, 10_000)),
    ("Console: a page of 10,000 tools", |world| {
        admin(Plan::read_among(world, 10_000), "/api/servers/t0/tools", None, Expect::Length("/tools", 100))
    }),
    ("Console: a search of 10,000 tools", |world| {
        let path = "/api/servers/t0/tools?query=show+account+annual+address";
        admin(Plan::read_among(world, 10_000), path, None, Expect::Text(tool_name(0)))
    }),
    ("Console: explaining a call among 1,000 servers", |world| explain(world, 1000)),
    ("Console: explaining a call among 10,000 servers", |world| explain(world, 10_000)),
];

fn listing(world: &World, tools: usize) -> Plan {
    Plan::read_among(world, tools).sending([Request::list(tools)]).one_at_a_time()
}

/// Each tag has a scope, and each caller has a different half of them.
fn scoped_listings(world: &World, callers: usize) -> Plan {
    let rule = |tag| json!({"tools": {"tags": [format!("tag{tag}")]}, "scopes": [format!("s{tag}")]});
    let rules: Value = (0..TAGS).map(rule).collect();
    let halves = (0..1 << TAGS).filter(|tag_bits: &u32| tag_bits.count_ones() as usize == TAGS / 2);
    let requests = halves.step_by(100).take(callers).map(scoped_listing);
    listing(world, 1000).server(json!({"allow": rules})).sending(requests)
}

/// The listing of a caller who has the scope of each tag whose bit is set.
fn scoped_listing(tag_bits: u32) -> Request {
    let scopes: Vec<_> = (0..TAGS).filter(|tag| tag_bits & (1 << tag) != 0).map(|tag| format!("s{tag}")).collect();
    Request { claims: json!({"scope": scopes.join(" ")}), ..Request::list(500) }
}

/// A search that must find the tool of this operation.
fn search_for(operation: usize) -> Request {
    let Words { verb, owner, kind, thing } = Words::of(operation);
    let query = format!("{verb} the {kind} {thing} of a {owner}");
    Request::call("search_tools", json!({"query": query}), Expect::Text(tool_name(operation)))
}

fn search(world: &World, tools: usize) -> Plan {
    let queries = (0..tools - FIXED_OPERATIONS).step_by(tools / 100 + 1).map(search_for);
    Plan::read_among(world, tools).server(json!({"listing": "search"})).sending(queries).one_at_a_time()
}

fn admin(plan: Plan, path: &'static str, body: Option<Value>, expect: Expect) -> Plan {
    plan.with_admin().sending([Request::new(Message::Admin { path, body }, expect)]).one_at_a_time()
}

fn many_servers(world: &World, servers: usize) -> Plan {
    Plan { servers: Identical(10).servers(world, servers), ..Plan::read(world) }
}

fn metrics(world: &World, servers: usize) -> Plan {
    let last = format!("toolgate_tools{{server=\"t{}\"}} 10", servers - 1);
    admin(many_servers(world, servers), "/metrics", None, Expect::Text(last))
}

fn server_page(world: &World, servers: usize) -> Plan {
    admin(many_servers(world, servers), "/api/servers", None, Expect::Length("/servers", 100))
}

fn explain(world: &World, servers: usize) -> Plan {
    let question = json!({"claims": {"scope": "read"}, "tool": "getItem", "arguments": arguments(json!({}))});
    admin(many_servers(world, servers), "/api/servers/t0/explain", Some(question), Expect::Text("/acme/items/7".into()))
}
