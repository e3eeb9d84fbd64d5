//! Routing, middleware and what a handler can learn of a request, with no socket.

use std::panic::catch_unwind;

use lastcall::testing::{TestClient, TestResponse};
use lastcall::{Handler, HttpError, Loop, Plan, Router, handler};

/// Sends one request, given as `METHOD TARGET`.
pub fn ask_with(
    routes: impl Handler,
    line: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> TestResponse {
    let (method, target) = line.split_once(' ').unwrap();
    let mut lp = Loop::with_manual_clock().unwrap();
    let client = TestClient::new(&mut lp, routes).unwrap();
    client.request(&mut lp, method, target, headers, body).unwrap()
}

pub fn ask(routes: impl Handler, line: &str) -> TestResponse {
    ask_with(routes, line, &[], b"")
}

/// Each route answers with its own name and the parameters `a` and `b`.
pub fn router<'a>(routes: impl IntoIterator<Item = &'a str>) -> Router {
    routes.into_iter().fold(Router::new(), |router, route| {
        let ((method, pattern), name) = (route.split_once(' ').unwrap(), route.to_owned());
        let describe = handler(move |_, req, res| {
            let params = ["a", "b"].into_iter().filter_map(|name| req.param(name));
            res.header("X-Route", &name).text(params.collect::<Vec<_>>().join("|"));
        });
        router.route(method, pattern, describe)
    })
}

const ROUTES: [&str; 10] = [
    "GET /",
    "GET /users/me",
    "GET /users/{a}",
    "delete /users/{a}",
    "GET /users/{a}/posts/{b}",
    "GET /files/{*a}",
    "GET /files/{a}/info",
    "HEAD /files/{a}/info",
    "GET /café au lait",
    "POST /jobs",
];

#[test]
fn the_most_specific_route_wins_in_any_order_and_its_parameters_are_decoded() {
    for (line, route, params) in [
        ("GET /?x=/users/me", "GET /", ""),
        ("GET http://example.com", "GET /", ""),
        ("GET http://example.com/users/7", "GET /users/{a}", "7"),
        ("GET /users/me", "GET /users/me", ""),
        ("GET /users/%6De", "GET /users/me", ""),
        ("DELETE /users/me", "delete /users/{a}", "me"),
        ("GET /users/a%2Fb+c%20%C3%a9%2541", "GET /users/{a}", "a/b+c é%41"),
        ("GET /users/me/posts/2?b=3", "GET /users/{a}/posts/{b}", "me|2"),
        ("GET /files/", "GET /files/{*a}", ""),
        ("GET /files/x//y%20z/", "GET /files/{*a}", "x//y z/"),
        ("GET /files/x/info", "GET /files/{a}/info", "x"),
        ("HEAD /files/x/info", "HEAD /files/{a}/info", ""),
        ("HEAD /users/7", "GET /users/{a}", ""),
        ("GET /caf%C3%A9%20au%20lait", "GET /café au lait", ""),
    ] {
        for routes in [router(ROUTES), router(ROUTES.into_iter().rev())] {
            let response = ask(routes, line);
            assert_eq!((response.header("x-route"), &*response.text()), (Some(route), params));
        }
    }
}

#[test]
fn an_unknown_path_gets_404_or_the_fallback() {
    let with_fallback = || router(ROUTES).fallback(handler(|_, req, res| res.text(req.path())));
    for path in ["/users", "/users/", "/users/7/", "/Users/7", "//", "/files", "/users%2Fme"] {
        assert_eq!(ask(router(ROUTES), &format!("GET {path}")).status(), 404, "{path}");
        assert_eq!(ask(with_fallback(), &format!("GET {path}")).text(), path);
    }
    assert_eq!(ask(with_fallback(), "GET /jobs").status(), 405);
}

