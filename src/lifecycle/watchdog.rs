//! What arms the watchdog while the loop is blocked, and what it says when it fires.

use std::fmt::{self, Write};
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::time::Duration;

use super::Config;
use crate::event_loop::{Loop, Probe, Signal};
use crate::probe::{Detail, Event};
use crate::shutdown::{Shutdown, ShutdownReason, Stage};
use crate::sys::watchdog::{Alarm, Watchdog};

/// A wrapper such as `npm start` passes on a Ctrl-C that the terminal has also sent us.
pub(super) const SAME_CTRL_C: Duration = Duration::from_millis(500);

/// A second Ctrl-C leaves a loop that runs up to this long to close its resources.
const AFTER_SECOND_CTRL_C: Duration = Duration::from_secs(2);

/// These start the shutdown unless the application has another use for them.
pub(super) const STOP_BY_DEFAULT: [Signal; 2] = [Signal::QUIT, Signal::HUP];

/// The request whose handler is running. With no path, none is.
static METHOD: AtomicText<16> = AtomicText::new();
static PATH: AtomicText<184> = AtomicText::new();

/// `None` if it is turned off, if the clock is a manual one, whose deadlines mean nothing to the
/// system's timer, or if another loop has the process's one watchdog.
pub(super) fn start(
    lp: &mut Loop,
    config: &Config,
    shutdown: &Shutdown,
) -> io::Result<Option<Alarm>> {
    if !config.watchdog || lp.clock.is_manual() {
        return Ok(None);
    }
    let Some(mut watchdog) = Watchdog::start(last_words)? else { return Ok(None) };
    arm_on_signals(&mut watchdog, lp, config)?;
    let (alarm, after_fatal) =
        (watchdog.alarm().clone(), config.time_to_shut_down(ShutdownReason::Fatal));
    let probe = WatchdogProbe { watchdog, after_fatal, shutdown: shutdown.clone() };
    lp.add_probe(Detail::Handlers, Rc::new(probe));
    Ok(Some(alarm))
}

/// Exactly those that start a shutdown: any other would have it end a healthy process.
fn arm_on_signals(watchdog: &mut Watchdog, lp: &mut Loop, config: &Config) -> io::Result<()> {
    let budget = |signal| config.time_to_shut_down(ShutdownReason::Signal(signal));
    for signal in [Signal::TERM, Signal::INT].into_iter().chain(config.further_stop_signal()) {
        watchdog.arm_on(signal.number(), budget(signal))?;
    }
    for signal in STOP_BY_DEFAULT {
        if lp.has_default_action(signal) {
            let switch = watchdog.arm_on_switched(signal.number(), budget(signal))?;
            lp.watch_default_action(signal, move |is_in_effect| switch.set(is_in_effect));
        }
    }
    watchdog.arm_on_repeat(Signal::INT.number(), SAME_CTRL_C, AFTER_SECOND_CTRL_C)
}

struct WatchdogProbe {
    watchdog: Watchdog,
    after_fatal: Duration,
    shutdown: Shutdown,
}

impl Probe for WatchdogProbe {
    fn on_event(&self, _: &Loop, event: &Event) {
        match event {
            Event::HandlerCalled { method, path } => {
                METHOD.set(method);
                PATH.set(path);
            }
            Event::HandlerReturned => PATH.set(""),
            _ => self.on_milestone(event),
        }
    }
}

impl WatchdogProbe {
    #[cold]
    fn on_milestone(&self, event: &Event) {
        match event {
            // The lifecycle hears of it only later in the turn, which may never come.
            Event::Fatal(_) => self.watchdog.alarm().arm(self.after_fatal),
            // Thousands of last answers take a while, and a loop that sends them is not blocked.
            Event::LastAnswer | Event::ConnectionClosed { .. }
                if self.shutdown.stage() >= Stage::Forcing =>
            {
                self.watchdog.alarm().note_progress();
            }
            Event::RunStarted => self.watchdog.resume(),
            // What the application does after the loop has returned is not ours to cut short.
            Event::RunStopped => self.watchdog.stand_down(),
            _ => {}
        }
    }
}

/// The start of a text that a signal handler reads. It may touch nothing but atomics.
struct AtomicText<const N: usize> {
    bytes: [AtomicU8; N],
    len: AtomicUsize,
}

impl<const N: usize> AtomicText<N> {
    const fn new() -> Self {
        AtomicText { bytes: [const { AtomicU8::new(0) }; N], len: AtomicUsize::new(0) }
    }

    fn set(&self, text: &str) {
        self.bytes.iter().zip(text.bytes()).for_each(|(slot, byte)| slot.store(byte, Relaxed));
        self.len.store(text.len().min(N), Release);
    }

    fn is_empty(&self) -> bool {
        self.len.load(Acquire) == 0
    }
}

impl<const N: usize> fmt::Display for AtomicText<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (len, mut bytes) = (self.len.load(Acquire), [0; N]);
        bytes.iter_mut().zip(&self.bytes).for_each(|(copy, byte)| *copy = byte.load(Relaxed));
        // It may end part-way through a character.
        f.write_str(bytes[..len].utf8_chunks().next().map_or("", |chunk| chunk.valid()))
    }
}

/// Not through the logger, which the blocked code may be in the middle of.
fn last_words(line: &mut dyn Write) -> fmt::Result {
    let mut blame = |culprit: fmt::Arguments| {
        let words = "watchdog: the deadline has passed";
        write_error(line, format_args!("{words}, and {culprit} blocks the loop; exit code 1"))
    };
    match PATH.is_empty() {
        true => blame(format_args!("code outside any handler")),
        false => blame(format_args!("the handler of {METHOD} {PATH}")),
    }
}

fn write_error(line: &mut dyn Write, message: fmt::Arguments) -> fmt::Result {
    #[cfg(feature = "logging")]
    return crate::logging::write_line(line, log::Level::Error, module_path!(), &message);
    #[cfg(not(feature = "logging"))]
    writeln!(line, "{} ERROR {}", crate::util::Timestamp::now(), crate::util::OneLine(message))
}
