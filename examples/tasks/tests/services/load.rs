//! Clients that create, update and delete tasks, and repeat each request until it is acknowledged.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::{io, iter};

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::rig::Http;
use crate::service::{POLL_INTERVAL, wait_until};

const CLIENTS: usize = 4;

/// Why a request had to be repeated. A refused connection is not a failure.
#[derive(Debug, PartialEq)]
pub enum Failure {
    /// The service's own error, with its status.
    Problem(u16),
    /// Any other, such as the 504 at a request's deadline.
    Status(u16),
    Cut(String),
}

/// What the clients were told.
#[derive(Default)]
pub struct Report {
    /// The title and `done` of each task that should exist.
    pub tasks: BTreeMap<i64, (String, bool)>,
    pub changes: Vec<(i64, String)>,
    /// Of each acknowledged request.
    pub trace_ids: Vec<u128>,
    pub failures: Vec<Failure>,
    pub replays: usize,
}

struct Shared {
    http: Http,
    report: Mutex<Report>,
    is_finishing: AtomicBool,
    is_cancelled: AtomicBool,
}

pub struct Load {
    shared: Arc<Shared>,
    clients: Vec<JoinHandle<()>>,
}

impl Load {
    pub fn start(http: &Http) -> Load {
        Load::of(CLIENTS, http)
    }

    pub fn of(clients: usize, http: &Http) -> Load {
        let shared = Arc::new(Shared {
            http: http.clone(),
            report: Mutex::default(),
            is_finishing: false.into(),
            is_cancelled: false.into(),
        });
        let spawn = |client| {
            let shared = shared.clone();
            thread::spawn(move || shared.write_until_finished(client))
        };
        Load { clients: (0..clients).map(spawn).collect(), shared }
    }

    pub fn report(&self) -> MutexGuard<'_, Report> {
        self.shared.report()
    }

    #[track_caller]
    pub fn wait_for_more_writes(&self, count: usize) {
        let goal = self.report().changes.len() + count;
        wait_until("more writes are acknowledged", || self.report().changes.len() >= goal);
    }

    /// Each client sees its last task through, so that no write is left in doubt.
    pub fn finish(mut self) -> Report {
        self.shared.is_finishing.store(true, Ordering::Relaxed);
        wait_until("the clients finish", || self.clients.iter().all(JoinHandle::is_finished));
        self.clients.drain(..).for_each(|client| client.join().unwrap());
        std::mem::take(&mut self.report())
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.shared.is_cancelled.store(true, Ordering::Relaxed);
    }
}

impl Shared {
    fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap()
    }

    fn write_until_finished(&self, client: usize) {
        for number in (0..).take_while(|_| !self.is_finishing.load(Ordering::Relaxed)) {
            if self.write_one_task(format!("task {client}-{number}"), number).is_none() {
                return;
            }
        }
    }

    fn write_one_task(&self, title: String, number: usize) -> Option<()> {
        let post = self.http.request(Method::POST, "/tasks").header("Idempotency-Key", &title);
        let created = self.insist(post.body(json!({ "title": title }).to_string()), &[201])?;
        let id = serde_json::from_str::<Value>(&created).unwrap()["id"].as_i64().unwrap();
        self.note(id, "created", Some((title.clone(), false)));

        let path = format!("/tasks/{id}");
        if number % 3 == 1 {
            self.insist(self.http.request(Method::PATCH, &path).body(r#"{"done":true}"#), &[200])?;
            self.note(id, "updated", Some((title, true)));
        } else if number % 3 == 2 {
            // 404 if an earlier try got through. A task that was lost would lack its effect.
            self.insist(self.http.request(Method::DELETE, &path), &[204, 404])?;
            self.note(id, "deleted", None);
        }
        Some(())
    }

    fn note(&self, id: i64, change: &str, task: Option<(String, bool)>) {
        let mut report = self.report();
        report.changes.push((id, change.into()));
        match task {
            Some(task) => report.tasks.insert(id, task),
            None => report.tasks.remove(&id),
        };
    }

    /// The body of the first response with one of the `wanted` statuses.
    fn insist(&self, request: RequestBuilder, wanted: &[u16]) -> Option<String> {
        while !self.is_cancelled.load(Ordering::Relaxed) {
            match self.send(request.try_clone().unwrap(), wanted) {
                Ok(Ok(body)) => return Some(body),
                Ok(Err(failure)) => self.report().failures.push(failure),
                Err(error) if is_refusal(&error) => {}
                Err(error) => self.report().failures.push(Failure::Cut(format!("{error:?}"))),
            }
            thread::sleep(POLL_INTERVAL);
        }
        None
    }

    fn send(
        &self,
        request: RequestBuilder,
        wanted: &[u16],
    ) -> reqwest::Result<Result<String, Failure>> {
        let trace_id = fastrand::u128(1..);
        let traceparent = format!("00-{trace_id:032x}-0000000000000001-01");
        let response = request.header("traceparent", traceparent).send()?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = response.text()?;
        if !wanted.contains(&status) {
            let is_problem = headers["content-type"] == "application/problem+json";
            return Ok(Err(if is_problem {
                Failure::Problem(status)
            } else {
                Failure::Status(status)
            }));
        }
        let mut report = self.report();
        report.trace_ids.push(trace_id);
        report.replays += usize::from(headers.contains_key("idempotent-replayed"));
        Ok(Ok(body))
    }
}

fn is_refusal(error: &reqwest::Error) -> bool {
    let causes = iter::successors(error.source(), |&cause| cause.source());
    let mut io_errors = causes.filter_map(|cause| cause.downcast_ref::<io::Error>());
    io_errors.any(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}
