//! Where spans go, and what they carry of the caller's trace.

use process_rig::Signal;

use crate::collector::Collector;
use crate::rig::Rig;

const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

#[test]
fn tracestate_reaches_the_requests_span_and_the_jobs() {
    let collector = Collector::start();
    let url = format!("{}/v1/traces", collector.endpoint);
    let rig = Rig::new().with("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", url);
    let service = rig.start();
    let request = rig.http.create_task().header("traceparent", TRACEPARENT);
    let request = request.header("tracestate", "a=1 , b=2,").header("TraceState", "c=3");
    assert_eq!(request.send().unwrap().status(), 201);
    rig.wait_until_events_are_done();
    assert_eq!(service.stop(Signal::TERM), Some(0));
    assert_eq!(collector.tracestates(), ["POST /tasks: a=1,b=2,c=3", "process event: a=1,b=2,c=3"]);
}

#[test]
fn the_endpoint_for_traces_wins_and_is_checked() {
    let [general, for_traces] = [Collector::start(), Collector::start()];
    let rig = Rig::new()
        .with("OTEL_EXPORTER_OTLP_ENDPOINT", &general.endpoint)
        .with("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{}/v1/traces", for_traces.endpoint));
    let service = rig.start();
    rig.http.create_task().send().unwrap();
    assert_eq!(service.stop(Signal::TERM), Some(0));
    assert_eq!([general, for_traces].map(|it| it.traces_of("POST").len()), [0, 1]);

    let rig = rig.with("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "https://127.0.0.1:4318");
    let service = rig.spawn();
    assert_eq!(service.exit_code(), Some(2));
    assert!(service.log().contains("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"));
}
