//! The Caddyfile of `docs/run.md`, and its command, with the real Caddy.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use process_rig::Port;

use super::forged::expect_no_forgery;
use super::recipe::block_of_run_page;
use crate::support::folder::Folder;
use crate::support::load::{Load, OnRefusal};
use crate::support::process::{Process, lastcall, output_of};

/// Caddy signs its own certificates, so it asks nobody for one, and it listens only on loopback.
/// HTTP/3 is off, as `Port` holds the UDP port. The last site is for clients without TLS.
const FOR_THE_TEST: &str = "{
    local_certs
    skip_install_trust
    auto_https disable_redirects
    admin off
    default_bind 127.0.0.1
    https_port SECURE
    servers {
        protocols h1 h2
    }
}
PAGE
http://:PLAIN {
    import no_forgery
    reverse_proxy 127.0.0.1:8080
}";

fn application() -> (Process, SocketAddr) {
    let line = block_of_run_page("sh", "--trusted-proxies").replace(":8080", ":0");
    let ours = line.split(' ').skip(1).take_while(|&word| word != "--");
    let app = ["--probation-ms=100", "--", env!("CARGO_BIN_EXE_plain-app")];
    Process::serve(lastcall().env_clear().args(ours).args(app))
}

#[test]
#[ignore = "needs caddy and curl"]
fn two_hosts_share_a_port_see_the_real_client_and_deploy_with_no_loss() {
    let ((mut shop, back), (blog, blog_back)) = (application(), application());
    let (folder, ports) = (Folder::new(), [(); 2].map(|()| Port::reserve().unwrap()));
    let [secure, plain] = ports.each_ref().map(Port::address);
    let config = FOR_THE_TEST
        .replace("SECURE", &secure.port().to_string())
        .replace("PLAIN", &plain.port().to_string())
        .replace("PAGE", block_of_run_page("caddyfile", "reverse_proxy"))
        .replace("127.0.0.1:8080", &back.to_string())
        .replace("127.0.0.1:8081", &blog_back.to_string());
    fs::write(folder.join("Caddyfile"), config).unwrap();
    let mut caddy = Command::new("caddy");
    caddy.env("HOME", &folder.0).env_remove("XDG_DATA_HOME").env_remove("XDG_CONFIG_HOME");
    let mut caddy = Process::spawn(caddy.arg("run").current_dir(&folder.0));
    let [one, other] = ["shop", "blog"]
        .map(|it| format!(r#"certificate obtained successfully","identifier":"{it}.example""#));
    caddy.wait_for_all(&[&one, &other, "serving initial configuration"]);

    let get = |host: &str, path: &str| {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*", "--interface", "127.0.0.2", "--connect-to"]);
        curl.arg(format!("::{secure}")).arg("--cacert");
        curl.arg(folder.join(".local/share/caddy/pki/authorities/local/root.crt"));
        // Caddy logs a certificate a moment before it uses it.
        curl.args(["--retry", "5", "--retry-all-errors"]);
        let output = output_of(curl.arg(format!("https://{host}{path}")));
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    for host in ["shop.example", "blog.example"] {
        assert_eq!(get(host, "/header/X-Forwarded-For"), "127.0.0.2");
        assert_eq!(get(host, "/header/X-Forwarded-Proto"), "https");
        assert_eq!(get(host, "/header/Host"), host);
    }
    expect_no_forgery(plain, back);

    let pids = || ["shop.example", "blog.example"].map(|host| get(host, "/pid"));
    let (before, load) = (pids(), Load::start(plain, OnRefusal::CountAnError));
    load.wait_for_answers();
    let deploy = output_of(lastcall().env_clear().args(["deploy", "--listen", &back.to_string()]));
    assert!(deploy.status.success(), "{deploy:?}");
    shop.wait_for("stopped the application");
    load.wait_for_answers();
    assert_eq!(load.stop().errors, [""; 0]);
    let after = pids();
    assert!(after[0] != before[0] && after[1] == before[1], "{before:?}, then {after:?}");
    for application in [shop, blog] {
        application.signal("TERM");
        application.expect_exit(0);
    }
}
