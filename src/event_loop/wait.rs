//! Three ways to wait for something on the loop, for building things such as a semaphore.
//!
//! | To wait for | Use |
//! |---|---|
//! | Something that happens once, and that many may want to hear of | [`Latch`] |
//! | One answer, which must come even if whoever owes it forgets | [`OneShot`] |
//! | A turn, in a bounded queue and for a bounded time | [`WaitQueue`] |

pub use super::latch::{Latch, LatchListener};
pub use super::one_shot::OneShot;
pub use super::wait_queue::{WaitError, WaitQueue};
