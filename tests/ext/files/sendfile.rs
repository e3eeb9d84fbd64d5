//! When the binary lets the kernel send a file.

use std::os::unix::fs::FileExt;
use std::process::Command;

use super::cache::let_age;
use super::sending::get_range;
use super::site::{Site, pattern};
use crate::support::client::Client;
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall, lastcall_under};

fn uses_sendfile(command: &mut Command) -> bool {
    uses_sendfile_from(0, command)
}

fn uses_sendfile_from(offset: u64, command: &mut Command) -> bool {
    let site = Site::with(&["large"]);
    site.open("large").write_all_at(&pattern(200_000), offset).unwrap();
    tries_sendfile(&site, offset, &pattern(200_000), command)
}

/// Downloads the file `large` from `offset` on, and says whether the server tried `sendfile` for it.
fn tries_sendfile(site: &Site, offset: u64, expected: &[u8], command: &mut Command) -> bool {
    const TELLS_AND_FAILS: &str = r#"
        #include <errno.h>
        #include <unistd.h>
        long sendfile(void) { write(2, "sendfile\n", 9); errno = ENOSYS; return -1; }
        long sendfile64(void) { return sendfile(); }"#;
    let folder = Folder::new();
    command
        .env("LASTCALL_ROOT", &site.root)
        .env("LD_PRELOAD", folder.shared_library(TELLS_AND_FAILS));
    let (server, address) = Process::serve(command);
    let request = get_range("/large", &format!("{offset}-"));
    assert!(Client::connect(address).send(request).response().body == expected);
    server.signal("TERM");
    server.expect_exit(0).contains("sendfile")
}

#[test]
fn files_are_copied_unless_the_setting_allows_sendfile() {
    assert!(!uses_sendfile(&mut lastcall()));
    assert!(uses_sendfile(lastcall().env("LASTCALL_SENDFILE", "true")));
}

#[test]
fn sendfile_reaches_past_4_gib() {
    assert!(uses_sendfile_from(5 << 30, lastcall().env("LASTCALL_SENDFILE", "true")));
}

#[test]
fn a_cached_file_goes_by_sendfile_too_unless_the_process_may_write_no_file_so_large() {
    let (site, contents) = (Site::with(&[]), pattern(100_000));
    site.write("large", &contents);
    let_age(&site);
    let tries = |mut command: Command| {
        tries_sendfile(&site, 0, &contents, command.env("LASTCALL_SENDFILE", "true"))
    };
    assert!(tries(lastcall()));
    assert!(!tries(lastcall_under(&["sh", "-c", r#"ulimit -f 64 && exec "$0""#])));
}

#[test]
#[ignore = "needs root"]
fn a_read_only_mount_gets_no_sendfile_as_others_may_write_to_its_folder() {
    let script = r#"mount --bind -o ro "$LASTCALL_ROOT" "$LASTCALL_ROOT" && exec "$0""#;
    assert!(!uses_sendfile(&mut lastcall_under(&["unshare", "--mount", "sh", "-c", script])));
}
