//! The gateway's CPU time for a request, compared with that of nginx, which passes the same bytes through unchecked.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, MODERN, Rpc, World, merged};

use crate::load::Expect;
use crate::nginx::Nginx;
use crate::plan::{KIB, Request};
use crate::process::Process;
use crate::report::{Report, Row, Skipped, require_program, time};
use crate::serving::{CONFIG_FILE, config, rpc, start, use_rsa_tokens};
use crate::specs::{self, arguments, item};
use crate::tenants;
use crate::wrk::Wrk;

/// An odd number, so that one round is the median.
const ROUNDS: usize = 3;
/// Each has a token of its own.
const CALLERS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Read,
    Write,
    List,
}

#[derive(Clone, Copy)]
struct Scenario {
    operation: Operation,
    revision: &'static str,
    reply_size: usize,
    tenants: usize,
    tools: usize,
}

const READ: Scenario =
    Scenario { operation: Operation::Read, revision: MODERN, reply_size: KIB, tenants: 1, tools: 10 };

const SCENARIOS: &[(&str, Scenario)] = &[
    ("Read, 1 KiB reply, 2026-07-28", READ),
    ("Read, 1 KiB reply, 2025-11-25", Scenario { revision: LEGACY, ..READ }),
    ("Write, 1 KiB body", Scenario { operation: Operation::Write, ..READ }),
    ("Read, 256 KiB reply", Scenario { reply_size: 256 * KIB, ..READ }),
    ("Reads over 1,000 tenants", Scenario { tenants: 1000, ..READ }),
    (
        "Listing of 1,000 tools, against nginx serving it from a file",
        Scenario { operation: Operation::List, tools: 1000, ..READ },
    ),
];

pub async fn table(report: &mut Report) {
    report.table("Compared with nginx", &["toolgate's CPU per request", "nginx's CPU per request", "Ratio", "Range"]);
    for (name, scenario) in SCENARIOS {
        report.row(name, run(*scenario)).await;
    }
}

async fn run(scenario: Scenario) -> Row {
    require_program("nginx")?;
    require_program("wrk")?;
    require_program("taskset")?;
    let [proxy_cpu, load_cpu, ..] = Process::current().allowed_cpus()[..] else {
        return Err(Skipped::needs("two CPUs"));
    };

    let mut world = World::new().await;
    use_rsa_tokens(&mut world);
    let api_reply = item(scenario.reply_size);
    let api = Nginx::api(&world, &api_reply.to_string()).await;
    let gateway = start_gateway(&world, scenario, &api).await;
    let request = scenario.request(api_reply.clone());
    let requests = requests_of_callers(&world, &gateway, scenario, &request);

    // The first reply of each side is checked by value, and wrk checks the others against its length.
    let gateway_reply = requests[0].clone().await;
    request.expect.check(&gateway_reply);
    let nginx;
    let expected_of_nginx;
    if scenario.operation == Operation::List {
        nginx = Nginx::file_server(&world, gateway_reply.body.as_bytes()).await;
        expected_of_nginx = gateway_reply.body.clone();
    } else {
        nginx = Nginx::proxy(&world, &api).await;
        expected_of_nginx = api_reply.to_string();
    }
    let nginx_reply = Rpc::new(&gateway.http, &nginx.url(), "tools/list", json!({})).await;
    assert!(nginx_reply.body == expected_of_nginx, "a wrong reply from nginx: {:.600}", nginx_reply.body);

    let gateway_side =
        Side { process: Process(gateway.pid()), url: gateway.base.clone(), reply_length: gateway_reply.body.len() };
    let nginx_side = Side { process: nginx.process(), url: nginx.url(), reply_length: nginx_reply.body.len() };
    pin(gateway_side.process, proxy_cpu);
    pin(nginx_side.process, proxy_cpu);
    pin(api.process(), load_cpu);
    let wrk = Wrk::new(&world, &requests, load_cpu);

    // The first round only fills the token cache and the connection pools.
    Round::measure(&wrk, &gateway_side, &nginx_side).await;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(Round::measure(&wrk, &gateway_side, &nginx_side).await);
    }
    Ok(cells(rounds))
}

impl Scenario {
    fn request(self, api_reply: Value) -> Request {
        let expect = Expect::Content(api_reply.into());
        match self.operation {
            Operation::Read => Request::call("getItem", arguments(json!({})), expect),
            Operation::Write => Request::call("createItem", arguments(json!({"body": item(KIB)})), expect),
            Operation::List => Request::list(self.tools),
        }
    }
}

async fn start_gateway(world: &World, scenario: Scenario, api: &Nginx) -> Gateway {
    let source = merged(specs::source(world, scenario.tools, 0), json!({"base_url": api.url()}));
    let server = tenants::server(world, source);
    let servers = (0..scenario.tenants).map(|index| (tenants::id(index), server.clone())).collect();
    world.write(CONFIG_FILE, config(world, servers, json!({"audit": {"file": "audit.jsonl"}})));
    start(world, None).await
}

/// `request` as each caller sends it. The callers are spread evenly over the tenants.
fn requests_of_callers(world: &World, gateway: &Gateway, scenario: Scenario, request: &Request) -> Vec<Rpc> {
    let mut requests = Vec::new();
    for caller in 0..CALLERS {
        let request = Request { server: tenants::id(caller % scenario.tenants), ..request.for_caller(caller) };
        requests.push(rpc(world, gateway, &request).revision(scenario.revision));
    }
    requests
}

/// Keeps all threads of `process`, and those that they start later, on one CPU.
fn pin(process: Process, cpu: usize) {
    let mut command = Command::new("taskset");
    command.args(["--all-tasks", "--pid", "--cpu-list", &cpu.to_string(), &process.0.to_string()]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "taskset failed: {output:?}");
}

/// One of the two programs that are compared.
struct Side {
    process: Process,
    url: String,
    reply_length: usize,
}

impl Side {
    async fn cpu_each(&self, wrk: &Wrk) -> Duration {
        let mark = self.process.cpu_mark();
        let replies = wrk.run(&self.url, self.reply_length).await;
        self.process.cpu_since(&mark) / replies
    }
}

/// The CPU time of a request on each side. One runs right after the other, so that other load affects both alike.
struct Round {
    gateway: Duration,
    nginx: Duration,
}

impl Round {
    async fn measure(wrk: &Wrk, gateway: &Side, nginx: &Side) -> Self {
        Self { gateway: gateway.cpu_each(wrk).await, nginx: nginx.cpu_each(wrk).await }
    }

    fn ratio(&self) -> f64 {
        self.gateway.div_duration_f64(self.nginx)
    }
}

/// The round with the median ratio, and then the lowest and highest ratio.
fn cells(mut rounds: Vec<Round>) -> Vec<String> {
    rounds.sort_by(|left, right| left.ratio().total_cmp(&right.ratio()));
    let median = &rounds[ROUNDS / 2];
    let range = format!("{:.2}–{:.2}", rounds[0].ratio(), rounds[ROUNDS - 1].ratio());
    vec![time(median.gateway), time(median.nginx), format!("{:.2}", median.ratio()), range]
}
