//! Server-sent events, and streams as an application uses them.

#[path = "../http/rig.rs"]
mod rig;
#[path = "../support/mod.rs"]
mod support;

mod broadcast;
mod events;
mod letting_go;
mod programs;
mod subscriber;
