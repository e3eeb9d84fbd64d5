//! `Request::form`.

use lastcall::testing::{TestClient, TestPart, TestResponse};
use lastcall::{Handler, Loop, Plan, Router, handler};

use crate::support::traced_loop;

const URLENCODED: &str = "application/x-www-form-urlencoded";

fn client() -> (Loop, TestClient) {
    let streamed = handler(|_, req, res| req.form().map(|_| res.end()));
    let routes = Router::new()
        .post("/all", |_, req, res| {
            res.text(format!("{:?}", Vec::from_iter(req.form()?.iter())));
            Ok(())
        })
        .post("/typed", |_, req, res| {
            let form = req.form()?;
            let (host, port) = (form.require("host")?, form.parse::<u16>("port")?);
            let (mtu, dns) =
                (form.parse_optional::<u16>("mtu")?, Vec::from_iter(form.get_all("dns")));
            res.text(format!("{host} {port} {mtu:?} {dns:?} {:?}", form.get("dhcp")));
            Ok(())
        })
        .route("POST", "/streamed", streamed.with_plan(Plan::stream()));
    let (mut lp, _) = traced_loop();
    let client = TestClient::new(&mut lp, routes).unwrap();
    (lp, client)
}

fn summary(response: TestResponse) -> String {
    format!("{} {}", response.status(), response.text().trim_end())
}

fn post(path: &str, content_type: &str, body: impl AsRef<[u8]>) -> String {
    let (mut lp, client) = client();
    summary(client.request(&mut lp, "POST", path, &[("content-type", content_type)], body).unwrap())
}

#[test]
fn fields_are_decoded_as_a_query_is() {
    for (body, expected) in [
        ("a=1+%2B+2&%C3%A9=Zo%c3%ab&a=ë", r#"[("a", "1 + 2"), ("é", "Zoë"), ("a", "ë")]"#),
        ("a=100%&b=%zz%4&c==%26", r#"[("a", "100%"), ("b", "%zz%4"), ("c", "=&")]"#),
        ("\u{FEFF}flag&&empty=&", r#"[("flag", ""), ("empty", "")]"#),
        ("", "[]"),
    ] {
        assert_eq!(post("/all", URLENCODED, body), format!("200 {expected}"));
    }
    let odd_type = "Application/X-WWW-Form-URLEncoded ; charset=UTF-8";
    assert_eq!(post("/all", odd_type, "a=1"), r#"200 [("a", "1")]"#);
}

#[test]
fn typed_fields_are_read_or_named_in_a_422() {
    for (body, expected) in [
        ("host=a&port=+80+&mtu=&dns=x&dns=y&host=b", r#"200 a 80 None ["x", "y"] None"#),
        ("host=a&port=80&mtu=1500&dhcp=on", r#"200 a 80 Some(1500) [] Some("on")"#),
        ("host=&port=80", "422 host is required"),
        ("host=a", "422 port is required"),
        ("host=a&port=8O", r#"422 port cannot be "8O": invalid digit found in string"#),
    ] {
        assert_eq!(post("/typed", URLENCODED, body), expected);
    }
    let long = post("/typed", URLENCODED, format!("host=a&port={}", "é".repeat(100_000)));
    assert!(long.starts_with("422 port cannot be") && long.len() < 500, "{long}");
}

#[test]
fn a_body_that_is_no_form_is_refused_with_its_cause() {
    let wanted = format!("415 the Content-Type must be {URLENCODED} or multipart/form-data, but");
    assert_eq!(post("/all", "text/plain", "a=1"), format!("{wanted} it is \"text/plain\""));
    assert_eq!(post("/all", "", "a=1"), format!("{wanted} the request has none"));
    for latin1 in [&b"a=1&name=Zo%EB"[..], b"name=Zo\xEB"] {
        assert_eq!(post("/all", URLENCODED, latin1), "400 the field \"name\" is not UTF-8");
    }
    assert!(post("/all", URLENCODED, "a&".repeat(10_000)).starts_with("200"));
    let crowded = post("/all", URLENCODED, "a&".repeat(10_001));
    assert_eq!(crowded, "413 the form has more than 10000 fields");
    let no_boundary = post("/all", "multipart/form-data", "");
    assert_eq!(no_boundary, "400 the Content-Type needs a boundary of 1 to 200 bytes");

    let (mut lp, client) = client();
    let zipped = client.with_header("Content-Encoding", "gzip").post_form(&mut lp, "/all", &[]);
    assert_eq!(summary(zipped.unwrap()), "415 the body cannot have Content-Encoding \"gzip\"");
}

#[test]
fn a_streamed_route_fails_rather_than_find_an_empty_form() {
    assert_eq!(post("/streamed", URLENCODED, "a=1"), "500 internal server error");
}

#[test]
fn multipart_text_is_a_form_too_but_a_file_is_not_dropped_in_silence() {
    let quoted = "Multipart/Form-Data; charset=utf-8; BOUNDARY=\"a b;c\"";
    let body = "--a b;c\r\nContent-Disposition: form-data; name=a\r\n\r\n1+%31\r\n--a b;c--";
    assert_eq!(post("/all", quoted, body), r#"200 [("a", "1+%31")]"#);

    let (mut lp, client) = client();
    let mut send = |part| summary(client.post_multipart(&mut lp, "/all", &[part]).unwrap());
    assert_eq!(send(TestPart::file("photo", "", "")), "200 []");
    let refused = send(TestPart::file("photo", "me.png", "x"));
    assert_eq!(refused, "422 the field \"photo\" is a file, but only text is taken here");
}
