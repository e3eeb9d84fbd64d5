//! One renderer shapes every error, and each error keeps the headers that were meant for it.

#[cfg(feature = "cors")]
use lastcall::cors::Cors;
use lastcall::testing::TestClient;
use lastcall::{
    CloseReason, Ending, ErrorPage, Handler, HttpError, Limits, PanicPolicy, Plan, Request, Router,
    handler,
};

use super::rig::{Rig, post_head};
use super::router::ask;
use crate::support::app::App;
use crate::support::client::{Response, get};

fn page(error: &HttpError, req: &Request) -> ErrorPage {
    let accept = req.header("accept").unwrap_or("-");
    ErrorPage::new("text/x-oops", format!("{}|{}|{accept}", error.status(), req.path()))
}

fn rig() -> Rig {
    let streamed = handler(|_, _, res| res.request_body().on_end(|_, _| drop(res)));
    let routes = Router::new()
        .get("/teapot", |_, _, _| Err(HttpError::new(418, "short and stout")))
        .get("/later", |lp, _, res| {
            let res = res.header("Content-Type", "image/png").header("ETag", "\"1\"");
            lp.set_immediate(|_| res.error(HttpError::unavailable("busy")));
        })
        .get("/dropped", |_, _, _| {})
        .get("/panic", |_, _, _| -> () { panic!("on purpose") })
        .get("/invalid", |_, _, res| res.header("X-Bad", "a\r\nb").end())
        .get("/own", |_, _, res| res.status(404).text("as written"))
        .route("POST", "/streamed", streamed.with_plan(Plan::stream()));
    let rig = Rig::around("127.0.0.1:0", Limits::default(), routes, |routes| {
        routes
            .wrap(|lp, req, res, next| next.call(lp, req, res.header("X-Wrap", "1")))
            .with_plan(Plan::buffer().header("X-Plan", "1"))
            .render_errors(page)
    });
    rig.lp().on_fatal(|_, _| {});
    rig
}

fn accepting(request: String) -> String {
    request.replacen("\r\n", "\r\nAccept: a/b\r\n", 1)
}

/// Which of the two headers it has kept, each exactly once.
fn kept(response: &Response) -> [bool; 2] {
    ["x-plan", "x-wrap"].map(|name| {
        let count = response.headers.iter().filter(|(it, _)| it.eq_ignore_ascii_case(name)).count();
        assert!(count <= 1, "{:?}", response.headers);
        count == 1
    })
}

#[test]
fn every_error_is_rendered_and_keeps_its_headers() {
    let rig = rig();
    let (both, planned) = ([true, true], [true, false]);
    let chunked = "Transfer-Encoding: chunked";
    for (request, status, headers) in [
        (get("/teapot"), 418, both),
        (get("/nothing"), 404, both),
        (get("/echo"), 405, both),
        (get("/later"), 503, both),
        (get("/dropped"), 500, both),
        (get("/invalid"), 500, both),
        (get("/hold"), 504, both),
        (post_head("/nothing", "Content-Length: 5"), 404, planned),
        (post_head("/echo", "Content-Length: 99999999"), 413, planned),
        (post_head("/echo", "Content-Length: 5"), 408, planned),
        (post_head("/echo", chunked) + "z\r\n", 400, planned),
        (post_head("/streamed", "Content-Length: 99999999"), 413, planned),
        (post_head("/streamed", "Content-Length: 5"), 408, both),
        (post_head("/streamed", chunked) + "z\r\n", 400, both),
        (get("/panic"), 500, both),
    ] {
        let path = request.split(' ').nth(1).unwrap().to_owned();
        let mut peer = rig.send(accepting(request));
        rig.advance(if matches!(status, 408 | 504) { 60_000 } else { 0 });
        let response = peer.response();
        assert_eq!(response.text(), format!("{status}|{path}|a/b"));
        assert_eq!((response.status, kept(&response)), (status, headers), "{path}");
        assert_eq!(response.header("content-type"), Some("text/x-oops"));
        assert_eq!(response.header("etag"), None);
        assert_eq!(response.header("allow"), (status == 405).then_some("POST"));
        assert_eq!(response.header("retry-after"), (status == 503).then_some("1"));
    }
}

#[test]
fn so_is_one_for_a_head_that_could_not_be_read() {
    let rig = rig();
    let large = post_head("/echo", &format!("X-Large: {}", "a".repeat(40_000)));
    for (request, status) in [("nonsense\r\n\r\n", 400), (&large, 431), ("GET / HT", 408)] {
        // After a request of its own, of which nothing may be left.
        let mut peer = rig.send(accepting(get("/say/hi")));
        peer.expect(200, "hi");
        peer.send(request);
        rig.advance(if status == 408 { 10_000 } else { 0 });
        let response = peer.response();
        assert_eq!((response.text(), kept(&response)), (&*format!("{status}||-"), [false; 2]));
    }
}

