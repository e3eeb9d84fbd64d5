//! CORS.

use std::time::Duration;

use lastcall::cors::Cors;
use lastcall::testing::{TestClient, TestResponse};
use lastcall::{ErrorPage, Handler, HttpError, PanicPolicy, Plan, Router};

use super::form::clients::form_app;
use crate::http::rig::{Rig, post_head};
use crate::support::browser::Browser;
use crate::support::process::Process;
use crate::support::{HOUR, assert_has, traced_loop};

const ADMIN: &str = "https://admin.example.com";
const ALLOW_ORIGIN: &str = "access-control-allow-origin";
const ALLOW_CREDENTIALS: &str = "access-control-allow-credentials";

/// To an application that refuses everyone, from the head.
fn ask(cors: &Cors, method: &str, headers: &[(&str, &str)]) -> TestResponse {
    let locked = Router::new()
        .on_head(|_, _| Plan::refuse(HttpError::new(401, "log in")))
        .render_errors(|error, _| ErrorPage::text(format!("<{}>", error.message())));
    let (mut lp, _) = traced_loop();
    let client = TestClient::new(&mut lp, cors.around(locked)).unwrap();
    client.request(&mut lp, method, "/", headers, "").unwrap()
}

fn preflight(cors: &Cors, origin: &str, method: &str, headers: &str) -> TestResponse {
    let method = ("Access-Control-Request-Method", method);
    ask(cors, "OPTIONS", &[("Origin", origin), method, ("Access-Control-Request-Headers", headers)])
}

#[test]
fn origins_are_taken_as_people_write_them() {
    for (written, sent) in [
        (" HTTPS://Admin.Example.com:443/ ", ADMIN),
        ("http://192.168.1.1:80", "http://192.168.1.1"),
        ("http://localhost:443,,", "http://localhost:443"),
        ("http://[0:0:0:0:0:0:0:1], http://a", "http://[::1]"),
        ("http://a, http://[::1]:5173/", "http://[::1]:5173"),
        ("capacitor://localhost", "capacitor://localhost"),
    ] {
        let response = ask(&Cors::new(written.split(',')).unwrap(), "GET", &[("Origin", sent)]);
        assert_eq!(response.header(ALLOW_ORIGIN), Some(sent));
        assert_eq!(response.header(ALLOW_CREDENTIALS), None);
    }
}

#[test]
fn what_is_no_origin_is_named_at_the_start() {
    let paths = ["https://a/app", "https://a?x", "https://me@a", "https://a:99999", "https://a:"];
    let others = ["null", "example.com", "://a", "https://", "https://*.a", "https://bücher.de"];
    for written in paths.into_iter().chain(others) {
        let error = Cors::new(["*", written]).unwrap_err().to_string();
        assert_has(&error, &format!("an origin cannot be {written:?}"));
    }
    assert_has(&Cors::with_credentials(["*"]).unwrap_err().to_string(), "cannot be \"*\"");
}

#[test]
#[should_panic = "\"A, B\" is not the name of a method or a header"]
fn a_bad_header_name_is_found_at_the_start() {
    _ = Cors::new([ADMIN]).unwrap().expose_headers(["A, B"]);
}

#[test]
fn other_origins_get_nothing_but_vary() {
    let cors = Cors::with_credentials([ADMIN]).unwrap();
    let near = ["null", "http://admin.example.com", "https://admin.example.com.evil.test"];
    for header in near.map(|origin| ("Origin", origin)).into_iter().chain([("X-No", "origin")]) {
        let response = ask(&cors, "GET", &[header]);
        assert_eq!(
            (response.header(ALLOW_ORIGIN), response.header(ALLOW_CREDENTIALS)),
            (None, None)
        );
        assert_eq!((response.status(), response.headers("vary")), (401, vec!["Origin"]));
    }
}

#[test]
fn a_star_is_the_same_for_everyone_and_has_no_credentials() {
    let cors = Cors::new(["*"]).unwrap();
    for response in [ask(&cors, "GET", &[]), preflight(&cors, "null", "PUT", "")] {
        assert_eq!(response.header(ALLOW_ORIGIN), Some("*"));
        assert_eq!(response.header(ALLOW_CREDENTIALS), None);
        assert!(!response.headers("vary").contains(&"Origin"));
    }
}

