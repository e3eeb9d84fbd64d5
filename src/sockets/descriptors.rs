//! How many clients a server can take, when each of them may need two descriptors.

use std::io;

use crate::sys;

/// For the standard streams, the listeners, the loop's own and the program's. Under a very low
/// limit, half of that limit has to do.
const SPARE: usize = 64;

/// The most connections, up to `wanted`, that leave each a second descriptor for an upstream or a
/// file. It first raises the process's soft limit on descriptors, as far as that is needed and allowed.
///
/// A server that accepts more can spend every descriptor on clients, and then answers them all 503.
/// [`Lifecycle::serve`](crate::Lifecycle::serve) calls this itself.
///
/// ```
/// let mut limits = lastcall::Limits::default();
/// limits.max_connections = lastcall::connections_that_fit(limits.max_connections)?;
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
/// If the limit cannot be read.
pub fn connections_that_fit(wanted: usize) -> io::Result<usize> {
    let needed = wanted.saturating_mul(2).saturating_add(SPARE);
    let limit = sys::raise_descriptor_limit(needed)?;
    let spare = SPARE.min(limit / 2);
    Ok(((limit - spare) / 2).max(1).min(wanted))
}
