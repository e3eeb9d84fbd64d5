//! What the contenders share: their settings and their listener.

use std::env::{self, VarError};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::str::FromStr;

use socket2::{Domain, Socket, Type};

/// How long `/slow` takes without `?ms=`.
pub const DEFAULT_SLOW_MS: u64 = 1500;
const BACKLOG: i32 = 4096;

/// Reads an environment variable that holds a number.
pub fn setting<T: FromStr>(name: &str, default: T) -> io::Result<T> {
    let invalid = || io::Error::other(format!("{name} must be a whole number in range"));
    match env::var(name) {
        Ok(text) => text.trim().parse().map_err(|_| invalid()),
        Err(VarError::NotPresent) => Ok(default),
        Err(VarError::NotUnicode(_)) => Err(invalid()),
    }
}

/// `PORT` on 127.0.0.1.
pub fn address() -> io::Result<SocketAddr> {
    Ok((Ipv4Addr::LOCALHOST, setting("PORT", 3800)?).into())
}

/// A blocking listener on [`address`], whose connections inherit `TCP_NODELAY`.
pub fn listen() -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_tcp_nodelay(true)?;
    socket.bind(&address()?.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
