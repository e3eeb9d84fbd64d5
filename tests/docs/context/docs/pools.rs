use lastcall::pool::{Pool, PoolLimits};
use lastcall::{Lifecycle, Loop, Router};

struct Connection;

impl Connection {
    fn open(_path: &str) -> std::io::Result<Connection> {
        Ok(Connection)
    }
}

fn count_rows(_: &mut Connection) -> u64 {
    0
}

fn context(lp: &mut Loop, lifecycle: &Lifecycle) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
