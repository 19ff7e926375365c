//! Whole requests of random shape take no more memory than the manual says that they reserve.

use fastrand::Rng;
use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, World};

use super::support::{post, source_of};

const SIZE: usize = 768 << 10;
/// Threads, buffers, and the tree of an envelope of 10,000 values.
const FIXED_BYTES: usize = 4 << 20;
const BYTES_PER_BYTE: usize = 8;
const BYTES_PER_TREE_NODE: usize = 400;
const MAX_TREE_NODES: usize = 250_000;
const BYTES_PER_ESCAPE: usize = 8;

const SCALARS: [&str; 7] = ["0", "-2.5", "true", "null", r#""""#, r#""\u0061""#, r#""é, &""#];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Envelope,
    Params,
    Meta,
    JsonBody,
    FormBody,
    Query,
}

fn small_value(random: &mut Rng, depth: usize) -> String {
    match random.usize(..if depth == 0 { 1 } else { 3 }) {
        0 => SCALARS[random.usize(..SCALARS.len())].to_owned(),
        1 => format!("[{}]", Vec::from_iter((0..random.usize(..3)).map(|_| small_value(random, depth - 1))).join(",")),
        _ => format!(r#"{{"a": {}}}"#, small_value(random, depth - 1)),
    }
}

/// One small value, repeated in one of several ways.
fn large_value(random: &mut Rng, way: usize) -> String {
    let seed = small_value(random, 2);
    let repeat = |piece: &str| vec![piece; SIZE / (piece.len() + 1)].join(",");
    let nesting = random.usize(1..100);
    match way {
        0 => format!(r#""{}""#, [" ", "é", r"\n%"][random.usize(..3)].repeat(SIZE / 2)),
        1 => format!("[{}]", repeat(&seed)),
        2 => format!("[{}]", repeat(&format!("{}{seed}{}", "[".repeat(nesting), "]".repeat(nesting)))),
        _ => {
            let members = (0..SIZE / (seed.len() + 9)).map(|key| format!(r#""{key:x}":{seed}"#));
            format!("{{{}}}", Vec::from_iter(members).join(","))
        }
    }
}

fn request(place: Place, value: &str) -> String {
    let mut params = match place {
        Place::FormBody => json!({"name": "form", "arguments": {"body": {"value": "?"}}}),
        Place::Query => json!({"name": "find", "arguments": {"q": "?"}}),
        Place::JsonBody => json!({"name": "order", "arguments": {"body": {"value": "?"}}}),
        _ => json!({"name": "order", "arguments": {"body": {}}}),
    };
    match place {
        Place::Params => params["other"] = "?".into(),
        Place::Meta => params["_meta"] = json!({"other": "?"}),
        _ => {}
    }
    let mut message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    if place == Place::Envelope {
        message["other"] = "?".into();
    }
    message.to_string().replace(r#""?""#, value)
}

fn node_count(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(node_count).sum::<usize>(),
        Value::Object(members) => 1 + members.values().map(|member| 1 + node_count(member)).sum::<usize>(),
        _ => 1,
    }
}

/// What writing `value` as a form or a query reserves.
fn room_to_encode(value: &str) -> usize {
    let nodes = node_count(&serde_json::from_str(value).unwrap());
    if nodes > MAX_TREE_NODES {
        return 0;
    }
    BYTES_PER_TREE_NODE * nodes + BYTES_PER_ESCAPE * value.bytes().filter(|byte| !byte.is_ascii_alphanumeric()).count()
}

/// The server `free` has no rules, and `ruled` has a binding and a condition.
async fn start(world: &World) -> Gateway {
    let body = json!({"type": "object", "properties": {"tenant": {"type": "string"}, "value": {}}});
    let query = json!([{"name": "q", "in": "query", "schema": {}}, {"name": "tenant", "in": "query", "schema": {}}]);
    let paths = json!({
        "/order": post("order", "application/json", body.clone()),
        "/form": post("form", "application/x-www-form-urlencoded", body),
        "/find": {"get": {"operationId": "find", "parameters": query}},
    });
    let bind = json!({"bind": {"body.tenant": {"claim": "sub"}, "tenant": {"claim": "sub"}}});
    let allow = json!([{"when": "has(args.tenant) || args.body.tenant == 'ann'"}]);
    let servers = json!({
        "free": world.server(json!({"sources": [source_of(world, paths.clone(), json!({}))]})),
        "ruled": world.server(json!({"sources": [source_of(world, paths, bind)], "allow": allow})),
    });
    // With these, glibc gives back what is freed, so that one request cannot hide in what an earlier one has left.
    let variables = [("MALLOC_MMAP_THRESHOLD_", "65536"), ("MALLOC_TRIM_THRESHOLD_", "65536")];
    Gateway::start(world.folder(), world.config(servers, json!({})), &variables).await
}

fn peak_bytes(gateway: &Gateway) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", gateway.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    1024 * line.trim().trim_end_matches(" kB").parse::<usize>().unwrap()
}

#[tokio::test]
async fn a_request_s_peak_memory_follows_its_size() {
    let world = World::new().await;
    let gateway = start(&world).await;
    let send = |server: &str, body: String| {
        gateway.list(server).revision(LEGACY).token(&world.token(server, json!({"sub": "ann"}))).raw_body(body)
    };
    let mut random = Rng::with_seed(1);
    for place in [Place::Envelope, Place::Params, Place::Meta, Place::JsonBody, Place::FormBody, Place::Query] {
        // This loads the code, and compiles the schema.
        for server in ["free", "ruled"] {
            send(server, request(place, &json!("a".repeat(20_000)).to_string())).await.success();
        }
        for (way, server) in (0..4).flat_map(|way| [(way, "free"), (way, "ruled")]) {
            let value = large_value(&mut random, way);
            let body = request(place, &value);
            let mut most = FIXED_BYTES + BYTES_PER_BYTE * body.len();
            if matches!(place, Place::FormBody | Place::Query) {
                most += room_to_encode(&value);
            }
            // This sets the peak back to what is resident now.
            std::fs::write(format!("/proc/{}/clear_refs", gateway.pid()), "5").unwrap();
            let before = peak_bytes(&gateway);
            let reply = send(server, body).await;
            let taken = peak_bytes(&gateway).saturating_sub(before);
            let case = format!("{place:?} on {server}: {}", &value[..value.floor_char_boundary(60)]);
            assert!(taken <= most, "{taken} bytes, of {most}, for {case}");
            assert!(matches!(reply.status, 200 | 400), "{} for {case}", reply.status);
            if place == Place::JsonBody {
                reply.success();
            }
            world.api.take();
        }
    }
}
