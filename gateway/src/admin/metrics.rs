//! Prometheus metrics. Labels are names from the configuration and fixed words, so no caller can add a series.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::state::{Fault, Gateway, Health, Server, Snapshot, Status};
use crate::telemetry::Outcome;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Metrics {
    registry: Arc<Registry>,
}

impl Metrics {
    pub fn new(gateway: Arc<Gateway>) -> Self {
        let mut registry = Registry::with_prefix("toolgate");
        if let Some(latencies) = &gateway.telemetry.latencies {
            registry.register(
                "gateway_duration_seconds",
                "Time of a call in the gateway, without the upstream's",
                latencies.gateway.clone(),
            );
            registry.register(
                "upstream_duration_seconds",
                "Time of a call in its upstream",
                latencies.upstream.clone(),
            );
        }
        registry.register_collector(Box::new(GatewayCollector { gateway }));
        Self { registry: Arc::new(registry) }
    }

    /// Encodes on a blocking thread, because thousands of servers take milliseconds, which would hold up calls.
    pub async fn scrape(&self) -> String {
        let registry = self.registry.clone();
        tokio::task::spawn_blocking(move || encode_text(&registry)).await.unwrap_or_default()
    }
}

fn encode_text(registry: &Registry) -> String {
    let mut text = String::new();
    match prometheus_client::encoding::text::encode(&mut text, registry) {
        Ok(()) => text,
        Err(_) => String::new(),
    }
}

/// Reads the counters that the gateway keeps anyway, at the time of a scrape.
struct GatewayCollector {
    gateway: Arc<Gateway>,
}

impl fmt::Debug for GatewayCollector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("GatewayCollector")
    }
}

impl Collector for GatewayCollector {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let snapshot = self.gateway.snapshot.load_full();
        encode_calls(&mut encoder, &snapshot)?;
        encode_server_gauges(&mut encoder, &snapshot)?;
        encode_server_health(&mut encoder, &snapshot)?;
        encode_issuer_health(&mut encoder, &snapshot)?;
        encode_database(&mut encoder, &self.gateway, &snapshot)?;
        encode_gateway_health(&mut encoder, &self.gateway, &snapshot)
    }
}

/// Only servers that have had a call get these series.
fn encode_calls(encoder: &mut DescriptorEncoder<'_>, snapshot: &Snapshot) -> fmt::Result {
    let mut calls = Vec::new();
    let mut upstream_seconds = Vec::new();
    for (id, stats) in snapshot.servers.stats() {
        let id = &**id;
        if stats.all_calls() == 0 {
            continue;
        }
        for outcome in Outcome::ALL {
            let count = stats.calls(outcome);
            // The common outcomes are there from the first call, so that a first error shows as an increase.
            if count > 0 || matches!(outcome, Outcome::Ok | Outcome::Error) {
                let labels = vec![("server", id), ("outcome", outcome.as_str())];
                calls.push(Series { labels, metric: ConstCounter::new(count) });
            }
        }
        upstream_seconds.push(Series::of_server(id, ConstCounter::new(stats.upstream_time().as_secs_f64())));
    }
    encode_family(encoder, "calls", "Tool calls, by how they ended", calls)?;
    encode_family(encoder, "upstream_seconds", "Time that calls spent in their upstreams", upstream_seconds)
}

/// A gauge that each loaded server has.
struct ServerGauge {
    name: &'static str,
    help: &'static str,
    read: fn(&Server) -> usize,
}

const SERVER_GAUGES: [ServerGauge; 5] = [
    ServerGauge {
        name: "open_streams",
        help: "Clients that are listening for changes",
        read: |server| server.profile.stats.open_streams(),
    },
    ServerGauge {
        name: "calls_in_flight",
        help: "Calls that are running",
        read: |server| server.profile.stats.in_flight(),
    },
    ServerGauge { name: "tools", help: "Tools that are served", read: Server::tool_count },
    ServerGauge { name: "held_back_tools", help: "Tools that differ from the lock", read: Server::held_count },
    ServerGauge {
        name: "skipped_operations",
        help: "Operations that became no tool",
        read: |server| server.skipped().count(),
    },
];

fn encode_server_gauges(encoder: &mut DescriptorEncoder<'_>, snapshot: &Snapshot) -> fmt::Result {
    for ServerGauge { name, help, read } in SERVER_GAUGES {
        let series = loaded_servers(snapshot).map(|(id, server)| Series::of_server(id, gauge(read(server))));
        encode_family(encoder, name, help, series)?;
    }
    Ok(())
}

