//! OpenTelemetry spans over OTLP: one for a call, and one inside it for the upstream's part.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};

use bytes::Bytes;
use opentelemetry::trace::{
    Span as _, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, TraceState, Tracer,
    TracerProvider,
};
use opentelemetry::{Context, KeyValue};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{
    BatchConfigBuilder, BatchSpanProcessor, Sampler, SdkTracer, SdkTracerProvider, Span, SpanData,
};
use tokio::runtime::Handle;
use toolgate_core::handler::TraceContext;
use toolgate_core::settings::{At, ConfigError, Environment, Period, Size};
use toolgate_upstream::{Clients, Outgoing, Upstream, UpstreamLimits, resolve_headers};

use super::trace::Trace;
use super::{CallRecord, Outcome};
use crate::config::TracingConfig;

pub struct Tracing {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

pub(super) struct Spans {
    call: Span,
    upstream: Option<Span>,
}

impl Tracing {
    pub fn start(config: &TracingConfig, environment: &dyn Environment) -> Result<Self, ConfigError> {
        let share = Some(config.sample.unwrap_or(1.0)).filter(|share| (0.0..=1.0).contains(share));
        let share = share.ok_or_else(|| "give a share from 0 to 1".to_owned()).at("sample")?;
        let limits = UpstreamLimits { timeout: Period::seconds(4), reply: Size::mebibytes(1) };
        let headers = resolve_headers(&config.headers, environment).at("headers")?;
        let upstream = Upstream::new(Clients::default().get(&config.tls, None, environment)?, headers, None, limits);
        let url = &config.otlp_url;
        let exporter = SpanExporter::builder()
            .with_http()
            .with_http_client(Collector(upstream.into(), Handle::current()))
            .with_endpoint(if url.0.path() == "/" { format!("{}/v1/traces", url.trimmed()) } else { url.0.to_string() })
            .build();
        let batches = BatchConfigBuilder::default()
            .with_max_queue_size(16_384)
            .with_scheduled_delay(Period::seconds(1).0)
            .build();
        let exporter = Exporter { otlp: exporter.map_err(|error| error.to_string())?, is_failing: false.into() };
        let processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches);
        let provider = SdkTracerProvider::builder()
            .with_span_processor(processor.build())
            .with_sampler(Sampler::ParentBased(Box::new(Sampler::TraceIdRatioBased(share))))
            .with_resource(
                Resource::builder().with_service_name(config.service_name.clone().unwrap_or("toolgate".into())).build(),
            )
            .build();
        Ok(Self { tracer: provider.tracer("toolgate"), provider })
    }

    pub(super) fn begin_call(&self, of_caller: Option<Trace>, started: Instant) -> Option<Trace> {
        let parent = of_caller.as_ref().and_then(|trace| span_context(trace.context.parent.to_str().ok()?));
        let context = parent.map_or_else(Context::new, |parent| Context::new().with_remote_span_context(parent));
        let builder = self.tracer.span_builder("tools/call").with_kind(SpanKind::Server);
        let call =
            builder.with_start_time(SystemTime::now() - started.elapsed()).start_with_context(&self.tracer, &context);
        let context =
            TraceContext { parent: traceparent(&call)?, state: of_caller.and_then(|trace| trace.context.state) };
        Some(Trace { context, spans: call.is_recording().then(|| Box::new(Spans { call, upstream: None })) })
    }

    pub(super) fn begin_upstream(&self, trace: &mut Trace) {
        let Some(spans) = &mut trace.spans else { return };
        let own = spans.call.span_context();
        let local = SpanContext::new(own.trace_id(), own.span_id(), own.trace_flags(), false, TraceState::NONE);
        let context = Context::new().with_remote_span_context(local);
        let span =
            self.tracer.span_builder("upstream").with_kind(SpanKind::Client).start_with_context(&self.tracer, &context);
        if let Some(parent) = traceparent(spans.upstream.insert(span)) {
            trace.context.parent = parent;
        }
    }

    pub(super) async fn flush(&self) {
        let provider = self.provider.clone();
        let _ = tokio::task::spawn_blocking(move || provider.force_flush()).await;
    }
}

impl Spans {
    pub fn end(mut self, record: &CallRecord<'_>) {
        let status = if record.outcome == Outcome::Error {
            Status::error("the tool's result is an error")
        } else {
            Status::Unset
        };
        if let Some(mut upstream) = self.upstream.take() {
            upstream.set_status(status.clone());
            upstream.set_attributes(
                record.upstream_status.map(|status| KeyValue::new("http.response.status_code", i64::from(status))),
            );
            upstream.end();
        }
        // Only a name that a rule was found for is known to be a tool's, and not anything that a caller made up.
        if let Some(tool) = record.tool.filter(|_| record.rule.is_some()) {
            self.call.update_name(format!("tools/call {tool}"));
            self.call.set_attribute(KeyValue::new("gen_ai.tool.name", tool.to_owned()));
        }
        self.call.set_attributes([
            KeyValue::new("mcp.method.name", "tools/call"),
            KeyValue::new("toolgate.server", record.server.to_owned()),
            KeyValue::new("toolgate.outcome", record.outcome.as_str()),
        ]);
        self.call.set_status(status);
        self.call.end();
    }
}

/// `parent` has been checked.
fn span_context(parent: &str) -> Option<SpanContext> {
    let (trace, span) = (TraceId::from_hex(parent.get(3..35)?).ok()?, SpanId::from_hex(parent.get(36..52)?).ok()?);
    let flags = TraceFlags::new(u8::from_str_radix(parent.get(53..)?, 16).ok()?);
    Some(SpanContext::new(trace, span, flags, true, TraceState::NONE))
}

fn traceparent(span: &Span) -> Option<http::HeaderValue> {
    let context = span.span_context();
    format!("00-{}-{}-0{}", context.trace_id(), context.span_id(), u8::from(context.is_sampled())).try_into().ok()
}

/// Reports a collector's outage once, where the SDK would log an error for every batch.
#[derive(Debug)]
struct Exporter {
    otlp: SpanExporter,
    is_failing: AtomicBool,
}

impl opentelemetry_sdk::trace::SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.otlp.export(batch).await;
        match (self.is_failing.swap(outcome.is_err(), Ordering::Relaxed), outcome) {
            (false, Err(error)) => {
                tracing::warn!(%error, "the collector takes no traces; until it does, they are lost")
            }
            (true, Ok(())) => tracing::info!("the collector takes traces again"),
            _ => {}
        }
        Ok(())
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}

/// The exporter's own thread has no runtime, so its requests are made on the gateway's.
struct Collector(Arc<Upstream>, Handle);

impl std::fmt::Debug for Collector {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Collector")
    }
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let ((head, body), upstream) = (request.into_parts(), self.0.clone());
        let request = Outgoing { headers: head.headers, body, ..Outgoing::new(head.method, head.uri.to_string()) };
        let reply = self.1.spawn(async move { upstream.fetch(request).await }).await??;
        Ok(http::Response::builder().status(reply.status).body(reply.body)?)
    }
}
