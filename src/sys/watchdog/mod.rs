//! The watchdog: an OS timer that ends the process when a blocked loop cannot.
//!
//! It has no thread. Whatever starts a shutdown sets the timer, from inside a signal handler if
//! need be, and SIGALRM then interrupts the code that is in the way. So all that runs after
//! [`Watchdog::start`] takes no lock and allocates nothing.

mod deadlines;
mod last_words;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use libc::c_int;
use signal_hook::{SigId, low_level};

pub(crate) use last_words::Wording;
#[cfg(feature = "restart")]
pub(crate) use last_words::set_group_to_kill;

use super::monotonic_nanos;
use deadlines::{Deadline, Deadlines, nanos};

/// A process has one such timer, so it has one watchdog.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Arms a [`Watchdog`] from any thread or signal handler.
#[derive(Clone, Debug)]
pub(crate) struct Alarm(Arc<Deadlines>);

impl Alarm {
    /// Sets the deadline to `budget` from now, unless it is sooner already.
    pub fn arm(&self, budget: Duration) {
        self.bring_forward(&self.0.main, budget);
    }

    /// Like [`arm`](Self::arm), and no [hold](Self::hold_for) can put it off any further.
    pub fn insist(&self, budget: Duration) {
        self.0.hold_limit.fetch_min(from_now(budget), SeqCst);
        self.arm(budget);
        self.update_timer();
    }

    pub fn has_insisted(&self) -> bool {
        self.0.hold_limit.load(SeqCst) != u64::MAX
    }

    /// Puts any deadline off until `time` from now, in place of the last hold.
    pub fn hold_for(&self, time: Option<Duration>) {
        self.0.held_until.store(time.map_or(0, from_now), SeqCst);
        if self.due().is_some() {
            self.update_timer();
        }
    }

    /// `None` if it is not armed.
    pub fn time_left(&self) -> Option<Duration> {
        self.0.effective().map(time_until)
    }

    /// The same, as if there were no hold.
    pub fn usual_time_left(&self) -> Option<Duration> {
        self.0.earliest().map(time_until)
    }

    /// The loop is working, so past the deadline the grace counts from now. The timer is left as it
    /// is: when it rings too early, it is set again.
    pub fn note_progress(&self) {
        self.0.last_progress.store(monotonic_nanos(), SeqCst);
    }

    fn bring_forward(&self, deadline: &Deadline, budget: Duration) {
        if deadline.bring_forward(from_now(budget)) {
            self.update_timer();
        }
    }

    fn due(&self) -> Option<u64> {
        self.0.due()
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

/// Says whether one signal arms the watchdog. See [`Watchdog::arm_on_switched`].
pub(crate) struct Switch {
    alarm: Alarm,
    index: usize,
}

impl Switch {
    /// Turning it off also takes back what the signal has done already. It may have come just
    /// before the application's listener did, and that listener is who will hear it.
    pub fn set(&self, is_on: bool) {
        let deadline = &self.alarm.0.switched[self.index];
        if is_on {
            deadline.turn_on();
        } else if deadline.turn_off() {
            self.alarm.update_timer();
        }
    }
}

/// On duty until it is dropped.
pub(crate) struct Watchdog {
    alarm: Alarm,
    actions: Vec<SigId>,
    /// How many have been given out.
    switches: usize,
}

impl Watchdog {
    /// `None` if the process has one already.
    pub fn start(wording: Wording) -> io::Result<Option<Watchdog>> {
        if IS_TAKEN.swap(true, SeqCst) {
            return Ok(None);
        }
        let alarm = Alarm(Arc::new(Deadlines::new()));
        let mut watchdog = Watchdog { alarm, actions: vec![], switches: 0 };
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

    /// Likewise, while the switch is on. There is room for two such signals.
    pub fn arm_on_switched(&mut self, signal: c_int, budget: Duration) -> io::Result<Switch> {
        let index = self.switches;
        assert!(index < self.alarm.0.switched.len(), "the watchdog has no switch left");
        self.switches += 1;
        let arm = move |alarm: &Alarm| alarm.bring_forward(&alarm.0.switched[index], budget);
        self.in_handler_of(signal, arm)?;
        Ok(Switch { alarm: self.alarm.clone(), index })
    }

    /// Has `signal` insist on `budget` if it comes again, more than `gap` after it first did.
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
                alarm.insist(budget);
            }
        };
        self.in_handler_of(signal, action)
    }

    /// Disarms it, and nothing arms it again until [`resume`](Self::resume).
    pub fn stand_down(&self) {
        // A switched deadline counts too, and is hidden once the main one is off.
        let was_armed = self.alarm.due().is_some();
        if self.alarm.0.main.turn_off() || was_armed {
            self.alarm.update_timer();
        }
    }

    pub fn resume(&self) {
        if self.alarm.0.main.is_off() {
            self.alarm.0.switched.iter().for_each(Deadline::disarm);
            self.alarm.0.hold_limit.store(u64::MAX, SeqCst);
            self.alarm.0.main.turn_on();
        }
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

fn from_now(time: Duration) -> u64 {
    monotonic_nanos().saturating_add(nanos(time))
}

fn time_until(moment: u64) -> Duration {
    Duration::from_nanos(moment.saturating_sub(monotonic_nanos()))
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
