//! A panic fails only its request, if the application has chosen that.

use std::cell::RefCell;
use std::io::{self, Read};
use std::rc::Rc;

#[cfg(feature = "client")]
use lastcall::client::{Client, ClientLimits};
#[cfg(feature = "overload")]
use lastcall::overload::Bulkhead;
#[cfg(feature = "pool")]
use lastcall::pool::{Pool, PoolLimits};
use lastcall::testing::TestClient;
use lastcall::wait::Latch;
use lastcall::{AbortSignal, Handler, Loop, PanicPolicy, Plan, Responder, Router, handler};

use crate::support::app::{App, assert_logged};
use crate::support::{assert_has, ms};

fn bug<T>() -> T {
    panic!("on purpose")
}

type Way = fn(&mut Loop, &Responder);

/// Each of these panics somewhere while `res` is still held, elsewhere and for ever.
#[cfg(all(feature = "client", feature = "overload", feature = "pool"))]
const WAYS: [(&str, Way); 13] = [
    ("handler", |_, _| bug()),
    ("timeout", |lp, _| _ = lp.set_timeout(ms(1), |_| bug())),
    ("interval", |lp, _| _ = lp.set_interval(ms(1), |_, _| bug())),
    ("nested", |lp, _| _ = lp.set_immediate(|lp| _ = lp.set_immediate(|_| bug()))),
    ("deferred", |lp, _| lp.callback_queue().defer(|_| bug())),
    ("abort", |lp, _| _ = AbortSignal::timeout(lp, ms(1)).on_abort(|_, _| bug())),
    ("channel", |lp, _| lp.channel(1, |_, ()| bug()).unwrap().0.send(()).unwrap()),
    ("data", |_, res| res.request_body().on_data(|_, _, _| bug())),
    ("end", |_, res| res.request_body().on_end(|_, _| bug())),
    ("bulkhead", |lp, res| Bulkhead::new(lp, "b", 1).acquire(lp, &res.signal(), |_, _| bug())),
    ("pool", |lp, _| {
        Pool::new(lp, "p", PoolLimits::default()).unwrap().run(lp, |_| (), |_, _| bug())
    }),
    ("job", |lp, _| {
        Pool::new(lp, "p", PoolLimits::default()).unwrap().run(lp, |_| bug::<()>(), |_, _| {})
    }),
    ("client", |lp, _| Client::new(ClientLimits::default()).get("no url").send(lp, |_, _| bug())),
];

/// The lines that `on_caught_panic` and `on_fatal` have heard.
fn listen(lp: &mut Loop) -> Rc<RefCell<Vec<String>>> {
    let heard = Rc::<RefCell<Vec<String>>>::default();
    let (caught, fatal) = (heard.clone(), heard.clone());
    lp.on_caught_panic(move |_, panic| caught.borrow_mut().push(format!("caught {panic}")));
    lp.on_fatal(move |_, error| fatal.borrow_mut().push(format!("fatal {error}")));
    heard
}

#[cfg(feature = "cli")]
#[test]
fn from_any_callback_it_gives_500_at_once_and_the_server_goes_on() {
    let mut held = Vec::new();
    let faulty = handler(move |lp, req, res| {
        held.push(res.header("X-Dropped", "1"));
        let (_, way) = WAYS.iter().find(|(name, _)| req.path()[1..] == **name).unwrap();
        way(lp, held.last().unwrap());
    });
    let routes = faulty.with_plan(Plan::stream().deadline(None));
    let mut lp = Loop::new().unwrap();
    let heard = listen(&mut lp);
    let client = TestClient::new(&mut lp, routes.panic_policy(PanicPolicy::FailRequest)).unwrap();
    for (name, _) in WAYS {
        let response = client.post(&mut lp, &format!("/{name}?secret"), "body").unwrap();
        assert_eq!((response.status(), response.header("x-dropped")), (500, None), "{name}");
        lp.run_for(ms(0)).unwrap();
        let place = if name == "job" { " (on thread p-1)" } else { "" };
        assert_eq!(heard.take(), [format!("caught POST /{name}: panic: on purpose{place}")]);
    }
}

