//! The Redis stream and its consumer group, as blocking calls for a pool's thread.

use std::fmt;
use std::time::Duration;

use redis::streams::{
    StreamClaimReply, StreamId, StreamPendingCountReply, StreamReadOptions, StreamReadReply,
};
use redis::{Client, Cmd, Commands, Connection, RedisError, RedisResult};

use crate::db::outbox::Event;
use crate::settings::Bounds;

const KEY: &str = "tasks:events";
const GROUP: &str = "activity";
const FIELD: &str = "event";

// Scripts and not pipelines, as the driver waits out its timeout once for each reply in a pipeline.
const ADD: &str = "for i = 2, #ARGV do redis.call('XADD', KEYS[1], '*', ARGV[1], ARGV[i]) end";
const REMOVE: &str = "
    redis.call('XACK', KEYS[1], ARGV[1], ARGV[2])
    redis.call('XDEL', KEYS[1], ARGV[2])";

/// A script, because XCLAIM alone would take the entry back from whoever has reclaimed it.
const SET_IDLE_IF_OURS: &str = "
    local group, consumer, id, attempt, idle, attempts = unpack(ARGV)
    local held = redis.call('XPENDING', KEYS[1], group, id, id, 1, consumer)[1]
    if not held or held[4] ~= tonumber(attempt) then return 0 end
    redis.call('XCLAIM', KEYS[1], group, consumer, 0, id,
               'IDLE', idle, 'RETRYCOUNT', attempts, 'JUSTID')
    return 1";

/// A script, because deleting a consumer deletes its claims, and it might make one meanwhile.
const FORGET_IDLE_CONSUMERS: &str = "
    if redis.call('EXISTS', KEYS[1]) == 0 then return end
    for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', KEYS[1], ARGV[1])) do
        local name, pending = consumer[2], consumer[4]
        if pending == 0 then redis.call('XGROUP', 'DELCONSUMER', KEYS[1], ARGV[1], name) end
    end";

/// An entry that this consumer holds.
#[derive(Clone)]
pub struct Delivery {
    pub entry: String,
    pub attempt: u32,
    /// `None` if the entry is not one that a relay wrote.
    pub event: Option<Event>,
}

impl Delivery {
    fn new(entry: StreamId, attempt: usize) -> Delivery {
        let event = entry.get(FIELD).and_then(|json: String| serde_json::from_str(&json).ok());
        Delivery { entry: entry.id, attempt: attempt.try_into().unwrap_or(u32::MAX), event }
    }
}

pub struct StreamError(pub RedisError);

impl fmt::Display for StreamError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.is_timeout() {
            true => f.write_str("Redis is not answering"),
            false => write!(f, "Redis: {}", self.0),
        }
    }
}

/// It connects, and reconnects, when it needs to.
pub struct Stream {
    client: Client,
    bounds: Bounds,
    consumer: String,
    connection: Option<Connection>,
}

impl Stream {
    pub fn new(client: Client, bounds: Bounds, consumer: String) -> Stream {
        Stream { client, bounds, consumer, connection: None }
    }

    pub fn add(&mut self, events: &[Event]) -> Result<(), StreamError> {
        let to_json = |event| serde_json::to_string(event).expect("plain data");
        let entries: Vec<String> = events.iter().map(to_json).collect();
        self.call(|redis, _| script(ADD).arg(FIELD).arg(entries).exec(redis))
    }

    pub fn length(&mut self) -> Result<usize, StreamError> {
        self.call(|redis, _| redis.xlen(KEY))
    }

    /// Takes entries whose holder has been silent for `lease`, or else new ones.
    pub fn claim(&mut self, most: usize, lease: Duration) -> Result<Vec<Delivery>, StreamError> {
        self.call(|redis, consumer| match reclaim(redis, consumer, most, lease) {
            Ok(stale) if stale.is_empty() => read_new(redis, consumer, most),
            // On the first run, and whenever Redis has lost its data.
            Err(error) if error.code() == Some("NOGROUP") => create_group(redis).map(|()| vec![]),
            other => other,
        })
    }

    /// Marks `delivery` as untouched for `idle`, after so many `attempts`. It says whether the
    /// entry was still this consumer's, and changes nothing if not.
    pub fn set_idle(
        &mut self,
        delivery: &Delivery,
        idle: Duration,
        attempts: u32,
    ) -> Result<bool, StreamError> {
        self.call(|redis, consumer| {
            let args = (GROUP, consumer, &delivery.entry, delivery.attempt, millis(idle), attempts);
            script(SET_IDLE_IF_OURS).arg(args).query(redis)
        })
    }

    /// Acknowledges an entry and deletes it, so that the stream holds only unfinished work.
    pub fn remove(&mut self, entry: &str) -> Result<(), StreamError> {
        self.call(|redis, _| script(REMOVE).arg(GROUP).arg(entry).exec(redis))
    }

    /// Each process adds a name to the group. A live one that is forgotten is added again.
    pub fn forget_idle_consumers(&mut self) -> Result<(), StreamError> {
        self.call(|redis, _| script(FORGET_IDLE_CONSUMERS).arg(GROUP).exec(redis))
    }

    /// A connection that has failed is dropped, or a late reply would answer the next command.
    fn call<T>(
        &mut self,
        commands: impl FnOnce(&mut Connection, &str) -> RedisResult<T>,
    ) -> Result<T, StreamError> {
        let connection = self.connection.take().map_or_else(|| self.connect(), Ok);
        let mut connection = connection.map_err(StreamError)?;
        let value = commands(&mut connection, &self.consumer).map_err(StreamError)?;
        self.connection = Some(connection);
        Ok(value)
    }

    fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(self.bounds.connect)?;
        connection.set_read_timeout(Some(self.bounds.command))?;
        connection.set_write_timeout(Some(self.bounds.command))?;
        Ok(connection)
    }
}

/// Not XAUTOCLAIM, which does not say how often an entry has been delivered.
fn reclaim(
    redis: &mut Connection,
    consumer: &str,
    most: usize,
    lease: Duration,
) -> RedisResult<Vec<Delivery>> {
    let query = (KEY, GROUP, "IDLE", millis(lease), "-", "+", most);
    let stale: StreamPendingCountReply = redis::cmd("XPENDING").arg(query).query(redis)?;
    let mut deliveries = Vec::new();
    for pending in stale.ids {
        let won: StreamClaimReply =
            redis.xclaim(KEY, GROUP, consumer, millis(lease), &[&pending.id])?;
        let attempt = pending.times_delivered + 1;
        deliveries.extend(won.ids.into_iter().map(|entry| Delivery::new(entry, attempt)));
    }
    Ok(deliveries)
}

fn read_new(redis: &mut Connection, consumer: &str, most: usize) -> RedisResult<Vec<Delivery>> {
    let options = StreamReadOptions::default().group(GROUP, consumer).count(most);
    let reply: Option<StreamReadReply> = redis.xread_options(&[KEY], &[">"], &options)?;
    let entries = reply.into_iter().flat_map(|reply| reply.keys).flat_map(|key| key.ids);
    Ok(entries.map(|entry| Delivery::new(entry, 1)).collect())
}

fn create_group(redis: &mut Connection) -> RedisResult<()> {
    match redis.xgroup_create_mkstream(KEY, GROUP, "0") {
        Err(error) if error.code() == Some("BUSYGROUP") => Ok(()),
        created => created,
    }
}

fn script(source: &str) -> Cmd {
    let mut command = redis::cmd("EVAL");
    command.arg(source).arg(1).arg(KEY);
    command
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
