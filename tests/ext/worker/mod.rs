//! Queue workers: on the manual clock over a scripted source, and in a child process on pools.

mod claims;
mod jobs;
mod queue;
mod shutdown;
