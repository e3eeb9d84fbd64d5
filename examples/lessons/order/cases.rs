//! The programs of "The order of callbacks" in docs/from-node.md, for lastcall. cases.cjs has each
//! of them for Node, under the same name. Run one with:
//!
//!     cargo run -p lessons --bin order -- late-timer

use std::cell::Cell;
use std::io::{Read, Write};
use std::process::{self, Command};
use std::rc::Rc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::Result;
use lastcall::child::Child;
use lastcall::mio::Interest;
use lastcall::mio::net::UdpSocket;
use lastcall::{AbortController, AbortReason, Exit, Handler, Loop, Router, Server, Signal};

type Case = fn(&mut Loop) -> Result<()>;

const CASES: &[(&str, Case)] = &[
    ("late-timer", late_timer_and_immediate),
    ("zero-timer", |lp| {
        lp.set_timeout(ms(0), says("timer"));
        lp.set_immediate(says("immediate"));
        Ok(())
    }),
    ("early-input", late_timer_and_signal),
    ("before-exit", |lp| {
        let mut once = Some(callback(late_timer_and_immediate));
        lp.on_before_exit(move |lp| once.take().into_iter().for_each(|run| run(lp)));
        Ok(())
    }),
    ("zero-is-one", |lp| {
        stop_the_clock(lp)?;
        lp.set_timeout(ms(1), says("one"));
        lp.set_timeout(ms(0), says("zero"));
        Ok(())
    }),
    ("fractions", |lp| {
        stop_the_clock(lp)?;
        lp.set_timeout(Duration::from_micros(2900), says("longer"));
        lp.set_timeout(Duration::from_micros(2100), says("shorter"));
        Ok(())
    }),
    ("zero-in-poll", |lp| {
        in_poll_phase(lp, |lp| {
            lp.set_timeout(ms(0), says("timer"));
            lp.set_immediate(|lp| _ = lp.set_immediate(says("immediate")));
            Ok(())
        })
    }),
    ("timer-lists", |lp| {
        lp.set_timeout(ms(20), says("a"));
        lp.set_timeout(ms(30), says("b"));
        block(20);
        lp.set_timeout(ms(20), says("c"));
        block(30);
        Ok(())
    }),
    ("long-delay", |lp| {
        let month = lp.set_timeout(ms(30 * 24 * 3600 * 1000), says("month"));
        lp.set_timeout(ms(20), move |lp| {
            println!("soon");
            lp.clear_timeout(month);
        });
        Ok(())
    }),
    ("unref-immediate", |lp| {
        let once_started = callback(|lp| {
            Child::spawn(lp, Command::new("sleep").arg("0.2"))?.on_exit(|_, _| println!("exit"));
            let immediate = lp.set_immediate(says("immediate"));
            lp.unref(immediate);
            Ok(())
        });
        lp.set_timeout(ms(50), once_started);
        Ok(())
    }),
    ("jobs", |lp| {
        for word in ["immediate", "promise", "tick"] {
            lp.set_immediate(says(word));
        }
        Ok(())
    }),
    ("abort", |lp| {
        let controller = AbortController::new(lp);
        controller.signal().on_abort(|_, _| println!("listener"));
        lp.set_immediate(says("immediate"));
        controller.abort(AbortReason::Cancelled);
        println!("returned");
        Ok(())
    }),
    ("late-listener", |lp| {
        let controller = AbortController::new(lp);
        controller.abort(AbortReason::Cancelled);
        controller.signal().on_abort(|_, _| println!("listener"));
        lp.set_immediate(says("immediate"));
        Ok(())
    }),
    ("server-close", |lp| {
        Server::listen(lp, "127.0.0.1:0", Router::new())?.close(lp, |_, _| println!("closed"));
        lp.set_immediate(says("immediate"));
        Ok(())
    }),
    ("child-exit", |lp| {
        let child = Child::spawn(lp, &mut Command::new("true"))?;
        child.on_exit(|_, _| println!("exit"));
        while !fs::read_to_string(format!("/proc/{}/stat", child.pid()))?.contains(") Z") {
            block(1);
        }
        block(50);
        lp.set_immediate(says("immediate"));
        Ok(())
    }),
    ("caught-error", |lp| {
        lp.on_fatal(|_, _| println!("listener"));
        two_immediates(lp, |_| panic!("on purpose"))
    }),
    ("uncaught-error", |lp| two_immediates(lp, |_| panic!("on purpose"))),
    ("stop", |lp| two_immediates(lp, Loop::stop)),
    ("two-signals", |lp| {
        lp.on_signal(Signal::TERM, says("term"))?;
        lp.on_signal(Signal::INT, says("int"))?;
        raise(lp, &[Signal::TERM, Signal::INT])
    }),
    ("repeated-signal", |lp| {
        lp.on_signal(Signal::TERM, says("term"))?;
        raise(lp, &[Signal::TERM, Signal::TERM])
    }),
    ("removed-listener", |lp| {
        let second = Rc::new(Cell::new(None));
        let to_remove = second.clone();
        lp.on_signal(Signal::TERM, move |lp| {
            println!("first");
            to_remove.take().into_iter().for_each(|listener| lp.destroy(listener));
        })?;
        second.set(Some(lp.on_signal(Signal::TERM, says("second"))?));
        raise(lp, &[Signal::TERM])
    }),
    ("many-sockets", |lp| {
        let heard = Rc::new(Cell::new(0));
        (0..300).try_for_each(|_| {
            let heard = heard.clone();
            ready_socket(lp, move |lp| {
                let heard = heard.clone();
                if heard.replace(heard.get() + 1) == 0 {
                    lp.set_immediate(move |_| println!("{}", heard.get()));
                }
            })
        })
    }),
    ("pipeline", |lp| {
        let routes = Router::new().get("/{name}", |lp, req, res| {
            let name = req.path()[1..].to_owned();
            println!("start-{name}");
            lp.set_immediate(move |_| {
                println!("end-{name}");
                res.end();
            });
        });
        serve_one_client(lp, routes, |client| {
            let a = "GET /a HTTP/1.1\r\nHost: x\r\n\r\n";
            let b = "GET /b HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n";
            Ok(client.write_all([a, b].concat().as_bytes())?)
        })
    }),
    ("body", |lp| {
        let routes = Router::new().post("/", |_, _, res| {
            println!("handler");
            res.end();
        });
        serve_one_client(lp, routes, |client| {
            client.write_all(b"POST / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n")?;
            client.write_all(b"Expect: 100-continue\r\nContent-Length: 1\r\n\r\n")?;
            client.read_exact(&mut [0])?;
            println!("body");
            Ok(client.write_all(b"x")?)
        })
    }),
    ("from-poll", |lp| in_poll_phase(lp, late_timer_and_immediate)),
    ("from-timer", |lp| {
        lp.set_timeout(ms(1), callback(late_timer_and_immediate));
        Ok(())
    }),
    ("from-immediate", |lp| {
        lp.set_immediate(callback(late_timer_and_immediate));
        Ok(())
    }),
    ("later-input", |lp| {
        lp.set_timeout(ms(1), callback(late_timer_and_signal));
        Ok(())
    }),
    ("equal-timers", |lp| {
        for word in ["a", "b", "c"] {
            lp.set_timeout(ms(5), says(word));
        }
        Ok(())
    }),
    ("socket-and-signal", |lp| {
        lp.on_signal(Signal::TERM, says("signal"))?;
        raise(lp, &[Signal::TERM])?;
        ready_socket(lp, says("socket"))
    }),
];

