//! What a client says in a proxy's headers never reaches an application behind the recipes.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use process_rig::Port;

use super::haproxy::start_proxy;
use super::recipe::{read, scratch};
use crate::support::client::{Client, post};
use crate::support::process::{Process, lastcall};

const FORGED: &str = "X-Forwarded-For X-Forwarded-Host X-Forwarded-Proto X-Forwarded-Ssl \
    X-Forwarded-User x-forwarded-anything X_Forwarded_User Forwarded X-Real-IP Client-IP \
    X-Client-IP Remote-Addr X-Host X-Scheme X-Url-Scheme X-Https Front-End-Https Script-Name \
    SCRIPT_NAME X-Script-Name Path-Info Remote-User X-Remote-User";

const NGINX: &str = "
daemon off; master_process off; pid nginx.pid; error_log stderr notice;
events {}
http {
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server { listen FRONT; location / { proxy_pass http://BACK; include headers.conf; } }
}";

/// `lastcall run` passes on what its trusted proxy sends.
fn application() -> (Process, SocketAddr) {
    let ours = ["run", "--trusted-proxies", "127.0.0.0/8"];
    Process::serve(lastcall().args(ours).arg(env!("CARGO_BIN_EXE_plain-app")))
}

fn seen(address: SocketAddr, name: &str, value: &str) -> String {
    let header = format!("{name}: {value}\r\n");
    let request = format!("GET /header/{name} HTTP/1.1\r\nHost: shop\r\n{header}{header}\r\n");
    let response = Client::connect(address).send(request).response();
    assert_eq!(response.status, 200, "{name}");
    response.text().into()
}

pub fn expect_no_forgery(front: SocketAddr, back: SocketAddr) {
    assert_eq!(seen(back, "X-Forwarded-User", "admin"), "admin", "only the proxy stops it");
    for name in FORGED.split(' ') {
        let true_value = match name {
            "X-Forwarded-For" | "X-Real-IP" => "127.0.0.1",
            "X-Forwarded-Host" => "shop",
            "X-Forwarded-Proto" => "http",
            _ => "",
        };
        for forged in ["192.0.2.1", "https"] {
            assert_eq!(seen(front, name, forged), true_value, "{name}");
        }
    }
    assert!(seen(front, "Accept", "a/b").starts_with("a/b"));
    assert_eq!(Client::connect(front).send(post("/echo", "order")).response().text(), "order");
}

fn stop(application: Process) {
    application.signal("TERM");
    application.expect_exit(0);
}

#[test]
#[ignore = "needs haproxy"]
fn haproxy_drops_them() {
    let (application, back) = application();
    let (_proxy, front) = start_proxy("forged", [back; 3]);
    expect_no_forgery(front, back);
    stop(application);
}

#[test]
#[ignore = "needs nginx"]
fn nginx_drops_them() {
    let ((application, back), folder) = (application(), scratch("nginx"));
    let port = Port::reserve().unwrap();
    let front = port.address();
    let config = NGINX.replace("FRONT", &front.to_string()).replace("BACK", &back.to_string());
    fs::write(folder.join("nginx.conf"), config).unwrap();
    fs::write(folder.join("headers.conf"), read("nginx-headers.conf")).unwrap();
    let mut nginx = Command::new("nginx");
    let mut proxy =
        Process::spawn(nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder));
    proxy.wait_for("getrlimit"); // It logs this once it listens.
    expect_no_forgery(front, back);
    stop(application);
}
