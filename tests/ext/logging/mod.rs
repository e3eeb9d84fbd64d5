//! The logger and the access log.

mod backlog;
mod lines;
