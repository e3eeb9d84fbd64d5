//! Large bodies on real sockets.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;

use lastcall::files::Files;
use lastcall::{CloseReason, Ending, Router};

use super::site::{Site, pattern};
use crate::http::rig::{FLOOD_BYTES, Peer, Rig, post_head};
use crate::support::client::{Response, get};

pub fn get_range(target: &str, range: &str) -> String {
    format!("GET {target} HTTP/1.1\r\nHost: localhost\r\nRange: bytes={range}\r\n\r\n")
}

pub fn serve(files: Files) -> Rig {
    Rig::with_routes(Router::new().fallback(files))
}

/// A download of more than the kernel buffers, whose client has read only the head.
fn stalled_download() -> (Site, Rig, Peer, Response) {
    let site = Site::with(&["small"]);
    site.write("large", pattern(FLOOD_BYTES));
    let rig = serve(site.files());
    let mut peer = rig.send(get("/large"));
    let head = Response::read_head(&mut peer.stream).unwrap();
    (site, rig, peer, head)
}

#[test]
fn files_and_assets_of_any_size_keep_their_place_in_a_pipeline() {
    let large: &[u8] = pattern(9_000_001).leak();
    let site = Site::with(&["small"]);
    site.write("large", large);
    let embedded = Files::embedded(&[("large", large), ("small", b"small")]);
    for files in [site.files(), site.files().sendfile(true), embedded] {
        let parts = [7..16_391, 7..16_392, 100..262_244, 1_000_000..large.len()];
        let ranges =
            parts.clone().map(|it| get_range("/large", &format!("{}-{}", it.start, it.end - 1)));
        let requests =
            [get("/say/first"), get("/large"), get("/small"), ranges.concat(), get("/small")];
        let mut peer = serve(files).send(requests.concat());
        peer.expect(200, "first");
        assert!(peer.response().body == large);
        peer.expect(200, "small");
        for part in parts {
            assert!(peer.response().body == large[part.clone()], "{part:?}");
        }
        peer.expect(200, "small");
    }
}

#[test]
fn with_no_socket_a_large_file_is_read() {
    let (site, contents) = (Site::with(&[]), pattern(1_000_000));
    site.write("large", &contents);
    let part = site.visitor().ask("GET", "/large", &[("Range", "bytes=1000-")]);
    assert!(part.body() == &contents[1000..]);
}

#[test]
fn offsets_have_64_bits() {
    let site = Site::with(&["sparse"]);
    let (file, tail) = (site.open("sparse"), pattern(100_000));
    file.write_all_at(&tail, 5 << 30).unwrap();
    assert!(serve(site.files()).send(get_range("/sparse", "-100000")).response().body == tail);
}

#[test]
fn a_range_can_cross_2_gib_and_4_gib() {
    let (site, part) = (Site::with(&["sparse"]), pattern(200_000));
    for first in [2 << 30, 4 << 30].map(|boundary: u64| boundary - 100_000) {
        site.open("sparse").write_all_at(&part, first).unwrap();
        let (last, length) = (first + 199_999, first + 200_000);
        for uses_sendfile in [false, true] {
            let rig = serve(site.files().sendfile(uses_sendfile));
            let response = rig.send(get_range("/sparse", &format!("{first}-{last}"))).response();
            let range = format!("bytes {first}-{last}/{length}");
            assert_eq!(response.header("content-range"), Some(&*range));
            assert!(response.body == part, "{range}");
            let whole = Response::read_head(&mut rig.send(get("/sparse")).stream).unwrap();
            assert_eq!(whole.header("content-length"), Some(&*length.to_string()));
        }
    }
}

#[test]
fn a_stalled_download_holds_up_nobody_and_a_shutdown_finishes_it() {
    let (_site, rig, mut peer, head) = stalled_download();
    rig.send(get("/small")).expect(200, "small");
    rig.close();
    assert!(head.read_body(&mut peer.stream).unwrap().body == pattern(FLOOD_BYTES));
    drop(peer);
    assert_eq!(rig.finish(), 0);
}

#[test]
fn a_file_that_shrinks_closes_its_connection_and_no_other() {
    let (site, rig, mut peer, _) = stalled_download();
    let mut other = rig.connect();
    site.open("large").set_len(FLOOD_BYTES as u64 / 2).unwrap();
    let mut body = Vec::new();
    peer.send(get("/small")).stream.read_to_end(&mut body).unwrap();
    assert!(pattern(FLOOD_BYTES / 2).starts_with(&body));
    assert_eq!(rig.seen().completed, [(Some(200), Ending::Cut(CloseReason::BodyFailed))]);
    assert_eq!(other.get("/small").text(), "small");
}

#[test]
fn a_file_that_is_removed_or_replaced_by_a_rename_is_sent_as_it_was() {
    for replacement in [None, Some("small")] {
        let (site, _rig, mut peer, head) = stalled_download();
        match replacement {
            Some(name) => fs::rename(site.root.join(name), site.root.join("large")).unwrap(),
            None => fs::remove_file(site.root.join("large")).unwrap(),
        }
        assert!(head.read_body(&mut peer.stream).unwrap().body == pattern(FLOOD_BYTES));
        assert_eq!(peer.get("/say/next").text(), "next");
    }
}

#[test]
fn a_file_that_is_changed_in_place_never_arrives_complete() {
    let changes: [fn(File); 3] = [
        |file| file.write_all_at(b"new", 0).unwrap(),
        |file| file.set_len(2 * FLOOD_BYTES as u64).unwrap(),
        |file| [0, FLOOD_BYTES as u64].into_iter().try_for_each(|it| file.set_len(it)).unwrap(),
    ];
    for (change, uses_sendfile) in changes.into_iter().zip([false, true, false]) {
        let site = Site::with(&[]);
        site.write("large", pattern(FLOOD_BYTES));
        site.set_modified("large", 1000);
        let rig = serve(site.files().sendfile(uses_sendfile));
        let mut peer = rig.send(get("/large"));
        change(site.open("large"));
        assert!(Response::read(&mut peer.stream).is_err());
        assert_eq!(rig.seen().completed, [(Some(200), Ending::Cut(CloseReason::BodyFailed))]);
    }
}

/// `sendfile` would have lent the kernel these pages, and truncating the file zeroes them.
#[test]
fn a_file_that_the_kernel_has_taken_whole_is_safe_from_a_later_truncation() {
    let (site, contents) = (Site::with(&[]), pattern(200_000));
    site.write("large", &contents);
    let rig = serve(site.files());
    let mut peer = rig.send(get("/large"));
    rig.until(|| rig.seen().completed.len() == 1);
    site.open("large").set_len(100).unwrap();
    assert!(peer.response().body == contents);
}

#[test]
fn a_client_that_leaves_or_never_reads_is_not_blamed_on_the_file() {
    let (_site, rig, peer, _) = stalled_download();
    drop(peer);
    rig.until(|| rig.connections() == 0);
    let _stalled = rig.send(get("/large"));
    rig.until(|| {
        rig.advance(1000);
        rig.seen().completed.len() == 2
    });
    let cuts = [CloseReason::SocketError, CloseReason::WriteTimeout];
    assert_eq!(rig.seen().completed, cuts.map(|reason| (Some(200), Ending::Cut(reason))));
}

#[test]
fn an_upload_is_refused_before_its_body() {
    let rig = serve(Files::embedded(&[]));
    rig.send(post_head("/a", "Content-Length: 1000000")).expect_last(405, "only GET, HEAD");
}
