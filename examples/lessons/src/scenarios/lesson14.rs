//! One order, a SIGKILL at the worst moment, a restart, and a count of the orders and the mails.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::{env, process};

use anyhow::Result;
use lessons::stage::{Connection, Outcome, PATIENCE, Process, Signal, Stage, Way};

use super::Lesson;

pub const LESSON: Lesson =
    Lesson { number: 14, title: "Crash-only design", page: "14-crash-only.md", scenario };

const ORDER: &str =
    "POST /orders HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: abc\r\nContent-Length: 0\r\n\r\n";
const CREATED: Outcome = Outcome::Answered(201);

fn scenario(stage: &mut Stage) {
    stage.wrong("save the orders in the shutdown; killed after answering", |way| {
        let world = World::new(way, "save-at-exit")?;
        world.crash_after_mailing()?;
        world.count(world.start_shop(&[])?, 0, 1)
    });
    stage.wrong("ignore the idempotency key; killed after saving", |way| {
        let world = World::new(way, "no-key")?;
        world.crash_after_saving()?;
        world.count(world.restart_and_retry()?, 2, 1)
    });
    stage.wrong("honour the key, and owe the mail only in memory; killed after saving", |way| {
        let world = World::new(way, "no-outbox")?;
        world.crash_after_saving()?;
        world.count(world.restart_and_retry()?, 1, 0)
    });
    stage.right("a key and an outbox; killed after saving", |way| {
        let world = World::new(way, "outbox")?;
        world.crash_after_saving()?;
        world.count(world.restart_and_retry()?, 1, 1)
    });
    stage.right("a key and an outbox; killed after mailing, halfway through a line", |way| {
        let world = World::new(way, "outbox")?;
        world.crash_after_mailing()?;
        way.say("add \"mai\" to the journal, as a write that was cut would leave it");
        File::options().append(true).open(&world.journal)?.write_all(b"mai")?;
        world.count(world.start_shop(&[])?, 1, 1)?;
        let (repeat, no_repeat) = ("The mailer ignored a repeat", "The mailer ignored nothing");
        way.check_that(world.mailer.has_printed("ignored a repeat"), repeat, no_repeat);
        let journal = fs::read_to_string(&world.journal)?;
        way.check("The journal ends with", journal.lines().last().unwrap_or_default(), "mailed 1");
        Ok(())
    });
}

/// What outlives the shop's process: its journal, and the mailer.
struct World<'a> {
    way: &'a Way,
    argument: &'a str,
    journal: PathBuf,
    mailer: Process,
}

impl<'a> World<'a> {
    fn new(way: &'a Way, argument: &'a str) -> Result<World<'a>> {
        let mailer = way.start_helper("mailer", &[])?;
        let journal = env::temp_dir().join(format!("lesson14-orders-{}.txt", process::id()));
        File::create_new(&journal)?;
        Ok(World { way, argument, journal, mailer })
    }

    fn start_shop(&self, more: &[(&str, &str)]) -> Result<Process> {
        let mailer = format!("http://{}/", self.mailer.address()?);
        let journal = self.journal.to_string_lossy();
        let variables = [("JOURNAL", &*journal), ("MAILER", &mailer)];
        self.way.start_with(&[self.argument], &[&variables[..], more].concat())
    }

    fn crash_after_saving(&self) -> Result<()> {
        self.way.check("The client", self.crash_after("saving")?, Outcome::Dropped);
        Ok(())
    }

    /// The mail takes some turns of the loop, so by then the client has its answer.
    fn crash_after_mailing(&self) -> Result<()> {
        self.way.check("The client", self.crash_after("mailing")?, CREATED);
        Ok(())
    }

    fn crash_after(&self, step: &str) -> Result<Outcome> {
        let shop = self.start_shop(&[("FREEZE_AFTER", step)])?;
        let mut client = Connection::open(shop.address()?)?;
        self.way.say("a client places an order, with the key abc");
        client.send_raw(ORDER)?;
        shop.wait_for("is frozen")?;
        shop.signal(Signal::KILL)?;
        shop.wait_or_kill(PATIENCE)?;
        Ok(client.receive().outcome)
    }

    fn restart_and_retry(&self) -> Result<Process> {
        let shop = self.start_shop(&[])?;
        let mut client = Connection::open(shop.address()?)?;
        self.way.say("the client had no answer, so it tries again with the same key");
        client.send_raw(ORDER)?;
        self.way.check("The client", client.receive().outcome, CREATED);
        Ok(shop)
    }

    /// Stops both processes first. The shop's shutdown waits for any mail that is on its way.
    fn count(&self, shop: Process, orders: usize, mails: usize) -> Result<()> {
        for (name, process) in [("shop", &shop), ("mailer", &self.mailer)] {
            process.address()?;
            self.way.say(format_args!("stop the {name}, and count afterwards"));
            process.signal(Signal::TERM)?;
            process.wait_or_kill(PATIENCE)?;
        }
        let journal = fs::read_to_string(&self.journal)?;
        let saved = journal.lines().filter(|line| line.starts_with("order ")).count();
        let sent = self.mailer.lines().iter().filter(|line| line.contains("delivered")).count();
        self.way.check("Orders in the journal:", saved, orders);
        self.way.check("Mails delivered:", sent, mails);
        Ok(())
    }
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.journal);
    }
}
