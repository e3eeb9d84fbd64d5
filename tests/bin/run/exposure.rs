//! Where the application listens, and who can reach it there.

use std::fs;

use super::{APP, Running, run, run_script};
use crate::support::assert_has;
use crate::support::folder::Folder;
use crate::support::process::Process;

/// Its listener is in no process of the group, so it cannot be confined on any system.
const OUT_OF_REACH: &str = r#"setsid "$APP" "0.0.0.0:$PORT" & trap 'kill $!' TERM; wait; wait"#;

#[test]
fn an_application_is_found_on_any_loopback_address() {
    for address in ["[::1]:{port}", "127.0.1.1:{port}"] {
        let folder = Folder::new();
        let running = Running::start(run(&folder).args(["--ready-path", "/health", APP, address]));
        assert_eq!(running.get("/").status, 200);
        assert!(!running.stop().contains("confine"));
    }
}

#[test]
#[cfg(all(target_os = "linux", not(lastcall_posix), not(lastcall_qemu)))]
fn a_listener_on_every_interface_is_confined_whenever_it_is_opened() {
    for (first, later) in [("0.0.0.0", "[::]"), ("[::]", "0.0.0.0"), ("127.0.0.1", "0.0.0.0")] {
        let folder = Folder::new();
        let script = format!(r#""$APP" "{first}:$PORT"; "$APP" "{later}:$PORT" & wait"#);
        let mut running = Running::start(&mut run_script(&folder, &script));
        assert_eq!(running.log.text().contains("confined that"), first != "127.0.0.1");
        assert_eq!(running.get("/exit").status, 502);
        running.log.wait_for("confined that to this machine");
        assert_eq!(running.get("/").status, 200);
        running.stop();
    }
}

#[test]
fn one_that_cannot_be_confined_fails_the_start_unless_that_is_accepted() {
    let folder = Folder::new();
    let log = Process::spawn(&mut run_script(&folder, OUT_OF_REACH)).expect_exit(1);
    assert_has(&log, "other machines can reach it around lastcall");
    assert_has(&log, "have it listen on 127.0.0.1, or give --allow-exposed");

    let running = Running::start(run(&folder).args(["--allow-exposed", "sh", "-c", OUT_OF_REACH]));
    assert_eq!(running.get("/").status, 200);
    assert_has(&running.stop(), "cannot be confined");
}

#[test]
#[ignore = "needs python3"]
fn a_server_that_does_not_set_so_reuseaddr_can_have_its_port() {
    const SERVER: &str = "import http.server, os, socketserver
address = ('127.0.0.1', int(os.environ['PORT']))
socketserver.TCPServer(address, http.server.SimpleHTTPRequestHandler).serve_forever()";
    let folder = Folder::new();
    fs::write(folder.join("index.html"), "hello").unwrap();
    let running = Running::start(run(&folder).args(["/usr/bin/python3", "-c", SERVER]));
    assert_eq!(running.get("/").text(), "hello");
    running.stop();
}

/// We are 10.78.0.1, in a network that holds only us and the other machine.
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
mod from_another_machine {
    use std::process::Command;

    use super::super::in_folder;
    use super::*;
    use crate::support::number;
    use crate::support::process::{lastcall_under, output_of};

    fn network_with(far: u32) -> String {
        format!(
            "set -e; ip link set lo up; ip link add name near type veth peer name far netns {far}
            ip address add 10.78.0.1/24 dev near; ip link set near up
            nsenter -t {far} -n sh -c 'ip address add 10.78.0.2/24 dev far; ip link set far up'
            exec \"$0\" \"$@\""
        )
    }

    fn is_answered(far: u32, port: u64, seconds: &str) -> bool {
        let mut curl = Command::new("nsenter");
        curl.args(["-t", &far.to_string(), "-n", "curl", "--noproxy", "*", "-s", "-m", seconds]);
        output_of(curl.arg(format!("http://10.78.0.1:{port}/slow?ms=0"))).status.success()
    }

    #[test]
    #[ignore = "needs curl, gunicorn, iproute2, node, and root to make network namespaces"]
    fn the_application_is_reached_through_us_and_not_around_us() {
        const NODE: &str = "http.createServer((_, res) => res.end()).listen(process.env.PORT)";
        let folder = Folder::new();
        fs::write(folder.join("app.py"), include_str!("../../apps/real/app.py")).unwrap();
        for application in [
            &["/usr/bin/python3", "-m", "gunicorn", "app:wsgi"][..],
            &["node", "-e", NODE],
            &[APP, "10.78.0.1:{port}"],
        ] {
            let mut far = Command::new("unshare");
            let mut far = Process::spawn(far.args(["-n", "sh", "-c", "echo up; exec sleep 600"]));
            far.wait_for("up");
            let under = lastcall_under(&["unshare", "-n", "sh", "-c", &network_with(far.id())]);
            let mut command = in_folder(under, &folder);
            let running = Running::start(
                command.args(["--listen", ":80", "--idle-grace-ms", "50"]).args(application),
            );
            let port = number(&running.log.text(), "with PORT=");
            assert!(is_answered(far.id(), 80, "30"), "{application:?}");
            assert!(!is_answered(far.id(), port, "2"), "{application:?}");
            running.stop();
        }
    }
}
