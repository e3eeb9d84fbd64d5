//! Joining a WebSocket to a device, with back-pressure both ways.

use std::mem;
use std::time::Duration;

use super::event::code;
use super::{Endpoint, Event, Message, SendError, WebSocket};
use crate::stream::{Readable, Writable};
use crate::{AbortSignal, Loop, Request, Responder};

impl Endpoint {
    /// Like [`accept`](Self::accept), and then joins the socket to a device, such as a serial port
    /// from [`fd::open`](crate::fd::open). Whichever side is slower sets the pace.
    ///
    /// The client's messages, text or binary, are written to the device, and what is read from it
    /// is sent as binary messages. When either side closes, so does the other.
    /// The device still gets what was queued for it, unless it takes nothing for `write_timeout`.
    ///
    /// ```
    /// use lastcall::websocket::{Endpoint, WebSocketLimits};
    ///
    /// let endpoint = Endpoint::new(WebSocketLimits::default());
    /// let routes = lastcall::Router::new().get("/serial", move |lp, req, res| {
    ///     endpoint.bridge(req, res, lastcall::fd::open(lp, "/dev/ttyUSB0")?);
    ///     Ok(())
    /// });
    /// ```
    pub fn bridge(&self, req: &Request, res: Responder, device: (Readable, Writable)) {
        self.join(req, res, device, None);
    }

    /// Like [`bridge`](Self::bridge), until `signal` fires, as at the end of a login. From then on
    /// nothing more passes either way, and the socket closes with 1008.
    pub fn bridge_until(
        &self,
        req: &Request,
        res: Responder,
        device: (Readable, Writable),
        signal: &AbortSignal,
    ) {
        self.join(req, res, device, Some(signal.clone()));
    }

    fn join(
        &self,
        req: &Request,
        res: Responder,
        (from_device, to_device): (Readable, Writable),
        until: Option<AbortSignal>,
    ) {
        let patience = self.group.limits.write_timeout;
        self.accept(req, res, move |lp, socket, event| match event {
            Event::Open => {
                send_all(&from_device, socket);
                close_on_failure(&to_device, socket);
                until.iter().for_each(|signal| close_on(signal, &to_device, socket));
            }
            Event::Writable => from_device.resume(),
            Event::Message(Message::Text(text)) => write(&to_device, text.as_bytes(), socket),
            Event::Message(Message::Binary(bytes)) => write(&to_device, bytes, socket),
            Event::Closed(_) => {
                from_device.destroy();
                end_unless_stuck(lp, &to_device, patience);
            }
        });
    }
}

fn send_all(device: &Readable, socket: &WebSocket) {
    let (for_data, for_end) = (socket.clone(), socket.clone());
    device.on_data(move |_, device, data| {
        if for_data.send(data) == Err(SendError::TooLarge) {
            for_data.close(code::INTERNAL_ERROR, "max_queued_bytes is too small for the device");
        }
        if for_data.is_congested() {
            device.pause();
        }
    });
    device.on_end(move |_, ended| match ended {
        Ok(()) => for_end.close(code::NORMAL, "the device has closed"),
        Err(error) => for_end.close(code::INTERNAL_ERROR, &format!("cannot read: {error}")),
    });
}

fn write(device: &Writable, bytes: &[u8], socket: &WebSocket) {
    // There is room, or the socket would be paused.
    if device.write(bytes).is_ok() && !device.is_writable() {
        let socket = socket.clone();
        socket.pause();
        device.on_writable(move |_, _| socket.resume());
    }
}

fn close_on_failure(device: &Writable, socket: &WebSocket) {
    let socket = socket.clone();
    device.on_close(move |_, closed| {
        if let Err(error) = closed {
            log::warn!("cannot write a WebSocket's messages to its device: {error}");
            socket.close(code::INTERNAL_ERROR, &format!("cannot write: {error}"));
        }
    });
}

fn close_on(signal: &AbortSignal, device: &Writable, socket: &WebSocket) {
    let (signal, to_end, socket) = (signal.clone(), device.clone(), socket.clone());
    let listener = signal.on_abort(move |_, _| {
        socket.close(code::POLICY, "access to the device has ended");
        // A client can ignore a close frame, and go on sending.
        to_end.end();
    });
    device.on_close(move |_, _| signal.remove_listener(listener));
}

/// A device is stuck if it takes nothing for a whole `patience`.
fn end_unless_stuck(lp: &mut Loop, device: &Writable, patience: Duration) {
    device.end();
    let (watched, mut queued) = (device.clone(), device.queued_bytes());
    let timer = lp.set_interval(patience, move |_, _| {
        if mem::replace(&mut queued, watched.queued_bytes()) == queued {
            watched.destroy();
        }
    });
    lp.unref(timer);
    device.on_close(move |lp, _| lp.clear_timeout(timer));
}
