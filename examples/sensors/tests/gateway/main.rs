//! The real program under load. `RUN_ROUNDS` sets how many shutdowns, and how many hot restarts.
#![cfg(target_os = "linux")]

mod peers;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{env, fs};

use peers::{KINDS, Sent};
use process_rig::{Port, Process, Signal};

const PATIENCE: Duration = Duration::from_secs(30);

fn rounds() -> usize {
    env::var("RUN_ROUNDS").map_or(100, |it| it.parse().expect("RUN_ROUNDS is a count"))
}

struct Site {
    folder: PathBuf,
    ports: [Port; 2],
    url: String,
    forwarded: Arc<Mutex<BTreeSet<String>>>,
    sent: Arc<Sent>,
}

impl Site {
    fn new() -> Site {
        let (ports, (url, forwarded)) =
            ([(); 2].map(|()| Port::reserve().unwrap()), peers::upstream());
        let folder = env::temp_dir().join(format!("sensors-{}-{}", std::process::id(), ports[0]));
        fs::create_dir(&folder).unwrap();
        Site { folder, ports, url, forwarded, sent: Arc::default() }
    }

    /// A `Port` itself holds the UDP port of 127.0.0.1.
    fn sensors(&self) -> SocketAddr {
        ([127, 0, 0, 2], self.ports[0].number()).into()
    }

    fn spawn(&self, database: &str) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sensors"));
        command.env("DATABASE", self.folder.join(database)).env("UPSTREAM", &self.url);
        command.env("SENSORS", self.sensors().to_string());
        Process::spawn(command.env("LISTEN", self.ports[1].address().to_string())).unwrap()
    }

    fn start(&self) -> (Process, Vec<JoinHandle<()>>) {
        let gateway = self.spawn("db");
        let web = gateway.log.wait_for_address(PATIENCE).unwrap();
        let sensors = self.sent.start(self.sensors(), web);
        self.sent.wait_for_load();
        (gateway, sensors)
    }

    fn stop(&self, gateway: Process, pid: u32, sensors: Vec<JoinHandle<()>>) {
        self.sent.is_stopping.store(true, SeqCst);
        Signal::TERM.send_to(pid).unwrap();
        let (exit, log) = (gateway.wait(PATIENCE), gateway.log.text());
        assert!(exit.is_some_and(|it| it.status.success()), "{log}");
        assert!(!log.contains("ERROR") && !log.contains("WARN"), "{log}");
        sensors.into_iter().for_each(|sensor| sensor.join().unwrap());
        // After each exit, as a later process would make up for a last flush that did nothing.
        let count = self.db().query_row("SELECT count(*) FROM readings", [], |row| row.get(0));
        assert_eq!(Ok(self.forwarded.lock().unwrap().len()), count, "forwarded, and stored");
    }

    fn db(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder.join("db")).unwrap()
    }

    fn assert_nothing_is_lost(&self, what: &str) {
        let db = self.db();
        let mut select =
            db.prepare("SELECT printf('%d %s %d', id, sensor, value) FROM readings").unwrap();
        let rows = select.query_map([], |row| row.get(0)).unwrap();
        let rows: BTreeSet<String> = rows.map(Result::unwrap).collect();
        assert!(rows == *self.forwarded.lock().unwrap(), "the upstream has other readings");
        let stored = BTreeSet::from_iter(rows.iter().map(|it| it.split_once(' ').unwrap().1));
        let sent = self.sent.readings.lock().unwrap();
        for (kind, sent) in KINDS.iter().zip(&*sent) {
            let lost = sent.iter().filter(|it| !stored.contains(it.as_str())).count();
            println!("{} {what}: {lost} of {} readings lost on {kind}", rounds(), sent.len());
            assert_eq!(lost, 0);
        }
        assert_eq!(rows.len(), sent.iter().map(Vec::len).sum(), "each is stored once");
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

#[test]
fn shutdowns_lose_no_reading() {
    let site = Site::new();
    for _ in 0..rounds() {
        let (gateway, sensors) = site.start();
        let pid = gateway.child.id();
        site.stop(gateway, pid, sensors);
    }
    site.assert_nothing_is_lost("shutdowns");
}

#[test]
fn hot_restarts_lose_no_reading_and_refuse_nobody() {
    let site = Site::new();
    let (gateway, sensors) = site.start();
    let (mut pid, mut at) = (gateway.child.id(), 0);
    for _ in 0..rounds() {
        Signal::named("USR2").unwrap().send_to(pid).unwrap();
        let (number, line) = gateway.log.wait_from(at, "waiting for pid ", PATIENCE).unwrap();
        pid = line.rsplit(' ').next().unwrap().parse().unwrap();
        at = gateway.log.wait_from(number, "closed pool sqlite", PATIENCE).unwrap().0;
        site.sent.wait_for_load();
    }
    site.stop(gateway, pid, sensors);
    site.assert_nothing_is_lost("hot restarts");
}

#[test]
fn it_does_not_start_without_its_database() {
    let site = Site::new();
    let gateway = site.spawn("missing/db");
    assert_eq!(gateway.wait(PATIENCE).unwrap().status.code(), Some(1));
    let log = gateway.log.text();
    assert!(
        log.contains("pool sqlite cannot open: unable to open") && !log.contains("listening"),
        "{log}"
    );
}
