//! Lesson 14: crash-only design. By hand, in three terminals:
//!
//!     PORT=3801 cargo run -p lessons --bin lesson14 -- mailer
//!     JOURNAL=/tmp/orders.txt cargo run -p lessons --bin lesson14 -- outbox
//!     curl -X POST -H 'Idempotency-Key: abc' localhost:3800/orders
//!
//! `FREEZE_AFTER=saving` or `FREEZE_AFTER=mailing` makes the shop stand still at that point, so
//! that you have time to `kill -KILL` it there.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::rc::Rc;
use std::time::Duration;
use std::{env, process, thread};

use lastcall::client::{Client, ClientLimits};
use lastcall::{Exit, HttpError, Lifecycle, Loop, Request, Router};

const MAX_KEY_BYTES: usize = 64;
const RETRY_AFTER: Duration = Duration::from_secs(1);

struct Shop {
    way: &'static str,
    journal: RefCell<Journal>,
    client: Client,
}

fn main() -> Exit {
    match lessons::way(&["save-at-exit", "no-key", "no-outbox", "outbox", "mailer"]) {
        None => Exit::USAGE,
        Some("mailer") => mailer(),
        Some(way) => shop(way),
    }
}

fn shop(way: &'static str) -> Exit {
    Lifecycle::run(|lp, lifecycle| {
        let path = env::var("JOURNAL").map_err(|_| "set JOURNAL to the path of a file")?;
        let journal = RefCell::new(Journal::open(&path)?);
        let shop = Rc::new(Shop { way, journal, client: Client::new(ClientLimits::default()) });

        // Recovery is no special case: every start sends the mail that is still owed.
        for order in shop.journal.borrow().outbox() {
            println!("the outbox still has the mail for order {order}");
            send_mail(lp, shop.clone(), order);
        }
        if way == "save-at-exit" {
            let shop = shop.clone();
            lifecycle.on_close("the journal", move |_, closing| {
                closing.finish(shop.journal.borrow_mut().save());
            });
        }

        let routes = Router::new().post("/orders", move |lp, req, res| {
            let order = place_order(lp, &shop, key_of(req)?);
            res.status(201).text(format!("order {order}\n"));
            Ok(())
        });
        println!(
            "the shop is listening on http://{}",
            lifecycle.serve(lp, routes)?.local_addr(lp)?
        );
        Ok(())
    })
}

/// Returns the order's number.
fn place_order(lp: &mut Loop, shop: &Rc<Shop>, key: &str) -> usize {
    let mut journal = shop.journal.borrow_mut();
    if let Some(order) = journal.find_order(key).filter(|_| shop.way != "no-key") {
        println!("key {key} is known: that is order {order} again");
        return order;
    }
    // One line holds the order, its key and the mail that it calls for. A crash keeps all or none.
    let mail = if shop.way == "outbox" { " mail-owed" } else { "" };
    journal.add(format!("order {key}{mail}"));
    if shop.way != "save-at-exit" {
        save_or_crash(&mut journal);
        freeze_after("saving");
    }
    let order = journal.orders().count();
    send_mail(lp, shop.clone(), order);
    order
}

fn send_mail(lp: &mut Loop, shop: Rc<Shop>, order: usize) {
    let url = env::var("MAILER").unwrap_or("http://127.0.0.1:3801/".to_owned());
    let call = shop.client.post(&url).header("Idempotency-Key", format!("order-{order}"));
    call.send(lp, move |lp, outcome| {
        if !outcome.is_ok_and(|response| response.status() == 200) {
            println!("the mail for order {order} failed, and will be tried again");
            let retry = lp.set_timeout(RETRY_AFTER, move |lp| send_mail(lp, shop, order));
            return lp.unref(retry);
        }
        freeze_after("mailing");
        if shop.way == "outbox" {
            let mut journal = shop.journal.borrow_mut();
            journal.add(format!("mailed {order}"));
            save_or_crash(&mut journal);
        }
    });
}

/// After a failed write, memory and the file disagree. The next start will go by the file.
fn save_or_crash(journal: &mut Journal) {
    if let Err(error) = journal.save() {
        eprintln!("cannot write the journal: {error}");
        process::abort();
    }
}

/// Stands for another company's mail service. It honours idempotency keys too.
fn mailer() -> Exit {
    Lifecycle::run(|lp, lifecycle| {
        let mut seen = HashSet::new();
        let routes = Router::new().post("/", move |_, req, res| {
            let key = key_of(req)?;
            match seen.insert(key.to_owned()) {
                true => println!("mailer: delivered {key}"),
                false => println!("mailer: ignored a repeat of {key}"),
            }
            res.end();
            Ok(())
        });
        let server = lifecycle.serve(lp, routes)?;
        println!("the mailer is listening on http://{}", server.local_addr(lp)?);
        Ok(())
    })
}

/// A key is one word, as spaces separate the fields of a journal's line.
fn key_of<'a>(req: &'a Request) -> Result<&'a str, HttpError> {
    let is_word = |key: &&str| key.bytes().all(|byte| byte.is_ascii_graphic());
    let key = req.header("idempotency-key").filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()));
    let advice = format!("send an Idempotency-Key of 1 to {MAX_KEY_BYTES} characters, no spaces");
    key.filter(is_word).ok_or(HttpError::new(400, advice))
}

/// A real crash finds these moments by chance. The lesson has to hit them every time.
fn freeze_after(step: &str) {
    while env::var("FREEZE_AFTER").is_ok_and(|chosen| chosen.eq_ignore_ascii_case(step)) {
        println!("pid {} is frozen just after {step}", process::id());
        thread::park();
    }
}

/// The whole database: a file that only grows. Each line is a transaction.
struct Journal {
    file: File,
    lines: Vec<String>,
    saved: usize,
}

impl Journal {
    fn open(path: &str) -> io::Result<Journal> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        // A last line with no newline was cut by a crash. No client was told that it was saved.
        let whole = text.rfind('\n').map_or(0, |end| end + 1);
        if whole < text.len() {
            println!("dropping a half-written line: {:?}", &text[whole..]);
            file.set_len(whole as u64)?;
        }
        let lines: Vec<String> = text[..whole].lines().map(str::to_owned).collect();
        Ok(Journal { file, saved: lines.len(), lines })
    }

    /// Adds a line in memory only.
    fn add(&mut self, line: String) {
        self.lines.push(line);
    }

    /// Returns once the disk has the new lines. This blocks the loop: a real server uses a pool.
    fn save(&mut self) -> io::Result<()> {
        for line in &self.lines[self.saved..] {
            self.file.write_all(format!("{line}\n").as_bytes())?;
            println!("journal: {line}");
        }
        self.saved = self.lines.len();
        self.file.sync_data()
    }

    /// Each order's number, and the rest of its line.
    fn orders(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.lines.iter().filter_map(|line| line.strip_prefix("order ")))
    }

    fn find_order(&self, key: &str) -> Option<usize> {
        self.orders().find(|(_, rest)| rest.split(' ').next() == Some(key)).map(|(order, _)| order)
    }

    /// The orders whose mail is owed, and not known to be sent.
    fn outbox(&self) -> Vec<usize> {
        let owed = self.orders().filter(|(_, rest)| rest.ends_with(" mail-owed"));
        let is_unsent = |order: &usize| !self.lines.contains(&format!("mailed {order}"));
        owed.map(|(order, _)| order).filter(is_unsent).collect()
    }
}
