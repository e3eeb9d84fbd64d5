//! One line for each request.

use std::fmt::{self, Display};
use std::time::Duration;

use log::Level;

use super::backlog::Priority;
use super::stderr;
use crate::util::{JsonString, OneLine};
use crate::{Completion, Loop};

const TARGET: &str = "lastcall::access";

/// Logs a request. Give it to [`Server::on_complete`](crate::Server::on_complete).
///
/// ```text
/// 2026-01-31T09:30:00.250Z INFO  127.0.0.1:50412 "GET /slow?ms=20" 200 12 20.134ms answered
/// ```
///
/// The address is that of the [`RealClient`](crate::proxy::RealClient), or without the feature `proxy`
/// that of the peer.
///
/// A [`Logger`](super::Logger) writes the line whatever its level, and in JSON gives each part a
/// member of its own. Any other logger gets an `info` record for the target `lastcall::access`.
pub fn access_log(_: &mut Loop, request: &Completion) {
    match super::FORMAT.get() {
        Some(format) => {
            let line = format.line(Level::Info, TARGET, &Summary(request), &Members(request));
            stderr::write(line, Priority::Bulk);
        }
        None => log::info!(target: TARGET, "{}", OneLine(Summary(request))),
    }
}

fn client(request: &Completion) -> Option<impl Display + use<>> {
    #[cfg(feature = "proxy")]
    return Some(crate::proxy::RealClient::of_completion(request)).filter(|it| it.ip().is_some());
    #[cfg(not(feature = "proxy"))]
    request.peer
}

struct Summary<'a>(&'a Completion<'a>);

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Completion { method, target, status, bytes, duration, ending, id, .. } = *self.0;
        // Quoted and escaped, so that a target cannot pass for the fields that follow it.
        let asked = if method.is_empty() { "-".into() } else { format!("{method} {target}") };
        let (peer, asked, status) = (Or(client(self.0), "-"), JsonString(&*asked), Or(status, "-"));
        write!(f, "{peer} {asked} {status} {bytes} {}ms {}", Millis(duration), ending)?;
        id.map_or(Ok(()), |id| write!(f, " [{}]", id.escape_debug()))
    }
}

struct Members<'a>(&'a Completion<'a>);

impl Display for Members<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Completion { method, target, status, bytes, duration, ending, id, .. } = *self.0;
        let (method, url) = (JsonString(method), JsonString(target));
        let (peer, status) = (Or(client(self.0).map(JsonString), "null"), Or(status, "null"));
        let (millis, ending) = (Millis(duration), ending);
        write!(f, r#","peer":{peer},"method":{method},"url":{url},"status":{status}"#)?;
        write!(f, r#","bytes":{bytes},"duration_ms":{millis},"ending":"{ending}""#)?;
        id.map_or(Ok(()), |id| write!(f, r#","request_id":{}"#, JsonString(id)))
    }
}

/// A value, or what stands for its absence.
struct Or<T>(Option<T>, &'static str);

impl<T: Display> Display for Or<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.write_str(self.1),
        }
    }
}

struct Millis(Duration);

impl Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0.as_millis(), self.0.subsec_micros() % 1000)
    }
}
