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

fn fault_of(ca: &Authority, cert: &str, key: &str) -> String {
    Tls::from_files(ca.path(cert), ca.path(key)).unwrap_err().to_string()
}

#[test]
#[ignore = "needs openssl"]
fn whatever_is_labelled_a_certificate_must_be_one_at_a_reload_too() {
    let ca = Authority::new();
    ca.openssl("crl2pkcs7 -nocrl -certfile localhost.pem -certfile ca.pem -out bundle");
    ca.openssl("req -new -key localhost.key -subj /CN=localhost -out request");
    let [own, root, bundle] = ["localhost.pem", "ca.pem", "bundle"].map(|name| ca.read(name));
    let mislabelled = bundle.replace("PKCS7", "CERTIFICATE");
    let request = ca.read("request").replace("CERTIFICATE REQUEST", "CERTIFICATE");
    let less_a_line = root.replace(&format!("{}\n", root.lines().nth(3).unwrap()), "");
    ca.write("chain", &own);
    let tls = Tls::from_files(ca.path("chain"), ca.path("localhost.key")).unwrap();
    for (text, fault) in [
        (bundle, "is a PKCS#7 bundle"),
        (format!("{own}{mislabelled}"), "is a PKCS#7 bundle"),
        (request, "certificate 1 is not valid"),
        (format!("{own}{less_a_line}"), "certificate 2 is not valid"),
        (mislabelled, "convert it with `openssl pkcs7 -print_certs`"),
    ] {
        ca.write("chain", text);
        assert_has(&fault_of(&ca, "chain", "localhost.key"), fault);
        assert_has(&tls.reload().unwrap_err().to_string(), fault);
    }
    ca.openssl("pkcs7 -print_certs -in chain -out cured");
    expect_to_work(&ca, "cured", "localhost.key");
}

#[test]
#[ignore = "needs openssl"]
fn a_valid_key_that_cannot_be_used_is_refused_for_the_right_reason() {
    let ca = Authority::new();
    for (command, fault) in [
        ("genrsa -out key 1024", "an RSA key of 1024 bits"),
        ("genrsa -traditional -out key 2056", "an RSA key of 2056 bits"),
        ("genrsa -3 -out key 2048", "exponent"),
        ("genrsa -primes 3 -out key 2048", "more than two primes"),
        ("genpkey -algorithm RSA-PSS -out key", "an RSA-PSS key"),
        ("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521 -out key", "the curve P-521"),
        ("ecparam -name secp256k1 -genkey -out key", "a curve other than"),
        ("genpkey -algorithm ed448 -out key", "not RSA, ECDSA or Ed25519"),
    ] {
        ca.openssl(command);
        let error = fault_of(&ca, "localhost.pem", "key");
        [fault, "get a certificate for a new key"].iter().for_each(|it| assert_has(&error, it));
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_key_in_an_unusual_form_works_after_the_cure_that_the_error_names() {
    let ca = Authority::new();
    for form in ["-no_public", "-param_enc explicit", "-conv_form compressed"] {
        ca.openssl(&format!("ec -in localhost.key {form} -out sec1"));
        ca.openssl("pkcs8 -topk8 -nocrypt -in sec1 -out pkcs8");
        for key in ["sec1", "pkcs8"] {
            let error = fault_of(&ca, "localhost.pem", key);
            let cure = crate::support::after(&error, "`openssl ").trim_end_matches('`');
            ca.openssl(&format!("{cure} -in {key} -out cured"));
            expect_to_work(&ca, "localhost.pem", "cured");
        }
    }
    ca.issue("compressed", "-key sec1", "ca");
    assert_has(&fault_of(&ca, "compressed.pem", "localhost.key"), "in a form that clients refuse");
}
