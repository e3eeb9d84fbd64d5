//! What becomes of a handler's answer, of its mistakes, and of the record of both.

use std::cell::RefCell;
use std::rc::Rc;

use lastcall::{AbortReason, Ending, Handler, HttpError, Responder, Router, handler};

use super::rig::{Rig, ms};
use crate::support::client::{Response, get, post};

/// The response to a request that is answered later by `answer`. The next one must be unharmed.
fn answered_with(answer: impl FnOnce(Responder)) -> (Response, Ending) {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold") + &get("/say/next"));
    answer(rig.take_held());
    let (response, next) = (peer.response(), peer.expect(200, "next"));
    assert_eq!(next.headers.len(), 3, "{next:?}");
    (response, rig.seen().completed[0].1)
}

#[test]
fn each_kind_of_body_has_its_type() {
    type Answer = fn(Responder);
    let cases: [(Answer, _, _); 7] = [
        (|res| res.text("a"), Some("text/plain; charset=utf-8"), "a"),
        (|res| res.html("<p>"), Some("text/html; charset=utf-8"), "<p>"),
        (|res| res.json(String::from("{}")), Some("application/json"), "{}"),
        (|res| res.bytes(b"b"), Some("application/octet-stream"), "b"),
        (|res| res.header("content-TYPE", "text/csv").text("c"), Some("text/csv"), "c"),
        (|res| res.end(), None, ""),
        (|res| res.status(204).text("never sent"), Some("text/plain; charset=utf-8"), ""),
    ];
    for (answer, content_type, body) in cases {
        let (response, ending) = answered_with(answer);
        assert_eq!((response.header("content-type"), response.text()), (content_type, body));
        assert_eq!(ending, Ending::Answered);
    }
}

#[test]
fn headers_repeat_in_order_but_cannot_contradict_the_framing() {
    let (response, _) = answered_with(|res| {
        let res = res.header("Set-Cookie", "a=1").header("Set-Cookie", "b=2").header("Date", "x");
        res.header("content-length", "99").header("Transfer-Encoding", "chunked").text("hi");
    });
    let lines: Vec<_> = response.headers.iter().map(|(name, v)| format!("{name}: {v}")).collect();
    assert_eq!(lines[2..], ["Set-Cookie: a=1", "Set-Cookie: b=2", "Content-Length: 2"]);
}

#[test]
fn cr_or_lf_in_a_header_is_an_error_and_never_a_second_header() {
    for (name, value) in [
        ("Location", "/\r\nInjected: 1"),
        ("Location", "/\nInjected: 1"),
        ("Location", "/\rInjected: 1"),
        ("Location", "\0"),
        ("Content-Type", "a\r\nInjected: 1"),
        ("Injected: 1\r\nLocation", "/"),
        ("Two words", "/"),
        ("", "/"),
    ] {
        let direct = answered_with(|res| res.header(name, value).text("secret"));
        let by_error = answered_with(|res| res.error(HttpError::new(302, "").header(name, value)));
        for (response, ending) in [direct, by_error] {
            assert_eq!((response.status, ending), (500, Ending::Failed), "{name:?}: {value:?}");
            assert_eq!((response.header("injected"), response.header("location")), (None, None));
            assert!(response.text().contains("not valid"));
        }
    }
}

#[test]
fn a_status_that_is_not_final_and_a_dropped_responder_are_500() {
    let statuses = [0, 100, 199, 1000].map(|status| answered_with(|res| res.status(status).end()));
    for (response, ending) in statuses.into_iter().chain([answered_with(drop)]) {
        assert_eq!((response.status, ending), (500, Ending::Failed));
    }
}

