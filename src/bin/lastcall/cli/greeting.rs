//! What the log says once the server is up, after the library's `listening on` lines.

use std::net::SocketAddr;

use log::{info, warn};

use super::options::Options;
use super::settings::{IMMUTABLE, ROOT, flags, is_for_routes, prefixed_name};
use super::sources::variable;

pub fn greet(options: &Options, urls: &[String]) {
    mention_what_is_ignored(options);
    let to_click = urls.iter().find_map(|url| for_browser(url)).or_else(|| urls.first().cloned());
    if let (Some(site), Some(url)) = (&options.site, to_click) {
        info!("serving {} at {url}", site.path.display());
    }
}

fn mention_what_is_ignored(Options { given, site, app, headers, .. }: &Options) {
    // Other servers listen on `HOST`. We do not, as some shells set it to the machine's name.
    let has_host = given.has("LISTEN_HOST") || given.has("LISTEN");
    if let Some(host) = variable("HOST").filter(|_| !has_host) {
        info!("ignoring HOST={host:?}: to listen there, use --host or LISTEN_HOST");
    }
    let sets_caching = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("cache-control"));
    if given.has(IMMUTABLE) && sets_caching {
        warn!("IMMUTABLE has no effect, as a Cache-Control header is given for all files");
    }
    let (has_application, mut left) = (!app.command.is_empty(), Vec::new());
    for setting in &given.passed_over {
        let (name, flag, ours) = (setting.name(), &flags(setting)[0], prefixed_name(setting));
        match (has_application, is_for_routes(setting)) {
            (true, false) => left.push(name),
            (false, true) if name != ROOT || site.is_none() => {
                info!("ignoring the variable {name}: if it is for us, use {flag} or {ours}");
            }
            _ => {}
        }
    }
    if !left.is_empty() {
        let cure = "for our own settings, use flags or put LASTCALL_ in front";
        info!("leaving {} to the application: {cure}", left.join(", "));
    }
}

/// Browsers refuse to open `0.0.0.0` and `[::]`.
fn for_browser(url: &str) -> Option<String> {
    let (scheme, address) = url.split_once("://")?;
    let address: SocketAddr = address.parse().ok()?;
    Some(match address.ip().is_unspecified() {
        true => format!("{scheme}://localhost:{}/", address.port()),
        false => format!("{url}/"),
    })
}
