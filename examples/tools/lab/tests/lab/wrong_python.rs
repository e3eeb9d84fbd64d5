//! Wrong servers, each made by replacing some text in the Python solution.

use std::fs;

macro_rules! faults {
    ($($name:ident in $stage:literal: [$($right:expr => $wrong:expr),+]
        fails $check:literal $(, says $words:literal)*;)*) => {
        pub const CHECKS: &[&str] = &[$($check),*];

        $(#[test]
        #[ignore = "needs python3"]
        fn $name() {
            let parts = [concat!("FAIL ", $check) $(, $words)*];
            with_changes(&[$(($right, $wrong)),+], |it| crate::expect_caught(it, $stage, &parts));
        })*
    };
}

const IMPORT: &str = "import time";
const THREADS: &str = "import time, threading";
const POLL: &str = "select(self.time_to_next())";
const WAKEUP: &str = "signal.set_wakeup_fd(self.signal_writer.fileno())";
const HANDLER: &str = "lambda *_: None";
const SETS_A_FLAG: &str = "lambda *_: self.loop.set_timer('signal', 0, self.drain)";
const IS_ALIVE: &str = "while self.listening or self.connections:";
const SLOW: &str = "self.enter(State.HANDLING, int(slow[1]), self.done)";
const REFUSE: &str =
    "self.listener.setsockopt(socket.SOL_SOCKET, SO_BINDTOIFINDEX, NO_SUCH_INTERFACE)";
const GRACE: &str = r#"self.loop.set_timer("grace", IDLE_GRACE_MS, self.close_listener)"#;
const LISTEN: &str = r#"("127.0.0.1", port)"#;
const LISTEN_5: &str = r#"("127.0.0.1", port), backlog=5"#;
const READ: &str = "    def read(self) -> None:";
/// Gives a client to a blocking thread, once it has sent something.
const READ_IN_A_THREAD: &str = r#"
    def read(self):
        sock = self.sock.dup()
        self.close()
        sock.setblocking(True)
        def serve():
            with sock, sock.makefile("rb") as lines:
                if b"\r\n" in lines:
                    sock.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n")
        START(serve)

    def unused(self):"#;

