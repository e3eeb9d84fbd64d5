//! Assets that are part of the program.

use lastcall::files::Files;

use super::site::Visitor;

#[test]
fn paths_work_as_in_a_folder() {
    let mut visitor = Visitor::of(Files::embedded(&[
        ("index.html", b"home"),
        ("/docs/index.html", b"manual"),
        ("./docs/é.CSS", b"style"),
        (".env", b"secret"),
    ]));
    visitor.expect_text("/", "home");
    visitor.expect_text("/docs/", "manual");
    visitor.expect_redirect("/docs?a", "./docs/?a");
    visitor.expect_status(404, &["/doc", "/index", "/index.html/", "/.env"]);
    let style = visitor.get("/docs/%C3%A9.CSS");
    assert_eq!(style.header("content-type"), Some("text/css; charset=utf-8"));
    assert_eq!(visitor.ask("GET", "/", &[("Range", "bytes=-2")]).text(), "me");
}

#[test]
fn the_tag_depends_on_the_bytes_alone_and_there_is_no_date() {
    let release = |bytes| Visitor::of(Files::embedded(&[("a", bytes)]));
    let tag = release(b"one").tag_of("/a");
    let ask = |bytes, header| release(bytes).ask("GET", "/a", &[header]);
    assert_eq!(ask(b"one", ("If-None-Match", &*tag)).status(), 304);
    assert_eq!(ask(b"two", ("If-None-Match", &*tag)).status(), 200);
    let dated = ask(b"one", ("If-Modified-Since", "Fri, 01 Jan 2100 00:00:00 GMT"));
    assert_eq!((dated.status(), dated.header("last-modified")), (200, None));
}
