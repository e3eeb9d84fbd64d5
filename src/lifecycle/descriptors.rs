//! Fitting `MAX_CONNECTIONS` to the limit on descriptors.

use std::io;

use super::Lifecycle;
use crate::Limits;
use crate::sockets::connections_that_fit;

impl Lifecycle {
    /// With no more connections than can each have a file open or call another server. A client that
    /// waits to be accepted loses nothing, but one that has taken the last descriptor gets 503.
    pub(super) fn limits_that_fit(&self) -> io::Result<Limits> {
        let mut limits = self.config().limits.clone();
        limits.max_connections = connections_that_fit(limits.max_connections)?;
        self.0.max_connections.set(limits.max_connections);
        Ok(limits)
    }

    pub(super) fn warn_of_fewer_connections(&self) {
        let (most, wanted) = (self.0.max_connections.get(), self.config().limits.max_connections);
        // Nobody asked for the default, and half of it is still thousands.
        let is_default = wanted == Limits::default().max_connections;
        let enough = if is_default { wanted / 2 } else { wanted };
        if most < enough {
            log::warn!(
                "MAX_CONNECTIONS is {most}, not {wanted}, as each may need two descriptors; \
                 for more, raise their hard limit (ulimit -Hn, LimitNOFILE)"
            );
        }
    }
}
