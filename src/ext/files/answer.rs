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
        let res = self.vary(res);
        let Content::Sized { length, version, .. } = self.found.content else {
            self.send_body(None, uncached(res));
            return Ok(());
        };
        let range = match version.judge(req) {
            Verdict::Send { range } => range,
            Verdict::Failed => return Err(HttpError::new(412, "the file is another version")),
            Verdict::NotModified => {
                lifetime.mark(res).header("ETag", version.tag()).status(304).end();
                return Ok(());
            }
        };
        match range.map_or(Wanted::Whole, |range| Wanted::parse(range, length)) {
            Wanted::Whole => self.send_body(None, validators(&version, lifetime.mark(res))),
            Wanted::Part(part) => {
                let range = format!("bytes {}-{}/{length}", part.start, part.end - 1);
                let res = validators(&version, lifetime.mark(res)).status(206);
                self.send_body(Some(part), res.header("Content-Range", range));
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
        let res = self.vary(res);
        self.send_body(None, res);
    }

    fn send_body(self, part: Option<Range<u64>>, res: Responder) {
        let mut res = res.header("Content-Type", self.media_type);
        if let Some(encoding) = self.encoding {
            res = res.header("Content-Encoding", encoding);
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

/// What a client needs in order to ask later for a part, or whether the file has changed.
fn validators(version: &Version, res: Responder) -> Responder {
    let res = res.header("ETag", version.tag()).header("Accept-Ranges", "bytes");
    version.last_modified().into_iter().fold(res, |res, date| res.header("Last-Modified", date))
}

impl Bytes {
    fn send(self, part: Range<u64>, res: Responder) {
        let in_memory = part.start as usize..part.end as usize;
        match self {
            Bytes::OnDisk(file) => res.file(file.range(part)),
            Bytes::InMemory(all) if in_memory.len() == all.len() => res.bytes(all),
            Bytes::InMemory(all) => res.bytes(&all[in_memory]),
            Bytes::InProgram(all) => res.static_bytes(&all[in_memory]),
        }
    }
}
