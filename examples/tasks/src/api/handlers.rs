//! One function for each route. It checks the request, and returns the transaction that answers it.

use lastcall::Request;
use postgres::Transaction;
use serde::Serialize;

use super::answer::{Answer, Problem, to_json};
use super::input::{self, KEY_HEADER, Paging};
use crate::db::SqlResult;
use crate::db::idempotency::{self, Outcome, Seen};
use crate::db::tasks::{self, NewTask, Task};

pub type Query = Box<dyn FnOnce(&mut Transaction) -> SqlResult<Answer> + Send>;

#[derive(Serialize)]
struct Page {
    tasks: Vec<Task>,
    next: Option<String>,
}

pub fn list(req: &Request) -> Result<Query, Problem> {
    let Paging { after, limit } = input::paging(req)?;
    Ok(Box::new(move |tx| {
        // One more than was asked for shows whether there is another page.
        let mut tasks = tasks::list(tx, after, limit + 1)?;
        let has_more = tasks.len() > limit as usize;
        tasks.truncate(limit as usize);
        let last = tasks.last().filter(|_| has_more);
        let next = last.map(|last| format!("/tasks?after={}&limit={limit}", last.id));
        Ok(Answer::ok(&Page { tasks, next }))
    }))
}

pub fn show(req: &Request) -> Result<Query, Problem> {
    let id = input::id(req)?;
    Ok(Box::new(move |tx| Ok(task_or_missing(id, tasks::find(tx, id)?))))
}

pub fn update(req: &Request) -> Result<Query, Problem> {
    let (id, patch) = (input::id(req)?, input::patch(req)?);
    Ok(Box::new(move |tx| Ok(task_or_missing(id, tasks::update(tx, id, &patch)?))))
}

pub fn delete(req: &Request) -> Result<Query, Problem> {
    let id = input::id(req)?;
    Ok(Box::new(move |tx| {
        Ok(if tasks::delete(tx, id)? { Answer::no_content() } else { missing(id) })
    }))
}

pub fn create(req: &Request) -> Result<Query, Problem> {
    let (key, new) = (input::idempotency_key(req)?, input::new_task(req)?);
    Ok(Box::new(move |tx| match key {
        Some(key) => create_once(tx, &key, &new),
        None => insert(tx, &new).map(created),
    }))
}

fn create_once(tx: &mut Transaction, key: &str, new: &NewTask) -> SqlResult<Answer> {
    // What was meant, not how it was spelled, so a retry may order or space its JSON otherwise.
    let request = to_json(new);
    let refuse = |status, fault| Problem::in_field(status, KEY_HEADER, fault).into();
    Ok(match idempotency::claim(tx, key, &request)? {
        Seen::Never => {
            let outcome = insert(tx, new)?;
            idempotency::record(tx, key, &request, &outcome)?;
            created(outcome)
        }
        Seen::Finished(outcome) => created(outcome).header("Idempotent-Replayed", "true"),
        Seen::InProgress => refuse(409, "the first request with this key is still running"),
        Seen::WithAnotherRequest => refuse(422, "was already used for a different task"),
    })
}

fn insert(tx: &mut Transaction, new: &NewTask) -> SqlResult<Outcome> {
    let task = tasks::create(tx, new)?;
    Ok(Outcome { task_id: task.id, response: to_json(&task) })
}

fn created(Outcome { task_id, response }: Outcome) -> Answer {
    Answer::json(201, response).header("Location", format!("/tasks/{task_id}"))
}

fn task_or_missing(id: i64, task: Option<Task>) -> Answer {
    task.map_or_else(|| missing(id), |task| Answer::ok(&task))
}

fn missing(id: i64) -> Answer {
    Problem::new(404, format!("there is no task {id}")).into()
}
