//! Server-sent events, and streams as an application uses them.

mod broadcast;
mod events;
mod keeping_open;
mod letting_go;
mod programs;
pub mod subscriber;
