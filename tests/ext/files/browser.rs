//! A single-page app in Chromium.

use std::process::Command;

use super::site::Site;
use crate::support::browser::Browser;
use crate::support::process::{Process, lastcall, output_of};

/// Reports what it loads, and then asks for `edited` until that shows the edit.
const APP: &str = r#"
const text = async (path) => (await fetch(path)).text();
const both = async () => `${await text("/edited")} ${await text("/assets/kept")}`;
const missing = await import("/assets/missing.js").catch(() => "fails");
console.log(`first ${location.pathname} ${missing} ${await both()}`);
while ((await text("/edited")) == "old");
console.log(`then ${await both()}`);
"#;

#[test]
#[ignore = "needs chromium"]
fn an_app_loads_compressed_at_any_path_and_only_immutable_files_are_kept() {
    let site = Site::with(&[]);
    site.write("index.html", r#"<script type="module" src="/assets/app.js"></script>"#);
    site.write("assets/app.js", APP);
    assert!(output_of(Command::new("gzip").arg(site.root.join("assets/app.js"))).status.success());
    site.write("assets/app.js", "console.log('first not compressed')");
    for name in ["edited", "assets/kept"] {
        site.write(name, "old");
    }
    // With no Cache-Control, a browser would guess that files so old stay as they are.
    for name in ["edited", "assets/kept", "assets/app.js"] {
        site.set_modified(name, 1_000_000_000);
    }
    let options = ["--spa", "--precompressed", "--immutable", "/assets/"];
    let (_server, address) = Process::serve(lastcall().arg(&site.root).args(options));

    let mut browser = Browser::open(&format!("http://{address}/users/7"));
    assert_eq!(browser.wait_for("first "), "/users/7 fails old old");
    site.write("assets/kept", "new");
    site.write("next", "new");
    std::fs::rename(site.root.join("next"), site.root.join("edited")).unwrap();
    assert_eq!(browser.wait_for("then "), "new old");
}
