//! Descriptors that are not sockets, on a real terminal.

#![cfg(target_os = "linux")]

#[cfg(feature = "form")]
mod uploads;

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::rc::Rc;

use lastcall::fd::{self, Readable, duplex};
use lastcall::mio::Interest;

use crate::support::pty::Pty;
use crate::support::{assert_has, ms, traced_loop, turn_until};

#[test]
fn a_terminal_is_watched_as_it_is() {
    let ((mut lp, trace), mut pty) = (traced_loop(), Pty::open());
    let notes = trace.clone();
    lp.watch(pty.port, Interest::READABLE, move |lp, id, port, ready| {
        let mut byte = [0];
        assert!(ready.readable && !ready.priority && port.read(&mut byte).unwrap() == 1);
        notes.note(lp, char::from(byte[0]));
        lp.destroy(id);
    })
    .unwrap();
    pty.device.write_all(b"x").unwrap();
    assert_eq!(trace.run(&mut lp), "x@0 exit0@0");
}

#[test]
fn a_priority_event_is_told_apart_from_data() {
    let ((mut lp, trace), mut pty) = (traced_loop(), Pty::open());
    pty.enter_packet_mode();
    let notes = trace.clone();
    lp.watch(pty.device, Interest::PRIORITY, move |lp, id, _, ready| {
        notes.note(lp, ready.priority);
        lp.destroy(id);
    })
    .unwrap();
    pty.port.write_all(b"data").unwrap();
    lp.run_for(ms(0)).unwrap();
    assert_eq!(trace.take(), "");
    Pty::flush(&pty.port);
    assert_eq!(trace.run(&mut lp), "true@0 exit0@0");
}

#[test]
fn a_regular_file_is_refused_with_the_reason() {
    let (mut lp, trace) = traced_loop();
    let file = File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")).unwrap();
    let error = Readable::new(&mut lp, file).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert_has(&error.to_string(), "regular file");
    assert_eq!(trace.run(&mut lp), "exit0@0");
}

#[test]
fn a_quiet_terminal_has_not_ended_and_one_that_hangs_up_has() {
    let ((mut lp, trace), mut pty) = (traced_loop(), Pty::open());
    let (from_port, _) = duplex(&mut lp, pty.port).unwrap();
    let (lines, ended) = (Rc::new(RefCell::new(Vec::new())), trace.noting("ended"));
    let seen = lines.clone();
    from_port.on_line(move |_, _, line| seen.borrow_mut().push(line.to_owned()));
    from_port.on_end(move |lp, _| ended(lp));
    lp.run_for(ms(100)).unwrap();
    pty.device.write_all(b"OK\r\n").unwrap();
    turn_until(&mut lp, |_| *lines.borrow() == ["OK"]);
    lp.run_for(ms(100)).unwrap();
    drop(pty.device);
    assert_eq!(trace.run(&mut lp), "ended@200 exit0@200");
}

#[test]
fn dropped_streams_write_what_is_queued_and_then_let_the_loop_end() {
    let ((mut lp, trace), mut pty) = (traced_loop(), Pty::open());
    let (from_port, to_port) = duplex(&mut lp, pty.port.try_clone().unwrap()).unwrap();
    let sent = Vec::from_iter((0..300_000).map(|n| (n % 251) as u8));
    to_port.write(&sent).unwrap();
    assert!(!to_port.is_writable());
    let closed = trace.clone();
    to_port.on_close(move |lp, result| closed.note(lp, result.is_ok()));
    drop((from_port, to_port));
    let mut received = Vec::new();
    turn_until(&mut lp, |_| {
        let _ = pty.device.read_to_end(&mut received);
        received.len() >= sent.len()
    });
    assert!(received == sent);
    assert_eq!(trace.run(&mut lp), "true@0 exit0@0");
}

#[test]
fn a_device_is_opened_by_its_path_and_a_missing_one_is_named() {
    let ((mut lp, _), mut pty) = (traced_loop(), Pty::open());
    let path = fs::read_link(format!("/proc/self/fd/{}", pty.port.as_raw_fd())).unwrap();
    fd::open(&mut lp, path).unwrap().1.write("AT").unwrap();
    let mut received = Vec::new();
    turn_until(&mut lp, |_| {
        let _ = pty.device.read_to_end(&mut received);
        received == b"AT"
    });
    let error = fd::open(&mut lp, "/dev/no-such-tty").unwrap_err();
    assert_has(&error.to_string(), "cannot open /dev/no-such-tty: ");
}

#[test]
fn unreferenced_streams_do_not_hold_the_loop() {
    let ((mut lp, trace), pty) = (traced_loop(), Pty::open());
    let (from_port, to_port) = duplex(&mut lp, pty.port).unwrap();
    from_port.on_data(|_, _, _| {});
    assert_eq!(lp.active_handles().len(), 2);
    from_port.unref(&mut lp);
    to_port.unref(&mut lp);
    assert_eq!(trace.run(&mut lp), "exit0@0");
}

#[test]
fn after_a_panic_in_its_listener_a_port_is_closed_unless_someone_can_still_listen() {
    for is_shared in [false, true] {
        let ((mut lp, trace), mut pty) = (traced_loop(), Pty::open());
        let (from_port, _) = duplex(&mut lp, pty.port).unwrap();
        let (panics, ended) = (trace.noting("panic"), trace.noting("ended"));
        lp.on_fatal(move |lp, _| panics(lp));
        from_port.on_line(|_, _, _| panic!("on purpose"));
        from_port.on_end(move |lp, _| ended(lp));
        let kept = is_shared.then_some(from_port);
        pty.device.write_all(b"first\n").unwrap();
        let mut story = String::new();
        turn_until(&mut lp, |_| {
            story += &trace.take();
            story.contains("panic")
        });
        if let Some(from_port) = kept {
            let notes = trace.clone();
            from_port.on_line(move |lp, from_port, line| {
                notes.note(lp, line);
                from_port.destroy();
            });
            pty.device.write_all(b"second\n").unwrap();
        }
        turn_until(&mut lp, |_| {
            story += &trace.take();
            story.contains("ended")
        });
        assert_eq!(story.contains("second"), is_shared);
        assert_eq!(trace.run(&mut lp), "exit1@0");
    }
}

#[test]
fn an_open_descriptor_holds_the_drain_and_half_a_line_is_no_line() {
    let mut app = crate::support::app::App::new(&[]);
    let (ours, mut theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    let (input, _) = duplex(&mut app.lp, ours).unwrap();
    let (for_lines, for_end) = (app.trace.clone(), app.trace.clone());
    input.on_line(move |lp, _, line| for_lines.note(lp, line));
    input.on_end(move |lp, ended| for_end.note(lp, ended.unwrap_err()));
    app.resource("database", std::time::Duration::ZERO);
    app.begin();
    app.advance(100);
    theirs.write_all(b"t=21.5\nt=2").unwrap();
    drop(theirs);
    let story = app.run();
    let order = ["t=21.5", "in the middle of a line", "database"].map(|it| story.find(it));
    assert!(
        order[0].is_some() && order.is_sorted() && story.matches("t=2").count() == 1,
        "{story}"
    );
}
