use std::io;
use std::time::Duration;

use lastcall::pool::{Pool, PoolLimits};
use lastcall::worker::{Claim, Lease, Outcome, Reply, Source, Worker, WorkerLimits};
use lastcall::{Lifecycle, Loop};

struct Db;

impl Db {
    fn connect() -> io::Result<Db> {
        Ok(Db)
    }
}

struct Invoices(Pool<Db>);

impl Source for Invoices {
    type Job = u64;

    fn claim(&self, _: &mut Loop, _: usize, _: Duration, _: Reply<Vec<Claim<u64>>>) {}
    fn renew(&self, _: &mut Loop, _: &u64, _: Duration, _: Reply<Lease>) {}
    fn settle(&self, _: &mut Loop, _: &u64, _: Outcome, _: Reply<()>) {}
}

fn send_invoice(_id: u64) -> io::Result<()> {
    Ok(())
}

fn context() -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
