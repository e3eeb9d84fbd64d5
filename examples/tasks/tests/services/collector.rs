//! An OTLP receiver, which decodes with OpenTelemetry's own definitions.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use lastcall::{Loop, Router, Server};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

pub struct Collector {
    pub endpoint: String,
    spans: Arc<Mutex<Vec<Span>>>,
}

impl Collector {
    /// It serves until the tests end.
    pub fn start() -> Collector {
        let spans = Arc::<Mutex<Vec<Span>>>::default();
        let (received, (announce, address)) = (spans.clone(), mpsc::channel());
        thread::spawn(move || {
            let routes = Router::new().post("/v1/traces", move |_, req, res| {
                let export = ExportTraceServiceRequest::decode(&req.body()[..]).unwrap();
                let scopes = export.resource_spans.into_iter().flat_map(|it| it.scope_spans);
                received.lock().unwrap().extend(scopes.flat_map(|scope| scope.spans));
                res.header("Content-Type", "application/x-protobuf").end();
            });
            let mut lp = Loop::new().unwrap();
            let server = Server::listen(&mut lp, "127.0.0.1:0", routes).unwrap();
            announce.send(server.local_addr(&lp).unwrap()).unwrap();
            lp.run().unwrap();
        });
        Collector { endpoint: format!("http://{}", address.recv().unwrap()), spans }
    }

    /// The name and the `tracestate` of each span received, sorted.
    pub fn tracestates(&self) -> Vec<String> {
        let spans = self.spans.lock().unwrap();
        let mut all =
            Vec::from_iter(spans.iter().map(|it| format!("{}: {}", it.name, it.trace_state)));
        all.sort();
        all
    }

    /// The trace of each span received whose name contains `text`.
    pub fn traces_of(&self, text: &str) -> Vec<u128> {
        let spans = self.spans.lock().unwrap();
        let named = spans.iter().filter(|span| span.name.contains(text));
        named.map(|span| u128::from_be_bytes(span.trace_id[..].try_into().unwrap())).collect()
    }
}
