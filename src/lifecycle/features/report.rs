//! Reporting what goes wrong, and seeing the reports off before the exit.

use super::Lifecycle;
use crate::Loop;
use crate::report::{Level, Reporter, ReporterLimits};

impl Lifecycle {
    /// The reporter for [`Config::sentry_dsn`](crate::Config::sentry_dsn), if that is set. It is
    /// told of fatal errors, caught panics, failed resources and forced exits, and closes after all resources.
    /// It needs the feature `report`.
    pub fn reporter(&self) -> Option<&Reporter> {
        self.0.features.reporter.get()
    }

    pub(super) fn start_reporter(&self, lp: &mut Loop) {
        let Some(dsn) = self.config().sentry_dsn.clone() else { return };
        let new = || Reporter::new(lp, dsn, ReporterLimits::default());
        let reporter = self.0.features.reporter.get_or_init(new);
        let [for_fatal, for_panic, for_failure, for_check, for_flush] =
            [reporter; 5].map(Reporter::clone);
        lp.on_fatal(move |lp, fatal| for_fatal.report(lp, Level::Fatal, &fatal.to_string()));
        lp.on_caught_panic(move |lp, panic| for_panic.report(lp, Level::Error, &panic.to_string()));
        self.on_shutdown_failure(move |lp, what| for_failure.report(lp, Level::Error, what));
        self.on_last_flush(
            "the error reporter",
            move || for_check.pending() > 0,
            move |lp, closing| for_flush.flush(lp, |_| closing.ok()),
        );
    }
}
