fn context(bytes: &[u8], mut socket: mio::net::TcpStream) -> std::io::Result<()> {
    block!();
    Ok(())
}
