use lastcall::pool::{Pool, PoolLimits};
use lastcall::{Lifecycle, Loop, Router};

struct Connection;

impl Connection {
    fn open(_path: &str) -> std::io::Result<Connection> {
        Ok(Connection)
    }
}

fn count_rows(_: &mut Connection) -> std::io::Result<u64> {
    Ok(0)
}

fn insert(_: &mut Connection, _line: &str) -> std::io::Result<()> {
    Ok(())
}

fn context(lp: &mut Loop, lifecycle: &Lifecycle, db: Pool<Connection>, socket: lastcall::net::Socket) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
