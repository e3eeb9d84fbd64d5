//! What the settings for TLS and proxies do in any build. `ext::tls` has the rest.

use crate::support::assert_has;
use crate::support::client::Client;
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall};

#[test]
fn a_program_that_has_not_opted_in_is_left_alone() {
    let folder = Folder::new();
    let settings =
        [("TLS_CERT", "its own"), ("TRUSTED_PROXIES", "*"), ("PROXY_PROTOCOL", "socks5")];
    let (app, address) = Process::serve(folder.app().envs(settings));
    assert_eq!(Client::connect(address).get("/pid").status, 200);
    app.signal("HUP");
    app.expect_exit(0);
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
