//! What travels with a request: its extensions and its id.

use std::cell::RefCell;
use std::rc::Rc;

use lastcall::testing::TestClient;
use lastcall::{Handler, Plan, Router};

use super::rig::{Rig, ms, post_head};
use crate::support::app::{App, assert_logged};
use crate::support::client::get;

struct User(String);

#[test]
fn a_callback_and_the_completion_record_see_what_was_stored_and_the_next_request_does_not() {
    let routes = Router::new()
        .get("/later", |lp, req, res| {
            let stored = req.extensions().clone();
            lp.set_timeout(ms(5), move |_| {
                stored.insert(7_u32);
                res.text(stored.get::<User>().map_or("nobody".into(), |user| user.0.clone()));
            });
        })
        .wrap(|lp, req, res, next| {
            if let Some(name) = req.query("user") {
                req.extensions().insert(User("replaced".into()));
                req.extensions().insert(User(name.into()));
            }
            next.call(lp, req, res)
        });
    let rig = Rig::with_routes(Router::new().mount("/", routes));
    let seen = Rc::new(RefCell::new(Vec::new()));
    let record = seen.clone();
    rig.server.on_complete(&mut rig.lp(), move |_, done| {
        let user = done.extensions().get::<User>().map(|user| user.0.clone());
        record.borrow_mut().push((user, done.extensions().get::<u32>().map(|number| *number)));
    });
    let mut peer = rig.send(get("/later?user=ada") + &get("/say/hi") + &get("/later"));
    rig.advance(20);
    for text in ["ada", "hi", "nobody"] {
        peer.expect(200, text);
    }
    assert_eq!(seen.take(), [(Some("ada".into()), Some(7)), (None, None), (None, Some(7))]);
}

#[test]
fn a_value_stored_at_the_head_lasts_through_an_upload_and_is_dropped_with_the_request() {
    let witness = Rc::new(());
    let stored = witness.clone();
    let routes = Router::new()
        .post("/up", |_, req, res| {
            req.extensions().require::<Rc<()>>()?;
            res.end();
            Ok(())
        })
        .on_head(move |_, head| {
            head.extensions().insert(stored.clone());
            Plan::buffer()
        });
    let rig = Rig::with_routes(Router::new().mount("/", routes));
    let mut peer = rig.send(post_head("/up", "Content-Length: 2") + "a");
    assert_eq!(Rc::strong_count(&witness), 3);
    peer.send("b").expect(200, "");
    assert_eq!(Rc::strong_count(&witness), 2);
}

#[cfg(feature = "logging")]
fn identified() -> impl Handler {
    Router::new()
        .get("/id", |_, req, res| res.text(&*req.id().unwrap()))
        .get("/user", |_, req, _| req.extensions().require::<User>().map(drop))
        .get("/dropped", |_, _, _| {})
        .get("/stuck", |lp, _, res| _ = lp.set_timeout(ms(60_000), |_| res.end()))
        .on_head(lastcall::logging::request_id)
}

#[cfg(feature = "logging")]
#[test]
fn an_id_is_the_proxys_if_it_is_a_plain_word_and_otherwise_new() {
    let mut app = App::new(&[]);
    let client = TestClient::new(&mut app.lp, identified()).unwrap();
    let mut id_for = |given: &str| {
        let response = client.with_header("x-request-id", given).get(&mut app.lp, "/id").unwrap();
        assert_eq!(response.header("x-request-id"), Some(&*response.text()));
        response.text().into_owned()
    };
    assert_eq!(id_for("req-1.a_b"), "req-1.a_b");
    let mut made = ["", "two words", "a] [b", "\"", &"a".repeat(129)].map(&mut id_for).to_vec();
    assert!(made.iter().all(|id| u64::from_str_radix(id, 16).is_ok()), "{made:?}");
    made.sort();
    made.dedup();
    assert_eq!(made.len(), 5);
}

#[cfg(feature = "logging")]
#[test]
fn the_servers_own_lines_carry_the_id() {
    let mut app = App::new(&[("DEADLINE_MS", "0")]);
    let server = app.lifecycle.serve(&mut app.lp, identified()).unwrap();
    let client = TestClient::for_server(server).with_header("X-Request-Id", "abc");
    assert_eq!(client.get(&mut app.lp, "/user").unwrap().status(), 500);
    assert_logged("GET /user [abc]: the request has no main::http::extensions::User");
    assert_eq!(client.get(&mut app.lp, "/dropped").unwrap().header("x-request-id"), Some("abc"));
    assert_logged("GET /dropped [abc]: the handler dropped");
    let lifecycle = app.lifecycle.clone();
    app.lp.set_timeout(ms(10), move |lp| lifecycle.shut_down(lp));
    assert_eq!(client.get(&mut app.lp, "/stuck").unwrap().status(), 504);
    assert_logged("answering 504 to GET /stuck [abc]");
}

/// It only has to compile.
const _: fn(&lastcall::Request, &lastcall::Completion) = |request, completion| {
    _ = std::panic::catch_unwind(|| request.path().len() + completion.target.len());
    let status = completion.status;
    std::thread::scope(|scope| _ = scope.spawn(|| status));
};