fn main() -> Result<Exit> {
    let choice = env::args().nth(1).unwrap_or_default();
    let Some((_, case)) = CASES.iter().find(|(name, _)| *name == choice) else {
        let names: Vec<_> = CASES.iter().map(|(name, _)| *name).collect();
        eprintln!("give one of these cases as the argument: {}", names.join(", "));
        return Ok(Exit::USAGE);
    };
    let mut lp = Loop::new()?;
    case(&mut lp)?;
    Ok(lp.run()?)
}

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn says(word: &'static str) -> impl Fn(&mut Loop) {
    move |_| println!("{word}")
}

fn callback(case: Case) -> impl Fn(&mut Loop) {
    move |lp| case(lp).unwrap_or_else(|error| lp.fatal(error))
}

/// Keeps the loop waiting, as a long computation would.
fn block(millis: u64) {
    thread::sleep(ms(millis));
}

/// For delays so close that a pause between setting one and the other would swap them.
fn stop_the_clock(lp: &mut Loop) -> Result<()> {
    *lp = Loop::with_manual_clock()?;
    Ok(())
}

/// Signal listeners do not keep the loop alive, so this also gives it a turn in which to hear them.
fn raise(lp: &mut Loop, signals: &[Signal]) -> Result<()> {
    for signal in signals {
        process_rig::Signal(signal.number()).send_to(process::id())?;
    }
    lp.set_immediate(|_| {});
    Ok(())
}

fn in_poll_phase(lp: &mut Loop, case: Case) -> Result<()> {
    lp.on_signal(Signal::HUP, callback(case))?;
    raise(lp, &[Signal::HUP])
}

fn late_timer_and_immediate(lp: &mut Loop) -> Result<()> {
    lp.set_timeout(ms(1), says("timer"));
    lp.set_immediate(says("immediate"));
    block(5);
    Ok(())
}

fn late_timer_and_signal(lp: &mut Loop) -> Result<()> {
    lp.on_signal(Signal::USR2, says("signal"))?;
    lp.set_timeout(ms(1), says("timer"));
    raise(lp, &[Signal::USR2])?;
    block(5);
    Ok(())
}

fn two_immediates(lp: &mut Loop, first: fn(&mut Loop)) -> Result<()> {
    lp.set_immediate(move |lp| {
        println!("first");
        first(lp);
    });
    lp.set_immediate(says("second"));
    Ok(())
}

/// A socket that has sent itself a datagram.
fn ready_socket(lp: &mut Loop, on_message: impl Fn(&mut Loop) + 'static) -> Result<()> {
    let socket = UdpSocket::bind(([127, 0, 0, 1], 0).into())?;
    socket.send_to(b"x", socket.local_addr()?)?;
    lp.register(socket, Interest::READABLE, move |lp, id, _, _| {
        lp.destroy(id);
        on_message(lp);
    })?;
    Ok(())
}

/// The client is a thread. The server closes once that has read to the end.
fn serve_one_client(
    lp: &mut Loop,
    handler: impl Handler,
    talk: fn(&mut std::net::TcpStream) -> Result<()>,
) -> Result<()> {
    let server = Server::listen(lp, "127.0.0.1:0", handler)?;
    let mut client = std::net::TcpStream::connect(server.local_addr(lp)?)?;
    let pool = lastcall::pool::Pool::new(lp, "client", Default::default())?;
    let job = move |_: &mut ()| {
        talk(&mut client).expect("the client failed");
        client.read_to_end(&mut Vec::new()).expect("the client failed");
    };
    pool.clone().run(lp, job, move |lp, _| {
        pool.close(lp, |_| {});
        server.close(lp, |_, _| {});
    });
    Ok(())
}
