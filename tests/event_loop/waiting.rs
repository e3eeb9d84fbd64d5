//! The callback queue, latches, one-shots and wait queues.

use std::rc::Rc;

use lastcall::wait::{Latch, OneShot, WaitQueue};
use lastcall::{AbortController, AbortReason, AbortSignal, Loop};

use crate::support::{Trace, ms, traced_loop};

#[test]
fn a_deferred_callback_runs_between_immediates_and_timers() {
    let (mut lp, trace) = traced_loop();
    lp.set_timeout(ms(0), trace.noting("timer"));
    lp.callback_queue().clone().defer(trace.noting("deferred"));
    lp.set_immediate(trace.noting("immediate"));
    assert_eq!(trace.run(&mut lp), "immediate@0 deferred@0 timer@0 exit0@0");
}

#[test]
fn a_callback_for_a_loop_that_is_gone_is_dropped() {
    let (queue, held) = (Loop::new().unwrap().callback_queue().clone(), Rc::new(()));
    let captured = held.clone();
    queue.defer(move |_| drop(captured));
    assert_eq!(Rc::strong_count(&held), 1);
}

#[test]
fn a_latch_keeps_its_first_value_for_early_and_late_listeners() {
    let (mut lp, trace) = traced_loop();
    let latch = Latch::new(lp.callback_queue());
    let listen = |name: &'static str| {
        let trace = trace.clone();
        latch.on_open(move |lp, value: u8| trace.note(lp, format_args!("{name}:{value}")))
    };
    listen("early");
    let removed = listen("removed");
    assert_eq!(latch.value(), None);
    latch.open(1);
    latch.open(2);
    latch.remove_listener(removed);
    listen("late");
    assert_eq!((latch.value(), &*trace.take()), (Some(&1), ""));
    assert_eq!(trace.run(&mut lp), "early:1@0 late:1@0 exit0@0");
}

#[test]
fn a_one_shot_answers_once_whether_it_is_sent_or_dropped() {
    let (mut lp, trace) = traced_loop();
    let [sent, dropped] = [trace.clone(), trace.clone()].map(|trace| {
        OneShot::new(lp.callback_queue(), move |lp, it| trace.note(lp, format_args!("{it:?}")))
    });
    sent.send(7);
    lp.set_timeout(ms(5), |_| drop(dropped));
    assert_eq!(trace.run(&mut lp), "Some(7)@0 None@5 exit0@5");
}

fn join(
    queue: &WaitQueue<char>,
    lp: &mut Loop,
    trace: &Trace,
    item: char,
    signal: Option<&AbortSignal>,
) {
    let trace = trace.clone();
    queue.push(lp, item, signal, move |lp, item, why| {
        trace.note(lp, format_args!("{item}:{why:?}"))
    });
}

#[test]
fn a_wait_ends_with_a_turn_or_with_the_reason_for_none() {
    let (mut lp, trace) = traced_loop();
    let (queue, controller) = (WaitQueue::new("a wait", 3, ms(50)), AbortController::new(&lp));
    join(&queue, &mut lp, &trace, 'a', Some(&controller.signal()));
    "bcd".chars().for_each(|item| join(&queue, &mut lp, &trace, item, None));
    assert!(queue.is_full());
    // Its listener has not run yet.
    controller.abort(AbortReason::Cancelled);
    assert_eq!((queue.pop(&mut lp), queue.len()), (Some('b'), 1));
    assert_eq!(lp.active_handles()[0].label, "a wait");
    assert_eq!(trace.run(&mut lp), "d:Full@0 a:Aborted(Cancelled)@0 c:TimedOut@50 exit0@50");
    assert!(queue.is_empty());
}
