//! How many clients a proxy can take, when each of them needs two descriptors.

use std::io;

use crate::sys;

/// For the standard streams, the listeners, the loop's own and the program's.
const SPARE: usize = 64;

/// The most connections, up to `wanted`, that leave each a second descriptor for its upstream. It
/// first raises the process's soft limit on descriptors, as far as that is needed and allowed.
///
/// A server that accepts more can spend every descriptor on clients, and then answers them all 503.
///
/// ```
/// let mut limits = lastcall::Limits::default();
/// limits.max_connections = lastcall::proxy::connections_that_fit(limits.max_connections)?;
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
/// If the limit cannot be read or raised.
pub fn connections_that_fit(wanted: usize) -> io::Result<usize> {
    let limit = sys::raise_descriptor_limit(wanted.saturating_mul(2).saturating_add(SPARE))?;
    Ok((limit.saturating_sub(SPARE) / 2).max(1).min(wanted))
}
