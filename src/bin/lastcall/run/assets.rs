//! The folders of `--static`, which we serve beside the application.

use std::cell::RefCell;
use std::path::Path;

use lastcall::files::Files;
use lastcall::{Handler, HttpError, Loop, Request, Responder, Router};

use crate::cli::Options;

/// The folders of one copy of the application. The default has none.
#[derive(Default)]
pub struct Assets {
    /// All below these is ours. An application might answer for a missing script with a page.
    prefixes: Vec<String>,
    /// The folder at `/` shares its paths with the application, so only its files are ours.
    root: Option<Files>,
    routes: RefCell<Router>,
}

impl Assets {
    /// For a copy that has become ready, as its command may build them.
    pub fn open(options: &Options, real_folder: &Path) -> Result<Assets, String> {
        let (mut prefixes, mut root, mut routes) = (Vec::new(), None, Router::new());
        for (prefix, path) in &options.app.statics {
            let files = Files::folder(real_folder.join(path))
                .map_err(|error| format!("{error} (--static)"))?;
            let files = options.file_settings.apply(files, prefix);
            if prefix.is_empty() {
                root = Some(files.clone());
                routes = routes.fallback(files);
            } else {
                prefixes.push(prefix.clone());
                routes = routes.mount(prefix, files);
            }
        }
        Ok(Assets { prefixes, root, routes: routes.into() })
    }

    /// Whether `req` is for these, and not for the application.
    pub fn take(&self, lp: &Loop, req: &Request) -> bool {
        let mut rests = self.prefixes.iter().filter_map(|it| req.path().strip_prefix(it));
        // Many applications take WebSockets at `/`, which may have an `index.html` too.
        let is_websocket = || req.header("sec-websocket-version").is_some();
        rests.any(|rest| rest.is_empty() || rest.starts_with('/'))
            || self.root.as_ref().is_some_and(|root| !is_websocket() && root.has(lp, req))
    }

    pub fn call(&self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        self.routes.borrow_mut().call(lp, req, res)
    }
}
