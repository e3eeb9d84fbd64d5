//! What the settings for TLS and proxies do in any build. `ext::tls` has the rest.

use crate::support::assert_has;
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall};

#[test]
fn a_program_never_serves_with_a_certificate_that_it_cannot_use() {
    let folder = Folder::new();
    let log = Process::spawn(folder.app().env("TLS_CERT", "absent.pem")).expect_exit(2);
    assert_has(&log, "TLS_CERT and TLS_KEY cannot be used");
}

#[test]
fn an_https_address_needs_a_certificate() {
    let log = Process::spawn(lastcall().env("LISTEN", "https://127.0.0.1:0")).expect_exit(2);
    assert_has(&log, "TLS_CERT must be set");
}

#[cfg(not(feature = "tls"))]
#[test]
fn without_the_feature_either_setting_exits_2_and_says_how_to_get_it() {
    for name in ["TLS_CERT", "TLS_KEY"] {
        assert_has(&Process::spawn(lastcall().env(name, "a.pem")).expect_exit(2), "--features tls");
    }
}
