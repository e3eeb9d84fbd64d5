//! Making room for `MAX_CONNECTIONS`, which is far above the usual soft limit of 1,024 descriptors.

use crate::sys;

/// For the standard streams, the listeners, the loop's own and the application's.
const SPARE: usize = 64;

/// Running out later only makes clients wait in the accept queue, so a low limit is no error.
pub(super) fn make_room_for(connections: usize) {
    let needed = connections.saturating_add(SPARE);
    // Each connection may also hold a file or a call to another service.
    match sys::raise_descriptor_limit(needed.saturating_add(connections)) {
        Ok(limit) if limit >= needed => {}
        Ok(limit) => log::warn!(
            "the limit of {limit} descriptors is too low for MAX_CONNECTIONS={connections}: \
             raise the hard limit (ulimit -Hn, LimitNOFILE) to {needed}, or lower the setting"
        ),
        Err(error) => {
            log::warn!("cannot raise the descriptor limit to fit MAX_CONNECTIONS: {error}")
        }
    }
}
