//! Sending finished spans to a collector over OTLP/HTTP.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use tokio::runtime::Handle;
use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl, Period, Size};
use toolgate_upstream::{Clients, Outgoing, Tls, Upstream, UpstreamLimits, resolve_headers};

use crate::config::TracingConfig;

const LIMITS: UpstreamLimits = UpstreamLimits { timeout: Period::seconds(4), reply: Size::mebibytes(1) };

/// Wraps the library's exporter to report a collector's outage once, where the SDK would log every failed batch.
#[derive(Debug)]
pub(super) struct OtlpExporter {
    inner: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl OtlpExporter {
    pub fn new(config: &TracingConfig, environment: &dyn Environment) -> Result<Self, ConfigError> {
        if config.tls != Tls::default() && config.otlp_url.0.scheme() != "https" {
            return Err(ConfigError::new("this has no effect, because `otlp_url` is not `https://`").at("tls"));
        }
        let headers = resolve_headers(&config.headers, environment).at("headers")?;
        let client = Clients::default().get(&config.tls, None, environment)?;
        let upstream = Arc::new(Upstream::new(client, headers, None, LIMITS));
        let inner = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .with_http_client(CollectorClient { upstream, runtime: Handle::current() })
            .with_endpoint(traces_url(&config.otlp_url))
            .build()
            .map_err(|error| ConfigError::new(error.to_string()))?;
        Ok(Self { inner, is_failing: AtomicBool::new(false) })
    }
}

impl SpanExporter for OtlpExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.inner.export(batch).await;
        let was_failing = self.is_failing.swap(outcome.is_err(), Ordering::Relaxed);
        match outcome {
            Err(error) if !was_failing => {
                tracing::warn!(%error, "the collector takes no traces; until it does, they are lost");
            }
            Ok(()) if was_failing => tracing::info!("the collector takes traces again"),
            _ => {}
        }
        Ok(())
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.set_resource(resource);
    }
}

/// A URL without a path gets the standard one.
fn traces_url(configured: &HttpUrl) -> String {
    if configured.0.path() == "/" { format!("{}/v1/traces", configured.trimmed()) } else { configured.0.to_string() }
}

/// The exporter's own thread has no runtime, so this makes its requests on the gateway's.
struct CollectorClient {
    upstream: Arc<Upstream>,
    runtime: Handle,
}

impl fmt::Debug for CollectorClient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("CollectorClient")
    }
}

#[async_trait::async_trait]
impl HttpClient for CollectorClient {
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let (head, body) = request.into_parts();
        let request = Outgoing { headers: head.headers, body, ..Outgoing::new(head.method, head.uri.to_string()) };
        let upstream = self.upstream.clone();
        let fetched = self.runtime.spawn(async move { upstream.fetch(request).await }).await?;
        let reply = fetched?;
        Ok(http::Response::builder().status(reply.status).body(reply.body)?)
    }
}
