//! What the log says once the server is up, after the library's `listening on` lines.

use std::net::SocketAddr;

use crate::cli::Options;

pub fn log(options: &Options, urls: &[String]) {
    for (level, remark) in &options.remarks {
        log::log!(*level, "{remark}");
    }
    let to_click = urls.iter().find_map(|url| for_browser(url)).or_else(|| urls.first().cloned());
    if let (Some(site), Some(url)) = (&options.site, to_click) {
        log::info!("serving {} at {url}", site.path.display());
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
