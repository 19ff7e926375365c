//! Handing the log's lines to its sink, each under the share of the server that it is about.

use std::cell::Cell;
use std::fmt::Debug;
use std::io::{self, Write};

use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;

use super::sink::Sink;

/// A line that names no server counts against the spec, issuer or namespace that it names.
const OWNER_FIELDS: [&str; 4] = ["server", "spec", "issuer", "namespace"];

thread_local! {
    /// Whose line is being formatted. The formatter does not show its writer an event's fields.
    static OWNER: Cell<Option<String>> = const { Cell::new(None) };
}

/// Notes each event's owner for [`LogWriter`], and so must come before the formatter.
pub(super) struct OwnerLayer;

impl<S: Subscriber> Layer<S> for OwnerLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut owner = Owner(None);
        event.record(&mut owner);
        let _ = OWNER.try_with(|current| current.set(owner.0));
    }
}

struct Owner(Option<String>);

impl Visit for Owner {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if self.0.is_none() && OWNER_FIELDS.contains(&field.name()) {
            self.0 = Some(format!("{value:?}"));
        }
    }
}

/// The formatter writes each line with one call. Its `flush` must not block a worker, and so does nothing.
pub(super) struct LogWriter(pub Sink);

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let owner = OWNER.try_with(Cell::take).unwrap_or(None);
        self.0.write(owner.as_deref(), line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tracing_subscriber::layer::SubscriberExt;

    use super::*;
    use crate::telemetry::Destination;

    #[test]
    fn one_servers_lines_leave_room_for_anothers() {
        let folder = tempfile::tempdir().unwrap();
        let sink = Sink::start("log", Destination::File(folder.path().join("log"))).unwrap();
        // Without its folder, the log cannot be written and falls behind.
        folder.close().unwrap();
        let writer = sink.clone();
        let formatter = tracing_subscriber::fmt::layer().with_writer(move || LogWriter(writer.clone()));
        let subscriber = tracing_subscriber::registry().with(OwnerLayer).with(formatter);
        tracing::subscriber::with_default(subscriber, || {
            let text = "x".repeat(50_000);
            while sink.dropped() == 0 {
                tracing::error!(server = "noisy", %text);
            }
            let dropped = sink.dropped();
            for _ in 0..50 {
                tracing::error!(server = %"quiet", %text);
                tracing::error!(%text);
            }
            assert_eq!(sink.dropped(), dropped);
        });
    }
}
