//! What a measured server must answer. The contenders' tests use this file too, so that both sides
//! of a comparison pass the same checks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use process_rig::{Server, Signal};
use tungstenite::Message;
use ureq::Agent;

pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Subject {
    pub server: Server,
    client: Agent,
}

impl Subject {
    /// Starts it with 200 extra routes, and checks `GET /`.
    pub fn start(command: &mut Command) -> Subject {
        let server = Server::start(command.env("ROUTES", "200"), "/", PATIENCE).unwrap();
        let config = Agent::config_builder().http_status_as_error(false).proxy(None);
        let client = config.timeout_global(Some(PATIENCE)).build().into();
        let subject = Subject { server, client };
        subject.check_root();
        subject
    }

    pub fn get(&self, target: &str) -> (u16, String) {
        let mut response = self.client.get(self.url(target)).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.server.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    pub fn check_slow(&self) {
        assert_eq!(self.get("/slow?ms=5"), (200, "slow result\n".into()));
        assert_eq!(self.get("/slow?ms=soon").0, 400);
    }

    pub fn check_demo_routes(&self) {
        self.check_slow();
        assert_eq!(self.get("/users/42"), (200, r#"{"id":42,"name":"user 42"}"#.into()));
        assert_eq!(self.get("/users/me").0, 400);
        assert_eq!(self.get("/bytes?n=100000"), (200, "x".repeat(100_000)));
        assert_eq!(self.get("/bytes").0, 400);
        assert_eq!(self.post("/echo", "hello"), "hello");
        assert_eq!(self.get("/missing").0, 404);
    }

    pub fn check_extra_routes(&self) {
        assert_eq!(self.get("/api/v1/resource0/42"), (200, "ok\n".into()));
        assert_eq!(self.get("/api/v1/resource199/42"), (200, "ok\n".into()));
        assert_eq!(self.get("/api/v1/resource200/42").0, 404);
    }

    /// It stops the server, to see that open streams end and do not hold up the exit.
    pub fn check_events_and_stop(self) {
        assert_eq!(self.post("/publish", "unheard"), "0\n");
        let streams = [(); 2].map(|()| self.client.get(self.url("/events")).call().unwrap());
        assert_eq!(streams[0].headers()["content-type"], "text/event-stream");
        assert_eq!(self.post("/publish", "two\nlines"), "2\n");
        let streams = streams.map(|response| {
            let lines = BufReader::new(response.into_body().into_reader()).lines();
            let mut data = lines.map(Result::unwrap).filter(|line| line.starts_with("data:"));
            assert_eq!([data.next().unwrap(), data.next().unwrap()], ["data: two", "data: lines"]);
            data
        });
        self.stop();
        assert_eq!(streams.map(Iterator::count), [0, 0]);
    }

    pub fn check_websocket(&self) {
        let url = format!("ws://{}/ws", self.server.address);
        let (mut socket, _) = tungstenite::client(url, self.connect()).unwrap();
        for message in [Message::text("hello"), Message::binary(vec![7; 100_000])] {
            socket.send(message.clone()).unwrap();
            assert_eq!(socket.read().unwrap(), message);
        }
    }

    pub fn stop(self) {
        let Subject { server: Server { process, .. }, client } = self;
        drop(client);
        process.child.signal(Signal::TERM).unwrap();
        let code = process.wait(PATIENCE).expect("an exit").status.code();
        assert_eq!(code, Some(0), "{}", process.log.tail());
    }

    /// Its headers, and then three requests in one write.
    fn check_root(&self) {
        let mut response = self.client.get(self.url("/")).call().unwrap();
        let header = |name| response.headers()[name].to_str().unwrap().to_lowercase();
        assert_eq!(response.status(), 200);
        assert_eq!(header("content-type"), "text/plain; charset=utf-8");
        assert_eq!(header("content-length"), "3");
        assert!(header("date").ends_with(" gmt"));
        assert_eq!(response.body_mut().read_to_string().unwrap(), "ok\n");

        let mut stream = self.connect();
        stream.write_all(&b"GET / HTTP/1.1\r\nHost: a\r\n\r\n".repeat(3)).unwrap();
        let lines = BufReader::new(stream).lines().map(Result::unwrap);
        assert_eq!(lines.filter(|line| line == "ok").take(3).count(), 3);
    }

    /// Sends `request`, and returns all that comes until the server closes the connection.
    pub fn until_closed(&self, request: &str) -> String {
        let (mut stream, mut response) = (self.connect(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn post(&self, target: &str, body: &str) -> String {
        self.client.post(self.url(target)).send(body).unwrap().body_mut().read_to_string().unwrap()
    }

    fn url(&self, target: &str) -> String {
        format!("http://{}{target}", self.server.address)
    }
}

/// Starts `program` with a certificate, and sees a client answered, and then resume its session.
pub fn check_tls(program: &str) {
    let stem = Path::new(env!("CARGO_TARGET_TMPDIR")).join(env!("CARGO_PKG_NAME"));
    let (cert, key) = (stem.with_extension("pem"), stem.with_extension("key"));
    let request =
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost";
    let mut openssl = Command::new("openssl");
    openssl.args(request.split(' ')).arg("-keyout").arg(&key).arg("-out").arg(&cert);
    assert!(openssl.output().unwrap().status.success());

    let mut command = Command::new(program);
    command.env("PORT", "0").env("TLS_CERT", &cert).env("TLS_KEY", &key);
    let process = process_rig::Process::spawn(&mut command).unwrap();
    let address = process.log.wait_for_address(PATIENCE).unwrap();
    let ask = |session_flag: &str| {
        let script = r#"printf 'GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n' |
            openssl s_client -ign_eof -connect "$0" "$1" "$2""#;
        let mut client = Command::new("sh");
        client.args(["-c", script, &address.to_string(), session_flag]);
        let client = process_rig::Process::spawn(client.arg(stem.with_extension("session")));
        let client = client.unwrap();
        client.wait(PATIENCE).expect("an exit");
        client.log.text()
    };
    let (first, second) = (ask("-sess_out"), ask("-sess_in"));
    assert!(first.contains("New, TLSv1.3") && first.contains("\nok\n"), "{first}");
    assert!(second.contains("Reused, TLSv1.3") && second.contains("\nok\n"), "{second}");
}
