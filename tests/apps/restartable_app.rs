//! An application with hot restart and a second server, which tests run as a child process.
//!
//! The first process is ready at once. Files in `FLAGS` change its successors: with `hold`, they
//! are ready only after SIGUSR1; with `fail`, they give up after binding; with `no-admin`, they
//! have no second server; with `reloads`, they take SIGHUP for a reload. With `untidy`, a process has
//! a resource that never closes and a timer that it never clears.

use std::path::PathBuf;
use std::process::{self, Command};
use std::thread;
use std::time::Duration;

use lastcall::{Exit, Lifecycle, Limits, Router, Server, Signal};

fn main() -> Exit {
    env_logger::Builder::new().filter_level(log::LevelFilter::Info).init();
    let flags = PathBuf::from(std::env::var_os("FLAGS").expect("FLAGS"));
    Lifecycle::run(|lp, lifecycle| {
        lifecycle.enable_hot_restart(lp)?;
        let mut hold = flags.join("hold").exists().then(|| lifecycle.hold_readiness("warming"));
        lp.on_signal(Signal::USR1, move |lp| {
            hold.take();
            // In a later turn, by when the predecessor has been told.
            lp.set_timeout(Duration::from_millis(1), |lp| {
                lp.set_immediate(|_| log::info!("warmed up"));
            });
        })?;
        if flags.join("reloads").exists() {
            lifecycle.on_reload(lp, |_| {})?;
        }
        if flags.join("untidy").exists() {
            lp.set_interval(Duration::from_secs(1), |_, _| {});
            lifecycle.on_close("the pool", |_, closing| std::mem::forget(closing));
        }

        lifecycle.serve(lp, routes(lifecycle))?;
        if !flags.join("no-admin").exists() {
            let listeners = lifecycle.bind(&format!("unix:{}/admin", flags.display()))?;
            let admin = Server::start(lp, listeners, Limits::default(), routes(lifecycle))?;
            lifecycle.manage(lp, admin);
        }
        if flags.join("fail").exists() { Err("no database".into()) } else { Ok(()) }
    })
}

fn routes(lifecycle: &Lifecycle) -> Router {
    let (for_section, mut section) = (lifecycle.clone(), None);
    Router::new()
        .get("/toggle-section", move |lp, _, res| {
            if section.take().is_none() {
                section =
                    Some(for_section.critical_section(lp, "work", Duration::from_secs(60))?);
            }
            res.end();
            Ok(())
        })
        .get("/readyz", lifecycle.readiness())
        .get("/pid", |_, _, res| res.text(process::id().to_string()))
        .get("/block", |_, _, res| {
            log::info!("blocking");
            thread::sleep(Duration::from_secs(3600));
            res.end();
        })
        .get("/child", |_, _, res| {
            let child = Command::new("/bin/sh").args(["-c", "env; ls -l /proc/self/fd"]).output();
            res.text(String::from_utf8_lossy(&child.expect("a shell").stdout));
        })
}
