//! A TCP and a UDP server beside HTTP, on `TCP` and `UDP`. It logs what it hears, and obeys some lines.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;
use std::{env, process};

use lastcall::net::Socket;
use lastcall::{Exit, Lifecycle, Loop, Router, Signal};

/// The sockets that are to be answered at SIGUSR1.
type Held = Rc<RefCell<Vec<Socket>>>;

fn main() -> Exit {
    env_logger::Builder::new().filter_level(log::LevelFilter::Info).init();
    let address = |name| env::var(name).unwrap_or("0".into());
    Lifecycle::run(|lp, lifecycle| {
        lifecycle.enable_hot_restart(lp)?;
        lifecycle.on_close("the database", |_, closing| {
            log::info!("the database closes");
            closing.ok();
        });
        let held = Held::default();
        let to_answer = held.clone();
        lp.on_signal(Signal::USR1, move |_| {
            to_answer.take().iter().for_each(|socket| socket.write("late answer\n").unwrap());
        })?;
        lifecycle.serve_tcp(lp, &address("TCP"), move |_, socket| {
            let held = held.clone();
            socket.on_line(move |lp, socket, line| obey(lp, socket, line, &held));
            socket.on_end(|_, socket, ended| {
                log::info!("input ended: {ended:?}");
                let _ = socket.write("all heard\n");
            });
            socket.on_close(|_, closed| log::info!("closed: {closed:?}"));
        })?;
        lifecycle.serve_udp(lp, &address("UDP"), |_, socket, message, from| {
            log::info!(
                "datagram {:.20} of {} bytes",
                String::from_utf8_lossy(message),
                message.len()
            );
            if message == b"pid" {
                socket.send_to(process::id().to_string(), from).unwrap();
            }
        })?;
        lifecycle.serve(lp, Router::new().get("/", |_, _, res| res.text("ok")))?;
        Ok(())
    })
}

fn obey(lp: &mut Loop, socket: &Socket, line: &str, held: &Held) {
    log::info!("line {line:.20}");
    match line {
        "pid" => _ = socket.write(format!("{}\n", process::id())),
        "later" => held.borrow_mut().push(socket.clone()),
        "end on drain" => socket.on_drain(|_, socket| {
            socket.write("goodbye\n").unwrap();
            socket.end();
        }),
        "hurry" => socket.set_timeout(Some(Duration::from_millis(50))),
        "flood" => socket.write(vec![b'.'; 16 << 20]).unwrap(),
        "pause" => {
            let input = socket.input().clone();
            input.pause();
            socket.end();
            // Longer than a close waits for a peer.
            lp.set_timeout(Duration::from_millis(1500), move |_| input.resume());
        }
        _ => {}
    }
}