/// Servers that did not load get these series too.
fn encode_server_health(encoder: &mut DescriptorEncoder<'_>, snapshot: &Snapshot) -> fmt::Result {
    let all: Vec<_> = snapshot.servers.distinct().map(|(id, entry)| (&**id, Health::of(entry, snapshot))).collect();
    let gauges =
        |read: fn(&Health<'_>) -> bool| all.iter().map(move |(id, health)| Series::of_server(id, gauge(read(health))));
    encode_family(encoder, "server_up", "Whether a server is served", gauges(|health| health.server.is_some()))?;
    let stale = gauges(|health| health.load_problem().is_some());
    encode_family(encoder, "server_stale", "Whether a server's latest definition or spec is not in force", stale)?;
    let healthy = gauges(|health| health.status == Status::Ok);
    encode_family(encoder, "server_healthy", "Whether a server has loaded and has no fault", healthy)?;
    let mut faults = Vec::new();
    for (id, health) in &all {
        // Two issuers, or two sources, may have the same kind of fault.
        for kind in health.faults.iter().map(Fault::kind).collect::<BTreeSet<_>>() {
            faults.push(Series { labels: vec![("server", *id), ("fault", kind)], metric: gauge(true) });
        }
    }
    encode_family(encoder, "server_fault", "What is wrong with a server", faults)
}

fn encode_issuer_health(encoder: &mut DescriptorEncoder<'_>, snapshot: &Snapshot) -> fmt::Result {
    let issuers = &snapshot.settings.issuers;
    let up = issuers.iter().map(|(name, issuer)| Series::of_issuer(name, gauge(issuer.is_up())));
    encode_family(encoder, "issuer_up", "Whether an issuer's keys and introspection could last be had", up)?;
    let keys = issuers.iter().map(|(name, issuer)| Series::of_issuer(name, gauge(issuer.key_count())));
    encode_family(encoder, "issuer_keys", "Keys of an issuer that are in use", keys)
}

/// Only a gateway that follows a database gets these series.
fn encode_database(encoder: &mut DescriptorEncoder<'_>, gateway: &Gateway, snapshot: &Snapshot) -> fmt::Result {
    let Some(is_up) = snapshot.settings.directory.is_up() else { return Ok(()) };
    encode_family(encoder, "database_up", "Whether the database answers", [Series::unlabelled(gauge(is_up))])?;
    for (name, help, attempts) in [
        ("sign_ins", "Sign-ins, by how they ended", &gateway.telemetry.sign_ins),
        ("refreshes", "Refreshes of a sign-in, by how they ended", &gateway.telemetry.refreshes),
    ] {
        let series =
            |(outcome, count)| Series { labels: vec![("outcome", outcome)], metric: ConstCounter::<u64>::new(count) };
        encode_family(encoder, name, help, attempts.by_outcome().map(series))?;
    }
    Ok(())
}

fn encode_gateway_health(encoder: &mut DescriptorEncoder<'_>, gateway: &Gateway, snapshot: &Snapshot) -> fmt::Result {
    let reloads = &gateway.telemetry.reloads;
    let reloads = [
        Series { labels: vec![("result", "applied")], metric: ConstCounter::new(reloads.applied.load(Relaxed)) },
        Series { labels: vec![("result", "failed")], metric: ConstCounter::new(reloads.failed.load(Relaxed)) },
    ];
    encode_family(encoder, "reloads", "Changes of the configuration or of a spec", reloads)?;
    let stale = Series::unlabelled(gauge(snapshot.problem.is_some()));
    encode_family(encoder, "config_stale", "Whether the main file's latest change was refused", [stale])?;
    let lost = snapshot.servers.stats().map(|(id, stats)| (id, stats.notifications_lost.load(Relaxed)));
    let lost = lost.filter(|(_, count)| *count > 0).map(|(id, count)| Series::of_server(id, ConstCounter::new(count)));
    encode_family(encoder, "notifications_lost", "Notifications of approval requests that were given up", lost)?;
    if let Some(is_up) = gateway.store.redis_is_up() {
        encode_family(encoder, "store_up", "Whether Redis answers", [Series::unlabelled(gauge(is_up))])?;
    }
    if let Some(audit) = &gateway.telemetry.audit {
        let dropped = Series::unlabelled(ConstCounter::new(audit.dropped()));
        encode_family(encoder, "audit_dropped", "Audit records that could not be written", [dropped])?;
        let late = Series::unlabelled(ConstCounter::new(audit.late()));
        encode_family(encoder, "audit_late", "Writes whose `started` line was not written within a second", [late])?;
        let suppressed = Series::unlabelled(ConstCounter::new(audit.suppressed()));
        encode_family(encoder, "audit_suppressed", "Refusals of strangers that got no audit line", [suppressed])?;
    }
    Ok(())
}

fn loaded_servers(snapshot: &Snapshot) -> impl Iterator<Item = (&str, &Server)> {
    snapshot.servers.distinct().filter_map(|(id, entry)| Some((&**id, entry.server.as_deref()?)))
}

fn gauge(value: impl Into<usize>) -> ConstGauge {
    ConstGauge::new(value.into() as i64)
}

struct Series<'a, M> {
    labels: Vec<(&'static str, &'a str)>,
    metric: M,
}

impl<'a, M> Series<'a, M> {
    fn of_server(id: &'a str, metric: M) -> Self {
        Self { labels: vec![("server", id)], metric }
    }

    fn of_issuer(name: &'a str, metric: M) -> Self {
        Self { labels: vec![("issuer", name)], metric }
    }

    fn unlabelled(metric: M) -> Self {
        Self { labels: Vec::new(), metric }
    }
}

/// Writes the series of one metric. A metric without series is left out altogether.
fn encode_family<'a, M: EncodeMetric>(
    encoder: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = Series<'a, M>>,
) -> fmt::Result {
    let mut series = series.into_iter().peekable();
    let Some(first) = series.peek() else { return Ok(()) };
    let mut family = encoder.encode_descriptor(name, help, None, first.metric.metric_type())?;
    for Series { labels, metric } in series {
        metric.encode(family.encode_family(&labels)?)?;
    }
    Ok(())
}
