//! When the binary lets the kernel send a file.

use std::os::unix::fs::FileExt;
use std::process::Command;

use super::sending::get_range;
use super::site::{Site, pattern};
use crate::support::client::Client;
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall, lastcall_under};

fn uses_sendfile(command: &mut Command) -> bool {
    uses_sendfile_from(0, command)
}

/// Downloads a large file from `offset` on, and says whether the server tried `sendfile` for it.
fn uses_sendfile_from(offset: u64, command: &mut Command) -> bool {
    const TELLS_AND_FAILS: &str = r#"
        #include <errno.h>
        #include <unistd.h>
        long sendfile(void) { write(2, "sendfile\n", 9); errno = ENOSYS; return -1; }
        long sendfile64(void) { return sendfile(); }"#;
    let (site, folder) = (Site::with(&["large"]), Folder::new());
    site.open("large").write_all_at(&pattern(200_000), offset).unwrap();
    command
        .env("LASTCALL_ROOT", &site.root)
        .env("LD_PRELOAD", folder.shared_library(TELLS_AND_FAILS));
    let (server, address) = Process::serve(command);
    let request = get_range("/large", &format!("{offset}-"));
    assert!(Client::connect(address).send(request).response().body == pattern(200_000));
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
#[ignore = "needs root"]
fn a_read_only_mount_gets_no_sendfile_as_others_may_write_to_its_folder() {
    let script = r#"mount --bind -o ro "$LASTCALL_ROOT" "$LASTCALL_ROOT" && exec "$0""#;
    assert!(!uses_sendfile(&mut lastcall_under(&["unshare", "--mount", "sh", "-c", script])));
}
