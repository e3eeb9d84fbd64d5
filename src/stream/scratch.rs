//! The one buffer that sources read into, so that an idle one holds none and a busy one clears none.

use std::cell::Cell;

/// No datagram is larger.
const BYTES: usize = 64 * 1024;

thread_local! {
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// It holds whatever the last reader left in it.
pub(crate) fn with_read_buffer<T>(read: impl FnOnce(&mut [u8]) -> T) -> T {
    let mut buffer =
        Some(SPARE.take()).filter(|it| !it.is_empty()).unwrap_or_else(|| vec![0; BYTES]);
    let result = read(&mut buffer);
    SPARE.set(buffer);
    result
}
