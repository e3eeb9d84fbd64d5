//! The response for a file that has been found: all of it, a part, or "you have it already".

use std::ops::Range;

use super::conditions::{Verdict, Version};
use super::entry::{Bytes, Content, Found};
use super::range::Wanted;
use crate::{HttpError, Request, Responder};

/// How long a cache may use a response without asking again.
#[derive(Clone, Copy)]
pub(super) enum Lifetime {
    NoCache,
    Immutable,
}

impl Lifetime {
    /// Middleware has had its turn by now, and its header wins.
    fn mark(self, res: Responder) -> Responder {
        match self {
            _ if res.has_header("Cache-Control") => res,
            Lifetime::NoCache => res.header("Cache-Control", "no-cache"),
            Lifetime::Immutable => res.header("Cache-Control", "max-age=31536000, immutable"),
        }
    }
}

pub(super) fn uncached(res: Responder) -> Responder {
    Lifetime::NoCache.mark(res)
}

pub(super) struct Answer<'a> {
    pub found: Found,
    pub media_type: &'a str,
    pub encoding: Option<&'static str>,
    /// A client that accepts other encodings may get other bytes.
    pub varies: bool,
}

impl Answer<'_> {
    pub fn send(self, lifetime: Lifetime, req: &Request, res: Responder) -> Result<(), HttpError> {
        let (defaults, res) = (Defaults::beside(&res), self.vary(res));
        let Content::Sized { length, version, .. } = self.found.content else {
            self.send_body(None, &defaults, uncached(res));
            return Ok(());
        };
        let range = match version.judge(req) {
            Verdict::Send { range } => range,
            Verdict::Failed => return Err(HttpError::new(412, "the file is another version")),
            Verdict::NotModified => {
                defaults.add(lifetime.mark(res), "ETag", version.tag()).status(304).end();
                return Ok(());
            }
        };
        match range.map_or(Wanted::Whole, |range| Wanted::parse(range, length)) {
            Wanted::Whole => {
                let res = defaults.add_validators(lifetime.mark(res), &version);
                self.send_body(None, &defaults, res);
            }
            Wanted::Part(part) => {
                let range = format!("bytes {}-{}/{length}", part.start, part.end - 1);
                let res = defaults.add_validators(lifetime.mark(res), &version).status(206);
                self.send_body(Some(part), &defaults, res.header("Content-Range", range));
            }
            Wanted::Unsatisfiable => {
                let error = HttpError::new(416, "the range has none of the file's bytes");
                return Err(error.header("Content-Range", format!("bytes */{length}")));
            }
        }
        Ok(())
    }

    /// Whatever conditions and range the request has.
    pub fn send_whole(self, res: Responder) {
        let (defaults, res) = (Defaults::beside(&res), self.vary(res));
        self.send_body(None, &defaults, res);
    }

    fn send_body(self, part: Option<Range<u64>>, defaults: &Defaults, res: Responder) {
        let mut res = defaults.add(res, "Content-Type", self.media_type.as_bytes());
        if let Some(encoding) = self.encoding {
            res = defaults.add(res, "Content-Encoding", encoding.as_bytes());
        }
        match self.found.content {
            Content::Sized { bytes, length, .. } => bytes.send(part.unwrap_or(0..length), res),
            Content::Unsized(reader) => res.pipe(reader),
        }
    }

    fn vary(&self, res: Responder) -> Responder {
        if self.varies { res.header("Vary", "Accept-Encoding") } else { res }
    }
}

/// Adds a file's headers, but for those that middleware has already set.
struct Defaults {
    overruled: Vec<&'static str>,
}

impl Defaults {
    /// Asking is cheapest now, while the response has few headers.
    fn beside(res: &Responder) -> Defaults {
        let names = ["Content-Type", "Content-Encoding", "ETag", "Last-Modified", "Accept-Ranges"];
        Defaults { overruled: names.into_iter().filter(|name| res.has_header(name)).collect() }
    }

    fn add(&self, res: Responder, name: &str, value: &[u8]) -> Responder {
        if self.overruled.contains(&name) { res } else { res.header(name, value) }
    }

    /// What a client needs in order to ask later for a part, or whether the file has changed.
    fn add_validators(&self, res: Responder, version: &Version) -> Responder {
        let res = self.add(self.add(res, "ETag", version.tag()), "Accept-Ranges", b"bytes");
        match version.last_modified() {
            Some(date) => self.add(res, "Last-Modified", date),
            None => res,
        }
    }
}

impl Bytes {
    fn send(self, part: Range<u64>, res: Responder) {
        let in_memory = part.start as usize..part.end as usize;
        match self {
            Bytes::OnDisk(file) => file.range(part).send(res),
            Bytes::InMemory(all) if in_memory.len() == all.len() => res.bytes(all),
            Bytes::InMemory(all) => res.bytes(&all[in_memory]),
            Bytes::InProgram(all) => res.static_bytes(&all[in_memory]),
        }
    }
}
