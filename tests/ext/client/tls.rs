//! https against nginx. The roots come from the environment, so the client is the gateway's.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{env, fs, process};

use process_rig::Port;

use super::gateway::gateway;
use super::rig::{OK, Rig, Upstream};
use super::services::installed;
use crate::support::client::{Client, post};
use crate::support::process::{Process, output_of};
use crate::support::{assert_has, ms};

const CONFIG: &str = r#"
daemon off; master_process off; pid nginx.pid; error_log stderr notice;
events {}
http {
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {
        listen ADDRESS ssl;
        ssl_protocols PROTOCOL; ssl_certificate localhost.pem; ssl_certificate_key localhost.key;
        location /hello { return 200 "$ssl_protocol $ssl_server_name $connection_requests"; }
        location /files { root .; dav_methods PUT; create_full_put_path on; client_max_body_size 0; }
    }
}
"#;

struct Nginx {
    _process: Process,
    folder: PathBuf,
    address: SocketAddr,
}

impl Nginx {
    fn start(protocol: &str) -> Nginx {
        let port = Port::reserve().unwrap();
        let address = port.address();
        let folder = env::temp_dir().join(format!("lastcall-{}-{}", process::id(), address.port()));
        fs::create_dir(&folder).unwrap();
        for name in ["localhost", "stranger"] {
            let request = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
                 -addext subjectAltName=DNS:{name} -addext basicConstraints=critical,CA:FALSE \
                 -keyout {name}.key -out {name}.pem"
            );
            let mut openssl = installed("openssl", "openssl");
            let made = output_of(openssl.args(request.split(' ')).current_dir(&folder));
            assert!(made.status.success(), "{made:?}");
        }
        let config = CONFIG.replace("ADDRESS", &address.to_string()).replace("PROTOCOL", protocol);
        fs::write(folder.join("nginx.conf"), config).unwrap();
        let mut nginx = installed("nginx", "nginx-light");
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(&folder);
        let mut process = Process::spawn(&mut nginx);
        process.wait_for("getrlimit"); // It logs this once it listens.
        Nginx { _process: process, folder, address }
    }

    fn behind_gateway(&self, host: &str, roots: &str) -> (Process, Client) {
        let mut command = gateway(&format!("a=https://{host}:{}", self.address.port()));
        let (server, address) =
            Process::serve(command.env("SSL_CERT_FILE", self.folder.join(roots)));
        (server, Client::connect(address))
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

#[test]
#[ignore = "needs nginx and openssl"]
fn both_versions_carry_large_bodies_and_keep_their_connection() {
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        let nginx = Nginx::start(protocol);
        let (server, mut client) = nginx.behind_gateway("localhost", "localhost.pem");
        assert_eq!(client.get("/a/hello").text(), format!("{protocol} localhost 1"));
        assert_eq!(client.get("/a/hello").text(), format!("{protocol} localhost 2"));

        let body = "0123456".repeat(700_000);
        let upload = post("/a/files/big", &body).replacen("POST", "PUT", 1);
        assert_eq!(client.send(upload).response().status, 201);
        assert!(client.get("/a/files/big").text() == body);
        server.signal("TERM");
        server.expect_exit(0);
    }
}

#[test]
#[ignore = "needs nginx and openssl"]
fn a_certificate_must_be_trusted_and_for_the_name() {
    let nginx = Nginx::start("TLSv1.3");
    for (host, roots, cause) in [
        ("localhost", "stranger.pem", "UnknownIssuer"),
        ("127.0.0.1", "localhost.pem", "not valid for name"),
        ("localhost", "missing.pem", "no root certificates"),
    ] {
        let (mut server, mut client) = nginx.behind_gateway(host, roots);
        assert_eq!(client.get("/a/hello").status, 502);
        assert_has(&server.wait_for("TLS with the upstream failed"), cause);
    }
}

#[test]
#[ignore = "needs the system's root certificates"]
fn a_handshake_with_a_plain_or_silent_server_ends() {
    use lastcall::client::ClientErrorKind::{ConnectTimeout, Tls};
    let plain = Upstream::start(|peer| (peer.send(OK), peer.expect_close()));
    let outcome = Rig::new().get(&format!("https://{}", plain.address));
    assert_has(&super::faults::expect(outcome, Tls, 502), "corrupt message");

    let silent = Upstream::start(|peer| peer.expect_close());
    let mut rig = Rig::with(|limits| limits.connect_timeout = ms(100));
    super::faults::expect(rig.get(&format!("https://{}", silent.address)), ConnectTimeout, 504);
    silent.finished();
}
