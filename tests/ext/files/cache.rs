//! A file in memory is never stale.
//!
//! A visitor's clock stands still, so the cache is never emptied, and only its check sees a change.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::thread;
use std::time::{Duration, SystemTime};

use lastcall::files::Files;

use super::site::{Site, Visitor, pattern};

/// The file system's clock may be this far behind.
const TICK: Duration = Duration::from_millis(20);

/// Nothing can set a change time back, so this has to wait for the clock.
pub fn let_age(site: &Site) {
    site.write("youngest", "");
    let changed = fs::metadata(site.root.join("youngest")).unwrap().ctime() as u64;
    let old_enough = SystemTime::UNIX_EPOCH + Duration::from_secs(changed + 3) + TICK;
    thread::sleep(old_enough.duration_since(SystemTime::now()).unwrap_or_default());
}

#[test]
fn the_request_after_any_change_sees_it() {
    let names = ["edited", "replaced", "removed", "moved/a", "linked/a", "hidden"];
    let site = Site::with(&["2/swapped", "outside/a", "1/swapped", "1/new"]);
    names.iter().for_each(|name| site.write(&format!("1/{name}"), "old"));
    site.set_modified("1/edited", 1_700_000_000);
    site.link("current", "1");
    let_age(&site);
    let mut visitor = Visitor::of(Files::folder(site.root.join("current")).unwrap());
    names.iter().for_each(|name| visitor.expect_text(&format!("/{name}"), "old"));
    visitor.expect_text("/swapped", "1/swapped");
    let rename = |from, to| fs::rename(site.root.join(from), site.root.join(to)).unwrap();

    // The same size, and the same modification time.
    site.write("1/edited", "new");
    site.set_modified("1/edited", 1_700_000_000);
    visitor.expect_text("/edited", "new");
    rename("1/new", "1/replaced");
    visitor.expect_text("/replaced", "1/new");
    fs::remove_file(site.root.join("1/removed")).unwrap();
    rename("1/moved", "1/elsewhere");
    rename("1/linked", "1/unlinked");
    site.link("1/linked", "../outside");
    rename("1/hidden", "outside/hidden");
    site.link("1/hidden", "../outside/hidden");
    visitor.expect_status(404, &["/removed", "/moved/a", "/linked/a", "/hidden"]);
    site.link("current", "2");
    visitor.expect_text("/swapped", "2/swapped");
}

#[test]
fn what_one_root_has_cached_another_cannot_reach_through_a_link() {
    let site = Site::with(&["../outside/a"]);
    site.link("out", "../outside");
    let_age(&site);
    let inner = Files::folder(site.root.join("out")).unwrap();
    let routes = lastcall::Router::new()
        .mount("/inner", inner)
        .mount("/trusting", site.files().outside_links(true))
        .fallback(site.files());
    let mut visitor = Visitor::of(routes);
    visitor.expect_text("/inner/a", "../outside/a");
    visitor.expect_text("/trusting/out/a", "../outside/a");
    visitor.expect_status(404, &["/out/a"]);
}

#[test]
fn a_cached_file_is_answered_as_one_on_disk_is() {
    let site = Site::with(&[]);
    let contents = pattern(100_000);
    site.write("a.bin", &contents);
    site.set_modified("a.bin", 1_700_000_000);
    let mut visitor = site.visitor();
    let from_disk = visitor.get("/a.bin");
    let_age(&site);
    for _ in 0..2 {
        let cached = visitor.get("/a.bin");
        assert!(cached.body() == contents);
        for name in ["etag", "last-modified", "content-type", "cache-control", "accept-ranges"] {
            assert_eq!(cached.header(name), from_disk.header(name));
        }
        assert!(visitor.ask("GET", "/a.bin", &[("Range", "bytes=7-")]).body() == &contents[7..]);
    }
}

#[cfg(all(target_os = "linux", not(lastcall_posix)))]
#[test]
fn files_are_read_once_up_to_the_bound_and_only_when_they_are_old() {
    const SIZE: usize = 128 * 1024;
    let bytes_read = || -> usize {
        let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.split_whitespace().nth(1).unwrap().parse().unwrap()
    };
    let site = Site::with(&[]);
    (0..40).for_each(|name| site.write(&name.to_string(), pattern(SIZE)));
    let_age(&site);
    let mut visitor = site.visitor();
    let mut is_read = |name: &str| {
        let before = bytes_read();
        assert_eq!(visitor.get(&format!("/{name}")).body().len(), SIZE);
        bytes_read() - before >= SIZE
    };
    let changed = || fs::metadata(site.root.join("young")).unwrap().modified().unwrap();
    site.write("young", pattern(SIZE));
    let is_reread = is_read("young") && is_read("young");
    assert!(is_reread || changed().elapsed().unwrap() >= Duration::from_secs(2));
    let mut count_reads = || (0..40).filter(|name| is_read(&name.to_string())).count();
    assert_eq!(count_reads(), 40);
    assert!((9..=10).contains(&count_reads()), "4 MiB hold 31 files");
}

#[cfg(all(target_os = "linux", not(lastcall_posix)))]
#[test]
fn with_sendfile_a_few_files_go_from_snapshots_that_no_write_reaches() {
    use std::os::unix::fs::FileExt;

    use super::sending::{get_range, serve};
    use crate::http::rig::FLOOD_BYTES;
    use crate::support::client::get;

    let (site, contents) = (Site::with(&[]), pattern(100_000));
    (0..20).for_each(|name| site.write(&name.to_string(), &contents));
    let_age(&site);
    let rig = serve(site.files().sendfile(true));
    let mut peer = rig.send(get("/0"));
    rig.until(|| rig.seen().completed.len() == 1);
    site.open("0").write_all_at(b"new", 0).unwrap();
    assert!(peer.response().body == contents);
    assert!(peer.get("/0").body.starts_with(b"new"));

    for target in (1..20).map(|name| format!("/{name}")) {
        peer.send([get(&target), get_range(&target, "7-99990"), get(&target)].concat());
        for part in [0..100_000, 7..99_991, 0..100_000] {
            assert!(peer.response().body == contents[part], "{target}");
        }
    }
    assert!(rig.seen().completed.iter().all(|it| it.1 == lastcall::Ending::Answered));
    let count_snapshots = || {
        let open = fs::read_dir("/proc/self/fd").unwrap().flat_map(|it| fs::read_link(it?.path()));
        open.filter(|it| it.to_string_lossy().starts_with("/memfd:lastcall")).count()
    };
    assert_eq!(count_snapshots(), 16);

    // A client that does not read keeps its snapshot after the cache is emptied.
    let _stalled = rig.send(get("/1").repeat(FLOOD_BYTES / contents.len()));
    rig.advance(1000);
    (1..20).for_each(|name| assert!(peer.get(&format!("/{name}")).body == contents));
    assert_eq!(count_snapshots(), 16);
}
