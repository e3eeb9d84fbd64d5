//! Abort signals.

use lastcall::{AbortController, AbortListener, AbortReason, AbortSignal};

use crate::support::{HOUR, Trace, ms, traced_loop};

fn listen(signal: &AbortSignal, trace: &Trace, name: &'static str) -> AbortListener {
    let trace = trace.clone();
    signal.on_abort(move |lp, reason| trace.note(lp, format_args!("{name}:{reason:?}")))
}

#[test]
fn a_signal_fires_once_and_tells_early_and_late_listeners_from_the_loop() {
    let (mut lp, trace) = traced_loop();
    let controller = AbortController::new(&lp);
    let signal = controller.signal();
    listen(&signal, &trace, "early");
    let removed = listen(&signal, &trace, "removed");
    assert!(!signal.is_aborted());
    controller.abort(AbortReason::Cancelled);
    controller.abort(AbortReason::Shutdown);
    signal.remove_listener(removed);
    assert_eq!((signal.reason(), &*trace.take()), (Some(AbortReason::Cancelled), ""));
    assert_eq!(trace.run(&mut lp), "early:Cancelled@0 exit0@0");
    listen(&signal, &trace, "late");
    assert_eq!(trace.run(&mut lp), "late:Cancelled@0 exit0@0");
}

#[test]
fn a_timeout_fires_on_time_but_does_not_hold_the_loop() {
    let (mut lp, trace) = traced_loop();
    listen(&AbortSignal::timeout(&mut lp, ms(5)), &trace, "soon");
    listen(&AbortSignal::timeout(&mut lp, HOUR), &trace, "never");
    lp.set_timeout(ms(10), |_| {});
    assert_eq!(trace.run(&mut lp), "soon:TimedOut@5 exit0@10");
}

#[test]
fn any_fires_with_the_first_even_if_that_has_fired_already() {
    let (mut lp, trace) = traced_loop();
    let (controller, timeout) = (AbortController::new(&lp), AbortSignal::timeout(&mut lp, ms(5)));
    let both = [controller.signal(), timeout];
    listen(&AbortSignal::any(&lp, &both), &trace, "any");
    lp.run_for(ms(9)).unwrap();
    assert_eq!(AbortSignal::any(&lp, &both).reason(), Some(AbortReason::TimedOut));
    controller.abort(AbortReason::Cancelled);
    assert_eq!(trace.run(&mut lp), "any:TimedOut@5 exit0@9");
}

#[test]
fn followers_that_are_held_or_heard_outlast_many_that_are_not() {
    let (mut lp, trace) = traced_loop();
    let leader = AbortController::new(&lp);
    let follow = |signal: AbortSignal| AbortSignal::any(&lp, [&signal]);
    let held = follow(follow(leader.signal()));
    listen(&follow(follow(leader.signal())), &trace, "heard");
    (0..100).for_each(|_| drop(follow(leader.signal())));
    leader.abort(AbortReason::Shutdown);
    assert!(held.is_aborted());
    assert_eq!(trace.run(&mut lp), "heard:Shutdown@0 exit0@0");
}

#[test]
fn a_listener_that_panics_does_not_silence_the_next() {
    let (mut lp, trace) = traced_loop();
    let signal = AbortSignal::timeout(&mut lp, ms(5));
    signal.on_abort(|_, _| panic!("oops"));
    listen(&signal, &trace, "next");
    lp.set_timeout(HOUR, |_| {});
    assert_eq!(trace.run(&mut lp), "next:TimedOut@5 exit1@5");
}

#[test]
fn a_timeout_that_only_a_follower_is_left_of_still_fires() {
    let (mut lp, trace) = traced_loop();
    let timeouts = [ms(5), ms(7)].map(|delay| AbortSignal::timeout(&mut lp, delay));
    let held = AbortSignal::any(&lp, [&timeouts[0]]);
    listen(&AbortSignal::any(&lp, [&timeouts[1]]), &trace, "heard");
    drop(AbortSignal::any(&lp, &timeouts));
    drop(timeouts);
    lp.run_for(ms(9)).unwrap();
    assert_eq!((held.reason(), &*trace.take()), (Some(AbortReason::TimedOut), "heard:TimedOut@7"));
}

#[test]
fn the_end_of_a_very_long_chain_fires() {
    let (lp, _) = traced_loop();
    let first = AbortController::new(&lp);
    let last = (0..100_000).fold(first.signal(), |signal, _| AbortSignal::any(&lp, [&signal]));
    first.abort(AbortReason::Shutdown);
    assert_eq!(last.reason(), Some(AbortReason::Shutdown));
}
