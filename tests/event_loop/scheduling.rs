//! Phases, timers, immediates, and what keeps the loop alive.

use std::io::Write;
use std::time::{Duration, Instant};

use lastcall::mio::{Interest, net::UnixStream};
use lastcall::{AbortController, AbortReason, HandleKind, Loop};

use crate::support::{HOUR, ms, traced_loop};

#[test]
fn a_turn_is_io_then_immediates_then_close_callbacks_then_timers() {
    let (mut lp, trace) = traced_loop();
    lp.set_timeout(ms(0), trace.noting("timer"));
    let (controller, closed) = (AbortController::new(&lp), trace.noting("close"));
    controller.signal().on_abort(move |lp, _| closed(lp));
    controller.abort(AbortReason::Cancelled);
    lp.set_immediate(trace.noting("immediate"));
    let ((ours, mut theirs), io) = (UnixStream::pair().unwrap(), trace.noting("io"));
    let source = lp.register(ours, Interest::READABLE, move |lp, _, _, _| io(lp)).unwrap();
    lp.unref(source);
    theirs.write_all(b"x").unwrap();

    assert_eq!(trace.take(), "", "only the loop calls back");
    assert_eq!(trace.run(&mut lp), "io@0 immediate@0 close@0 timer@0 exit0@0");
}

#[test]
fn timers_run_by_time_and_then_in_the_order_set() {
    let (mut lp, trace) = traced_loop();
    for (delay, name) in [(30, "d"), (10, "a"), (20, "c"), (10, "b")] {
        lp.set_timeout(ms(delay), trace.noting(name));
    }
    assert_eq!(trace.run(&mut lp), "a@10 b@10 c@20 d@30 exit0@30");
}

#[test]
fn a_timer_can_clear_one_that_is_due_with_it() {
    let (mut lp, trace) = traced_loop();
    let (tell, told) = std::sync::mpsc::channel();
    lp.set_timeout(ms(5), move |lp| lp.clear_timeout(told.recv().unwrap()));
    tell.send(lp.set_timeout(ms(5), trace.noting("cleared"))).unwrap();
    assert_eq!(trace.run(&mut lp), "exit0@5");
}

#[test]
fn a_timer_set_by_a_timer_waits_a_turn() {
    let (mut lp, trace) = traced_loop();
    let (timer, immediate) = (trace.noting("timer"), trace.noting("immediate"));
    lp.set_timeout(ms(1), |lp| {
        lp.set_timeout(ms(0), timer);
        lp.set_immediate(immediate);
    });
    assert_eq!(trace.run(&mut lp), "immediate@1 timer@1 exit0@1");
}

#[test]
fn an_immediate_set_by_an_immediate_waits_a_turn() {
    let (mut lp, trace) = traced_loop();
    let second = trace.noting("second");
    lp.set_immediate(|lp| _ = lp.set_immediate(second));
    let cleared = lp.set_immediate(trace.noting("cleared"));
    lp.clear_immediate(cleared);
    lp.set_timeout(ms(0), trace.noting("timer"));
    assert_eq!(trace.run(&mut lp), "timer@0 second@0 exit0@0");
}

#[test]
fn an_interval_repeats_until_it_clears_itself_and_takes_at_least_a_millisecond() {
    for (period, expected) in [(10, "t@10 t@20 t@30 exit0@30"), (0, "t@1 t@2 t@3 exit0@3")] {
        let (mut lp, trace) = traced_loop();
        let (tick, mut left) = (trace.noting("t"), 3);
        lp.set_interval(ms(period), move |lp, id| {
            tick(lp);
            left -= 1;
            if left == 0 {
                lp.clear_interval(id);
            }
        });
        assert_eq!(trace.run(&mut lp), expected);
    }
}

#[test]
fn an_unreferenced_timer_runs_only_while_something_else_holds_the_loop() {
    let (mut lp, trace) = traced_loop();
    for (delay, name) in [(ms(5), "early"), (HOUR, "late"), (Duration::MAX, "never")] {
        let timer = lp.set_timeout(delay, trace.noting(name));
        lp.unref(timer);
    }
    lp.set_timeout(ms(10), trace.noting("held"));
    assert_eq!(trace.run(&mut lp), "early@5 held@10 exit0@10");
}

#[test]
fn references_are_a_switch_and_not_a_count() {
    let (mut lp, trace) = traced_loop();
    let timer = lp.set_timeout(ms(5), trace.noting("timer"));
    lp.add_ref(timer);
    lp.unref(timer);
    assert!(!lp.has_ref(timer));
    assert_eq!(trace.run(&mut lp), "exit0@0");
    lp.unref(timer);
    lp.add_ref(timer);
    assert_eq!(trace.run(&mut lp), "timer@5 exit0@5");
}

#[test]
fn a_stale_id_does_not_reach_the_handle_that_took_its_place() {
    let (mut lp, trace) = traced_loop();
    let stale = lp.set_timeout(ms(1), |_| {});
    lp.run().unwrap();
    lp.set_timeout(ms(1), trace.noting("new"));
    assert!(!lp.has_ref(stale));
    lp.set_label(stale, "stale");
    lp.unref(stale);
    lp.destroy(stale);
    assert_ne!(lp.active_handles()[0].label, "stale");
    assert_eq!(trace.run(&mut lp), "new@2 exit0@2");
}

#[test]
fn active_handles_are_the_referenced_ones_by_label_or_by_origin() {
    let (mut lp, _) = traced_loop();
    let (_, line) = (lp.set_timeout(HOUR, |_| {}), line!());
    let (named, hidden) = (lp.set_immediate(|_| {}), lp.set_timeout(HOUR, |_| {}));
    lp.set_label(named, "warm-up");
    lp.unref(hidden);
    let _guard = lp.guard("job 7");

    let active = lp.active_handles();
    let active: Vec<_> = active.iter().map(|it| (it.kind, it.label.as_str())).collect();
    let origin = format!("timeout from {}:{line}", file!());
    let (timer, immediate) = ((HandleKind::Timer, &*origin), (HandleKind::Immediate, "warm-up"));
    assert_eq!(active, [timer, immediate, (HandleKind::Guard, "job 7")]);
}

#[test]
fn run_for_includes_its_last_instant_and_ignores_liveness() {
    let (mut lp, trace) = traced_loop();
    let tick = trace.noting("t");
    let interval = lp.set_interval(ms(10), move |lp, _| tick(lp));
    lp.unref(interval);
    lp.run_for(ms(20)).unwrap();
    assert_eq!(trace.take(), "t@10 t@20");
    lp.run_for(ms(9)).unwrap();
    assert_eq!(trace.run(&mut lp), "exit0@29");
}

#[test]
fn on_the_system_clock_a_timer_is_never_early() {
    let (mut lp, began) = (Loop::new().unwrap(), Instant::now());
    lp.set_timeout(ms(15), |lp| lp.set_exit_code(7));
    assert_eq!(lp.run().unwrap().code(), 7);
    assert!(began.elapsed() >= ms(15));
}
