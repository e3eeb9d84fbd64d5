//! A connection whose every transaction ends in time, even if the server is frozen.
//!
//! A frozen server cannot enforce `statement_timeout`, and its kernel goes on answering TCP. The
//! `postgres` crate has no read timeout and does not lend out its socket. So the client lives on a
//! driver thread, and the pool's thread waits for that with a timeout. A driver that is too slow is
//! abandoned: it begins no commit, and ends when the server answers or the connection breaks.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use postgres::config::TargetSessionAttrs;
use postgres::{Client, NoTls, Transaction};

use super::{DbError, SqlResult, THREADS, Work};
use crate::settings::Settings;

/// With this many drivers abandoned, no new one starts, and transactions fail at once.
const MAX_HUNG: usize = 2 * THREADS;
/// How soon TCP gives up on a host that has vanished, which is what frees its drivers.
const DEAD_HOST_TIMEOUT: Duration = Duration::from_secs(10);

type Call = Box<dyn FnOnce(&mut Option<Client>) + Send>;

/// What a pool's connections share.
pub struct Connector {
    config: postgres::Config,
    /// Run in each transaction. PgBouncer refuses them as start-up options, and as settings of the
    /// session they would stay with a server connection that it goes on to lend to others.
    set_timeouts: String,
    abandoned: Mutex<Vec<JoinHandle<()>>>,
}

impl Connector {
    pub fn new(Settings { postgres, bounds, .. }: &Settings) -> Connector {
        let set_timeouts = format!(
            "SET LOCAL statement_timeout = {}; SET LOCAL idle_in_transaction_session_timeout = {}",
            bounds.statement.as_millis(),
            bounds.transaction.as_millis(),
        );
        let mut config = postgres.clone();
        if config.get_hosts().len() > 1 {
            // Or the first would be chosen again after it has become a standby.
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        config.connect_timeout(bounds.connect);
        config.tcp_user_timeout(DEAD_HOST_TIMEOUT).keepalives_idle(DEAD_HOST_TIMEOUT);
        config.keepalives_interval(DEAD_HOST_TIMEOUT);
        Connector { config, set_timeouts, abandoned: Mutex::default() }
    }

    /// How many abandoned drivers are still waiting for the server.
    pub fn count_hung(&self) -> usize {
        let mut abandoned = self.abandoned();
        abandoned.retain(|thread| !thread.is_finished());
        abandoned.len()
    }

    fn abandoned(&self) -> MutexGuard<'_, Vec<JoinHandle<()>>> {
        self.abandoned.lock().expect("nothing panics with this lock")
    }

    fn start_driver(&self) -> Result<Driver, DbError> {
        if self.count_hung() >= MAX_HUNG {
            return Err(DbError::Unavailable(format!("{MAX_HUNG} connections are hung")));
        }
        let (calls, inbox) = mpsc::channel::<Call>();
        let serve = move || {
            let mut client = None;
            inbox.into_iter().for_each(|call| call(&mut client));
        };
        let thread = thread::Builder::new().name("postgres-driver".into()).spawn(serve);
        let thread = thread.map_err(|error| DbError::Unavailable(format!("no thread: {error}")))?;
        Ok(Driver { calls, thread })
    }

    /// Runs on a driver.
    fn transact<T>(
        &self,
        slot: &mut Option<Client>,
        deadline: Instant,
        work: impl Work<T>,
    ) -> Result<T, DbError> {
        let result = self.connect_and_run(slot, deadline, work);
        if let Err(DbError::ReadOnly(_)) = result {
            // After a failover this connection stays healthy, but only a new one finds the primary.
            *slot = None;
        }
        result
    }

    fn connect_and_run<T>(
        &self,
        slot: &mut Option<Client>,
        deadline: Instant,
        work: impl Work<T>,
    ) -> Result<T, DbError> {
        // If BEGIN fails, the server has restarted since the last use, and nothing has run yet.
        if let Some(Ok(transaction)) = slot.as_mut().map(|client| self.begin(client)) {
            return run_and_commit(transaction, deadline, work);
        }
        let client = slot.insert(self.config.connect(NoTls).map_err(DbError::connecting)?);
        run_and_commit(self.begin(client).map_err(DbError::connecting)?, deadline, work)
    }

    fn begin<'a>(&self, client: &'a mut Client) -> SqlResult<Transaction<'a>> {
        let mut transaction = client.transaction()?;
        transaction.batch_execute(&self.set_timeouts)?;
        Ok(transaction)
    }
}

fn run_and_commit<T>(
    mut transaction: Transaction,
    deadline: Instant,
    work: impl Work<T>,
) -> Result<T, DbError> {
    let value = work(&mut transaction).map_err(DbError::before_commit)?;
    if Instant::now() >= deadline {
        return Err(DbError::Unavailable("the transaction took too long".into()));
    }
    transaction.commit().map_err(DbError::committing)?;
    Ok(value)
}

struct Driver {
    calls: Sender<Call>,
    thread: JoinHandle<()>,
}

/// The state of one of the pool's threads. It connects, and reconnects, when it needs to.
pub struct Connection {
    connector: Arc<Connector>,
    driver: Option<Driver>,
}

impl Connection {
    pub fn new(connector: Arc<Connector>) -> Connection {
        Connection { connector, driver: None }
    }

    pub fn transact<T: Send + 'static>(
        &mut self,
        bound: Duration,
        work: impl Work<T>,
    ) -> Result<T, DbError> {
        let driver = self.driver.take().map_or_else(|| self.connector.start_driver(), Ok)?;
        let (connector, deadline) = (self.connector.clone(), Instant::now() + bound);
        let (reply, result) = mpsc::channel();
        // If either send fails, the other side has gone, and the match below has the reason.
        let _ = driver.calls.send(Box::new(move |client| {
            let _ = reply.send(connector.transact(client, deadline, work));
        }));
        match result.recv_timeout(bound) {
            Ok(result) => {
                self.driver = Some(driver);
                result
            }
            Err(RecvTimeoutError::Timeout) => {
                self.connector.abandoned().push(driver.thread);
                Err(DbError::Unanswered(format!("gave up after {} ms", bound.as_millis())))
            }
            // Passed on, so that it is fatal like any panic in a pool.
            Err(RecvTimeoutError::Disconnected) => panic!("a transaction panicked"),
        }
    }
}

impl Drop for Connection {
    /// Waits for the driver to say goodbye to the server, which needs no answer.
    fn drop(&mut self) {
        if let Some(Driver { calls, thread }) = self.driver.take() {
            drop(calls);
            let _ = thread.join();
        }
    }
}
