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
    let filter = filter(level, &std::env::var("TOOLGATE_LOG").unwrap_or_default())?;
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

/// What `wish` does not mention stays as it is, so that an empty or misspelt one cannot silence the log.
fn filter(level: LevelFilter, wish: &str) -> Result<Targets, String> {
    let usual = Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("toolgate", level);
    let wish = if wish.trim().is_empty() { Ok(Targets::new()) } else { wish.parse::<Targets>() };
    let wish = wish.map_err(|error| format!("TOOLGATE_LOG is not valid: {error}"))?;
    let filter = if wish.default_level().is_some() { wish } else { usual.with_targets(wish) };
    // It logs a reply that it cannot parse in full, and that may be a list of Secrets.
    Ok(filter.with_target("kube_client::client", LevelFilter::ERROR))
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

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn a_wish_changes_only_what_it_names() {
        let cases = [
            ("", Level::INFO, Level::WARN),
            ("verbose", Level::INFO, Level::WARN),
            ("kube=debug", Level::INFO, Level::DEBUG),
            ("toolgate=debug", Level::DEBUG, Level::WARN),
            ("error", Level::ERROR, Level::ERROR),
        ];
        for (wish, own, of_kube) in cases {
            let filter = filter(LevelFilter::INFO, wish).unwrap();
            let levels = [Level::TRACE, Level::DEBUG, Level::INFO, Level::WARN, Level::ERROR];
            let finest = |target| levels.into_iter().find(|level| filter.would_enable(target, level));
            assert_eq!((finest("toolgate::load"), finest("kube")), (Some(own), Some(of_kube)), "{wish}");
            assert_eq!(finest("kube_client::client"), Some(Level::ERROR));
        }
    }
}
