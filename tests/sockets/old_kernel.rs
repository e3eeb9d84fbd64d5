//! Stopping a listener where the usual call fails or does nothing. A library that is loaded into
//! the binary makes this kernel behave so.

use std::io::ErrorKind;
use std::net::TcpStream;
use std::process::Command;

use crate::support::client::sent;
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall};
use crate::support::{PATIENCE, assert_has};

/// `rule` is a C statement that may return from `setsockopt` in place of the kernel.
fn lastcall_where(folder: &Folder, rule: &str) -> Command {
    let source = format!(
        "#include <errno.h>\n#include <sys/socket.h>\n#include <sys/syscall.h>\n#include <unistd.h>\n\
         int setsockopt(int fd, int level, int name, const void *value, socklen_t size) {{\n\
             if (level == SOL_SOCKET) {{ {rule} }}\n\
             return syscall(SYS_setsockopt, fd, level, name, value, size);\n\
         }}"
    );
    let mut command = lastcall();
    command.env("LD_PRELOAD", folder.shared_library(&source));
    command
}

#[test]
fn a_filter_keeps_newcomers_out_while_the_queue_is_served() {
    let before_linux_5_7 = "if (name == SO_BINDTOIFINDEX) return errno = EPERM, -1;";
    let ignores_it = "if (name == SO_BINDTOIFINDEX) return 0;";
    for rule in [before_linux_5_7, ignores_it] {
        let folder = Folder::new();
        // Not on loopback alone, so that the listener stays open for all of the grace.
        let settings = [("LISTEN", "0.0.0.0:0"), ("IDLE_GRACE_MS", "700")];
        let (mut server, address) = Process::serve(lastcall_where(&folder, rule).envs(settings));
        let address = ([127, 0, 0, 1], address.port()).into();
        let mut queued = server.signal_with("TERM", || sent(address, "/"));
        // Its answer comes after the flush phase in which the listener began to close.
        assert!(queued.response().closes());
        let newcomer = TcpStream::connect_timeout(&address, PATIENCE);
        assert_eq!(newcomer.unwrap_err().kind(), ErrorKind::ConnectionRefused, "{rule}");
        drop(queued);
        server.wait_for("closed the listener");
        assert!(!server.expect_exit(0).contains("refuse new clients"));
    }
}

#[test]
fn it_warns_where_nothing_works() {
    let folder = Folder::new();
    let rule = "if (name == SO_BINDTOIFINDEX || name == SO_ATTACH_FILTER) return 0;";
    let (server, _) = Process::serve(&mut lastcall_where(&folder, rule));
    server.signal("TERM");
    assert_has(&server.expect_exit(0), "WARN  cannot make http://127.0.0.1");
}
