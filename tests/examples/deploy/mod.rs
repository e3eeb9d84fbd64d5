//! The recipes in `examples/deploy`.

mod budgets;
mod cores;
mod critical;
mod empty_root;
mod forged;
mod haproxy;
mod image;
#[cfg(target_os = "linux")]
mod manager;
mod recipe;
mod run;
mod systemd;
mod units;