#[test]
fn a_preflight_is_answered_before_the_login_and_the_router() {
    let cors = Cors::with_credentials([ADMIN]).unwrap().max_age(Duration::from_secs(60));
    let response = preflight(&cors, ADMIN, "DELETE", "content-type,x-token");
    assert_eq!(response.status(), 204);
    for (name, value) in [
        (ALLOW_ORIGIN, ADMIN),
        (ALLOW_CREDENTIALS, "true"),
        ("access-control-allow-methods", "DELETE"),
        ("access-control-allow-headers", "content-type,x-token"),
        ("access-control-max-age", "60"),
        ("vary", "Origin, Access-Control-Request-Method, Access-Control-Request-Headers"),
    ] {
        assert_eq!(response.headers(name).join(", "), value);
    }
    assert_eq!(ask(&cors, "OPTIONS", &[("Origin", ADMIN)]).status(), 401, "it is no preflight");
}

#[test]
fn a_refused_preflight_names_its_cause_through_the_renderer() {
    let cors = Cors::new([ADMIN]).unwrap().allow_methods(["put"]).allow_headers(["Content-Type"]);
    assert_eq!(preflight(&cors, ADMIN, "PUT", "content-type").status(), 204);
    for (origin, method, headers, cause) in [
        ("https://evil.test", "PUT", "", "origin \"https://evil.test\""),
        (ADMIN, "DELETE", "", "method \"DELETE\""),
        (ADMIN, "PUT", "content-type, x-token", "header \"x-token\""),
    ] {
        let response = preflight(&cors, origin, method, headers);
        assert_eq!(response.status(), 403);
        assert_eq!(response.text(), format!("<CORS does not allow the {cause}>"));
    }
}

#[test]
fn the_servers_own_errors_have_the_headers_once() {
    let routes = Router::new()
        .post("/ok", |_, _, res| res.end())
        .get("/get-only", |_, _, res| res.end())
        .post("/dropped", |_, _, res| drop(res))
        .post("/panic", |_, _, _res| -> () { panic!("a bug") })
        .post("/stuck", |lp, _, res| _ = lp.set_timeout(HOUR, |_| res.end()))
        .on_head(|_, head| match head.route_path() {
            "/busy" => Plan::refuse(HttpError::unavailable("busy")),
            _ => Plan::buffer(),
        })
        .panic_policy(PanicPolicy::FailRequest);
    let cors = Cors::with_credentials([ADMIN]).unwrap().expose_headers(["Retry-After", "Allow"]);
    let rig = Rig::with_routes(Router::new().mount("/api", cors.around(routes)));
    for (path, length, status) in [
        ("/ok", 0, 200),
        ("/unknown", 0, 404),
        ("/unknown", 5, 404),
        ("/get-only", 0, 405),
        ("/ok", 5, 408),
        ("/ok", 1 << 30, 413),
        ("/dropped", 0, 500),
        ("/panic", 0, 500),
        ("/busy", 0, 503),
        ("/stuck", 0, 504),
    ] {
        let headers = format!("Origin: {ADMIN}\r\nContent-Length: {length}");
        let mut peer = rig.send(post_head(&format!("/api{path}"), &headers));
        rig.advance(61_000);
        let response = peer.response();
        let ours = response.headers.iter().filter(|(name, _)| name.starts_with("Access-Control-"));
        let values = Vec::from_iter(ours.map(|(_, value)| &**value));
        assert_eq!((response.status, values), (status, vec!["true", "Retry-After, Allow", ADMIN]));
        assert_eq!(response.header("vary"), Some("Origin"));
    }
}

#[test]
#[ignore = "needs chromium"]
fn chromium_logs_in_from_another_origin_and_can_read_the_errors() {
    let script = r#"
        const [api, closed] = location.hash.slice(1).split(",");
        const headers = { "X-Token": "7" };
        const call = (method, path, body, host = api) =>
            fetch(`http://${host}${path}`, { method, body, headers, credentials: "include" });
        await show("before", await call("PUT", "/private/whoami"));
        await call("POST", "/login", new URLSearchParams({ user: "Zoë" }));
        await show("after", await call("PUT", "/private/whoami"));
        await show("large", await call("PUT", "/private/whoami", "x".repeat(101)));
        say("allow", (await call("DELETE", "/login")).headers.get("Allow"));
        say("closed", await call("GET", "/", null, closed).then(() => "read", () => "blocked"));
    "#;
    let (_pages, page) = Process::serve(&mut form_app(script));
    let (_api, api) = Process::serve(form_app("").env("ORIGINS", format!("http://{page}/")));
    let (_closed, closed) = Process::serve(&mut form_app(""));
    let mut browser = Browser::open(&format!("http://{page}/#{api},{closed}"));
    assert_eq!(browser.wait_for("before: "), "401 log in first");
    assert_eq!(browser.wait_for("after: "), "200 \"Zoë\"");
    assert_has(&browser.wait_for("large: "), "413 ");
    assert_eq!(browser.wait_for("allow: "), "POST");
    assert_eq!(browser.wait_for("closed: "), "blocked");
}
