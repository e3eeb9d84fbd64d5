//! The defaults in Kubernetes, which goes on sending a pod new connections after its SIGTERM.

use std::env;
use std::time::Duration;

/// Long enough for every node to hear that the pod is stopping.
const DRAIN_DELAY: Duration = Duration::from_secs(6);

/// SIGKILL comes after 30 s unless the pod asks for more, and the watchdog needs a second.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(28);

pub(super) fn is_here() -> bool {
    env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty())
}

/// The requests need their half of a timeout that someone has chosen.
pub(super) fn drain_delay(chosen_timeout: Option<Duration>) -> Duration {
    chosen_timeout.map_or(DRAIN_DELAY, |timeout| DRAIN_DELAY.min(timeout / 2))
}

pub(super) fn shutdown_timeout(usual: Duration, drain_delay: Duration) -> Duration {
    usual.saturating_add(drain_delay).min(LONGEST_SHUTDOWN)
}
