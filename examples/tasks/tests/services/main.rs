//! The service as a process, against private PostgreSQL and Redis servers.

mod api;
mod collector;
mod failover;
mod load;
mod migrations;
mod outages;
mod pgbouncer;
mod restarts;
mod rig;
mod service;
mod tracing;