faults! {
    never_closes in 1: ["and not asks_to_close" => ""]
        fails "closes when asked to";
    serves_one_client in 1: ["self.sock.close()" => "sys.exit()"]
        fails "serves one client after another";

    blocking_read in 2: ["sock.setblocking(False)" => "sock.recv(1, socket.MSG_PEEK)"]
        fails "a silent client holds nobody up", says "its own `setblocking(False)`";
    thread_at_the_first_byte in 2: [IMPORT => THREADS, READ => READ_IN_A_THREAD,
        "START(serve)" => "threading.Thread(target=serve).start()"]
        fails "a crowd needs no more threads", says "Expected one thread at work";
    threads_started_beforehand in 2: [READ => READ_IN_A_THREAD, "START(serve)" => "jobs.put(serve)",
        IMPORT => "import time, threading, queue\njobs = queue.Queue()\n\
            for _ in range(60): threading.Thread(target=lambda: [job() for job in iter(jobs.get, 0)]).start()"]
        fails "a crowd needs no more threads", says "Expected one thread at work";
    short_backlog in 2: [LISTEN => LISTEN_5]
        fails "a burst is served whole", says "is the backlog", says "3 of 4 checks passed";
    wakes_every_millisecond in 2: [POLL => "select(0.001)"]
        fails "sleeps when there is nothing to do";
    always_asks_to_write in 2: ["else EVENT_READ" => "else EVENT_READ | EVENT_WRITE"]
        fails "sleeps when there is nothing to do", says "while you ask for EVENT_WRITE";

    one_read_is_a_head in 3: ["self.input += chunk" => "self.input = bytearray(chunk)"]
        fails "a head may come in pieces";
    case_matters in 3: ["line.lower()" => "line", r#""content-length""# => "'Content-Length'"]
        fails "a body may come in pieces";
    no_keep_alive in 3: [r#"parts[2] == "1""# => "False"]
        fails "a connection is kept alive";
    drops_what_is_behind in 3: ["del self.input[: self.body_length]" => "self.input.clear()"]
        fails "requests may come together";
    sendall in 3: ["self.sock.send(self.output)" => "self.sock.sendall(self.output)"]
        fails "a large response goes out in pieces", says "`sendall` raises BlockingIOError";
    a_reset_is_fatal in 3: ["except OSError:  #" => "except EOFError:  #"]
        fails "a client may vanish", says "Your server ended when it should have gone on";
    no_limit_on_a_head in 3: ["len(self.input) >= MAX_HEAD_BYTES" => "False"]
        fails "bad requests are turned down";

    slow_is_quick in 4: [SLOW => "self.done()"]
        fails "a long timer holds nobody up";
    sleeps_in_the_handler in 4: [SLOW => "time.sleep(int(slow[1]) / 1000); self.done()"]
        fails "a long timer holds nobody up";
    looks_at_timers_on_a_tick in 4: [POLL => "select(0.05 if self.timers else None)"]
        fails "a long timer holds nobody up", says "kept waking";
    thread_for_each_timer in 4: [IMPORT => THREADS,
        SLOW => "self.enter(State.HANDLING, 99_000, self.close); threading.Timer(int(slow[1]) / 1000, self.done).start()"]
        fails "timers need no threads";
    no_limit_on_a_body in 4: ["State.BODY, REQUEST_TIMEOUT_MS" => "State.BODY, 99_000"]
        fails "a slow body gets 408";
    no_limit_on_idling in 4: ["else KEEP_ALIVE_TIMEOUT_MS" => "else 99_000"]
        fails "an idle connection is closed";
    keeps_an_old_timer in 4: [SLOW => "self.state = State.HANDLING; self.loop.set_timer(slow, int(slow[1]), self.done)"]
        fails "old timers do not fire";

    flag_and_no_pipe in 5: [WAKEUP => "", HANDLER => SETS_A_FLAG]
        fails "SIGTERM ends it with code 0", says "Look at `signal.set_wakeup_fd`";
    flag_and_a_tick in 5: [WAKEUP => "", HANDLER => SETS_A_FLAG, POLL => "select(1)"]
        fails "SIGTERM ends it with code 0", says "kept waking";
    flag_and_a_slow_tick in 5: [WAKEUP => "", HANDLER => SETS_A_FLAG, POLL => "select(2 if not self.timers else self.time_to_next())"]
        fails "SIGTERM ends it with code 0";
    no_sigint in 5: ["signal.SIGTERM, signal.SIGINT" => "signal.SIGTERM,"]
        fails "SIGINT does the same";

    drops_its_clients in 6: [IS_ALIVE => "while self.listening:"]
        fails "a slow reader gets everything";
    waits_three_seconds in 6: [IS_ALIVE => "while True:", GRACE => "self.close_listener(); self.loop.set_timer('end', 3000, sys.exit)"]
        fails "a running request is answered";
    waits_three_seconds_at_most in 6: [r#""deadline", SHUTDOWN_TIMEOUT_MS, self.force_exit"# => "'end', 3000, sys.exit"]
        fails "a running request is answered";
    leaves_the_listener_open in 6: [REFUSE => "", "self.listener.close()" => ""]
        fails "a half-sent request is answered", says "the listener was still open";
    does_not_say_close in 6: ["self.keep_alive &= not self.server.draining" => ""]
        fails "a half-sent request is answered", says "Came one without it";
    shuts_down_twice in 6: ["if not self.draining:" => "if True:"]
        fails "a second SIGTERM changes nothing";

    closes_the_listener_at_once in 7: [GRACE => "self.close_listener()"]
        fails "a handshake under way is not reset";
    no_grace_for_the_idle in 7: ["ms = IDLE_GRACE_MS if" => "ms = 0 if"]
        fails "an idle connection may still ask";
    stops_accepting_at_the_signal in 7: [GRACE => "self.listening = False; self.connections.clear()"]
        fails "clients queued at the signal are answered";

    cuts_and_exits_with_0 in 8: ["self.exit_code = 1" => ""]
        fails "the deadline ends it with code 1";

    never_refuses in 9: [REFUSE => ""]
        fails "every client is answered or refused", says "use its number, 62";
}

/// Gives `grade` the command that starts the changed solution.
fn with_changes(changes: &[(&str, &str)], grade: impl FnOnce(&str)) {
    let solution = format!("{}/examples/lab/solutions/server.py", crate::ROOT);
    let mut source = fs::read_to_string(solution).unwrap();
    for (right, wrong) in changes {
        assert_eq!(source.matches(right).count(), 1, "{right}");
        source = source.replace(right, wrong);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, source).unwrap();
    grade(&format!("python3 '{}'", file.path().display()));
}
