//! A child's life: its start, its pipes, its signals and its end.

use std::cell::Cell;
use std::io::{ErrorKind, Write};
use std::net::{Shutdown, TcpStream};
use std::process::{Command, Stdio};
use std::rc::Rc;

use lastcall::child::Child;
use lastcall::testing::TestClient;
use lastcall::{Handler, Loop, PanicPolicy, Plan, Server, Signal, WriteError, handler};

use crate::support::{assert_has, ms, traced_loop, turn_until};
use crate::{Story, describe, is_gone, shell};

fn has_exited(child: &Child) -> impl Fn(&Loop) -> bool + use<> {
    let has_exited = Rc::new(Cell::new(false));
    let flag = has_exited.clone();
    child.on_exit(move |_, _| flag.set(true));
    move |_| has_exited.get()
}

#[test]
fn the_loop_runs_until_a_child_has_closed_and_then_no_zombie_is_left() {
    let mut lp = Loop::new().unwrap();
    let child = shell(&mut lp, "sort; printf last; exit 3");
    child.stdin().write("pear\napple\n").unwrap();
    child.stdin().end();
    let story = Story::of(&child);
    assert_eq!(lp.run().unwrap().code(), 0);
    assert_eq!(story.0.take(), ["apple", "pear", "last", "exit 3"]);
    assert!(is_gone(&child) && !child.kill(Signal::KILL));
}

#[test]
fn each_of_many_children_gets_its_own_status_and_a_strangers_is_left_alone() {
    let mut stranger = Command::new("/bin/sh").args(["-c", "exit 99"]).spawn().unwrap();
    let mut lp = Loop::new().unwrap();
    let stories = Vec::from_iter((0..30).map(|n| Story::of(&shell(&mut lp, &format!("exit {n}")))));
    lp.run().unwrap();
    (0..30).for_each(|n| assert_eq!(stories[n].0.take(), [format!("exit {n}")]));
    assert_eq!(stranger.wait().unwrap().code(), Some(99));
}

#[test]
fn a_program_that_cannot_start_is_named_and_holds_nothing() {
    let (mut lp, trace) = traced_loop();
    let error = Child::spawn(&mut lp, &mut Command::new("/no/updater")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_has(&error.to_string(), "cannot start /no/updater: ");
    assert_eq!(trace.run(&mut lp), "exit0@0");
}

#[test]
fn stderr_is_a_stream_of_its_own_and_output_that_nobody_hears_does_not_hold_the_close() {
    let (mut lp, story) = (Loop::new().unwrap(), Story::default());
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r"echo out; printf 'bad \377\n' >&2"]);
    let child = Child::spawn(&mut lp, command.stdout(Stdio::piped()).stderr(Stdio::piped()));
    let (child, for_lines, for_close) = (child.unwrap(), story.clone(), story.clone());
    child.stderr().on_line(move |_, _, line| for_lines.add(line));
    child.on_close(move |_, status| for_close.add(&describe(status)));
    story.expect(&mut lp, &["bad \u{fffd}", "exit 0"]);
}

#[test]
fn a_child_that_does_not_read_fills_its_stdin_and_closing_that_is_a_broken_pipe() {
    let (mut lp, _) = traced_loop();
    let child =
        shell(&mut lp, "trap 'exec sleep 60 <&-' USR1; echo up; while :; do sleep 0.01; done 2>&-");
    let story = Story::of(&child);
    story.expect(&mut lp, &["up"]);
    let mut taken = 0;
    while child.stdin().write([0; 4096]).is_ok() {
        taken += 4096;
        assert!(taken < 4 << 20, "the queue has no bound");
        lp.run_for(ms(0)).unwrap();
    }
    assert_eq!(child.stdin().write("x"), Err(WriteError::Full));
    let (for_close, for_room) = (story.clone(), story.clone());
    child.stdin().on_close(move |_, end| for_close.add(&format!("{:?}", end.unwrap_err().kind())));
    child.stdin().on_writable(move |_, stdin| for_room.add(&format!("{:?}", stdin.write("x"))));
    child.kill(Signal::USR1);
    story.expect(&mut lp, &["BrokenPipe", "Err(Closed)"]);
    assert!(child.kill(Signal::TERM));
    story.expect(&mut lp, &["signal 15"]);
}

#[test]
fn a_pause_holds_the_next_line_and_the_close_however_long_ago_the_child_exited() {
    let (mut lp, _) = traced_loop();
    let child = shell(&mut lp, "printf 'a\nb\n'");
    let story = Story::of(&child);
    let lines = story.clone();
    child.stdout().on_line(move |_, stdout, line| {
        lines.add(line);
        stdout.pause();
    });
    turn_until(&mut lp, has_exited(&child));
    for line in ["a", "b"] {
        lp.run_for(ms(60_000)).unwrap();
        assert_eq!(story.0.take(), [line]);
        child.stdout().resume();
    }
    story.expect(&mut lp, &["exit 0"]);
}

