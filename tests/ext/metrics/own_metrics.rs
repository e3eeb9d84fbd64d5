//! An application's metrics, and the page as Prometheus's own parser reads it.

use std::io::Write;
use std::process::{Command, Stdio};

use lastcall::Loop;
use lastcall::metrics::Metrics;
use serde_json::{Value, json};

use super::built_in::scrape;
use crate::support::client::Client;
use crate::support::process::{Process, lastcall};
use crate::support::{assert_has, ms};

const AWKWARD: &str = "a\"} 1\nb\\,é";

fn page_with_one_of_each() -> String {
    let metrics = Metrics::new();
    let jobs = |labels| metrics.counter("jobs_total", "Two\nlines \\ \"quoted\"", labels).unwrap();
    jobs(&[("queue", AWKWARD), ("host", "h")]).add(2);
    jobs(&[("host", "h"), ("none", ""), ("queue", AWKWARD)]).add(3);
    let level = metrics.gauge("level", "Level.", &[]).unwrap();
    level.set(4);
    level.add(-6);
    let waits = metrics.histogram("wait_seconds", "Waits.", &[("a", "b")], &[ms(5), ms(2000)]);
    let waits = waits.unwrap();
    [5, 6, 3000].into_iter().for_each(|millis| waits.observe(ms(millis)));
    metrics.histogram("size_bytes", "Sizes.", &[], &[100_u64]).unwrap().observe(70);
    metrics.render(&Loop::new().unwrap())
}

#[test]
fn each_kind_is_written_in_the_text_format() {
    let expected = r#"
# HELP jobs_total Two\nlines \\ "quoted"
# TYPE jobs_total counter
jobs_total{host="h",queue="a\"} 1\nb\\,é"} 5
# HELP level Level.
# TYPE level gauge
level -2
# HELP wait_seconds Waits.
# TYPE wait_seconds histogram
wait_seconds_bucket{a="b",le="0.005"} 1
wait_seconds_bucket{a="b",le="2"} 2
wait_seconds_bucket{a="b",le="+Inf"} 3
wait_seconds_sum{a="b"} 3.011
wait_seconds_count{a="b"} 3
# HELP size_bytes Sizes.
# TYPE size_bytes histogram
size_bytes_bucket{le="100"} 1
size_bytes_bucket{le="+Inf"} 1
size_bytes_sum 70
size_bytes_count 1
"#;
    assert_has(&page_with_one_of_each(), expected);
}

#[test]
fn what_would_spoil_the_page_is_refused_with_its_cause() {
    let metrics = Metrics::new();
    metrics.histogram("size", "", &[], &[1_u64]).unwrap();
    let gauge = |name: &str, labels: &[(&str, &str)]| metrics.gauge(name, "", labels).map(drop);
    let histogram =
        |name, labels, bounds: &[u64]| metrics.histogram(name, "", labels, bounds).map(drop);
    (0..1000).for_each(|user| gauge("users", &[("id", &user.to_string())]).unwrap());
    for (result, cause) in [
        (gauge("", &[]), "must be letters"),
        (gauge("9lives", &[]), "no digit first"),
        (gauge("a", &[("b-c", "")]), "\"b-c\" must be letters"),
        (gauge("lastcall_up", &[]), "reserved"),
        (gauge("a", &[("__name__", "b")]), "reserved"),
        (gauge("a", &[("b", "1"), ("b", "2")]), "given twice"),
        (gauge("a", &[("b", &"x".repeat(1025))]), "longer than 1024 bytes"),
        (gauge("size", &[]), "clashes with size"),
        (gauge("size_count", &[]), "clashes with size"),
        (gauge("users", &[("id", "one more")]), "1000 series already"),
        (histogram("size", &[], &[2]), "clashes with size"),
        (histogram("a", &[], &[2, 2]), "above the one before"),
        (histogram("a", &[("le", "1")], &[]), "kept for its buckets"),
    ] {
        assert_has(&result.unwrap_err().to_string(), cause);
    }
    assert_eq!(gauge("users", &[("id", "7")]), Ok(()));
}

/// Each family as `[type, help, samples]`, by its name.
fn parse_officially(page: &str) -> Value {
    const SCRIPT: &str = "
import json, sys
from prometheus_client.parser import text_string_to_metric_families as parse
families = parse(sys.stdin.buffer.read().decode())
print(json.dumps({f.name: [f.type, f.documentation, [s[:3] for s in f.samples]] for f in families}))
";
    // Debian's own Python, which is the one that sees Debian's packages.
    let mut python = Command::new("/usr/bin/python3");
    python.args(["-c", SCRIPT]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut python = python.spawn().expect("python3 with python3-prometheus-client");
    let sent = python.stdin.take().unwrap().write_all(page.as_bytes());
    let output = python.wait_with_output().unwrap();
    assert!(output.status.success(), "python3-prometheus-client is missing, or refused:\n{page}");
    sent.unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
#[ignore = "needs python3-prometheus-client: make test-services"]
fn the_official_parser_reads_an_applications_metrics() {
    let families = parse_officially(&page_with_one_of_each());
    let sample = json!(["jobs_total", {"host": "h", "queue": AWKWARD}, 5.0]);
    assert_eq!(families["jobs"], json!(["counter", "Two\nlines \\ \"quoted\"", [sample]]));
    assert_eq!(families["level"][2], json!([["level", {}, -2.0]]));
    assert_eq!(families["wait_seconds"][2][3], json!(["wait_seconds_sum", {"a": "b"}, 3.011]));
}

#[test]
#[ignore = "needs python3-prometheus-client: make test-services"]
fn the_official_parser_reads_the_binarys_page() {
    let (_server, address) = Process::serve(&mut lastcall());
    let mut client = Client::connect(address);
    client.get("/");
    let families = parse_officially(&scrape(&mut client).0);
    let kinds =
        families.as_object().unwrap().iter().map(|(name, it)| (name.clone(), it[0].clone()));
    let expected = json!({
        "lastcall_requests": "counter",
        "lastcall_request_duration_seconds": "histogram",
        "lastcall_connections": "gauge",
        "lastcall_connections_closed": "counter",
        "lastcall_timeouts": "counter",
        "lastcall_sheds": "counter",
        "lastcall_loop_delay_seconds": "histogram",
        "lastcall_log_lines_dropped": "counter",
    });
    assert_eq!(Value::Object(kinds.collect()), expected);
    let served = json!(["lastcall_requests_total", {"status": "200"}, 1.0]);
    assert_eq!(families["lastcall_requests"][2][0], served);
}
