fn context() -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
