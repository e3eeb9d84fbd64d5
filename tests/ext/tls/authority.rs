//! A certificate authority in a folder, and the clients that trust it.

use std::fs;
use std::io::{BufReader, Read, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use lastcall::tls::rustls::client::WantsClientCert;
use lastcall::tls::rustls::pki_types::pem::PemObject;
use lastcall::tls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use lastcall::tls::rustls::{
    ClientConfig, ClientConnection, ConfigBuilder, DEFAULT_VERSIONS, RootCertStore, StreamOwned,
    SupportedProtocolVersion,
};

use crate::ext::client::services::installed;
use crate::support::after;
use crate::support::client::{Client, Response, get};
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall, output_of};

pub const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// It begins with `ca.pem`, and with `localhost.pem` and `localhost.key`.
pub struct Authority(pub Folder);

impl Authority {
    pub fn new() -> Authority {
        let ca = Authority(Folder::new());
        ca.openssl(&format!("req -x509 {NEW_KEY} -subj /CN=ca -keyout ca.key -out ca.pem"));
        ca.issue("localhost", &format!("{NEW_KEY} -keyout localhost.key"), "ca");
        ca
    }

    pub fn openssl(&self, arguments: &str) {
        let made =
            output_of(Command::new("openssl").args(arguments.split(' ')).current_dir(&self.0.0));
        assert!(made.status.success(), "openssl {arguments}: {made:?}");
    }

    /// Makes `NAME.pem` for that name, with the options for its `key`.
    pub fn issue(&self, name: &str, key: &str, issuer: &str) {
        self.openssl(&format!(
            "req -x509 {key} -subj /CN={name} -addext subjectAltName=DNS:{name} \
             -addext basicConstraints=critical,CA:FALSE -CA {issuer}.pem -CAkey {issuer}.key \
             -out {name}.pem"
        ));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn certificate(&self, name: &str) -> CertificateDer<'static> {
        CertificateDer::from_pem_file(self.path(name)).unwrap()
    }

    pub fn roots(&self) -> Arc<RootCertStore> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate("ca.pem")).unwrap();
        roots.into()
    }

    pub fn trusting(
        &self,
        versions: &[&'static SupportedProtocolVersion],
    ) -> ConfigBuilder<ClientConfig, WantsClientCert> {
        let builder = ClientConfig::builder_with_provider(lastcall::tls::provider());
        builder.with_protocol_versions(versions).unwrap().with_root_certificates(self.roots())
    }

    pub fn client(&self) -> ClientConfig {
        self.trusting(DEFAULT_VERSIONS).with_no_client_auth()
    }

    /// A client that shows `NAME.pem`.
    pub fn client_called(&self, name: &str) -> ClientConfig {
        let key = PrivateKeyDer::from_pem_file(self.path(&format!("{name}.key"))).unwrap();
        let builder = self.trusting(DEFAULT_VERSIONS);
        builder.with_client_auth_cert(vec![self.certificate(&format!("{name}.pem"))], key).unwrap()
    }

    /// Adds `TLS_CERT` and `TLS_KEY`.
    pub fn configure(&self, mut command: Command) -> Command {
        command.env("TLS_CERT", self.path("localhost.pem"));
        command.env("TLS_KEY", self.path("localhost.key"));
        command
    }

    pub fn lastcall(&self) -> Command {
        self.configure(lastcall())
    }

    /// To a server in another process.
    pub fn connect(&self, address: SocketAddr) -> Secure<std::net::TcpStream> {
        Secure::new(self.client(), Client::connect(address).stream.into_inner())
    }

    pub fn curl(&self) -> Command {
        let mut curl = installed("curl", "curl");
        curl.args(["--silent", "--show-error", "--noproxy", "*", "--max-time", "30", "--cacert"]);
        curl.arg(self.path("ca.pem"));
        curl
    }
}

pub fn serve_https(command: &mut Command) -> (Process, SocketAddr) {
    let mut process = Process::spawn(command);
    let address = next_https_address(&mut process);
    (process, address)
}

pub fn next_https_address(process: &mut Process) -> SocketAddr {
    let line = process.wait_for("listening on https://");
    after(&line, "https://").split(' ').next().unwrap().parse().unwrap()
}

/// A TLS client of `localhost` that sends exactly the bytes it is given.
pub struct Secure<S: Read + Write>(pub BufReader<StreamOwned<ClientConnection, S>>);

impl<S: Read + Write> Secure<S> {
    /// It has sent nothing yet.
    pub fn new(config: ClientConfig, socket: S) -> Secure<S> {
        let session = ClientConnection::new(config.into(), "localhost".try_into().unwrap());
        Secure(BufReader::new(StreamOwned::new(session.unwrap(), socket)))
    }

    pub fn session(&mut self) -> &mut ClientConnection {
        &mut self.0.get_mut().conn
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let stream = self.0.get_mut();
        stream.write_all(bytes.as_ref()).and_then(|()| stream.flush()).expect("sending");
        self
    }

    pub fn shake_hands(&mut self) {
        let StreamOwned { conn, sock } = self.0.get_mut();
        conn.complete_io(sock).and_then(|_| sock.flush()).expect("a handshake");
    }

    /// Encrypts `bytes`, and returns all that is then waiting to be sent.
    pub fn seal(&mut self, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        let (session, mut sealed) = (self.session(), Vec::new());
        session.writer().write_all(bytes.as_ref()).unwrap();
        while session.wants_write() {
            session.write_tls(&mut sealed).unwrap();
        }
        sealed
    }

    /// Straight to the socket.
    pub fn send_raw(&mut self, bytes: &[u8]) -> &mut Self {
        let socket = &mut self.0.get_mut().sock;
        socket.write_all(bytes).and_then(|()| socket.flush()).expect("sending");
        self
    }

    pub fn response(&mut self) -> Response {
        Response::read(&mut self.0).expect("a whole response")
    }

    pub fn get(&mut self, target: &str) -> Response {
        self.send(get(target)).response()
    }

    /// rustls reads zero bytes only after a `close_notify`.
    #[track_caller]
    pub fn expect_close_notify(mut self) {
        let mut rest = Vec::new();
        self.0.read_to_end(&mut rest).expect("close_notify");
        assert_eq!(rest, [0; 0], "more bytes came");
    }

    #[track_caller]
    pub fn expect_last(mut self, status: u16, text: &str) {
        let response = self.response();
        assert_eq!((response.status, response.closes()), (status, true), "{}", response.text());
        assert!(response.text().contains(text), "{:?} lacks {text:?}", response.text());
        self.expect_close_notify();
    }
}
