//! Who is trusted, and what `X-Forwarded-For` and `X-Forwarded-Proto` then come to.

use lastcall::proxy::TrustedProxies;
use lastcall::testing::TestClient;

use super::describing;
use crate::support::{assert_has, traced_loop};

const FOR: &str = "X-Forwarded-For";
const PROTO: &str = "X-Forwarded-Proto";

/// What a handler sees of a request from 10.0.0.1.
fn seen(trusted: &str, headers: &[(&str, &str)]) -> String {
    let (mut lp, _) = traced_loop();
    let handler = trusted.parse::<TrustedProxies>().unwrap().around(describing());
    let client = TestClient::new(&mut lp, handler).unwrap().with_peer(([10, 0, 0, 1], 5).into());
    let client =
        headers.iter().fold(client, |client, (name, value)| client.with_header(name, value));
    client.get(&mut lp, "/").unwrap().text().to_string()
}

#[test]
fn ranges_hold_exactly_their_addresses() {
    for (list, inside, outside) in [
        ("192.0.2.1", "192.0.2.1", "192.0.2.0"),
        (" 10.9.9.9/8 ,, ", "10.255.255.255", "11.0.0.0"),
        ("::1 172.16.0.0/12", "::ffff:172.31.0.1", "172.32.0.0"),
        ("0.0.0.0/0", "255.255.255.255", "::1"),
        ("::/0", "2001:db8::1", "192.0.2.1"),
        ("FD00::/8,unix", "fdff::1", "fe00::"),
        ("[2001:db8::]/127", "2001:db8::1", "2001:db8::2"),
        ("::ffff:10.0.0.0/104", "10.1.1.1", "11.1.1.1"),
    ] {
        let trusted: TrustedProxies = list.parse().unwrap();
        let holds = [inside, outside].map(|it| trusted.contains(it.parse().unwrap()));
        assert_eq!(holds, [true, false], "{list}");
    }
}

#[test]
fn a_bad_entry_is_named() {
    for entry in ["*", "proxy.local", "10.0.0.0/33", "10.0.0.0/", "::/129", "10.0.0.1:80", "10/8"] {
        let error = format!("::1, {entry}").parse::<TrustedProxies>().unwrap_err();
        assert_has(&error.to_string(), &format!("TRUSTED_PROXIES cannot be {entry:?}"));
    }
}

#[test]
fn nobody_else_is_believed() {
    for trusted in ["", "10.0.0.2", "unix"] {
        assert_eq!(seen(trusted, &[(FOR, "192.0.2.1"), (PROTO, "https")]), "10.0.0.1:5 http");
    }
}

#[test]
fn the_client_is_the_first_address_from_the_right_that_is_not_trusted() {
    for (lines, client) in [
        (&[][..], "10.0.0.1:5"),
        (&["192.0.2.1"], "192.0.2.1"),
        (&["203.0.113.9, 192.0.2.1, 10.0.0.3,10.0.0.2"], "192.0.2.1"),
        (&["203.0.113.9", "192.0.2.1 ,\t10.0.0.3", "", "10.0.0.2,"], "192.0.2.1"),
        (&["10.0.0.3, 10.0.0.2"], "10.0.0.3"),
        (&["192.0.2.1:4711, 10.0.0.2:80"], "192.0.2.1:4711"),
        (&["2001:DB8::1"], "2001:db8::1"),
        (&["[2001:db8::1]"], "2001:db8::1"),
        (&["\"[2001:db8::1]:4711\", ::ffff:10.0.0.2"], "[2001:db8::1]:4711"),
        (&["<script>é, 192.0.2.1"], "192.0.2.1"),
        // Nothing to the left of junk is known to come from a trusted proxy.
        (&["203.0.113.9, unknown, 10.0.0.2"], "10.0.0.2"),
        (&["203.0.113.9, 192.0.2.999"], "10.0.0.1:5"),
    ] {
        let headers: Vec<_> = lines.iter().map(|line| ("x-FORWARDED-for", *line)).collect();
        assert_eq!(seen("10.0.0.0/8", &headers), format!("{client} http"), "{lines:?}");
    }
}

#[test]
fn the_scheme_is_the_one_that_the_outermost_trusted_proxy_saw() {
    for (hops, schemes, scheme) in [
        ("", "HTTPS", " https"),
        ("192.0.2.1, 10.0.0.2", "https", " https"),
        ("192.0.2.1, 10.0.0.2", "https, http", " https"),
        ("203.0.113.9, 192.0.2.1", "https, http", " http"),
        ("192.0.2.1", "wss", " https"),
        ("192.0.2.1", "gopher", " http"),
    ] {
        let seen = seen("10.0.0.0/8", &[(FOR, hops), (PROTO, schemes)]);
        assert!(seen.ends_with(scheme), "{hops:?} and {schemes:?} gave {seen}");
    }
}
