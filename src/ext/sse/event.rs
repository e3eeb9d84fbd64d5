//! An event, and its form on the wire.

use std::fmt::{self, Display};

/// One event. Nothing in its data, name or id can start another field or another event.
///
/// `Display` gives its form on the wire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub(super) id: Option<String>,
    name: Option<String>,
    data: String,
}

impl Event {
    /// `data` may have many lines. The format has one kind of line break, so the client gets an
    /// LF for each CR, LF or CRLF.
    pub fn new(data: impl Into<String>) -> Event {
        Event { id: None, name: None, data: data.into() }
    }

    /// Sets what the client sends as `Last-Event-ID` if it reconnects after this event.
    ///
    /// # Errors
    /// If `id` has a line break or another control character.
    pub fn with_id(self, id: impl Display) -> Result<Event, EventError> {
        Ok(Event { id: Some(one_line("id", id.to_string())?), ..self })
    }

    /// Sets the type that the client listens for, which is `message` otherwise.
    ///
    /// # Errors
    /// If `name` has a line break or another control character.
    pub fn with_name(self, name: impl Into<String>) -> Result<Event, EventError> {
        Ok(Event { name: Some(one_line("name", name.into())?), ..self })
    }
}

fn one_line(field: &'static str, value: String) -> Result<String, EventError> {
    match value.bytes().any(|byte| byte.is_ascii_control()) {
        true => Err(EventError(field)),
        false => Ok(value),
    }
}

impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A client drops one space after the colon, so ours saves any that the value begins with.
        self.id.iter().try_for_each(|id| writeln!(f, "id: {id}"))?;
        self.name.iter().try_for_each(|name| writeln!(f, "event: {name}"))?;
        let mut rest = &*self.data;
        while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'\r' | b'\n')) {
            let (line, from_break) = rest.split_at(at);
            writeln!(f, "data: {line}")?;
            rest = from_break.strip_prefix("\r\n").unwrap_or(&from_break[1..]);
        }
        writeln!(f, "data: {rest}\n")
    }
}

/// An event's id or name had a control character. The message says which of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventError(&'static str);

impl Display for EventError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an event's {} cannot have a line break or another control character", self.0)
    }
}

impl std::error::Error for EventError {}
