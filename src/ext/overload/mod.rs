//! Refusing work at once that could only be done too late.
//!
//! It needs the Cargo [feature](crate#features) `overload`.
//!
//! | When | Use |
//! |---|---|
//! | The process has more to compute than it has time for | [`Shedder`] |
//! | One slow route or dependency could tie up everything else | [`Bulkhead`] |

mod bulkhead;
mod shedder;

pub use bulkhead::{Bulkhead, BulkheadError, BulkheadErrorKind, BulkheadLimits, Permit};
pub use shedder::Shedder;
