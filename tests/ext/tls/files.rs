//! PEM files as people have them. Each works, or gets an error that names its fault.

use lastcall::tls::Tls;
use lastcall::{Limits, Router};

use super::authority::{Authority, NEW_KEY, Secure};
use crate::http::rig::Rig;
use crate::support::assert_has;

/// Serves a request with these files to a client that trusts only the root.
#[track_caller]
fn expect_to_work(ca: &Authority, cert: &str, key: &str) {
    let tls = Tls::from_files(ca.path(cert), ca.path(key)).unwrap();
    let rig = Rig::start_with("0", |it| it.with_tls(&tls), Limits::default(), Router::new());
    let mut client = Secure::new(ca.client(), rig.connect().stream.into_inner());
    assert_eq!(client.get("/say/hello").text(), "hello");
}

#[test]
#[ignore = "needs openssl"]
fn every_usual_form_of_key_works() {
    let ca = Authority::new();
    for (command, label) in [
        ("genrsa -traditional -out key 2048", "BEGIN RSA PRIVATE KEY"),
        ("genpkey -algorithm RSA -out key", "BEGIN PRIVATE KEY"),
        ("ecparam -name prime256v1 -genkey -out key", "BEGIN EC PARAMETERS"),
        ("ecparam -name secp384r1 -genkey -noout -out key", "BEGIN EC PRIVATE KEY"),
        ("genpkey -algorithm ed25519 -out key", "BEGIN PRIVATE KEY"),
    ] {
        ca.openssl(command);
        assert_has(&ca.read("key"), label);
        ca.issue("localhost", "-key key", "ca");
        expect_to_work(&ca, "localhost.pem", "key");
    }
}

#[test]
#[ignore = "needs openssl"]
fn one_file_may_hold_the_key_and_a_chain_in_any_order_and_any_layout() {
    let ca = Authority::new();
    ca.openssl(&format!(
        "req -x509 {NEW_KEY} -subj /CN=middle -CA ca.pem -CAkey ca.key -keyout middle.key -out middle.pem"
    ));
    ca.issue("localhost", "-key localhost.key", "middle");
    let [key, own, middle, root] =
        ["localhost.key", "localhost.pem", "middle.pem", "ca.pem"].map(|name| ca.read(name));
    let usual = format!("{own}{middle}{key}");
    for text in [
        format!("{key}{root}{middle}{own}"),
        usual.replace('\n', "\r\n"),
        format!("\u{feff}{own}\u{feff}{middle}\u{feff}{key}"),
        [&own, &middle, &key].map(|it| it.trim_end()).concat(),
        usual.replace('\n', " \n    "),
        format!(
            "Bag Attributes\n  friendlyName: Zoë\n{own}\nsubject=CN = middle\n{middle}\n\n{key}"
        ),
        usual,
    ] {
        ca.write("all", text);
        expect_to_work(&ca, "all", "all");
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_certificate_with_no_extensions_is_matched_with_its_key() {
    let ca = Authority::new();
    ca.openssl("req -new -key localhost.key -subj /CN=localhost -out request");
    ca.openssl("x509 -req -in request -CA ca.pem -CAkey ca.key -out old.pem");
    assert!(Tls::from_files(ca.path("old.pem"), ca.path("localhost.key")).is_ok());
    assert!(Tls::from_files(ca.path("old.pem"), ca.path("ca.key")).is_err());
}

#[test]
#[ignore = "needs openssl"]
fn a_file_that_cannot_be_used_is_named_with_its_fault() {
    let ca = Authority::new();
    ca.openssl("pkey -in localhost.key -aes128 -passout pass:secret -out locked");
    ca.openssl("ec -in localhost.key -aes128 -passout pass:secret -out locked-old");
    ca.openssl("pkey -in localhost.key -outform DER -out key.der");
    ca.openssl("x509 -in localhost.pem -outform DER -out cert.der");
    ca.openssl("req -new -key localhost.key -subj /CN=localhost -out request");
    ca.openssl("genrsa -out small 1024");
    let secret = ca.read("localhost.key");
    ca.write("empty", "\n");
    ca.write("short", &secret[..100]);
    ca.write("damaged", secret.replacen("\nM", "\n?", 1));
    ca.write("huge", "x".repeat(2 << 20));
    let (cert, key) = ("localhost.pem", "localhost.key");
    for (cert, key, fault) in [
        (cert, "ca.key", "ca.key does not match the certificate in"),
        (key, cert, "localhost.key has a key but no certificate: are the two files swapped?"),
        (cert, cert, "localhost.pem has no private key"),
        ("request", key, "request has only a request for a certificate"),
        (cert, "locked", "locked is encrypted"),
        (cert, "locked-old", "locked-old is encrypted"),
        (cert, "key.der", "key.der is not PEM text"),
        ("cert.der", key, "cert.der is not PEM text"),
        (cert, "small", "small has a key that is not RSA of 2048"),
        ("empty", key, "empty is empty"),
        (cert, "short", "short is cut short"),
        (cert, "damaged", "damaged is damaged"),
        ("huge", key, "huge is over 1048576 bytes"),
        ("absent", key, "absent cannot be read: No such file"),
        (cert, &secret, "the key must be the path of a PEM file"),
    ] {
        let error = Tls::from_files(ca.path(cert), ca.path(key)).unwrap_err().to_string();
        assert_has(&error, fault);
        assert!(!error.contains(&secret[40..60]), "the key is quoted: {error}");
    }
}
