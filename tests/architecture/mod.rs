//! The rules of `docs/architecture.md`, checked against the source.

mod imports;
mod source;
mod tour;
