//! `max_result_size`.

use serde_json::{Value, json};
use toolgate_tests::{Answer, MockApi, World};

use super::support::*;

const SIZE: usize = 512;

fn page(count: usize) -> Value {
    json!({"items": (0..count).map(|id| json!({"id": id, "note": "n".repeat(80)})).collect::<Value>(), "next": "abc"})
}

/// Whether `part` has nothing that `whole` does not have in the same place.
fn is_part_of(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Array(some), Value::Array(all)) => {
            some.len() <= all.len() && some.iter().zip(all).all(|(a, b)| is_part_of(a, b))
        }
        (Value::Object(some), Value::Object(all)) => {
            some.iter().all(|(key, a)| all.get(key).is_some_and(|b| is_part_of(a, b)))
        }
        (Value::String(start), Value::String(all)) => {
            start == all || start.strip_suffix('…').is_some_and(|it| all.starts_with(it))
        }
        _ => part == whole,
    }
}

#[tokio::test]
async fn nothing_is_cut_or_offered_by_default() {
    let (world, gateway) = orders(json!({})).await;
    assert_eq!(
        list_orders(&world, &gateway, Answer::json(page(10_000)), json!({})).await.success(),
        page(10_000).to_string()
    );
    assert!(!gateway.list("a").await.body.contains("_fields"));
}

#[tokio::test]
async fn any_json_is_cut_to_json_within_the_size_and_says_so() {
    let (world, gateway) = orders(json!({"max_result_size": "512B"})).await;
    for seed in 0..200 {
        let whole = random_json(&mut fastrand::Rng::with_seed(seed), 4);
        let sent = if seed % 2 == 0 { whole.to_string() } else { format!("{whole:#}") };
        let reply = list_orders(&world, &gateway, json_answer(sent), json!({})).await;
        let texts = texts(&reply);
        let shown: Value = serde_json::from_str(&texts[0]).unwrap();
        assert!(texts[0].len() <= SIZE && is_part_of(&shown, &whole), "seed {seed}: {shown}");
        let structured = match texts.get(1) {
            None => shown.clone(),
            Some(note) if shown.is_object() => toolgate_tests::merged(shown.clone(), json!({"_notes": [note]})),
            Some(_) => Value::Null,
        };
        assert_eq!(reply.result()["structuredContent"], structured, "seed {seed}");
        let says_so =
            texts.get(1).is_some_and(|note| note.contains("was cut to 512 B") && note.contains("To get the rest"));
        assert_eq!([says_so, shown != whole], [whole.to_string().len() > SIZE; 2], "seed {seed}: {texts:?}");
    }
}

