//! Spans, sent in batches over OTLP. Without an endpoint, every span is a no-op.

use std::collections::HashMap;
use std::error::Error;

use lastcall::pool::{Pool, PoolLimits};
use lastcall::{ConfigError, Lifecycle, Loop};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::settings::variable;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const TRACEPARENT: &str = "traceparent";

/// Call this before opening anything else, so that the flush comes after everything has closed.
pub fn start(lp: &mut Loop, lifecycle: &Lifecycle) -> Result<(), Box<dyn Error>> {
    let Some(endpoint) = variable(ENDPOINT) else { return Ok(()) };
    // The exporter is built without TLS, and would drop every span without a word.
    if !endpoint.to_ascii_lowercase().starts_with("http://") {
        let accepts = "a URL such as http://127.0.0.1:4318";
        return Err(ConfigError::new(ENDPOINT, &endpoint, accepts).into());
    }
    let name = variable("OTEL_SERVICE_NAME").unwrap_or("tasks".into());
    let provider = SdkTracerProvider::builder()
        .with_resource(Resource::builder().with_service_name(name).build())
        .with_batch_exporter(SpanExporter::builder().with_http().build()?)
        .build();
    global::set_tracer_provider(provider.clone());

    // The flush blocks. On a pool, the shutdown's deadline can give up on it.
    let pool = Pool::new(lp, "telemetry", PoolLimits::default())?;
    lifecycle.on_close("telemetry", move |lp, closing| {
        let flush = move |_: &mut ()| provider.shutdown();
        pool.run(lp, flush, |_, result| match result {
            Ok(flushed) => closing.finish(flushed),
            Err(error) => closing.fail(error),
        });
    });
    Ok(())
}

/// Starts a span in the trace that `traceparent` names, or in a new one if it names none.
pub fn start_span(
    name: String,
    kind: SpanKind,
    traceparent: &str,
    attributes: impl IntoIterator<Item = KeyValue>,
) -> Context {
    let carrier = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
    let parent = TraceContextPropagator::new().extract(&carrier);
    let tracer = global::tracer("tasks");
    let span = tracer.span_builder(name).with_kind(kind).with_attributes(attributes);
    parent.with_span(span.start_with_context(&tracer, &parent))
}

/// The `traceparent` that makes a span a child of this thread's current one, or else nothing.
pub fn current_traceparent() -> String {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject(&mut carrier);
    carrier.remove(TRACEPARENT).unwrap_or_default()
}
