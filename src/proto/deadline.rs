//! What each state is waiting for, and for how long.

use std::mem;
use std::num::NonZeroU32;
use std::time::Duration;

use super::{Connection, DrainStage, Limits, State};
use crate::util::Moment;

/// A lingering close ends after so much silence, or so long in all.
const LINGER_SILENCE: Duration = Duration::from_secs(1);
const LINGER_TOTAL: Duration = Duration::from_secs(10);

/// How long a handler may leave a body unread, while the clock of its minimum rate is stopped.
const LONGEST_BACK_PRESSURE: Duration = Duration::from_secs(600);

/// In a drain, how long a client may pause in reading a response that it can resume.
const LONGEST_PAUSE_IN_DRAIN: Duration = Duration::from_secs(1);

/// An acknowledgement raises no event, so the kernel has to be asked. In a drain the exit waits on
/// the answer.
const DELIVERY_CHECK: Duration = Duration::from_secs(1);
pub(crate) const DELIVERY_CHECK_IN_DRAIN: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timeout {
    Headers,
    Request,
    Handler,
    Write,
    KeepAlive,
    IdleGrace,
    Linger,
    /// Of a response that its client can resume.
    Paused,
}

impl Timeout {
    pub fn name(self) -> &'static str {
        ["headers", "request", "deadline", "write", "keep_alive", "idle_grace", "linger", "paused"]
            [self as usize]
    }
}

/// A minimum rate for a request's body, in place of a fixed time.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    pub bytes_per_second: u64,
    /// How far the client may fall behind.
    pub allowance: Duration,
}

/// What a route may choose.
impl Connection {
    /// Each byte of the body buys time, but never more than the allowance from `now`.
    pub fn keep_pace(&mut self, pace: Option<Pace>, bytes: usize, now: Moment) {
        let Some(pace) = pace else { return };
        let earned = Duration::from_secs_f64(bytes as f64 / pace.bytes_per_second as f64);
        self.body_due = self.body_due.after(earned).min(now.after(pace.allowance));
    }

    /// We have stopped reading the body, and that time is not the client's to answer for. Returns
    /// what it has left, for [`resume_pace`](Self::resume_pace).
    pub fn stop_pace(&mut self, now: Moment) -> Duration {
        mem::replace(&mut self.body_due, now.after(LONGEST_BACK_PRESSURE)).since(now)
    }

    pub fn resume_pace(&mut self, time_left: Duration, now: Moment) {
        self.body_due = now.after(time_left);
    }

    /// Until the next request begins. The largest value, some 49 days, stands for none.
    pub fn set_write_timeout(&mut self, timeout: Option<Duration>) {
        let millis = timeout.map_or(u32::MAX, |it| it.as_millis().try_into().unwrap_or(u32::MAX));
        self.write_timeout_ms = NonZeroU32::new(millis.max(1));
    }

    fn longest_stall(&self, limits: &Limits) -> Option<Duration> {
        match self.write_timeout_ms {
            None => limits.write_timeout,
            Some(NonZeroU32::MAX) => None,
            Some(millis) => Some(Duration::from_millis(millis.get().into())),
        }
    }
}

impl Connection {
    /// When to look at this connection again if nothing happens to it. If output is waiting, that
    /// includes a check on its delivery, a short time after `checked`.
    #[inline(always)]
    pub fn deadline(&self, limits: &Limits, shutdown: DrainStage, checked: Moment) -> Moment {
        let (state_deadline, _) = self.state_timeout(limits, shutdown);
        if !self.is_stalled() {
            return state_deadline;
        }
        let check = match shutdown >= DrainStage::Draining {
            true => DELIVERY_CHECK_IN_DRAIN,
            false => DELIVERY_CHECK,
        };
        let check = self.longest_stall(limits).map_or(check, |timeout| check.min(timeout / 4));
        state_deadline.min(self.write_timeout(limits, shutdown).0).min(checked.after(check))
    }

    /// The timeout that has passed, if one has.
    pub fn expired(&self, limits: &Limits, shutdown: DrainStage, now: Moment) -> Option<Timeout> {
        let timeouts = [self.write_timeout(limits, shutdown), self.state_timeout(limits, shutdown)];
        timeouts.into_iter().find(|&(deadline, _)| deadline <= now).map(|(_, timeout)| timeout)
    }

    /// Runs beside the state's own timeout, as a pipelined request may be under way while an
    /// earlier response is stuck.
    fn write_timeout(&self, limits: &Limits, shutdown: DrainStage) -> (Moment, Timeout) {
        let usual = self.stalled_since.after_timeout(self.longest_stall(limits));
        let paused = self.stalled_since.after(LONGEST_PAUSE_IN_DRAIN);
        match self.is_resumable && shutdown >= DrainStage::Draining && paused < usual {
            true => (paused, Timeout::Paused),
            false => (usual, Timeout::Write),
        }
    }

    #[inline(always)]
    fn state_timeout(&self, limits: &Limits, shutdown: DrainStage) -> (Moment, Timeout) {
        let after = |timeout| self.since.after_timeout(timeout);
        match self.state() {
            State::New | State::Idle if shutdown >= DrainStage::Draining => {
                (self.quiet_since.after(limits.idle_grace), Timeout::IdleGrace)
            }
            State::New | State::Handshaking | State::Head => (
                after(limits.headers_timeout).min(after(limits.time_for_request())),
                Timeout::Headers,
            ),
            State::Streaming
                if !self.has_open_body() || after(self.longest_stall(limits)) < self.body_due =>
            {
                (after(self.longest_stall(limits)), Timeout::Write)
            }
            _ if self.has_open_body() => (self.body_due, Timeout::Request),
            State::Body | State::OpenBody => (self.body_due, Timeout::Request),
            State::Handling => (self.answer_due, Timeout::Handler),
            State::Idle => (after(limits.keep_alive_timeout), Timeout::KeepAlive),
            State::Lingering => {
                let silence_ends = self.quiet_since.after(LINGER_SILENCE);
                (silence_ends.min(self.since.after(LINGER_TOTAL)), Timeout::Linger)
            }
            // These wait for the peer to take output, which is the write timeout's to bound.
            State::Responding
            | State::Streaming
            | State::Sending
            | State::Delivering
            | State::Closing => (Moment::NEVER, Timeout::Write),
            State::Closed => (Moment::NEVER, Timeout::Linger),
        }
    }
}