#[test]
fn a_parameter_that_cannot_be_decoded_gets_400_and_no_other_route() {
    let routes = || {
        let echo = || handler(|_, req, res| res.text(req.path()));
        let parsing =
            handler(|_, req, res| req.parse_param::<String>("a").map(|text| res.text(text)));
        router(ROUTES)
            .get("/text/{*a}", |_, _, res| res.end())
            .route("GET", "/parsed/{*a}", parsing)
            .mount("/teams/{a}", echo())
            .fallback(echo())
    };
    for (bad, cause) in [("caf%E9", "not UTF-8"), ("100%", "two hex digits")] {
        for start in ["/users/", "/text/x/", "/parsed/x/", "/teams/"] {
            // The larger body is still to be read when the route is chosen.
            for body in [&[][..], &[0; 100_000]] {
                let response = ask_with(routes(), &format!("GET {start}{bad}"), &[], body);
                let text = response.text();
                assert_eq!(response.status(), 400, "{start}{bad}");
                assert!(text.starts_with("a cannot be") && text.contains(cause), "{text}");
            }
        }
        for path in [format!("/{bad}"), format!("/teams/7/{bad}")] {
            assert_eq!(ask(routes(), &format!("GET {path}")).text(), path);
        }
    }
    assert_eq!(ask(routes(), "GET /files/caf%E9/100%").text(), "caf\u{fffd}/100%");
}

#[test]
fn no_bad_escape_leads_round_a_guard() {
    let guarded =
        || handler(|_, _, res| res.end()).wrap(|_, _, _, _| Err(HttpError::new(403, "no")));
    for path in ["/admin/%FF", "/%61dmin/%", "/admin/%C0%AE%C0%AE/x", "/k%65ys/%zz/%E9"] {
        let routes = Router::new()
            .mount("/admin", guarded())
            .route("GET", "/keys/{*rest}", guarded())
            .fallback(handler(|_, _, res| res.end()));
        assert_eq!(ask(routes, &format!("GET {path}")).status(), 403, "{path}");
    }
}

#[test]
fn another_method_gets_405_with_allow() {
    for (line, allow) in [
        ("GET /jobs", "POST"),
        ("HEAD /jobs", "POST"),
        ("get /", "GET, HEAD"),
        ("PUT /users/me", "GET, HEAD, DELETE"),
        ("PUT /files/x/info", "GET, HEAD"),
    ] {
        // The larger body is still to be read when the route is chosen.
        for body in [&[][..], &[0; 100_000]] {
            let response = ask_with(router(ROUTES), line, &[], body);
            assert_eq!((response.status(), response.header("allow")), (405, Some(allow)), "{line}");
        }
    }
}

