//! HEAD, conditional requests and ranges.

use super::site::{Site, Visitor};

const DIGITS: &str = "0123456789";
const EARLIER: &str = "Sun, 06 Nov 1994 08:49:36 GMT";
const MODIFIED: &str = "Sun, 06 Nov 1994 08:49:37 GMT";
const LATER: &str = "Sunday, 06-Nov-94 08:49:38 GMT";

/// A site with `/digits`, a visitor, and that file's tag.
fn digits() -> (Site, Visitor, String) {
    let site = Site::with(&[]);
    site.write("digits", DIGITS);
    site.set_modified("digits", 784_111_777);
    let mut visitor = site.visitor();
    let tag = visitor.tag_of("/digits");
    (site, visitor, tag)
}

#[test]
fn head_describes_the_whole_file() {
    let (_site, mut visitor, tag) = digits();
    let head = visitor.ask("HEAD", "/digits", &[("Range", "bytes=0-1")]);
    assert_eq!((head.status(), head.body()), (200, &b""[..]));
    let headers = ["content-length", "etag", "last-modified", "accept-ranges"];
    assert_eq!(headers.map(|name| head.header(name)), ["10", &tag, MODIFIED, "bytes"].map(Some));
}

#[test]
fn conditions_are_judged_in_the_standard_order() {
    let (_site, mut visitor, tag) = digits();
    let (weak, list) = (format!("W/{tag}"), format!("\"a,b\" ,W/{tag},  \"c\""));
    let cases: &[(&[(&str, &str)], u16)] = &[
        (&[("If-None-Match", &tag)], 304),
        (&[("if-none-match", &weak)], 304),
        (&[("If-None-Match", &list)], 304),
        (&[("If-None-Match", "*")], 304),
        (&[("If-None-Match", "\"a\""), ("If-None-Match", &tag)], 304),
        (&[("If-None-Match", &tag), ("Range", "bytes=99-")], 304),
        (&[("If-None-Match", "\"a,*,b\"")], 200),
        (&[("If-None-Match", "\"a\""), ("If-Modified-Since", LATER)], 200),
        (&[("If-Modified-Since", MODIFIED)], 304),
        (&[("If-Modified-Since", LATER)], 200),
        (&[("If-Modified-Since", EARLIER)], 200),
        (&[("If-Modified-Since", "soon")], 200),
        (&[("If-Match", &tag), ("If-Unmodified-Since", EARLIER)], 200),
        (&[("If-Match", &weak), ("If-None-Match", &tag)], 412),
        (&[("If-Unmodified-Since", MODIFIED)], 200),
        (&[("If-Unmodified-Since", EARLIER)], 412),
    ];
    for (headers, status) in cases {
        assert_eq!(visitor.ask("GET", "/digits", headers).status(), *status, "{headers:?}");
    }
    let cached = visitor.ask("GET", "/digits", &[("If-None-Match", &tag)]);
    assert_eq!((cached.header("etag"), cached.header("content-type")), (Some(&*tag), None));
}

#[test]
fn a_change_changes_the_tag_and_no_date_is_in_the_future() {
    let (site, mut visitor, tag) = digits();
    site.set_modified("digits", 10_000_000_000);
    let response = visitor.ask("GET", "/digits", &[("If-None-Match", &tag)]);
    assert_eq!(response.status(), 200);
    assert_eq!(response.header("last-modified"), None);
}

#[test]
fn a_date_is_not_given_out_while_another_edit_could_share_it() {
    let (site, mut visitor, _) = digits();
    let now = || std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let second = now();
    site.set_modified("digits", second);
    assert!(visitor.get("/digits").header("last-modified").is_none() || now() > second);
}

#[test]
fn the_date_of_a_reproducible_build_is_no_validator() {
    let (site, mut visitor, _) = digits();
    for made_up in [0, 1, 315_532_801, 499_162_500] {
        site.set_modified("digits", made_up);
        let response = visitor.ask("GET", "/digits", &[("If-Modified-Since", LATER)]);
        assert_eq!((response.status(), response.header("last-modified")), (200, None));
    }
    site.set_modified("digits", 0);
    let resume = [("Range", "bytes=5-"), ("If-Range", "Thu, 01 Jan 1970 00:00:00 GMT")];
    assert_eq!(visitor.ask("GET", "/digits", &resume).status(), 200);
}

#[test]
fn one_range_gets_206() {
    let (_site, mut visitor, _) = digits();
    for (range, first, last) in [
        ("bytes=0-0", 0, 0),
        ("bytes=2-4", 2, 4),
        ("bytes=7-", 7, 9),
        ("bytes=-3", 7, 9),
        ("bytes=-30", 0, 9),
        ("bytes=8-99999999999999999999999", 8, 9),
        ("Bytes = 2 - 4 ,", 2, 4),
    ] {
        let part = visitor.ask("GET", "/digits", &[("Range", range)]);
        assert_eq!((part.status(), &*part.text()), (206, &DIGITS[first..=last]), "{range}");
        assert_eq!(part.header("content-range"), Some(&*format!("bytes {first}-{last}/10")));
    }
}

#[test]
fn several_ranges_or_a_bad_one_get_the_whole_file() {
    let (_site, mut visitor, _) = digits();
    for range in ["bytes=0-1,4-5", "bytes=5-2", "bytes=-", "bytes=+1-2", "bytes=", "lines=1-2"] {
        let whole = visitor.ask("GET", "/digits", &[("Range", range)]);
        assert_eq!((whole.status(), &*whole.text()), (200, DIGITS), "{range}");
    }
}

#[test]
fn a_range_with_no_bytes_gets_416_and_the_length() {
    let (site, mut visitor, _) = digits();
    for range in ["bytes=10-", "bytes=10-20", "bytes=-0", "bytes=99999999999999999999999-"] {
        let refusal = visitor.ask("GET", "/digits", &[("Range", range)]);
        assert_eq!((refusal.status(), refusal.header("content-range")), (416, Some("bytes */10")));
    }
    site.write("empty", "");
    let mut status = |range| visitor.ask("GET", "/empty", &[("Range", range)]).status();
    assert_eq!((status("bytes=0-"), status("bytes=-5")), (416, 200));
}

#[test]
fn a_file_that_is_rolled_back_is_neither_unmodified_nor_resumed() {
    let (site, mut visitor, _) = digits();
    site.write("digits", "9876543210");
    site.set_modified("digits", 784_111_776);
    for (condition, status) in
        [("If-Modified-Since", 206), ("If-Unmodified-Since", 200), ("If-Range", 200)]
    {
        let response =
            visitor.ask("GET", "/digits", &[("Range", "bytes=5-"), (condition, MODIFIED)]);
        assert_eq!(response.status(), status, "{condition}");
    }
    let resume = [("Range", "bytes=5-"), ("If-Unmodified-Since", EARLIER)];
    assert_eq!(visitor.ask("GET", "/digits", &resume).status(), 206);
}

#[test]
fn if_range_needs_the_very_same_version() {
    let (_site, mut visitor, tag) = digits();
    let weak = format!("W/{tag}");
    for (version, status) in [(&*tag, 206), (MODIFIED, 200), (&weak, 200), (LATER, 200), ("", 200)]
    {
        let headers = [("Range", "bytes=5-"), ("If-Range", version)];
        assert_eq!(visitor.ask("GET", "/digits", &headers).status(), status, "{version}");
    }
}
