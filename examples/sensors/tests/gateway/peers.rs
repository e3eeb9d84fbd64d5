//! Sensors that never try a reading twice, and an upstream that notes what it gets.

use std::collections::BTreeSet;
use std::io::{BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use process_rig::http::{self, Response};

use crate::PATIENCE;

/// Of each kind in a round, before its signal is sent.
const READINGS_PER_ROUND: usize = 200;

/// What the sensors have sent, and had no reason to think lost.
#[derive(Default)]
pub struct Sent {
    pub readings: Mutex<[Vec<String>; 3]>,
    grown: Condvar,
    last_value: AtomicU64,
    /// Whether a sensor may be refused.
    pub is_stopping: AtomicBool,
}

pub const KINDS: [&str; 3] = ["udp", "tcp", "http"];
const UDP: usize = 0;
const TCP: usize = 1;
const HTTP: usize = 2;

impl Sent {
    /// Each sensor sends until it is refused.
    pub fn start(self: &Arc<Self>, sensors: SocketAddr, web: SocketAddr) -> Vec<JoinHandle<()>> {
        self.is_stopping.store(false, SeqCst);
        let start = |sensor: fn(&Sent, SocketAddr, SocketAddr)| {
            let sent = self.clone();
            thread::spawn(move || {
                sensor(&sent, sensors, web);
                assert!(sent.is_stopping.load(SeqCst), "a sensor was refused");
            })
        };
        [Sent::udp, Sent::tcp, Sent::tcp, Sent::http].map(start).into()
    }

    pub fn wait_for_load(&self) {
        let readings = self.readings.lock().unwrap();
        let goals = readings.each_ref().map(|it| it.len() + READINGS_PER_ROUND);
        let is_short = |now: &mut [Vec<_>; 3]| now.iter().zip(goals).any(|(it, n)| it.len() < n);
        let waited = self.grown.wait_timeout_while(readings, PATIENCE, is_short).unwrap().1;
        assert!(!waited.timed_out(), "the sensors have stalled");
    }

    /// Notes a new reading if `send` says that it went.
    fn send(&self, kind: usize, send: impl FnOnce(&str) -> bool) -> bool {
        let reading = format!("{} {}", KINDS[kind], self.last_value.fetch_add(1, SeqCst));
        let went = send(&reading);
        self.readings.lock().unwrap()[kind].extend(went.then_some(reading));
        self.grown.notify_all();
        went
    }

    /// An answer over HTTP shows that the loop has turned, so the kernel's queue cannot overflow.
    fn udp(&self, sensors: SocketAddr, web: SocketAddr) {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.connect(sensors).unwrap();
        let send = |reading: &str| {
            let error = socket.send(reading.as_bytes()).err().or(socket.take_error().unwrap());
            error.inspect(|error| assert_eq!(error.kind(), ErrorKind::ConnectionRefused)).is_none()
        };
        while (0..4).all(|_| self.send(UDP, send)) {
            if !self.post(web) {
                thread::sleep(Duration::from_millis(10));
            }
        }
    }

    /// It connects again when it sees FIN, and counts every line that it has written by then.
    /// HTTP sets its pace too, or on a slow machine it would send more than a drain has time to store.
    fn tcp(&self, sensors: SocketAddr, web: SocketAddr) {
        while let Some(mut stream) = connect(sensors) {
            stream.set_read_timeout(Some(Duration::from_millis(1))).unwrap();
            while let Err(error) = stream.read(&mut [0]) {
                assert!(
                    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted),
                    "{error}"
                );
                for _ in 0..40 {
                    self.send(TCP, |it| writeln!(stream, "{it}").map(|()| true).unwrap());
                }
                self.post(web);
            }
        }
    }

    fn http(&self, _: SocketAddr, web: SocketAddr) {
        while self.post(web) {}
    }

    /// A request is refused its connection, or gets 201.
    fn post(&self, web: SocketAddr) -> bool {
        self.send(HTTP, |reading| {
            let Some(mut stream) = connect(web) else { return false };
            stream.write_all(http::post("/readings", reading).as_bytes()).unwrap();
            assert_eq!(Response::read(&mut BufReader::new(stream)).unwrap().status, 201);
            true
        })
    }
}

fn connect(address: SocketAddr) -> Option<TcpStream> {
    let stream = http::connect(address, PATIENCE);
    stream.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::ConnectionRefused)).ok()
}

/// Returns its URL, and the lines that it has been sent.
pub fn upstream() -> (String, Arc<Mutex<BTreeSet<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let lines = Arc::new(Mutex::new(BTreeSet::new()));
    let noted = lines.clone();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head = String::from_utf8(http::read_to_blank_line(&mut stream).unwrap()).unwrap();
            let head = head.to_lowercase();
            let length = head.lines().find_map(|it| it.strip_prefix("content-length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            noted
                .lock()
                .unwrap()
                .extend(String::from_utf8(body).unwrap().lines().map(String::from));
            stream.get_mut().write_all(b"HTTP/1.1 204 OK\r\nConnection: close\r\n\r\n").unwrap();
        }
    });
    (url, lines)
}
