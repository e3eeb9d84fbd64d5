//! A folder for a service's files, and clients for the Unix sockets in it.

use std::io::{BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, process};

use super::PATIENCE;
use super::client::{Response, get};
use super::process::{output_of, program};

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

    /// Compiles C, for `LD_PRELOAD`. `make test-cross` names its compiler in `TARGET_CC`.
    pub fn shared_library(&self, source: &str) -> PathBuf {
        let (code, library) = (self.join("preload.c"), self.join("preload.so"));
        fs::write(&code, source).unwrap();
        let mut compiler = Command::new(env::var_os("TARGET_CC").unwrap_or("cc".into()));
        compiler.args(["-shared", "-fPIC", "-o"]).args([&library, &code]);
        let compiled = output_of(&mut compiler);
        assert!(compiled.status.success(), "{compiled:?}");
        library
    }

    /// The application of `apps/restartable_app.rs`, with its flags here.
    pub fn app(&self) -> Command {
        let mut command = program(env!("CARGO_BIN_EXE_restartable-app"));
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

pub fn send_over_unix(path: &Path, target: &str) -> BufReader<UnixStream> {
    let mut stream = UnixStream::connect(path).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(get(target).as_bytes()).unwrap();
    BufReader::new(stream)
}

pub fn get_over_unix(path: &Path, target: &str) -> Response {
    Response::read(&mut send_over_unix(path, target)).unwrap()
}

pub fn listen_on(path: &Path) -> String {
    format!("unix:{}", path.display())
}
