//! The gateway's own log, on standard error: JSON lines, or readable ones on a terminal.

use std::io::{self, IsTerminal};

use toolgate_core::settings::ConfigError;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::destination::Destination;
use super::log_writer::{LogWriter, OwnerLayer};
use super::sink::Sink;

/// Dropping this writes out the lines that are still waiting.
pub struct Log(Sink);

impl Drop for Log {
    fn drop(&mut self) {
        self.0.flush();
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Readable,
    /// Readable on a terminal, and JSON anywhere else.
    ByDestination,
}

/// Starts the log. `TOOLGATE_LOG` overrides `level`, as in `debug` or `toolgate=debug,kube=info`.
pub fn start(level: LevelFilter, format: Format) -> Result<Log, ConfigError> {
    let filter = filter(level, &std::env::var("TOOLGATE_LOG").unwrap_or_default())?;
    let sink = Sink::start("log", Destination::Stderr)?;
    let writer = sink.clone();
    let layer = tracing_subscriber::fmt::layer().with_target(false).with_writer(move || LogWriter(writer.clone()));
    let registry = tracing_subscriber::registry().with(filter).with(OwnerLayer);
    let is_terminal = io::stderr().is_terminal();
    // This fails if a program that embeds the gateway has a subscriber of its own, which then stays in use.
    let _ = if is_terminal || format == Format::Readable {
        registry.with(layer.with_ansi(is_terminal)).try_init()
    } else {
        registry.with(layer.json().flatten_event(true)).try_init()
    };
    Ok(Log(sink))
}

/// What `directives` do not mention keeps its level, so that empty or misspelt ones cannot silence the log.
fn filter(level: LevelFilter, directives: &str) -> Result<Targets, ConfigError> {
    let overrides = parse_directives(directives)?;
    let filter = if overrides.default_level().is_some() {
        overrides
    } else {
        let defaults = Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("toolgate", level);
        defaults.with_targets(overrides)
    };
    // Kube's client logs the whole of a reply that it cannot parse, and that may be a list of Secrets.
    Ok(filter.with_target("kube_client::client", LevelFilter::ERROR))
}

fn parse_directives(directives: &str) -> Result<Targets, ConfigError> {
    if directives.trim().is_empty() {
        return Ok(Targets::new());
    }
    directives.parse().map_err(|error| ConfigError::new(format!("TOOLGATE_LOG is not valid: {error}")))
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn directives_change_only_what_they_name() {
        let cases = [
            ("", Level::INFO, Level::WARN),
            ("verbose", Level::INFO, Level::WARN),
            ("kube=debug", Level::INFO, Level::DEBUG),
            ("toolgate=debug", Level::DEBUG, Level::WARN),
            ("error", Level::ERROR, Level::ERROR),
        ];
        for (directives, own, of_kube) in cases {
            let filter = filter(LevelFilter::INFO, directives).unwrap();
            let levels = [Level::TRACE, Level::DEBUG, Level::INFO, Level::WARN, Level::ERROR];
            let finest = |target| levels.into_iter().find(|level| filter.would_enable(target, level));
            assert_eq!(finest("toolgate::load"), Some(own), "{directives}");
            assert_eq!(finest("kube"), Some(of_kube), "{directives}");
            assert_eq!(finest("kube_client::client"), Some(Level::ERROR));
        }
    }
}
