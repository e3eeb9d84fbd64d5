//! Forms: text fields, streamed files, and what real clients send.

pub mod clients;
mod fields;
mod uploads;
