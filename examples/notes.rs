//! A small JSON service with shared state, middleware and a resource, on [`Lifecycle`].
//!
//! ```sh
//! curl localhost:3800/notes -d '{"text": "buy milk"}'
//! curl localhost:3800/notes/1
//! curl 'localhost:3800/notes?containing=milk'
//! curl -X DELETE localhost:3800/notes/1
//! ```

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::error::Error;
use std::rc::Rc;

use lastcall::logging::Logger;
use lastcall::{
    Exit, Handler, HttpError, Lifecycle, Loop, Plan, Request, Responder, Router, handler,
    with_state,
};
use serde_json::{Value, json};

const MAX_NOTES: usize = 10_000;
const MAX_NOTE_BYTES: u64 = 4096;

#[derive(Default)]
struct Notes {
    last_id: u64,
    texts: BTreeMap<u64, String>,
}

/// One thread runs every handler, so shared state needs no lock.
type Store = Rc<RefCell<Notes>>;
type Handled = Result<(), HttpError>;

fn main() -> Exit {
    Lifecycle::run(start)
}

fn start(lp: &mut Loop, lifecycle: &Lifecycle) -> Result<(), Box<dyn Error>> {
    Logger::from_env()?.install()?;
    let store = Store::default();
    let small_body = Plan::buffer().max_body_bytes(MAX_NOTE_BYTES);
    let routes = Router::new()
        .get("/readyz", lifecycle.readiness())
        .get("/notes", with_state(&store, list))
        .route("POST", "/notes", handler(with_state(&store, create)).with_plan(small_body))
        .get("/notes/{id}", with_state(&store, read))
        .delete("/notes/{id}", with_state(&store, delete))
        .wrap(|lp, req, res, next| next.call(lp, req, res.header("Cache-Control", "no-store")));

    // Runs once the last request has been answered, so it sees the final state.
    lifecycle.on_close("note store", move |_, closing| {
        log::info!("the store held {} notes", store.borrow().texts.len());
        closing.ok();
    });
    lifecycle.serve(lp, routes)?;
    Ok(())
}

fn list(store: &Store, _: &mut Loop, req: &Request, res: Responder) {
    let wanted = req.query("containing").unwrap_or_default();
    let notes = store.borrow();
    let found = notes.texts.iter().filter(|(_, text)| text.contains(&*wanted));
    res.json(Value::from_iter(found.map(|(id, text)| note(*id, text))).to_string());
}

fn create(store: &Store, _: &mut Loop, req: &Request, res: Responder) -> Handled {
    let sent: Value = serde_json::from_slice(req.body())
        .map_err(|error| HttpError::new(400, format!("the body is not JSON: {error}")))?;
    let text = sent["text"].as_str().ok_or(HttpError::new(422, "\"text\" must be a string"))?;

    let mut notes = store.borrow_mut();
    if notes.texts.len() >= MAX_NOTES {
        return Err(HttpError::new(507, format!("the store is full at {MAX_NOTES} notes")));
    }
    notes.last_id += 1;
    let id = notes.last_id;
    notes.texts.insert(id, text.to_owned());
    res.status(201).header("Location", format!("/notes/{id}")).json(note(id, text).to_string());
    Ok(())
}

fn read(store: &Store, _: &mut Loop, req: &Request, res: Responder) -> Handled {
    let id = req.parse_param("id")?;
    let notes = store.borrow();
    let text = notes.texts.get(&id).ok_or_else(|| no_such_note(id))?;
    res.json(note(id, text).to_string());
    Ok(())
}

fn delete(store: &Store, _: &mut Loop, req: &Request, res: Responder) -> Handled {
    let id = req.parse_param("id")?;
    store.borrow_mut().texts.remove(&id).ok_or_else(|| no_such_note(id))?;
    res.status(204).end();
    Ok(())
}

fn note(id: u64, text: &str) -> Value {
    json!({ "id": id, "text": text })
}

fn no_such_note(id: u64) -> HttpError {
    HttpError::new(404, format!("there is no note {id}"))
}
