//! What the log says once the server is up, after the library's `listening on` lines.

use std::net::SocketAddr;

use crate::cli::Options;

pub fn log(options: &Options, urls: &[String]) {
    for (level, remark) in &options.remarks {
        log::log!(*level, "{remark}");
    }
    if let (Some(site), Some(url)) = (&options.site, to_click(urls)) {
        log::info!("serving {} at {url}", site.path.display());
    }
}

/// The first URL that a browser can open, or else the first of all.
fn to_click(urls: &[String]) -> Option<String> {
    urls.iter().find_map(|url| for_browser(url)).or_else(|| urls.first().cloned())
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