#[test]
fn a_grandchild_that_holds_the_pipes_puts_off_the_close_by_a_second() {
    let (mut lp, _) = traced_loop();
    // It waits for its input, and then for SIGPIPE.
    let script = "exec 3<&0; (read _ <&3; while echo late; do sleep 0.01; done) & echo own";
    let child = shell(&mut lp, script);
    let story = Story::of(&child);
    story.expect(&mut lp, &["own", "late"]);
    lp.run_for(ms(999)).unwrap();
    assert!(!lp.active_handles().is_empty());
    lp.run_for(ms(1)).unwrap();
    while story.next(&mut lp) != "exit 0" {}
    assert_eq!(lp.run().unwrap().code(), 0);
}

#[test]
fn a_grandchild_that_never_stops_writing_does_not_hold_the_close() {
    let mut lp = Loop::new().unwrap();
    let child = shell(&mut lp, "yes &");
    let story = Story::of(&child);
    child.stdout().on_data(|_, _, _| {});
    story.expect(&mut lp, &["exit 0"]);
}

#[test]
fn a_kill_reaches_what_the_child_has_started() {
    let (mut lp, _) = traced_loop();
    let child = shell(&mut lp, "(echo up; exec sleep 60) & wait");
    let story = Story::of(&child);
    story.expect(&mut lp, &["up"]);
    assert!(child.kill(Signal::KILL));
    // No time passes, so this needs the grandchild's end of the pipe to have closed.
    story.expect(&mut lp, &["signal 9"]);
    assert!(lp.on_signal(Signal::KILL, |_| {}).is_err());
}

#[test]
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn a_child_has_its_own_process_group_and_neither_a_blocked_signal_nor_an_ignored_sigpipe() {
    // SAFETY: all zeroes is a valid set. It changes only this test's thread.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, libc::SIGUSR2);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
    let mut lp = Loop::new().unwrap();
    let mut command = Command::new("grep");
    command.args(["-E", "^(NSpgid|SigBlk|SigIgn)", "/proc/self/status"]).stdout(Stdio::piped());
    let child = Child::spawn(&mut lp, &mut command).unwrap();
    let story = Story::of(&child);
    let mut field = || story.next(&mut lp).rsplit('\t').next().unwrap().to_owned();
    assert_eq!(field(), child.pid().to_string());
    assert_eq!(field(), "0".repeat(16));
    assert_eq!(u64::from_str_radix(&field(), 16).unwrap() & 1 << (libc::SIGPIPE - 1), 0);
}

#[test]
#[allow(unsafe_code)]
fn a_child_that_other_code_has_reaped_is_never_signalled_and_still_closes() {
    let (mut lp, _) = traced_loop();
    let child = shell(&mut lp, "exit 0");
    // SAFETY: the null pointer is allowed.
    let reaped = unsafe { libc::waitpid(child.pid() as i32, std::ptr::null_mut(), 0) };
    assert_eq!(reaped, child.pid() as i32);
    assert!(!child.kill(Signal::TERM));
    Story::of(&child).expect(&mut lp, &["other code has reaped the child"]);
}

#[test]
fn a_dropped_loop_kills_and_reaps_a_referenced_child_and_leaves_the_other() {
    let (mut lp, trace) = traced_loop();
    let [held, free] = ["exec sleep 60"; 2].map(|script| shell(&mut lp, script));
    held.unref(&mut lp);
    free.unref(&mut lp);
    assert_eq!(trace.run(&mut lp), "exit0@0");
    held.add_ref(&mut lp);
    drop(lp);
    assert!(!held.kill(Signal::KILL) && is_gone(&held));
    assert!(free.kill(Signal::KILL));
}

#[test]
fn a_panic_in_a_listener_can_fail_only_its_request_while_the_child_finishes() {
    let (mut lp, story) = (Loop::new().unwrap(), Story::default());
    let for_close = story.clone();
    let route = handler(move |lp, _, res| {
        let (child, story) = (shell(lp, "seq 100000"), for_close.clone());
        child.stdout().on_line(|_, _, _| panic!("as asked"));
        child.on_close(move |_, status| {
            story.add(&describe(status));
            res.end();
        });
    });
    let client = TestClient::new(&mut lp, route.panic_policy(PanicPolicy::FailRequest)).unwrap();
    assert_eq!(client.get(&mut lp, "/").unwrap().status(), 500);
    story.expect(&mut lp, &["exit 0"]);
    assert_eq!(lp.run().unwrap().code(), 0);
}

#[test]
fn an_upload_that_is_cut_short_never_looks_to_the_child_like_a_whole_one() {
    let (mut lp, _) = traced_loop();
    let child = shell(&mut lp, "head -n 1; cat; echo whole");
    let story = Story::of(&child);
    let route = handler(move |_, _, res| {
        let (body, updater) = (res.request_body(), child.clone());
        child.stdin().pipe_from(&body, move |_, _| _ = updater.kill(Signal::TERM));
        child.on_close(|_, _| res.end());
    });
    let server = Server::listen(&mut lp, "127.0.0.1:0", route.with_plan(Plan::stream())).unwrap();
    let mut client = TcpStream::connect(server.local_addrs(&lp)[0]).unwrap();
    client.write_all(b"PUT / HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\nbegun\n").unwrap();
    story.expect(&mut lp, &["begun"]);
    client.shutdown(Shutdown::Write).unwrap();
    story.expect(&mut lp, &["signal 15"]);
}
