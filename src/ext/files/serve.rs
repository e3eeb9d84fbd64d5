//! Choosing what answers a request: its file, a listing, a redirect or a page that stands in.

use super::answer::{self, Answer, Lifetime};
use super::encodings::{self, Chosen};
use super::entry::{Entry, Found};
use super::{Files, listing, path};
use crate::{Handler, HttpError, Loop, Plan, Request, Responder};

const INDEX: &str = "index.html";
const NOT_FOUND_PAGE: &str = "404.html";
const METHODS: &str = "GET, HEAD, OPTIONS";

/// What a request's path stands for.
enum Resource {
    /// With the file's own path, which may be longer than the request's.
    File(String, Found),
    Listing(String),
    /// A folder, asked for as if it were a file.
    LacksSlash,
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
                let lifetime = match self.options.immutable.matches(&path) {
                    true => Lifetime::Immutable,
                    false => Lifetime::NoCache,
                };
                self.prepare(lp, req, &path, found).send(lifetime, req, res)
            }
            Resource::Listing(path) => {
                let page = listing::page(req.path(), path.is_empty(), self.store.list(&path)?);
                answer::uncached(res).html(page);
                Ok(())
            }
            Resource::LacksSlash => {
                let location = path::with_final_slash(req.target());
                answer::uncached(res).status(301).header("Location", location).end();
                Ok(())
            }
            Resource::Nothing => self.fall_back(lp, req, answer::uncached(res)),
        }
    }
}

impl Files {
    fn resolve(&self, lp: &Loop, req: &Request) -> Result<Resource, HttpError> {
        let path = path::decode(req.wildcard().unwrap_or(req.route_path()))?;
        match req.path().ends_with('/') {
            true => self.resolve_folder(lp, path),
            false => self.resolve_file(lp, path),
        }
    }

    fn resolve_folder(&self, lp: &Loop, path: String) -> Result<Resource, HttpError> {
        let index = path::join(&path, INDEX);
        if let Entry::File(found) = self.store.find(lp, &index)? {
            return Ok(Resource::File(index, found));
        }
        if self.options.listing && matches!(self.store.find(lp, &path)?, Entry::Folder) {
            return Ok(Resource::Listing(path));
        }
        log::debug!("{path:?} is no folder with an {INDEX}");
        Ok(Resource::Nothing)
    }

    fn resolve_file(&self, lp: &Loop, path: String) -> Result<Resource, HttpError> {
        let otherwise = match self.store.find(lp, &path)? {
            Entry::File(found) => return Ok(Resource::File(path, found)),
            Entry::Folder => Resource::LacksSlash,
            Entry::Missing => Resource::Nothing,
        };
        // Before a folder of that name: site generators put `blog.html` beside `blog/`.
        if self.options.clean_urls && !path.is_empty() {
            let page = path + ".html";
            if let Entry::File(found) = self.store.find(lp, &page)? {
                return Ok(Resource::File(page, found));
            }
        }
        Ok(otherwise)
    }

    fn fall_back(&self, lp: &Loop, req: &Request, mut res: Responder) -> Result<(), HttpError> {
        if self.options.single_page {
            res = res.header("Vary", "Accept");
            if is_navigation(req) {
                if let Entry::File(app) = self.store.find(lp, INDEX)? {
                    return self.prepare(lp, req, INDEX, app).send(Lifetime::NoCache, req, res);
                }
            }
        }
        if self.options.not_found_page {
            if let Entry::File(page) = self.store.find(lp, NOT_FOUND_PAGE)? {
                self.prepare(lp, req, NOT_FOUND_PAGE, page).send_whole(res.status(404));
                return Ok(());
            }
        }
        Err(HttpError::new(404, "no file has this path"))
    }

    fn prepare(&self, lp: &Loop, req: &Request, path: &str, found: Found) -> Answer<'_> {
        let varies = self.options.precompressed;
        let Chosen { found, encoding } = match varies {
            true => encodings::choose(req, path, found, |path| self.store.find(lp, path)),
            false => Chosen { found, encoding: None },
        };
        Answer { found, media_type: self.options.media_types.of(path), encoding, varies }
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
