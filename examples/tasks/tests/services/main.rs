//! The service as a process, against private PostgreSQL and Redis servers.

mod api;
mod collector;
mod load;
mod outages;
mod restarts;
mod rig;
mod service;