#[tokio::test]
async fn a_large_result_is_picked_and_cut_like_a_small_one() {
    let (world, gateway) = orders(json!({"max_result_size": "512B", "pick_fields": true})).await;
    let reply = list_orders(&world, &gateway, Answer::json(page(10_000)), json!({"_fields": ["next"]})).await;
    assert_eq!(texts(&reply), [r#"{"next":"abc"}"#]);
    let reply = list_orders(&world, &gateway, Answer::json(page(10_000)), json!({})).await;
    assert_eq!(texts(&reply)[0], page(4).to_string());
    assert_has(&texts(&reply)[1], "only the first 4 of 10000 items");
    let wide: Value = (0..100_100).map(|key| (format!("k{key}"), 0)).collect();
    let reply = list_orders(&world, &gateway, Answer::json(wide), json!({})).await;
    assert_has(&texts(&reply)[1], "of its 100100 fields");
}

#[tokio::test]
async fn the_note_says_what_is_missing_and_a_way_to_it_that_the_model_has() {
    let overrides = json!({"getOrder": {"max_result_size": "1MiB"}});
    let (world, gateway) =
        orders(json!({"max_result_size": "512B", "pick_fields": true, "overrides": overrides})).await;
    let reply = list_orders(&world, &gateway, Answer::json(page(20)), json!({})).await;
    let note = "This result was cut to 512 B: `items` has only the first 4 of 20 items. \
                Any link or cursor to the next page skips what was left out. \
                To get the rest, ask again in smaller pages (`limit`), or for fewer fields with `_fields`.";
    assert_eq!(texts(&reply), [page(4).to_string(), note.into()]);
    let picked = list_orders(&world, &gateway, Answer::json(page(20)), json!({"_fields": ["items.id"]})).await;
    assert_eq!((texts(&picked).len(), &picked.result()["structuredContent"]["items"][19]), (1, &json!({"id": 19})));
    assert_eq!(gateway.call("a", "getOrder", order()).await.success(), page(20).to_string());
    assert_has(&gateway.call("a", "refundOrder", refund(1)).await.success(), "Do not repeat the call");

    let (world, gateway) =
        orders(json!({"max_result_size": "512B", "overrides": {"listOrders": {"fixed": {"limit": 20}}}})).await;
    assert_has(
        &list_orders(&world, &gateway, Answer::json(page(20)), json!({})).await.success(),
        "ask again with narrower arguments.",
    );
}

#[tokio::test]
async fn text_errors_and_files_are_held_to_the_size_too() {
    let (world, gateway) = orders(json!({"max_result_size": "512B"})).await;
    for (answer, start, remark) in [
        (Answer::bytes("text/plain", "é".repeat(900)), "éé", "only the start of its 1800 bytes"),
        (Answer::json(page(20)).status(500), "HTTP 500 Internal Server Error\n{\"items\"", "of 20 items"),
        (Answer::bytes("image/png", vec![0; 900]), "This result was cut", "that is not text is left out"),
    ] {
        let texts = texts(&list_orders(&world, &gateway, answer, json!({})).await);
        assert!(texts[0].starts_with(start) && texts[0].len() <= SIZE, "{texts:?}");
        assert_has(texts.last().unwrap(), remark);
    }
}

#[tokio::test]
async fn an_mcp_servers_blocks_share_the_size_and_those_that_fit_stay_as_they_are() {
    let (world, host) = (World::new().await, MockApi::start().await);
    let first = json!({"type": "text", "text": "first", "annotations": {"priority": 1}});
    let blocks: Value = [first.clone()].into_iter().chain((0..500).map(|_| text_block(page(1)))).collect();
    serve_mcp(&host, json!([mcp_tool("all", "All.")]), json!({"result": {"content": blocks, "_meta": page(20)}}));
    let source = json!({"mcp": host.url, "max_result_size": "512B"});
    let gateway = world.gateway(json!({"a": {"auth": "anonymous", "sources": [source]}})).await;
    let reply = gateway.call("a", "all", json!({})).await;
    assert_eq!(reply.result()["content"][0], first);
    assert_has(&reply.success(), "later blocks of content are left out");
    assert!(reply.body.len() < 3 * SIZE, "{}", reply.body);
}

/// Work that grew with the square of any of these would outlast the harness's patience many times over.
#[tokio::test]
async fn large_wide_and_deep_replies_are_trimmed_in_one_go() {
    let overrides = json!({"listOrders": {"remove_fields": ["email", "*.*.secret"]}});
    let (world, gateway) = orders(json!({"max_result_size": "256KiB", "overrides": overrides})).await;
    let wide = (0..30_000).map(|n| format!("\"k{n}\":{n}")).collect::<Vec<_>>().join(",");
    for sent in [
        format!("[{}0]", "[],".repeat(150_000)),
        format!(r#"{{"{}": {{{wide}}}}}"#, "k".repeat(150_000)),
        format!(r#"{{"{}": {{{wide}}}}}"#, "k.".repeat(25_000)),
        format!("{}{{{wide}}}{}", r#"{"a":["#.repeat(95), "]}".repeat(95)),
        json!({"log": "\u{1}".repeat(100_000)}).to_string(),
    ] {
        let texts = texts(&list_orders(&world, &gateway, json_answer(sent), json!({})).await);
        assert!(texts[0].len() <= 256 * 1024 && serde_json::from_str::<Value>(&texts[0]).is_ok());
        assert_has(&texts[1], "was cut");
    }
}

#[tokio::test]
async fn cut_text_is_not_told_to_pick_fields_and_is_warned_of_its_next_link() {
    let (world, gateway) = orders(json!({"max_result_size": "512B", "pick_fields": true})).await;
    let csv = Answer::bytes("text/csv", "1,a\n".repeat(300));
    for (answer, is_page) in [(csv.clone(), false), (csv.header("link", "</?page=2>; rel=next"), true)] {
        let note = texts(&list_orders(&world, &gateway, answer, json!({})).await).pop().unwrap();
        assert!(note.contains("was cut") && !note.contains("_fields"), "{note}");
        assert_eq!(note.contains("skips what was left out"), is_page, "{note}");
    }
}