#[test]
fn a_route_that_could_never_work_panics_with_the_reason() {
    for (route, reason) in [
        ("GET users", "start with /"),
        ("GET /users/:id", "{name}"),
        ("GET /files/*", "{*name}"),
        ("GET /v{n}", "whole segment"),
        ("GET /{name}.{type}", "whole segment"),
        ("GET /{}", "needs a name"),
        ("GET /{*rest}/more", "come last"),
        ("GET /a%20b", "decoded"),
        ("GET /a?b", "query"),
        ("G,T /", "method"),
        ("get /users/me", "already"),
        ("GET /users/{other}", "already"),
        ("GET /files/{*other}", "already"),
    ] {
        let panic = catch_unwind(|| router(ROUTES.into_iter().chain([route]))).expect_err(route);
        let message = panic.downcast_ref::<String>().unwrap();
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn queries_are_decoded_as_forms_are() {
    let pairs = handler(|_, req, res| {
        let names = ["", "a b", "flag", "empty", "x", "a", "b", "c", "d"].into_iter();
        let pairs = names.filter_map(|name| Some(format!("[{name}:{}]", req.query(name)?)));
        res.text(pairs.collect::<String>());
    });
    for (query, decoded) in [
        ("", ""),
        ("a+b=1+%2B+1&a%20b=2", "[a b:1 + 1]"),
        ("a%20b=2", "[a b:2]"),
        ("flag&&empty=&x=a=b?c%26d", "[flag:][empty:][x:a=b?c&d]"),
        ("a=100%&b=%zz&c=%ff&d=%C3%A9é", "[a:100%][b:%zz][c:\u{fffd}][d:éé]"),
    ] {
        assert_eq!(ask(pairs, &format!("GET /?{query}")).text(), decoded);
    }
}

#[test]
fn a_value_that_does_not_parse_gets_400_with_its_name() {
    let add = |_: &mut Loop, req: &lastcall::Request, res: lastcall::Responder| {
        let sum = req.parse_param::<u8>("id")? + req.parse_query("plus")?.unwrap_or(0);
        res.text(format!("{sum}{}", req.text()?));
        Ok(())
    };
    for (line, body, status, text) in [
        ("POST /1", &b""[..], 200, "1"),
        ("POST /1?plus=2", b"!", 200, "3!"),
        ("POST /x", b"", 400, "id cannot be \"x\""),
        ("POST /1?plus=256", b"", 400, "plus cannot be \"256\""),
        ("POST /1", b"\xff", 400, "the body is not UTF-8"),
        ("POST /", b"", 500, "internal"),
    ] {
        let response = ask_with(Router::new().post("/{id}", add).post("/", add), line, &[], body);
        assert_eq!(response.status(), status, "{line}");
        assert!(response.text().starts_with(text), "{}", response.text());
    }
}

#[test]
fn an_owned_request_has_all_that_the_borrowed_one_had() {
    for (target, host, size) in [("/7?q=a", "header", 5), ("http://url/7?q=a", "url", 200_000)] {
        let routes = Router::new().put("/{id}", |lp, req, res| {
            let req = req.to_owned();
            lp.set_immediate(move |_| {
                let tags = req.headers().filter(|(name, _)| name.eq_ignore_ascii_case("x-tag"));
                let (id, query, host) = (req.param("id"), req.query("q"), req.host());
                let seen = (req.method(), id, query, host, req.header("X-TAG"), tags.count());
                res.header("X-Seen", format!("{seen:?}")).bytes(req.body());
            });
        });
        let headers = [("Host", "header"), ("x-tag", " a: b\t"), ("X-Tag", "c")];
        let response = ask_with(routes, &format!("PUT {target}"), &headers, &vec![7; size]);
        let expected = ("PUT", Some("7"), Some("a"), Some(host), Some("a: b"), 2);
        assert_eq!(response.header("x-seen"), Some(&*format!("{expected:?}")));
        assert!(response.body() == vec![7; size]);
    }
}

#[test]
fn middleware_runs_from_the_outside_in_and_its_headers_stay_on_errors() {
    let guarded = || {
        router(ROUTES)
            .wrap(|lp, req, res, next| match req.query("key") {
                Some(_) => next.call(lp, req, res.header("X-Inner", "1")),
                None => Err(HttpError::new(401, "no key")),
            })
            .wrap(|lp, req, res, next| next.call(lp, req, res.header("X-Outer", "1")))
    };
    for (line, status, inner) in [
        ("GET /?key", 200, Some("1")),
        ("GET /nowhere?key", 404, Some("1")),
        ("GET /jobs?key", 405, Some("1")),
        ("GET /", 401, None),
    ] {
        let response = ask(guarded(), line);
        let headers = (response.header("x-outer"), response.header("x-inner"));
        assert_eq!((response.status(), headers), (status, (Some("1"), inner)), "{line}");
    }
}

#[test]
fn a_routes_plan_sees_its_parameters_through_middleware() {
    for (line, status) in [("POST /open", 204), ("POST /locked", 403)] {
        let route = handler(|_, _, res| res.status(204).end()).on_head(|_, head| {
            match &*head.param("box").unwrap() {
                "open" => Plan::buffer(),
                _ => Plan::refuse(HttpError::new(403, "locked")),
            }
        });
        let routes = Router::new().route("POST", "/{box}", route);
        let wrapped = routes.wrap(|lp, req, res, next| next.call(lp, req, res));
        assert_eq!(ask(wrapped, line).status(), status);
    }
}

#[test]
fn options_succeeds_only_where_it_has_a_route() {
    let routes = || {
        router(["GET /", "GET /readyz"])
            .options("/", |_, _, res| res.status(204).end())
            .options("*", |_, _, res| res.text("the server"))
    };
    let statuses = ["OPTIONS /", "OPTIONS *", "OPTIONS /readyz", "OPTIONS /*"];
    assert_eq!(statuses.map(|line| ask(routes(), line).status()), [204, 200, 405, 404]);
    assert_eq!(ask(router(["GET /"]), "OPTIONS *").status(), 404);
    assert!(catch_unwind(|| router(["GET *"])).is_err());
}
