//! Server-sent events, and streams as an application uses them.

mod broadcast;
mod events;
mod letting_go;
mod programs;
mod subscriber;
