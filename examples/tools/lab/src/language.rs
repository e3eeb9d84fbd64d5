//! Hints about the traps of one language.

use procfs::process::Process;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    Node,
}

const ALWAYS_WRITABLE: &str = "A socket is nearly always writable, so `select` returns at once \
    while you ask for EVENT_WRITE. Do you ask only while output is waiting?";

/// By the name of the check.
const HINTS: &[(Language, &str, &str)] = &[
    (
        Language::Python,
        "a silent client holds nobody up",
        "A socket from `accept` blocks until you call its own `setblocking(False)`.",
    ),
    (Language::Python, "sleeps when there is nothing to do", ALWAYS_WRITABLE),
    (Language::Python, "a connection is kept alive", ALWAYS_WRITABLE),
    (
        Language::Python,
        "a large response goes out in pieces",
        "On a non-blocking socket, `sendall` raises BlockingIOError and does not say how far it \
        got. What does `send` return?",
    ),
    (
        Language::Python,
        "SIGTERM ends it with code 0",
        "After a handler has run, Python goes back into `select`, so setting a flag is not \
        enough. Look at `signal.set_wakeup_fd`.",
    ),
    (
        Language::Python,
        "every client is answered or refused",
        "If `socket` has no SO_BINDTOIFINDEX, use its number, 62.",
    ),
    (
        Language::Node,
        "every client is answered or refused",
        "Node has no way to do this: see the page.",
    ),
];

impl Language {
    /// Goes by the program that holds the port, whatever command started it.
    pub fn of(process: i32) -> Option<Language> {
        let program = Process::new(process).ok()?.exe().ok()?;
        match program.file_name()?.to_str()? {
            name if name.starts_with("python") => Some(Language::Python),
            name if name.starts_with("node") => Some(Language::Node),
            _ => None,
        }
    }

    pub fn hint(self, check: &str) -> Option<&'static str> {
        HINTS.iter().find(|hint| (hint.0, hint.1) == (self, check)).map(|hint| hint.2)
    }
}

#[test]
fn each_hint_names_a_check() {
    for (_, name, _) in HINTS {
        let mut checks = crate::stages::STAGES.iter().flat_map(|stage| stage.checks);
        assert!(checks.any(|check| check.name == *name), "{name}");
    }
}
