//! The event loop, mostly on the manual clock.

mod abort;
mod delay;
mod ending;
mod scheduling;
mod sources;
mod waiting;
