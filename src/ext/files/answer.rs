//! The response for a file that has been found: all of it, a part, or "you have it already".

use std::ops::Range;

use super::body::FileBody;
use super::conditions::Wanted;
use super::entry::{Bytes, Content};
use crate::{HttpError, Request, Responder};

/// How long a cache may use a response without asking again.
pub(super) const NO_CACHE: &str = "no-cache";
pub(super) const IMMUTABLE: &str = "max-age=31536000, immutable";

/// A header's name, and its value if the response is to have it.
type Header<'a> = (&'static str, Option<&'a [u8]>);

pub(super) struct Answer<'a> {
    pub content: Content,
    pub media_type: &'a str,
    pub encoding: Option<&'static str>,
    pub res: Responder,
}

impl<'a> Answer<'a> {
    pub fn send(self, lifetime: &str, req: &Request) -> Result<(), HttpError> {
        let [media_type, encoding] = self.description();
        let Content::Sized(bytes, version) = self.content else {
            Answer { res: uncached(self.res), ..self }.send_whole();
            return Ok(());
        };
        let lifetime = ("Cache-Control", Some(lifetime.as_bytes()));
        let tag = ("ETag", Some(version.tag()));
        let (part, res) = match version.judge(req, bytes.len())? {
            Wanted::Nothing => {
                with_defaults(self.res, &mut [lifetime, tag]).status(304).end();
                return Ok(());
            }
            Wanted::Whole => (None, self.res),
            Wanted::Part(part) => {
                let range = format!("bytes {}-{}/{}", part.start, part.end - 1, bytes.len());
                (Some(part), self.res.status(206).header("Content-Range", range))
            }
        };
        let ranges = ("Accept-Ranges", Some("bytes".as_bytes()));
        let date = ("Last-Modified", version.last_modified());
        let res = with_defaults(res, &mut [lifetime, tag, ranges, date, media_type, encoding]);
        bytes.send(part, res);
        Ok(())
    }

    /// Whatever conditions and range the request has.
    pub fn send_whole(self) {
        let mut description = self.description();
        let res = with_defaults(self.res, &mut description);
        match self.content {
            Content::Sized(bytes, _) => bytes.send(None, res),
            Content::Unsized(reader) => res.pipe(reader),
        }
    }

    fn description(&self) -> [Header<'a>; 2] {
        let encoding = self.encoding.map(str::as_bytes);
        [("Content-Type", Some(self.media_type.as_bytes())), ("Content-Encoding", encoding)]
    }
}

pub(super) fn uncached(res: Responder) -> Responder {
    with_defaults(res, &mut [("Cache-Control", Some(NO_CACHE.as_bytes()))])
}

/// Adds `headers`, but for those that middleware has already set.
fn with_defaults(mut res: Responder, headers: &mut [Header]) -> Responder {
    // Asking is cheapest now, while the response has few headers.
    for (name, value) in &mut *headers {
        *value = value.filter(|_| !res.has_header(name));
    }
    for (name, value) in headers {
        if let Some(value) = value {
            res = res.header(name, value);
        }
    }
    res
}

impl Bytes {
    fn send(self, part: Option<Range<u64>>, res: Responder) {
        let part = part.unwrap_or(0..self.len());
        let in_memory = part.start as usize..part.end as usize;
        match self {
            Bytes::File(source) => {
                let length = part.end - part.start;
                res.send_from(FileBody::new(source, part), Some(length));
            }
            Bytes::Memory(all) if in_memory.len() == all.len() => res.bytes(all),
            Bytes::Memory(all) => res.bytes(&all[in_memory]),
            Bytes::Static(all) => res.static_bytes(&all[in_memory]),
        }
    }
}
