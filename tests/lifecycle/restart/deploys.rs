//! Deploys that swap a `current` link, and releases that come with a wrapper script.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::lifecycle::rig::{Service, eventually, has_ended, last_pid_in};
use crate::support::folder::Folder;
use crate::support::process::{lastcall, output_of, program, signal};
use crate::support::{after, assert_has};

fn point(link: &Path, at: impl AsRef<Path>) {
    let draft = link.with_extension("next");
    symlink(at, &draft).unwrap();
    fs::rename(draft, link).unwrap();
}

fn write_script(path: &Path, text: &str) {
    fs::write(path, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn relative_paths_inside_a_swapped_link_lead_to_the_new_release() {
    // As a shell starts it, and as systemd does with `WorkingDirectory=`.
    for is_from_shell in [true, false] {
        let folder = Folder::new();
        let (current, releases) = (folder.join("current"), ["one", "two", "three"]);
        for release in releases {
            fs::create_dir_all(folder.join(release).join("public")).unwrap();
            fs::write(folder.join(release).join("public/version"), release).unwrap();
            symlink(lastcall().get_program(), folder.join(release).join("server")).unwrap();
        }
        point(&current, "one");
        let mut command =
            program(if is_from_shell { "./server".into() } else { current.join("server") });
        command.current_dir(&current).env("LASTCALL_ROOT", "public");
        command.env("PWD", if is_from_shell { &current } else { Path::new("/") });
        let mut service = Service::start(&folder, &mut command);
        for pair in releases.windows(2) {
            point(&current, pair[1]);
            // Its binary goes too, so only the new one can start.
            fs::remove_dir_all(folder.join(pair[0])).unwrap();
            service.restart();
            assert_eq!(service.get("/version").text(), pair[1]);
        }
        service.stop();
    }
}

/// A service whose next release is a shell script, which finds the application in `$APP`.
fn with_wrapper_next(folder: &Folder, script: &str, restart_timeout: &str) -> Service {
    let (server, app) = (folder.join("server"), folder.app());
    point(&server, app.get_program());
    let mut command = program(&server);
    command.env("FLAGS", &folder.0).env("APP", app.get_program());
    command.env("PATH", env::var_os("PATH").unwrap()).env("RESTART_TIMEOUT_MS", restart_timeout);
    let service = Service::start(folder, &mut command);
    write_script(&folder.join("wrapper"), script);
    point(&server, "wrapper");
    service
}

#[test]
fn an_abandoned_successor_leaves_nothing_running() {
    for (rest, timeout, stops) in [
        ("exit 3", "600000", false),
        (r#"touch "$FLAGS/fail"; exec "$APP""#, "600000", false),
        (r#"touch "$FLAGS/hold"; "$APP""#, "1000", false),
        ("sleep 600", "600000", true),
    ] {
        let folder = Folder::new();
        let script = format!("sleep 600 & echo helper $!; {rest}");
        let mut service = with_wrapper_next(&folder, &script, timeout);
        signal(service.pid, "USR2");
        let helper = last_pid_in(&service.log.wait_for("helper "));
        if !stops {
            service.log.wait_for("the restart failed");
            eventually(|| has_ended(helper));
            assert_eq!(service.answering_pid(), service.pid);
        }
        // The log ends only when all that share it have.
        service.stop();
    }
}

/// A terminal sends Ctrl-C to a process group: here, the one that the first process leads.
#[test]
fn a_successor_that_takes_over_gets_the_terminals_ctrl_c() {
    let folder = Folder::new();
    let mut service =
        with_wrapper_next(&folder, r#""$APP"; echo "wrapper ends with $?""#, "600000");
    let group = service.pid;
    for _ in 0..2 {
        signal(service.pid, "USR2");
        service.pid = last_pid_in(&service.log.wait_for("took over the listeners"));
    }
    let stat = fs::read_to_string(format!("/proc/{}/stat", service.pid)).unwrap();
    assert_eq!(after(&stat, ") ").split(' ').nth(2), Some(&*group.to_string()));
    let ctrl_c = format!("kill -s INT -- -{group}");
    assert!(output_of(Command::new("sh").args(["-c", &ctrl_c])).status.success());
    service.log.wait_for("SIGINT: shutting down");
    assert_has(&service.log.expect_exit(0), "wrapper ends with 0");
}
