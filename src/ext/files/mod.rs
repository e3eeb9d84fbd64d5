//! Serving a folder, or assets that are compiled into the binary.
//!
//! It needs the Cargo [feature](crate#features) `files`.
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

mod answer;
mod assets;
mod body;
mod cache;
mod checksum;
mod conditions;
mod date;
mod encodings;
mod entry;
mod folder;
mod listing;
mod media_types;
mod open_file;
mod path;
mod patterns;
mod range;
pub(crate) mod secrets;
mod serve;
mod stamp;

use std::io;
use std::path::Path;

use crate::ConfigError;
use assets::Assets;
use folder::Folder;
use media_types::MediaTypes;
use patterns::Patterns;

/// A handler that answers GET and HEAD with files.
///
/// On a route that ends in a `{*wildcard}` it looks up the wildcard's part of the path, and
/// anywhere else the path below its [mount](crate::Router::mount). It sets the content type,
/// serves `index.html` for a folder, and honours conditional requests and single ranges. Names that
/// start with a dot are never served, but for `.well-known`. Nor are this process's TLS keys and its
/// trace file, under any name.
///
/// Responses say `Cache-Control: no-cache`, so that a browser sees an edit, unless middleware has
/// set that header or the file is [immutable](Self::immutable).
///
/// ```no_run
/// let app = lastcall::files::Files::folder("dist")?
///     .single_page(true)
///     .precompressed(true)
///     .immutable("/assets/");
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Conditions and ranges
///
/// | Header | Effect |
/// |---|---|
/// | `If-None-Match` | 304 if it lists the file's tag, weak or not, or is `*` |
/// | `If-Modified-Since` | 304 if it is exactly the file's date. Ignored beside `If-None-Match` |
/// | `If-Match`, `If-Unmodified-Since` | 412 if the file is another version |
/// | `Range` | On GET, 206, or 416 if it has none of the file's bytes. Several, or a bad one, get 200 |
/// | `If-Range` | Only the exact tag lets the range apply, as two versions can have one date |
///
/// The tag is a hash of the file's inode number, size and times. A compressed copy has its own,
/// and a range counts its compressed bytes. For an asset, or a status file of up to 64 KiB, the
/// tag is a hash of the bytes, and there is no `Last-Modified`. A longer status file has no tag and
/// no ranges. Nor is a date sent before its second is over, or if it is before 1990, as the made-up
/// dates of reproducible builds are.
///
/// Middleware's `Content-Type`, `ETag`, `Last-Modified` and `Accept-Ranges` replace the file's own,
/// but conditions are still judged by the file's.
#[derive(Clone, Debug)]
pub struct Files {
    store: Store,
    options: Options,
}

#[derive(Clone, Debug)]
enum Store {
    Folder(Folder),
    Assets(Assets),
}

/// What works alike for a folder and for assets.
#[derive(Clone, Debug, Default)]
struct Options {
    immutable: Patterns,
    media_types: MediaTypes,
    single_page: bool,
    not_found_page: bool,
    clean_urls: bool,
    precompressed: bool,
    listing: bool,
}

impl Files {
    /// Serves the regular files under `root`. A symlink is followed only if it ends inside `root`.
    /// `root` itself may be one, and is followed anew for each request, so a deploy can swap it.
    ///
    /// Files are opened and read on the loop, so a slow disk delays every request.
    ///
    /// # Errors
    /// If `root` is not a folder.
    pub fn folder(root: impl AsRef<Path>) -> io::Result<Files> {
        Ok(Files { store: Store::Folder(Folder::new(root.as_ref())?), options: Options::default() })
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
        Files { store: Store::Assets(Assets::new(assets)), options: Options::default() }
    }

    /// Lets browsers keep the files that match `pattern` for a year, without asking again. That suits
    /// names with a hash of the contents in them. Each call adds a pattern.
    ///
    /// A pattern is a path from the root, such as `/assets/` or `*.woff2`. A folder stands for all
    /// that is in it, and `*` for any text, slashes too. An error is never marked.
    pub fn immutable(mut self, pattern: &str) -> Files {
        self.options.immutable.add(pattern);
        self
    }

    /// Sends files that end in `extension`, such as `gcode`, as `media_type`. It may replace a
    /// built-in type.
    ///
    /// # Errors
    /// If `extension` is not one, or `media_type` is not of the form `type/subtype`.
    pub fn media_type(mut self, extension: &str, media_type: &str) -> Result<Files, ConfigError> {
        self.options.media_types.add(extension, media_type)?;
        Ok(self)
    }

    /// Whether a browser that navigates to a path with no file gets the root's `index.html`, whose
    /// script then does the routing. A missing script or image still gets 404.
    pub fn single_page(mut self, is_on: bool) -> Files {
        self.options.single_page = is_on;
        self
    }

    /// Whether the root's `404.html` is the body of a 404.
    pub fn not_found_page(mut self, is_on: bool) -> Files {
        self.options.not_found_page = is_on;
        self
    }

    /// Whether `/about` is answered with `about.html`, if no file is called `about`.
    pub fn clean_urls(mut self, is_on: bool) -> Files {
        self.options.clean_urls = is_on;
        self
    }

    /// Whether `app.js.br`, `app.js.zst` or `app.js.gz` is sent in place of `app.js`, to a client
    /// that accepts it. One that is older than `app.js` is passed over.
    pub fn precompressed(mut self, is_on: bool) -> Files {
        self.options.precompressed = is_on;
        self
    }

    /// Whether a folder with no `index.html` is answered with a page that lists it.
    pub fn listing(mut self, is_on: bool) -> Files {
        self.options.listing = is_on;
        self
    }

    /// Whether a folder's symlinks are followed out of it. Whoever can make a link there can then
    /// publish any file that this process may read.
    pub fn outside_links(mut self, is_on: bool) -> Files {
        if let Store::Folder(folder) = &mut self.store {
            folder.follows_outside_links = is_on;
        }
        self
    }

    /// Whether the kernel sends a folder's large files with no copy. That saves CPU, but a file that
    /// is then changed in place can arrive with the wrong bytes and no sign of it. A read-only
    /// mount is no guarantee, as others may write to the same folder.
    pub fn sendfile(mut self, is_on: bool) -> Files {
        if let Store::Folder(folder) = &mut self.store {
            folder.sendfile = is_on;
        }
        self
    }
}
