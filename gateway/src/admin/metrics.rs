//! Prometheus metrics. Labels are server ids from the configuration and fixed words, so no caller can add a series.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::state::{Entry, Gateway, Server};
use crate::telemetry::Outcome;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Metrics(Arc<Registry>);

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
        registry.register_collector(Box::new(State(gateway)));
        Self(registry.into())
    }

    /// With thousands of servers this takes milliseconds, which a worker does not have.
    pub async fn scrape(&self) -> String {
        let registry = self.0.clone();
        let encode = move || {
            let mut text = String::new();
            prometheus_client::encoding::text::encode(&mut text, &registry).map(|()| text).unwrap_or_default()
        };
        tokio::task::spawn_blocking(encode).await.unwrap_or_default()
    }
}

/// Reads the counters that the gateway keeps anyway.
struct State(Arc<Gateway>);

impl fmt::Debug for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("State")
    }
}

/// A metric's name and help, and how to read it.
type Reading<T, V> = ((&'static str, &'static str), fn(&T) -> V);
type Labels<'a> = Vec<(&'static str, &'a str)>;

fn family<'a, M: EncodeMetric>(
    encoder: &mut DescriptorEncoder<'_>,
    (name, help): (&str, &str),
    series: impl IntoIterator<Item = (Labels<'a>, M)>,
) -> fmt::Result {
    let mut series = series.into_iter().peekable();
    let Some((_, first)) = series.peek() else { return Ok(()) };
    let mut family = encoder.encode_descriptor(name, help, None, first.metric_type())?;
    series.try_for_each(|(labels, metric)| metric.encode(family.encode_family(&labels)?))
}

impl Collector for State {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (gateway, encoder) = (&self.0, &mut encoder);
        let snapshot = gateway.snapshot.load_full();
        let servers = || snapshot.servers.iter().filter_map(|(id, entry)| Some((&**id, entry.server.as_deref()?)));
        let gauge = |value: usize| ConstGauge::new(value as i64);
        let flag = |holds: bool| gauge(holds.into());

        // A server that has had a call gets its usual outcomes at once, so that a first error shows as an increase.
        let is_used = |(_, server): &(&str, &Server)| server.profile.stats.all_calls() > 0;
        let calls = servers().filter(is_used).flat_map(|(id, server)| {
            let counts = Outcome::ALL.map(|outcome| (outcome, server.profile.stats.calls(outcome)));
            let shown = counts
                .into_iter()
                .filter(|(outcome, count)| *count > 0 || matches!(outcome, Outcome::Ok | Outcome::Error));
            shown.map(move |(outcome, count)| {
                (vec![("server", id), ("outcome", outcome.as_str())], ConstCounter::new(count))
            })
        });
        family(encoder, ("calls", "Tool calls, by how they ended"), calls)?;
        let upstream_time = servers()
            .filter(is_used)
            .map(|(id, it)| (vec![("server", id)], ConstCounter::new(it.profile.stats.upstream_time().as_secs_f64())));
        family(encoder, ("upstream_seconds", "Time that calls spent in their upstreams"), upstream_time)?;
        let of_servers: [Reading<Server, usize>; 5] = [
            (("open_streams", "Clients that are listening for changes"), |server| server.profile.stats.open_streams()),
            (("calls_in_flight", "Calls that are running"), |server| server.profile.stats.in_flight()),
            (("tools", "Tools that are served"), Server::tool_count),
            (("held_back_tools", "Tools that differ from the lock"), Server::held_count),
            (("skipped_operations", "Operations that became no tool"), |server| server.skipped().count()),
        ];
        for (name, read) in of_servers {
            family(encoder, name, servers().map(|(id, server)| (vec![("server", id)], gauge(read(server)))))?;
        }
        let of_entries: [Reading<Entry, bool>; 2] = [
            (("server_up", "Whether a server is served"), |entry| entry.server.is_some()),
            (("server_stale", "Whether a server's latest definition or spec is not in force"), |entry| {
                entry.problem.is_some()
            }),
        ];
        for (name, read) in of_entries {
            family(
                encoder,
                name,
                snapshot.servers.iter().map(|(id, entry)| (vec![("server", &**id)], flag(read(entry)))),
            )?;
        }

        let reloads = [("applied", &gateway.telemetry.reloads.applied), ("failed", &gateway.telemetry.reloads.failed)];
        let reloads = reloads.map(|(result, count)| (vec![("result", result)], ConstCounter::new(count.load(Relaxed))));
        family(encoder, ("reloads", "Changes of the configuration or of a spec"), reloads)?;
        family(
            encoder,
            ("config_stale", "Whether the main file's latest change was refused"),
            [(vec![], flag(snapshot.problem.is_some()))],
        )?;
        family(
            encoder,
            ("store_up", "Whether Redis answers"),
            gateway.store.redis_is_up().map(|is_up| (vec![], flag(is_up))),
        )?;
        let dropped = gateway.telemetry.audit.as_ref().map(|audit| (vec![], ConstCounter::new(audit.dropped())));
        family(encoder, ("audit_dropped", "Audit records that could not be written"), dropped)
    }
}