#[test]
fn a_returned_error_is_the_response_unless_one_was_given() {
    let signal = Rc::new(RefCell::new(None));
    let kept = signal.clone();
    let teapot = || Err(HttpError::new(418, "a teapot").header("X-Brew", "tea"));
    let routes = Router::new()
        .get("/drop", |_, _, _| {})
        .get("/teapot", move |_, _, _| teapot())
        .get("/private", |_, _, _| Err(std::io::Error::other("the password").into()))
        .get("/answered", move |_, _, res| {
            res.text("given");
            teapot()
        })
        .get("/kept", move |lp, _, res| {
            *kept.borrow_mut() = Some(res.signal());
            lp.set_timeout(ms(1), |_| res.text("late"));
            teapot()
        });
    let rig = Rig::with_routes(routes);
    let mut peer = rig.connect();
    peer.send(get("/drop")).expect(500, "dropped");
    assert_eq!(peer.send(get("/teapot")).expect(418, "a teapot").header("x-brew"), Some("tea"));
    assert_eq!(peer.send(get("/private")).expect(500, "").text(), "internal server error\n");
    peer.send(get("/answered")).expect(200, "given");
    peer.send(get("/kept")).expect(418, "a teapot");
    assert_eq!(signal.take().unwrap().reason(), Some(AbortReason::Cancelled));
    rig.advance(1);
    peer.send(get("/say/next")).expect(200, "next");
}

#[test]
fn a_panic_is_fatal_yet_its_request_and_the_next_are_answered() {
    let unplanned = handler(|_, _, res| res.end()).on_head(|_, _| panic!("on purpose"));
    let routes = Router::new()
        .route("GET", "/plan", unplanned)
        .get("/now", |_, _, _| -> () { panic!("on purpose") })
        .get("/later", |lp, _, res| {
            lp.set_immediate(move |_| panic!("on purpose, holding {res:?}"));
        })
        .get("/after", |_, _, res| -> () {
            res.text("given");
            panic!("on purpose")
        });
    let (rig, fatals) = (Rig::with_routes(routes), Rc::new(RefCell::new(Vec::new())));
    let heard = fatals.clone();
    rig.lp().on_fatal(move |_, fatal| heard.borrow_mut().push(fatal.to_string()));
    for (path, status) in [("/plan", 500), ("/now", 500), ("/later", 500), ("/after", 200)] {
        let mut peer = rig.send(get(path) + &get("/say/next"));
        assert!(!peer.expect(status, "").text().contains("on purpose"));
        // A callback's panic is not known to be any one connection's.
        let next = peer.response();
        assert_eq!((next.text(), next.closes()), ("next", path != "/later"), "{path}");
        assert!(matches!(&fatals.take()[..], [one] if one.contains("on purpose")), "{path}");
    }
}

#[test]
fn a_late_answer_never_lands_on_a_later_request() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold").repeat(2));
    rig.advance(5000);
    peer.expect(504, "deadline");
    rig.take_held().header("X-Late", "1").text("late");
    rig.advance(0);
    assert!(peer.is_quiet());
    rig.take_held().text("its own");
    assert_eq!(peer.expect(200, "its own").header("x-late"), None);
    assert_eq!(
        rig.seen().completed,
        [(Some(504), Ending::TimedOut), (Some(200), Ending::Answered)]
    );
}

#[test]
fn every_request_ends_in_one_completion_record() {
    let (rig, records) = (Rig::new(), Rc::new(RefCell::new(Vec::new())));
    let mut peer = rig.connect();
    let (log, address) = (records.clone(), peer.socket().local_addr().ok());
    rig.server.on_complete(&mut rig.lp(), move |_, done| {
        let (request, millis) =
            (format!("{} {}", done.method, done.target), done.duration.as_millis());
        let is_from_peer = done.peer == address;
        log.borrow_mut().push((
            request,
            done.status,
            done.bytes,
            millis,
            done.ending,
            is_from_peer,
        ));
    });
    rig.advance(0);
    let head = get("/say/hi").replace("GET", "HEAD");
    peer.send(post("/echo?a", "four") + &head + &get("/hold") + "?\r\n\r\n");
    rig.advance(70);
    rig.take_held().status(201).text("a");
    rig.until(|| records.borrow().len() == 4);
    let expected = [
        ("POST /echo?a".to_owned(), Some(200), 4, 0, Ending::Answered, true),
        ("HEAD /say/hi".to_owned(), Some(200), 0, 0, Ending::Answered, true),
        ("GET /hold".to_owned(), Some(201), 1, 70, Ending::Answered, true),
        (" ".to_owned(), Some(400), 47, 0, Ending::Refused, true),
    ];
    drop(peer);
    rig.until(|| rig.connections() == 0);
    assert_eq!(*records.borrow(), expected);
}
