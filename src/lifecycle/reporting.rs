//! Reporting what goes wrong, and seeing the reports off before the exit.

use std::time::Duration;

use super::Lifecycle;
use super::resources::Resource;
use super::sequence::Stage;
use crate::Loop;
use crate::report::{Level, Reporter, ReporterLimits};

impl Lifecycle {
    /// The reporter for [`Config::sentry_dsn`](crate::Config::sentry_dsn), if that is set. It is
    /// told of fatal errors, failed resources and forced exits, and closes after all resources.
    pub fn reporter(&self) -> Option<&Reporter> {
        self.0.reporter.get()
    }

    pub(super) fn start_reporter(&self, lp: &mut Loop) {
        let Some(dsn) = self.config().sentry_dsn.clone() else { return };
        let new = || Reporter::new(lp, dsn, ReporterLimits::default());
        let reporter = self.0.reporter.get_or_init(new).clone();
        lp.on_fatal(move |lp, fatal| reporter.report(lp, Level::Fatal, &fatal.to_string()));
    }

    pub(super) fn report_failure(&self, lp: &mut Loop, what: &str) {
        if let Some(reporter) = self.reporter_with_time(lp) {
            reporter.report(lp, Level::Error, what);
        }
    }

    /// The reporter as the very last resource, whenever it has reports to wait for.
    pub(super) fn pending_reports(&self, lp: &Loop) -> Option<Resource> {
        let reporter = self.reporter_with_time(lp).filter(|it| it.pending() > 0)?.clone();
        Some(Resource {
            label: "the error reporter".into(),
            bound: Some(Duration::MAX),
            close: Box::new(move |lp, closing| reporter.flush(lp, |_| closing.ok())),
        })
    }

    /// A handle that outlives the resources is given up on early enough to report it.
    pub(super) fn time_kept_for_last_report(&self, left: Duration) -> Duration {
        self.reporter().map_or(Duration::ZERO, |_| self.time_kept_for_resources().min(left / 2))
    }

    /// Stops a loop that was running empty, once what has gone wrong since then is reported.
    pub(super) fn leave(&self, lp: &mut Loop) {
        if self.reporter_with_time(lp).is_none() {
            return lp.stop();
        }
        self.0.leaves_at_once.set(true);
        // Later, as the reporter may not have heard of a fatal error yet.
        lp.set_immediate(self.step(|lifecycle, lp| {
            if lifecycle.stage() == Stage::RunningEmpty {
                lifecycle.close_resources(lp);
            }
        }));
    }

    fn reporter_with_time(&self, lp: &Loop) -> Option<&Reporter> {
        self.reporter().filter(|_| !self.time_left(lp).is_zero())
    }
}
