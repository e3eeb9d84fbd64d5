//! `Cache-Control`.

use lastcall::Handler;

use super::site::{Site, Visitor, in_both_stores};

const NO_CACHE: Option<&str> = Some("no-cache");
const IMMUTABLE: Option<&str> = Some("max-age=31536000, immutable");

#[test]
fn a_browser_asks_again_by_default() {
    in_both_stores(&["a.js", "docs/a"], |files| {
        let mut visitor = Visitor::of(files.listing(true));
        for target in ["/a.js", "/docs", "/docs/", "/missing"] {
            assert_eq!(visitor.get(target).header("cache-control"), NO_CACHE, "{target}");
        }
        let unchanged = visitor.ask("GET", "/a.js", &[("If-None-Match", "*")]);
        assert_eq!((unchanged.status(), unchanged.header("cache-control")), (304, NO_CACHE));
    });
}

#[test]
fn patterns_work_as_people_write_them() {
    let site = Site::with(&["assets/js/a-1f.js", "assets.js", "fonts/b.woff2"]);
    for (patterns, marked) in [
        (
            &["/assets/", "assets", " ./assets/* ", "/assets/**", "*-*.js", "*/js/"][..],
            [true, false, false],
        ),
        (&["*.woff2", "/fonts/b.woff2"], [false, false, true]),
        (&["/", "*"], [true; 3]),
        (&["", "/asset", "js", "a*a*a*a"], [false; 3]),
    ] {
        for pattern in patterns {
            let mut visitor = Visitor::of(site.files().immutable(pattern));
            let is_marked = |target| visitor.get(target).header("cache-control") == IMMUTABLE;
            let targets = ["/assets/js/a-1f.js", "/assets.js", "/fonts/b.woff2"];
            assert_eq!(targets.map(is_marked), marked, "{pattern:?}");
        }
    }
}

#[test]
fn only_the_file_itself_is_immutable() {
    in_both_stores(&["index.html", "404.html", "js/a.js"], |files| {
        let files = files.immutable("*").single_page(true).not_found_page(true).listing(true);
        let mut visitor = Visitor::of(files);
        for (target, header, status, is_marked) in [
            ("/js/a.js", ("Accept", "*/*"), 200, true),
            ("/js/a.js", ("Range", "bytes=1-"), 206, true),
            ("/js/a.js", ("If-None-Match", "*"), 304, true),
            ("/js/a.js", ("If-Match", "\"old\""), 412, false),
            ("/js/a.js", ("Range", "bytes=99-"), 416, false),
            ("/js/b.js", ("Accept", "*/*"), 404, false),
            ("/js/b.js", ("Accept", "text/html"), 200, false),
            ("/js", ("Accept", "*/*"), 301, false),
            ("/js/", ("Accept", "*/*"), 200, false),
        ] {
            let response = visitor.ask("GET", target, &[header]);
            let outcome = (response.status(), response.header("cache-control") == IMMUTABLE);
            assert_eq!(outcome, (status, is_marked), "{target} {header:?}");
        }
    });
}

#[test]
fn the_header_of_middleware_wins() {
    let site = Site::with(&["a", "b"]);
    let files = site.files().immutable("a");
    let mut visitor = Visitor::of(
        files.wrap(|lp, req, res, next| next.call(lp, req, res.header("cache-control", "private"))),
    );
    for target in ["/a", "/b", "/c"] {
        assert_eq!(visitor.get(target).headers("cache-control"), ["private"]);
    }
}

#[test]
fn so_do_its_other_headers() {
    let site = Site::with(&["a.html"]);
    for name in ["content-type", "etag", "last-modified", "accept-ranges"] {
        let files = site.files().with_plan(lastcall::Plan::buffer().header(name, "its/own"));
        assert_eq!(Visitor::of(files).get("/a.html").headers(name), ["its/own"]);
    }
}
