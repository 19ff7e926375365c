//! What a quiet tenant notices while another tenant of the same gateway makes noise.

use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{sleep, timeout};
use toolgate_tests::{Reply, Rpc, World};

use crate::load::{Expect, WINDOW, p99};
use crate::noise::{GOOD_TOKEN, NOISY, Noise};
use crate::noisy_tenant::NoisyTenant;
use crate::plan::{KIB, Plan, SERVER, answer};
use crate::process::Process;
use crate::report::{Report, Row, Skipped, count, size, time};
use crate::serving::{CONFIG_FILE, config, start};
use crate::specs::{arguments, item};

const COLUMNS: &[&str] =
    &["p99 alone", "p99 with noise", "Ratio", "Calls lost", "Peak memory", "Noise served", "Noise refused"];
const CALL_INTERVAL: Duration = Duration::from_millis(4);
/// A call without the right reply by then is lost.
const DEADLINE: Duration = Duration::from_secs(2);
const WARM_UP_CALLS: usize = 20;

pub async fn table(report: &mut Report) {
    report.table("Noisy neighbours", COLUMNS);
    for (name, noise) in Noise::ALL {
        report.row(name, run(noise)).await;
    }
}

async fn run(noise: Noise) -> Row {
    if Process::current().open_files_limit().is_some_and(|limit| limit < 2 * noise.clients() + 1000) {
        return Err(Skipped::needs("a higher `ulimit -n`"));
    }
    let world = World::new().await;
    let noisy = NoisyTenant::start(noise).await;
    let mut plan = Plan::read(&world).config(json!({"workers": 2})).config(noise.settings(&world, &noisy.url));
    plan.servers[NOISY] = noise.server(&world, &noisy.url);
    answer(&world.api, &plan.reply);
    world.write(CONFIG_FILE, config(&world, plan.servers, plan.changes));
    let gateway = start(&world, None).await;

    let read = gateway.call(SERVER, "getItem", arguments(json!({})));
    let token = world.token(SERVER, json!({"scope": "read"}));
    let next_read = || match noise {
        // Only a token that is not cached shares the introspection endpoint with the junk.
        Noise::JunkTokens => read.clone().token(&format!("{GOOD_TOKEN}{}", fastrand::u64(..))),
        _ => read.clone().token(&token),
    };
    let expect = Expect::Content(Rc::new(item(KIB)));
    for _ in 0..WARM_UP_CALLS {
        expect.check(&next_read().await);
    }
    // A server that refused everything would make no noise.
    let ordinary = noise.ordinary_call(&world, &gateway).await;
    assert_eq!(ordinary.result()["isError"], false, "{ordinary:?}");
    let request = noise.request(&world, &gateway);

    let alone = Calls::measure(&next_read, &expect).await;
    assert_eq!(alone.lost, 0, "calls are lost without any noise");
    noisy.make_noise(request);
    let disturbed = Calls::measure(&next_read, &expect).await;
    let peak_memory = Process(gateway.pid()).peak_memory().expect("the gateway has ended");
    Ok(vec![
        time(alone.p99),
        time(disturbed.p99),
        format!("{:.1}", disturbed.p99.div_duration_f64(alone.p99)),
        format!("{} of {}", count(disturbed.lost), count(disturbed.sent)),
        size(peak_memory),
        count(noisy.served()),
        count(noisy.refused()),
    ])
}

/// How the quiet tenant's calls went.
struct Calls {
    sent: usize,
    lost: usize,
    p99: Duration,
}

impl Calls {
    /// Calls are sent on a schedule. If each waited for the one before it, a stall would show in only one latency.
    async fn measure(next_read: &impl Fn() -> Rpc, expect: &Expect) -> Self {
        let sent = (*WINDOW * 4).div_duration_f64(CALL_INTERVAL).ceil() as usize;
        let call = async |index: usize| {
            sleep(CALL_INTERVAL * index as u32).await;
            timeout(DEADLINE, latency_of(next_read(), expect)).await.ok().flatten()
        };
        let outcomes = join_all((0..sent).map(call)).await;
        let lost = outcomes.iter().filter(|latency| latency.is_none()).count();
        Self { sent, lost, p99: p99(outcomes.iter().map(|latency| latency.unwrap_or(DEADLINE)).collect()) }
    }
}

/// `None` unless the reply is the right one.
async fn latency_of(call: Rpc, expect: &Expect) -> Option<Duration> {
    let started = Instant::now();
    let response = call.open().await.and_then(reqwest::Response::error_for_status).ok()?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = response.text().await.ok()?;
    let latency = started.elapsed();
    expect.is_met_by(&Reply { status, headers, body }).then_some(latency)
}
