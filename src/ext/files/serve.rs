//! Choosing what answers a request: its file, a listing, a redirect or a page that stands in.

use std::borrow::Cow;
use std::path::Path;

use super::answer::{self, Answer, IMMUTABLE, NO_CACHE};
use super::entry::{Entry, Found};
use super::{Files, Store, encodings, listing, path};
use crate::{Handler, HttpError, Loop, Plan, Request, Responder};

const INDEX: &str = "index.html";
const NOT_FOUND_PAGE: &str = "404.html";
const METHODS: &str = "GET, HEAD, OPTIONS";

/// What a request's path stands for.
enum Resource<'a> {
    /// With the file's own path, which may be longer than the request's.
    File(Cow<'a, Path>, Found),
    Listing(Cow<'a, Path>),
    /// Something that has to be asked for at this other address.
    Moved(String),
    Nothing,
}

impl Handler for Files {
    /// Spares an upload that would only be refused.
    fn plan(&mut self, _: &mut Loop, head: &Request) -> Plan {
        match check_method(head) {
            Err(error) if head.body().is_unread() => Plan::refuse(error),
            _ => Plan::buffer(),
        }
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        check_method(req)?;
        if req.method() == "OPTIONS" {
            res.status(204).header("Allow", METHODS).end();
            return Ok(());
        }
        match self.resolve(lp, req)? {
            Resource::File(path, found) => {
                let lifetime =
                    if self.options.immutable.matches(&path) { IMMUTABLE } else { NO_CACHE };
                self.prepare(lp, req, &path, found, res).send(lifetime, req)
            }
            Resource::Listing(path) => {
                let listing = match &self.store {
                    Store::Folder(folder) => folder.list(&path)?,
                    Store::Assets(assets) => assets.list(&path),
                };
                let page = listing::page(req.path(), path::is_root(&path), listing);
                answer::uncached(res).html(page);
                Ok(())
            }
            Resource::Moved(location) => {
                answer::uncached(res).status(301).header("Location", location).end();
                Ok(())
            }
            Resource::Nothing => self.fall_back(lp, req, answer::uncached(res)),
        }
    }
}

impl Files {
    /// Whether `req` is a GET or a HEAD of one of its files. Ask this to share paths with another
    /// handler, which gets the rest. A file that cannot be opened counts, so that its error is sent.
    pub fn has(&self, lp: &Loop, req: &Request) -> bool {
        matches!(req.method(), "GET" | "HEAD")
            && match self.resolve(lp, req) {
                Ok(resource) => matches!(resource, Resource::File(..)),
                Err(error) => error.status() != 400,
            }
    }

    fn resolve<'a>(&self, lp: &Loop, req: &'a Request) -> Result<Resource<'a>, HttpError> {
        // To a router `//admin/a` is not below `/admin`, so serving it would go around a guard there.
        if path::has_double_slash(req.path()) {
            return Ok(match self.options.single_page && is_navigation(req) {
                true => Resource::Nothing,
                false => Resource::Moved(path::with_single_slashes(req.target())),
            });
        }
        match path::decode(req.wildcard().unwrap_or_else(|| req.route_path()))? {
            Some(path) if req.path().ends_with('/') => self.resolve_folder(lp, path),
            Some(path) => self.resolve_file(lp, req, path),
            None if self.options.single_page => Ok(Resource::Nothing),
            None => Err(HttpError::new(400, "no file's name has %2F or %00 in it")),
        }
    }

    fn resolve_folder<'a>(
        &self,
        lp: &Loop,
        path: Cow<'a, Path>,
    ) -> Result<Resource<'a>, HttpError> {
        let index = path.join(INDEX);
        if let Entry::File(found) = self.find(lp, &index)? {
            return Ok(Resource::File(index.into(), found));
        }
        if self.options.listing && matches!(self.find(lp, &path)?, Entry::Folder) {
            return Ok(Resource::Listing(path));
        }
        log::debug!("{path:?} is no folder with an {INDEX}");
        Ok(Resource::Nothing)
    }

    fn resolve_file<'a>(
        &self,
        lp: &Loop,
        req: &Request,
        path: Cow<'a, Path>,
    ) -> Result<Resource<'a>, HttpError> {
        let otherwise = match self.find(lp, &path)? {
            Entry::File(found) => return Ok(Resource::File(path, found)),
            Entry::Folder => Resource::Moved(path::with_final_slash(req.target())),
            Entry::Missing => Resource::Nothing,
        };
        // Before a folder of that name: site generators put `blog.html` beside `blog/`.
        if self.options.clean_urls && !path::is_root(&path) {
            let page = path::with_ending(&path, ".html");
            if let Entry::File(found) = self.find(lp, &page)? {
                return Ok(Resource::File(page.into(), found));
            }
        }
        Ok(otherwise)
    }

    fn find(&self, lp: &Loop, path: &Path) -> Result<Entry, HttpError> {
        if path::is_hidden(path) {
            log::debug!("{path:?} is not served: a name in it starts with a dot");
            return Ok(Entry::Missing);
        }
        match &self.store {
            Store::Folder(folder) => folder.find(path, lp.now()),
            Store::Assets(assets) => Ok(assets.find(path)),
        }
    }

    fn fall_back(&self, lp: &Loop, req: &Request, mut res: Responder) -> Result<(), HttpError> {
        if self.options.single_page {
            res = res.header("Vary", "Accept");
            if is_navigation(req) {
                if let Entry::File(app) = self.find(lp, INDEX.as_ref())? {
                    return self.prepare(lp, req, INDEX.as_ref(), app, res).send(NO_CACHE, req);
                }
            }
        }
        if self.options.not_found_page {
            if let Entry::File(page) = self.find(lp, NOT_FOUND_PAGE.as_ref())? {
                self.prepare(lp, req, NOT_FOUND_PAGE.as_ref(), page, res.status(404)).send_whole();
                return Ok(());
            }
        }
        Err(HttpError::new(404, "no file has this path"))
    }

    fn prepare(
        &self,
        lp: &Loop,
        req: &Request,
        path: &Path,
        found: Found,
        mut res: Responder,
    ) -> Answer<'_> {
        let (media_type, encoding) = self.options.media_types.of(path);
        if self.options.precompressed && encoding.is_none() {
            res = res.header("Vary", "Accept-Encoding");
            let find = |path: &Path| self.find(lp, path);
            if let Some((copy, encoding)) = encodings::find_copy(req, path, &found, find) {
                return Answer { content: copy.content, media_type, encoding: Some(encoding), res };
            }
        }
        Answer { content: found.content, media_type, encoding, res }
    }
}

/// A browser names HTML when it wants a page, and not for a script, an image or a `fetch`.
fn is_navigation(req: &Request) -> bool {
    encodings::weight(req, "accept", "text/html").is_some_and(|weight| weight > 0)
}

fn check_method(req: &Request) -> Result<(), HttpError> {
    match req.method() {
        "GET" | "HEAD" | "OPTIONS" => Ok(()),
        _ => {
            Err(HttpError::new(405, format!("files allow only {METHODS}")).header("Allow", METHODS))
        }
    }
}
