//! The recipes in `examples/deploy`.

mod budgets;
mod caddy;
mod cores;
mod critical;
mod env_file;
mod forged;
mod haproxy;
mod image;
#[cfg(target_os = "linux")]
mod manager;
mod mixed;
mod recipe;
mod run;
mod systemd;
mod units;
