//! Spans, sent in batches over OTLP. Without an endpoint, every span is a no-op.

use std::collections::HashMap;
use std::error::Error;

use lastcall::pool::{Pool, PoolLimits};
use lastcall::{ConfigError, Lifecycle, Loop, Request};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use serde::{Deserialize, Serialize};

use crate::settings::variable;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const TRACES_ENDPOINT: &str = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";
const TRACEPARENT: &str = "traceparent";
const TRACESTATE: &str = "tracestate";
/// As many as W3C Trace Context allows.
const MAX_TRACESTATE_MEMBERS: usize = 32;

/// Call this before opening anything else, so that the flush comes after everything has closed.
pub fn start(lp: &mut Loop, lifecycle: &Lifecycle) -> Result<(), Box<dyn Error>> {
    let Some(url) = traces_url()? else { return Ok(()) };
    let name = variable("OTEL_SERVICE_NAME").unwrap_or("tasks".into());
    let provider = SdkTracerProvider::builder()
        .with_resource(Resource::builder().with_service_name(name).build())
        .with_batch_exporter(SpanExporter::builder().with_http().with_endpoint(url).build()?)
        .build();
    global::set_tracer_provider(provider.clone());

    // The flush blocks. On a pool, the shutdown's deadline can give up on it.
    let pool = Pool::new(lp, "telemetry", PoolLimits::default())?;
    lifecycle.on_close("telemetry", move |lp, closing| {
        let flush = move |_: &mut ()| provider.shutdown();
        pool.run(lp, flush, |_, flushed| closing.finish(flushed));
    });
    Ok(())
}

/// The variable for traces alone wins, and is the whole URL. The general one is only a base.
fn traces_url() -> Result<Option<String>, ConfigError> {
    if let Some(url) = http_url(TRACES_ENDPOINT, "http://127.0.0.1:4318/v1/traces")? {
        return Ok(Some(url));
    }
    let base = http_url(ENDPOINT, "http://127.0.0.1:4318")?;
    Ok(base.map(|base| format!("{}/v1/traces", base.trim_end_matches('/'))))
}

fn http_url(name: &str, example: &str) -> Result<Option<String>, ConfigError> {
    match variable(name) {
        // The exporter is built without TLS, and would drop every span without a word.
        Some(url) if !url.to_ascii_lowercase().starts_with("http://") => {
            Err(ConfigError::new(name, &url, &format!("a URL such as {example}")))
        }
        url => Ok(url),
    }
}

/// A place in a trace, as the two headers of W3C Trace Context give it. Either may be empty.
#[derive(Clone, Deserialize, Serialize)]
pub struct TraceContext {
    pub traceparent: String,
    /// The stream may hold entries from a process that did not write this.
    #[serde(default)]
    pub tracestate: String,
}

impl TraceContext {
    /// The caller's. Its `tracestate` is one list, which may be spread over several headers.
    pub fn of(req: &Request) -> TraceContext {
        let lines = req.headers().filter(|(name, _)| name.eq_ignore_ascii_case(TRACESTATE));
        let lists = lines.filter_map(|(_, value)| std::str::from_utf8(value).ok());
        let members = lists.flat_map(|list| list.split(',')).map(str::trim);
        let members = members.filter(|member| !member.is_empty()).take(MAX_TRACESTATE_MEMBERS);
        TraceContext {
            traceparent: req.header(TRACEPARENT).unwrap_or_default().to_owned(),
            tracestate: Vec::from_iter(members).join(","),
        }
    }

    /// What makes a span a child of this thread's current one.
    pub fn current() -> TraceContext {
        let mut carrier = HashMap::new();
        TraceContextPropagator::new().inject(&mut carrier);
        let mut take = |name| carrier.remove(name).unwrap_or_default();
        TraceContext { traceparent: take(TRACEPARENT), tracestate: take(TRACESTATE) }
    }

    fn extract(&self) -> Context {
        let headers = [(TRACEPARENT, &self.traceparent), (TRACESTATE, &self.tracestate)];
        let carrier = HashMap::from(headers.map(|(name, value)| (name.to_owned(), value.clone())));
        TraceContextPropagator::new().extract(&carrier)
    }
}

/// Starts a span in the trace that `parent` names, or in a new one if it names none.
pub fn start_span(
    name: String,
    kind: SpanKind,
    parent: &TraceContext,
    attributes: impl IntoIterator<Item = KeyValue>,
) -> Context {
    let (parent, tracer) = (parent.extract(), global::tracer("tasks"));
    let span = tracer.span_builder(name).with_kind(kind).with_attributes(attributes);
    parent.with_span(span.start_with_context(&tracer, &parent))
}
