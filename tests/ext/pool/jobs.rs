//! Pools on the manual clock, which stands still while a test waits for a thread.

use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;

use crate::support::{PATIENCE, Trace, ms, traced_loop, turn_until};
use lastcall::pool::{Pool, PoolError, PoolLimits};
use lastcall::{AbortController, AbortReason, Config, Lifecycle, Loop};

pub fn limits(threads: usize, queue: usize) -> PoolLimits {
    let mut limits = PoolLimits::default();
    (limits.threads, limits.max_waiting) = (threads, queue);
    limits
}

pub fn start(threads: usize, queue: usize) -> (Loop, Trace, Pool) {
    let (mut lp, trace) = traced_loop();
    let pool = Pool::new(&mut lp, "db", limits(threads, queue)).unwrap();
    (lp, trace, pool)
}

type Outcome = Result<&'static str, PoolError>;

/// Notes the result, or the error's kind and status.
pub fn noting(trace: &Trace) -> impl FnOnce(&mut Loop, Outcome) + use<> {
    let trace = trace.clone();
    move |lp, result| match result {
        Ok(text) => trace.note(lp, text),
        Err(error) => trace
            .note(lp, format!("{:?}/{}", error.kind(), lastcall::HttpError::from(error).status())),
    }
}

/// Holds a thread until the result is dropped.
pub fn occupy(lp: &mut Loop, trace: &Trace, pool: &Pool) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    pool.run(lp, move |_| released.recv_timeout(PATIENCE).map_or("held", |()| ""), noting(trace));
    release
}

pub fn never(_: &mut ()) -> &'static str {
    panic!("this job must not run")
}

pub fn finish(lp: &mut Loop, trace: &Trace) -> String {
    turn_until(lp, |lp| lp.active_handles().is_empty());
    trace.run(lp)
}

#[test]
fn jobs_run_in_order_and_an_idle_pool_does_not_hold_the_loop() {
    let (mut lp, trace, pool) = start(1, 8);
    for name in ["a", "b", "c"] {
        pool.run(&mut lp, move |_| name, noting(&trace));
    }
    assert_eq!(trace.take(), "");
    assert_eq!(finish(&mut lp, &trace), "a@0 b@0 c@0 exit0@0");
}

#[test]
fn a_full_queue_refuses_at_once_and_a_waiting_job_times_out() {
    let (mut lp, trace, pool) = start(2, 1);
    let held = [(); 2].map(|()| occupy(&mut lp, &trace, &pool));
    pool.run(&mut lp, never, noting(&trace));
    pool.run(&mut lp, never, noting(&trace));
    assert_eq!(trace.take(), "", "only the loop calls back");
    lp.run_for(ms(30_000)).unwrap();
    assert_eq!(trace.take(), "Full/503@0 TimedOut/503@30000");
    drop(held);
    assert_eq!(finish(&mut lp, &trace), "held@30000 held@30000 exit0@30000");
}

#[test]
fn an_abort_drops_waiting_jobs_but_a_running_one_delivers_its_result() {
    let (mut lp, trace, pool) = start(1, 8);
    let (controller, (release, released)) = (AbortController::new(&lp), mpsc::channel());
    let signal = controller.signal();
    pool.run_unless(
        &mut lp,
        &signal,
        move |_| -> &'static str { released.recv().unwrap() },
        noting(&trace),
    );
    pool.run_unless(&mut lp, &signal, never, noting(&trace));
    pool.run(&mut lp, |_| "other", noting(&trace));
    controller.abort(AbortReason::TimedOut);
    pool.run_unless(&mut lp, &signal, never, noting(&trace));
    lp.run_for(ms(0)).unwrap();
    assert_eq!(trace.take(), "Aborted(TimedOut)/503@0 Aborted(TimedOut)/503@0");
    release.send("ran").unwrap();
    assert_eq!(finish(&mut lp, &trace), "ran@0 other@0 exit0@0");
}

#[test]
fn closing_refuses_waiting_and_new_jobs_and_waits_for_running_ones() {
    let (mut lp, trace, pool) = start(1, 8);
    let held = occupy(&mut lp, &trace, &pool);
    pool.run(&mut lp, never, noting(&trace));
    pool.close(&mut lp, trace.noting("closed"));
    pool.run(&mut lp, never, noting(&trace));
    lp.run_for(ms(5)).unwrap();
    drop(held);
    assert_eq!(finish(&mut lp, &trace), "Closed/503@0 Closed/503@0 held@5 closed@5 exit0@5");
    pool.close(&mut lp, trace.noting("again"));
    assert_eq!(trace.run(&mut lp), "again@5 exit0@5");
}

#[test]
fn a_running_job_holds_back_the_closing_of_resources() {
    let (mut lp, trace, pool) = start(1, 8);
    let lifecycle = Lifecycle::new(&mut lp, Config::default()).unwrap();
    let asked = trace.noting("resource");
    lifecycle.on_close("cache", move |lp, closing| {
        asked(lp);
        closing.ok();
    });
    let held = occupy(&mut lp, &trace, &pool);
    lifecycle.shut_down(&mut lp);
    lp.run_for(ms(3000)).unwrap();
    drop(held);
    assert_eq!(finish(&mut lp, &trace), "held@3000 resource@3000 exit0@3000");
}

/// Not `Send`. It tells on which thread it is dropped.
struct Connection(Rc<mpsc::Sender<String>>);

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.send(thread::current().name().unwrap().into()).unwrap();
    }
}

#[test]
fn state_is_opened_until_that_works_and_dropped_on_its_thread_with_the_pool() {
    let ((mut lp, trace), (dropped, drops)) = (traced_loop(), mpsc::channel());
    let tries = Arc::new(AtomicUsize::new(0));
    let counted = tries.clone();
    let open = move || match counted.fetch_add(1, SeqCst) {
        0 => Err("wrong password"),
        _ => Ok(Connection(Rc::new(dropped.clone()))),
    };
    let pool = Pool::with_lazy_state(&mut lp, "db", limits(1, 8), open).unwrap();
    let note = noting(&trace);
    pool.run(
        &mut lp,
        |_| "never",
        |lp, result| {
            let error = result.as_ref().unwrap_err();
            assert_eq!(error.to_string(), "pool db cannot open: wrong password");
            assert_eq!(error.to_http().message(), "pool db cannot open");
            note(lp, result);
        },
    );
    pool.run(&mut lp, |_| "a", noting(&trace));
    pool.run(&mut lp, |_| "b", noting(&trace));
    drop(pool);
    assert_eq!(finish(&mut lp, &trace), "CannotOpen/503@0 a@0 b@0 exit0@0");
    assert_eq!((tries.load(SeqCst), drops.try_iter().collect()), (2, vec!["db-1".to_owned()]));
}

#[test]
fn a_panic_is_fatal_and_the_next_job_gets_fresh_state() {
    let (mut lp, trace) = traced_loop();
    lp.on_fatal(|_, _| {});
    let pool = Pool::with_state(&mut lp, "db", limits(1, 8), || Ok::<_, String>("fresh")).unwrap();
    let spoil = |state: &mut &'static str| -> &'static str {
        *state = "spoilt";
        panic!("half-way")
    };
    pool.run(&mut lp, spoil, noting(&trace));
    pool.run(&mut lp, |state| *state, noting(&trace));
    assert_eq!(finish(&mut lp, &trace), "Panicked/500@0 fresh@0 exit1@0");
}

#[test]
fn a_pool_with_no_threads_is_an_error() {
    let error = Pool::new(&mut traced_loop().0, "db", limits(0, 8)).unwrap_err();
    assert!(error.to_string().contains("at least one thread"), "{error}");
}
