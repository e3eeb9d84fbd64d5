//! A real `systemd --user` with the shipped units, in namespaces of its own. It sees no other
//! process, unit or control group, and all that it starts ends with it.

use std::io::Write;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, thread};

use process_rig::Port;

use super::recipe::{read, scratch, with_demo_routes};
use crate::lifecycle::rig::load;
use crate::support::process::{Process, output_of};

/// Makes a control group for the manager to take for the root, and removes it afterwards.
const OUTSIDE: &str = r#"
set -e
mount -t cgroup2 none /sys/fs/cgroup
group=/sys/fs/cgroup/lastcall-test-$$
mkdir $group
trap 'find $group -depth -type d -delete && echo the control group is removed' EXIT
sh -c 'echo $$ > $0/cgroup.procs && exec unshare -m -C -p -f --kill-child --mount-proc sh -c "$1"' $group "$0"
"#;

/// The shell stays as PID 1, where systemd would act as the system's manager. It ends, and the
/// namespace with it, when the test closes its input.
const INSIDE: &str = r#"
set -e
umount /sys/fs/cgroup
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs none /run
mkdir -p /run/systemd/system $XDG_RUNTIME_DIR
/lib/systemd/systemd --user --log-target=console --log-level=info &
until systemctl --user is-active --quiet default.target 2>/dev/null; do kill -0 $!; sleep 0.02; done
echo "the manager is up"
read -r _
"#;

const RUNTIME_DIR: &str = "/run/user/0";

/// What only a system's manager can do is left out, and the output goes to the test.
const FOR_THE_TEST: &str = "[Service]\nDynamicUser=no\nStandardOutput=file:/proc/1/fd/1\n";

pub struct Manager {
    /// Its own lines, and those of its services.
    pub log: Process,
    /// Where `lastcall.socket` listens. It is free until something is started.
    pub address: SocketAddr,
    /// Closing it ends the manager.
    stdin: Option<UnixStream>,
    _port: Port,
    init: u32,
    units: PathBuf,
}

impl Manager {
    pub fn start(name: &str) -> Manager {
        let _port = Port::reserve().unwrap();
        let address = _port.address();
        let units = write_units(name, address);
        let mut command = in_session("unshare");
        command.args(["-m", "-C", "sh", "-c", OUTSIDE, INSIDE]);
        command.env("SYSTEMD_UNIT_PATH", &units).env("HOME", &units);
        let (ours, theirs) = UnixStream::pair().unwrap();
        let mut log = Process::spawn_with_stdin(&mut command, OwnedFd::from(theirs).into());
        log.wait_for("the manager is up");
        let init = only_child(only_child(log.id()));
        Manager { log, address, stdin: Some(ours), _port, init, units }
    }

    pub fn add_unit(&self, name: &str, text: &str) {
        fs::write(self.units.join(name), [text, FOR_THE_TEST].concat()).unwrap();
        self.systemctl("daemon-reload");
    }

    /// Runs a command to its end, where it sees the manager and its services.
    pub fn run(&self, words: &[&str]) -> Output {
        output_of(
            in_session("nsenter").args(["-m", "-p", "-t", &self.init.to_string()]).args(words),
        )
    }

    /// Runs `systemctl` to its end, and returns what it printed.
    #[track_caller]
    pub fn systemctl(&self, arguments: &str) -> String {
        let words = ["systemctl", "--user"].into_iter().chain(arguments.split(' '));
        let output = self.run(&Vec::from_iter(words));
        assert!(output.status.success(), "systemctl {arguments}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    /// Makes the next wait for a line look only at what is logged from now on.
    pub fn skip_log(&mut self) {
        let output = fs::OpenOptions::new().write(true).open(format!("/proc/{}/fd/1", self.init));
        output.unwrap().write_all(b"skipped to here\n").unwrap();
        self.log.wait_for("skipped to here");
    }

    /// Does `work` while four kinds of client keep asking.
    pub fn expect_no_loss_during(self, work: impl FnOnce(&mut Manager)) {
        let (stop, address) = (&AtomicBool::new(false), self.address);
        thread::scope(|scope| {
            let kinds = [("/", true), ("/slow?ms=100", true), ("/slow?ms=20", false), ("/", false)];
            let clients =
                kinds.map(|(it, reuses)| scope.spawn(move || load(address, it, reuses, stop)));
            // Owned here, so that a failure ends the manager, and with it the clients.
            let mut manager = self;
            work(&mut manager);
            stop.store(true, Ordering::Relaxed);
            let answered = clients.map(|it| it.join().unwrap().expect("no loss and no refusal"));
            println!("answered: {answered:?}");
        });
    }

    pub fn count_processes(&self, unit: &str) -> usize {
        let group = self.property(unit, "ControlGroup");
        let list = format!("/proc/{}/root/sys/fs/cgroup{group}/cgroup.procs", self.init);
        fs::read_to_string(list).unwrap().lines().count()
    }

    pub fn property(&self, unit: &str, name: &str) -> String {
        self.systemctl(&format!("show --value --property {name} {unit}"))
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        self.stdin = None;
        // Also after a failure, or the group would be left behind. A second panic would abort.
        let _ =
            catch_unwind(AssertUnwindSafe(|| self.log.wait_for("the control group is removed")));
    }
}

fn in_session(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", env::var_os("PATH").unwrap());
    command.env("XDG_RUNTIME_DIR", RUNTIME_DIR);
    command
}

fn write_units(name: &str, address: SocketAddr) -> PathBuf {
    let folder = scratch(name);
    let write = |name: &str, text: &str| fs::write(folder.join(name), text).unwrap();
    for name in ["lastcall.service", "lastcall@.service"] {
        let unit = with_demo_routes(&read(name));
        write(name, &(unit + FOR_THE_TEST));
    }
    write("lastcall.socket", &read("lastcall.socket").replace("=3800", &format!("={address}")));
    for name in ["default.target", "basic.target", "sockets.target", "shutdown.target"] {
        write(name, "[Unit]\n");
    }
    folder
}

fn only_child(pid: u32) -> u32 {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    children.trim().parse().unwrap()
}
