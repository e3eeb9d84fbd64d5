//! Compressed copies beside a file.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use lastcall::testing::TestResponse;

use super::cache::let_age;
use super::site::{Site, Visitor, in_both_stores};

const ALL: [&str; 6] = ["a.js", "a.js.gz", "a.js.zst", "a.js.br", "index.html", "index.html.gz"];

fn accepting(visitor: &mut Visitor, target: &str, encodings: &str) -> TestResponse {
    visitor.ask("GET", target, &[("Accept-Encoding", encodings), ("Accept", "text/html")])
}

#[test]
fn the_clients_favourite_is_sent_under_a_tag_of_its_own() {
    in_both_stores(&ALL, |files| {
        assert_eq!(accepting(&mut Visitor::of(files.clone()), "/a.js", "br").text(), "a.js");
        let (mut visitor, mut tags) = (Visitor::of(files.precompressed(true)), HashSet::new());
        for (accepted, body, encoding) in [
            ("gzip, deflate, br, zstd", "a.js.br", Some("br")),
            ("gzip,zstd", "a.js.zst", Some("zstd")),
            ("GZip", "a.js.gz", Some("gzip")),
            ("br;q=0.25, gzip ; Q = 0.3", "a.js.gz", Some("gzip")),
            ("*, br;q=0.000", "a.js.zst", Some("zstd")),
            ("gzip;q=0.5, identity;q=1.0", "a.js", None),
            ("gzip;q=0", "a.js", None),
            ("deflate, brotli", "a.js", None),
            ("", "a.js", None),
        ] {
            let response = accepting(&mut visitor, "/a.js", accepted);
            assert_eq!((&*response.text(), response.header("content-encoding")), (body, encoding));
            assert_eq!(response.header("content-type"), Some("text/javascript; charset=utf-8"));
            assert_eq!(response.header("vary"), Some("Accept-Encoding"));
            tags.insert(response.header("etag").unwrap().to_owned());
        }
        assert_eq!(tags.len(), 4);
    });
}

#[test]
fn conditions_and_ranges_are_about_the_copy() {
    in_both_stores(&ALL, |files| {
        let mut visitor = Visitor::of(files.precompressed(true));
        let plain = visitor.tag_of("/a.js");
        let tag = accepting(&mut visitor, "/a.js", "gzip").header("etag").unwrap().to_owned();
        let mut ask = |more: &[(&str, &str)]| {
            visitor.ask("GET", "/a.js", &[&[("Accept-Encoding", "gzip")], more].concat())
        };
        let unchanged = ask(&[("If-None-Match", &tag)]);
        assert_eq!((unchanged.status(), unchanged.header("vary")), (304, Some("Accept-Encoding")));
        assert_eq!(ask(&[("If-None-Match", &plain)]).status(), 200);
        let part = ask(&[("Range", "bytes=4-"), ("If-Range", &tag)]);
        assert_eq!((&*part.text(), part.header("content-range")), (".gz", Some("bytes 4-6/7")));
        assert_eq!(ask(&[("Range", "bytes=2-"), ("If-Range", &plain)]).status(), 200);
        for (header, status) in [(("Range", "bytes=99-"), 416), (("If-Match", &*plain), 412)] {
            let error = ask(&[header]);
            assert_eq!((error.status(), error.header("content-encoding")), (status, None));
            assert_eq!(error.headers("vary"), ["Accept-Encoding"]);
        }
    });
}

#[test]
fn an_index_has_copies_too_and_a_copy_is_a_file_under_its_own_name() {
    in_both_stores(&ALL, |files| {
        let mut visitor = Visitor::of(files.precompressed(true).single_page(true));
        for target in ["/", "/settings"] {
            assert_eq!(accepting(&mut visitor, target, "br, gzip").text(), "index.html.gz");
        }
        let archive = accepting(&mut visitor, "/a.js.gz", "gzip");
        assert_eq!(archive.header("content-type"), Some("application/gzip"));
        assert_eq!(archive.header("content-encoding"), None);
    });
}

#[test]
fn a_copy_made_before_the_last_edit_or_lying_outside_is_passed_over() {
    const EDITED: u64 = 1_700_000_000;
    let site = Site::with(&["a.js", "a.js.gz", "a.js.br", "../secret"]);
    site.link("a.js.zst", "../secret");
    let edited = SystemTime::UNIX_EPOCH + Duration::new(EDITED, 500);
    site.open("a.js").set_modified(edited).unwrap();
    site.open("a.js.br").set_modified(edited - Duration::from_secs(1)).unwrap();
    site.set_modified("a.js.gz", EDITED);
    let mut visitor = Visitor::of(site.files().precompressed(true));
    assert_eq!(accepting(&mut visitor, "/a.js", "br, zstd, gzip").text(), "a.js.gz");
    site.write("a.js", "edited");
    assert_eq!(accepting(&mut visitor, "/a.js", "br, zstd, gzip").text(), "edited");
}

#[test]
fn an_edit_in_the_same_second_as_the_compression_shows() {
    let site = Site::with(&["a.js", "a.js.br"]);
    // Ahead of the clock, so that the edit is later than anything that was done to the copy.
    let second = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600;
    site.set_modified("a.js.br", second);
    let edited = SystemTime::UNIX_EPOCH + Duration::new(second, 900_000_000);
    site.open("a.js").set_modified(edited).unwrap();
    let mut visitor = Visitor::of(site.files().precompressed(true));
    assert_eq!(accepting(&mut visitor, "/a.js", "br").text(), "a.js");
}

#[test]
fn a_copy_of_a_release_that_has_been_rolled_back_is_passed_over() {
    let site = Site::with(&["a.js", "a.js.br", "a.js.gz"]);
    site.set_modified("a.js.gz", 1_700_000_000);
    let_age(&site);
    site.set_modified("a.js", 1_700_000_000);
    let mut visitor = Visitor::of(site.files().precompressed(true));
    assert_eq!(accepting(&mut visitor, "/a.js", "br, gzip").text(), "a.js.gz");
}
