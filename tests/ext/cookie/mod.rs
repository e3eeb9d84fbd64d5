//! Cookies, in and out.

use std::time::Duration;

use lastcall::Router;
use lastcall::cookie::{Cookie, SameSite};
use lastcall::testing::TestClient;
use proptest::prelude::*;

use super::form::clients::{curl, form_app};
use crate::http::rig::Rig;
use crate::support::browser::Browser;
use crate::support::folder::Folder;
use crate::support::process::Process;
use crate::support::{assert_has, traced_loop};

fn routes() -> Router {
    Router::new()
        .get("/id", |_, req, res| res.text(format!("{:?}", req.cookie("id"))))
        .get("/all", |_, req, res| {
            res.text(format!("{:?}", ["a", "odd", "b"].map(|it| req.cookie(it))))
        })
        .post("/set", |_, req, res| {
            let res = res.set_cookie(Cookie::new("id", req.text()?))?;
            res.set_cookie(Cookie::removal("old"))?.end();
            Ok(())
        })
}

fn read(path: &str, headers: &[u8]) -> String {
    let start = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n");
    let request = [start.as_bytes(), headers, b"\r\n\r\n"].concat();
    Rig::with_routes(routes()).send(request).response().text().into()
}

#[test]
fn a_cookie_is_found_among_whatever_else_was_sent() {
    for (headers, expected) in [
        (&b"Cookie: a=1;id=x+y==; b=2"[..], r#"Some("x+y==")"#),
        (b"Cookie: a=1\r\ncookie:  id = \"two words\" ", r#"Some("two words")"#),
        (b"Cookie: odd; latin=\xEB; open=\"; json={\"a\":1};; id=7", r#"Some("7")"#),
        (b"Cookie: id=first; id=second", r#"Some("first")"#),
        (b"Cookie: id=100%; a=1", r#"Some("100%")"#),
        (b"Cookie: id=", r#"Some("")"#),
        (b"Cookie: ID=1; %69d=2; xid=3; id; \xC2\xA0id=4", "None"),
        (b"X-Cookie: id=1", "None"),
    ] {
        assert_eq!(read("/id", headers), expected, "{}", headers.escape_ascii());
    }
    assert_eq!(
        read("/all", b"Cookie: a=%C3%A9; odd\r\nCookie: b=2"),
        r#"[Some("é"), None, Some("2")]"#
    );
}

#[test]
fn attributes_are_safe_unless_changed() {
    let header = |cookie: Cookie| cookie.header_value().unwrap();
    assert_eq!(
        header(Cookie::new("__Host-id", "7")),
        "__Host-id=7; Path=/; SameSite=Lax; HttpOnly; Secure"
    );
    let open =
        Cookie::new("a", "").path("/ui").domain("example.com").http_only(false).secure(false);
    let open = open.max_age(Duration::from_secs(60)).same_site(SameSite::Strict);
    assert_eq!(header(open), "a=; Path=/ui; Domain=example.com; Max-Age=60; SameSite=Strict");
    assert!(!format!("{:?}", Cookie::new("id", "secret")).contains("secret"));
}

#[test]
fn a_cookie_that_browsers_would_drop_or_misread_is_an_error() {
    let named = |name| Cookie::new(name, "1");
    assert!(Cookie::new("a", "x".repeat(4095)).header_value().is_ok());
    for (cookie, cause) in [
        (named("a=b"), "its name"),
        (named(""), "its name"),
        (Cookie::new("a", "x".repeat(4096)), "over 4096 bytes"),
        (named("a").path("/; Domain=example.com"), "its path"),
        (named("a").path("ui"), "its path"),
        (named("a").domain("a\r\nX: y"), "its domain"),
        (named("a").same_site(SameSite::None).secure(false), "SameSite=None needs Secure"),
        (named("__Secure-a").secure(false), "__Secure- needs"),
        (named("__Host-a").path("/ui"), "__Host- needs"),
    ] {
        let error = cookie.header_value().unwrap_err();
        assert_eq!(error.status(), 500);
        assert_has(&error.to_string(), cause);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_comes_back(value in "([;,=\"%+ \r\n\0]|%41|.){0,20}") {
        let (mut lp, _) = traced_loop();
        let client = TestClient::new(&mut lp, routes()).unwrap();
        let response = client.post(&mut lp, "/set", &value).unwrap();
        let [set, removed] = response.headers("set-cookie")[..] else { panic!("{response:?}") };
        prop_assert_eq!(removed, "old=; Path=/; Max-Age=0; SameSite=Lax; HttpOnly; Secure");
        let (pair, attributes) = set.split_once(';').unwrap();
        prop_assert_eq!(attributes, " Path=/; SameSite=Lax; HttpOnly; Secure");
        let back = client.with_header("Cookie", pair).get(&mut lp, "/id").unwrap();
        prop_assert_eq!(back.text(), format!("{:?}", Some(value)));
    }
}

#[test]
#[ignore = "needs chromium"]
fn chromium_keeps_a_cookie_hides_it_from_scripts_and_removes_it() {
    let script = r#"
        for (const other of ["nameless", 'open="a', 'json={"a": "é"}']) document.cookie = other;
        const body = new URLSearchParams({ user: 'Zoë; "x"\r\n100%' });
        await fetch("/login", { method: "POST", body });
        await show("in", await fetch("/private/whoami", { method: "PUT" }));
        say("script", document.cookie);
        await fetch("/logout", { method: "POST" });
        await show("out", await fetch("/private/whoami", { method: "PUT" }));
    "#;
    let (_server, address) = Process::serve(&mut form_app(script));
    let mut browser = Browser::open(&format!("http://{address}/"));
    assert_eq!(browser.wait_for("in: "), r#"200 "Zoë; \"x\"\r\n100%""#);
    let visible = browser.wait_for("script: ");
    assert!(visible.contains("json=") && !visible.contains("user="), "{visible}");
    assert_eq!(browser.wait_for("out: "), "401 log in first");
}

#[test]
#[ignore = "needs curl"]
fn curls_jar_keeps_a_cookie_and_removes_it() {
    let (_server, address) = Process::serve(&mut form_app(""));
    let folder = Folder::new();
    let jar = folder.join("jar").display().to_string();
    let ask = |path, how: [&str; 2]| curl(address, path, &["-b", &jar, "-c", &jar, how[0], how[1]]);
    ask("/login", ["--data-urlencode", "user=Zoë; x"]);
    assert_eq!(ask("/private/whoami", ["-X", "PUT"]), "\"Zoë; x\"");
    ask("/logout", ["-X", "POST"]);
    assert_eq!(ask("/private/whoami", ["-X", "PUT"]), "log in first");
}
