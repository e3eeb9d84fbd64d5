//! A query read into a struct.

use lastcall::Router;
use lastcall::testing::TestClient;

use crate::support::traced_loop;

#[derive(serde::Deserialize)]
struct Search {
    text: String,
    page: Option<u8>,
}

fn get(target: &str) -> String {
    let routes = Router::new()
        .get("/", |_, req, res| {
            req.query_as().map(|Search { text, page }| res.text(format!("{text} {page:?}")))
        })
        .get("/pairs", |_, req, res| {
            req.query_as().map(|pairs: Vec<(String, u8)>| res.text(format!("{pairs:?}")))
        });
    let (mut lp, _) = traced_loop();
    let response = TestClient::new(&mut lp, routes).unwrap().get(&mut lp, target).unwrap();
    format!("{} {}", response.status(), response.text().trim_end())
}

#[test]
fn parameters_are_decoded_into_their_fields() {
    assert_eq!(get("/?page=2&other=x&text=a+%C3%A9%26?%"), "200 a é&?% Some(2)");
    assert_eq!(get("http://host/?text=%FF"), "200 \u{FFFD} None");
    assert_eq!(get("/pairs?a=1&a=2"), r#"200 [("a", 1), ("a", 2)]"#);
    assert_eq!(get("/pairs"), "200 []");
}

#[test]
fn a_bad_parameter_is_named() {
    for (target, why) in [
        ("/", "missing field `text`"),
        ("/?text=a&text=b", "duplicate field `text`"),
        ("/?text=a&page=x", "page: invalid digit found in string"),
        ("/?text=a&page=256", "page: number too large to fit in target type"),
    ] {
        assert_eq!(get(target), format!("400 the query is not valid: {why}"));
    }
}
