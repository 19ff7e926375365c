//! Starting OpenTelemetry spans for export: one for a call, and one inside it for the upstream's part.

use std::time::{Instant, SystemTime};

use http::HeaderValue;
use opentelemetry::Context;
use opentelemetry::trace::{Span as _, SpanContext, SpanKind, TraceContextExt, TraceState, Tracer, TracerProvider};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::TelemetryResourceDetector;
use opentelemetry_sdk::trace::{Sampler, SdkTracer, SdkTracerProvider, Span};
use toolgate_core::TraceContext;
use toolgate_core::settings::{ConfigError, Environment};

use super::otlp::OtlpExporter;
use super::span_queue::SpanQueue;
use super::spans::Spans;
use super::trace::Trace;
use super::variables;
use crate::config::TracingConfig;

const DEFAULT_SERVICE_NAME: &str = "toolgate";

pub struct Tracing {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Tracing {
    /// `None` if `OTEL_SDK_DISABLED` turns it off. Otherwise a key of `config` comes before its variable.
    pub fn start(config: &TracingConfig, environment: &dyn Environment) -> Result<Option<Self>, ConfigError> {
        if config.sample.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
            return Err(ConfigError::new("give a share from 0 to 1").at("sample"));
        }
        let exporter = OtlpExporter::new(config, environment)?;
        if variables::is_sdk_disabled() {
            tracing::info!("no traces are exported, because OTEL_SDK_DISABLED is true");
            return Ok(None);
        }
        let provider = SdkTracerProvider::builder()
            .with_span_processor(SpanQueue::new(exporter))
            .with_sampler(sampler(config))
            .with_resource(resource(config))
            .build();
        Ok(Some(Self { tracer: provider.tracer("toolgate"), provider }))
    }

    /// Starts a call's span, within the caller's trace if there is one.
    pub(super) fn begin_call(&self, of_caller: Option<Trace>, started: Instant) -> Option<Trace> {
        let parent = match of_caller.as_ref().and_then(Trace::remote_parent) {
            Some(parent) => Context::new().with_remote_span_context(parent),
            None => Context::new(),
        };
        let call = self
            .tracer
            .span_builder("tools/call")
            .with_kind(SpanKind::Server)
            .with_start_time(SystemTime::now() - started.elapsed())
            .start_with_context(&self.tracer, &parent);
        let state = of_caller.and_then(|trace| trace.context.state);
        let context = TraceContext { parent: traceparent(&call)?, state };
        let spans = if call.is_recording() { Some(Box::new(Spans { call, upstream: None })) } else { None };
        Some(Trace { context, spans })
    }

    /// Starts the upstream's span, and makes it the parent that the upstream is told of.
    pub(super) fn begin_upstream(&self, trace: &mut Trace) {
        let Some(spans) = &mut trace.spans else { return };
        let call = spans.call.span_context();
        let is_remote = false;
        let parent = SpanContext::new(call.trace_id(), call.span_id(), call.trace_flags(), is_remote, TraceState::NONE);
        let upstream = self
            .tracer
            .span_builder("upstream")
            .with_kind(SpanKind::Client)
            .start_with_context(&self.tracer, &Context::new().with_remote_span_context(parent));
        if let Some(header) = traceparent(&upstream) {
            trace.context.parent = header;
        }
        spans.upstream = Some(upstream);
    }

    /// Exports the spans that are waiting.
    pub(super) async fn flush(&self) {
        let provider = self.provider.clone();
        // The flush blocks until the export has ended, and the export needs the runtime's workers.
        let _ = tokio::task::spawn_blocking(move || provider.force_flush()).await;
    }
}

fn sampler(config: &TracingConfig) -> Sampler {
    match config.sample {
        Some(share) => Sampler::ParentBased(Box::new(Sampler::TraceIdRatioBased(share))),
        None => variables::sampler().unwrap_or_else(|| Sampler::ParentBased(Box::new(Sampler::AlwaysOn))),
    }
}

/// A later attribute replaces an earlier one. The SDK's own reading of the variables does not decode them.
fn resource(config: &TracingConfig) -> Resource {
    let mut resource = Resource::builder_empty()
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_service_name(DEFAULT_SERVICE_NAME)
        .with_attributes(variables::resource_attributes());
    if let Some(name) = config.service_name.clone().or_else(variables::service_name) {
        resource = resource.with_service_name(name);
    }
    resource.build()
}

fn traceparent(span: &Span) -> Option<HeaderValue> {
    let context = span.span_context();
    let sampled = u8::from(context.is_sampled());
    HeaderValue::try_from(format!("00-{}-{}-0{sampled}", context.trace_id(), context.span_id())).ok()
}
