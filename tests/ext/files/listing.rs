//! The page for a folder with no index.

use super::site::{Site, Visitor, in_both_stores};
use crate::support::assert_has;

fn links(visitor: &mut Visitor, target: &str) -> Vec<String> {
    let page = visitor.get(target);
    assert_eq!(page.header("content-type"), Some("text/html; charset=utf-8"), "{page:?}");
    let after_href = page.text().split("href=\"").skip(1).map(String::from).collect::<Vec<_>>();
    after_href.iter().map(|it| it[..it.find('"').unwrap()].to_owned()).collect()
}

#[test]
fn folders_come_first_and_hidden_names_not_at_all() {
    let paths = ["B", "a", "z/1", "z/2", "z.txt", "z/.x", ".git/a", "site/index.html"];
    in_both_stores(&paths, |files| {
        let mut visitor = Visitor::of(files.listing(true));
        assert_eq!(links(&mut visitor, "/"), ["./site/", "./z/", "./a", "./B", "./z.txt"]);
        assert_eq!(links(&mut visitor, "/z/"), ["../", "./1", "./2"]);
        visitor.expect_text("/site/", "site/index.html");
        visitor.expect_status(404, &["/.git/", "/a/", "/nothing/"]);
    });
}

#[test]
fn names_stay_text_and_their_links_lead_to_them() {
    let paths = ["<i>/\"><b>&amp;", "<i>/100% #1?", "<i>/javascript:x", "<i>/é\n\u{202e}"];
    in_both_stores(&paths, |files| {
        let mut visitor = Visitor::of(files.listing(true));
        let page = visitor.get("/%3Ci%3E/").text().into_owned();
        for markup in ["<i>", "<b>", "&amp;", "\u{202e}"] {
            assert!(!page.contains(markup), "{markup} in {page}");
        }
        let links = links(&mut visitor, "/%3Ci%3E/");
        assert_eq!(links.len(), 1 + paths.len());
        for (link, path) in links[1..].iter().zip(paths) {
            visitor.expect_text(&format!("/%3Ci%3E/{}", &link[2..]), path);
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf_8_is_listed_and_served() {
    use std::os::unix::ffi::OsStrExt;
    let site = Site::with(&["100%", "caf\u{fffd}/a.txt"]);
    let folder = site.root.join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("a.txt"), "Latin-1").unwrap();
    let files = site.files().listing(true);
    let routes = lastcall::Router::new().route("GET", "/below/{*path}", files.clone());
    let mut visitor = Visitor::of(routes.fallback(files));
    assert_eq!(links(&mut visitor, "/"), ["./caf%E9/", "./caf%EF%BF%BD/", "./100%25"]);
    visitor.expect_redirect("/caf%E9", "./caf%E9/");
    assert_eq!(links(&mut visitor, "/caf%E9/"), ["../", "./a.txt"]);
    visitor.expect_text("/caf%E9/a.txt", "Latin-1");
    visitor.expect_text("/below/caf%E9/a.txt", "Latin-1");
    visitor.expect_text("/100%", "100%");
}

#[test]
fn only_what_would_be_served_is_listed_with_its_size_and_date() {
    let site = Site::with(&["../outside/secret"]);
    site.write("image", [0; 1536]);
    site.set_modified("image", 784_111_777);
    site.link("latest", "image");
    site.link("out", "../outside");
    site.link("dangling", "nothing");
    let mut visitor = Visitor::of(site.files().listing(true));
    assert_eq!(links(&mut visitor, "/"), ["./image", "./latest"]);
    assert_has(&visitor.get("/").text(), "<td>1.5 KiB<td>1994-11-06 08:49");
    visitor.expect_status(404, &["/out/"]);
}

#[test]
fn a_huge_folder_is_cut_and_says_so() {
    let names = Vec::from_iter((0..10_001).map(|name: u32| (&*name.to_string().leak(), &b""[..])));
    let mut visitor = Visitor::of(lastcall::files::Files::embedded(&names).listing(true));
    assert_eq!(links(&mut visitor, "/").len(), 10_000);
    assert_has(&visitor.get("/").text(), "more than 10000 entries");
}

#[test]
fn names_that_are_not_shown_count_towards_the_bound() {
    let site = Site::with(&["shown"]);
    for number in 0..10_000 {
        std::fs::hard_link(site.root.join("shown"), site.root.join(format!(".{number}"))).unwrap();
    }
    let page = Visitor::of(site.files().listing(true)).get("/");
    assert_has(&page.text(), "more than 10000 entries");
}
