//! The servers of one test, and a look inside them.

use std::collections::BTreeMap;

use postgres::{NoTls, Row};
use process_rig::Port;
use redis::{Cmd, FromRedisValue};
use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use tasks_dev::Server;

use crate::load::Report;
use crate::service::{PATIENCE, Service, wait_until};

pub const STREAM: &str = "tasks:events";
pub const GROUP: &str = "activity";

/// Requests to whichever process has the port, each on a new connection.
#[derive(Clone)]
pub struct Http {
    client: Client,
    port: u16,
}

impl Http {
    pub fn request(&self, method: Method, target: &str) -> RequestBuilder {
        self.client.request(method, format!("http://127.0.0.1:{}{target}", self.port))
    }

    pub fn create_task(&self) -> RequestBuilder {
        self.request(Method::POST, "/tasks").body(r#"{"title": "a"}"#)
    }
}

pub struct Rig {
    pub postgres: Server,
    pub redis: Server,
    pub http: Http,
    settings: Vec<(&'static str, String)>,
    _port: Port,
}

impl Rig {
    /// The service's timeouts start out too long for a busy machine to reach.
    pub fn new() -> Rig {
        process_rig::kill_on_interrupt().unwrap();
        let postgres = tasks_dev::postgres().unwrap();
        let redis = tasks_dev::redis().unwrap();
        let port = Port::reserve().unwrap();
        let client = Client::builder().no_proxy().pool_max_idle_per_host(0).timeout(PATIENCE);
        let settings = vec![
            ("DATABASE_URL", postgres.url().into()),
            ("REDIS_URL", redis.url().into()),
            ("PORT", port.to_string()),
            ("DEADLINE_MS", "30000".into()),
            ("IDLE_GRACE_MS", "10000".into()),
            ("SHUTDOWN_TIMEOUT_MS", "50000".into()),
        ];
        let http = Http { client: client.build().unwrap(), port: port.number() };
        Rig { postgres, redis, http, settings, _port: port }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Rig {
        self.settings.push((name, value.to_string()));
        self
    }

    pub fn spawn(&self) -> Service {
        Service::spawn(&self.settings)
    }

    pub fn start(&self) -> Service {
        let service = self.spawn();
        service.wait_for_log("ready for /tasks");
        service
    }

    pub fn connect(&self) -> postgres::Client {
        postgres::Client::connect(self.postgres.url(), NoTls).unwrap()
    }

    pub fn sql(&self, query: &str) -> Vec<Row> {
        self.connect().query(query, &[]).unwrap()
    }

    pub fn ask_redis<T: FromRedisValue>(&self, command: &Cmd) -> T {
        let client = redis::Client::open(self.redis.url()).unwrap();
        command.query(&mut client.get_connection().unwrap()).unwrap()
    }

    /// An entry leaves the stream only by being settled, so this needs a dead worker's reclaimed.
    pub fn wait_until_events_are_done(&self) {
        wait_until("the outbox is empty", || self.sql("SELECT FROM outbox LIMIT 1").is_empty());
        wait_until("the stream is empty", || self.ask_redis::<u64>(&Cmd::xlen(STREAM)) == 0);
    }

    /// The database has just what the clients were told, and each change has had one effect.
    pub fn assert_exactly_once(&self, report: &Report) {
        self.wait_until_events_are_done();
        let rows = self.sql("SELECT id, title, done FROM tasks");
        let tasks = rows.iter().map(|row| (row.get(0), (row.get(1), row.get(2))));
        assert_same("task", &tasks.collect(), &report.tasks);

        let rows = self.sql("SELECT task_id, change, count(*) FROM activity GROUP BY 1, 2");
        let effects = rows.iter().map(|row| ((row.get(0), row.get(1)), row.get(2)));
        let once_each = report.changes.iter().map(|change| (change.clone(), 1_i64));
        assert_same("effect", &effects.collect(), &once_each.collect());
    }
}

fn assert_same<K, V>(what: &str, found: &BTreeMap<K, V>, expected: &BTreeMap<K, V>)
where
    K: Ord + std::fmt::Debug,
    V: PartialEq + std::fmt::Debug,
{
    assert!(!expected.is_empty(), "no {what} was expected, so nothing was tested");
    for key in found.keys().chain(expected.keys()) {
        assert_eq!(found.get(key), expected.get(key), "{what} {key:?}, found and expected");
    }
}
