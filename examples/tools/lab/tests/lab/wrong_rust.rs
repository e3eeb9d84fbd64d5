//! Wrong servers, each made by replacing some text in the Rust solution of its stage.

macro_rules! faults {
    ($($name:ident in $stage:literal: $right:literal => $wrong:literal,
        fails $check:literal $(, says $words:literal)*;)*) => {
        pub const FAULTS: &[(&str, u8, &str, &str)] = &[$((stringify!($name), $stage, $right, $wrong)),*];
        pub const CHECKS: &[&str] = &[$($check),*];

        $(#[test]
        fn $name() {
            let server = crate::program(stringify!($name));
            crate::expect_caught(&server, $stage, &[concat!("FAIL ", $check) $(, $words)*]);
        })*
    };
}

faults! {
    waits_for_the_end in 1: "socket.read(&mut buffer)?" => "socket.read_to_end(&mut buffer.to_vec())?",
        fails "answers GET /", says "Think about Your server sent nothing";
    panics in 1: r#"("404 Not Found", "no such route\n")"# => "panic!(\"oops\")",
        fails "answers 404 to other paths", says "ended with exit code 101",
        says "Think about Your server ended when it should have gone on", says "| oops";
    bare_line_feeds in 1: r"{status}\r\n{headers}\r\n\r\n" => r"{status}\n{headers}\n\n",
        fails "answers GET /", says r"ends with \n alone", says "Think about Some clients forgive";
    no_blank_line in 1: r"\r\n\r\n{body}" => r"\r\nBody: {body}",
        fails "answers GET /", says "Think about A response is a status line";
    no_length_in_404 in 1: "\"404 Not Found\"" => r#""404 Not Found\r\n""#,
        fails "answers 404 to other paths", says "it has no Content-Length header",
        says "Think about How does the client learn where this body ends";
    forgets_the_query in 4: r#"strip_prefix("GET /slow?ms=")"# => r#"strip_suffix("GET /slow")"#,
        fails "/slow answers after its time", says "Think about Your server did not recognise";
    one_accept in 2: "Ok(()) => {}" => "Ok(()) => return,",
        fails "a burst is served whole";
    spins in 2: "&mut events, None" => "&mut events, Some(std::time::Duration::ZERO)",
        fails "sleeps when there is nothing to do";
    one_write in 3: "self.output.drain(..count)" => "self.output.clear()",
        fails "a large response goes out in pieces";
    moving_timer in 4: "Ok(state) if state == connection.state => {}" => "",
        fails "a slow head gets 408";
    no_linger in 6: "self.socket.shutdown(Shutdown::Write)" => "Err(io::Error::other(\"close\"))",
        fails "unread input does not destroy a response";
    no_last_accept in 7: "self.accept();\n        self.listener" => "self.listener",
        fails "clients queued at the close are answered";
    no_late_grace in 7: "State::Idle if self.draining => self.timeouts.idle_grace," => "",
        fails "idle connections do not hold the exit";
    moving_deadline in 8: " && !self.draining" => "",
        fails "more signals do not move the deadline";
    no_unref in 8: "timer.referenced = false" => "timer.referenced = true",
        fails "the deadline does not hold a finished server";
    hasty_close in 9: "CloseListener, self.timeouts.idle_grace" => "CloseListener, Duration::ZERO",
        fails "every client is answered or refused";
}
