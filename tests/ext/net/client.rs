//! `connect`, against a server on the same loop.

use std::cell::RefCell;
use std::rc::Rc;

use lastcall::Loop;
use lastcall::net::{Server, connect};

use crate::support::assert_has;
use crate::support::folder::Folder;

fn echo_server(lp: &mut Loop, address: &str) -> Server {
    Server::listen(lp, address, |_, socket| socket.input().pipe(&socket.output())).unwrap()
}

#[test]
fn a_large_message_is_echoed_after_the_clients_end_and_the_loop_runs_empty() {
    let (folder, message) = (Folder::new(), "echo".repeat(2_000_000));
    for listen in ["127.0.0.1:0".into(), format!("unix:{}", folder.join("socket").display())] {
        let mut lp = Loop::new().unwrap();
        let server = echo_server(&mut lp, &listen);
        let address =
            server.local_addr(&lp).map_or(listen, |it| format!("localhost:{}", it.port()));
        let heard = Rc::new(RefCell::new(Vec::new()));
        let (ours, sent) = (heard.clone(), message.clone());
        connect(&mut lp, &address, move |_, socket| {
            let socket = socket.unwrap();
            socket.on_data(move |_, _, data| ours.borrow_mut().extend_from_slice(data));
            socket.on_close(move |lp, closed| server.close(lp, move |_| closed.unwrap()));
            socket.write(sent).unwrap();
            socket.end();
        });
        assert_eq!(lp.run().unwrap().code(), 0);
        assert!(*heard.borrow() == message.as_bytes());
    }
}

#[test]
fn a_failure_names_the_address_and_the_cause() {
    let folder = Folder::new();
    let port = lastcall::child::Port::reserve().unwrap();
    for (address, cause) in [
        (format!("127.0.0.1:{}", port.number()), "refused"),
        (format!("unix:{}", folder.join("none").display()), "No such file"),
        ("sensors.invalid:9000".into(), "look a name up first"),
    ] {
        let (mut lp, error) = (Loop::new().unwrap(), Rc::new(RefCell::new(String::new())));
        let ours = error.clone();
        connect(&mut lp, &address, move |_, socket| {
            _ = ours.replace(socket.unwrap_err().to_string())
        });
        lp.run().unwrap();
        assert_has(&error.borrow(), &format!("cannot connect to {address}: "));
        assert_has(&error.borrow(), cause);
    }
}

#[test]
fn a_client_holds_the_drain_unless_it_is_unreferenced() {
    for (is_unreferenced, code) in [(false, 1), (true, 0)] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (mut lp, mut config) = (Loop::new().unwrap(), lastcall::Config::default());
        config.set("SHUTDOWN_TIMEOUT_MS", "200").unwrap();
        let lifecycle = lastcall::Lifecycle::new(&mut lp, config).unwrap();
        connect(&mut lp, &listener.local_addr().unwrap().to_string(), move |lp, socket| {
            let socket = socket.unwrap();
            socket.on_data(|_, _, _| {});
            if is_unreferenced {
                socket.unref();
            }
            lifecycle.shut_down(lp);
        });
        assert_eq!(lp.run().unwrap().code(), code);
    }
}
