//! The gateway's own log, on standard error: JSON lines, or readable ones on a terminal.

use std::io::{self, IsTerminal};

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::sink::{Destination, Sink};

/// Writes out what is left when dropped.
pub struct Log(Sink);

/// `TOOLGATE_LOG` overrides `level`, as in `debug` or `toolgate=debug,kube=info`.
pub fn start(level: LevelFilter, is_for_a_person: bool) -> Result<Log, String> {
    let filter = match std::env::var("TOOLGATE_LOG") {
        Ok(text) => text.parse().map_err(|error| format!("TOOLGATE_LOG is not valid: {error}"))?,
        Err(_) => Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("toolgate", level),
    };
    let sink = Sink::start("log", Destination::Stderr)?;
    let (writer, is_terminal) = (sink.clone(), io::stderr().is_terminal());
    let layer = tracing_subscriber::fmt::layer().with_target(false).with_writer(move || writer.clone());
    let registry = tracing_subscriber::registry().with(filter);
    // A program that embeds the gateway may have a subscriber of its own.
    let _ = match is_terminal || is_for_a_person {
        true => registry.with(layer.with_ansi(is_terminal)).try_init(),
        false => registry.with(layer.json().flatten_event(true)).try_init(),
    };
    Ok(Log(sink))
}

impl Drop for Log {
    fn drop(&mut self) {
        self.0.flush();
    }
}

impl io::Write for Sink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        Sink::write(self, line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