#[test]
fn so_are_the_last_answers_of_a_forced_exit() {
    let rig = rig();
    let running = rig.send(get("/hold"));
    let uploading = rig.send(post_head("/streamed", "Content-Length: 5"));
    let mut queued = rig.try_connect_unnoticed(rig.addresses[0]).unwrap();
    std::io::Write::write_all(&mut queued.socket(), get("/say/hi").as_bytes()).unwrap();
    rig.server.close_all_connections(&mut rig.lp());
    assert_eq!(kept(&running.expect_last(504, "504|/hold")), [true; 2]);
    assert_eq!(kept(&uploading.expect_last(408, "408|/streamed")), [true; 2]);
    assert_eq!(queued.response().header("retry-after"), Some("1"));
    assert!(rig.seen().completed.contains(&(Some(408), Ending::Cut(CloseReason::Forced))));
}

#[test]
fn an_upload_that_its_client_left_counts_as_refused_only_if_its_handler_never_ran() {
    for (path, ending) in
        [("/echo", Ending::Refused), ("/streamed", Ending::Cut(CloseReason::ClientLeft))]
    {
        let rig = rig();
        let mut peer = rig.send(post_head(path, "Content-Length: 5") + "a");
        peer.half_close();
        peer.expect_last(400, path);
        assert_eq!(rig.seen().completed, [(Some(400), ending)]);
    }
}

#[test]
fn a_response_that_a_handler_wrote_is_left_alone() {
    rig().send(get("/own")).expect(404, "as written");
}

#[test]
fn the_innermost_renderer_is_used() {
    let routes = || {
        let api = Router::new().render_errors(|_, _| ErrorPage::json("{}"));
        Router::new().mount("/api", api).render_errors(|_, _| ErrorPage::html("<p>"))
    };
    assert_eq!(ask(routes(), "GET /api/x").header("content-type"), Some("application/json"));
    assert_eq!(ask(routes(), "GET /x").text(), "<p>");
    let head = ask(routes(), "HEAD /x");
    assert_eq!((head.header("content-length"), head.body()), (Some("3"), &[][..]));
}

#[cfg(feature = "overload")]
#[test]
fn the_renderer_is_found_behind_the_lifecycles_shedder() {
    let mut app = App::new(&[("SHED_DELAY_MS", "100")]);
    let server = app.lifecycle.serve(&mut app.lp, Router::new().render_errors(page)).unwrap();
    let response = TestClient::for_server(server).get(&mut app.lp, "/#fragment").unwrap();
    assert_eq!(response.text(), "400||-");
}

#[test]
fn if_the_renderer_panics_the_plain_text_stays() {
    let mut app = App::new(&[]);
    let routes = Router::new().render_errors(|_, _| panic!("on purpose"));
    let client = TestClient::new(&mut app.lp, routes).unwrap();
    let response = client.get(&mut app.lp, "/").unwrap();
    assert_eq!(response.status(), 404);
    assert_eq!(response.header("content-type"), Some("text/plain; charset=utf-8"));
}

#[cfg(all(feature = "cors", feature = "overload"))]
#[cfg(feature = "logging")]
#[test]
fn a_shed_request_gets_its_renderer_and_the_headers_of_middleware() {
    use lastcall::{Loop, overload::Shedder};

    use crate::support::ms;

    let api = Router::new().get("/", |_, _, res| res.end()).render_errors(page);
    let site = Router::new().mount("/api", api).on_head(lastcall::logging::request_id);
    let site = Shedder::new(ms(1)).around(Cors::new(["*"]).unwrap().around(site));
    let mut lp = Loop::new().unwrap();
    let routes = site.on_head(|_, _| {
        // Makes the loop late.
        std::thread::sleep(ms(2));
        Plan::buffer()
    });
    let response = TestClient::new(&mut lp, routes).unwrap().get(&mut lp, "/api").unwrap();
    assert_eq!((response.status(), response.header("retry-after")), (503, Some("1")));
    assert_eq!(response.text(), "503|/api|-");
    assert_eq!(response.header("access-control-allow-origin"), Some("*"));
    assert!(response.header("x-request-id").is_some());
}

#[test]
fn a_check_around_a_handler_refuses_with_that_handlers_renderer_wherever_it_is_mounted() {
    let check = Plan::refuse(HttpError::new(401, "who are you?"));
    let api = Router::new().render_errors(page).with_plan(check);
    assert_eq!(ask(Router::new().mount("/api", api), "GET /api").text(), "401|/api|-");
}

