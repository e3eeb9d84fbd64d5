//! The queue of reports, and sending them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use super::event::Event;
use super::{Dsn, Level, ReportError, rate_limit};
use crate::Loop;
use crate::client::{Client, ClientError, ClientLimits, Response};
use crate::util::Moment;

const CLIENT_NAME: &str = concat!("lastcall/", env!("CARGO_PKG_VERSION"));

/// A failing shutdown makes several reports, and has no time for their round trips one by one.
const MAX_SENDING: usize = 4;

/// The bounds of a [`Reporter`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReporterLimits {
    /// Reports that wait behind the four being sent; more are dropped. 32 by default.
    pub max_waiting: usize,
    /// From starting to send a report to the end of the collector's answer. 5 s by default.
    pub send_timeout: Duration,
}

impl Default for ReporterLimits {
    fn default() -> ReporterLimits {
        ReporterLimits { max_waiting: 32, send_timeout: Duration::from_secs(5) }
    }
}

/// Sends reports to one collector. Clones are the same reporter.
///
/// A pending report keeps the loop alive, and an idle reporter holds nothing.
#[derive(Clone)]
pub struct Reporter(Rc<Shared>);

/// No cell is borrowed while application code runs.
struct Shared {
    dsn: Dsn,
    client: Client,
    max_waiting: usize,
    queue: RefCell<VecDeque<Report>>,
    sending: Cell<usize>,
    paused_until: Cell<Moment>,
    flushes: RefCell<Vec<Flushed>>,
}

type Done = Box<dyn FnOnce(&mut Loop, Result<(), ReportError>)>;
type Flushed = Box<dyn FnOnce(&mut Loop)>;

struct Report {
    event: Event,
    done: Done,
}

impl Report {
    fn end(self, lp: &Loop, outcome: Result<(), ReportError>) {
        lp.callback_queue().defer(|lp| (self.done)(lp, outcome));
    }
}

impl Reporter {
    /// Looks up the collector's name, which blocks, so make it at start-up. If that fails it logs
    /// a warning and each report fails: monitoring that is down must not keep a service down.
    pub fn new(lp: &mut Loop, dsn: Dsn, limits: ReporterLimits) -> Reporter {
        let client_limits = ClientLimits {
            response_timeout: limits.send_timeout,
            total_timeout: limits.send_timeout,
            // A POST is not sent again, so a kept connection that had gone stale would lose it.
            max_idle_per_host: 0,
            ..ClientLimits::default()
        };
        let client = Client::new(client_limits);
        if let Err(error) = client.resolve(lp, &dsn.endpoint) {
            log::warn!("errors cannot be reported: {error}");
        }
        Reporter(Rc::new(Shared {
            dsn,
            client,
            max_waiting: limits.max_waiting,
            queue: RefCell::default(),
            sending: Cell::new(0),
            paused_until: Cell::default(),
            flushes: RefCell::default(),
        }))
    }

    /// Sends the first 8192 characters of `message`, and logs a warning if that fails.
    pub fn report(&self, lp: &mut Loop, level: Level, message: &str) {
        self.report_then(lp, level, message, |_, outcome| match outcome {
            Ok(()) => log::info!("a report was delivered"),
            Err(error) => log::warn!("a report was lost: {error}"),
        });
    }

    /// Like [`report`](Self::report), but the loop calls `done` with the outcome, exactly once.
    pub fn report_then(
        &self,
        lp: &mut Loop,
        level: Level,
        message: &str,
        done: impl FnOnce(&mut Loop, Result<(), ReportError>) + 'static,
    ) {
        self.enqueue(lp, Report { event: Event::new(level, message), done: Box::new(done) });
    }

    /// Has the loop call `flushed` once no report is pending, delivered or not.
    pub fn flush(&self, lp: &mut Loop, flushed: impl FnOnce(&mut Loop) + 'static) {
        self.0.flushes.borrow_mut().push(Box::new(flushed));
        self.advance(lp);
    }

    /// How many reports are waiting or being sent.
    pub fn pending(&self) -> usize {
        self.0.sending.get() + self.0.queue.borrow().len()
    }

    fn enqueue(&self, lp: &mut Loop, report: Report) {
        let mut queue = self.0.queue.borrow_mut();
        // Behind earlier fatal errors only: the first is the likeliest cause of the rest.
        let place = match report.event.level {
            Level::Fatal => queue.iter().take_while(|it| it.event.level == Level::Fatal).count(),
            _ => queue.len(),
        };
        queue.insert(place, report);
        drop(queue);
        self.advance(lp);
        if self.0.queue.borrow().len() > self.0.max_waiting {
            let last = self.0.queue.borrow_mut().pop_back();
            last.into_iter().for_each(|report| report.end(lp, Err(ReportError::QueueFull)));
        }
    }

    fn advance(&self, lp: &mut Loop) {
        while self.0.sending.get() < MAX_SENDING {
            let Some(report) = self.0.queue.borrow_mut().pop_front() else { break };
            match lp.clock.read() < self.0.paused_until.get() {
                true => report.end(lp, Err(ReportError::RateLimited)),
                false => self.send(lp, report),
            }
        }
        if self.pending() == 0 {
            self.0
                .flushes
                .take()
                .into_iter()
                .for_each(|flushed| lp.callback_queue().defer(flushed));
        }
    }

    fn send(&self, lp: &mut Loop, report: Report) {
        self.0.sending.set(self.0.sending.get() + 1);
        let (Dsn { endpoint, key }, reporter) = (&self.0.dsn, self.clone());
        let auth =
            format!("Sentry sentry_version=7, sentry_key={key}, sentry_client={CLIENT_NAME}");
        let call = self.0.client.post(endpoint).body(report.event.envelope());
        call.header("Content-Type", "application/x-sentry-envelope")
            .header("X-Sentry-Auth", auth)
            // A slow collector must not use up the drain's time. Reports have their turn last.
            .unguarded()
            .send(lp, move |lp, answer| {
                reporter.0.sending.set(reporter.0.sending.get() - 1);
                report.end(lp, reporter.read_answer(lp, answer));
                reporter.advance(lp);
            });
    }

    fn read_answer(
        &self,
        lp: &Loop,
        answer: Result<Response, ClientError>,
    ) -> Result<(), ReportError> {
        let response = answer.map_err(ReportError::Unanswered)?;
        let until = lp.clock.read().after(rate_limit::pause_after(&response));
        self.0.paused_until.set(until.max(self.0.paused_until.get()));
        match response.status() {
            200..300 => Ok(()),
            status => Err(ReportError::Rejected(status)),
        }
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reporter")
            .field("dsn", &self.0.dsn)
            .field("pending", &self.pending())
            .finish()
    }
}
