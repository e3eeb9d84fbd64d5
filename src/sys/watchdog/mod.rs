//! The watchdog: an OS timer that ends the process when a blocked loop cannot.
//!
//! It has no thread. Whatever starts a shutdown sets the timer, from inside a signal handler if
//! need be, and SIGALRM then interrupts the code that is in the way. So all that runs after
//! [`Watchdog::start`] takes no lock and allocates nothing.

mod last_words;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use libc::c_int;
use signal_hook::{SigId, low_level};

pub(crate) use last_words::Wording;

use super::monotonic_nanos;

/// A loop that works may end a little after its deadline, as the last answers leave. This and the
/// waits in `last_words` add up to less than a second.
const GRACE: Duration = Duration::from_millis(700);

/// Below every real deadline, so arming cannot replace it.
const OFF_DUTY: u64 = 0;
const NOT_ARMED: u64 = u64::MAX;

/// A process has one such timer, so it has one watchdog.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Arms a [`Watchdog`] from any thread or signal handler. It holds the deadline, in nanoseconds on
/// the monotonic clock.
#[derive(Clone, Debug)]
pub(crate) struct Alarm(Arc<AtomicU64>);

impl Alarm {
    /// Sets the deadline to `budget` from now, unless it is sooner already.
    pub fn arm(&self, budget: Duration) {
        let deadline = monotonic_nanos().saturating_add(nanos(budget));
        if self.0.fetch_min(deadline, SeqCst) > deadline {
            self.update_timer();
        }
    }

    /// `None` if it is not armed.
    pub fn time_left(&self) -> Option<Duration> {
        self.deadline().map(time_until)
    }

    fn deadline(&self) -> Option<u64> {
        Some(self.0.load(SeqCst)).filter(|&deadline| is_armed(deadline))
    }

    fn due(&self) -> Option<u64> {
        self.deadline().map(|deadline| deadline.saturating_add(nanos(GRACE)))
    }

    /// Repeats if a thread or a signal moved the deadline meanwhile, or our stale value would win.
    fn update_timer(&self) {
        loop {
            let due = self.due();
            set_timer(due.map(time_until));
            if self.due() == due {
                return;
            }
        }
    }

    fn ring(&self, wording: Wording) {
        match self.due() {
            Some(due) if due <= monotonic_nanos() => last_words::say_and_exit(wording),
            // Someone else's SIGALRM, or a timer on a clock that runs ahead of ours.
            Some(_) => self.update_timer(),
            None => {}
        }
    }
}

/// On duty until it is dropped.
pub(crate) struct Watchdog {
    alarm: Alarm,
    actions: Vec<SigId>,
}

impl Watchdog {
    /// `None` if the process has one already.
    pub fn start(wording: Wording) -> io::Result<Option<Watchdog>> {
        if IS_TAKEN.swap(true, SeqCst) {
            return Ok(None);
        }
        let alarm = Alarm(Arc::new(NOT_ARMED.into()));
        let mut watchdog = Watchdog { alarm, actions: vec![] };
        watchdog.in_handler_of(libc::SIGALRM, move |alarm| alarm.ring(wording))?;
        super::unblock_signal(libc::SIGALRM)?;
        Ok(Some(watchdog))
    }

    pub fn alarm(&self) -> &Alarm {
        &self.alarm
    }

    /// Has `signal` arm it with `budget`.
    pub fn arm_on(&mut self, signal: c_int, budget: Duration) -> io::Result<()> {
        self.in_handler_of(signal, move |alarm| alarm.arm(budget))
    }

    /// Has `signal` arm it with `budget` if it comes again, more than `gap` after it first did.
    pub fn arm_on_repeat(
        &mut self,
        signal: c_int,
        gap: Duration,
        budget: Duration,
    ) -> io::Result<()> {
        let first = AtomicU64::new(u64::MAX);
        let action = move |alarm: &Alarm| {
            let now = monotonic_nanos();
            if now.saturating_sub(first.fetch_min(now, SeqCst)) > nanos(gap) {
                alarm.arm(budget);
            }
        };
        self.in_handler_of(signal, action)
    }

    /// Disarms it, and nothing arms it again until [`resume`](Self::resume).
    pub fn stand_down(&self) {
        if is_armed(self.alarm.0.swap(OFF_DUTY, SeqCst)) {
            self.alarm.update_timer();
        }
    }

    pub fn resume(&self) {
        let _ = self.alarm.0.compare_exchange(OFF_DUTY, NOT_ARMED, SeqCst, SeqCst);
    }

    fn in_handler_of(
        &mut self,
        signal: c_int,
        action: impl Fn(&Alarm) + Send + Sync + 'static,
    ) -> io::Result<()> {
        let alarm = self.alarm.clone();
        // SAFETY: every action is in this file, and uses only atomics and bare system calls.
        self.actions.push(unsafe { low_level::register(signal, move || action(&alarm)) }?);
        Ok(())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.stand_down();
        for &action in &self.actions {
            low_level::unregister(action);
        }
        IS_TAKEN.store(false, SeqCst);
    }
}

fn is_armed(deadline: u64) -> bool {
    !matches!(deadline, OFF_DUTY | NOT_ARMED)
}

fn time_until(moment: u64) -> Duration {
    Duration::from_nanos(moment.saturating_sub(monotonic_nanos()))
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Asks for one SIGALRM after `wait`, or for none, in place of the last request.
fn set_timer(wait: Option<Duration>) {
    // Rounded up, which also keeps it from zero: that would mean none.
    let wait = wait.map_or(Duration::ZERO, |wait| wait + Duration::from_micros(1));
    let timer = libc::itimerval {
        it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 },
        it_value: libc::timeval { tv_sec: wait.as_secs() as _, tv_usec: wait.subsec_micros() as _ },
    };
    // SAFETY: the kernel only reads `timer`. POSIX does not list this call as safe in a signal
    // handler, but `alarm`, which it does list, is built on it.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, std::ptr::null_mut()) };
}
