//! One server-sent event, to every subscriber.

use std::io::{BufReader, ErrorKind, Read};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use process_rig::http::Response;

use super::scale::{FEW, MANY, Size, growth};
use crate::client::{Client, IO_TIMEOUT};
use crate::contender::{Contender, Edition};
use crate::results::{Reading, Table, Unit};
use crate::rig::Rig;
use crate::server::Running;
use crate::stats::Summary;
use crate::workload::Workload;

/// The timed events at either size add up to this many, after one event to warm up.
const DELIVERIES: usize = 27_000;
/// Far more than an event, with its id and its chunk's framing.
const MAX_EVENT_BYTES: usize = 1024;

pub fn to_every_subscriber(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let measure = |size| delivery(rig.launch(contender).edition(Edition::App).start()?, size);
    let (few, many) = (measure(FEW)?, measure(MANY)?);
    let mut readings = Vec::new();
    for (Size { name, .. }, it) in [(FEW, &few), (MANY, &many)] {
        let figures = [
            (format!("Event to {name}: time to the last"), it.millis, Unit::Millis),
            (format!("Event to {name}: CPU per subscriber"), it.cpu_micros, Unit::Micros),
            (format!("Memory per subscriber, at {name}"), it.bytes, Unit::Bytes),
        ];
        readings
            .extend(figures.map(|(label, value, unit)| Table::Scale.reading(label, value, unit)));
    }
    readings.push(growth("Cost", "subscribers", few.cpu_micros, many.cpu_micros));
    readings.push(growth("Memory each", "subscribers", few.bytes, many.bytes));
    Ok(readings)
}

struct Delivery {
    millis: f64,
    cpu_micros: f64,
    bytes: f64,
}

fn delivery(server: Running, size: Size) -> Result<Delivery> {
    size.check_descriptors()?;
    let idle = server.data_bytes()?;
    let mut audience = Audience::subscribe(&server, size.count)?;
    audience.hear_event()?;
    let events = 0..DELIVERIES / size.count;
    let (millis, cpu) = server.cpu_during(|| {
        events.map(|_| Ok(audience.hear_event()?.as_secs_f64() * 1e3)).collect::<Result<Vec<_>>>()
    })?;
    let bytes = (server.data_bytes()? as f64 - idle as f64) / size.count as f64;
    // Before the clients, whose ports would otherwise be tied up for a minute.
    drop(server);
    let millis = Summary::of(&millis).context("no event was sent")?.median;
    Ok(Delivery { millis, cpu_micros: cpu.as_secs_f64() * 1e6 / DELIVERIES as f64, bytes })
}

/// The subscribers are read as their events come, so the order of the server's writes is no matter.
struct Audience {
    poll: Poll,
    subscribers: Vec<TcpStream>,
    publisher: Client,
    published: usize,
}

impl Audience {
    fn subscribe(server: &Running, count: usize) -> Result<Audience> {
        let poll = Poll::new()?;
        let subscribe = |index| {
            let mut client = Client::connect(server.address)?;
            client.send(&Workload::get("/events", ""))?;
            let stream = client.stream;
            let Response { status, head, .. } = Response::read_head(&mut BufReader::new(&stream))?;
            ensure!(status == 200, "{}", String::from_utf8_lossy(&head));
            stream.set_nonblocking(true)?;
            let source = &mut SourceFd(&stream.as_raw_fd());
            poll.registry().register(source, Token(index), Interest::READABLE)?;
            Ok(stream)
        };
        let subscribers = (0..count).map(subscribe).collect::<Result<_>>()?;
        Ok(Audience {
            poll,
            subscribers,
            publisher: Client::connect(server.address)?,
            published: 0,
        })
    }

    /// Publishes an event, and returns the time until the last subscriber has it.
    fn hear_event(&mut self) -> Result<Duration> {
        self.published += 1;
        let (count, data) = (self.subscribers.len(), format!("event number {}", self.published));
        let wanted = format!("data: {data}\n\n");
        let publish =
            Workload { body: data.into(), ..Workload::get("/publish", format!("{count}\n")) };
        // What each subscriber has read so far, or `None` once that includes the event.
        let mut heard = vec![Some(String::new()); count];
        let (mut left, mut events) = (count, Events::with_capacity(count));

        let began = Instant::now();
        self.publisher.send(&publish)?;
        while left > 0 {
            self.poll.poll(&mut events, Some(IO_TIMEOUT))?;
            ensure!(!events.is_empty(), "{left} of {count} subscribers did not get the event");
            for Token(index) in events.iter().map(|event| event.token()) {
                let Some(text) = &mut heard[index] else { continue };
                read_more(&self.subscribers[index], text)?;
                if text.contains(&wanted) {
                    heard[index] = None;
                    left -= 1;
                }
            }
        }
        let elapsed = began.elapsed();
        self.publisher.receive(&publish)?;
        Ok(elapsed)
    }
}

/// One read takes all that there is, as more than the buffer holds is an error.
fn read_more(mut stream: &TcpStream, text: &mut String) -> Result<()> {
    let mut buffer = [0; MAX_EVENT_BYTES];
    match stream.read(&mut buffer) {
        Ok(0) => bail!("the server closed an event stream"),
        Ok(length) => *text += &String::from_utf8_lossy(&buffer[..length]),
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        Err(error) => return Err(error.into()),
    }
    ensure!(text.len() < MAX_EVENT_BYTES, "this is not the event that was published:\n{text}");
    Ok(())
}
