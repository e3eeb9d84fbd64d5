//! The process's own secrets, when they lie in the folder that it serves.

use super::site::Site;
use crate::support::client::Client;
use crate::support::process::{Process, lastcall};

#[test]
fn a_trace_is_not_served_and_nor_is_that_of_a_replaced_process() {
    let site = Site::with(&["trace.jsonl.4711", "trace.jsonl.html", "kept/trace.jsonl.4711"]);
    site.link("link", "trace.jsonl");
    let mut command = lastcall();
    command.current_dir(&site.root).args([".", "--listing", "--trace-file", "trace.jsonl"]);
    let (_server, address) = Process::serve(&mut command);
    let mut client = Client::connect(address);
    assert!(site.root.join("trace.jsonl").exists());
    for target in ["/trace.jsonl", "/link", "/trace.jsonl.4711"] {
        assert_eq!(client.get(target).status, 404, "{target}");
    }
    assert_eq!(client.get("/kept/trace.jsonl.4711").status, 200);
    assert_eq!(client.get("/").text().matches("href").count(), 2);
}

#[test]
#[cfg(feature = "tls")]
#[ignore = "needs openssl"]
fn the_key_is_not_served_or_listed_under_any_name_before_or_after_a_reload() {
    use std::fs;

    use crate::ext::tls::authority::{Authority, NEW_KEY, serve_https};

    let ca = Authority::new();
    let first = ca.read("localhost.key");
    fs::hard_link(ca.path("localhost.key"), ca.path("hard-link")).unwrap();
    std::os::unix::fs::symlink("localhost.key", ca.path("symlink")).unwrap();
    ca.write("copy.html", &first);
    ca.write("same-length", "x".repeat(first.len()));
    let mut command = ca.lastcall();
    let (mut server, address) = serve_https(command.arg(ca.path("")).arg("--listing"));
    let expect_hidden = |names: &[&str]| {
        let mut client = ca.connect(address);
        let listing = client.get("/");
        for name in names {
            assert!(ca.path(name).exists() && !listing.text().contains(name), "{name}");
            assert_eq!(client.get(&format!("/{name}")).status, 404, "{name}");
        }
        for name in ["localhost.pem", "same-length"] {
            assert!(listing.text().contains(name), "{name}");
            assert_eq!(client.get(&format!("/{name}")).text(), ca.read(name));
        }
    };
    expect_hidden(&["localhost.key", "hard-link", "symlink", "copy.html"]);

    fs::rename(ca.path("localhost.key"), ca.path("moved-aside")).unwrap();
    ca.issue("localhost", &format!("{NEW_KEY} -keyout localhost.key"), "ca");
    assert_ne!(ca.read("localhost.key"), first);
    expect_hidden(&["localhost.key", "symlink", "moved-aside", "hard-link"]);

    server.signal("HUP");
    server.wait_for("reloaded");
    ca.write("second-copy", ca.read("localhost.key"));
    expect_hidden(&["localhost.key", "symlink", "moved-aside", "copy.html", "second-copy"]);
}
