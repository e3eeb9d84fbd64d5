//! Pools of threads for blocking work.

mod exits;
mod jobs;
mod losses;