struct Faulty;

impl Read for Faulty {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        bug()
    }
}

fn serve(app: &mut App, routes: Router) -> TestClient {
    let routes = routes.get("/ok", |_, _, res| res.end()).panic_policy(PanicPolicy::FailRequest);
    let server = app.lifecycle.serve(&mut app.lp, routes).unwrap();
    TestClient::for_server(server)
}

#[test]
fn a_response_that_has_begun_is_cut_and_the_exit_is_clean() {
    let mut app = App::new(&[]);
    let routes = Router::new()
        .get("/pipe", |_, _, res| res.pipe(Faulty))
        .get("/stream", |lp, _, res| {
            let body = res.stream();
            lp.set_timeout(ms(1), |_| bug());
            body.signal().on_abort(|_, _| drop(body));
        })
        .get("/answered", |lp, _, res| {
            res.end();
            lp.set_timeout(ms(1), |_| bug());
        })
        .route("GET", "/plan", Router::new().on_head(|_, _| bug()));
    let client = serve(&mut app, routes);
    let client = client.with_timeout(ms(100));
    for path in ["/pipe", "/stream"] {
        assert_has(&client.get(&mut app.lp, path).unwrap_err().to_string(), "cut short");
    }
    for (path, status) in [("/answered", 200), ("/plan", 500), ("/ok", 200)] {
        assert_eq!(client.get(&mut app.lp, path).unwrap().status(), status);
    }
    app.advance(5);
    assert_logged("ERROR GET /answered: panic: on purpose");
    assert_has(&app.shut_down(), "exit0");
}

#[test]
fn a_callback_belongs_to_whoever_gave_it_and_not_to_whoever_sets_it_off() {
    let mut app = App::new(&[]);
    let (heard, latch) = (listen(&mut app.lp), Latch::new(app.lp.callback_queue()));
    latch.on_open(|_, ()| bug());
    let client = serve(
        &mut app,
        Router::new().get("/", move |_, _, res| {
            latch.open(());
            res.end();
        }),
    );
    assert_eq!(client.get(&mut app.lp, "/").unwrap().status(), 200);
    assert_has(&app.run(), "exit1");
    assert_eq!(heard.take(), ["fatal panic: on purpose"]);
}

#[test]
fn the_innermost_policy_holds() {
    let mut app = App::new(&[]);
    let strict = handler(|_, _, _| bug::<()>()).panic_policy(PanicPolicy::FailFast);
    let client = serve(&mut app, Router::new().route("GET", "/", strict));
    assert_eq!(client.get(&mut app.lp, "/").unwrap().status(), 500);
    assert_has(&app.run(), "exit1");
}

#[test]
fn a_shutdown_that_a_request_asks_for_is_not_that_requests_work() {
    let mut app = App::new(&[]);
    let lifecycle = app.lifecycle.clone();
    app.lifecycle.on_drain(|_| bug());
    let client = serve(
        &mut app,
        Router::new().get("/", move |lp, _, res| {
            lifecycle.shut_down(lp);
            res.end();
        }),
    );
    assert_eq!(client.get(&mut app.lp, "/").unwrap().status(), 200);
    assert_has(&app.run(), "exit1");
}

#[test]
fn middleware_is_under_its_own_policy_again_once_the_inner_handler_has_returned() {
    use PanicPolicy::{FailFast, FailRequest};
    for (inner, outer, expected) in
        [(FailFast, FailRequest, "caught GET /: "), (FailRequest, FailFast, "fatal ")]
    {
        let mut lp = Loop::new().unwrap();
        let heard = listen(&mut lp);
        let routes =
            handler(|_, _, res| res.end()).panic_policy(inner).wrap(|lp, req, res, next| {
                next.call(lp, req, res)?;
                bug()
            });
        let client = TestClient::new(&mut lp, routes.panic_policy(outer)).unwrap();
        assert_eq!(client.get(&mut lp, "/").unwrap().status(), 200);
        lp.run_for(ms(0)).unwrap();
        assert_eq!(heard.take(), [format!("{expected}panic: on purpose")]);
    }
}
