//! `keep_fields`, `remove_fields` and `_fields`.

use serde_json::{Value, json};
use toolgate_tests::{Answer, LEGACY, MODERN, MockApi, World, merged};

use super::support::*;

const SECRET: &str = "ann@example.com";

fn trimmed(changes: Value) -> Value {
    json!({"pick_fields": true, "overrides": {"listOrders": changes}})
}

#[tokio::test]
async fn a_removed_field_is_gone_however_it_is_written_and_the_rest_is_exact() {
    let (world, gateway) = orders(trimmed(json!({"remove_fields": ["email", "card.number", "@odata.context"]}))).await;
    for (sent, shown) in [
        (
            r#"{"id": 123456789012345678901234567890, "email": 1, "total": 1.10}"#,
            r#"{"id":123456789012345678901234567890,"total":1.10}"#,
        ),
        (r#"[[{"user": {"EMAIL": {"a": 1}, "id": 1e400}}], "é"]"#, r#"[[{"user":{"id":1e400}}],"é"]"#),
        (r#"{"\u0065mail": 1, "id": 1, "email": 2, "id": 2}"#, r#"{"id":1,"id":2}"#),
        (
            r#"{"number": 1, "data": {"card": [{"number": 2, "kind": 3}]}}"#,
            r#"{"number":1,"data":{"card":[{"kind":3}]}}"#,
        ),
        (r#"{"user.email": 1, "card.number": 2, "@odata.context": 3, "@odata.count": 4}"#, r#"{"@odata.count":4}"#),
        (r#"{"a": "{\"email\": 1, \"id\": 2}", "b": "{\"id\": 2}"}"#, r#"{"a":"{\"id\":2}","b":"{\"id\": 2}"}"#),
    ] {
        let reply = list_orders(&world, &gateway, json_answer(sent), json!({})).await;
        assert_has(&reply.body, &format!(r#""structuredContent":{shown},"#));
        assert_has(&reply.body, &format!(r#""content":[{}]"#, text_block(shown)));
    }
}

#[tokio::test]
async fn no_argument_and_no_kind_of_reply_brings_a_field_back() {
    let body = json!({"id": 1, "message": "No such order", "user": {"email": SECRET}});
    let in_strings = (0..6).fold(body.clone(), |inner, _| json!({"id": 1, "user": inner.to_string()}));
    for changes in [json!({"remove_fields": ["user.email"]}), json!({"keep_fields": ["id", "user.name"]})] {
        let (world, gateway) = orders(trimmed(changes)).await;
        for answer in [
            Answer::json(body.clone()),
            Answer::json(body.to_string().into()),
            Answer::json(in_strings.clone()),
            Answer::bytes("text/plain", format!("\u{feff} {body}")),
            json_answer(format!("{body}\n{body}")),
            Answer::bytes("text/csv", format!("email\n{SECRET}")),
            Answer::bytes("application/pdf", SECRET),
        ] {
            for fields in [json!([]), json!(["user.email"]), json!(["user"]), json!(["*"]), json!(["*.*"])] {
                for status in [200, 404] {
                    let reply =
                        list_orders(&world, &gateway, answer.clone().status(status), json!({"_fields": fields})).await;
                    assert!(!reply.body.contains(SECRET) && !texts(&reply).contains(&"(not text)".into()), "{reply:?}");
                }
            }
        }
        let error = list_orders(&world, &gateway, Answer::json(body.clone()).status(404), json!({})).await;
        assert_eq!(error.failure(), "HTTP 404 Not Found\n{\"id\":1,\"message\":\"No such order\",\"user\":{}}");
        assert_has(
            &list_orders(&world, &gateway, Answer::bytes("text/csv", "a"), json!({})).await.success(),
            "withheld",
        );
    }
}

#[tokio::test]
async fn nothing_that_an_mcp_server_answers_has_a_removed_field() {
    let (world, host) = (World::new().await, MockApi::start().await);
    let tools = json!([merged(
        mcp_tool("who", "Who it is."),
        json!({"outputSchema": {"type": "object", "required": ["email"]}})
    )]);
    serve_mcp(&host, tools.clone(), json!({}));
    let source = json!({"mcp": host.url, "overrides": {"who": {"remove_fields": ["email"]}}});
    let gateway = world.gateway(json!({"a": {"auth": "anonymous", "sources": [source]}})).await;
    assert!(!gateway.list("a").await.body.contains("outputSchema"));

    let user = json!({"name": "Ann", "email": SECRET});
    let marked = merged(text_block(&user), json!({"_meta": user}));
    let resource = json!({"type": "resource", "resource": {"uri": "user://1", "text": user.to_string()}});
    for (outcome, shown) in [
        (json!({"result": {"content": [marked], "structuredContent": user, "_meta": user, "more": user}}), "Ann"),
        (json!({"result": {"content": [], "structuredContent": {"result": user.to_string()}}}), "Ann"),
        (json!({"result": {"content": [text_block(&user)], "isError": true}}), "Ann"),
        (json!({"result": {"content": [text_block(format!("Found {user}")), resource]}}), "withheld"),
        (json!({"error": {"code": -32000, "message": format!("Bad {user}"), "data": user}}), "Ann"),
        (json!({"error": {"code": -32600, "message": "Bad", "data": user}}), "-32600"),
    ] {
        serve_mcp(&host, tools.clone(), outcome);
        for revision in [MODERN, LEGACY] {
            let body = gateway.call("a", "who", json!({})).revision(revision).await.body;
            assert!(body.contains(shown) && !body.contains(SECRET), "{body}");
        }
    }
}

#[tokio::test]
async fn the_model_picks_among_the_fields_that_are_kept() {
    let (world, gateway) = orders(trimmed(json!({"keep_fields": ["items.id", "items.user", "@odata.nextLink"]}))).await;
    let answer =
        Answer::json(json!({"items": [{"id": 1, "user": {"name": "a"}, "cost": 2}], "@odata.nextLink": "n", "x": 1}));
    let kept = json!({"items": [{"id": 1, "user": {"name": "a"}}], "@odata.nextLink": "n"});
    for (fields, expected, blocks) in [
        (Value::Null, kept.clone(), 1),
        (json!(["items[].id", "items.cost", "x"]), json!({"items": [{"id": 1}]}), 2),
        (json!(r#"["*.user.name"]"#), json!({"items": [{"user": {"name": "a"}}]}), 1),
        (json!(["id"]), kept, 2),
    ] {
        let reply = list_orders(&world, &gateway, answer.clone(), json!({"_fields": fields})).await;
        let value = toolgate_tests::without_notes(reply.result()["structuredContent"].take());
        assert_eq!((value, texts(&reply).len()), (expected, blocks));
        assert_eq!(world.api.take_one().target, "/tenants/t/orders");
    }
    let refused = list_orders(&world, &gateway, answer, json!({"_fields": ["items[0].id"]})).await;
    assert_has(&refused.failure(), "In `_fields`, `items[0].id` is not a path");
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn removal_agrees_with_a_plain_walk_of_any_json() {
    fn without_email(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(without_email).collect(),
            Value::Object(members) => {
                let others = members.iter().filter(|(key, _)| !key.eq_ignore_ascii_case("email"));
                others.map(|(key, inner)| (key, without_email(inner))).collect()
            }
            scalar => scalar.clone(),
        }
    }
    let (world, gateway) = orders(trimmed(json!({"remove_fields": ["email"]}))).await;
    for seed in 0..150 {
        let whole = random_json(&mut fastrand::Rng::with_seed(seed), 4);
        let reply = list_orders(&world, &gateway, json_answer(format!("{whole:#}")), json!({})).await;
        assert_eq!(texts(&reply)[0], without_email(&whole).to_string(), "seed {seed}");
    }
}

#[tokio::test]
async fn trimming_that_could_not_work_as_written_is_refused() {
    let world = World::new().await;
    let of_tool = |changes: Value| json!({"overrides": {"getOrder": changes}});
    let with_schemas = |source| merged(source, json!({"output_schema": true}));
    let twice =
        json!({"getOrder": {"output_schema": true}, "GET /tenants/{tenant}/orders/{id}": {"keep_fields": ["id"]}});
    for (source, why) in [
        (of_tool(json!({"remove_fields": ["**.email"]})), "is not a path"),
        (of_tool(json!({"max_result_size": "100B"})), "at least 256 bytes"),
        (of_tool(json!({"keep_fields": ["id"], "output_schema": true})), "would not fit"),
        (json!({"overrides": twice}), "would not fit"),
        (with_schemas(json!({"pick_fields": true})), "would not fit"),
        (with_schemas(json!({"max_result_size": "1KiB"})), "would not fit"),
        (with_schemas(of_tool(json!({"remove_fields": ["id"]}))), "add `output_schema: false`"),
    ] {
        let output = world.run(&world.config(json!({"a": world.open_server(source)}), json!({})), "check", &[]).await;
        assert_has(&output.stderr, why);
    }
    let (_world, gateway) =
        orders(with_schemas(of_tool(json!({"remove_fields": ["id"], "output_schema": false})))).await;
    let tools = gateway.list("a").await.result()["tools"].take();
    let has_schema =
        |name| tools.as_array().unwrap().iter().any(|it| it["name"] == name && it["outputSchema"].is_object());
    assert_eq!(["getOrder", "listOrders"].map(has_schema), [false, true]);
}

#[tokio::test]
async fn response_headers_keep_what_paging_needs_and_no_hidden_value() {
    let body = json!([{"id": 7001, "visits": 2, "email": SECRET}]);
    for changes in [json!({"remove_fields": ["email", "visits"]}), json!({"keep_fields": ["id"]})] {
        let (world, gateway) = orders(trimmed(changes)).await;
        for (name, sent, shown) in [
            ("location", "/users/ann@example.com", "(withheld)"),
            ("link", "</ann@example.com?email=ann%40example.com&page=2>; rel=next", "<?page=2>; rel=\"next\""),
            ("link", "</?after=ann%40example.com,7>; rel=\"next\"", "<?after=(withheld)>; rel=\"next\""),
            ("link", "</?since=7001&cursor=eyJ9>; title=ann; rel=\"last\"", "<?since=7001&cursor=eyJ9>; rel=\"last\""),
            ("link", "<mailto:ann@example.com>; rel=author", "(withheld)"),
            ("x-next-page", "https://api.example/ann@example.com?offset=2", "?offset=2"),
            ("x-next-cursor", SECRET, "(withheld)"),
            ("x-total-count", "2", "2"),
            ("link", "</?account=2&pageSize=2>; rel=next", "<?account=(withheld)&pageSize=2>; rel=\"next\""),
        ] {
            let reply = list_orders(&world, &gateway, Answer::json(body.clone()).header(name, sent), json!({})).await;
            assert_eq!(texts(&reply)[1], format!("Response headers:\n{name}: {shown}"));
        }
        for answer in [
            Answer::json(body.clone()).status(409),
            Answer::bytes("text/plain", body.to_string()),
            Answer::bytes("text/csv", SECRET),
        ] {
            let reply = list_orders(&world, &gateway, answer.header("x-next-cursor", SECRET), json!({})).await;
            assert!(!reply.body.contains(SECRET), "{reply:?}");
        }
    }
}

#[tokio::test]
async fn picks_that_match_nothing_are_named_alike_whether_hidden_or_absent() {
    let (world, gateway) = orders(trimmed(json!({"remove_fields": ["email"]}))).await;
    let answer = Answer::json(json!([
        {"title": "a", "user": {"login": "l", "email": SECRET}, "labels": [], "milestone": null},
        {"title": "b", "user": null, "labels": [], "milestone": null},
    ]));
    let pick = async |fields| list_orders(&world, &gateway, answer.clone(), json!({"_fields": fields})).await;
    let reply = pick(json!(["title", "user.logn", "user.email", "labels.name", "milestone.id"])).await;
    assert_eq!(texts(&reply)[1], "These paths in `_fields` match nothing in this result: `user.logn`, `user.email`.");
    assert_has(&pick(json!(["user.logn"])).await.success(), "not narrowed");

    let dotted = texts(&pick(json!(["title", "user.login", "labels"])).await);
    assert_eq!(dotted.len(), 1);
    for fields in [json!(["title", "user{login}", "labels[]{…}"]), json!(["[]{title, user{login}, labels[]}"])] {
        assert_eq!(texts(&pick(fields).await), dotted);
    }
    for bad in ["user{login", "user}", "user{}", "user{a}b"] {
        assert_has(&pick(json!([bad])).await.failure(), "is not a path");
    }
    let many = format!("{{{}a}}", "a,".repeat(400));
    assert_has(&pick(json!([many, many, many])).await.failure(), "more than 1000 paths");
}

#[tokio::test]
async fn a_result_of_which_nothing_may_be_shown_says_so() {
    let (world, gateway) = orders(trimmed(json!({"keep_fields": ["id"]}))).await;
    for (sent, says_so) in [(json!([{"a": 1}]), true), (json!({"result": {"id": 1}}), true), (json!([]), false)] {
        let text = list_orders(&world, &gateway, Answer::json(sent), json!({})).await.success();
        assert_eq!(text.contains("leave nothing of this result."), says_so, "{text}");
    }
}

/// What is shown of a result in the form of the Python SDK, which has `value` inside `{"result": ...}`.
async fn shown_of_wrapped(changes: Value, arguments: Value, blocks: &[Value], value: Value) -> (Vec<String>, Value) {
    let (world, host) = (World::new().await, MockApi::start().await);
    let content: Value = blocks.iter().map(|block| text_block(format!("{block:#}"))).collect();
    let outcome = json!({"result": {"content": content, "structuredContent": {"result": value}}});
    serve_mcp(&host, json!([mcp_tool("list", "Lists.")]), outcome);
    let source = json!({"mcp": host.url, "pick_fields": true, "overrides": {"list": changes}});
    let gateway = world.gateway(json!({"a": {"auth": "anonymous", "sources": [source]}})).await;
    let reply = gateway.call("a", "list", arguments).await;
    (texts(&reply), reply.result()["structuredContent"].take())
}

#[tokio::test]
async fn one_path_fits_the_text_and_the_structured_content_of_a_wrapped_result() {
    let items = [json!({"id": 1, "email": SECRET}), json!({"id": 2, "email": "é"})];
    let ids = json!([{"id": 1}, {"id": 2}]);
    for start in ["", "result."] {
        let id = format!("{start}id");
        for (changes, arguments) in [
            (json!({"keep_fields": [id]}), json!({})),
            (json!({"remove_fields": [format!("{start}email")]}), json!({})),
            (json!({}), json!({"_fields": [id]})),
            (json!({"keep_fields": ["id"]}), json!({"_fields": ["result"]})),
        ] {
            let (texts, structured) = shown_of_wrapped(changes.clone(), arguments.clone(), &items, json!(items)).await;
            assert_eq!(texts, [r#"{"id":1}"#, r#"{"id":2}"#], "{changes} {arguments}");
            assert_eq!(structured, json!({"result": ids}), "{changes} {arguments}");

            let quoted = json!(items).to_string().into();
            let shown = shown_of_wrapped(changes, arguments, &[json!(items)], quoted).await;
            assert_eq!(shown, (vec![ids.to_string()], json!({"result": ids.to_string()})));
        }
    }
}

#[tokio::test]
async fn the_wrapper_lets_no_other_field_through() {
    let own_result = json!({"result": "passed", "email": SECRET});
    for (kept, block, value) in [
        ("result", own_result.clone(), json!([own_result])),
        ("result", json!({"email": SECRET}), json!([{"id": 1}])),
        ("result.id", json!({"id": SECRET}), json!([{"id": 1}])),
        ("id", json!({"result": {"id": SECRET}}), json!({"id": SECRET})),
    ] {
        let shown = shown_of_wrapped(json!({"keep_fields": [kept]}), json!({}), &[block], value).await;
        assert!(!format!("{shown:?}").contains(SECRET), "{kept}: {shown:?}");
    }
}

#[tokio::test]
async fn wrapped_text_that_is_not_json_is_withheld() {
    let lines = format!("{{\"email\": \"{SECRET}\"}}\n{{\"id\": 2}}");
    let (texts, structured) = shown_of_wrapped(json!({"remove_fields": ["email"]}), json!({}), &[], lines.into()).await;
    assert!(!format!("{texts:?}{structured}").contains(SECRET), "{structured}");
    assert_has(&texts.concat(), "withheld");
}

#[tokio::test]
async fn the_kept_fields_of_a_wrapped_result_are_described() {
    let (world, host) = (World::new().await, MockApi::start().await);
    let list = json!({"type": "array", "items": {"type": "object", "properties": {"id": {}, "email": {}}}});
    let output = json!({"outputSchema": {"type": "object", "properties": {"result": list}}});
    serve_mcp(&host, json!([merged(mcp_tool("list", "Lists."), output)]), json!({}));
    let source = json!({"mcp": host.url, "overrides": {"list": {"keep_fields": ["id"]}}});
    let gateway = world.gateway(json!({"a": {"auth": "anonymous", "listing": "search", "sources": [source]}})).await;
    let described = gateway.call("a", "describe_tool", json!({"name": "list"})).await;
    assert_eq!(described.result()["structuredContent"]["result_fields"], "{result[]{id}}");
}
