//! The catalogue, View as, Call and Explain in Chromium. The steps are in `tests/peers/console/trials.ts`.

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use toolgate_tests::sign_in::SignInWorld;
use toolgate_tests::{Answer, Issuer, MODERN, MockApi, mcp_tool, merged, run_peer};

const LARGE: u64 = 9_007_199_254_740_993;
const DESCRIPTION: &str = "Makes a **pet** with `snake_case_name`, or a plain_old_one.

## Notes
- See [the *guide*](https://docs.example/pets_(all)), and not [this](javascript:void).
- ![A cat](https://docs.example/cat.png) <b>markup</b>

> [!NOTE]
> Pets stay.

| Kind | Legs |
|---|---|
| cat | 4 |

```
a **literal** line
```";

/// `addPet` has a schema of every shape, and the spec demands a scope for it.
fn pets_spec() -> Value {
    let kind = |name: &str, field: &str| {
        let properties = json!({"kind": {"const": name}, field: {"type": "boolean"}});
        json!({"title": name, "type": "object", "required": ["kind", field], "properties": properties})
    };
    let common = json!({"type": "object", "required": ["id", "label", "owner", "tags"], "properties": {
        "id": {"type": "integer", "enum": [LARGE]},
        "label": {"oneOf": [{"type": "string", "minLength": 12}, {"type": "integer"}]},
        "owner": {"type": "object", "required": ["mail", "age"], "properties": {
            "mail": {"type": "string", "format": "email", "description": "Where to *write*."},
            "age": {"type": "integer", "exclusiveMinimum": 17},
        }},
        "tags": {"type": "array", "minItems": 1, "items": {"type": "string"}},
        "parent": {"$ref": "#/components/schemas/Pet"},
    }});
    let pet = json!({"allOf": [common, {"oneOf": [kind("cat", "purrs"), kind("dog", "barks")]}]});
    let content = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Pet"}}});
    let operation = json!({
        "operationId": "addPet",
        "description": DESCRIPTION,
        "security": [{"oauth": ["pets:write"]}],
        "requestBody": {"required": true, "content": content},
    });
    let flows = json!({"clientCredentials": {"tokenUrl": "https://corp.example/token", "scopes": {"pets:write": ""}}});
    json!({
        "openapi": "3.1.1",
        "info": {"title": "Pets", "version": "1"},
        "paths": {"/pets": {"post": operation}},
        "components": {"schemas": {"Pet": pet}, "securitySchemes": {"oauth": {"type": "oauth2", "flows": flows}}},
    })
}

/// Has a tool for each kind of result, and one more once `upgrade` has been called.
async fn upstream() -> MockApi {
    let host = MockApi::start().await;
    let mut names = vec!["structured", "embedded", "broken", "upgrade"];
    host.answer_with(move |seen| {
        let request = seen.json();
        let outcome = match (request["method"].as_str().unwrap(), request["params"]["name"].as_str()) {
            ("server/discover", _) => json!({"result": {"supportedVersions": [MODERN], "capabilities": {"tools": {}}}}),
            ("tools/list", _) => {
                json!({"result": {"tools": names.iter().map(|name| mcp_tool(name, "A tool.")).collect::<Value>()}})
            }
            (_, Some("structured")) => json!({"result": {"content": [], "structuredContent": {"id": LARGE}}}),
            (_, Some("embedded")) => {
                let resource = json!({"uri": "note://1", "text": "An embedded note"});
                json!({"result": {"content": [{"type": "resource", "resource": resource}]}})
            }
            (_, Some("upgrade")) => {
                names.push("premium");
                json!({"result": {"content": []}})
            }
            _ => json!({"error": {"code": -32603, "message": "The disk is full"}}),
        };
        Answer::json(merged(json!({"jsonrpc": "2.0", "id": request["id"]}), outcome))
    });
    host
}

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn tools_calls_and_explanations_are_shown_as_they_are() {
    let (world, upstream) = (SignInWorld::new().await, upstream().await);
    world.write("pets.json", pets_spec().to_string());
    world.write("signing.pem", Issuer::new("", Algorithm::ES256).pem);
    world.api.answer_with(|seen| if seen.target.ends_with("/66") { Answer::hang_up() } else { Answer::empty(204) });
    let of_source = |changes| world.server(json!({"sources": [world.source(changes)]}));
    let named = |name: &str| json!({"names": [name]});
    let servers = json!({
        "pets": of_source(json!({"openapi": "pets.json", "scopes_from_spec": true})),
        "personal": of_source(json!({"credential": {"user_token": {}}})),
        "mcp": world.server(json!({"sources": [{"mcp": upstream.url, "credential": {"signed_identity": {}}}]})),
        "searched": world.server(json!({"listing": "search", "search": {"pinned": named("getOrder")}})),
        "shop": merged(of_source(json!({"bind": {"tenant": {"claim": "tenant"}}})), json!({
            "allow": [
                {"tools": {"methods": ["GET", "DELETE"]}},
                {"tools": named("refundOrder"), "claims": {"groups": "finance"}, "when": "args.body.amount <= 500"},
                {"tools": named("refundOrder"), "claims": {"groups": "finance"}, "when": "args.id == 1"},
            ],
            "confirm": [{"tools": named("deleteOrder"), "when": "args.id < 10"}],
            "approve": [{"tools": named("deleteOrder"), "when": "args.id == 99", "by": {"claims": {}}}],
        })),
        "limited": world.server(json!({
            "confirm": [{"tools": named("deleteOrder")}],
            "rate_limits": [{"per": "caller", "requests": 1, "window": "1h"}],
        })),
    });
    let tokens: Value = servers
        .as_object()
        .unwrap()
        .keys()
        .map(|id| (id.clone(), world.token(id, json!({"tenant": "acme"}))))
        .collect();
    let changes = json!({"admin_listen": "127.0.0.1:0", "signing_keys": [{"file": "signing.pem"}]});
    let gateway = world.gateway_with(servers, changes).await;

    let expired = world.token("shop", json!({"exp": 1_000_000_000}));
    let job = json!({"url": gateway.admin, "tokens": tokens, "expired": expired, "folder": world.folder()});
    run_peer("console/trials.ts", &job).await;

    let sent: Vec<_> = world.api.take().iter().map(|it| format!("{} {}", it.method, it.target)).collect();
    assert_eq!(sent, [66, 20, 3].map(|id| format!("DELETE /tenants/acme/orders/{id}")));
}
