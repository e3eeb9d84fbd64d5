//! Routers inside routers, and routers with many routes.

use std::panic::catch_unwind;

#[cfg(feature = "files")]
use lastcall::files::Files;
use lastcall::testing::TestClient;
use lastcall::{Handler, HttpError, Loop, Plan, Request, Router, handler};

use super::router::{ask, ask_with, router};
use crate::support::folder::Folder;
use crate::support::{after, assert_has};

fn marked(routes: impl Handler, mark: &'static str) -> impl Handler {
    routes.wrap(move |lp, req, res, next| next.call(lp, req, res.header("X-Mark", mark)))
}

fn site() -> impl Handler {
    let posts = marked(router(["GET /", "GET /{b}"]), "posts");
    let api = router(["GET /", "GET /status", "POST /jobs"]).mount("/users/{a}/posts", posts);
    let site = router(["GET /api/docs", "GET /apiary", "GET /{*a}", "HEAD /{*a}"]);
    marked(site.mount("/api/", marked(api, "api")), "site")
}

#[test]
fn a_mount_takes_the_paths_below_it_and_only_they_meet_its_middleware() {
    for (line, route, params, marks) in [
        ("GET /api", "GET /", "", "site api"),
        ("GET /api/", "GET /", "", "site api"),
        ("GET /api/status?a=/b", "GET /status", "", "site api"),
        ("GET /%61pi/st%61tus", "GET /status", "", "site api"),
        ("HEAD /api/status", "GET /status", "", "site api"),
        ("GET /api/users/a%2Fb/posts/7", "GET /{b}", "a/b|7", "site api posts"),
        ("GET /api/users/ada/posts", "GET /", "ada", "site api posts"),
        ("GET /api/docs", "GET /api/docs", "", "site"),
        ("HEAD /api/docs", "GET /api/docs", "", "site"),
        ("GET /apiary", "GET /apiary", "", "site"),
        ("GET /api%2Fstatus", "GET /{*a}", "api/status", "site"),
        ("HEAD /other", "HEAD /{*a}", "", "site"),
    ] {
        let response = ask(site(), line);
        assert_eq!(response.header("x-route"), Some(route), "{line}");
        assert_eq!(response.text(), params, "{line}");
        assert_eq!(response.headers("x-mark").join(" "), marks, "{line}");
    }
}

#[test]
fn its_404_and_405_stand() {
    assert_eq!(ask(site(), "GET /api/nothing").status(), 404);
    let response = ask(site(), "GET /api/jobs");
    assert_eq!((response.status(), response.header("allow")), (405, Some("POST")));
    assert_eq!(response.headers("x-mark"), ["site", "api"]);
}

#[test]
fn a_handler_sees_where_it_is_mounted_even_later() {
    let routes = || {
        let tell = handler(|lp, req, res| {
            let req = req.to_owned();
            lp.set_immediate(move |_| res.text([req.mount_path(), req.route_path()].join(" ")));
        });
        Router::new().mount("/", Router::new().mount("/{version}", tell))
    };
    assert_eq!(ask(routes(), "PUT /v%31/a/b?c").text(), "/v%31 /a/b");
    assert_eq!(ask(routes(), "GET /v1").text(), "/v1 /");
}

#[test]
fn a_mounted_routes_limits_apply() {
    let small = handler(|_, _, res| res.end()).with_plan(Plan::buffer().max_body_bytes(2));
    let routes = Router::new().mount("/api", Router::new().route("POST", "/small", small));
    assert_eq!(ask_with(routes, "POST /api/small", &[], b"abc").status(), 413);
}

#[cfg(feature = "files")]
#[test]
fn files_can_be_mounted() {
    let folder = Folder::new();
    std::fs::write(folder.join("index.html"), "home").unwrap();
    std::fs::write(folder.join("a.js"), "js").unwrap();
    let embedded = Files::embedded(&[("index.html", b"home"), ("a.js", b"js")]);
    for files in [embedded, Files::folder(folder.join("")).unwrap()] {
        let routes = || Router::new().mount("/app", files.clone());
        assert_eq!(ask(routes(), "GET /app/a.js").text(), "js");
        assert_eq!(ask(routes(), "GET /app/").text(), "home");
        assert_eq!(ask(routes(), "GET /app").header("location"), Some("./app/"));
    }
}

#[test]
fn a_bad_prefix_is_named() {
    for (prefix, fault) in [("api", "/"), ("/{*rest}", "last"), ("/taken/", "already")] {
        let panic = catch_unwind(|| {
            drop(Router::new().mount("/taken", Router::new()).mount(prefix, Router::new()));
        });
        let message = panic.unwrap_err().downcast::<String>().unwrap();
        assert_has(after(&message, &format!("cannot mount at {prefix}: ")), fault);
    }
}

#[test]
fn each_of_ten_thousand_routes_is_found() {
    let lines: Vec<_> = (0..10_000).map(|n| format!("GET /t{}/{{a}}/r{n}", n % 100)).collect();
    let mut lp = Loop::with_manual_clock().unwrap();
    let client = TestClient::new(&mut lp, router(lines.iter().map(|line| &**line))).unwrap();
    for (n, line) in lines.iter().enumerate() {
        let response = client.get(&mut lp, &format!("/t{}/x/r{n}", n % 100)).unwrap();
        assert_eq!(response.header("x-route"), Some(&**line));
    }
    assert_eq!(client.get(&mut lp, "/t1/x/r2").unwrap().status(), 404);
}

#[test]
fn a_closure_cannot_skip_the_refusals_of_a_handler_that_it_calls() {
    let refuse = |_: &mut Loop, _: &Request| Plan::refuse(HttpError::new(401, "log in first"));
    let private = || Router::new().mount("/admin", router(["GET /"]).on_head(refuse));
    let mut inner = private();
    let closure = handler(move |lp, req, res| inner.call(lp, req, res));
    assert_eq!(ask(closure, "GET /admin").status(), 500);
    assert_eq!(ask(marked(private(), "wrapped"), "GET /admin").status(), 401);
}
