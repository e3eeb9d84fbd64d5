//! Typed JSON.

use std::collections::BTreeMap;
use std::ops::Range;

use lastcall::Router;
use lastcall::testing::TestClient;
use serde_json::Value;

use crate::support::{assert_has, traced_loop};

/// serde reads a `Range` as it does any struct with the fields `start` and `end`.
type Ports = BTreeMap<String, Vec<Range<u16>>>;

const JSON: &str = "application/json";
const GOOD: &str = r#"{"é\n":[{"start":1,"end":2}]}"#;

fn post(path: &str, content_type: &str, body: impl AsRef<[u8]>) -> String {
    let routes = Router::new()
        .post("/ports", |_, req, res| req.json::<Ports>().map(|it| res.status(201).send_json(&it)))
        .post("/any", |_, req, res| req.json::<Value>().map(|it| res.send_json(&it)))
        .post("/unwritable", |_, _, res| res.send_json(&BTreeMap::from([((1, 2), 3)])));
    let (mut lp, _) = traced_loop();
    let client =
        TestClient::new(&mut lp, routes).unwrap().with_header("Content-Type", content_type);
    let response = client.post(&mut lp, path, body).unwrap();
    assert_eq!(response.header("content-type") == Some(JSON), response.status() < 300);
    format!("{} {}", response.status(), response.text().trim_end())
}

#[test]
fn a_value_goes_in_and_out_however_its_type_is_written() {
    for content_type in
        [JSON, "Application/JSON ;charset=\"UTF-8\"", "application/merge-patch+json"]
    {
        assert_eq!(post("/ports", content_type, GOOD), format!("201 {GOOD}"));
    }
    assert_eq!(post("/ports", JSON, format!("\u{FEFF} {GOOD}\r\n")), format!("201 {GOOD}"));
}

#[test]
fn the_types_that_any_site_can_send_are_refused() {
    for content_type in ["", "text/plain; application/json", "application/x-www-form-urlencoded"] {
        let refusal = post("/ports", content_type, GOOD);
        assert!(
            refusal.starts_with("415 the Content-Type must be application/json, but"),
            "{refusal}"
        );
    }
}

#[test]
fn what_is_not_json_gets_400_with_the_position() {
    let deep = "[".repeat(100_000);
    for (body, cause) in [
        (&b""[..], "EOF while parsing a value at line 1 column 0"),
        (b"{\n\"a\": [,]}", "expected value at line 2 column 7"),
        (b"{} {}", "trailing characters at line 1 column 4"),
        (b"\"Zo\xEB\"", "invalid unicode code point at line 1 column 4"),
        (deep.as_bytes(), "recursion limit exceeded at line 1 column 128"),
    ] {
        assert_eq!(post("/any", JSON, body), format!("400 the body is not JSON: {cause}"));
    }
}

#[test]
fn json_of_the_wrong_shape_gets_422_with_the_field() {
    let long = format!(r#"{{"lan":"{}"}}"#, "x".repeat(100_000));
    for (body, start, end) in [
        (
            r#"{"lan":[{"start":1,"end":70000}]}"#,
            "lan[0].end: invalid value",
            "u16 at line 1 column 30",
        ),
        (r#"{"lan":[{"start":1}]}"#, "lan[0]: missing field `end`", "column 19"),
        ("7", "the body: invalid type: integer `7`", "column 1"),
        (&long, "lan: invalid type: string", "expected a sequence at line 1 column 100009"),
    ] {
        let refusal = post("/ports", JSON, body);
        assert!(
            refusal.starts_with(&format!("422 {start}")) && refusal.ends_with(end),
            "{refusal}"
        );
        assert!(refusal.len() < 300);
    }
}

#[test]
fn a_value_that_json_cannot_hold_is_a_500() {
    assert_eq!(post("/unwritable", JSON, ""), "500 internal server error");
}

#[test]
fn a_test_client_sends_and_reads_values() {
    let routes =
        Router::new().post("/", |_, req, res| req.json().map(|it: u8| res.send_json(&[it])));
    let (mut lp, _) = traced_loop();
    let client = TestClient::new(&mut lp, routes).unwrap();
    assert_eq!(client.post_json(&mut lp, "/", &7).unwrap().json::<[u8; 1]>().unwrap(), [7]);

    let refused = client.request_json(&mut lp, "PUT", "/", &7).unwrap().json::<[u8; 1]>();
    assert_has(&refused.unwrap_err().to_string(), "in the 405 \"this path allows only POST");
}
