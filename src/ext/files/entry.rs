//! What a path leads to, and the answer if that is a file.

use super::conditions::{Verdict, Version};
use super::range::Wanted;
use crate::proto::HttpDate;
use crate::{FileBody, HttpError, Request, Responder};

pub(super) enum Entry {
    File(Found),
    Folder,
    /// Or not to be served, which a client must not be able to tell apart.
    Missing,
}

pub(super) struct Found {
    pub content: Content,
    pub length: u64,
    pub version: Version,
}

pub(super) enum Content {
    File(FileBody),
    Static(&'static [u8]),
}

impl Found {
    pub fn answer(self, media_type: &[u8], req: &Request, res: Responder) -> Result<(), HttpError> {
        let res = res.header("ETag", self.version.tag());
        match self.version.judge(req) {
            Verdict::Send => return self.send(media_type, req, res),
            Verdict::NotModified => res.status(304).end(),
            Verdict::Failed => return Err(HttpError::new(412, "the file is another version")),
        }
        Ok(())
    }

    fn send(self, media_type: &[u8], req: &Request, res: Responder) -> Result<(), HttpError> {
        let Found { content, length, version } = self;
        let mut res = res.header("Content-Type", media_type).header("Accept-Ranges", "bytes");
        if let Some(modified) = version.modified() {
            res = res.header("Last-Modified", HttpDate(modified).to_string());
        }
        let range = req.header("range").filter(|_| req.method() == "GET" && version.resumes(req));
        let part = match range.map_or(Wanted::Whole, |range| Wanted::parse(range, length)) {
            Wanted::Whole => 0..length,
            Wanted::Part(part) => {
                let range = format!("bytes {}-{}/{length}", part.start, part.end - 1);
                res = res.status(206).header("Content-Range", range);
                part
            }
            Wanted::Unsatisfiable => {
                let error = HttpError::new(416, "the range has none of the file's bytes");
                return Err(error.header("Content-Range", format!("bytes */{length}")));
            }
        };
        match content {
            Content::File(file) => res.file(file.range(part)),
            Content::Static(bytes) => {
                res.static_bytes(&bytes[part.start as usize..part.end as usize])
            }
        }
        Ok(())
    }
}
