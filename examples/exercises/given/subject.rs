//! The server that exercise 2 tests. `FLAW` gives it one of the bugs that a test should catch.
//!
//!     FLAW=exits-at-once cargo run -p exercises --bin subject

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;
use std::{env, io, process, thread};

use lastcall::{Config, Exit, Handler, Loop, Plan, Responder, Router, Server, Signal};

const FLAWS: &[&str] = &[
    "none",
    "none-but-slow",
    "no-handler",
    "exits-at-once",
    "gives-up",
    "wrong-body",
    "keeps-accepting",
    "wrong-exit-code",
    "never-exits",
];
/// From SIGTERM to the answer to `/slow`.
const TIME_TO_FINISH: Duration = Duration::from_millis(500);
/// How much `none-but-slow` and `keeps-accepting` lag.
const LAG: Duration = Duration::from_secs(2);
/// So that a test that is killed leaves no server behind for long.
const LIFETIME: Duration = Duration::from_secs(120);

fn main() -> io::Result<Exit> {
    let chosen = env::var("FLAW").unwrap_or("none".to_owned());
    let Some(flaw) = FLAWS.iter().copied().find(|flaw| flaw.eq_ignore_ascii_case(&chosen)) else {
        eprintln!("FLAW is {chosen:?}, and must be one of: {}", FLAWS.join(", "));
        return Ok(Exit::USAGE);
    };
    let mut lp = Loop::new()?;
    let waiting = Rc::new(RefCell::new(Vec::new()));
    let newcomers = waiting.clone();
    let routes = Router::new().get("/", |_, _, res| res.text("ok\n"));
    let routes = routes.get("/slow", move |_, _, res| {
        newcomers.borrow_mut().push(res);
        println!("working on /slow");
    });
    // Or the server would give up on /slow by itself.
    let routes = routes.with_plan(Plan::buffer().deadline(None));
    if flaw == "none-but-slow" {
        thread::sleep(LAG);
    }
    let server = Server::listen(&mut lp, &Config::from_env()?.listen, routes)?;

    if flaw != "no-handler" {
        for signal in [Signal::TERM, Signal::INT] {
            let waiting = waiting.clone();
            lp.on_signal(signal, move |lp| shut_down(lp, server, waiting.clone(), flaw))?;
        }
    }
    let lifetime = lp.set_timeout(LIFETIME, |lp| lp.fatal("nobody stopped this server"));
    lp.unref(lifetime);
    println!("listening on http://{}", server.local_addr(&lp)?);
    lp.run()
}

fn shut_down(lp: &mut Loop, server: Server, slow: Rc<RefCell<Vec<Responder>>>, flaw: &'static str) {
    match flaw {
        "none-but-slow" => thread::sleep(LAG),
        "exits-at-once" => process::exit(0),
        "wrong-exit-code" => lp.set_exit_code(Exit::FAILURE),
        "never-exits" => _ = lp.set_interval(LIFETIME, |_, _| {}),
        _ => {}
    }
    if flaw == "keeps-accepting" {
        lp.set_timeout(TIME_TO_FINISH + LAG, move |lp| server.close(lp, |_, _| {}));
    } else {
        server.close(lp, |_, _| {});
    }
    // The server acts on `close` at the end of this turn, so the line waits for the next.
    lp.set_immediate(|lp| _ = lp.set_immediate(|_| println!("draining")));

    lp.set_timeout(TIME_TO_FINISH, move |_| {
        for res in slow.take() {
            match flaw {
                "gives-up" => res.status(504).text("slow result\n"),
                "wrong-body" => res.end(),
                _ => res.text("slow result\n"),
            }
        }
    });
}
