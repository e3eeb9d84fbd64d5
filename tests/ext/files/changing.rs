//! Files that change while they are being sent, in ways that their size and date do not settle.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};

use super::sending::{get_range, serve};
use super::site::{Site, pattern};
use crate::http::rig::FLOOD_BYTES;
use crate::support::client::{Response, get};

const DATE: u64 = 1_700_000_000;

/// Not a multiple of anything.
const LENGTH: usize = FLOOD_BYTES + 3;

/// Whether the file as it was arrives complete, from `first` on, if `change` comes in the middle.
fn arrives(name: &str, first: usize, change: impl FnOnce(&Site)) -> bool {
    let site = Site::with(&["other"]);
    site.write(name, pattern(LENGTH));
    site.set_modified(name, DATE);
    let changed = |name| fs::metadata(site.root.join(name)).map(|it| (it.ctime(), it.ctime_nsec()));
    while changed("other").unwrap() <= changed(name).unwrap() {
        site.write("other", "until the file system's clock has ticked");
    }
    let (rig, target) = (serve(site.files()), format!("/{name}"));
    let range = get_range(&target, &format!("{first}-"));
    let mut peer = rig.send(if first == 0 { get(&target) } else { range });
    let head = Response::read_head(&mut peer.stream).unwrap();
    change(&site);
    let Ok(response) = head.read_body(&mut peer.stream) else { return false };
    assert!(response.body == pattern(LENGTH)[first..], "a complete response has other bytes");
    peer.send(get("/say/next")).expect(200, "next");
    true
}

/// As `cp -p` does, with a file that differs in these two places.
fn overwrite(site: &Site, places: [usize; 2]) {
    places.iter().for_each(|&at| site.open("image").write_all_at(&[255], at as u64).unwrap());
    site.set_modified("image", DATE);
}

fn append(site: &Site, name: &str) {
    let mut file = fs::File::options().append(true).open(site.root.join(name)).unwrap();
    file.write_all(b"one more line\n").unwrap();
}

fn rename(site: &Site, from: &str, to: &str) {
    fs::rename(site.root.join(from), site.root.join(to)).unwrap();
}

#[test]
fn an_overwrite_that_keeps_the_size_and_the_date_is_noticed() {
    assert!(!arrives("image", 0, |site| overwrite(site, [7, LENGTH - 1])));
    assert!(!arrives("image", 0, |site| {
        overwrite(site, [7, LENGTH - 1]);
        rename(site, "other", "image");
    }));
}

#[test]
fn a_part_is_not_finished_from_a_version_that_differs_before_it() {
    assert!(!arrives("image", 101, |site| overwrite(site, [7, LENGTH - 1])));
    assert!(arrives("image", 101, |site| rename(site, "other", "image")));
}

#[test]
fn a_new_name_or_mode_costs_no_download() {
    assert!(arrives("image", 0, |site| {
        rename(site, "image", "moved");
        fs::set_permissions(site.root.join("moved"), Permissions::from_mode(0o600)).unwrap();
    }));
}

#[test]
fn a_log_arrives_as_it_was_when_it_was_asked_for() {
    assert!(arrives("app.log", 0, |site| append(site, "app.log")));
    assert!(arrives("events.jsonl", 101, |site| append(site, "events.jsonl")));
}

#[test]
fn a_log_that_has_begun_again_is_cut_and_so_is_any_other_file_that_grows() {
    assert!(!arrives("app.log", 0, |site| site.write("app.log", vec![b'x'; LENGTH + 1])));
    assert!(!arrives("half-copied.iso", 0, |site| append(site, "half-copied.iso")));
}
