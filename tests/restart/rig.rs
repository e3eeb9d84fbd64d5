//! A service that outlives its first process, and a folder for its files.

use std::io::{BufReader, Write};
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, process, thread};

use crate::support::PATIENCE;
use crate::support::client::{Client, Response, get};
use crate::support::process::{Process, example, signal};

/// Under the system's temporary folder, as a socket's path must be short.
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn new() -> Folder {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("lastcall-{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = env::temp_dir().join(name);
        fs::create_dir_all(&path).unwrap();
        Folder(path)
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn flag(&self, name: &str) {
        fs::write(self.join(name), "").unwrap();
    }

    /// The application of `app.rs`, with its flags here.
    pub fn app(&self) -> Command {
        let mut command = example("restartable-app");
        command.env("FLAGS", &self.0);
        command
    }

    /// Adds a `PID_FILE`, and timeouts that a busy machine cannot reach.
    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let patient = ["SHUTDOWN_TIMEOUT_MS", "IDLE_GRACE_MS", "HEADERS_TIMEOUT_MS", "DEADLINE_MS"];
        command.envs(patient.map(|name| (name, "600000"))).env("PID_FILE", self.join("pid"))
    }

    pub fn pid_in_file(&self) -> u32 {
        fs::read_to_string(self.join("pid")).unwrap().strip_suffix('\n').unwrap().parse().unwrap()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Every generation writes to the first one's log, which ends only when all have.
pub struct Service {
    pub log: Process,
    pub address: SocketAddr,
    pub pid: u32,
    successors: Successors,
}

/// Those that a failing test would leave running.
struct Successors(Vec<u32>);

impl Drop for Successors {
    fn drop(&mut self) {
        for pid in self.0.iter().filter(|_| thread::panicking()) {
            let _ = Command::new("sh").args(["-c", &format!("kill -s KILL {pid}")]).output();
        }
    }
}

impl Service {
    pub fn start(folder: &Folder, command: &mut Command) -> Service {
        Service::of(Process::spawn(folder.configure(command)))
    }

    pub fn of(mut log: Process) -> Service {
        let address = log.next_address();
        Service { pid: log.id(), log, address, successors: Successors(Vec::new()) }
    }

    /// Returns the successor's pid.
    pub fn begin_restart(&mut self) -> u32 {
        signal(self.pid, "USR2");
        let line = self.log.wait_for("restarting; waiting for pid");
        self.note_successor(&line)
    }

    fn note_successor(&mut self, line: &str) -> u32 {
        let successor = last_pid_in(line);
        self.successors.0.retain(|&pid| pid == self.pid);
        self.successors.0.push(successor);
        successor
    }

    /// Starts a successor that listens but is not ready.
    pub fn begin_held_restart(&mut self, folder: &Folder) -> u32 {
        folder.flag("hold");
        signal(self.pid, "USR2");
        // Its own line may come before the one that announces it.
        let line = self.log.wait_for("listening on http://");
        self.note_successor(&line)
    }

    /// Hears from both, since the old process serves as usual until the end of that turn.
    pub fn finish_restart(&mut self, successor: u32) {
        let took_over = format!("took over the listeners (pid {successor})");
        let let_go = format!("let go of the listener on http://{}", self.address);
        self.log.wait_for_all(&[&took_over, &let_go]);
        self.pid = successor;
    }

    pub fn restart(&mut self) {
        let successor = self.begin_restart();
        self.finish_restart(successor);
    }

    pub fn get(&self, target: &str) -> Response {
        Client::connect(self.address).get(target)
    }

    pub fn answering_pid(&self) -> u32 {
        self.get("/pid").text().parse().unwrap()
    }

    /// Asserts that the first process exited with 0, and returns the log of them all.
    pub fn stop(self) -> String {
        signal(self.pid, "TERM");
        self.log.expect_exit(0)
    }
}

pub fn send_over_unix(path: &Path, target: &str) -> BufReader<UnixStream> {
    let mut stream = UnixStream::connect(path).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(get(target).as_bytes()).unwrap();
    BufReader::new(stream)
}

pub fn get_over_unix(path: &Path, target: &str) -> Response {
    Response::read(&mut send_over_unix(path, target)).unwrap()
}

pub fn last_pid_in(line: &str) -> u32 {
    line.trim_end_matches(')').rsplit(' ').next().unwrap().parse().unwrap()
}

pub fn listen_on(path: &Path) -> String {
    format!("unix:{}", path.display())
}

/// Not even as a zombie.
pub fn is_gone(pid: u32) -> bool {
    !Path::new(&format!("/proc/{pid}")).exists()
}
