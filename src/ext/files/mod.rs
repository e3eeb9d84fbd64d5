//! Serving a folder, or assets that are compiled into the binary.
//!
//! ```no_run
//! use lastcall::files::Files;
//! use lastcall::{Exit, Lifecycle, Router};
//!
//! fn main() -> Exit {
//!     Lifecycle::run(|lp, lifecycle| {
//!         let routes = Router::new()
//!             .get("/readyz", lifecycle.readiness())
//!             .route("GET", "/downloads/{*path}", Files::folder("/srv/downloads")?)
//!             .fallback(Files::folder("public")?);
//!         lifecycle.serve(lp, routes)?;
//!         Ok(())
//!     })
//! }
//! ```

mod assets;
mod conditions;
mod entry;
mod folder;
mod media_types;
mod path;
mod range;

use std::io;
use std::path::Path;

use crate::{Handler, HttpError, Loop, Plan, Request, Responder};
use assets::Assets;
use entry::Entry;
use folder::Folder;

/// What a path that ends in `/` stands for.
const INDEX: &str = "index.html";

/// A handler that answers GET and HEAD with files.
///
/// On a route that ends in a `{*wildcard}` it looks up the wildcard's part of the path, and
/// anywhere else the path below its [mount](crate::Router::mount). It sets the content type,
/// serves `index.html` for a folder, and honours conditional requests and single ranges. Folders are
/// never listed, and names that start with a dot are never served, but for `.well-known`.
#[derive(Clone, Debug)]
pub struct Files(Store);

#[derive(Clone, Debug)]
enum Store {
    Folder(Folder),
    Assets(Assets),
}

impl Files {
    /// Serves the regular files under `root`. A symlink is followed only to something that could
    /// be served under its own name. `root` itself may be one, and is followed anew for each
    /// request, so a deploy can swap it.
    ///
    /// Files are opened and read on the loop, so a slow disk delays every request.
    ///
    /// # Errors
    /// If `root` is not a folder.
    pub fn folder(root: impl AsRef<Path>) -> io::Result<Files> {
        Folder::new(root.as_ref()).map(|folder| Files(Store::Folder(folder)))
    }

    /// Serves each of `assets` under its path. Large ones are sent from where they lie.
    ///
    /// ```
    /// let site = lastcall::files::Files::embedded(&[
    ///     ("index.html", b"<h1>Thermostat</h1>"),
    ///     ("legal/license.txt", include_bytes!("../../../LICENSE")),
    /// ]);
    /// ```
    pub fn embedded(assets: &[(&'static str, &'static [u8])]) -> Files {
        Files(Store::Assets(Assets::new(assets)))
    }

    /// Whether the kernel sends a folder's large files with no copy. That saves CPU, but a file that
    /// is then changed in place can arrive with the wrong bytes and no sign of it. By default it is
    /// done only on a read-only mount.
    pub fn sendfile(mut self, is_on: bool) -> Files {
        if let Store::Folder(folder) = &mut self.0 {
            folder.sendfile = Some(is_on);
        }
        self
    }

    fn find(&self, path: &str) -> Result<Entry, HttpError> {
        match &self.0 {
            Store::Folder(folder) => folder.find(path),
            Store::Assets(assets) => Ok(assets.find(path)),
        }
    }
}

impl Handler for Files {
    /// Spares an upload that would only be refused.
    fn plan(&mut self, _: &mut Loop, head: &Request) -> Plan {
        match check_method(head) {
            Err(error) if head.body().is_unread() => Plan::refuse(error),
            _ => Plan::buffer(),
        }
    }

    fn call(&mut self, _: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        check_method(req)?;
        let wants_index = req.path().ends_with('/');
        let mut path = path::decode(req.wildcard().unwrap_or(req.route_path()))?;
        if wants_index {
            path::push(&mut path, INDEX);
        }
        let entry =
            if path::is_hidden(path.as_bytes()) { Entry::Missing } else { self.find(&path)? };
        match entry {
            Entry::File(file) => return file.answer(media_types::of(&path), req, res),
            Entry::Folder if !wants_index => {
                res.status(301).header("Location", path::with_final_slash(req.target())).end();
            }
            _ => return Err(HttpError::new(404, "no file has this path")),
        }
        Ok(())
    }
}

fn check_method(req: &Request) -> Result<(), HttpError> {
    match req.method() {
        "GET" | "HEAD" => Ok(()),
        _ => Err(HttpError::new(405, "files allow only GET, HEAD").header("Allow", "GET, HEAD")),
    }
}
