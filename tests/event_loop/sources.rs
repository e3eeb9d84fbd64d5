//! The application's own mio sources, and channels from other threads.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::rc::Rc;
use std::sync::mpsc::{self, TrySendError};
use std::thread;

use lastcall::mio::{Interest, net::UnixStream};
use lastcall::{Loop, Sender};

use crate::support::{ms, traced_loop};

#[test]
fn a_source_that_stops_early_can_resume_and_closing_it_closes_its_socket() {
    let (mut lp, trace) = traced_loop();
    let ((ours, mut theirs), notes) = (UnixStream::pair().unwrap(), trace.clone());
    let registered = lp.register(ours, Interest::READABLE, move |lp, id, socket, ready| {
        let mut byte = [0];
        socket.read_exact(&mut byte).unwrap();
        notes.note(lp, format_args!("{}:{}", char::from(byte[0]), ready.readable));
        if byte == *b"c" { lp.destroy(id) } else { lp.resume(id) }
    });
    theirs.write_all(b"abc").unwrap();
    assert_eq!(trace.run(&mut lp), "a:true@0 b:false@0 c:false@0 exit0@0");
    assert_eq!(theirs.read(&mut [0]).unwrap(), 0);

    lp.resume(registered.unwrap());
    assert_eq!(trace.run(&mut lp), "exit0@0");
}

#[test]
fn resuming_twice_in_a_turn_is_one_call() {
    let (mut lp, trace) = traced_loop();
    let ((ours, _theirs), called) = (UnixStream::pair().unwrap(), trace.noting("called"));
    let source = lp.register(ours, Interest::READABLE, move |lp, _, _, _| called(lp)).unwrap();
    lp.resume(source);
    lp.resume(source);
    lp.run_for(ms(0)).unwrap();
    assert_eq!(trace.take(), "called@0");
}

#[test]
fn a_source_is_put_back_after_a_panic_and_hears_of_a_hang_up() {
    let (mut lp, trace) = traced_loop();
    lp.on_fatal(|_, _| {});
    let ((ours, theirs), hung_up) = (UnixStream::pair().unwrap(), trace.noting("hung-up"));
    let source = lp.register(ours, Interest::READABLE, move |lp, id, _, ready| {
        assert!(ready.hung_up && ready.readable);
        hung_up(lp);
        lp.destroy(id);
    });
    lp.resume(source.unwrap());
    lp.set_timeout(ms(5), |_| drop(theirs));
    assert_eq!(trace.run(&mut lp), "hung-up@5 exit1@5");
}

#[test]
fn a_source_closed_by_another_misses_its_event_of_the_same_turn() {
    let (mut lp, trace) = traced_loop();
    let (one, other) = UnixStream::pair().unwrap();
    for socket in [one, other] {
        let called = trace.noting("called");
        let close_both = lp.register(socket, Interest::WRITABLE, move |lp, _, _, _| {
            called(lp);
            lp.active_handles().into_iter().for_each(|active| lp.destroy(active.handle));
        });
        close_both.unwrap();
    }
    assert_eq!(trace.run(&mut lp), "called@0 exit0@0");
}

#[test]
fn a_channel_delivers_in_order_and_holds_the_loop_until_its_senders_are_gone() {
    let (mut lp, (seen, received)) = (Loop::new().unwrap(), mpsc::channel());
    let (sender, _) = lp.channel(4, move |_, number: u32| seen.send(number).unwrap()).unwrap();
    let clone = sender.clone();
    drop(sender);
    thread::spawn(move || (0..1000).try_for_each(|number| clone.send(number)));
    lp.run().unwrap();
    assert!(received.try_iter().eq(0..1000));
}

#[test]
fn a_full_or_closed_channel_hands_the_message_back() {
    let (mut lp, trace) = traced_loop();
    let notes = trace.clone();
    let (sender, channel) = lp.channel(0, move |lp, text: &str| notes.note(lp, text)).unwrap();
    assert_eq!(sender.try_send("a"), Ok(()));
    assert_eq!(sender.try_send("b"), Err(TrySendError::Full("b")));
    lp.run_for(ms(1)).unwrap();
    sender.try_send("c").unwrap();
    lp.destroy(channel);
    assert_eq!(trace.run(&mut lp), "a@0 exit0@1");
    assert_eq!(sender.try_send("d"), Err(TrySendError::Disconnected("d")));
}

#[test]
fn a_channel_that_never_empties_gets_no_more_of_each_turn_as_time_goes_on() {
    fn count_each_turn(lp: &mut Loop, counts: Rc<RefCell<Vec<usize>>>) {
        counts.borrow_mut().push(0);
        if counts.borrow().len() > 10 {
            return lp.stop();
        }
        lp.set_immediate(|lp| count_each_turn(lp, counts));
    }
    struct Echo(Sender<Echo>);

    let (mut lp, _) = traced_loop();
    let counts = Rc::new(RefCell::new(Vec::new()));
    count_each_turn(&mut lp, counts.clone());
    let counting = counts.clone();
    let channel = lp.channel(1, move |_, Echo(sender)| {
        *counting.borrow_mut().last_mut().unwrap() += 1;
        sender.try_send(Echo(sender.clone())).unwrap();
    });
    let (sender, _) = channel.unwrap();
    sender.try_send(Echo(sender.clone())).unwrap();
    lp.run().unwrap();
    let counts = counts.borrow();
    assert!(counts[1] > 0 && counts[9] == counts[1], "{counts:?}");
}
