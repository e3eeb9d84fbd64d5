//! HTTP/1.1 with no I/O and no clock: bytes and a `now` go in, decisions and bytes come out.

pub(crate) mod body;
mod connection;
pub(crate) mod date;
mod deadline;
pub(crate) mod head;
mod head_cache;
pub(crate) mod limits;
mod method;
mod pipeline;
mod refusal;
mod response;
mod state;
mod status;
pub(crate) mod syntax;
#[cfg(test)]
mod tests;
pub(crate) mod url;

pub(crate) use body::{BodyDecoder, Framing};
pub(crate) use connection::{Connection, DrainStage};
pub(crate) use date::HttpDate;
pub(crate) use deadline::{DELIVERY_CHECK_IN_DRAIN, Pace, Timeout};
pub(crate) use head::{Head, KnownHost};
pub(crate) use head_cache::{HeadCache, MediaType};
pub use limits::Limits;
pub(crate) use limits::USUAL_ALLOWANCE;
pub(crate) use method::{Method, Version};
pub(crate) use refusal::Refusal;
pub(crate) use response::{
    BodyEncoding, CHUNK_FRAMING_BYTES, CONTINUE, LAST_CHUNK, ResponseHead, frame_chunk,
    push_chunk_size,
};
pub use state::CloseReason;
pub use state::State;
