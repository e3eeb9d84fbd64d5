//! The tasks API of exercise 1, all but its shutdown. You do not need to change this file.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;
use std::{env, fs};

use lastcall::{Exit, HttpError, Loop, Router, Timer};

const SAVE_EVERY: Duration = Duration::from_secs(60);
const TIME_TO_CLOSE: Duration = Duration::from_millis(100);
const MAX_TASKS: usize = 1000;
const MAX_TITLE_BYTES: usize = 200;

/// Keeps tasks in memory, and writes them once a minute to the file that `TASKS_FILE` names, if
/// it is set. Like a database pool, it keeps the loop alive until it is closed. Clones are the
/// same store.
#[derive(Clone, Debug)]
pub struct Store(Rc<RefCell<Contents>>);

#[derive(Debug, Default)]
struct Contents {
    titles: Vec<String>,
    /// `None` once the store is closed.
    saver: Option<Timer>,
}

impl Store {
    /// An empty store.
    pub fn open(lp: &mut Loop) -> Store {
        let store = Store(Rc::default());
        let to_save = store.clone();
        let saver = lp.set_interval(SAVE_EVERY, move |lp, _| to_save.save(lp));
        lp.set_label(saver, "the store");
        store.0.borrow_mut().saver = Some(saver);
        store
    }

    /// Takes no more tasks from now on, writes the file, and then calls `closed`. Closing a store
    /// twice is a fatal error.
    pub fn close(&self, lp: &mut Loop, closed: impl FnOnce(&mut Loop) + 'static) {
        let Some(saver) = self.0.borrow_mut().saver.take() else {
            println!("the store was closed twice");
            return lp.fatal("the store was closed twice");
        };
        lp.clear_interval(saver);
        let store = self.clone();
        lp.set_timeout(TIME_TO_CLOSE, move |lp| {
            store.save(lp);
            println!("the store has closed");
            closed(lp);
        });
    }

    fn add(&self, title: String) -> Result<(), HttpError> {
        let mut contents = self.0.borrow_mut();
        if contents.saver.is_none() {
            return Err(HttpError::new(500, "the store is closed"));
        }
        if contents.titles.len() == MAX_TASKS {
            return Err(HttpError::new(507, "the store is full"));
        }
        contents.titles.push(title);
        Ok(())
    }

    fn list(&self) -> String {
        self.0.borrow().titles.iter().flat_map(|title| [title, "\n"]).collect()
    }

    fn save(&self, lp: &mut Loop) {
        let Some(path) = env::var_os("TASKS_FILE") else { return };
        if let Err(error) = fs::write(&path, self.list()) {
            println!("cannot write {path:?}: {error}");
            lp.set_exit_code(Exit::FAILURE);
        }
    }
}

/// `GET /tasks` lists the titles, and `POST /tasks` adds its body as one. `?delay_ms=2000` makes
/// a POST take that long, as a slow database would.
pub fn routes(store: &Store) -> Router {
    let (reader, writer) = (store.clone(), store.clone());
    let routes = Router::new().get("/tasks", move |_, _, res| res.text(reader.list()));
    routes.post("/tasks", move |lp, req, res| {
        let title = req.text()?.trim().to_owned();
        if title.lines().count() != 1 || title.len() > MAX_TITLE_BYTES {
            let advice = format!("a title is one line of up to {MAX_TITLE_BYTES} bytes");
            return Err(HttpError::new(400, advice));
        }
        let delay = Duration::from_millis(req.parse_query("delay_ms")?.unwrap_or(0));
        println!("adding {title:?}");
        let store = writer.clone();
        let add =
            res.then(move |_, res| store.add(title).map(|()| res.status(201).text("added\n")));
        lp.set_timeout(delay, add);
        Ok(())
    })
}
