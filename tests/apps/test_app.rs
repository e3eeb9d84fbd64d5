//! Small applications that tests run as child processes, for what the binary has no route for.

use std::cell::RefCell;
use std::error::Error;
use std::rc::Rc;
use std::time::Duration;

use lastcall::overload::Bulkhead;
use lastcall::{
    Exit, Handler, Lifecycle, Loop, PanicPolicy, Plan, Responder, Router, logging, with_state,
};

type Started = Result<(), Box<dyn Error>>;

fn main() -> Exit {
    env_logger::Builder::new().filter_level(log::LevelFilter::Info).init();
    Lifecycle::run(|lp, lifecycle| match std::env::args().nth(1).as_deref() {
        Some("bulkhead") => bulkhead(lp, lifecycle),
        Some("self-bound") => self_bound(lp, lifecycle),
        Some("resources") => resources(lp, lifecycle),
        Some("tolerant") => tolerant(lp, lifecycle),
        _ => Err("name an application: bulkhead, resources, self-bound or tolerant".into()),
    })
}

/// `/held` is behind a bulkhead of 5, and is answered only by `/release`.
fn bulkhead(lp: &mut Loop, lifecycle: &Lifecycle) -> Started {
    let held = Rc::new(RefCell::new(Vec::<Responder>::new()));
    let hold = with_state(&held, |held, _, _, res| held.borrow_mut().push(res));
    let hold = hold.with_plan(Plan::buffer().deadline(None));
    let routes = Router::new()
        .get("/readyz", lifecycle.readiness())
        .route("GET", "/held", Bulkhead::new(lp, "reports", 5).around(hold))
        .get("/release", move |_, _, res| {
            res.text(format!("{} were running", held.borrow().len()));
            held.take().into_iter().for_each(Responder::end);
        });
    lifecycle.serve(lp, routes)?;
    Ok(())
}

/// The first resource to close fails, the second hangs, and the third is sound.
fn resources(lp: &mut Loop, lifecycle: &Lifecycle) -> Started {
    lifecycle.on_close("the journal", |_, closing| closing.ok());
    lifecycle.on_close("the pool", |lp, closing| {
        lp.set_timeout(Duration::MAX, |_| closing.ok());
    });
    lifecycle.on_close("the cache", |_, closing| closing.fail("disk full"));
    lifecycle.serve(lp, Router::new())?;
    Ok(())
}

/// It binds its address by itself, where no certificate of the lifecycle's reaches it.
fn self_bound(lp: &mut Loop, lifecycle: &Lifecycle) -> Started {
    let server = lastcall::Server::listen(lp, &lifecycle.config().listen, Router::new())?;
    lifecycle.manage(lp, server);
    Ok(())
}

/// `/bug` panics in a timer, which fails only that request.
fn tolerant(lp: &mut Loop, lifecycle: &Lifecycle) -> Started {
    let routes = Router::new()
        .get("/readyz", lifecycle.readiness())
        .get("/bug", |lp, _, res| {
            lp.set_timeout(Duration::ZERO, res.then(|_, _| panic!("on purpose")));
        })
        .panic_policy(PanicPolicy::FailRequest)
        .on_head(logging::request_id);
    lifecycle.serve(lp, routes)?.on_complete(lp, logging::access_log);
    Ok(())
}
