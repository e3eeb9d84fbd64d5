//! Two lastcall processes on one listener, as `docs/deploying.md` has them. The test holds the listener
//! and passes it to both, as systemd does.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};
use std::{iter, thread};

use process_rig::{Process, Signal};
use ureq::Agent;

const PATIENCE: Duration = Duration::from_secs(30);
const CLIENTS: usize = 8;
/// How many answers show that the load is under way.
const ANSWERS: usize = 200;
/// Passes stdin on as the one socket of socket activation.
const ACTIVATE: &str = r#"LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" 3<&0 </dev/null"#;

/// Only the process with a route can answer for it, which tells a client who has accepted it.
fn start(listener: &TcpListener, routes: &str) -> Process {
    let mut command = Command::new("sh");
    command.args(["-c", ACTIVATE, env!("CARGO_BIN_EXE_lastcall-app")]).env("ROUTES", routes);
    // A loaded machine can hold a client back for longer than the default grace.
    command.env("IDLE_GRACE_MS", "3000");
    let socket = OwnedFd::from(listener.try_clone().unwrap());
    let process = Process::spawn_with(&mut command, socket.into(), |_| {}).unwrap();
    assert_eq!(process.log.wait_for_address(PATIENCE).unwrap(), listener.local_addr().unwrap());
    process
}

fn stop(process: &Process) {
    process.child.signal(Signal::TERM).unwrap();
    assert_eq!(process.wait(PATIENCE).unwrap().status.code(), Some(0), "{}", process.log.tail());
}

/// ureq sends no request twice, so a loss or a refusal is a panic.
fn keep_asking(url: &str, connection: &str, statuses: SyncSender<u16>, is_over: &AtomicBool) {
    let config = Agent::config_builder().http_status_as_error(false).proxy(None);
    let client: Agent = config.timeout_global(Some(PATIENCE)).build().into();
    while !is_over.load(Ordering::Relaxed) {
        let mut response = client.get(url).header("Connection", connection).call().unwrap();
        response.body_mut().read_to_string().unwrap();
        // Only while the test is waiting for answers.
        let _ = statuses.try_send(response.status().as_u16());
    }
}

#[test]
fn both_get_connections_and_each_can_be_replaced_under_load_with_no_loss() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/api/v1/resource0/42", listener.local_addr().unwrap());
    let (first, second) = (start(&listener, "1"), start(&listener, "0"));
    let (sender, statuses) = mpsc::sync_channel(0);
    let is_over = AtomicBool::new(false);
    let await_answers = |status: u16| {
        let began = Instant::now();
        let answers =
            iter::from_fn(|| statuses.recv_timeout(PATIENCE.checked_sub(began.elapsed())?).ok());
        answers.filter(|&it| it == status).take(ANSWERS).count() == ANSWERS
    };

    thread::scope(|scope| {
        for connection in ["keep-alive", "close"].repeat(CLIENTS / 2) {
            let (url, sender, is_over) = (&url, sender.clone(), &is_over);
            scope.spawn(move || keep_asking(url, connection, sender, is_over));
        }
        // Owned here, so that a failure ends the servers, and with them the clients.
        let (listener, first, second) = (listener, first, second);
        assert!(await_answers(200) && await_answers(404), "both answer");
        stop(&first);
        assert!(await_answers(404), "the second serves alone");
        let third = start(&listener, "1");
        stop(&second);
        assert!(await_answers(200), "a new one serves alone");
        is_over.store(true, Ordering::Relaxed);
        // Requests are still in flight, so it must outlive the clients.
        third
    });
}
