//! The ways to fail the drill, and the cure for each.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    AcceptQueueReset,
    IdleClosed,
    CutInFlight,
    BodyTruncated,
    NeverExited,
    LeftBehind,
    ServerError,
    RefusedWhileReady,
    LostBeforeSignal,
}

/// What the drill says of a cause. Its reader may have none of lastcall's pages at hand.
pub struct Diagnosis {
    /// For programs, so it never changes.
    pub id: &'static str,
    pub title: &'static str,
    pub seen: &'static str,
    pub cure: &'static str,
    /// Paths in the lastcall crate.
    pub pages: &'static [&'static str],
}

impl Cause {
    pub fn diagnosis(self) -> Diagnosis {
        match self {
            Cause::AcceptQueueReset => Diagnosis {
                id: "accept_queue_reset",
                title: "Reset in the accept queue",
                seen: "A new connection was reset with its request unread. The kernel completes \
                    connections by itself, and resets those that still wait when the listener closes.",
                cure: "Start the server as `lastcall run -- COMMAND`. Or, in the server, refuse new \
                    connections with Linux's SO_BINDTOIFINDEX, accept until the queue is empty, \
                    and only then close the listener.",
                pages: &["docs/lessons/05-readiness.md", "docs/drill.md"],
            },
            Cause::IdleClosed => Diagnosis {
                id: "idle_closed",
                title: "Idle connection closed under a request",
                seen: "The server closed a connection that looked idle, while a request was unread \
                    or on its way.",
                cure: "Start the server as `lastcall run -- COMMAND`. Or, after SIGTERM, send \
                    `Connection: close` with every response, and close an idle connection only \
                    when it has been quiet for longer than a round trip.",
                pages: &["docs/lessons/04-keep-alive.md", "docs/drill.md"],
            },
            Cause::CutInFlight => Diagnosis {
                id: "cut_in_flight",
                title: "Cut in flight",
                seen: "The server read the request, and closed the connection without an answer.",
                cure: "Start the server as `lastcall run -- COMMAND`. Or handle SIGTERM, and exit \
                    only when every request has its answer. A shutdown timeout must be longer than \
                    the slowest request.",
                pages: &["docs/lessons/03-in-flight.md"],
            },
            Cause::BodyTruncated => Diagnosis {
                id: "body_truncated",
                title: "Body truncated",
                seen: "A response began, and the connection ended before its body did.",
                cure: "Start the server as `lastcall run -- COMMAND`. Or exit only when every \
                    response is written to its end, and give an endless stream its last chunk.",
                pages: &["docs/lessons/03-in-flight.md", "docs/lessons/13-endless-work.md"],
            },
            Cause::NeverExited => Diagnosis {
                id: "never_exited",
                title: "Never exited",
                seen: "The command still ran --patience-ms after SIGTERM, so the drill killed it. \
                    It ignores the signal, or a connection, a timer or a child keeps it alive.",
                cure: "Close all that is open after the last answer, and force the exit at a \
                    deadline. `lastcall run -- COMMAND` finishes the requests first, and kills the \
                    server at its own deadline.",
                pages: &["docs/lessons/01-alive.md", "docs/lessons/07-timeouts.md"],
            },
            Cause::LeftBehind => Diagnosis {
                id: "left_behind",
                title: "Left behind by the first process",
                seen: "The first process exited while the server behind it still served, so the \
                    drill killed the server, as Docker does. `npm start` and shells do this.",
                cure: "Make the server the first process: `node app.js` in place of `npm start`, or \
                    `exec` before it in a script. Or start it as `lastcall run -- COMMAND`, which \
                    signals the whole process group.",
                pages: &["docs/lessons/02-signals.md"],
            },
            Cause::ServerError => Diagnosis {
                id: "server_error",
                title: "5xx during the shutdown",
                seen: "The server answered with a 5xx status that it never gave before SIGTERM. \
                    Often a database was closed while requests still needed it.",
                cure: "Close resources after the last answer, and turn a request away only with \
                    503 and Retry-After. Or start the server as `lastcall run -- COMMAND`, which \
                    signals it only after the last answer.",
                pages: &["docs/lessons/06-resources.md"],
            },
            Cause::RefusedWhileReady => Diagnosis {
                id: "refused_while_ready",
                title: "Refused before the balancer knew",
                seen: "A connection was refused before any check of --ready-path had been answered \
                    with an error status, so a balancer would still have sent requests here.",
                cure: "At SIGTERM, answer the readiness path with 503, and go on serving for longer \
                    than the balancer needs to notice. In lastcall that time is DRAIN_DELAY_MS.",
                pages: &["docs/lessons/05-readiness.md"],
            },
            Cause::LostBeforeSignal => Diagnosis {
                id: "lost_before_signal",
                title: "Lost before the signal",
                seen: "A request got no whole response before the shutdown had begun.",
                cure: "Mend this first, as the shutdown is not at fault. Look for a handler that \
                    crashes, or a server that closes a connection without `Connection: close`.",
                pages: &["docs/lessons/12-sockets.md"],
            },
        }
    }
}
