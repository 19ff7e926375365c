//! Sharing the queue of finished spans between servers, while the collector is behind.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::{Context, Value};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, Span, SpanData, SpanExporter, SpanProcessor};
use parking_lot::Mutex;

use super::backlog::{Backlog, MAX_PENDING_BYTES};
use super::spans::SERVER_ATTRIBUTE;

/// What each span counts as. The backlog then holds 16,384, and its reserve 4,096 more.
const SPAN_BYTES: usize = 4096;
const EXPORT_INTERVAL: Duration = Duration::from_secs(1);

/// The library's queue, which a span joins only within its server's share.
#[derive(Debug)]
pub(super) struct SpanQueue {
    batches: BatchSpanProcessor,
    shares: Arc<Mutex<Shares>>,
}

#[derive(Debug, Default)]
struct Shares {
    backlog: Backlog,
    pending_bytes: usize,
    /// Spans have been dropped since the queue was last empty.
    is_dropping: bool,
}

impl SpanQueue {
    pub fn new(exporter: impl SpanExporter + 'static) -> Self {
        let shares = Arc::<Mutex<Shares>>::default();
        let config = BatchConfigBuilder::default()
            .with_max_queue_size(MAX_PENDING_BYTES / SPAN_BYTES)
            .with_scheduled_delay(EXPORT_INTERVAL)
            .build();
        let exporter = ReleasingExporter { inner: exporter, shares: shares.clone() };
        Self { batches: BatchSpanProcessor::builder(exporter).with_batch_config(config).build(), shares }
    }

    fn admits(&self, server: &str) -> bool {
        let mut shares = self.shares.lock();
        let pending_bytes = shares.pending_bytes;
        if shares.backlog.admits(Some(server), SPAN_BYTES, pending_bytes) {
            shares.pending_bytes += SPAN_BYTES;
            return true;
        }
        if !shares.is_dropping {
            shares.is_dropping = true;
            tracing::warn!(server, "the collector is behind, and spans beyond a server's share are dropped");
        }
        false
    }
}

impl SpanProcessor for SpanQueue {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        if self.admits(server_of(&span)) {
            self.batches.on_end(span);
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.batches.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.batches.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.batches.set_resource(resource);
    }
}

/// Gives spans' places back as they leave the queue.
#[derive(Debug)]
struct ReleasingExporter<E> {
    inner: E,
    shares: Arc<Mutex<Shares>>,
}

impl<E: SpanExporter> SpanExporter for ReleasingExporter<E> {
    fn export(&self, batch: Vec<SpanData>) -> impl Future<Output = OTelSdkResult> + Send {
        let mut shares = self.shares.lock();
        for span in &batch {
            shares.backlog.release(server_of(span), SPAN_BYTES);
        }
        shares.pending_bytes = shares.pending_bytes.saturating_sub(batch.len() * SPAN_BYTES);
        if shares.pending_bytes == 0 {
            shares.is_dropping = false;
        }
        drop(shares);
        self.inner.export(batch)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.set_resource(resource);
    }
}

fn server_of(span: &SpanData) -> &str {
    let attribute = span.attributes.iter().find(|attribute| attribute.key.as_str() == SERVER_ATTRIBUTE);
    match attribute.map(|attribute| &attribute.value) {
        Some(Value::String(server)) => server.as_str(),
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use opentelemetry::KeyValue;
    use opentelemetry::trace::{Span as _, Tracer, TracerProvider};
    use opentelemetry_sdk::trace::SdkTracerProvider;

    use super::*;

    /// Lists the server of each span, and stalls while the list is locked.
    #[derive(Debug)]
    struct Collector(Arc<Mutex<Vec<String>>>);

    impl SpanExporter for Collector {
        async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
            self.0.lock().extend(batch.iter().map(|span| server_of(span).to_owned()));
            Ok(())
        }
    }

    #[test]
    fn one_servers_spans_leave_room_for_anothers_and_its_share_comes_back() {
        let exported = Arc::<Mutex<Vec<String>>>::default();
        let queue = SpanQueue::new(Collector(exported.clone()));
        let provider = SdkTracerProvider::builder().with_span_processor(queue).build();
        let tracer = provider.tracer("test");
        for _ in 0..2 {
            let mut stalled = exported.lock();
            stalled.clear();
            for (server, spans) in [("noisy", 25_000), ("quiet", 1000)] {
                for _ in 0..spans {
                    tracer.start("call").set_attribute(KeyValue::new(SERVER_ATTRIBUTE, server));
                }
            }
            drop(stalled);
            provider.force_flush().unwrap();
            let count = |server| exported.lock().iter().filter(|owner| *owner == server).count();
            assert_eq!(count("quiet"), 1000);
            assert!((8000..10_000).contains(&count("noisy")));
        }
    }
}
