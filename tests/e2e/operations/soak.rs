//! Two replicas under load, through everything that happens to them in a bad week.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::{
    Answer, Gateway, MockApi, ORDERS_SPEC, RedisServer, Reply, Rpc, World, eventually, metric_becomes, metrics,
    with_admin,
};

use super::support::*;

const RELOADS: usize = 100;
/// Memory has settled after so many.
const SETTLING_RELOADS: usize = 20;
const CALLERS: usize = 8;
const MAX_CALLS: usize = 300_000;
const PAUSE: Duration = Duration::from_millis(4);
/// How many calls each stage lasts for, at least.
const CALLS_PER_STAGE: usize = 2000;
const CALLS_PER_RELOAD: usize = 200;

/// Callers behind a load balancer that never sends a request twice.
#[derive(Default)]
struct Load {
    /// The replicas that get calls.
    rotation: Mutex<[Option<String>; 2]>,
    calls: AtomicUsize,
    is_over: AtomicBool,
    /// What went wrong, other than errors from the upstream that has an outage.
    failures: Mutex<Vec<String>>,
    outage_errors: AtomicUsize,
    /// The replica that is killed, whose calls may fail.
    killed: Mutex<Option<String>>,
}

impl Load {
    /// Every fourth call is to `shaky`. Each is known by its number, which is its trace's id.
    async fn call_until_over(self: Arc<Self>, http: reqwest::Client, [steady, shaky]: [String; 2]) {
        while !self.is_over.load(Relaxed) && self.calls.load(Relaxed) < MAX_CALLS {
            let number = self.calls.fetch_add(1, Relaxed) + 1;
            let (server, token) = if number.is_multiple_of(4) { ("shaky", &shaky) } else { ("steady", &steady) };
            let base = fastrand::choice(self.rotation.lock().unwrap().iter().flatten().collect::<Vec<_>>()).cloned();
            // A write, which the gateway never tries again either.
            let body = json!({"item": number.to_string(), "total": 1});
            let params = json!({"name": "createOrder", "arguments": {"tenant": "t", "body": body}});
            let call = Rpc::new(&http, &format!("{}/server/{server}", base.as_ref().unwrap()), "tools/call", params);
            let call = call.token(token).header("traceparent", &format!("00-{number:032x}-{number:016x}-01"));
            let failure = match call.open().await {
                Ok(response) => match Reply::read(response).await {
                    reply if reply.status == 200 && reply.result()["isError"] != true => None,
                    reply if reply.status == 200 && server == "shaky" => {
                        self.outage_errors.fetch_add(1, Relaxed);
                        None
                    }
                    reply => Some(format!("{reply:?}")),
                },
                Err(_) if *self.killed.lock().unwrap() == base => None,
                Err(error) => Some(format!("{error:?}")),
            };
            if let Some(failure) = failure {
                self.failures.lock().unwrap().push(failure);
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn run_for(&self, calls: usize) {
        let target = (self.calls.load(Relaxed) + calls).min(MAX_CALLS);
        eventually("the load goes on", async || self.calls.load(Relaxed) >= target).await;
    }
}

struct Site {
    world: World,
    shaky_api: MockApi,
    load: Arc<Load>,
    /// The numbers of the calls that have reached an API.
    arrived: Mutex<BTreeSet<usize>>,
}

impl Site {
    fn config(&self, replica: usize, revision: usize) -> Value {
        let limits = json!([{"per": "caller", "requests": MAX_CALLS, "window": "1h"}]);
        let server = |url: &str| {
            let overrides = json!({"createOrder": {"description": format!("Revision {revision}.")}});
            let source = self.world.source(json!({"base_url": url, "overrides": overrides}));
            self.world.server(json!({"sources": [source], "rate_limits": limits}))
        };
        let mut servers = json!({"steady": server(&self.world.api.url), "shaky": server(&self.shaky_api.url)});
        servers[format!("passing-{revision}")] = self.world.open_server(json!({}));
        let settings = json!({
            "workers": 2, "audit": {"file": format!("audit-{replica}.jsonl")}, "shutdown": {"delay": "2s"},
            "store": {"redis_url": {"file": "redis.url"}},
        });
        self.world.config(servers, with_admin(settings))
    }

    async fn start(&self, replica: usize) -> Gateway {
        let gateway = Gateway::start(self.world.folder(), self.config(replica, 0), &[]).await;
        self.load.rotation.lock().unwrap()[replica] = Some(gateway.base.clone());
        gateway
    }

    /// Kills a replica while an API has its writes. Returns the number of the last call that it can have had.
    async fn kill(&self, replica: usize, gateway: &mut Gateway) -> usize {
        self.note_arrivals();
        self.world.api.answer(Answer::json(json!({})).after(Duration::from_millis(200)));
        eventually("the API has writes", async || self.world.api.count() >= 2 * CALLERS).await;
        *self.load.killed.lock().unwrap() = Some(gateway.base.clone());
        gateway.signal("KILL");
        self.load.rotation.lock().unwrap()[replica] = None;
        let last_call = self.load.calls.load(Relaxed);
        self.world.api.answer(Answer::json(json!({})));
        assert_eq!(gateway.ended().await.code(), None);
        // Its last line may be cut short.
        let folder = self.world.folder();
        std::fs::rename(folder.join(format!("audit-{replica}.jsonl")), folder.join("audit-killed.jsonl")).unwrap();
        *gateway = self.start(replica).await;
        last_call
    }

    /// Keeps only the numbers, where the mocks would remember every request.
    fn note_arrivals(&self) {
        let seen = [&self.world.api, &self.shaky_api].into_iter().flat_map(MockApi::take);
        let numbers = seen.map(|seen| seen.json()["item"].as_str().unwrap().parse::<usize>().unwrap());
        self.arrived.lock().unwrap().extend(numbers);
    }

    async fn restart(&self, replica: usize, gateway: &mut Gateway) {
        gateway.signal("TERM");
        eventually("readiness is false", async || gateway.get("/readyz").await.status == 503).await;
        self.load.rotation.lock().unwrap()[replica] = None;
        assert_eq!(gateway.ended().await.code(), Some(0));
        *gateway = self.start(replica).await;
        self.load.run_for(CALLS_PER_STAGE).await;
    }

    /// Rebuilds both servers under load, replaces a third, and now and then changes their spec as well.
    async fn reload(&self, replicas: &[Gateway; 2], revision: usize) {
        if revision.is_multiple_of(5) {
            self.world.write("orders.yaml", ORDERS_SPEC.replace("Get one order.", &format!("Spec {revision}.")));
        }
        for (replica, gateway) in replicas.iter().enumerate() {
            gateway.rewrite_config(self.config(replica, revision));
            gateway.signal("HUP");
        }
        let applied = replicas.iter().map(|gateway| answers(gateway.list(&format!("passing-{revision}")), 200));
        tokio::join!(join_all(applied), self.load.run_for(CALLS_PER_RELOAD));
        self.note_arrivals();
    }

    /// Each replica's anonymous resident memory in MiB: the least of some readings, since freed pages linger.
    async fn memory(&self, replicas: &[Gateway; 2]) -> [f64; 2] {
        let mut least = [f64::MAX; 2];
        for _ in 0..10 {
            self.load.run_for(CALLS_PER_STAGE / 10).await;
            for (least, gateway) in least.iter_mut().zip(replicas) {
                let status = std::fs::read_to_string(format!("/proc/{}/status", gateway.pid())).unwrap();
                let size = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
                *least = least.min(size.unwrap().trim().parse::<f64>().unwrap() / 1024.0);
            }
        }
        least
    }
}

#[tokio::test]
#[ignore = "needs redis-server, and about a minute"]
async fn two_replicas_lose_no_call_no_record_and_no_memory() {
    let began = Instant::now();
    let site = Site {
        world: World::new().await,
        shaky_api: MockApi::start().await,
        load: Arc::default(),
        arrived: Mutex::default(),
    };
    let world = &site.world;
    let load = &site.load;
    let mut redis = RedisServer::running(world.folder()).await;
    world.write("redis.url", redis.url());
    let mut replicas = [site.start(0).await, site.start(1).await];
    let callers = (0..CALLERS).map(|caller| {
        let tokens = ["steady", "shaky"].map(|server| world.token(server, json!({"sub": format!("caller-{caller}")})));
        tokio::spawn(load.clone().call_until_over(replicas[0].http.clone(), tokens))
    });
    let callers: Vec<_> = callers.collect();

    // The kill and the restarts come first, so that the processes whose memory is compared live through all the rest.
    load.run_for(CALLS_PER_STAGE).await;
    let last_call_of_killed = site.kill(0, &mut replicas[0]).await;
    for (replica, gateway) in replicas.iter_mut().enumerate() {
        site.restart(replica, gateway).await;
    }
    let store_becomes = async |is_up| {
        join_all(replicas.iter().map(|replica| metric_becomes(replica, "store_up", is_up))).await;
    };
    let mut settled = [0.0; 2];
    for revision in 1..=RELOADS {
        site.reload(&replicas, revision).await;
        match revision {
            SETTLING_RELOADS => settled = site.memory(&replicas).await,
            30 => {
                redis.stop().await;
                store_becomes(0.0).await;
            }
            45 => {
                redis.start("").await;
                store_becomes(1.0).await;
            }
            55 => {
                assert_eq!(load.outage_errors.load(Relaxed), 0);
                site.shaky_api.answer(Answer::hang_up());
            }
            70 => site.shaky_api.answer(Answer::json(json!({}))),
            _ => {}
        }
    }
    let outage_errors = load.outage_errors.load(Relaxed);
    let ended = site.memory(&replicas).await;
    load.is_over.store(true, Relaxed);
    for caller in callers {
        caller.await.unwrap();
    }
    for gateway in &replicas {
        assert_eq!(metrics(gateway).await[r#"reloads_total{result="failed"}"#], 0.0);
    }
    join_all(replicas.iter_mut().map(stop)).await;

    site.note_arrivals();
    let lines = ["0", "1", "killed"].map(|name| json_lines(&world.folder().join(format!("audit-{name}.jsonl"))));
    let (started, records): (Vec<_>, Vec<_>) = lines.iter().flatten().partition(|line| line["outcome"] == "started");
    let number = |record: &&Value| usize::from_str_radix(record["trace_id"].as_str().unwrap(), 16).unwrap();
    let calls = load.calls.load(Relaxed);
    let failures = load.failures.lock().unwrap().clone();
    println!("{calls} calls in {:.0?}, through {RELOADS} reloads of each replica", began.elapsed());
    println!("{} failed; {outage_errors} got an error from the upstream that was down", failures.len());
    let arrived = site.arrived.lock().unwrap().clone();
    println!("{} writes arrived; {} started lines, {} final lines", arrived.len(), started.len(), records.len());
    println!("memory in MiB: {settled:.1?} after {SETTLING_RELOADS} reloads, {ended:.1?} at the end");
    assert!(failures.is_empty(), "{:?}", &failures[..failures.len().min(5)]);
    assert!(outage_errors > 0);
    assert_eq!(load.outage_errors.load(Relaxed), outage_errors, "errors went on after the outage");
    assert!(!arrived.is_empty() && arrived.is_subset(&started.iter().map(number).collect()));
    let finished: BTreeSet<usize> = records.iter().map(number).collect();
    assert!(finished.len() == records.len() && (last_call_of_killed + 1..=calls).all(|call| finished.contains(&call)));
    assert!(settled.iter().zip(ended).all(|(settled, ended)| ended < settled + 2.0));
}
