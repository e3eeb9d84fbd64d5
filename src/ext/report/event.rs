//! One report, and the envelope that carries it.

use std::hash::{BuildHasher, RandomState};

use crate::util::{JsonString, Timestamp};

/// Sentry keeps no more of a message.
const MAX_MESSAGE_CHARS: usize = 8192;

/// How bad the reported thing is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Level {
    /// The process cannot go on. Such a report goes ahead of the others.
    Fatal,
    /// Something failed.
    Error,
    /// Something may fail.
    Warning,
    /// Worth knowing.
    Info,
}

impl Level {
    fn name(self) -> &'static str {
        match self {
            Level::Fatal => "fatal",
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Info => "info",
        }
    }
}

pub(super) struct Event {
    pub level: Level,
    message: String,
    happened: Timestamp,
}

impl Event {
    pub fn new(level: Level, message: &str) -> Event {
        let message = message.chars().take(MAX_MESSAGE_CHARS).collect();
        Event { level, message, happened: Timestamp::now() }
    }

    /// Three lines of JSON: the envelope's header, the item's header, and the event.
    pub fn envelope(&self) -> String {
        let (id, now, level) = (random_uuid(), Timestamp::now(), self.level.name());
        let (happened, message) = (self.happened, JsonString(&self.message));
        let event = format!(
            "{{\"event_id\":\"{id}\",\"timestamp\":\"{happened}\",\"platform\":\"other\",\
             \"level\":\"{level}\",\"message\":{message}}}"
        );
        format!(
            "{{\"event_id\":\"{id}\",\"sent_at\":\"{now}\"}}\n\
             {{\"type\":\"event\",\"length\":{}}}\n\
             {event}\n",
            event.len()
        )
    }
}

/// Version 4, in hex. The standard library seeds its hashers from the system's random source.
fn random_uuid() -> String {
    let random = RandomState::new();
    let with_version = random.hash_one(0u8) & !0xf000 | 0x4000;
    let with_variant = random.hash_one(1u8) >> 2 | 1 << 63;
    format!("{with_version:016x}{with_variant:016x}")
}