#[test]
fn a_failure_is_not_cached_for_as_long_as_middleware_would_have_any_answer_be() {
    let routes =
        Router::new().get("/{status}", |_, req, res| match req.parse_param("status").unwrap() {
            500 => drop(res),
            status => res.error(HttpError::new(status, "no")),
        });
    let rig = Rig::around("127.0.0.1:0", Limits::default(), routes, |routes| {
        routes.wrap(|lp, req, res, next| {
            let res = res.header("Cache-Control", req.query("rule").unwrap().as_bytes());
            next.call(lp, req, res.header("Expires", "Thu, 31 Dec 2099 00:00:00 GMT"))
        })
    });
    for (status, rule, is_kept) in [
        (500, "public,Max-Age=31536000", false),
        (503, "s-maxage=60", false),
        (500, "no-store,max-age=0", true),
        (404, "max-age=60", true),
    ] {
        let response = rig.send(get(&format!("/{status}?rule={rule}"))).response();
        assert_eq!(response.header("cache-control"), is_kept.then_some(rule), "{status}");
        assert_eq!(response.header("expires").is_some(), status == 404);
    }
}

const FOR_SUCCESS: [(&str, &str); 5] = [
    ("Set-Cookie", "session=1"),
    ("Cache-Control", "max-age=60"),
    ("Content-Disposition", "attachment"),
    ("Location", "/home"),
    ("X-Frame-Options", "SAMEORIGIN"),
];

#[test]
fn however_a_handler_fails_its_headers_for_success_are_dropped_and_the_standing_ones_return() {
    let mut held = Vec::new();
    let routes = Router::new().get("/{way}", move |lp, req, res| {
        let res = FOR_SUCCESS.iter().fold(res, |res, (name, value)| res.header(name, value));
        match &*req.param("way").unwrap() {
            "well" => res.end(),
            "returned" => return Err(HttpError::new(403, "no")),
            "sent" => res.error(HttpError::new(404, "no")),
            "later" => _ = lp.set_immediate(res.then(|_, _| Err(HttpError::new(409, "no")))),
            "panic" => panic!("on purpose"),
            "dropped" => drop(res),
            "invalid" => res.header("X-Bad", "\n").end(),
            _ => held.push(res),
        }
        Ok(())
    });
    let routes = routes
        .panic_policy(PanicPolicy::FailRequest)
        .wrap(|lp, req, res, next| next.call(lp, req, res.header("Set-Cookie", "visitor=1")))
        .with_plan(Plan::buffer().header("X-Frame-Options", "DENY"));
    let mut app = App::new(&[]);
    let client = TestClient::new(&mut app.lp, routes).unwrap();
    for (way, status) in [
        ("returned", 403),
        ("sent", 404),
        ("later", 409),
        ("panic", 500),
        ("dropped", 500),
        ("invalid", 500),
        ("late", 504),
    ] {
        let well = client.get(&mut app.lp, "/well").unwrap();
        assert_eq!(well.header("x-frame-options"), Some("SAMEORIGIN"));
        let response = client.get(&mut app.lp, &format!("/{way}")).unwrap();
        assert_eq!(response.status(), status);
        let found = FOR_SUCCESS.map(|(name, _)| response.headers(name).join("|"));
        assert_eq!(found, ["visitor=1", "", "", "", "DENY"], "{way}");
    }
}

#[test]
fn the_headers_that_belong_with_an_error_are_sent_with_it() {
    let own = [("WWW-Authenticate", "Basic"), ("Retry-After", "5"), ("Cache-Control", "no-store")];
    let routes = Router::new().get("/", move |_, _, res| {
        let res = own.iter().fold(res, |res, (name, value)| res.header(name, value));
        res.error(HttpError::new(401, "who?").header("Set-Cookie", "session=; Max-Age=0"));
    });
    let response = ask(routes, "GET /");
    for (name, value) in own.into_iter().chain([("Set-Cookie", "session=; Max-Age=0")]) {
        assert_eq!(response.header(name), Some(value));
    }
}

#[test]
fn middleware_that_calls_a_router_itself_keeps_its_headers_and_one_that_fails_does_not() {
    let mut router = Router::new();
    let own = handler(move |lp, req, res| router.call(lp, req, res.header("X-Own", "1")));
    assert_eq!(ask(own, "GET /").header("x-own"), Some("1"));
    let failing = Router::new().wrap(|_, _, res, _| {
        let _res = res.header("Set-Cookie", "session=1");
        Err(HttpError::new(403, "no"))
    });
    assert_eq!(ask(failing, "GET /").header("set-cookie"), None);
}
